"""Checks of parameters, with errors that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

# Far above real use; a larger request is refused before any work starts.
MEMORY_LIMIT = 16 * 2**30


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    ends: str = "()",
    *,
    also: Collection[str | None] = (),
) -> None:
    """Require a number between ``low`` and ``high``, or one of the options ``also``.

    ``ends`` is written as in mathematics: ``"[)"`` includes ``low`` only.
    """
    if _is_option(value, also):
        return
    if not (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and (low <= float(value) if ends[0] == "[" else low < float(value))
        and (float(value) <= high if ends[1] == "]" else float(value) < high)
    ):
        _refuse(name, value, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", also)


def check_integer(
    name: str, value: Any, low: int = 1, *, also: Collection[str | None] = ()
) -> None:
    """Require an integer of at least ``low``, or one of the options ``also``."""
    if _is_option(value, also):
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        _refuse(name, value, f"an integer of at least {low}", also)


def check_option(name: str, value: Any, options: Collection[str | None]) -> None:
    """Require one of a few strings, or None where it is listed."""
    if not _is_option(value, options):
        _refuse(name, value, "one of " + ", ".join(map(repr, options)), ())


def check_flag(name: str, value: Any) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        _refuse(name, value, "True or False", ())


def check_interval(name: str, value: Any) -> None:
    """Require None, or a pair of finite numbers ``(low, high)`` with ``low < high``."""
    if value is not None and not (
        isinstance(value, tuple | list | np.ndarray)
        and len(value) == 2
        and all(isinstance(end, Real) and math.isfinite(end) for end in value)
        and value[0] < value[1]
    ):
        _refuse(name, value, "a finite pair (low, high) with low < high", (None,))


def check_memory(n_bytes: float, advice: str) -> None:
    """Refuse work arrays above the limit; ``advice`` names the parameter to change."""
    if n_bytes > MEMORY_LIMIT:
        raise MemoryError(
            f"This needs about {n_bytes / 2**30:,.0f} GiB of memory, above the limit "
            f"of {MEMORY_LIMIT // 2**30} GiB. {advice}"
        )


def is_missing(value: Any) -> bool:
    """Recognise None, NaN and pandas' NA, whose comparisons have no truth value."""
    return value is None or (value == value) not in {True}


def _is_option(value: Any, options: Collection[str | None]) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def _refuse(name: str, value: Any, wanted: str, also: Collection[str | None]) -> None:
    choices = " or ".join([wanted, *map(repr, also)])
    raise ValueError(f"{name} must be {choices}; got {value!r}.")
