"""The ranges of the formulas' arguments: one name has one meaning everywhere."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skpacbayes._typing import Floats

Numbers: TypeAlias = Any  # a number, or an array-like that broadcasts

_SCALARS = frozenset({float, int, np.float64, np.int64})
_LARGEST = math.nextafter(math.inf, 0.0)

# Loose enough for weights that were normalised in single precision.
_MASS_TOLERANCE = 1e-6


class Range(NamedTuple):
    """The floats from ``low`` to ``high``, both included, and what they stand for."""

    wanted: str
    low: float = -_LARGEST
    high: float = _LARGEST
    whole: bool = False
    meaning: str = ""

    def of(self, meaning: str) -> "Range":
        """Return the same range, for an argument with this meaning."""
        return self._replace(meaning=meaning)

    def check(self, name: str, value: Numbers) -> Numbers:
        """Return ``value`` as a float or a float64 array, or raise an error."""
        if (
            type(value) in _SCALARS
            and self.low <= value <= self.high
            and value <= _LARGEST
            and not (self.whole and value % 1)
        ):
            return float(value)
        values = self._convert(name, value)
        inside = (self.low <= values) & (values <= self.high)
        if self.whole:
            inside &= values == np.floor(values)
        if not inside.all():
            raise self._error(name, values[~inside][0].item() if values.ndim else value)
        return values if values.ndim else float(values)

    def _convert(self, name: str, value: Numbers) -> Floats:
        try:
            values = np.asarray(value)
            if values.dtype.kind in "iufO":
                return values.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError) as error:
            raise self._error(name, value) from error
        raise self._error(name, value)

    def _error(self, name: str, value: Any) -> ValueError:
        return ValueError(f"{name} must be {self.wanted}; got {value!r}.")


def whole_from(low: int) -> Range:
    """Return the range of the whole numbers from ``low`` on."""
    return Range(f"a whole number of at least {low}", low, whole=True)


def interval(low: float, high: float, ends: str = "()") -> Range:
    """Return a range written as in mathematics: ``"[)"`` includes ``low`` only."""
    return Range(
        f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}",
        low if ends[0] == "[" else math.nextafter(low, high),
        high if ends[1] == "]" else math.nextafter(high, low),
    )


def require(condition: Numbers, message: str) -> None:
    """Raise ``message`` unless a condition between arguments holds everywhere."""
    if condition is not True and not np.all(condition):
        raise ValueError(message)


def require_same_length(**vectors: Numbers) -> None:
    """Require arrays whose last axes match, since stretching one would be a mistake."""
    lengths = {np.shape(vector)[-1:] for vector in vectors.values()}
    if len(lengths) > 1 or () in lengths:
        raise ValueError(f"{' and '.join(vectors)} must be vectors of the same length.")


def normalised(name: str, masses: Floats, axis: int | tuple[int, int] = -1) -> Floats:
    """Require masses that sum to 1 along ``axis``, and divide out their rounding."""
    total = masses.sum(axis=axis, keepdims=True)
    require(np.abs(total - 1) <= _MASS_TOLERANCE, f"{name} must sum to 1.")
    return masses / total


FINITE = Range("a finite number")
POSITIVE = interval(0, math.inf)
NON_NEGATIVE = interval(0, math.inf, "[)")
NATS = interval(0, math.inf, "[]")
UNIT = interval(0, 1, "[]")
REFERENCE_KL = NATS.of("Divergence of the reference distribution from the prior.")

USUAL_RANGES = {
    "bernstein_constant": POSITIVE.of("The constant K of the Bernstein condition."),
    "delta": interval(0, 1).of("Probability with which the bound may fail."),
    "dimension": POSITIVE.of("The exponent D of the prior mass condition."),
    "empirical_risk": UNIT.of("Mean loss r on the rows, averaged over any posterior."),
    "excess_risk": UNIT.of("True risk of the reference distribution, minus the least."),
    "gamma": UNIT.of("The exponent of the Bernstein condition."),
    "information": NATS.of("Mutual information I of the predictor and the sample."),
    "kl": NATS.of("Divergence KL of the posterior from the prior, in nats."),
    "lam": POSITIVE.of("Inverse temperature, as in ``exp(-lam * empirical_risk)``."),
    "log_density_ratio": FINITE.of("Log of posterior over prior density, at the draw."),
    "max_level": POSITIVE.of("The largest level s0 of the prior mass condition."),
    "n": whole_from(1).of("Number of i.i.d. rows."),
    "n_hypotheses": whole_from(1).of("Number M of predictors in the class."),
    "prior": NON_NEGATIVE.of("Prior masses, which sum to 1 along the last axis."),
    "scale": POSITIVE.of("The scale C of the prior mass condition."),
}
