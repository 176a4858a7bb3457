"""Kernels that reweight and resample equally weighted particles.

Each takes ``excess``, the particles' energies minus the lowest, so that no weight
overflows and the largest is exactly 1.
"""

import math

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats, Indices


@kernel
def effective_size(excess: Floats, increment: float) -> float:
    """Return the effective sample size of the weights ``exp(-increment * excess)``."""
    total = squares = 0.0
    for value in excess:
        weight = math.exp(-increment * value)
        total += weight
        squares += weight * weight
    return total * total / squares


@kernel
def largest_increment(excess: Floats, limit: float, size: float) -> float:
    """Return about the largest increment up to ``limit`` that keeps ``size``."""
    high = low = limit
    while effective_size(excess, low) < size:
        high, low = low, low / 2
    for _ in range(6):  # within 2%
        middle = low + (high - low) / 2
        if effective_size(excess, middle) < size:
            high = middle
        else:
            low = middle
    return low


@kernel
def fill_replacements(
    weights: Floats, uniform: float, vacated: Indices, parents: Indices
) -> int:
    """Resample systematically, and return the number of particles to overwrite.

    Particle ``vacated[k]`` becomes a copy of ``parents[k]``. Survivors stay where they
    are, which spares most of the copying.
    """
    size = weights.size
    total = 0.0
    for weight in weights:
        total += weight
    n_vacated = n_copies = n_placed = 0
    cumulative = 0.0
    for i in range(size):
        cumulative += weights[i]
        reached = min(size, int(cumulative / total * size + uniform))
        if reached == n_placed:
            vacated[n_vacated] = i
            n_vacated += 1
        for _ in range(reached - n_placed - 1):
            parents[n_copies] = i
            n_copies += 1
        n_placed = reached
    return n_copies
