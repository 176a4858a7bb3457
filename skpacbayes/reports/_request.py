"""The arguments of a report, checked and turned into its questions and notes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from skpacbayes._utils import constraints as rules
from skpacbayes._utils import inputs
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.tables import digest
from skpacbayes.certificate import CappedSquaredLoss, CostLoss, Fixed, Metric, _text
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._caps import loss_from_residuals, share_for_cap
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate.sample import split_rows
from skpacbayes.reports._entries import Answerer, Provenance, Question
from skpacbayes.reports._fitted_rows import Counted
from skpacbayes.reports._subgroups import Breakdown
from skpacbayes.reports.entry import as_plain
from skpacbayes.reports.report import Entries, Report
from skpacbayes.stored import RELEASE

# Far more than anyone reads; a larger request is a mistake.
_MOST_ENTRIES = 20_000
# With more classes, a default report leaves out each one's own recall.
_MOST_CLASSES_LISTED = 20
_MOST_ASIDE = 0.1
_GAP = "_gap"
_UNCAPPED = " The estimates have no cap, and each limit is widened by the difference."
_TARGET = rules.Rule(
    "a number, or a pair (low, high)",
    lambda v: rules.FINITE.accepts(v) or (v is not None and rules.INTERVAL.accepts(v)),
)


@dataclass(frozen=True)
class Request:
    """What a caller wants to know.

    ``labels`` is None for regression. ``own`` is what the model's certificate bounds.
    """

    metrics: Sequence[str | Metric] | None
    pos_label: Any
    clip: float | None
    two_sided: bool
    labels: tuple[Any, ...] | None
    n_rows: int
    own: Metric | None = None
    targets: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        rules.check("clip", self.clip, rules.CLIP.or_one_of(None))
        rules.check("two_sided", self.two_sided, rules.FLAG)
        names = named.REGRESSION if self.labels is None else named.REPORTED
        names += ("cost",) * isinstance(self.own, CostLoss)
        for metric in self.metrics or target_names(self.targets):
            named.check_metric(metric, names)
        if self.positive is None and self.pos_label is not None:
            raise ValueError("pos_label is for classes, and this target is a number.")

    @property
    def positive(self) -> Any:
        """The positive class, if there is just one."""
        return self.labels and named.positive_label(self.labels, self.pos_label)

    def questions(
        self, provenance: Provenance, has_scores: bool, squared: Any = None
    ) -> list[Question]:
        """Return what was asked for; by default, the usual ones that have a proof."""
        asked, targeted = self.metrics, target_names(self.targets)
        if asked is None:
            asked = list(dict.fromkeys([*self._defaults(has_scores), *targeted]))
        found = [q for metric in asked for q in self._expand(metric, squared)]
        if strays := set(targeted) - {question.name for question in found}:
            raise ValueError(f"targets names {min(strays)!r}, which is not in metrics.")
        found = [self._with_targets(question) for question in found]
        keys = [(question.name, question.label) for question in found]
        if len(set(keys)) < len(keys):
            raise ValueError("metrics names one metric twice. Give each its own name.")
        if self.metrics is not None:
            return found
        wanted = [q for q in found if q.name in targeted or not provenance.why_not(q)]
        return wanted or found

    def _with_targets(self, question: Question) -> Question:
        """One number is the worst that will do, and for a gap the largest size."""
        targets, gap_name = self.targets or {}, question.name + _GAP
        own, gap = targets.get(question.name), targets.get(gap_name)
        if isinstance(own, Real):
            is_least = question.metric.greater_is_better
            own = (own, math.inf) if is_least else (-math.inf, own)
        if isinstance(gap, Real):
            rules.check(f"The target for {gap_name!r}", gap, rules.NON_NEGATIVE)
            gap = -gap, gap
        pairs = [t if t is None else (float(t[0]), float(t[1])) for t in (own, gap)]
        return question._replace(target=pairs[0], gap_target=pairs[1])

    @property
    def needs_cap(self) -> bool:
        """Whether a metric of errors is wanted."""
        is_named = self.metrics is None or any(isinstance(m, str) for m in self.metrics)
        return self.labels is None and is_named

    @property
    def stated_cap(self) -> Any:
        """The squared loss that ``clip``, or else the model's own fit, fixes."""
        if self.clip is not None:
            return CappedSquaredLoss(self.clip)
        squared = None if self.own is None else named.cap_of(self.own)
        return squared if squared is not None and squared.maximum < math.inf else None

    def _defaults(self, has_scores: bool) -> list[str | Metric]:
        names: list[str | Metric] = ["mse", "mae", "r2"]
        if self.labels is None:
            return names
        names = ["accuracy", "balanced_accuracy"]
        if self.positive is not None:
            names = ["accuracy", "recall", "specificity", "precision"]
            names += ["roc_auc"] * has_scores
        elif len(self.labels) <= _MOST_CLASSES_LISTED:
            names.append("recall")
        return names + ["cost"] * isinstance(self.own, CostLoss)

    def _expand(self, metric: str | Metric, squared: Any) -> Iterable[Question]:
        if isinstance(metric, Metric):
            return [Question(str(metric.name), metric)]
        if metric == "cost" and self.own is not None:
            return [Question(metric, self.own)]
        if self.labels is None:
            squared = squared or CappedSquaredLoss(math.inf)
            return [Question(metric, named.regression_metric(metric, squared))]
        if len(self.labels) < 2 and metric != "accuracy":
            raise ValueError(
                f"{metric} needs two classes, and the rows have one class only, "
                f"{self.labels[0]!r}. Name them all in labels."
            )
        labels, positive = self.labels, self.positive
        cap = self.clip or named.log_loss_cap(self.n_rows)
        make = partial(named.classification_metric, metric, labels, clip=cap)
        if positive is None and metric in named.PER_CLASS:
            return [Question(metric, make(label), label) for label in labels]
        return [Question(metric, make(positive))]


