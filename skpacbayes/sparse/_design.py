"""Scaled columns, laid out for updates of one coefficient at a time."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import numpy as np
from scipy import sparse
from scipy.linalg import norm
from scipy.linalg.lapack import dpstrf

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.scaling import Scaling, fit_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# A column's unit is its standard deviation, or this share of its range if that is more.
# Otherwise a rare category, or a feature with one outlier, gets a huge slab.
_LEAST_SHARE_OF_RANGE = 1 / 9
_MOST_FACTORED_COLUMNS = 1500  # beyond this, the Gram matrix costs more than it saves
_PER_ROW = 100  # entries that a row costs however sparse it is: one for each draw
# Ctrl-C waits for a call, so each does under a second's work; SciPy is the slowest.
_ENTRIES_PER_CALL, _PRODUCTS_PER_CALL, _SPARSE_PRODUCTS_PER_CALL = 2**22, 10**10, 10**8
_TILE = 16  # rows that are transposed together, to fill whole cache lines
N_KINDS = 2
_DIRECTIONS = 16  # averaged in the design effect, which need only be rough


@dataclass(frozen=True)
class SparseDesign:
    """Columns ``Z`` and a target, centred and scaled over ``n_rows`` rows.

    Row ``j`` of ``stored``, less ``offsets[j] * constant``, is column ``j``, so that a
    sparse matrix stays sparse. Its sum of squares is ``squares[j]``. ``constant`` is
    the intercept's column: the roots of the rows' weights, or 0 if there is none. A
    tall ``[Z, target]`` is replaced by a shorter matrix with the same inner products,
    which are all that squared loss can see. ``X``, ``y`` and ``rows`` are the raw data.

    ``kinds`` is 1 for an indicator, a column with two values, and otherwise 0. The
    levels of a category tend to have many small effects, which a slab that suits the
    measurements beside them would miss. Only a classifier has ``signs``.
    """

    stored: Matrix
    offsets: Floats
    squares: Floats
    kinds: Array
    constant: Floats
    target: Floats
    signs: Floats
    n_rows: int
    scaling: Scaling
    target_mean: float
    target_scale: float
    has_intercept: bool
    X: Matrix
    y: Floats
    rows: Indices

    @property
    def n_columns(self) -> int:
        return self.offsets.size

    @property
    def is_factored(self) -> bool:
        return self.target.size < self.n_rows

    def subset(self, chosen: Indices) -> "SparseDesign":
        """Return the design of some of the columns."""
        return replace(
            self,
            stored=self.stored[chosen],
            offsets=self.offsets[chosen],
            squares=self.squares[chosen],
            kinds=self.kinds[chosen],
            scaling=Scaling._make(part[chosen] for part in self.scaling),
        )

    def gram(self, chosen: Indices | slice = slice(None)) -> Floats:
        """Return the inner products of some columns with all of them."""
        left, right = self.stored[chosen], self.stored.T
        if sparse.issparse(left):
            products = np.outer(-self.n_rows * self.offsets[chosen], self.offsets)
            by_row = left.T.tocsr()
            for part in row_blocks(self.n_columns, left.nnz, _SPARSE_PRODUCTS_PER_CALL):
                products[:, part] += (self.stored[part] @ by_row).toarray().T
            return products
        parts = row_blocks(len(right), len(left) * self.n_columns, _PRODUCTS_PER_CALL)
        return reduce(iadd, (left[:, part] @ right[part] for part in parts))

    def combine(self, coef: Floats) -> Floats:
        """Return ``coef @ Z.T``, for one or several rows of coefficients."""
        shifts = np.asarray(coef @ self.offsets)[..., None]
        return coef @ self.stored - shifts * self.constant

    def combine_draws(self, draws: Matrix) -> Floats:
        """Do the same for the rows of a CSR matrix."""
        n_draws, length = draws.shape[0], self.target.size
        products = np.empty((n_draws, length))
        cost = length * draws.nnz // n_draws
        for part in row_blocks(n_draws, cost, _SPARSE_PRODUCTS_PER_CALL):
            block = draws[part] @ self.stored
            products[part] = block.toarray() if sparse.issparse(block) else block
        if self.offsets.any():
            products -= np.outer(draws @ self.offsets, self.constant)
        return products

    def combine_by_row(self, coef: Floats) -> Floats:
        """Return ``Z @ coef`` with an entry for each raw row, even if factored."""
        slopes, level = self.scaling.to_user_units(coef, 0.0, self.X.shape[1])
        columns = self.scaling.columns
        return self.X[np.ix_(self.rows, columns)] @ slopes[columns] + level

    def mean_square(self, coef: Floats) -> float:
        """Return the mean square of the predictions of some rows of coefficients."""
        return float(np.mean(np.sum(self.combine(coef) ** 2, axis=-1))) / self.n_rows

    def to_user_units(self, coef: Floats) -> tuple[Floats, float]:
        """Return a model's coefficients and intercept for the raw data."""
        raw, intercept = self.scaling.to_user_units(
            coef * self.target_scale, self.target_mean, self.X.shape[1]
        )
        return raw, float(intercept)

    def draws_to_user_units(self, draws: Matrix) -> tuple[Matrix, Floats]:
        """Do the same for the rows of a CSR matrix, and keep it sparse."""
        units, used = self.target_scale / self.scaling.scale, draws.indices
        parts = draws.data * units[used], self.scaling.columns[used], draws.indptr
        raw = sparse.csr_array(parts, shape=(draws.shape[0], self.X.shape[1]))
        return raw, self.target_mean - draws @ (units * self.scaling.offset)


