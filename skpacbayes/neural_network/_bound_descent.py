"""Train a Gaussian over networks by descent on its bound."""

import math

import numpy as np
from sklearn.utils.extmath import randomized_svd

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate.objective import Objective
from skpacbayes.divergences import kl_from_standard_normal
from skpacbayes.neural_network import _layer_kernels as kernels
from skpacbayes.neural_network import _network as networks
from skpacbayes.neural_network import _training as training
from skpacbayes.neural_network._network import as_layers, project, with_ones
from skpacbayes.neural_network._network_prior import NetworkPrior

MOST_DIRECTIONS = 256  # beyond them, learning gains little and costs time
# The most numbers and rows that they are estimated from; rough ones do nearly as well.
_SVD_SIZE, _SVD_ROWS = 2**23, 2**13
# The range of lam / n under "auto". A noisy early epoch could otherwise set a lam at
# which the posterior collapses to the prior, or ignores it.
_AUTOMATIC_RATES = 0.05, 3.0
_LARGEST_RATE = 1e6  # keeps squared gradients within float32
_DIVERGED_KL = 20.0  # wasted nats per weight, which only a runaway step spends
# The error rate gives no gradient where a network is surely wrong or all noise. So an
# untrained one starts at this scale, and has one epoch in so many of the cross-entropy.
_FIRST_SCALE, _EPOCHS_PER_WARM_UP = 0.3, 10
# Importance sampling: a row is seen with this least chance, which caps its weight, plus
# so many times its chance of an error. An epoch keeps some batches, however easy.
_LEAST_CHANCE, _CHANCE_PER_ERROR, _FEWEST_BATCHES = 0.1, 10, 8


