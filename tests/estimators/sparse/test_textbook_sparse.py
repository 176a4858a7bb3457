"""With its three settings given, the posterior is the lecture's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import truncnorm

from skpacbayes import SparseExponentialWeightsRegressor


@pytest.mark.parametrize("outlier", [0.0, 12.0])
def test_posterior_matches_quadrature(outlier):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 2))
    y = 0.3 * X[:, 0] + rng.standard_normal(150)
    y[0] += outlier
    X[1, 1] += 5 * outlier
    model = SparseExponentialWeightsRegressor(
        lam=75.0, inclusion_probability=0.3, slab_width=1.0, n_sweeps=5000
    )
    model.set_params(random_state=0).fit(X, y)

    Z, target = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    values = np.append(0.0, (np.arange(100) + 0.5) / 100 - 0.5)
    points = np.stack(np.meshgrid(values, values), axis=-1).reshape(-1, 2)
    masses = np.where(points == 0, 0.7, 0.3 / 100).prod(axis=1)
    masses *= np.exp(-75 * np.mean((points @ Z.T - target) ** 2, axis=1))
    masses /= masses.sum()
    assert_allclose(model.inclusion_probabilities_, masses @ (points != 0), atol=0.005)
    found = model.posterior_mean_ * X.std(axis=0) / y.std()
    assert_allclose(found, masses @ points, atol=0.004)


@pytest.mark.parametrize("noise", [1.0, 0.05, 1e-3, 1e-9])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_slab_that_misses_the_peak_gives_a_truncated_normal(noise, sign):
    x, std = np.linspace(-1, 1, 50), np.sqrt(noise / 50)
    model = SparseExponentialWeightsRegressor(
        lam=25 / noise, inclusion_probability=0.5, slab_width=1.2, n_sweeps=1000
    )
    model.set_params(random_state=0).fit(x[:, None], sign * x)
    gap = (
        0.6 - truncnorm.mean(-1.6 / std, -0.4 / std, 1, std)
        if noise > 1e-6
        else std**2 / 0.4
    )
    assert 0.6 - sign * model.posterior_mean_[0] == pytest.approx(gap, rel=0.07)
