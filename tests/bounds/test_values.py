"""Each bound against its formula in high precision, and against the other bounds."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from skpacbayes import bounds
from skpacbayes.divergences import kl_discrete
from tests import exact
from tests.exact import assert_close, deltas, kl_inverse, mp, nats, rates, seeded, sizes


@pytest.mark.parametrize(
    "case", [(0.1, 5, 1000, 0.05), (0, 0, 2, 0.5), (0.02, 1e6, 10**9, 1e-310)]
)
def test_formulas(case):
    r, kl, n, delta = map(mp.mpf, case)
    plain, full = kl - mp.log(delta), kl + mp.log(2 * mp.sqrt(n) / delta)
    linear = r + plain / 250 + 250 / (8 * n)
    listed = kl + mp.log(9 * mp.pi**2 * n / (6 * delta))
    for value, truth in [
        (bounds.mcallester_bound(*case), r + mp.sqrt(full / (2 * n))),
        (bounds.mcallester_lambda_bound(*case, 250), r + full / 250 + 250 / (8 * n)),
        (bounds.catoni_bound(*case, 250), linear),
        (bounds.catoni_derandomised_bound(*case, 250), linear),
        (
            bounds.catoni_2007_bound(*case, 250),
            mp.expm1(-(250 * r + plain) / n) / mp.expm1(-250 / n),
        ),
        (bounds.seeger_bound(*case), kl_inverse(r, full / n)),
        (bounds.disintegrated_kl_bound(*case), kl_inverse(r, full / n)),
        (bounds.occam_bound(*case), kl_inverse(r, plain / n)),
        (
            bounds.monte_carlo_risk_bound(case[0], *case[2:]),
            kl_inverse(r, (plain - kl) / n),
        ),
        (bounds.dziugaite_roy_bound(*case, 3), kl_inverse(r, listed / (n - 1))),
        (
            bounds.tolstikhin_seldin_bound(*case),
            r + mp.sqrt(2 * r * full / n) + 2 * full / n,
        ),
        (bounds.thiemann_bound(*case, 0.5), (r + 2 * full / n) / 0.75),
        (bounds.first_order_bound(*case), 2 * kl_inverse(r, full / n)),
        (bounds.tandem_bound(*case), 4 * kl_inverse(r, (full + kl) / n)),
    ]:
        assert_close(value, truth)


def test_maurer():
    budget = (5 + mp.log(exact.xi(100) / 0.05)) / 100
    assert_close(bounds.maurer_bound(0.1, 5, 100), kl_inverse(0.1, budget))


@pytest.mark.parametrize("n", [1, 2, 3, 7, 8, 150, 9999, 10_000])
def test_xi_errs_upward_and_only_just(n):
    assert 0 <= bounds.maurer_xi(n) / exact.xi(n) - 1 < 1e-12


def test_xi_of_a_table_of_small_and_large_n():
    sizes = [[10**6, 3, 1], [3, 10_000, 9999]]
    one_by_one = [[bounds.maurer_xi(n) for n in row] for row in sizes]
    np.testing.assert_allclose(bounds.maurer_xi(sizes), one_by_one, 1e-15)


@pytest.mark.parametrize("n", [10**9, 10**18, 1e308])
def test_xi_of_huge_n(n):
    root = mp.sqrt(mp.pi * n / 2)
    assert_close(bounds.maurer_xi(n), root + mp.mpf(2) / 3 + root / 12 / n, 1e-13)


@pytest.mark.parametrize(
    ("dimension", "growth"), [(0, 0), (10, 10 * mp.log(20 * mp.e)), (201, 200 * mp.ln2)]
)
def test_vc(dimension, growth):
    truth = 0.1 + mp.sqrt(8 * (growth + mp.log(80)) / 100)
    assert_close(bounds.vc_bound(0.1, dimension, 100), truth)


@pytest.mark.parametrize(("v", "kl", "n"), [(0.01, 5, 1000), (0.25, 0, 500), (0, 9, 2)])
def test_empirical_bernstein(v, kl, n):
    level, e2, c1, c2 = mp.log(40), mp.e - 2, 1.05, 2
    grid1 = max(1, mp.ceil(mp.log(e2 * n / (4 * level), c1) / 2) + 1)
    grid2 = max(1, mp.ceil(mp.log((mp.sqrt((n - 1) / level + 1) + 1) / 2, c2)))
    a1, a2 = (kl + level + mp.log(grid1)) / n, (kl + level + mp.log(grid2)) / (n - 1)
    variance = min(0.25, v + (1 + c2) * mp.sqrt(v * a2 / 2) + 2 * c2 * a2)
    slack = (1 + c1) * mp.sqrt(e2 * variance * a1) if a1 <= e2 * variance else 2 * a1
    value = bounds.empirical_bernstein_bound(0.5, v, kl, n, c1=c1, c2=c2)
    assert_close(value, 0.5 + slack)


def test_split_kl():
    budget = (5 + mp.log(4 * 30 / 0.05)) / 900
    truth = 1 + 2 * kl_inverse(0.05, budget) - 4 * kl_inverse(0.2, budget, end=0)
    assert_close(bounds.split_kl_bound(0.1, 0.8, 5, 900, mu=1, low=-3, high=3), truth)
    assert_close(bounds.split_kl_bound(0.1, 0, 5, 900, mu=0), kl_inverse(0.1, budget))


def test_c_bound():
    g = kl_inverse(0.2, (1 + mp.log(4 * 100 / 0.05)) / 10_000)
    d = kl_inverse(0.25, (2 + mp.log(4 * 50 / 0.05)) / 2500, end=0)
    truth = 1 - (1 - 2 * g) ** 2 / (1 - 2 * d)
    assert_close(bounds.c_bound(0.2, 0.25, 1, 10_000, 2500), truth)


@pytest.mark.parametrize(("risk", "disagreement"), [(0.7, 0.3), (0.1, 0.4), (0.4, 0.9)])
def test_c_bound_is_trivial_for_bad_or_impossible_voters(risk, disagreement):
    assert bounds.c_bound(risk, disagreement, 0, 10**6, 10**6) == 1


def test_a_very_unlikely_draw_gets_no_negative_budget():
    assert bounds.disintegrated_kl_bound(0.5, -40, 1000) == 0.5


@pytest.mark.parametrize(
    ("risk", "kl", "printed"),
    [
        (0.028, 5144, 0.161),
        (0.027, 5791, 0.170),
        (0.028, 6534, 0.186),
        (0.029, 8558, 0.223),
    ],
    ids=["T-600", "T-300^2", "T-600^2", "T-1200^2"],
)
def test_table_of_dziugaite_and_roy(risk, kl, printed):
    # The table rounds the risk and the bound to three decimals, and omits the index.
    risks = risk + np.array([-5e-4, 5e-4])
    low, high = bounds.dziugaite_roy_bound(risks, kl, 55_000, 0.025, grid_index=370)
    assert low - 5e-4 <= printed <= high + 5e-4


@seeded
@given(rates, nats, sizes, deltas, st.floats(0.01, 1.99))
def test_order(r, kl, n, delta, lam):
    case = r, kl, n, delta
    thiemann = bounds.thiemann_bound(*case, bounds.thiemann_lambda(*case))
    seeger, mcallester = bounds.seeger_bound(*case), bounds.mcallester_bound(*case)
    for chain in [
        (r, bounds.occam_bound(*case), bounds.maurer_bound(*case), seeger, thiemann),
        (thiemann, bounds.tolstikhin_seldin_bound(*case)),
        (thiemann, bounds.thiemann_bound(*case, lam)),
        (seeger, mcallester, bounds.mcallester_lambda_bound(*case, n * lam)),
        (bounds.occam_bound(*case), bounds.catoni_2007_bound(*case, n * lam)),
    ]:
        assert np.all(np.diff(chain) >= -1e-12 * chain[-1])
    best = bounds.mcallester_lambda(kl, n, delta)
    assert_close(bounds.mcallester_lambda_bound(*case, best), mcallester)


@pytest.mark.parametrize(
    "name", ["maurer", "seeger", "mcallester", "tolstikhin_seldin", "occam", "tandem"]
)
@seeded
@given(rates, nats, sizes, deltas)
def test_monotone_in_every_argument(name, r, kl, n, delta):
    bound = getattr(bounds, f"{name}_bound")
    floor = bound(r, kl, n + 1, delta) * (1 - 1e-12)
    assert bound((r + 1) / 2, kl, n + 1, delta) >= floor
    assert bound(r, kl + 1, n + 1, delta) >= floor
    assert bound(r, kl, n + 1, delta / 2) >= floor
    assert bound(r, kl, n, delta) >= floor


@seeded
@given(st.integers(0, 3000), sizes, deltas)
@example(0, 1, 0.5)
@example(1, 1, 5e-324)
@example(3, 10**15, 1e-300)
@example(19, 20, 0.05)
@example(10**6, 10**9, 1e-300)
@example(10**12, 3, 0.05)
def test_binomial_tail_rounds_upward_and_only_just(n_errors, n_right, delta):
    n = n_errors + n_right
    bound = bounds.binomial_tail_bound(n_errors, n, delta)
    assert exact.binomial_cdf(n_errors, n, bound) <= delta
    assert exact.binomial_cdf(n_errors, n, bound * (1 - 1e-10)) >= delta


def test_binomial_tail_of_all_errors_and_of_more_terms_than_it_sums():
    assert bounds.binomial_tail_bound(7, 7) == 1
    n = 10**14
    deviations = (bounds.binomial_tail_bound(n // 2, n) - 0.5) * 2 * n**0.5
    assert 1.6448 < deviations < 2.448  # between the normal quantile and Chernoff's


@pytest.mark.parametrize("lam", [1e-12, 1.0, 50.0, 1e18])
def test_gibbs_posterior_and_its_constant(lam):
    risks, prior = [0.0, 0.25, 0.25, 0.75], [0.0, 0.125, 0.375, 0.5]
    weights = [
        mass * mp.exp(-lam * mp.mpf(r)) for r, mass in zip(risks, prior, strict=True)
    ]
    posterior = bounds.gibbs_posterior(risks, prior, lam)
    np.testing.assert_allclose(posterior, [float(w / sum(weights)) for w in weights])
    log_z = bounds.log_partition(risks, prior, lam)
    assert_close(log_z, mp.log(sum(weights)))
    terms = posterior @ risks, kl_discrete(posterior, prior)
    assert_close(
        bounds.log_partition_bound(log_z, 100, lam=lam),
        bounds.mcallester_lambda_bound(*terms, 100, lam=lam),
    )
