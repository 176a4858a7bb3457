"""Standardisation by the prior rows alone.

What follows it depends on no unit or offset of a feature, and on no column that is
constant on those rows. That makes scalers and one-hot encoders harmless. A column that
varies by rounding alone counts as constant: standardising would magnify the rounding.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

_KERNEL_BLOCK = 2**22  # entries that one kernel call reads, while Ctrl-C waits

# Rounding leaves a column on a few neighbouring points of a binary grid. A sum of a
# thousand terms strays over about 50. Honest float32 data can be nearly that narrow.
_MOST_DOUBLE_STEPS, _MOST_SINGLE_STEPS = 128, 32
# Centring hides the size of the values, and keeps their step: at most these, for a
# float64 total of up to a million, and for a float32 total of 1.
_CENTRED_DOUBLE_STEP, _CENTRED_SINGLE_STEP = 2.0**-33, 2.0**-23
_EXACT_STEP = 2.0**-6  # whole numbers, halves and the like are not left by rounding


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
        keeps_all = self.columns.size == X.shape[1]  # picking columns is a slow copy
        for rows in row_blocks(*X.shape):
            block = X[rows] if keeps_all else X[rows][:, self.columns]
            centred = (block.toarray() if sparse.issparse(X) else block) - self.offset
            np.divide(centred, self.scale, out=out[rows])
        return out

    def towards_range(self, weight: float = 0.5) -> "Scaling":
        """Scale by a geometric mean of the standard deviation and the range.

        The deviation alone (``weight=0``) blows up a rare level or a rarely lit pixel.
        The range alone keeps those light, but flattens a column with outliers.
        """
        return self._replace(scale=self.scale * (self.span / self.scale) ** weight)

    def at_least(self, share_of_range: float) -> "Scaling":
        """Like ``towards_range``, but only for columns with a rare level or outlier."""
        return self._replace(scale=np.maximum(self.scale, share_of_range * self.span))

    def times(self, factor: float) -> "Scaling":
        """Multiply every scaled column by one factor."""
        return self._replace(scale=self.scale / factor)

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
    columns = np.flatnonzero((high > low) & ~varies_by_rounding(X, rows, low, high))
    scale = np.sqrt(variance[columns])
    if not np.all(np.isfinite(scale) & (scale > 0)):
        raise ValueError(
            "The variance of a feature is outside the range of float64. Rescale X."
        )
    return Scaling(columns, mean[columns], scale, (high - low)[columns])


def varies_by_rounding(X: Matrix, rows: Indices, low: Floats, high: Floats) -> Array:
    """Mark the columns that would be constant on the rows in exact arithmetic.

    ``low`` and ``high`` are the columns' extremes on those rows.
    """
    # The other rows can only make the grid finer, so the extremes rule out nearly all.
    steps = np.minimum(_binary_steps(low), _binary_steps(high))
    with np.errstate(over="ignore"):
        spans, sizes = high - low, np.maximum(-low, high)
    is_narrow = spans <= _MOST_SINGLE_STEPS * _CENTRED_SINGLE_STEP * np.maximum(
        sizes, 1
    )
    marked = (spans > 0) & is_narrow & (spans / _MOST_DOUBLE_STEPS <= steps)
    suspects = np.flatnonzero(marked)
    for block in row_blocks(suspects.size, len(rows)):
        part = suspects[block]
        values = (
            X[:, part].toarray()[rows] if sparse.issparse(X) else X[rows[:, None], part]
        )
        grid = _binary_steps(np.asarray(values, np.float64)).min(axis=0)
        marked[part] = _is_rounding(spans[part] / grid, sizes[part] / grid, grid)
    return marked


def _is_rounding(spans: Floats, sizes: Floats, steps: Floats) -> Array:
    """Judge columns by their range and size, both counted in steps of their grid."""
    is_fine = steps < _EXACT_STEP
    # A step is the last bit of a float64 at 2**52 steps, and of a float32 at 2**23.
    is_double = (sizes > 2.0**51) & (is_fine | (sizes * steps > 2.0**53))
    is_single = (sizes > 2.0**22) & (sizes < 2.0**25) & is_fine
    is_double |= steps <= _CENTRED_DOUBLE_STEP
    is_single |= steps <= _CENTRED_SINGLE_STEP
    return (is_double & (spans <= _MOST_DOUBLE_STEPS)) | (
        is_single & (spans <= _MOST_SINGLE_STEPS)
    )


def _binary_steps(values: Floats) -> Floats:
    """Return the largest power of two that each value is a multiple of; inf for 0."""
    fractions, exponents = np.frexp(values)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    steps = np.ldexp((digits & -digits).astype(np.float64), exponents - 53)
    return np.where(values == 0, np.inf, steps)


def _dense_moments(X: Floats, rows: Indices) -> Floats:
    is_single = X.dtype == np.float32
    X = read_only(np.ascontiguousarray(X, np.float32 if is_single else np.float64))
    # Sums about a row of the data lose nothing to a large offset.
    origin = X[rows[0]].astype(np.float64)
    sums = np.stack([origin, origin, np.zeros_like(origin), np.zeros_like(origin)])
    for block in row_blocks(len(rows), X.shape[1], _KERNEL_BLOCK):
        _accumulate(X, rows[block], origin, *sums)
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
