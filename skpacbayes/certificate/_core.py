"""From candidates to certificates: score each, apply its theorem, keep the lowest.

With probability 1 - delta all candidates' bounds hold at once, since each fails with
probability at most its budget's level. So the lowest holds. Given the labels, the
counted rows of one class are independent rows of that class, so the same candidate
bounds each class's error too.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skpacbayes._utils.typing import Array, Indices
from skpacbayes.certificate._copies import Copies
from skpacbayes.certificate._pac_bayes import best_comparator_rate, posterior_evidence
from skpacbayes.certificate._rows import Outputs, Rows, rows_by_code, rows_of
from skpacbayes.certificate._text import units
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import (
    Averaged,
    Candidate,
    Claim,
    Drawn,
    Fixed,
    covers_whole_groups,
    mass_for,
)
from skpacbayes.certificate.losses import PLAIN_SQUARED
from skpacbayes.certificate.metrics import ZERO_ONE, Metric
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.certificate.sample import Sample
from skpacbayes.certificate.theorems import NOTHING, Evidence, Terms, find_terms
from skpacbayes.certificate.value import Certificate, explained

_NO_CAP = (
    "Squared loss needs a cap, and the prior rows gave no residual spread to set one "
    "from. Pass clip or target_range."
)
FEW_OF_KIND = (
    "Too few of the rows used for the bound are of the kind needed. Add more of them."
)
_FEW_OUT_OF_BAG = (
    "Too few rows lie outside the bags. Fit on more rows, or lower max_samples."
)
_FEW_WITHOUT_COPY = (
    "Too few of the rows used for the bound are free of copies, in some class or in "
    "all. To favour a class, use class_weight in place of oversampling."
)


def within_shares(
    candidates: Sequence[Candidate], sample: Sample, budget: Budget
) -> list[Candidate]:
    """Refuse candidates that overspend, and make them pay for any choice of split."""
    budget.check_covers(one.budget for one in candidates)
    spent: Any = Counter()
    for one in candidates:
        spent[one.split.key] += one.budget.level
    paid = []
    for one in candidates:
        excess = spent[one.split.key] / budget.level / sample.share_of_delta(one.split)
        if excess > 1 + 1e-12:
            one = replace(one, budget=one.budget.one_of("folds", excess))
        paid.append(one)
    return paid


def score(
    candidate: Candidate, sample: Sample, ask: Callable[[Indices, bool], Array]
) -> "Scored":
    """Run a candidate on its rows. ``ask`` gives its predictions or its scores."""
    mass, split, unseen = candidate.mass, candidate.split, None
    if isinstance(mass, OutOfBag):
        unseen = mass.share_outside(max(split.counted.size, 1))
    rows = rows_of(sample, split, covers_whole_groups(mass), unseen)
    metric = candidate.metric or (PLAIN_SQUARED if sample.classes is None else ZERO_ONE)
    if isinstance(mass, Fixed | Drawn):
        predictions = candidate.predictions
        if predictions is None or rows.groups is not None:
            predictions = ask(rows.positions, False)
        scores = ask(rows.positions, True) if metric.uses_scores else None
        rows = rows._replace(ours=Outputs(predictions, scores))
    elif candidate.predictor == "single":
        raise ValueError("A whole posterior's predictor is 'vote' or 'gibbs'.")
    elif isinstance(mass, Averaged) and mass._n_rows not in (None, rows.y.size):
        raise ValueError("A posterior needs one loss for each of split.counted.")
    elif metric.is_conditional or metric._uses_blocks or metric.uses_scores:
        raise ValueError(f"{metric.name} needs one model, not a whole posterior.")
    return Scored(candidate, sample, rows, metric)


def lowest(scored: Sequence["Scored"]) -> "Scored":
    """Return the candidate with the lowest bound."""

    def rank(one: Scored) -> tuple[bool, bool, float]:
        return not one.usual.valid, one.usual.trivial, one.usual.bound

    return min(scored, key=rank)


@dataclass(frozen=True, eq=False)
class Scored:
    """A candidate and its rows, with its outputs there if it is one model."""

    candidate: Candidate
    sample: Sample
    rows: Rows
    metric: Metric

    @cached_property
    def usual(self) -> Certificate:
        """The bound on all the counted rows."""
        return self._certify(self.rows)

    def certify(self) -> list[Certificate]:
        """Bound the metric on each part of the rows."""
        others = self.rows.parts(self.metric)[1:] if self.usual.valid else []
        return [self.usual, *map(self._without_copies._certify, others)]

    def certify_classes(self) -> list[Sequence[Certificate]]:
        """Bound each class's error rate, jointly, with the same mass and payments."""
        rows = self.rows.one_of_each_group()
        parts = [self._certify_classes(rows)]
        if rows.fresh is not None:
            fresh = rows.where(rows.fresh.within_classes)
            parts.append(self._without_copies._certify_classes(fresh))
        return list(zip(*parts, strict=True))

    def certify_claim(self, claim: Claim) -> list[Certificate]:
        """Issue a further statement, for each part of the rows."""
        metric, terms, reason, _, details = claim
        issued = (self._issue(own, metric, reason, **details or {}) for own in terms)
        is_uncapped = math.isinf(metric.maximum) and not reason
        return [one.withheld(_NO_CAP) if is_uncapped else one for one in issued]

    def _certify(self, rows: Rows) -> Certificate:
        candidate, metric, mass = self.candidate, self.metric, self.candidate.mass
        ratio = candidate.moment_ratio if mass == Fixed() else None
        if math.isinf(metric.maximum) and ratio is None:
            nothing = certify_nothing(candidate.budget.delta, loss=metric)
            return nothing.withheld(_NO_CAP)
        if candidate.trivial_reason is not None or rows.y.size == 0:
            return self._issue(NOTHING, metric)
        capped_share, reason = None, None
        if isinstance(mass, Fixed | Drawn):
            if metric.is_conditional or metric._uses_blocks:
                rows, reason = rows.one_of_each_group(), FEW_OF_KIND
            own = mass_for(metric, mass, candidate.score_complexity)
            losses = rows.values(metric, rows.ours).values
            own = own or replace(mass, complexity=math.inf)
            evidence = Evidence.of_losses(losses, own)
            is_capped = metric.is_capped(rows.y, rows.ours.read_by(metric))
            if is_capped is not None and metric.maximum < math.inf:
                capped_share = float(is_capped.mean())
        else:
            evidence = self._posterior_evidence(metric, rows.positions)
            reason = _FEW_OUT_OF_BAG if isinstance(mass, OutOfBag) else None
        if ratio is not None:
            names = "moment_ratio", "observed_ratio"
            evidence = evidence._replace(known=tuple(zip(names, ratio, strict=True)))
        terms = find_terms(evidence._replace(comparator_rate=self._comparator_rate))
        reason = reason if terms == NOTHING else None
        found = self._issue(terms, metric, reason, capped_share=capped_share)
        if ratio is None or ratio.observed <= ratio.stated:
            return found
        return found.withheld(
            f"The held-out losses have a moment ratio of {ratio.observed:.4g}, above "
            f"the stated {ratio.stated:g}. Raise moment_ratio well above that, as rare "
            "large errors may be missing from the rows; or cap the errors with clip."
        )

    def _certify_classes(self, rows: Rows) -> list[Certificate]:
        """A comparator was fitted to the risk of all the rows, so it is left out."""
        assert self.sample.classes is not None
        mass, n_classes = self.candidate.mass, len(self.sample.classes)
        budget = self.candidate.budget.one_of("classes", n_classes)
        paid = replace(self, candidate=replace(self.candidate, budget=budget))
        labels = self.sample.y[rows.positions].astype(np.min_scalar_type(n_classes))
        classes = rows_by_code(labels, n_classes)
        if self.candidate.trivial_reason is not None or self.rows.y.size == 0:
            return [paid._issue(NOTHING, ZERO_ONE)] * n_classes
        if isinstance(mass, Fixed | Drawn):
            errors = rows.values(ZERO_ONE, rows.ours).values
            each = [Evidence.of_losses(errors[own], mass) for own in classes]
        else:
            positions = (rows.positions[own] for own in classes)
            each = [self._posterior_evidence(ZERO_ONE, own) for own in positions]
        return [
            paid._issue(terms, ZERO_ONE, FEW_OF_KIND * (terms == NOTHING))
            for terms in map(find_terms, each)
        ]

    def _issue(
        self, terms: Terms, metric: Metric, reason: str | None = None, **details: Any
    ) -> Certificate:
        details.setdefault("grouped", self.sample.groups is not None)
        own, reason = self.candidate, self.candidate.trivial_reason or reason
        return issue(terms, own.budget, metric, own.predictor, reason, **details)

    def _posterior_evidence(self, metric: Metric, positions: Indices) -> Evidence:
        mass, counted = self.candidate.mass, self.candidate.split.counted
        assert isinstance(mass, Averaged | OutOfBag)
        kept = None if positions is counted else self._places[positions]
        is_vote = self.candidate.predictor == "vote"
        return posterior_evidence(mass, metric, counted.size, kept, is_vote)

    @cached_property
    def _places(self) -> Indices:
        """Each counted row's place among them."""
        places, counted = np.empty(self.sample.y.size, np.intp), self.rows.positions
        places[counted] = np.arange(counted.size)
        return places

    @cached_property
    def _without_copies(self) -> "Scored":
        """Out of bag, a row is in a bag if a copy of it is."""
        mass, copies = self.candidate.mass, self.sample.copies
        if copies is None or not isinstance(mass, OutOfBag):
            return self
        mass = mass.without_copies(copies.ids[self.rows.positions])
        return replace(self, candidate=replace(self.candidate, mass=mass))

    @cached_property
    def _comparator_rate(self) -> float | None:
        forecast, split = self.candidate.forecast, self.candidate.split
        if forecast is None:
            return None
        forecast = forecast._replace(losses=self.metric.to_unit(forecast.losses))
        level = self.candidate.budget.level
        return best_comparator_rate(forecast, split.counted.size, level)


