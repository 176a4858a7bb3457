"""Estimators outside the package, whose candidates a test writes itself.

Each model is a column of ``X``, which holds its predictions.
"""

from skpacbayes.base import BaseCertifiedClassifier, BaseCertifiedRegressor
from skpacbayes.certificate import Candidate


class ScriptedClassifier(BaseCertifiedClassifier):
    def __init__(self, script, delta=0.05, random_state=None):
        self.script, self.delta, self.random_state = script, delta, random_state

    def propose(self, sample, budget, rng):
        return self.script(sample, budget, rng)

    def predict(self, X):
        return self.classes_[self.validate_features(X)[:, self.column_].astype(int)]


class ScriptedRegressor(BaseCertifiedRegressor):
    __init__, propose = ScriptedClassifier.__init__, ScriptedClassifier.propose

    def predict(self, X):
        return self.validate_features(X)[:, self.column_]


def on_all_rows(column=0, **options):
    """Return the script that proposes one model, on which every row counts."""
    return lambda sample, budget, rng: [
        Candidate({"column_": column}, sample.split(0, rng), budget, **options)
    ]
