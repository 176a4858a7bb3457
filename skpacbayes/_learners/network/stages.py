"""One network, drawn a little at a time, with its exact density ratio to the prior.

A standard normal is a sum of independent normal parts. Drawing one part of every weight
and then training the rest lets later noise make up for earlier noise. The result has
correlations that no factorised Gaussian has, and a far lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.network.posterior import draw_tail
from skpacbayes._learners.network.variational import BoundDescent
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats

_EPOCHS_PER_STAGE = 10
_LARGEST_TILT = 0.75  # nearer to 1, hopeless rows would take over the gradient


class Part(NamedTuple):
    """A drawn part, its log density ratio, and the posterior of what is left."""

    values: Floats
    log_ratio: float
    shifts: Floats
    scales: Floats


def draw_part(
    shifts: Array, scales: Array, share: float, rng: np.random.Generator
) -> Part:
    """Draw the part of N(shifts, scales^2) whose prior is N(0, share).

    What is left is given in units of its own prior spread, ``sqrt(1 - share)``.
    """
    shifts, variances = shifts.astype(np.float64), scales.astype(np.float64) ** 2
    widening = 1 - share + share * variances  # the part's variance over its prior's
    noise = rng.standard_normal(shifts.size)
    surprise = np.sqrt(share * widening) * noise
    values = share * shifts + surprise
    log_ratio = 0.5 * np.sum(values**2 / share - noise**2 - np.log(widening))
    left = math.sqrt(1 - share) * (shifts + (variances - 1) / widening * surprise)
    return Part(values, float(log_ratio), left, np.sqrt(variances / widening))


def draw_in_stages(
    descent: BoundDescent, n_stages: int, verbose: bool | int, rng: np.random.Generator
) -> tuple[list[Floats], float]:
    """Return a network's layers, and log(posterior / prior) of the parts drawn."""
    objective, prior = descent.objective, descent.prior
    tail = prior.spreads[0] * draw_tail(objective.basis, descent.shapes[0][1], rng)
    objective.settle_tail(tail)
    # Equal shares, which leave 1 / (1 + 5 n_stages) of the variance to the last part.
    share = 1 - (1 + 5 * n_stages) ** (-1 / max(n_stages, 1))
    total, log_ratio, unit = np.zeros(descent.shifts.size), 0.0, 1.0
    for stage in progress(range(n_stages + 1), "draw", verbose):
        is_last = stage == n_stages
        part = draw_part(descent.shifts, descent.scales, 1 if is_last else share, rng)
        total += unit * part.values
        log_ratio += part.log_ratio
        if not is_last:
            unit *= math.sqrt(1 - share)
            _train_what_is_left(descent, part, share)
    layers = descent.layers_at(total)
    layers[0] += tail
    return layers, log_ratio


def _train_what_is_left(descent: BoundDescent, part: Part, share: float) -> None:
    descent.centres += descent.spreads * part.values
    descent.spreads *= math.sqrt(1 - share)
    descent.shifts[:], descent.scales[:] = part.shifts, part.scales
    descent.nats_spent += part.log_ratio
    for epoch in range(_EPOCHS_PER_STAGE):
        # Later stages can still mend a doubtful row. The tilt of the Gibbs posterior's
        # own factor, 1 - (1 - exp(-lam / n)) error, allows for that.
        tilt = min(-math.expm1(-descent.lam / len(descent.objective.y)), _LARGEST_TILT)
        descent.run_epoch(descent.step / 2, epoch, _EPOCHS_PER_STAGE, tilt)
