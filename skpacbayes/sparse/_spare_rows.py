"""Whether to hold out a fold. That reads all the rows, so the certificate pays."""

import math

from skpacbayes.sparse._summary import Summary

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
