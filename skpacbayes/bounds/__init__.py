"""Bounds on the risk that hold with probability ``1 - delta``."""

import numpy as np
from scipy.special import logsumexp, softmax

from skpacbayes._arguments import (
    FINITE,
    NATS,
    NON_NEGATIVE,
    UNIT,
    Numbers,
    between,
    formula,
    normalised,
    require,
    whole_from,
)
from skpacbayes._bernoulli import EPSILON, lower_inverse, upper_inverse
from skpacbayes.bounds._binomial_tail import invert_tail
from skpacbayes.bounds._confidence import complexity_with_confidence, maurer_xi, xi

__all__ = "binomial_tail_bound c_bound catoni_2007_bound first_order_bound gibbs_posterior log_partition maurer_bound maurer_xi mcallester_bound monte_carlo_risk_bound occam_bound seeger_bound tandem_bound thiemann_bound thiemann_lambda tolstikhin_seldin_bound".split()


@formula()
def maurer_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return upper_inverse(empirical_risk, (kl + np.log(xi(n)) - np.log(delta)) / n)


@formula()
def seeger_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return upper_inverse(empirical_risk, complexity_with_confidence(kl, n, delta) / n)


@formula(code_length=NATS)
def occam_bound(
    empirical_risk: Numbers, code_length: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return upper_inverse(empirical_risk, (code_length - np.log(delta)) / n)


@formula(n_errors=whole_from(0))
def binomial_tail_bound(
    n_errors: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    require(n_errors <= n, "n_errors must be at most n.")
    if isinstance(n_errors + n + delta, float):
        return invert_tail(n_errors, n, delta)
    return np.vectorize(invert_tail, otypes=[float])(n_errors, n, delta)


@formula()
def catoni_2007_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    exponent = lam / n * empirical_risk + (kl - np.log(delta)) / n
    return np.expm1(-exponent) / np.expm1(-lam / n) * (1 + 8 * EPSILON)


@formula(sampled_risk=UNIT, n_draws=whole_from(1))
def monte_carlo_risk_bound(
    sampled_risk: Numbers, n_draws: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return upper_inverse(sampled_risk, -np.log(delta) / n_draws)


@formula()
def mcallester_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return empirical_risk + np.sqrt(complexity_with_confidence(kl, n, delta) / (2 * n))


@formula()
def tolstikhin_seldin_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    root = np.sqrt(2 * complexity_with_confidence(kl, n, delta) / n)
    return empirical_risk + root * (np.sqrt(empirical_risk) + root)


@formula(lam=between(0, 2))
def thiemann_bound(
    empirical_risk: Numbers,
    kl: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    lam: Numbers = None,
) -> Numbers:
    return (empirical_risk + complexity_with_confidence(kl, n, delta) / (n * lam)) / (
        1 - lam / 2
    )


@formula()
def thiemann_lambda(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return 2 / (
        np.sqrt(2 * n * empirical_risk / complexity_with_confidence(kl, n, delta) + 1)
        + 1
    )


@formula(empirical_risks=FINITE, prior=NON_NEGATIVE, lam=NON_NEGATIVE)
def gibbs_posterior(empirical_risks: Numbers, prior: Numbers, lam: Numbers) -> Numbers:
    return softmax(
        np.log(normalised("prior", prior)) - np.expand_dims(lam, -1) * empirical_risks,
        axis=-1,
    )


@formula(empirical_risks=FINITE, prior=NON_NEGATIVE, lam=NON_NEGATIVE)
def log_partition(empirical_risks: Numbers, prior: Numbers, lam: Numbers) -> Numbers:
    return logsumexp(
        np.log(normalised("prior", prior)) - np.expand_dims(lam, -1) * empirical_risks,
        axis=-1,
    )


@formula()
def first_order_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return 2 * upper_inverse(
        empirical_risk, complexity_with_confidence(kl, n, delta) / n
    )


@formula(tandem_risk=UNIT)
def tandem_bound(
    tandem_risk: Numbers, kl: Numbers, n: Numbers, delta: Numbers = 0.05
) -> Numbers:
    return 4 * upper_inverse(
        tandem_risk, complexity_with_confidence(2 * kl, n, delta) / n
    )


@formula(disagreement=UNIT, n_pairs=whole_from(1))
def c_bound(
    empirical_risk: Numbers,
    disagreement: Numbers,
    kl: Numbers,
    n: Numbers,
    n_pairs: Numbers,
    delta: Numbers = 0.05,
) -> Numbers:
    budget = complexity_with_confidence(kl + np.log(2), n, delta) / n
    pair_budget = (
        complexity_with_confidence(2 * kl + np.log(2), n_pairs, delta) / n_pairs
    )
    margin = 1 - 2 * upper_inverse(empirical_risk, budget)
    moment = 1 - 2 * lower_inverse(disagreement, pair_budget)
    usable = (margin > 0) & (margin**2 < moment)
    return np.where(
        usable, np.minimum(1 - np.divide(margin**2, moment) + 4 * EPSILON, 1.0), 1.0
    )
