import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from skpacbayes import divergences
from skpacbayes._utils.bernoulli import MARGIN, invert_kl
from skpacbayes.divergences import kl_bernoulli, kl_inverse_lower, kl_inverse_upper
from tests import exact
from tests.exact import assert_close, mp, rates, seeded

budgets = st.floats(-35, 3).map(lambda power: 10**power) | st.floats(1e-300, 1e3)


@seeded
@given(rates, rates, st.floats(0.5, 1.5))
@example(0.3, 1e-300, 1 + 1e-15)
@example(5e-324, 0.5, 1.0)
def test_bernoulli_error_is_well_inside_the_margin(q, far, factor):
    for p in far, min(q * factor, 1.0):
        truth = exact.kl(q, p)
        assert kl_bernoulli(q, p) == pytest.approx(float(truth), MARGIN / 4, 1e-320)


@seeded
@given(rates, budgets)
@example(0.0, 1e-15)
@example(1.0, 0.3)
@example(1e-9, 3e-8)
@example(0.5, 1e-34)
@example(1 - 2**-53, 1e-17)
@example(0.3, 215.0)
def test_inverses_round_outward_and_only_just(q, budget):
    lower, upper = kl_inverse_lower(q, budget), kl_inverse_upper(q, budget)
    assert 0 <= lower <= q <= upper <= 1
    assert upper == 1 or exact.kl(q, upper) >= budget
    assert lower == 0 or exact.kl(q, lower) >= budget
    assert exact.kl(q, max(q, upper * (1 - 1e-12))) <= budget
    assert exact.kl(q, min(q, lower * (1 + 1e-10) + 1e-322)) <= budget


@seeded
@given(rates, rates, budgets, budgets)
def test_inverses_are_monotone(q1, q2, b1, b2):
    (q1, q2), (b1, b2) = sorted([q1, q2]), sorted([b1, b2])
    assert kl_inverse_upper(q1, b1) <= kl_inverse_upper(q2, b2) * (1 + 1e-12)
    assert kl_inverse_lower(q1, b2) <= kl_inverse_lower(q2, b1) * (1 + 1e-10) + 1e-322


def test_inverses_at_the_ends_of_the_budget():
    q = [0.0, 0.4, 1.0]
    assert kl_inverse_upper(q, 0).tolist() == kl_inverse_lower(q, 0).tolist() == q
    assert kl_inverse_upper(q, math.inf).tolist() == [1, 1, 1]
    assert kl_inverse_lower(q, math.inf).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("q", "budget"), [(math.nan, 0.1), (0.1, math.nan), (2.0, 0.1)]
)
def test_the_unchecked_inverse_never_makes_up_a_number(q, budget):
    assert math.isnan(invert_kl(q, budget, 1.0))


def test_a_vector_of_several_blocks_is_filled_throughout():
    q = np.random.default_rng(0).uniform(0, 0.9, (70_000, 2))[:, 0]
    np.testing.assert_allclose(kl_bernoulli(q, kl_inverse_upper(q, 0.1)), 0.1, 1e-12)


def test_discrete():
    assert_close(divergences.kl_discrete([0.2, 0.8], [0.7, 0.3]), exact.kl(0.2, 0.7))
    assert_close(divergences.kl_discrete([1, 0, 0], [0.25, 0.75, 0]), mp.log(4))
    assert divergences.kl_discrete([0.5, 0.5], [1, 0]) == math.inf
    assert divergences.kl_discrete(np.float32([0.1] * 10), [0.1] * 10) < 1e-15


def test_uniform_shapes():
    box, ball = divergences.kl_uniform_box, divergences.kl_uniform_ball
    assert_close(box([0, 0, 0], 1e-200, -1, 1), 3 * mp.log(2 / mp.mpf(1e-200)))
    assert box(0.5, 1.5, -1, 1) == box(-1.5, 0, -1, 1) == math.inf
    assert_close(ball(1, 0.25, 1, 0.75), box(0.5, 1, -1, 1))
    assert_close(ball(3, 0.5, 1), mp.log(8))
    assert ball(3, 0.5, 1, 0.75) == math.inf


def test_gaussian_diag_is_the_integral():
    def term(x):
        return mp.npdf(x, 1, 0.5) * mp.log(mp.npdf(x, 1, 0.5) / mp.npdf(x, -1, 3))

    integral = mp.quad(term, [-9, 1, 11], method="gauss-legendre")
    assert_close(divergences.kl_gaussian_diag(1, 0.25, -1, 9), integral)
    assert_close(divergences.kl_gaussian_diag([1, 1], 0.25, -1, 9), 2 * integral)


@pytest.mark.parametrize("unit", [1e-120, 1.0, 1e120])
def test_gaussian_ignores_a_shared_linear_map(unit):
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(2, 5, 3)), rng.uniform(0.5, 2, (2, 5, 3))
    mix = unit * rng.normal(size=(3, 3))
    centres, covariances = means @ mix.T, (mix * variances[..., None, :]) @ mix.T
    np.testing.assert_allclose(
        divergences.kl_gaussian(centres[0], covariances[0], centres[1], covariances[1]),
        divergences.kl_gaussian_diag(means[0], variances[0], means[1], variances[1]),
        rtol=1e-9,
    )


def test_dirichlet_is_the_integral():
    def term(x):
        density = x * (1 - x) ** 2 / mp.beta(2, 3)
        return density * mp.log(density / (x**4 / mp.sqrt(1 - x) / mp.beta(5, 0.5)))

    assert_close(divergences.kl_dirichlet([2, 3], [5, 0.5]), mp.quad(term, [0, 1]))


def test_spike_slab():
    prior_mass = (mp.mpf(1) / 8 * 0.25 / 2) ** 3 * (mp.mpf(7) / 8) ** 97
    assert_close(divergences.kl_spike_slab(100, 3, 7 / 8, 2, 0.25), -mp.log(prior_mass))
    assert divergences.kl_spike_slab(100, 3, 0.5, 2, 3) == math.inf
    assert divergences.kl_spike_slab(100, 0, 1.0, 2, 3) == 0


def test_mutual_information():
    information = divergences.mutual_information
    assert_close(information([[3 / 8, 1 / 8], [1 / 8, 3 / 8]]), exact.kl(0.25, 0.5))
    assert information(np.outer([0.5, 0, 0.5], [0.25, 0.75])) == 0
    assert_close(information([[1e-200, 0], [0, 1]]), 1e-200 * mp.log(1e200), 0.01)
