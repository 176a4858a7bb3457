"""From rows and metrics to the entries of a report, which share one ``delta``.

Given which rows meet a condition (a class, a prediction, a subgroup), those rows are
independent draws from the law under that condition. So each entry is one more bound on
the same model, with the same mass.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes.certificate import Drawn, Fixed, Metric
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._core import FEW_OF_KIND
from skpacbayes.certificate._rows import Rows, rows_by_code
from skpacbayes.certificate.candidate import covers_whole_groups, mass_for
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

    def prover(self, question: Question, seed: int, is_part: bool) -> Prover:
        """Return the mass, and any stored terms, of the metric or of its twin."""
        metric = question.metric
        if isinstance(metric, named.FalsePositiveRate):  # it has the same losses
            metric = named.Specificity(metric.label)
        mass = mass_for(metric, self.mass, self.score_complexity)
        # A user's metric need not be hashable.
        found = (terms for known, terms in self.stored.items() if known == metric)
        stored = () if is_part else next(found, ())
        return Prover(question.coded or question.metric, mass, seed, is_part, stored)

    def why_not(self, question: Question, is_plain: bool = True) -> str | None:
        """Say why a metric has no proof; a plain entry has no subgroup and no rival."""
        metric, prover = question.metric, self.prover(question, 0, not is_plain)
        if self.fault or math.isinf(metric.maximum):
            return self.fault or _NO_CAP
        if self.mass is None:
            return None if prover.stored else _POSTERIOR
        if prover.mass is None:
            return _SCORES
        is_r2 = isinstance(metric, named.RSquared)
        return _R2 if is_r2 and not covers_whole_groups(prover.mass) else None


class Answerer(NamedTuple):
    """What all the entries of one report share."""

    provenance: Provenance
    level: float
    two_sided: bool = False
    seed: int = 0

    def entries(
        self,
        on_all_rows: Sequence[Question],
        on_parts: Sequence[Question],
        rows: Rows,
        breakdowns: Sequence[Breakdown],
    ) -> Iterator[Entry]:
        """Answer the questions on all rows, on each subgroup, and then for each gap.

        Subgroups are found in the rows, so each of these three kinds has a fixed share
        of the level: then that of the entries on all rows does not depend on them.
        """
        subgroups, gaps = list[Any](), list[Any]()
        for j, (column, names, reference) in enumerate(breakdowns):
            members = rows_by_code(rows.subgroups[:, j], len(names))
            for k, name in enumerate(names):
                place = {"column": column, "subgroup": name}
                subgroups.append((place, members[k], None))
                if reference is not None and reference != k:
                    place = {**place, "reference": names[reference]}
                    gaps.append((place, members[k], members[reference]))
        has_gaps = any(one.reference is not None for one in breakdowns)
        usual = 1 / (1 + bool(breakdowns)) / (1 + has_gaps)
        yield from self._answer(on_all_rows, rows, {}, usual)
        for parts, share in [(subgroups, usual), (gaps, 0.5)]:
            for place, own, others in parts:
                part = rows.take(own if others is None else np.append(own, others))
                if others is not None:
                    flags = np.repeat([False, True], [own.size, others.size])
                    part = part._replace(is_reference=flags)
                yield from self._answer(on_parts, part, place, share, len(parts))

    def required(self, question: Question, terms: StoredTerms, rows: Rows) -> Entry:
        """Restate a fit's requirement at the whole level, as a statement of its own."""
        prover = Prover(question.metric, None, 0, False, terms)
        entry = replace(_describe(question, prover, rows, rows), share=1.0)
        return self._bound(entry, prover, rows)

    def _answer(
        self,
        questions: Sequence[Question],
        rows: Rows,
        place: Mapping[str, Any],
        share: float,
        n_parts: int = 1,
    ) -> Iterator[Entry]:
        """Give each question that has a proof an equal share, in each of the parts."""
        is_plain, counted = not place and rows.theirs is None, rows.where(rows.counts)
        reasons = [self.provenance.why_not(one, is_plain) for one in questions]
        share /= max(reasons.count(None) * n_parts, 1)
        for question, reason in zip(questions, reasons, strict=True):
            prover = self.provenance.prover(question, self.seed, bool(place))
            entry = replace(_describe(question, prover, rows, counted), **place)
            if reason is None:
                entry = self._bound(replace(entry, share=share), prover, counted)
            else:
                entry = replace(entry, valid=False, reason=reason)
            yield _uncap(entry, prover.metric, rows, self.level)

    def _bound(self, entry: Entry, prover: Prover, rows: Rows) -> Entry:
        """Prove the end that does not flatter the model, or both ends."""
        metric, reason = prover.metric, self.provenance.trivial_reason
        if reason or entry.n == 0 or math.isnan(entry.estimate):
            return replace(entry, reason=reason or FEW_OF_KIND)
        is_gap, is_r2 = entry.reference is not None, isinstance(metric, named.RSquared)
        two_sided = (
            self.two_sided
            or is_gap
            or isinstance(metric, named.SelectionRate)  # neither end flatters
            or math.isfinite((entry.target or _ANY)[metric.greater_is_better])
        )
        own, share = self.level * entry.share, 0.5 if two_sided else 1.0
        offset, scale = 0.0, 1.0 if is_r2 else metric.maximum
        if metric.greater_is_better:
            offset, scale = scale * (not rows.is_difference), -scale
        for flipped in (False, True)[: 1 + two_sided]:
            is_upper, found = flipped == metric.greater_is_better, []
            each: Any = [[Proof(terms, share)] for terms in prover.stored]
            if flipped or not each or rows.is_difference:
                parts = rows.parts(metric)
                each = (prover.prove(part, own, share, flipped) for part in parts)
            for proofs in each:  # their values are added up, so they share the offset
                mapped = tuple(p.mapped(offset / len(proofs), scale) for p in proofs)
                found.append(entry.with_end(is_upper, mapped, self.level))
            entry = max(found, key=lambda e: e.upper if is_upper else -e.lower)
        reason = _R2_GAP if is_r2 and is_gap else _SAYS_NOTHING
        return replace(entry, reason=reason) if entry.trivial else entry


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


def _uncap(entry: Entry, metric: Metric, rows: Rows, level: float) -> Entry:
    """Restate an entry for the metric without its cap, if it has one.

    An end moves outward by what the cap gained on these rows, and so stays true of the
    capped metric. One that only the cap itself limits says nothing.
    """
    plain = metric._without_cap()
    if plain is metric:
        return entry
    lower = entry.lower_proofs * (entry.lower > entry.natural_limits[0])
    upper = entry.upper_proofs * (entry.upper < entry.natural_limits[1])
    limits = _natural_limits(plain, math.inf, rows)
    entry = replace(entry, capped_estimate=entry.estimate, natural_limits=limits)
    entry = replace(entry, estimate=estimate(plain, rows))
    return entry.with_end(False, lower, level).with_end(True, upper, level)


def _natural_limits(metric: Metric, maximum: float, rows: Rows) -> tuple[float, float]:
    is_r2 = isinstance(metric, named.RSquared)
    low, high = (-math.inf, 1.0) if is_r2 else (0.0, maximum)
    return (low - high, high - low) if rows.is_difference else (low, high)
