"""A whole fit: choose a prior, train a posterior, draw a network and certify it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from skpacbayes._typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._certificate import Certificate, certify_nothing
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import Split
from skpacbayes.certificate._ways import (
    certify_counted,
    certify_draw,
    certify_posterior,
)
from skpacbayes.estimators._mlp._network import (
    Network,
    blocks,
    choose_classes,
    class_logits,
    to_network,
)
from skpacbayes.estimators._mlp._posterior import Posterior
from skpacbayes.estimators._mlp._priors import (
    Prior,
    data_free_prior,
    learn_prior,
    training_inputs,
)
from skpacbayes.estimators._mlp._schedule import Settings
from skpacbayes.estimators._mlp._stages import draw_in_stages
from skpacbayes.estimators._mlp._variational import BoundDescent

# Of delta, under a learnt prior. A draw that wins has spent many nats, so three more
# hardly show, while the prior's centre has spent none.
_DRAW_SHARE = 0.05
_CHOICE = "the prior's centre or a draw"
_MONTE_CARLO_PASSES = 8
_TEMPERATURES = 2.0 ** np.arange(-3, 6)


class Fit(NamedTuple):
    """What the estimator publishes."""

    network: Network
    evidence: Evidence
    posterior: Posterior
    lam: float
    bound_curve: Floats


class CountedRows(NamedTuple):
    """Certifies networks, in float64, on the ``rows`` that the prior has not seen."""

    X: Matrix
    y: Indices
    rows: Indices
    n_classes: int
    prior: Prior
    delta: float

    def certify_gaussian(
        self, posterior: Posterior, kl: float, rng: np.random.Generator
    ) -> Certificate:
        """Certify the randomised network."""
        n_draws = _MONTE_CARLO_PASSES * len(self.rows)
        n_errors = posterior.count_errors(
            self.X, self.y, self.rows, self.n_classes, _MONTE_CARLO_PASSES, rng
        )
        complexity = kl + self.prior.code_length
        return certify_posterior(
            n_errors / n_draws, complexity, len(self.rows), self.delta, n_draws=n_draws
        )

    def certify_draw(
        self, layers: list[Floats], log_ratio: float
    ) -> tuple[Network, Evidence]:
        """Certify a draw, given its log density ratio to the prior."""
        network, errors = self._score(layers)
        log_mass = -log_ratio - self.prior.code_length
        certificate = certify_draw(errors, log_mass, self.delta)
        return network, Evidence(certificate, self.rows, errors)

    def certify_centre(self) -> tuple[Network, Evidence]:
        """Certify a learnt prior's centre, for which these rows are a hold-out."""
        network, errors = self._score(self.prior.centres)
        return network, Evidence(certify_counted(errors, self.delta), self.rows, errors)

    def calibrate(self, network: Network) -> None:
        """Scale the outputs to fit the labels: the error rate leaves their size free.

        Powers of two multiply exactly, so no prediction changes.
        """
        rows = self.rows[:5000]
        logits = class_logits(self._outputs(network, rows), self.n_classes)
        picked = np.arange(len(rows)), self.y[rows]
        fits = [log_softmax(t * logits, axis=1)[picked].sum() for t in _TEMPERATURES]
        for weights in (network.coefs[-1], network.intercepts[-1]):
            weights *= _TEMPERATURES[np.argmax(fits)]

    def _score(self, layers: list[Floats]) -> tuple[Network, Array]:
        network = to_network(layers, self.prior.scaling, self.X.shape[1])
        outputs = self._outputs(network, self.rows)
        return network, choose_classes(outputs, self.n_classes) != self.y[self.rows]

    def _outputs(self, network: Network, rows: Indices) -> Floats:
        parts = blocks(len(rows), self.X.shape[1])
        return np.vstack([network.scores(self.X[rows[part]]) for part in parts])


def fit_network(
    X: Matrix,
    y: Indices,
    split: Split,
    settings: Settings,
    prior_fraction: float,
    lam: float | None,
    delta: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit and certify. The prior has a stream that ignores ``lam``."""
    prior_rng, training_rng, gibbs_rng, draw_rng = rng.spawn(4)
    rows, is_learnt = split.counted, prior_fraction > 0
    if is_learnt:
        prior = learn_prior(X, y, split, settings, prior_rng)
        n_epochs = math.ceil(settings.n_epochs * (1 - prior_fraction))
        settings = settings._replace(n_epochs=n_epochs, learning_rate=None)
    else:
        prior = data_free_prior(X, rows, settings, prior_rng)
    counted = CountedRows(X, y, rows, settings.n_classes, prior, delta)

    inputs = training_inputs(X, rows, prior.scaling)
    descent = BoundDescent(inputs, y[rows], prior, settings, lam, delta, training_rng)
    descent.train(settings.n_epochs, not is_learnt, settings.verbose)
    posterior, kl = descent.posterior(), descent.kl()
    gibbs = counted.certify_gaussian(posterior, kl, gibbs_rng)

    n_stages = min(settings.n_epochs // 2, int(kl))  # a stage can save only some nats
    drawn = draw_in_stages(descent, n_stages, settings.verbose, draw_rng)
    network, evidence = counted.certify_draw(*drawn)
    if is_learnt:
        network, evidence = _draw_or_centre(network, evidence, counted, lam)
    else:
        counted.calibrate(network)

    evidence = replace(evidence, gibbs_certificate=gibbs)
    if np.unique(y[split.prior] if is_learnt else y).size < 2:
        evidence = _one_class_evidence(delta)
    return Fit(network, evidence, posterior, descent.lam, np.array(descent.curve))


def _draw_or_centre(
    draw: Network, evidence: Evidence, counted: CountedRows, lam: float | None
) -> tuple[Network, Evidence]:
    """The shares of ``delta`` ignore ``lam``, so that tuning it stays free."""
    evidence = evidence.paying(_CHOICE, 1 / _DRAW_SHARE)
    if lam is None:
        centre, held_out = counted.certify_centre()
        held_out = held_out.paying(_CHOICE, 1 / (1 - _DRAW_SHARE))
        if held_out.certificate.bound <= evidence.certificate.bound:
            return centre, held_out
    return draw, evidence


def _one_class_evidence(delta: float) -> Evidence:
    reason = "The network was trained on fewer than two classes. Fit on more rows."
    return Evidence(
        certify_nothing(delta, reason),
        gibbs_certificate=certify_nothing(delta, reason, predictor="gibbs"),
    )
