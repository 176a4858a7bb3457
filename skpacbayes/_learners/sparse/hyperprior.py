"""Moves of the noise level, the chance of inclusion and the slab."""

import math

import numpy as np

from skpacbayes._learners.sparse.slab import centre_and_spread
from skpacbayes._learners.sparse.state import (
    INCLUSION,
    NOISE,
    SCALE,
    SHAPE,
    Chain,
    Problem,
)
from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Floats, Indices

NOISE_FLOOR, NOISE_CEILING = 1e-12, 4.0  # over the variance of the target
LARGEST_SHAPE = 0.95  # at 1 a slab would have no width
_STEPS = 6


@part_of_kernel
def redraw_noise(
    rng: np.random.Generator, problem: Problem, squares: float, scalars: Floats
) -> None:
    """The noise's standard deviation has a flat prior; the intercept takes one row."""
    n_rows = problem.n_rows
    shape = (n_rows / 2 - 1 if n_rows > 2 else 0.5) / problem.caution
    noise = (squares + n_rows * NOISE_FLOOR) / (2 * rng.standard_gamma(shape))
    if noise < NOISE_CEILING * problem.caution:
        scalars[NOISE] = noise


@part_of_kernel
def move_prior(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    active: Indices,
    n_active: int,
) -> None:
    """Make random-walk Metropolis steps on the settings that are not fixed.

    The chance is log-uniform on ``[1 / (2 d), 1]``, and ``signal / (1 + signal)`` is
    uniform, with ``signal = d * chance * scale``. The shape is uniform.
    """
    n_columns, scalars = chain.coef.size, chain.scalars
    squares, sizes = 0.0, 0.0
    for place in range(n_active):
        value = chain.coef[active[place]]
        squares += value * value
        sizes += value * chain.sides[active[place]]
    reach, current = 0.0, -math.inf
    for _ in range(_STEPS + 1):  # the first only weighs the present point
        chance, scale, shape = scalars[INCLUSION], scalars[SCALE], scalars[SHAPE]
        density = 0.0
        if problem.inclusion == 0:
            chance *= math.exp(reach * (rng.random() - 0.5))
            if not 0.5 / n_columns <= chance < 1:
                continue
            density += n_active * math.log(chance)
            density += (n_columns - n_active) * math.log(1 - chance)
        if problem.half_width == 0:
            scale *= math.exp(1.5 * reach * (rng.random() - 0.5))
            shape = abs(shape + 0.4 * reach * (rng.random() - 0.5))
            shape = LARGEST_SHAPE - abs(LARGEST_SHAPE - shape)  # reflected at both ends
            centre, spread = centre_and_spread(scale, shape)
            signal = n_columns * chance * scale
            deviations = squares - centre * (2 * sizes - n_active * centre)
            density += math.log(signal) - 2 * math.log(1 + signal)
            density -= (n_active * math.log(spread) + deviations / spread) / 2
        if rng.random() < math.exp(density - current):
            scalars[INCLUSION], scalars[SCALE], scalars[SHAPE] = chance, scale, shape
            current = density
        reach = 4 / math.sqrt(n_active + 1)
