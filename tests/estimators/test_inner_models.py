"""A model that fits all of the rows fits a fold or a bag, with its fit parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesMajorityVote,
    certify,
)
from skpacbayes.wrappers.relabelling import RelabelledClassifier

X = np.random.default_rng(0).normal(size=(100, 2))
y = (X[:, 0] > 0).astype(int)
RARE = np.append(1, 2 * y[1:])  # class 1 has one row
WEIGHTS = np.arange(1.0, 101)


class Strict(ClassifierMixin, BaseEstimator):
    """Needs the labels 0 to k - 1 like XGBoost, or every weighted one like LightGBM."""

    def __init__(self, numbered=False, class_weight=None):
        self.numbered = numbered
        self.class_weight = class_weight

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        if self.numbered and self.classes_[-1] >= len(self.classes_):
            raise ValueError("Invalid classes inferred from unique values of y.")
        if unknown := set(self.class_weight or ()) - set(y):
            raise KeyError(unknown)
        return self

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        return np.eye(len(self.classes_))[np.where(X[:, 0] > 0, -1, 0)]


class Recorder(Strict):
    def fit(self, X, y, sample_weight=None, **params):
        self.seen_, self.weights_, self.params_ = X, sample_weight, params
        return super().fit(X, y)


def vote_of(model):
    return PACBayesMajorityVote(model, n_estimators=8, random_state=0)


@pytest.mark.parametrize(
    "inner",
    [
        Strict(numbered=True),
        Strict(class_weight={0: 1, 1: 9, 2: 3}),
        make_pipeline(Strict(numbered=True, class_weight={0: 1, 1: 9, 2: 3})),
        LogisticRegression(class_weight={1: 9}),
        GaussianNB(priors=[0.45, 0.1, 0.45]),
    ],
)
def test_a_class_may_be_absent(inner):
    before = repr(inner)
    for model in CertifiedClassifier(inner, random_state=0), vote_of(inner):
        model = pickle.loads(pickle.dumps(model.fit(X, RARE)))
        assert model.certificate_.valid
        assert model.score(X, RARE) > 0.85
        assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    assert repr(inner) == before


def test_only_a_model_from_another_library_is_relabelled():
    weights = {0: 1, 1: 9, 2: 3}
    voters = vote_of(LogisticRegression(class_weight=weights)).fit(X, RARE).estimators_
    assert {type(voter) for voter in voters} == {LogisticRegression}
    assert {0: 1, 2: 3} in [voter.class_weight for voter in voters]
    voters = vote_of(Strict(True, weights)).fit(X, RARE).estimators_
    assert {type(voter) for voter in voters} == {Strict, RelabelledClassifier}
    for voter in voters:
        if isinstance(voter, RelabelledClassifier):
            assert voter.estimator_.class_weight == {0: 1, 1: 3}


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()])
@pytest.mark.parametrize("wrap", [CertifiedClassifier, CertifiedRegressor, vote_of])
def test_a_level_may_be_absent_and_is_not_learnt_from_other_rows(wrap, encoder):
    frame = pd.DataFrame({"a": X[:, 0], "site": [f"site {i}" for i in range(100)]})
    last = Ridge() if wrap is CertifiedRegressor else LogisticRegression()
    encode = make_column_transformer((encoder, ["site"]), remainder="passthrough")
    model = wrap(make_pipeline(encode, last)).fit(frame, y)
    assert model.certificate_.valid
    assert model.predict(frame).shape == (100,)
    inner = model.estimators_[0] if wrap is vote_of else model.estimator_
    assert len(inner[0].transformers_[0][1].categories_[0]) <= 80
    assert encoder.handle_unknown == "error"


@pytest.mark.parametrize(
    ("wrap", "part"), [(CertifiedClassifier, "fold 1"), (vote_of, "bag of voter 1")]
)
def test_a_failure_keeps_its_type_and_names_the_part(wrap, part):
    with pytest.raises(KeyError, match=part) as caught:
        wrap(Strict(class_weight={7: 1})).fit(X, y)
    assert caught.value.__cause__.args == ({7},)


def test_a_relabelled_voter_keeps_its_importances():
    class Tree(Strict):
        feature_importances_ = np.array([1.0, 0.0])

    assert_array_equal(vote_of(Tree()).fit(X, RARE).feature_importances_, [1, 0])


@pytest.mark.parametrize(
    "nest", [lambda m: m, lambda m: GridSearchCV(make_pipeline(m), {}, cv=2)]
)
@pytest.mark.parametrize(
    ("wrap", "stack"),
    [
        (CertifiedClassifier, StackingClassifier([("a", GaussianNB())], cv=2)),
        (CertifiedRegressor, StackingRegressor([("a", Ridge())], cv=2)),
    ],
)
def test_a_default_stack_has_no_predict_until_it_is_fitted(wrap, stack, nest):
    model = wrap(nest(stack), cv=2, random_state=0).fit(X, y)
    assert model.certificate_.valid
    assert wrap(model.estimator_, prefit=True).fit(-X, 1 - y).certificate_.valid
    metric = "accuracy" if wrap is CertifiedClassifier else "mae"
    assert certify(model.estimator_, -X, 1 - y, metric, new_rows=True)[metric].upper > 0
    if wrap is CertifiedClassifier:
        vote = PACBayesMajorityVote(estimators=[nest(stack)], cv=2, random_state=0)
        assert vote.fit(X, y).certificate_.valid


def assert_own_weights(recorder):
    assert_array_equal(recorder.seen_, X[np.asarray(recorder.weights_, int) - 1])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("held", [np.array, list, pd.Series])
def test_weights_train_the_model_and_stay_out_of_the_certificate(routing, held):
    model, noisy = CertifiedClassifier(Recorder(), random_state=0), y ^ (X[:, 1] > 1)
    plain = model.fit(X, noisy).certificate_
    with config_context(enable_metadata_routing=routing):
        model.fit(X, noisy, sample_weight=held(WEIGHTS), columns=[1], eval_set=None)
    assert_own_weights(model.estimator_)
    assert model.estimator_.params_ == {"columns": [1], "eval_set": None}
    assert model.certificate_ == plain


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_step_and_a_regressor(routing):
    model = CertifiedClassifier(make_pipeline(Recorder()))
    with config_context(enable_metadata_routing=routing):
        model.fit(X, y, recorder__sample_weight=WEIGHTS)
    assert_own_weights(model.estimator_[0])
    model = CertifiedRegressor(Ridge()).fit(X, y, sample_weight=y)
    assert model.predict(X) == pytest.approx(1)


@pytest.mark.parametrize("name", ["sample_weight", "alias"])
def test_routing_brings_weights_through_a_pipeline(name):
    with config_context(enable_metadata_routing=True):
        inner = Recorder().set_fit_request(sample_weight=name)
        outer = make_pipeline(CertifiedClassifier(inner)).fit(X, y, **{name: WEIGHTS})
        assert_own_weights(outer[0].estimator_)
        model = CertifiedClassifier(make_pipeline(inner)).fit(X, y, **{name: WEIGHTS})
        assert_own_weights(model.estimator_[0])


@pytest.mark.parametrize(
    "params",
    [
        {"eval_set": [(X, y)]},
        {"recorder__eval_set": [(X[:9], y[:9])]},
        {"X_val": X, "y_val": y},
        {"eval_X": X[:9]},
        {"validation_data": (X, y)},
        {"watch": {"rows": (X, y)}},
        {"watch": X[::-1]},
        {"start": GaussianNB().fit(X, y)},
        {"init_model": "model.txt"},
        {"coef_init": [0.5, 0.5]},
        {"recorder__coef_init": WEIGHTS},
        {"intercept_init": 0.5},
        {"initial_weights": [0.5, 0.5]},
        {"w0": X[0]},
    ],
)
def test_other_rows_are_refused(params):
    with pytest.raises(ValueError, match=r"validation_fraction.*prefit=True"):
        CertifiedClassifier(Recorder()).fit(X, y, **params)


def test_other_misplaced_parameters_are_refused():
    finished = CertifiedClassifier(Recorder().fit(X, y), prefit=True)
    with pytest.raises(ValueError, match="trains nothing"):
        finished.fit(X, y, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="each of 100 rows"):
        CertifiedClassifier(Recorder()).fit(X, y, sample_weight=WEIGHTS[:80])


def test_groups_cannot_reach_the_model_alone():
    search, groups = GridSearchCV(GaussianNB(), {}, cv=GroupKFold(2)), WEIGHTS // 4
    with pytest.raises(ValueError, match="as groups"):
        CertifiedClassifier(make_pipeline(search)).fit(
            X, y, gridsearchcv__groups=groups
        )
    with config_context(enable_metadata_routing=True):
        search.cv.set_split_request(groups="patient")
        with pytest.raises(ValueError, match="as groups"):
            CertifiedClassifier(search).fit(X, y, patient=groups)
