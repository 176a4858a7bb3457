"""The features that a sparse posterior uses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from skpacbayes._audit.workflows import unwrap
from skpacbayes._utils.constraints import COUNT, check
from skpacbayes._utils.inputs import check_same_order
from skpacbayes.plotting._display import Display


class InclusionDisplay(Display):
    """The posterior probability that each of the likeliest features is in the model.

    Parameters
    ----------
    probabilities : array-like of shape (n_features,)
        The inclusion probabilities.
    feature_names : array-like of shape (n_features,)
        The name of each feature.
    max_features : int, default=20
        The number of features to show.
    prior : array-like of shape (n_features,), default=None
        The prior's own chances, which are marked on the bars.
    """

    def __init__(
        self,
        probabilities: ArrayLike,
        feature_names: ArrayLike,
        max_features: int = 20,
        prior: ArrayLike | None = None,
    ) -> None:
        check_same_order(
            probabilities=probabilities, feature_names=feature_names, prior=prior
        )
        self.probabilities = np.asarray(probabilities)
        self.feature_names = np.asarray(feature_names, dtype=str)
        self.max_features = max_features
        self.prior = None if prior is None else np.asarray(prior)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: ArrayLike | None = None,
        max_features: int = 20,
        ax: Axes | None = None,
    ) -> "InclusionDisplay":
        """Draw the inclusion probabilities of a fitted sparse model.

        Parameters
        ----------
        estimator : estimator
            The model, or a fitted pipeline or search that ends in it.
        feature_names : array-like of shape (n_features,), default=None
            None takes the names from the DataFrame or the pipeline.
        max_features : int, default=20
            The number of features to show.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        InclusionDisplay
            The drawn display.
        """
        chain = unwrap(estimator)
        if not hasattr(chain[-1], "inclusion_probabilities_"):
            name = type(chain[-1]).__name__
            raise ValueError(f"{name} has no inclusion probabilities.")
        names = _feature_names(chain) if feature_names is None else feature_names
        found = chain[-1].inclusion_probabilities_
        prior = getattr(chain[-1], "prior_inclusion_probabilities_", None)
        return cls(found, names, max_features, prior).plot(ax)

    def _draw(self, ax: Axes) -> None:
        check("max_features", self.max_features, COUNT)
        if self.feature_names.shape != self.probabilities.shape:
            raise ValueError(
                f"feature_names has {self.feature_names.size} names for "
                f"{self.probabilities.size} features."
            )
        shown = np.argsort(-self.probabilities, kind="stable")[: self.max_features]
        positions = np.arange(shown.size)
        ax.barh(positions, self.probabilities[shown])
        if self.prior is not None:
            ax.plot(self.prior[shown], positions, "k|", label="prior")
            ax.legend(loc="lower right")
        ax.set_yticks(positions, self.feature_names[shown], parse_math=False)
        ax.yaxis.set_inverted(True)
        ax.set(xlim=(0, 1), xlabel="inclusion probability")


def _feature_names(chain: list[Any]) -> ArrayLike:
    """Follow the names through each pipeline, as far as its steps give them."""
    names = getattr(chain[0], "feature_names_in_", None)
    for pipeline in (model for model in chain if isinstance(model, Pipeline)):
        for _, step in pipeline.steps[:-1]:
            if hasattr(step, "get_feature_names_out"):
                names = step.get_feature_names_out(names)
            elif hasattr(step, "transform"):
                names = None
    if names is None:
        return [f"x{j}" for j in range(chain[-1].n_features_in_)]
    return names
