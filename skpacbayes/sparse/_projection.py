"""The sparse model that predicts most like the posterior mean, which is dense."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._design import SparseDesign
from skpacbayes.sparse._summary import Summary

# Sparsity may move the predictions by this share of the posterior's variance, which is
# about the posterior mean's own excess risk, and by this share of the training error.
_SHARE_OF_VARIANCE, _LARGEST_LOSS = 0.05, 0.001
_LARGEST_LATENT_LOSS = 0.01  # labels determine a model far less closely
# Beyond half as many features as rows, a model only imitates a ridge regression.
_FEWEST_ALLOWED, _FEATURES_PER_ROW = 32, 0.5
_MOST_STEPS = 400  # of forward selection, whose cost is cubic
# Each step reads every candidate, so only the mean's largest coefficients compete.
_CANDIDATES_PER_INCLUSION, _SPARE_CANDIDATES = 6, 150
# With more columns than rows, models that agree on the training rows still differ on
# new ones. A new row varies by about this much in a direction that none of them spans.
_UNSEEN_VARIANCE = 0.1
_ROUNDING = 1e-9  # of a sum of squares: what is left below this share is noise
# A column's share of the mean is about its gain, unless it cancels against another.
_CANCELLING = 4.0


def project(
    posterior: Summary, allowed: Indices, max_features: int | None
) -> tuple[Indices, Floats]:
    """Return a support among the ``allowed`` columns, and its coefficients.

    After the forced columns, others join one at a time, until the predictions are about
    as near to the mean's as the likely columns can come. Zeroing the mean's unlikely
    coefficients would not do: on collinear features, many small ones add up to a large
    effect.
    """
    design, mean = posterior.design, posterior.mean
    allowed, is_forced = allowed[mean[allowed] != 0], posterior.chances == 1
    n_forced = int(np.count_nonzero(is_forced[allowed]))
    limit = max(round(_FEATURES_PER_ROW * design.n_rows), _FEWEST_ALLOWED)
    limit = max(max_features or limit, n_forced)
    if n_forced == allowed.size:
        return allowed, mean[allowed]
    largest = _LARGEST_LATENT_LOSS if design.signs.size else _LARGEST_LOSS
    share = min(_SHARE_OF_VARIANCE * posterior.leverage, largest)
    tolerance = share * posterior.energies.mean() * design.n_rows
    unseen_share = max(1 - design.n_rows / design.n_columns, 0.0)
    ridge = design.n_rows * _UNSEEN_VARIANCE * unseen_share
    sizes = np.where(is_forced, np.inf, mean**2 * (design.squares + ridge))[allowed]
    ranked, tails = allowed[np.argsort(-sizes)], np.sort(sizes).cumsum()
    n_notable = min(int(np.count_nonzero(tails > tolerance)), limit)
    if n_notable > _MOST_STEPS:
        chosen = np.sort(ranked[:n_notable])
        return chosen, mean[chosen]
    n_candidates = round(_CANDIDATES_PER_INCLUSION * posterior.inclusion.sum())
    candidates = ranked[: n_candidates + _SPARE_CANDIDATES]
    part, goal = design.subset(candidates), design.combine(mean)
    chosen, values = _select_forward(
        part,
        ridge,
        part.stored @ goal + ridge * mean[candidates],
        mean[candidates],
        goal @ goal + ridge * (mean @ mean) - tolerance,
        tolerance / candidates.size,
        range(n_forced, min(limit, _MOST_STEPS)),
    )
    order = np.argsort(candidates[chosen])
    return candidates[chosen][order], values[order]


def _select_forward(
    design: SparseDesign,
    ridge: float,
    slopes: Floats,
    mean: Floats,
    enough: float,
    least_gain: float,
    sizes: range,
) -> tuple[Indices, Floats]:
    """Greedily maximise ``2 slopes @ v - v @ (gram + ridge) @ v``, up to ``enough``.

    The first column of a contrast gains nothing, so it joins on its share of what is
    left to explain, which is its slope times its coefficient in ``mean``. The first
    ``sizes.start`` columns must join, and no more than ``sizes.stop`` may.
    """
    n_steps = min(design.n_columns, sizes.stop)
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
        is_due = squares[: sizes.start] > floors[: sizes.start]
        if is_due.any():
            best = int(np.argmax(is_due))
        elif enough <= 0 or gains_or_shares[best] <= least_gain / 10:
            break
        products = design.gram(slice(best, best + 1))[0]
        products[best] += ridge
        root = math.sqrt(squares[best])
        factor[step] = (products - factor[:step, best] @ factor[:step]) / root
        weights[step] = slopes[best] / root
        slopes = slopes - weights[step] * factor[step]
        squares -= factor[step] ** 2
        squares[best] = 0.0
        enough -= gains[best]
        chosen.append(best)
    if not chosen:
        return np.empty(0, np.intp), np.empty(0)
    size = len(chosen)
    return np.array(chosen), solve_triangular(factor[:size, chosen], weights[:size])
