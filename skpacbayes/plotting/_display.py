"""What the displays share."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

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
        self.ax_ = plt.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


def fitted_attribute(estimator: Any, name: str, picture: str) -> Any:
    """Return an attribute, or say which picture the estimator cannot have."""
    if not hasattr(estimator, name):
        raise ValueError(
            f"This {type(estimator).__name__} has no {name}, so there is no {picture} "
            "to plot."
        )
    return getattr(estimator, name)
