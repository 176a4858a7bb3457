import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpacbayes import bounds
from skpacbayes.base import BaseCertifiedClassifier
from skpacbayes.certificate import Candidate, Split
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.vote._bag_weights import choose_weights

METHODS = ["first_order", "tandem", "c_bound"]


class Given(BaseCertifiedClassifier):
    """Proposes a vote whose out-of-bag errors are given."""

    def __init__(self, errors, delta=0.05, random_state=0):
        self.errors, self.delta, self.random_state = errors, delta, random_state

    def propose(self, sample, budget, rng):
        split = Split(np.arange(0), np.arange(sample.y.size))
        return [Candidate({}, split, budget, self.errors, "vote")]

    def predict(self, X):
        return np.zeros(len(X))


def simulate(error_rates, n_rows, method):
    rng = np.random.default_rng(0)
    outside = rng.random((len(error_rates), n_rows)) < 0.5
    wrong = outside & (rng.random(outside.shape) < np.array(error_rates)[:, None])
    errors = OutOfBag(method, *np.packbits([outside, wrong], axis=2), np.empty(0))
    return outside, wrong, replace(errors, known=errors.rates(np.ones(n_rows, bool)))


def certified_bound(errors, weights):
    n_rows = 8 * errors.outside.shape[1]
    X = np.random.default_rng(0).random((n_rows, 1))
    model = Given(replace(errors, weights=np.asarray(weights)))
    return model.fit(X, np.zeros(n_rows, int)).certificate_.bound


@pytest.mark.parametrize(
    ("method", "event"), [("tandem", np.logical_and), ("c_bound", np.logical_xor)]
)
def test_statistics_match_their_definitions(method, event):
    outside, wrong, errors = simulate([0.1, 0.2, 0.5], 9001, method)
    selected = np.arange(9001) % 3 > 0
    found = errors.rates(selected)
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
    *_, errors = simulate([0.1, 0.12], 3000, method)
    found, weights = errors.known, np.array([0.9, 0.1])
    kl, rate = weights @ np.log(2 * weights), weights @ found.pair_rates @ weights
    expected = (
        bounds.tandem_bound(rate, kl, found.n_pairs)
        if method == "tandem"
        else bounds.c_bound(weights @ found.risks, rate, kl, found.n, found.n_pairs)
    )
    assert expected < 1
    assert_allclose(certified_bound(errors, weights), expected)


@pytest.mark.parametrize("method", METHODS)
def test_no_weights_on_a_grid_beat_the_chosen_ones(method):
    *_, errors = simulate([0.05, 0.07, 0.12], 3000, method)
    best = certified_bound(errors, choose_weights(errors, None, 0.05)[0])
    grid = [w for w in itertools.product(range(21), repeat=3) if sum(w) == 20]
    others = [certified_bound(errors, np.array(w) / 20) for w in grid]
    assert best < min(others) + 1e-4
    assert best < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_weights_stay_finite_with_very_many_rows(method):
    *_, errors = simulate([0.0, 0.3, 0.4, 0.9], 200_000, method)
    weights, _ = choose_weights(errors, None, 0.05)
    assert_allclose(weights, [1, 0, 0, 0], atol=1e-3)
    assert certified_bound(errors, weights) < 0.01


def test_the_c_bound_says_nothing_of_voters_worse_than_chance():
    *_, errors = simulate([0.8] * 5, 20_000, "c_bound")
    assert certified_bound(errors, np.full(5, 0.2)) == 1


@pytest.mark.parametrize("method", METHODS)
def test_weights_stay_equal_where_every_bound_is_vacuous(method):
    *_, errors = simulate([0.6, 0.7, 0.8], 3000, method)
    assert_allclose(choose_weights(errors, None, 0.05)[0], 1 / 3)


@pytest.mark.slow
def test_a_thousand_voters_on_a_hundred_thousand_rows_need_little_memory():
    bits = np.random.default_rng(0).integers(256, size=(2, 1000, 12_500), dtype="u1")
    errors = OutOfBag("c_bound", bits[0], bits[0] & bits[1], np.empty(0))
    tracemalloc.start()
    rates = errors.rates(np.ones(100_000, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 24_000 < rates.n_pairs < 25_000
    assert peak < 200e6
