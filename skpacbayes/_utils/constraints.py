"""What each parameter and argument may be: one name has one meaning everywhere.

A formula's arguments broadcast, so ``Range.check`` takes arrays. A parameter is one
value, and goes through :func:`check`.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skpacbayes._utils.typing import Floats

Numbers: TypeAlias = Any  # a number, or an array-like that broadcasts

_SCALARS = frozenset({float, int, np.float64, np.int64})
_LARGEST = math.nextafter(math.inf, 0.0)

# Far above real use; a larger request is refused before any work starts.
MEMORY_LIMIT = 16 * 2**30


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

    def accepts(self, value: Any) -> bool:
        """Whether ``value`` is one number of the range; a whole one is no float."""
        return (
            isinstance(value, Integral if self.whole else Real)
            and not isinstance(value, bool)
            and self.low <= float(value) <= self.high
        )

    def or_one_of(self, *options: str | None) -> "Rule":
        """Return the rule that also allows some words, or None."""
        wanted = " or ".join([self.wanted, *map(repr, options)])
        return Rule(wanted, lambda v: self.accepts(v) or one_of(*options).accepts(v))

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
        check_unmasked(name, value)
        try:
            values = np.asarray(value)
            if values.dtype.kind in "iufO":
                return values.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError) as error:
            raise self._error(name, value) from error
        raise self._error(name, value)

    def _error(self, name: str, value: Any) -> ValueError:
        return ValueError(f"{name} must be {self.wanted}; got {value!r}.")


class Rule(NamedTuple):
    """What a parameter may be, where that is not just a range of numbers."""

    wanted: str
    accepts: Callable[[Any], bool]


Constraint: TypeAlias = Range | Rule


def check(name: str, value: Any, constraint: Constraint) -> None:
    """Raise an error that names the parameter, unless its value is allowed."""
    if not constraint.accepts(value):
        raise ValueError(f"{name} must be {constraint.wanted}; got {value!r}.")


def check_parameters(values: Mapping[str, Any], **constraints: Constraint) -> None:
    """Check each value by its own constraint, or else by the usual one for its name."""
    for name, constraint in (USUAL_PARAMETERS | constraints).items():
        if name in values:
            check(name, values[name], constraint)


def check_unmasked(name: str, values: Any) -> None:
    """Refuse masked entries, whose hidden values any conversion would read."""
    parts = values if isinstance(values, list | tuple) else [values]
    if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts))):
        require(
            not any(map(np.ma.is_masked, parts)),
            f"{name} has masked entries. Drop them, or give them values with filled().",
        )


def check_memory(n_bytes: float, advice: str) -> None:
    """Refuse work arrays above the limit; ``advice`` names the parameter to change."""
    if n_bytes > MEMORY_LIMIT:
        raise MemoryError(
            f"This needs about {n_bytes / 2**30:,.0f} GiB of memory, above the limit "
            f"of {MEMORY_LIMIT // 2**30} GiB. {advice}"
        )


def given(parameter: Any) -> Any:
    """Return a parameter's value, or None for "auto"."""
    return None if isinstance(parameter, str) else parameter


def finite_lam(lam: float | str) -> float | None:
    """Return None for "auto". Beyond 1e15, no posterior changes in float64."""
    return None if isinstance(lam, str) else min(float(lam), 1e15)


def one_of(*options: str | None) -> Rule:
    """Return the rule that allows a few words, or None where it is listed."""
    wanted = "one of " + ", ".join(map(repr, options))
    return Rule(wanted, lambda v: isinstance(v, str | None) and v in options)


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


def _is_interval(value: Any) -> bool:
    return value is None or (
        isinstance(value, tuple | list | np.ndarray)
        and len(value) == 2
        and all(map(FINITE.accepts, value))
        and value[0] < value[1]
    )


FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
INTERVAL = Rule("a finite pair (low, high) with low < high or None", _is_interval)
COUNT = whole_from(1)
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

# Beyond these, the square of a cap leaves the range of float64.
CLIP = interval(1e-150, 1e150)

USUAL_PARAMETERS: dict[str, Constraint] = {
    "clip": CLIP.or_one_of("auto"),
    "cv": whole_from(2),
    "delta": USUAL_RANGES["delta"],
    "hold_out": Rule(
        "True, False or 'auto'", lambda v: FLAG.accepts(v) or one_of("auto").accepts(v)
    ),
    "lam": NATS.or_one_of("auto"),
    "moment_ratio": interval(1, math.inf).or_one_of(None),
    "n_jobs": Range("an integer", whole=True).or_one_of(None),
    "n_particles": COUNT,
    "predictor": one_of("single", "vote"),
    "prior_fraction": interval(0, 1, "[)"),
    "target_range": INTERVAL,
}
