"""Kullback-Leibler divergences, in nats, and the inverses of the binary one."""

import numpy as np
from scipy.special import kl_div

from skpacbayes._arguments import (
    FINITE,
    NATS,
    NON_NEGATIVE,
    POSITIVE,
    UNIT,
    Numbers,
    formula,
    normalised,
)
from skpacbayes._bernoulli import divergence, lower_inverse, upper_inverse

__all__ = [
    "kl_bernoulli",
    "kl_discrete",
    "kl_gaussian_diag",
    "kl_inverse_lower",
    "kl_inverse_upper",
]


@formula(q=UNIT, p=UNIT)
def kl_bernoulli(q: Numbers, p: Numbers) -> Numbers:
    """Return the divergence between coins of biases ``q`` and ``p``."""
    return divergence(q, p)


@formula(q=UNIT, budget=NATS)
def kl_inverse_upper(q: Numbers, budget: Numbers) -> Numbers:
    """Return the largest p with kl(q || p) <= budget, rounded upward."""
    return upper_inverse(q, budget)


@formula(q=UNIT, budget=NATS)
def kl_inverse_lower(q: Numbers, budget: Numbers) -> Numbers:
    """Return the smallest p with kl(q || p) <= budget, rounded downward."""
    return lower_inverse(q, budget)


@formula(posterior=NON_NEGATIVE, prior=NON_NEGATIVE)
def kl_discrete(posterior: Numbers, prior: Numbers) -> Numbers:
    """Return the divergence between distributions along the last axis."""
    terms = kl_div(normalised("posterior", posterior), normalised("prior", prior))
    return np.maximum(terms.sum(axis=-1), 0.0)


@formula(
    posterior_mean=FINITE, posterior_var=POSITIVE, prior_mean=FINITE, prior_var=POSITIVE
)
def kl_gaussian_diag(
    posterior_mean: Numbers,
    posterior_var: Numbers,
    prior_mean: Numbers,
    prior_var: Numbers,
) -> Numbers:
    """Return the divergence between Gaussians with coordinates on the last axis."""
    log_ratio = np.log(posterior_var) - np.log(prior_var)
    shift = np.square(posterior_mean - prior_mean) / prior_var
    return np.atleast_1d(np.expm1(log_ratio) - log_ratio + shift).sum(axis=-1) / 2
