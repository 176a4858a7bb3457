"""From candidates to certificates: score each, apply its theorem, keep the lowest.

With probability 1 - delta all candidates' bounds hold at once, since each fails with
probability at most its budget's level. So the lowest holds. Given the labels, the
counted rows of one class are independent rows of that class, so the same candidate
bounds each class's error too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.typing import Array, Indices
from skpacbayes.certificate._copies import Copies
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import (
    Averaged,
    Candidate,
    Drawn,
    Fixed,
    Sample,
    Split,
    covers_whole_groups,
    mass_for,
)
from skpacbayes.certificate.metrics import (
    ZERO_ONE,
    CappedSquaredLoss,
    Metric,
    ZeroOneLoss,
)
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.certificate.theorems import Evidence, best_comparator_rate, find_terms
from skpacbayes.certificate.value import Certificate, certify_nothing, issue

_NO_CAP = (
    "Squared loss needs a cap, and the prior rows gave no residual spread to set one "
    "from. Pass clip or target_range."
)
FEW_OF_KIND = "Too few of the rows that count are of the kind needed. Add more of them."
# Equal to the usual error rate, but always on one row of each group.
_CLASS_ERROR = ZeroOneLoss()
_FEW_OUT_OF_BAG = (
    "Too few rows lie outside the bags. Fit on more rows, or lower max_samples."
)
_FEW_WITHOUT_COPY = (
    "Too few of the rows that count are free of copies, in some class or in all. To "
    "favour a class, use class_weight in place of oversampling."
)


class Fresh(NamedTuple):
    """Flags on the rows without a copy in training, one of each kind."""

    within_classes: Array
    overall: Array  # thinned so that each class keeps its share

    def for_metric(self, metric: Metric) -> Array:
        return self.within_classes if metric._is_within_classes else self.overall


@dataclass(frozen=True, eq=False)
class Scored:
    """A candidate, and if it is one model, what it gives on the rows that count.

    ``predictions`` are for the counted rows. ``outputs`` are what the metric reads, on
    the rows that :func:`rows_to_score` names.
    """

    candidate: Candidate
    sample: Sample
    predictions: Array | None
    outputs: Array | None

    @property
    def rows(self) -> Indices:
        return self.candidate.split.counted

    @property
    def metric(self) -> Metric:
        return metric_of(self.candidate, self.sample)

    @cached_property
    def truths(self) -> Array:
        return self.sample.targets(self.rows)

    @cached_property
    def certificate(self) -> Certificate:
        """The bound on all the counted rows."""
        return self.certify()

    def certify(self, kept: Indices | None = None) -> Certificate:
        """Bound the metric, on the counted rows or on those at some positions."""
        candidate, metric = self.candidate, self.metric
        ratio = candidate.moment_ratio if candidate.mass == Fixed() else None
        if math.isinf(metric.maximum) and ratio is None:
            nothing = certify_nothing(candidate.budget.delta, loss=metric)
            return nothing.withheld(_NO_CAP)
        too_few = FEW_OF_KIND if metric.is_conditional or metric._uses_blocks else None
        rate = self._comparator_rate
        certificate = self._issue(metric, kept, candidate.budget, rate, too_few)
        if ratio is None or ratio.observed <= ratio.stated:
            return certificate
        return certificate.withheld(
            f"The held-out losses have a moment ratio of {ratio.observed:.4g}, above "
            f"the stated {ratio.stated:g}. Raise moment_ratio well above that, as rare "
            "large errors may be missing from the rows; or cap the errors with clip."
        )

    def certify_classes(self, kept: Indices | None = None) -> list[Certificate]:
        """Bound each class's error rate, jointly, with the same mass and payments."""
        assert self.sample.classes is not None
        n_classes = len(self.sample.classes)
        budget = self.candidate.budget.one_of("classes", n_classes)
        kept = np.arange(self.rows.size) if kept is None else kept
        labels = self.sample.y[self.rows[kept]].astype(np.min_scalar_type(n_classes))
        ends = np.cumsum(np.bincount(labels, minlength=n_classes))
        parts = np.split(kept[np.argsort(labels, kind="stable")], ends[:-1])
        # A comparator was fitted to the risk of all the rows, so it is left out.
        return [self._issue(_CLASS_ERROR, p, budget, None, FEW_OF_KIND) for p in parts]

    def _issue(
        self,
        metric: Metric,
        kept: Indices | None,
        budget: Budget,
        comparator_rate: float | None,
        too_few: str | None = None,
    ) -> Certificate:
        predictor, reason = self.candidate.predictor, self.candidate.trivial_reason
        if reason is not None or self.rows.size == 0:
            return certify_nothing(
                budget.delta, reason, loss=metric, predictor=predictor
            )
        evidence = self._evidence(metric, kept)._replace(
            comparator_rate=comparator_rate
        )
        terms = find_terms(evidence)
        if terms.method == "trivial":
            is_bagged = isinstance(evidence.mass, OutOfBag)
            reason = too_few or (_FEW_OUT_OF_BAG if is_bagged else None)
        is_capped = None
        if (
            self.outputs is not None
            and metric is not _CLASS_ERROR
            and terms.n
            and metric.maximum < math.inf
        ):
            is_capped = metric.is_capped(self._scored_truths, self.outputs)
        share = None if is_capped is None else float(is_capped.mean())
        details = {"capped_share": share, "grouped": self.sample.groups is not None}
        return issue(terms, budget, metric, predictor, reason, **details)

    def _evidence(self, metric: Metric, kept: Indices | None) -> Evidence:
        mass, is_vote = self.candidate.mass, self.candidate.predictor == "vote"
        if isinstance(mass, Fixed | Drawn):
            if metric is _CLASS_ERROR:
                return Evidence.of_losses(self._errors[kept], mass)
            own = mass_for(metric, mass, self.candidate.score_complexity)
            own = own or replace(mass, complexity=math.inf)
            evidence = Evidence.of_losses(self._independent_losses(kept), own)
            if (ratio := self.candidate.moment_ratio) is None:
                return evidence
            names = "moment_ratio", "observed_ratio"
            return evidence._replace(known=tuple(zip(names, ratio, strict=True)))
        if self.candidate.predictor == "single":
            raise ValueError("A whole posterior's predictor is 'vote' or 'gibbs'.")
        if metric.is_conditional or metric._uses_blocks or metric.uses_scores:
            raise ValueError(f"{metric.name} needs one model, not a whole posterior.")
        size = self.rows.size if kept is None else kept.size
        if isinstance(mass, Averaged):
            total = mass.risk * size if kept is None else self._row_losses[kept].sum()
            n = size - mass.leave_one_out
            risk = min(metric.to_unit(float(total)) / max(n, 1), 1.0)
            known = (("n_draws", mass.n_passes * size),) if mass.n_passes else ()
            return Evidence(mass, mass.complexity, risk, n, None, is_vote, None, known)
        selected = np.zeros(self.rows.size, bool)
        selected[slice(None) if kept is None else kept] = True
        rates = mass.rates(selected)
        risk, pair_rate, kl = map(float, rates.under(mass.weights))
        is_paired = is_vote and mass.method != "first_order"
        pairs = ("pair_rate", pair_rate), ("n_pairs", rates.n_pairs)
        return Evidence(mass, kl, risk, rates.n, None, is_vote, None, pairs * is_paired)

    def _independent_losses(self, kept: Indices | None) -> Array:
        assert self.outputs is not None
        part: Any = slice(None) if kept is None else kept
        if self.sample.groups is None or not _takes_means(self.candidate, self.metric):
            return self.metric.independent_losses(self.truths[part], self.outputs[part])
        losses = self.metric.unit_losses(self._scored_truths, self.outputs)
        groups = self.sample.groups[self.sample.rows_of_groups(self.rows)]
        counted = self.sample.groups[self.rows[part]]
        return np.bincount(groups, losses)[counted] / np.bincount(groups)[counted]

    @cached_property
    def _scored_truths(self) -> Array:
        rows = rows_to_score(self.candidate, self.sample)
        return self.truths if rows is self.rows else self.sample.targets(rows)

    @cached_property
    def _row_losses(self) -> Array:
        assert isinstance(self.candidate.mass, Averaged)
        return self.candidate.mass.row_losses()

    @cached_property
    def _errors(self) -> Array:
        assert self.predictions is not None
        return ZERO_ONE.unit_losses(self.truths, self.predictions)

    @cached_property
    def _comparator_rate(self) -> float | None:
        forecast = self.candidate.forecast
        if forecast is None:
            return None
        forecast = forecast._replace(losses=self.metric.to_unit(forecast.losses))
        level = self.candidate.budget.level
        return best_comparator_rate(forecast, self.rows.size, level)


