import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from skpacbayes import bounds, theory
from skpacbayes.divergences import mutual_information
from tests.exact import assert_close, mp, nats, rates, seeded, sizes

constants = st.floats(0.01, 100)


def least_cost(price, scale, max_level):
    level = min(mp.mpf(price), max_level)
    return level + price * mp.log(scale / level)


@pytest.mark.parametrize(("n", "max_level"), [(10**9, 2.0), (1000, 2.0), (20, 0.01)])
def test_formulas(n, max_level):
    size, mass = mp.mpf(n), (5, 3.0, max_level)
    hoeffding = 200 / (8 * size)
    rate = max(5 / size, (20 / size) ** (mp.mpf(2) / 3))
    shift = 30 / (4 * size)
    localised = shift + mp.sqrt(shift**2 + mp.log(1 + 9 * mp.exp(-3)) / (2 * size))
    for value, truth in [
        (theory.catoni_expectation_bound(0.1, 5, n, 200), 0.125 + hoeffding),
        (theory.catoni_oracle_bound(0.1, 5, n, 200), 0.125 + hoeffding),
        (
            theory.prior_mass_bound(n, 200, *mass),
            least_cost(0.025, 3, max_level) + hoeffding,
        ),
        (
            theory.prior_mass_lambda(n, 5, 3),
            mp.sqrt(40 * size * mp.log(3 * mp.sqrt(1.6 * size))),
        ),
        (theory.prior_mass_lambda(n, 5, 1e-9), mp.sqrt(40 * size)),
        (
            theory.lipschitz_ball_bound(n, 200, 5, 2, 4, 1),
            least_cost(0.025, 12, 12) + hoeffding,
        ),
        (theory.bernstein_lambda(n, 2), size / 4),
        (theory.bernstein_lambda(n, 0.1), size),
        (theory.bernstein_oracle_bound(0.1, 5, n, 2), 0.2 + 40 / size),
        (
            theory.bernstein_prior_mass_bound(n, 2, *mass),
            2 * least_cost(20 / size, 3, max_level),
        ),
        (theory.general_bernstein_lambda(n, 2, 0.5, 5), 5 / rate),
        (
            theory.general_bernstein_rate(n, 2, 0.5, *mass),
            max(rate, 2 * least_cost(rate, 3, max_level)),
        ),
        (theory.mutual_information_bound(0.1, 5, n), 0.1 + mp.sqrt(2.5 / size)),
        (theory.finite_erm_bound(10, n), mp.sqrt(mp.log(10) / (2 * size))),
        (theory.localised_erm_bound(10, 0.1, n, 30), localised),
        (theory.mi_bernstein_bound(-0.1, 5, n, 2), -0.2 + 40 / size),
    ]:
        assert_close(value, truth)


@pytest.mark.parametrize("t", [1e-12, 9e-5, 2e-4, 0.5, 3.0])
@pytest.mark.parametrize("offset", [0.0, 0.1])
def test_general_oracle_bound_is_the_largest_root(t, offset):
    factor = 2 * (mp.expm1(t) - t) / t
    zero, half, one = theory.general_bernstein_oracle_bound(
        offset, 0, 1, t, 2, [0, 0.5, 1]
    )
    assert_close(zero, offset + factor)
    assert_close(half, (factor / 2 + mp.sqrt(factor**2 / 4 + offset)) ** 2)
    assert one == pytest.approx(
        float(offset / (1 - factor)) if factor < 1 else math.inf
    )


@seeded
@given(rates, nats, sizes, constants)
def test_the_general_oracle_bound_improves_on_the_factor_two(excess, kl, n, constant):
    lam = theory.bernstein_lambda(n, constant)
    general = theory.general_bernstein_oracle_bound(excess, kl, n, lam, constant, 1)
    assert general <= theory.bernstein_oracle_bound(excess, kl, n, constant) + 1e-300


@seeded
@given(sizes, constants, rates, constants)
def test_the_general_rate_follows_from_the_oracle_bound(n, constant, gamma, dimension):
    lam = theory.general_bernstein_lambda(n, constant, gamma, dimension)
    level = min(dimension / lam, 1.0)
    kl = -dimension * math.log(level)
    oracle = theory.general_bernstein_oracle_bound(level, kl, n, lam, constant, gamma)
    assert oracle <= theory.general_bernstein_rate(n, constant, gamma, dimension, 1, 1)


def test_constants_are_attained():
    # A classifier that differs from Bayes's on a set of this mass, nearest to 1/2.
    mass = 0.3
    assert_close(theory.hard_margin_constant(0.2) * (2 * 0.2 * mass), mass)
    for power in 0.5, 1, 3:  # P(|eta - 1/2| <= tau) = (2 tau) ** power
        excess = mp.quad(lambda u, power=power: u ** (1 / power), [0, mass])
        constant = theory.margin_constant(power, 2**power)
        assert_close(constant * excess ** theory.margin_gamma(power), mass)
    assert theory.convex_loss_constant(3, 0.5) == 4.5


@pytest.mark.parametrize("n", [1, 10, 300])
@pytest.mark.parametrize("gap", [0.02, 0.2, 0.8])
def test_bounds_cover_the_exact_excess_risk_of_two_opposite_classifiers(n, gap):
    counts, risk, prior = np.arange(n + 1), (1 - gap) / 2, [0.5, 0.5]
    chances = binom.pmf(counts, n, risk)
    risks = np.column_stack([counts, n - counts]) / n
    constant, kl = theory.hard_margin_constant(gap / 2), math.log(2)

    def joint_at(lam):
        return chances[:, None] * bounds.gibbs_posterior(risks, prior, lam)

    def excess_at(lam):
        return gap * joint_at(lam)[:, 1].sum()

    fast = theory.bernstein_lambda(n, constant)
    assert excess_at(fast) <= theory.bernstein_oracle_bound(0, kl, n, constant)
    for lam in fast, math.sqrt(n), 1e6:
        excess, joint = excess_at(lam), joint_at(lam)
        seen, information = np.sum(joint * risks), mutual_information(joint)
        assert excess <= theory.catoni_oracle_bound(0, kl, n, lam)
        assert excess <= theory.general_bernstein_oracle_bound(
            0, kl, n, lam, constant, 1
        )
        assert (
            excess
            <= theory.mi_bernstein_bound(seen - risk, information, n, constant) + 1e-15
        )
        assert (
            risk + excess
            <= theory.mutual_information_bound(seen, information, n) + 1e-15
        )


def test_the_fast_information_bound_needs_its_factor_two():
    # One row picks one of 10 predictors, which loses only on the 9 other values; an
    # eleventh always loses 0.8. The rule returns the lucky one with probability 1/4.
    joint = np.where(np.eye(10), 1 / 4, 1 / 12) / 10
    information, excess, empirical_excess = mutual_information(joint), 0.1, 0.75 - 0.8
    assert excess <= theory.mi_bernstein_bound(empirical_excess, information, 1, 1)
    assert excess > theory.mi_bernstein_bound(empirical_excess, information / 2, 1, 1)
