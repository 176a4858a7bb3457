"""Growing one boosted tree from histograms, and adding it to the probabilities.

The training rows come first, and the held-out rows after them.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Array, Floats, Indices

# The codes, column by column; where each column's bins start among all bins; its
# commonest code; and as in CSR, each training row's other bins and where they start.
# Leaving out the commonest makes one-hot and sparse columns nearly free.
Bins = tuple[Array, Indices, Indices, Array, Indices]
# Each row's label and weight.
Labelled = tuple[Indices, Floats]

# The mean over the folds smooths what such large steps leave rough.
_LEARNING_RATE = 0.25
# The ridge on a leaf's value, in units of the Hessian: one row of even odds is 0.25.
_RIDGE = 0.5
# Where a class is unlikely, the Hessian is tiny and Newton's step far too long.
_LONGEST_STEP = 4.0
# A split must beat another by this share, lest rounding decide between equals.
_MARGIN = 1 + 1e-9
# In nats. A smaller gain is not worth a node.
_LEAST_GAIN = 1e-3


@kernel
def grow_leaves(
    bins: Bins,
    slopes: Floats,
    span: tuple[int, int],
    is_open: Array,
    limits: tuple[int, int, int],
    histograms: Floats,
    leaves: Array,
    gains: Floats,
) -> Array:
    """Split the best leaf, again and again, by the slopes of a ``span`` of the rows.

    Return each node's column, last code on the left, and left child. A leaf has its
    number, 0 and 0 instead. Write each row's leaf, and add to each column's gains. A
    cut may follow only a bin that ``is_open``. A leaf's histogram has its gradients,
    Hessians and count in each bin, and last in all.
    """
    (codes, offsets, _, _, _), max_leaves = bins, len(histograms)
    max_depth, min_split, min_leaf = limits
    rows, spare = np.empty_like(leaves), np.empty_like(leaves)
    for row in range(rows.size):
        rows[row] = row + span[0] - rows.size * (row + span[0] >= rows.size)
    splits = np.zeros((2 * max_leaves - 1, 3), np.intp)
    # For each leaf: its node, its rows, how many are in the span, and its depth.
    node, start, stop, size, depth = np.zeros((5, max_leaves), np.intp)
    best_gain, best_split = np.empty(max_leaves), np.zeros((max_leaves, 3), np.intp)
    stop[0], size[0], n_leaves, old, new = leaves.size, span[1] - span[0], 1, 0, 0
    while n_leaves < max_leaves:
        own = rows[start[new] : start[new] + size[new]]
        _fill_histogram(bins, own, slopes, histograms[new])
        whole, part = histograms[old], histograms[new]
        for cell in range(len(whole) if new != old else 0):
            for k in range(3):
                whole[cell, k] -= part[cell, k]
        for leaf in old, new:
            best_gain[leaf] = 0.0
            if size[leaf] >= min_split and depth[leaf] < max_depth:
                sums, found = histograms[leaf], best_split[leaf]
                best_gain[leaf] = _best_split(sums, offsets, is_open, min_leaf, found)
        old, new = 0, n_leaves
        for leaf in range(n_leaves):
            old = leaf if best_gain[leaf] > best_gain[old] * _MARGIN else old
        if best_gain[old] == 0:
            break
        column, code, n_left = best_split[old]
        gains[column] += best_gain[old]
        inside = rows[start[old] : stop[old]]
        middle = start[old] + _partition(codes[column], code, inside, spare)
        left = 2 * n_leaves - 1
        splits[node[old], 0], splits[node[old], 1] = column, code
        splits[node[old], 2] = left
        # The new leaf is the smaller child, and the other's histogram is a difference.
        low, high = (new, old) if 2 * n_left < size[old] else (old, new)
        first, end, n_right = start[old], stop[old], size[old] - n_left
        node[low], start[low], stop[low], size[low] = left, first, middle, n_left
        node[high], start[high], stop[high], size[high] = left + 1, middle, end, n_right
        depth[old] = depth[new] = depth[old] + 1
        n_leaves += 1
    for leaf in range(n_leaves):
        splits[node[leaf], 0] = leaf
        for i in range(start[leaf], stop[leaf]):
            leaves[rows[i]] = leaf
    return splits[: 2 * n_leaves - 1]


@kernel(reorder=True)
def add_tree(
    leaves: Array, rows: Labelled, n_training: int, shares: Floats, values: Floats
) -> float:
    """Fill the zeroed ``values``, and apply them; return the held-out log loss."""
    (labels, weights), (n_leaves, n_classes) = rows, values.shape
    factors = np.zeros(values.shape)  # first the Hessians
    for row in range(n_training):
        leaf = leaves[row]
        values[leaf, labels[row]] += weights[row]
        for label in range(n_classes):
            expected = weights[row] * shares[row, label]
            values[leaf, label] -= expected
            factors[leaf, label] += expected * (1 - shares[row, label])
    rate = _LEARNING_RATE * (1 - 1 / n_classes)  # a step also lowers the other classes
    for leaf in range(n_leaves):
        for label in range(n_classes):
            step = values[leaf, label] / (factors[leaf, label] + _RIDGE)
            values[leaf, label] = rate * min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
            factors[leaf, label] = math.exp(values[leaf, label])
    loss = 0.0
    for row in range(labels.size):
        total = 0.0
        for label in range(n_classes):
            shares[row, label] *= factors[leaves[row], label]
            total += shares[row, label]
        for label in range(n_classes):
            shares[row, label] /= total
        if row >= n_training:
            loss -= weights[row] * math.log(shares[row, labels[row]])
    return loss


@part_of_kernel
def _fill_histogram(bins: Bins, rows: Array, slopes: Floats, histogram: Floats) -> None:
    """Add up the rows' gradients, Hessians and count, in each bin and in all."""
    (_, offsets, commonest, entries, starts), total = bins, histogram[-1]
    for cell in range(len(histogram)):
        for part in range(3):
            histogram[cell, part] = 0.0
    gradients = hessians = 0.0
    for row in rows:
        gradient, hessian = slopes[row, 0], slopes[row, 1]
        gradients, hessians = gradients + gradient, hessians + hessian
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            cell = entries[entry]
            histogram[cell, 0] += gradient
            histogram[cell, 1] += hessian
            histogram[cell, 2] += 1.0
    total[0], total[1], total[2] = gradients, hessians, rows.size
    for j in range(commonest.size):
        for part in range(3):
            rest = total[part]
            for other in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
                rest -= histogram[other, part]
            histogram[offsets[j] + commonest[j], part] = rest


