"""The data of a fit, and the only source of its splits.

A split is drawn blindly, and carries the share of ``delta`` that it may spend. So any
rule may pick among the splits, even one that reads every row.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from skpacbayes._utils.tables import any_repeats, as_table
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._copies import Copies, find_copies, hash_examples
from skpacbayes.certificate.budget import Budget

# Of the rows, for a pipeline's steps, if the estimator would let them all count.
_SHARE_FOR_STEPS = 0.15


@dataclass(frozen=True, eq=False)
class Split(Sequence[Indices]):
    """The rows that may shape the prior, and the rows that count, in random order.

    Attributes
    ----------
    prior : ndarray of shape (n_prior,)
        With groups, every row of its groups.
    counted : ndarray of shape (n_counted,)
        With groups, one random row of each other group.
    n_options : int
        The number of splits that were drawn with it. The candidates on it are never
        issued for more than that share of ``delta``, whatever their budgets say.
    key : tuple of int
        Which draw it came from, and its place there.
    """

    prior: Indices
    counted: Indices
    n_options: int = 1
    key: tuple[int, int] | None = None

    def share_of(self, budget: Budget) -> Budget:
        """Return the part of a budget that is left after the choice of this split."""
        return budget.one_of("folds", self.n_options)

    def __getitem__(self, place: Any) -> Any:
        return (self.prior, self.counted)[place]

    def __len__(self) -> int:
        return 2


@dataclass(frozen=True, eq=False)
class Sample:
    """The validated arguments of ``fit``.

    Attributes
    ----------
    X : {ndarray, CSR matrix} of shape (n_samples, n_features)
        The features, in float64. Never write to them. Behind the steps of
        :class:`~skpacbayes.pipeline.Pipeline` they have read every row, so they may
        only pick a split: train on those of :meth:`on`.
    y : ndarray of shape (n_samples,)
        The targets, or for a classifier their positions in ``classes``.
    groups : ndarray of shape (n_samples,) or None
        Each row's group, numbered from 0.
    classes : ndarray of shape (n_classes,) or None
        The labels of a classifier.
    params : dict
        Any further arguments, which only the wrappers take.
    is_seen : ndarray of shape (n_samples,) or None
        For a finished model, the rows that are copies of some that it was fitted on.
    weights : ndarray of shape (n_samples,) or None
        Any ``sample_weight``. It may shape training, and never counts.
    names : list of str or None
        The names of the columns of ``X``, if it had any.
    raw : array-like or None
        What a pipeline's steps were given, in which copies are sought.
    """

    X: Matrix
    y: Array
    groups: Indices | None = None
    classes: Array | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    is_seen: Array | None = None
    weights: Floats | None = None
    names: list[str] | None = None
    raw: Matrix = None
    # Fits a pipeline's steps on a split's prior rows, and gives X and names after them.
    _prepare: Callable[[Split], tuple[Matrix, Any]] | None = None
    _only: Split | None = None  # the split that X was prepared for
    _draws: list[int] = field(default_factory=list)  # the splits in each, so far

    @cached_property
    def table(self) -> Matrix:
        """The features as numbers, whatever their container."""
        return as_table(self.X if self.raw is None else self.raw)

    @cached_property
    def hashes(self) -> Array:
        """64 bits for each row with its target."""
        return hash_examples(self.table, self.y)

    @cached_property
    def copies(self) -> Copies | None:
        """The rows that repeat others, unless chance explains them."""
        rest = self.groups, self.classes is not None, self.is_seen
        found = find_copies(self.table, self.y, self.hashes, *rest)
        if found or self.raw is None:
            return found
        if self.table.shape[1] > 1 and any_repeats(self.hashes):  # by chance, then
            return None
        # One column of texts cannot tell, and a dropped column may hide the copies.
        table = as_table(self.X)
        found = find_copies(table, self.y, hash_examples(table, self.y), *rest)
        return found and found._replace(hashes=self.hashes, keys=())

    @property
    def n_units(self) -> int:
        """The number of groups, or else of rows."""
        return self.y.size if self.groups is None else int(self.groups.max()) + 1

    def rows_of_groups(self, rows: Indices) -> Indices:
        """Return every row of the groups that these rows are in."""
        if self.groups is None:
            return rows
        return np.flatnonzero(np.isin(self.groups, self.groups[rows]))

    def targets(self, rows: Indices) -> Array:
        """Return some rows' targets as ``predict`` gives them."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def on(self, split: Split) -> "Sample":
        """Return the sample with the features for a fit on one split.

        Any steps of a pipeline have been fitted on that split's prior rows alone.
        """
        if self._prepare is None:
            return self
        (X, names), local = self._prepare(split), copy(self)
        vars(local).update(
            X=X, names=names, copies=self.copies, _prepare=None, _only=split
        )
        return local

    def set_aside(self, share: float, rng: np.random.Generator) -> Indices:
        """Return a share of the rows or groups, to be left out of :meth:`folds`."""
        return split_rows(self.y.size, share, self.groups, rng)[0]

    def all_rows(self, rng: np.random.Generator) -> Split:
        """Let all rows count, in order: one of each group, and none that steps need."""
        if self.groups is None and self._prepare is None and self._only is None:
            return next(self._record([(np.arange(0), np.arange(self.y.size))], 1))
        split = self.split(0.0, rng)
        return replace(split, counted=np.sort(split.counted))

    def split(self, prior_fraction: float, rng: np.random.Generator) -> Split:
        """Give the prior a share of the rows, or of the groups; at least one counts."""
        return next(self.splits(prior_fraction, 1, rng))

    def splits(
        self, prior_fraction: float, n_splits: int, rng: np.random.Generator
    ) -> Iterator[Split]:
        """Draw several such splits to pick from, one after another."""
        if prior_fraction == 0 and (self._prepare or self._only):
            prior_fraction = _SHARE_FOR_STEPS
        arguments = self.y.size, prior_fraction, self.groups, rng
        return self._record((split_rows(*arguments) for _ in range(n_splits)), n_splits)

    def folds(
        self, n_folds: int, rng: np.random.Generator, without: Indices | None = None
    ) -> list[Split]:
        """Let each fold count in turn. There are no more folds than rows or groups.

        The rows ``without``, from :meth:`set_aside`, are in no fold at all.
        """
        kept = np.delete(np.arange(self.y.size), [] if without is None else without)
        groups = None if self.groups is None else self.groups[kept]
        order, ranks, n_units = _shuffle(kept.size, groups, rng)
        rows, n_folds = kept[order], min(n_folds, n_units)
        edges = [n_units * fold // n_folds for fold in range(n_folds + 1)]
        pairs = (_cut(rows, ranks, *edges[k : k + 2]) for k in range(n_folds))
        return list(self._record(pairs, n_folds))

    def share_of_delta(self, split: Split) -> float:
        """Return the most that a split may spend. Separate draws share equally."""
        units = [p if self.groups is None else self.groups[p] for p in split]
        is_taken = np.zeros(self.y.size, bool)
        is_taken[units[1]] = True
        if np.count_nonzero(is_taken) < split.counted.size or is_taken[units[0]].any():
            raise ValueError(
                "A candidate counts a row or a group twice, or counts one of its "
                "prior. Take splits from Sample.split or Sample.folds."
            )
        if split.key is not None:
            return 1 / (len(self._draws) * self._draws[split.key[0]])
        if split.counted.size not in (0, self.y.size):  # which leave nothing to choose
            raise ValueError(
                "A candidate's split was made by hand, so nothing says how many others "
                "it was picked from. Take it from Sample.split or Sample.folds."
            )
        return 1.0

    def _record(
        self, pairs: Iterable[tuple[Indices, Indices]], size: int
    ) -> Iterator[Split]:
        self._draws.append(size)
        draw = len(self._draws) - 1
        splits = (Split(*pair, size, (draw, k)) for k, pair in enumerate(pairs))
        key = self._only and self._only.key
        return (s for s in splits if not key or key[0] != draw or s.key == key)


def easiest(splits: Iterable[Split], losses: Floats) -> Split:
    """Return the split whose counted rows have the least mean loss.

    Parameters
    ----------
    splits : iterable of Split
        The options.
    losses : ndarray of shape (n_samples,)
        A guess of each row's loss. It may come from a model of all the rows, as long
        as nothing but the choice passes on to the model that is certified.

    Returns
    -------
    Split
        The one to train on.
    """
    return min(splits, key=lambda split: losses[split.counted].mean())


def split_rows(
    n_rows: int,
    prior_fraction: float,
    groups: Indices | None,
    rng: np.random.Generator,
) -> tuple[Indices, Indices]:
    """Return some random rows or whole groups, and one row of each that is left."""
    rows, ranks, n_units = _shuffle(n_rows, groups, rng)
    n_prior = min(round(prior_fraction * n_units), n_units - 1)
    return _cut(rows, ranks, n_prior, n_units)


def _shuffle(
    n_rows: int, groups: Indices | None, rng: np.random.Generator
) -> tuple[Indices, Indices | None, int]:
    """Return shuffled rows, each one's group's random rank, and the number of units."""
    rows = rng.permutation(n_rows)
    if groups is None:
        return rows, None, n_rows
    names, codes = np.unique(groups, return_inverse=True)
    return rows, rng.permutation(names.size)[codes[rows]], names.size


def _cut(
    rows: Indices, ranks: Indices | None, start: int, stop: int
) -> tuple[Indices, Indices]:
    """Count the units from ``start`` to ``stop``."""
    if ranks is None:
        return np.concatenate([rows[:start], rows[stop:]]), rows[start:stop]
    first_of_group = np.unique(ranks, return_index=True)[1]
    is_prior = (ranks < start) | (ranks >= stop)
    return rows[is_prior], rows[first_of_group[start:stop]]
