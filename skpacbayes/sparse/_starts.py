"""Starts near the models that a chain cannot reach one coefficient at a time.

When many coefficients together explain nearly all of the target, none stands out alone.
A rough Lasso gets near them, though on noisy data it starts among overfitted models.
"""

import math

import numpy as np
from scipy.special import betaln

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats
from skpacbayes.sparse._conditionals import (
    NOISE_FLOOR,
    Chain,
    Problem,
    assign,
    score_column,
)

# The Lasso's penalty in each pass, over the least that gives the empty model. Lowering
# it gradually keeps the model sparse, and a start need not have converged.
_PENALTIES = np.geomspace(0.5, 0.02, 8).repeat(5)
_CLEAR_LEAD = 10.0  # nats; description lengths are rough, so a close call stays put


def rough_lasso(problem: Problem, empty: Chain) -> Floats:
    """Return the coefficients of a rough Lasso, given a chain at the empty model."""
    chain = empty.copy()
    largest = _coordinate_descent(problem, chain, math.inf)
    for share in _PENALTIES:
        _coordinate_descent(problem, chain, share * largest)
    return chain.coef


def is_far_better(chain, other, n_rows, temperature) -> bool:
    def e(c):
        return c.residual @ c.residual / n_rows + NOISE_FLOOR

    def d(chain):
        size, energy = int(np.count_nonzero(chain.coef)), e(chain)
        n_columns = chain.coef.size
        support = -betaln(size + 1, n_columns - size + 1) - math.log1p(n_columns)
        n = n_rows / temperature
        signal = n * (chain.coef @ chain.coef) / max(size, 1)
        values = size * math.log1p(signal / energy) / 2
        return float(support + values + n * math.log(energy) / 2)

    return e(chain) < e(other) / 2 and d(chain) < min(d(other), 0) - _CLEAR_LEAD


@kernel
def _coordinate_descent(problem: Problem, chain: Chain, penalty: float) -> float:
    """Make one pass of coordinate descent, and return the largest slope that it met."""
    largest = 0.0
    for j in range(chain.coef.size):
        slope = score_column(problem, chain, j) * chain.state.noise
        size = abs(slope)
        largest = size if size > largest else largest
        # The twin of a column in the model is at the penalty, but for rounding.
        excess = size - penalty if size > penalty * (1 + 1e-8) else 0.0
        if excess > 0 or chain.coef[j] != 0:
            assign(
                problem,
                chain,
                j,
                math.copysign(excess, slope) / problem.columns[j].squares,
            )
    return largest
