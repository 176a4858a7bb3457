"""The evidence against a deployed certificate, over time."""

import math
from dataclasses import dataclass
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes

from skpacbayes._utils.typing import Floats
from skpacbayes.plotting._display import Display
from skpacbayes.reports.monitor import CertificateMonitor


@dataclass(eq=False, repr=False, kw_only=True)
class MonitorDisplay(Display):
    """A monitor's evidence along its rows, with the level that raises the alarm.

    Parameters
    ----------
    history : ndarray of shape (n_points, 2)
        Numbers of rows seen, and the log of the evidence at each.
    delta : float
        The monitor's chance of a false alarm.
    alarm_at : int, default=None
        The number of rows seen at the alarm, if there was one.
    summary : str, default=""
        The metric, its bound and its observed value, for the title.
    """

    history: Floats
    delta: float
    alarm_at: int | None = None
    summary: str = ""

    @classmethod
    def from_monitor(
        cls, monitor: CertificateMonitor, *, ax: Axes | None = None
    ) -> "MonitorDisplay":
        """Draw what a monitor has seen, up to any alarm.

        Parameters
        ----------
        monitor : CertificateMonitor
            The monitor.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        MonitorDisplay
            The drawn display.
        """
        if not isinstance(monitor, CertificateMonitor):
            raise TypeError(f"Give a CertificateMonitor; got {type(monitor).__name__}.")
        last = monitor.alarm_at_ or monitor.n_seen_, monitor.log_evidence_
        return cls(
            history=np.vstack([monitor.history_, last]),
            delta=monitor.delta,
            alarm_at=monitor.alarm_at_,
            summary=monitor._summary(),
        ).plot(ax)

    def _draw(self, ax: Axes) -> None:
        ax.plot(*np.transpose(self.history), label="evidence")
        level = f"alarm level (delta = {self.delta:g})"
        ax.axhline(-math.log(self.delta), color="C3", ls="--", label=level)
        title = "No alarm, which does not prove that the bound holds"
        if self.alarm_at is not None:
            title = f"Alarm at row {self.alarm_at:,}"
            ax.axvline(self.alarm_at, color="C3", lw=0.8)
        title += f"\n{fill(self.summary, 64)}".rstrip()
        ax.set_title(title, fontsize=10, parse_math=False)
        ax.set(xlabel="rows seen", ylabel="log evidence against the bound")
        ax.legend()
