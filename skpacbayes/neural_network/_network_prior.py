"""Gaussian priors over the weights: learnt on rows of their own, or data-free.

A data-free prior cannot standardise the features. It pays to choose from a countable
grid of units and origins. A member has a shared unit and origin, and each departure of
a column from them costs, so a column gets its own only where it is far out of line.
Any rule of choice is valid.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaln

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.scaling import Scaling, fit_scaling, varies_by_rounding
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate.sample import Split
from skpacbayes.neural_network import _training as training
from skpacbayes.neural_network._network import layer_shapes
from skpacbayes.neural_network._training import TrainingRows, TrainingSettings

# Of a data-free centre, in spreads. It breaks the symmetry of the units, and the
# posterior pays to undo it, so it is smaller than the usual initial weights.
_CENTRE_SIZE = 0.5
# A learnt prior's spread over its weights' size, with as many counted as prior rows. It
# is small enough that a draw predicts nearly as the centre does.
_RELATIVE_SPREAD = 0.15
_REDUNDANCY_ROWS = 256  # their 30,000 pairs are enough to set a rate of dropout
# Keeps an outlier's square within float32. Only training sees the clipped value.
_LARGEST_INPUT = 1e6
# A column's own unit is the shared one times a power of 2**3: coarse, so few need one.
_COLUMN_STEP = 3
_CENTRED = 2**12  # ranges from 0; rounding about any other constant is far beyond it
# Deviations from 0 beyond which a column would act as a bias, and gets its own origin.
_FAR_MEAN = 16
# A column that varies in fewer rows, as a border pixel does, is never magnified.
_RARE_SHARE = 0.1
# Numbers, and fewest rows, that the units are chosen from: they need only be rough.
_SAMPLE_SIZE, _SAMPLE_ROWS = 2**21, 256


class NetworkPrior(NamedTuple):
    """Independent normal weights, with one standard deviation for each layer.

    It is a member, of mass ``exp(-code_length)``, of a mixture fixed beforehand.
    """

    scaling: Scaling
    centres: list[Floats]
    spreads: list[float]
    code_length: float


def learn_prior(
    X: Matrix,
    y: Indices,
    prior_costs: Floats,
    split: Split,
    lam: float,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> NetworkPrior:
    """Centre the prior on a network that is trained on the prior rows alone."""
    # A normal column's range is 4 to 8 deviations, so this gives about unit variance.
    scaling = fit_scaling(X, split.prior).towards_range().times(2)
    inputs = training_inputs(X, split.prior, scaling)
    # An indicator keeps a step of 1. Magnifying a rare level would let it be memorised.
    low, high = inputs.min(axis=0, initial=np.inf), inputs.max(axis=0, initial=-np.inf)
    is_indicator = np.all((inputs == low) | (inputs == high), axis=0)
    scale = np.where(is_indicator, scaling.span, scaling.scale)
    inputs *= (scaling.scale / scale).astype(np.float32)
    scaling = scaling._replace(scale=scale)
    dropout_share = _dropout_share(inputs, is_indicator)
    rows = TrainingRows(inputs, y[split.prior], prior_costs)
    centres = training.train_network(rows, lam, dropout_share, settings, rng)
    # The more rows are left, the further the posterior will want to move.
    ratio = len(split.counted) / max(len(inputs), 1)
    share = min(_RELATIVE_SPREAD * math.sqrt(ratio), 1.0)
    spreads = [share * math.sqrt(np.mean(centre**2)) for centre in centres]
    return NetworkPrior(scaling, centres, spreads, 0.0)


def _dropout_share(inputs: Array, is_indicator: Array) -> float:
    """Return how much of the usual dropout the inputs can bear.

    Nothing stands in for a dropped level of an independent category. So indicators bear
    dropout only as far as other columns repeat them, and in full from one copy on.
    """
    if not is_indicator.any():
        return 1.0
    sample = inputs[:_REDUNDANCY_ROWS, is_indicator].astype(np.float64)
    # Pairs of distinct rows estimate sums of squared covariances without bias: of all
    # pairs of columns, and of each column with itself.
    products, squares = np.triu(sample @ sample.T, 1), sample**2
    own = np.sum(squares.sum(axis=0) ** 2) - np.sum(squares**2)
    n_copies = 2 * np.sum(products**2) / own - 1
    return float(1 - is_indicator.mean() * np.clip(1 - n_copies, 0, 1))


def data_free_prior(
    X: Matrix, rows: Indices, settings: TrainingSettings, rng: np.random.Generator
) -> NetworkPrior:
    """Centre the prior on random initial weights, at the scale that suits ``X``."""
    scaling, code_length = choose_units(X, rows)
    shapes = layer_shapes(X.shape[1], settings.widths, settings.n_classes)
    spreads = [math.sqrt(2 / fan_in) for fan_in, _ in shapes]  # He initialisation
    centres = [
        _CENTRE_SIZE * spread * rng.standard_normal(shape)
        for spread, shape in zip(spreads, shapes, strict=True)
    ]
    return NetworkPrior(scaling, centres, spreads, code_length)


def training_inputs(X: Matrix, rows: Indices, scaling: Scaling) -> Array:
    """Return the scaled features of some rows, in float32."""
    inputs = np.empty((len(rows), scaling.columns.size), np.float32)
    for block in row_blocks(len(rows), X.shape[1]):
        with np.errstate(over="ignore"):
            scaled = scaling.transform(X[rows[block]])
        np.clip(scaled, -_LARGEST_INPUT, _LARGEST_INPUT, out=inputs[block])
    return inputs


def choose_units(X: Matrix, rows: Indices) -> tuple[Scaling, float]:
    """Return a member of the grid that suits the rows, and its price in nats."""
    sample = X[rows[: max(_SAMPLE_ROWS, _SAMPLE_SIZE // X.shape[1])]]
    sample = sample.toarray() if sparse.issparse(sample) else sample
    sample = _without_rounding(sample)
    origin = float(np.median(sample))  # which is an image's background
    means, sizes, is_far, is_rare = _describe_columns(sample - origin)
    seen = sizes > 0
    exponents = np.log2(sizes, where=seen, out=np.zeros_like(sizes))
    exponent = np.round(np.median(exponents[seen])) if seen.any() else 0.0
    steps = np.trunc((exponents - exponent) / _COLUMN_STEP)
    steps[is_rare & (steps < 0) | ~seen] = 0
    units, quarter = np.exp2(exponent + _COLUMN_STEP * steps), np.exp2(exponent - 2)
    n_quarters = np.round(origin / quarter)
    left = means + origin - n_quarters * quarter
    moves = np.where(is_far, np.round(left / units), 0.0)
    # The member is a function of these integers alone.
    integers = np.array([exponent]), np.array([n_quarters]), steps, moves
    offsets = n_quarters * quarter + moves * units
    scaling = Scaling(np.arange(units.size), offsets, units, units)
    return scaling, sum(map(integers_code_length, integers))


def integers_code_length(integers: Array) -> float:
    """Return -log of a probability over all integer vectors, kind to zeros.

    The chance of a non-zero has Jeffreys' prior, and a non-zero is k with probability
    ``1 / (2 |k| (|k| + 1))``.
    """
    sizes = np.abs(integers[integers != 0])
    n_zeros = integers.size - sizes.size
    pattern = betaln(0.5, 0.5) - betaln(sizes.size + 0.5, n_zeros + 0.5)
    return float(pattern + np.sum(np.log(2 * sizes) + np.log1p(sizes)))


def _without_rounding(sample: Floats) -> Floats:
    """Make constant the columns that vary by rounding, so that no unit magnifies it."""
    low, high = sample.min(axis=0), sample.max(axis=0)
    marked = varies_by_rounding(sample, np.arange(len(sample)), low, high)
    if not marked.any():
        return sample
    constants = np.where(np.abs(low) / _CENTRED > high - low, low, 0.0)
    return np.where(marked, constants, sample)


def _describe_columns(sample: Floats) -> tuple[Floats, Floats, Array, Array]:
    """Return the means and typical sizes, and which are far from 0 or rarely vary."""
    peaks = np.maximum(np.abs(sample).max(axis=0), np.finfo(float).tiny)
    sample = sample / peaks  # so that no square overflows
    means, deviations = sample.mean(axis=0), sample.std(axis=0)
    is_far = (np.abs(means) > _FAR_MEAN * deviations) & (np.ptp(sample, axis=0) > 0)
    counts = np.count_nonzero(sample, axis=0)
    sizes = np.sqrt(np.sum(sample**2, axis=0) / np.maximum(counts, 1))
    sizes = np.where(is_far, deviations, sizes)
    is_rare = np.mean(sample != np.median(sample, axis=0), axis=0) < _RARE_SHARE
    return means * peaks, sizes * peaks, is_far, is_rare
