"""The training rows of one fold, which are all that its vote may learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from skpacbayes._utils.calibration import fit_softmax, softmax_rows
from skpacbayes._utils.class_weights import to_mean_one
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.vote._bagging import Trainer
from skpacbayes.vote.tree import as_columns, prepare_rows
from skpacbayes.vote.voters import Ramps, ScoringVoter, take_columns

# Enough to follow a long tail, and cheap to apply.
_N_KNOTS = 10
# Gaps between knots stay within this factor of their median, which tames a sentinel.
_GAP_FACTOR = 3.0
# This share of a ramp rises with the ranks of the knots, which straightens a long tail.
_RANK_SHARE = 0.3
# Keeps every slope finite.
_NARROWEST = 1e-290

Header = tuple[Any, int, Indices, Floats, Floats]


class Family(NamedTuple):
    """A voter, and its estimate of each training row's targets, were that held out."""

    voter: ScoringVoter
    held_out: Floats


@dataclass(frozen=True)
class Table:
    """Some sorted rows of a trainer's data. Nothing here reads any other row."""

    trainer: Trainer
    rows: Indices
    has_classes: ClassVar[bool] = True

    @property
    def n_classes(self) -> int:
        return len(self.trainer.classes)

    @cached_property
    def scaling(self) -> tuple[float, float]:
        """The factor and the shift from targets to the user's units."""
        return 1.0, 0.0

    @cached_property
    def labels(self) -> Indices:
        return self.trainer.labels[self.rows].astype(np.intp)

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, with a mean of 1."""
        return to_mean_one(self.trainer.weights[self.rows])

    @cached_property
    def units(self) -> Indices:
        """Each row's group, or its own position, numbered from 0."""
        if self.trainer.groups is None:
            return np.arange(self.rows.size)
        return np.unique(self.trainer.groups[self.rows], return_inverse=True)[1]

    @cached_property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def features(self) -> Indices:
        """The columns that vary."""
        assert self.trainer.columns is not None
        n_rows = self.trainer.labels.size
        return prepare_rows(self.trainer.columns, self.rows, n_rows)[1]

    @cached_property
    def design(self) -> tuple[Ramps, Matrix]:
        """The ramps of the varying columns, and the rows after them.

        They depend on no unit of a column, and on its offset only by a shift. Each
        rises by 1: standardising would blow up rare levels and rare words.
        """
        knots = self.quantiles(self.features, _N_KNOTS)
        widths = np.diff(knots / 2, axis=1)
        steps = (1 - _RANK_SHARE) * _shares(_near_median(widths))
        ranks = np.sign(widths)
        ranks[ranks[:, -1] > 0, :: _N_KNOTS - 2] = 0  # these span only the extremes
        steps += _RANK_SHARE * _shares(ranks)
        slopes = np.ascontiguousarray((steps / np.maximum(widths, _NARROWEST)).T)
        knots, zeros = np.ascontiguousarray(knots.T), np.zeros(len(knots))
        starts = -Ramps(knots, slopes, zeros, zeros)._apply(zeros[None].copy())[0]
        ramps = Ramps(knots, slopes, starts, starts + 0.5)  # NaN goes halfway up
        X = take_columns(self.trainer.X[self.rows], self.features)
        return ramps, ramps._apply(X)

    def weighted_rows(self) -> "Table":
        """Return the table without its rows of weight 0."""
        return replace(self, rows=self.rows[self.weights > 0])

    def part(self, n_rows: int, rng: np.random.Generator) -> "Table":
        """Copy out at most so many random rows, with the columns that families need."""
        rows, whole = self.rows, self.trainer
        if n_rows < rows.size:
            rows = np.sort(rng.choice(rows, n_rows, replace=False))
        data = {k: getattr(whole, k) for k in ("X", "labels", "groups", "weights")}
        own = {name: part[rows] for name, part in data.items() if part is not None}
        trainer = replace(whole, **own, columns=as_columns(own["X"]))
        return type(self)(trainer, np.arange(rows.size))

    def estimates(self, voter: ScoringVoter) -> Floats:
        """Return a voter's estimates of the targets."""
        return voter._shares(self.trainer.X[self.rows])

    def header(self, columns: Indices, gains: Floats, intercept: Floats) -> Header:
        """Return the first arguments of a voter that reads some columns."""
        return self.trainer.classes, self.trainer.X.shape[1], columns, gains, intercept

    def quantiles(self, features: Indices, n_knots: int) -> Floats:
        """Return evenly ranked distinct values of each feature.

        A sentinel counts once however common it is, and the two values at each end are
        kept, so that it has an interval to itself. If values run out, the last repeats.
        """
        values, sizes = _distinct(take_columns(self.trainer.X[self.rows], features))
        steps, last = np.arange(n_knots), sizes[:, None] - 1
        spread = 1 + (steps - 1) * (last - 2) // (n_knots - 3)
        places = np.where(last < n_knots, steps, spread).clip(0, last)
        return values[places + np.cumsum(sizes)[:, None] - last - 1]

    def inner_folds(self, n_folds: int, rng: np.random.Generator) -> Indices:
        """Give each row a random fold, with groups kept whole."""
        return rng.permutation(self.n_units)[self.units] % n_folds

    def targets(self) -> Floats:
        """Return an indicator of each row's class."""
        return (self.labels[:, None] == np.arange(self.n_classes)).astype(np.float64)

    def calibrate(
        self, scores: Floats, start: float, shifts: bool
    ) -> tuple[float, Floats, Floats]:
        """Return a voter's factor and shifts, and its held-out estimates of targets."""
        problem = scores, self.labels, start
        factor, found = fit_softmax(*problem, shifts=shifts, weights=self.weights)
        return factor, found, softmax_rows(factor * scores + found)


