"""Dates and durations in ``X``, which a model may misread as numbers."""

import datetime
from itertools import zip_longest
from typing import Any

import numpy as np

from skpacbayes._utils import columns
from skpacbayes._utils.typing import Matrix

_TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64
# As a number, a time depends on its unit, and NaT is a huge negative value.
TIMES_TO_NUMBERS = (
    "Convert to numbers in a unit of your choice: with pandas or NumPy, "
    "durations / np.timedelta64(1, 's') or "
    "(dates - np.datetime64('2000-01-01')) / np.timedelta64(1, 'D'), after "
    ".dt.tz_convert(None) if they have a time zone; with polars, "
    ".dt.total_seconds() or .dt.epoch('s')."
)


def track_times(estimator: Any, X: Matrix, reset: bool) -> None:
    """Record or compare the units of time, and refuse NaT."""
    units = time_units(X)
    if reset:
        estimator._time_units_ = units
    fitted = getattr(estimator, "_time_units_", units)
    for j in sorted({*units, *fitted}):
        now, then = units.get(j, ["no times"]), fitted.get(j, ["no times"])
        if j in units and _has_missing(columns.column_at(X, j)):
            raise ValueError(
                f"X has NaT in {columns.name_columns(X, [j])}, which a model may read "
                "as a huge number. Fill or drop it, or make it NaN. " + TIMES_TO_NUMBERS
            )
        if not set(now) <= set(then):
            raise ValueError(
                f"X has {', '.join(now)} in {columns.name_columns(X, [j])}, but had "
                f"{', '.join(then)} in fit. The model may misread another unit of "
                "time: convert to the type that fit had, with astype or cast."
            )


def time_units(X: Matrix) -> dict[int, list[str]]:
    """Map the position of each column of dates or durations to its types."""
    if columns.is_frame(X):
        dtypes = columns.column_types(X)
        suspects = {dtype for dtype in set(dtypes) if _may_be_time(dtype)}
        places = (j for j, dtype in enumerate(dtypes) if suspects and dtype in suspects)
        found = {j: _units(columns.column_at(X, j)) for j in places}
    elif isinstance(X, list | tuple):
        is_table = all(isinstance(row, list | tuple | np.ndarray) for row in X)
        found = dict(enumerate(map(_units, zip_longest(*X) if is_table else [X])))
    elif hasattr(X, "dtype") and _may_be_time(X.dtype) and len(X.shape) > 0:
        width = X.shape[1] if len(X.shape) > 1 else 1
        found = {j: _units(columns.column_at(X, j)) for j in range(width)}
    else:
        return {}
    return {j: units for j, units in found.items() if units}


def _is_time_class(cls: type) -> bool:
    return issubclass(cls, _TIMES) or cls.__name__ == "Period"


def _is_time(dtype: Any) -> bool:
    if hasattr(dtype, "is_temporal"):  # polars or narwhals
        return dtype.is_temporal()
    return getattr(dtype, "kind", None) in ("m", "M")


def _may_be_time(dtype: Any) -> bool:
    if getattr(dtype, "kind", None) == "O":
        return dtype.type is not str
    return _is_time(dtype) or type(dtype).__name__ in ("Object", "Unknown")


def _units(column: Any) -> list[str]:
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "categories") and hasattr(column, "cat"):
        return _units(column.dtype.categories)
    if _is_time(dtype):
        return [str(dtype)]
    values = column if dtype is None else np.asarray(column).ravel()
    classes = set(filter(_is_time_class, set(map(type, values))))
    if not classes:
        return []
    times = (value for value in values if type(value) in classes)
    return sorted({str(getattr(time, "dtype", type(time).__name__)) for time in times})


def _has_missing(column: Any) -> bool:
    if hasattr(column, "isna"):
        return column.isna().any()
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        return bool(np.isnat(values).any())
    return any(map(columns.is_missing, values.flat))
