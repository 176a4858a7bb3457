"""How much less the rows tell when those of a group resemble each other."""

import numpy as np

from skpacbayes._learners.scaling import fit_scaling
from skpacbayes._utils.typing import Floats, Indices, Matrix

_PROBES = 16


def measure_redundancy(
    X: Matrix,
    y: Floats,
    groups: Indices | None,
    rows: Indices,
    rng: np.random.Generator,
) -> float:
    """Return how many of the given rows are worth one independent row.

    That is the variance of a slope when whole groups are sampled, over that when rows
    are, along random directions. It is the groups' size if their rows are copies, and 1
    if either the features or the targets vary freely within them.
    """
    if groups is None or np.ptp(y[rows]) == 0:
        return 1.0
    columns, _, scale, _ = fit_scaling(X, rows)
    directions = rng.standard_normal((columns.size, _PROBES)) / scale[:, None]
    features = X[np.ix_(rows, columns)] @ directions
    targets = (y[rows] - y[rows].mean()) / np.ptp(y[rows])
    scores = (features - features.mean(axis=0)) * targets[:, None]
    scores -= scores.mean(axis=0)
    by_group = sum(np.sum(np.bincount(groups[rows], score) ** 2) for score in scores.T)
    by_row = np.sum(scores**2)
    return float(by_group / by_row) if by_group > by_row else 1.0
