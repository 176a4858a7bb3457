"""Draw one network from a trained posterior, in stages.

A standard normal is a sum of independent normal parts. Drawing one part of every weight
and then training the rest lets later noise make up for earlier noise. The result has
correlations that no factorised Gaussian has, a far lower bound, and an exact density
ratio to the prior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.neural_network._bound_descent import PosteriorTrainer
from skpacbayes.neural_network._network import draw_tail

_STAGE_EPOCHS = 10  # each starts near its optimum, so few epochs and half steps do
# Later stages can still mend a doubtful row, so the loss leans to the cross-entropy.
_STAGE_TILT = 0.7


class Part(NamedTuple):
    """A drawn part, its log density ratio, and the posterior of what is left."""

    values: Floats
    log_ratio: float
    shifts: Floats
    scales: Floats


def draw_part(shifts: Array, scales: Array, share: float, rng: Generator) -> Part:
    """Draw the part of N(shifts, scales^2) whose prior is N(0, share).

    What is left is given in units of its own prior spread, ``sqrt(1 - share)``.
    """
    shifts, variances = shifts.astype(np.float64), scales.astype(np.float64) ** 2
    widening = 1 - share + share * variances  # the part's variance over its prior's
    noise = rng.standard_normal(shifts.size)
    innovation = np.sqrt(share * widening) * noise
    values = share * shifts + innovation
    log_ratio = 0.5 * np.sum(values**2 / share - noise**2 - np.log(widening))
    left = math.sqrt(1 - share) * (shifts + (variances - 1) / widening * innovation)
    return Part(values, float(log_ratio), left, np.sqrt(variances / widening))


def draw_in_stages(
    trainer: PosteriorTrainer, n_stages: int, verbose: bool | int, rng: Generator
) -> tuple[list[Floats], float]:
    """Return a network's layers, and log(posterior / prior) of the parts drawn."""
    risk, prior = trainer.risk, trainer.prior
    tail = prior.spreads[0] * draw_tail(risk.basis, risk.shapes[0][1], rng)
    risk.add_first_layer(tail)
    risk.tail_variances[:] = 0  # that draw replaces the noise outside the basis
    # Equal shares, which leave 1 / (1 + 5 n_stages) of the variance to the last part.
    # Nothing can make up for that part's noise, so it is kept small.
    share = 1 - (1 + 5 * n_stages) ** (-1 / max(n_stages, 1))
    total, log_ratio, unit = np.zeros(trainer.shifts.size), 0.0, 1.0
    for stage in progress(range(n_stages + 1), "draw", verbose):
        is_last = stage == n_stages
        part = draw_part(trainer.shifts, trainer.scales, 1 if is_last else share, rng)
        total += unit * part.values
        log_ratio += part.log_ratio
        if not is_last:
            unit *= math.sqrt(1 - share)
            trainer.centres += trainer.spreads * part.values
            trainer.spreads *= math.sqrt(1 - share)
            trainer.shifts[:], trainer.scales[:] = part.shifts, part.scales
            trainer.nats_spent += part.log_ratio
            for epoch in range(_STAGE_EPOCHS):
                trainer.run_epoch(trainer.step / 2, epoch, _STAGE_EPOCHS, _STAGE_TILT)
    layers = trainer.layers_at(total)
    layers[0] += tail
    return layers, log_ratio
