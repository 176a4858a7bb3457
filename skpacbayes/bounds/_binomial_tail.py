"""The inverse of the binomial tail, in log space and rounded upward."""

import math

from skpacbayes._utils.bernoulli import EPSILON, MARGIN, bernoulli_kl, invert_kl
from skpacbayes._utils.kernel import kernel

# Enough terms for 1e10 errors; beyond, a geometric series bounds the rest.
_MAX_TERMS = 10**6


@kernel
def _stirling_error(m: float) -> float:
    """Return log(m!) - log(sqrt(2 pi m) (m / e)^m)."""
    if m < 20.0:
        return math.lgamma(m + 1.0) - m * math.log(m) + m - math.log(math.tau * m) / 2
    u = 1.0 / (m * m)
    return (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u * (1 / 1680 - u / 1188)))) / m


@kernel
def _tail_over_last_term(k: float, n: float, p: float) -> float:
    """Bound P(X <= k) / P(X = k) from above, for X binomial with parameters n, p."""
    odds = (1.0 - p) / p
    term = total = 1.0
    ratio = count = 0.0
    while count < _MAX_TERMS:
        ratio = (k - count) / (n - k + count + 1.0) * odds
        term *= ratio
        count += 1.0
        if term <= EPSILON * total:
            break
        total += term
    if ratio >= 1.0:
        return math.inf
    # The ratios only fall, and each term adds a few roundings.
    return (total + term / (1.0 - ratio)) * (1.0 + 4.0 * EPSILON * count)


@kernel
def invert_tail(k: float, n: float, delta: float) -> float:
    """Return the largest p with P(Binomial(n, p) <= k) >= delta, rounded upward.

    The log of the tail is concave in -log(1 - p). So Newton's steps from Chernoff's
    bound stay above the root; each is checked all the same before it is kept.
    """
    q, level = k / n, -math.log(delta)
    best = invert_kl(q, level / n, 1.0)
    if k == 0.0 or k == n:  # Chernoff's bound is exact
        return best
    log_peak = _stirling_error(n) - _stirling_error(k) - _stirling_error(n - k)
    log_peak -= math.log(math.tau * q * (n - k)) / 2
    margin = MARGIN * (level - log_peak + 4.0)
    p = min(best, 1.0 - EPSILON / 2)
    for _ in range(100):
        ratio = _tail_over_last_term(k, n, p)
        excess = log_peak - n * bernoulli_kl(q, p) + math.log(ratio) + level + margin
        if not excess <= 0.0:
            break
        best = p
        move = (1.0 - p) * math.expm1(-(excess + margin) * ratio / (n - k))
        # Stopping a little short keeps the next point above the root despite rounding.
        p -= move * (1.0 - 1e-6) - 2.0 * EPSILON * p
        if not 0.0 < p < best * (1.0 - EPSILON):
            break
    # Rounding k / n and the odds moves the root by a few units in the last place.
    return min(best * (1.0 + 8.0 * EPSILON), 1.0)
