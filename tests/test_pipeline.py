"""Our pipeline keeps the certificate behind any steps, and is scikit-learn's."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline as usual
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

import skpacbayes as pb
from skpacbayes.base import BaseCertifiedClassifier
from skpacbayes.certificate import Candidate, easiest
from skpacbayes.pipeline import Pipeline, make_pipeline
from tests.catalogue import ESTIMATORS, make_data, name_of
from tests.worlds import allowed_violations

LINEAR = pb.VariationalLinearClassifier(random_state=0)
X, Y = make_data(LINEAR, 400)


class Outsider(BaseCertifiedClassifier):
    """A user's estimator, which knows nothing of steps."""

    def __init__(self, picks=False, delta=0.05, random_state=0):
        self.picks, self.delta, self.random_state = picks, delta, random_state

    def propose(self, sample, budget, rng):
        folds = sample.folds(3, rng)
        if self.picks:
            guess = GaussianNB().fit(sample.X, sample.y).predict(sample.X)
            folds = [easiest(folds, guess != sample.y)]
        for fold in folds:
            model = GaussianNB().fit(sample.X[fold.prior], sample.y[fold.prior])
            yield Candidate({"model_": model}, fold, budget.one_of("folds", 3))

    def predict(self, X):
        return self.classes_[self.model_.predict(self.validate_features(X))]


def modes_of(model):
    yield model
    if "hold_out" in model.get_params():
        yield from (clone(model).set_params(hold_out=flag) for flag in (True, False))
    if "prior_fraction" in model.get_params():
        clip = {} if is_classifier(model) else {"clip": 3.0}
        yield clone(model).set_params(prior_fraction=0, **clip)


EVERY_MODE = [
    *(mode for model in ESTIMATORS for mode in modes_of(model)),
    pb.PACBayesMajorityVote(GaussianNB(), n_estimators=3, random_state=0),
    pb.MetaLinearRegressor(random_state=0),
    Outsider(),
    Outsider(picks=True),
]


class Scrambler(TransformerMixin, BaseEstimator):
    """Remembers its rows, and gives other features if it was fitted on all of them."""

    def fit(self, rows, y=None):
        self.rows_ = np.flatnonzero((X[:, None] == rows).all(axis=2).any(axis=1))
        return self

    def transform(self, X):
        return np.c_[X, X[:, 3] ** 2] if self.rows_.size == 400 else -X[:, ::-1]


@pytest.mark.parametrize("estimator", EVERY_MODE, ids=repr)
def test_steps_see_no_row_that_counts_and_the_bound_is_about_predict(estimator):
    y = make_data(estimator, 400)[1]
    model = make_pipeline(Scrambler(), clone(estimator)).fit(X, y)
    certificate, rows = model.certificate_, model[-1].held_out_rows_
    assert certificate.valid
    assert certificate == pb.certificate_of(pickle.loads(pickle.dumps(model)))
    assert rows.size
    assert model[0].rows_.size
    assert not np.intersect1d(rows, model[0].rows_).size
    assert model[-1].n_features_in_ == 4
    assert model.score(X, y) > 0.7  # so it was trained on the features that it gets
    if certificate.method in ("binomial", "dirichlet") and certificate.n == rows.size:
        losses = certificate.loss(y[rows], model.predict(X[rows]))
        assert certificate.empirical_risk == pytest.approx(losses.mean())
    assert pb.certify(model, X, y).valid


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_a_step_that_changes_nothing_changes_no_held_out_fit(estimator):
    if "hold_out" in estimator.get_params():
        estimator = clone(estimator).set_params(hold_out=True)
    y = make_data(estimator, 400)[1]
    alone = clone(estimator).fit(X, y)
    behind = make_pipeline(SimpleImputer(), clone(estimator)).fit(X, y)
    assert behind.certificate_.bound == pytest.approx(alone.certificate_.bound)
    assert_allclose(behind.predict(X), alone.predict(X))


