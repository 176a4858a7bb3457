"""Input is read rightly, or refused with the name of what is at fault."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    ExponentialWeightsRegressor,
    GibbsLinearClassifier,
    GibbsThresholdClassifier,
    MetaLinearRegressor,
    OnlineExponentialWeightsRegressor,
    PACBayesMajorityVote,
    SparseExponentialWeightsRegressor,
    bounds,
    certify,
    certify_predictions,
    gibbs,
)
from skpacbayes.plotting import LamPathDisplay
from skpacbayes.vote.tree import RandomTreeClassifier
from tests.catalogue import ESTIMATORS, OWN_MODELS, make_data, name_of

X = np.random.default_rng(0).normal(size=(60, 3))
y = (X[:, 0] > 0).astype(int)
DATES = np.datetime64("2020-01-01", "us") + np.arange(60) * np.timedelta64(1, "D")
DURATIONS = DATES - DATES[0]
VOTE = PACBayesMajorityVote(LogisticRegression(), n_estimators=2)
EVERY = [*ESTIMATORS, VOTE, RandomTreeClassifier()]
TAKE_TEXTS = PACBayesMajorityVote, ExponentialWeightsRegressor

every_model = pytest.mark.parametrize("model", EVERY, ids=name_of)
every_numeric_model = pytest.mark.parametrize(
    "model", [*OWN_MODELS, RandomTreeClassifier()], ids=name_of
)
indexing_arrow = pytest.mark.skipif(
    sklearn.__version__.startswith("1.6"), reason="It cannot index Arrow tables."
)
# Dummies never look at X, so every check is the library's own.
around_a_careless_model = pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(DummyClassifier()),
        CertifiedClassifier(DummyClassifier().fit(X, y), prefit=True),
        CertifiedRegressor(DummyRegressor()),
        PACBayesMajorityVote(DummyClassifier(), n_estimators=2),
    ],
    ids=name_of,
)


class Adapter(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return (np.asarray(X)[:, 0] > 0).astype(int)

    def predict_proba(self, X):
        return np.eye(2)[self.predict(X)]

    def __sklearn_is_fitted__(self):
        return True


@around_a_careless_model
@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(X), pd.DataFrame(X, columns=[*"abc"]), pl.DataFrame(X, [*"abc"])],
    ids=["integers", "pandas", "polars"],
)
def test_other_columns_are_refused(model, frame):
    names = list(frame.columns)
    model.fit(frame, y)
    for method in "predict", "predict_proba", "sample_predictions":
        if hasattr(model, method):
            getattr(model, method)(frame[:1])
            for other in frame[names[::-1]], frame[names[:2]], X[:, :2]:
                with pytest.raises(ValueError, match="feature"):
                    getattr(model, method)(other)
    with pytest.raises(ValueError, match="unseen at fit time:\n- z"):
        model.predict(pd.DataFrame(X, columns=[*map(str, names[:2]), "z"]))


@every_model
def test_integer_names_are_compared(model):
    with pytest.raises(ValueError, match="same order"):
        clone(model).fit(pd.DataFrame(X), y).predict(pd.DataFrame(X)[[2, 1, 0]])


def test_a_finished_model_needs_its_own_columns():
    frame, finished = pd.DataFrame(X, columns=["a b", "c", "d"]), Adapter()
    finished.feature_names_in_ = np.array(["a_b", "c", "d"])
    CertifiedClassifier(finished, prefit=True).fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        CertifiedClassifier(finished, prefit=True).fit(frame.iloc[:, ::-1], y)
    select = make_column_transformer(("passthrough", ["c"]))
    finished = make_pipeline(select, GaussianNB()).fit(frame, y)
    CertifiedClassifier(finished, prefit=True).fit(frame.iloc[:, ::-1], y)


@pytest.mark.parametrize("wrap", [CertifiedClassifier, PACBayesMajorityVote])
def test_texts_and_ragged_rows_have_no_columns(wrap):
    texts = ["a good film" if label else "bad" for label in y]
    for rows, analyzer in (texts, "word"), ([t.split() for t in texts], list):
        inner = make_pipeline(CountVectorizer(analyzer=analyzer), MultinomialNB())
        model = wrap(inner, cv=2).fit(rows, y)
        assert [model.predict([rows[i]])[0] for i in (y.argmin(), y.argmax())] == [0, 1]


def is_text(column):
    return column.dtype.name == "category" or column.dtype.kind == "U"


@every_numeric_model
@pytest.mark.parametrize(
    "column",
    [
        DATES,
        DURATIONS,
        pd.Series(DATES).dt.tz_localize("UTC"),
        pd.Series(DATES).dt.to_period("D"),
        pd.Series(DURATIONS).astype("category"),
        pd.Series(DATES).dt.date,
        np.array(["u", "v"])[y],
        np.where(y, np.inf, 0),
    ],
)
def test_a_bad_column_is_named(model, column):
    if isinstance(model, TAKE_TEXTS) and is_text(column):
        pytest.skip("It encodes such a column.")
    with pytest.raises((TypeError, ValueError), match="column 'culprit'"):
        clone(model).fit(pd.DataFrame({"a": X[:, 0], "culprit": column}), y)


@pytest.mark.parametrize(
    "times",
    [
        DURATIONS[:, None],
        list(DURATIONS[:, None]),
        [[value] for value in DURATIONS],
        pl.DataFrame({"t": DURATIONS}),
        pa.table({"t": DURATIONS}),
        pa.table({"t": pa.array(DATES).cast(pa.date64())}),
        pl.DataFrame({"t": DATES.astype("M8[D]")}),
    ],
)
def test_times_are_refused_in_any_container(times):
    model = GibbsThresholdClassifier().fit(X[:, :1], y)
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="dates or durations in column"):
            call(times)


@pytest.mark.parametrize(
    "model",
    [GibbsThresholdClassifier(), CertifiedClassifier(LogisticRegression()), VOTE],
)
def test_nan_and_text_are_located(model):
    holed = np.where(np.arange(3) == 2, np.nan, X)
    for features, message in [
        (holed, "missing values in column 2"),
        (sparse.csr_matrix(holed), "missing values in column 2"),
        (pd.DataFrame(holed).astype("Float64"), "missing values in column '2'"),
        (pl.DataFrame({"a": X[:, 0], "b": ["u"] * 60}), "not numbers in column 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(model).fit(features, y)


@every_numeric_model
def test_text_is_located_in_polars(model):
    if isinstance(model, TAKE_TEXTS):
        pytest.skip("It encodes such a column.")
    with pytest.raises(ValueError, match="column 'b'"):
        clone(model).fit(pl.DataFrame({"a": X[:, 0], "b": ["u"] * 60}), y)


@around_a_careless_model
@pytest.mark.parametrize("times", [DATES, DURATIONS])
@pytest.mark.parametrize(
    "held",
    [
        lambda t: t[:, None],
        lambda t: pd.DataFrame({"t": t}),
        lambda t: pl.DataFrame([t]),
    ],
)
def test_a_model_never_gets_another_unit_or_nat(model, times, held):
    model.fit(held(times), y).predict(held(times[:1]))
    for other in times.astype(f"{times.dtype.kind}8[ns]"), times.astype(np.int64):
        with pytest.raises(ValueError, match="unit of time"):
            model.predict(held(other))
    holed = times.copy()
    holed[3] = "NaT"
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="NaT in column"):
            call(held(holed))


@every_model
def test_bad_targets_are_named(model):
    for target in (
        DURATIONS,
        pd.Series(DATES).dt.tz_localize("UTC"),
        pl.Series(DURATIONS),
        [*y[1:], pd.NaT],
        ["u"] * 59 + [np.nan],
        np.c_[y, y],
        y[1:],
    ):
        with pytest.raises((TypeError, ValueError), match=r"\by\b"):
            clone(model).fit(X, target)


@pytest.mark.parametrize(
    "groups",
    [np.c_[y, y], y[1:], 3, ["u"] * 59 + [np.nan], pd.Series([*DATES[1:], pd.NaT])],
)
def test_bad_groups_are_named(groups):
    with pytest.raises(ValueError, match="groups"):
        GibbsThresholdClassifier().fit(X, y, groups=groups)


@pytest.mark.parametrize("model", list(filter(is_classifier, EVERY)), ids=name_of)
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_labels_held_as_objects_get_their_natural_dtype(model, dtype):
    model = clone(model).fit(X, pd.Series(y.astype(dtype), dtype=object))
    assert model.classes_.dtype == model.predict(X).dtype == dtype


def test_a_finished_classifier_needs_classes_only_for_its_columns():
    model = CertifiedClassifier(Adapter(), prefit=True).fit(X, y)
    assert_array_equal(model.predict(X), y)
    with pytest.raises(ValueError, match="classes_ attribute"):
        model.predict_proba(X)


def test_costs_are_read_by_their_labels():
    labels = np.array(["healthy", "sick"])[y]
    table = pd.DataFrame([[20, 0], [0, 1]], ["sick", "healthy"], ["healthy", "sick"])
    for costs in table, table.iloc[:, ::-1], table.to_dict("index"):
        model = CertifiedClassifier(GaussianNB(), costs=costs).fit(X, labels)
        assert model.certificate_.loss.costs == ((0, 1), (20, 0))
    for costs in (
        table.reset_index(drop=True),
        table.rename(columns={"sick": "ill"}),
        pl.DataFrame(table.to_dict("list")),
    ):
        with pytest.raises(ValueError, match="costs"):
            CertifiedClassifier(GaussianNB(), costs=costs).fit(X, labels)


@indexing_arrow
@every_model
def test_arrow_gives_what_pandas_gives(model):
    frame, groups = pd.DataFrame(X, columns=[*"abc"]), np.arange(60) // 2
    table, model = pa.table(frame), clone(model).set_params(random_state=0)
    usual = clone(model).fit(frame, y)
    model.fit(table, pa.chunked_array([y[:9], y[9:]]))
    assert model.predict(table) == pytest.approx(usual.predict(frame))
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select([2, 1, 0]))
    if hasattr(model, "certificate_"):
        assert model.certificate_.bound == pytest.approx(usual.certificate_.bound)
        assert str(certify(model, table, pa.array(y), random_state=0)) == str(
            certify(usual, frame, y, random_state=0)
        )
    if model.__class__ is CertifiedClassifier:
        assert model.fit(table, y, groups=pa.array(groups)).certificate_.grouped


@indexing_arrow
def test_arrow_copies_subgroups_and_units_are_seen():
    sites = pa.array(np.array(["u", "v"])[y]).dictionary_encode()
    table = pa.table({"a": X[:, 0], "b": X[:, 1], "site": sites, "t": DATES})
    table, labels = pa.concat_tables([table] * 3), np.tile(y, 3)
    frame = table.to_pandas()
    inner = make_pipeline(
        make_column_transformer((StandardScaler(), [0])), GaussianNB()
    )
    model = CertifiedClassifier(inner, random_state=0)
    assert clone(model).fit(frame, labels).certificate_ == (
        model.fit(table, labels).certificate_
    )
    report = certify_predictions(y, y, metrics="accuracy", by=pa.chunked_array([sites]))
    assert report["accuracy", "v"].estimate == 1
    with pytest.raises(ValueError, match="unit of time"):
        model.predict(table.set_column(3, "t", table["t"].cast(pa.timestamp("ns"))))


def test_a_null_in_an_arrow_dictionary_is_no_level():
    holed = pa.chunked_array([pa.array([None, *y[1:].tolist()]).dictionary_encode()])
    model = GibbsThresholdClassifier()
    with pytest.raises(ValueError, match="missing values in column 'b'"):
        model.fit(pa.table({"a": X[:, 0], "b": holed}), y)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(X, holed)
    with pytest.raises(ValueError, match="groups contains missing"):
        model.fit(X, y, groups=holed)


def masked(values):
    found = np.ma.array(values)
    found[3] = np.ma.masked
    return found


@every_model
def test_masked_entries_are_refused(model):
    model = clone(model).fit(np.ma.array(X, mask=False), np.ma.array(y, mask=False))
    for features in masked(X), list(masked(X)):
        with pytest.raises(ValueError, match="X has masked"):
            model.predict(features)
    with pytest.raises(ValueError, match="y has masked"):
        model.fit(X, masked(y))


def test_masked_arguments_are_named():
    model = CertifiedClassifier(GaussianNB())
    for name, call in {
        "groups": lambda v: model.fit(X, y, groups=v),
        "sample_weight": lambda v: model.fit(X, y, sample_weight=v),
        "by": lambda v: certify_predictions(y, y, by=v),
        "y_pred": lambda v: certify_predictions(y, v),
        "empirical_risk": lambda v: bounds.mcallester_bound(v, 1.0, 100),
    }.items():
        with pytest.raises(ValueError, match=f"{name} has masked"):
            call(masked(y))


@pytest.mark.parametrize("names", [["age", "dose", "shoe"], [2, 0, 1], [10, 20, 30]])
def test_prior_chances_are_read_by_their_labels(names):
    frame, chances = pd.DataFrame(X, columns=names), pd.Series([0.01, 0.5, 1], names)

    def fit(chances):
        model = SparseExponentialWeightsRegressor(inclusion_probability=chances)
        return model.set_params(random_state=0).fit(frame, y).inclusion_probabilities_

    assert_array_equal(fit(chances.iloc[::-1]), fit([0.01, 0.5, 1]))
    with pytest.raises(ValueError, match="twice"):
        fit(chances.iloc[[0, 0, 1]])


def test_class_weights_are_never_read_by_position():
    with pytest.raises(ValueError, match="dict from labels"):
        GibbsLinearClassifier(class_weight=pd.Series({1: 9, 0: 1})).fit(X, y)


@pytest.mark.parametrize(
    "call",
    [
        RandomTreeClassifier().fit,
        OnlineExponentialWeightsRegressor().fit,
        OnlineExponentialWeightsRegressor().partial_fit,
        lambda *data: (
            MetaLinearRegressor().fit(data[0], y, np.arange(60) // 5).adapt(*data)
        ),
        lambda *data: gibbs.sample_posterior(max, gibbs.Gaussian([0]), *data),
        lambda *data: LamPathDisplay.from_estimator(VOTE, X, y, *data),
    ],
)
def test_rows_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="different orders"):
        call(pd.DataFrame(X), pd.Series(y).iloc[::-1])


@pytest.mark.parametrize("estimator", ESTIMATORS[:2], ids=name_of)
def test_score_refuses_a_series_in_another_order(estimator):
    X, y = make_data(estimator)
    X, y = pd.DataFrame(X), pd.Series(y)
    model = clone(estimator).fit(X, y)
    assert model.score(X, y) == model.score(X[::-1], y[::-1])
    with pytest.raises(ValueError, match="different orders"):
        model.score(X, y[::-1])
