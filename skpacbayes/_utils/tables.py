"""Any container of rows as a table of numbers, and hashes of its rows."""

import hashlib
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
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
    if hasattr(X, "columns") and len(X.shape) == 2:
        if all(getattr(dtype, "kind", "O") in "biuf" for dtype in X.dtypes):
            return X.to_numpy(np.float64, na_value=np.nan)
        columns = [X.iloc[:, j] if hasattr(X, "iloc") else X[:, j] for j in _width(X)]
        return np.column_stack([as_numbers(column) for column in columns])
    if not hasattr(X, "shape"):
        X = _rows_as_array(X)
    X = np.asarray(X).reshape(X.shape[0], -1)
    if X.dtype.kind in "biuf":
        return X
    return np.column_stack([as_numbers(X[:, j]) for j in _width(X)])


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
    """Whether two hashes are equal. Only the few that share a slot are sorted."""
    suspects = np.sort(_sharing_a_slot(hashes))
    return bool(np.any(suspects[1:] == suspects[:-1]))


def digest(*arrays: Array) -> str:
    """Return a short hash of some arrays, in their order."""
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()[:32]


def _width(X: Matrix) -> Iterator[int]:
    return iter(range(X.shape[1]))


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
def _sharing_a_slot(hashes: Array) -> Array:
    n_bits = int(math.log2(hashes.size + 8)) + 5  # 16 to 32 slots for each hash
    shift, one = np.uint64(64 - n_bits), np.uint64(1)
    once, twice = np.zeros((2, 2 ** (n_bits - 6)), np.uint64)
    for value in hashes:
        slot = value * GOLDEN >> shift
        word, bit = slot >> np.uint64(6), one << (slot & np.uint64(63))
        if once[word] & bit:
            twice[word] |= bit
        once[word] |= bit
    found, n_found = np.empty_like(hashes), 0
    for value in hashes:
        slot = value * GOLDEN >> shift
        found[n_found] = value
        n_found += int(twice[slot >> np.uint64(6)] >> (slot & np.uint64(63)) & one > 0)
    return found[:n_found]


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
