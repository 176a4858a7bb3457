"""A sparse model that predicts like the posterior mean.

Setting the mean's unlikely coefficients to zero would not do: on collinear features,
many small ones add up to a large effect.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.posterior import Posterior
from skpacbayes._utils.typing import Floats, Indices

_MOST_STEPS = 2000
_CANDIDATES_PER_INCLUSION, _SPARE_CANDIDATES = 6, 150
_MOST_ROWS = 128  # for the estimate of the unseen variance
_ROUNDING = 1e-9  # of a sum of squares: what is left below this share is noise
# A column's share of the mean is about its gain, unless it cancels against another.
_CANCELLING = 4.0


def project(
    posterior: Posterior, allowed: Indices, tolerance: float
) -> tuple[Indices, Floats]:
    """Return a support among the ``allowed`` columns, and its coefficients.

    Columns join one at a time, until the predictions are within a mean square of
    ``tolerance`` of the nearest that the likely columns can come to the mean's.
    """
    design, mean = posterior.design, posterior.mean
    allowed = allowed[mean[allowed] != 0]
    n_candidates = round(_CANDIDATES_PER_INCLUSION * posterior.inclusion.sum())
    n_candidates += _SPARE_CANDIDATES
    candidates = allowed[np.argsort(-np.abs(mean[allowed]))[:n_candidates]]
    ridge = design.n_rows * _unseen_variance(design)
    part, goal = design.subset(candidates), design.combine(mean)
    slopes = part.stored @ goal + ridge * mean[candidates]
    enough = goal @ goal + ridge * (mean @ mean) - tolerance * design.n_rows
    least_gain = tolerance * design.n_rows / max(candidates.size, 1)
    chosen, values = _select_forward(
        part, ridge, slopes, mean[candidates], enough, least_gain
    )
    if chosen.size == _MOST_STEPS:
        return allowed, mean[allowed]
    order = np.argsort(candidates[chosen])
    return candidates[chosen][order], values[order]


def _unseen_variance(design: Design) -> float:
    """Estimate a new row's variance along a direction that no training row spans.

    With more columns than rows, models that agree on the training rows still differ
    along those directions. A row's distance from the span of the others measures them.
    """
    n_rows, n_columns = design.n_rows, design.n_columns
    if n_columns <= n_rows:
        return 0.0
    rows = design.stored[:, :: math.ceil(n_rows / _MOST_ROWS)]
    rows = rows if sparse.issparse(rows) else np.ascontiguousarray(rows)  # for BLAS
    products = rows.T @ rows
    products = products.toarray() if sparse.issparse(products) else products
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    size = len(products)
    # Centring took out the constant direction; put it back, to be able to invert.
    products += n_columns * (1 / size + _ROUNDING * np.eye(size))
    distance = np.mean(1 / np.diag(np.linalg.inv(products)))
    variance = float(distance) / (n_columns - size) * (1 - n_rows / n_columns)
    # Few rows show little of the tails, and too low a figure costs accuracy.
    return min(variance * (1 + (_MOST_ROWS / n_rows) ** 2), 1.0)


def _select_forward(
    design: Design,
    ridge: float,
    slopes: Floats,
    mean: Floats,
    enough: float,
    least_gain: float,
) -> tuple[Indices, Floats]:
    """Greedily maximise ``2 slopes @ v - v @ (gram + ridge) @ v``, up to ``enough``.

    The first column of a contrast gains nothing, so it joins on its share of what is
    left to explain, which is its slope times its coefficient in ``mean``.
    """
    n_steps = min(design.n_columns, _MOST_STEPS)
    factor, weights = np.empty((n_steps, design.n_columns)), np.empty(n_steps)
    squares, floors = design.squares + ridge, _ROUNDING * design.squares
    # Twin columns tie; the likelier one must win, however the rounding falls.
    preference = 1 - 1e-7 * np.arange(design.n_columns)
    chosen: list[int] = []
    for step in range(n_steps):
        gains = slopes**2 / np.where(squares > floors, squares, np.inf)
        shares = np.where(squares > floors, slopes * mean, 0.0)
        gains_or_shares = np.maximum(gains, shares / _CANCELLING)
        best = int(np.argmax(gains_or_shares * preference))
        if enough <= 0 or gains_or_shares[best] <= least_gain / 10:
            break
        products = design.gram(slice(best, best + 1))[0]
        products[best] += ridge
        root = math.sqrt(squares[best])
        factor[step] = (products - factor[:step, best] @ factor[:step]) / root
        weights[step] = slopes[best] / root
        slopes = slopes - weights[step] * factor[step]
        squares -= factor[step] ** 2
        enough -= gains[best]
        chosen.append(best)
    if not chosen:
        return np.empty(0, np.intp), np.empty(0)
    size = len(chosen)
    return np.array(chosen), solve_triangular(factor[:size, chosen], weights[:size])
