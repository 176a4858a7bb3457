"""Frames with texts, categories and gaps."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.impute import SimpleImputer

from skpacbayes import ExponentialWeightsRegressor, PACBayesMajorityVote, certify
from skpacbayes.pipeline import make_pipeline

every_model = pytest.mark.parametrize(
    "model",
    [
        PACBayesMajorityVote(n_estimators=20, random_state=0),
        ExponentialWeightsRegressor(n_estimators=10, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)


def draw(model, n=600, seed=0, n_towns=4):
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return [None if rng.random() < 0.1 else v for v in values.tolist()]

    town, size = rng.integers(n_towns, size=n), rng.normal(size=n)
    columns = {
        "town": with_gaps(np.char.add("town ", town.astype(str))),
        "size": size.tolist(),
        "grade": with_gaps(rng.choice(["a", "b"], n)),
        "is_new": with_gaps(rng.random(n) < 0.5),
        "rooms": with_gaps(rng.integers(5, size=n)),
    }
    y = 3 * (town % 2) + 0.5 * size
    return columns, y > 1.5 if is_classifier(model) else y


def in_pandas(columns):
    types = {"grade": "category", "is_new": "boolean", "rooms": "Int64"}
    return pd.DataFrame(columns).astype(types)


@every_model
@pytest.mark.parametrize("n_towns", [4, 120])
def test_pandas_and_polars_give_one_model(model, n_towns):
    columns, y = draw(model, 1500, n_towns=n_towns)
    frames = in_pandas(columns), pl.DataFrame(columns).cast({"grade": pl.Categorical})
    first, second = (clone(model).fit(frame, y) for frame in frames)
    assert first.certificate_.bound == second.certificate_.bound
    assert first.certificate_.bound < first.certificate_.baseline
    assert_allclose(first.predict(frames[1]), second.predict(frames[0]))
    assert list(first.feature_names_in_) == list(columns)
    assert first.feature_importances_.shape == (5,)
    assert first.feature_importances_.argmax() == 0
    assert certify(first, frames[0], y).valid
    with pytest.raises(ValueError, match="not new_rows"):
        certify(first, frames[1][:500], y[:500], new_rows=True)
    assert frames[0].equals(in_pandas(columns))


@every_model
def test_levels_of_the_rows_that_count_leave_no_trace(model):
    columns, y = draw(model)
    X = in_pandas(columns)
    first = clone(model).fit(X, y)
    rows, other = first.held_out_rows_[:2], X.copy()
    other.loc[rows, "town"] = ["a first name", "zz last name"]
    second = pickle.loads(pickle.dumps(clone(model).fit(other, y)))
    assert set(second.held_out_rows_) == set(first.held_out_rows_)
    assert_allclose(second.predict(other), first.predict(other), atol=1e-9)


@every_model
def test_nor_do_so_many_of_them_that_the_table_turns_sparse(model, monkeypatch):
    monkeypatch.setattr("skpacbayes.vote._folds.easiest", lambda folds, _: folds[0])
    columns, y = draw(model)
    X = in_pandas(columns)
    first = clone(model).fit(X, y)
    rows, other = first.held_out_rows_, X.copy()
    other.loc[rows, "town"] = [f"hamlet {row}" for row in rows]
    second = clone(model).fit(other, y)
    assert sparse.issparse(second.validate_features(X))
    assert not sparse.issparse(first.validate_features(X))
    assert_allclose(second.weights_, first.weights_, atol=1e-6)
    assert_allclose(second.predict(X), first.predict(X), atol=1e-6)


@every_model
def test_copies_behind_a_text_key_are_found(model):
    columns, y = draw(model, 300)
    X = pd.concat([in_pandas(columns)] * 2, ignore_index=True)
    X["key"] = [f"case {k}" for k in range(600)]
    fitted = clone(model).fit(X, np.tile(y, 2))
    assert fitted.certificate_.copied_share == pytest.approx(0.5)
    seen = certify(fitted, X[:200], y[:200], new_rows=True)
    assert all(entry.trivial for entry in seen.values())


@every_model
def test_numbered_columns_and_steps_before(model):
    columns, y = draw(model)
    X = in_pandas(columns)[["town", "size"]]
    expected = clone(model).fit(X, y).predict(X)
    numbered = X.set_axis([0, 1], axis=1)
    assert_allclose(clone(model).fit(numbered, y).predict(numbered), expected)
    step = SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
    X = X[["town"]].fillna(np.nan)
    assert make_pipeline(step, clone(model)).fit(X, y).certificate_.valid


@every_model
def test_other_columns_are_refused(model):
    columns, y = draw(model, 100)
    X = in_pandas(columns)
    fitted = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="town"):
        fitted.predict(X.drop(columns="town"))
    with pytest.raises(TypeError, match="Pass a frame"):
        fitted.predict(X.to_numpy())
