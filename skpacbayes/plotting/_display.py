"""What the displays share."""

from abc import ABC, abstractmethod
from typing import TypeVar

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

_Self = TypeVar("_Self", bound="Display")


class Display(ABC):
    """Holds the numbers of a picture, and draws them on any axes."""

    def plot(self: _Self, ax: Axes | None = None) -> _Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        self : object
            The display, with the attributes ``ax_`` and ``figure_``.
        """
        if ax is None:
            ax = plt.subplots(figsize=self._size(), layout="constrained")[1]
        self.ax_ = ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    def _size(self) -> tuple[float, float] | None:
        """Return the inches of a new figure; None is matplotlib's default."""
        return None

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...
