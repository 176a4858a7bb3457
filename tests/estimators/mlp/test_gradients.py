"""Both trainers' float32 gradients, against finite differences in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from scipy.stats import norm

from skpacbayes.certificate.objective import Objective
from skpacbayes.neural_network import _layer_kernels as kernels
from skpacbayes.neural_network._bound_descent import PosteriorTrainer
from skpacbayes.neural_network._network import as_layers, with_ones
from skpacbayes.neural_network._network_prior import data_free_prior, training_inputs
from skpacbayes.neural_network._training import (
    N_STARTS,
    DropoutNetwork,
    TrainingRows,
    TrainingSettings,
)

N_ROWS = 6
ROWS = np.arange(N_ROWS)
ARCHITECTURES = pytest.mark.parametrize("widths", [(), (5,), (4, 3)], ids=str)
CLASS_COUNTS = pytest.mark.parametrize("n_classes", [2, 3])
COSTS = np.array([0.5, 2.0, 0.0, 1.0, 0.25, 2.25])


def class_logits(scores, n_classes):
    return np.hstack([np.zeros_like(scores), scores]) if n_classes == 2 else scores


def settings_for(widths, n_classes):
    return TrainingSettings(widths, n_classes, 1, None, None, 0)


def finite_differences(function, point, step=1e-6):
    moves = step * np.eye(point.size)
    return np.array([function(point + m) - function(point - m) for m in moves]) / (
        2 * step
    )


def windows(table, starts, width):
    return table[starts[:, None] + np.arange(width)].astype(float)


@ARCHITECTURES
@CLASS_COUNTS
def test_gradient_of_the_prior_network(widths, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((N_ROWS, 4), np.float32), ROWS % n_classes
    network = DropoutNetwork(
        TrainingRows(X, y, COSTS), settings_for(widths, n_classes), rng
    )
    network.rates = [np.float32(0.25)] * len(network.layers)
    starts = rng.integers(N_STARTS, size=(len(network.layers), N_ROWS))
    targets = 0.99 * np.eye(n_classes)[y] + 0.01 / n_classes

    def loss(weights):
        values = X.astype(float)
        layers = as_layers(weights, [layer.shape for layer in network.layers])
        for layer, start in zip(layers, starts, strict=True):
            is_kept = windows(network.uniforms, start, values.shape[1]) >= 0.25
            scores = with_ones(values * is_kept / 0.75) @ layer
            values = np.maximum(scores, 0)
        logs = log_softmax(class_logits(scores, n_classes), axis=1)
        return -np.sum(COSTS[:, None] * targets * logs) / N_ROWS

    weights = network.weights.astype(float)
    network.fill_gradient(ROWS, starts)
    assert_allclose(network.gradient, finite_differences(loss, weights), atol=1e-6)


def wrong_chances(means, variances, y, n_classes):
    means, variances = (class_logits(each, n_classes) for each in (means, variances))
    gaps = means - means[ROWS, y, None]
    odds = np.exp(1.7 * gaps / np.sqrt(variances + variances[ROWS, y, None] + 1e-300))
    return 1 - 1 / odds.sum(axis=1)


@ARCHITECTURES
@CLASS_COUNTS
@pytest.mark.parametrize("tilt", [0.0, 0.7, 1.0])
def test_gradient_of_the_bound_objective(widths, n_classes, tilt):
    rng = np.random.default_rng(1)
    X, y = rng.standard_normal((N_ROWS, 8)), ROWS % n_classes
    settings = settings_for(widths, n_classes)
    prior = data_free_prior(X, ROWS, settings, rng)
    inputs = training_inputs(X, ROWS, prior.scaling)
    rows = TrainingRows(inputs, y, COSTS)
    trainer = PosteriorTrainer(rows, prior, settings, Objective(N_ROWS, 0.05), rng)
    trainer.shifts[:] = rng.standard_normal(trainer.shifts.size)
    trainer.scales[:] = rng.uniform(0.3, 1.2, trainer.scales.size)
    risk, weights = trainer.risk, rng.uniform(1, 5, N_ROWS)
    starts = rng.integers(N_STARTS, size=(len(widths), N_ROWS))

    def loss_plus_kl(point):
        shifts, log_scales = np.split(point, 2)
        values = with_ones(inputs.astype(float))
        layers = zip(
            trainer.layers_at(shifts),
            prior.spreads,
            as_layers(np.exp(log_scales), risk.shapes),
            strict=True,
        )
        for depth, (layer, spread, scales) in enumerate(layers):
            rotated = values if depth else values @ risk.basis
            means, variances = values @ layer, rotated**2 @ (spread * scales) ** 2
            if depth < len(widths):
                noise = windows(risk.normals, starts[depth], layer.shape[1])
                values = with_ones(np.maximum(means + np.sqrt(variances) * noise, 0))
        chances = wrong_chances(means, variances, y, n_classes)
        losses = -np.log1p(-tilt * chances) / tilt if tilt else chances
        kl = np.sum(shifts**2 + np.exp(2 * log_scales) - 1 - 2 * log_scales) / 2
        return weights @ losses + kl

    trainer.fill_moments()
    risk.fill_gradients(ROWS, starts, weights, tilt)
    point = np.concatenate([trainer.shifts, np.log(trainer.scales)], dtype=float)
    by_shift, by_log_scale = np.split(finite_differences(loss_plus_kl, point), 2)
    # At a rate of 1, Adam's running squares are those of the slopes that it was given.
    state = trainer.shifts.copy(), trainer.scales.copy(), trainer.spreads
    moments = np.zeros((3, by_shift.size), np.float32)
    kernels.posterior_step(
        *state, risk.by_mean, risk.by_variance, moments, *np.float32([0.1, 1])
    )
    moves = [state[0] - trainer.shifts, state[1] - trainer.scales]
    assert_allclose(
        -np.sign(moves) * np.sqrt(moments[1:]),
        [by_shift * trainer.scales, by_log_scale],
        rtol=1e-4,
        atol=1e-4,
    )


def test_smoothed_error_is_near_the_exact_one_for_two_classes():
    means = np.linspace(-8, 8, 41, dtype=np.float32)[:, None].copy()
    exact = norm.cdf(-means[:, 0] / 2)
    chances = kernels.smoothed_errors(
        means, np.full_like(means, 4), np.ones(41, np.intp), np.ones(41), 0.0
    )
    assert_allclose(chances, exact, atol=0.01)
