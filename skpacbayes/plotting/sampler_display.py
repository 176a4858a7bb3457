"""How well a sampler ran."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skpacbayes._audit.workflows import unwrap
from skpacbayes._utils.typing import Floats
from skpacbayes.plotting._display import Display


@dataclass(eq=False, repr=False, kw_only=True)
class SamplerDisplay(Display):
    """Each chain's energy, or a tempered run's acceptance and effective sample size.

    Poor mixing costs accuracy and tightness. It never makes a certificate false.

    Parameters
    ----------
    energy_trace : ndarray of shape (n_chains, n_sweeps), default=None
        The energies of Markov chains.
    r_hat : float, default=None
        Their convergence diagnostic.
    path : mapping, default=None
        Instead, the ``path_`` of a tempered run.
    """

    energy_trace: Floats | None = None
    r_hat: float | None = None
    path: Mapping[str, Floats] | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Axes | None = None
    ) -> "SamplerDisplay":
        """Draw the diagnostics of a fitted estimator that ran a sampler.

        Parameters
        ----------
        estimator : estimator
            The estimator, or a fitted pipeline or search that ends in it.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        SamplerDisplay
            The drawn display.
        """
        model = unwrap(estimator)[-1]
        if hasattr(model, "energy_trace_"):
            return cls(energy_trace=model.energy_trace_, r_hat=model.r_hat_).plot(ax)
        if "acceptance_rate" not in getattr(model, "path_", {}):
            raise ValueError(f"This {type(model).__name__} kept no sampler's record.")
        return cls(path=model.path_).plot(ax)

    def _draw(self, ax: Axes) -> None:
        if self.energy_trace is not None:
            for chain, energies in enumerate(self.energy_trace, start=1):
                ax.plot(energies, lw=0.8, label=f"chain {chain}")
            ax.set(xlabel="kept sweep", ylabel="energy")
            if self.r_hat is not None:
                ax.set_title(f"R-hat = {self.r_hat:.3f}")
        elif self.path is not None:
            _draw_path(ax, self.path)
        else:
            raise ValueError("Give energy_trace or path.")
        ax.legend()


def _draw_path(ax: Axes, path: Mapping[str, Floats]) -> None:
    sizes = path["effective_sample_size"]
    curves = {
        "effective sample size / particles": sizes / sizes[0],
        "acceptance rate": path["acceptance_rate"],
        "empirical risk": path["empirical_risk"],
    }
    tempered = np.asarray(path["lam"]) > 0
    for name, curve in curves.items():
        ax.plot(path["lam"][tempered], curve[tempered], ".-", label=name)
    ax.set(xscale="log" if tempered.any() else "linear", xlabel="lam", ylim=(0, 1.05))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
