"""From rows and metrics to the entries of a report, which share one ``delta``.

Given which rows meet a condition (a class, a prediction, a subgroup), those rows are
independent draws from the law under that condition. So each entry is one more bound on
the same model, with the same mass.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.typing import Indices
from skpacbayes.certificate._core import FEW_OF_KIND
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate.candidate import Drawn, Fixed, covers_whole_groups, mass_for
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.named_metrics import (
    FalsePositiveRate,
    RSquared,
    SelectionRate,
    Specificity,
)
from skpacbayes.certificate.theorems import Terms
from skpacbayes.reports._prover import Prover, estimate
from skpacbayes.reports._subgroups import Breakdown
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.limits import Proof

_WRAP = "Wrap the model in CertifiedClassifier or CertifiedRegressor."
_POSTERIOR = (
    "The bound of a whole posterior covers only its accuracy and each class's recall, "
    f"on all rows and with no rival. {_WRAP}"
)
_SCORES = f"The model's scores were fitted to the rows used for the bound. {_WRAP}"
_R2 = f"R2 has a proof only on rows that the model never saw. {_WRAP}"
_R2_GAP = "A gap in R2 has no proof, however many the rows. Compare mse or mae."
_NO_CAP = "The errors need a cap, and the rows gave no spread to set one. Pass clip."
_SAYS_NOTHING = "At this estimate, so few rows prove nothing. Add more of them."

# The terms of a bound on all the counted rows, and then on those without a copy.
StoredTerms = tuple[Terms, ...]
# The fields that place an entry, and what gathers its rows.
_Place = tuple[dict[str, Any], Callable[[], Rows]]
_ANY = -math.inf, math.inf


class Question(NamedTuple):
    """A metric, its key in the report, and for one of several classes that class."""

    name: str
    metric: Metric
    label: Any = None
    coded: Metric | None = None  # the same, if the rows hold the classes' positions
    target: tuple[float, float] | None = None
    gap_target: tuple[float, float] | None = None


@dataclass(frozen=True)
class Provenance:
    """What is known of how the model came by the rows.

    ``stored`` has the terms of bounds that only the fit could find: those of a whole
    posterior, which has no ``mass``, and that of a threshold at an order statistic.
    """

    mass: Fixed | Drawn | None = field(default_factory=Fixed)
    score_complexity: float = 0.0
    stored: Mapping[Metric, StoredTerms] = field(default_factory=dict)
    fault: str | None = None
    trivial_reason: str | None = None

    def why_not(self, metric: Metric, is_plain: bool = True) -> str | None:
        """Say why a metric has no proof; a plain entry has no subgroup and no rival."""
        if self.fault:
            return self.fault
        if math.isinf(metric.maximum):
            return _NO_CAP
        if self.mass is None:
            return (
                None
                if is_plain and _find(self.stored, _proved_as(metric))
                else _POSTERIOR
            )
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
    breakdowns: Sequence[Breakdown],
    provenance: Provenance,
    level: float,
    two_sided: bool,
    seed: int,
    on_all_rows: Sequence[Question],
) -> list[Entry]:
    """Answer each question on all rows, on each subgroup, and then for each gap.

    Subgroups are found in the rows, so each of these three kinds has a fixed share of
    the level: then that of the entries on all rows does not depend on them.
    """
    whole: list[_Place] = [({}, partial(rows.where, None))]
    subgroups, gaps = list[_Place](), list[_Place]()
    for j, (column, names, reference) in enumerate(breakdowns):
        codes = np.asarray(rows.subgroups)[:, j]
        ends = np.cumsum(np.bincount(codes, minlength=len(names)))
        members = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        for k, name in enumerate(names):
            place = {"column": column, "subgroup": name}
            subgroups.append((place, partial(rows.take, members[k])))
            if reference is not None and reference != k:
                pair = partial(_both_sides, rows, members[k], members[reference])
                gaps.append(({**place, "reference": names[reference]}, pair))
    has_gaps = any(one.reference is not None for one in breakdowns)
    usual = 1 / (1 + bool(breakdowns)) / (1 + has_gaps)
    entries = []
    for parts, share in [(whole, usual), (subgroups, usual), (gaps, 0.5)]:
        asked = on_all_rows if parts is whole else questions
        is_plain = parts is whole and rows.theirs is None
        reasons = [provenance.why_not(one.metric, is_plain) for one in asked]
        share /= max(reasons.count(None) * len(parts), 1)
        for place, find_rows in parts:
            part = find_rows()
            counted = part.where(part.counts)
            for question, reason in zip(asked, reasons, strict=True):
                prover = _prover(question, provenance, seed, parts is not whole)
                entry = replace(_describe(question, prover, part, counted), **place)
                if reason is not None:
                    entry = replace(entry, valid=False, reason=reason)
                else:
                    entry = replace(entry, share=share)
                    entry = _bound(entry, prover, counted, provenance, level, two_sided)
                entries.append(_uncap(entry, prover.metric, part, level))
    return entries


def required_entry(
    question: Question,
    parts: StoredTerms,
    rows: Rows,
    provenance: Provenance,
    level: float,
) -> Entry:
    """Restate a fit's requirement at the whole level, as a statement of its own."""
    prover = Prover(question.coded or question.metric, None, 0, False, parts)
    entry = replace(_describe(question, prover, rows, rows), share=1.0)
    return _bound(entry, prover, rows, provenance, level, False)


