"""What a fitted wrapper or vote may hold in place of the model that it was given."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if

from skpacbayes._utils.typing import Array, Floats, Matrix
from skpacbayes.stored import Versioned


def inner_has(method: str) -> Callable[[Any], bool]:
    """Return the test for ``available_if`` that a wrapped model has a method."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class RelabelledClassifier(ClassifierMixin, Versioned, BaseEstimator):
    """A classifier that learns the labels 0 to k - 1, and predicts the original ones.

    It stands in for a model, such as XGBoost's, that refuses the gap which a class
    leaves in the labels when a fold or a bag lacks it.

    Parameters
    ----------
    estimator : classifier
        The model to fit on the new labels.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone. Its label ``i`` means ``classes_[i]``.
    classes_ : ndarray of shape (n_classes,)
        The original labels.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Matrix, y: ArrayLike, **params: Any) -> "RelabelledClassifier":
        """Fit a clone on each label's position in ``classes_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.
        y : array-like of shape (n_samples,)
            The labels.
        **params : dict
            Passed to the model's ``fit``.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        self.classes_, positions = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(X, positions, **params)
        return self

    def predict(self, X: Matrix) -> Array:
        """Return the model's predictions as original labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        return self.classes_[np.asarray(self.estimator_.predict(X), dtype=np.intp)]

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Matrix) -> Floats:
        """Return the model's probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self.estimator_.predict_proba(X)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Matrix) -> Floats:
        """Return the model's scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self.estimator_.decision_function(X)
