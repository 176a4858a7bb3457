import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from skpacbayes.bounds import dirichlet_bound
from tests.worlds import allowed_violations

samples = st.lists(st.floats(-3, 1), min_size=1, max_size=12)
deltas = st.floats(1e-9, 0.9)


def exact_tail(values, t):
    """The exact chance that the Dirichlet mean of the values and 1 exceeds t."""
    z = [Fraction(value) - Fraction(t) for value in (*values, 1)]
    tails = [Fraction(0)] + [Fraction(1) for gain in z if gain > 0]
    for loss in (-x for x in z if x < 0):
        for k, gain in enumerate(x for x in z if x > 0):
            tails[k + 1] = (gain * tails[k + 1] + loss * tails[k]) / (gain + loss)
    return tails[-1]


@pytest.mark.parametrize(
    ("values", "delta", "expected"),
    [
        ([0.1, 0.2, 0.3], 0.05, 0.7068205582244),
        ([0.2] * 50, 0.05, 0.2465240632936),
        ((np.arange(100) / 100) ** 2, 0.01, 0.4070581800847),
        ([0.2] * 5000, 0.05, 1 - 0.8 * 0.05 ** (1 / 5000)),
    ],
)
def test_known_values(values, delta, expected):
    assert dirichlet_bound(values, delta) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-12])
@pytest.mark.parametrize(
    ("n_ones", "n"),
    [(0, 30), (7, 150), (0, 10**5), (3, 10**5), (299, 300), (900, 3000)],
)
def test_on_zeros_and_ones_it_is_the_binomial_tail(n_ones, n, delta):
    found = dirichlet_bound(np.arange(n) < n_ones, delta)
    assert found == pytest.approx(beta.isf(delta, n_ones + 1, n - n_ones), rel=1e-8)
    assert binom.cdf(n_ones, n, found) <= delta


@given(samples, deltas)
def test_it_is_the_exact_quantile_rounded_upward(values, delta):
    found = dirichlet_bound(values, delta)
    assert found == 1 or exact_tail(values, found) <= delta
    assert exact_tail(values, found - 1e-9) > delta


@pytest.mark.parametrize("power", [1, 30])
def test_the_integral_agrees_with_the_recursion(power):
    values = np.round(np.random.default_rng(0).random(230) ** power * 4) / 4
    found = math.ceil(dirichlet_bound(values) * 2**40) / 2**40
    assert exact_tail(values, found) <= 0.05 < exact_tail(values, found - 2**-34)


def test_rounding_many_values_widens_the_slack_by_under_one_percent():
    values = np.random.default_rng(0).random(200_000)
    normal = 1.6449 * values.std() / math.sqrt(values.size)
    assert 1 < (dirichlet_bound(values) - values.mean()) / normal < 1.012


@given(samples, st.floats(1e-100, 1e100), st.floats(-5, 5))
def test_it_follows_a_change_of_units_and_ignores_order(values, scale, shift):
    moved = (np.array(values[::-1]) + shift) * scale
    found = dirichlet_bound(moved, maximum=(1 + shift) * scale) / scale - shift
    assert found == pytest.approx(dirichlet_bound(values), abs=1e-9)


LAWS = {
    "two points": (lambda rng, n: 0.3 + 0.7 * (rng.random(n) < 0.1), 0.37),
    "skewed": (lambda rng, n: rng.random(n) ** 12, 1 / 13),
    "no lower limit": (lambda rng, n: 1 - rng.exponential(size=n) ** 0.25, 0.0936),
    "unlike, one mean": (
        lambda rng, n: np.where(np.arange(n) % 2, 0.1, rng.random(n) < 0.1),
        0.1,
    ),
}


def count_failures(bound, law, n, delta=0.1):
    (draw, mean), rng = LAWS[law], np.random.default_rng(1)
    return sum(bound(draw(rng, n), delta) < mean for _ in range(600))


@pytest.mark.parametrize("n", [5, 22, 300])
@pytest.mark.parametrize("law", LAWS)
def test_coverage(law, n):
    assert count_failures(dirichlet_bound, law, n) <= allowed_violations(600, 0.1)


@pytest.mark.parametrize("law", ["two points", "skewed"])
def test_coverage_catches_a_maximum_taken_from_the_sample(law):
    def twin(values, delta):
        return dirichlet_bound(values, delta, values.max())

    assert count_failures(twin, law, 5) > allowed_violations(600, 0.1)


def test_no_values_give_the_maximum():
    assert dirichlet_bound([], maximum=7) == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 1.5],), "above maximum"),
        (([0.5, np.nan],), "values must be"),
        (([[0.5]],), "must be a vector"),
        (([0.5], 0), "delta must be"),
        (([0.5], 0.1, np.inf), "maximum must be"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        dirichlet_bound(*arguments)
