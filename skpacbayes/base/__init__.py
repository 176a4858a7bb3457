"""The ``fit`` that every estimator shares. Inherit from here to write your own.

An estimator learns in ``propose`` and returns candidates. ``fit`` scores each by the
estimator's own ``predict``, keeps the one with the lowest bound, and audits it.

>>> import numpy as np
>>> from sklearn.datasets import load_breast_cancer
>>> from sklearn.naive_bayes import GaussianNB
>>> from skpacbayes.base import BaseCertifiedClassifier
>>> from skpacbayes.certificate import Candidate
>>> class BestOfThree(BaseCertifiedClassifier):
...     def __init__(self, delta=0.05, random_state=None):
...         self.delta, self.random_state = delta, random_state
...
...     def propose(self, sample, budget, rng):
...         for fold in sample.folds(3, rng):
...             model = GaussianNB().fit(sample.X[fold.prior], sample.y[fold.prior])
...             yield Candidate({"model_": model}, fold, fold.share_of(budget))
...
...     def predict(self, X):
...         return self.classes_[self.model_.predict(self.validate_features(X))]
>>> model = BestOfThree(random_state=0).fit(*load_breast_cancer(return_X_y=True))
>>> model.certificate_.valid, model.certificate_.bound < 0.12
(True, True)
"""

from skpacbayes.base.mixins import (
    LogProbaMixin,
    RandomisedPredictorMixin,
    SampleWeightMixin,
)
from skpacbayes.base.shared_fit import BaseCertified
from skpacbayes.base.tasks import BaseCertifiedClassifier, BaseCertifiedRegressor

__all__ = [
    "BaseCertified",
    "BaseCertifiedClassifier",
    "BaseCertifiedRegressor",
    "LogProbaMixin",
    "RandomisedPredictorMixin",
    "SampleWeightMixin",
]
