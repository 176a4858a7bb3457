"""The training rows of one fold, which are all that its vote may learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.class_weights import to_mean_one
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.vote._bagging import Trainer
from skpacbayes.vote.tree import find_varying, quantiles
from skpacbayes.vote.voters import Ramps, ScoringVoter, take_columns

# Enough to follow a long tail, and cheap to apply.
_N_KNOTS = 10
# Gaps between knots stay within this factor of their median, which tames a sentinel.
_GAP_FACTOR = 3.0
# Ranks add what gaps miss: the step away from a value that most rows have. More than
# this share of them would bend straight boundaries.
_RANK_SHARE = 0.3
# Keeps every slope finite.
_NARROWEST = 1e-290


class Family(NamedTuple):
    """A voter, and each training row's probabilities when that row is held out."""

    voter: ScoringVoter
    held_out: Floats


@dataclass(frozen=True)
class Table:
    """Some sorted rows of a trainer's data. Nothing here reads any other row."""

    trainer: Trainer
    rows: Indices

    @property
    def n_classes(self) -> int:
        return len(self.trainer.classes)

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
        return find_varying(self.trainer.columns, self.rows, self.trainer.labels.size)

    @cached_property
    def design(self) -> tuple[Ramps, Matrix]:
        """The ramps of the varying columns, and the rows after them.

        They depend on no unit of a column, and on its offset only by a shift. Each
        rises by 1: standardising would blow up rare levels and rare words.
        """
        knots, ranks = self.quantiles(self.features, _N_KNOTS)
        widths = np.diff(knots / 2, axis=1)
        steps = (1 - _RANK_SHARE) * _shares(_near_median(widths))
        steps += _RANK_SHARE * _shares(np.diff(ranks, axis=1))
        slopes = np.ascontiguousarray((steps / np.maximum(widths, _NARROWEST)).T)
        # NaN becomes about the median. The tiny shift leaves rounding no tie to break.
        fills = np.sum(steps, axis=1, where=ranks[:, 1:] + ranks[:, :-1] < 1 - 1e-9)
        knots, zeros = np.ascontiguousarray(knots.T), np.zeros(fills.size)
        starts = -Ramps(knots, slopes, zeros, fills)._apply(zeros[None].copy())[0]
        ramps = Ramps(knots, slopes, starts, fills + starts)
        return ramps, ramps._apply(self.take(self.features))

    def header(self, columns: Indices) -> tuple[Array, int, Indices]:
        """Return the first arguments of a voter that reads some columns."""
        return self.trainer.classes, self.trainer.X.shape[1], columns

    def take(self, features: Indices) -> Matrix:
        """Copy some columns of the rows."""
        X = self.trainer.X
        if sparse.issparse(X):
            return take_columns(X[self.rows], features)
        taken = np.empty((self.rows.size, features.size))
        for block in row_blocks(self.rows.size, X.shape[1]):
            taken[block] = take_columns(X[self.rows[block]], features)
        return taken

    def quantiles(self, features: Indices, n_knots: int) -> Floats:
        """Return some of each feature's values, and their mid-ranks."""
        columns, n_rows = self.trainer.columns, self.trainer.labels.size
        assert columns is not None
        return quantiles(columns, features, self.rows, n_rows, n_knots)

    def inner_folds(self, n_folds: int, rng: np.random.Generator) -> Indices:
        """Give each row a random fold, with groups kept whole."""
        return rng.permutation(self.n_units)[self.units] % n_folds

    def targets(self) -> Floats:
        """Return an indicator of each row's class."""
        return (self.labels[:, None] == np.arange(self.n_classes)).astype(np.float64)


def variances(X: Matrix) -> Floats:
    """Return the variance of each bounded column, dense or sparse."""
    squares = (X * X).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
    return np.maximum(squares / X.shape[0] - X.mean(axis=0) ** 2, 0.0)


def _near_median(widths: Floats) -> Floats:
    """Return each row's positive widths over their median, and clipped."""
    middle = _N_KNOTS - 2 - np.count_nonzero(widths, axis=1)[:, None] // 2
    median = np.take_along_axis(np.sort(widths, axis=1), middle, axis=1)
    with np.errstate(over="ignore"):
        ratios = widths / np.maximum(median, _NARROWEST)
    return np.clip(ratios, 1 / _GAP_FACTOR, _GAP_FACTOR) * (widths > 0)


def _shares(steps: Floats) -> Floats:
    return steps / np.maximum(steps.sum(axis=1, keepdims=True), 1e-300)
