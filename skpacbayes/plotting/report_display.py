"""A report's estimates and limits, with a panel for each metric."""

import math
from io import BytesIO
from itertools import groupby
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skpacbayes.plotting._display import Display
from skpacbayes.reports._rendering import name_subgroup, printable
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.report import Report

# Inches for each line of the picture, and for its title and margins.
_LINE_HEIGHT, _MARGIN = 0.3, 1.1
_MOST_ENTRIES = 200


class ReportDisplay(Display):
    """Each estimate as a dot, with a bar to each limit that is proved.

    Metrics between 0 and 1 share one scale, and each other metric has its own. A
    target is a dotted line, and an entry that misses it is red.

    Parameters
    ----------
    report : Report
        What :func:`~skpacbayes.certify` returned, with at most 200 entries.

    Attributes
    ----------
    panels_ : list of matplotlib Axes
        One for each scale, inside ``ax_``.
    """

    def __init__(self, report: Report) -> None:
        self.report = report

    @classmethod
    def from_report(cls, report: Report, *, ax: Axes | None = None) -> "ReportDisplay":
        """Draw a report.

        Parameters
        ----------
        report : Report
            The report.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        ReportDisplay
            The drawn display.
        """
        return cls(report).plot(ax)

    def _size(self) -> tuple[float, float]:
        if len(self.report.lines) > _MOST_ENTRIES:
            raise ValueError(f"A picture holds {_MOST_ENTRIES} entries; use to_frame.")
        n_lines = len(self.report.lines) + 1.5 * len(self._panels())
        return 7.0, _MARGIN + _LINE_HEIGHT * n_lines

    def _panels(self) -> list[list[Entry]]:
        return [list(part) for _, part in groupby(self.report.lines, _scale)]

    def _draw(self, ax: Axes) -> None:
        # Labels and subgroups are the user's text, never mathematics.
        ax.set_title(fill(self.report.heading, 60), fontsize=10, parse_math=False)
        ax.set_axis_off()
        panels = self._panels()
        top = total = sum(len(entries) + 1.5 for entries in panels) - 1.5
        self.panels_ = []
        for entries in panels:
            box = 0, (top - len(entries)) / total, 1, len(entries) / total
            self.panels_.append(ax.inset_axes(box))
            self._draw_panel(self.panels_[-1], entries)
            top -= len(entries) + 1.5

    def _draw_panel(self, ax: Axes, entries: list[Entry]) -> None:
        for line, entry in enumerate(entries):
            usual = "grey" if entry.trivial else "C0"
            colour = "C3" if entry.passed is False else usual
            ax.plot(entry.estimate, line, "o", color=colour, clip_on=False)
            ends = (entry.lower, entry.lower_proofs), (entry.upper, entry.upper_proofs)
            for end, proofs in ends:
                if proofs and not entry.trivial and math.isfinite(end):
                    ax.plot([entry.estimate, end], [line] * 2, "-|", c=colour, ms=10)
            for end in filter(math.isfinite, entry.target or ()):
                ax.plot([end] * 2, [line - 0.5, line + 0.5], ":", c="black")
            ax.annotate(
                entry.in_words() + f"\n{fill(entry.cap or '', 45)}".rstrip(),
                (1.02, line),
                xycoords=("axes fraction", "data"),
                va="center",
                fontsize=7 if entry.cap else None,
                annotation_clip=False,
            )
        if self.report.versus is not None or entries[0].reference is not None:
            ax.axvline(0, color="grey", ls="--")
        ax.set_yticks(range(len(entries)), map(_name, entries), parse_math=False)
        ax.set_ylim(len(entries) - 0.5, -0.5)
        ax.grid(axis="x", alpha=0.3)


def as_png(report: Report) -> bytes | None:
    """Draw a report without opening a window; None if it is too long."""
    if len(report.lines) > _MOST_ENTRIES:
        return None
    display, file = ReportDisplay(report), BytesIO()
    figure = Figure(display._size(), layout="constrained")
    display.plot(figure.subplots()).ax_.set_title("")
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def _scale(entry: Entry) -> tuple[bool, str | None]:
    is_share = entry.greater_is_better and entry.natural_limits[1] == 1
    return entry.reference is None, None if is_share else entry.metric


def _name(entry: Entry) -> str:
    label = "" if entry.label is None else printable(entry.label)
    parts = printable(entry.metric), label, name_subgroup(entry)
    return ", ".join(part[:30] for part in parts if part)
