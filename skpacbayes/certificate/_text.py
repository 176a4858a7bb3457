"""A certificate in words, as text and as HTML."""

from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from html import escape
from textwrap import fill

from skpacbayes._utils.figures import figure
from skpacbayes.certificate._statement import Statement
from skpacbayes.certificate.losses import CostLoss
from skpacbayes.certificate.metrics import Metric, ZeroOneLoss
from skpacbayes.certificate.named_metrics import needs_labels
from skpacbayes.certificate.theorems import THEOREMS

WIDTH = 88
GREY = "#777"
CELL = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'
_PANEL = "margin:8px 0;padding:2px 12px;max-width:64em"
_UPWARD = Context(prec=4, rounding=ROUND_CEILING)
_PREDICTORS = {
    "single": "the fitted model",
    "vote": "the majority vote",
    "gibbs": "the randomised predictor, drawn afresh for each row,",
}
_TERMS = {
    "empirical risk": "observed",
    "vote's factor": "from voters to their vote",
    "finite sample": "for sampling error",
    "complexity": "for learning from these rows",
    "choices paid for": "for the choices below",
}
_OBSERVED_ON = {
    "first_order": " for a random voter",
    "c_bound": " for a random voter",
    "tandem": " for a random pair of voters both erring",
}
# These payments make several bounds hold together, and pick no lucky model.
_NO_SELECTION = {"classes", "comparators"}
_Rows = Iterable[tuple[str, str]]


def round_up(bound: float) -> str:
    """Write an upper limit, never below its value."""
    return figure(bound, ROUND_CEILING)


def round_down(bound: float) -> str:
    """Write a lower limit, never above its value."""
    return figure(bound, ROUND_FLOOR)


def on_own_scale(loss: Metric, value: float) -> float:
    """Turn a mean loss into the metric that readers know, such as a recall."""
    return loss.maximum - value if loss.greater_is_better else value


def limit(certificate: Statement) -> str:
    """Write the bound on that scale."""
    value = on_own_scale(certificate.loss, certificate.bound)
    if certificate.loss.greater_is_better:
        return f"at least {round_down(value)}"
    return f"at most {round_up(value)}"


def scaled_terms(certificate: Statement) -> dict[str, float]:
    """Return terms in plain words that add up to the bound on that scale."""
    loss, (first, *others) = certificate.loss, certificate.breakdown().items()
    sign = -1 if loss.greater_is_better else 1
    terms = {first[0]: on_own_scale(loss, first[1])} | {k: sign * v for k, v in others}
    return {_TERMS[name]: term for name, term in terms.items()}


def confidence(delta: float) -> str:
    """Write ``1 - delta`` as a percentage, never above its value."""
    # Past this, the subtraction below would round to 100.
    risk = max(_UPWARD.create_decimal(repr(delta)), Decimal("1e-20"))
    return f"{(100 * (1 - risk)).normalize():f}%"


def percentage(share: float) -> str:
    """Write a share to two or three figures, so that a small one is not 0%."""
    return f"{100 * share:.{3 if share >= 0.1 else 2}g}%"


def text_panel(heading: str, rows: _Rows, between: Iterable[str] = ()) -> str:
    """Return a heading, and then each text as a paragraph beside its name."""
    paragraphs = (
        fill(text, WIDTH, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13)
        for name, text in rows
    )
    return "\n".join([fill(heading, WIDTH), *between, *paragraphs])


def colour(is_sound: bool, is_trivial: bool) -> str:
    """Return red, grey or green for the edge of a panel."""
    return "#c0392b" if not is_sound else GREY if is_trivial else "#2a7f62"


def html_panel(heading: str, rows: _Rows, edge: str = GREY, between: str = "") -> str:
    """Return a heading above a table of two columns, with all their text escaped."""
    body = "".join(
        f"<tr><th {CELL}>{escape(name)}</th><td {CELL}>{escape(text)}</td></tr>"
        for name, text in rows
    )
    return (
        f'<div style="border-left:4px solid {edge};{_PANEL}">'
        f"<p><strong>{escape(heading)}</strong></p>{between}<table>{body}</table></div>"
    )


def statement(certificate: Statement) -> str:
    """Return the sentence that the certificate proves."""
    subject = _subject(certificate)
    if not certificate.valid:
        return f"Certificate withheld: no bound is proved on {subject.rstrip(',')}."
    if certificate.trivial:
        return (
            f"Trivial certificate: it says nothing about {subject.rstrip(',')}. Its "
            "bound is only the largest possible loss, which is true of every model."
        )
    return (
        f"With probability at least {confidence(certificate.delta)}, {subject} is "
        f"{limit(certificate)}."
    )


def why_trivial(certificate: Statement) -> str:
    """Say why terms give no more than the largest loss, and what would help."""
    unit, cure = units(certificate.grouped), "or try a simpler model."
    if certificate.method == "moment_ratio":
        cure = "lower cv, or cap the errors with clip."
    if certificate.complexity > 1:
        cure = (
            "or wrap the model in CertifiedClassifier or "
            "CertifiedRegressor, whose held-out rows cost no complexity."
        )
    if certificate.capped_share:
        cure += " A larger cap would also leave fewer errors at it."
    return (
        f"{certificate.n:,} {unit} are too few to prove anything at this error "
        f"and complexity. Fit on more {unit}, {cure}"
    )