def make_design(
    X: Matrix,
    y: Floats,
    rows: Indices,
    has_intercept: bool = True,
    is_binary: bool = False,
) -> SparseDesign:
    """Scale the given rows by themselves alone, dropping the columns of no use there.

    A binary ``y`` is 0 or 1, and its signs are the first latent target.
    """
    rows = np.sort(rows)
    standard = fit_scaling(X, rows) if has_intercept else _scale_about_zero(X, rows)
    scaling = standard.at_least(_LEAST_SHARE_OF_RANGE)
    squares = rows.size * (standard.scale / scaling.scale) ** 2
    stored, offsets = _lay_out(X, rows, scaling)
    signs = 2.0 * y[rows] - 1 if is_binary else np.empty(0)
    target, mean, scale = _standardise(signs if is_binary else y[rows], has_intercept)
    design = SparseDesign(
        stored,
        offsets,
        squares,
        _find_indicators(stored),
        np.full(rows.size, float(has_intercept)),
        target,
        signs,
        rows.size,
        scaling,
        mean,
        scale,
        has_intercept,
        X,
        y,
        rows,
    )
    return _factor(design) if _gains_by_factoring(design) else design


def weigh_rows(design: SparseDesign, weights: Floats) -> SparseDesign:
    """Return the design of a weighted regression, whose intercept stays unweighted."""
    roots, n_rows = np.sqrt(weights / weights.mean()), design.n_rows
    constant = roots * design.has_intercept
    stored, _ = _lay_out(design.X, design.rows, design.scaling)
    offsets = stored @ (roots * constant) / n_rows
    if sparse.issparse(stored):
        stored.data *= roots[stored.indices]
        squares = stored.power(2) @ np.ones(n_rows) - n_rows * offsets**2
    else:
        stored -= offsets[:, None]
        stored *= roots
        offsets, squares = 0 * offsets, np.einsum("ji,ji->j", stored, stored)
    target = roots * _standardise(design.y[design.rows], design.has_intercept)[0]
    target -= constant * (constant @ target) / n_rows
    weighted = replace(
        design,
        stored=stored,
        offsets=offsets,
        squares=squares,
        constant=constant,
        target=target,
    )
    return _factor(weighted) if design.is_factored else weighted


def design_effect(
    X: Matrix,
    y: Floats,
    groups: Indices | None,
    rows: Indices,
    rng: np.random.Generator,
) -> float:
    """Return Kish's design effect: how many rows are worth one independent row.

    That is the variance of a slope when whole groups are sampled, over that when rows
    are, along random directions. It is the groups' size if their rows are copies, and 1
    if either the features or the targets vary freely within them.
    """
    if groups is None or np.ptp(y[rows]) == 0:
        return 1.0
    scaling = fit_scaling(X, rows)
    columns, scale = scaling.columns, scaling.scale
    directions = rng.standard_normal((columns.size, _DIRECTIONS)) / scale[:, None]
    features = X[np.ix_(rows, columns)] @ directions
    targets = (y[rows] - y[rows].mean()) / np.ptp(y[rows])
    scores = (features - features.mean(axis=0)) * targets[:, None]
    scores -= scores.mean(axis=0)
    by_group = sum(np.sum(np.bincount(groups[rows], score) ** 2) for score in scores.T)
    by_row = np.sum(scores**2)
    return float(by_group / by_row) if by_group > by_row else 1.0


