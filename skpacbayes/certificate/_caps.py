"""The choice of a cap on a regressor's errors, or what stands in for one."""

import math

import numpy as np
from scipy.linalg import norm

from skpacbayes._utils.constraints import CLIP
from skpacbayes._utils.typing import Floats
from skpacbayes.certificate.losses import CappedSquaredLoss, RangeSquaredLoss
from skpacbayes.certificate.metrics import Loss, Metric


def stated_loss(
    clip: float | str, target_range: tuple[float, float] | None
) -> Loss | None:
    """Return the loss that the two parameters fix; None for "auto"."""
    if isinstance(clip, str):
        return None if target_range is None else RangeSquaredLoss(*target_range)
    if target_range is not None:
        raise ValueError("clip and target_range each fix the loss: give only one.")
    return CappedSquaredLoss(clip)


def loss_from_residuals(residuals: Floats, n_counted: int = 0) -> Loss | None:
    """Return a cap that rarely binds; None if the ``residuals`` give no scale.

    They must be out-of-sample residuals of rows that do not count: in-sample ones can
    vanish, and those of the rows that count would void the bound. A cap adds about
    ``clip^2 / n`` to a bound whose sampling error is of order ``1 / sqrt(n)``, so it
    can grow as the fourth root of n.
    """
    if residuals.size == 0 or not np.isfinite(residuals).all():
        return None
    clip = max(2, 1.2 * n_counted**0.25) * norm(residuals) / math.sqrt(residuals.size)
    return CappedSquaredLoss(clip) if CLIP.accepts(clip) else None


def widen_few(residuals: Floats) -> Floats:
    """Raise the mean square of a few residuals by its standard error.

    A few dozen rows usually miss the tails, and too low a cap would bind.
    """
    largest = np.abs(residuals).max(initial=0.0)
    if not 0 < largest < math.inf:
        return residuals
    squares = (residuals / largest) ** 2
    error = squares.std() / math.sqrt(squares.size)
    return residuals * math.sqrt(1 + error / squares.mean())


def share_for_cap(n_units: int, largest: float) -> float:
    """Return the share of some rows, or groups, to spend on finding a cap.

    The cap need only be right to within a quarter or so, which a few dozen rows give.
    Fewer than eight could make it tiny by chance.
    """
    wanted = max(min(largest * n_units, 3 * math.sqrt(n_units)), 8)
    return min(wanted / n_units, 1 / 3)


def observed_moment_ratio(errors: Floats, power: int) -> float:
    """Return the mean square of ``|errors|^power``, over its squared mean."""
    largest = np.abs(errors).max(initial=0.0)
    if not 0 < largest < math.inf:
        return 1.0
    losses = np.abs(errors / largest) ** power
    return float(np.mean(losses**2) / np.mean(losses) ** 2)


def range_of(loss: Metric | None) -> tuple[float, float] | None:
    """Return the range that ``predict`` must clip to under a loss, if any."""
    return (loss.low, loss.high) if isinstance(loss, RangeSquaredLoss) else None
