"""The claim that rows are new, against what a fit remembers. Targets are noise."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import CertificateWarning, CertifiedClassifier, certify

MEMORY = CertifiedClassifier(KNeighborsClassifier(1), cv=3, random_state=0)
AROUND = {
    "alone": lambda model: model,
    "scaled": lambda model: make_pipeline(StandardScaler(), model),
    "searched": lambda model: GridSearchCV(model, {"cv": [2]}, cv=2),
}


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 4)), rng.choice(["no", "yes"], n)


def by_report(model, X, y, **options):
    """Return the proved error, or the reason why there is none."""
    entry = certify(model, X, y, "accuracy", new_rows=True, **options)["accuracy"]
    return 1 - entry.lower if entry.valid else entry.reason


def by_wrapper(model, X, y, **options):
    wrapper = CertifiedClassifier(FrozenEstimator(model), prefit=True)
    certificate = wrapper.fit(X, y, **options).certificate_
    return certificate.bound if certificate.valid else certificate.reason


both_ways = pytest.mark.parametrize("prove", [by_report, by_wrapper])
pytestmark = pytest.mark.filterwarnings("ignore::skpacbayes.CertificateWarning")


@both_ways
@pytest.mark.parametrize("around", AROUND)
@pytest.mark.parametrize("rows", [slice(300), slice(None, None, -1), slice(950, 1300)])
def test_rows_of_the_fit_are_refused(prove, around, rows):
    X, y = noise(1300)
    model = AROUND[around](clone(MEMORY)).fit(X[:1000], y[:1000])
    with pytest.raises(ValueError, match="not new_rows"):
        prove(pickle.loads(pickle.dumps(model)), X[rows], y[rows])
    assert prove(model, X[1000:], y[1000:]) > 0.5


def test_a_rival_and_a_finished_model_inside_a_wrapper_remember_too():
    X, y = noise(900)
    model = clone(MEMORY).fit(X[:300], y[:300])
    outer = CertifiedClassifier(model, prefit=True).fit(X[300:600], y[300:600])
    with pytest.raises(ValueError, match="not new_rows"):
        by_report(outer, X[:200], y[:200])
    with pytest.raises(ValueError, match="not new_rows"):
        by_report(DummyClassifier().fit(X, y), X[:200], y[:200], versus=model)


def test_the_sketch_of_a_large_fit_is_small_and_finds_a_part():
    X, y = noise(60_000)
    model = CertifiedClassifier(DummyClassifier(), cv=2, random_state=0).fit(X, y)
    assert len(pickle.dumps(model)) < 60_000
    with pytest.raises(ValueError, match="not new_rows"):
        by_report(model, X[:300], y[:300])


@both_ways
def test_a_few_rows_of_the_fit_do_not_count(prove):
    X, y = noise(130)
    model = CertifiedClassifier(KNeighborsClassifier(1), cv=20).fit(X[:100], y[:100])
    assert prove(model, X[88:], y[88:]) == pytest.approx(prove(model, X[100:], y[100:]))


@given(st.integers(2, 40), st.integers(50, 3000), st.integers(0, 999))
def test_rows_that_repeat_by_chance_are_new(n_levels, n_rows, seed):
    rng = np.random.default_rng(seed)
    X, y = (
        rng.integers(n_levels, size=(2 * n_rows, 2)),
        rng.integers(2, size=2 * n_rows),
    )
    model = CertifiedClassifier(DummyClassifier(), cv=2).fit(X[:n_rows], y[:n_rows])
    assert by_report(model, X[n_rows:], y[n_rows:]) < 0.8


@both_ways
def test_new_rows_of_repeated_subjects_need_their_groups(prove):
    groups = np.repeat(np.arange(60), 10)
    (X, y), (X_new, y_new) = noise(600), noise(600, 1)
    ours = clone(MEMORY).fit(X, y, groups=groups)
    search = GridSearchCV(DummyClassifier(), {}, cv=GroupKFold(2))
    for model in (ours, search.fit(X, y, groups=groups)):
        assert "groups" in prove(model, X_new, y_new)
        assert prove(model, X_new, y_new, groups=groups) > 0.5
    assert prove(clone(MEMORY).fit(X, y, groups=np.arange(600)), X_new, y_new) > 0.5


@both_ways
@pytest.mark.parametrize("keyed", [False, True])
def test_a_split_of_a_table_with_copies(prove, keyed):
    X, y = noise(3000)
    rows = np.random.default_rng(0).integers(3000, size=7000)
    keys = np.random.default_rng(1).permutation(10**9 // 7000 * np.arange(7000) ** 2)
    table = np.c_[X[rows], keys] if keyed else X[rows]
    A, B, a, b = train_test_split(table, y[rows], random_state=0)
    tree = DecisionTreeClassifier(max_features=4 if keyed else None, random_state=0)
    model = CertifiedClassifier(tree, random_state=0).fit(A, a)
    assert prove(model, B, b) > 0.5 > prove(model.estimator_, B, b)


@both_ways
def test_oversampling_the_training_rows_alone_costs_nothing(prove):
    (X, y), new = noise(400), noise(500, 1)
    model = clone(MEMORY).fit(np.r_[X, X[:200]], np.r_[y, y[:200]])
    assert model.certificate_.copied_share
    assert prove(model, *new) == prove(model.estimator_, *new)


@both_ways
@pytest.mark.parametrize("around", ["alone", "scaled"])
def test_a_split_of_a_sorted_file_with_its_row_number(prove, around):
    X, y = noise(400)
    table = np.c_[np.arange(400), X]
    A, B, a, b = train_test_split(table, np.sort(y), test_size=20, random_state=0)
    model = AROUND[around](clone(MEMORY)).fit(A, a)
    assert "row number" in prove(model, B, b)


def test_a_withheld_report_warns():
    X, y = noise(200)
    model = clone(MEMORY).fit(X, y, groups=np.arange(200) // 2)
    with pytest.warns(CertificateWarning, match="repeated subjects"):
        certify(model, *noise(50, 1), new_rows=True)
