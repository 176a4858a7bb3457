"""A certificate in words, as text and as HTML."""

import math
from decimal import ROUND_CEILING, Context, Decimal
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

from skpacbayes.certificate._losses import CostLoss, ZeroOneLoss
from skpacbayes.certificate._methods import METHODS

if TYPE_CHECKING:
    from skpacbayes.certificate._certificate import Certificate

_PREDICTORS = {
    "single": "the fitted model",
    "vote": "the majority vote",
    "gibbs": "the randomised predictor, drawn afresh for each row,",
}
_UPWARD = Context(prec=4, rounding=ROUND_CEILING)
_PANEL = "margin:8px 0;padding:2px 12px;max-width:46em"
_CELL = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'


def round_up(bound: float) -> str:
    """Write a bound to four significant figures, never below its value."""
    if math.isinf(bound):
        return "inf"
    return f"{float(_UPWARD.create_decimal(repr(float(bound)))):.10g}"


def confidence(delta: float) -> str:
    """Write ``1 - delta`` as a percentage, never above its value."""
    # Past this, the subtraction below would round to 100.
    risk = max(_UPWARD.create_decimal(repr(delta)), Decimal("1e-20"))
    return f"{(100 * (1 - risk)).normalize():f}%"


def as_line(certificate: "Certificate") -> str:
    """Return the short form that lists and dictionaries show."""
    return (
        f"Certificate(bound={round_up(certificate.bound)}, delta={certificate.delta}, "
        f"n={certificate.n}, method={certificate.method!r}, valid={certificate.valid})"
    )


def as_text(certificate: "Certificate") -> str:
    """Return the statement, then a line for each detail."""
    lines = [fill(statement(certificate), 88)]
    for name, text in _details(certificate):
        indent = f"  {name:<13}"
        lines.append(fill(text, 88, initial_indent=indent, subsequent_indent=" " * 15))
    return "\n".join(lines)


def as_html(certificate: "Certificate") -> str:
    """Return the same report for a notebook."""
    colour = "#2a7f62" if certificate.valid else "#c0392b"
    return html_panel(statement(certificate), _details(certificate), colour)


def html_panel(heading: str, rows: list[tuple[str, str]], colour: str) -> str:
    """Return a heading above a table of two columns, with all text escaped."""
    body = "".join(
        f"<tr><th {_CELL}>{escape(name)}</th><td {_CELL}>{escape(text)}</td></tr>"
        for name, text in rows
    )
    return (
        f'<div style="border-left:4px solid {colour};{_PANEL}">'
        f"<p><strong>{escape(heading)}</strong></p><table>{body}</table></div>"
    )


def statement(certificate: "Certificate") -> str:
    """Return the sentence that the certificate proves."""
    if not certificate.valid:
        return f"Certificate withheld: no bound is proved on {_subject(certificate)}."
    return (
        f"With probability at least {confidence(certificate.delta)}, "
        f"{_subject(certificate)} is at most {round_up(certificate.bound)}."
    )


def _subject(certificate: "Certificate") -> str:
    risk = "error rate" if isinstance(certificate.loss, ZeroOneLoss) else "mean loss"
    rows = "rows of new groups" if certificate.grouped else "new rows"
    if certificate.label is not None:
        rows += f" of class {certificate.label!r}"
    return f"the {risk} of {_PREDICTORS[certificate.predictor]} on {rows}"


def _details(certificate: "Certificate") -> list[tuple[str, str]]:
    details = [("Reason", certificate.reason)] if certificate.reason else []
    details.append(("Loss", repr(certificate.loss)))
    if certificate.method == "trivial":
        return details
    if not certificate.valid:
        return [*details, ("Unproved", round_up(certificate.nominal_bound))]
    details += [("Terms", _terms(certificate)), ("Method", _method(certificate))]
    if certificate.payments:
        paid = (f"{choice} ({factor:.4g})" for choice, factor in certificate.payments)
        details.append(("Paid for", ", ".join(paid)))
    details.append(("Assumes", _assumptions(certificate)))
    if certificate.baseline is not None:
        details.append(("Baseline", _baseline(certificate, certificate.baseline)))
    return details


def _terms(certificate: "Certificate") -> str:
    terms = (f"{term:.4g} {name}" for name, term in certificate.breakdown().items())
    return " + ".join(terms).replace("+ -", "- ")


def _method(certificate: "Certificate") -> str:
    units = "groups, one row of each" if certificate.grouped else "rows"
    text = f"{METHODS[certificate.method].title}, on {certificate.n:,} {units}"
    if certificate.complexity:
        text += f", complexity {certificate.complexity:.4g} nats"
    return text


def _assumptions(certificate: "Certificate") -> str:
    units = "groups" if certificate.grouped else "rows"
    text = f"training and new {units} are independent draws from one distribution"
    if isinstance(certificate.loss, ZeroOneLoss | CostLoss):
        text += "; the set of labels is known"
    return text


def _baseline(certificate: "Certificate", baseline: float) -> str:
    constants = {ZeroOneLoss: "the commonest class", CostLoss: "the cheapest class"}
    constant = constants.get(type(certificate.loss), "the mean")
    verdict = "beats" if certificate.bound < baseline else "does not beat"
    return (
        f"the bound {verdict} always predicting {constant}, which scores "
        f"{baseline:.4g} on the training rows"
    )
