"""The metrics that are asked for by name, each written as a loss."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from skpacbayes._utils.constraints import POSITIVE, check
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.outputs import are_probabilities
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate.losses import PLAIN_SQUARED, CostLoss, SquaredError
from skpacbayes.certificate.metrics import Metric, ZeroOneLoss


class _Score(Metric):
    """A share between 0 and 1, of which more is better."""

    greater_is_better, maximum = True, 1.0

    def __repr__(self) -> str:
        return "1 - " * self.greater_is_better + self.in_words()[0]


@dataclass(frozen=True, repr=False)
class Accuracy(_Score):
    """The share of right labels."""

    name = "accuracy"

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        return np.not_equal(y_true, y_pred)


@dataclass(frozen=True, repr=False)
class _Rate(_Score):
    """The accuracy at telling ``label`` from the rest, on some of the rows."""

    label: Any

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        return (np.asarray(y_true) == self.label) != (np.asarray(y_pred) == self.label)

    def in_words(self) -> tuple[str, str]:
        return f"{self.name.replace('_', ' ')} for class {self.label!r}", ""


class Recall(_Rate):
    """The share of true positives that are found."""

    name, _is_within_classes = "recall", True

    def counts(self, y_true: Array, y_pred: Array) -> Array:
        return y_true == self.label


class Specificity(_Rate):
    """The share of true negatives that raise no alarm."""

    name, _is_within_classes = "specificity", True

    def counts(self, y_true: Array, y_pred: Array) -> Array:
        return y_true != self.label


class FalsePositiveRate(Specificity):
    """The share of true negatives that raise an alarm."""

    name, greater_is_better = "false_positive_rate", False


class SelectionRate(_Rate):
    """The share of all rows that are called positive."""

    name, greater_is_better = "selection_rate", False

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        return np.asarray(y_pred) == self.label


class Precision(_Rate):
    """The share of alarms that are right."""

    name = "precision"

    def counts(self, y_true: Array, y_pred: Array) -> Array:
        return y_pred == self.label


class NegativePredictiveValue(_Rate):
    """The share of negative predictions that are right."""

    name = "npv"

    def counts(self, y_true: Array, y_pred: Array) -> Array:
        return y_pred != self.label


class F1(_Rate):
    """``2 J / (1 + J)``, for the chance J that both are positive if either is."""

    name, _link = "f1", "f1"

    def counts(self, y_true: Array, y_pred: Array) -> Array:
        return (y_true == self.label) | (y_pred == self.label)


@dataclass(frozen=True, repr=False)
class MacroF1(Accuracy):
    """The mean of the classes' F1. A report bounds each of those, and adds them up."""

    name = "f1_macro"
    labels: tuple[Any, ...]


class BlockMetric(_Score):
    """Given the labels, blocks of rows are independent, and each has the true mean."""

    _is_within_classes = _uses_blocks = True

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        raise TypeError(f"{self.name} compares rows, so a single row has no such loss.")

    @abstractmethod
    def estimate(self, y_true: Array, y_pred: Array, weights: Floats | None) -> float:
        """Return the usual loss of all the rows, which blocks only sample."""


@dataclass(frozen=True, repr=False)
class BalancedAccuracy(BlockMetric):
    """The mean of the classes' recalls."""

    name = "balanced_accuracy"
    labels: tuple[Any, ...]

    def independent_losses(self, y_true: Array, y_pred: Array, seed: int = 0) -> Array:
        errors = [y_pred[y_true == label] != label for label in self.labels]
        n_blocks, rng = min(map(len, errors)), np.random.default_rng(seed)
        total = np.zeros(n_blocks)
        for part in errors if n_blocks else ():
            rng.shuffle(part)
            total += block_means(part, n_blocks)
        return np.divide(total, len(errors), out=total)

    def estimate(self, y_true: Array, y_pred: Array, weights: Floats | None) -> float:
        is_wrong, classes = y_true != y_pred, (y_true == c for c in self.labels)
        return float(np.mean([weighted_mean(is_wrong, weights, c) for c in classes]))


