"""The smoothed error of a Gaussian over networks on a batch, and its gradient."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from skpacbayes._learners.network import kernels
from skpacbayes._learners.network.network import as_layers, blocks, with_ones
from skpacbayes._learners.network.posterior import project
from skpacbayes._learners.network.schedule import count_starts
from skpacbayes._utils.typing import Array, Floats, Indices

MOST_DIRECTIONS = 256  # beyond them, learning gains little and costs time


class Objective:
    """Holds the rows that count, and the moments of the weights, in float32.

    The first layer reads a row's leading principal coordinates: along them the weights
    are nearly independent under the ideal posterior. Before those comes one more input,
    the length of the rest of the row, whose weights carry the prior's noise.
    """

    def __init__(
        self,
        inputs: Array,
        y: Indices,
        centres: list[Floats],
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        self.inputs, self.y, self.batch_size = inputs, y, batch_size
        self.basis = _principal_directions(inputs, rng)
        self.coordinates = np.empty((len(y), 1 + self.basis.shape[1]), np.float32)
        for block in blocks(len(y), len(self.basis)):
            leading, tails = project(with_ones(inputs[block]).astype(float), self.basis)
            self.coordinates[block, 0], self.coordinates[block, 1:] = tails, leading
        self.offsets = np.zeros((len(y), centres[0].shape[1]), np.float32)
        self.add_first_layer(centres[0])

        self.shapes = [(self.coordinates.shape[1], centres[0].shape[1])]
        self.shapes += [centre.shape for centre in centres[1:]]
        size = sum(rows * columns for rows, columns in self.shapes)
        flat = np.zeros((4, size), np.float32)
        self.means, self.variances, self.by_mean, self.by_variance = flat
        self._layers = list(
            zip(*(as_layers(values, self.shapes) for values in flat), strict=True)
        )
        self._hidden = [
            tuple(np.ones((2, batch_size, fan_in), np.float32))
            for fan_in, _ in self.shapes[1:]
        ]
        self.n_starts = count_starts(len(y))
        widest = max(width for _, width in self.shapes)
        self.normals = rng.standard_normal(self.n_starts + widest, np.float32)

    def add_first_layer(self, layer: Floats) -> None:
        """Add fixed weights, which are then never multiplied again."""
        layer = layer.astype(np.float32)
        for block in blocks(len(self.y), max(layer.shape)):
            self.offsets[block] += self.inputs[block] @ layer[:-1] + layer[-1]

    def settle_tail(self, layer: Floats) -> None:
        """Replace the noise outside the basis by a draw of those weights."""
        self.add_first_layer(layer)
        self.coordinates[:, 0] = 0

    def fill_gradients(
        self, rows: Indices, starts: Indices, weights: Floats, tilt: float
    ) -> Floats:
        """Return the rows' chances of an error; see ``kernels.smoothed_errors``."""
        first = self.coordinates.take(rows, axis=0)
        inputs = [(first, first * first), *self._hidden]
        outputs = []
        for depth, (mean, variance, _, _) in enumerate(self._layers):
            moments = inputs[depth][0] @ mean, inputs[depth][1] @ variance
            outputs.append(moments)
            if depth == 0:
                np.add(moments[0], self.offsets.take(rows, axis=0), out=moments[0])
            if depth < len(self._hidden):
                units = self._hidden[depth]
                kernels.sample_units(*moments, self.normals, starts[depth], *units)
        chances = kernels.smoothed_errors(*outputs[-1], self.y[rows], weights, tilt)
        self._propagate_back(inputs, outputs)
        return chances

    def _propagate_back(
        self, inputs: list[tuple[Array, ...]], outputs: list[tuple[Array, Array]]
    ) -> None:
        for depth in reversed(range(len(self._layers))):
            mean, variance, by_mean, by_variance = self._layers[depth]
            (values, squares), (by_first, by_second) = inputs[depth], outputs[depth]
            np.dot(values.T, by_first, out=by_mean)
            np.dot(squares.T, by_second, out=by_variance)
            if depth:
                kernels.sample_units_backward(
                    np.dot(by_first, mean.T),
                    np.dot(by_second, variance.T),
                    values,
                    *outputs[depth - 1],
                )


def _principal_directions(inputs: Array, rng: np.random.Generator) -> Floats:
    """Return orthonormal columns. Rough ones only loosen the bound."""
    n_rows = min(max(2**23 // (inputs.shape[1] + 1), MOST_DIRECTIONS), 2**13)
    sample = with_ones(inputs[:n_rows]).astype(np.float64)
    directions = randomized_svd(
        sample,
        min(*sample.shape, MOST_DIRECTIONS),
        n_oversamples=0,
        n_iter=2 if min(sample.shape) > MOST_DIRECTIONS else 0,
        transpose=True,
        random_state=int(rng.integers(2**32)),
    )[2]
    return np.ascontiguousarray(directions.T)
