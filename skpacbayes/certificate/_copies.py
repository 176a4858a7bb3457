"""Rows that were copied, by a join, a double import or oversampling by hand.

A model that is scored on copies of its training rows is scored on its memory. Equal
rows also come by chance where few values are possible, and those are no fault. A wrong
alarm here costs only tightness, since the larger of a true bound and anything is true.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skpacbayes._utils.tables import as_numbers, hash_rows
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
# Spreads the bits of the target over a row's hash; odd, from the golden ratio.
_TARGET_SALT = np.uint64(0x9E3779B97F4A7C15)


class Copies(NamedTuple):
    """A number that equal rows share, and the share of rows that repeat another."""

    ids: Indices
    share: float

    def are_fresh(self, rows: Indices, training_rows: Indices) -> Array:
        """Mark the first of each kind among ``rows``, unless it also trained."""
        is_fresh = np.zeros(rows.size, bool)
        is_fresh[np.unique(self.ids[rows], return_index=True)[1]] = True
        return is_fresh & ~np.isin(self.ids[rows], self.ids[training_rows])

    def rebalance(self, labels: Indices, unseen_share: float) -> Array:
        """Mark rows to keep, so that fresh rows hold each class in its true share.

        A row with m copies is fresh only if all of them are unseen. That thins out an
        oversampled class, so the other classes are thinned alike.
        """
        _, firsts, counts = np.unique(self.ids, return_index=True, return_counts=True)
        sizes = np.bincount(labels[firsts])
        kept = np.bincount(labels[firsts], unseen_share ** (counts - 1.0))
        rates = np.maximum(kept / np.maximum(sizes, 1), 1e-300)
        least = rates[sizes >= _FEWEST_ROWS_OF_CLASS].min(initial=1.0)
        draws = np.random.default_rng(0).random(counts.size)
        return draws[self.ids] < least / rates[labels]


def hash_examples(table: Matrix, y: Array) -> Array:
    """Return 64 bits for each row with its target."""
    return hash_rows(table) + _TARGET_SALT * hash_rows(as_numbers(y)[:, None])


def find_copies(
    table: Matrix, y: Array, hashes: Array, groups: Indices | None, by_class: bool
) -> Copies | None:
    """Return None if chance explains the equal rows. ``by_class`` takes y as codes."""
    ordered = np.sort(hashes)
    if not np.any(ordered[1:] == ordered[:-1]):
        return None
    ids = np.unique(hashes, return_inverse=True)[1]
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
    if not any(_are_copied(ids[part], [b[part] for b in blocks]) for part in parts):
        return None
    return Copies(ids, 1 - (int(ids.max()) + 1) / rows.size)


def _are_copied(ids: Indices, blocks: list[Array]) -> bool:
    counts = np.unique(ids, return_counts=True)[1]
    if counts.size == ids.size:
        return False
    shares = [_share_of_equal_pairs(block) for block in blocks]
    by_chance = _LARGEST_CHANCE_RATIO * math.prod(shares)
    return _share_of_equal_pairs(ids) > by_chance or _are_too_regular(counts)


def _share_of_equal_pairs(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1)) / (values.size * (values.size - 1.0))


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
