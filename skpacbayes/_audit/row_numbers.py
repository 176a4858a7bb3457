"""A row number among the features, which tells where in a sorted file a row stood."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.special import bdtr
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name

from skpacbayes._audit.user_models import agree
from skpacbayes._utils.columns import count_rows, is_frame
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# The chance that a table of independent rows raises the alarm.
_FALSE_ALARMS = 1e-6
# Rows that show whether a column holds mostly distinct whole numbers.
_N_GLANCED = 128
# A row number stays mostly distinct even if the table was imported twice.
_LEAST_DISTINCT_SHARE = 0.45
# Rows whose predictions are tried with other values in the column.
_N_PROBED = 512


def find_row_numbers(table: Matrix) -> list[int]:
    """Return the columns of whole numbers that independent draws would not give."""
    columns = _suspects(table)
    values = (_dense(table[:, [j]])[:, 0] for j in columns)
    level = _FALSE_ALARMS / max(columns.size, 1)
    return [j for j, v in zip(columns, values, strict=True) if _p_value(v) < level]


def find_use_of_row_number(
    predict: Callable[[Matrix], Array],
    X: Matrix,
    columns: Sequence[int],
    names: Sequence[str] | None,
) -> str | None:
    """Say so if ``predict`` changes with one of these columns of ``X``."""
    if not columns:
        return None
    rows = _spread_out(count_rows(X), _N_PROBED)
    probe = take_rows(X, rows)
    usual = np.asarray(predict(deepcopy(probe)))
    places = np.arange(rows.size)
    for j in columns:
        for sources in (places[::-1], 0 * places, 0 * places + places[-1]):
            if not agree(np.asarray(predict(_moved(probe, j, sources))), usual, usual):
                return (
                    f"Column {j if names is None else repr(names[j])} looks like a row "
                    "number or a date: its values crowd a range and hardly repeat, as "
                    "independent draws would not. The predictions depend on it. Drop "
                    "that column, and fit again."
                )
    return None


def _suspects(table: Matrix) -> Indices:
    rows = _spread_out(table.shape[0], _N_GLANCED)
    few = table[rows[[rows.size // 3, rows.size // 2, -1]]]
    if sparse.issparse(table):
        columns = np.unique(few.indices[few.data == np.floor(few.data)])
    else:
        few = few.astype(np.float64)
        is_whole = np.all(few == np.floor(few), axis=0)
        columns = np.flatnonzero(is_whole & np.any(np.abs(few) > 1, axis=0))
    if columns.size == 0:
        return columns
    ordered = np.sort(_dense(table[rows][:, columns]), axis=0)
    n_distinct = 1 + np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
    return columns[n_distinct > _LEAST_DISTINCT_SHARE * rows.size]


def _p_value(column: Floats) -> float:
    """Test for too few equal pairs, beside the pairs that are a few steps apart.

    Under any law, two independent draws are k steps apart at most twice as often as
    they are equal, since 2 p(i) p(i + k) <= p(i)^2 + p(i + k)^2.
    """
    values, counts = np.unique(column[np.abs(column) < 2.0**62], return_counts=True)
    if values.size < 2 or np.any(values != np.floor(values)):
        return 1.0
    gaps = np.diff(values.astype(np.int64))
    gaps //= np.gcd.reduce(gaps)
    width = int(np.sort(gaps)[gaps.size // 2])
    places, passed = np.append(0, np.cumsum(gaps)), np.cumsum(counts)
    reached = passed[np.searchsorted(places, places + width, side="right") - 1]
    n_close, n_equal = counts @ (reached - passed), counts @ (counts - 1) // 2
    return float(bdtr(n_equal, n_equal + n_close, 1 / (1 + 2 * width)))


def _spread_out(n_rows: int, size: int) -> Indices:
    return np.linspace(0, n_rows - 1, min(size, n_rows)).astype(np.intp)


def _dense(part: Matrix) -> Floats:
    return np.asarray(part.toarray() if sparse.issparse(part) else part, np.float64)


def _moved(X: Matrix, j: int, sources: Indices) -> Matrix:
    """Return a copy in which each row takes column ``j`` from another row."""
    if hasattr(X, "isetitem"):  # pandas, whose names may repeat
        moved = X.copy()
        moved.isetitem(j, X.iloc[sources, j].array)
        return moved
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[:, int(j)][sources]).to_native()
    if sparse.issparse(X):
        parts = X[:, :j], X[sources][:, [j]], X[:, j + 1 :]
        return sparse.hstack(parts, format="csr")
    moved = np.array(X)
    flat = moved.reshape(len(moved), -1)
    flat[:, j] = flat[sources, j]
    return moved