def as_metrics(metrics: Any) -> list[str | Metric] | None:
    """Take one metric, or several."""
    if metrics is None:
        return None
    is_one = isinstance(metrics, str | Metric) or not isinstance(metrics, Iterable)
    listed = [metrics] if is_one else list(metrics)
    if not listed:
        raise ValueError("metrics is empty. Name some, or leave it out for the usual.")
    return listed


def target_names(targets: Any) -> list[str]:
    """Return the metrics that some targets are about."""
    if not isinstance(targets, Mapping | None):
        raise ValueError("targets must be a dict, such as {'recall': 0.7}.")
    for name, target in (targets or {}).items():
        rules.check(f"The target for {name!r}", target, _TARGET)
    return [str(name).removesuffix(_GAP) for name in targets or ()]


def make_report(
    request: Request,
    found: Counted,
    breakdowns: Sequence[Breakdown],
    rng: np.random.Generator,
    versus: str | None,
) -> Report:
    """Set any cap, bound every entry, and say what it all rests on."""
    rows, provenance, budget = found.rows, found.provenance, found.budget
    squared, grouped = request.stated_cap, found.grouped
    if request.needs_cap and squared is None and provenance.mass == Fixed():
        rows, squared = _set_cap(rows, rng)
    questions = request.questions(provenance, rows.ours.scores is not None, squared)
    _check_size_and_gaps(questions, breakdowns, versus)
    notes, coded = [("Rows", found.source), *found.notes], _encode(rows, request.labels)
    described = list(_describe(questions, rows))
    if request.labels is not None:  # positions compare far sooner than texts do
        codes = {label: position for position, label in enumerate(request.labels)}
        on_codes = [named.on_codes(question.metric, codes) for question in questions]
        if all(on_codes):
            pairs = zip(questions, on_codes, strict=True)
            questions, rows = [q._replace(coded=own) for q, own in pairs], coded
    requirement, on_all_rows = None, questions
    if found.required is not None and versus is None and not provenance.fault:
        metric, share, terms = found.required
        question, on_all_rows = _set_apart(metric, share, questions, request)
        answerer = Answerer(provenance, budget.level)
        requirement = answerer.required(question, terms, found.rows)
    seed = int(rng.integers(2**63))
    answerer = Answerer(provenance, budget.level, request.two_sided, seed)
    entries = list(answerer.entries(on_all_rows, questions, rows, breakdowns))
    if requirement or any(entry.valid for entry in entries):
        notes += described
        if found.copied_share:
            notes.append(("Copies", _text.copies(found.copied_share, grouped)))
        if budget.payments:
            notes.append(("Paid for", _text.paid_for(budget.payments)))
        assumed = _text.assumptions(grouped, request.labels is not None)
        assumed += "; every subgroup occurs in them" * (grouped and bool(breakdowns))
        notes.append(("Assumes", assumed))
    return Report(
        tuple(entry for entry in entries if entry.reference is None),
        float(budget.delta),
        budget.payments,
        grouped,
        versus,
        tuple(notes),
        Entries(entry for entry in entries if entry.reference is not None),
        requirement,
        (*found.about, *_stamp(coded, found.fingerprint)),
        _confusion(coded, request.labels),
    )