def lowest(scored: Sequence[Scored], budget: Budget) -> Scored:
    """Return the candidate with the lowest bound, having checked that all may hold."""
    budget.check_covers(one.candidate.budget for one in scored)
    for split in {
        id(one.candidate.split): one.candidate.split for one in scored
    }.values():
        _check_split(split, scored[0].sample)
    return min(scored, key=_rank)


def metric_of(candidate: Candidate, sample: Sample) -> Metric:
    """Return what a candidate is bounded on."""
    default = CappedSquaredLoss(math.inf) if sample.classes is None else ZERO_ONE
    return candidate.metric or default


def rows_to_score(candidate: Candidate, sample: Sample) -> Indices:
    """Return the counted rows, or all rows of their groups if group means count."""
    if _takes_means(candidate, metric_of(candidate, sample)):
        return sample.rows_of_groups(candidate.split.counted)
    return candidate.split.counted


def find_fresh(candidate: Candidate, sample: Sample) -> Fresh | None:
    """Mark the counted rows that are free of copies; None if there are no copies."""
    copies, (prior, rows) = sample.copies, candidate.split
    if copies is None or rows.size == 0:
        return None
    is_fresh = copies.are_fresh(rows, prior)
    if sample.classes is None:
        return Fresh(is_fresh, is_fresh)
    unseen_share = 1 - prior.size / sample.y.size
    if isinstance(candidate.mass, OutOfBag):
        unseen_share = candidate.mass.share_outside(rows.size)
    return Fresh(is_fresh, is_fresh & copies.rebalance(sample.y, unseen_share)[rows])


