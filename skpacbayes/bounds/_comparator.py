"""The general PAC-Bayes bound, for any convex comparator."""

import heapq
import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.special import gammaln

from skpacbayes._utils.bernoulli import EPSILON, upper_inverse
from skpacbayes._utils.bisection import upper_end
from skpacbayes._utils.constraints import Numbers, check, one_of, require
from skpacbayes._utils.formula import formula
from skpacbayes._utils.typing import Floats
from skpacbayes.bounds._kl import xi

Comparator: TypeAlias = Callable[[Numbers, Numbers], Numbers]

_ENTRY = """{"kl", "quadratic"} or callable, default="kl"
    The function D: the kl divergence, ``2 * (q - p) ** 2``, or your own ``D(q, p)``.
    Yours must broadcast over arrays, be finite on the closed unit square and be
    jointly convex, which is not checked."""

# The search for a moment stops this close to it, or after this much work.
_TOLERANCE = 1e-10
_MAX_SPLITS = 4000
_MAX_TERMS = 10**8
_MAX_ROWS = 10**5


@formula(comparator=_ENTRY)
def comparator_log_moment(n: Numbers, comparator: str | Comparator = "kl") -> Numbers:
    r"""Bound the moment that :func:`comparator_bound` pays for.

    .. math:: I = \sup_p \sum_{k=0}^n \binom nk p^k (1 - p)^{n - k} e^{n D(k/n, p)}

    A grid over p would fall short of the supremum, so branch and bound encloses it.
    The search ends within about 1e-9 of :math:`\log I`, or after a few seconds with a
    looser value that is still an upper bound. Beyond 100,000 rows it is not run:
    ``"quadratic"`` gets the moment of ``"kl"``, and a callable is refused.

    Returns
    -------
    float or ndarray
        An upper bound on the log of I.

    Examples
    --------
    >>> from skpacbayes.bounds import comparator_log_moment
    >>> round(comparator_log_moment(50, "quadratic"), 4)
    1.3077
    """
    return _log_moment(n, comparator)


@formula(comparator=_ENTRY)
def comparator_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    comparator: str | Comparator = "kl",
) -> Numbers:
    r"""Bound the Gibbs risk through a convex comparator (Germain et al., 2009).

    For a loss in [0, 1], with the prior and D fixed before seeing the rows, with
    probability ``1 - delta`` the risk R of every posterior satisfies

    .. math:: D(r, R) \le \frac{\mathrm{KL} + \log(I / \delta)}{n},

    with I from :func:`comparator_log_moment`. ``"kl"`` gives :func:`maurer_bound`.

    Returns
    -------
    float or ndarray
        The largest such R in [0, 1]: a certificate for the randomised predictor.

    Examples
    --------
    >>> from skpacbayes.bounds import comparator_bound
    >>> round(comparator_bound(0.1, 2.0, 50, comparator="quadratic"), 4)
    0.3511
    """
    budget = (kl + _log_moment(n, comparator) - np.log(delta)) / n
    if callable(comparator):
        # By Jensen's inequality D(r, r) <= log(I) / n, so the interval contains r.
        start = empirical_risk + np.zeros_like(budget)
        return upper_end(
            lambda p: _evaluate(comparator, start, p) <= budget, start, 1.0
        )
    if comparator == "kl":
        return upper_inverse(empirical_risk, budget)
    return np.minimum(empirical_risk + np.sqrt(budget / 2), 1.0)


def _log_moment(n: Numbers, comparator: str | Comparator) -> Numbers:
    if callable(comparator):
        require(
            n <= _MAX_ROWS, f"n must be at most {_MAX_ROWS} for a callable comparator."
        )
        return np.vectorize(cache(lambda rows: _search(rows, comparator)), [float])(n)
    check("comparator", comparator, one_of("kl", "quadratic"))
    if comparator == "kl":
        return np.log(xi(n))
    # By Pinsker's inequality, the quadratic moment is at most that of kl.
    return np.minimum(np.vectorize(_quadratic_log_moment, [float])(n), np.log(xi(n)))


@cache
def _quadratic_log_moment(n: float) -> float:
    return _search(n, lambda q, p: 2 * (q - p) ** 2) if n <= _MAX_ROWS else math.inf


def _evaluate(comparator: Comparator, q: Numbers, p: Numbers) -> Numbers:
    values = comparator(q, p)
    require(np.isfinite(values), "comparator must be finite for q and p in [0, 1].")
    return values


def _search(n: float, comparator: Comparator) -> float:
    """Halve the interval of p with the highest ceiling until a value comes near it.

    In p, a binomial log mass lies below its tangent, and D below its chord. With both
    in place the log of the sum is convex, so it is largest at an end of the interval.
    """
    counts = np.arange(n + 1)
    rates = counts / n
    log_choices = gammaln(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)

    def enclose(low: float, high: float) -> tuple[float, float]:
        """Return a ceiling on the log moment over an interval, and one value."""
        p = (low + high) / 2
        log_mass = log_choices + counts * math.log(p) + (n - counts) * math.log1p(-p)
        slope = (counts - n * p) / (p * (1 - p))
        left, value, right = (
            _log_sum(log_mass + slope * (at - p) + n * _evaluate(comparator, rates, at))
            for at in (low, p, high)
        )
        return max(left, right), value

    ceiling, reached = enclose(0.0, 1.0)
    heap = [(-ceiling, 0.0, 1.0)]
    for _ in range(min(_MAX_SPLITS, int(_MAX_TERMS / n))):
        if -heap[0][0] <= reached + _TOLERANCE:
            break
        _, low, high = heapq.heappop(heap)
        middle = (low + high) / 2
        for ends in (low, middle), (middle, high):
            ceiling, value = enclose(*ends)
            reached = max(reached, value)
            heapq.heappush(heap, (-ceiling, *ends))
    # The exponents that matter are sums of terms of about this size.
    magnitude = n * (math.log(n) + 1) + abs(reached)
    return -heap[0][0] + 16 * EPSILON * magnitude


def _log_sum(exponents: Floats) -> float:
    """Bound logsumexp from above; the floor avoids slow subnormal numbers."""
    top = exponents.max()
    return top + math.log(np.exp(np.maximum(exponents - top, -100.0)).sum())
