"""The choice of a bounded loss for regression."""

import math

import numpy as np
from scipy.linalg import norm

from skpacbayes._checks import check_interval, check_number
from skpacbayes._typing import Floats
from skpacbayes.certificate._certificate import Certificate, certify_nothing
from skpacbayes.certificate._losses import CappedSquaredLoss, Loss, RangeSquaredLoss

# Beyond these, the square of a cap leaves the range of float64.
_SMALLEST_CLIP, _LARGEST_CLIP = 1e-150, 1e150


def stated_loss(
    clip: float | str, target_range: tuple[float, float] | None
) -> Loss | None:
    """Check both parameters, and return the loss that they fix; None for "auto"."""
    check_number("clip", clip, _SMALLEST_CLIP, _LARGEST_CLIP, also=("auto",))
    check_interval("target_range", target_range)
    if isinstance(clip, str):
        return None if target_range is None else RangeSquaredLoss(*target_range)
    if target_range is not None:
        raise ValueError("clip and target_range each fix the loss: give only one.")
    return CappedSquaredLoss(clip)


def loss_from_residuals(residuals: Floats) -> Loss | None:
    """Cap at twice the root mean square of ``residuals``; None if that is no scale.

    They must be out-of-fold residuals within the prior rows: in-sample residuals can
    vanish, and those of the rows that count would void the bound.
    """
    if residuals.size == 0 or not np.isfinite(residuals).all():
        return None
    clip = 2 * norm(residuals) / math.sqrt(residuals.size)
    return CappedSquaredLoss(clip) if _SMALLEST_CLIP < clip < _LARGEST_CLIP else None


def withhold_for_clip(delta: float) -> Certificate:
    """Return the certificate of a regressor that has no bounded loss."""
    return certify_nothing(delta, loss=CappedSquaredLoss(math.inf)).withheld(
        "Squared loss needs a cap, and the prior rows gave no residual spread to set "
        "one from. Pass clip or target_range."
    )
