"""Stored draws from a posterior: what each predicts, and how they vote."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.linear._scores import CountedRows


class Particles(NamedTuple):
    """Weighted models that share all their columns but some."""

    shared: Floats  # one model, whose moving columns are ignored
    moving: Indices  # sorted, and ending with the intercept's
    values: Floats  # (n_particles, n_scores, n_moving)
    weights: Floats

    def in_full(self) -> Floats:
        """Return every column of every model."""
        models = np.repeat(self.shared[None], len(self.values), axis=0)
        models[..., self.moving] = self.values
        return models

    def chooser(self) -> Callable[[Matrix], Indices]:
        """Return the function that gives each model's class for some inputs.

        It takes one class at a time, so it holds few scores however many there are.
        """
        columns, rest = self.moving[:-1], self.shared[:, :-1].T.copy()
        rest[columns] = 0
        by_class = self.values.transpose(1, 2, 0).copy()
        is_lone = len(by_class) == 1  # a lone score is the second class's, and faces 0

        def choose(inputs: Matrix) -> Indices:
            part, offsets = inputs[:, columns], (inputs @ rest).T.copy()
            best = np.full(
                (part.shape[0], len(self.values)), 0 if is_lone else -np.inf, float
            )
            choices = np.zeros(best.shape, np.intp)
            for k, values in enumerate(by_class):
                products = part @ values[:-1]
                _keep_best(products, offsets[k], values[-1], k + is_lone, best, choices)
            return choices.T

        return choose

    def errors(self, counted: CountedRows) -> Array:
        """Return whether each model is wrong on each row."""
        choose = self.chooser()
        kind = np.min_scalar_type(len(self.shared))  # there may be many of both
        choices = counted.map_rows(lambda X: choose(X).astype(kind), len(self.values))
        return choices != counted.labels.astype(kind)

    def voter(self, n_classes: int) -> Callable[[Matrix], Array]:
        """Return the function that gives the weight of the models behind each class."""
        choose = self.chooser()

        def vote(inputs: Matrix) -> Array:
            cells = choose(inputs).T + n_classes * np.arange(inputs.shape[0])[:, None]
            each = np.tile(self.weights, len(cells))
            shares = np.bincount(cells.ravel(), each, len(cells) * n_classes)
            return shares.reshape(-1, n_classes).T

        return vote


@kernel
def _keep_best(
    products: Floats,
    offsets: Floats,
    intercepts: Floats,
    label: int,
    best: Floats,
    choices: Indices,
) -> None:
    """Choose a class, for each row and model, where its score is the best so far."""
    for i in range(offsets.size):
        for p in range(intercepts.size):
            score, top = products[i, p] + intercepts[p] + offsets[i], best[i, p]
            choices[i, p] += (label - choices[i, p]) * (score > top)
            best[i, p] = max(score, top)
