"""A report in words, as text and as HTML."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import Any

from skpacbayes.certificate import _text
from skpacbayes.reports.entry import Entry

_STYLE = (
    "font:14px/1.45 system-ui,sans-serif;max-width:64em;margin:2em auto;padding:0 1em"
)
_CAPPED = ", with the losses capped as below"


def heading(report: Any) -> str:
    """Return the sentence above the table, after the verdict on any targets."""
    if not any(entry.valid for entry in report.lines):
        return "Report withheld: none of these metrics has a proved limit."
    chance = f"with probability at least {_text.confidence(report.delta)}"
    rows = _text.new_rows(report.grouped)
    text = f"{chance.capitalize()}, all these limits hold together on {rows}."
    if report.requirement:
        text = (
            f"The limit on the required {report.requirement.metric} holds {chance} on "
            f"{rows}. Separately, {chance}, all the other limits hold together."
        )
    if report.versus is not None:
        rival = printable(report.versus)
        text += f" Each line is the model's metric minus that of {rival}."
    if report.passed is None:
        return text
    marks = [entry.passed for entry in report.lines if entry.target]
    verdict = "PASSED" if report.passed else "NOT PASSED"
    capped = _CAPPED * any(entry.cap and entry.passed for entry in report.lines)
    return f"{verdict}: {sum(marks)} of {len(marks)} targets are proved{capped}. {text}"


def name_subgroup(entry: Entry) -> str:
    """Name an entry's subgroup, with any column and any reference."""
    if entry.subgroup is None:
        return ""
    text = printable(entry.subgroup)
    if entry.reference is not None:
        text += f" minus {printable(entry.reference)}"
    return text if entry.column is None else f"{printable(entry.column)}: {text}"


def printable(name: Any) -> str:
    """Keep a user's name on one line, and free of control characters."""
    return str(name) if str(name).isprintable() and str(name) else repr(str(name))


def as_text(report: Any) -> str:
    """Return the sentence, the table and the notes."""
    table, notes = _tabulate(report)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return _text.text_panel(report.heading, notes, ["", *lines, ""])


def as_html(report: Any, picture: str = "") -> str:
    """Return the same for a notebook."""
    table, notes = _tabulate(report)
    is_sound = report.passed is not False and any(e.valid for e in report.lines)
    colour = _text.colour(is_sound, any(e.trivial for e in report.lines))
    return _text.html_panel(report.heading, notes, colour, _html_table(table) + picture)


def as_page(report: Any, png: bytes | None) -> str:
    """Return a whole document, which loads nothing."""
    picture = ""
    if png:
        source = f"data:image/png;base64,{b64encode(png).decode()}"
        picture = f'<img src="{source}" alt="The limits" style="max-width:100%">'
    parts = ["<h1>Model report</h1>", as_html(report, picture)]
    if report.confusion:
        titles = ["true class", *(f"predicted {row[0]}" for row in report.confusion)]
        parts += "<h2>Confusion counts</h2>", _html_table([titles, *report.confusion])
    parts.append(_text.html_panel("What this report is about", report.about))
    page = (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>Model report'
        f'</title><body style="{_STYLE}">{"".join(parts)}</body></html>\n'
    )
    # ASCII, so that it survives a file of any encoding.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _html_table(table: Sequence[Sequence[Any]]) -> str:
    rows = (
        "".join(f"<{tag} {_text.CELL}>{escape(str(cell))}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * len(table), table, strict=False)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table style="margin-bottom:12px;white-space:nowrap">{body}</table>'


def _target(entry: Entry) -> str:
    if entry.target is None:
        return ""
    low, high = (f"{end:g}" for end in entry.target)
    wanted = f"at least {low}" if high == "inf" else f"{low} to {high}"
    wanted = f"at most {high}" if low == "-inf" else wanted
    return f"{wanted}: {'proved' if entry.passed else 'NOT PROVED'}"


def _tabulate(report: Any) -> tuple[list[list[str]], list[tuple[str, str]]]:
    lines = report.lines
    reasons = dict.fromkeys(entry.reason for entry in lines if entry.reason)
    marks = {reason: f"({number})" for number, reason in enumerate(reasons, 1)}
    own = report.requirement
    columns = {
        "metric": [printable(e.metric) + " (required)" * (e is own) for e in lines],
        "class": ["" if e.label is None else printable(e.label) for e in lines],
        "subgroup": [name_subgroup(entry) for entry in lines],
        "estimate": [_text.figure(entry.estimate) for entry in lines],
        "proved": [
            f"{entry.in_words()} {marks.get(entry.reason, '')}".rstrip()
            + ", capped" * bool(entry.cap and not entry.trivial)
            for entry in lines
        ],
        "groups" if report.grouped else "n": [f"{entry.n:,}" for entry in lines],
        "target": [_target(entry) for entry in lines],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    if "subgroup" in columns:
        columns["subgroup"] = [name or "(all)" for name in columns["subgroup"]]
    table = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    return table, [*((mark, reason) for reason, mark in marks.items()), *report.notes]
