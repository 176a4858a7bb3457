"""Kernels that score and move threshold rules.

``data`` holds the sorted columns, the columns sorted within each class, the borders of
the classes there, and the ends of a uniform prior (both 0 for thresholds at rows).
"""

import math
from typing import TypeAlias

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats, Indices

Data: TypeAlias = tuple[Floats, Floats, Indices, float, float]


@kernel
def _threshold(data: Data, feature: int, quantile: float) -> float:
    ordered, _, _, low, high = data
    if low < high:
        return low + quantile * (high - low)
    n_rows = ordered.shape[1]
    return ordered[feature, min(int(quantile * n_rows), n_rows - 1)]


@kernel
def _count_left(data: Data, feature: int, label: int, threshold: float) -> int:
    _, by_class, borders, _, _ = data
    start, stop = borders[label], borders[label + 1]
    while start < stop:
        middle = (start + stop) // 2
        if by_class[feature, middle] <= threshold:
            start = middle + 1
        else:
            stop = middle
    return start - borders[label]


@kernel
def _risk(data: Data, feature: int, threshold: float, left: int, right: int) -> float:
    borders = data[2]
    n_correct = borders[right + 1] - borders[right]
    n_correct += _count_left(data, feature, left, threshold)
    n_correct -= _count_left(data, feature, right, threshold)
    return (borders[-1] - n_correct) / borders[-1]


@kernel
def score_rules(
    data: Data, risks: Floats, thresholds: Floats, quantiles: Floats, choices: Indices
) -> None:
    for i in range(risks.size):
        feature, left, right = choices[i, 0], choices[i, 1], choices[i, 2]
        thresholds[i] = _threshold(data, feature, quantiles[i])
        risks[i] = _risk(data, feature, thresholds[i], left, right)


@kernel
def move_rules(
    rng: np.random.Generator,
    data: Data,
    increasing: bool,
    lam: float,
    scale: float,
    n_moves: int,
    risks: Floats,
    thresholds: Floats,
    quantiles: Floats,
    choices: Indices,
) -> int:
    """Shift the threshold, or redraw some parts of the rule. Both are symmetric."""
    n_features, n_classes = data[0].shape[0], data[2].size - 1
    n_accepted = 0
    for i in range(risks.size):
        for _ in range(n_moves):
            feature, left, right = choices[i, 0], choices[i, 1], choices[i, 2]
            quantile = quantiles[i]
            if rng.random() < 0.5:
                quantile += scale * (rng.random() - 0.5)
                quantile -= math.floor(quantile)
            else:
                parts = 1 + int(7 * rng.random())  # a non-empty set of three
                if parts & 1:
                    feature = int(n_features * rng.random())
                if parts & 2:
                    quantile = rng.random()
                if parts & 4:
                    left = int(n_classes * rng.random())
                    right = (left + 1 + int((n_classes - 1) * rng.random())) % n_classes
                    if increasing and left > right:
                        left, right = right, left
            threshold = _threshold(data, feature, quantile)
            risk = _risk(data, feature, threshold, left, right)
            if risk <= risks[i] or rng.random() < math.exp(lam * (risks[i] - risk)):
                risks[i], thresholds[i], quantiles[i] = risk, threshold, quantile
                choices[i, 0], choices[i, 1], choices[i, 2] = feature, left, right
                n_accepted += 1
    return n_accepted
