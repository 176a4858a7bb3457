"""Intervals that follow the prediction."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

from skpacbayes import (
    CertifiedRegressor,
    ExponentialWeightsRegressor,
    SparseExponentialWeightsRegressor,
)
from tests.worlds import allowed_violations

GRID = np.linspace(1, 10, 2000)[:, None]


def prices(n, seed, spread=lambda x: 0.3 * x):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 10, (n, 1))
    return X, X[:, 0] + spread(X[:, 0]) * rng.normal(size=n)


def covered(model, coverage):
    """Return the exact chance that each point of the grid is covered."""
    below = norm.cdf(model.predict_interval(GRID, coverage), GRID, 0.3 * GRID)
    return below[:, 1] - below[:, 0]


@pytest.mark.parametrize(
    "model",
    [
        CertifiedRegressor(LinearRegression()),
        SparseExponentialWeightsRegressor(),
        ExponentialWeightsRegressor(),
    ],
)
def test_the_dearest_fifth_is_covered_too(model):
    chances = covered(model.set_params(random_state=0).fit(*prices(5000, 0)), 0.9)
    assert chances.mean() >= 0.9
    assert min(fifth.mean() for fifth in np.split(chances, 5)) > 0.86


def test_scaled_intervals_keep_their_guarantee_and_at_a_far_higher_level_do_not():
    false = {0.2: 0, 0.9: 0}
    for seed in range(100):
        for delta in false:
            model = CertifiedRegressor(LinearRegression(), cv=2, delta=delta)
            model.set_params(random_state=seed).fit(*prices(1000, seed))
            false[delta] += covered(model, 0.8).mean() < 0.8
    assert false[0.2] <= allowed_violations(100, 0.1) < false[0.9]


def test_the_rows_that_count_do_not_shape_the_scale():
    X, y = prices(4000, 0)
    model = CertifiedRegressor(LinearRegression(), clip=9, random_state=0)

    def shape(y):
        radii = model.fit(X, y).predict_interval(GRID)[:, 1] - model.predict(GRID)
        return radii / radii[0]

    first, rows = shape(y), model.held_out_rows_
    dear = rows[X[rows, 0] > 5]
    y[dear] = 0.8 * y[dear] + 0.2 * model.predict(X[dear])  # the same fold still wins
    assert first[-1] > 2
    assert shape(y) == pytest.approx(first)


def test_even_errors_give_one_width():
    model = CertifiedRegressor(LinearRegression(), random_state=0)
    X, y = prices(3000, 0, np.ones_like)
    widths = np.diff(model.fit(X, y).predict_interval(GRID))
    assert widths == pytest.approx(2 * norm.ppf(0.95), rel=0.12)
    assert np.ptp(widths) < 1e-3


def test_intervals_stay_in_the_targets_range():
    X, y = prices(2000, 0, lambda x: 3 + 0 * x)
    model = CertifiedRegressor(LinearRegression(), random_state=0)
    assert model.fit(X, y).predict_interval(GRID).min() < 0
    assert model.fit(X, np.abs(y)).predict_interval(GRID).min() == 0
    model.set_params(target_range=(1, 10)).fit(X, y.clip(1, 10))
    assert np.percentile(model.predict_interval(GRID), [0, 100]).tolist() == [1, 10]
