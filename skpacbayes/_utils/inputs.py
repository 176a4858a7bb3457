"""Checks of ``X``, ``y`` and ``groups``, with errors that name what is at fault."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, zip_longest
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

_TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64
# As a number, a time depends on its unit, and NaT is a huge negative value.
_TIMES_TO_NUMBERS = (
    "Convert to numbers in a unit of your choice: with pandas or NumPy, "
    "durations / np.timedelta64(1, 's') or "
    "(dates - np.datetime64('2000-01-01')) / np.timedelta64(1, 'D'), after "
    ".dt.tz_convert(None) if they have a time zone; with polars, "
    ".dt.total_seconds() or .dt.epoch('s')."
)
_N_NAMES_SHOWN = 5


def check_numeric_features(
    estimator: Any, X: Matrix, *, reset: bool, **options: Any
) -> Matrix:
    """Record or compare the columns, and convert ``X`` by ``check_array``'s options."""
    _track_names(estimator, X, reset)
    if times := _time_units(X):
        raise ValueError(
            f"X has dates or durations in {_name_columns(X, list(times))}. "
            + _TIMES_TO_NUMBERS
        )
    with naming_columns(X):
        X = validate_data(estimator, X, reset=reset, **options)
        if X.dtype == object:  # which dtype="numeric" lets through from some containers
            X = check_array(X, input_name="X", **{**options, "dtype": np.float64})
        return X


def check_raw_features(estimator: Any, X: Matrix, *, reset: bool) -> Matrix:
    """Record or compare the columns and units of time, for a user's model to read."""
    if reset:
        (X,) = indexable(X)
        if count_rows(X) == 0:
            raise ValueError("X has no rows, while a minimum of 1 is required.")
        validate_data(estimator, X, skip_check_array=True)
    _track_names(estimator, X, reset)
    # Only a table has a width: the rows of a list may be texts, or of any length.
    shape: Any = getattr(X, "shape", ())
    width = getattr(estimator, "n_features_in_", None)
    if len(shape) == 2 and width not in (None, shape[1]):
        raise ValueError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{width} features as input."
        )
    _track_times(estimator, X, reset)
    return X


def as_target(y: ArrayLike | None) -> Array:
    """Return ``y`` as a vector that holds no dates or durations."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    vector = column_or_1d(_as_array("y", y), warn=True)
    if vector.size == 0:
        raise ValueError("y has no rows.")
    if _time_units(vector):
        raise ValueError(
            f"y holds dates, durations or NaT. {_TIMES_TO_NUMBERS} Drop the rows with "
            "NaT, and give class labels as text."
        )
    return vector


def encode_labels(y: Array) -> tuple[Array, Indices]:
    """Return the sorted classes in their natural dtype, and each row's position."""
    if y.dtype == object:
        labels = dict.fromkeys(y.tolist())  # far quicker than sorting objects
        if any(map(is_missing, labels)):
            raise ValueError("y contains missing labels.")
        is_text = {isinstance(label, str) for label in labels}
        if len(is_text) > 1:
            raise ValueError("y mixes text labels with other types.")
        classes = np.array(sorted(labels), dtype=object if True in is_text else None)
        if classes.ndim > 1:
            raise ValueError("y must have one label in each row, and not a sequence.")
        y = y.astype(classes.dtype, copy=False)
    else:
        classes = np.unique(y)
    if classes.dtype.kind not in "biuU":  # these are labels whatever their values
        assert_all_finite(classes, input_name="y")
        with explaining("y does not hold class labels."):
            # Repeated, or the check would warn of many classes for few rows.
            check_classification_targets(np.repeat(classes, 3))
    return classes, np.searchsorted(classes, y)


def check_numeric_target(y: Array) -> Floats:
    """Return ``y`` as finite numbers."""
    with explaining("y must hold finite numbers."):
        return check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")


def check_lengths(X: Matrix, y: Array) -> None:
    """Require one target for each row."""
    if count_rows(X) != len(y):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {count_rows(X)} rows, but y has {len(y)}."
        )


