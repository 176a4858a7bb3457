"""Metropolis moves on the standard normal numbers behind a prior."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from skpacbayes._utils.kernel import stop_if_cancelled
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.gibbs._cloud import Model, Particles
from skpacbayes.gibbs._risk import Risk
from skpacbayes.gibbs.priors import Prior

# Above this, correlations cost more to store and to apply than a pilot can repay.
_MAX_CORRELATED = 100
# Moves of one coordinate are this much wider than the prior, to reach its rare parts.
_REACH = 2.5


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


class LatentModel(Model):
    """Particles are their empirical risks and their normal numbers."""

    move_cost = 1.0  # the moves are Python loops, which Ctrl-C can always stop
    max_scale = 1.0

    def __init__(self, risk: Risk, prior: Prior) -> None:
        self.risk, self.prior = risk, prior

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
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        scale: float,
        tuning: Reference,
        n_moves: int,
    ) -> int:
        n_accepted = 0
        for _ in range(n_moves):
            stop_if_cancelled()
            n_accepted += self._move_jointly(rng, particles, lam, scale, tuning)
            self._move_one_coordinate(rng, particles, lam)
        return n_accepted

    def _move_jointly(
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        scale: float,
        reference: Reference,
    ) -> int:
        """Propose a step that is reversible for the reference; at scale 1, a draw."""
        latent = particles[1]
        white = reference.whiten(latent)
        # Random lengths serve regions that are narrower or wider than the average.
        lengths = np.minimum(1.0, scale * np.exp(rng.uniform(-1, 1, (len(latent), 1))))
        moved = _autoregress(rng, white, lengths)
        proposed = reference.colour(moved)
        squares = latent**2 - proposed**2 + moved**2 - white**2
        return self._accept(rng, particles, lam, proposed, squares.sum(axis=1) / 2)

    def _move_one_coordinate(
        self, rng: np.random.Generator, particles: Particles, lam: float
    ) -> None:
        """This is what switches a sparse coordinate or a mixture's component."""
        proposed = particles[1].copy()
        size, dimension = proposed.shape
        chosen = np.arange(size), rng.integers(dimension, size=size)
        lengths = np.minimum(1.0, np.exp(rng.uniform(-4, 3, size)))
        old = proposed[chosen]
        new = proposed[chosen] = _REACH * _autoregress(rng, old / _REACH, lengths)
        log_ratios = (old**2 - new**2) * (1 - _REACH**-2) / 2
        self._accept(rng, particles, lam, proposed, log_ratios)

    def _accept(
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        proposed: Floats,
        log_ratios: Floats,
    ) -> int:
        risks, latent = particles
        allowance = log_ratios + rng.standard_exponential(risks.size)
        proposed_risks = self.risk(self.parameters(proposed))
        accepted = lam * (proposed_risks - risks) <= allowance
        risks[accepted], latent[accepted] = proposed_risks[accepted], proposed[accepted]
        return int(np.count_nonzero(accepted))


def _autoregress(rng: np.random.Generator, values: Floats, lengths: Array) -> Floats:
    """Take a step that is reversible for the standard normal distribution."""
    return np.sqrt(1 - lengths**2) * values + lengths * rng.standard_normal(
        values.shape
    )
