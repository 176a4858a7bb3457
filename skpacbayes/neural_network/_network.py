"""ReLU networks in float64: the one that ``predict`` runs, and a Gaussian over them.

A layer is one matrix, with the biases as its last row. Two classes share one output.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.scaling import Scaling, no_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix


class Network(NamedTuple):
    """Weights for the raw features, laid out as in ``MLPClassifier``."""

    coefs_: list[Floats]
    intercepts_: list[Floats]

    def scores(self, X: Matrix) -> Floats:
        """Return the outputs, of shape (n_rows, n_outputs)."""
        first, *later = zip(self.coefs_, self.intercepts_, strict=True)
        scores = np.empty((X.shape[0], self.intercepts_[-1].size))
        for block in row_blocks(X.shape[0], max(map(len, self.intercepts_))):
            values = X[block] @ first[0]
            values += first[1]
            for coef, intercept in later:
                values = np.maximum(values, 0.0, out=values) @ coef
                values += intercept
            scores[block] = values
        return scores


def to_network(layers: list[Floats], scaling: Scaling, n_features: int) -> Network:
    """Fold the scaling of the features into the first layer."""
    coef, intercept = scaling.to_user_units(layers[0][:-1].T, layers[0][-1], n_features)
    return Network(
        [np.ascontiguousarray(coef.T), *(layer[:-1].copy() for layer in layers[1:])],
        [intercept, *(layer[-1].copy() for layer in layers[1:])],
    )


def choose_classes(scores: Floats, n_classes: int) -> Indices:
    """Return the index of each row's predicted class."""
    if n_classes == 2:
        return (scores[:, 0] > 0).astype(np.intp)
    return scores.argmax(axis=1)


def layer_shapes(
    n_inputs: int, widths: tuple[int, ...], n_classes: int
) -> list[tuple[int, int]]:
    """Return the shape of each layer's matrix."""
    sizes = [n_inputs, *widths, 1 if n_classes == 2 else n_classes]
    return [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(sizes)]


def as_layers(flat: Array, shapes: list[tuple[int, int]]) -> list[Array]:
    """Return views of a flat array, one for each layer."""
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    parts = np.split(flat, ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def with_ones(values: Array) -> Array:
    """Append the constant input that the biases multiply."""
    return np.hstack([values, np.ones((len(values), 1), values.dtype)])


class GaussianNetwork(NamedTuple):
    """Independent normal weights, but for the first layer, which is rotated.

    There ``deviations[0]`` is along the orthonormal columns of ``basis``, and every
    direction orthogonal to them keeps the prior's spread, ``tail_deviation``.
    """

    scaling: Scaling
    basis: Floats
    means: list[Floats]
    deviations: list[Floats]
    tail_deviation: float

    def draw(self, rng: Generator) -> list[Floats]:
        """Return the layers of one network."""
        noises = [size * rng.standard_normal(size.shape) for size in self.deviations]
        tail = draw_tail(self.basis, noises[0].shape[1], rng)
        noises[0] = self.basis @ noises[0] + self.tail_deviation * tail
        return [mean + noise for mean, noise in zip(self.means, noises, strict=True)]

    def draw_scores(self, X: Matrix, rng: Generator) -> Floats:
        """Return the outputs of one fresh network.

        It reads scaled features, as ``draw_classes`` does. Folding a huge offset into
        the biases would round it into another network, which has no certificate.
        """
        n_inputs = self.scaling.columns.size
        network = to_network(self.draw(rng), no_scaling(n_inputs), n_inputs)
        parts = row_blocks(*X.shape)
        return np.vstack([network.scores(self.scaling.transform(X[p])) for p in parts])

    def draw_classes(
        self, X: Matrix, rows: Indices, n_classes: int, n_passes: int, rng: Generator
    ) -> Array:
        """Show each row to ``n_passes`` fresh networks of its own; -1 is overflow.

        Given a layer's inputs, its pre-activations are independent and normal. So
        drawing them (local reparameterisation) has exactly the law of drawing all the
        weights anew for each row.
        """
        classes = np.empty((n_passes, len(rows)), np.min_scalar_type(-n_classes - 1))
        widest = max(X.shape[1], *(mean.shape[1] for mean in self.means))
        with np.errstate(over="ignore", invalid="ignore"):
            for block in row_blocks(len(rows), widest):
                inputs = with_ones(self.scaling.transform(X[rows[block]]))
                coordinates, tails = project(inputs, self.basis)
                variances = coordinates**2 @ self.deviations[0] ** 2
                variances += self.tail_deviation**2 * tails
                first = inputs @ self.means[0], np.sqrt(variances)
                for drawn in classes[:, block]:
                    scores = self._sample_scores(*first, rng)
                    drawn[:] = choose_classes(scores, n_classes)
                    drawn[~np.isfinite(scores).all(axis=1)] = -1
        return classes

    def _sample_scores(
        self, means: Floats, deviations: Floats, rng: Generator
    ) -> Floats:
        values = means + deviations * rng.standard_normal(means.shape)
        for mean, deviation in zip(self.means[1:], self.deviations[1:], strict=True):
            units = np.maximum(values, 0.0, out=values)
            values = units @ mean[:-1] + mean[-1]
            variances = np.square(units, out=units) @ deviation[:-1] ** 2
            variances += deviation[-1] ** 2
            values += np.sqrt(variances) * rng.standard_normal(values.shape)
        return values


def project(inputs: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Return each row's coordinates in the basis, and its tail's squared length."""
    coordinates = inputs @ basis
    if len(basis) == basis.shape[1]:
        return coordinates, np.zeros((len(inputs), 1))
    left = np.sum(inputs**2, axis=1) - np.sum(coordinates**2, axis=1)
    return coordinates, np.maximum(left, 0.0)[:, None]


def draw_tail(basis: Floats, n_units: int, rng: Generator) -> Floats:
    """Draw standard normal weights in the directions orthogonal to the basis."""
    noise = rng.standard_normal((len(basis), n_units))
    return noise - basis @ (basis.T @ noise)
