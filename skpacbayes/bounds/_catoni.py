"""Catoni's bounds, which hold at one temperature fixed beforehand."""

import numpy as np

from skpacbayes._utils.bernoulli import EPSILON
from skpacbayes._utils.constraints import Numbers
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._mcallester import linear_bound


@formula()
def catoni_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk linearly, at a fixed temperature (Catoni, 2003).

    For a loss in [0, 1], with the prior **and** ``lam`` fixed before seeing the rows,
    with probability ``1 - delta`` every posterior has a risk of at most

    .. math:: r + \frac{\mathrm{KL} + \log(1 / \delta)}{\lambda} + \frac{\lambda}{8n}.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor. To choose among G values of ``lam``
        afterwards, pass ``delta / G``.

    Examples
    --------
    >>> from skpacbayes.bounds import catoni_bound
    >>> round(catoni_bound(0.1, 5.0, 1000, lam=250), 4)
    0.1632
    """
    return linear_bound(empirical_risk, kl - np.log(delta), n, lam)


@formula()
def catoni_derandomised_bound(
    empirical_risk: Numbers,
    log_density_ratio: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    r"""Bound the risk of one draw from the posterior (Catoni, 2003).

    For a loss in [0, 1], fix the prior, ``lam`` and the rule that turns rows into a
    posterior. With probability ``1 - delta`` over the rows and a single draw
    :math:`\theta`, its risk is at most

    .. math:: R_n(\theta) + \frac{\log \frac{d\rho}{d\pi}(\theta) + \log(1 / \delta)}
        {\lambda} + \frac{\lambda}{8n}.

    Returns
    -------
    float or ndarray
        A certificate for that draw. It does not cover the best of several draws.

    Examples
    --------
    >>> from skpacbayes.bounds import catoni_derandomised_bound
    >>> round(catoni_derandomised_bound(0.1, -1.5, 1000, lam=250), 4)
    0.1372
    """
    return linear_bound(empirical_risk, log_density_ratio - np.log(delta), n, lam)


@formula()
def catoni_2007_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk with no :math:`\log n` term (Catoni, 2007).

    For a loss in [0, 1], with the prior **and** ``lam`` fixed before seeing the rows,
    with probability ``1 - delta`` every posterior has a risk of at most

    .. math:: \frac{1 - \exp(-(\lambda r + \mathrm{KL} + \log(1 / \delta)) / n)}
        {1 - \exp(-\lambda / n)}.

    A good guess of ``lam`` beats :func:`maurer_bound`. Minimising over ``lam`` on the
    same rows voids the statement.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor, rounded upward.

    Examples
    --------
    >>> from skpacbayes.bounds import catoni_2007_bound
    >>> round(catoni_2007_bound(0.1, 5.0, 1000, lam=250), 4)
    0.1467
    """
    exponent = lam / n * empirical_risk + (kl - np.log(delta)) / n
    return np.expm1(-exponent) / np.expm1(-lam / n) * (1 + 8 * EPSILON)
