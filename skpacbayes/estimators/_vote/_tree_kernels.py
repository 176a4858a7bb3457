"""Growing one randomised tree, and sending rows down it.

Rows and positions are unsigned, which spares the test for a negative index.
"""

from typing import Any

import numpy as np

from skpacbayes._kernel import kernel
from skpacbayes._typing import Array, Floats, Indices

# The right child follows the left one. A leaf has ``left == 0`` and keeps its class in
# ``feature``. The lowest bit of a split's ``feature`` sends missing values right.
NODE = np.dtype([("threshold", "f8"), ("feature", "u4"), ("left", "u4")])

# Data, row indices and column starts, as in CSC. Dense columns have no row indices.
Columns = tuple[Floats, Array, Indices]


@kernel
def grow_tree(
    columns: Columns,
    labels: Array,
    n_classes: int,
    rows: Array,
    n_cuts: int,
    min_rows: int,
    rng: np.random.Generator,
    nodes: Array,
) -> int:
    """Fill and count the zeroed ``nodes``, from sorted ``rows`` that get reordered.

    Other rows, and columns that are constant on these, have no effect at all.
    """
    values, codes, spare = np.empty(rows.size), np.empty_like(rows), np.empty_like(rows)
    features = _varying_features(columns, rows, values)
    n_tries = max(1, int(np.sqrt(features.size)))
    code_of, totals = np.full(n_classes, -1), np.empty(n_classes, np.int64)
    histogram = np.empty((n_cuts + 2) * n_classes, np.int64)
    pending = [(0, 0, rows.size, 0)]
    n_nodes = 1
    while pending:
        # The first n_known features are constant in this node.
        node, start, stop, n_known = pending.pop()
        inside, seen = rows[start:stop], values[: stop - start]
        counts = totals[: _count_classes(labels, inside, code_of, codes, totals)]
        best, effort, n_constant = 0.0, 0, n_known
        may_split = counts.size > 1 and inside.size >= min_rows
        for position in range(n_known, features.size if may_split else 0):
            drawn = position + int(rng.random() * (features.size - position))
            feature = features[drawn]
            features[drawn], features[position] = features[position], feature
            _gather(columns, feature, inside, seen)
            shift, nan_right = rng.random(), rng.random() < 0.5
            score, cut = _best_cut(
                seen, codes, counts, n_cuts, shift, nan_right, histogram
            )
            if score == 0:
                features[position], features[n_constant] = features[n_constant], feature
                n_constant += 1
            elif score > best:
                best, nodes[node].threshold = score, cut
                nodes[node].feature = 2 * feature + nan_right
            # A constant feature is a third of a try, or wide sparse data would be slow.
            effort += 3 if score else 1
            if best and effort >= 3 * n_tries:
                break
        if best == 0:
            nodes[node].feature = labels[inside[_commonest(codes, counts, rng)]]
            continue
        _gather(columns, np.int64(nodes[node].feature >> 1), inside, seen)
        middle = start + _partition(nodes[node], seen, inside, spare)
        nodes[node].left = n_nodes
        pending.append((n_nodes, start, middle, n_constant))
        pending.append((n_nodes + 1, middle, stop, n_constant))
        n_nodes += 2
    return n_nodes


@kernel
def fill_votes(nodes: Array, X: Floats, votes: Array) -> None:
    """Write the class of each row's leaf.

    All unfinished rows go down one level at a time, so no step waits for another, and
    there is no branch to mispredict.
    """
    votes[:] = 0
    active = np.arange(votes.size).astype(np.uint32)
    n_active = np.uint64(votes.size if nodes[0].left else 0)
    while n_active:
        n_before, n_active = n_active, np.uint64(0)
        for i in range(n_before):
            row = active[i]
            node = nodes[votes[row]]
            right = _goes_right(node, X[row, np.uint32(node.feature >> 1)])
            votes[row] = node.left + np.uint32(right)
            active[n_active] = row
            n_active += np.uint64(nodes[votes[row]].left != 0)
    for row in range(votes.size):
        votes[row] = nodes[votes[row]].feature


@kernel
def _goes_right(node: Any, value: float) -> bool:
    return (value > node.threshold) | ((value != value) & (node.feature & 1 == 1))


@kernel
def _gather(columns: Columns, feature: int, rows: Array, values: Floats) -> None:
    """Copy one column's values at the sorted ``rows``."""
    data, indices, starts = columns
    column = data[starts[feature] : starts[feature + 1]]
    if indices.size == 0:
        for i in range(rows.size):
            values[i] = column[rows[i]]
        return
    stored = indices[starts[feature] : starts[feature + 1]]
    values[:] = 0.0
    i = k = 0
    while i < rows.size and k < stored.size:
        if rows[i] < stored[k]:
            i = _skip_to(rows, i, stored[k])
        elif rows[i] > stored[k]:
            k = _skip_to(stored, k, rows[i])
        else:
            values[i] = column[k]
            i, k = i + 1, k + 1


