"""The Gibbs posterior on a finite class."""

import numpy as np

from skpacbayes._utils.constraints import (
    FINITE,
    NON_NEGATIVE,
    Numbers,
    normalised,
    require_same_length,
)
from skpacbayes._utils.formula import formula
from skpacbayes._utils.typing import Floats

_RANGES = {
    "empirical_risks": FINITE.of("Each predictor's mean loss, along the last axis."),
    "lam": NON_NEGATIVE.of("Inverse temperature; it broadcasts with the other axes."),
}


@formula(**_RANGES)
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


@formula(**_RANGES)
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


def _relative_to_best(
    risks: Floats, prior: Floats, lam: Numbers
) -> tuple[Floats, Floats, Numbers]:
    """Return the prior, -lam (risks - best) and the best risk that has prior mass."""
    require_same_length(empirical_risks=risks, prior=prior)
    prior = normalised("prior", prior)
    best = np.where(prior > 0, risks, np.inf).min(axis=-1)
    gaps = np.maximum(risks - best[..., None], 0.0)
    return prior, -np.asarray(lam)[..., None] * gaps, best
