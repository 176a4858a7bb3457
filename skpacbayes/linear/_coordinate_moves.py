"""The 0-1 Gibbs posterior of linear scores, as a model for tempered SMC.

Moves are Metropolis-within-Gibbs: one coordinate at a time, each in O(n) on cached
scores. Rows are sorted by label. While one class's weights move, a row's fate hangs on
its gap: that class's score minus the best other score. The class's own rows are wrong
where the gap is not positive, and all other rows where it is. The risk is the weighted
error rate.
"""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.calibration import decide
from skpacbayes._utils.kernel import kernel, part_of_kernel, stop_if_cancelled
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.gibbs._particles import Model, Particles, Step
from skpacbayes.linear._linear_prior import WhitenedRows

# Numbers in the scores, or in the columns, that are held at once: 32 MB.
_CACHE_SIZE = 2**22
# Proposals are wider than the pilot's particles, which may have missed the tails.
_WIDENING = 1.15

# For each particle and row: the right class's score, the best score of a wrong class,
# and that class, the row's runner-up.
_RunnersUp: TypeAlias = tuple[Floats, Floats, Indices]


class LinearGibbsModel(Model):
    """Particles are risks and coordinates ``z``. The labels must be sorted."""

    def __init__(self, whitened: WhitenedRows) -> None:
        self.design, self.offsets, self.labels, self.weights = whitened
        self.shape, self.n_rows = whitened.shape, max(self.labels.size, 1)
        # Where each class's rows begin.
        self.edges = np.searchsorted(self.labels, np.arange(max(self.shape[0], 2) + 1))

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        z = rng.standard_normal((n_particles, *self.shape))
        risks = np.empty(n_particles)
        for block in self._blocks(n_particles):
            is_wrong = decide(self._scores(z[block])) != self.labels
            risks[block] = is_wrong @ self.weights
        return risks / self.n_rows, z

    def tune(self, particles: Particles, lam: float) -> tuple[Floats, Floats]:
        z = particles[1]
        # Particles that have collapsed say little, so the prior counts as one more.
        variances = (len(z) * z.var(axis=0) + 1 / (1 + lam)) / (len(z) + 1)
        return z.mean(axis=0), _WIDENING * np.sqrt(np.maximum(variances, 1e-12))

    def move(
        self, rng: np.random.Generator, particles: Particles, step: Step, n_moves: int
    ) -> int:
        n_accepted = 0
        for block in self._blocks(len(particles[0])):
            risks, z = (array[block] for array in particles)
            scores = self._scores(z)
            gaps = scores[:, 0]  # a lone score is its own gap, and has no runner-up
            rights, tops = np.empty((2, *gaps.shape))
            runners_up = rights, tops, np.empty(gaps.shape, np.intp)
            if self.shape[0] > 1:
                gaps, tops[:] = np.empty(gaps.shape), -np.inf
                for label in range(self.shape[0]):
                    _enter_runner_up(scores, label, self.edges, runners_up)
            for start, stop, span in self._systematic_scan(rng, n_moves):
                columns = np.ascontiguousarray(self.design.take_columns(span).dense().T)
                n_accepted += _scan(
                    rng,
                    (z, risks, scores, gaps),
                    runners_up,
                    (start, stop, span.start),
                    (columns, self.edges, self.weights),
                    (*step.tuning, step.scale),
                    step.lam / self.n_rows,
                )
        return n_accepted

    def _scores(self, z: Floats) -> Floats:
        scores = self.design.dot(z.reshape(-1, z.shape[-1]))
        scores = scores.reshape(len(z), *self.offsets.shape)
        scores += self.offsets
        return scores

    def _blocks(self, n_particles: int) -> Iterator[slice]:
        return row_blocks(n_particles, self.offsets.size, _CACHE_SIZE)

    def _systematic_scan(
        self, rng: np.random.Generator, n_moves: int
    ) -> Iterator[tuple[int, int, slice]]:
        """Go round the coordinates from a random one, in stretches of limited work.

        Yield where each starts and stops, and the columns that it needs.
        """
        n_scores, n_columns = self.shape
        longest = max(1, _CACHE_SIZE // self.n_rows)
        position = int(rng.integers(n_scores * n_columns))
        while n_moves > 0:
            stop_if_cancelled()
            column, length = position % n_columns, min(n_moves, longest)
            if n_columns > longest:  # too many to hold at once, so do not go round
                length = min(length, n_columns - column)
            goes_round = column + length > n_columns
            span = slice(0, n_columns) if goes_round else slice(column, column + length)
            yield position, position + length, span
            position, n_moves = position + length, n_moves - length


@kernel
def _enter_runner_up(
    scores: Floats, label: int, edges: Indices, runners_up: _RunnersUp
) -> None:
    """Make a class the runner-up in those rows of the others where it is best."""
    rights, best, classes = runners_up
    for particle in range(scores.shape[0]):
        for i in range(edges[label], edges[label + 1]):
            rights[particle, i] = scores[particle, label, i]
        for rows in (slice(0, edges[label]), slice(edges[label + 1], edges[-1])):
            own = scores[particle, label, rows]
            top, runner_up = best[particle, rows], classes[particle, rows]
            for i in range(own.size):
                runner_up[i] = label if own[i] > top[i] else runner_up[i]
                top[i] = max(top[i], own[i])


@kernel
def _fill_gaps(
    scores: Floats, moving: int, edges: Indices, runners_up: _RunnersUp, gaps: Floats
) -> None:
    """Withdraw the moving class from the runners-up, and fill each particle's gaps.

    A row lost to a third class stays wrong. Only rows that lost their runner-up are
    searched, so that the mean cost does not grow with the number of classes.
    """
    rights, tops, classes = runners_up
    for particle in range(scores.shape[0]):
        own, gap = scores[particle], gaps[particle]
        right, top, runner_up = rights[particle], tops[particle], classes[particle]
        for i in range(gap.size):
            if runner_up[i] == moving:
                highest, best = -math.inf, moving
                for other in range(own.shape[0]):
                    is_better = own[other, i] > highest and other != moving
                    if is_better and not edges[other] <= i < edges[other + 1]:
                        highest, best = own[other, i], other
                top[i], runner_up[i] = highest, best
        moved = own[moving]
        for i in range(gap.size):
            lead = moved[i] - right[i]
            gap[i] = math.inf if right[i] < top[i] else lead
        for i in range(edges[moving], edges[moving + 1]):
            gap[i] = moved[i] - top[i]


@kernel(reorder=True)
def _cost(gaps: Floats, column: Floats, step: float, costs: Floats) -> float:
    """Add up the costs of the rows whose gap would be positive after a step."""
    total = 0.0
    for i in range(gaps.size):
        cost = costs[i]
        total += cost if gaps[i] + step * column[i] > 0.0 else 0.0
    return total


@kernel(reorder=True)
def _shift(gaps: Floats, column: Floats, step: float) -> None:
    for i in range(gaps.size):
        gaps[i] += step * column[i]


@kernel
def _scan(
    rng: np.random.Generator,
    state: tuple[Floats, Floats, Floats, Floats],
    runners_up: _RunnersUp,
    stretch: tuple[int, int, int],
    rows: tuple[Floats, Indices, Floats],
    proposal: tuple[Floats, Floats, float],
    lam_per_row: float,
) -> int:
    """Propose once for each coordinate of a stretch; return the number accepted."""
    z, risks, scores, gaps = state
    position, stop, first_column = stretch
    (columns, edges, weights), (means, spreads, step_size) = rows, proposal
    n_particles, n_scores, n_columns = z.shape
    n_accepted = 0
    while position < stop:
        moving, start = divmod(position % (n_scores * n_columns), n_columns)
        end = min(n_columns, start + stop - position)
        label = moving if n_scores > 1 else 1
        # The errors are the class's own rows, plus these costs where a gap is positive.
        own, costs = slice(edges[label], edges[label + 1]), weights.copy()
        costs[own] *= -1
        constant = weights[own].sum()
        if n_scores > 1:
            _fill_gaps(scores, moving, edges, runners_up, gaps)
        for particle in range(n_particles):
            gap = gaps[particle]
            cost = _cost(gap, columns[0], 0.0, costs)
            for j in range(start, end):
                old, column = z[particle, moving, j], columns[j - first_column]
                mean, spread = means[moving, j], spreads[moving, j]
                new, log_ratio = _propose(rng, old, mean, spread, step_size)
                proposed = _cost(gap, column, new - old, costs)
                log_ratio -= lam_per_row * (proposed - cost)
                if metropolis_accepts(log_ratio, rng.standard_exponential()):
                    _shift(gap, column, new - old)
                    if n_scores > 1:
                        _shift(scores[particle, moving], column, new - old)
                    z[particle, moving, j], cost = new, proposed
                    n_accepted += 1
            risks[particle] = (constant + cost) / max(weights.size, 1)
        if n_scores > 1:
            _enter_runner_up(scores, moving, edges, runners_up)
        position += end - start
    return n_accepted


@part_of_kernel
def _propose(
    rng: np.random.Generator, old: float, mean: float, spread: float, step_size: float
) -> tuple[float, float]:
    """Return a new coordinate, and the log of its Metropolis ratio under the prior.

    It is a preconditioned Crank-Nicolson step, reversible for N(mean, spread^2). Its
    size is random, since no one size suits all coordinates; at 1 it is a fresh draw.
    """
    size = min(1.0, step_size * (1 + 2 * rng.random()))
    before = (old - mean) / spread
    after = math.sqrt(1 - size * size) * before + size * rng.standard_normal()
    new = mean + spread * after
    return new, (old * old - new * new + after * after - before * before) / 2