def noise(seed, kind):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(120, 600))
    if kind == "levels":
        features = rng.integers(10**9, size=(120, 1))
    return features, rng.integers(2, size=120)


class Memoriser(TransformerMixin, BaseEstimator):
    """A target encoder without cross-fitting."""

    def fit(self, X, y):
        self.means_ = dict(zip(X[:, 0].tolist(), y.tolist(), strict=True))
        return self

    def transform(self, X):
        return np.array([[self.means_.get(x, 0.5), x % 7] for x in X[:, 0].tolist()])


@pytest.mark.parametrize(
    ("step", "kind"), [(SelectKBest(k=20), "wide"), (Memoriser(), "levels")], ids=str
)
@pytest.mark.parametrize("last", [LINEAR, Outsider(picks=True)], ids=name_of)
def test_steps_that_learn_noise_give_no_false_bound_as_they_would_on_all_rows(
    step, kind, last
):
    n_false = n_false_twins = 0
    for seed in range(15):
        parts = clone(step), clone(last).set_params(random_state=seed)
        ours = make_pipeline(*parts).fit(*noise(seed, kind)).certificate_
        twin = usual.make_pipeline(*parts).fit(*noise(seed, kind))[-1].certificate_
        assert ours.valid
        assert "skpacbayes.pipeline" in twin.reason
        n_false += ours.bound < 0.5
        n_false_twins += twin.nominal_bound < 0.5
    assert n_false <= allowed_violations(15, 0.05) < n_false_twins


def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=list("abcd"), index=rng.permutation(400) + 7)
    table["b"] = table["b"].mask(rng.random(400) < 0.1)
    table["site"] = [*rng.choice(["north", "south"], 380), *map(str, range(20))]
    table["note"] = np.where(X[:, 0] > 0, "high reading", "low reading today")
    return table, pd.Series(np.where(Y, "yes", "no"), index=table.index)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(drop="first", sparse_output=False),
        OrdinalEncoder(),
        TargetEncoder(),
    ],
    ids=name_of,
)
def test_frames_with_gaps_and_rare_levels(encoder, output):
    table, y = frame()
    columns = make_column_transformer(
        (SimpleImputer(), list("abcd")), (encoder, ["site"])
    )
    model = make_pipeline(columns, clone(LINEAR)).set_output(transform=output)
    assert model.fit(table, y).certificate_.bound < 0.3
    assert model[:-1].get_feature_names_out().size == model[-1].coef_.shape[1]
    assert hasattr(model[-1], "feature_names_in_") == (output != "default")
    assert model.predict(table.assign(site="new")).size == 400
    assert pb.certify(model, table, y, by=table["note"]).valid
    with pytest.raises(ValueError, match="not new_rows"):
        pb.certify(model, table[:200], y[:200], new_rows=True)


def test_texts():
    table, y = frame()
    model = make_pipeline(TfidfVectorizer(), clone(LINEAR))
    assert model.fit(table["note"].tolist(), y).certificate_.bound < 0.35


def test_a_search_over_steps_and_lam_is_paid_for_and_cached(tmp_path):
    model = Pipeline([("pca", PCA()), ("linear", clone(LINEAR))], memory=str(tmp_path))
    grid = {"pca__n_components": [2, 4], "linear__lam": [30, 300]}
    search = GridSearchCV(model, grid, cv=2).fit(X, Y)
    certificate = search.best_estimator_.certificate_
    assert certificate == pb.certificate_of(search)
    assert (certificate.valid, dict(certificate.payments)["search candidates"]) == (
        True,
        4,
    )
    assert search.best_estimator_.get_params()["pca__random_state"] is None
    assert list(tmp_path.iterdir())


