"""A whole fit: choose a prior, train a posterior, and draw one network in stages.

A standard normal is a sum of independent normal parts. Drawing one part of every weight
and then training the rest lets later noise make up for earlier noise. The result has
correlations that no factorised Gaussian has, a far lower bound, and an exact density
ratio to the prior.
"""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._utils.calibration import pick_factor
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate.objective import Objective
from skpacbayes.certificate.sample import Split
from skpacbayes.neural_network._bound_descent import PosteriorTrainer
from skpacbayes.neural_network._network import (
    GaussianNetwork,
    Network,
    draw_tail,
    to_network,
)
from skpacbayes.neural_network._network_prior import (
    data_free_prior,
    learn_prior,
    training_inputs,
)
from skpacbayes.neural_network._training import TrainingSettings

# With fewer, the estimate of the posterior's error would cost a visible part of delta.
MONTE_CARLO_PASSES = 8
# Factors for temperature scaling. Powers of two change no prediction, even by rounding.
LOGIT_SCALES = 2.0 ** np.arange(-3, 6)
_CALIBRATION_ROWS = 5000  # enough to choose among those
_EPOCHS_PER_STAGE = 10  # each starts near its optimum, so few epochs and half steps do
# Later stages can still mend a doubtful row, so the loss leans to the cross-entropy.
_STAGE_TILT = 0.7


class NetworkFit(NamedTuple):
    """Networks and a posterior. Both complexities include the prior's own price."""

    centre: Network
    draw: Network
    log_ratio: float  # of the draw's density to the prior's
    posterior: GaussianNetwork
    kl: float
    row_errors: Floats  # the posterior's estimated error on each counted row
    lam: float
    bound_curve: Floats


def fit_network(
    X: Matrix,
    y: Indices,
    split: Split,
    settings: TrainingSettings,
    prior_fraction: float,
    objective: Objective,
    rng: np.random.Generator,
) -> NetworkFit:
    """Train and draw. The prior has a stream that ignores ``lam``."""
    prior_rng, training_rng, gibbs_rng, draw_rng = rng.spawn(4)
    rows, is_learnt = split.counted, prior_fraction > 0
    if is_learnt:
        prior = learn_prior(X, y, split, settings, prior_rng)
        n_epochs = math.ceil(settings.n_epochs * (1 - prior_fraction))
        settings = settings._replace(n_epochs=n_epochs, learning_rate=None)
    else:
        prior = data_free_prior(X, rows, settings, prior_rng)

    inputs = training_inputs(X, rows, prior.scaling)
    trainer = PosteriorTrainer(
        inputs, y[rows], prior, settings, objective, training_rng
    )
    trainer.train(settings.n_epochs, not is_learnt, settings.verbose)
    posterior, kl, n_classes = trainer.posterior(), trainer.kl(), settings.n_classes
    classes = posterior.draw_classes(X, rows, n_classes, MONTE_CARLO_PASSES, gibbs_rng)

    n_stages = min(settings.n_epochs // 2, int(kl))  # a stage can save only some nats
    layers, log_ratio = draw_in_stages(trainer, n_stages, settings.verbose, draw_rng)
    draw = to_network(layers, prior.scaling, X.shape[1])
    if not is_learnt:
        _calibrate(draw, X, y, rows[:_CALIBRATION_ROWS], settings)
    return NetworkFit(
        centre=to_network(prior.centres, prior.scaling, X.shape[1]),
        draw=draw,
        log_ratio=log_ratio + prior.code_length,
        posterior=posterior,
        kl=kl + prior.code_length,
        row_errors=np.mean(classes != y[rows], axis=0),
        lam=trainer.lam,
        bound_curve=objective.bound(*np.transpose(trainer.history)),
    )


def _calibrate(
    network: Network, X: Matrix, y: Indices, rows: Indices, settings: TrainingSettings
) -> None:
    """Scale the outputs to fit the labels: the error rate leaves their size free."""
    costs = settings.weigh_classes(y[rows])[y[rows]]
    factor = pick_factor(network.scores(X[rows]), y[rows], LOGIT_SCALES, costs)
    for weights in (network.coefs[-1], network.intercepts[-1]):
        weights *= factor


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
    innovation = np.sqrt(share * widening) * noise
    values = share * shifts + innovation
    log_ratio = 0.5 * np.sum(values**2 / share - noise**2 - np.log(widening))
    left = math.sqrt(1 - share) * (shifts + (variances - 1) / widening * innovation)
    return Part(values, float(log_ratio), left, np.sqrt(variances / widening))


def draw_in_stages(
    trainer: PosteriorTrainer,
    n_stages: int,
    verbose: bool | int,
    rng: np.random.Generator,
) -> tuple[list[Floats], float]:
    """Return a network's layers, and log(posterior / prior) of the parts drawn."""
    risk, prior = trainer.risk, trainer.prior
    tail = prior.spreads[0] * draw_tail(risk.basis, trainer.shapes[0][1], rng)
    risk.fix_tail(tail)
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
            _train_what_is_left(trainer, part, share)
    layers = trainer.layers_at(total)
    layers[0] += tail
    return layers, log_ratio


def _train_what_is_left(trainer: PosteriorTrainer, part: Part, share: float) -> None:
    trainer.centres += trainer.spreads * part.values
    trainer.spreads *= math.sqrt(1 - share)
    trainer.shifts[:], trainer.scales[:] = part.shifts, part.scales
    trainer.nats_spent += part.log_ratio
    for epoch in range(_EPOCHS_PER_STAGE):
        trainer.run_epoch(trainer.step / 2, epoch, _EPOCHS_PER_STAGE, _STAGE_TILT)
