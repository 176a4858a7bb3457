"""The arguments of a report, checked and turned into its questions and notes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skpacbayes._utils import inputs
from skpacbayes._utils.constraints import CLIP, FLAG, check_parameters
from skpacbayes._utils.typing import Array
from skpacbayes.certificate import _text
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._caps import loss_from_residuals, share_for_cap
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Fixed
from skpacbayes.certificate.losses import CappedSquaredLoss, CostLoss
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.sample import split_rows
from skpacbayes.reports._entries import Provenance, Question, make_entries
from skpacbayes.reports.report import Report, as_plain

# Far more than anyone reads; a larger request is a mistake, such as a continuous `by`.
MOST_SUBGROUPS, MOST_ENTRIES = 1000, 20_000
# With more classes, a default report leaves out each one's own recall.
_MOST_CLASSES_LISTED = 20
_MOST_ASIDE = 0.1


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

    def __post_init__(self) -> None:
        check_parameters(vars(self), clip=CLIP.or_one_of(None), two_sided=FLAG)
        names = named.REGRESSION if self.labels is None else named.CLASSIFICATION
        names += ("cost",) * isinstance(self.own, CostLoss)
        for metric in self.metrics or ():
            named.check_metric(metric, names)
        if self.labels is not None:
            named.positive_label(self.labels, self.pos_label)
        elif self.pos_label is not None:
            raise ValueError("pos_label is for classes, and this target is a number.")

    def questions(
        self, provenance: Provenance, has_scores: bool, squared: Any = None
    ) -> list[Question]:
        """Return what was asked for; by default, the usual ones that have a proof."""
        asked = self._defaults(has_scores) if self.metrics is None else self.metrics
        found = [q for metric in asked for q in self._expand(metric, squared)]
        keys = [(question.name, question.label) for question in found]
        if len(set(keys)) < len(keys):
            raise ValueError("metrics names one metric twice. Give each its own name.")
        if self.metrics is None:
            return [q for q in found if not provenance.why_not(q.metric)] or found
        return found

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
        if named.positive_label(self.labels, self.pos_label) is not None:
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
        labels, positive = (
            self.labels,
            named.positive_label(self.labels, self.pos_label),
        )
        cap = self.clip or named.log_loss_cap(self.n_rows)
        if positive is None and metric in named.PER_CLASS:
            return [
                Question(metric, named.classification_metric(metric, labels, c, cap), c)
                for c in labels
            ]
        found = named.classification_metric(metric, labels, positive, cap)
        return [Question(metric, found)]


def as_metrics(metrics: Any) -> list[str | Metric] | None:
    """Take one metric, or several."""
    if metrics is None:
        return None
    is_one = isinstance(metrics, str | Metric) or not isinstance(metrics, Iterable)
    listed = [metrics] if is_one else list(metrics)
    if not listed:
        raise ValueError("metrics is empty. Name some, or leave it out for the usual.")
    return listed


def encode_subgroups(by: Any, n_rows: int) -> tuple[list[Any], Array | None]:
    """Return the names of the subgroups in order, and each row's position."""
    if by is None:
        return [], None
    values = inputs.one_for_each_row("by", by, n_rows)
    names = inputs.distinct("by", values)
    if len(names) > MOST_SUBGROUPS:
        raise ValueError(
            f"by has {len(names):,} distinct values, above the limit of "
            f"{MOST_SUBGROUPS:,}. Cut a number into a few bands first."
        )
    if values.dtype == object:  # any others are in order already
        names.sort(key=lambda name: (isinstance(as_plain(name), str), as_plain(name)))
    if hasattr(getattr(by, "dtype", None), "categories"):  # which have their own order
        names = list(getattr(by, "cat", by).remove_unused_categories().dtype.categories)
    codes, boxed = np.zeros(n_rows, np.int16), np.empty((), values.dtype)
    for position, name in enumerate(names):
        boxed[()] = name  # so that a tuple is one name
        codes[values == boxed] = position
    return [as_plain(name) for name in names], codes


def make_report(
    request: Request,
    rows: Rows,
    subgroups: Sequence[Any],
    provenance: Provenance,
    budget: Budget,
    rng: np.random.Generator,
    *,
    notes: list[tuple[str, str]],
    grouped: bool,
    versus: str | None = None,
    copied_share: float = 0.0,
) -> Report:
    """Set any cap, bound every entry, and say what it all rests on."""
    squared = request.stated_cap
    if request.needs_cap and squared is None and provenance.mass == Fixed():
        rows, squared = _set_cap(rows, rng)
    questions = request.questions(provenance, rows.ours.scores is not None, squared)
    if len(questions) * (len(subgroups) + 1) > MOST_ENTRIES:
        raise ValueError(
            f"The report would have over {MOST_ENTRIES:,} entries. Ask for fewer "
            "metrics or subgroups, or give pos_label."
        )
    seed = int(rng.integers(2**63))
    entries = make_entries(
        questions, rows, subgroups, provenance, budget.level, request.two_sided, seed
    )
    if any(entry.valid for entry in entries):
        notes += _describe(questions, rows)
        if copied_share:
            notes.append(("Copies", _text.copies(copied_share, grouped)))
        if budget.payments:
            notes.append(("Paid for", _text.paid_for(budget.payments)))
        assumed = _text.assumptions(grouped, request.labels is not None)
        assumed += "; every subgroup occurs in them" * (grouped and bool(subgroups))
        notes.append(("Assumes", assumed))
    delta = float(budget.delta)
    return Report(tuple(entries), delta, budget.payments, grouped, versus, tuple(notes))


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
    positives = {
        repr(q.metric.label)  # type: ignore[attr-defined]
        for q in questions
        if q.name in named.PER_CLASS
        and q.label is None
        and named.needs_labels(q.metric)
    }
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
        text += (
            " The estimates have no cap, and each limit is widened by the difference."
        )
        if rows.counts is not None:
            n_spent = np.count_nonzero(~rows.counts)
            text += f" {n_spent:,} rows set the cap, and count in the estimates only."
        yield "Cap", text
