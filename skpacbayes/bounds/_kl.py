"""The PAC-Bayes kl bound, its variants, and closed forms that keep its fast rate."""

import math
from functools import cache

import numpy as np

from skpacbayes._utils.bernoulli import MARGIN, lower_inverse, upper_inverse
from skpacbayes._utils.constraints import (
    FINITE,
    NON_NEGATIVE,
    Numbers,
    interval,
    require,
    whole_from,
)
from skpacbayes._utils.formula import formula

_GRID_RATIO = interval(1, math.inf)
_TWO_ROWS = whole_from(2).of("Number of i.i.d. rows.")
# From here on, the closed form is within a relative 2e-13 of the sum.
_LONG_SUM = 10_000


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
    n=_TWO_ROWS,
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


@formula()
def tolstikhin_seldin_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the Gibbs risk, fast at a low error (Tolstikhin and Seldin, 2013).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` every posterior has a risk of at most

    .. math:: r + \sqrt{2 r \varepsilon} + 2 \varepsilon, \qquad
        \varepsilon = \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{n}.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor, never below :func:`seeger_bound`.

    Examples
    --------
    >>> from skpacbayes.bounds import tolstikhin_seldin_bound
    >>> round(tolstikhin_seldin_bound(0.1, 5.0, 1000), 4)
    0.1736
    """
    root = np.sqrt(2 * kl_budget(kl, n, delta))
    return empirical_risk + root * (np.sqrt(empirical_risk) + root)


@formula(
    lam=interval(0, 2).of("The trade-off; the inverse temperature is ``n * lam``.")
)
def thiemann_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk in a form that is easy to minimise (Thiemann et al., 2017).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` every posterior and every ``lam`` give a risk of at most

    .. math:: \frac{1}{1 - \lambda / 2} \left( r
        + \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{n \lambda} \right).

    To minimise it, alternate :func:`thiemann_lambda` with :func:`gibbs_posterior` at
    the inverse temperature ``n * lam``.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor; ``lam`` may depend on the rows.

    Examples
    --------
    >>> from skpacbayes.bounds import thiemann_bound
    >>> round(thiemann_bound(0.1, 5.0, 1000, lam=0.4), 4)
    0.1629
    """
    return (empirical_risk + kl_budget(kl, n, delta) / lam) / (1 - lam / 2)


@formula()
def thiemann_lambda(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Return the trade-off that minimises :func:`thiemann_bound`.

    .. math:: \lambda = \frac{2}{1 + \sqrt{1 + 2 r / \varepsilon}}, \qquad
        \varepsilon = \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{n}

    Returns
    -------
    float or ndarray
        The best ``lam``, in (0, 1].

    Examples
    --------
    >>> from skpacbayes.bounds import thiemann_lambda
    >>> round(thiemann_lambda(0.1, 5.0, 1000), 4)
    0.3861
    """
    return 2 / (1 + np.sqrt(1 + 2 * empirical_risk / kl_budget(kl, n, delta)))


@formula(
    empirical_variance=interval(0, 0.5, "[]").of(
        "Posterior mean v of each predictor's own unbiased variance of the loss."
    ),
    n=_TWO_ROWS,
    c1=_GRID_RATIO.of("Ratio of the grid that the bound on the risk searches."),
    c2=_GRID_RATIO.of("Ratio of the grid that the bound on the variance searches."),
)
def empirical_bernstein_bound(
    empirical_risk: Numbers,
    empirical_variance: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    c1: Numbers = 1.15,
    c2: Numbers = 1.15,
) -> Numbers:
    r"""Bound the Gibbs risk, fast at a low variance (Tolstikhin and Seldin, 2013).

    For a loss in [0, 1], with the prior, ``c1`` and ``c2`` fixed before seeing the
    rows, with probability ``1 - delta`` every posterior has a risk of at most

    .. math:: r + (1 + c_1) \sqrt{(e - 2) V A_1 / n}

    if :math:`A_1 \le (e - 2) n V`, and :math:`r + 2 A_1 / n` otherwise. Here

    .. math:: V = \min \left( \frac14, v + (1 + c_2) \sqrt{\frac{v A_2}{2(n - 1)}}
        + \frac{2 c_2 A_2}{n - 1} \right), \qquad
        A_i = \mathrm{KL} + \log \frac{2 \nu_i}{\delta},

    and the grid sizes :math:`\nu_i` grow like :math:`\log n / \log c_i`. The value
    jumps between the two cases. The variance of the posterior's *averaged* loss is
    smaller than v, and must not be passed in its place.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor.

    Examples
    --------
    >>> from skpacbayes.bounds import empirical_bernstein_bound
    >>> round(empirical_bernstein_bound(0.1, 0.01, 5.0, 1000), 4)
    0.1446
    """
    level = math.log(2) - np.log(delta)
    variance = _variance_bound(empirical_variance, kl, n, level, c2)
    span = np.log((math.e - 2) * n / (4 * level)) / 2
    budget = (kl + level + _log_grid_size(span / np.log(c1) + 1)) / n
    moment = (math.e - 2) * variance
    slack = np.where(budget <= moment, (1 + c1) * np.sqrt(moment * budget), 2 * budget)
    return empirical_risk + slack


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


def _share(part: Numbers, width: Numbers, message: str) -> Numbers:
    """Return part / width, or 0 for no width; a mean may round above its maximum."""
    require(part <= width * (1 + 1e-9), message)
    return np.where(width > 0, np.minimum(np.divide(part, width), 1.0), 0.0)


def _variance_bound(
    variance: Numbers, kl: Numbers, n: Numbers, level: Numbers, ratio: Numbers
) -> Numbers:
    """Bound the true variance, except with probability exp(-level)."""
    span = np.log((np.sqrt((n - 1) / level + 1) + 1) / 2)
    root = np.sqrt((kl + level + _log_grid_size(span / np.log(ratio))) / (n - 1))
    slack = root * ((1 + ratio) * np.sqrt(variance / 2) + 2 * ratio * root)
    return np.minimum(variance + slack, 0.25)


def _log_grid_size(steps: Numbers) -> Numbers:
    return np.log(np.maximum(np.ceil(steps), 1.0))


def xi(n: Numbers) -> Numbers:
    """Return ``maurer_xi`` of checked arguments."""
    if isinstance(n, float):
        return _summed_xi(n) if n < _LONG_SUM else _closed_form_xi(n)
    values, short = _closed_form_xi(n), n < _LONG_SUM
    sizes, positions = np.unique(n[short], return_inverse=True)
    values[short] = np.array([_summed_xi(size) for size in sizes])[positions]
    return values


def kl_budget(kl: Numbers, n: Numbers, delta: Numbers) -> Numbers:
    """Return the right side of the PAC-Bayes kl inequality, with 2 sqrt(n) for xi."""
    return total_nats(kl, n, delta) / n


def total_nats(kl: Numbers, n: Numbers, delta: Numbers) -> Numbers:
    """Return kl + log(2 sqrt(n) / delta), where the ratio itself could overflow."""
    return kl + np.log(2 * n**0.5) - np.log(delta)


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
