"""In a file that is sorted by its target, a row's number gives the target away."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import CertifiedClassifier, GibbsThresholdClassifier
from tests.catalogue import ESTIMATORS, OWN_MODELS, name_of

N_ROWS = 400
RNG = np.random.default_rng(3)
NOISE, SORTED = RNG.standard_normal((N_ROWS, 3)), np.sort(RNG.standard_normal(N_ROWS))
Y = SORTED > 0
STUMP = GibbsThresholdClassifier(random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
NUMBERINGS = {
    "from 1": np.arange(1, N_ROWS + 1),
    "downward": 90_000 - np.arange(N_ROWS),
    "in tens": 10 * np.arange(N_ROWS) + 3,
    "with gaps": np.sort(RNG.choice(2 * N_ROWS, N_ROWS, replace=False)),
    "seconds of each day": 1.7e9 + 86_400 * np.arange(N_ROWS),
}
ARROW = pytest.param(
    pa.table,
    marks=pytest.mark.skipif(
        sklearn.__version__.startswith("1.6"), reason="It cannot index Arrow tables."
    ),
)
NUMBERED = np.insert(NOISE, 2, NUMBERINGS["from 1"], axis=1)


def target_for(estimator):
    return Y if is_classifier(estimator) else SORTED


def assert_blames(certificate, column):
    assert not certificate.valid
    assert f"Column {column!r} looks like a row number" in certificate.reason


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_every_estimator_withholds_and_names_the_column(estimator):
    model = clone(estimator).fit(NUMBERED, target_for(estimator))
    assert_blames(model.certificate_, 2)
    for certificate in getattr(model, "class_certificates_", {}).values():
        assert_blames(certificate, 2)
    assert_blames(getattr(model, "gibbs_certificate_", model.certificate_), 2)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_any_numbering_in_any_order_would_give_a_false_bound(numbering, shuffled):
    rows = np.random.default_rng(0).permutation(N_ROWS) if shuffled else slice(None)
    X = np.column_stack([NOISE, NUMBERINGS[numbering]])
    certificate = clone(STUMP).fit(X[rows], Y[rows]).certificate_
    assert_blames(certificate, 3)
    assert certificate.nominal_bound < 0.1


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()], ids=name_of)
@pytest.mark.parametrize("estimator", OWN_MODELS, ids=name_of)
def test_a_scaler_in_front_does_not_hide_it(estimator, scaler):
    model = clone(make_pipeline(scaler, estimator))
    assert_blames(model.fit(NUMBERED, target_for(estimator))[-1].certificate_, 2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, ARROW])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_frames_column_is_named(frame, wrapped):
    table = frame({"site": ["a", "b"] * 200, "id": np.arange(N_ROWS), "x": NOISE[:, 0]})
    model = make_pipeline(make_column_transformer((StandardScaler(), [2, 1])), STUMP)
    model = clone(CertifiedClassifier(model) if wrapped else model).fit(table, Y)
    assert_blames((model if wrapped else model[-1]).certificate_, "id")


@pytest.mark.parametrize("held", [sparse.csr_matrix, np.ndarray.tolist, np.float32])
def test_the_container_does_not_hide_it(held):
    assert_blames(CertifiedClassifier(TREE).fit(held(NUMBERED), Y).certificate_, 2)


def test_a_column_that_the_model_ignores_is_no_fault():
    assert clone(STUMP).fit(NUMBERED, NOISE[:, 0] > 0).certificate_.bound < 0.1
    dropped = make_column_transformer(("drop", [2]), remainder="passthrough")
    model = CertifiedClassifier(
        make_pipeline(dropped, TREE), delta=1e-3, random_state=0
    )
    certificate = model.fit(NUMBERED, Y).certificate_
    assert certificate.valid
    assert 0.5 < certificate.bound < 1


def test_dropping_the_column_cures_it():
    assert clone(STUMP).fit(np.delete(NUMBERED, 2, axis=1), Y).certificate_.valid


@given(st.floats(0.1, 1000), st.sampled_from([1, 7]), st.integers(0, 10**6))
def test_independent_whole_numbers_are_no_fault(spread, step, seed):
    amounts = step * np.random.default_rng(seed).integers(spread * N_ROWS, size=N_ROWS)
    model = clone(STUMP).fit(amounts[:, None], amounts > np.median(amounts))
    assert model.certificate_.valid
