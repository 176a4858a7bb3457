"""The features that a prior is defined on: scaled columns, or an RBF kernel's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from skpacbayes._utils.blocks import CACHED_BLOCK, row_blocks
from skpacbayes._utils.rbf import rbf
from skpacbayes._utils.scaling import Scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# Blocks of rows for matrix products. With fewer rows, reading the weights would take
# longer than multiplying by them. Half the usual size, as both factors share the cache.
product_blocks = partial(row_blocks, size=CACHED_BLOCK // 2, fewest=256)
# Plain arrays that turn X into the inputs of ``coef_``; empty for the linear kernel.
Expansion: TypeAlias = dict[str, Array]

# Keeps the kernel matrix of repeated landmarks positive definite.
_JITTER = 1e-6
# In standard deviations. Centring a sparse column later than its product would cancel
# digits, and a column whose mean is this large has hardly any zeros to keep.
_LARGE_OFFSET = 30


@dataclass(frozen=True)
class Design:
    """The design matrix ``values - offset``, which stays sparse though centred."""

    values: Matrix
    offset: Floats

    @classmethod
    def of(cls, values: Matrix) -> "Design":
        return cls(values, np.zeros(values.shape[1]))

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    def dot(self, weights: Floats) -> Floats:
        """Return the scores, shape (k, n_rows), of weights of shape (k, n_columns)."""
        if sparse.issparse(self.values):  # transposing it would build a new matrix
            scores = np.ascontiguousarray((self.values @ weights.T).T)
        else:
            scores = np.ascontiguousarray(weights @ self.values.T)
        if self.offset.any():
            scores -= (weights @ self.offset)[:, None]
        return scores

    def transpose_dot(self, slopes: Floats) -> Floats:
        """Return ``slopes @ matrix``: from a gradient by scores, that by weights."""
        product = slopes @ self.values
        if self.offset.any():
            product -= slopes.sum(axis=1)[:, None] * self.offset
        return product

    def gram(self, row_weights: Floats) -> Floats:
        """Return the sum of the rows' outer products, under non-negative weights."""
        gram = np.zeros((self.n_columns, self.n_columns))
        for rows in product_blocks(self.n_rows, self.n_columns):
            block = self.take(rows).dense() * np.sqrt(row_weights[rows, None])
            gram += block.T @ block
        return gram

    def dense(self) -> Floats:
        values = self.values.toarray() if sparse.issparse(self.values) else self.values
        return values - self.offset if self.offset.any() else values

    def take(self, rows: slice | Indices) -> "Design":
        return Design(self.values[rows], self.offset)

    def take_columns(self, columns: slice | Indices) -> "Design":
        return Design(self.values[:, columns], self.offset[columns])

    def squared(self) -> "Design":
        """Return the design whose entries are the squares of this one's."""
        if not sparse.issparse(self.values):
            return Design.of(self.dense() ** 2)
        values = self.values.copy()
        values.data *= values.data - 2 * self.offset[values.indices]
        return Design(values, -(self.offset**2))

    def squared_norms(self) -> Floats:
        """Return the squared length of each row."""
        return self.squared().dot(np.ones((1, self.n_columns)))[0]

    def scaled(self, factors: Floats) -> "Design":
        """Multiply each column by its factor."""
        if not sparse.issparse(self.values):
            return Design(self.values * factors, self.offset * factors)
        values = self.values.copy()
        values.data *= factors[values.indices]
        return Design(values, self.offset * factors)


def times_root(draws: Floats, root: Floats) -> Floats:
    """Return ``draws @ root.T``, where a vector stands for a diagonal matrix."""
    return draws * root if root.ndim == 1 else draws @ root.T


class Features(NamedTuple):
    """A fixed map from rows to features, of which the last is the constant 1."""

    design: Callable[[Matrix, Indices], Design]  # of the given rows of X
    basis: Matrix  # basis @ weights gives the coefficients of the inputs, and intercept
    expansion: Expansion


def gather(X: Matrix, rows: Indices) -> Matrix:
    """Return ``X[rows]``. For short dense rows, ``take`` is several times quicker."""
    return X[rows] if sparse.issparse(X) else X.take(rows, axis=0)


