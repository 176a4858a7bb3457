"""Every estimator, for the tests that all of them must pass."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import get_tags

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    ExponentialWeightsRegressor,
    GibbsLinearClassifier,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    PACBayesMLPClassifier,
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
)

OWN_MODELS = [
    GibbsThresholdClassifier(random_state=0),
    SparseExponentialWeightsRegressor(random_state=0),
    SparseExponentialWeightsClassifier(random_state=0),
    PACBayesMajorityVote(random_state=0),
    ExponentialWeightsRegressor(random_state=0),
    GibbsLinearClassifier(random_state=0),
    VariationalLinearClassifier(random_state=0),
    PACBayesMLPClassifier(random_state=0),
]
WRAPPERS = [
    CertifiedClassifier(LogisticRegression(), random_state=0),
    CertifiedRegressor(Ridge(), random_state=0),
]
ESTIMATORS = OWN_MODELS + WRAPPERS
RANDOMISED = [model for model in OWN_MODELS if hasattr(model, "sample_predictions")]


def name_of(estimator):
    return type(estimator).__name__


def is_binary_only(estimator):
    return (
        is_classifier(estimator) and not get_tags(estimator).classifier_tags.multi_class
    )


def make_data(estimator, n_rows=150, n_classes=2):
    """Return a learnable problem whose features are exact in float32."""
    rng = np.random.default_rng(0)
    X = rng.integers(-2000, 2000, (n_rows, 4)) / 1024
    signal = 2 * X[:, 0] + X[:, 1] + 0.3 * rng.standard_normal(n_rows)
    if not is_classifier(estimator):
        return X, signal
    n_classes = 2 if is_binary_only(estimator) else n_classes
    return X, np.argsort(np.argsort(signal)) * n_classes // n_rows
