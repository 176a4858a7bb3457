"""Columns as *knots*: the distinct pairs (value, class), in order, with counts.

A knot has a value and a tag, ``count << LABEL_BITS | label``. Equal values stay in the
order of their labels. Rows are first grouped by class, between ``borders``. Each class
is then sorted on its own and the classes are merged, which is much faster than an
argsort. In kernels, unsigned indices spare Numba its test for negative ones.
"""

from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

LABEL_BITS = 32
LABEL_MASK = 2**LABEL_BITS - 1
# Entries in a block: they fit in the cache, and keep Python's overhead small.
_BLOCK = 2**16

_Buffer: TypeAlias = tuple[Floats, Array]  # the values and the tags of some knots


class Knots(NamedTuple):
    """The k-th column's knots run from ``starts[k]`` to ``starts[k + 1]``."""

    values: Floats
    tags: Array
    starts: Indices


def transpose_by_class(X: Matrix, y: Indices) -> Matrix:
    """Return a copy of ``X.T`` with the classes in order."""
    order = np.argsort(y.astype(np.min_scalar_type(y.max())), kind="stable")  # by radix
    if sparse.issparse(X):
        return X[order].T.tocsr()
    columns = np.empty(X.shape[::-1])
    for rows in row_blocks(len(X), X.shape[1], _BLOCK, fewest=16):
        columns[:, rows] = X.take(order[rows], axis=0).T
    return columns


def split_blocks(columns: Matrix, n_classes: int) -> list[Matrix]:
    """Cut the transposed features into blocks of whole columns."""
    n_features, n_rows = columns.shape
    if sparse.issparse(columns):
        totals = columns.indptr[1:] + n_classes * np.arange(1, n_features + 1)
    else:
        totals = n_rows * np.arange(1, n_features + 1)
    cuts = np.flatnonzero(np.diff(totals // _BLOCK)) + 1
    return [columns[start:stop] for start, stop in pairwise([0, *cuts, n_features])]


def sort_block(block: Matrix, borders: Indices) -> Floats | Knots:
    """Sort a dense block within each class, and a sparse one into its knots."""
    if sparse.issparse(block):
        n_columns = block.shape[0]
        knots = _allocate(block.nnz + n_columns * (borders.size - 1), n_columns)
        rows, pointers = block.indices.astype(np.intp), block.indptr.astype(np.intp)
        _fill_sparse_knots(block.data, rows, pointers, borders, knots)
        return knots
    block = np.require(block, requirements=["C", "W"])  # a worker's may be read-only
    for start, stop in pairwise(borders):
        block[:, start:stop].sort()
    return block


def read_knots(block: Floats | Knots, borders: Indices) -> Knots:
    """Return the knots of a sorted block."""
    if isinstance(block, Knots):
        return block
    knots = _allocate(block.size, len(block))
    _fill_dense_knots(block, borders, knots)
    return knots


def _allocate(size: int, n_columns: int) -> Knots:
    return Knots(
        np.empty(size), np.empty(size, np.int64), np.zeros(n_columns + 1, np.intp)
    )


@kernel
def _fill_dense_knots(block: Floats, borders: Indices, knots: Knots) -> None:
    """Each row of ``block`` is a column that is sorted within each class."""
    values, tags, starts = knots
    loose = loose_values, loose_tags = np.empty_like(values), np.empty_like(tags)
    runs = np.empty_like(borders)
    for k in range(block.shape[0]):
        size = runs[0] = 0
        for label in range(borders.size - 1):
            own, count = block[k, borders[label] : borders[label + 1]], 0
            for i in range(own.size):
                count += 1
                if i + 1 == own.size or own[i + 1] > own[i]:
                    loose_values[np.uintp(size)] = own[i]
                    loose_tags[np.uintp(size)] = count << LABEL_BITS | label
                    size, count = size + 1, 0
            runs[label + 1] = size
        start = starts[k]
        starts[k + 1] = start + size
        _merge_runs(runs, loose, (values[start:], tags[start:]))


@kernel
def _fill_sparse_knots(
    data: Floats, rows: Indices, pointers: Indices, borders: Indices, knots: Knots
) -> None:
    """The zeros of a class make one knot. Equal stored values stay apart.

    Each column's ``rows`` must be in order.
    """
    values, tags, starts = knots
    loose = loose_values, loose_tags = np.empty_like(values), np.empty_like(tags)
    runs = np.arange(values.size + 1)
    for k in range(pointers.size - 1):
        size, i = 0, pointers[k]
        for label in range(borders.size - 1):
            n_zeros = borders[label + 1] - borders[label]
            while i < pointers[k + 1] and rows[i] < borders[label + 1]:
                loose_values[size], loose_tags[size] = data[i], 1 << LABEL_BITS | label
                size, i, n_zeros = size + 1, i + 1, n_zeros - 1
            loose_values[size], loose_tags[size] = 0.0, n_zeros << LABEL_BITS | label
            size += n_zeros > 0
        start = starts[k]
        starts[k + 1] = start + size
        _merge_runs(runs[: size + 1], loose, (values[start:], tags[start:]))


@kernel
def _merge_runs(runs: Indices, given: _Buffer, out: _Buffer) -> None:
    """Merge the sorted runs that begin at ``runs``, in pairs, overwriting the input."""
    n_runs, width, is_out, index = runs.size - 1, 1, False, np.uintp
    while width < n_runs or not is_out:
        (values, tags), (out_values, out_tags) = given, out
        for k in range(0, n_runs, 2 * width):
            a, middle = runs[k], runs[min(k + width, n_runs)]
            b, stop = middle, runs[min(k + 2 * width, n_runs)]
            for place in range(a, stop):
                # Without a branch on the values, which would be mispredicted.
                is_less = values[index(min(b, stop - 1))] < values[index(a)]
                from_b = (a == middle) | ((b < stop) & is_less)
                source = index(b if from_b else a)
                out_values[index(place)] = values[source]
                out_tags[index(place)] = tags[source]
                a, b = a + 1 - from_b, b + from_b
        given, out = out, given
        width, is_out = 2 * width, not is_out
