"""What one round of all the chains says, and whether they agree."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from skpacbayes._learners.sparse.chain import Run
from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.state import INCLUSION
from skpacbayes._utils.typing import Floats, Indices, Matrix

_MOST_ROWS = 4000  # enough to measure a spread of errors


class Posterior:
    """Summaries of some runs of equal length, in the units of their design.

    ``energies`` and ``noises`` have a row for each chain.
    """

    def __init__(self, design: Design, runs: Sequence[Run]) -> None:
        self.design, self.runs = design, runs
        self.chains = [run.chain for run in runs]
        sums, chances, visits = np.sum([run.totals for run in runs], axis=(0, 1))
        self.energies, self.noises = np.stack([run.trace.T for run in runs], axis=1)
        self.mean = sums / self.energies.size
        # A very short run leaves some columns unvisited, at their prior chance.
        self.inclusion = np.full(design.n_columns, runs[0].chain.scalars[INCLUSION])
        np.divide(chances, visits, self.inclusion, where=visits > 0)

    @cached_property
    def draws(self) -> sparse.csr_array:
        """The stored draws, one to a row, chain after chain."""
        supports = [support for run in self.runs for support in run.supports]
        values = [value for run in self.runs for value in run.values]
        starts = np.cumsum([0, *map(len, supports)])
        return sparse.csr_array(
            (np.concatenate(values), np.concatenate(supports), starts),
            shape=(len(supports), self.design.n_columns),
        )

    @cached_property
    def spread(self) -> float:
        """The posterior variance of a training row's prediction, on average."""
        return self._variance(self.design.combine_draws(self.draws))

    @cached_property
    def disagreement(self) -> float:
        """The share of the spread that lies between the halves of the chains."""
        if not self.runs[0].lengths.all():
            return 1.0
        means = [run.totals[:, 0] / run.lengths[:, None] for run in self.runs]
        between = self._variance(self.design.combine(np.concatenate(means)))
        # Chains that never move differ from each other by rounding alone.
        return min(between / (self.spread + 1e-20), 1.0)

    @property
    def r_hat(self) -> float:
        """The split potential scale reduction of the predictions, pooled over rows."""
        return (1 - self.disagreement) ** -0.5 if self.disagreement < 1 else math.inf

    def errors(self, X: Matrix, y: Floats, rows: Indices) -> Floats:
        """Return each draw's errors on some raw rows, over the scale of the target."""
        rows = rows[:: math.ceil(rows.size / _MOST_ROWS)]
        draws, intercepts = self.design.draws_to_user_units(self.draws, X.shape[1])
        errors = y[rows, None] - predict_draws(X, draws, rows) - intercepts
        return errors / (self.design.target_scale or 1.0)

    def _variance(self, predictions: Floats) -> float:
        deviations = (predictions - predictions.mean(axis=0)).ravel()
        count = max(len(predictions) - 1, 1) * self.design.n_rows
        return float(deviations @ deviations) / count


def predict_draws(X: Matrix, draws: Matrix, rows: Indices) -> Floats:
    """Return ``X[rows] @ draws.T``, reading only the columns that the draws use."""
    used = np.unique(draws.indices)
    return X[np.ix_(rows, used)] @ draws[:, used].toarray().T


def measure_caution(errors: Floats) -> float:
    """Return the mean squared error weighted by leverage, over the plain one.

    It is about 1 for even noise. Where a few rows are both influential and badly fitted
    it is larger, and a posterior as cold as the noise suggests would overfit them.
    """
    leverages, squares = errors.var(axis=1), np.mean(errors**2, axis=1)
    even = leverages.sum() * squares.mean()
    if not even > 0:
        return 1.0
    return float(np.clip(leverages @ squares / even, 1.0, 3.0))