def largest(parts: Sequence[Certificate], copies: Copies | None) -> Certificate:
    """Return the bound on all the counted rows, unless copies flatter it."""
    found = max(parts, key=lambda certificate: certificate.bound)
    if found is not parts[0] and found.trivial:
        found = replace(found, reason=_FEW_WITHOUT_COPY)
    return found if copies is None else replace(found, copied_share=copies.share)


def issue(
    terms: Terms,
    budget: Budget,
    loss: Metric = ZERO_ONE,
    predictor: str = "single",
    reason: str | None = None,
    **details: Any,
) -> Certificate:
    """Apply a theorem to its terms. ``reason`` is for a bound that proves trivial."""
    is_trivial = terms.method == "trivial"
    bound = loss.maximum if is_trivial else loss.from_unit(terms.bound(budget.level))
    certificate = Certificate(
        bound=bound,
        empirical_risk=bound if is_trivial else loss.from_unit(terms.risk),
        complexity=float(terms.complexity),
        n=int(terms.n),
        delta=float(budget.delta),
        method=terms.method,
        predictor=predictor,
        loss=loss,
        valid=True,
        reason=None,
        nominal_bound=bound,
        terms=tuple((name, float(term)) for name, term in terms.further),
        payments=budget.payments,
        histogram=terms.histogram,
        **details,
    )
    if is_trivial and not reason:
        unit = units(certificate.grouped)
        reason = f"There are too few {unit} to say more. Fit on more {unit}."
    return explained(certificate, reason)


def certify_nothing(
    delta: float, reason: str | None = None, **details: Any
) -> Certificate:
    """Return the trivial certificate, whose bound is the largest possible loss."""
    return issue(NOTHING, Budget(delta), reason=reason, **details)