def expand(X: Matrix, expansion: Expansion) -> Matrix:
    """Return the inputs that ``coef_`` multiplies, in float64."""
    X = X.astype(np.float64, copy=False)
    if not expansion:
        return X
    if "frequencies" in expansion:
        return np.cos(X @ expansion["frequencies"] + expansion["phases"])
    columns, offset, scale = (expansion[key] for key in ("columns", "offset", "scale"))
    points = _standardise(X, Scaling(columns, offset, scale, scale))
    products = points.dot(expansion["landmarks"])
    return rbf(products, expansion["squared_norms"], points.squared_norms()).T


def balance(scaling: Scaling, by_range: bool = False) -> Scaling:
    """Scale partly or wholly by the range, and then to a mean variance of 1."""
    blended = scaling.towards_range(1.0 if by_range else 0.5)
    variances = (scaling.scale / blended.scale) ** 2
    return blended.times(variances.mean() ** -0.5) if variances.size else blended


def linear_features(scaling: Scaling, n_features: int) -> Features:
    n_kept = scaling.columns.size
    kept = np.arange(n_kept)
    entries = np.concatenate([1 / scaling.scale, -scaling.offset / scaling.scale, [1]])
    rows = np.append(scaling.columns, np.full(n_kept + 1, n_features))
    basis = sparse.csr_array(
        (entries, (rows, np.concatenate([kept, kept, [n_kept]]))),
        shape=(n_features + 1, n_kept + 1),
    )
    return Features(partial(_linear_design, scaling), basis, {})


def landmark_features(X: Matrix, scaling: Scaling, gamma: float) -> Features:
    """Return the Nystroem features of ``exp(-gamma d^2)``, on scaled columns.

    The landmarks are the rows of ``X``.
    """
    scaling = scaling.times(math.sqrt(gamma))
    landmarks = scaling.transform(X)
    norms = np.sum(landmarks**2, axis=1)
    identity = np.eye(len(landmarks))
    gram = rbf(landmarks @ landmarks.T, norms, norms) + _JITTER * identity
    whitener = solve_triangular(np.linalg.cholesky(gram), identity, lower=True).T
    expansion = {
        "columns": scaling.columns,
        "offset": scaling.offset,
        "scale": scaling.scale,
        "landmarks": landmarks,
        "squared_norms": norms,
    }
    return _kernel_features(expansion, whitener)


def fourier_features(directions: Floats, phases: Floats, width: float) -> Features:
    """Return the random Fourier features of ``exp(-d^2 / (2 width^2))``."""
    expansion = {"frequencies": directions / width, "phases": phases}
    return _kernel_features(expansion, math.sqrt(2 / phases.size) * np.eye(phases.size))


def _kernel_features(expansion: Expansion, mixing: Floats) -> Features:
    design = partial(_kernel_design, expansion, mixing)
    return Features(design, block_diag(mixing, 1.0), expansion)


def _kernel_design(
    expansion: Expansion, mixing: Floats, X: Matrix, rows: Indices
) -> Design:
    values = np.ones((len(rows), len(mixing) + 1))
    for block in product_blocks(len(rows), len(mixing)):
        values[block, :-1] = expand(gather(X, rows[block]), expansion) @ mixing
    return Design.of(values)


def _linear_design(scaling: Scaling, X: Matrix, rows: Indices) -> Design:
    if sparse.issparse(X):
        points = _standardise(X[rows], scaling)
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        values = sparse.hstack([points.values, ones], format="csr")
        return Design(values, np.append(points.offset, 0))
    values = np.empty((len(rows), scaling.columns.size + 1))
    for block in product_blocks(len(rows), X.shape[1]):
        values[block, :-1] = scaling.transform(gather(X, rows[block]))
        values[block, -1] = 1
    return Design.of(values)


def _standardise(X: Matrix, scaling: Scaling) -> Design:
    if not sparse.issparse(X):
        return Design.of(scaling.transform(X))
    values = sparse.csr_array(X)[:, scaling.columns]
    is_large = np.abs(scaling.offset) > _LARGE_OFFSET * scaling.scale
    early = np.where(is_large, scaling.offset, 0)
    if early.any():
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        values = values - ones @ sparse.csr_array(early[None])
    return Design(values, scaling.offset - early).scaled(1 / scaling.scale)
