"""The vote's twin for numbers: what it learns from, and what it pays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1

from skpacbayes import ExponentialWeightsRegressor, PACBayesMajorityVote
from skpacbayes.vote import _folds

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")
X, y = make_friedman1(400, 7, noise=1.0, random_state=0)
NEW, TRUTH = make_friedman1(1000, 7, random_state=1)


def regressor(**parameters):
    return ExponentialWeightsRegressor(n_estimators=16, random_state=0, **parameters)


@pytest.mark.parametrize(("n_idle", "group_size"), [(0, 1), (200, 4)])
def test_given_the_fold_the_model_and_cap_ignore_its_rows(
    monkeypatch, n_idle, group_size
):
    monkeypatch.setattr(_folds, "easiest", lambda folds, _: folds[1])
    rng, groups = np.random.default_rng(0), np.arange(400) // group_size
    table, weights = np.column_stack([X, rng.random((400, n_idle))]), rng.random(400)
    first = regressor(families=FAMILIES, lam=1).fit(table, y, weights, groups=groups)
    counts = np.isin(groups, groups[first.held_out_rows_])
    spoilt = np.where(counts[:, None], rng.normal(50, 99, table.shape), table)
    scrambled = np.where(counts, rng.normal(1e3, 1e3, 400), y)
    second = regressor(families=FAMILIES, lam=1)
    second.fit(spoilt, scrambled, np.where(counts, 1e3, weights), groups=groups)
    assert first.families_ == FAMILIES
    assert_array_equal(first.predict(table), second.predict(table))
    assert first.certificate_.loss == second.certificate_.loss


def test_the_bound_is_on_predict_at_its_folds_share():
    model = regressor(target_range=(10, 20)).fit(X, y)
    rows, certificate = model.held_out_rows_, model.certificate_
    found = model.predict(X[rows])
    assert (found.min(), found.max()) == (10, 20)
    risk = np.mean((found - y[rows].clip(10, 20)) ** 2)
    assert_allclose([certificate.empirical_risk, certificate.level], [risk, 0.05 / 4])


@pytest.mark.parametrize(("factor", "shift"), [(1e-30, 0), (1e40, 0), (3, 1e4)])
def test_units_of_y_change_nothing(factor, shift):
    first = regressor().fit(X, y.round())
    second = regressor().fit(X, factor * y.round() + shift)
    assert_allclose((second.predict(NEW) - shift) / factor, first.predict(NEW), 1e-5)
    bounds = second.certificate_.bound / factor**2, first.certificate_.bound
    assert_allclose(*bounds, 1e-5)


def test_scalers_sparsity_and_constant_columns_change_nothing():
    table = np.where(X < 0.05, np.nan, X.round(2))
    other = sparse.csr_array(np.column_stack([np.zeros(400), 1e3 * table - 500]))
    expected = regressor(lam=1).fit(table, y).predict(table)
    assert_allclose(regressor(lam=1).fit(other, y).predict(other), expected, 1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_alone_from_the_rows_that_weigh(family):
    is_spoilt = np.arange(400) % 4 == 0
    model = regressor(families=[family]).fit(X, y + 20 * is_spoilt, 1.001 - is_spoilt)
    assert model.families_ == (family,)
    assert np.mean((model.predict(NEW) - TRUTH) ** 2) < 0.35 * TRUTH.var()
    assert_allclose(model.estimators_[0].predict(NEW), model.predict(NEW))
    assert model.feature_importances_[5:].sum() < 0.15


def test_the_posterior_beats_equal_weights():
    flat, usual = (regressor(lam=lam).fit(X, y) for lam in (0, "auto"))
    assert_allclose(flat.weights_, [0.25] * 4)
    assert usual.score(NEW, TRUTH) > max(flat.score(NEW, TRUTH), 0.9)


@pytest.mark.filterwarnings("ignore::skpacbayes.CertificateWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_rows", [1, 2, 3, 16])
def test_few_rows_and_constant_targets_raise_no_numpy_warning(n_rows):
    for model in regressor(), PACBayesMajorityVote(n_estimators=5, random_state=0):
        assert_array_equal(model.fit(X[:n_rows], [7] * n_rows).predict(NEW), 7)
        for table in X[:n_rows], np.ones((n_rows, 7)):
            assert np.isfinite(model.fit(table, y[:n_rows] > 14).predict(NEW)).all()
            assert np.isfinite(model.feature_importances_).all()
