import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from skpacbayes import VariationalLinearClassifier
from skpacbayes._utils.scaling import fit_scaling
from skpacbayes.divergences import kl_gaussian
from skpacbayes.linear._features import (
    Design,
    balance,
    fourier_features,
    landmark_features,
)
from skpacbayes.linear._logistic import fit_logistic
from tests.worlds import ClassificationWorld

DATA_FREE = VariationalLinearClassifier(prior_fraction=0, max_iter=5, random_state=0)


def with_ones(X):
    return Design.of(np.column_stack([X, np.ones(len(X))]))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.integers(1, 6), st.integers(0, 1000))
def test_a_sparse_design_acts_as_its_dense_matrix(n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, n_columns)).round()
    offset, weights = rng.normal(size=n_columns), rng.normal(size=(3, n_columns))
    slopes = rng.random((3, n_rows))
    design, dense = Design(sparse.csr_array(values), offset), values - offset
    for found, expected in [
        (design.dot(weights), weights @ dense.T),
        (design.transpose_dot(slopes), slopes @ dense),
        (design.gram(slopes[0]), dense.T * slopes[0] @ dense),
        (design.squared().dense(), dense**2),
        (design.squared_norms(), np.sum(dense**2, axis=1)),
        (design.scaled(weights[0]).dense(), dense * weights[0]),
    ]:
        assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_rows", [300, 3000])
@pytest.mark.parametrize("first_weight", [1.0, 3.0])
def test_the_centre_is_a_ridge_logistic_regression(
    first_weight, n_rows, n_classes, full
):
    X, y = ClassificationWorld(n_classes=n_classes).sample(n_rows, 0)
    weights = np.append(first_weight, np.ones(n_classes - 1))
    fit = fit_logistic(
        with_ones(X), y, weights[y], n_classes if n_classes > 2 else 1, full
    )
    peer = LogisticRegression(C=1 / fit.ridge, tol=1e-8).fit(X, y, weights[y])
    scores = fit.weights @ with_ones(X).values.T
    chances = expit(scores) if n_classes == 2 else softmax(scores, axis=0)
    assert_allclose(chances[-1], peer.predict_proba(X)[:, -1], atol=0.01)


@pytest.mark.parametrize("spread", [0.1, 0.5])
def test_the_evidence_finds_the_spread_of_the_true_weights(spread):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(4000, 60)), spread * rng.normal(size=60)
    y = (X @ weights + rng.logistic(size=4000) > 0).astype(int)
    ridge = fit_logistic(with_ones(X), y, np.ones(4000), 1, True).ridge
    assert ridge == pytest.approx(1 / np.mean(weights**2), rel=0.3)


@pytest.mark.parametrize("unit", [1.0, 4.0**-5, 4.0**13, 4.0**330])
def test_a_data_free_prior_is_isotropic_in_a_paid_unit(unit):
    X, y = ClassificationWorld().sample(80, 0)
    model = clone(DATA_FREE).fit(unit * X, y)
    units = np.array([*[unit] * 5, 1])
    mean, root = (
        units * model.posterior_mean_[0],
        units[:, None] * model.posterior_root_,
    )
    kl = kl_gaussian(mean, root @ root.T, np.zeros(6), np.eye(6))
    assert model.gibbs_certificate_.complexity == pytest.approx(kl, rel=1e-10)
    assert kl > 1


def test_the_payments_for_all_units_add_up_to_at_most_one():
    X, y = ClassificationWorld().sample(20, 0)
    models = (clone(DATA_FREE).fit(4.0**power * X, y) for power in range(-40, 41))
    assert 0.95 < sum(model.certificate_.level for model in models) / 0.05 <= 1


def test_kernel_features_reproduce_the_kernel():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(20, 3)), np.arange(20)
    scaling = balance(fit_scaling(X, rows))
    exact = landmark_features(X, scaling, 0.7).design(X, rows).dense()[:, :-1]
    assert_allclose(
        exact @ exact.T, rbf_kernel(X / scaling.scale, gamma=0.7), atol=1e-4
    )
    directions, phases = rng.normal(size=(3, 1500)), rng.uniform(0, 2 * np.pi, 1500)
    rough = fourier_features(directions, phases, 2.0).design(X, rows).dense()[:, :-1]
    assert_allclose(rough @ rough.T, rbf_kernel(X, gamma=1 / 8), atol=0.1)