class SmoothedRisk:
    """The smoothed error rate on a batch, and its gradient by the weights' moments.

    The first layer reads a row's leading principal coordinates: along them the weights
    are nearly independent under the ideal posterior. The rest of the row, its tail,
    meets weights that keep the prior's noise.
    """

    def __init__(
        self,
        inputs: Array,
        y: Indices,
        prior: NetworkPrior,
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        self.inputs, self.y, self.batch_size = inputs, y, batch_size
        self.basis = _principal_directions(inputs, rng)
        self.coordinates = np.empty((len(y), self.basis.shape[1]), np.float32)
        self.tail_variances = np.empty((len(y), 1), np.float32)
        for block in row_blocks(len(y), len(self.basis)):
            rows = with_ones(inputs[block]).astype(float)
            self.coordinates[block], tails = project(rows, self.basis)
            self.tail_variances[block] = prior.spreads[0] ** 2 * tails
        first, *later = prior.centres
        self.offsets = np.zeros((len(y), first.shape[1]), np.float32)
        self.add_first_layer(first)

        self.shapes = [(self.basis.shape[1], first.shape[1]), *map(np.shape, later)]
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
        widest = max(width for _, width in self.shapes)
        self.normals = rng.standard_normal(training.N_STARTS + widest, np.float32)

    def add_first_layer(self, layer: Floats) -> None:
        """Add fixed weights, which are then never multiplied again."""
        layer = layer.astype(np.float32)
        for block in row_blocks(len(self.y), max(layer.shape)):
            self.offsets[block] += self.inputs[block] @ layer[:-1] + layer[-1]

    def fill_gradients(
        self, rows: Indices, starts: Indices, weights: Floats, tilt: float
    ) -> Floats:
        """Return the rows' chances of an error; see ``kernels.smoothed_errors``."""
        first = self.coordinates.take(rows, axis=0)
        inputs = [(first, first * first), *self._hidden]
        outputs = []
        for depth, (mean, variance, _, _) in enumerate(self._layers):
            moments = [inputs[depth][0] @ mean, inputs[depth][1] @ variance]
            outputs.append(moments)
            if depth == 0:
                moments[0] += self.offsets.take(rows, axis=0)
                moments[1] += self.tail_variances.take(rows, axis=0)
            if depth < len(self._hidden):
                units = self._hidden[depth]
                kernels.sample_units(*moments, self.normals, starts[depth], *units)
        chances = kernels.smoothed_errors(*outputs[-1], self.y[rows], weights, tilt)
        for depth in reversed(range(len(self._layers))):
            mean, variance, by_mean, by_variance = self._layers[depth]
            (values, squares), (by_first, by_second) = inputs[depth], outputs[depth]
            np.dot(values.T, by_first, out=by_mean)
            np.dot(squares.T, by_second, out=by_variance)
            if depth:
                by_inputs = by_first.dot(mean.T), by_second.dot(variance.T)
                kernels.sample_units_backward(*by_inputs, values, *outputs[depth - 1])
        return chances


def _principal_directions(inputs: Array, rng: np.random.Generator) -> Floats:
    """Return orthonormal columns. Rough ones only loosen the bound."""
    n_rows = min(max(_SVD_SIZE // (inputs.shape[1] + 1), MOST_DIRECTIONS), _SVD_ROWS)
    sample = with_ones(inputs[:n_rows]).astype(np.float64)
    directions = randomized_svd(
        sample,
        min(*sample.shape, MOST_DIRECTIONS),
        n_oversamples=0,
        n_iter=2,
        transpose=True,
        random_state=int(rng.integers(2**32)),
    )[2]
    return np.ascontiguousarray(directions.T)


class PosteriorTrainer:
    """Minimises ``lam * risk + KL``; without a given ``lam``, the bound sets it.

    A weight is ``centre + spread * (shift + scale * noise)``, and the prior has shift 0
    and scale 1.
    """

    def __init__(
        self,
        rows: training.TrainingRows,
        prior: NetworkPrior,
        settings: training.TrainingSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.prior, self.rng, self.objective = prior, rng, objective
        inputs, y, self._costs = rows
        self.lam = float(len(y)) if objective.lam is None else objective.lam
        batch_size = settings.rows_per_batch(*inputs.shape)
        self.risk = SmoothedRisk(inputs, y, prior, batch_size, rng)
        sizes = list(map(math.prod, self.risk.shapes))
        self.spreads = np.repeat(prior.spreads, sizes).astype(np.float32)
        centres = [np.zeros(sizes[0]), *map(np.ravel, prior.centres[1:])]
        self.centres = np.concatenate(centres, dtype=np.float32)
        self.shifts = np.zeros_like(self.centres)
        self.scales = np.ones_like(self.centres)

        # The more batches an epoch has, the noisier the gradient of each. The cap
        # keeps a step within the posterior's own standard deviation.
        self.step = min(0.6, 3 * math.sqrt(batch_size / len(y)))
        if settings.learning_rate:  # these steps are in standard deviations
            self.step = 100 * settings.learning_rate
        self.nats_spent = prior.code_length
        self.history: list[tuple[float, float]] = []  # risk and complexity, by epoch
        self._moments = np.zeros((3, self.shifts.size), np.float32)
        self._n_steps = 0
        self._row_errors = np.ones(len(y))

    def kl(self) -> float:
        """Return the divergence from the prior, in float64."""
        logs = 2 * np.log(self.scales, dtype=np.float64)
        return float(kl_from_standard_normal(self.shifts.astype(np.float64), logs))

    def posterior(self) -> networks.GaussianNetwork:
        """Return the Gaussian whose divergence ``kl`` gives."""
        spreads = self.prior.spreads
        scales = as_layers(self.scales.astype(np.float64), self.risk.shapes)
        deviations = [a * b for a, b in zip(spreads, scales, strict=True)]
        means, basis = self.layers_at(self.shifts), self.risk.basis
        return networks.GaussianNetwork(
            self.prior.scaling, basis, means, deviations, spreads[0]
        )

    def layers_at(self, shifts: Array) -> list[Floats]:
        """Return the network that lies ``shifts`` spreads from the prior's centre."""
        moves = as_layers(shifts.astype(np.float64), self.risk.shapes)
        moves[0] = self.risk.basis @ moves[0]
        layers = zip(self.prior.centres, self.prior.spreads, moves, strict=True)
        return [centre + spread * move for centre, spread, move in layers]

    def train(self, n_epochs: int, from_scratch: bool, verbose: bool | int) -> None:
        """Minimise the bound of the Gaussian."""
        if from_scratch:
            self.scales[:] = _FIRST_SCALE
        for epoch in progress(range(n_epochs), "posterior", verbose):
            is_early = from_scratch and epoch < n_epochs // _EPOCHS_PER_WARM_UP
            self.run_epoch(self.step, epoch, n_epochs, tilt=float(is_early))

    def run_epoch(self, step: float, epoch: int, n_epochs: int, tilt: float) -> None:
        """Pass over the rows once, and record the estimated terms of the bound."""
        n_rows = len(self._row_errors)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            risk, kl = self._descend(step, epoch, n_epochs, tilt), self.kl()
        # The prior's own objective is at most lam, so a larger KL buys nothing.
        useful_kl = max(self.lam, _AUTOMATIC_RATES[1] * n_rows)
        if not (kl < useful_kl + _DIVERGED_KL * self.shifts.size and risk < math.inf):
            training.raise_diverged()
        # At either end, the slope of the bound says nothing about lam.
        risk = min(max(risk, 0.1 / n_rows), 0.99)
        self.history.append((risk, self.nats_spent + kl))
        if self.objective.lam is None:
            rate = self.objective.tangent(*self.history[-1]).lam / n_rows
            self.lam = n_rows * float(np.clip(rate, *_AUTOMATIC_RATES))

    def _descend(self, step: float, epoch: int, n_epochs: int, tilt: float) -> float:
        risk, n_rows = self.risk, len(self._row_errors)
        rows, weights = self._pick_rows()
        batches = training.cut_into_batches(rows, risk.batch_size)
        steps = training.falling_steps(step, epoch, n_epochs, len(batches))
        rates = kernels.square_rates(self._n_steps, len(batches))
        shape = len(batches), len(risk.shapes) - 1, risk.batch_size
        starts = self.rng.integers(training.N_STARTS, size=shape)
        weights = weights[batches]
        costs = weights * self._costs[batches]  # the bound itself has no costs
        gain = min(self.lam / n_rows, _LARGEST_RATE) * len(rows) / risk.batch_size
        gain *= 1 - tilt / 2  # a tilt raises the cost of a sure error above 1
        gradients = risk.by_mean, risk.by_variance
        state = self.shifts, self.scales, self.spreads, *gradients, self._moments
        chances = np.empty(batches.shape)
        for i, batch in enumerate(batches):
            self.fill_moments()
            chances[i] = risk.fill_gradients(batch, starts[i], gain * costs[i], tilt)
            kernels.posterior_step(*state, steps[i], rates[i])
        self._n_steps += len(batches)
        self._row_errors[batches] = (self._row_errors[batches] + chances) / 2
        return float(np.average(chances, weights=weights))

    def _pick_rows(self) -> tuple[Indices, Floats]:
        """Skip most rows that are surely right, and weigh the rest to stay unbiased."""
        n_rows = len(self._row_errors)
        least = max(_LEAST_CHANCE, _FEWEST_BATCHES * self.risk.batch_size / n_rows)
        chances = least + _CHANCE_PER_ERROR * self._row_errors
        chances = np.minimum(chances * np.maximum(self._costs, 1.0), 1.0)
        rows = np.flatnonzero(self.rng.random(n_rows) < chances)
        return self.rng.permutation(rows), 1 / chances

    def fill_moments(self) -> None:
        """Hand the risk the weights' present means and variances."""
        np.add(self.centres, self.spreads * self.shifts, out=self.risk.means)
        np.square(self.spreads * self.scales, out=self.risk.variances)
