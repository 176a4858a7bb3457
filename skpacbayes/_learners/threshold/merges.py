"""Kernels that turn columns, with their rows grouped by class, into ordered steps.

A step has a value and a tag, ``count << LABEL_BITS | label``. Equal values stay in the
order of their labels. Unsigned indices spare Numba its test for negative ones.
"""

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices

LABEL_BITS = 32
LABEL_MASK = 2**LABEL_BITS - 1
# Up to this many steps, comparing every pair is quicker than merging.
_SHORT = 64


@kernel
def fill_dense_steps(
    block: Floats, borders: Indices, values: Floats, tags: Array, starts: Indices
) -> None:
    """Each row of ``block`` is a column that is sorted within each class."""
    loose_values, loose_tags = np.empty(borders[-1]), np.empty(borders[-1], np.int64)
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
        _merge_runs(runs, loose_values, loose_tags, values[start:], tags[start:])


@kernel
def fill_sparse_steps(
    data: Floats,
    rows: Indices,
    pointers: Indices,
    borders: Indices,
    values: Floats,
    tags: Array,
    starts: Indices,
) -> None:
    """The zeros of a class make one step. Equal stored values stay apart.

    Each column's ``rows`` must be in order.
    """
    loose_values, loose_tags = np.empty_like(values), np.empty_like(tags)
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
        if size > _SHORT:
            _merge_runs(
                runs[: size + 1], loose_values, loose_tags, values[start:], tags[start:]
            )
            continue
        for i in range(size):
            value, place = loose_values[i], start
            for j in range(size):
                other = loose_values[np.uintp(j)]
                place += (other < value) | ((other == value) & (j < i))
            values[place], tags[place] = value, loose_tags[i]


@kernel
def _merge_runs(
    runs: Indices, values: Floats, tags: Array, out_values: Floats, out_tags: Array
) -> None:
    """Merge the sorted runs that begin at ``runs``, in pairs, overwriting the input."""
    n_runs, width, is_out = runs.size - 1, 1, False
    while width < n_runs or not is_out:
        for k in range(0, n_runs, 2 * width):
            middle, stop = (
                runs[min(k + width, n_runs)],
                runs[min(k + 2 * width, n_runs)],
            )
            _merge_two(runs[k], middle, stop, values, tags, out_values, out_tags)
        values, tags, out_values, out_tags = out_values, out_tags, values, tags
        width, is_out = 2 * width, not is_out


@kernel
def _merge_two(
    start: int,
    middle: int,
    stop: int,
    values: Floats,
    tags: Array,
    out_values: Floats,
    out_tags: Array,
) -> None:
    """Merge without branches, and from both ends, which the processor overlaps."""
    index = np.uintp
    a, a_end, b, b_end, front, back = start, middle, middle, stop, start, stop
    while a < a_end and b < b_end:
        for _ in range(min(a_end - a, b_end - b)):
            from_b = values[index(b)] < values[index(a)]
            source = index(b if from_b else a)
            out_values[index(front)], out_tags[index(front)] = (
                values[source],
                tags[source],
            )
            a, b, front = a + 1 - from_b, b + from_b, front + 1
            from_a = values[index(b_end - 1)] < values[index(a_end - 1)]
            a_end, b_end, back = a_end - from_a, b_end - 1 + from_a, back - 1
            source = index(a_end if from_a else b_end)
            out_values[index(back)], out_tags[index(back)] = (
                values[source],
                tags[source],
            )
    shift = (a if a < a_end else b) - front
    for k in range(front, back):
        out_values[k], out_tags[k] = values[k + shift], tags[k + shift]
