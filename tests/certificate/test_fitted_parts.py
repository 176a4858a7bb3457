"""However a step holds a model that has seen the rows, the bound is withheld."""

import functools
import types

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skpacbayes import CertifiedClassifier, PACBayesMajorityVote, certify

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((200, 3)), RNG.integers(2, size=200)
MEMORY = DecisionTreeRegressor().fit(X, Y)
REGISTRY = {"models": [MEMORY]}
SETTINGS = types.SimpleNamespace(model=MEMORY)


def recall(X):
    return MEMORY.predict(X)[:, None]


@functools.cache
def load():
    return MEMORY


class Scorer:
    model = MEMORY

    def __call__(self, X):
        return self.model.predict(X)[:, None]


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return recall(X)


class Booster(BaseEstimator):
    """Has no public fitted attribute, as XGBoost's regressor has none."""

    def fit(self, X, y):
        self._table = {row.tobytes(): value for row, value in zip(X, y, strict=True)}
        return self

    def predict(self, X):
        return np.array([[self._table.get(row.tobytes(), 0)] for row in X])

    def __sklearn_is_fitted__(self):
        return hasattr(self, "_table")


class Encoder:
    """A transformer that inherits nothing from scikit-learn."""

    def fit(self, X, y):
        self.table_ = {row.tobytes(): value for row, value in zip(X, y, strict=True)}
        return self

    def transform(self, X):
        return np.array([[self.table_.get(row.tobytes(), 0)] for row in X])


class Duck:
    """Inherits nothing, and fills a private table in place."""

    def __init__(self, default):
        self.default, self._table, self.classes_ = default, {}, None

    def fit(self, X, y):
        self._table.update(zip(X[:, 0], y, strict=True))
        return self

    def predict(self, X):
        return np.array([[self._table.get(x, self.default)] for x in X[:, 0]])

    transform = predict


class Cat(Duck):
    """Can be cloned, and says in its own way whether it is fitted, like CatBoost."""

    def get_params(self, deep=True):
        return {"default": self.default}

    def is_fitted(self):
        return bool(self._table)


class Secretive(Cat):
    def is_fitted(self):
        return False


class Unclonable(Cat):
    def get_params(self, deep=True):
        return {"unknown": 0}


class Owner(TransformerMixin, BaseEstimator):
    def __init__(self, model=None):
        self.model, self._spare = model, Cat(0)

    def transform(self, X):
        return (self.model or self._spare).predict(X)

    def fit(self, X, y):
        self._spare.fit(X, y)
        return self


def closing_over(model):
    return lambda X: model.predict(X)


def step(function, **kw_args):
    return FunctionTransformer(function, kw_args=kw_args)


HOLDERS = {
    "helper": step(lambda X: recall(X)),
    "comprehension": step(lambda X: np.array([MEMORY.predict([row]) for row in X])),
    "keyword default": step(lambda X, *, model=MEMORY: model.predict(X)[:, None]),
    "container": step(lambda X: REGISTRY["models"][0].predict(X)[:, None]),
    "namespace": step(lambda X: SETTINGS.model.predict(X)[:, None]),
    "cached loader": step(lambda X: load().predict(X)[:, None]),
    "class attribute": step(Scorer()),
    "kw_args": step(lambda X, score: score(X), score=recall),
    "own transformer": Step(),
    "private state": step(closing_over(Booster().fit(X, Y))),
    "own word": step(closing_over(Cat(0).fit(X, Y))),
    "false word": step(closing_over(Secretive(0).fit(X, Y))),
    "bound method": step(Secretive(0).fit(X, Y).predict),
    "copied parameter": Owner(Duck(0).fit(X, Y)),
    "plain class": step(Encoder().fit(X, Y).transform),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_fitted_model_is_found(holder):
    inner = make_pipeline(HOLDERS[holder], DecisionTreeClassifier())
    certificate = CertifiedClassifier(inner).fit(X, Y).certificate_
    assert not certificate.valid
    assert "stays fitted" in certificate.reason
    assert certificate.nominal_bound < 0.2  # the labels are noise


def test_a_fitted_model_is_found_in_a_voter():
    vote = PACBayesMajorityVote(make_pipeline(Step(), GaussianNB()), n_estimators=2)
    assert "stays fitted" in vote.fit(X, Y).certificate_.reason


def test_a_fitted_model_that_the_step_never_names_is_no_fault():
    inner = make_pipeline(step(lambda X: np.array([abs(x) for x in X])), GaussianNB())
    assert CertifiedClassifier(inner).fit(X, Y).certificate_.valid


@pytest.mark.parametrize("first", [Duck(0), Cat(0), Owner()])
def test_a_step_that_is_refitted_is_no_fault(first):
    inner = make_pipeline(first, DecisionTreeClassifier())
    certificate = CertifiedClassifier(inner, random_state=0).fit(X, Y).certificate_
    assert certificate.valid
    assert certificate.bound > 0.45


def test_a_voter_needs_no_base_class():
    vote = PACBayesMajorityVote(Cat(0), n_estimators=2, random_state=0)
    assert vote.fit(X, Y).certificate_.valid


@pytest.mark.parametrize(
    "model",
    [Duck(0), Cat(0), Unclonable(0), Booster(), GaussianNB(), make_pipeline(Booster())],
)
def test_a_rival_is_fitted_only_after_its_fit(model):
    compare = functools.partial(certify, GaussianNB().fit(X, Y), X, Y, "accuracy")
    with pytest.raises(NotFittedError, match="versus must be fitted"):
        compare(versus=model, new_rows=True)
    for rival in model.fit(X, Y), types.SimpleNamespace(predict=model.predict):
        assert compare(versus=rival, new_rows=True).versus == type(rival).__name__


def test_the_cure_works():
    finished = make_pipeline(step(recall), DecisionTreeClassifier()).fit(X, Y)
    model = CertifiedClassifier(finished, prefit=True).fit(X + 10 * X[::-1], Y)
    assert 0.5 < model.certificate_.bound < 0.7
