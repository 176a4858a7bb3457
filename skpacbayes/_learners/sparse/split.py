"""The choice of the rows that count, among splits that are drawn blindly."""

import math

import numpy as np

from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.certificate.candidate import Split, split_rows

# Small blocks leave the prior with much noisier rows, which undoes the gain.
_FEWEST_BLOCKS, _MOST_BLOCKS, _ROWS_PER_BLOCK = 4, 10, 400


def choose_split(
    residuals: Floats,
    prior_fraction: float,
    groups: Indices | None,
    rng: np.random.Generator,
) -> tuple[Split, int]:
    """Return the split whose counted rows have the smallest capped ``residuals``, and
    the number of splits that it was chosen from, which the certificate must pay for.

    The rows, or groups, are dealt at random into equal blocks, and any few blocks may
    count. Paying for that choice costs less than the luck of a single split.
    """
    sizes = np.abs(residuals)
    losses = np.minimum(sizes / (2.5 * sizes.mean() or 1.0), 1.0) ** 2  # 2 deviations
    units = split_rows(losses.size, 0.0, groups, rng).counted
    n_counted = max(units.size - round(prior_fraction * units.size), 1)
    n_chosen = min(
        max(n_counted // _ROWS_PER_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS, n_counted
    )
    size, n_always = divmod(n_counted, n_chosen)
    n_blocks = (units.size - n_always) // size
    blocks = units[n_always : n_always + n_blocks * size].reshape(n_blocks, size)
    best = np.argsort(losses[blocks].sum(axis=1), kind="stable")[:n_chosen]
    counted = np.concatenate([units[:n_always], *blocks[np.sort(best)]])
    subjects = np.arange(losses.size) if groups is None else groups
    prior = np.flatnonzero(~np.isin(subjects, subjects[counted]))
    return Split(prior, counted), math.comb(n_blocks, n_chosen)
