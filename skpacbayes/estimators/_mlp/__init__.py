"""A multi-layer perceptron with a certificate."""

from skpacbayes.estimators._mlp._classifier import PACBayesMLPClassifier

__all__ = ["PACBayesMLPClassifier"]
