"""The probit model, as a regression on a latent target (Albert and Chib, 1993).

A label is the sign of its row's score plus standard normal noise. Given those sums, the
regressor's moves apply unchanged; given the scores, each sum is a truncated normal.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes.sparse._conditionals import (
    INCLUSION,
    LEVEL,
    SCALE,
    UNIT,
    Chain,
    Problem,
    accepts,
    log_normal_mass,
    log_signal_prior,
    signal_of,
    truncated_normal,
)

# The posterior's width in the logarithm of the scale is a few over the root of n.
_STRETCH_STEP = 16.0
_STRETCH_CHANCE = 1 / 3  # it costs as much as the rest of a sweep
_CERTAIN_MARGIN = 8.0  # beyond it a row's likelihood is 1 in float64


@part_of_kernel
def redraw_latent(rng: np.random.Generator, problem: Problem, chain: Chain) -> float:
    """Redraw the level, the scale and the latent target; return the squared error.

    The level has a flat prior. The shift must have been folded into the residual.
    """
    latent, residual, signs = chain.latent, chain.residual, problem.signs
    has_level, n_rows = problem.constant[0], problem.n_rows
    level = chain.scalars[LEVEL] + has_level * rng.standard_normal() / math.sqrt(n_rows)
    for i in range(latent.size):
        latent[i] += level - residual[i]  # for now, the score
    stretch = 1.0
    if problem.half_width == problem.signal == 0 and rng.random() < _STRETCH_CHANCE:
        stretch = _stretch(rng, problem, chain)
    total, total_noise = 0.0, 0.0
    for i in range(latent.size):
        score = stretch * latent[i]
        residual[i] = signs[i] * truncated_normal(rng, -signs[i] * score, math.inf)
        latent[i] = score + residual[i]
        total += latent[i]
        total_noise += residual[i]
    chain.scalars[LEVEL] = level = has_level * total / n_rows
    squares, spread = 0.0, 1.0  # the 1 keeps a single row from giving no spread
    for i in range(latent.size):
        latent[i] -= level
        residual[i] -= has_level * total_noise / n_rows
        squares += residual[i] * residual[i]
        spread += latent[i] * latent[i]
    chain.scalars[UNIT] = math.sqrt(n_rows / spread)
    return squares


@part_of_kernel
def _stretch(rng: np.random.Generator, problem: Problem, chain: Chain) -> float:
    """Try to multiply the model and its slabs by one factor, and return the factor.

    Given the latent target the scale hardly moves, so here that is integrated out.
    """
    step = _STRETCH_STEP * (rng.random() - 0.5) / math.sqrt(problem.n_rows + 16)
    stretch, slabs = math.exp(step), chain.slabs
    log_ratio = step * problem.constant[0]  # the Jacobian of the level
    for i in range(chain.latent.size):
        margin = problem.signs[i] * chain.latent[i]
        if margin < _CERTAIN_MARGIN or stretch * margin < _CERTAIN_MARGIN:
            log_ratio += log_normal_mass(-stretch * margin, math.inf)
            log_ratio -= log_normal_mass(-margin, math.inf)
    for kind in range(problem.n_free.size):
        signal = signal_of(problem, kind, slabs[kind, INCLUSION], slabs[kind, SCALE])
        if signal > 0:
            log_ratio += log_signal_prior(problem, signal * stretch * stretch)
            log_ratio -= log_signal_prior(problem, signal)
    if not accepts(rng, log_ratio):
        return 1.0
    for j in range(chain.coef.size):
        chain.coef[j] *= stretch
    for kind in range(problem.n_free.size):
        slabs[kind, SCALE] *= stretch * stretch
    return stretch
