"""Limits that hold a share of new targets, and are wider where the errors are.

Divide each error by a scale that depends on the prediction, and take the true quantile
of the results. If it lies above the k-th smallest, then at most n - k counted rows
reach it, though each does with a chance of ``1 - coverage`` or more. That is one event
about one loss, which the model's theorem bounds. The scale comes from the model and
the prior rows alone, so it is part of that loss.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skpacbayes._utils.outputs import batch_rounding
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate.candidate import Drawn, Fixed
from skpacbayes.certificate.theorems import Evidence, find_terms
from skpacbayes.stored import Stored

# Enough training rows for the scale, which is their errors' usual quantile in bins.
MOST_SCALE_ROWS, _MOST_BINS, _ROWS_PER_BIN, _QUANTILE = 4000, 8, 50, 0.9
# Of the errors' own quantile. A model may err on new rows and on no training row.
_LEAST_SCALE = 0.1
# A scale that varies less than this is not worth its half of the level.
_LEAST_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Band(Stored):
    """A scale between knots, and the counted rows' sorted errors in its units.

    The errors are those of all the rows, and then of those without a copy. One is
    infinite if its target lies outside ``limits``, to which intervals are cut.
    """

    knots: Floats
    scales: Floats
    limits: tuple[float, float]
    sizes: tuple[Floats, ...]
    mean_scale: float = 1.0

    def around(self, centres: Floats, radius: float) -> Floats:
        """Return the intervals. A target at their very end stays inside, if rounded."""
        radii = radius * np.interp(centres, self.knots, self.scales)
        radii += batch_rounding(centres) * (radii + np.abs(centres))
        ends = np.column_stack([centres - radii, centres + radii])
        return ends if math.isinf(radius) else np.clip(ends, *self.limits)


def make_bands(
    parts: list[Rows], y: Floats, predictions: Array, limits: tuple[float, float] | None
) -> tuple[Band, ...]:
    """Return an even band and, if some prior rows' errors call for it, a scaled one."""
    if limits is None:  # prices, counts and the like
        limits = (0.0 if y.size and y.min() >= 0 else -math.inf), math.inf
    scales = [(np.zeros(1), np.ones(1))]
    errors, n_bins = np.abs(y - predictions), min(y.size // _ROWS_PER_BIN, _MOST_BINS)
    if n_bins > 1 and np.isfinite(errors).all() and errors.any():
        bins = np.array_split(np.argsort(predictions, kind="stable"), n_bins)
        knots = np.array([np.median(predictions[rows]) for rows in bins], np.float64)
        spreads = np.array([np.quantile(errors[rows], _QUANTILE) for rows in bins])
        spreads = np.maximum(spreads, _LEAST_SCALE * np.quantile(errors, _QUANTILE))
        # Equal knots would make a step, which rounding could cross.
        knots, places = np.unique(knots, return_inverse=True)
        spreads = np.bincount(places, spreads) / np.bincount(places)
        if spreads.max() > _LEAST_RATIO * spreads.min() > 0:
            scales.append((knots, spreads))
    bands = []
    for scale in scales:
        each = [np.interp(np.asarray(p.ours.predictions), *scale) for p in parts]
        sizes = [error_sizes(p, limits) / s for p, s in zip(parts, each, strict=True)]
        mean = float(each[0].mean()) if each[0].size else 1.0
        bands.append(Band(*scale, limits, tuple(map(np.sort, sizes)), mean))
    return tuple(bands)


def error_sizes(rows: Rows, limits: tuple[float, float]) -> Floats:
    """Return the most that each error could be in any batch; outside, infinity."""
    predictions: Any = rows.ours.predictions
    sizes = np.abs(rows.y - predictions)
    sizes = sizes + batch_rounding(predictions) * (sizes + np.abs(predictions))
    return np.where(np.clip(rows.y, *limits) == rows.y, sizes, np.inf)


def find_radius(
    band: Band, mass: Fixed | Drawn, level: float, coverage: float
) -> tuple[float, int]:
    """Return a radius for the coverage, or infinity and the counted rows it needs."""

    def fails(n: int, n_beyond: int) -> bool:
        errors = np.empty(0, bool)  # only their type is read
        evidence = Evidence(mass, mass.complexity, n_beyond / max(n, 1), n, errors)
        return find_terms(evidence).bound(level) > 1 - coverage

    radii = []
    for sizes in band.sizes:
        n = sizes.size - (isinstance(mass, Fixed) and mass.leave_one_out)
        allowed = bisect_left(range(n), True, key=partial(fails, n))
        if allowed == 0:
            needed = bisect_left(range(2**53), True, key=lambda n: not fails(n, 0))
            return math.inf, needed
        radii.append(float(sizes[-allowed]))
    return max(radii), 0
