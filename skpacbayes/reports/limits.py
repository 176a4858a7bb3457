"""One end of one entry of a report, with the terms that prove it.

Every metric comes down to independent values in [0, 1], whose mean a theorem bounds
from above. A bound from below is one on their complements. A ratio of two means is at
most r if the mean of ``a - r b`` is at most 0, and since that falls as r rises, trying
several r needs no union bound.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from skpacbayes import bounds
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate._rows import Values
from skpacbayes.certificate.candidate import Drawn, Fixed
from skpacbayes.certificate.metrics import LINKS
from skpacbayes.certificate.theorems import Evidence, Terms, find_terms

# The part of a level that pays for not knowing the target's mean, in R2.
_CENTRE_SHARE = 0.1
# R2 below minus this says nothing.
_LARGEST_RATIO = 2.0**20
# A ratio is found to this share of its distance from the estimate.
_TOLERANCE = 1e-4


class Proof(NamedTuple):
    """A bound u on a mean in [0, 1], and its reading as ``offset + scale * link(u)``.

    Attributes
    ----------
    terms : Terms
        What the theorem needs.
    share : float
        Its part of the entry's level.
    flipped : bool
        Whether the values were complements, so that ``1 - u`` is read.
    ratio, needed : float or None
        For a ratio, the value that is read in place of u, if u is at most ``needed``.
    """

    terms: Terms
    share: float
    offset: float = 0.0
    scale: float = 1.0
    link: str = "identity"
    flipped: bool = False
    ratio: float | None = None
    needed: float = 1.0

    def value(self, level: float) -> float:
        """Return what is proved at the entry's level; NaN if a ratio fails its test."""
        found = self.terms.bound(level * self.share)
        if self.ratio is not None:
            found = self.ratio if found <= self.needed else math.nan
        found = 1 - found if self.flipped else found
        return self.offset + self.scale * float(LINKS[self.link][0](found))

    def mapped(self, offset: float, scale: float) -> "Proof":
        """Return the proof of ``offset + scale * value``."""
        return self._replace(
            offset=offset + scale * self.offset, scale=scale * self.scale
        )


def difference(ours: Values, theirs: Values) -> Values:
    """Return half of one plus the difference, which lies in [0, 1] again."""
    values = np.subtract(ours.values, theirs.values, dtype=np.float64)
    values += 1.0 if ours.weights is None else ours.weights
    return Values(np.divide(values, 2, out=values), ours.weights)


def prove_mean(
    found: Values, mass: Fixed | Drawn, level: float, share: float, flipped: bool
) -> Proof:
    """Bound a mean, or a ratio of two, from above; if ``flipped``, from below."""
    values, weights = found
    if weights is None or weights.size == 0:
        if flipped:
            values = ~values if values.dtype == bool else 1 - values
        return Proof(_terms(values, mass), share, flipped=flipped)
    values = weights - values if flipped else values

    def test(ratio: float) -> Proof:
        terms = _terms(np.clip(values + ratio * (1 - weights), 0, 1), mass)
        return Proof(terms, share, flipped=flipped, ratio=ratio, needed=ratio)

    start = float(np.clip(values.sum() / weights.sum(), 0, 1))
    return _least_passing(test, level, start, 1.0) or test(1.0)


def reach_of_mean(centres: Floats, mass: Fixed, level: float) -> float:
    """Return how far a Dirichlet mean of some values strays from 0, on either side."""
    own = _CENTRE_SHARE * level * math.exp(-mass.complexity)
    sides = (side * centres for side in (1, -1))
    return max(bounds.dirichlet_bound(side, own, float(side.max())) for side in sides)


def prove_share_of_variance(
    errors: Floats,
    lowest: float,
    spreads: Floats,
    mass: Fixed,
    level: float,
    share: float,
) -> Proof | None:
    """Bound the mean of ``errors``, in [lowest, 1], over the variance of the target.

    The test of the ratio must pass with the squares about the target's true mean c,
    which is unknown. But wherever the Dirichlet mean of the target lies within h of
    some origin, on the side of c, moving from that origin to c lowers the mean square
    by at most ``h^2``. So ``spreads``, the squares about the origin less ``h^2``, cover
    every c. :func:`reach_of_mean` gives h, for the rest of the level.
    """
    if spreads.mean() <= 0:
        return None
    least, widest = min(float(spreads.min()), 0.0), float(spreads.max())

    def test(ratio: float) -> Proof:
        low = lowest - ratio * widest
        width = 1 - ratio * least - low
        values = spreads * -ratio
        values += errors
        values -= low
        values /= width
        values.sort()
        terms = _terms(np.clip(values, 0, 1, out=values), mass)
        needed = -low / width * (1 - 1e-12)
        return Proof(terms, share * (1 - _CENTRE_SHARE), ratio=ratio, needed=needed)

    start = max(float(errors.mean() / spreads.mean()), 0.0)
    return _least_passing(test, level, start, _LARGEST_RATIO)


def _terms(values: Array, mass: Fixed | Drawn) -> Terms:
    return find_terms(Evidence.of_losses(values, mass))


def _least_passing(
    test: Callable[[float], Proof], level: float, start: float, largest: float
) -> Proof | None:
    """Return the proof of about the least ratio from ``start`` on that passes."""
    passed = []

    @cache
    def excess(ratio: float) -> float:
        proof = test(ratio)
        found = proof.terms.bound(level * proof.share) - proof.needed
        if found <= 0:
            passed.append(proof)
        return found

    low, high = start, min(start + 2 * max(excess(start), 0.0), largest)
    while excess(high) > 0 and high < largest:
        low, high = high, min(start + 4 * (high - start) + 1e-12, largest)
    if excess(low) > 0 > excess(high):
        brentq(excess, low, high, xtol=_TOLERANCE * (high - start))
    return min(passed, key=lambda proof: proof.ratio or 0.0, default=None)
