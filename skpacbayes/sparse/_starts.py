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
    INCLUSION,
    NOISE,
    NOISE_FLOOR,
    SCALE,
    SHIFT,
    Chain,
    Problem,
    assign,
    score_column,
)

# The Lasso's penalty in each pass, over the least that gives the empty model. Lowering
# it gradually keeps the model sparse, and a start need not have converged.
_PENALTIES = np.geomspace(0.5, 0.02, 8).repeat(5)
_CLEAR_LEAD = 10.0  # nats; description lengths are rough, so a close call stays put


def start_at_lasso(problem: Problem, empty: Chain) -> Chain:
    """Return a chain at a rough Lasso fit, given one at the empty model."""
    chain = Chain(*map(np.array, empty))
    largest = _coordinate_descent(problem, chain, math.inf)
    for share in _PENALTIES:
        _coordinate_descent(problem, chain, share * largest)
    if not chain.coef.any():
        return empty
    residual = chain.residual + chain.scalars[SHIFT] * problem.constant
    return start_at(problem, chain.coef, residual, chain)


def start_at(problem: Problem, coef: Floats, residual: Floats, like: Chain) -> Chain:
    """Return a chain at a model, with a noise and a prior that suit it."""
    scalars, slabs = like.scalars.copy(), np.zeros_like(like.slabs)
    chain = Chain(coef, residual, like.latent, scalars, slabs, like.credit)
    scalars[SHIFT] = 0.0
    scalars[NOISE] = problem.noise or problem.temperature * _energy(problem, chain)
    sizes = np.bincount(problem.kinds, (coef != 0) & (problem.chances == 0), len(slabs))
    # At a chance of 1, no coefficient could leave.
    shares = np.maximum(sizes, 0.75) / np.maximum(problem.n_free, 1)
    slabs[:, INCLUSION] = np.minimum(shares, 0.9)
    slabs[:, SCALE] = coef @ coef / np.count_nonzero(coef)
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
    n_columns = chain.coef.size
    support = -betaln(size + 1, n_columns - size + 1) - math.log1p(n_columns)
    n_rows = problem.n_rows / problem.temperature
    signal = n_rows * (chain.coef @ chain.coef) / max(size, 1)
    values = size * math.log1p(signal / energy) / 2
    return float(support + values + n_rows * math.log(energy) / 2)


def _energy(problem: Problem, chain: Chain) -> float:
    residual = chain.residual + chain.scalars[SHIFT] * problem.constant
    return float(residual @ residual) / problem.n_rows + NOISE_FLOOR


@kernel
def _coordinate_descent(problem: Problem, chain: Chain, penalty: float) -> float:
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
