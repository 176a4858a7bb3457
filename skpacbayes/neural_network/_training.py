"""Minibatch training, and by it the ordinary network at a learnt prior's centre.

The posterior's training shares the batches, the falling steps and the noise tables.
"""

import math
from typing import NamedTuple, NoReturn

import numpy as np

from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.neural_network import _layer_kernels as kernels
from skpacbayes.neural_network._network import as_layers, layer_shapes

# Smaller batches leave BLAS idle, and larger ones take too few steps.
_BATCH_SIZES = 32, 256
_BATCHES_PER_EPOCH = 8  # so that a hundred epochs on few rows still converge
# A step touches every weight, so wide inputs need more rows to be worth it.
_INPUTS_PER_BATCH_ROW = 16
# The largest rate, and the width up to which there is none. Wide inputs, such as
# pixels, are more redundant than hidden units.
_INPUT_DROPOUT = 0.45, 32
_HIDDEN_DROPOUT = 0.2, 128
_NO_FLOOR, _RELU = np.float32(-np.inf), np.float32(0)  # of the inputs, and of units
N_STARTS = 2**15  # the windows that a noise table offers: many, but within the cache
_DIVERGED = 1e3  # a sound fit keeps its weights to single digits


class TrainingRows(NamedTuple):
    """Scaled features in float32, classes, and costs that have a mean of 1."""

    inputs: Array
    y: Indices
    costs: Floats


class TrainingSettings(NamedTuple):
    """The user's choices, with None for an automatic one."""

    widths: tuple[int, ...]
    n_classes: int
    n_epochs: int
    batch_size: int | None
    learning_rate: float | None
    verbose: bool | int

    def rows_per_batch(self, n_rows: int, n_inputs: int) -> int:
        """Few rows get small batches, for many steps, unless a step is costly."""
        wanted = max(n_rows // _BATCHES_PER_EPOCH, n_inputs // _INPUTS_PER_BATCH_ROW)
        largest = self.batch_size or int(np.clip(wanted, *_BATCH_SIZES))
        return math.ceil(n_rows / max(math.ceil(n_rows / largest), 1))


def cut_into_batches(rows: Indices, batch_size: int) -> Indices:
    """Return a row of ``batch_size`` indices for each batch; the last wraps round."""
    return np.resize(rows, (-(-len(rows) // batch_size), batch_size))


def falling_steps(step: float, epoch: int, n_epochs: int, n_batches: int) -> Array:
    """Return an epoch's part of a fall from ``step`` to 0, which averages out noise."""
    done = (epoch + np.arange(n_batches) / n_batches) / n_epochs
    # Beyond float32, a step is as divergent as any other huge one.
    return (min(step, 1e30) * (1 - done)).astype(np.float32)


def raise_diverged() -> NoReturn:
    """Stop a fit whose weights have run away."""
    raise ValueError(
        "Training diverged, so there is no model and no certificate. "
        "Lower learning_rate_init."
    )


class DropoutNetwork:
    """A float32 network, and the gradient of its cross-entropy on a batch."""

    def __init__(
        self, rows: TrainingRows, settings: TrainingSettings, rng: np.random.Generator
    ) -> None:
        self.inputs, self.y, self.costs = rows
        shapes = layer_shapes(rows.inputs.shape[1], settings.widths, settings.n_classes)
        size = sum(map(math.prod, shapes))
        self.weights = rng.standard_normal(size, np.float32)
        self.gradient = np.empty_like(self.weights)
        self.layers = as_layers(self.weights, shapes)
        self.layer_gradients = as_layers(self.gradient, shapes)
        for layer in self.layers:
            layer /= math.sqrt(len(layer))
        fan_ins = [len(layer) - 1 for layer in self.layers]
        self.rates = [_dropout_rate(fan_ins[0], *_INPUT_DROPOUT)]
        self.rates += [_dropout_rate(width, *_HIDDEN_DROPOUT) for width in fan_ins[1:]]
        self.uniforms = rng.random(N_STARTS + max(fan_ins), np.float32)
        self.batch = np.arange(settings.rows_per_batch(*rows.inputs.shape))
        self.activations = [
            np.ones((self.batch.size, fan_in + 1), np.float32) for fan_in in fan_ins
        ]

    def fill_gradient(self, rows: Indices, starts: Indices) -> None:
        """Differentiate the batch's loss, under the dropout that ``starts`` selects."""
        values, picked, floor = self.inputs, rows, _NO_FLOOR
        for depth, kept in enumerate(self.activations):
            start, rate = starts[depth], self.rates[depth]
            kernels.drop_out(values, picked, floor, self.uniforms, start, rate, kept)
            values, picked, floor = kept.dot(self.layers[depth]), self.batch, _RELU
        kernels.cross_entropy_gradient(values, self.y[rows], self.costs[rows])
        for depth, kept in reversed(list(enumerate(self.activations))):
            kept.T.dot(values, self.layer_gradients[depth])
            if depth:
                values = values.dot(self.layers[depth][:-1].T)
                kernels.drop_out_backward(values, kept, self.rates[depth])


@np.errstate(over="ignore", invalid="ignore")
def train_network(
    rows: TrainingRows,
    lam: float,
    dropout_share: float,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> list[Floats]:
    """Minimise ``lam * cross-entropy + |weights|^2 / 2`` by Adam, with dropout.

    The inputs have ``dropout_share`` times their usual rate of dropout.
    """
    network = DropoutNetwork(rows, settings, rng)
    network.rates[0] *= np.float32(dropout_share)
    n_rows, batch_size = len(rows.y), network.batch.size
    # Adam moves every weight by about one step, and a unit feels the sum of the moves.
    step = settings.learning_rate or min(0.03, 2.5 / max(map(len, network.layers)))
    decay = np.float32(1 / max(lam, 1e-6))  # keeps squared gradients within float32
    moments = np.zeros((2, network.weights.size), np.float32)
    state = network.weights, network.gradient, moments
    n_epochs = settings.n_epochs if n_rows else 0
    for epoch in progress(range(n_epochs), "prior", settings.verbose):
        batches = cut_into_batches(rng.permutation(n_rows), batch_size)
        steps = falling_steps(step, epoch, n_epochs, len(batches))
        shape = len(batches), len(network.layers), batch_size
        starts = rng.integers(N_STARTS, size=shape)
        rates = kernels.square_rates(epoch * len(batches), len(batches))
        for batch, start, size, rate in zip(batches, starts, steps, rates, strict=True):
            network.fill_gradient(batch, start)
            kernels.adam_step(*state, size, decay, rate)
        if not np.abs(network.weights).max() < _DIVERGED:
            raise_diverged()
    return [layer.astype(np.float64) for layer in network.layers]


def _dropout_rate(fan_in: int, largest: float, narrow: int) -> np.float32:
    """Only a wide layer is redundant enough: the rate is ``largest`` from 1024 on."""
    share = math.log(max(fan_in / narrow, 1), 1024 / narrow)
    return np.float32(largest * min(share, 1))
