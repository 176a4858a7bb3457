"""Bounds in expectation of order up to 1 / n, under the Bernstein condition."""

import math

import numpy as np
from scipy.special import exprel

from skpacbayes._utils.bisection import upper_end
from skpacbayes._utils.constraints import (
    REFERENCE_KL,
    Numbers,
)
from skpacbayes._utils.formula import formula
from skpacbayes.theory._slow_rates import localisation_cost


@formula()
def bernstein_lambda(n: Numbers, bernstein_constant: Numbers) -> Numbers:
    r"""Return the temperature of the fast rate, :math:`n / \max(2K, 1)`.

    Returns
    -------
    float or ndarray
        The ``lam`` for which :func:`bernstein_oracle_bound` and
        :func:`bernstein_prior_mass_bound` hold.

    Examples
    --------
    >>> from skpacbayes.theory import bernstein_lambda
    >>> round(bernstein_lambda(1000, 2.0), 1)
    250.0
    """
    return n / kappa(bernstein_constant)


@formula(kl=REFERENCE_KL)
def bernstein_oracle_bound(
    excess_risk: Numbers, kl: Numbers, n: Numbers, bernstein_constant: Numbers
) -> Numbers:
    r"""Bound the Gibbs posterior's excess risk at the fast rate (Catoni, 2007).

    The Bernstein condition is :math:`E[(\ell_\theta - \ell_{\theta^*})^2] \le
    K (R(\theta) - R^*)` for every :math:`\theta`. Suppose it and a loss in [0, 1], and
    fix the prior and any reference distribution q before seeing the rows. At
    :func:`bernstein_lambda`, the expected excess risk is at most

    .. math:: 2 \left( E_q R - R^* + \frac{\max(2K, 1) \, \mathrm{KL}(q \| \pi)}{n}
        \right).

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import bernstein_oracle_bound
    >>> round(bernstein_oracle_bound(0.01, 5.0, 1000, 1.0), 4)
    0.04
    """
    return fast_bound(excess_risk, kl, n, bernstein_constant)


@formula()
def bernstein_prior_mass_bound(
    n: Numbers,
    bernstein_constant: Numbers,
    dimension: Numbers,
    scale: Numbers,
    max_level: Numbers,
) -> Numbers:
    r"""Bound the excess risk under both the Bernstein and the prior mass condition.

    Suppose the conditions of :func:`bernstein_oracle_bound` and
    :func:`prior_mass_bound`, with a prior fixed before seeing the rows. At
    :func:`bernstein_lambda`, the Gibbs posterior's expected excess risk is at most
    :math:`2 T(x)` for :math:`x = \max(2K, 1) D / n`. When :math:`x \le s_0`, that is

    .. math:: 2 x \log(e C / x).

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import bernstein_prior_mass_bound
    >>> round(bernstein_prior_mass_bound(1000, 1.0, 5, scale=1, max_level=1), 4)
    0.1121
    """
    price = kappa(bernstein_constant) * dimension / n
    return 2 * localisation_cost(price, scale, max_level)


@formula(kl=REFERENCE_KL)
def general_bernstein_oracle_bound(
    excess_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    lam: Numbers,
    bernstein_constant: Numbers,
    gamma: Numbers,
) -> Numbers:
    r"""Bound the Gibbs posterior's excess risk at any exponent and temperature.

    Suppose a loss in [0, 1] and :math:`E[(\ell_\theta - \ell_{\theta^*})^2] \le
    K (R(\theta) - R^*)^\gamma` for every :math:`\theta`. Fix the prior, ``lam`` and any
    reference distribution q before seeing the rows. The expected excess risk is at
    most the largest root x of

    .. math:: x = E_q R - R^* + \frac{\mathrm{KL}(q \| \pi)}{\lambda}
        + K \frac{e^t - 1 - t}{t} x^\gamma, \qquad t = \frac{\lambda}{n}.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate. It is infinite if ``gamma`` is 1 and
        the factor of x reaches 1.

    Examples
    --------
    >>> from skpacbayes.theory import general_bernstein_oracle_bound
    >>> round(general_bernstein_oracle_bound(0.1, 5.0, 1000, 400, 1.0, 0.5), 4)
    0.2202
    """
    offset, t = excess_risk + kl / lam, lam / n
    series = t / 2 * (1 + t / 3 * (1 + t / 4))  # exprel(t) - 1 cancels at a small t
    factor = bernstein_constant * np.where(t < 1e-4, series, exprel(t) - 1)
    root = upper_end(lambda x: x <= offset + factor * x**gamma, offset, math.inf)
    linear_root = np.where(factor < 1, offset / (1 - factor), np.inf)
    return np.where(gamma == 1, linear_root, root)


@formula()
def general_bernstein_lambda(
    n: Numbers, bernstein_constant: Numbers, gamma: Numbers, dimension: Numbers
) -> Numbers:
    r"""Return the temperature for which :func:`general_bernstein_rate` holds.

    .. math:: \lambda = D / x, \qquad x = \max(D / n, (2 K D / n)^{1 / (2 - \gamma)})

    Returns
    -------
    float or ndarray
        A ``lam`` that does not depend on the rows.

    Examples
    --------
    >>> from skpacbayes.theory import general_bernstein_lambda
    >>> round(general_bernstein_lambda(1000, 1.0, 0.5, 5), 1)
    107.7
    """
    return dimension / _rate(n, bernstein_constant, gamma, dimension)


@formula()
def general_bernstein_rate(
    n: Numbers,
    bernstein_constant: Numbers,
    gamma: Numbers,
    dimension: Numbers,
    scale: Numbers,
    max_level: Numbers,
) -> Numbers:
    r"""Bound the excess risk at the rate :math:`n^{-1 / (2 - \gamma)} \log n`.

    Suppose the conditions of :func:`general_bernstein_oracle_bound` and
    :func:`prior_mass_bound`, with a prior fixed before seeing the rows. At
    :func:`general_bernstein_lambda`, and with its x, the Gibbs posterior's expected
    excess risk is at most

    .. math:: \max(x, 2 T(x)).

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import general_bernstein_rate
    >>> round(general_bernstein_rate(1000, 1.0, 0.5, 5, 1.0, 1.0), 4)
    0.3778
    """
    rate = _rate(n, bernstein_constant, gamma, dimension)
    return np.maximum(rate, 2 * localisation_cost(rate, scale, max_level))


def kappa(bernstein_constant: Numbers) -> Numbers:
    """Return max(2 K, 1), the factor on the complexity in a fast rate."""
    return np.maximum(2 * bernstein_constant, 1.0)


def fast_bound(
    excess: Numbers, nats: Numbers, n: Numbers, bernstein_constant: Numbers
) -> Numbers:
    """Return 2 (excess + kappa nats / n)."""
    return 2 * (excess + kappa(bernstein_constant) * nats / n)


def _rate(
    n: Numbers, bernstein_constant: Numbers, gamma: Numbers, dimension: Numbers
) -> Numbers:
    share = dimension / n
    return np.maximum(share, np.power(2 * bernstein_constant * share, 1 / (2 - gamma)))
