"""How often each bound fails, computed exactly for the luckiest of many equal coins."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from skpacbayes import bounds
from tests.exact import seeded

N, N_COINS, DELTA = 200, 10**6, 0.1
COUNTS = np.arange(N + 1)


def empirical_bernstein(r, kl, n, delta):
    return bounds.empirical_bernstein_bound(r, r * (1 - r) * n / (n - 1), kl, n, delta)


def split_kl(r, kl, n, delta):
    return bounds.split_kl_bound(r / 2, (1 - r) / 2, kl, n, delta)


def binomial_tail(r, kl, n, delta):
    return bounds.binomial_tail_bound(np.round(r * n), n, delta * np.exp(-kl))


def worst_failure_rate(values):
    """Return the chance that the best coin's bound fails, at the worst true risk."""
    risks = np.linspace(0.01, 0.99, 99)[:, None]
    at_least = binom.sf(COUNTS - 1, N, risks) ** N_COINS
    lowest_count = -np.diff(at_least, append=0)
    return (lowest_count * (values < risks)).sum(axis=1).max()


@pytest.mark.parametrize(
    "bound",
    [
        binomial_tail,
        bounds.disintegrated_kl_bound,
        bounds.maurer_bound,
        bounds.mcallester_bound,
        bounds.occam_bound,
        bounds.seeger_bound,
        bounds.tolstikhin_seldin_bound,
        empirical_bernstein,
        partial(bounds.catoni_2007_bound, lam=150),
        partial(bounds.catoni_bound, lam=150),
        partial(bounds.catoni_derandomised_bound, lam=150),
        partial(bounds.comparator_bound, comparator="quadratic"),
        partial(bounds.dziugaite_roy_bound, grid_index=1),
        partial(bounds.mcallester_lambda_bound, lam=150),
        partial(bounds.thiemann_bound, lam=0.4),
        split_kl,
    ],
    ids=lambda bound: getattr(bound, "func", bound).__name__,
)
def test_bound_holds_and_fails_if_the_choice_is_not_paid_for(bound):
    assert worst_failure_rate(bound(COUNTS / N, np.log(N_COINS), N, DELTA)) <= DELTA
    assert worst_failure_rate(bound(COUNTS / N, 0.0, N, DELTA)) > DELTA


@seeded
@given(st.integers(0, 2**32))
def test_vote_bounds_cover_the_error_of_the_vote(seed):
    wrong_share = np.random.default_rng(seed).beta(0.5, 1, size=6)  # of six inputs
    error, n = np.mean(wrong_share >= 0.5), 10**12
    disagreement = np.mean(2 * wrong_share * (1 - wrong_share))
    assert error <= bounds.first_order_bound(wrong_share.mean(), 0, n)
    assert error <= bounds.tandem_bound(np.mean(wrong_share**2), 0, n)
    assert error <= bounds.c_bound(wrong_share.mean(), disagreement, 0, n, n)


def test_vote_bounds_are_attained_when_half_of_the_voters_err_together():
    error, n = 0.2, 10**14
    for bound in [
        bounds.first_order_bound(error / 2, 0, n),
        bounds.tandem_bound(error / 4, 0, n),
        bounds.c_bound(error / 2, error / 2, 0, n, n),
    ]:
        assert error <= bound <= error + 1e-5
