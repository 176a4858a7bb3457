"""Bounds that measure a posterior by another divergence than Kullback and Leibler's.

For a bounded loss all are looser than the kl bound, so no estimator uses them.
"""

import math

import numpy as np
from scipy.special import gammaln

from skpacbayes._utils.constraints import FINITE, NATS, POSITIVE, Numbers, interval
from skpacbayes._utils.formula import formula


@formula(
    empirical_risk=FINITE.of("Mean loss r on the rows, averaged over the posterior."),
    chi_square=NATS.of("Chi-square divergence of the posterior from the prior."),
    variance=POSITIVE.of("A limit V on the prior's mean of the variance of the loss."),
)
def chi_square_bound(
    empirical_risk: Numbers,
    chi_square: Numbers,
    variance: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
) -> Numbers:
    r"""Bound the Gibbs risk of an unbounded loss (after Alquier and Guedj, 2018).

    The rows need only be pairwise independent, with one distribution. For a prior fixed
    before seeing them, with probability ``1 - delta`` no posterior's risk exceeds

    .. math:: r + \sqrt{V (1 + \chi^2) / (n \delta)}.

    Returns
    -------
    float or ndarray
        A bound for the randomised predictor, if V is true.

    Examples
    --------
    >>> from skpacbayes.bounds import chi_square_bound
    >>> round(chi_square_bound(0.1, 999, 0.25, 1000), 3)
    2.336
    """
    return empirical_risk + np.sqrt(variance * (1 + chi_square) / (n * delta))


@formula(
    divergence=NATS.of("Renyi divergence D of the posterior from the prior, in nats."),
    order=interval(1, math.inf).of("Its order a, fixed before seeing the rows."),
)
def renyi_bound(
    empirical_risk: Numbers,
    divergence: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    order: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk by a Renyi divergence (after Begin et al., 2016).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` no posterior's risk exceeds

    .. math:: r + \frac{1}{\sqrt{2n}} \Big( \frac{\Gamma(1 + q/2) e^D}{\delta}
        \Big)^{1/q}, \qquad q = \frac{a}{a - 1}.

    Returns
    -------
    float or ndarray
        A bound for the randomised predictor.

    Examples
    --------
    >>> import math
    >>> from skpacbayes.bounds import renyi_bound
    >>> round(renyi_bound(0.1, math.log(1000), 1000, order=1.1), 3)
    0.192
    """
    power = order / (order - 1)
    log_moment = gammaln(1 + power / 2) + divergence - np.log(delta)
    return empirical_risk + np.exp(log_moment / power) / np.sqrt(2 * n)


@formula(distance=NATS.of("Transport distance W from the prior to the posterior."))
def wasserstein_bound(
    empirical_risk: Numbers,
    distance: Numbers,
    n_hypotheses: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
) -> Numbers:
    r"""Bound the Gibbs risk by a transport distance (after Amit et al., 2022).

    Fix a prior on M predictors, and a metric that is at least the difference of any
    two's losses on every possible row. For a loss in [0, 1], with probability
    ``1 - delta`` no posterior's risk exceeds

    .. math:: r + \sqrt{\frac{\log(2 / \delta)}{2n}}
        + W \sqrt{\frac{2 \log(2 M^2 / \delta)}{n}}.

    Returns
    -------
    float or ndarray
        A bound for the randomised predictor, finite even where the prior has no mass.

    Examples
    --------
    >>> from skpacbayes.bounds import wasserstein_bound
    >>> round(wasserstein_bound(0.1, 1.0, 1000, 1000), 3)
    0.33
    """
    confidence = math.log(2) - np.log(delta)
    slope = np.sqrt(2 * (confidence + 2 * np.log(n_hypotheses)) / n)
    return empirical_risk + np.sqrt(confidence / (2 * n)) + distance * slope