@dataclass(frozen=True, repr=False)
class RocAuc(BlockMetric):
    """The chance that a row of ``label`` outscores another row; a tie counts half."""

    name, uses_scores = "roc_auc", True
    labels: tuple[Any, ...]
    label: Any

    def independent_losses(self, y_true: Array, y_pred: Array, seed: int = 0) -> Array:
        few, many = self._scores(y_true, y_pred)
        if few.size == 0:
            return np.empty(0)
        rng = np.random.default_rng(seed)
        rng.shuffle(few)
        rng.shuffle(many)
        # A block of b rare rows leaves 1 / b of the variance that a block of one adds
        # to the full AUC's, but the bound's own term grows as b. This balances the two.
        size = max(round(math.sqrt(0.2 * few.size**1.5 / many.size)), 1)
        losses = np.empty(few.size // size)
        _fill_block_losses(few, many, losses)
        return losses

    def estimate(self, y_true: Array, y_pred: Array, weights: Floats | None) -> float:
        is_positive = y_true == self.label
        if is_positive.all() or not is_positive.any():
            return math.nan
        if weights is not None:
            scores = _column(y_pred, self.labels, self.label)
            return 1 - roc_auc_score(is_positive, scores, sample_weight=weights)
        few, many = self._scores(y_true, y_pred)  # several times as fast as that
        few.sort()
        many.sort()
        wins = sum(np.searchsorted(many, few, side).sum() for side in ("left", "right"))
        return 1 - float(wins) / (2.0 * few.size * many.size)

    def in_words(self) -> tuple[str, str]:
        return f"ROC AUC for class {self.label!r}", ""

    def _scores(self, y_true: Array, y_pred: Array) -> tuple[Floats, Floats]:
        """Return the rarer side's scores first, signed so that they should be high."""
        scores = _column(y_pred, self.labels, self.label)
        is_positive = y_true == self.label
        if np.isnan(scores).any():
            raise ValueError("The scores contain NaN.")
        positives, negatives = scores[is_positive], scores[~is_positive]
        if positives.size <= negatives.size:
            return positives, negatives
        few, many = (np.negative(side, out=side) for side in (negatives, positives))
        return few, many


@dataclass(frozen=True, repr=False)
class _OfProbabilities(Metric):
    """Takes a column for each of ``labels``, or for two of them that of ``label``."""

    uses_scores = True
    labels: tuple[Any, ...]
    label: Any

    def _checked(self, y_pred: ArrayLike) -> Floats:
        scores = np.asarray(y_pred)
        if not are_probabilities(scores):
            raise ValueError(
                f"{self.name} needs probabilities in [0, 1] that sum to 1 in each row; "
                f"the scores run from {scores.min():g} to {scores.max():g}."
            )
        return scores

    def _of_truth(self, y_true: ArrayLike, scores: Floats) -> Floats:
        """Return a new array of the probability that each row's own class got."""
        truths = np.asarray(y_true)
        if scores.ndim == 1:
            found = scores.astype(np.float64)
            return np.subtract(1, found, out=found, where=truths != self.label)
        found = np.zeros(len(scores))
        for label, column in zip(self.labels, scores.T, strict=True):
            np.copyto(found, column, where=truths == label)
        return found


class BrierLoss(_OfProbabilities):
    """The squared error of the probabilities; with two classes, of one of them."""

    name, _words = "brier", "Brier score"

    @property
    def maximum(self) -> float:
        return 1.0 if len(self.labels) == 2 else 2.0

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        scores = self._checked(y_pred)
        losses = self._of_truth(y_true, scores)
        if len(self.labels) == 2:
            np.square(np.subtract(1, losses, out=losses), out=losses)
        else:
            losses = 1 - 2 * losses + np.einsum("ij,ij->i", scores, scores, dtype=float)
        return np.clip(losses, 0.0, self.maximum, out=losses)


@dataclass(frozen=True, repr=False)
class CappedLogLoss(_OfProbabilities):
    """Minus the log of the true class's probability, capped at ``clip``."""

    name = "log_loss"
    clip: float

    def __post_init__(self) -> None:
        check("clip", self.clip, POSITIVE)

    @property
    def maximum(self) -> float:
        return self.clip

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        losses = self._of_truth(y_true, self._checked(y_pred))
        with np.errstate(divide="ignore"):
            np.log(np.clip(losses, 0.0, 1.0, out=losses), out=losses)
        return np.minimum(np.abs(losses, out=losses), self.clip, out=losses)

    def is_capped(self, y_true: Array, y_pred: Array) -> Array:
        return self._of_truth(y_true, y_pred) < math.exp(-self.clip)

    def _without_cap(self) -> Metric:
        """As in scikit-learn, a probability of 0 counts as the rounding error."""
        return replace(self, clip=-math.log(np.finfo(float).eps))

    def in_words(self) -> tuple[str, str]:
        return "capped log loss", f"with each row's loss capped at {self.clip:.4g}"


@dataclass(frozen=True, repr=False)
class _OfErrors(Metric):
    """A function of the errors, which ``squared`` caps."""

    squared: SquaredError

    @property
    def maximum(self) -> float:
        return math.sqrt(self.squared.maximum)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> Floats:
        return np.sqrt(self.squared(y_true, y_pred))

    def is_capped(self, y_true: Array, y_pred: Array) -> Array | None:
        return self.squared.is_capped(y_true, y_pred)

    def _without_cap(self) -> Metric:
        return replace(self, squared=PLAIN_SQUARED)

    def in_words(self) -> tuple[str, str]:
        name, proviso = self.squared.in_words()
        return "capped " * name.startswith("capped") + self._words, proviso


class AbsoluteLoss(_OfErrors):
    """The size of the error, capped as ``squared`` caps it."""

    name, _words = "mae", "mean absolute error"

    def __repr__(self) -> str:
        return f"sqrt({self.squared!r})"


class RootSquaredLoss(_OfErrors):
    """The same, where the risk is the root mean square and not the mean."""

    name, _words, _link = "rmse", "root mean squared error", "root"

    def __repr__(self) -> str:
        return f"sqrt(mean of {self.squared!r})"


class RSquared(_OfErrors):
    """One minus the ratio of the mean of ``squared`` to the target's variance."""

    name, _words, greater_is_better = "r2", "R2", True


_OF_A_CLASS = Recall, Specificity, Precision, NegativePredictiveValue, F1
RATES = {rate.name: rate for rate in (*_OF_A_CLASS, FalsePositiveRate, SelectionRate)}
_OF_ALL = Accuracy, BalancedAccuracy, MacroF1, RocAuc, BrierLoss, CappedLogLoss
_OF_ERRORS = AbsoluteLoss, RootSquaredLoss, RSquared
BY_NAME: dict[Any, Any] = RATES | {kind.name: kind for kind in _OF_ALL + _OF_ERRORS}
PER_CLASS = (*RATES, "roc_auc")
CLASSIFICATION = ("accuracy", "balanced_accuracy", *PER_CLASS, "brier", "log_loss")
REPORTED = (*CLASSIFICATION, "f1_macro")  # which is no mean, so no fit certifies it
REGRESSION = ("mse", "rmse", "mae", "r2")


def check_metric(metric: Any, names: Sequence[str]) -> None:
    """Refuse what is neither a :class:`Metric` nor one of the names."""
    if isinstance(metric, Metric):
        check(f"The maximum of {metric.name}", metric.maximum, POSITIVE)
    elif not (isinstance(metric, str) and metric in names):
        raise ValueError(
            f"Unknown metric {metric!r} for this task. Give one of {list(names)}, or "
            "an instance of skpacbayes.certificate.Metric."
        )


def classification_metric(
    name: str, labels: tuple[Any, ...], label: Any, clip: float
) -> Metric:
    """Return a metric by its name, for a positive class and a cap on log loss."""
    known = {"labels": labels, "label": label, "clip": clip}
    return BY_NAME[name](*(known[field.name] for field in fields(BY_NAME[name])))


def on_codes(metric: Metric, codes: dict[Any, int]) -> Metric | None:
    """Return the metric for the classes' positions; None if it needs their names."""
    if not isinstance(metric, _Score | _OfProbabilities):
        return None
    own = dict(vars(metric))
    if "labels" in own:
        own["labels"] = tuple(codes.get(label, -1) for label in own["labels"])
    if "label" in own:
        own["label"] = codes.get(own["label"], -1)
    return replace(metric, **own)  # type: ignore[type-var]


def log_loss_cap(n: int) -> float:
    """Cap where a calibrated model would have at most five of the n rows, or 1%."""
    return math.log(max(n / 5, 100))


def regression_metric(name: str, squared: Any) -> Metric:
    """Return a metric by its name, under the cap of a squared loss."""
    return squared if name == "mse" else BY_NAME[name](squared)


def positive_label(labels: tuple[Any, ...], pos_label: Any) -> Any:
    """Return the positive class: of two, the later one; of more, None unless given."""
    if pos_label is None:
        return labels[-1] if len(labels) <= 2 else None
    if np.ndim(pos_label) or pos_label not in labels:
        raise ValueError(f"pos_label must be one of {list(labels)}; got {pos_label!r}.")
    return labels[labels.index(pos_label)]


def cap_of(metric: Metric) -> Any:
    """Return the squared loss that caps a metric of errors, if there is one."""
    squared = getattr(metric, "squared", metric)
    return squared if isinstance(squared, SquaredError) else None


def needs_labels(metric: Metric) -> bool:
    """Whether the metric is one of ours for classes."""
    return isinstance(metric, _Score | _OfProbabilities | CostLoss | ZeroOneLoss)


def weighted_mean(values: Array, weights: Floats | None, flags: Array | None) -> float:
    """Return the mean of the flagged values, or of all; NaN if there are none."""
    if flags is not None:
        values, weights = values[flags], None if weights is None else weights[flags]
    return float(np.average(values, weights=weights)) if values.size else math.nan


def _column(scores: Array, labels: tuple[Any, ...], label: Any) -> Array:
    """Return what ranks the rows for ``label``: of two logits, their difference."""
    if scores.ndim == 1:
        return scores
    k = labels.index(label)
    if len(labels) == 2 and not are_probabilities(scores):
        return scores[:, k] - scores[:, 1 - k]
    return scores[:, k]


@kernel
def _fill_block_losses(high: Floats, low: Floats, losses: Floats) -> None:
    """Cut both sides into blocks, and set each one's share of pairs in wrong order."""
    n = losses.size
    for k in range(n):
        highs = high[k * high.size // n : (k + 1) * high.size // n]
        lows = low[k * low.size // n : (k + 1) * low.size // n]
        halves = 0
        for score in highs:
            for j in range(lows.size):
                halves += (score < lows[j]) + (score <= lows[j])
        losses[k] = halves / (2 * highs.size * lows.size)


def block_means(values: Array, n_blocks: int) -> Floats:
    """Deal the values out in turn, so that blocks differ by at most one in size."""
    rounds, left = divmod(values.size, n_blocks)
    dealt = values[: values.size - left].reshape(rounds, n_blocks)
    totals = dealt.sum(axis=0, dtype=np.float64)
    totals[:left] += values[values.size - left :]
    totals[:left] /= rounds + 1
    totals[left:] /= rounds
    return totals