@kernel
def _skip_to(ordered: Array, position: int, target: int) -> int:
    """Advance by doubling steps, over entries that are all below ``target``."""
    step = 1
    while position + step < ordered.size and ordered[position + step] < target:
        position, step = position + step, 2 * step
    return position + 1


@kernel
def _varying_features(columns: Columns, rows: Array, values: Floats) -> Indices:
    features = np.empty(columns[2].size - 1, np.intp)
    n_varying = 0
    for feature in range(features.size):
        features[n_varying] = feature
        # A few rows settle most columns.
        for size in (min(64, rows.size), rows.size):
            _gather(columns, feature, rows[:size], values[:size])
            low, high, n_missing = _extent(values[:size])
            if low < high or 0 < n_missing < size:
                n_varying += 1
                break
    return features[:n_varying]


@kernel
def _extent(values: Floats) -> tuple[float, float, int]:
    low, high, n_missing = np.inf, -np.inf, 0
    for i in range(values.size):
        value = values[i]
        low = value if value < low else low
        high = value if value > high else high
        n_missing += value != value
    return low, high, n_missing


@kernel
def _count_classes(
    labels: Array, rows: Array, code_of: Indices, codes: Array, counts: Indices
) -> int:
    """Number the classes that are present from 0, and count each one's rows."""
    n_present = 0
    for i in range(rows.size):
        label = labels[rows[i]]
        if code_of[label] < 0:
            code_of[label], counts[n_present] = n_present, 0
            n_present += 1
        codes[i] = code_of[label]
        counts[codes[i]] += 1
    for label in range(code_of.size):
        code_of[label] = -1
    return n_present


@kernel
def _best_cut(
    values: Floats,
    codes: Array,
    counts: Indices,
    n_cuts: int,
    shift: float,
    nan_right: bool,
    histogram: Indices,
) -> tuple[float, float]:
    """Return the best Gini score and cut among evenly spaced ones; 0 if constant.

    The random ``shift`` keeps cuts off the values, so rounding in a scaler decides
    nothing. It also makes the vote smooth between them.
    """
    low, high, n_missing = _extent(values)
    if not (low < high or 0 < n_missing < values.size):
        return 0.0, 0.0
    n_classes = counts.size
    for i in range((n_cuts + 2) * n_classes):
        histogram[i] = 0
    # Halves cannot overflow, and the floor keeps a tiny range from dividing by zero.
    width = max((high / 2 - low / 2) / n_cuts, 1e-300)
    density, nan_bin = 1 / width, n_cuts * nan_right
    for i in range(values.size):
        position = (values[i] / 2 - low / 2) * density + shift
        position = min(position, n_cuts) if position == position else nan_bin
        histogram[np.uint64(int(position) * n_classes + codes[i])] += 1
    best, best_bin = 1e-9, 0
    for cut in range(n_cuts):
        n_left = left_squares = right_squares = 0
        for code in range(n_classes):
            cell = np.uint64(cut * n_classes + code)
            left = histogram[cell]
            histogram[cell + np.uint64(n_classes)] += left
            n_left += left
            left_squares += left * left
            right_squares += (counts[code] - left) ** 2
        score = left_squares / n_left + right_squares / (values.size - n_left)
        if score > best:
            best, best_bin = score, cut
    if low == high:  # only the missing values differ
        return best, np.inf if nan_right else -np.inf
    threshold = 2 * (low / 2 + (best_bin + 1 - shift) * width)
    return best, threshold if low <= threshold < high else low


@kernel
def _commonest(codes: Array, counts: Indices, rng: np.random.Generator) -> int:
    """Return the position of a row of the commonest class."""
    best, best_code = 0.0, 0
    for code in range(counts.size):
        count = counts[code] + rng.random() / 2  # breaks ties
        if count > best:
            best, best_code = count, code
    position = 0
    while codes[position] != best_code:
        position += 1
    return position


@kernel
def _partition(node: Any, values: Floats, rows: Array, spare: Array) -> int:
    """Put the left child's rows first, both sides still sorted; count the left ones."""
    n_left = n_right = np.uint64(0)
    for i in range(rows.size):
        right = _goes_right(node, values[i])
        rows[n_left] = spare[n_right] = rows[i]
        n_left += np.uint64(not right)
        n_right += np.uint64(right)
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return np.int64(n_left)
