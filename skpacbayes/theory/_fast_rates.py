"""The Bernstein condition: its constants, and the rates up to 1 / n that it gives."""

import math

import numpy as np
from scipy.special import exprel

from skpacbayes._utils.bisection import upper_end
from skpacbayes._utils.constraints import POSITIVE, REFERENCE_KL, Numbers, interval
from skpacbayes._utils.formula import formula
from skpacbayes.theory._slow_rates import localisation_cost

_EXPONENT = POSITIVE.of("The exponent p of the margin condition.")


@formula(margin=interval(0, 0.5, "(]").of("The least distance tau of eta(X) from 1/2."))
def hard_margin_constant(margin: Numbers) -> Numbers:
    r"""Return the Bernstein constant under a hard margin (Massart and Nedelec, 2006).

    Take two labels, the 0-1 loss and :math:`\eta(x) = P(Y = 1 | X = x)`. If the class
    contains the Bayes classifier and :math:`|\eta(X) - 1/2| \ge \tau` almost surely,
    the Bernstein condition holds with :math:`\gamma = 1` and :math:`K = 1 / (2 \tau)`.

    Returns
    -------
    float or ndarray
        K, a property of the unknown distribution.

    Examples
    --------
    >>> from skpacbayes.theory import hard_margin_constant
    >>> round(hard_margin_constant(0.25), 1)
    2.0
    """
    return 0.5 / margin


@formula(exponent=_EXPONENT)
def margin_gamma(exponent: Numbers) -> Numbers:
    r"""Return the Bernstein exponent under a soft margin (Mammen and Tsybakov, 1999).

    Under the condition of :func:`margin_constant`, it is :math:`\gamma = p / (1 + p)`.

    Returns
    -------
    float or ndarray
        The exponent ``gamma``, a property of the unknown distribution.

    Examples
    --------
    >>> from skpacbayes.theory import margin_gamma
    >>> round(margin_gamma(1.0), 1)
    0.5
    """
    return exponent / (1 + exponent)


@formula(
    exponent=_EXPONENT,
    coefficient=POSITIVE.of("The coefficient c of the margin condition."),
)
def margin_constant(exponent: Numbers, coefficient: Numbers) -> Numbers:
    r"""Return the Bernstein constant under a soft margin (Tsybakov, 2004).

    Take two labels, the 0-1 loss and :math:`\eta(x) = P(Y = 1 | X = x)`. If the class
    contains the Bayes classifier and :math:`P(|\eta(X) - 1/2| \le \tau) \le c \tau^p`
    for all :math:`\tau > 0`, the Bernstein condition holds with :func:`margin_gamma`
    and

    .. math:: K = c^{1 - \gamma} / (2 \gamma)^\gamma.

    If the condition is known only up to :math:`\tau_0`, pass
    :math:`\max(c, \tau_0^{-p})` as the coefficient.

    Returns
    -------
    float or ndarray
        K, a property of the unknown distribution.

    Examples
    --------
    >>> from skpacbayes.theory import margin_constant
    >>> round(margin_constant(1.0, 2.0), 4)
    1.4142
    """
    gamma = margin_gamma(exponent)
    return coefficient ** (1 - gamma) / (2 * gamma) ** gamma


@formula(
    lipschitz=POSITIVE.of("The constant L."),
    alpha=POSITIVE.of("The inverse strength of the convexity."),
)
def convex_loss_constant(lipschitz: Numbers, alpha: Numbers) -> Numbers:
    r"""Return the Bernstein constant of a strongly convex loss (Bartlett et al., 2006).

    Suppose a convex set of parameters, and that each row's loss g has some
    :math:`m(\theta) \ge 0` with :math:`|g(\theta) - g(\theta^*)| \le L m` and

    .. math:: \frac{g(\theta) + g(\theta^*)}{2}
        - g\!\left( \frac{\theta + \theta^*}{2} \right) \ge \frac{m^2}{2 \alpha}.

    Then the Bernstein condition holds with :math:`\gamma = 1` and
    :math:`K = L^2 \alpha`.

    Returns
    -------
    float or ndarray
        K.

    Examples
    --------
    >>> from skpacbayes.theory import convex_loss_constant
    >>> round(convex_loss_constant(2.0, 2.0), 1)
    8.0
    """
    return np.square(lipschitz) * alpha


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
    return n / _complexity_factor(bernstein_constant)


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
    price = _complexity_factor(bernstein_constant) * dimension / n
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


def _complexity_factor(bernstein_constant: Numbers) -> Numbers:
    """Return max(2 K, 1), the factor on the complexity in a fast rate."""
    return np.maximum(2 * bernstein_constant, 1.0)


def fast_bound(
    excess: Numbers, nats: Numbers, n: Numbers, bernstein_constant: Numbers
) -> Numbers:
    """Return 2 (excess + max(2 K, 1) nats / n)."""
    return 2 * (excess + _complexity_factor(bernstein_constant) * nats / n)


def _rate(
    n: Numbers, bernstein_constant: Numbers, gamma: Numbers, dimension: Numbers
) -> Numbers:
    share = dimension / n
    return np.maximum(share, np.power(2 * bernstein_constant * share, 1 / (2 - gamma)))
