"""The columns of any container of rows: their names, and which are at fault."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from scipy import sparse

from skpacbayes._utils.errors import raise_with
from skpacbayes._utils.typing import Floats, Matrix

_N_NAMES_SHOWN = 5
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


def is_missing(value: Any) -> bool:
    """Recognise None, NaN and pandas' NA, whose comparisons have no truth value."""
    return value is None or (value == value) not in {True}


def count_rows(X: Matrix) -> int:
    """Count the rows of any container; a sparse matrix has no ``len``."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def is_frame(X: Matrix) -> bool:
    """Recognise a frame of pandas or polars, without importing either."""
    return hasattr(type(X), "columns") and hasattr(type(X), "dtypes")


def column_at(X: Matrix, j: int) -> Any:
    """Return column ``j``; a container of one dimension is its own column."""
    if isinstance(X, list | tuple):
        is_table = isinstance(X[0], list | tuple | np.ndarray)
        return [row[j] for row in X if j < len(row)] if is_table else X
    if len(X.shape) == 1:
        return X
    return X.iloc[:, j] if hasattr(X, "iloc") else X[:, j]


def column_names(X: Matrix) -> list[str] | None:
    """Return a frame's column names as text, even if they are integers."""
    if not is_frame(X):
        return None
    names = X.columns
    return list(map(str, names if isinstance(names, list) else names.tolist()))


def track_names(estimator: Any, X: Matrix, reset: bool) -> None:
    """Record or compare the names, even those that scikit-learn or a model ignores."""
    names = column_names(X)
    if reset:
        estimator._column_names_ = names
    elif names is not None and (fitted := vars(estimator).get("_column_names_")):
        check_same_names(names, fitted)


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


def name_columns(X: Matrix, positions: list[int]) -> str:
    """Name the first few of some columns, for a message."""
    names = column_names(X)
    shown = [str(j) if names is None else repr(names[j]) for j in positions]
    return ("column " if len(shown) == 1 else "columns ") + ", ".join(_first_few(shown))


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
                raise_with(error, f"X has {fault} in {name_columns(X, found)}.")
        raise


def _find(X: Matrix, has_fault: Callable[[Floats | None], Any]) -> list[int]:
    """Return the columns at fault; ``has_fault`` gets None for one of text."""
    if sparse.issparse(X):
        X = X.tocoo()
        odd = np.flatnonzero(~np.isfinite(X.data))
        return sorted({int(X.col[k]) for k in odd if has_fault(X.data[k])})
    if not is_frame(X):
        with suppress(ValueError):
            X = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        if getattr(X, "ndim", 0) != 2:
            return []
    return [j for j in range(X.shape[1]) if has_fault(_as_numbers(column_at(X, j)))]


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


def _first_few(names: list[str]) -> list[str]:
    return names[:_N_NAMES_SHOWN] + ["..."] * (len(names) > _N_NAMES_SHOWN)
