"""McAllester's bound, and its linear forms that hold at every temperature."""

import math

import numpy as np

from skpacbayes._utils.constraints import (
    Numbers,
    interval,
)
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._confidence import complexity_with_confidence


@formula()
def mcallester_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    r"""Bound the Gibbs risk by a square root (McAllester, 1999; Maurer, 2004).

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` every posterior has a risk of at most

    .. math:: r + \sqrt{\frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{2n}}.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor, never below :func:`seeger_bound`.

    Examples
    --------
    >>> from skpacbayes.bounds import mcallester_bound
    >>> round(mcallester_bound(0.1, 5.0, 1000), 4)
    0.1779
    """
    return empirical_risk + np.sqrt(complexity_with_confidence(kl, n, delta) / (2 * n))


@formula()
def mcallester_lambda_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    r"""Bound the Gibbs risk linearly, at every temperature at once.

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` every posterior and every ``lam`` give a risk of at most

    .. math:: r + \frac{\mathrm{KL} + \log(2 \sqrt n / \delta)}{\lambda}
        + \frac{\lambda}{8n}.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor; ``lam`` may depend on the rows.

    Examples
    --------
    >>> from skpacbayes.bounds import mcallester_lambda_bound
    >>> round(mcallester_lambda_bound(0.1, 5.0, 1000, lam=250), 4)
    0.1798
    """
    return linear_bound(
        empirical_risk, complexity_with_confidence(kl, n, delta), n, lam
    )


@formula()
def mcallester_lambda(kl: Numbers, n: Numbers, delta: Numbers = 0.05) -> Numbers:
    r"""Return the temperature that minimises :func:`mcallester_lambda_bound`.

    .. math:: \lambda = \sqrt{8n \, (\mathrm{KL} + \log(2 \sqrt n / \delta))}

    Returns
    -------
    float or ndarray
        The ``lam`` at which that bound equals :func:`mcallester_bound`.

    Examples
    --------
    >>> from skpacbayes.bounds import mcallester_lambda
    >>> round(mcallester_lambda(5.0, 1000), 1)
    311.7
    """
    return np.sqrt(8 * n * complexity_with_confidence(kl, n, delta))


@formula(
    log_partition=interval(-math.inf, 0, "[]").of("log Z, or a lower bound on it.")
)
def log_partition_bound(
    log_partition: Numbers, n: Numbers, delta: Numbers = 0.05, lam: Numbers = None
) -> Numbers:
    r"""Bound the risk of the exact Gibbs posterior through its normalising constant.

    For a loss in [0, 1] and a prior fixed before seeing the rows, with probability
    ``1 - delta`` the Gibbs posterior at every ``lam`` has a risk of at most

    .. math:: \frac{-\log Z + \log(2 \sqrt n / \delta)}{\lambda} + \frac{\lambda}{8n}.

    It says nothing about an approximation of that posterior, such as a Markov chain's
    draws or a variational fit.

    Returns
    -------
    float or ndarray
        A certificate for the randomised predictor; ``lam`` may depend on the rows.

    Examples
    --------
    >>> from skpacbayes.bounds import log_partition_bound
    >>> round(log_partition_bound(-30.0, 1000, lam=250), 4)
    0.1798
    """
    return linear_bound(
        0.0, complexity_with_confidence(-log_partition, n, delta), n, lam
    )


def linear_bound(risk: Numbers, nats: Numbers, n: Numbers, lam: Numbers) -> Numbers:
    """Return risk + nats / lam + lam / (8 n), the form that Hoeffding's lemma gives."""
    return risk + nats / lam + lam / (8 * n)
