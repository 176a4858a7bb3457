"""Columns as *steps*: the distinct pairs (value, class), in order, with counts."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._kernel import kernel
from skpacbayes._typing import Array, Floats, Indices, Matrix

# Entries in a block: they fit in the cache, and keep Python's overhead small.
_BLOCK = 2**16
# Columns that are transposed together: one read of a row fills two cache lines.
_STRIP = 16


class Steps(NamedTuple):
    """The k-th column's steps run from ``starts[k]`` to ``starts[k + 1]``."""

    values: Floats
    labels: Array
    counts: Array
    starts: Indices


def transpose_by_class(X: Matrix, y: Indices, borders: Indices) -> Matrix:
    """Return a copy of ``X.T`` with class a from ``borders[a]`` to the next border."""
    if sparse.issparse(X):
        return X[np.argsort(y)].T.tocsr()
    X = X.view()
    X.flags.writeable = False  # one compiled signature
    columns = np.empty(X.shape[::-1])
    for first in range(0, len(columns), _STRIP):
        _gather(X, y, first, borders[:-1].copy(), columns[first : first + _STRIP])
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


def sort_block(block: Matrix, borders: Indices) -> Floats | Steps:
    """Sort a dense block within each class, which is much faster than an argsort."""
    if sparse.issparse(block):
        return _sparse_steps(block.tocoo(), borders)
    block = np.require(block, requirements=["C", "W"])  # a worker's may be read-only
    for start, stop in pairwise(borders):
        block[:, start:stop].sort()
    return block


def read_steps(block: Floats | Steps, borders: Indices) -> Steps:
    """Return the steps of a sorted block."""
    if isinstance(block, Steps):
        return block
    steps = Steps(
        np.empty(block.size),
        np.empty(block.size, np.uint32),
        np.empty(block.size, np.uint32),
        np.zeros(len(block) + 1, np.intp),
    )
    _merge_classes(block, borders, *steps)
    return steps


def _sparse_steps(block: Matrix, borders: Indices) -> Steps:
    """The zeros of a class make one step. Equal stored values may stay apart."""
    n_classes = borders.size - 1
    stored_labels = np.searchsorted(borders, block.col, side="right") - 1
    stored = block.row.astype(np.intp) * n_classes + stored_labels
    n_zeros = np.tile(np.diff(borders), block.shape[0])
    n_zeros -= np.bincount(stored, minlength=n_zeros.size)
    zeros = np.flatnonzero(n_zeros)
    places, labels = np.divmod(np.append(stored, zeros), n_classes)
    values = np.append(block.data, np.zeros(zeros.size))
    counts = np.append(np.ones_like(stored), n_zeros[zeros])
    order = np.lexsort((labels, values, places))
    return Steps(
        values[order],
        labels[order].astype(np.uint32),
        counts[order].astype(np.uint32),
        np.append(0, np.cumsum(np.bincount(places))),
    )


@kernel
def _gather(X: Floats, y: Indices, first: int, cursors: Indices, strip: Floats) -> None:
    for i in range(y.size):
        place = cursors[y[i]]
        cursors[y[i]] = place + 1
        for k in range(strip.shape[0]):
            strip[k, place] = X[i, first + k]


@kernel
def _merge_classes(
    block: Floats,
    borders: Indices,
    values: Floats,
    labels: Array,
    counts: Array,
    starts: Indices,
) -> None:
    n_classes = borders.size - 1
    cursors = np.empty(n_classes, np.intp)
    heads = np.empty(n_classes)
    n_steps = 0
    for k in range(block.shape[0]):
        column = block[k]
        for other in range(n_classes):
            first = cursors[other] = borders[other]
            heads[other] = column[first] if first < borders[other + 1] else math.inf
        while True:
            # Unsigned indices spare Numba its test for negative ones.
            label, value = np.uintp(0), heads[0]
            for other in range(1, n_classes):
                label = np.uintp(other) if heads[other] < value else label
                value = min(value, heads[other])
            if value == math.inf:
                break
            first, end = cursors[label], borders[label + np.uintp(1)]
            last = first + 1
            while last < end and column[np.uintp(last)] == value:
                last += 1
            cursors[label] = last
            heads[label] = column[np.uintp(last)] if last < end else math.inf
            values[n_steps] = value
            labels[n_steps] = label
            counts[n_steps] = last - first
            n_steps += 1
        starts[k + 1] = n_steps
