"""The 0-1 Gibbs posterior of linear scores, as a model for tempered SMC.

Moves are Metropolis-within-Gibbs: one coordinate at a time, each in O(n) on cached
scores. Rows are sorted by label. While one class's weights move, a row's fate hangs on
its gap: that class's score minus the best other score. The class's own rows are wrong
where the gap is not positive, and all other rows where it is. With class weights, the
risk is the weighted error rate.
"""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.gibbs._smc import Model, Particles
from skpacbayes.linear._linear_prior import WhitenedRows
from skpacbayes.linear._scores import decide

# Numbers in the scores, or in the columns, that are held at once: 32 MB.
_CACHE_SIZE = 2**22
# Proposals are wider than the pilot's particles, which may have missed the tails.
_WIDENING = 1.15
TARGET_ACCEPTANCE = 0.4  # near the 0.44 that is best for moves in one dimension

# For each particle and row: the right class's score, the best score of a wrong class,
# and that class, the row's rival.
_Rivals: TypeAlias = tuple[Floats, Floats, Indices]


class LinearGibbsModel(Model):
    """Particles are risks and coordinates ``z``. The labels must be sorted."""

    max_scale = 2.0  # from here on, every proposal is a fresh draw

    def __init__(self, whitened: WhitenedRows) -> None:
        self.design, self.offsets, self.labels, class_weights = whitened
        self.row_shares = whitened.row_weights / max(self.labels.size, 1)
        scored = range(len(self.offsets)) if len(self.offsets) > 1 else [1]
        counts = np.bincount(self.labels, minlength=class_weights.size)
        self.edges = np.append(0, np.cumsum(counts))  # of each class's rows
        edges, costs, constants = zip(
            *(_runs(counts, class_weights, label) for label in scored), strict=True
        )
        firsts = np.cumsum([0, *map(len, edges)])
        # Each score's runs, end to end. The constant takes the place of a last cost.
        costs = tuple(map(np.append, costs, constants))
        self.runs = firsts, np.concatenate(edges), np.concatenate(costs)
        self.shape = len(self.offsets), self.design.n_columns
        self.move_cost = self.labels.size / 2 + 50  # a pass, and the random numbers
        self.centred = not self.offsets.any()

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        z = rng.standard_normal((n_particles, *self.shape))
        risks = np.empty(n_particles)
        for block in self._blocks(n_particles):
            risks[block] = self._risks(self._scores(z[block]))
        return risks, z

    def tune(self, particles: Particles, lam: float) -> tuple[Floats, Floats]:
        z = particles[1]
        # Particles that have collapsed say little, so the prior counts as one more.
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
            if self.shape[0] == 1:
                gaps, rivals = scores[:, 0], _no_rivals((0, 0))
            else:
                gaps = np.empty_like(scores[:, 0])
                rivals = _no_rivals(gaps.shape)
                _fill_rivals(scores, self.edges, rivals)
            for start, stop, span in self._systematic_scan(rng, n_moves):
                columns = np.ascontiguousarray(self.design.take_columns(span).dense().T)
                n_accepted += _scan(
                    rng,
                    (z, risks, scores, gaps),
                    rivals,
                    (start, stop, span.start),
                    columns,
                    self.edges,
                    self.runs,
                    *tuning,
                    scale,
                    lam,
                )
        return n_accepted

    def _risks(self, scores: Floats) -> Floats:
        return (decide(scores) != self.labels) @ self.row_shares

    def _scores(self, z: Floats) -> Floats:
        scores = self.design.dot(z.reshape(-1, z.shape[-1]))
        scores = scores.reshape(len(z), *self.offsets.shape)
        if not self.centred:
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
        longest = max(1, _CACHE_SIZE // max(self.labels.size, 1))
        position = int(rng.integers(n_scores * n_columns))
        while n_moves > 0:
            column = position % n_columns
            if n_columns <= min(n_moves, longest):
                length = min(n_moves, longest - longest % n_columns - column)
                span = slice(0, n_columns)
            else:
                length = min(n_moves, n_columns - column, longest)
                span = slice(column, column + length)
            yield position, position + length, span
            position, n_moves = position + length, n_moves - length


def _no_rivals(shape: tuple[int, ...]) -> _Rivals:
    return np.empty(shape), np.full(shape, -math.inf), np.empty(shape, np.intp)


def _runs(
    counts: Indices, weights: Floats, label: int
) -> tuple[Indices, Floats, float]:
    """Write the risk as a constant, plus a cost for each row with a positive gap.

    Return the edges of the runs of rows that cost the same, their costs, and the
    constant.
    """
    costs = weights / max(counts.sum(), 1)
    constant = float(costs[label] * counts[label])
    costs[label] *= -1
    is_last = np.append(costs[1:] != costs[:-1], True)
    return np.append(0, np.cumsum(counts)[is_last]), costs[is_last], constant


def _redraw_lengths(rng: np.random.Generator, z: Floats) -> None:
    """Without offsets the risk ignores the length of ``z``, so it has its prior law."""
    squares = np.einsum("ijk,ijk->i", z, z)
    z *= np.sqrt(rng.chisquare(z[0].size, len(z)) / squares)[:, None, None]


@kernel
def _enter_rival(scores: Floats, label: int, edges: Indices, rivals: _Rivals) -> None:
    """Make a class the rival in the rows of other classes where it scores highest."""
    rights, best, classes = rivals
    for particle in range(scores.shape[0]):
        for i in range(edges[label], edges[label + 1]):
            rights[particle, i] = scores[particle, label, i]
        for rows in (slice(0, edges[label]), slice(edges[label + 1], edges[-1])):
            own = scores[particle, label, rows]
            top, rival = best[particle, rows], classes[particle, rows]
            for i in range(own.size):
                rival[i] = label if own[i] > top[i] else rival[i]
                top[i] = max(top[i], own[i])


@kernel
def _fill_rivals(scores: Floats, edges: Indices, rivals: _Rivals) -> None:
    """Find each row's rival, the wrong class with the best score, and that score."""
    for label in range(scores.shape[1]):
        _enter_rival(scores, label, edges, rivals)


@kernel
def _fill_gaps(
    scores: Floats,
    moving: int,
    edges: Indices,
    rivals: _Rivals,
    gaps: Floats,
) -> None:
    """Withdraw the moving class from the rivals, and fill each particle's gaps.

    A row lost to a third class stays wrong. Only the rows whose rival was withdrawn are
    searched, so that the mean cost does not grow with the number of classes.
    """
    for particle in range(scores.shape[0]):
        own, gap = scores[particle], gaps[particle]
        right, top, rival = (
            rivals[0][particle],
            rivals[1][particle],
            rivals[2][particle],
        )
        for i in range(gap.size):
            if rival[i] == moving:
                highest, runner_up = -math.inf, moving
                for other in range(own.shape[0]):
                    is_better = own[other, i] > highest and other != moving
                    if is_better and not edges[other] <= i < edges[other + 1]:
                        highest, runner_up = own[other, i], other
                top[i], rival[i] = highest, runner_up
        moved = own[moving]
        for i in range(gap.size):
            lead = moved[i] - right[i]
            gap[i] = math.inf if right[i] < top[i] else lead
        for i in range(edges[moving], edges[moving + 1]):
            gap[i] = moved[i] - top[i]


@kernel(reorder=True)
def _count_positive(gaps: Floats, column: Floats, step: float) -> int:
    count = 0
    for i in range(gaps.size):
        count += gaps[i] + step * column[i] > 0.0
    return count


@kernel
def _cost(
    gaps: Floats, column: Floats, step: float, edges: Indices, costs: Floats
) -> float:
    total = 0.0
    for run in range(costs.size):
        rows = slice(edges[run], edges[run + 1])
        total += costs[run] * _count_positive(gaps[rows], column[rows], step)
    return total


@kernel(reorder=True)
def _shift(gaps: Floats, column: Floats, step: float) -> None:
    for i in range(gaps.size):
        gaps[i] += step * column[i]


@kernel
def _scan(
    rng: np.random.Generator,
    state: tuple[Floats, Floats, Floats, Floats],
    rivals: _Rivals,
    stretch: tuple[int, int, int],
    columns: Floats,
    edges: Indices,
    runs: tuple[Indices, Indices, Floats],
    means: Floats,
    spreads: Floats,
    step_size: float,
    lam: float,
) -> int:
    """Sweep a stretch of coordinates, score by score; return the number accepted."""
    z, risks, scores, gaps = state
    position, stop, first_column = stretch
    firsts, run_edges, costs = runs
    n_particles, n_scores, n_columns = z.shape
    n_accepted = 0
    while position < stop:
        moving, start = divmod(position % (n_scores * n_columns), n_columns)
        end = min(n_columns, start + stop - position)
        first, last = firsts[moving], firsts[moving + 1] - 1
        moved = z[:, moving, start:end].copy()
        own_columns = columns[start - first_column : end - first_column]
        if n_scores > 1:
            _fill_gaps(scores, moving, edges, rivals, gaps)
        n_accepted += _sweep(
            rng,
            moved,
            risks,
            gaps,
            own_columns,
            run_edges[first : last + 1],
            costs[first:last],
            costs[last],
            means[moving, start:end],
            spreads[moving, start:end],
            step_size,
            lam,
        )
        for particle in range(n_particles):
            for j in range(end - start):
                step = moved[particle, j] - z[particle, moving, start + j]
                z[particle, moving, start + j] = moved[particle, j]
                if n_scores > 1 and step != 0:
                    _shift(scores[particle, moving], own_columns[j], step)
        if n_scores > 1:
            _enter_rival(scores, moving, edges, rivals)
        position += end - start
    return n_accepted


@kernel
def _sweep(
    rng: np.random.Generator,
    z: Floats,
    risks: Floats,
    gaps: Floats,
    columns: Floats,
    edges: Indices,
    costs: Floats,
    constant: float,
    means: Floats,
    spreads: Floats,
    step_size: float,
    lam: float,
) -> int:
    """Propose once for each coordinate of each particle; return the number accepted.

    The risk is given as :func:`_runs` returns it. The proposal is a
    preconditioned Crank-Nicolson step, which is reversible for N(means, spreads^2). Its
    size is random, since no one size suits all coordinates; at 1 it is a fresh draw.
    """
    n_accepted = 0
    for particle in range(z.shape[0]):
        own = gaps[particle]
        cost = _cost(own, columns[0], 0.0, edges, costs)
        for j in range(z.shape[1]):
            size = min(1.0, step_size * (0.5 + rng.random()))
            old = z[particle, j]
            before = (old - means[j]) / spreads[j]
            after = math.sqrt(1 - size * size) * before + size * rng.standard_normal()
            new = means[j] + spreads[j] * after
            log_ratio = (old * old - new * new + after * after - before * before) / 2
            proposed = _cost(own, columns[j], new - old, edges, costs)
            log_ratio -= lam * (proposed - cost)
            if metropolis_accepts(log_ratio, rng.standard_exponential()):
                _shift(own, columns[j], new - old)
                z[particle, j], cost = new, proposed
                n_accepted += 1
        risks[particle] = constant + cost
    return n_accepted
