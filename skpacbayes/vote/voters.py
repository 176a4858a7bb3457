"""The fitted voters of the default vote, one for each family.

``PACBayesMajorityVote`` and ``ExponentialWeightsRegressor`` list them in
``estimators_``. Each gives every class a score, whose softmax is its probabilities. A
regressor's has one score, which it predicts. All take NaN and sparse input.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.calibration import softmax_rows
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.rbf import rbf
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.neural_network._network import Network
from skpacbayes.stored import Stored
from skpacbayes.vote._bagging import tally_blocks
from skpacbayes.vote._tree_kernels import fill_votes
from skpacbayes.vote.tree import RandomTreeClassifier, spread_importances, to_dense

# Numbers in the work arrays of a block of rows: 4 MB.
_BLOCK = 2**19


@dataclass(frozen=True, eq=False)
class Ramps(Stored):
    """A bounded, increasing, piecewise linear map of each column that a voter reads.

    Attributes
    ----------
    knots : ndarray of shape (n_knots, n_columns)
        The map bends at these, and is flat beyond them.
    slopes : ndarray of shape (n_knots - 1, n_columns)
        Its slopes between them, against half of the value, which cannot overflow.
    starts : ndarray of shape (n_columns,)
        Its value at the first knot, such that 0 stays 0 and sparse rows stay sparse.
    fills : ndarray of shape (n_columns,)
        What NaN becomes.
    """

    knots: Floats
    slopes: Floats
    starts: Floats
    fills: Floats

    def _apply(self, X: Matrix) -> Matrix:
        """Map the result of :func:`take_columns`, in place."""
        parts = self.knots, self.slopes, self.starts, self.fills
        if sparse.issparse(X):
            _ramp_entries(parts, X.indices, X.data)
            return X
        for rows in row_blocks(*X.shape):
            _ramp_rows(parts, X[rows])
        return X


@dataclass(frozen=True, eq=False)
class ScoringVoter(Stored, ABC):
    """What the voters of this module share.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,) or None
        The labels. For a number there are none, and ``n_classes`` below is 1.
    n_features_in_ : int
        The number of columns of ``X``.
    columns : ndarray of shape (n_columns,)
        Those that the voter may read.
    gains : ndarray of shape (n_columns,)
        How much each one matters, in the voter's own units.
    intercept : ndarray of shape (n_classes,)
        A part of every row's scores.
    """

    classes_: Any
    n_features_in_: int
    columns: Indices
    gains: Floats
    intercept: Floats

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of ``gains``."""
        return spread_importances(self.columns, self.gains, self.n_features_in_)

    def predict(self, X: Matrix) -> Array:
        """Return the likeliest label of each row, or its number.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features, in the vote's order.

        Returns
        -------
        ndarray of shape (n_samples,)
            A prediction for each row.
        """
        found = self._shares(self._validate(X))
        return found[:, 0] if self.classes_ is None else self.classes_[found.argmax(1)]

    @available_if(lambda self: self.classes_ is not None)
    def predict_proba(self, X: Matrix) -> Floats:
        """Return the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features, in the vote's order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._shares(self._validate(X))

    def _validate(self, X: Matrix) -> Matrix:
        X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.columns.size} columns>"

    def _shares(self, X: Matrix) -> Floats:
        """Return the probabilities of validated rows, or their numbers as a column."""
        width = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
        scores = np.empty((X.shape[0], self.intercept.size))
        for rows in row_blocks(X.shape[0], max(width, self._width()), _BLOCK):
            scores[rows] = self._scores(X[rows])
        scores += self.intercept
        return scores if self.classes_ is None else softmax_rows(scores)

    def _width(self) -> int:
        """Return how many numbers the scoring of one row holds, even a sparse one."""
        return self.intercept.size

    @abstractmethod
    def _scores(self, X: Matrix) -> Floats:
        """Return the scores of a block of rows, short of the intercept."""


@dataclass(frozen=True, eq=False, repr=False)
class Forest(ScoringVoter):
    """Random trees, whose calibrated shares of the votes are the probabilities.

    Attributes
    ----------
    estimators_ : list of RandomTreeClassifier
        The trees.
    power, floor : float
        A class's probability is in proportion to ``(share + floor) ** power``.
    """

    estimators_: list[RandomTreeClassifier]
    power: float
    floor: float

    def _scores(self, X: Matrix) -> Floats:
        trees, weights = self.estimators_, np.ones(len(self.estimators_))
        shares = list(tally_blocks(trees, weights, X, self.classes_, own_trees=True))
        return self.power * np.log(np.concatenate(shares) + self.floor)


@dataclass(frozen=True, eq=False, repr=False)
class BoostedTrees(ScoringVoter):
    """Gradient-boosted trees, whose leaves add to the score of every class.

    Attributes
    ----------
    nodes : structured ndarray of shape (n_nodes,)
        Trees as in :class:`~skpacbayes.vote.RandomTreeClassifier`, one after another.
        A split names a position in ``columns``, and a leaf a row of ``values``.
    starts : ndarray of shape (n_trees + 1,)
        Where each tree starts, and the last one ends.
    values : ndarray of shape (n_leaves, n_classes)
        What each leaf adds.
    """

    nodes: Array
    starts: Indices
    values: Floats

    def _width(self) -> int:
        return max(self.columns.size, self.intercept.size)

    def _scores(self, X: Matrix) -> Floats:
        X = to_dense(take_columns(X, self.columns))
        scores = np.zeros((len(X), self.intercept.size))
        _add_leaves(self.nodes, self.starts, self.values, X, scores)
        return scores


class AveragedTrees(BoostedTrees):
    """A forest for a number, stored as a sum of trees like its base class."""


@dataclass(frozen=True, eq=False, repr=False)
class LinearVoter(ScoringVoter):
    """Scores that are linear in the ramps of the columns.

    Attributes
    ----------
    ramps : Ramps
        The map of each column.
    coef : ndarray of shape (n_columns, n_classes)
        The weight of each mapped column.
    """

    ramps: Ramps
    coef: Floats

    def _scores(self, X: Matrix) -> Floats:
        return self.ramps._apply(take_columns(X, self.columns)) @ self.coef


@dataclass(frozen=True, eq=False, repr=False)
class KernelVoter(ScoringVoter):
    """Scores that add up a Gaussian bump about each of some training rows.

    Attributes
    ----------
    ramps : Ramps
        The map of each column.
    centres : ndarray of shape (n_centres, n_columns)
        Those rows, mapped.
    gamma : float
        A bump is ``exp(-gamma * distance**2)``.
    coef : ndarray of shape (n_centres, n_classes)
        The weight of each bump.
    """

    ramps: Ramps
    centres: Floats
    gamma: float
    coef: Floats

    def _width(self) -> int:
        return max(self.centres.shape)

    def _scores(self, X: Matrix) -> Floats:
        X = self.ramps._apply(take_columns(X, self.columns))
        return bumps(X, self.centres, self.gamma) @ self.coef


@dataclass(frozen=True, eq=False, repr=False)
class NetworkVoter(ScoringVoter):
    """The scores of a ReLU network on the ramps of the columns, for large tables.

    Attributes
    ----------
    ramps : Ramps
        The map of each column.
    coefs, intercepts : list of ndarray
        Each layer's weights and biases.
    """

    ramps: Ramps
    coefs: list[Floats]
    intercepts: list[Floats]

    def _scores(self, X: Matrix) -> Floats:
        X = self.ramps._apply(take_columns(X, self.columns))
        scores = Network(self.coefs, self.intercepts).scores(X)
        return scores * [0, 1] if scores.shape[1] == 1 else scores


def take_columns(X: Matrix, columns: Indices) -> Matrix:
    """Copy some columns as float64: C-ordered, or CSR with one entry for each cell."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X.take(columns, axis=1), np.float64)
    X = sparse.csr_array(X[:, columns], dtype=np.float64)
    X.sum_duplicates()
    return X


