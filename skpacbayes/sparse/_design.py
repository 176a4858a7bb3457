"""Scaled columns, laid out for updates of one coefficient at a time."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.linalg import norm
from scipy.linalg.lapack import dpstrf

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.scaling import Scaling, fit_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

_MOST_FACTORED_COLUMNS = 1500  # beyond this, the Gram matrix costs more than it saves
_PER_ROW = 100  # entries that a row costs however sparse it is: one for each draw
# Ctrl-C waits for a call, so each does under a second's work; SciPy is the slowest.
_PRODUCTS_PER_CALL, _SPARSE_PRODUCTS_PER_CALL = 10**10, 10**8
_BLOCK = 2**17  # entries that are transposed together, in the cache
N_KINDS = 2
_DIRECTIONS = 16  # averaged in the design effect, which need only be rough


@dataclass(frozen=True)
class SparseDesign:
    """Columns ``Z`` and a target, centred and scaled over ``n_rows`` rows.

    Row ``j`` of ``stored``, less ``offsets[j] * constant``, is column ``j``, so that a
    sparse matrix stays sparse. Its sum of squares is ``squares[j]``. ``constant`` is
    the intercept's column: the roots of the rows' weights, or 0 if there is none. A
    tall ``[Z, target]`` is replaced by a shorter matrix with the same inner products,
    which are all that squared loss can see.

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
    n_features: int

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

    def to_user_units(self, coef: Floats) -> tuple[Floats, float]:
        """Return a model's coefficients and intercept for the raw data."""
        raw, intercept = self.scaling.to_user_units(
            coef * self.target_scale, self.target_mean, self.n_features
        )
        return raw, float(intercept)

    def draws_to_user_units(self, draws: Matrix) -> tuple[Matrix, Floats]:
        """Do the same for the rows of a CSR matrix, and keep it sparse."""
        units, used = self.target_scale / self.scaling.scale, draws.indices
        parts = draws.data * units[used], self.scaling.columns[used], draws.indptr
        raw = sparse.csr_array(parts, shape=(draws.shape[0], self.n_features))
        return raw, self.target_mean - draws @ (units * self.scaling.offset)


def make_design(
    X: Matrix,
    y: Floats,
    rows: Indices,
    weights: Floats,
    has_intercept: bool = True,
    is_binary: bool = False,
    least_unit: float = 0.0,
) -> SparseDesign:
    """Scale some sorted rows by themselves alone, dropping the columns of no use there.

    Their ``weights`` have a mean of 1. No column's unit is under ``least_unit`` of its
    range. A binary ``y`` is 0 or 1, and its signs are the first latent target.
    """
    standard = fit_scaling(X, rows) if has_intercept else _scale_about_zero(X, rows)
    scaling, is_weighted = standard.at_least(least_unit), np.ptp(weights) > 0
    if is_weighted and has_intercept:
        means = np.bincount(rows, weights / rows.size, X.shape[0]) @ X
        scaling = scaling._replace(offset=means[scaling.columns])
    stored, offsets = _lay_out(X, rows, scaling)
    kinds, roots = np.empty(offsets.size, np.uint8), np.sqrt(weights)
    _mark_two_valued(*flatten(stored), rows.size, kinds)
    squares = rows.size * (standard.scale / scaling.scale) ** 2
    if is_weighted and sparse.issparse(stored):
        stored.data *= roots[stored.indices]
        squares = stored.power(2) @ np.ones(rows.size) - rows.size * offsets**2
    elif is_weighted:
        stored *= roots
        squares = np.einsum("ji,ji->j", stored, stored)
    signs = 2.0 * y[rows] - 1 if is_binary else np.empty(0)
    values = signs if is_binary else y[rows]
    target, mean, scale = _standardise(values, weights, has_intercept)
    design = SparseDesign(
        stored,
        offsets,
        squares,
        kinds,
        roots * has_intercept,
        roots * target,
        signs,
        rows.size,
        scaling,
        mean,
        scale,
        has_intercept,
        X.shape[1],
    )
    return _factor(design) if _gains_by_factoring(design) else design


def design_effect(
    X: Matrix, y: Floats, groups: Indices | None, rows: Indices, rng: Generator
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


def _standardise(
    y: Floats, weights: Floats, has_intercept: bool
) -> tuple[Floats, float, float]:
    """Return the standardised target, its mean and its scale, which may be 0."""
    # Measured from one target, the mean of equal ones is exact.
    mean = float(y[0] + weights @ (y - y[0]) / y.size) if has_intercept else 0.0
    scale = float(norm((y - mean) * np.sqrt(weights / y.size)))  # it cannot overflow
    return (y - mean) / (scale or 1.0), mean, scale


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
    """Return the scaled columns as rows, and the offsets that they still hold."""
    if not sparse.issparse(X):
        dense = np.empty((scaling.columns.size, rows.size))
        for part in row_blocks(rows.size, X.shape[1], _BLOCK):
            dense[:, part] = scaling.transform(X[rows[part]]).T
        return dense, np.zeros(len(dense))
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
