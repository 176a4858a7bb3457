"""The kl divergence between two coins and its inverses, without argument checks.

``bernoulli_kl`` and ``invert_kl`` take floats, and other kernels may call them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats

EPSILON = 2.0**-52

# Several times the relative rounding error of bernoulli_kl.
MARGIN = 128 * EPSILON

# Smaller budgets are raised to this, so that the margin on them cannot underflow.
_LEAST_BUDGET = 1e-300

# A kernel call on this many elements returns to Python within about 10 ms.
_BLOCK = 2**15


@kernel
def _deviance(mass: float, other: float, gain: float) -> float:
    """Return ``gain - mass log(other / mass)``, where ``gain = other - mass``."""
    if mass == 0.0:
        return other
    if abs(gain) < 0.125 * (mass + other):
        # The two terms nearly cancel: expand log(other / mass) = 2 atanh(s) instead.
        s = gain / (mass + other)
        u = s * s
        v = u * u
        low = 1 / 3 + u * (1 / 5) + v * (1 / 7 + u * (1 / 9))
        high = 1 / 11 + u * (1 / 13) + v * (1 / 15 + u * (1 / 17))
        return s * (gain - 2.0 * mass * u * (low + v * v * high))
    ratio = other / mass
    if 1e-300 < ratio < 1e300:
        return gain - mass * math.log(ratio)
    return gain - mass * (math.log(other) - math.log(mass))


@kernel
def bernoulli_kl(q: float, p: float) -> float:
    """Return kl(q || p), as a sum of two non-negative terms."""
    return _deviance(q, p, p - q) + _deviance(1.0 - q, 1.0 - p, q - p)


@kernel
def _estimate_root(q: float, budget: float, end: float) -> float:
    """Solve kl(q || p) = budget between q and ``end``, to about the last digit."""
    sign = 2.0 * end - 1.0
    ahead, behind = abs(end - q), abs(1.0 - end - q)
    # kl is close to d^2 / (2 m (1 - m)), with m a third of the way from q to p = q + d.
    skew = (ahead - behind) / 3.0
    scale = 1.0 + budget * (2 / 9)
    spread = math.sqrt(budget * skew * skew + 2.0 * scale * ahead * behind)
    distance = (budget * skew + math.sqrt(budget) * spread) / scale
    p = q + sign * distance
    if not distance < 0.8 * ahead:
        p = end - sign * ahead * math.exp(-1.0 - budget / ahead)
    for _ in range(12):
        distance, left, passed = sign * (p - q), abs(end - p), abs(1.0 - end - p)
        if distance <= 0.0 or left == 0.0:
            break
        # Halley's step in log(left), in which kl is convex and soon nearly linear.
        newton = (bernoulli_kl(q, p) - budget) / distance * passed
        bend = 0.5 * (newton / distance) * (behind / passed) * left
        step = newton / max(1.0 - bend, 0.5)
        move = left * math.expm1(step)
        p -= sign * move
        if abs(move) <= 1e-5 * min(distance, left):  # the next would be its cube
            break
    return p if sign * (p - q) > 0.0 else q


@kernel
def invert_kl(q: float, budget: float, end: float) -> float:
    """Return the farthest p from q towards ``end`` with kl(q || p) <= budget.

    ``end`` is 1.0 for the upper inverse and 0.0 for the lower one. The result is
    rounded towards ``end``. A NaN or an argument out of range gives NaN.
    """
    if not (0.0 <= q <= 1.0 and budget >= 0.0):
        return math.nan
    if budget == 0.0:
        return q
    if budget >= 750.0 * abs(end - q):  # closer to the end than any float
        return end
    budget = max(budget, _LEAST_BUDGET)
    p = _estimate_root(q, budget * (1.0 + 2.0 * MARGIN), end)
    # Only this check matters for validity; it seldom needs more than one nudge.
    nudge = (2.0 * end - 1.0) * max(0.6 * EPSILON * p, 5e-324)
    while 0.0 <= p <= 1.0:
        if bernoulli_kl(q, p) >= budget * (1.0 + MARGIN):
            return p
        p += nudge
        nudge *= 2.0
    return end


@kernel
def _fill_kl(q: Floats, p: Floats, out: Floats) -> None:
    for i in range(out.size):
        out[i] = bernoulli_kl(q[i], p[i])


@kernel
def _fill_inverse(q: Floats, budget: Floats, end: float, out: Floats) -> None:
    for i in range(out.size):
        out[i] = invert_kl(q[i], budget[i], end)


def divergence(q: Any, p: Any) -> Any:
    """Return kl(q || p) for floats or float64 arrays."""
    return _broadcast(bernoulli_kl, _fill_kl, q, p)


def upper_inverse(q: Any, budget: Any) -> Any:
    """Return the upper kl inverse for floats or float64 arrays."""
    return _broadcast(invert_kl, _fill_inverse, q, budget, 1.0)


def lower_inverse(q: Any, budget: Any) -> Any:
    """Return the lower kl inverse for floats or float64 arrays."""
    return _broadcast(invert_kl, _fill_inverse, q, budget, 0.0)


def _broadcast(
    single: Callable[..., float],
    fill: Callable[..., None],
    first: Any,
    second: Any,
    *constants: float,
) -> Any:
    if isinstance(first, float) and isinstance(second, float):
        return single(first, second, *constants)
    arrays = np.broadcast_arrays(first, second)
    first, second = (array.flatten() for array in arrays)
    out = np.empty(first.size)
    for block in row_blocks(out.size, 1, _BLOCK):
        fill(first[block], second[block], *constants, out[block])
    return out.reshape(arrays[0].shape)
