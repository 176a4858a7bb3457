"""From rows and metrics to the entries of a report, which share one ``delta``.

Given which rows meet a condition (a class, a prediction, a subgroup), those rows are
independent draws from the law under that condition. So each entry is one more bound on
the same model, with the same mass.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate._caps import range_of
from skpacbayes.certificate._core import FEW_OF_KIND, Fresh
from skpacbayes.certificate.candidate import Drawn, Fixed, covers_whole_groups, mass_for
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.named_metrics import BlockMetric, RSquared, weighted_mean
from skpacbayes.certificate.theorems import Terms
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.limits import (
    Means,
    Proof,
    prove_share_of_variance,
    reach_of_mean,
)

_WRAP = "Wrap the model in CertifiedClassifier or CertifiedRegressor."
_POSTERIOR = (
    "The bound of a whole posterior covers only its accuracy and each class's recall, "
    f"on all rows and with no rival. {_WRAP}"
)
_SCORES = f"The model's scores were fitted to the rows that count. {_WRAP}"
_R2 = f"R2 has a proof only on rows that the model never saw. {_WRAP}"
_NO_CAP = "The errors need a cap, and the rows gave no spread to set one. Pass clip."
_SAYS_NOTHING = "At this estimate, so few rows prove nothing. Add more of them."

# The terms of a bound on all the counted rows, and then on those without a copy.
_Parts = tuple[Terms, ...]


class Outputs(NamedTuple):
    """What a model gives on some rows."""

    predictions: Array | None
    scores: Floats | None

    def read_by(self, metric: Metric) -> Any:
        return self.scores if metric.uses_scores else self.predictions


class Rows(NamedTuple):
    """The rows of a report. Any array may be absent but ``y``.

    With ``groups``, each row weighs the inverse of its group's size, and ``is_chosen``
    marks one random row of each group.
    """

    y: Array
    ours: Outputs
    theirs: Outputs | None = None
    subgroups: Array | None = None
    groups: Indices | None = None
    weights: Floats | None = None
    is_chosen: Array | None = None
    fresh: Fresh | None = None
    counts: Array | None = None  # false on the rows that set a cap

    def where(self, flags: Array | None) -> "Rows":
        """Return the rows that some flags mark; None marks all."""
        return self if flags is None else _take(self, np.flatnonzero(flags))


class Question(NamedTuple):
    """A metric, its key in the report, and for one of several classes that class."""

    name: str
    metric: Metric
    label: Any = None


@dataclass(frozen=True)
class Grounds:
    """What is known of how the model came by the rows.

    ``stored`` has the terms of bounds that only the fit could find: those of a whole
    posterior, which has no ``mass``, and that of a threshold at an order statistic.
    """

    mass: Fixed | Drawn | None = field(default_factory=Fixed)
    score_complexity: float = 0.0
    stored: Mapping[Metric, _Parts] = field(default_factory=dict)
    fault: str | None = None
    trivial_reason: str | None = None

    def why_not(self, metric: Metric, is_plain: bool = True) -> str | None:
        """Say why a metric has no proof; a plain entry has no subgroup and no rival."""
        if self.fault:
            return self.fault
        if math.isinf(metric.maximum):
            return _NO_CAP
        if self.mass is None:
            return None if is_plain and _find(self.stored, metric) else _POSTERIOR
        mass = mass_for(metric, self.mass, self.score_complexity)
        if mass is None:
            return _SCORES
        return (
            _R2
            if isinstance(metric, RSquared) and not covers_whole_groups(mass)
            else None
        )


def make_entries(
    questions: Sequence[Question],
    rows: Rows,
    subgroups: Sequence[Any],
    grounds: Grounds,
    level: float,
    two_sided: bool,
    seed: int,
) -> list[Entry]:
    """Answer each question on all rows, and then on each subgroup.

    Subgroups are found in the rows, so they share a fixed half of the level: then the
    level of the entries on all rows does not depend on them.
    """
    entries = []
    for position, subgroup in enumerate([None, *subgroups]):
        is_plain = position == 0 and rows.theirs is None
        reasons = [grounds.why_not(one.metric, is_plain) for one in questions]
        n_shares = max(reasons.count(None), 1) * (2 if subgroups else 1)
        share = 1 / (n_shares * (len(subgroups) if position else 1))
        part = rows.where(
            np.asarray(rows.subgroups) == position - 1 if position else None
        )
        counted = part.where(part.counts)
        for question, reason in zip(questions, reasons, strict=True):
            study = _Study(question.metric, grounds, seed, position > 0)
            entry = study.describe(question, subgroup, part, counted)
            if reason is not None:
                entry = replace(entry, valid=False, reason=reason)
            else:
                entry = study.bound(
                    replace(entry, share=share), counted, level, two_sided
                )
            entries.append(study.uncap(entry, part, level))
    return entries


class _Study:
    """One metric of one model, or its difference from a rival's."""

    def __init__(
        self, metric: Metric, grounds: Grounds, seed: int, in_subgroup: bool
    ) -> None:
        self.metric, self.grounds, self.seed = metric, grounds, seed
        self.mass = mass_for(metric, grounds.mass, grounds.score_complexity)
        self.takes_means = covers_whole_groups(self.mass) and not metric._uses_blocks
        self.in_subgroup = in_subgroup
        self._observed: dict[tuple[int, int], tuple[Rows, Means]] = {}

    def describe(
        self, question: Question, subgroup: Any, rows: Rows, counted: Rows
    ) -> Entry:
        """Return the entry with its estimate, and its natural limits as its ends."""
        metric, is_r2 = self.metric, isinstance(self.metric, RSquared)
        limits = _natural_limits(metric.maximum, is_r2, rows)
        return Entry(
            metric=question.name,
            label=question.label,
            subgroup=subgroup,
            estimate=_estimate(metric, rows),
            lower=limits[0],
            upper=limits[1],
            n=self._count(counted),
            greater_is_better=metric.greater_is_better,
            natural_limits=limits,
            cap=metric.in_words()[1] or None,
        )

    def uncap(self, entry: Entry, rows: Rows, level: float) -> Entry:
        """Restate an entry for the metric without its cap, if it has one.

        An end moves outward by what the cap gained on these rows, and so stays true of
        the capped metric. One that only the cap itself limits says nothing.
        """
        plain = self.metric._without_cap()
        if plain is self.metric:
            return entry
        estimate = _estimate(plain, rows)
        floor, ceiling = entry.natural_limits
        restated = replace(
            entry,
            estimate=estimate,
            capped_estimate=entry.estimate,
            natural_limits=_natural_limits(math.inf, isinstance(plain, RSquared), rows),
        )
        lower_proofs = entry.lower_proofs * (entry.lower > floor)
        upper_proofs = entry.upper_proofs * (entry.upper < ceiling)
        restated = restated.with_end(False, lower_proofs, level)
        return restated.with_end(True, upper_proofs, level)

    def bound(self, entry: Entry, rows: Rows, level: float, two_sided: bool) -> Entry:
        """Prove the end that does not flatter the model, or both ends."""
        if self.grounds.trivial_reason or entry.n == 0 or math.isnan(entry.estimate):
            return replace(entry, reason=self.grounds.trivial_reason or FEW_OF_KIND)
        own, parts = level * entry.share, [rows]
        if rows.fresh is not None:  # the worse of a true limit and anything is true
            parts.append(rows.where(rows.fresh.for_metric(self.metric)))
        reading, share = self._reading(rows), 0.5 if two_sided else 1.0
        for flipped in (False, True)[: 1 + two_sided]:
            is_upper = flipped == self.metric.greater_is_better
            is_plain = not (flipped or self.in_subgroup) and rows.theirs is None
            stored = _find(self.grounds.stored, self.metric) * is_plain
            each: Any = [[Proof(terms, share)] for terms in stored]
            found = []
            for proofs in each or (self._prove(p, own, share, flipped) for p in parts):
                mapped = tuple(proof.mapped(*reading) for proof in proofs)
                found.append(entry.with_end(is_upper, mapped, level))
            entry = max(found, key=lambda e: e.upper if is_upper else -e.lower)
        return replace(entry, reason=_SAYS_NOTHING) if entry.trivial else entry

    def _reading(self, rows: Rows) -> tuple[float, float]:
        """Return the offset and scale that turn a loss in [0, 1] into the metric."""
        scale = 1.0 if isinstance(self.metric, RSquared) else self.metric.maximum
        if not self.metric.greater_is_better:
            return 0.0, 1.0 if math.isinf(scale) else scale
        return scale * (rows.theirs is None), -scale

    def _prove(
        self, rows: Rows, level: float, share: float, flipped: bool
    ) -> list[Proof]:
        """Return proofs whose values add up to a bound on the scaled loss."""
        metric, mass = self.metric, self.mass
        if mass is None or self._count(rows) == 0:
            return []
        if isinstance(metric, RSquared):
            return self._prove_r2(rows, level, share, flipped)
        ours = self._observe(rows, rows.ours)
        if rows.theirs is None:
            return [ours.prove(mass, level, share, flipped)._replace(link=metric._link)]
        theirs = self._observe(rows, rows.theirs)
        is_paired = metric._is_within_classes or not metric.is_conditional
        if is_paired and metric._link == "identity":
            return [ours.minus(theirs).prove(mass, level, share, flipped).mapped(-1, 2)]
        if theirs.values.size == 0:
            return []
        return [  # the two count different rows, or are no plain means
            means.prove(mass, level, share / 2, flipped != is_rival)
            ._replace(link=metric._link)
            .mapped(0, -1 if is_rival else 1)
            for means, is_rival in [(ours, False), (theirs, True)]
        ]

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
        proof = prove_share_of_variance(
            _by_group(rows, errors), lowest, spreads, self.mass, level, share
        )
        return [] if proof is None else [proof.mapped(0, -1 if flipped else 1)]

    def _spreads(self, rows: Rows, mass: Fixed, level: float) -> Floats:
        """Return each unit's squared deviation, lowered for not knowing the mean."""
        deviations = _deviations(self.metric, rows)
        shift = reach_of_mean(_by_group(rows, deviations), mass, level) ** 2
        if rows.groups is not None:  # a subgroup may hold only a part of a group
            shift /= _by_group(rows, np.ones(deviations.size)).min()
        return _by_group(rows, np.square(deviations, out=deviations)) - shift

    def _count(self, rows: Rows) -> int:
        """Return the number of rows, or of groups, that an entry rests on."""
        is_plain = isinstance(self.metric, RSquared) or math.isinf(self.metric.maximum)
        if is_plain and rows.groups is not None:
            return np.unique(rows.groups).size
        if rows.y.size == 0 or is_plain:
            return rows.y.size
        n = self._observe(rows, rows.ours).values.size
        return (
            rows.where(rows.is_chosen).y.size if n and self.metric._uses_blocks else n
        )

    def _observe(self, rows: Rows, outputs: Outputs) -> Means:
        key = id(rows), id(outputs)
        if key not in self._observed:  # it keeps the rows alive, so no id is reused
            self._observed[key] = rows, self._means(rows, outputs.read_by(self.metric))
        return self._observed[key][1]

    def _means(self, rows: Rows, outputs: Array) -> Means:
        metric, y = self.metric, rows.y
        if rows.groups is None or rows.weights is None or not self.takes_means:
            if rows.is_chosen is not None:
                y, outputs = y[rows.is_chosen], outputs[rows.is_chosen]
            if y.size == 0:
                return Means(np.empty(0))
            return Means(metric.independent_losses(y, outputs, self.seed))
        counted = metric.checked_counts(y, outputs)
        weights = rows.weights if counted is None else rows.weights * counted
        totals = np.bincount(rows.groups, weights)
        sums = np.bincount(rows.groups, weights * metric.unit_losses(y, outputs))
        sums, totals = sums[totals > 0], totals[totals > 0]
        if self.in_subgroup or metric.is_conditional:
            return Means(np.minimum(sums, 1.0), np.minimum(totals, 1.0))
        return Means(sums / totals)


