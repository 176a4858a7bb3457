"""What a bound can be about, and the error rate."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import ArrayLike

from skpacbayes._utils.constraints import check, interval
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.stored import Stored

_MAXIMUM = interval(0, math.inf, "(]")
# Increasing maps of [0, 1] onto itself, from a mean to a metric and back.
LINKS: dict[str, tuple[Any, Any]] = {
    "identity": (lambda mean: mean, lambda value: value),
    "root": (np.sqrt, np.square),
    "f1": (lambda mean: mean / (2 - mean), lambda value: 2 * value / (1 + value)),
}


class Metric(Stored, ABC):
    """What a bound is about: each row's loss, which rows count, and the largest loss.

    To write your own, set ``maximum`` and define ``__call__``. Fix both before you look
    at the rows. Override :meth:`counts` for a mean over only some of them.

    Attributes
    ----------
    maximum : float
        Every loss, on any possible row, lies between 0 and this.
    name : str
        What a report calls it; by default, the name of the class.
    greater_is_better : bool
        If true, the metric is ``maximum`` minus the mean loss, as recall is.
    uses_scores : bool
        If true, ``y_pred`` is what ``predict_proba`` gives, or the ``y_score`` of
        :func:`~skpacbayes.certify_predictions`, and not what ``predict`` gives.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.certificate import Metric
    >>> class TooLow(Metric):
    ...     maximum = 1.0
    ...
    ...     def __call__(self, y_true, y_pred):
    ...         return np.asarray(y_pred) < np.asarray(y_true) - 10
    >>> TooLow()([50, 20], [30, 25]).tolist()
    [True, False]
    """

    greater_is_better: ClassVar[bool] = False
    uses_scores: ClassVar[bool] = False
    _words: ClassVar[str] = ""  # what a sentence calls it, if not by its name
    _link: ClassVar[str] = "identity"
    # Whether the metric ignores how common each class is.
    _is_within_classes: ClassVar[bool] = False
    # Whether its independent values come from blocks of rows, and not from single ones.
    _uses_blocks: ClassVar[bool] = False

    @property
    @abstractmethod
    def maximum(self) -> float:
        """The largest value that the loss can take."""

    @abstractmethod
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        """Return each row's loss, in the units of the bound."""

    def counts(self, y_true: Array, y_pred: Array) -> Array | None:
        """Mark the rows that the mean is over, each by its own values; None is all."""
        return None

    def is_capped(self, y_true: Array, y_pred: Array) -> Array | None:
        """Mark the rows whose loss a cap has lowered; None if there is no cap."""
        return None

    def _without_cap(self) -> "Metric":
        """Return the metric that readers know, of which this is the bounded form."""
        return self

    @property
    def name(self) -> str:
        """The key of this metric in a report."""
        return type(self).__name__

    def in_words(self) -> tuple[str, str]:
        """Return what a sentence calls the risk, and any proviso that must follow."""
        return self._words or "mean of " * (not self.greater_is_better) + self.name, ""

    @property
    def _unit(self) -> float:
        """A loss without a cap keeps its own units."""
        return self.maximum if self.maximum < math.inf else 1.0

    @final
    def to_unit(self, losses: Any) -> Any:
        """Map losses to [0, 1], where the risk is their mean."""
        return LINKS[self._link][1](losses / self._unit)

    @final
    def from_unit(self, mean: float) -> float:
        """Undo :meth:`to_unit`."""
        return float(LINKS[self._link][0](mean)) * self._unit

    def independent_losses(self, y_true: Array, y_pred: Array, seed: int = 0) -> Array:
        """Return independent values in [0, 1] whose mean is the scaled risk.

        These are the losses of the rows that count. A metric of several rows at a time
        deals them into blocks, by the ``seed`` and their labels alone.
        """
        losses = self.unit_losses(y_true, y_pred)
        counted = self.checked_counts(y_true, y_pred)
        return losses if counted is None else losses[counted]

    @property
    def is_conditional(self) -> bool:
        """Whether only some rows count."""
        return type(self).counts is not Metric.counts

    def checked_counts(self, y_true: Array, y_pred: Array) -> Array | None:
        """Return :meth:`counts`, which must be a flag for each row."""
        counted = self.counts(y_true, y_pred)
        if counted is None:
            return None
        counted = np.asarray(counted)
        if counted.dtype != bool or counted.shape != (len(y_true),):
            raise ValueError(
                f"{self.name}.counts must give True or False for each row."
            )
        return counted

    def unit_losses(self, y_true: Array, y_pred: Array) -> Array:
        """Return each row's checked loss in [0, 1], as booleans if it is 0 or 1."""
        check(f"The maximum of {self.name}", self.maximum, _MAXIMUM)
        losses = np.asarray(self(y_true, y_pred))
        if losses.shape != (len(y_true),):
            raise ValueError(
                f"{self.name} must give one loss for each of {len(y_true)} rows; got "
                f"the shape {losses.shape}."
            )
        if losses.dtype == bool and self.maximum == 1:
            return losses
        units = self.to_unit(losses.astype(np.float64, copy=False))
        if np.isnan(units).any():
            raise FloatingPointError(
                f"No bound: a row's {self.name} is NaN. The predictions are not finite."
            )
        top = self.maximum / self._unit
        if units.size and not 0 <= units.min() <= units.max() <= top + 1e-12:
            raise ValueError(
                f"Every loss of {self.name} must lie in [0, {self.maximum:g}]; got "
                f"values from {losses.min():g} to {losses.max():g}."
            )
        return np.minimum(units, top, out=units)

    def __repr__(self) -> str:
        return f"{self.name}(y, prediction), in [0, {self.maximum:.6g}]"


class Loss(Metric):
    """A metric that is the mean loss over all rows, and prints as its formula."""


@dataclass(frozen=True, repr=False)
class ZeroOneLoss(Loss):
    """1 for a wrong label and 0 for the right one: its mean is the error rate."""

    name, maximum, _words = "error", 1.0, "error rate"

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        return np.not_equal(*paired(y_true, y_pred)).astype(np.float64)

    def unit_losses(self, y_true: Array, y_pred: Array) -> Array:
        return np.not_equal(*paired(y_true, y_pred))

    def __repr__(self) -> str:
        return "1[y != prediction]"


ZERO_ONE = ZeroOneLoss()


def paired(
    y_true: ArrayLike, y_pred: ArrayLike, dtype: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Flatten single columns, which would broadcast against a vector to a square."""
    truths, predictions = np.asarray(y_true, dtype), np.asarray(y_pred, dtype)
    if truths.ndim == 2 and truths.shape[1] == 1:
        truths = truths[:, 0]
    if predictions.shape == (truths.size, 1):
        predictions = predictions[:, 0]
    return truths, predictions
