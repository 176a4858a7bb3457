"""Bisection over whole arrays, down to neighbouring floats."""

from collections.abc import Callable

import numpy as np

from skpacbayes._utils.constraints import Numbers


def upper_end(
    holds: Callable[[Numbers], Numbers], low: Numbers, high: Numbers
) -> Numbers:
    """Return the first float above ``low >= 0`` at which ``holds`` fails, or ``high``.

    ``holds`` must be true up to some point and false beyond it. Non-negative floats
    are ordered like their bits, so halving the bits finds a point of any magnitude.
    """
    below = np.asarray(np.abs(low)).view(np.int64)  # abs clears the sign bit of -0.0
    above = np.asarray(high).view(np.int64)
    for _ in range(63):
        middle = above - (above - below) // 2
        inside = holds(middle.view(np.float64))
        below, above = np.where(inside, middle, below), np.where(inside, above, middle)
    return above.view(np.float64)
