"""The choice of a bounded loss for regression."""

import math

import numpy as np
from scipy.linalg import norm

from skpacbayes._utils.constraints import CLIP
from skpacbayes._utils.typing import Floats
from skpacbayes.certificate.metrics import (
    CappedSquaredLoss,
    Loss,
    Metric,
    RangeSquaredLoss,
)


def stated_loss(
    clip: float | str, target_range: tuple[float, float] | None
) -> Loss | None:
    """Return the loss that the two parameters fix; None for "auto"."""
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
    return CappedSquaredLoss(clip) if CLIP.accepts(clip) else None


def range_of(loss: Metric | None) -> tuple[float, float] | None:
    """Return the range that ``predict`` must clip to under a loss, if any."""
    return (loss.low, loss.high) if isinstance(loss, RangeSquaredLoss) else None