def _gains_by_factoring(design: SparseDesign) -> bool:
    """The factor is dense, so it can be larger than a very sparse design."""
    n_rows, n_columns = design.n_rows, design.n_columns
    is_tall = 0 < n_columns <= min(_MOST_FACTORED_COLUMNS, n_rows // 2)
    if design.signs.size:  # a latent target changes row by row
        return False
    return is_tall and 2 * n_columns**2 <= max(design.stored.size, _PER_ROW * n_rows)


def _scale_about_zero(X: Matrix, rows: Indices) -> Scaling:
    """Measure root mean squares, and keep the constant columns that are not 0."""
    varying, first = fit_scaling(X, rows), X[rows[:1]]
    scale = np.abs(first.toarray() if sparse.issparse(X) else first)[0]
    span = np.zeros(X.shape[1])
    scale[varying.columns] = np.hypot(varying.scale, varying.offset)
    span[varying.columns] = varying.span
    columns = np.flatnonzero(scale)
    return Scaling(columns, np.zeros(columns.size), scale[columns], span[columns])


def _standardise(y: Floats, has_intercept: bool) -> tuple[Floats, float, float]:
    """Return the standardised target, its mean and its scale, which may be 0."""
    if not has_intercept:
        scale = float(norm(y) / np.sqrt(y.size))
        return y / (scale or 1.0), 0.0, scale
    span = np.ptp(y)
    if span == 0:
        return np.zeros_like(y), float(y[0]), 0.0
    unit = (y - y[0]) / span  # its squares can neither overflow nor vanish
    mean, scale = unit.mean(), unit.std()
    return (unit - mean) / scale, float(y[0] + mean * span), float(scale * span)


def _find_indicators(stored: Matrix) -> Array:
    """Mark the columns that take two values."""
    is_indicator = np.empty(stored.shape[0], np.uint8)
    _mark_two_valued(*flatten(stored), stored.shape[1], is_indicator)
    return is_indicator


@kernel
def _mark_two_valued(values: Floats, starts: Indices, n_rows: int, out: Array) -> None:
    for j in range(out.size):
        first = values[starts[j]] if starts[j + 1] - starts[j] == n_rows else 0.0
        second, out[j] = first, 1
        for i in range(starts[j], starts[j + 1]):
            if values[i] != first and values[i] != second:
                if second != first:
                    out[j] = 0
                    break
                second = values[i]


def flatten(stored: Matrix) -> tuple[Floats, Indices]:
    """Return the stored values, and where each column's start, as in CSR."""
    if sparse.issparse(stored):
        return stored.data, stored.indptr.astype(np.intp)
    return stored.ravel(), np.arange(len(stored) + 1) * stored.shape[1]


def _lay_out(X: Matrix, rows: Indices, scaling: Scaling) -> tuple[Matrix, Floats]:
    return (_lay_out_sparse if sparse.issparse(X) else _lay_out_dense)(X, rows, scaling)


def _lay_out_dense(X: Floats, rows: Indices, scaling: Scaling) -> tuple[Floats, Floats]:
    """Return ``scaling.transform(X[rows]).T`` in C order, in one pass over ``X``."""
    X = read_only(X)
    columns, offset, scale = scaling.columns, scaling.offset, scaling.scale
    stored = np.empty((columns.size, rows.size))
    for part in row_blocks(columns.size, rows.size, _ENTRIES_PER_CALL, _TILE):
        _transpose(X, rows, columns[part], offset[part], scale[part], stored[part])
    return stored, np.zeros(columns.size)


@kernel
def _transpose(
    X: Floats,
    rows: Indices,
    columns: Indices,
    offset: Floats,
    scale: Floats,
    out: Floats,
) -> None:
    for first in range(0, rows.size, _TILE):
        last = first + _TILE if first + _TILE < rows.size else rows.size
        for j in range(columns.size):
            column, centre, factor = columns[j], offset[j], 1.0 / scale[j]
            for i in range(first, last):
                out[j, i] = (X[rows[i], column] - centre) * factor


def _lay_out_sparse(
    X: Matrix, rows: Indices, scaling: Scaling
) -> tuple[Matrix, Floats]:
    stored = sparse.csr_array(sparse.csr_array(X)[rows][:, scaling.columns].T)
    stored.sort_indices()
    counts = np.diff(stored.indptr)
    # Only a column without zeros can have a huge offset, and centring it is free.
    centres = np.where(counts == rows.size, scaling.offset, 0.0)
    stored.data -= np.repeat(centres, counts)
    stored.data /= np.repeat(scaling.scale, counts)
    return stored, (scaling.offset - centres) / scaling.scale


def _factor(design: SparseDesign) -> SparseDesign:
    """Replace ``[Z, target]`` by a Cholesky factor of its Gram matrix."""
    gram = np.empty((design.n_columns + 1,) * 2)
    gram[:-1, :-1] = design.gram()
    gram[-1, :-1] = gram[:-1, -1] = design.stored @ design.target
    gram[-1, -1] = design.target @ design.target
    triangle, pivots, rank, _ = dpstrf(gram, lower=1)
    factor = np.ascontiguousarray(np.tril(triangle)[np.argsort(pivots), :rank])
    offsets, constant = np.zeros(design.n_columns), np.zeros(rank)
    return replace(
        design,
        stored=factor[:-1],
        offsets=offsets,
        constant=constant,
        target=factor[-1],
    )
