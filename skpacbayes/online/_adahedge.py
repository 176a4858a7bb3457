"""AdaHedge (de Rooij et al., 2014) on the gradients of a convex loss.

The weights are a Gibbs posterior of each forecast's total gradient. A round's
mixability gap is its linear loss minus the rise of the posterior's soft minimum, and
the temperature is the sum of the gaps over log K. The regret is at most twice that sum.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats


@kernel
def play(
    X: Floats,
    y: Floats,
    round_size: int,
    is_squared: bool,
    gap: float,
    totals: Floats,
    weights: Floats,
    predictions: Floats,
) -> float:
    """Predict and learn, in rounds of some rows; return the new sum of the gaps."""
    n_forecasts = X.shape[1]
    gradient, log_size = np.empty(n_forecasts), math.log(n_forecasts)
    soft_minimum = _reweigh(totals, gap / log_size, weights)
    for start in range(0, y.size, round_size):
        gradient[:] = 0.0
        for row in range(start, start + round_size):
            prediction = 0.0
            for k in range(n_forecasts):
                prediction += weights[k] * X[row, k]
            predictions[row] = prediction
            error = prediction - y[row]
            slope = 2 * error if is_squared else np.sign(error)
            for k in range(n_forecasts):
                # A common shift changes no weight, and this one keeps ties exact.
                gradient[k] += slope * (X[row, k] - X[row, 0])
        linear_loss = 0.0
        for k in range(n_forecasts):
            linear_loss += weights[k] * gradient[k]
            totals[k] += gradient[k]
        rise = _reweigh(totals, gap / log_size, weights) - soft_minimum
        gap += max(linear_loss - rise, 0.0)
        totals -= totals.min()
        soft_minimum = _reweigh(totals, gap / log_size, weights)
    return gap


@kernel
def _reweigh(totals: Floats, temperature: float, weights: Floats) -> float:
    """Fill in the Gibbs weights, and return the soft minimum of ``totals``."""
    least, mass = totals.min(), 0.0
    for k in range(totals.size):
        excess = totals[k] - least
        weights[k] = math.exp(-excess / temperature) if excess > 0 else 1.0
        mass += weights[k]
    weights /= mass
    return least - temperature * math.log(mass / totals.size)
