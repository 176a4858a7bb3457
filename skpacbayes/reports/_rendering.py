"""A report in words, as text and as HTML."""

import math
from collections.abc import Sequence
from html import escape
from textwrap import fill
from typing import Any

from skpacbayes.certificate import _text
from skpacbayes.reports.entry import Entry

Notes = Sequence[tuple[str, str]]


def heading(
    entries: Sequence[Entry], delta: float, grouped: bool, versus: str | None
) -> str:
    """Return the sentence above the table."""
    if not any(entry.valid for entry in entries):
        return "Report withheld: none of these metrics has a proved limit."
    text = (
        f"With probability at least {_text.confidence(delta)}, all these limits hold "
        f"together on {_text.new_rows(grouped)}."
    )
    if versus is not None:
        text += f" Each line is the model's metric minus that of {printable(versus)}."
    return text


def printable(name: Any) -> str:
    """Keep a user's name on one line, and free of control characters."""
    return str(name) if str(name).isprintable() and str(name) else repr(str(name))


def as_text(title: str, entries: Sequence[Entry], notes: Notes) -> str:
    """Return the sentence, the table and the notes."""
    table, notes = _tabulate(entries, notes)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join([fill(title, _text.WIDTH), "", *lines, "", *_text.indented(notes)])


def as_html(title: str, entries: Sequence[Entry], notes: Notes) -> str:
    """Return the same for a notebook."""
    table, notes = _tabulate(entries, notes)
    rows = (
        "".join(f"<{tag} {_text.CELL}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * len(entries), table, strict=True)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    colour = _text.GREY if any(entry.trivial for entry in entries) else _text.GREEN
    colour = colour if any(entry.valid for entry in entries) else _text.RED
    between = f'<table style="margin-bottom:12px">{body}</table>'
    return _text.html_panel(title, notes, colour, between)


def in_order(entries: Sequence[Entry]) -> list[Entry]:
    """Put each metric's subgroups right after its entry on all rows."""
    ranks: dict[Any, int] = {}
    for entry in entries:
        ranks.setdefault((entry.metric, entry.label), len(ranks))
    return sorted(entries, key=lambda entry: ranks[entry.metric, entry.label])


def _tabulate(
    entries: Sequence[Entry], notes: Notes
) -> tuple[list[list[str]], list[tuple[str, str]]]:
    reasons = dict.fromkeys(entry.reason for entry in entries if entry.reason)
    marks = {reason: f"({number})" for number, reason in enumerate(reasons, 1)}
    entries = in_order(entries)
    columns = {"metric": [printable(entry.metric) for entry in entries]}
    for title, name, default in [
        ("class", "label", ""),
        ("subgroup", "subgroup", "(all)"),
    ]:
        names = [getattr(entry, name) for entry in entries]
        if any(one is not None for one in names):
            columns[title] = [
                default if one is None else printable(one) for one in names
            ]
    columns["estimate"] = [
        "none" if math.isnan(entry.estimate) else f"{entry.estimate:.4g}"
        for entry in entries
    ]
    columns["proved"] = [
        f"{entry.in_words()} {marks.get(entry.reason or '', '')}".rstrip()
        + ", capped" * bool(entry.cap and not entry.trivial)
        for entry in entries
    ]
    columns["n"] = [f"{entry.n:,}" for entry in entries]
    table = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    return table, [*((mark, reason) for reason, mark in marks.items()), *notes]
