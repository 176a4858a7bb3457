"""A user's risk function and prior, as a model for the sampler.

Particles are the standard normal numbers behind the prior, so the same two Metropolis
moves serve every prior. Both are preconditioned Crank-Nicolson (pCN) steps, which leave
a Gaussian invariant: one moves all the numbers, around a Gaussian fitted to the pilot,
and the other moves one number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import stop_if_cancelled
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.gibbs._particles import Model, Particles, Step
from skpacbayes.gibbs.priors import Prior

# Losses in one call of a vectorised function: it bounds that function's memory.
_BATCH = 2**20
# The rounding that a mean of valid losses may carry, relative to the largest loss.
_ROUNDING = 1e-12
# Above this, correlations cost more to store and to apply than a pilot can repay.
_MAX_CORRELATED = 100
# Moves of one coordinate are this much wider than the prior, to reach its rare parts.
_REACH = 2.5


@dataclass(frozen=True)
class Risk:
    """Calls ``function`` from Python, compiled or not, so no kernel's cache sees it."""

    function: Callable[..., Any]
    data: tuple[Any, ...]
    n_rows: int
    max_loss: float
    vectorized: bool

    def __call__(self, parameters: Floats) -> Floats:
        batches = row_blocks(len(parameters), self.n_rows, _BATCH)
        return np.concatenate([self._batch(parameters[batch]) for batch in batches])

    def _batch(self, parameters: Floats) -> Floats:
        size = len(parameters)
        parameters = np.array(parameters, order="C")  # the function may write to it
        if self.vectorized:
            found = self.function(parameters, *self.data)
        else:
            found = [self.function(theta, *self.data) for theta in parameters]
        values = np.asarray(found, np.float64)
        if values.shape not in [(size,), (size, self.n_rows)]:
            shape = values.shape if self.vectorized else values.shape[1:]
            raise ValueError(
                f"risk must give each parameter its mean loss, or its {self.n_rows} "
                f"losses, one for each row; it returned shape {shape}."
            )
        slack = _ROUNDING * self.max_loss
        for value in (values.min(), values.max()):
            if not -slack <= value <= self.max_loss + slack:
                raise ValueError(
                    f"risk returned {value}, but every loss must be a number from 0 to "
                    f"max_loss={self.max_loss:g}. Cap the loss, or declare its range."
                )
        return np.clip(values.reshape(size, -1).mean(axis=1), 0, self.max_loss)


class Reference(NamedTuple):
    """A Gaussian fitted to the pilot, with a Cholesky factor of its correlations."""

    mean: Floats
    spread: Floats
    root: Floats | None

    def whiten(self, latent: Floats) -> Floats:
        scaled = (latent - self.mean) / self.spread
        if self.root is None:
            return scaled
        return solve_triangular(self.root, scaled.T, lower=True, check_finite=False).T

    def colour(self, white: Floats) -> Floats:
        scaled = white if self.root is None else white @ self.root.T
        return self.mean + self.spread * scaled


@dataclass
class LatentModel(Model):
    """Particles are their empirical risks and their normal numbers."""

    risk: Callable[[Floats], Floats]  # of a stack of parameters
    prior: Prior
    risk_unit: float = 1.0

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        latent = rng.standard_normal((n_particles, self.prior.n_latent))
        return self.risk(self.parameters(latent)), latent

    def parameters(self, latent: Floats) -> Floats:
        """Pass a copy: a prior that wrote to the particles would bias their masses."""
        return self.prior.transform(latent.copy())

    def tune(self, particles: Particles, lam: float) -> Reference:
        latent = particles[1]
        size, dimension = latent.shape
        mean = latent.mean(axis=0)
        spread = np.maximum(latent.std(axis=0), 1e-9)
        if dimension > _MAX_CORRELATED:
            return Reference(mean, spread, None)
        scaled = (latent - mean) / spread
        # Shrunk, or directions that the pilot missed would never be proposed.
        shrinkage = min(1.0, max(1e-6, (4 * dimension / size) ** 2))
        correlations = (1 - shrinkage) * (scaled.T @ scaled) / size
        np.fill_diagonal(correlations, 1.0)
        return Reference(mean, spread, np.linalg.cholesky(correlations))

    def move(
        self, rng: np.random.Generator, particles: Particles, step: Step, n_moves: int
    ) -> int:
        risks, latent = particles

        def accept(proposed: Floats, log_ratios: Floats) -> int:
            new_risks = self.risk(self.parameters(proposed))
            log_ratios = log_ratios - step.lam * (new_risks - risks)
            kept = metropolis_accepts(log_ratios, rng.standard_exponential(risks.size))
            risks[kept], latent[kept] = new_risks[kept], proposed[kept]
            return int(np.count_nonzero(kept))

        n_accepted = 0
        for _ in range(n_moves):
            stop_if_cancelled()
            n_accepted += accept(
                *_propose_jointly(rng, latent, step.scale, step.tuning)
            )
            accept(*_propose_one(rng, latent))
        return n_accepted


def _propose_jointly(
    rng: np.random.Generator, latent: Floats, scale: float, reference: Reference
) -> tuple[Floats, Floats]:
    """Propose a step that is reversible for the reference; at scale 1, a draw."""
    white = reference.whiten(latent)
    # Random lengths serve regions that are narrower or wider than the average.
    lengths = np.minimum(1.0, scale * np.exp(rng.uniform(-1, 1, (len(latent), 1))))
    moved = _crank_nicolson(rng, white, lengths)
    proposed = reference.colour(moved)
    return proposed, (latent**2 - proposed**2 + moved**2 - white**2).sum(axis=1) / 2


def _propose_one(rng: np.random.Generator, latent: Floats) -> tuple[Floats, Floats]:
    """Move one number, which switches a sparse coordinate or a mixture's component."""
    proposed, (size, dimension) = latent.copy(), latent.shape
    chosen = np.arange(size), rng.integers(dimension, size=size)
    # Three in seven are fresh draws; the rest go down to 2% of the prior's width.
    lengths = np.minimum(1.0, np.exp(rng.uniform(-4, 3, size)))
    old = latent[chosen]
    new = proposed[chosen] = _REACH * _crank_nicolson(rng, old / _REACH, lengths)
    return proposed, (old**2 - new**2) * (1 - _REACH**-2) / 2


def _crank_nicolson(rng: np.random.Generator, values: Floats, lengths: Array) -> Floats:
    """Take a step that is reversible for the standard normal distribution."""
    noise = rng.standard_normal(values.shape)
    return np.sqrt(1 - lengths**2) * values + lengths * noise
