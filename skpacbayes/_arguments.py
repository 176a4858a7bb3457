"""The ranges of the formulas' arguments: one name has one range everywhere."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from skpacbayes._typing import Floats

Numbers: TypeAlias = Any  # a number, or an array-like that broadcasts

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS = frozenset({float, int, np.float64, np.int64})
_ABOVE_ZERO = math.ulp(0.0)
_LARGEST = math.nextafter(math.inf, 0.0)

# Loose enough for weights that were normalised in single precision.
_MASS_TOLERANCE = 1e-6


class Range(NamedTuple):
    """The floats from ``low`` to ``high``, both included, and their description."""

    wanted: str
    low: float
    high: float = _LARGEST
    whole: bool = False

    def check(self, name: str, value: Numbers) -> Numbers:
        """Return ``value`` as a float or a float64 array, or raise an error."""
        if (
            type(value) in _SCALARS
            and self.low <= value <= self.high
            and not (self.whole and value % 1)
        ):
            return float(value)
        values = self._convert(name, value)
        inside = (self.low <= values) & (values <= self.high)
        if self.whole:
            inside &= values == np.floor(values)
        if not inside.all():
            raise self._error(name, values[~inside][0].item())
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


def between(low: float, high: float) -> Range:
    """Return the range strictly between two numbers."""
    ends = math.nextafter(low, high), math.nextafter(high, low)
    return Range(f"a number in ({low:g}, {high:g})", *ends)


FINITE = Range("a finite number", -_LARGEST)
POSITIVE = Range("a finite number above 0", _ABOVE_ZERO)
NON_NEGATIVE = Range("a finite number of at least 0", 0.0)
NATS = Range("a number of at least 0", 0.0, math.inf)
UNIT = Range("a number in [0, 1]", 0.0, 1.0)

_RANGES = {
    "delta": between(0, 1),
    "empirical_risk": UNIT,
    "excess_risk": UNIT,
    "gamma": UNIT,
    "information": NATS,
    "kl": NATS,
    "n": whole_from(1),
    "n_hypotheses": whole_from(1),
    **dict.fromkeys(
        "bernstein_constant dimension exponent lam lipschitz max_level scale".split(),
        POSITIVE,
    ),
}


def formula(**ranges: Range | None) -> Callable[[_Function], _Function]:
    """Check a function's arguments by name, and turn a scalar result into a float.

    ``ranges`` adds to the usual ranges, or overrides them; None skips an argument.
    The function receives floats and float64 arrays, and may overflow to infinity.
    """

    def decorate(function: _Function) -> _Function:
        known = _RANGES | ranges
        names = tuple(inspect.signature(function).parameters)
        checks = {name: getattr(known[name], "check", _keep) for name in names}

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            values = [
                checks[name](name, arg) for name, arg in zip(names, args, strict=False)
            ]
            for name, value in kwargs.items():
                kwargs[name] = checks.get(name, _keep)(name, value)
            with np.errstate(all="ignore"):
                result = function(*values, *args[len(names) :], **kwargs)
            return _finish(result, function.__name__)

        return cast(_Function, checked)

    return decorate


def require(condition: Numbers, message: str) -> None:
    """Raise ``message`` unless a condition between arguments holds everywhere."""
    if condition is not True and not np.all(condition):
        raise ValueError(message)


def normalised(name: str, masses: Numbers, axis: int | tuple[int, int] = -1) -> Floats:
    """Require masses that sum to 1 along ``axis``, and divide out their rounding."""
    n_axes = np.size(axis)
    require(np.ndim(masses) >= n_axes, f"{name} must be at least {n_axes}-dimensional.")
    total = masses.sum(axis=axis, keepdims=True)
    require(np.abs(total - 1) <= _MASS_TOLERANCE, f"{name} must sum to 1.")
    return masses / total


def _keep(name: str, value: Any) -> Any:
    return value


def _finish(result: Numbers, name: str) -> Numbers:
    if isinstance(result, np.ndarray) and result.ndim:
        if not np.isnan(result).any():
            return result
    elif not math.isnan(result):
        return float(result)
    raise ValueError(f"The arguments of {name} are too extreme for float64.")
