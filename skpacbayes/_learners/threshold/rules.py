"""The prior over threshold rules, and a posterior as a weighted list of them."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from skpacbayes._utils.typing import Array, Floats

Rules: TypeAlias = dict[str, Array]

# Beyond this lam / n, one more error divides a weight by over 1e27.
MAX_LAM_PER_ROW = 64.0


class Prior(NamedTuple):
    """Uniform over features, pairs of classes, and rows or a range of thresholds."""

    n_rows: int
    n_features: int
    n_classes: int
    increasing: bool
    low: float  # both 0 for thresholds at the rows
    high: float

    @property
    def at_rows(self) -> bool:
        return self.low == self.high

    @property
    def n_families(self) -> int:
        """The number of ways to choose a feature and a pair of classes."""
        n_pairs = self.n_classes * (self.n_classes - 1) // (1 + self.increasing)
        return self.n_features * n_pairs

    @property
    def log_total(self) -> float:
        """The log of the total mass, where a row or a unit of the range counts 1."""
        extent = self.n_rows if self.at_rows else self.high - self.low
        return math.log(extent) + math.log(self.n_families)

    @property
    def largest_lam(self) -> float:
        return MAX_LAM_PER_ROW * self.n_rows

    @property
    def n_charged(self) -> int:
        """A threshold at a row is scored on the others, but answers for every error."""
        return max(self.n_rows - self.at_rows, 1)

    @property
    def risk_unit(self) -> float:
        """The error rate on all the rows that counts as 1 in the bound."""
        return self.n_charged / self.n_rows


class Solution(NamedTuple):
    """A posterior, and the terms of the certificate of exactly these rules."""

    rules: Rules
    risk: float
    complexity: float
    lam: float
    path: dict[str, Floats]


def make_rules(
    features: Array,
    low: Floats,
    high: Floats,
    left: Array,
    right: Array,
    weights: Floats,
) -> Rules:
    """A rule's threshold is uniform from ``low`` to ``high``, which may be equal."""
    label_type = np.min_scalar_type(int(max(left.max(), right.max())))
    return {
        "feature": features.astype(np.min_scalar_type(int(features.max()))),
        "low": low,
        "high": low if np.array_equal(low, high) else high,  # pickled once if equal
        "left": left.astype(label_type),
        "right": right.astype(label_type),
        "weight": weights,
    }
