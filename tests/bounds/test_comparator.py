import numpy as np
import pytest

from skpacbayes import bounds
from tests.exact import mp


def quadratic(q, p):
    return 2 * (q - p) ** 2


def catoni(q, p, rate=0.5):
    return -np.log1p(p * np.expm1(-rate)) - rate * q


@pytest.mark.parametrize("n", [1, 2, 10, 101])
def test_quadratic_moment_is_enclosed_at_the_fair_coin(n):
    terms = (
        mp.binomial(n, k) * mp.exp(n * quadratic(mp.mpf(k) / n, 0.5))
        for k in range(n + 1)
    )
    truth = mp.log(mp.fsum(terms) / 2**n)
    assert 0 <= bounds.comparator_log_moment(n, "quadratic") - truth < 1e-9


def test_a_peak_away_from_any_grid_is_found():
    # For D = q - 1.5 p, the moment is (1 + p (e - 1))^n exp(-1.5 n p).
    peak = 1 / mp.mpf(1.5) - 1 / (mp.e - 1)
    truth = 300 * (mp.log(1 + peak * (mp.e - 1)) - 1.5 * peak)
    assert (
        0 <= bounds.comparator_log_moment(300, lambda q, p: q - 1.5 * p) - truth < 1e-9
    )


def test_the_comparator_of_catoni_gives_his_bound():
    risks = np.array([0.0, 0.1, 0.5, 1.0])
    truth = np.minimum(bounds.catoni_2007_bound(risks, 2, 100, lam=50), 1)
    excess = bounds.comparator_bound(risks, 2, 100, comparator=catoni) - truth
    assert np.all((excess >= 0) & (excess < 1e-6))


def test_names_agree_with_functions():
    case = [[0.0], [0.3], [1.0]], [0.0, 2.0, np.inf], [10, 20, 10]
    np.testing.assert_allclose(
        bounds.comparator_bound(*case, comparator=quadratic),
        bounds.comparator_bound(*case, comparator="quadratic"),
    )
    assert np.array_equal(bounds.comparator_bound(*case), bounds.maurer_bound(*case))


def test_a_huge_sample_takes_the_moment_of_kl():
    assert bounds.comparator_log_moment(10**9, "quadratic") == np.log(
        bounds.maurer_xi(10**9)
    )
    with pytest.raises(ValueError, match="n must be at most"):
        bounds.comparator_log_moment(10**9, quadratic)


@pytest.mark.parametrize("comparator", ["cubic", 2, lambda q, p: np.log(q + p)])
def test_bad_comparators(comparator):
    with pytest.raises(ValueError, match="comparator must be"):
        bounds.comparator_bound(0.1, 1, 10, comparator=comparator)