def _set_apart(
    metric: Any, share: float, questions: Sequence[Question], request: Request
) -> tuple[Question, list[Question]]:
    """Give a requirement's own line the lower end, and leave the table any upper."""
    others = []
    for question in questions:
        if question.metric == metric:
            share, high = question.target or (share, math.inf)
            if high == math.inf and not request.two_sided:
                continue
            target = None if high == math.inf else (-math.inf, high)
            question = question._replace(target=target)
        others.append(question)
    is_positive = metric.label == request.positive
    label = None if is_positive else as_plain(metric.label)
    return Question(metric.name, metric, label, target=(share, math.inf)), others


def _check_size_and_gaps(
    questions: Sequence[Question], breakdowns: Sequence[Breakdown], versus: str | None
) -> None:
    if len(questions) * (1 + sum(len(b.names) for b in breakdowns)) > _MOST_ENTRIES:
        raise ValueError(
            f"The report would have over {_MOST_ENTRIES:,} entries. Ask for fewer "
            "metrics or subgroups, or give pos_label."
        )
    has_gaps = any(b.reference is not None and len(b.names) > 1 for b in breakdowns)
    if has_gaps and versus is not None:
        raise ValueError("Gaps are of one model: give reference or versus, not both.")
    if not has_gaps and any(question.gap_target for question in questions):
        raise ValueError("A target for a gap needs by, and reference.")


def _encode(rows: Rows, labels: tuple[Any, ...] | None) -> Rows:
    """Replace each label by its position."""
    if labels is None:
        return rows

    def encode(own: Any) -> Any:
        if own is None or own.predictions is None:
            return own
        return own._replace(predictions=inputs.positions_in(labels, own.predictions))

    y = inputs.positions_in(labels, rows.y)
    return rows._replace(y=y, ours=encode(rows.ours), theirs=encode(rows.theirs))


def _stamp(coded: Rows, fingerprint: str | None) -> Iterable[tuple[str, str]]:
    outputs = (part for part in coded.ours if part is not None)
    yield "Data", f"fingerprint {fingerprint or digest(coded.y, *outputs)}"
    yield "Library", f"skpacbayes {RELEASE}"
    yield "Date", date.today().isoformat()


def _confusion(coded: Rows, labels: Any) -> tuple[tuple[Any, ...], ...]:
    """Return each true class with its counts of each prediction, for a few classes."""
    guesses, size = coded.ours.predictions, len(labels or ())
    if guesses is None or not 0 < size <= _MOST_CLASSES_LISTED:
        return ()
    counts = np.zeros(size * size, int)
    for block in row_blocks(guesses.size, 1):
        cells = coded.y[block].astype(int) * size + guesses[block]
        counts += np.bincount(cells, minlength=counts.size)
    table = zip(labels, counts.reshape(size, size).tolist(), strict=True)
    return tuple((as_plain(label), *row) for label, row in table)


def _set_cap(rows: Rows, rng: np.random.Generator) -> tuple[Rows, Any]:
    """Spend a few random rows, or groups, on the size of the errors."""
    n_units = rows.y.size if rows.groups is None else np.unique(rows.groups).size
    if n_units == 0:
        return rows, None
    share = share_for_cap(n_units, _MOST_ASIDE)
    if rows.groups is None:
        aside = rng.choice(n_units, round(share * n_units), replace=False)
    else:
        aside = split_rows(rows.y.size, share, rows.groups, rng)[0]
    counts = np.ones(rows.y.size, bool)
    counts[aside] = False
    caps = [
        loss_from_residuals(rows.y[aside] - outputs.predictions[aside], n_units)
        for outputs in (rows.ours, rows.theirs)
        if outputs is not None and outputs.predictions is not None
    ]
    widest = max(filter(None, caps), key=lambda cap: cap.maximum, default=None)
    return rows._replace(counts=counts), widest


def _describe(questions: Sequence[Question], rows: Rows) -> Iterable[tuple[str, str]]:
    """Name the positive class, and each cap with the share of rows at it."""
    of_one = (q for q in questions if q.name in named.PER_CLASS and q.label is None)
    metrics: Any = filter(named.needs_labels, (q.metric for q in of_one))
    positives = {repr(metric.label) for metric in metrics}
    yield from (("Positive", f"the class {label}") for label in sorted(positives))
    capped: dict[str, list[Question]] = {}
    for question in questions:
        if proviso := question.metric.in_words()[1]:
            capped.setdefault(proviso, []).append(question)
    for proviso, (first, *others) in capped.items():
        text = f"{', '.join(q.name for q in (first, *others))}: {proviso}."
        flags = first.metric.is_capped(rows.y, rows.ours.read_by(first.metric))
        if flags is not None and flags.size:
            text += " " + _text.at_cap(float(flags.mean()))
        text += _UNCAPPED
        if rows.counts is not None:
            n_spent = np.count_nonzero(~rows.counts)
            text += f" {n_spent:,} rows set the cap, and enter the estimates only."
        yield "Cap", text
