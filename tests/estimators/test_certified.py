import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    StandardScaler,
    scale,
)
from sklearn.svm import SVC
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
)

from skpacbayes import CertifiedClassifier, CertifiedRegressor, certificate_of
from tests.worlds import (
    ClassificationWorld,
    RegressionWorld,
    allowed_violations,
    is_false,
    unpaid_bound,
)

WORLD = ClassificationWorld()
NOISE = ClassificationWorld(signal=0.0)
LINE = RegressionWorld()
X, y = WORLD.sample(200, 0)


class Sign(ClassifierMixin, BaseEstimator):
    """Quick to fit, and remembers its rows."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X
        return self

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_, self.seen_ = y.mean(), X
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def numbered(X):
    return np.column_stack([X, np.arange(len(X))])


def unseen(model, n_rows):
    return np.setdiff1d(np.arange(n_rows), model.estimator_.seen_[:, -1])


def test_bound_is_the_binomial_tail_on_the_unseen_fold():
    model = CertifiedClassifier(Sign(), cv=4, random_state=0).fit(numbered(X), y)
    rows = unseen(model, 200)
    k = np.sum(model.predict(numbered(X)[rows]) != y[rows])
    assert model.certificate_.n == len(rows) == 50
    assert_allclose(model.certificate_.bound, beta.isf(0.05 / 4, k + 1, 50 - k))
    assert sum(c.n for c in model.class_certificates_.values()) == 50


def test_prefit_counts_every_row_and_keeps_its_own_copy():
    finished = LogisticRegression().fit(*WORLD.sample(100, 1))
    model = CertifiedClassifier(finished, prefit=True).fit(X, y)
    k = np.sum(finished.predict(X) != y)
    assert_allclose(model.certificate_.bound, beta.isf(0.05, k + 1, 200 - k))
    finished.fit(X, 1 - y)
    assert np.sum(model.predict(X) != y) == k


def test_prefit_keeps_classes_that_the_new_rows_lack():
    finished = FrozenEstimator(GaussianNB().fit(X, np.arange(200) % 3))
    model = CertifiedClassifier(finished, prefit=True, costs=1 - np.eye(3)).fit(X, y)
    assert model.certificate_.valid
    assert model.predict_proba(X).shape == (200, 3)
    assert model.class_certificates_[2].bound == 1


def test_costs_are_indexed_by_truth_then_prediction():
    costs = np.array([[0, 1], [5, 0]])
    model = CertifiedClassifier(Sign().fit(X, y), prefit=True, costs=costs).fit(X, y)
    certificate = model.certificate_
    assert_allclose(certificate.empirical_risk, costs[y, model.predict(X)].mean())
    assert certificate.empirical_risk < certificate.bound < certificate.loss.maximum


SELECTOR = SelectKBest(k=2).fit(X, y)


def leaky_models():
    tree = DecisionTreeClassifier().fit(X, y)
    selector = SelectKBest(k=2).fit(X, y)
    last = make_pipeline(GaussianNB())
    functions = [
        selector.transform,
        make_pipeline(selector).transform,  # a pipeline has no fitted attribute itself
        partial(SelectKBest.transform, selector),
        lambda X: selector.transform(X),
        lambda X, step=selector: step.transform(X),
        lambda X: SELECTOR.transform(X),
    ]
    return [
        FrozenEstimator(tree),
        make_pipeline(FrozenEstimator(selector), GaussianNB()),
        *(make_pipeline(FunctionTransformer(f), GaussianNB()) for f in functions),
        GridSearchCV(last, {"gaussiannb": [FrozenEstimator(tree)]}, cv=2),
        GridSearchCV(last, {"gaussiannb": np.array([FrozenEstimator(tree)])}, cv=2),
    ]


@pytest.mark.parametrize("inner", leaky_models())
def test_parts_that_stay_fitted_are_withheld(inner):
    certificate = CertifiedClassifier(inner, random_state=0).fit(X, y).certificate_
    assert not certificate.valid
    assert "prefit=True" in certificate.reason


def test_functions_that_hold_no_fitted_model_are_accepted():
    inner = make_pipeline(
        FunctionTransformer(lambda X: np.tanh(X)),
        FunctionTransformer(partial(np.clip, a_min=-1, a_max=0.9)),
        SelectKBest(k=2),
        GaussianNB(),
    )
    assert CertifiedClassifier(inner).fit(X, y).certificate_.valid


def test_a_frozen_model_would_have_had_a_false_bound():
    X, y = NOISE.sample(200, 0)
    model = CertifiedClassifier(FrozenEstimator(DecisionTreeClassifier().fit(X, y)))
    certificate = model.fit(X, y).certificate_
    assert certificate.nominal_bound < 0.2 < NOISE.risk(model.predict(NOISE.X))
    assert not any(c.valid for c in model.class_certificates_.values())


def test_a_warm_start_does_not_reach_the_folds():
    X, y = NOISE.sample(200, 0)
    forest = RandomForestClassifier(3, warm_start=True).fit(X, y)
    certificate = CertifiedClassifier(forest, random_state=0).fit(X, y).certificate_
    assert certificate.valid
    assert certificate.bound > 0.5


def test_pairwise_input_fits_and_is_withheld():
    model = CertifiedClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y)
    assert "pairwise" in model.certificate_.reason
    assert not model.certificate_.valid
    assert model.score(X @ X.T, y) > 0.6


@pytest.mark.parametrize(
    "inner",
    [
        DummyClassifier(strategy="uniform", random_state=0),
        make_pipeline(FunctionTransformer(scale), LogisticRegression()),
    ],
)
@pytest.mark.parametrize("prefit", [False, True])
def test_random_or_batch_dependent_predictions_are_withheld(inner, prefit):
    model = CertifiedClassifier(inner.fit(X, y), prefit=prefit, random_state=0)
    certificate = model.fit(*WORLD.sample(200, 1)).certificate_
    assert not certificate.valid
    assert "on its own" in certificate.reason


def test_a_step_that_works_in_place_is_no_batch_effect():
    inner = make_pipeline(StandardScaler(copy=False), GaussianNB())
    assert CertifiedClassifier(inner).fit(X + 5, y).certificate_.valid


def test_one_seed_fixes_inner_seeds_whatever_the_backend():
    search = GridSearchCV(
        ExtraTreeClassifier(), {"max_depth": [3, 4, 5]}, cv=KFold(2, shuffle=True)
    )
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (
        CertifiedClassifier(search, cv=2, random_state=0, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    first.fit(X, y)
    with parallel_config(backend="threading"):
        second.fit(X, y)
    assert_array_equal(first.predict(WORLD.X), second.predict(WORLD.X))
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert search.estimator.random_state is search.cv.random_state is None


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [GroupKFold(2), 2])
def test_groups_reach_an_inner_search_that_needs_them(routing, cv):
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=cv)
    model = CertifiedClassifier(make_pipeline(StandardScaler(), search), cv=2)
    with config_context(enable_metadata_routing=routing):
        model.fit(X, y, groups=np.arange(200) // 4)
    assert model.certificate_.valid
    assert model.certificate_.n == 25


def test_groups_keep_repeated_subjects_out_of_the_count():
    X, y = (np.repeat(part, 4, axis=0) for part in NOISE.sample(100, 0))
    X += 1e-3 * np.random.default_rng(0).standard_normal(X.shape)  # alike, not copies
    model = CertifiedClassifier(KNeighborsClassifier(1), random_state=0)
    assert is_false(model.fit(X, y).certificate_, model, NOISE)
    model.fit(X, y, groups=np.arange(400) // 4)
    assert not is_false(model.certificate_, model, NOISE)


def test_a_prefit_model_counts_one_row_of_each_group():
    model = CertifiedClassifier(Sign().fit(X, y), prefit=True)
    assert model.fit(X, y, groups=np.arange(200) // 4).certificate_.n == 50


def test_the_cap_comes_from_groups_that_the_pilot_never_saw():
    X, y = (np.repeat(part, 10, axis=0) for part in LINE.sample(100, 0))
    model = CertifiedRegressor(DecisionTreeRegressor(), random_state=0)
    certificate = model.fit(X, y, groups=np.arange(1000) // 10).certificate_
    assert certificate.valid
    assert certificate.loss.clip > 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_reach_the_model_untouched(frame):
    table = frame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    columns = make_column_transformer((OneHotEncoder(), [1]), (StandardScaler(), [0]))
    model = CertifiedClassifier(make_pipeline(columns, GaussianNB()), random_state=0)
    model.fit(table, np.array(["no", "yes"])[y])
    assert list(model.estimator_.feature_names_in_) == ["size", "kind"]
    assert certificate_of(model).bound < 0.5
    assert list(model.feature_names_in_) == ["size", "kind"]
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(table), model.predict(table)
    )


def test_a_list_of_texts_is_accepted():
    texts = ["good film" if label else "bad film" for label in y]
    model = CertifiedClassifier(make_pipeline(CountVectorizer(), MultinomialNB()))
    assert model.fit(texts, y).certificate_.empirical_risk == 0


def test_columns_stay_aligned_when_the_model_missed_a_class():
    labels = np.where(y, "c", "b")
    finished = LogisticRegression().fit(X, labels)
    labels[0] = "a"
    model = CertifiedClassifier(finished, prefit=True).fit(X, labels)
    assert_array_equal(model.predict_proba(X)[:, 0], 0)
    for scores in model.predict_proba(X), model.decision_function(X):
        assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X))


@pytest.mark.parametrize("labels", [[1], [1, 2], [-1] * 9 + [1], ["a"] * 5])
def test_tiny_and_one_class_folds(labels):
    model = CertifiedClassifier(LogisticRegression()).fit(X[: len(labels)], labels)
    assert model.certificate_.valid
    assert model.predict_proba(X).shape == (200, len(set(labels)))
    assert set(model.predict(X)) <= set(labels)


def test_only_the_models_own_methods_are_offered():
    assert not hasattr(CertifiedClassifier(RidgeClassifier()), "predict_proba")
    assert not hasattr(CertifiedClassifier(GaussianNB()), "decision_function")


def test_a_failing_model_raises_its_own_error_and_leaves_nothing():
    model = CertifiedClassifier(MultinomialNB()).fit(np.abs(X), y)
    with pytest.raises(ValueError, match="Negative values"):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CertifiedClassifier(GaussianNB(), cv=KFold()), "cv must"),
        (CertifiedClassifier(GaussianNB), "estimator must"),
        (CertifiedClassifier(LinearRegression()), "CertifiedRegressor"),
        (CertifiedRegressor(GaussianNB()), "CertifiedClassifier"),
        (CertifiedClassifier(GaussianNB(), costs=np.ones((3, 3))), "costs must"),
        (CertifiedRegressor(Mean(), clip=0), "clip must"),
        (CertifiedRegressor(Mean(), clip=1, target_range=(0, 1)), "only one"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_prefit_needs_a_fitted_model():
    with pytest.raises(NotFittedError, match="FrozenEstimator"):
        CertifiedClassifier(GaussianNB(), prefit=True).fit(X, y)


def test_the_cap_ignores_the_rows_that_count():
    X, y = LINE.sample(200, 0)
    model = CertifiedRegressor(Mean(), cv=2, random_state=0)
    seen = {}
    for change in 1.0, 0.5:
        first = model.fit(numbered(X), y)
        rows = first.held_out_rows_
        y = y.copy()
        y[rows] = model.estimator_.mean_ + change * (y[rows] - model.estimator_.mean_)
        model.fit(numbered(X), y)
        assert_array_equal(model.held_out_rows_, rows)
        seen[change] = model.certificate_
    assert seen[1.0].empirical_risk > seen[0.5].empirical_risk
    assert seen[1.0].loss == seen[0.5].loss


def test_a_model_that_interpolates_still_gets_a_wide_cap():
    X, y = LINE.sample(200, 0)
    model = CertifiedRegressor(DecisionTreeRegressor(), random_state=0).fit(X, y)
    assert model.certificate_.loss.clip > 2
    assert not is_false(model.certificate_, model, LINE)


@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_no_residual_spread_withholds_and_asks_for_clip(n_rows):
    model = CertifiedRegressor(Mean()).fit(X[:n_rows], np.ones(n_rows))
    assert not model.certificate_.valid
    assert "clip" in model.certificate_.reason
    assert_array_equal(model.predict(X), 1)


def test_target_range_clips_the_predictions():
    X, y = LINE.sample(200, 0)
    model = CertifiedRegressor(LinearRegression(), target_range=(-1, 1)).fit(X, y)
    assert np.abs(model.predict(X)).max() == 1
    assert model.certificate_.bound < model.certificate_.loss.maximum == 4


@pytest.mark.parametrize(("clip", "n_counted"), [("auto", 158), (3.0, 200)])
def test_a_prefit_regressor_spends_rows_only_on_a_missing_cap(clip, n_counted):
    finished = LinearRegression().fit(*LINE.sample(100, 1))
    model = CertifiedRegressor(finished, prefit=True, clip=clip)
    assert model.fit(*LINE.sample(200, 0)).certificate_.n == n_counted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "world"),
    [
        (CertifiedClassifier(Sign()), NOISE),
        (CertifiedClassifier(Sign(), costs=[[0, 2], [3, 0]]), NOISE),
        (CertifiedRegressor(Mean()), RegressionWorld(tails=2)),
    ],
)
def test_coverage_needs_the_payment_for_the_folds(model, world):
    n_runs, delta, n_false, n_false_unpaid = 300, 0.3, 0, 0
    for seed in range(n_runs):
        model.set_params(delta=delta, cv=20, random_state=seed)
        certificate = model.fit(*world.sample(600, seed)).certificate_
        n_false += is_false(certificate, model, world)
        risk = world.risk(model.predict(world.X), certificate.loss)
        n_false_unpaid += unpaid_bound(certificate) < risk
    assert n_false <= allowed_violations(n_runs, delta) < n_false_unpaid
