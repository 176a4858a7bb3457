import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpacbayes import bounds
from skpacbayes._learners.vote.out_of_bag import Record, certify, summarise, weigh

METHODS = ["first_order", "tandem", "c_bound"]


def simulate(error_rates, n_rows):
    rng = np.random.default_rng(0)
    outside = rng.random((len(error_rates), n_rows)) < 0.5
    wrong = outside & (rng.random(outside.shape) < np.array(error_rates)[:, None])
    return outside, wrong, Record(*np.packbits([outside, wrong], axis=2))


def statistics_of(error_rates, n_rows, method):
    return summarise(simulate(error_rates, n_rows)[2], np.ones(n_rows, bool), method)


@pytest.mark.parametrize(
    ("method", "event"), [("tandem", np.logical_and), ("c_bound", np.logical_xor)]
)
def test_statistics_match_their_definitions(method, event):
    outside, wrong, record = simulate([0.1, 0.2, 0.5], 9001)
    selected = np.arange(9001) % 3 > 0
    found = summarise(record, selected, method)
    sizes = []
    for i, j in itertools.product(range(3), repeat=2):
        shared = outside[i] & outside[j] & selected
        sizes.append(shared.sum())
        assert_allclose(
            found.pair_rates[i, j], event(wrong[i], wrong[j])[shared].mean()
        )
        assert_allclose(found.risks[i], wrong[i][outside[i] & selected].mean())
    assert (found.n, found.n_pairs) == (min(sizes[::4]), min(sizes))


@pytest.mark.parametrize("method", ["tandem", "c_bound"])
def test_pairs_count_their_own_rows_and_pay_the_whole_divergence(method):
    found, weights = statistics_of([0.1, 0.12], 3000, method), np.array([0.9, 0.1])
    kl, rate = weights @ np.log(2 * weights), weights @ found.pair_rates @ weights
    expected = (
        bounds.tandem_bound(rate, kl, found.n_pairs)
        if method == "tandem"
        else bounds.c_bound(weights @ found.risks, rate, kl, found.n, found.n_pairs)
    )
    assert expected < 1
    assert_allclose(certify(found, weights, 0.05).bound, expected)


@pytest.mark.parametrize("method", METHODS)
def test_no_weights_on_a_grid_beat_the_chosen_ones(method):
    statistics = statistics_of([0.05, 0.07, 0.12], 3000, method)
    best = certify(statistics, weigh(statistics, "auto", 0.05).weights, 0.05).bound
    grid = [w for w in itertools.product(range(21), repeat=3) if sum(w) == 20]
    others = [certify(statistics, np.array(w) / 20, 0.05).bound for w in grid]
    assert best < min(others) + 1e-4
    assert best < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_weights_stay_finite_with_very_many_rows(method):
    statistics = statistics_of([0.0, 0.3, 0.4, 0.9], 200_000, method)
    weights = weigh(statistics, "auto", 0.05).weights
    assert_allclose(weights, [1, 0, 0, 0], atol=1e-3)
    assert certify(statistics, weights, 0.05).bound < 0.01


def test_the_c_bound_says_nothing_of_voters_worse_than_chance():
    statistics = statistics_of([0.8] * 5, 20_000, "c_bound")
    assert certify(statistics, np.full(5, 0.2), 0.05).bound == 1


@pytest.mark.slow
def test_a_thousand_voters_on_a_hundred_thousand_rows_need_little_memory():
    bits = np.random.default_rng(0).integers(256, size=(2, 1000, 12_500), dtype="u1")
    record = Record(bits[0], bits[0] & bits[1])
    tracemalloc.start()
    statistics = summarise(record, np.ones(100_000, bool), "c_bound")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 24_000 < statistics.n_pairs < 25_000
    assert peak < 200e6
