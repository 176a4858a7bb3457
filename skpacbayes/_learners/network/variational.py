"""Descent on the bound of a Gaussian posterior."""

import math

import numpy as np

from skpacbayes._learners.network import kernels
from skpacbayes._learners.network.network import as_layers
from skpacbayes._learners.network.objective import Objective
from skpacbayes._learners.network.posterior import Posterior
from skpacbayes._learners.network.priors import Prior
from skpacbayes._learners.network.schedule import (
    Settings,
    cut_into_batches,
    falling_steps,
    forgetting_rate,
    refuse_diverged,
)
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate.objective import Objective as Goal

_AUTOMATIC_RATES = 0.05, 3.0  # the range of lam / n
_LARGEST_RATE = 1e6  # keeps squared gradients within float32
_DIVERGED_KL = 20.0  # wasted nats per weight


class BoundDescent:
    """Minimises ``lam * risk + KL``; without a given ``lam``, the bound sets it.

    A weight is ``centre + spread * (shift + scale * noise)``, and the prior has shift 0
    and scale 1. The flat arrays leave out the weights of the objective's first input,
    which stay at the prior.
    """

    def __init__(
        self,
        inputs: Array,
        y: Indices,
        prior: Prior,
        settings: Settings,
        goal: Goal,
        rng: np.random.Generator,
    ) -> None:
        self.prior, self.rng, self.goal = prior, rng, goal
        self.lam = float(len(y)) if goal.lam is None else goal.lam
        self.objective = Objective(
            inputs, y, prior.centres, settings.rows_per_batch(*inputs.shape), rng
        )
        (n_inputs, n_units), *later = self.objective.shapes
        self.shapes = [(n_inputs - 1, n_units), *later]
        self._free = slice(n_units, None)
        self.objective.variances[:n_units] = prior.spreads[0] ** 2
        sizes = list(map(math.prod, self.shapes))
        self.spreads = np.repeat(prior.spreads, sizes).astype(np.float32)
        centres = [np.zeros(sizes[0]), *map(np.ravel, prior.centres[1:])]
        self.centres = np.concatenate(centres, dtype=np.float32)
        self.shifts = np.zeros_like(self.centres)
        self.scales = np.ones_like(self.centres)

        # The more batches an epoch has, the noisier the gradient of each.
        self.step = min(0.6, 3 * math.sqrt(self.objective.batch_size / len(y)))
        if settings.learning_rate:  # these steps are in standard deviations
            self.step = 100 * settings.learning_rate
        self.nats_spent = prior.code_length
        self.curve: list[float] = []
        self._moments = np.zeros((3, self.shifts.size), np.float32)
        self._n_steps = 0
        self._hardness = np.ones(len(y))

    def kl(self) -> float:
        """Return the divergence from the prior, in float64."""
        scales = self.scales.astype(np.float64)
        # Inline, since a diverged NaN must reach the caller's own check.
        terms = self.shifts.astype(np.float64) ** 2 + scales**2 - 1 - 2 * np.log(scales)
        return max(float(terms.sum()) / 2, 0.0)

    def posterior(self) -> Posterior:
        """Return the Gaussian whose divergence ``kl`` gives."""
        spreads = self.prior.spreads
        scales = as_layers(self.scales.astype(np.float64), self.shapes)
        deviations = [a * b for a, b in zip(spreads, scales, strict=True)]
        means, basis = self.layers_at(self.shifts), self.objective.basis
        return Posterior(self.prior.scaling, basis, means, deviations, spreads[0])

    def layers_at(self, shifts: Array) -> list[Floats]:
        """Return the network that lies ``shifts`` spreads from the prior's centre."""
        moves = as_layers(shifts.astype(np.float64), self.shapes)
        moves[0] = self.objective.basis @ moves[0]
        layers = zip(self.prior.centres, self.prior.spreads, moves, strict=True)
        return [centre + spread * move for centre, spread, move in layers]

    def train(self, n_epochs: int, from_scratch: bool, verbose: bool | int) -> None:
        """Minimise the bound of the Gaussian.

        The error rate gives no gradient where a network is surely wrong or all noise.
        So an untrained one starts with little noise, and with the cross-entropy.
        """
        if from_scratch:
            self.scales[:] = 0.3
        for epoch in progress(range(n_epochs), "posterior", verbose):
            is_early = from_scratch and epoch < n_epochs // 10
            self.run_epoch(self.step, epoch, n_epochs, tilt=float(is_early))

    def run_epoch(self, step: float, epoch: int, n_epochs: int, tilt: float) -> None:
        """Pass over the rows once, and record the estimated bound."""
        n_rows = len(self._hardness)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            risk, kl = self._descend(step, epoch, n_epochs, tilt), self.kl()
        # The prior's own objective is at most lam, so a larger KL buys nothing.
        useful_kl = max(self.lam, _AUTOMATIC_RATES[1] * n_rows)
        if not (kl < useful_kl + _DIVERGED_KL * self.shifts.size and risk < math.inf):
            refuse_diverged()
        risk = min(max(risk, 0.1 / n_rows), 0.99)
        self.curve.append(float(self.goal.bound(risk, self.nats_spent + kl)))
        if self.goal.lam is None:
            rate = self.goal.tangent(risk, self.nats_spent + kl).lam / n_rows
            self.lam = n_rows * float(np.clip(rate, *_AUTOMATIC_RATES))

    def _descend(self, step: float, epoch: int, n_epochs: int, tilt: float) -> float:
        objective, n_rows = self.objective, len(self._hardness)
        rows, weights = self._pick_rows()
        batches = cut_into_batches(rows, objective.batch_size)
        steps = falling_steps(step, epoch, n_epochs, len(batches))
        shape = len(batches), len(self.shapes) - 1, objective.batch_size
        starts = self.rng.integers(objective.n_starts, size=shape)
        weights = weights[batches]
        gain = min(self.lam / n_rows, _LARGEST_RATE) * len(rows) / objective.batch_size
        gain *= _loss_factor(tilt)
        chances = np.empty(batches.shape)
        for i, batch in enumerate(batches):
            self.fill_moments()
            found = objective.fill_gradients(batch, starts[i], gain * weights[i], tilt)
            chances[i] = found
            self._take_step(steps[i])
        self._hardness[batches] = (self._hardness[batches] + chances) / 2
        return float(np.average(chances, weights=weights))

    def _pick_rows(self) -> tuple[Indices, Floats]:
        """Skip most rows that are surely right, and weigh the rest to stay unbiased."""
        n_rows = len(self._hardness)
        least = max(0.1, 8 * self.objective.batch_size / n_rows)
        chances = np.minimum(least + 10 * self._hardness, 1.0)
        rows = np.flatnonzero(self.rng.random(n_rows) < chances)
        return self.rng.permutation(rows), 1 / chances

    def fill_moments(self) -> None:
        """Hand the objective the weights' present means and variances."""
        objective, free = self.objective, self._free
        kernels.fill_moments(
            self.centres,
            self.spreads,
            self.shifts,
            self.scales,
            objective.means[free],
            objective.variances[free],
        )

    def add_kl_gradient(self) -> tuple[Array, Array]:
        """Complete the objective's gradients, by shift and by log scale."""
        objective, free = self.objective, self._free
        gradients = objective.by_mean[free], objective.by_variance[free]
        kernels.add_kl_gradient(self.shifts, self.scales, self.spreads, *gradients)
        return gradients

    def _take_step(self, step: np.float32) -> None:
        self._n_steps += 1
        kernels.posterior_step(
            self.shifts,
            self.scales,
            *self.add_kl_gradient(),
            self._moments,
            step,
            forgetting_rate(self._n_steps),
        )


def _loss_factor(tilt: float) -> float:
    """Make a sure error cost 1. The cross-entropy has no such cost, and is halved."""
    if tilt == 1:
        return 0.5
    return tilt / -math.log1p(-tilt) if tilt else 1.0
