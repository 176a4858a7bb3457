"""The decorator of every public formula, which checks and documents its arguments."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from skpacbayes._utils.constraints import USUAL_RANGES, Numbers, Range, require
from skpacbayes._utils.typing import Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])
_RETURNS = "\nReturns\n"
# Loose enough for weights that were normalised in single precision.
_MASS_TOLERANCE = 1e-6


def formula(**ranges: Range | str) -> Callable[[_Function], _Function]:
    """Check a function's arguments by name, and list them in its docstring.

    ``ranges`` adds to the usual ranges, or overrides them; an argument that is no
    number gets its numpydoc entry instead. The function receives floats and float64
    arrays and may overflow to infinity, but a NaN result is an error. A default of
    None marks a required argument that comes after ``delta``.
    """

    def decorate(function: _Function) -> _Function:
        parameters = inspect.signature(function).parameters
        known = {name: (USUAL_RANGES | ranges)[name] for name in parameters}
        checks = {name: getattr(known[name], "check", _keep) for name in parameters}
        names = tuple(parameters)
        late = {name for name in names if parameters[name].default is None}

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            # Surplus and unknown arguments pass through, to get Python's own errors.
            values = list(args)
            for position, name in enumerate(names[: len(args)]):
                values[position] = checks[name](name, args[position])
            for name, value in kwargs.items():
                kwargs[name] = checks.get(name, _keep)(name, value)
            for name in late.difference(names[: len(args)], kwargs):
                raise TypeError(f"{function.__name__}() needs the argument {name!r}.")
            with np.errstate(all="ignore"):
                return _finish(function(*values, **kwargs), function.__name__)

        entries = "".join(_entry(parameters[name], known[name]) for name in names)
        section = f"\nParameters\n----------\n{entries}{_RETURNS}"
        checked.__doc__ = (inspect.getdoc(function) or "").replace(_RETURNS, section)
        return cast(_Function, checked)

    return decorate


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


def _keep(name: str, value: Any) -> Any:
    return value


def _finish(result: Numbers, name: str) -> Numbers:
    """Refuse NaN, and turn a NumPy scalar into a Python number."""
    if isinstance(result, np.ndarray) and result.ndim:
        if not np.isnan(result).any():
            return result
    elif result == result:
        return float(result) if isinstance(result, float) else result.item()
    raise ValueError(f"The arguments of {name} are too extreme for float64.")


def _entry(parameter: inspect.Parameter, allowed: Range | str) -> str:
    if isinstance(allowed, str):
        return f"{parameter.name} : {allowed}\n"
    kind = "int or array-like" if allowed.whole else "float or array-like"
    if parameter.default is None:
        kind += ", required"
    elif parameter.default is not parameter.empty:
        kind += f", default={parameter.default}"
    limits = f"Each value must be {allowed.wanted}."
    return f"{parameter.name} : {kind}\n    {allowed.meaning}\n    {limits}\n"
