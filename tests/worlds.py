"""Distributions with an exactly known true risk, for coverage tests.

A world has finitely many feature rows, each with its own law of the target. So the risk
of any predictor is a finite sum, and one call of ``predict`` gives it.

Samples differ from those rows in the last digits of the last column. Otherwise a row
drawn twice would pass for a copy, and the raised bound could hide a false one. Only a
boundary through a row can tell, and it moves the risk by less than that row's mass.
"""

import numpy as np
from scipy.special import softmax
from scipy.stats import binom, norm, t

from skpacbayes.certificate import CostLoss


class ClassificationWorld:
    """Labels from a softmax of two features. ``signal=0`` is pure noise."""

    def __init__(
        self, n_features=5, n_classes=2, signal=2.0, rarity=0.0, tails=None, size=2000
    ):
        rng = np.random.default_rng(12345)
        shape = (size, n_features)
        self.X = rng.standard_t(tails, shape) if tails else rng.standard_normal(shape)
        angles = 2 * np.pi * np.arange(n_classes) / n_classes + 0.4
        directions = np.stack([np.cos(angles), np.sin(angles)])[:n_features]
        scores = signal / 2 * self.X[:, :2] @ directions
        scores[:, -1] -= rarity
        self.probabilities = softmax(scores, axis=1)

    def sample(self, n, seed):
        rng = np.random.default_rng([seed, 1])
        rows = rng.integers(len(self.X), size=n)
        below = self.probabilities[rows].cumsum(axis=1)[:, :-1] < rng.random((n, 1))
        return _distinct(self.X[rows], rng), below.sum(axis=1)

    def risk(self, predictions, loss=None, label=None):
        """The mean risk of predictions for ``X``, of shape ([n_draws,] size)."""
        predictions = np.atleast_2d(predictions).astype(int)
        if label is not None:
            weights = self.probabilities[:, label]
            return np.average((predictions != label).mean(axis=0), weights=weights)
        n_classes = self.probabilities.shape[1]
        costs = loss.costs if isinstance(loss, CostLoss) else 1 - np.eye(n_classes)
        expected = self.probabilities @ np.array(costs)
        return expected[np.arange(len(self.X)), predictions].mean()


class RegressionWorld:
    """A linear function of three features, plus one of 41 equally likely noises."""

    def __init__(self, n_features=10, signal=1.0, tails=None, size=2000):
        rng = np.random.default_rng(12345)
        self.X = rng.standard_normal((size, n_features))
        self.mean = signal * self.X[:, :3].sum(axis=1)
        self.noises = (t(tails) if tails else norm).ppf((np.arange(41) + 0.5) / 41)

    def sample(self, n, seed):
        rng = np.random.default_rng([seed, 1])
        rows = rng.integers(len(self.X), size=n)
        y = self.mean[rows] + rng.choice(self.noises, n)
        return _distinct(self.X[rows], rng), y

    def risk(self, predictions, loss):
        return loss(self.mean + self.noises[:, None], predictions).mean()


def _distinct(X, rng):
    X[:, -1] *= 1 + 1e-9 * rng.uniform(-1, 1, len(X))
    return X


def is_false(certificate, model, world):
    """Whether a certificate of ``model.predict`` is issued, and below the true risk."""
    if not certificate.valid:
        return False
    return world.risk(model.predict(world.X), certificate.loss) > certificate.bound


def unpaid_bound(certificate):
    """The broken twin of any bound: what its rows give, with nothing paid for."""
    terms = certificate.breakdown()
    return sum(
        terms[name] for name in terms.keys() - {"complexity", "choices paid for"}
    )


def allowed_violations(n_runs, delta):
    """The count that a true guarantee exceeds once in a thousand simulations."""
    return binom.ppf(0.999, n_runs, delta)
