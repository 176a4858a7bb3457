"""Lists of features, intervals for coefficients, and priors for single features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skpacbayes import SparseExponentialWeightsRegressor
from tests.worlds import RegressionWorld


def regressor(**parameters):
    return SparseExponentialWeightsRegressor(random_state=0, **parameters)


def test_false_discoveries_and_intervals_match_their_rates():
    rates, found, covered = [], [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((120, 100)) + rng.standard_normal((120, 1))
        coef = np.where(np.arange(100) < 6, rng.normal(0, 0.7, 100), 0.0)
        model = regressor(hold_out=False).fit(X, X @ coef + rng.standard_normal(120))
        chosen = model.get_support(indices=True, fdr=0.2)
        rates.append(np.sum(chosen >= 6) / max(chosen.size, 1))
        found.append(np.sum(chosen < 6))
        low, high = model.credible_intervals(0.8)[chosen].T
        covered.extend((low <= coef[chosen]) & (coef[chosen] <= high))
    assert np.mean(rates) < 0.2
    assert np.mean(found) > 3
    assert np.mean(covered) == pytest.approx(0.8, abs=0.12)


def test_pure_noise_selects_nothing():
    X, y = RegressionWorld(500, signal=0).sample(70, 0)
    model = regressor(n_sweeps=2000).fit(X, y)
    assert not model.get_support().any()
    prior = model.prior_inclusion_probabilities_
    assert np.ptp(prior) == 0
    assert prior[0] == pytest.approx(model.inclusion_probabilities_.mean(), rel=0.3)


def test_sure_and_forced_features_carry_no_others_along():
    model = regressor().fit(*RegressionWorld(6).sample(60, 0))
    model.inclusion_probabilities_ = np.array([0.6, 1.0, 1.0, 0.95, 0.4, 0.7])
    model.prior_inclusion_probabilities_ = np.array([0.1, 1.0, 0.1, 0.1, 0.1, 0.1])
    for fdr, expected in [(0.01, [1, 2]), (0.1, [1, 2, 3]), (0.4, [0, 1, 2, 3, 5])]:
        assert model.get_support(indices=True, fdr=fdr).tolist() == expected


@pytest.mark.parametrize("hold_out", [True, False])
def test_a_forced_feature_is_in_the_model(hold_out):
    X, y = RegressionWorld(20).sample(200, 0)
    frame = pd.DataFrame(X).add_prefix("x")
    as_list = ["auto"] * 20
    as_list[7], as_list[9] = 1, 1e-3
    models = [
        regressor(inclusion_probability=stated, hold_out=hold_out, max_features=4).fit(
            frame, y
        )
        for stated in ({"x7": 1, "x9": 1e-3}, {7: 1.0, 9: 1e-3}, as_list)
    ]
    for model in models:
        assert_array_equal(model.coef_, models[0].coef_)
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2, 7]
    assert model.get_support(indices=True).tolist() == [0, 1, 2, 7]
    assert_allclose(model.prior_inclusion_probabilities_[[7, 9]], [1, 1e-3])
    assert model.inclusion_probabilities_[7] == 1
    assert model.inclusion_probabilities_[9] < 1e-3


def test_an_array_of_equal_chances_is_one_number():
    X, y = RegressionWorld(20).sample(100, 0)
    one, each = (
        regressor(inclusion_probability=p).fit(X, y) for p in (0.2, np.full(20, 0.2))
    )
    assert_array_equal(one.coef_, each.coef_)


def test_bad_requests_are_refused():
    with pytest.raises(NotFittedError):
        regressor().get_support()
    model = regressor().fit(*RegressionWorld().sample(100, 0))
    with pytest.raises(ValueError, match="fdr"):
        model.get_support(fdr=1)
    with pytest.raises(ValueError, match="indices"):
        model.get_support(0.1)
    with pytest.raises(ValueError, match="n_chains"):
        model.credible_intervals(0.999)
