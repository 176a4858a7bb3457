"""What some chains found: means, draws, their agreement, and how each row fares."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.sparse._conditionals import Chain
from skpacbayes.sparse._design import SparseDesign


class Snapshot(NamedTuple):
    """A draw for a target of unit variance, with its centred training predictions."""

    support: Indices
    values: Floats
    level: float
    fitted: Floats

    @classmethod
    def of(cls, chain: Chain) -> "Snapshot":
        support, unit = (chain.coef != 0).nonzero()[0], chain.state["unit"]
        level, fitted = chain.state["level"], chain.target - chain.residual
        return cls(support, unit * chain.coef[support], unit * level, unit * fitted)


class Run(NamedTuple):
    """A chain's last state, what the kernel recorded, and evenly spaced draws.

    ``totals`` and ``lengths`` have one entry for each half of the run.
    """

    chain: Chain
    totals: Floats
    lengths: Floats
    trace: Floats
    draws: list[Snapshot]


class Summary:
    """What some runs of equal length found, in the units of their design.

    ``energies``, ``noises`` and ``levels`` have a row for each chain. ``chances`` are
    the prior's chances of inclusion, given as 0 where the chains sampled them.
    """

    def __init__(
        self, design: SparseDesign, runs: Sequence[Run], chances: Floats
    ) -> None:
        self.design, self.runs = design, runs
        self.chains = [run.chain for run in runs]
        self._draws = [draw for run in runs for draw in run.draws]
        sums, included, visits = np.sum([run.totals for run in runs], axis=(0, 1))
        trace = np.stack([run.trace.T for run in runs], axis=1)
        self.energies, self.noises, self.levels = trace[:3]
        self.mean = sums / self.energies.size
        sampled = trace[3:].mean(axis=(1, 2))[design.kinds]
        self.chances = np.where(chances > 0, chances, sampled)
        # A very short run leaves some columns unvisited, at their prior chance.
        self.inclusion = np.divide(
            included, visits, self.chances.copy(), where=visits > 0
        )

    @cached_property
    def draws(self) -> sparse.csr_array:
        """The stored draws, one to a row, chain after chain."""
        supports, values, _, _ = zip(*self._draws, strict=True)
        starts = np.cumsum([0, *map(len, supports)])
        return sparse.csr_array(
            (np.concatenate(values), np.concatenate(supports), starts),
            shape=(len(supports), self.design.n_columns),
        )

    @cached_property
    def prediction_variance(self) -> float:
        """The posterior variance of a training row's prediction, on average."""
        return self._variance(np.array([draw.fitted for draw in self._draws]))

    @cached_property
    def disagreement(self) -> float:
        """The share of that variance that lies between the halves of the chains."""
        if not self.runs[0].lengths.all():
            return 1.0
        means = [run.totals[:, 0] / run.lengths[:, None] for run in self.runs]
        between = self._variance(self.design.combine(np.concatenate(means)))
        # Chains that never move differ from each other by rounding alone.
        return min(between / (self.prediction_variance + 1e-20), 1.0)

    @property
    def r_hat(self) -> float:
        """The split potential scale reduction of the predictions, pooled over rows."""
        return (1 - self.disagreement) ** -0.5 if self.disagreement < 1 else math.inf

    @property
    def leverage(self) -> float:
        """The mean leverage of a row: its prediction's variance over the noise's."""
        design, leverage = self.design, self.prediction_variance / self.noises.mean()
        # A chain that is still settling seems to have more than its columns allow.
        n_parameters = min(float(leverage) * design.n_rows, design.n_columns) + 1
        return min(n_parameters / design.n_rows, 1.0)

    @property
    def lam(self) -> float:
        """The posterior mean of the inverse temperature."""
        # A classifier's is set against the signal alone, as its target has no unit.
        spreads = np.maximum(1 - self.noises, 0) if self.design.signs.size else 1.0
        return float(np.mean(self.design.n_rows * spreads / (2 * self.noises)))

    def level_changes(self, rng: np.random.Generator) -> Floats:
        """Return each draw's prediction at the mean row, less the posterior mean's."""
        design = self.design
        levels = np.array([draw.level for draw in self._draws]) - self.levels.mean()
        drawn = rng.normal(levels, np.sqrt(self.noises.mean() / design.n_rows))
        return design.has_intercept * design.target_scale * drawn

    def _variance(self, predictions: Floats) -> float:
        deviations = (predictions - predictions.mean(axis=0)).ravel()
        count = max(len(predictions) - 1, 1) * self.design.n_rows
        return float(deviations @ deviations) / count


def spread_of_draws(X: Matrix, draws: Matrix, intercepts: Floats) -> Floats:
    """Return the standard deviation of the draws' predictions for each row."""
    used = np.unique(draws.indices)
    root = np.column_stack([draws[:, used].toarray(), intercepts])
    root = (root - root.mean(axis=0)) / np.sqrt(len(root))
    spreads = np.empty(X.shape[0])
    for rows in row_blocks(X.shape[0], len(root) + used.size):
        deviations = X[rows][:, used] @ root[:, :-1].T + root[:, -1]
        spreads[rows] = np.einsum("ij,ij->i", deviations, deviations)
    return np.sqrt(spreads, out=spreads)
