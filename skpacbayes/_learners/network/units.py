"""The countable grid of units and origins that a data-free prior pays to choose from.

A member has a shared unit and origin. Each departure of a column from them costs, so a
column gets its own only where it is far out of line. Any rule of choice is valid.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import betaln

from skpacbayes._learners.scaling import Scaling, varies_by_rounding
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

_COLUMN_STEP = 3  # a column's own unit is the shared one times a power of 2**3
_OFF_CENTRE_NATS = 100.0  # roughly, for each factor e that the mean adds to |row|^2
_CENTRED = 2**12  # ranges from 0; rounding about any other constant is far beyond it


def choose_units(X: Matrix, rows: Indices) -> tuple[Scaling, float]:
    """Return a member of the grid that suits the rows, and its price in nats."""
    sample = X[rows[: max(256, 2**21 // X.shape[1])]]
    sample = sample.toarray() if sparse.issparse(sample) else sample
    sample = _without_rounding(sample)

    def total_cost(choice: tuple[Scaling, float]) -> float:
        scaled = choice[0].transform(sample)
        excess = np.sum(scaled.mean(axis=0) ** 2) / (scaled.var(axis=0).sum() + 1e-9)
        return choice[1] + _OFF_CENTRE_NATS * math.log1p(excess)

    # The median is an image's background.
    origins = dict.fromkeys([0.0, float(np.median(sample))])
    return min((_units_about(origin, sample) for origin in origins), key=total_cost)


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


def _units_about(origin: float, sample: Floats) -> tuple[Scaling, float]:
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


def _describe_columns(sample: Floats) -> tuple[Floats, Floats, Array, Array]:
    """Return the means and typical sizes, and which are far from 0 or rarely vary."""
    peaks = np.maximum(np.abs(sample).max(axis=0), np.finfo(float).tiny)
    sample = sample / peaks  # so that no square overflows
    means, deviations = sample.mean(axis=0), sample.std(axis=0)
    is_far = (np.abs(means) > 16 * deviations) & (np.ptp(sample, axis=0) > 0)
    counts = np.count_nonzero(sample, axis=0)
    sizes = np.sqrt(np.sum(sample**2, axis=0) / np.maximum(counts, 1))
    sizes = np.where(is_far, deviations, sizes)
    is_rare = np.mean(sample != np.median(sample, axis=0), axis=0) < 0.1
    return means * peaks, sizes * peaks, is_far, is_rare
