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

from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate._caps import range_of
from skpacbayes.certificate._core import FEW_OF_KIND
from skpacbayes.certificate._rows import Outputs, Rows, Values
from skpacbayes.certificate.candidate import Drawn, Fixed, covers_whole_groups, mass_for
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.named_metrics import BlockMetric, RSquared, weighted_mean
from skpacbayes.certificate.theorems import Terms
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.limits import (
    Proof,
    difference,
    prove_mean,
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


class Question(NamedTuple):
    """A metric, its key in the report, and for one of several classes that class."""

    name: str
    metric: Metric
    label: Any = None


@dataclass(frozen=True)
class Provenance:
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
    provenance: Provenance,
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
        reasons = [provenance.why_not(one.metric, is_plain) for one in questions]
        n_shares = max(reasons.count(None), 1) * (2 if subgroups else 1)
        share = 1 / (n_shares * (len(subgroups) if position else 1))
        part = rows.where(
            np.asarray(rows.subgroups) == position - 1 if position else None
        )
        counted = part.where(part.counts)
        for question, reason in zip(questions, reasons, strict=True):
            prover = _Prover(question.metric, provenance, seed, position > 0)
            entry = prover.describe(question, subgroup, part, counted)
            if reason is not None:
                entry = replace(entry, valid=False, reason=reason)
            else:
                entry = prover.bound(
                    replace(entry, share=share), counted, level, two_sided
                )
            entries.append(prover.uncap(entry, part, level))
    return entries


class _Prover:
    """One metric of one model, or its difference from a rival's."""

    def __init__(
        self, metric: Metric, provenance: Provenance, seed: int, in_subgroup: bool
    ) -> None:
        self.metric, self.provenance, self.seed = metric, provenance, seed
        self.mass = mass_for(metric, provenance.mass, provenance.score_complexity)
        self.in_subgroup = in_subgroup
        self._observed: dict[tuple[int, int], tuple[Rows, Values]] = {}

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
        if self.provenance.trivial_reason or entry.n == 0 or math.isnan(entry.estimate):
            return replace(entry, reason=self.provenance.trivial_reason or FEW_OF_KIND)
        own, parts = level * entry.share, rows.parts(self.metric)
        reading, share = self._reading(rows), 0.5 if two_sided else 1.0
        for flipped in (False, True)[: 1 + two_sided]:
            is_upper = flipped == self.metric.greater_is_better
            is_plain = not (flipped or self.in_subgroup) and rows.theirs is None
            stored = _find(self.provenance.stored, self.metric) * is_plain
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
            return [
                prove_mean(ours, mass, level, share, flipped)._replace(
                    link=metric._link
                )
            ]
        theirs = self._observe(rows, rows.theirs)
        is_paired = metric._is_within_classes or not metric.is_conditional
        if is_paired and metric._link == "identity":
            return [
                prove_mean(
                    difference(ours, theirs), mass, level, share, flipped
                ).mapped(-1, 2)
            ]
        if theirs.values.size == 0:
            return []
        return [  # the two count different rows, or are no plain means
            prove_mean(means, mass, level, share / 2, flipped != is_rival)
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

    def _observe(self, rows: Rows, outputs: Outputs) -> Values:
        key = id(rows), id(outputs)
        if key not in self._observed:  # it keeps the rows alive, so no id is reused
            values = rows.values(self.metric, outputs, self.seed, self.in_subgroup)
            self._observed[key] = rows, values
        return self._observed[key][1]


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
