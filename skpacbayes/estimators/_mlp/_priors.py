"""Gaussian priors over the weights: learnt on rows of their own, or data-free."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaln

from skpacbayes._typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._splits import Split
from skpacbayes.estimators._mlp._descent import train_network
from skpacbayes.estimators._mlp._network import blocks, layer_shapes
from skpacbayes.estimators._mlp._schedule import Settings
from skpacbayes.estimators._scaling import Scaling, fit_scaling

_CENTRE_SIZE = 0.5  # of the initial weights, in units of the prior's spread
# Keeps an outlier's square within float32. Only training sees the clipped value.
_LARGEST_INPUT = 1e6
_COLUMN_STEP = 3  # a column's own unit is the shared one times a power of 2**3


class Prior(NamedTuple):
    """Independent normal weights, with one standard deviation for each layer.

    It is a member, of mass ``exp(-code_length)``, of a mixture fixed beforehand.
    """

    scaling: Scaling
    centres: list[Floats]
    spreads: list[float]
    code_length: float


def learn_prior(
    X: Matrix, y: Indices, split: Split, settings: Settings, rng: np.random.Generator
) -> Prior:
    """Centre the prior on a network that is trained on the prior rows alone."""
    scaling = fit_scaling(X, split.prior)
    # The standard deviation alone would blow up a rarely lit pixel, and the range alone
    # would flatten a column with outliers.
    blend = np.sqrt(scaling.scale) * np.sqrt(scaling.span) / 2
    scaling = scaling._replace(scale=blend)
    inputs = training_inputs(X, split.prior, scaling)
    centres = train_network(inputs, y[split.prior], settings, rng)
    # The more rows are left, the further the posterior will want to move.
    share = min(0.15 * math.sqrt(len(split.counted) / max(len(inputs), 1)), 1.0)
    spreads = [share * math.sqrt(np.mean(centre**2)) for centre in centres]
    return Prior(scaling, centres, spreads, 0.0)


def data_free_prior(
    X: Matrix, rows: Indices, settings: Settings, rng: np.random.Generator
) -> Prior:
    """Centre the prior on random initial weights, at the scale that suits ``X``."""
    scaling, code_length = choose_units(X, rows)
    shapes = layer_shapes(X.shape[1], settings.widths, settings.n_classes)
    spreads = [math.sqrt(2 / fan_in) for fan_in, _ in shapes]
    centres = [
        _CENTRE_SIZE * spread * rng.standard_normal(shape)
        for spread, shape in zip(spreads, shapes, strict=True)
    ]
    return Prior(scaling, centres, spreads, code_length)


def training_inputs(X: Matrix, rows: Indices, scaling: Scaling) -> Array:
    """Return the scaled features of some rows, in float32."""
    inputs = np.empty((len(rows), scaling.columns.size), np.float32)
    for block in blocks(len(rows), X.shape[1]):
        with np.errstate(over="ignore"):
            scaled = scaling.transform(X[rows[block]])
        np.clip(scaled, -_LARGEST_INPUT, _LARGEST_INPUT, out=inputs[block])
    return inputs


def choose_units(X: Matrix, rows: Indices) -> tuple[Scaling, float]:
    """Pick units and origins from a countable grid, and return their price in nats.

    Every departure from one shared unit and the origin 0 costs, so a column gets one
    only where it is far out of line.
    """
    sample = X[rows[: max(256, 2**21 // X.shape[1])]]
    means, sizes, is_far, is_rare = _describe_columns(
        sample.toarray() if sparse.issparse(sample) else sample
    )
    seen = sizes > 0
    exponents = np.log2(sizes, where=seen, out=np.zeros_like(sizes))
    shared = round(float(np.median(exponents[seen]))) if seen.any() else 0
    steps = np.trunc((exponents - shared) / _COLUMN_STEP)
    steps[is_rare & (steps < 0) | ~seen] = 0
    units = np.exp2(shared + _COLUMN_STEP * steps)
    origins = np.where(is_far, np.round(means / units), 0.0)
    scaling = Scaling(np.arange(X.shape[1]), origins * units, units, units)
    price = sum(map(integers_code_length, (np.array([shared]), steps, origins)))
    return scaling, price


def integers_code_length(integers: Array) -> float:
    """Return -log of a probability over all integer vectors, kind to zeros.

    The chance of a non-zero has Jeffreys' prior, and a non-zero is k with probability
    ``1 / (2 |k| (|k| + 1))``.
    """
    sizes = np.abs(integers[integers != 0])
    n_zeros = integers.size - sizes.size
    pattern = betaln(0.5, 0.5) - betaln(sizes.size + 0.5, n_zeros + 0.5)
    return float(pattern + np.sum(np.log(2 * sizes) + np.log1p(sizes)))


def _describe_columns(sample: Floats) -> tuple[Floats, Floats, Array, Array]:
    """Return the means and typical sizes, and which are far from 0 or rarely not 0."""
    peaks = np.maximum(np.abs(sample).max(axis=0), np.finfo(float).tiny)
    sample = sample / peaks  # so that no square overflows
    means, deviations = sample.mean(axis=0), sample.std(axis=0)
    is_far = (np.abs(means) > 16 * deviations) & (np.ptp(sample, axis=0) > 0)
    counts = np.count_nonzero(sample, axis=0)
    sizes = np.sqrt(np.sum(sample**2, axis=0) / np.maximum(counts, 1))
    sizes = np.where(is_far, deviations, sizes)
    return means * peaks, sizes * peaks, is_far, counts < 0.1 * len(sample)
