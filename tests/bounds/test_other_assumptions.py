"""Bounds for dependent rows, heavy tails and other divergences."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm

from skpacbayes import bounds
from skpacbayes.divergences import chi_square_divergence, kl_discrete, renyi_divergence

DELTA = 0.1
masses = st.lists(st.floats(1e-3, 1), min_size=4, max_size=4).map(
    lambda values: np.array(values) / sum(values)
)


def assert_only_the_twin_fails(failures):
    ours, twin = np.sum(failures, axis=0)
    assert ours <= binom.ppf(0.999, len(failures), DELTA) < twin


def test_the_martingale_bound_covers_the_past_and_not_the_stationary_risk():
    rng, failures = np.random.default_rng(0), []
    for _ in range(100):
        states = np.cumsum(rng.random(2000) < 0.001) + rng.integers(2)
        rates = np.where(states % 2, 0.5, 0.1)
        losses = 1 * (rng.random(2000) < rates)
        lengths = (100, 500, 2000)
        values = [bounds.martingale_bound(losses[:n], DELTA) for n in lengths]
        past = [rates[:n].mean() for n in lengths]
        failures.append([np.less(values, past).any(), values[-1] < 0.3])
    assert_only_the_twin_fails(failures)


def test_the_martingale_bound_pays_for_weights_by_default():
    rng, failures = np.random.default_rng(0), []
    for _ in range(30):
        losses = 1 * (rng.random((40, 5000)) < 0.5)
        weights = 1 * (np.arange(5000) == losses.sum(axis=0).argmin())
        found = [
            bounds.martingale_bound(losses, DELTA, kl, weights) for kl in (None, 0)
        ]
        failures.append(np.less(found, 0.5))
    assert_only_the_twin_fails(failures)
    best = losses[:, weights.argmax()]
    assert found[0] == pytest.approx(bounds.martingale_bound(best, DELTA / 5000))


def test_the_dependent_bound_covers_rows_that_repeat_in_blocks():
    n_blocks, size, risk = 100, 10, 0.2
    counts = np.arange(n_blocks + 1)
    arguments = counts / n_blocks, n_blocks * size, DELTA
    ours, twin = (bounds.dependent_bound(*arguments, m) for m in (size - 1, 0))
    chances = binom.pmf(counts, n_blocks, risk)
    assert chances @ (ours < risk) <= DELTA < chances @ (twin < risk)
    assert twin.tolist() == bounds.occam_bound(arguments[0], 0, *arguments[1:]).tolist()


@pytest.mark.parametrize(
    ("bound", "paid"),
    [
        (lambda r, d, n: bounds.chi_square_bound(r, d, 0.25, n, DELTA), 10**6 - 1),
        (lambda r, d, n: bounds.renyi_bound(r, d, n, DELTA, 1.1), math.log(10**6)),
        (lambda r, d, n: bounds.wasserstein_bound(r, d, 10**6, n, DELTA), 1),
    ],
    ids=["chi-square", "renyi", "wasserstein"],
)
def test_the_luckiest_of_a_million_coins_needs_its_divergence(bound, paid):
    counts = np.arange(1001)
    lowest = -np.diff(binom.sf(counts - 1, 1000, 0.5) ** 10**6, append=0)
    ours, twin = (lowest @ (bound(counts / 1000, d, 1000) < 0.5) for d in (paid, 0))
    assert ours <= DELTA < twin


@given(masses, masses)
def test_the_divergences_agree_and_rise_with_the_order(posterior, prior):
    values = renyi_divergence(posterior, prior, [0.5, 1 - 1e-12, 1, 1 + 1e-12, 2, 1e9])
    assert np.all(np.diff(values) > -1e-9)
    assert values[1:4] == pytest.approx(kl_discrete(posterior, prior), abs=1e-9)
    assert math.expm1(values[4]) == pytest.approx(
        chi_square_divergence(posterior, prior)
    )
    assert values[5] == pytest.approx(np.log(posterior / prior).max(), abs=1e-6)


def test_divergences_where_a_mass_is_zero():
    half, point = [0.5, 0.5, 0], [1, 0, 0]
    assert renyi_divergence(point, half, [0.5, 3]) == pytest.approx(math.log(2))
    assert renyi_divergence(half, point, 0.5) == pytest.approx(math.log(2))
    assert renyi_divergence(half, point, 2) == math.inf
    assert renyi_divergence([0, 0, 1], half, 0.5) == math.inf
    assert chi_square_divergence([point, half], [half, point]).tolist() == [1, math.inf]


def test_the_robust_mean_survives_an_outlier_that_breaks_the_sample_mean():
    """The rows are 0 but for a rare spike, and their second moment is 1."""
    n, delta, chance = 1000, 0.001, 1e-5
    failures = np.zeros(2)
    for n_spikes in range(20):
        x = (np.arange(n) < n_spikes) / math.sqrt(chance)
        try:
            mean, radius = bounds.robust_mean(x, 1, delta=delta)
        except ValueError:
            assert binom.sf(n_spikes - 1, n, chance) < 1e-9
            break
        errors = np.abs(np.array([mean, x.mean()]) - math.sqrt(chance))
        failures += binom.pmf(n_spikes, n, chance) * (errors > radius)
    assert failures[0] <= delta < failures[1]


@given(st.integers(1, 3000), st.floats(1e-4, 1), st.floats(1e-100, 0.999))
def test_the_radius_is_never_below_the_exact_one_for_normal_rows(n, share, delta):
    from_normal = math.sqrt(share / n) * norm.isf(delta / 2)
    assert (
        from_normal < bounds.robust_mean(np.zeros(n), 1, share, 0, delta)[1] < math.inf
    )


def test_the_robust_mean_follows_units_and_its_centre():
    X, centre = np.random.default_rng(0).standard_t(2.5, (1000, 2)), np.array([7, -7])
    mean, radius = bounds.robust_mean(X, 10, 5)
    moved, wider = bounds.robust_mean(1e3 * X + centre, 1e7, 5e6, centre)
    assert np.linalg.norm(mean) < radius
    assert [*moved, wider] == pytest.approx([*(1e3 * mean + centre), 1e3 * radius])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (bounds.martingale_bound, ([0.5, 2],), "losses must"),
        (bounds.martingale_bound, ([],), "losses must"),
        (bounds.martingale_bound, ([0.5], 0), "delta must"),
        (bounds.martingale_bound, ([0.5], 0.05, -1), "kl must"),
        (bounds.martingale_bound, ([[0, 1]], 0.05, None, [1]), "weights must have"),
        (bounds.martingale_bound, ([[0, 1]], 0.05, None, [1, 1]), "weights must sum"),
        (bounds.renyi_bound, (0.1, 1, 100, 0.05, 1), "order must"),
        (bounds.robust_mean, ([1, math.nan], 1), "X must"),
        (bounds.robust_mean, ([], 1), "X must"),
        (bounds.robust_mean, ([1], 0), "total_moment must"),
        (bounds.robust_mean, ([1], 1, 2), "largest_moment must"),
        (bounds.robust_mean, ([[1, 1]], 2, 1, [0, 0, 0]), "centre must"),
        (bounds.robust_mean, ([100] * 1000, 1), "move centre"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
