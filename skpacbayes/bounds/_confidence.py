"""The price of confidence in a PAC-Bayes bound, in nats."""

import math
from functools import cache

import numpy as np

from skpacbayes._utils.bernoulli import MARGIN
from skpacbayes._utils.constraints import Numbers
from skpacbayes._utils.formula import formula

# From here on, the closed form is within a relative 2e-13 of the sum.
_LONG_SUM = 10_000


@formula()
def maurer_xi(n: Numbers) -> Numbers:
    r"""Return the moment :math:`\xi(n)` that the PAC-Bayes kl bound pays for.

    .. math:: \xi(n) = \sum_{k=0}^n \binom nk (k/n)^k (1 - k/n)^{n-k} \le 2 \sqrt n

    It bounds the mean of :math:`\exp(n \, \mathrm{kl}(R_n \| R))` for every loss in
    [0, 1] (Maurer, 2004). The result is rounded upward.

    Returns
    -------
    float or ndarray
        The constant, about :math:`\sqrt{\pi n / 2} + 2/3`.

    Examples
    --------
    >>> from skpacbayes.bounds import maurer_xi
    >>> round(maurer_xi(2), 9), round(maurer_xi(1000), 2)
    (2.5, 40.3)
    """
    return xi(n)


def xi(n: Numbers) -> Numbers:
    """Return ``maurer_xi`` of checked arguments."""
    if isinstance(n, float):
        return _summed_xi(n) if n < _LONG_SUM else _closed_form_xi(n)
    values, short = _closed_form_xi(n), n < _LONG_SUM
    sizes, positions = np.unique(n[short], return_inverse=True)
    values[short] = np.array([_summed_xi(size) for size in sizes])[positions]
    return values


def complexity_with_confidence(kl: Numbers, n: Numbers, delta: Numbers) -> Numbers:
    """Return kl + log(2 sqrt(n) / delta), where the ratio itself could overflow."""
    return kl + np.log(2 * n**0.5) - np.log(delta)


def kl_budget(kl: Numbers, n: Numbers, delta: Numbers) -> Numbers:
    """Return the right side of the PAC-Bayes kl inequality, with 2 sqrt(n) for xi."""
    return complexity_with_confidence(kl, n, delta) / n


@cache
def _summed_xi(n: float) -> float:
    """Sum n! / ((n - j)! n^j) over j; the terms past 10 sqrt(n) are below 1e-21."""
    steps = np.arange(min(n, 10 * math.sqrt(n) + 1))
    value = 1 + float(np.cumprod((n - steps) / n).sum())
    return min(value * (1 + MARGIN), 2 * math.sqrt(n))


def _closed_form_xi(n: Numbers) -> Numbers:
    """Bound xi = n! e^n / (2 n^n) + 1 - theta from above.

    Ramanujan's theta is at least 1/3 + 4 / (135 (n + 8/45)) (Flajolet, Grabner,
    Kirschenhofer and Prodinger, 1995), and Stirling's series bounds the factorial.
    """
    stirling = math.sqrt(math.pi / 2) * n**0.5 * np.exp(1 / (12 * n))
    return (stirling + 2 / 3 - 4 / (135 * n + 24)) * (1 + MARGIN)
