"""The route of large tables, with its thresholds lowered."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from skpacbayes import ExponentialWeightsRegressor, PACBayesMajorityVote

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(2, 4000, 5))
MODELS = [
    PACBayesMajorityVote(n_estimators=12, random_state=0),
    ExponentialWeightsRegressor(n_estimators=12, random_state=0),
]


def smooth(X):
    return np.sin(X.sum(axis=1))


def steps(X):
    return (X[:, 0] > 0.3) * 2.0 - (np.abs(X[:, 1]) > 1) - 0.5


def targets(model, signal):
    return signal > 0 if is_classifier(model) else signal


@pytest.fixture(autouse=True)
def _low_thresholds(monkeypatch):
    monkeypatch.setattr("skpacbayes.vote._folds._MANY_UNITS", 1000)
    for name, value in ("LARGE", 1000), ("_TRIAL_ROWS", 500), ("_SKETCH_ROWS", 1000):
        monkeypatch.setattr(f"skpacbayes.vote._large_tables.{name}", value)
    monkeypatch.setattr("skpacbayes.vote._large_tables._KERNEL_ROWS", 1500)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("signal", [smooth, steps])
def test_one_smaller_split_counts_and_its_rows_teach_nothing(model, signal):
    y, weights = targets(model, signal(X)), 1 + np.arange(4000) % 2
    first = clone(model).fit(X, y, weights)
    assert first.score(NEW, targets(model, signal(NEW))) > 0.75
    assert (first.held_out_rows_.size, first.certificate_.level) == (500, 0.05)
    counts = np.isin(np.arange(4000), first.held_out_rows_)
    spoilt = np.where(counts[:, None], 99 * NEW, X), np.where(counts, y[::-1], y)
    second = clone(model).fit(*spoilt, np.where(counts, 99, weights))
    assert_array_equal(first.predict(NEW), second.predict(NEW))
    assert first.certificate_.loss == second.certificate_.loss


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_the_network_ignores_units_sparsity_and_constant_columns(n_classes):
    y = np.digitize(smooth(X), [0, 0.6][: n_classes - 1])
    table = np.where(X > 2.5, np.nan, X)
    other = sparse.csr_array(np.column_stack([np.ones(4000), 1e3 * table + 7]))
    first, second = (clone(MODELS[0]).fit(one, y) for one in (table, other))
    assert ("network" in first.families_) == (n_classes > 1)
    assert_allclose(first.predict_proba(table), second.predict_proba(other), atol=1e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", ["forest", "linear", "kernel"])
def test_any_family_can_go_on_alone_with_groups_and_folds(model, family):
    model = clone(model).set_params(families=[family], cv=3)
    model.fit(X, targets(model, X[:, 0]), groups=np.arange(4000) // 2)
    assert model.families_ == (family,)
    assert model.score(NEW, targets(model, NEW[:, 0])) > 0.9
    assert (model.certificate_.n, model.certificate_.level) == (667, 0.05)
