"""The Gibbs posterior over thresholds on one feature."""

from skpacbayes.estimators._threshold._classifier import GibbsThresholdClassifier

__all__ = ["GibbsThresholdClassifier"]
