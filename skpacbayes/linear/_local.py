"""The prior of a posterior that learns from the same rows as its centre.

No certificate measures a divergence from it, since the result is held out. Its job is
to hold the 0-1 loss, which is rough and ignores scale, near a sensible model.
"""

import math

import numpy as np
from scipy import sparse

from skpacbayes._utils.calibration import fit_softmax, softmax
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.linear._features import Design, product_blocks
from skpacbayes.linear._linear_prior import (
    Centre,
    LinearPrior,
    LinearTask,
    WhitenedRows,
)
from skpacbayes.linear._logistic import fit_logistic, inverse_root, row_curvatures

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
# Inner folds are refitted until about so many rows have been left out.
_N_FOLDS, _ENOUGH_ROWS = 4, 1000


def local_prior(task: LinearTask, centre: Centre, rows: Indices) -> LinearPrior:
    """Widen the Laplace approximation of a logistic fit to some shuffled ``rows``."""
    (features, fit), X = centre, task.X
    sharpness = _sharpness(task, centre, rows)
    n_rows, rows = rows.size, task.by_label(_enough(task, rows))
    columns = _clearest_columns(fit.weights, fit.root)
    offsets = np.empty((task.n_scores, rows.size))
    values = np.empty((columns.size, rows.size))
    width = 1 if sparse.issparse(X) and fit.root.ndim == 1 else fit.weights.shape[1]
    for block in product_blocks(rows.size, width):
        design = features.design(X, rows[block])
        offsets[:, block] = design.dot(fit.weights)
        values[:, block] = design.take_columns(columns).dense().T
    weights = task.weights(rows)
    curvatures = weights * row_curvatures(softmax(offsets)[0])
    curvatures *= n_rows / max(rows.size, 1)
    root = inverse_root(Design.of(values.T), curvatures, _RIDGE_FACTOR * fit.ridge)
    rows_per_weight = max(n_rows, 1) / (len(offsets) * columns.size)
    root *= _WIDTH * math.sqrt(min(rows_per_weight / _ROWS_PER_WEIGHT, 1))
    design = Design.of((root.T @ values).T)
    whitened = WhitenedRows(design, offsets, task.y[rows], weights)
    basis = sparse.csr_array(features.basis[:, columns])
    moving = np.flatnonzero(np.diff(basis.indptr))
    root = basis[moving] @ root
    return LinearPrior(centre.weights(), moving, root, whitened, sharpness)


def _sharpness(task: LinearTask, centre: Centre, rows: Indices) -> float:
    """Return the factor that calibrates the centre, by refits to some of its ``rows``.

    With few rows for each weight, the fit's ridge leaves its scores far too small.
    """
    (features, fit), rows = centre, _enough(task, rows)
    units = rows if task.groups is None else task.groups[rows]
    _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
    folds = firsts.argsort().argsort()[places] % _N_FOLDS
    is_scored = folds < _N_FOLDS * _ENOUGH_ROWS / max(rows.size, 1)
    design, y = features.design(task.X, rows), task.y[rows]
    scores, weights = np.empty((rows.size, task.n_scores)), task.weights(rows)
    for fold in np.unique(folds[is_scored]):
        out, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        inner = design.take(kept), y[kept], weights[kept], task.n_scores
        refit = fit_logistic(*inner, fit.root.ndim == 2, start=fit)
        scores[out] = design.take(out).dot(refit.weights).T
    labels, weights = y[is_scored], weights[is_scored]
    return fit_softmax(scores[is_scored], labels, 1.0, shifts=False, weights=weights)[0]


def shrinkage(whitened: WhitenedRows, z: Floats) -> float:
    """Return the factor that makes a model's scores as large as the centre's.

    The error rate ignores a model's length, which the probabilities need.
    """
    design, offsets, _, weights = whitened
    sizes = [
        np.abs(scores - (len(z) > 1) * scores.mean(axis=0)).sum(axis=0) @ weights
        for scores in (offsets, offsets + design.dot(z))
    ]
    return float(sizes[0] / sizes[1]) if min(sizes) > 0 else 1.0


def _enough(task: LinearTask, rows: Indices) -> Indices:
    return rows[: min(_MAX_ROWS, _MAX_SCORES // task.n_scores)]


def _clearest_columns(weights: Floats, root: Floats) -> Indices:
    """Return the columns with the largest Wald statistics, and the intercept's."""
    variances = root**2 if root.ndim == 1 else np.sum(root**2, axis=1)
    statistics = (np.sum(weights**2, axis=0) / variances)[:-1]
    # Rounding must not break the tie between columns that are copies or complements.
    order = np.argsort(-statistics.astype(np.float32), kind="stable")
    n_columns = np.clip(_MAX_WEIGHTS // len(weights), 1, _MAX_COLUMNS)
    return np.append(np.sort(order[: n_columns - 1]), statistics.size)
