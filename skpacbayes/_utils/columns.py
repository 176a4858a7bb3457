"""The columns of any container of rows: their names, and which are at fault.

Narwhals gives an Arrow table the interface of polars. Frames of pandas and polars are
read as they are: it refuses repeated names, and would slow the prediction of one row.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skpacbayes._utils.errors import raise_with
from skpacbayes._utils.typing import Array, Matrix

_N_NAMES_SHOWN = 5


def is_missing(value: Any) -> bool:
    """Recognise None, NaN and pandas' NA, whose comparisons have no truth value."""
    return value is None or (value == value) not in {True}


def count_rows(X: Matrix) -> int:
    """Count the rows of any container; a sparse matrix has no ``len``."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def is_frame(X: Matrix) -> bool:
    """Recognise a table of pandas, polars or Arrow, without importing any."""
    kind = type(X)
    return hasattr(kind, "columns") and (hasattr(kind, "dtypes") or _is_arrow_table(X))


def decoded(values: Any) -> Any:
    """Expand Arrow's dictionaries, whose nulls NumPy would read as some level."""
    if _is_arrow_table(values):
        return values.from_arrays([*map(decoded, values.columns)], values.column_names)
    if hasattr(type(values), "num_chunks") and hasattr(values.type, "index_type"):
        return values.cast(values.type.value_type)
    return values


def column_at(X: Matrix, j: int) -> Any:
    """Return column ``j``; a container of one dimension is its own column."""
    if isinstance(X, list | tuple):
        is_table = isinstance(X[0], list | tuple | np.ndarray)
        return [row[j] for row in X if j < len(row)] if is_table else X
    if len(X.shape) == 1:
        return X
    if _is_arrow_table(X):
        return np.asarray(decoded(X.column(j)))
    return X.iloc[:, j] if hasattr(X, "iloc") else X[:, j]


def column_types(X: Matrix) -> list[Any]:
    """Return the dtype of each of a frame's columns."""
    return nw.from_native(X).schema.dtypes() if _is_arrow_table(X) else list(X.dtypes)


def column_names(X: Matrix) -> list[str] | None:
    """Return a frame's column names as text, even if they are integers."""
    if not is_frame(X):
        return None
    names = X.column_names if _is_arrow_table(X) else X.columns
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
def naming_columns(X: Matrix, advice: str = "") -> Iterator[None]:
    """Add to an error the columns that hold anything but finite numbers."""
    try:
        yield
    except (TypeError, ValueError) as error:
        found = [f"{k} in {name_columns(X, js)}" for k, js in _find_faults(X).items()]
        facts = f"X has {' and '.join(found)}"
        if found and facts not in str(error):  # a check further in may have named them
            raise_with(error, f"{facts}, which may be the cause of this error:", advice)
        raise


def _is_arrow_table(X: Matrix) -> bool:
    return hasattr(type(X), "to_batches")  # narwhals' test would slow a prediction


def _find_faults(X: Matrix) -> dict[str, list[int]]:
    if sparse.issparse(X):
        X = X.tocoo()
        tests = {"infinity": np.isinf(X.data), "missing values": np.isnan(X.data)}
        return {k: np.unique(X.col[at]).tolist() for k, at in tests.items() if at.any()}
    if not is_frame(X) and not isinstance(X, np.ndarray):
        with suppress(ValueError):
            X = np.asarray(X, dtype=object)
    found: dict[str, list[int]] = {}
    for j in range(X.shape[1] if len(getattr(X, "shape", ())) == 2 else 0):
        if fault := _fault_of(np.asarray(column_at(X, j))):
            found.setdefault(fault, []).append(j)
    return found


def _fault_of(values: Array) -> str | None:
    with suppress(TypeError, ValueError, OverflowError):
        if values.dtype == object:
            values = np.array([np.nan if is_missing(v) else v for v in values])
        if values.dtype.kind not in "mMc":
            if np.isinf(values := values.astype(np.float64)).any():
                return "infinity"
            return "missing values" if np.isnan(values).any() else None
    return "values that are not numbers"


def _first_few(names: list[str]) -> list[str]:
    return names[:_N_NAMES_SHOWN] + ["..."] * (len(names) > _N_NAMES_SHOWN)
