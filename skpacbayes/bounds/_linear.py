"""Bounds of McAllester and Catoni, and the Gibbs posterior that minimises them.

At a given temperature, each grows with ``lam * empirical risk + KL``.
"""

import math

import numpy as np

from skpacbayes._utils.bernoulli import EPSILON
from skpacbayes._utils.constraints import FINITE, NON_NEGATIVE, Numbers, interval
from skpacbayes._utils.formula import formula, normalised, require_same_length
from skpacbayes._utils.typing import Floats
from skpacbayes.bounds._kl import total_nats

_FINITE_CLASS = {
    "empirical_risks": FINITE.of("Each predictor's mean loss, along the last axis."),
    "lam": NON_NEGATIVE.of("Inverse temperature; it broadcasts with the other axes."),
}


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
    return empirical_risk + np.sqrt(total_nats(kl, n, delta) / (2 * n))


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
    return linear_bound(empirical_risk, total_nats(kl, n, delta), n, lam)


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
    return np.sqrt(8 * n * total_nats(kl, n, delta))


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
    return linear_bound(0.0, total_nats(-log_partition, n, delta), n, lam)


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


@formula(**_FINITE_CLASS)
def gibbs_posterior(empirical_risks: Numbers, prior: Numbers, lam: Numbers) -> Numbers:
    r"""Return the posterior that best trades empirical risk against divergence.

    .. math:: \rho_i = \pi_i \exp(-\lambda R_{n,i}) / Z

    Among all distributions it has the least :math:`r + \mathrm{KL} / \lambda`, namely
    :math:`-\log Z / \lambda` (Donsker and Varadhan, 1976).

    Returns
    -------
    ndarray
        The posterior masses, along the last axis.

    Examples
    --------
    >>> from skpacbayes.bounds import gibbs_posterior
    >>> gibbs_posterior([0.1, 0.3], [0.5, 0.5], lam=10).round(3).tolist()
    [0.881, 0.119]
    """
    prior, exponents, _ = _relative_to_best(empirical_risks, prior, lam)
    weights = prior * np.exp(exponents)
    return weights / weights.sum(axis=-1, keepdims=True)


@formula(**_FINITE_CLASS)
def log_partition(empirical_risks: Numbers, prior: Numbers, lam: Numbers) -> Numbers:
    r"""Return the log of the Gibbs posterior's normalising constant.

    .. math:: \log Z = \log \sum_i \pi_i \exp(-\lambda R_{n,i})

    Returns
    -------
    float or ndarray
        The input of :func:`log_partition_bound`.

    Examples
    --------
    >>> from skpacbayes.bounds import log_partition
    >>> round(log_partition([0.1, 0.3], [0.5, 0.5], lam=10), 4)
    -1.5662
    """
    prior, exponents, best = _relative_to_best(empirical_risks, prior, lam)
    mass = (prior * np.exp(exponents)).sum(axis=-1)
    # At a small lam the mass is close to 1, and only its deficit keeps every digit.
    deficit = (prior * np.expm1(exponents)).sum(axis=-1)
    return np.where(mass > 0.5, np.log1p(deficit), np.log(mass)) - lam * best


def linear_bound(risk: Numbers, nats: Numbers, n: Numbers, lam: Numbers) -> Numbers:
    """Return risk + nats / lam + lam / (8 n), the form that Hoeffding's lemma gives."""
    return risk + nats / lam + lam / (8 * n)


def _relative_to_best(
    risks: Floats, prior: Floats, lam: Numbers
) -> tuple[Floats, Floats, Numbers]:
    """Return the prior, -lam (risks - best) and the best risk that has prior mass."""
    require_same_length(empirical_risks=risks, prior=prior)
    prior = normalised("prior", prior)
    best = np.where(prior > 0, risks, np.inf).min(axis=-1)
    gaps = np.maximum(risks - best[..., None], 0.0)
    return prior, -np.asarray(lam)[..., None] * gaps, best
