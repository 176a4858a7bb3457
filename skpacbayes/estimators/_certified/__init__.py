"""A certificate for any scikit-learn model."""

from skpacbayes.estimators._certified._classifier import CertifiedClassifier
from skpacbayes.estimators._certified._regressor import CertifiedRegressor

__all__ = ["CertifiedClassifier", "CertifiedRegressor"]
