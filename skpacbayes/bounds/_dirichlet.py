"""The Dirichlet bound on a mean, computed without sampling and rounded upward.

With D ~ Dirichlet(1, ..., 1), ``sum_i D_i x_i > t`` exactly when ``sum_i z_i E_i > 0``,
for ``z = x - t`` and standard exponentials E. A recursion gives that probability for
few values, and the inverse of its Laplace transform for many. Every approximation
errs upward. The bound rises with each value, so values may be rounded up to a grid.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from skpacbayes._utils.bernoulli import EPSILON
from skpacbayes._utils.constraints import FINITE, USUAL_RANGES, check
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.typing import Array, Floats

# Up to this many values, the quadratic recursion is the quicker way.
_MOST_FOR_RECURSION = 200
# B bins widen the bound's slack by about 1.5 sqrt(n) / B, so here by 0.6%.
_BINS_PER_ROOT = 256
# So few bins cost no time, and up to this many values are never rounded.
_FEWEST_BINS = 2048
# The integral is aimed at a relative error of exp(-this).
_ACCURACY = 30.0
# Nodes are taken in blocks that fill vector registers. Past the last block, what is
# left of the integral is bounded from above.
_NODES, _MOST_BLOCKS = 32, 2**13
# A tail this many nats below delta need not be known well to find the root.
_FAR_BELOW_DELTA = 10.0


def dirichlet_bound(
    values: ArrayLike, delta: float = 0.05, maximum: float = 1.0
) -> float:
    """Bound the mean of independent values, given only a ``maximum`` for them.

    The bound is the ``1 - delta`` quantile of ``sum_i D_i values_i + D_0 maximum``, for
    D uniform on the simplex. Gaffke (2005) conjectured that it is at least the mean
    with probability ``1 - delta``, for any independent values with one mean; Vlassis
    and Thomas proved it (arXiv:2607.08415). On zeros and ones it is the exact binomial
    tail, and on many values it approaches the limit of normal theory.

    It is a test of one model, and no bound on a moment: a union over a countable class
    may divide ``delta``, but a KL divergence or the mass of a weighted draw may not.

    Parameters
    ----------
    values : array-like of shape (n,)
        The observations, such as a model's losses on rows that it never saw. They need
        no lower limit.
    delta : float, default=0.05
        Probability with which the bound may fail.
    maximum : float, default=1.0
        No possible value exceeds this. It must be known beforehand.

    Returns
    -------
    float
        An upper bound on the mean; ``maximum`` if there are no values.

    Examples
    --------
    >>> from skpacbayes.bounds import dirichlet_bound
    >>> round(dirichlet_bound([0.2] * 50), 4)
    0.2465
    """
    check("delta", delta, USUAL_RANGES["delta"])
    check("maximum", maximum, FINITE)
    array = np.asarray(values)
    checked = FINITE.check("values", array * 1.0 if array.dtype == bool else array)
    if np.ndim(checked) != 1:
        raise ValueError(f"values must be a vector; got the shape {np.shape(checked)}.")
    if checked.size and checked.max() > maximum:
        raise ValueError(f"values reach {checked.max():g}, above maximum={maximum:g}.")
    n_bins = int(_BINS_PER_ROOT * math.sqrt(checked.size))
    return quantile(*histogram(checked, n_bins, maximum), float(delta), float(maximum))


def histogram(values: Array, n_bins: int, maximum: float) -> tuple[Floats, Array]:
    """Round values up to at most ``n_bins`` of themselves; return those and counts."""
    ordered = np.asarray(values, np.float64)
    if np.any(ordered[1:] < ordered[:-1]):  # sorted values need no copy
        ordered = np.sort(ordered)
    ordered = read_only(np.ascontiguousarray(ordered))
    if ordered.size > _FEWEST_BINS and ordered[-1] < maximum:
        # Where the maximum makes most of the slack, fine bins would only cost time.
        sample = ordered[:: ordered.size // _FEWEST_BINS]
        share = np.std(sample / 2 / (maximum / 2 - ordered[0] / 2))
        wanted = 2 * n_bins * share * math.sqrt(ordered.size)
        n_bins = int(min(n_bins, max(wanted, _FEWEST_BINS)))
    tops, counts = np.empty(n_bins), np.empty(n_bins, np.int64)
    allowance = 0.0
    while (needed := _fill_bins(ordered, allowance, tops, counts)) > n_bins:
        # The number of bins falls as the root of the allowance.
        allowance *= 1.1 * (needed / n_bins) ** 2
        if allowance == 0:
            gaps = np.diff(ordered)
            allowance = (np.sqrt(gaps, out=gaps).sum() / n_bins) ** 2 + 5e-324
    return tops[:needed], counts[:needed]


def quantile(values: Floats, counts: Array, delta: float, maximum: float) -> float:
    """Return the bound for ascending values, each of which occurs some times."""
    width = maximum / 2 - values[0] / 2 if values.size else 0.0  # halved: no overflow
    if width == 0:
        return maximum
    # Distances below the maximum, which keep their precision where the bound is close.
    gaps = np.append((values / 2 - maximum / 2) / width, 0.0)
    counts, level = np.append(counts, 1).astype(np.int64), math.log(delta)
    size = int(counts.sum())
    mean = float(counts @ gaps) / size
    spread = math.sqrt(counts @ (gaps - mean) ** 2 / (size * (size + 1.0)))

    @cache
    def excess(t: float) -> float:
        if size <= _MOST_FOR_RECURSION:
            return _log_tail_by_recursion(np.repeat(gaps - t, counts)) - level
        far = level - _FAR_BELOW_DELTA
        return _log_tail_by_inversion(gaps - t, counts, far) - level

    # Cantelli's inequality brackets the quantile.
    odds = math.sqrt(1 - delta) / math.sqrt(delta)
    low, high = max(mean - spread / odds, -1.0), min(mean + spread * odds, 0.0)
    if excess(low) > 0 > excess(high):
        step = 1e-12 * spread + EPSILON
        root = brentq(excess, low, high, xtol=step / 2, rtol=4 * EPSILON)
        while root < high and excess(root) > 0:
            root, step = root + step, 2 * step
        high = min(root, high)
    margin = 8 * EPSILON * max(abs(maximum), width)
    return min(float(2 * (maximum / 2 + high * width) + margin), maximum)


@kernel
def _fill_bins(ordered: Floats, allowance: float, tops: Floats, counts: Array) -> int:
    """Let each bin raise its values by at most ``allowance`` in all; count the bins."""
    n_bins, count, raised = 0, 0, 0.0
    for i in range(ordered.size):
        count += 1
        is_last = i + 1 == ordered.size
        if not is_last:
            raised += count * (ordered[i + 1] - ordered[i])
        if is_last or raised > allowance:
            if n_bins < tops.size:
                tops[n_bins], counts[n_bins] = ordered[i], count
            n_bins, count, raised = n_bins + 1, 0, 0.0
    return n_bins


@kernel
def _log_tail_by_recursion(z: Floats) -> float:
    """Exponentials forget: of a gain and a loss, the one that outlasts starts anew."""
    gains, losses = z[z > 0], -z[z < 0]
    tails = np.ones(gains.size + 1)
    tails[0] = 0.0
    for loss in losses:
        for k, gain in enumerate(gains):
            share = 1 / (gain + loss)
            tails[k + 1] = gain * share * tails[k + 1] + loss * share * tails[k]
    # Each step rounds a few times, and the last term covers any underflow.
    tail = tails[-1] * (1 + 8 * EPSILON * z.size) + 1e-300 * (gains.size > 0)
    return math.log(tail) if tail > 0 else -1e3


@kernel(reorder=True)
def _saddle_point(z: Floats, counts: Array) -> float:
    """Return about the s in (0, 1 / max z) that minimises ``M(s) / s``."""
    low, high, second = 0.0, 1 / z[-1], 0.0
    for j in range(z.size):
        second += counts[j] * z[j] ** 2
    s = min(2 / math.sqrt(second), high / 2)
    for _ in range(200):
        slope, curvature = -1 / s, 1 / s**2
        for j in range(z.size):
            w = z[j] / (1 - s * z[j])
            slope += counts[j] * w
            curvature += counts[j] * w * w
        if slope * slope < 1e-4 * curvature:
            break
        low, high = (low, s) if slope > 0 else (s, high)
        s -= slope / curvature
        s = s if low < s < high else (low + high) / 2
    return s


@kernel
def _log_transform(z: Floats, counts: Array, s: float) -> float:
    """Return the log of ``M(s) = prod (1 - s z)^(-count)``, rounded upward."""
    total = size = 0.0
    for j in range(z.size):
        term = -counts[j] * math.log1p(-s * z[j])
        total += term
        size += abs(term)
    return total + EPSILON * size * (8 + z.size)


@kernel(reorder=True)
def _fill_products(
    w: Floats,
    counts: Array,
    n_bits: int,
    nodes: Floats,
    real: Floats,
    imaginary: Floats,
) -> None:
    """Set ``prod (1 - i u w)^count`` at each node u, by Horner's rule on the bits."""
    for k in range(nodes.size):
        real[k], imaginary[k] = 1.0, 0.0
    for bit in range(n_bits - 1, -1, -1):
        for k in range(nodes.size):
            a, b = real[k], imaginary[k]
            real[k], imaginary[k] = a * a - b * b, 2 * a * b
        for j in range(w.size):
            if counts[j] >> bit & 1:
                factor = w[j]
                for k in range(nodes.size):
                    a, b, angle = real[k], imaginary[k], nodes[k] * factor
                    real[k], imaginary[k] = a + b * angle, b - a * angle


