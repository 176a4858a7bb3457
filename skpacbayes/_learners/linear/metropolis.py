"""Metropolis moves of one coordinate at a time, each in O(n) on cached scores.

Rows are sorted by label. While one class's weights move, a row's fate hangs on its gap:
that class's score minus the best other score. The class's own rows are wrong where the
gap is not positive, and all other rows where it is.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats, Indices


@kernel
def fill_gaps(scores: Floats, moving: int, labels: Indices, gaps: Floats) -> None:
    """Fill each particle's gaps. A row lost to a third class stays wrong."""
    for particle in range(scores.shape[0]):
        own, rival = scores[particle], gaps[particle]
        for i in range(labels.size):
            rival[i] = -math.inf
        for other in range(own.shape[0]):
            if other != moving:
                for i in range(labels.size):
                    rival[i] = max(rival[i], own[other, i])
        for i in range(labels.size):
            lost = labels[i] != moving and own[labels[i], i] < rival[i]
            rival[i] = math.inf if lost else own[moving, i] - rival[i]


@kernel(reorder=True)
def _count_positive(gaps: Floats, column: Floats, step: float) -> int:
    count = 0
    for i in range(gaps.size):
        count += gaps[i] + step * column[i] > 0.0
    return count


@kernel
def _count_errors(
    gaps: Floats, column: Floats, step: float, first: int, last: int
) -> int:
    count = last - first - _count_positive(gaps[first:last], column[first:last], step)
    count += _count_positive(gaps[:first], column[:first], step)
    return count + _count_positive(gaps[last:], column[last:], step)


@kernel(reorder=True)
def _shift(gaps: Floats, column: Floats, step: float) -> None:
    for i in range(gaps.size):
        gaps[i] += step * column[i]


@kernel
def sweep(
    rng: np.random.Generator,
    z: Floats,
    risks: Floats,
    gaps: Floats,
    columns: Floats,
    first: int,
    last: int,
    means: Floats,
    spreads: Floats,
    boldness: float,
    lam: float,
) -> int:
    """Propose once for each coordinate of each particle; return the number accepted.

    Rows ``first`` to ``last`` belong to the moving class. The proposal is reversible
    for N(means, spreads^2), and is a fresh draw from it at a ``boldness`` of 1.
    """
    n_rows = gaps.shape[1]
    n_accepted = 0
    for particle in range(z.shape[0]):
        own = gaps[particle]
        n_errors = _count_errors(own, columns[0], 0.0, first, last)
        for j in range(z.shape[1]):
            size = min(1.0, boldness * (0.5 + rng.random()))
            old = z[particle, j]
            before = (old - means[j]) / spreads[j]
            after = math.sqrt(1 - size * size) * before + size * rng.standard_normal()
            new = means[j] + spreads[j] * after
            log_ratio = (old * old - new * new + after * after - before * before) / 2
            allowance = log_ratio + rng.standard_exponential()
            proposed = _count_errors(own, columns[j], new - old, first, last)
            if lam * (proposed - n_errors) < allowance * n_rows:
                _shift(own, columns[j], new - old)
                z[particle, j], n_errors = new, proposed
                n_accepted += 1
        risks[particle] = n_errors / n_rows
    return n_accepted
