"""Which rows count. Each choice reads all the rows, so the certificate pays for it."""

import math

import numpy as np

from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.certificate.candidate import Split, split_rows
from skpacbayes.sparse._summary import Summary

# Small blocks leave the prior with much noisier rows, which undoes the gain.
_FEWEST_BLOCKS, _MOST_BLOCKS, _ROWS_PER_BLOCK = 4, 10, 400
# The share of the error that a held-out model may lose. An ample fold gives a bound
# within about half as much again as the error, which is worth twice the cost.
_LARGEST_COST, _AMPLE_FOLD = 0.035, 80
_AMPLE_FOLD_OF_LABELS = 20  # their loss needs no cap, so fewer rows do
_USUAL_ERROR = 0.2  # their cost is a share of this, as a small rate may well double
_SMALLEST_FOLD = 10  # fewer rows prove next to nothing
# Half a fold gives about three times the error. That beats a constant prediction only
# if the model leaves less than this share of the target's variance.
_LARGEST_NOISE = 0.25


def folds_to_spare(posterior: Summary, n_units: int, n_folds: int) -> int | None:
    """Return ``n_folds`` if one is worth more to the bound than to the model, twice
    that if half of one is, and otherwise None.

    The excess risk over the noise is about the mean leverage, and falls as 1 / n.
    """
    size, leverage = n_units / n_folds, posterior.leverage
    ample = _AMPLE_FOLD
    if posterior.design.signs.size:  # an error rate goes as the root of the latent MSE
        error = math.asin(math.sqrt(min(posterior.noises.mean(), 1.0))) / math.pi
        ample, leverage = _AMPLE_FOLD_OF_LABELS, leverage / 2 * error / _USUAL_ERROR
    allowed = _LARGEST_COST * (2 if size >= ample else 1)
    if size >= _SMALLEST_FOLD and leverage < allowed * (n_folds - 1):
        return n_folds
    is_cheap = size >= 2 * _SMALLEST_FOLD and leverage < allowed * (2 * n_folds - 1)
    is_telling = posterior.energies.mean() * (1 + leverage) < _LARGEST_NOISE
    return 2 * n_folds if is_cheap and is_telling else None


def choose_fold(losses: Floats, folds: list[Split]) -> Split:
    """Return the fold whose counted rows have the smallest ``losses``."""
    return min(folds, key=lambda fold: losses[fold.counted].mean())


def choose_split(
    losses: Floats,
    prior_fraction: float,
    groups: Indices | None,
    rng: np.random.Generator,
) -> tuple[Split, int]:
    """Return the split whose counted rows have the smallest ``losses``, and
    the number of splits that it was chosen from, which the certificate must pay for.

    The rows, or groups, are dealt at random into equal blocks, and any few blocks may
    count. Paying for that choice costs less than the luck of a single split.
    """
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
