"""One rule out of a posterior, with a prior mass that does not depend on the rows."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.threshold.rules import Prior, Rules
from skpacbayes._utils.typing import Floats

# In a range, the median is rounded, but never beyond these quantiles.
_ROUNDING = (0.45, 0.55)


class Single(NamedTuple):
    feature: int
    threshold: float
    left: int
    right: int
    code_length: float


def median_rule(rules: Rules, prior: Prior) -> Single:
    """Return the median threshold of the likeliest feature's likeliest classes."""
    feature = int(np.argmax(np.bincount(rules["feature"], rules["weight"])))
    own = np.flatnonzero(rules["feature"] == feature)
    codes = rules["left"][own].astype(np.intp) * prior.n_classes + rules["right"][own]
    pairs, codes = np.unique(codes, return_inverse=True)
    likeliest = np.argmax(np.bincount(codes, rules["weight"][own]))
    left, right = divmod(int(pairs[likeliest]), prior.n_classes)
    own = own[codes == likeliest]
    own = own[np.argsort(rules["low"][own], kind="stable")]
    cells = rules["low"][own], rules["high"][own], rules["weight"][own]
    if prior.at_rows:
        # The constant rules count too: see the proof for one-hot columns.
        n_rules = prior.n_rows * prior.n_families + prior.n_classes
        return Single(feature, _quantile(*cells, 0.5), left, right, math.log(n_rules))
    start, stop = (_quantile(*cells, level) for level in _ROUNDING)
    threshold, depth = _bisect(prior.low, prior.high, start, stop)
    # Depth k has 2^(k - 1) points, which share the mass 1 / (k (k + 1)).
    n_rules = prior.n_families * 2 ** (depth - 1) * depth * (depth + 1)
    return Single(feature, threshold, left, right, math.log(n_rules))


def _quantile(low: Floats, high: Floats, weights: Floats, level: float) -> float:
    cumulative = np.cumsum(weights)
    target = level * cumulative[-1]
    # The margin keeps rounding from deciding between two rules that share the median.
    k = np.searchsorted(cumulative, target * (1 - 1e-12))
    beyond = max(0.0, (cumulative[k] - target) / weights[k])
    return float(high[k] - beyond * (high[k] - low[k]))


def _bisect(low: float, high: float, start: float, stop: float) -> tuple[float, int]:
    """Halve until the middle is in ``[start, stop]``; return it and its depth."""
    depth = 1
    while low < (middle := low / 2 + high / 2) < high and not start <= middle <= stop:
        low, high = (middle, high) if middle < start else (low, middle)
        depth += 1
    return middle, depth
