"""The features that a prior is defined on: scaled columns, or an RBF kernel's."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from skpacbayes._learners.linear.design import Design, row_blocks
from skpacbayes._learners.scaling import Scaling, no_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# Plain arrays that turn X into the inputs of ``coef_``; empty for the linear kernel.
Expansion: TypeAlias = dict[str, Array]

# Keeps the kernel matrix of repeated landmarks positive definite.
_JITTER = 1e-6


class Features(NamedTuple):
    """A fixed map from rows to features, of which the last is the constant 1."""

    design: Callable[[Matrix, Indices], Design]  # of the given rows of X
    basis: Matrix  # basis @ weights gives the coefficients of the inputs, and intercept
    expansion: Expansion


def expand(X: Matrix, expansion: Expansion) -> Matrix:
    """Return the inputs that ``coef_`` multiplies."""
    if not expansion:
        return X
    if "frequencies" in expansion:
        return np.cos(X @ expansion["frequencies"] + expansion["phases"])
    columns, offset, scale = (expansion[key] for key in ("columns", "offset", "scale"))
    points = _standardise(X, Scaling(columns, offset, scale, scale))
    return _similarities(points, expansion["landmarks"], expansion["squared_norms"])


def balance(scaling: Scaling, by_range: bool = False) -> Scaling:
    """Scale by the geometric mean of deviation and range, to a mean variance of 1.

    The deviation alone would blow up rare levels. The range alone, ``by_range``, keeps
    rare words as light as they are in counts, but shrinks the bulk of a long tail.
    """
    variances = (scaling.scale / scaling.span) ** (2 if by_range else 1)
    mean_variance = variances.sum() / max(variances.size, 1)
    return scaling._replace(scale=scaling.scale * np.sqrt(mean_variance / variances))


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


def unit_features(unit: float, n_features: int) -> Features:
    """Return the columns as they are, in a common unit."""
    scaling = no_scaling(n_features)._replace(scale=np.full(n_features, unit))
    return linear_features(scaling, n_features)


def landmark_features(X: Matrix, scaling: Scaling, gamma: float) -> Features:
    """Return the Nystroem features of ``exp(-gamma d^2)``, on scaled columns.

    The landmarks are the rows of ``X``.
    """
    scaling = scaling._replace(scale=scaling.scale / math.sqrt(gamma))
    landmarks = scaling.transform(X)
    norms = np.sum(landmarks**2, axis=1)
    identity = np.eye(len(landmarks))
    gram = _similarities(Design.of(landmarks), landmarks, norms) + _JITTER * identity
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
    for block in row_blocks(len(rows), len(mixing)):
        values[block, :-1] = expand(X[rows[block]], expansion) @ mixing
    return Design.of(values)


def _linear_design(scaling: Scaling, X: Matrix, rows: Indices) -> Design:
    if sparse.issparse(X):
        points = _standardise(X[rows], scaling)
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        values = sparse.hstack([points.values, ones], format="csr")
        return Design(values, np.append(points.offset, 0))
    values = np.ones((len(rows), scaling.columns.size + 1))
    for block in row_blocks(len(rows), X.shape[1]):
        values[block, :-1] = scaling.transform(X[rows[block]])
    return Design.of(values)


def _standardise(X: Matrix, scaling: Scaling) -> Design:
    if not sparse.issparse(X):
        return Design.of(scaling.transform(X))
    values = sparse.csr_array(X)[:, scaling.columns]
    # A large offset, taken off later, would cancel digits. Its column is hardly sparse.
    early = np.where(np.abs(scaling.offset) > 30 * scaling.scale, scaling.offset, 0)
    if early.any():
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        values = values - ones @ sparse.csr_array(early[None])
    return Design(values, scaling.offset - early).scaled(1 / scaling.scale)


def _similarities(points: Design, landmarks: Floats, squared_norms: Floats) -> Floats:
    exponents = 2 * points.dot(landmarks) - squared_norms[:, None]
    exponents -= points.squared_norms()
    # Far below this, the result would be a subnormal number, which is slow.
    return np.exp(np.clip(exponents, -200, 0, out=exponents), out=exponents).T