def _both_sides(rows: Rows, own: Indices, reference: Indices) -> Rows:
    flags = np.repeat([False, True], [own.size, reference.size])
    return rows.take(np.append(own, reference))._replace(is_reference=flags)


def _proved_as(metric: Metric) -> Metric:
    """Return the metric with the same losses that a fit may have a bound for."""
    return (
        Specificity(metric.label) if isinstance(metric, FalsePositiveRate) else metric
    )


def _prover(
    question: Question, provenance: Provenance, seed: int, is_part: bool
) -> Prover:
    metric = _proved_as(question.metric)
    mass = mass_for(metric, provenance.mass, provenance.score_complexity)
    stored = () if is_part else _find(provenance.stored, metric)
    return Prover(question.coded or question.metric, mass, seed, is_part, stored)


def _describe(question: Question, prover: Prover, rows: Rows, counted: Rows) -> Entry:
    """Return the entry with its estimate, and its natural limits as its ends."""
    metric = prover.metric
    limits = _natural_limits(metric, metric.maximum, rows)
    return Entry(
        metric=question.name,
        label=question.label,
        subgroup=None,
        estimate=estimate(metric, rows),
        lower=limits[0],
        upper=limits[1],
        n=prover.count(counted),
        greater_is_better=metric.greater_is_better,
        natural_limits=limits,
        cap=metric.in_words()[1] or None,
        target=question.target if rows.is_reference is None else question.gap_target,
    )


def _bound(
    entry: Entry,
    prover: Prover,
    rows: Rows,
    provenance: Provenance,
    level: float,
    two_sided: bool,
) -> Entry:
    """Prove the end that does not flatter the model, or both ends."""
    if provenance.trivial_reason or entry.n == 0 or math.isnan(entry.estimate):
        return replace(entry, reason=provenance.trivial_reason or FEW_OF_KIND)
    metric, is_alone = prover.metric, rows.theirs is None and rows.is_reference is None
    two_sided = (
        two_sided
        or entry.reference is not None
        or isinstance(metric, SelectionRate)  # neither end flatters
        or math.isfinite((entry.target or _ANY)[metric.greater_is_better])
    )
    own, share = level * entry.share, 0.5 if two_sided else 1.0
    scale = 1.0 if isinstance(metric, RSquared) else metric.maximum
    offset, scale = (
        (scale * is_alone, -scale) if metric.greater_is_better else (0.0, scale)
    )
    for flipped in (False, True)[: 1 + two_sided]:
        is_upper, found = flipped == metric.greater_is_better, []
        each: Any = [[Proof(terms, share)] for terms in prover.stored]
        if flipped or not (each and is_alone):
            each = (prover.prove(p, own, share, flipped) for p in rows.parts(metric))
        for proofs in each:
            # Their values are added up, so they share the offset.
            mapped = tuple(p.mapped(offset / len(proofs), scale) for p in proofs)
            found.append(entry.with_end(is_upper, mapped, level))
        entry = max(found, key=lambda e: e.upper if is_upper else -e.lower)
    is_r2_gap = isinstance(metric, RSquared) and entry.reference is not None
    reason = _R2_GAP if is_r2_gap else _SAYS_NOTHING
    return replace(entry, reason=reason) if entry.trivial else entry


def _uncap(entry: Entry, metric: Metric, rows: Rows, level: float) -> Entry:
    """Restate an entry for the metric without its cap, if it has one.

    An end moves outward by what the cap gained on these rows, and so stays true of the
    capped metric. One that only the cap itself limits says nothing.
    """
    plain = metric._without_cap()
    if plain is metric:
        return entry
    floor, ceiling = entry.natural_limits
    restated = replace(
        entry,
        estimate=estimate(plain, rows),
        capped_estimate=entry.estimate,
        natural_limits=_natural_limits(plain, math.inf, rows),
    )
    restated = restated.with_end(
        False, entry.lower_proofs * (entry.lower > floor), level
    )
    return restated.with_end(True, entry.upper_proofs * (entry.upper < ceiling), level)


def _natural_limits(metric: Metric, maximum: float, rows: Rows) -> tuple[float, float]:
    floor, ceiling = (
        (-math.inf, 1.0) if isinstance(metric, RSquared) else (0.0, maximum)
    )
    if rows.theirs is None and rows.is_reference is None:
        return floor, ceiling
    return floor - ceiling, ceiling - floor


def _find(stored: Mapping[Metric, StoredTerms], metric: Metric) -> StoredTerms:
    """A user's metric need not be hashable."""
    return next((terms for known, terms in stored.items() if known == metric), ())
