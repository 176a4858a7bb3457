"""A chain's state, and the law of one coefficient ``t`` given all the rest.

Its log-likelihood is ``score * t - precision * t**2 / 2``. A slab of fixed width is
uniform about 0. Otherwise its half-width is ``sqrt(scale)`` times the coefficient's own
chi variable with 3 degrees of freedom, which leaves a normal law of variance ``scale``.
Each kind of column has a slab, and a chance of inclusion, of its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.sparse._design import N_KINDS

# Where a column is stored, and its facts in the design. ``chance`` is 0 if sampled.
COLUMN = np.dtype(
    [(name, np.uintp) for name in ("start", "count", "kind")]  # unsigned, to vectorise
    + [(name, float) for name in ("offset", "squares", "chance")]
)
# The residual's shift, the noise variance, the mean of a classifier's latent target,
# and the factor that would standardise that target. Then, for each kind of column: the
# chance of inclusion, the slab's variance, the number of columns whose chance is
# sampled, and the sum of the other chances.
STATE = np.dtype(
    [(name, float) for name in ("shift", "noise", "level", "unit")]
    + [(name, float, N_KINDS) for name in ("chance", "scale", "n_free", "n_fixed")]
)
NOISE_FLOOR = 1e-12  # over the target's variance: an exact fit would drive it to 0


class Problem(NamedTuple):
    """A ``SparseDesign`` in CSR form, and the limits of the priors.

    A column that fills its rows needs no ``indices``. A ``signal`` of 0 is sampled, and
    a ``largest_noise`` of 0 keeps the noise as it is.
    """

    values: Floats
    indices: Array
    columns: Array
    constant: Floats
    n_rows: float
    signal: float
    largest_signal: float
    largest_noise: float


class Chain(NamedTuple):
    """A chain's state. A classifier's ``target`` is the latent one, less its mean.

    Within a sweep, the true residual is ``residual + state.shift * constant``.
    """

    coef: Floats
    residual: Floats
    target: Floats
    state: Any


@part_of_kernel
def dot_column(problem: Problem, column: Any, vector: Floats) -> float:
    """Multiply by a column as it is stored, without its offset."""
    start, count, total = column.start, column.count, 0.0
    if count == vector.size:
        for i in range(count):
            total += problem.values[start + i] * vector[i]
    else:
        for i in range(start, start + count):
            total += problem.values[i] * vector[problem.indices[i]]
    return total


@part_of_kernel
def add_column(problem: Problem, column: Any, multiple: float, vector: Floats) -> None:
    """Add a multiple of a column as it is stored."""
    start, count = column.start, column.count
    if count == vector.size:
        for i in range(count):
            vector[i] += multiple * problem.values[start + i]
    else:
        for i in range(start, start + count):
            vector[problem.indices[i]] += multiple * problem.values[i]


@part_of_kernel
def score_column(problem: Problem, chain: Chain, j: int) -> float:
    """Return the slope of the log-likelihood in coefficient ``j``, at 0."""
    column = problem.columns[j]
    product = dot_column(problem, column, chain.residual)
    product += chain.state.shift * column.offset * problem.n_rows
    return (product + chain.coef[j] * column.squares) / chain.state.noise


@part_of_kernel
def assign(problem: Problem, chain: Chain, j: int, value: float) -> None:
    """Set a coefficient, and keep the residual up to date."""
    column, change = problem.columns[j], value - chain.coef[j]
    chain.coef[j] = value
    chain.state.shift += change * column.offset
    add_column(problem, column, -change, chain.residual)


@part_of_kernel
def log_odds(column: Any, state: Any, score: float, half_width: float | None) -> float:
    """Return the log-odds that a coefficient is not zero."""
    chance, scale = column.chance or state.chance[column.kind], state.scale[column.kind]
    odds, precision = chance / (1 - chance), column.squares / state.noise
    if half_width is None:
        share = 1 / (precision * scale + 1)  # of the slab's variance that is left
        return math.log(odds * math.sqrt(share)) + share * scale * score * score / 2
    peak, reach = abs(score) / math.sqrt(precision), half_width * math.sqrt(precision)
    mass = log_normal_mass(peak - reach, peak + reach)
    return math.log(odds * math.sqrt(math.pi / 2) / reach) + peak * peak / 2 + mass


@part_of_kernel
def draw_value(
    rng: Generator, column: Any, state: Any, score: float, half_width: float | None
) -> float:
    """Draw a coefficient given that it is not zero."""
    precision = column.squares / state.noise
    if half_width is None:
        variance = 1 / (precision + 1 / state.scale[column.kind])
        return variance * score + math.sqrt(variance) * rng.standard_normal()
    peak, reach = abs(score) / math.sqrt(precision), half_width * math.sqrt(precision)
    drop = truncated_normal(rng, peak - reach, peak + reach)
    return math.copysign(1.0, score) * (peak - drop) / math.sqrt(precision)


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
