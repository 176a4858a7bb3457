"""Columns as *steps*: the distinct pairs (value, class), in order, with counts."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._learners.threshold.merges import fill_dense_steps, fill_sparse_steps
from skpacbayes._utils.kernel import kernel, read_only
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# Entries in a block: they fit in the cache, and keep Python's overhead small.
_BLOCK = 2**16
# Columns that are transposed together: one read of a row fills two cache lines.
_STRIP = 16
# Rows between the thresholds at which narrow() looks.
_PIVOT_SPACING = 256


class Steps(NamedTuple):
    """The k-th column's steps run from ``starts[k]`` to ``starts[k + 1]``."""

    values: Floats
    tags: Array
    starts: Indices


def transpose_by_class(X: Matrix, y: Indices, borders: Indices) -> Matrix:
    """Return a copy of ``X.T`` with class a from ``borders[a]`` to the next border."""
    if sparse.issparse(X):
        return X[np.argsort(y)].T.tocsr()
    X = read_only(X)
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
        return _sparse_steps(block, borders)
    block = np.require(block, requirements=["C", "W"])  # a worker's may be read-only
    for start, stop in pairwise(borders):
        block[:, start:stop].sort()
    return block


def narrow(block: Floats | Steps, borders: Indices, max_errors: int) -> Floats | Steps:
    """Clip a tall sorted column, keeping every rule with at most ``max_errors``.

    Its tails then collapse into a few steps, where all rules have more errors still.
    """
    if isinstance(block, Steps) or len(block) > 1:
        return block
    (column,) = block
    pivots = np.unique(np.append(column[::_PIVOT_SPACING], [-np.inf, np.inf]))
    parts = np.split(column, borders[1:-1])
    left = np.array([np.searchsorted(part, pivots, side="right") for part in parts])
    right = np.diff(borders)[:, None] - left
    most_correct = left[:, 1:].max(axis=0) + right[:, :-1].max(axis=0)
    useful = np.flatnonzero(most_correct >= column.size - max_errors)
    # One more stretch on each side, so that a clipped value is never a useful one.
    ends = np.take(pivots, [useful[0] - 1, useful[-1] + 2], mode="clip")
    return np.clip(block, *ends)


def read_steps(block: Floats | Steps, borders: Indices) -> Steps:
    """Return the steps of a sorted block."""
    if isinstance(block, Steps):
        return block
    steps = _allocate(block.size, len(block))
    fill_dense_steps(block, borders, *steps)
    return steps


def _sparse_steps(block: Matrix, borders: Indices) -> Steps:
    n_columns = block.shape[0]
    steps = _allocate(block.nnz + n_columns * (borders.size - 1), n_columns)
    rows, pointers = block.indices.astype(np.intp), block.indptr.astype(np.intp)
    fill_sparse_steps(block.data, rows, pointers, borders, *steps)
    return steps


def _allocate(size: int, n_columns: int) -> Steps:
    return Steps(
        np.empty(size), np.empty(size, np.int64), np.zeros(n_columns + 1, np.intp)
    )


@kernel
def _gather(X: Floats, y: Indices, first: int, cursors: Indices, strip: Floats) -> None:
    for i in range(y.size):
        place = cursors[y[i]]
        cursors[y[i]] = place + 1
        for k in range(strip.shape[0]):
            strip[k, place] = X[i, first + k]
