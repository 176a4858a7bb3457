"""Bounds for one predictor, which need no posterior."""

import math

import numpy as np
from scipy.special import xlogy

from skpacbayes._utils.bernoulli import divergence, upper_inverse
from skpacbayes._utils.bisection import upper_end
from skpacbayes._utils.constraints import (
    NATS,
    NON_NEGATIVE,
    UNIT,
    Numbers,
    interval,
    require,
    whole_from,
)
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._binomial_tail import invert_tail

# One element can take milliseconds, and only a Python frame, the lambda, sees Ctrl-C.
_invert_each_tail = np.vectorize(lambda *values: invert_tail(*values), otypes=[float])


@formula(vc_dimension=whole_from(0).of("VC dimension d of the class."))
def vc_bound(
    empirical_risk: Numbers, vc_dimension: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the error of every classifier of a class (Vapnik and Chervonenkis, 1971).

    For two labels, the 0-1 loss and a class fixed before seeing the rows, with
    probability ``1 - delta`` every classifier has an error of at most

    .. math:: R_n + \sqrt{8 (G + \log(4 / \delta)) / n},

    where :math:`G = d \log(2 e n / d)` if :math:`d \le 2n`, else :math:`2n \log 2`.

    Returns
    -------
    float or ndarray
        A certificate for any one classifier of the class.

    Examples
    --------
    >>> from skpacbayes.bounds import vc_bound
    >>> round(vc_bound(0.1, 10, 1000), 4)
    0.8341
    """
    sauer = vc_dimension * (1 + np.log(2 * n)) - xlogy(vc_dimension, vc_dimension)
    growth = np.where(vc_dimension <= 2 * n, sauer, 2 * n * math.log(2))
    return empirical_risk + np.sqrt(8 * (growth + math.log(4) - np.log(delta)) / n)


@formula(code_length=NATS.of("Minus the log of the predictor's prior mass, in nats."))
def occam_bound(
    empirical_risk: Numbers, code_length: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the risk of any member of a countable class (Langford, 2005).

    For a loss in [0, 1] and prior masses, fixed before seeing the rows, that sum to at
    most 1, with probability ``1 - delta`` every predictor satisfies

    .. math:: \mathrm{kl}(R_n(\theta) \| R(\theta)) \le
        \frac{\log(1 / \pi(\theta)) + \log(1 / \delta)}{n}.

    With ``code_length=0`` this is Chernoff's bound on a hold-out.

    Returns
    -------
    float or ndarray
        A certificate for one predictor. It does not hold with a posterior's KL in place
        of the code length.

    Examples
    --------
    >>> from skpacbayes.bounds import occam_bound
    >>> round(occam_bound(0.1, 5.0, 1000), 4)
    0.1421
    """
    return upper_inverse(empirical_risk, (code_length - np.log(delta)) / n)


@formula(n_errors=whole_from(0).of("Number k of rows that the classifier gets wrong."))
def binomial_tail_bound(
    n_errors: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound a classifier's error exactly from a hold-out (Clopper and Pearson, 1934).

    For the 0-1 loss and a classifier fixed before seeing the rows, with probability
    ``1 - delta`` its error is at most

    .. math:: \max \{ p : P(\mathrm{Binomial}(n, p) \le k) \ge \delta \}.

    For a member of a countable class, multiply ``delta`` by its prior mass.

    Returns
    -------
    float or ndarray
        A certificate for that classifier, rounded upward however small ``delta`` is.

    Examples
    --------
    >>> from skpacbayes.bounds import binomial_tail_bound
    >>> round(binomial_tail_bound(10, 100), 4)
    0.1637
    """
    require(n_errors <= n, "n_errors must be at most n.")
    if all(isinstance(value, float) for value in (n_errors, n, delta)):
        return invert_tail(n_errors, n, delta)
    return _invert_each_tail(n_errors, n, delta)


@formula(
    sampled_risk=UNIT.of("Mean of the draws' empirical risks."),
    n_draws=whole_from(1).of("Number m of independent draws from the posterior."),
)
def monte_carlo_risk_bound(
    sampled_risk: Numbers, n_draws: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound a posterior's empirical risk from draws (Langford and Caruana, 2002).

    For a loss in [0, 1] and a posterior fixed before drawing, with probability
    ``1 - delta`` over fresh i.i.d. draws, its empirical risk r satisfies

    .. math:: \mathrm{kl}(\hat r \| r) \le \log(1 / \delta) / m.

    Returns
    -------
    float or ndarray
        The largest such r. For a certificate, pass it as ``empirical_risk`` to a bound
        that increases with it, and add the two values of ``delta``.

    Examples
    --------
    >>> from skpacbayes.bounds import monte_carlo_risk_bound
    >>> round(monte_carlo_risk_bound(0.1, 1000), 4)
    0.1248
    """
    return upper_inverse(sampled_risk, -np.log(delta) / n_draws)


@formula(
    empirical_risk=NON_NEGATIVE.of("Mean loss on the rows, in any unit."),
    moment_ratio=interval(1, math.inf).of("A bound k on E loss^2 / (E loss)^2."),
)
def moment_ratio_bound(
    empirical_risk: Numbers, moment_ratio: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the mean of a loss that has no cap, given a ratio of its moments.

    The loss is non-negative, with :math:`E \ell^2 \le k (E \ell)^2`, and the model is
    independent of the rows. Its mean then falls short of the risk no more often than
    that of k times a Bernoulli(1 / k) does. So with probability ``1 - delta``,

    .. math:: R \le \frac{R_n}{k q}, \qquad
       q = \min\{q : \mathrm{kl}(q \| 1/k) \le \log(1/\delta) / n\}.

    The bound rises with k, so k may be raised after seeing the rows.

    Returns
    -------
    float or ndarray
        A bound on the risk of that one model; infinite if q is 0.

    Examples
    --------
    >>> from skpacbayes.bounds import moment_ratio_bound
    >>> round(moment_ratio_bound(1.0, 10, 1000), 4)
    1.2886
    """
    share, budget = np.broadcast_arrays(1 / moment_ratio, -np.log(delta) / n)
    # The margins keep q below the true root, despite the rounding of kl.
    budget = budget * (1 + 1e-12)
    above = upper_end(lambda q: divergence(q, share) > budget, 0 * share, share)
    bound = empirical_risk / (moment_ratio * above * (1 - 1e-12))
    return np.where(divergence(0.0, share) > budget, bound, np.inf)