def _log_tail_by_inversion(z: Floats, counts: Array, far: float) -> float:
    """Integrate ``M(s) / s`` along the vertical line through its saddle point.

    With step ``2 pi / T``, the trapezoid rule gives the sum over all integers k of
    ``exp(s k T) P(sum > k T)``. That is the tail plus positive terms, whatever T is.
    """
    if z[-1] <= 0:
        return far
    s = _saddle_point(z, counts)
    chernoff = _log_transform(z, counts, s)
    if chernoff < far:
        return chernoff
    beyond = min(4 * s, s + 0.75 * (1 / z[-1] - s))
    period = max(
        (_ACCURACY - min(chernoff, 0.0)) / s,
        (_ACCURACY + max(_log_transform(z, counts, beyond) - chernoff, 0.0))
        / (beyond - s),
    )
    n_bits, w = int(counts.max()).bit_length(), z / (1 - s * z)
    return chernoff + _log_integral(w, counts, n_bits, s, math.tau / period)


@kernel
def _log_integral(
    w: Floats, counts: Array, n_bits: int, s: float, step: float
) -> float:
    """Add up the nodes, relative to ``M(s)``, and bound what lies beyond the last."""
    nodes, real, imaginary = np.empty(_NODES), np.empty(_NODES), np.empty(_NODES)
    total = magnitude = 0.5 / s
    u, modulus = 0.0, 1.0
    for block in range(_MOST_BLOCKS):
        for k in range(_NODES):
            nodes[k] = step * (block * _NODES + 1 + k)
        _fill_products(w, counts, n_bits, nodes, real, imaginary)
        for k in range(_NODES):
            product, u = complex(real[k], imaginary[k]), nodes[k]
            modulus = 1 / abs(product)
            if not modulus > 1e-100:  # the product may have overflowed
                modulus = 1e-100
                break
            term = 1 / (product * complex(s, u))
            total, magnitude = total + term.real, magnitude + abs(term)
        if modulus < math.exp(-_ACCURACY):
            break
    # The log of the modulus is concave in log u, so it falls at least at this power.
    power = rounding = 0.0
    for j in range(w.size):
        power += counts[j] * (u * w[j]) ** 2 / (1 + (u * w[j]) ** 2)
        rounding += 8 * EPSILON * counts[j] * magnitude
    return math.log((step * (total + rounding) + modulus / power) / math.pi)
