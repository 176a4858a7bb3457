"""Many models' errors on the rows that count, and the choice of one draw."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax

from skpacbayes._learners.linear.design import row_blocks
from skpacbayes._learners.linear.features import Expansion, expand
from skpacbayes._learners.linear.scores import decide, score_models
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix


class CountedRows:
    """Some rows, scored from the stored weights exactly as ``predict`` scores them."""

    def __init__(
        self, X: Matrix, y: Indices, rows: Indices, expansion: Expansion
    ) -> None:
        self.X, self.rows, self.labels, self.expansion = X, rows, y[rows], expansion

    def scores(self, weights: Floats) -> Floats:
        return np.concatenate(list(self._score_blocks(weights)), axis=-1)

    def errors(self, weights: Floats) -> Array:
        """Return whether each of a stack of models is wrong on each row."""
        kind = np.min_scalar_type(weights.shape[-2])
        choices = [decide(part).astype(kind) for part in self._score_blocks(weights)]
        joined = np.concatenate(choices, axis=-1)
        choices.clear()  # with many models and rows, each copy is large
        return joined != self.labels.astype(kind)

    def spreads(self, root: Floats) -> Floats:
        """Return each score's deviation, for weights of covariance ``root root'``."""
        parts = self._score_blocks(np.ascontiguousarray(root.T))
        return np.concatenate([np.linalg.norm(part, axis=0) for part in parts])

    def _score_blocks(self, weights: Floats) -> Iterator[Floats]:
        for block in row_blocks(self.rows.size, math.prod(weights.shape[:-1]) + 64):
            inputs = expand(self.X[self.rows[block]], self.expansion)
            yield score_models(inputs, weights)


def keep_one_draw(
    rng: np.random.Generator, risks: Floats, log_masses: Floats, lam: float
) -> tuple[int, float]:
    """Resample one draw towards the Gibbs posterior, and return it with its log mass.

    Dividing its mass by its chance keeps ``E[u f(draw)]`` as it was, and makes
    ``lam * risk - log(mass)`` no larger than that of the best of the draws.
    """
    log_chances = log_softmax(log_masses - lam * (risks - risks.min()))
    kept = int(rng.choice(risks.size, p=np.exp(log_chances)))
    return kept, float(log_masses[kept] - log_chances[kept])