def bumps(X: Matrix, centres: Floats, gamma: float) -> Floats:
    """Return the Gaussian kernel between the rows and the centres."""
    norms = (gamma * (points * points).sum(axis=1) for points in (X, centres))
    return rbf(X @ (gamma * centres.T), *norms)


@kernel
def _add_leaves(
    nodes: Array, starts: Indices, values: Floats, X: Floats, scores: Floats
) -> None:
    leaves = np.empty(len(X), np.uint32)
    for tree in range(starts.size - 1):
        fill_votes(nodes[starts[tree] : starts[tree + 1]], X, leaves)
        for row in range(leaves.size):
            for label in range(scores.shape[1]):
                scores[row, label] += values[leaves[row], label]


@kernel
def _rise(value: float, low: float, high: float, slope: float) -> float:
    """Return one interval's part of a ramp, without a branch."""
    value = value if value < high else high
    value = value if value > low else low
    return slope * (value / 2 - low / 2)


@kernel
def _ramp_rows(ramps: tuple[Floats, ...], X: Floats) -> None:
    knots, slopes, starts, fills = ramps
    totals = np.empty(fills.size)
    for row in X:
        for j in range(row.size):
            totals[j] = starts[j]
        for k in range(len(slopes)):
            lows, highs, own = knots[k], knots[k + 1], slopes[k]
            for j in range(row.size):
                totals[j] += _rise(row[j], lows[j], highs[j], own[j])
        for j in range(row.size):
            row[j] = totals[j] if row[j] == row[j] else fills[j]


@kernel
def _ramp_entries(ramps: tuple[Floats, ...], indices: Array, data: Floats) -> None:
    knots, slopes, starts, fills = ramps
    for entry, j in enumerate(indices):
        value, total = data[entry], starts[j]
        for k in range(len(slopes)):
            total += _rise(value, knots[k, j], knots[k + 1, j], slopes[k, j])
        data[entry] = total if value == value else fills[j]