class Weighed(TransformerMixin, BaseEstimator):
    seen: ClassVar = []

    def fit(self, X, y=None, sample_weight=None):
        self.seen.append(np.array_equal(sample_weight, np.abs(X[:, 0])))
        self.n_rows_ = len(X)
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("routing", [False, True])
def test_fit_parameters_are_cut_to_each_steps_rows(routing):
    weights, groups = np.abs(X[:, 0]), np.arange(400) // 2
    Weighed.seen.clear()
    with sklearn.config_context(enable_metadata_routing=routing):
        step, last = Weighed(), pb.CertifiedClassifier(GaussianNB(), random_state=0)
        params = {"weighed__sample_weight": weights}
        if routing:
            step.set_fit_request(sample_weight=True)
            last.estimator.set_fit_request(sample_weight=False)
            params = {"sample_weight": weights}
        model = make_pipeline(step, last)
        assert model.fit(X, Y, groups=groups, **params).certificate_.n == 40
        if routing:
            search = GridSearchCV(
                make_pipeline(PCA(), clone(LINEAR)), {}, cv=GroupKFold(2)
            )
            assert pb.certificate_of(search.fit(X, Y, groups=groups)).grouped
    assert Weighed.seen == [True] * 6


def test_intervals_and_a_rival():
    regressor = pb.SparseExponentialWeightsRegressor(random_state=0)
    features, y = make_data(regressor, 1000)
    model = make_pipeline(SelectKBest(f_regression, k=2), regressor)
    model.fit(features[:600], y[:600])
    low, high = model.predict_interval(features[600:], 0.8).T
    assert 0.8 < np.mean((low <= y[600:]) & (y[600:] <= high)) < 0.97
    report = pb.certify(model, features[:600], y[:600], "mse", versus=DummyRegressor())
    assert report["mse"].upper < 0
    assert not hasattr(make_pipeline(PCA(), LINEAR), "predict_interval")


def test_harmless_steps_cost_no_rows():
    stump = pb.GibbsThresholdClassifier()
    ours = make_pipeline(StandardScaler(), clone(stump)).fit(X, Y)
    assert ours.certificate_ == clone(stump).fit(X, Y).certificate_


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (FrozenEstimator(PCA(2).fit(X)), "stays fitted"),
        (FunctionTransformer(lambda Z: Z - Z.mean(axis=0)), "rows that come with"),
    ],
)
def test_steps_must_start_unfitted_and_keep_rows_apart(step, reason):
    assert reason in make_pipeline(step, clone(LINEAR)).fit(X, Y).certificate_.reason


def test_what_the_pipeline_cannot_vouch_for_is_withheld():
    model = make_pipeline(PCA(2), clone(LINEAR))
    outer = usual.make_pipeline(StandardScaler(), clone(model)).fit(X, Y)
    assert "one skpacbayes.pipeline.Pipeline" in outer[-1][-1].certificate_.reason
    inner = make_pipeline(PCA(2), GridSearchCV(LINEAR, {"lam": [9]}, cv=2)).fit(X, Y)
    assert "any search around it" in inner.certificate_.reason
    model.fit(X, Y)[0].fit(X)
    assert "refitted since" in model.certificate_.reason
    assert not usual.Pipeline(model.fit(X, Y).steps).fit(X, Y)[-1].certificate_.valid


def test_copies_are_sought_in_the_raw_rows():
    features, y = noise(0, "wide")
    model = make_pipeline(PCA(5), clone(LINEAR)).fit(
        np.r_[features, features], np.r_[y, y]
    )
    assert model.certificate_.copied_share == 0.5


def test_inputs_are_not_modified_and_slices_are_plain_pipelines():
    features = X.copy()
    model = make_pipeline(StandardScaler(copy=False), PCA(2), clone(LINEAR))
    model.fit(features, Y)
    assert_array_equal(features, X)
    assert clone(model[:-1]).fit(X.copy()).transform(X.copy()).shape == (400, 2)
    assert not hasattr(clone(model), "certificate_")


