"""The 0-1 Gibbs posterior of linear scores, as a model for tempered SMC."""

from collections.abc import Iterator

import numpy as np

from skpacbayes._learners.linear.metropolis import fill_gaps, sweep
from skpacbayes._learners.linear.prior import Problem
from skpacbayes._learners.linear.scores import decide
from skpacbayes._utils.typing import Floats
from skpacbayes.gibbs._smc import Model, Particles

# Numbers in the scores, or in the columns, that are held at once.
_CACHE_SIZE = 2**22
# Proposals are wider than the pilot's cloud, which may have missed the tails.
_WIDENING = 1.15


class LinearModel(Model):
    """Particles are risks and coordinates ``z``. The labels must be sorted."""

    max_scale = 2.0

    def __init__(self, problem: Problem) -> None:
        self.design, self.offsets, self.labels = problem
        self.shape = len(self.offsets), self.design.n_columns
        self.move_cost = self.labels.size / 2 + 50
        self.centred = not self.offsets.any()

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        z = rng.standard_normal((n_particles, *self.shape))
        risks = np.empty(n_particles)
        for block in self._blocks(n_particles):
            risks[block] = np.mean(
                decide(self._scores(z[block])) != self.labels, axis=1
            )
        return risks, z

    def tune(self, particles: Particles, lam: float) -> tuple[Floats, Floats]:
        z = particles[1]
        # A cloud that has collapsed says little, so the prior counts as one particle.
        variances = (len(z) * z.var(axis=0) + 1 / (1 + lam)) / (len(z) + 1)
        return z.mean(axis=0), _WIDENING * np.sqrt(np.maximum(variances, 1e-12))

    def move(
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        scale: float,
        tuning: tuple[Floats, Floats],
        n_moves: int,
    ) -> int:
        n_accepted = 0
        for block in self._blocks(len(particles[0])):
            risks, z = (array[block] for array in particles)
            if self.centred:
                _redraw_lengths(rng, z)
            scores = self._scores(z)
            gaps = scores[:, 0] if self.shape[0] == 1 else np.empty_like(scores[:, 0])
            for moving, span in self._stretches(rng, n_moves):
                label = moving if self.shape[0] > 1 else 1
                first, last = np.searchsorted(self.labels, [label, label + 1])
                columns = np.ascontiguousarray(self.design.take_columns(span).dense().T)
                means, spreads = (part[moving, span] for part in tuning)
                moved = z[:, moving, span].copy()
                if self.shape[0] > 1:
                    fill_gaps(scores, moving, self.labels, gaps)
                n_accepted += sweep(
                    rng,
                    moved,
                    risks,
                    gaps,
                    columns,
                    first,
                    last,
                    means,
                    spreads,
                    scale,
                    lam,
                )
                if self.shape[0] > 1:
                    scores[:, moving] += (moved - z[:, moving, span]) @ columns
                z[:, moving, span] = moved
        return n_accepted

    def _scores(self, z: Floats) -> Floats:
        scores = self.design.dot(z.reshape(-1, z.shape[-1]))
        scores = scores.reshape(len(z), *self.offsets.shape)
        if not self.centred:
            scores += self.offsets
        return scores

    def _blocks(self, n_particles: int) -> Iterator[slice]:
        step = max(1, _CACHE_SIZE // self.offsets.size)
        return (slice(start, start + step) for start in range(0, n_particles, step))

    def _stretches(
        self, rng: np.random.Generator, n_moves: int
    ) -> Iterator[tuple[int, slice]]:
        """Go round the coordinates from a random one, in runs within one score."""
        n_scores, n_columns = self.shape
        longest = max(1, _CACHE_SIZE // self.labels.size)
        position = int(rng.integers(n_scores * n_columns))
        while n_moves > 0:
            moving, start = divmod(position % (n_scores * n_columns), n_columns)
            length = min(n_moves, n_columns - start, longest)
            yield moving, slice(start, start + length)
            position, n_moves = position + length, n_moves - length


def _redraw_lengths(rng: np.random.Generator, z: Floats) -> None:
    """Without offsets the risk ignores the length of ``z``, so it has its prior law."""
    squares = np.einsum("ijk,ijk->i", z, z)
    z *= np.sqrt(rng.chisquare(z[0].size, len(z)) / squares)[:, None, None]
