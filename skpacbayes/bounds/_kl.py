"""The PAC-Bayes kl bound and its variants."""

import math

import numpy as np

from skpacbayes._utils.bernoulli import (
    lower_inverse,
    upper_inverse,
)
from skpacbayes._utils.constraints import (
    FINITE,
    NON_NEGATIVE,
    USUAL_RANGES,
    Numbers,
    require,
    whole_from,
)
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._confidence import kl_budget, xi


@formula()
def seeger_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the Gibbs risk by a kl inverse (Langford and Seeger, 2001; Maurer, 2004).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` the risk R of every posterior satisfies

    .. math:: \mathrm{kl}(r \| R) \le \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{n}.

    Returns
    -------
    float or ndarray
        The largest such R, rounded upward: a certificate for the randomised predictor.

    Examples
    --------
    >>> from skpacbayes.bounds import seeger_bound
    >>> round(seeger_bound(0.1, 5.0, 1000), 4)
    0.1531
    """
    return upper_inverse(empirical_risk, kl_budget(kl, n, delta))


@formula()
def maurer_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the Gibbs risk by a kl inverse with its exact constant (Maurer, 2004).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` the risk R of every posterior satisfies

    .. math:: \mathrm{kl}(r \| R) \le \frac{\mathrm{KL} + \log(\xi(n) / \delta)}{n},

    where :math:`\xi` is :func:`maurer_xi`. The bounds of Seeger, Thiemann, Tolstikhin
    and Seldin, and McAllester all relax this one, so prefer it to each of them.

    Returns
    -------
    float or ndarray
        The largest such R, rounded upward: a certificate for the randomised predictor.

    Examples
    --------
    >>> from skpacbayes.bounds import maurer_bound
    >>> round(maurer_bound(0.1, 5.0, 1000), 4)
    0.152
    """
    return upper_inverse(empirical_risk, (kl + np.log(xi(n)) - np.log(delta)) / n)


@formula()
def disintegrated_kl_bound(
    empirical_risk: Numbers,
    log_density_ratio: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
) -> Numbers:
    r"""Bound the risk of one draw by a kl inverse (Blanchard and Fleuret, 2007).

    For a loss in [0, 1], fix the prior and the rule that turns rows into a posterior.
    With probability ``1 - delta`` over the rows and a single draw :math:`\theta`,

    .. math:: \mathrm{kl}(R_n(\theta) \| R(\theta)) \le \frac1n \max \left( 0,
        \log \frac{d\rho}{d\pi}(\theta) + \log \frac{2 \sqrt n}{\delta} \right).

    Returns
    -------
    float or ndarray
        A certificate for that draw. It does not cover the best of several draws.

    Examples
    --------
    >>> from skpacbayes.bounds import disintegrated_kl_bound
    >>> round(disintegrated_kl_bound(0.1, -1.5, 1000), 4)
    0.1348
    """
    budget = np.maximum(kl_budget(log_density_ratio, n, delta), 0.0)
    return upper_inverse(empirical_risk, budget)


@formula(
    upper_part=NON_NEGATIVE.of("Posterior mean u of the rows' ``max(0, loss - mu)``."),
    lower_part=NON_NEGATIVE.of("Posterior mean l of the rows' ``max(0, mu - loss)``."),
    mu=FINITE.of("Where the loss is split, from ``low`` to ``high``."),
    low=FINITE.of("The least possible loss, a."),
    high=FINITE.of("The greatest possible loss, b."),
)
def split_kl_bound(
    upper_part: Numbers,
    lower_part: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    mu: Numbers = 0.5,
    low: Numbers = 0.0,
    high: Numbers = 1.0,
) -> Numbers:
    r"""Bound the Gibbs risk of a loss that is often near ``mu`` (Wu and Seldin, 2022).

    For a loss from ``low`` to ``high``, with the prior and ``mu`` fixed before seeing
    the rows, with probability ``1 - delta`` every posterior has a risk of at most

    .. math:: \mu + (b - \mu) \, U\!\left( \frac{u}{b - \mu}, \varepsilon \right)
        - (\mu - a) \, L\!\left( \frac{l}{\mu - a}, \varepsilon \right), \qquad
        \varepsilon = \frac{\mathrm{KL} + \log(4 \sqrt n / \delta)}{n},

    where U and L are the kl inverses and a term of zero width is 0.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor, in the units of the loss.

    Examples
    --------
    >>> from skpacbayes.bounds import split_kl_bound
    >>> round(split_kl_bound(0.02, 0.1, 5.0, 1000, mu=0.5), 4)
    0.4691
    """
    require((low <= mu) & (mu <= high), "mu must lie between low and high.")
    above = _share(upper_part, high - mu, "upper_part must be at most high - mu.")
    below = _share(lower_part, mu - low, "lower_part must be at most mu - low.")
    budget = kl_budget(kl + math.log(2), n, delta)
    rise, fall = upper_inverse(above, budget), lower_inverse(below, budget)
    return mu + (high - mu) * rise - (mu - low) * fall


@formula(
    n=whole_from(2).of(USUAL_RANGES["n"].meaning),
    grid_index=whole_from(1).of("Position j of the chosen prior in the list."),
)
def dziugaite_roy_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    grid_index: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk under one of a list of priors (Dziugaite and Roy, 2017).

    For a loss in [0, 1], fix a sequence of priors before seeing the rows, such as
    Gaussians of variance :math:`c \exp(-j / b)`. With probability ``1 - delta`` the
    risk R of every posterior satisfies, for every j,

    .. math:: \mathrm{kl}(r \| R) \le
        \frac{\mathrm{KL} + 2 \log j + \log(\pi^2 n / (6 \delta))}{n - 1}.

    Returns
    -------
    float or ndarray
        The largest such R: a certificate for the randomised predictor.

    Examples
    --------
    >>> from skpacbayes.bounds import dziugaite_roy_bound
    >>> round(dziugaite_roy_bound(0.028, 5144, 55_000, 0.025, grid_index=370), 3)
    0.161
    """
    payment = 2 * np.log(grid_index) + np.log(math.pi**2 / 6 * n) - np.log(delta)
    return upper_inverse(empirical_risk, (kl + payment) / (n - 1))


def _share(part: Numbers, width: Numbers, message: str) -> Numbers:
    """Return part / width, or 0 for no width; a mean may round above its maximum."""
    require(part <= width * (1 + 1e-9), message)
    return np.where(width > 0, np.minimum(np.divide(part, width), 1.0), 0.0)