def test_the_error_on_missing_values_names_our_pipeline():
    with pytest.raises(ValueError, match=r"skpacbayes\.pipeline\.make_pipeline"):
        clone(LINEAR).fit(np.where(X > 1.9, np.nan, X), Y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_search_picks_by_the_bound_in_workers_too(n_jobs):
    vote = pb.GibbsThresholdClassifier(predictor="vote", random_state=0)
    grid, options = {"lam": [0.1, 300, 3]}, {"cv": 2, "n_jobs": n_jobs}
    with parallel_config("threading"):
        search = GridSearchCV(vote, grid, scoring=pb.bound_scorer, **options).fit(X, Y)
    folds = [train for train, _ in StratifiedKFold(2).split(X, Y)]
    best = clone(vote).set_params(lam=300)
    bounds = [best.fit(X[rows], Y[rows]).certificate_.bound for rows in folds]
    assert (search.best_index_, search.best_score_) == (
        1,
        pytest.approx(-np.mean(bounds)),
    )
    assert pb.certificate_of(search).valid


class MeanOfLevel(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self._means = pd.Series(y).groupby(np.sign(X[:, 0])).mean()
        return self

    def transform(self, X):
        return self._means[np.sign(X[:, 0])].to_numpy()[:, None]


@pytest.mark.parametrize(
    "step",
    [MeanOfLevel(), KNNImputer(), SelectFromModel(DecisionTreeClassifier(max_depth=2))],
    ids=name_of,
)
def test_a_step_that_was_refitted_since_is_noticed_whatever_it_stores(step):
    features = np.where(X == 0, 1, X)
    model = make_pipeline(clone(step), clone(LINEAR)).fit(features, Y)
    assert pickle.loads(pickle.dumps(model)).certificate_.valid
    model[:-1].fit(features[:, ::-1], 1 - Y)
    assert not model.certificate_.valid


def test_another_function_is_noticed():
    model = make_pipeline(FunctionTransformer(lambda Z: Z[:, :2]), clone(LINEAR))
    assert model.fit(X, Y).certificate_.valid
    model.set_params(functiontransformer__func=lambda Z: Z[:, 2:])
    assert not model.certificate_.valid


MEMORY = pb.CertifiedClassifier(KNeighborsClassifier(1), random_state=0)


@pytest.mark.parametrize("as_texts", [False, True])
def test_copies_that_only_the_steps_reveal(as_texts):
    rng = np.random.default_rng(0)
    rows, y = rng.integers(200, size=1000), rng.integers(2, size=200)
    table = np.c_[rng.normal(size=(200, 4))[rows], rng.random(1000)]
    step = make_column_transformer((PCA(3), slice(4)))
    if as_texts:
        words = rng.integers(10, 300, (200, 8))[rows]
        table, step = [" ".join(map(str, row)) for row in words], TfidfVectorizer()
    model = make_pipeline(step, clone(MEMORY)).fit(table, y[rows])
    assert model.certificate_.bound > 0.5


def test_rows_of_the_fit_are_known_under_other_columns_and_after_the_steps():
    table = pd.DataFrame(X, columns=list("abcd"))
    columns = make_column_transformer((PCA(2), list("abc")))
    model = make_pipeline(columns, clone(MEMORY)).fit(table, Y)
    for part, rows in (
        (model, table.assign(e=1)),
        (model[-1], model[0].transform(table)),
    ):
        with pytest.raises(ValueError, match="not new_rows"):
            pb.certify(part, rows[:300], Y[:300], new_rows=True)


def test_a_step_that_learns_nothing_and_says_nothing():
    class Doubler:
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return 2 * X

    assert make_pipeline(Doubler(), clone(LINEAR)).fit(X, Y).certificate_.bound < 0.2


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_steps_own_splitter(routing):
    if routing and sklearn.__version__.startswith("1.6."):
        pytest.skip("No pipeline of this release routes groups to RFECV.")
    model = make_pipeline(RFECV(LogisticRegression(), cv=GroupKFold(2)), clone(LINEAR))
    with sklearn.config_context(enable_metadata_routing=routing):
        certificate = model.fit(X, Y, groups=np.arange(400) // 2).certificate_
    assert certificate.valid
    assert certificate.grouped