def certify_all(
    scored: Scored, fresh: Fresh | None, by_class: bool
) -> list[list[Certificate]]:
    """Return the certificate and its classes'; then the same without copies."""
    whole, copies = scored.certificate, scored.sample.copies
    usual = [whole, *(scored.certify_classes() if by_class else [])]
    if fresh is None or copies is None or not whole.valid:
        return [usual]
    if isinstance(mass := scored.candidate.mass, OutOfBag):
        mass = mass.without_copies(copies.ids[scored.rows])
        scored = replace(scored, candidate=replace(scored.candidate, mass=mass))
    others = [scored.certify(np.flatnonzero(fresh.for_metric(scored.metric)))]
    if by_class:
        others += scored.certify_classes(np.flatnonzero(fresh.within_classes))
    return [usual, others]


def largest(parts: Sequence[Certificate], copies: Copies | None) -> Certificate:
    """Return the bound on all the counted rows, unless copies flatter it."""
    found = max(parts, key=lambda certificate: certificate.bound)
    if found is not parts[0]:
        found = replace(found, reason=_FEW_WITHOUT_COPY if found.trivial else None)
    return replace(found, copied_share=0.0 if copies is None else copies.share)


def certify_stated(
    risk: float, complexity: float, predictor: str, n: int, loss: Metric, budget: Budget
) -> Certificate:
    """Certify weighted draws of a user's own model, of which only the risk is known."""
    evidence = Evidence(Drawn(complexity), complexity, loss.to_unit(float(risk)), n)
    return issue(find_terms(evidence), budget, loss, predictor)


def certify_adapted(
    truths: Array,
    predictions: Array,
    tasks: Indices,
    loss: Metric,
    budget: Budget,
    n_support: int,
) -> Certificate:
    """Certify a rule that adapts to each task, and was fixed without these tasks.

    The rows are those left over after adapting, with their tasks numbered from 0. Each
    task's mean loss is then an independent value, whose mean is the risk.
    """
    if tasks.size == 0:
        reason = (
            "No held-out task has more than n_support rows. Pass each row's task as "
            "groups, add tasks, or lower n_support."
        )
        found = certify_nothing(budget.delta, reason, loss=loss)
    elif math.isinf(loss.maximum):
        reason = "The training tasks gave no residuals to set a cap from. Pass clip."
        found = certify_nothing(budget.delta, loss=loss).withheld(reason)
    else:
        totals = np.bincount(tasks, loss.unit_losses(truths, predictions))
        terms = find_terms(Evidence.of_losses(totals / np.bincount(tasks), Fixed()))
        share = float(np.mean(np.asarray(loss.is_capped(truths, predictions))))
        found = issue(terms, budget, loss, capped_share=share, grouped=True)
    return replace(found, grouped=True, terms=(("n_support", float(n_support)),))


def _takes_means(candidate: Candidate, metric: Metric) -> bool:
    """A group's mean loss has the mean of a random row's, and varies less."""
    is_plain = not (metric.is_conditional or metric._uses_blocks)
    return is_plain and covers_whole_groups(candidate.mass)


def _rank(scored: Scored) -> tuple[bool, bool, float]:
    certificate = scored.certificate
    return not certificate.valid, certificate.trivial, certificate.bound


def _check_split(split: Split, sample: Sample) -> None:
    prior, counted = _units(split, sample.groups)
    is_taken = np.zeros(sample.y.size, bool)
    is_taken[counted] = True
    if np.count_nonzero(is_taken) < counted.size or is_taken[prior].any():
        raise ValueError(
            "A candidate counts a row or a group twice, or counts one of its prior. "
            "Take splits from Sample.split or Sample.folds."
        )


def _units(split: Split, groups: Indices | None) -> Iterable[Indices]:
    return split if groups is None else (groups[rows] for rows in split)
