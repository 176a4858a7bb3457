import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from skpacbayes import (
    GibbsLinearClassifier,
    PACBayesMLPClassifier,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
)
from skpacbayes._utils.scaling import fit_scaling

ROWS = np.arange(0, 60, 2)


@pytest.fixture
def X():
    X = np.random.default_rng(0).standard_normal((60, 5))
    X[:, 1] = X[:, 1] > 0.5
    X[ROWS, 3] = 0.1  # constant on the prior rows alone
    return X


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csr_array])
def test_standardises_by_the_given_rows_and_drops_their_constants(X, container):
    scaling = fit_scaling(container(X), ROWS)
    kept = X[:, [0, 1, 2, 4]]
    expected = (kept - kept[ROWS].mean(axis=0)) / kept[ROWS].std(axis=0)
    assert_allclose(scaling.transform(container(X)), expected)
    assert_allclose(scaling.span, np.ptp(kept[ROWS], axis=0))


@pytest.mark.parametrize(("unit", "offset"), [(1e8, 0), (1e-100, 0), (1, 1e8)])
def test_ignores_units_and_offsets(X, unit, offset):
    moved = X * unit + offset
    expected = fit_scaling(X, ROWS).transform(X)
    assert_allclose(fit_scaling(moved, ROWS).transform(moved), expected, atol=1e-6)


def test_linear_models_return_to_the_users_units(X):
    scaling = fit_scaling(X, ROWS)
    slopes = np.arange(4.0)
    coef, intercept = scaling.to_user_units(slopes, 2.0, 5)
    assert_allclose(X @ coef + intercept, scaling.transform(X) @ slopes + 2)


def with_total(whole=1.0, dtype=np.float64):
    """Return features that end in a total of shares, the same from a file, and y."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2)).astype(dtype)
    shares = (whole * rng.dirichlet(np.ones(5), 300)).astype(dtype)
    y = X[:, 0] + 0.3 * rng.standard_normal(300) > 0
    return np.c_[X, shares.sum(axis=1)], np.c_[X, shares.round(4).sum(axis=1)], y


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("whole", [1.0, 100.0])
@pytest.mark.parametrize(
    "estimator",
    [
        GibbsLinearClassifier,
        VariationalLinearClassifier,
        SparseExponentialWeightsRegressor,
    ],
)
def test_rounding_gets_no_weight(estimator, whole, dtype, container):
    X, _, y = with_total(whole, dtype)
    model = estimator(random_state=0).fit(container(X), y.astype(int))
    assert np.all(model.coef_[..., -1] == 0)


@pytest.mark.parametrize(
    "scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]
)
def test_rounding_gets_no_weight_after_a_scaler(scaler):
    X, _, y = with_total()
    model = make_pipeline(scaler(), VariationalLinearClassifier(random_state=0))
    assert np.all(model.fit(X, y)[-1].coef_[..., -1] == 0)


@pytest.mark.parametrize("prior_fraction", [0.0, 0.5])
@pytest.mark.parametrize("centre", [0.0, 1.0])
def test_rounding_does_not_sway_the_network(centre, prior_fraction):
    X, from_file, y = with_total()
    model = PACBayesMLPClassifier(prior_fraction=prior_fraction, random_state=0)
    model.fit(X - centre, y)
    changed = model.predict(X - centre) != model.predict(from_file - centre)
    assert changed.mean() < 0.01


@pytest.mark.parametrize(
    ("unit", "offset"),
    [(1e-19, 0), (1, 1e7), (1, 1e9), (0.5, 5e6), (1, 1e15), (1e6, 1.7e18), (1e-9, 1)],
)
def test_tiny_units_and_large_offsets_are_not_rounding(unit, offset):
    y = np.random.default_rng(0).integers(2, size=200)
    X = offset + unit * y[:, None].astype(float)
    assert VariationalLinearClassifier(random_state=0).fit(X, y).score(X, y) == 1


def test_rounding_is_judged_on_the_given_rows_alone():
    X = with_total()[0]
    X[1, -1] = 2.0
    assert fit_scaling(X, ROWS).columns.tolist() == [0, 1]


def test_a_rare_level_is_blown_up_less_by_its_range():
    X = np.eye(100)[:, :1]
    scaling = fit_scaling(X, np.arange(100))
    heights = [np.ptp(scaling.towards_range(w).transform(X)) for w in (0, 0.5, 1)]
    assert_allclose(heights, [1 / X.std(), X.std() ** -0.5, 1])
    assert_allclose(scaling.times(3).transform(X), 3 * scaling.transform(X))
    floored = [np.ptp(scaling.at_least(s).transform(X)) for s in (0.01, 0.5)]
    assert_allclose(floored, [1 / X.std(), 2])
