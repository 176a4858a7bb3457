"""The losses that estimators certify, other than the error rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skpacbayes._utils.constraints import INTERVAL, POSITIVE, check, interval
from skpacbayes._utils.figures import figure
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate.metrics import Loss, Metric, paired


@dataclass(frozen=True, repr=False)
class CostLoss(Loss):
    """The cost ``costs[i][j]`` of predicting ``labels[j]`` for a true ``labels[i]``.

    A pandas DataFrame or a dict of dicts is read by its own labels, with the truth in
    the rows or the outer keys.
    """

    name, _words = "cost", "mean cost"
    labels: tuple[Any, ...]
    costs: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        size = len(self.labels)
        object.__setattr__(self, "labels", tuple(np.asarray(self.labels).tolist()))
        costs = np.asarray(_in_order(self.costs, self.labels))
        if costs.shape != (size, size):
            raise ValueError(
                f"costs must be a matrix of shape {(size, size)}, a row and a column "
                f"for each class; got {costs.shape}."
            )
        costs = costs.astype(np.float64)
        if not (np.isfinite(costs).all() and costs.min() >= 0 and costs.max() > 0):
            raise ValueError("costs must be finite, non-negative and not all zero.")
        object.__setattr__(self, "costs", tuple(map(tuple, costs.tolist())))

    @property
    def maximum(self) -> float:
        return max(map(max, self.costs))

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        truths, predictions = map(self._positions, paired(y_true, y_pred))
        return np.array(self.costs)[truths, predictions]

    def __repr__(self) -> str:
        costs = [list(row) for row in self.costs]
        return f"cost[y, prediction], with cost = {costs} for {list(self.labels)}"

    def _positions(self, y: np.ndarray) -> np.ndarray:
        seen, codes = np.unique(y, return_inverse=True)
        if unknown := [label for label in seen.tolist() if label not in self.labels]:
            raise ValueError(f"The cost matrix has no entry for the labels {unknown}.")
        positions = [self.labels.index(label) for label in seen.tolist()]
        return np.array(positions, dtype=np.intp)[codes].reshape(y.shape)


class SquaredError(Loss):
    """Squared error, in either of its bounded forms."""

    name = "mse"

    def _without_cap(self) -> Metric:
        return PLAIN_SQUARED


@dataclass(frozen=True, repr=False)
class CappedSquaredLoss(SquaredError):
    """Squared error, capped at ``clip ** 2``. An infinite ``clip`` caps nothing."""

    clip: float

    def __post_init__(self) -> None:
        check("clip", self.clip, interval(1e-150, math.inf, "[]"))
        object.__setattr__(self, "clip", float(self.clip))

    @property
    def maximum(self) -> float:
        return self.clip * self.clip

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        errors = np.asarray(np.subtract(*paired(y_true, y_pred, np.float64)))
        return np.square(np.clip(errors, -self.clip, self.clip, out=errors), out=errors)

    def is_capped(self, y_true: Array, y_pred: Array) -> Array:
        return np.abs(np.subtract(*paired(y_true, y_pred, np.float64))) > self.clip

    def in_words(self) -> tuple[str, str]:
        if math.isinf(self.clip):
            return "mean squared error", ""
        cap = f"{figure(self.clip)} (its square at {figure(self.maximum)})"
        return "capped mean squared error", f"with each error capped at {cap}"

    def __repr__(self) -> str:
        if math.isinf(self.clip):
            return "(y - prediction)^2"
        return f"min((y - prediction)^2, {self.clip:.6g}^2)"


@dataclass(frozen=True, repr=False)
class RangeSquaredLoss(SquaredError):
    """Squared error, once target and prediction are clipped to ``[low, high]``."""

    low: float
    high: float

    def __post_init__(self) -> None:
        check("target_range", (self.low, self.high), INTERVAL)
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))

    @property
    def maximum(self) -> float:
        return (self.high - self.low) * (self.high - self.low)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        truths, predictions = (
            np.clip(y, self.low, self.high) for y in paired(y_true, y_pred, np.float64)
        )
        return (truths - predictions) ** 2

    def is_capped(self, y_true: Array, y_pred: Array) -> Array:
        return (y_true < self.low) | (y_true > self.high)

    def in_words(self) -> tuple[str, str]:
        ends = f"[{self.low:.6g}, {self.high:.6g}]"
        return "mean squared error", f"with the target capped to the range {ends}"

    def __repr__(self) -> str:
        return f"(clip(y, {self.low:.6g}, {self.high:.6g}) - prediction)^2"


@dataclass(frozen=True, repr=False)
class DeclaredLoss(Loss):
    """A user's own loss, of which only the name and the range are known."""

    _words = "mean loss"
    largest: float = 1.0
    formula: str = "loss(model, row)"

    def __post_init__(self) -> None:
        check("The largest loss", self.largest, POSITIVE)
        object.__setattr__(self, "largest", float(self.largest))

    @property
    def maximum(self) -> float:
        return self.largest

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        raise TypeError("This loss lives in your own risk function; call that instead.")

    def __repr__(self) -> str:
        return f"{self.formula}, in [0, {self.largest:.6g}]"


PLAIN_SQUARED = CappedSquaredLoss(math.inf)


def _in_order(table: Any, labels: tuple[Any, ...]) -> Any:
    """Arrange a table of costs, or one of its rows, by whatever labels it has."""
    if isinstance(table, list | tuple):
        return [_in_order(row, labels) for row in table]
    if isinstance(table, Mapping):
        names, entries = list(table), list(table.values())
    elif hasattr(table, "iloc"):
        names = table.index.tolist()
        entries = [table.iloc[i] for i in range(len(table))]
    elif hasattr(table, "columns"):
        raise ValueError(
            "costs has labels for its columns but none for its rows. Give a dict of "
            "dicts, {true: {predicted: cost}}."
        )
    else:
        return table
    if len(names) != len(labels) or set(names) != set(labels):
        raise ValueError(
            f"costs must label its rows and columns by the classes {list(labels)}; got "
            f"{names}. An array without labels is read in the order of the classes."
        )
    return [_in_order(entries[names.index(label)], labels) for label in labels]
