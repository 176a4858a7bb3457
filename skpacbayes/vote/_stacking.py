"""The Gibbs posterior of the families' weights, given their held-out probabilities.

The prior is uniform on the simplex, and the risk is the Brier score of the mixture.
That is a quadratic form in the weights, so a Metropolis move reads no rows. The chain
only learns: the vote is certified on other rows, however well the chain has mixed.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices

# About a millisecond, for means that are right to within 0.01.
_N_MOVES, _N_BURNT = 20_000, 2000
# Steps are log-uniform from e**-7 to 1, so some suit any temperature.
_LOG_SHORTEST_STEP = -7.0


def brier_form(held_out: Floats, labels: Indices) -> Floats:
    """Return G, such that the Brier score of weights w is ``w @ G @ w``.

    ``held_out`` has the shape (n_families, n_rows, n_classes).
    """
    residuals = held_out.copy()
    residuals[:, np.arange(labels.size), labels] -= 1
    flat = residuals.reshape(len(held_out), -1)
    return flat @ flat.T / labels.size


def posterior_mean(form: Floats, lam: float, rng: np.random.Generator) -> Floats:
    """Return the mean of the weights w, with density as ``exp(-lam w @ form @ w)``."""
    weights = np.full(len(form), 1 / len(form))
    if lam == 0 or len(form) == 1:
        return weights
    total = _run_chain(rng, form, lam, weights)
    return total / total.sum()


@kernel
def _run_chain(
    rng: np.random.Generator, form: Floats, lam: float, weights: Floats
) -> Floats:
    """Move weight from one family to another, again and again; add up the states."""
    size, total = weights.size, np.zeros(weights.size)
    for move in range(_N_MOVES):
        giver = int(rng.random() * size)
        taker = (giver + 1 + int(rng.random() * (size - 1))) % size
        step = math.exp(_LOG_SHORTEST_STEP * rng.random())
        slope = 0.0
        for k in range(size):
            slope += 2 * (form[taker, k] - form[giver, k]) * weights[k]
        bend = form[taker, taker] - 2 * form[taker, giver] + form[giver, giver]
        log_ratio = -lam * step * (slope + step * bend)
        exponential = rng.standard_exponential()
        if step < weights[giver] and metropolis_accepts(log_ratio, exponential):
            weights[giver] -= step
            weights[taker] += step
        for k in range(size if move >= _N_BURNT else 0):
            total[k] += weights[k]
    return total
