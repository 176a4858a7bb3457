"""Constants of the Bernstein condition, from margins or from convexity."""

import numpy as np

from skpacbayes._utils.constraints import POSITIVE, Numbers, interval
from skpacbayes._utils.formula import formula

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
