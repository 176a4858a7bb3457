"""Any container of rows as a table of numbers, and hashes of its rows."""

import hashlib
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.columns import column_at, column_types, is_frame
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.typing import Array, Floats, Matrix

# An odd multiplier, from the golden ratio, that spreads low bits over high ones.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NAN_BITS = np.float64(np.nan).view(np.uint64)
# Shifts that bring a float's leading digits and exponent down to its lowest bits.
_SHIFTS = np.uint64(29), np.uint64(52)


def as_table(X: Matrix) -> Matrix:
    """Return a numeric array or CSR matrix in which only equal values are equal."""
    if sparse.issparse(X):
        return X.tocsr()
    if not is_frame(X):
        X = X if hasattr(X, "shape") else _rows_as_array(X)
        X = np.asarray(X).reshape(X.shape[0], -1)
        if X.dtype.kind in "biuf":
            return X
    elif all(getattr(dtype, "kind", "O") in "biuf" for dtype in column_types(X)):
        return X.to_numpy(np.float64, na_value=np.nan)
    return np.column_stack([as_numbers(column_at(X, j)) for j in range(X.shape[1])])


def as_numbers(column: Any) -> Floats:
    """Return numbers as they are, times as counts, and a hash of anything else."""
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        return values.view(np.int64).astype(np.float64)
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    items = values.tolist()
    try:
        numbers = {item: _as_number(item) for item in set(items)}
    except TypeError:  # lists or dictionaries
        return np.array([_as_number(item) for item in items])
    return np.array([numbers[item] for item in items])


def hash_rows(table: Matrix, start: int = 0, stop: int | None = None) -> Array:
    """Return 64 bits for each row of some columns. Zeros add nothing, stored or not."""
    n_rows, n_columns = table.shape
    stop = n_columns if stop is None else stop
    hashes, salts = np.empty(n_rows, np.uint64), _salts(n_columns)[start:stop]
    if sparse.issparse(table):
        part = table if stop - start == n_columns else table[:, start:stop]
        terms = hash_rows(part.data[:, None]) * salts[part.indices]
        totals = np.append(np.uint64(0), np.cumsum(terms))
        return np.diff(totals[part.indptr])
    for rows in row_blocks(n_rows, n_columns, 2**20):
        block = np.ascontiguousarray(table[rows, start:stop], np.float64)
        _fill_hashes(read_only(block.view(np.uint64)), salts, hashes[rows])
    return hashes


def any_repeats(hashes: Array) -> bool:
    """Whether two hashes are equal."""
    ordered = np.sort(hashes)
    return bool(np.any(ordered[1:] == ordered[:-1]))


def digest(*arrays: Array) -> str:
    """Return a short hash of some arrays, in their order."""
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()[:32]


def _rows_as_array(rows: Any) -> Array:
    """A list may hold rows of one length, or texts, dictionaries or ragged rows."""
    is_row = (isinstance(row, list | tuple | np.ndarray) for row in rows)
    if all(is_row) and len(set(map(len, rows))) == 1:
        try:
            return np.asarray(rows, np.float64)
        except (TypeError, ValueError):
            pass
    return np.fromiter(rows, object, len(rows))


def _as_number(item: Any) -> float:
    if isinstance(item, int | float | np.integer | np.floating) and item == item:
        return float(item)
    text = repr(item.tolist() if isinstance(item, np.ndarray) else item)
    bits = hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest()
    return int.from_bytes(bits, "little") + 0.5  # never a whole number, nor 0


@lru_cache(maxsize=4)
def _salts(n_columns: int) -> Array:
    """Return odd multipliers, the first 1. They are fixed: hashes get stored."""
    salts = np.random.PCG64(0).random_raw(n_columns) | np.uint64(1)
    salts[:1] = 1
    return read_only(salts)


@kernel
def _fill_hashes(bits: Array, salts: Array, hashes: Array) -> None:
    one = np.uint64(1)
    for i in range(hashes.size):
        total = np.uint64(0)
        for j in range(salts.size):
            value = bits[i, j]
            magnitude = value << one
            value = value if magnitude else magnitude  # -0.0 is 0.0
            value = _NAN_BITS if magnitude >= _NAN_BITS << one else value
            total += (value ^ value >> _SHIFTS[0] ^ value >> _SHIFTS[1]) * salts[j]
        hashes[i] = total
