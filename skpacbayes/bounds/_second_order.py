"""Closed-form bounds that shrink like 1 / n when the risk or the variance is small."""

import math

import numpy as np

from skpacbayes._utils.constraints import (
    USUAL_RANGES,
    Numbers,
    interval,
    whole_from,
)
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._confidence import kl_budget

_GRID_RATIO = interval(1, math.inf)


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
    n=whole_from(2).of(USUAL_RANGES["n"].meaning),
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
