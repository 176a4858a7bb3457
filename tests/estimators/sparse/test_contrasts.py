"""Targets that depend on a small difference of nearly dependent columns."""

import numpy as np
import pytest
from scipy import sparse

from skpacbayes import SparseExponentialWeightsRegressor

NOISE = 0.3
TALL, WIDE = (2000, 20), (200, 1000)


def pair(X, hidden, size):
    X[:, 1] = X[:, 0] + size * hidden[0]
    return hidden[0]


def opposite_pair_with_a_twin(X, hidden, size):
    X[:, 1], X[:, 2] = size * hidden[0] - X[:, 0], X[:, 0]
    return hidden[0]


def curvature(X, hidden, size):
    X[:, 1:3] = X[:, :1] + size * hidden[:2].T
    return (hidden[0] - 2 * hidden[1]) / 2


def total_less_parts(X, hidden, size):
    X[:, 2] = X[:, 0] + X[:, 1] + size * hidden[0]
    return hidden[0]


def three_pairs(X, hidden, size):
    X[:, 3:6] = X[:, :3] + size * hidden.T
    return hidden.sum(axis=0)


def pair_beside_larger_effects(X, hidden, size):
    return pair(X, hidden, size) / 2 + X[:, 5:10].sum(axis=1)


def pair_whose_level_matters_too(X, hidden, size):
    return pair(X, hidden, size) + 2 * X[:, 0]


def unused_pair(X, hidden, size):
    return 0 * pair(X, hidden, size)


def fit(plant, shape, gap, density=1.0, **parameters):
    """Return the model, and its error on new rows over that of the truth."""
    rng = np.random.default_rng(0)
    n_rows, n_features = shape
    X = rng.standard_normal((n_rows + 500, n_features))
    X *= rng.random(X.shape) < density
    hidden = rng.standard_normal((3, len(X))) * (X[:, 0] != 0) / np.sqrt(density)
    y = plant(X, hidden, np.sqrt(2 * gap)) + rng.normal(0, NOISE, len(X))
    X = X if density == 1 else sparse.csr_array(X)
    model = SparseExponentialWeightsRegressor(random_state=0, **parameters)
    model.fit(X[:n_rows], y[:n_rows])
    return model, np.mean((model.predict(X[n_rows:]) - y[n_rows:]) ** 2) / NOISE**2


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize(
    "plant",
    [
        pair,
        opposite_pair_with_a_twin,
        curvature,
        total_less_parts,
        three_pairs,
        pair_whose_level_matters_too,
        pair_beside_larger_effects,
    ],
)
def test_model_and_certificate_find_the_contrast(plant, gap, shape):
    model, error = fit(plant, shape, gap)
    assert error < 1.3
    assert np.count_nonzero(model.coef_) <= 9
    assert model.certificate_.bound < (1.4 if shape == TALL else 3) * NOISE**2


@pytest.mark.parametrize("shape", [TALL, (400, 1000), (400, 5000)])
def test_sparse_input(shape):
    model, error = fit(pair, shape, 1e-6, density=0.1)
    assert error < 1.3
    assert model.certificate_.bound < 3 * NOISE**2


@pytest.mark.parametrize("fixed", [{"lam": 1e4}, {"inclusion_probability": 0.1}])
def test_fixed_settings(fixed):
    assert fit(pair, TALL, 1e-6, **fixed)[1] < 1.3


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_a_pair_that_does_not_matter_is_left_out(shape):
    model, error = fit(unused_pair, shape, 1e-6)
    assert error < 1.2
    assert model.inclusion_probabilities_[:2].max() < 0.5
