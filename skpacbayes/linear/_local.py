"""The prior of a posterior that learns from the same rows as its centre.

No certificate measures a divergence from it, since the result is held out. Its job is
to hold the 0-1 loss, which is rough and ignores scale, near a sensible model.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.calibration import fit_softmax, indicators, softmax
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.certificate import Sample
from skpacbayes.linear._features import Design, product_blocks, times_root
from skpacbayes.linear._linear_prior import Centre, WhitenedRows
from skpacbayes.linear._logistic import (
    fit_logistic,
    inverse_root,
    row_curvatures,
)

# In standard errors of the logistic fit. Mislabelled rows move that fit by several, and
# a much wider prior lets the posterior follow noise.
_WIDTH = 5.0
# With fewer rows than this for each weight that moves, the prior narrows in proportion.
_ROWS_PER_WEIGHT = 16
# Where only the ridge holds a weight, the rows cannot have misled it: widen it less.
_RIDGE_FACTOR = 8
# Errors say little about each of very many weights, and every particle stores its own.
# So only the columns with the clearest effect move, and the rest keep the centre's.
_MAX_WEIGHTS, _MAX_COLUMNS = 512, 128
# More rows hardly change the error rate of so few weights; more scores leave the cache.
_MAX_ROWS, _MAX_SCORES = 100_000, 1_000_000
# Of the curvature along a row, once it is left out. The fit's Hessian lags by a step.
_LEAST_REMAINDER = 0.05
# Inner folds are refitted until about so many rows have been left out.
_N_FOLDS, _ENOUGH_ROWS = 4, 1000


class LocalPrior(NamedTuple):
    """The law of the centre plus ``z @ root.T`` in some columns, for normal ``z``."""

    centre: Floats  # coefficients and intercepts
    moving: Indices  # the columns of centre that vary
    root: Floats
    whitened: WhitenedRows  # the training rows
    sharpness: float  # the factor that calibrates the centre's scores

    def weights(self, z: Floats) -> Floats:
        """Return the moving columns of the models of a stack of ``z``."""
        return self.centre[:, self.moving] + z @ self.root.T

    def weights_root(self, root: Floats) -> Matrix:
        """Turn a root of the covariance of ``z`` into one of that of the weights."""
        rows = times_root(self.root, root.T)
        n_moving, n_columns = self.moving.size, self.centre.shape[1]
        entries = np.ones(n_moving), (self.moving, np.arange(n_moving))
        places = sparse.csr_array(entries, shape=(n_columns, n_moving))
        return places @ (sparse.csr_array(rows) if 4 * n_moving < n_columns else rows)

    def check_memory(self, n_draws: int, name: str) -> None:
        n_weights = len(self.centre) * self.moving.size
        check_memory(n_draws * (40 * n_weights + 8000), f"Lower {name}.")

    def usual_lam(self) -> float:
        """Return the effective number of rows, at which one error costs one nat."""
        weights = self.whitened.row_weights
        return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0

    def unit(self, z: Floats) -> float:
        """Return the factor that makes a model's scores as large as is calibrated.

        The error rate ignores a model's length, which the probabilities need.
        """
        design, offsets, *_ = self.whitened
        sizes = [
            np.abs(scores - (len(z) > 1) * scores.mean(axis=0)).sum()
            for scores in (offsets, offsets + design.dot(z))
        ]
        return self.sharpness * float(sizes[0] / sizes[1]) if min(sizes) > 0 else 1.0


def local_prior(centre: Centre, sample: Sample, rows: Indices) -> LocalPrior:
    """Widen the Laplace approximation of a logistic fit to some shuffled ``rows``."""
    (features, fit, class_weights), X, y = centre, sample.X, sample.y
    n_rows, rows = rows.size, rows[: min(_MAX_ROWS, _MAX_SCORES // len(fit.weights))]
    shuffled, rows = rows, rows[np.argsort(y[rows], kind="stable")]
    columns = _clearest_columns(fit.weights, fit.root)
    offsets = np.empty((len(fit.weights), rows.size))
    values = np.empty((columns.size, rows.size))
    variances = np.empty(rows.size)  # of each row's scores
    units = rows if sample.groups is None else np.unique(sample.groups[rows])
    can_step = fit.root.ndim == 2 and units.size == rows.size
    width = 1 if sparse.issparse(X) and fit.root.ndim == 1 else fit.weights.shape[1]
    for block in product_blocks(rows.size, width):
        design = features.design(X, rows[block])
        offsets[:, block] = design.dot(fit.weights)
        values[:, block] = design.take_columns(columns).dense().T
        if can_step:
            variances[block] = Design.of(design.dot(fit.root.T).T).squared_norms()
    # With few rows for each weight, the fit's ridge leaves its scores far too small.
    if can_step:
        scores, labels = _step_out(offsets, variances, y[rows], class_weights), y[rows]
    else:
        scores, labels = _refit_folds(centre, sample, shuffled)
    costs = class_weights[labels]
    sharpness = fit_softmax(scores.T, labels, 1.0, shifts=False, weights=costs)[0]
    row_weights = class_weights[y[rows]] * (n_rows / max(rows.size, 1))
    row_weights *= row_curvatures(softmax(offsets)[0])
    root = inverse_root(Design.of(values.T), row_weights, _RIDGE_FACTOR * fit.ridge)
    rows_per_weight = max(n_rows, 1) / (len(offsets) * columns.size)
    root *= _WIDTH * math.sqrt(min(rows_per_weight / _ROWS_PER_WEIGHT, 1))
    whitened = WhitenedRows(
        Design.of((root.T @ values).T), offsets, y[rows], class_weights
    )
    basis = sparse.csr_array(features.basis[:, columns])
    moving = np.flatnonzero(np.diff(basis.indptr))
    return LocalPrior(
        centre.weights(), moving, basis[moving] @ root, whitened, sharpness
    )


def _step_out(scores: Floats, variances: Floats, y: Indices, costs: Floats) -> Floats:
    """Leave each row out of its own scores, by a Newton step (Rad and Maleki, 2020)."""
    chances, steps = softmax(scores)[0], costs[y] * variances
    steps /= np.maximum(1 - steps * row_curvatures(chances), _LEAST_REMAINDER)
    return scores + steps * (chances - indicators(y, len(scores)))


def _refit_folds(
    centre: Centre, sample: Sample, rows: Indices
) -> tuple[Floats, Indices]:
    """Return the cross-validated scores and the labels of some shuffled ``rows``.

    A Newton step will not do for whole groups, nor with a diagonal Hessian.
    """
    (features, fit, costs), y = centre, sample.y[rows]
    units = rows if sample.groups is None else sample.groups[rows]
    _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
    folds = firsts.argsort().argsort()[places] % _N_FOLDS
    is_scored = folds < _N_FOLDS * _ENOUGH_ROWS / max(rows.size, 1)
    design, scores = (
        features.design(sample.X, rows),
        np.empty((len(fit.weights), y.size)),
    )
    for fold in np.unique(folds[is_scored]):
        out, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        refit = fit_logistic(design.take(kept), y[kept], costs, fit.root.ndim == 2)
        scores[:, out] = design.take(out).dot(refit.weights)
    return scores[:, is_scored], y[is_scored]


def _clearest_columns(weights: Floats, root: Floats) -> Indices:
    """Return the columns with the largest Wald statistics, and the intercept's."""
    variances = root**2 if root.ndim == 1 else np.sum(root**2, axis=1)
    statistics = (np.sum(weights**2, axis=0) / variances)[:-1]
    # Rounding must not break the tie between columns that are copies or complements.
    order = np.argsort(-statistics.astype(np.float32), kind="stable")
    n_columns = np.clip(_MAX_WEIGHTS // len(weights), 1, _MAX_COLUMNS)
    return np.append(np.sort(order[: n_columns - 1]), statistics.size)
