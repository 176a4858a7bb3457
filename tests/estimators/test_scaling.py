import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skpacbayes.estimators._scaling import fit_scaling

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
