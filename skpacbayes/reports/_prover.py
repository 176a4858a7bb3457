"""One metric on some rows: its estimate, and the bounds that add up to its limit.

The metric may be a difference: the model's less a rival's on the same rows, or one
subgroup's less another's.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate import Drawn, Fixed, Metric
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._caps import range_of
from skpacbayes.certificate._rows import Outputs, Rows, Values
from skpacbayes.certificate.named_metrics import RSquared, weighted_mean
from skpacbayes.certificate.theorems import Terms
from skpacbayes.reports import limits
from skpacbayes.reports.limits import Proof, prove_mean


@dataclass
class Prover:
    """A metric with the model's mass, and any terms that only the fit could find."""

    metric: Metric
    mass: Fixed | Drawn | None
    seed: int
    is_part: bool  # whether a group may have rows outside these
    stored: tuple[Terms, ...] = ()
    _observed: dict[Any, tuple[Rows, Values]] = field(default_factory=dict, init=False)

    def prove(
        self, rows: Rows, level: float, share: float, flipped: bool
    ) -> list[Proof]:
        """Return proofs whose values add up to a bound on the scaled loss."""
        metric, mass = self.metric, self.mass
        if mass is None:
            return []
        if isinstance(metric, named.MacroF1):
            n = len(metric.labels)
            provers = (replace(self, metric=named.F1(c)) for c in metric.labels)
            each = (one.prove(rows, level, share / n, flipped) for one in provers)
            return [proof.mapped(0, 1 / n) for proofs in each for proof in proofs]
        if isinstance(metric, RSquared):
            is_provable = rows.is_reference is None and rows.y.size
            return self._prove_r2(rows, level, share, flipped) if is_provable else []
        if rows.is_reference is not None:  # a group may have rows on both sides
            rows = rows.one_of_each_group()
        found = [self._observe(*side) for side in _sides(rows)]
        is_mean = metric._link == "identity" and all(one.values.size for one in found)
        if is_mean and rows.is_reference is not None:
            rng, size = np.random.default_rng(self.seed), min(len(v) for v, _ in found)
            dealt = (rng.permutation(values) for values, _ in found)
            found = [Values(named.block_means(values, size)) for values in dealt]
        elif metric.is_conditional and not metric._is_within_classes:
            is_mean = False  # each model has its own rows
        if is_mean and len(found) == 2:
            proof = prove_mean(limits.difference(*found), mass, level, share, flipped)
            return [proof.mapped(-1, 2)]
        return [
            prove_mean(values, mass, level, share / len(found), flipped != bool(k))
            ._replace(link=metric._link)
            .mapped(0, -1 if k else 1)
            for k, values in enumerate(found)
        ]

    def count(self, rows: Rows) -> int:
        """Return the number of rows, or of groups, that an entry rests on."""
        metric = self.metric
        if rows.is_reference is not None:
            sides = _sides(rows.one_of_each_group())
            counts = [self.count(side) for side, _ in sides]
            return sum(counts) * all(counts)
        is_plain = isinstance(metric, RSquared) or math.isinf(metric.maximum)
        if is_plain and rows.groups is not None:
            return np.unique(rows.groups).size
        if rows.y.size == 0 or is_plain:
            return rows.y.size
        n = self._observe(rows, rows.ours).values.size
        return rows.where(rows.is_chosen).y.size if n and metric._uses_blocks else n

    def _prove_r2(
        self, rows: Rows, level: float, share: float, flipped: bool
    ) -> list[Proof]:
        """No sample bounds a variance from above, so no ratio below 0 is proved."""
        assert isinstance(self.mass, Fixed)
        if flipped and rows.theirs is None:
            return []
        spreads = self._spreads(rows, self.mass, level * share)
        errors = _squared_errors(self.metric, rows, rows.ours)
        if rows.theirs is not None:
            errors -= _squared_errors(self.metric, rows, rows.theirs)
            errors *= -1 if flipped else 1
        lowest = 0.0 if rows.theirs is None else -1.0
        proof = limits.prove_share_of_variance(
            _by_group(rows, errors), lowest, spreads, self.mass, level, share
        )
        return [] if proof is None else [proof.mapped(0, -1 if flipped else 1)]

    def _spreads(self, rows: Rows, mass: Fixed, level: float) -> Floats:
        """Return each unit's squared deviation, lowered for not knowing the mean."""
        deviations = _deviations(self.metric, rows)
        shift = limits.reach_of_mean(_by_group(rows, deviations), mass, level) ** 2
        if rows.groups is not None:  # a subgroup may hold only a part of a group
            shift /= _by_group(rows, np.ones(deviations.size)).min()
        return _by_group(rows, np.square(deviations, out=deviations)) - shift

    def _observe(self, rows: Rows, outputs: Outputs) -> Values:
        key = id(rows), id(outputs)
        if key not in self._observed:  # it keeps the rows alive, so no id is reused
            values = rows.values(self.metric, outputs, self.seed, self.is_part)
            self._observed[key] = rows, values
        return self._observed[key][1]


def estimate(metric: Metric, rows: Rows) -> float:
    """Return scikit-learn's figure, or a difference of two. Groups weigh the same."""
    with np.errstate(over="ignore"):  # a square without a cap may be infinite
        ours, *others = (_estimate(metric, *side) for side in _sides(rows))
    return ours - sum(others)


def _estimate(metric: Metric, rows: Rows, outputs: Outputs) -> float:
    y, read, weights = rows.y, outputs.read_by(metric), rows.weights
    if y.size == 0:
        return math.nan
    if isinstance(metric, named.BlockMetric):
        return 1 - metric.estimate(y, read, weights)
    if isinstance(metric, named.MacroF1):
        each = [_estimate(named.F1(c), rows, outputs) for c in metric.labels]
        return float(np.nanmean(each))
    if isinstance(metric, RSquared):
        errors = weighted_mean(_squared_errors(metric, rows, outputs), weights, None)
        variance = weighted_mean(_deviations(metric, rows) ** 2, weights, None)
        return 1 - errors / variance if variance > 0 else math.nan
    losses, counts = metric.unit_losses(y, read), metric.checked_counts(y, read)
    loss = metric.from_unit(weighted_mean(losses, weights, counts))
    return metric.maximum - loss if metric.greater_is_better else loss


def _sides(rows: Rows) -> list[tuple[Rows, Outputs]]:
    """Return the rows and outputs of the metric, and of any that is subtracted."""
    if (flags := rows.is_reference) is not None:
        both = (rows._replace(is_reference=None).where(own) for own in (~flags, flags))
        return [(side, side.ours) for side in both]
    return [(rows, own) for own in (rows.ours, rows.theirs) if own is not None]


def _squared_errors(metric: Any, rows: Rows, outputs: Outputs) -> Floats:
    return metric.squared.unit_losses(rows.y, outputs.read_by(metric))


def _deviations(metric: Any, rows: Rows) -> Floats:
    """Return the target about its mean, in units of any cap."""
    ends = range_of(metric.squared) or (-math.inf, math.inf)
    y = np.clip(rows.y, *ends, dtype=np.float64)
    y -= np.average(y, weights=rows.weights)
    y /= metric._unit
    return y


def _by_group(rows: Rows, values: Floats) -> Array:
    if rows.groups is None or rows.weights is None:
        return values
    return np.bincount(rows.groups, values * rows.weights)[np.unique(rows.groups)]
