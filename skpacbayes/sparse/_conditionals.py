"""A chain's state, and the law of one coefficient ``t`` given all the rest.

Its log-likelihood is ``score * t - precision * t**2 / 2``. A slab of fixed width is
uniform about 0. Otherwise its half-width is ``sqrt(scale)`` times the coefficient's own
chi variable with 3 degrees of freedom, which leaves a normal law of variance ``scale``.
Each kind of column has a slab, and a chance of inclusion, of its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Array, Floats, Indices

# Places in ``Chain.scalars``: the residual's shift, the noise variance, the mean of a
# classifier's latent target, and the factor that would standardise that target.
SHIFT, NOISE, LEVEL, UNIT = range(4)
# Places in a row of ``Chain.slabs``: the chance of inclusion, and the slab's variance.
INCLUSION, SCALE = range(2)
# Limits of the noise variance, over the target's: an exact fit would drive it to 0,
# and a few rows leave its flat prior improper.
NOISE_FLOOR, NOISE_CEILING = 1e-12, 4.0


class Problem(NamedTuple):
    """A ``SparseDesign`` in CSR form, then the sampler's ``ChainSettings``.

    A column that fills its rows needs no ``indices``, so a dense design has none.
    ``chances`` is 0 where it is sampled. For each kind, ``n_free`` counts such columns,
    and ``n_fixed`` adds up the other chances. Only a classifier has ``signs``.
    """

    values: Floats
    indices: Array
    starts: Indices
    offsets: Floats
    squares: Floats
    constant: Floats
    kinds: Array
    signs: Floats
    chances: Floats
    n_free: Floats
    n_fixed: Floats
    n_rows: float
    noise: float
    half_width: float
    temperature: float
    signal: float


class Chain(NamedTuple):
    """A chain's state. The true residual is ``residual + scalars[SHIFT] * constant``.

    A column is visited when its ``credit`` reaches 1. ``latent`` is a classifier's
    present target, less its mean.
    """

    coef: Floats
    residual: Floats
    latent: Floats
    scalars: Floats
    slabs: Floats
    credit: Floats


class Slab(NamedTuple):
    """The terms that ignore the score. ``half_width`` is 0 unless it is fixed."""

    precision: float
    half_width: float
    variance: float
    log_factor: float


@part_of_kernel
def dot_column(problem: Problem, j: int, vector: Floats) -> float:
    """Multiply by a column as it is stored, without its offset."""
    start = np.uintp(problem.starts[j])  # unsigned indices let the loops vectorise
    count = np.uintp(problem.starts[j + 1]) - start
    total = 0.0
    if count == vector.size:
        for i in range(count):
            total += problem.values[start + i] * vector[i]
    else:
        for i in range(start, start + count):
            total += problem.values[i] * vector[problem.indices[i]]
    return total


@part_of_kernel
def add_column(problem: Problem, j: int, multiple: float, vector: Floats) -> None:
    """Add a multiple of a column as it is stored."""
    start = np.uintp(problem.starts[j])
    count = np.uintp(problem.starts[j + 1]) - start
    if count == vector.size:
        for i in range(count):
            vector[i] += multiple * problem.values[start + i]
    else:
        for i in range(start, start + count):
            vector[problem.indices[i]] += multiple * problem.values[i]


@part_of_kernel
def score_column(problem: Problem, chain: Chain, j: int) -> float:
    """Return the slope of the log-likelihood in coefficient ``j``, at 0."""
    product = dot_column(problem, j, chain.residual)
    product += chain.scalars[SHIFT] * problem.offsets[j] * problem.n_rows
    return (product + chain.coef[j] * problem.squares[j]) / chain.scalars[NOISE]


@part_of_kernel
def assign(problem: Problem, chain: Chain, j: int, value: float) -> None:
    """Set a coefficient, and keep the residual up to date."""
    change = value - chain.coef[j]
    chain.coef[j] = value
    chain.scalars[SHIFT] += change * problem.offsets[j]
    add_column(problem, j, -change, chain.residual)


@part_of_kernel
def make_slab(precision: float, half_width: float, scale: float) -> Slab:
    variance = 1 / (precision + 1 / scale)
    return Slab(precision, half_width, variance, math.log(variance / scale) / 2)


@part_of_kernel
def log_bayes_factor(slab: Slab, score: float) -> float:
    """Return the logarithm of the likelihood's mean over the slab."""
    if slab.half_width > 0:
        root = math.sqrt(slab.precision)
        peak, reach = abs(score) / root, slab.half_width * root
        mass = log_normal_mass(peak - reach, peak + reach)
        return peak * peak / 2 + mass - math.log(reach * math.sqrt(2 / math.pi))
    return slab.log_factor + slab.variance * score * score / 2


@part_of_kernel
def include(
    rng: Generator, problem: Problem, chain: Chain, j: int, slab: Slab, score: float
) -> None:
    """Draw coefficient ``j`` given that it is not zero."""
    if slab.half_width > 0:
        root = math.sqrt(slab.precision)
        peak, reach = abs(score) / root, slab.half_width * root
        drop = truncated_normal(rng, peak - reach, peak + reach)
        value = math.copysign(1.0, score) * (peak - drop) / root
    else:
        value = slab.variance * score + math.sqrt(slab.variance) * rng.standard_normal()
    assign(problem, chain, j, value)


@part_of_kernel
def log_normal_mass(low: float, high: float) -> float:
    """Return ``log P(low < N(0, 1) < high)``, where ``low + high >= 0``."""
    if high - low < 1e-7:  # the tails would cancel
        return math.log((high - low) / math.sqrt(2 * math.pi)) - low * high / 2
    if low < 35:  # erfc underflows near 38
        tails = math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))
        return math.log(tails / 2)
    near, far = low + 1 / low, high + 1 / high  # the reciprocals of Mills' ratios
    between = 1 - near / far * math.exp((low - high) * (low + high) / 2)
    return math.log(between / near / math.sqrt(2 * math.pi)) - low * low / 2


@part_of_kernel
def truncated_normal(rng: Generator, low: float, high: float) -> float:
    """Draw from N(0, 1) on ``[low, high]``, where ``low + high >= 0``.

    This is rejection from a uniform, an exponential or a normal law (Robert, 1995).
    """
    mode, rate = low if low > 0 else 0.0, low if low > 1 else 1.0
    while True:
        if (high - low) * rate < 2:
            value = low + (high - low) * rng.random()
            log_acceptance = (mode - value) * (mode + value) / 2
        elif low > 0:
            value = low - math.log(1 - rng.random()) / rate
            log_acceptance = -(value - rate) * (value - rate) / 2
        else:
            value, log_acceptance = rng.standard_normal(), 0.0
        if not (value < low or value > high or rng.random() > math.exp(log_acceptance)):
            return value