def encode_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """Number the groups from 0."""
    if groups is None:
        return None
    array = _as_array("groups", groups)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"groups must have one name for each row; got the shape {array.shape}. If "
            "several columns identify a group, combine them, as with "
            "frame.groupby(columns).ngroup()."
        )
    names = array.ravel().tolist()
    if len(names) != n_rows:
        raise ValueError(f"groups has {len(names)} entries, but X has {n_rows} rows.")
    with explaining("groups must hold names or numbers."):
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    if any(map(is_missing, numbers)):
        raise ValueError("groups contains missing values. Give every row a group.")
    return np.array([numbers[name] for name in names], dtype=np.intp)


def is_missing(value: Any) -> bool:
    """Recognise None, NaN and pandas' NA, whose comparisons have no truth value."""
    return value is None or (value == value) not in {True}


def count_rows(X: Matrix) -> int:
    """Count the rows of any container; a sparse matrix has no ``len``."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def column_names(X: Matrix) -> list[str] | None:
    """Return a frame's column names as text, even if they are integers."""
    if not _is_frame(X):
        return None
    names = X.columns
    return list(map(str, names if isinstance(names, list) else names.tolist()))


def check_same_names(names: Sequence[str], fitted: Sequence[str]) -> None:
    """Refuse other columns, or another order, in scikit-learn's words."""
    if list(names) == list(fitted):
        return
    differences = {
        "Feature names unseen at fit time:": set(names) - set(fitted),
        "Feature names seen at fit time, yet now missing:": set(fitted) - set(names),
    }
    lines = []
    for title, found in differences.items():
        if found:
            lines += [title, *(f"- {name}" for name in _first_few(sorted(found)))]
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    head = "The feature names should match those that were passed during fit."
    raise ValueError("\n".join([head, *lines, ""]))


@contextmanager
def naming_columns(X: Matrix) -> Iterator[None]:
    """Add the columns at fault to an error about text, NaN or infinity."""
    try:
        yield
    except (TypeError, ValueError) as error:
        for pattern, fault, has_fault in _FAULTS:
            if f"X has {fault}" in str(error):  # a check further in has named them
                break
            if re.search(pattern, str(error)) and (found := _find(X, has_fault)):
                raise_with(error, f"X has {fault} in {_name_columns(X, found)}.")
        raise