def _natural_limits(maximum: float, is_r2: bool, rows: Rows) -> tuple[float, float]:
    floor, ceiling = (-math.inf, 1.0) if is_r2 else (0.0, maximum)
    return (
        (floor, ceiling) if rows.theirs is None else (floor - ceiling, ceiling - floor)
    )


def _estimate(metric: Metric, rows: Rows) -> float:
    """Return scikit-learn's figure, less any rival's. Each group weighs the same."""

    def of(outputs: Outputs) -> float:
        y, read, weights = rows.y, outputs.read_by(metric), rows.weights
        if isinstance(metric, BlockMetric):
            return 1 - metric.estimate(y, read, weights)
        if isinstance(metric, RSquared):
            errors = weighted_mean(
                _squared_errors(metric, rows, outputs), weights, None
            )
            variance = weighted_mean(_deviations(metric, rows) ** 2, weights, None)
            return 1 - errors / variance if variance > 0 else math.nan
        losses, counts = metric.unit_losses(y, read), metric.checked_counts(y, read)
        loss = metric.from_unit(weighted_mean(losses, weights, counts))
        return metric.maximum - loss if metric.greater_is_better else loss

    if rows.y.size == 0:
        return math.nan
    with np.errstate(over="ignore"):  # a square without a cap may be infinite
        return of(rows.ours) - (0.0 if rows.theirs is None else of(rows.theirs))


def _squared_errors(metric: Any, rows: Rows, outputs: Outputs) -> Floats:
    return metric.squared.unit_losses(rows.y, outputs.read_by(metric))


def _deviations(metric: Any, rows: Rows) -> Floats:
    """Return the target about its mean, in units of any cap."""
    limits = range_of(metric.squared) or (-math.inf, math.inf)
    y = np.clip(rows.y, *limits, dtype=np.float64)
    y -= np.average(y, weights=rows.weights)
    y /= metric._unit
    return y


def _find(stored: Mapping[Metric, _Parts], metric: Metric) -> _Parts:
    """A user's metric need not be hashable."""
    return next((terms for known, terms in stored.items() if known == metric), ())


def _by_group(rows: Rows, values: Floats) -> Array:
    if rows.groups is None or rows.weights is None:
        return values
    return np.bincount(rows.groups, values * rows.weights)[np.unique(rows.groups)]


def _take(part: Any, positions: Indices) -> Any:
    if isinstance(part, tuple):
        return type(part)(*(_take(inner, positions) for inner in part))  # type: ignore[call-overload]
    return None if part is None else part[positions]
