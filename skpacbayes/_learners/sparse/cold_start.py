"""A second place for a chain to start, and the rule that picks between places.

When many coefficients together explain nearly all of the target, none stands out alone,
and a chain from the empty model can stay there for very long. A rough Lasso gets near
them. On noisy data, though, it starts a chain among overfitted models.
"""

import math

import numpy as np
from scipy.special import betaln

from skpacbayes._learners.sparse.hyperprior import NOISE_FLOOR
from skpacbayes._learners.sparse.state import (
    INCLUSION,
    NOISE,
    SCALE,
    SHIFT,
    Chain,
    Problem,
    assign,
    score_column,
)
from skpacbayes._utils.kernel import kernel

# Penalties as shares of the least one that gives the empty model, one for each pass.
_PENALTIES = np.geomspace(0.5, 0.02, 8).repeat(5)
_CLEAR_LEAD = 10.0  # nats


def start_at_lasso(problem: Problem, empty: Chain) -> Chain:
    """Return a chain at a rough Lasso fit, given one at the empty model."""
    chain = Chain(*map(np.array, empty))
    largest = _shrink_columns(problem, chain, math.inf)
    for share in _PENALTIES:
        _shrink_columns(problem, chain, share * largest)
    coef, size = chain.coef, np.count_nonzero(chain.coef)
    if size == 0:
        return empty
    chain.sides[coef < 0] = -1.0
    chain.scalars[NOISE] = problem.caution * _energy(problem, chain)
    chain.scalars[INCLUSION] = problem.inclusion or min(size / coef.size, 0.9)
    chain.scalars[SCALE] = coef @ coef / size
    return chain


def is_far_better(problem: Problem, chain: Chain, other: Chain) -> bool:
    """Whether a chain fits much more closely than another, and not by overfitting."""
    to_beat = min(_description_length(problem, other), 0.0) - _CLEAR_LEAD
    is_closer = _energy(problem, chain) < _energy(problem, other) / 2
    return is_closer and _description_length(problem, chain) < to_beat


def _description_length(problem: Problem, chain: Chain) -> float:
    """Return roughly the nats that a chain's model takes to encode the target.

    The empty model takes 0. Only a model that is sharply determined takes far fewer.
    """
    size, energy = int(np.count_nonzero(chain.coef)), _energy(problem, chain)
    support = -betaln(size + 1, chain.coef.size - size + 1) - math.log1p(
        chain.coef.size
    )
    n_rows = problem.n_rows / problem.caution
    signal = n_rows * (chain.coef @ chain.coef) / max(size, 1)
    values = size * math.log1p(signal / energy) / 2
    return float(support + values + n_rows * math.log(energy) / 2)


def _energy(problem: Problem, chain: Chain) -> float:
    residual = chain.residual + chain.scalars[SHIFT]
    return float(residual @ residual) / problem.n_rows + NOISE_FLOOR


@kernel
def _shrink_columns(problem: Problem, chain: Chain, penalty: float) -> float:
    """Make one pass of coordinate descent, and return the largest slope that it met."""
    largest = 0.0
    for j in range(chain.coef.size):
        slope = score_column(problem, chain, j) * chain.scalars[NOISE]
        size = abs(slope)
        largest = size if size > largest else largest
        # The twin of a column in the model is at the penalty, but for rounding.
        excess = size - penalty if size > penalty * (1 + 1e-8) else 0.0
        if excess > 0 or chain.coef[j] != 0:
            assign(problem, chain, j, math.copysign(excess, slope) / problem.squares[j])
    return largest
