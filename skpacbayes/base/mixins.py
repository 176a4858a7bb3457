"""Methods that several estimators have beside ``predict``."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from skpacbayes._utils import inputs
from skpacbayes._utils.columns import count_rows
from skpacbayes._utils.constraints import COUNT, FLAG, check, check_memory
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.typing import Array, Floats, Matrix, Seed

_Self = TypeVar("_Self")


class PairedScoreMixin:
    """Guards scikit-learn's ``score``, which pairs rows by position."""

    def score(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy of a classifier, or the R2 of a regressor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            The score, which nothing guarantees.
        """
        inputs.check_same_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


class SampleWeightMixin:
    """Lets ``fit`` take ``sample_weight``, which ``propose`` finds in its sample."""

    def fit(
        self: _Self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> _Self:
        """Fit the model and certify it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Independent rows from one distribution, in any order.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row matters in training; only the ratios count. In a
            certificate every row counts once, even one of weight 0.
        groups : array-like of shape (n_samples,), default=None
            The subject of each row, where subjects are independent and rows are not.
            The bound is then on the loss of a random row of a new subject.

        Returns
        -------
        self : object
            The fitted estimator. If ``fit`` fails, the estimator is left unfitted.
        """
        return self._fit(X, y, groups, {}, sample_weight)  # type: ignore[attr-defined]


class LogProbaMixin:
    """Adds ``predict_log_proba`` to a classifier that has ``predict_proba``."""

    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return the logarithm of ``predict_proba``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The log-probabilities, which are ``-inf`` where a probability is 0.
        """
        probabilities = self.predict_proba(X)  # type: ignore[attr-defined]
        with np.errstate(divide="ignore"):
            return np.log(probabilities)


class RandomisedPredictorMixin(metaclass=ABCMeta):
    """Adds ``sample_predictions`` to a classifier that has a posterior."""

    classes_: Array
    validate_features: Callable[[Matrix], Matrix]

    def sample_predictions(
        self,
        X: Matrix,
        n_draws: int = 1,
        random_state: Seed = None,
        *,
        same_model: bool = False,
    ) -> Array:
        """Predict each row with a fresh model from the posterior.

        ``gibbs_certificate_`` bounds the error rate of this randomised predictor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        n_draws : int, default=1
            The number of predictions for each row.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.
        same_model : bool, default=False
            Let all rows share each drawn model, as for a picture of its boundary. One
            model may err more often than the certificate says; their mean does not.

        Returns
        -------
        ndarray of shape (n_draws, n_samples)
            The labels.
        """
        X, n_rows = self.validate_features(X), count_rows(X)
        check("n_draws", n_draws, COUNT)
        check("same_model", same_model, FLAG)
        check_memory(32.0 * n_draws * (n_rows + 1), "Lower n_draws.")
        shape = int(n_draws), 1 if same_model else n_rows
        positions = self._draw_classes(X, shape, make_stream(random_state, 0))
        # Fitted on one class, a model may still have a score for an absent second one.
        return self.classes_.take(positions, mode="clip")

    @abstractmethod
    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        """Draw an array of models, which broadcasts against the rows; give classes."""
