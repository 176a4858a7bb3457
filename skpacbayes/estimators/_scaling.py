"""Standardisation by the prior rows alone.

What follows it depends on no unit or offset of a feature, and on no column that is
constant on those rows. That makes scalers and one-hot encoders harmless.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._kernel import kernel, read_only
from skpacbayes._typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._steps import AFFINE, ONE_HOT

SCALING_INVARIANCES = frozenset({AFFINE, ONE_HOT})

_BLOCK_SIZE = 2**22  # entries that one kernel call reads


class Scaling(NamedTuple):
    """The columns that vary, with the mean, standard deviation and range of each.

    Store its arrays, never the tuple: pickles hold public classes only.
    """

    columns: Indices
    offset: Floats
    scale: Floats
    span: Floats

    def transform(self, X: Matrix, dtype: type = np.float64) -> Array:
        """Return the standardised columns as a new, dense, C-ordered array."""
        out: Array = np.empty((X.shape[0], self.columns.size), dtype)
        step = max(1, _BLOCK_SIZE // 16 // X.shape[1])
        for start in range(0, X.shape[0], step):
            block = X[start : start + step][:, self.columns]
            centred = (block.toarray() if sparse.issparse(X) else block) - self.offset
            np.divide(centred, self.scale, out=out[start : start + step])
        return out

    def to_user_units(
        self, coef: Floats, intercept: Floats | float, n_features: int
    ) -> tuple[Floats, Floats]:
        """Rewrite linear models, with features on the last axis, for the raw ``X``."""
        raw = np.zeros((*coef.shape[:-1], n_features))
        raw[..., self.columns] = slopes = coef / self.scale
        return raw, intercept - slopes @ self.offset


def no_scaling(n_features: int) -> Scaling:
    """Return the identity, for a prior that sees no data."""
    ones = np.ones(n_features)
    return Scaling(np.arange(n_features), np.zeros(n_features), ones, ones)


def fit_scaling(X: Matrix, rows: Indices) -> Scaling:
    """Measure the given rows of dense or sparse ``X``, without copying a dense one."""
    if len(rows) == 0:
        return no_scaling(0)
    moments = _sparse_moments if sparse.issparse(X) else _dense_moments
    low, high, mean, variance = moments(X, np.sort(rows))
    # The range, since rounding can give a constant column a positive variance.
    columns = np.flatnonzero(high > low)
    scale = np.sqrt(variance[columns])
    if not np.all(np.isfinite(scale) & (scale > 0)):
        raise ValueError(
            "The variance of a feature is outside the range of float64. Rescale X."
        )
    return Scaling(columns, mean[columns], scale, (high - low)[columns])


def _dense_moments(X: Floats, rows: Indices) -> Floats:
    X = read_only(np.ascontiguousarray(X, np.float64))
    # Sums about a row of the data lose nothing to a large offset.
    origin = X[rows[0]].copy()
    sums = np.stack([origin, origin, np.zeros_like(origin), np.zeros_like(origin)])
    step = max(1, _BLOCK_SIZE // X.shape[1])
    for start in range(0, len(rows), step):
        _accumulate(X, rows[start : start + step], origin, *sums)
    with np.errstate(over="ignore", invalid="ignore"):
        shift = sums[2] / len(rows)
        sums[2:] = origin + shift, sums[3] / len(rows) - shift * shift
    return sums


@kernel
def _accumulate(
    X: Floats,
    rows: Indices,
    origin: Floats,
    low: Floats,
    high: Floats,
    total: Floats,
    squares: Floats,
) -> None:
    for row in rows:
        for j in range(origin.size):
            value = X[row, j]
            low[j] = min(low[j], value)
            high[j] = max(high[j], value)
            total[j] += value - origin[j]
            squares[j] += (value - origin[j]) * (value - origin[j])


def _sparse_moments(X: Matrix, rows: Indices) -> Floats:
    X = sparse.csr_array(X)[rows]
    n_rows, n_features = X.shape
    mean = np.bincount(X.indices, X.data, n_features) / n_rows
    n_zeros = n_rows - np.bincount(X.indices, minlength=n_features)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, n_features)
        variance = (squares + n_zeros * mean * mean) / n_rows
    low, high = (end(axis=0).toarray().ravel() for end in (X.min, X.max))
    return np.stack([low, high, mean, variance])
