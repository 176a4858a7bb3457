"""The prior, a posterior as a weighted list of rules, and its three predictors."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

Rules: TypeAlias = dict[str, Array]

# Beyond this lam / n, one more error divides a weight by over 1e27.
MAX_LAM_PER_ROW = 64.0
# In a range, the median is rounded to a point with a short code. Between these
# quantiles it is still central.
_ROUNDING = (0.45, 0.55)


class RulePrior(NamedTuple):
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


class RulePosterior(NamedTuple):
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


def median_rule(rules: Rules, prior: RulePrior) -> tuple[int, float, int, int, float]:
    """Return the likeliest feature, the median threshold of its likeliest classes,
    those two, and minus the log of a prior mass that ignores the rows."""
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
        return feature, _quantile(*cells, 0.5), left, right, math.log(n_rules)
    start, stop = (_quantile(*cells, level) for level in _ROUNDING)
    threshold, depth = _bisect(prior.low, prior.high, start, stop)
    # Depth k has 2^(k - 1) points, which share the mass 1 / (k (k + 1)).
    n_rules = prior.n_families * 2 ** (depth - 1) * depth * (depth + 1)
    return feature, threshold, left, right, math.log(n_rules)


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


def read_columns(X: Matrix, columns: Array | list[int]) -> Floats:
    part = X[:, columns]
    return np.ascontiguousarray(part.toarray() if sparse.issparse(part) else part)


def tabulate_vote(rules: Rules, n_classes: int) -> dict[str, Array]:
    """Write each class's share of the vote as a sum of curves, one for each feature.

    Every rule votes for its right class, then moves its weight to its left class if
    its threshold is at or above the row's value. A curve holds one class's moves.
    """
    features, places = np.unique(rules["feature"], return_inverse=True)
    curves = np.tile(places, 2) * n_classes + np.append(rules["left"], rules["right"])
    low, high = np.tile(rules["low"], 2), np.tile(rules["high"], 2)
    order = np.lexsort((low, curves))
    curves, low, high = curves[order], low[order], high[order]
    moves = np.append(rules["weight"], -rules["weight"])[order]
    # Cells of one feature are equal or disjoint, so merging leaves them in order.
    firsts = np.flatnonzero(
        np.append(True, (np.diff(curves) > 0) | (low[1:] > low[:-1]))
    )
    curves, starts = np.unique(curves[firsts], return_index=True)
    low, high = low[firsts], high[firsts]
    return {
        "features": features.astype(np.intp),
        "base": np.bincount(rules["right"], rules["weight"], n_classes),
        "curves": curves,
        "starts": np.append(starts, firsts.size),
        "low": low,
        "high": low if rules["high"] is rules["low"] else high,
        "cumulative": np.append(0.0, np.cumsum(np.add.reduceat(moves, firsts))),
    }


def vote_shares(vote: dict[str, Array], X: Matrix) -> Floats:
    """Return the posterior's weight on each class, for each row."""
    check_memory(8.0 * X.shape[0] * vote["base"].size, 'Use predictor="single".')
    shares = np.tile(vote["base"], (X.shape[0], 1))
    tables = [vote[key] for key in ("curves", "starts", "low", "high", "cumulative")]
    for rows in row_blocks(X.shape[0], vote["curves"].size):
        _add_moves(read_columns(X[rows], vote["features"]), *tables, shares[rows])
    return np.clip(shares, 0, 1, out=shares)


def draw_labels(
    rules: Rules, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Return the labels given by an array of random rules, broadcast over the rows."""
    drawn = rng.choice(rules["weight"].size, shape, p=rules["weight"])
    low, high = rules["low"][drawn], rules["high"][drawn]
    # Rounding up to the end of a cell would move the rows there to the other side.
    thresholds = np.minimum(rng.uniform(low, high), np.nextafter(high, low))
    rows, columns = np.broadcast_arrays(np.arange(X.shape[0]), rules["feature"][drawn])
    values = np.asarray(X[rows.flatten(), columns.flatten()]).reshape(rows.shape)
    return np.where(values <= thresholds, rules["left"][drawn], rules["right"][drawn])


@kernel
def _add_moves(
    X: Floats,
    curves: Indices,
    starts: Indices,
    low: Floats,
    high: Floats,
    cumulative: Floats,
    shares: Floats,
) -> None:
    for k in range(curves.size):
        column, label = divmod(curves[k], shares.shape[1])
        first, end = starts[k], starts[k + 1]
        ends = high[first:end]
        for i in range(X.shape[0]):
            value = X[i, column]
            cell = first + np.searchsorted(ends, value)  # the first that reaches it
            moved = cumulative[end] - cumulative[cell]
            if cell < end and low[cell] < value:
                below = (value - low[cell]) / (high[cell] - low[cell])
                moved -= below * (cumulative[cell + 1] - cumulative[cell])
            shares[i, label] += moved