class NumberTable(Table):
    """A table whose one target is a number. Its voters predict in the user's units."""

    has_classes = False

    @cached_property
    def scaling(self) -> tuple[float, float]:
        """The standard deviation of the numbers, or 0, and their mean."""
        y = self.trainer.labels[self.rows]
        mean = y[0] + self.weights / y.size @ (y - y[0])  # exact if they are all equal
        return norm(np.sqrt(self.weights / y.size) * (y - mean)), mean

    def targets(self) -> Floats:
        """Return the standardised numbers, as a column."""
        return self._standardise(self.trainer.labels[self.rows, None])

    def estimates(self, voter: ScoringVoter) -> Floats:
        """Return a voter's numbers, standardised likewise."""
        return self._standardise(super().estimates(voter))

    def calibrate(
        self, scores: Floats, start: float, shifts: bool
    ) -> tuple[float, Floats, Floats]:
        """Return the way back to the user's units, and the scores as they are."""
        return self.scaling[0], np.array(self.scaling[1:]), scores

    def _standardise(self, numbers: Floats) -> Floats:
        return (numbers - self.scaling[1]) / (self.scaling[0] or 1.0)


def variances(X: Matrix) -> Floats:
    """Return the variance of each bounded column, dense or sparse."""
    squares = (X * X).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
    return np.maximum(squares / X.shape[0] - X.mean(axis=0) ** 2, 0.0)


def _distinct(X: Matrix) -> tuple[Floats, Indices]:
    """Return each column's different numbers in order, and how many each one has."""
    if sparse.issparse(X):
        has_zeros = np.flatnonzero(np.bincount(X.indices) < X.shape[0])
        owners, values = np.r_[X.indices, has_zeros], np.r_[X.data, 0 * has_zeros]
        order = np.lexsort((values, owners))
        owners, values = owners[order], values[order]
    else:
        owners = np.arange(X.shape[1], dtype=np.int32).repeat(len(X))
        values = np.sort(X.T.copy()).ravel()
    is_new = ~np.isnan(values)
    is_new[1:] &= (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    return values[is_new], np.bincount(owners[is_new])


def _shares(steps: Floats) -> Floats:
    return steps / np.maximum(steps.sum(axis=1, keepdims=True), 1e-300)


def _near_median(widths: Floats) -> Floats:
    """Return each row's positive widths over their median, and clipped."""
    middle = _N_KNOTS - 2 - np.count_nonzero(widths, axis=1)[:, None] // 2
    median = np.take_along_axis(np.sort(widths, axis=1), middle, axis=1)
    with np.errstate(over="ignore"):
        ratios = widths / np.maximum(median, _NARROWEST)
    return np.clip(ratios, 1 / _GAP_FACTOR, _GAP_FACTOR) * (widths > 0)
