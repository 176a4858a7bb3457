"""The float64 ReLU network that ``predict`` runs and the certificate covers.

A layer is one matrix, with the biases as its last row. Two classes share one output.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from skpacbayes._learners.scaling import Scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

_BLOCK_SIZE = 2**18  # entries of the widest activations that are held at once


class Network(NamedTuple):
    """Weights for the raw features, laid out as in ``MLPClassifier``."""

    coefs: list[Floats]
    intercepts: list[Floats]

    def scores(self, X: Matrix) -> Floats:
        """Return the outputs, of shape (n_rows, n_outputs)."""
        scores = np.empty((X.shape[0], self.intercepts[-1].size))
        for block in blocks(X.shape[0], max(map(len, self.intercepts))):
            values = X[block] @ self.coefs[0]
            values += self.intercepts[0]
            for coef, intercept in zip(
                self.coefs[1:], self.intercepts[1:], strict=True
            ):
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


def class_logits(scores: Floats, n_classes: int) -> Floats:
    """Return one column for each class."""
    return np.hstack([np.zeros_like(scores), scores]) if n_classes == 2 else scores


def class_probabilities(scores: Floats, n_classes: int) -> Floats:
    """Return the softmax of ``class_logits``."""
    if n_classes == 2:
        return expit(scores * (-1.0, 1.0))
    return softmax(scores, axis=1)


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


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into blocks that keep the memory small and Ctrl-C quick."""
    step = max(1, _BLOCK_SIZE // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))