@part_of_kernel
def _best_split(
    histogram: Floats, offsets: Indices, is_open: Array, min_leaf: int, found: Indices
) -> float:
    """Return the largest gain, or 0; write its column, code, and rows on the left."""
    total = histogram[-1]
    unsplit = total[0] ** 2 / (total[1] + _RIDGE)
    needed, best = unsplit + _LEAST_GAIN, unsplit
    for j in range(offsets.size - 1):
        gradient, hessian, count = 0.0, _RIDGE, 0.0
        for cell in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1] - 1)):
            gradient += histogram[cell, 0]
            hessian += histogram[cell, 1]
            count += histogram[cell, 2]
            others = total[1] + 2 * _RIDGE - hessian
            score = gradient**2 * others + (total[0] - gradient) ** 2 * hessian
            if score > needed * hessian * others and (
                is_open[cell] and min_leaf <= count <= total[2] - min_leaf
            ):
                best = score / (hessian * others)
                needed = best * _MARGIN
                found[0], found[1], found[2] = j, np.int64(cell) - offsets[j], count
    return best - unsplit


@part_of_kernel
def _partition(codes: Array, last: int, rows: Array, spare: Array) -> int:
    """Put the left child's rows first, each side still in order, and count them."""
    n_left = n_right = 0
    for i in range(rows.size):
        right = codes[rows[i]] > last
        rows[np.uint64(n_left)] = spare[np.uint64(n_right)] = rows[i]
        n_left, n_right = n_left + 1 - right, n_right + right
    for i in range(n_right):
        rows[np.uint64(n_left + i)] = spare[i]
    return n_left
