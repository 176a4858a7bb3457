"""A report's estimates and limits, with a panel for each metric."""

import math
from itertools import groupby
from textwrap import fill

from matplotlib.axes import Axes

from skpacbayes.plotting._display import Display
from skpacbayes.reports._rendering import in_order, printable
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.report import Report

# Inches for each line of the picture, and for its title and margins.
_LINE_HEIGHT, _MARGIN = 0.3, 1.1
_MOST_ENTRIES = 200


class ReportDisplay(Display):
    """Each estimate as a dot, with a bar to each limit that is proved.

    Metrics between 0 and 1 share one scale, and each other metric has its own.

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
        if len(self.report) > _MOST_ENTRIES:
            raise ValueError(f"A picture holds {_MOST_ENTRIES} entries; use to_frame.")
        n_lines = len(self.report) + 1.5 * len(self._panels())
        return 7.0, _MARGIN + _LINE_HEIGHT * n_lines

    def _panels(self) -> list[list[Entry]]:
        entries = in_order(self.report.entries)
        return [list(part) for _, part in groupby(entries, _scale)]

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
            colour = "grey" if entry.trivial else "C0"
            ax.plot(entry.estimate, line, "o", color=colour, clip_on=False)
            ends = (entry.lower, entry.lower_proofs), (entry.upper, entry.upper_proofs)
            for end, proofs in ends:
                if proofs and not entry.trivial and math.isfinite(end):
                    ax.plot([entry.estimate, end], [line] * 2, "-|", c=colour, ms=10)
            ax.annotate(
                entry.in_words() + f"\n{fill(entry.cap or '', 45)}".rstrip(),
                (1.02, line),
                xycoords=("axes fraction", "data"),
                va="center",
                fontsize=7 if entry.cap else None,
                annotation_clip=False,
            )
        if self.report.versus is not None:
            ax.axvline(0, color="grey", ls="--")
        ax.set_yticks(range(len(entries)), map(_name, entries), parse_math=False)
        ax.set_ylim(len(entries) - 0.5, -0.5)
        ax.grid(axis="x", alpha=0.3)


def _scale(entry: Entry) -> str | None:
    return (
        None
        if entry.greater_is_better and entry.natural_limits[1] == 1
        else entry.metric
    )


def _name(entry: Entry) -> str:
    parts = entry.key if isinstance(entry.key, tuple) else [entry.key]
    return ", ".join(printable(part)[:30] for part in parts)
