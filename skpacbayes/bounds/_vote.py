"""Bounds on the error of a posterior's majority vote."""

import math

import numpy as np

from skpacbayes._utils.bernoulli import EPSILON, lower_inverse, upper_inverse
from skpacbayes._utils.constraints import UNIT, Numbers, whole_from
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._kl import kl_budget

_PAIR_ROWS = whole_from(1).of("Least number of rows that both of two voters never saw.")
_VOTER_ROWS = whole_from(1).of("Least number of rows that a voter never saw.")


@formula(n=_VOTER_ROWS)
def first_order_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound a majority vote's error by twice its voters' mean error.

    The vote errs only where half of the weight errs. Fix the prior and each voter's
    training rows beforehand, and score each voter on rows that it never saw. With
    probability ``1 - delta`` the vote under any weights has an error of at most

    .. math:: 2 \, U\!\left( r, \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{n}
        \right),

    where U is the upper kl inverse.

    Returns
    -------
    float or ndarray
        A certificate for the vote, with any number of classes. It can exceed 1.

    Examples
    --------
    >>> from skpacbayes.bounds import first_order_bound
    >>> round(first_order_bound(0.1, 0.5, 1000), 4)
    0.2822
    """
    return 2 * upper_inverse(empirical_risk, kl_budget(kl, n, delta))


@formula(
    tandem_risk=UNIT.of("Rate t at which two voters, drawn independently, both err."),
    n=_PAIR_ROWS,
)
def tandem_bound(
    tandem_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound a majority vote's error by its joint errors (Masegosa et al., 2020).

    Fix the prior and each voter's training rows beforehand, and score each pair of
    voters, a voter with itself included, on rows that neither saw. With probability
    ``1 - delta`` the vote under any weights has an error of at most

    .. math:: 4 \, U\!\left( t, \frac{2 \mathrm{KL} + \log(2 \sqrt n / \delta)}{n}
        \right),

    where U is the upper kl inverse.

    Returns
    -------
    float or ndarray
        A certificate for the vote, with any number of classes. It can exceed 1.

    Examples
    --------
    >>> from skpacbayes.bounds import tandem_bound
    >>> round(tandem_bound(0.02, 0.5, 1000), 4)
    0.1733
    """
    return 4 * upper_inverse(tandem_risk, kl_budget(2 * kl, n, delta))


@formula(
    disagreement=UNIT.of("Rate at which two voters, drawn independently, differ."),
    n=_VOTER_ROWS,
    n_pairs=_PAIR_ROWS,
)
def c_bound(
    empirical_risk: Numbers,
    disagreement: Numbers,
    kl: Numbers,
    n: Numbers,
    n_pairs: Numbers,
    delta: Numbers = 0.05,
) -> Numbers:
    r"""Bound a two-class vote's error by its disagreement (Germain et al., 2015).

    Under the conditions of :func:`first_order_bound` and :func:`tandem_bound`, let g
    bound the voters' mean error from above and d their disagreement from below, each
    by a kl inverse at ``delta / 2``. With probability ``1 - delta``, if
    :math:`g < 1/2` the vote under any weights has an error of at most

    .. math:: 1 - \frac{(1 - 2g)^2}{1 - 2d}.

    Returns
    -------
    float or ndarray
        A certificate for a vote between **two** classes. It is 1 if g is at least 1/2,
        or if d reaches ``2 g (1 - g)``, more than two classes allow.

    Examples
    --------
    >>> from skpacbayes.bounds import c_bound
    >>> round(c_bound(0.2, 0.25, 0.5, 10_000, 5000), 4)
    0.4234
    """
    half = math.log(2)
    margin = 1 - 2 * upper_inverse(empirical_risk, kl_budget(kl + half, n, delta))
    pair_budget = kl_budget(2 * kl + half, n_pairs, delta)
    moment = 1 - 2 * lower_inverse(disagreement, pair_budget)
    bound = np.minimum(1 - np.divide(margin**2, moment) + 4 * EPSILON, 1.0)
    return np.where((margin > 0) & (margin**2 < moment), bound, 1.0)
