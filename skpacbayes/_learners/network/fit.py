"""A whole fit: choose a prior, train a posterior, and draw one network from it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from skpacbayes._learners.network.network import (
    Network,
    blocks,
    class_logits,
    to_network,
)
from skpacbayes._learners.network.posterior import Posterior
from skpacbayes._learners.network.priors import (
    data_free_prior,
    learn_prior,
    training_inputs,
)
from skpacbayes._learners.network.schedule import Settings
from skpacbayes._learners.network.stages import draw_in_stages
from skpacbayes._learners.network.variational import BoundDescent
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.certificate.candidate import Split
from skpacbayes.certificate.objective import Objective

# With fewer, the estimate of the posterior's error would cost a visible part of delta.
MONTE_CARLO_PASSES = 8
# Powers of two multiply exactly, so no prediction changes.
TEMPERATURES = 2.0 ** np.arange(-3, 6)
_CALIBRATION_ROWS = 5000  # enough to choose among those


class Fit(NamedTuple):
    """Networks and a posterior. Both complexities include the prior's own price."""

    centre: Network
    draw: Network
    log_ratio: float  # of the draw's density to the prior's
    posterior: Posterior
    kl: float
    row_errors: Floats  # the posterior's estimated error on each counted row
    lam: float
    bound_curve: Floats


def fit_network(
    X: Matrix,
    y: Indices,
    split: Split,
    settings: Settings,
    prior_fraction: float,
    objective: Objective,
    rng: np.random.Generator,
) -> Fit:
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
    descent = BoundDescent(inputs, y[rows], prior, settings, objective, training_rng)
    descent.train(settings.n_epochs, not is_learnt, settings.verbose)
    posterior, kl, n_classes = descent.posterior(), descent.kl(), settings.n_classes
    classes = posterior.draw_classes(X, rows, n_classes, MONTE_CARLO_PASSES, gibbs_rng)

    n_stages = min(settings.n_epochs // 2, int(kl))  # a stage can save only some nats
    layers, log_ratio = draw_in_stages(descent, n_stages, settings.verbose, draw_rng)
    draw = to_network(layers, prior.scaling, X.shape[1])
    if not is_learnt:
        _calibrate(draw, X, y, rows[:_CALIBRATION_ROWS], n_classes)
    return Fit(
        centre=to_network(prior.centres, prior.scaling, X.shape[1]),
        draw=draw,
        log_ratio=log_ratio + prior.code_length,
        posterior=posterior,
        kl=kl + prior.code_length,
        row_errors=np.mean(classes != y[rows], axis=0),
        lam=descent.lam,
        bound_curve=np.array(descent.curve),
    )


def _calibrate(
    network: Network, X: Matrix, y: Indices, rows: Indices, n_classes: int
) -> None:
    """Scale the outputs to fit the labels: the error rate leaves their size free."""
    outputs = [network.scores(X[rows[part]]) for part in blocks(len(rows), X.shape[1])]
    logits = class_logits(np.vstack(outputs), n_classes)
    picked = np.arange(len(rows)), y[rows]
    fits = [log_softmax(t * logits, axis=1)[picked].sum() for t in TEMPERATURES]
    for weights in (network.coefs[-1], network.intercepts[-1]):
        weights *= TEMPERATURES[np.argmax(fits)]
