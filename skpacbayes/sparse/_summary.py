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

# Near 1, a leave-one-out residual cannot be estimated. So a row's leverage is kept to
# the first of these, or to the mean leverage up to the second.
_LARGEST_LEVERAGES = 0.5, 0.8
NEGLIGIBLE_LEVERAGE = 0.01  # with a hundred rows for each coefficient, none has a say


class Run(NamedTuple):
    """A chain's last state, what the kernel recorded, and evenly spaced draws.

    ``totals`` and ``lengths`` have one entry for each half of the run.
    """

    chain: Chain
    totals: Floats
    lengths: Floats
    trace: Floats
    supports: list[Indices]
    values: list[Floats]
    levels: list[float]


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
        supports = [support for run in self.runs for support in run.supports]
        values = [value for run in self.runs for value in run.values]
        starts = np.cumsum([0, *map(len, supports)])
        return sparse.csr_array(
            (np.concatenate(values), np.concatenate(supports), starts),
            shape=(len(supports), self.design.n_columns),
        )

    @cached_property
    def prediction_variance(self) -> float:
        """The posterior variance of a training row's prediction, on average."""
        return self._variance(self.design.combine_draws(self.draws))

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
        leverage = self.prediction_variance / self.noises.mean()
        return min(float(leverage) + 1 / self.design.n_rows, 1.0)

    @property
    def lam(self) -> float:
        """The posterior mean of the inverse temperature."""
        # A classifier's is set against the signal alone, as its target has no unit.
        spreads = np.maximum(1 - self.noises, 0) if self.design.signs.size else 1.0
        return float(np.mean(self.design.n_rows * spreads / (2 * self.noises)))

    def level_changes(self, rng: np.random.Generator) -> Floats:
        """Return each draw's prediction at the mean row, less the posterior mean's."""
        design = self.design
        levels = np.concatenate([run.levels for run in self.runs]) - self.levels.mean()
        drawn = rng.normal(levels, np.sqrt(self.noises.mean() / design.n_rows))
        return design.has_intercept * design.target_scale * drawn

    def scores(self) -> Floats:
        """Return the posterior mean's prediction for each of the design's raw rows."""
        coef, intercept = self.design.to_user_units(self.mean)
        return (self.design.X @ coef)[self.design.rows] + intercept

    def row_leverages(self) -> Floats:
        """Return a rough leverage for each of those rows."""
        design = self.design
        if self.leverage < NEGLIGIBLE_LEVERAGE:
            return np.full(design.n_rows, self.leverage)
        if design.is_factored:
            draws, intercepts = design.draws_to_user_units(self.draws)
            parts = (
                predict_draws(design.X, draws, design.rows[block]) + intercepts
                for block in row_blocks(
                    design.n_rows, design.n_columns + len(intercepts)
                )
            )
            unit = design.target_scale or 1.0
            variances = np.concatenate([(part / unit).var(axis=1) for part in parts])
        else:
            variances = design.combine_draws(self.draws).var(axis=0)
        return variances / self.noises.mean() + 1 / design.n_rows

    def left_out_residuals(self, temperature: float) -> Floats:
        """Estimate each row's residual, were it left out with its whole group."""
        largest = np.clip(temperature * self.leverage, *_LARGEST_LEVERAGES)
        leverages = np.minimum(temperature * self.row_leverages(), largest)
        return (self.design.y[self.design.rows] - self.scores()) / (1 - leverages)

    def _variance(self, predictions: Floats) -> float:
        deviations = (predictions - predictions.mean(axis=0)).ravel()
        count = max(len(predictions) - 1, 1) * self.design.n_rows
        return float(deviations @ deviations) / count


def spread_of_draws(X: Matrix, draws: Matrix, intercepts: Floats) -> Floats:
    """Return the standard deviation of the draws' predictions for each row."""
    used = np.unique(draws.indices)
    root = np.column_stack([draws[:, used].toarray(), intercepts])
    root = (root - root.mean(axis=0)) / np.sqrt(len(root))
    # A triangular factor has the same covariance in fewer rows, and squares no offset.
    if root.shape[1] < min(len(root), X.shape[0]):
        root = np.asarray(np.linalg.qr(root, mode="r"))
    spreads = np.empty(X.shape[0])
    for rows in row_blocks(X.shape[0], len(root) + used.size):
        deviations = X[rows][:, used] @ root[:, :-1].T + root[:, -1]
        spreads[rows] = np.einsum("ij,ij->i", deviations, deviations)
    return np.sqrt(spreads, out=spreads)


def predict_draws(X: Matrix, draws: Matrix, rows: Indices) -> Floats:
    """Return ``X[rows] @ draws.T``, reading only the columns that the draws use."""
    used = np.unique(draws.indices)
    return X[np.ix_(rows, used)] @ draws[:, used].toarray().T
