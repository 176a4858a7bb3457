"""Rows that were copied, by a join, a double import or oversampling by hand.

A model that is scored on copies of its training rows is scored on its memory. Equal
rows also come by chance where few values are possible, and those are no fault. A wrong
alarm here costs only tightness, since the larger of a true bound and anything is true.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.tables import GOLDEN, any_repeats, as_numbers, hash_rows
from skpacbayes._utils.typing import Array, Indices, Matrix

# Columns are judged in this many blocks of neighbours, which may depend on each other
# as one-hot columns do. Fewer blocks could not show copies of a few rows.
_N_BLOCKS = 8
# Equal pairs, over those that independent blocks would give. Dependent columns reach
# some hundreds, and true copies millions.
_LARGEST_CHANCE_RATIO = 1000.0
# Standard deviations by which a count of repeats may stray by chance.
_MARGIN = 4.0
# A class with fewer distinct rows says too little about how it was copied.
_FEWEST_ROWS_OF_CLASS = 10
# Fewer repeated rows than this may be a few atoms of the law, such as an empty form.
_FEWEST_REPEATED = 10
# A class's share of equal pairs, times its number of distinct rows. It is near 1 if
# they are all repeated alike, as by oversampling, and larger for most laws.
_LARGEST_UNEVENNESS = 1.5
# Repeated features with differing targets, over what shuffled targets would give. It is
# at most 0.06 in copied tables, and 0.27 or more in lookup tables and surveys.
_LEAST_CONFLICT_RATIO = 0.12
_FEWEST_CONFLICTS = 3  # fewer may be slips in a copied table
# Rows that rule out most columns as keys, before all the rows are sorted.
_N_GLANCED = 128


class CopyFree(NamedTuple):
    """Flags on the rows without a copy in training, one of each kind."""

    within_classes: Array
    overall: Array  # thinned so that each class keeps its share


class Copies(NamedTuple):
    """Which rows are equal, where chance does not explain it."""

    ids: Indices  # a number that equal rows share
    share: float  # of the rows that repeat another
    hashes: Array
    keys: tuple[int, ...] = ()  # the columns that the hashes leave out
    is_seen: Array | None = None  # the rows that an earlier fit of the model had

    def are_fresh(self, rows: Indices, training_rows: Indices) -> Array:
        """Mark the first of each kind among ``rows``, unless it also trained."""
        is_fresh = np.zeros(rows.size, bool)
        is_fresh[np.unique(self.ids[rows], return_index=True)[1]] = True
        if self.is_seen is not None:
            is_fresh &= ~self.is_seen[rows]
        return is_fresh & ~np.isin(self.ids[rows], self.ids[training_rows])

    def mark(
        self,
        rows: Indices,
        training_rows: Indices,
        labels: Indices | None,
        unseen: float,
    ) -> CopyFree:
        """Flag ``rows``, for a model that left out the share ``unseen`` of the data."""
        is_fresh = self.are_fresh(rows, training_rows)
        if labels is None:
            return CopyFree(is_fresh, is_fresh)
        return CopyFree(is_fresh, is_fresh & self._rebalance(labels, unseen)[rows])

    def _rebalance(self, labels: Indices, unseen_share: float) -> Array:
        """Mark rows to keep, so that fresh rows hold each class in its true share.

        A row with m copies is fresh only if all of them are unseen. That thins out an
        oversampled class, so the other classes are thinned alike.
        """
        _, firsts, counts = np.unique(self.ids, return_index=True, return_counts=True)
        sizes = np.bincount(labels[firsts])
        kept = np.bincount(labels[firsts], unseen_share ** (counts - 1.0))
        rates = np.maximum(kept / np.maximum(sizes, 1), 1e-300)
        least = rates[sizes >= _FEWEST_ROWS_OF_CLASS].min(initial=1.0)
        # By each kind's first row, since its id changes with the columns' units.
        draws = np.random.default_rng(0).random(self.ids.size)[firsts]
        return draws[self.ids] < least / rates[labels]


def hash_examples(table: Matrix, y: Array, keys: Sequence[int] = ()) -> Array:
    """Return 64 bits for each row with its target, leaving out some columns."""
    if keys:
        table = table[:, np.delete(np.arange(table.shape[1]), keys)]
    return hash_rows(table) + GOLDEN * _hash_targets(y)


def find_copies(
    table: Matrix,
    y: Array,
    hashes: Array,
    groups: Indices | None,
    by_class: bool,
    is_seen: Array | None = None,
) -> Copies | None:
    """Return None if chance explains the equal rows. ``by_class`` takes y as codes.

    Groups that all differ are the user's word that equal rows are separate cases.
    """
    if groups is not None and groups.max() + 1 == groups.size:
        return None
    copies = _find_in_table(table, y, hashes, groups, by_class)
    if is_seen is None or not is_seen.any():
        return copies
    copies = copies or Copies(np.arange(y.size), 0.0, hashes)
    share = 1 - np.unique(copies.ids[~is_seen]).size / y.size
    return copies._replace(share=share, is_seen=is_seen)


def _find_in_table(
    table: Matrix, y: Array, hashes: Array, groups: Indices | None, by_class: bool
) -> Copies | None:
    keys: tuple[int, ...] = ()
    if not any_repeats(hashes):
        keys = tuple(_find_keys(table).tolist())
        if not 0 < len(keys) < table.shape[1]:
            return None
        table = np.delete(table, keys, axis=1)
        if not any_repeats(hashes := hash_examples(table, y)):
            return None
    _, firsts, ids = np.unique(hashes, return_index=True, return_inverse=True)
    rows = np.arange(ids.size)
    if groups is not None:  # a group may repeat its own rows, as it counts only once
        rows = np.unique(groups * ids.size + ids, return_index=True)[1]
    edges = np.unique(np.linspace(0, table.shape[1], _N_BLOCKS + 1).astype(int))
    blocks = [hash_rows(table, start, stop) for start, stop in pairwise(edges)]
    parts = [rows]
    if by_class:
        rows = rows[np.argsort(y[rows], kind="stable")]
        parts = np.split(rows, np.flatnonzero(np.diff(y[rows])) + 1)
    else:
        blocks.append(y)
    tie_rate = _tie_rate([block[firsts] for block in blocks])
    counts = [_counts(ids[part]) for part in parts]
    are_too_many = any(
        _are_too_many(own, [block[part] for block in blocks], tie_rate)
        for own, part in zip(counts, parts, strict=True)
    )
    if (
        (are_too_many and not _are_separate_cases(hashes[rows], y[rows]))
        or _is_one_oversampled(counts)
        or any(map(_are_too_regular, counts))
    ):
        return Copies(ids, 1 - firsts.size / rows.size, hashes, keys)
    return None


def _counts(values: Array) -> Indices:
    return np.unique(values, return_counts=True)[1]


def _hash_targets(y: Array) -> Array:
    return hash_rows(as_numbers(y)[:, None])


def _are_separate_cases(hashes: Array, y: Array) -> bool:
    """Whether equal features often have differing targets, which copies do not."""
    features = hashes - GOLDEN * _hash_targets(y)
    firsts = np.unique(hashes, return_index=True)[1]
    n_conflicts = np.count_nonzero(_counts(features[firsts]) > 1)
    agreement = _share_of_equal_pairs(_counts(y))
    if_shuffled = np.sum(1 - agreement ** (_counts(features) - 1.0))
    least = max(_LEAST_CONFLICT_RATIO * if_shuffled, _FEWEST_CONFLICTS)
    return bool(n_conflicts >= least)


def _are_distinct(values: Array) -> Array:
    """Whether no value repeats, for each column."""
    ordered = np.sort(values, axis=0)
    return np.all(ordered[1:] != ordered[:-1], axis=0)


def _find_keys(table: Matrix) -> Indices:
    """Return the columns of distinct integers, times or texts, which may tag a copy."""
    if sparse.issparse(table):
        return np.empty(0, np.intp)
    # A text is held as an integer plus a half.
    few = np.modf(table[:3].astype(np.float64))[0]
    columns = np.flatnonzero(np.all((few == 0) | (few == 0.5), axis=0))
    columns = columns[_are_distinct(table[:_N_GLANCED, columns])]
    return columns[_are_distinct(table[:, columns])]


def _tie_rate(blocks: list[Array]) -> float:
    """Return the chance that two rows are equal, judged by the distinct rows' blocks.

    Unlike the rows as given, these are not made to look discrete by their copies. One
    varying block cannot show it, as its values are distinct by construction.
    """
    shares = [_share_of_equal_pairs(c) for c in map(_counts, blocks) if c.size > 1]
    return math.prod(shares) if len(shares) > 1 else 1.0


def _are_too_many(counts: Indices, blocks: list[Array], tie_rate: float) -> bool:
    """Whether rows repeat far more than independent blocks of columns would."""
    n_repeated = np.count_nonzero(counts > 1)
    if n_repeated == 0:
        return False
    by_chance = math.prod(_share_of_equal_pairs(_counts(block)) for block in blocks)
    n_ties = tie_rate * math.comb(int(counts.sum()), 2)
    return bool(
        _share_of_equal_pairs(counts) > _LARGEST_CHANCE_RATIO * by_chance
        or n_repeated >= max(_FEWEST_REPEATED, _LARGEST_CHANCE_RATIO * n_ties)
    )


def _is_one_oversampled(counts_by_class: list[Indices]) -> bool:
    """Whether one class repeats all its rows alike, while another hardly repeats."""
    shares = [_share_of_equal_pairs(counts) for counts in counts_by_class]
    least = _LARGEST_CHANCE_RATIO * min(shares)
    return any(
        np.count_nonzero(counts > 1) >= _FEWEST_REPEATED
        and least < share < _LARGEST_UNEVENNESS / counts.size
        for counts, share in zip(counts_by_class, shares, strict=True)
    )


def _share_of_equal_pairs(counts: Indices) -> float:
    """Count at least one pair, since a sample cannot show a smaller share."""
    n_equal = int(counts @ (counts - 1)) // 2
    return max(n_equal, 1) / max(math.comb(int(counts.sum()), 2), 1)


def _are_too_regular(counts: Indices) -> bool:
    """Whether too many rows occur exactly k times, as when a table is stacked k times.

    For independent draws from any law, the number f(k) of such rows is a mixture of
    Poisson terms. So k! f(k) is log-convex, but for noise that is even in sqrt(f).
    """
    roots = np.sqrt(np.bincount(counts, minlength=counts.max() + 2))
    k = np.arange(2, roots.size - 1)
    margin = _MARGIN / 2  # the root of a Poisson count has a deviation of 1/2
    allowed = (roots[k - 1] + margin) * (roots[k + 1] + margin) * np.sqrt((k + 1) / k)
    return bool(np.any(roots[k] - margin > np.sqrt(allowed)))
