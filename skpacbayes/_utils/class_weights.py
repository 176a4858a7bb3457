"""``class_weight``, which shapes training and never enters a certificate."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from skpacbayes._utils.constraints import NON_NEGATIVE, Rule, one_of
from skpacbayes._utils.typing import Array, Floats, Indices

ClassWeight: TypeAlias = Mapping[Any, float] | str | None


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(NON_NEGATIVE.accepts, value.values()))
    return one_of("balanced", None).accepts(value)


CLASS_WEIGHT = Rule(
    "None, 'balanced' or a dict from labels to finite weights of at least 0",
    _is_class_weight,
)


def class_weights(class_weight: ClassWeight, classes: Array, y: Indices) -> Floats:
    """Return each class's weight, scaled to a mean of 1 over the rows of ``y``.

    ``y`` holds positions in ``classes``. Pass only the training rows: a class frequency
    must not come from the rows that count. If those given weigh nothing in all, every
    class weighs 1.
    """
    counts = np.bincount(y, minlength=len(classes))
    if isinstance(class_weight, str):
        weights = 1 / np.maximum(counts, 1)
    else:
        weights = _look_up(class_weight or {}, classes.tolist())
    total = counts @ weights
    return weights * (len(y) / total) if total > 0 else np.ones(len(classes))


def row_weights(
    class_weight: ClassWeight, classes: Array, y: Indices, weights: Floats | None = None
) -> Floats:
    """Return each training row's class weight times its own, scaled to a mean of 1."""
    by_class = class_weights(class_weight, classes, y)[y]
    return by_class if weights is None else to_mean_one(by_class * to_mean_one(weights))


def to_mean_one(weights: Floats) -> Floats:
    """Scale the weights of some training rows; if they are all 0, each is 1."""
    largest = weights.max(initial=0.0)
    return weights / largest / np.mean(weights / largest) if largest else weights + 1.0


def _look_up(by_label: Mapping[Any, float], labels: list[Any]) -> Floats:
    """Follow ``compute_class_weight``, but without reading the label "1" as 1."""
    strays = by_label.keys() - labels
    if strays and not by_label.keys() >= set(labels):
        raise ValueError(
            f"class_weight has the key {min(strays, key=repr)!r}, which is not in y. "
            f"Its labels are such as {labels[0]!r}."
        )
    return np.array([by_label.get(label, 1.0) for label in labels], np.float64)