def assumptions(grouped: bool, has_labels: bool) -> str:
    """Return all that a bound rests on."""
    text = (
        f"training and new {units(grouped)} are independent draws "
        "from one distribution; nothing else (a seed, a setting, a feature) was chosen "
        "on these rows"
    )
    return text + "; every possible label occurs in them" * has_labels


def new_rows(grouped: bool) -> str:
    """Name what a risk is a mean over."""
    text = "a random row of a new group (each group weighs the same, large or small)"
    return text if grouped else "new rows"


def paid_for(payments: Iterable[tuple[str, float]]) -> str:
    """List union bounds."""
    choices = (f"{choice} (delta / {factor:.4g})" for choice, factor in payments)
    return "the choice among " + ", ".join(choices)


def _subject(certificate: Statement) -> str:
    risk, proviso = certificate.loss.in_words()
    rows = new_rows(certificate.grouped)
    if certificate.label is not None:
        rows += f"{', given that it is' * certificate.grouped} of class "
        rows += repr(certificate.label) + "," * certificate.grouped
    if n_support := dict(certificate.terms).get("n_support"):
        rows = (
            f"a random row of a new task, after adapting on {n_support:.0f} of its "
            "other rows, picked at random (on average over the tasks that have enough "
            "rows, each weighing the same)"
        )
    subject = f"the {risk} of {_PREDICTORS[certificate.predictor]} on {rows}"
    return f"{subject}, {proviso}," if proviso else subject


def details_of(certificate: Statement) -> list[tuple[str, str]]:
    """Return the named lines that follow the statement."""
    reason, loss, grouped = certificate.reason, certificate.loss, certificate.grouped
    if certificate.trivial and not reason:
        reason = why_trivial(certificate)
    details = [("Reason", reason)] if reason else []
    if not loss.greater_is_better:
        details.append(("Loss", repr(loss)))
    if certificate.copied_share:
        details.append(("Copies", copies(certificate.copied_share, grouped)))
    if certificate.method == "trivial":
        return details
    if not certificate.valid:
        nominal = on_own_scale(loss, certificate.nominal_bound)
        return [*details, ("Unproved", figure(nominal))]
    details.append(("Observed", _observed(certificate)))
    if certificate.capped_share is not None:
        details.append(("Cap", at_cap(certificate.capped_share)))
    if certificate.trivial:
        return details
    parts = (f"{figure(v)} {name}" for name, v in scaled_terms(certificate).items())
    total = " + ".join(parts).replace("+ -", "- ")
    details += [("Bound", total), ("Method", _method(certificate))]
    if certificate.payments:
        details.append(("Paid for", paid_for(certificate.payments)))
    assumed, terms = assumptions(grouped, needs_labels(loss)), dict(certificate.terms)
    if certificate.method == "moment_ratio":
        assumed += (
            "; and, as stated by the user, the model's loss has a mean square of at "
            f"most {terms['moment_ratio']:g} times its squared mean. No sample can "
            f"prove that; the held-out rows show {terms['observed_ratio']:.3g}"
        )
    details.append(("Assumes", assumed))
    if certificate.baseline is not None:
        details.append(("Baseline", _baseline(certificate, certificate.baseline)))
    return details


def copies(share: float, grouped: bool) -> str:
    """Say how copied rows were allowed for. Dropping them could change the law."""
    cure = "If equal rows are one case recorded twice, put them in one group."
    if not grouped:
        cure = (
            "If equal rows are separate cases, say so by groups=np.arange(len(y)). If "
            "they are one case recorded twice, pass groups that name each case."
        )
    return (
        f"{percentage(share)} of the rows are copies of others, too many for chance. "
        "The bound is no lower than that of the rows without a copy in training, each "
        f"counted once. {cure}"
    )


def units(grouped: bool) -> str:
    """Name what is independent, and so what a count is of."""
    return "groups" if grouped else "rows"


def at_cap(share: float) -> str:
    """Say how often a cap binds."""
    return (
        f"{percentage(share)} of the rows used are at the cap. The error without a "
        "cap may exceed the bound."
    )


def _observed(certificate: Statement) -> str:
    loss, counted = certificate.loss, units(certificate.grouped)
    text = (
        f"{figure(on_own_scale(loss, certificate.empirical_risk))}"
        f"{_OBSERVED_ON.get(certificate.method, '')}, on the {certificate.n:,} "
        f"{'small samples of ' * loss._uses_blocks}{counted} used for the bound"
    )
    if certificate.complexity or dict(certificate.payments).keys() - _NO_SELECTION:
        text += (
            ". It is optimistic, since the model was chosen for doing well on them: "
            "quote the bound"
        )
    return text


def _method(certificate: Statement) -> str:
    title = THEOREMS[certificate.method].title
    if certificate.complexity:
        return f"{title}, widened for what the model learnt from these rows"
    is_held_out = certificate.method in ("binomial", "dirichlet", "moment_ratio")
    return title + ", on rows that the model was not trained on" * is_held_out


def _baseline(certificate: Statement, baseline: float) -> str:
    constants = {ZeroOneLoss: "the commonest class", CostLoss: "the cheapest class"}
    constant = constants.get(type(certificate.loss), "the mean")
    verdict = "beats" if certificate.bound < baseline else "does not beat"
    return (
        f"the bound {verdict} always predicting {constant}, which scores "
        f"{figure(baseline)} on the training rows"
    )
