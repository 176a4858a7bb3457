"""Exponential weights for the forecasts of a time series, by AdaHedge.

The weights are a Gibbs posterior of each forecast's total gradient. A round's
mixability gap is its linear loss minus the rise of the posterior's soft minimum, and
the temperature is the sum of the gaps over log K. The regret is at most twice that sum.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skpacbayes._utils import inputs
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.constraints import check, one_of, require
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.typing import Floats, Matrix
from skpacbayes.base.mixins import PairedScoreMixin
from skpacbayes.stored import Versioned

__all__ = ["OnlineExponentialWeightsRegressor"]


class OnlineExponentialWeightsRegressor(
    PairedScoreMixin, Versioned, RegressorMixin, BaseEstimator
):
    """A running weighted mean of several forecasts, with a bound on its regret.

    Each column of ``X`` is a forecast of ``y``, made before ``y`` was known. In each
    round the estimator predicts, sees the targets, and moves its weights, by AdaHedge
    (de Rooij et al., 2014) on the gradients of the loss. There is nothing to tune.

    For every sequence, with no assumption and no probability, the total loss of those
    predictions exceeds that of the best fixed weights in hindsight by at most
    ``regret_bound_``. That is about the past, so there is **no** ``certificate_``.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error"}, default="squared_error"
        The loss that is summed over the rows.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
        The weights of the next round. They start equal, and sum to 1.
    predictions_ : ndarray of shape (n_samples,)
        For each row of the latest call, the prediction made before its round's targets
        were seen. Judge the estimator by these, and not by ``predict`` on past rows.
    regret_bound_ : float
        The bound, in units of the loss summed over all rows so far.
    n_seen_ : int
        The number of those rows.
    n_features_in_ : int
        The number of forecasts, at least 2.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import OnlineExponentialWeightsRegressor
    >>> y = np.sin(np.arange(1000) / 10)
    >>> forecasts = np.column_stack([y + 1, y - 3])
    >>> model = OnlineExponentialWeightsRegressor().fit(forecasts, y)
    >>> model.weights_.round(2).tolist()
    [0.75, 0.25]
    >>> bool(np.sum((model.predictions_ - y) ** 2) <= model.regret_bound_)
    True
    """

    _in_place_of_certificate = (
        "The rows of a series are not independent. Its guarantee is regret_bound_."
    )

    def __init__(self, loss: str = "squared_error") -> None:
        self.loss = loss

    def fit(self, X: Matrix, y: ArrayLike) -> "OnlineExponentialWeightsRegressor":
        """Start afresh, and replay a series at one row a round.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The forecasts, oldest row first.
        y : array-like of shape (n_samples,)
            The targets.

        Returns
        -------
        self : object
            The fitted estimator. If ``fit`` fails, the estimator is left unfitted.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return self._learn(X, y, one_round=False)

    def partial_fit(
        self, X: Matrix, y: ArrayLike
    ) -> "OnlineExponentialWeightsRegressor":
        """Play one round, whose rows all get the present weights.

        So the bound covers what :meth:`predict` gave for these rows just before.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The round's forecasts.
        y : array-like of shape (n_samples,)
            Its targets.

        Returns
        -------
        self : object
            The estimator. If the rows are refused, it is as it was.
        """
        return self._learn(X, y, one_round=True)

    def predict(self, X: Matrix) -> Floats:
        """Return the mean of the forecasts, under the present weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The forecasts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row.
        """
        check_is_fitted(self)
        return self._convert_features(X, reset=False) @ self.weights_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on features that are no forecasts
        return tags

    def _learn(
        self, X: Matrix, y: ArrayLike, one_round: bool
    ) -> "OnlineExponentialWeightsRegressor":
        before = dict(vars(self))
        try:
            self._play(X, y, one_round)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _play(self, X: Matrix, y: ArrayLike, one_round: bool) -> None:
        """Change no array in place, so that a failure can be undone."""
        check("loss", self.loss, one_of("squared_error", "absolute_error"))
        is_first = not hasattr(self, "weights_")
        inputs.check_same_order(X=X, y=y)
        targets = inputs.as_finite("y", inputs.as_target(y)).copy()
        X = read_only(self._convert_features(X, reset=is_first))
        inputs.check_lengths(X, targets)
        if is_first:
            self._loss_, self._totals_ = self.loss, np.zeros(X.shape[1])
            self.regret_bound_, self.n_seen_ = 0.0, 0
        require(
            self.loss == self._loss_,
            f"loss was {self._loss_!r} in earlier rounds. Call fit to start afresh.",
        )
        totals, weights = self._totals_.copy(), np.empty(X.shape[1])
        predictions, gap = np.empty(len(X)), self.regret_bound_ / 2
        size, is_squared = len(X) if one_round else 1, self.loss == "squared_error"
        for rows in row_blocks(len(X), X.shape[1], fewest=size):
            state = gap, totals, weights, predictions[rows]
            gap = _play_rounds(X[rows], targets[rows], size, is_squared, *state)
        require(
            np.isfinite([2 * gap, *totals]),
            "The losses are too large for float64. Rescale X and y.",
        )
        self._totals_, self.weights_, self.predictions_ = totals, weights, predictions
        self.regret_bound_, self.n_seen_ = 2 * gap, self.n_seen_ + len(X)

    def _convert_features(self, X: Matrix, *, reset: bool) -> Floats:
        fewest = 2 if reset else 1  # later, the error names the number expected
        return inputs.check_numeric_features(
            self,
            X,
            reset=reset,
            dtype=np.float64,
            order="C",
            ensure_min_features=fewest,
        )


@kernel
def _play_rounds(
    X: Floats,
    y: Floats,
    round_size: int,
    is_squared: bool,
    gap: float,
    totals: Floats,
    weights: Floats,
    predictions: Floats,
) -> float:
    """Predict and learn, in rounds of some rows; return the new sum of the gaps."""
    n_forecasts = X.shape[1]
    gradient, log_size = np.empty(n_forecasts), math.log(n_forecasts)
    soft_minimum = _reweigh(totals, gap / log_size, weights)
    for start in range(0, y.size, round_size):
        gradient[:] = 0.0
        for row in range(start, start + round_size):
            prediction = 0.0
            for k in range(n_forecasts):
                prediction += weights[k] * X[row, k]
            predictions[row] = prediction
            error = prediction - y[row]
            slope = 2 * error if is_squared else np.sign(error)
            for k in range(n_forecasts):
                # A common shift changes no weight, and this one keeps ties exact.
                gradient[k] += slope * (X[row, k] - X[row, 0])
        linear_loss = 0.0
        for k in range(n_forecasts):
            linear_loss += weights[k] * gradient[k]
            totals[k] += gradient[k]
        rise = _reweigh(totals, gap / log_size, weights) - soft_minimum
        gap += max(linear_loss - rise, 0.0)
        totals -= totals.min()
        soft_minimum = _reweigh(totals, gap / log_size, weights)
    return gap


@kernel
def _reweigh(totals: Floats, temperature: float, weights: Floats) -> float:
    """Fill in the Gibbs weights, and return the soft minimum of ``totals``."""
    least, mass = totals.min(), 0.0
    for k in range(totals.size):
        excess = totals[k] - least
        weights[k] = math.exp(-excess / temperature) if excess > 0 else 1.0
        mass += weights[k]
    weights /= mass
    return least - temperature * math.log(mass / totals.size)