@contextmanager
def explaining(context: str) -> Iterator[None]:
    """Put ``context`` before the message of an error about a value or a type."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise_with(error, context)


def raise_with(error: Exception, context: str, advice: str = "") -> NoReturn:
    """Raise an error of the same type, chained to ``error``, that says more."""
    try:
        fuller = type(error)(f"{context} {error}\n{advice}".rstrip())
    except Exception:  # its constructor takes other arguments
        fuller = None
    if fuller is not None:
        raise fuller from error
    vars(error).setdefault("__notes__", []).append(f"{context} {advice}".rstrip())
    raise error


def _as_array(name: str, values: Any) -> Array:
    with explaining(f"{name} must have one value for each row."):
        array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        objects = np.asarray(values, dtype=object)
        if not all(isinstance(value, str) for value in objects.flat):
            return objects  # NumPy would turn a NaN among texts into "nan"
    return array


def _is_frame(X: Matrix) -> bool:
    return hasattr(type(X), "columns") and hasattr(type(X), "dtypes")


def _track_names(estimator: Any, X: Matrix, reset: bool) -> None:
    """scikit-learn ignores names that are not text, and some models ignore all."""
    names = column_names(X)
    if reset:
        estimator._column_names_ = names
    elif names is not None and (fitted := vars(estimator).get("_column_names_")):
        check_same_names(names, fitted)


def _track_times(estimator: Any, X: Matrix, reset: bool) -> None:
    units = _time_units(X)
    if reset:
        estimator._time_units_ = units
    fitted = getattr(estimator, "_time_units_", units)  # version 0.1.0 kept none
    for j in sorted({*units, *fitted}):
        now, then = units.get(j, ["no times"]), fitted.get(j, ["no times"])
        if j in units and _has_missing(_column(X, j)):
            raise ValueError(
                f"X has NaT in {_name_columns(X, [j])}, which a model may read as a "
                "huge number. Fill or drop it, or make it NaN. " + _TIMES_TO_NUMBERS
            )
        if not set(now) <= set(then):
            raise ValueError(
                f"X has {', '.join(now)} in {_name_columns(X, [j])}, but had "
                f"{', '.join(then)} in fit. The model may misread another unit of "
                "time: convert to the type that fit had, with astype or cast."
            )


def _time_units(X: Matrix) -> dict[int, list[str]]:
    """Map the position of each column of dates or durations to its types."""
    if _is_frame(X):
        dtypes = list(X.dtypes)
        suspects = {dtype for dtype in set(dtypes) if _may_be_time(dtype)}
        found = {
            j: _units(_column(X, j)) for j, d in enumerate(dtypes) if d in suspects
        }
    elif isinstance(X, list | tuple):
        is_table = all(isinstance(row, list | tuple | np.ndarray) for row in X)
        if is_table and not _may_hold_times(X):
            return {}
        found = dict(enumerate(map(_units, zip_longest(*X) if is_table else [X])))
    elif hasattr(X, "dtype") and _may_be_time(X.dtype) and len(X.shape) > 0:
        width = X.shape[1] if len(X.shape) > 1 else 1
        found = {j: _units(_column(X, j)) for j in range(width)}
    else:
        return {}
    return {j: units for j, units in found.items() if units}


def _may_hold_times(rows: Sequence[Any]) -> bool:
    """Rule out a list of numeric rows without transposing it."""
    suspects = (r for r in rows if not hasattr(r, "dtype") or _may_be_time(r.dtype))
    return any(map(_is_time_class, set(map(type, chain.from_iterable(suspects)))))


def _is_time_class(cls: type) -> bool:
    return issubclass(cls, _TIMES) or cls.__name__ == "Period"


def _is_time(dtype: Any) -> bool:
    if hasattr(dtype, "is_temporal"):  # polars
        return dtype.is_temporal()
    return getattr(dtype, "kind", None) in ("m", "M")


def _may_be_time(dtype: Any) -> bool:
    if getattr(dtype, "kind", None) == "O":
        return dtype.type is not str
    return _is_time(dtype) or (hasattr(dtype, "is_object") and dtype.is_object())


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
    return any(map(is_missing, values.flat))


def _column(X: Matrix, j: int) -> Any:
    if isinstance(X, list | tuple):
        is_table = isinstance(X[0], list | tuple | np.ndarray)
        return [row[j] for row in X if j < len(row)] if is_table else X
    if len(X.shape) == 1:
        return X
    return X.iloc[:, j] if hasattr(X, "iloc") else X[:, j]


def _find(X: Matrix, has_fault: Callable[[Floats | None], Any]) -> list[int]:
    """Return the columns at fault; ``has_fault`` gets None for one of text."""
    if sparse.issparse(X):
        X = X.tocoo()
        odd = np.flatnonzero(~np.isfinite(X.data))
        return sorted({int(X.col[k]) for k in odd if has_fault(X.data[k])})
    if not _is_frame(X):
        with suppress(ValueError):
            X = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        if getattr(X, "ndim", 0) != 2:
            return []
    return [j for j in range(X.shape[1]) if has_fault(_as_numbers(_column(X, j)))]


def _as_numbers(column: Any) -> Floats | None:
    values = np.asarray(column)
    if values.dtype.kind in "mMc":
        return None
    try:
        if values.dtype == object:
            values = np.array([np.nan if is_missing(v) else v for v in values])
        return values.astype(np.float64)
    except (TypeError, ValueError):
        return None


def _name_columns(X: Matrix, positions: list[int]) -> str:
    names = column_names(X)
    shown = [str(j) if names is None else repr(names[j]) for j in positions]
    return ("column " if len(shown) == 1 else "columns ") + ", ".join(_first_few(shown))


def _first_few(names: list[str]) -> list[str]:
    return names[:_N_NAMES_SHOWN] + ["..."] * (len(names) > _N_NAMES_SHOWN)


# What an error says, what that means, and the test of a column.
_FAULTS: list[tuple[str, str, Callable[[Floats | None], Any]]] = [
    ("NaN|NAType", "missing values", lambda x: x is not None and np.isnan(x).any()),
    (r"\binf", "infinity", lambda x: x is not None and np.isinf(x).any()),
    (
        "(?i)convert|string|dtype|numeric",
        "values that are not numbers",
        lambda x: x is None,
    ),
]
