"""Gaussian priors over the weights: learnt on rows of their own, or data-free."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.network.descent import train_network
from skpacbayes._learners.network.network import blocks, layer_shapes
from skpacbayes._learners.network.schedule import Settings
from skpacbayes._learners.network.units import choose_units
from skpacbayes._learners.scaling import Scaling, fit_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate.candidate import Split

_CENTRE_SIZE = 0.5  # of the initial weights, in units of the prior's spread
# Keeps an outlier's square within float32. Only training sees the clipped value.
_LARGEST_INPUT = 1e6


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
