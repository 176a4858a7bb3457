"""Growing one randomised tree, and sending rows down it.

Rows and positions are unsigned, which spares the test for a negative index.
"""

from typing import Any

import numpy as np

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Array, Floats, Indices

# The right child follows the left one. A leaf has ``left == 0`` and keeps its class in
# ``feature``. The lowest bit of a split's ``feature`` sends missing values right.
NODE = np.dtype([("threshold", "f8"), ("feature", "u4"), ("left", "u4")])

# Data, row indices and column starts, as in CSC. Dense columns have no row indices.
Columns = tuple[Floats, Array, Indices]

# Data, column indices and row starts, as in CSR, then a row of zeros to work in.
SparseRows = tuple[Floats, Array, Indices, Floats]

# Evenly spaced cuts: the range, their number, and a random shift in [0, 1). The shift
# keeps cuts off the values, so that rounding in a scaler decides nothing.
Grid = tuple[float, float, int, float]

# For a node's rows: a column's values and their places, class codes, and spare room.
# Last, each row's place in its node.
Scratch = tuple[Floats, Array, Array, Array, Array]

# Each class's code in a node, or -1; each code's rows; and those between two cuts.
Tallies = tuple[Indices, Indices, Indices]

# The number of cuts and of features to try, the fewest rows to split and to leave in a
# leaf, and the greatest depth.
Limits = tuple[int, int, int, int, int]

# A binary search costs about as much as reading this many entries.
_SEARCH_COST = 32
# A sentinel or a long tail crowds the other rows between two cuts, so the cuts are laid
# again there. Three grids of 16 resolve a 4000th of the range. Few rows crowd anyway.
_MAX_GRIDS, _LEAST_CROWD = 3, 8


@kernel
def grow_nodes(
    columns: Columns,
    labels: Array,
    targets: Floats,
    rows: Array,
    features: Indices,
    scratch: Scratch,
    tallies: Tallies,
    limits: Limits,
    rng: np.random.Generator,
    nodes: Array,
    gains: Floats,
    unfinished: Indices,
    sizes: Indices,
    budget: int,
) -> None:
    """Fill the zeroed ``nodes`` until ``budget`` values are read.

    ``sizes`` counts the nodes, and the stack of ``unfinished`` ones. Each of those is
    its number, its span of ``rows``, which start sorted and get reordered, how many of
    the first ``features`` are known to be constant in it, and its depth. Other rows and
    features have no effect. ``gains`` adds up each feature's fall in Gini impurity.

    If there are standardised ``targets``, each node overwrites its rows' ``labels``
    with their side of its mean, which a leaf keeps in ``threshold``.
    """
    values, places, codes, spare, place_of = scratch
    n_cuts, n_tries, min_rows, min_leaf, max_depth = limits
    code_of, counts, histogram = tallies
    while sizes[1] > 0 and budget > 0:
        sizes[1] -= 1
        node, start, stop, n_constant, depth = unfinished[sizes[1]]
        inside, size = rows[start:stop], stop - start
        variance = 1.0
        if targets.size:
            nodes[node].threshold, variance = _label_by_side(targets, inside, labels)
        present = counts[: _count_classes(labels, inside, code_of, codes, counts)]
        may_split = present.size > 1 and size >= min_rows and depth < max_depth
        for i in range(size if columns[1].size else 0):
            place_of[inside[i]] = i
        best, effort = 0.0, 0
        for position in range(n_constant, features.size if may_split else 0):
            drawn = position + int(rng.random() * (features.size - position))
            feature = features[drawn]
            features[drawn], features[position] = features[position], feature
            n_stored = _gather(columns, feature, inside, place_of, values, places)
            low, high, n_missing = _extent(values, n_stored, size)
            if low < high or 0 < n_missing < size:
                shift, nan_right = rng.random(), rng.random() < 0.5 or low == high
                stored = values[:n_stored]
                for n_left in range(_MAX_GRIDS - 1, -1, -1):
                    grid = low, high, n_cuts, shift
                    ends = _bin(
                        stored, scratch, present, size, grid, nan_right, histogram
                    )
                    cut = _best_cut(histogram, present, size, grid, min_leaf, ends)
                    score, threshold, crowded = cut
                    if score > best:
                        best, nodes[node].threshold = score, threshold
                        nodes[node].feature = 2 * feature + nan_right
                    if n_left == 0 or crowded < 0:
                        break
                    low, high = _extent_of_bin(stored, size, grid, crowded)
                    if low >= high:
                        break
                effort += 3
            else:  # a third of a try: wide sparse data has few others
                features[position], features[n_constant] = features[n_constant], feature
                n_constant, effort = n_constant + 1, effort + 1
            if best and effort >= 3 * n_tries:
                break
        budget -= size * (1 + effort // 2)
        if best == 0:
            nodes[node].feature = labels[inside[_commonest(codes, present, rng)]]
            continue
        feature = int(np.int64(nodes[node].feature >> 1))
        for count in present:
            best -= count * count / size
        gains[feature] += variance * max(best, 0.0)
        n_stored = _gather(columns, feature, inside, place_of, values, places)
        stored = values[:n_stored]
        middle = start + _partition(nodes[node], stored, places, inside, spare)
        nodes[node].left = sizes[0]
        for first, end in (start, middle), (middle, stop):
            child = unfinished[sizes[1]]
            child[0], child[1], child[2] = sizes[0], first, end
            child[3], child[4] = n_constant, depth + 1
            sizes[0], sizes[1] = sizes[0] + 1, sizes[1] + 1


@kernel
def fill_votes(nodes: Array, X: Floats, votes: Array) -> None:
    """Write the class of each row's leaf.

    All unfinished rows go down one level at a time, so no step waits for another, and
    there is no branch to mispredict.
    """
    active = np.empty_like(votes)
    for row in range(votes.size):
        active[row], votes[row] = row, 0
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
def fill_sparse_votes(nodes: Array, X: SparseRows, votes: Array) -> None:
    """Write the class of each row's leaf, laying out one row at a time."""
    data, indices, starts, dense = X
    for row in range(votes.size):
        for entry in range(starts[row], starts[row + 1]):
            dense[indices[entry]] += data[entry]
        node = nodes[0]
        while node.left:
            # A branch, as rows mostly take the side of the zeros.
            if _goes_right(node, dense[np.uint32(node.feature >> 1)]):
                node = nodes[node.left + np.uint32(1)]
            else:
                node = nodes[node.left]
        votes[row] = node.feature
        for entry in range(starts[row], starts[row + 1]):
            dense[indices[entry]] = 0.0


@kernel
def add_votes(shares: Floats, votes: Array, weight: float) -> None:
    """Give each row's chosen class one voter's weight."""
    for row in range(votes.size):
        shares[row, votes[row]] += weight


@part_of_kernel
def _goes_right(node: Any, value: float) -> bool:
    return (value > node.threshold) | ((value != value) & (node.feature & 1 == 1))


@part_of_kernel
def _gather(
    columns: Columns,
    feature: int,
    rows: Array,
    place_of: Array,
    values: Floats,
    places: Array,
) -> int:
    """Copy and count a column's stored values at ``rows``; the others are zero.

    ``places`` gets their positions in ``rows``. It starts as 0, 1, 2 and so on, which
    dense columns leave alone. ``place_of`` is right for ``rows``, and stale elsewhere.
    """
    data, indices, starts = columns
    start, stop = np.uint64(starts[feature]), np.uint64(starts[feature + 1])
    n_stored = 0 if indices.size else rows.size
    scan = indices.size > 0 and stop - start < _SEARCH_COST * rows.size
    # Two loops are empty. In branches, Numba would count references at each call.
    for i in range(n_stored):
        values[i] = data[start + rows[i]]
    for entry in range(start, stop if scan else start):
        place = place_of[indices[entry]]
        if place < rows.size and rows[place] == indices[entry]:
            values[n_stored], places[n_stored] = data[entry], place
            n_stored += 1
    for i in range(0 if scan or not indices.size else rows.size):
        low, span = start, stop - start
        while span > 1:
            half = span >> np.uint64(1)
            low += half if indices[low + half] <= rows[i] else np.uint64(0)
            span -= half
        values[n_stored], places[n_stored] = data[low], i
        n_stored += indices[low] == rows[i]
    return n_stored


@kernel
def varying_features(
    columns: Columns, features: Indices, rows: Array, scratch: Scratch
) -> Indices:
    """Keep the ``features`` that vary on ``rows``, and prepare ``scratch``."""
    values, places, _, _, place_of = scratch
    for i in range(rows.size):
        places[i] = place_of[rows[i]] = i
    n_varying = 0
    for feature in features:
        features[n_varying] = feature
        # A few rows settle most columns.
        for size in (min(4, rows.size), min(64, rows.size), rows.size):
            n_stored = _gather(columns, feature, rows[:size], place_of, values, places)
            low, high, n_missing = _extent(values, n_stored, size)
            if low < high or 0 < n_missing < size:
                n_varying += 1
                break
    return features[:n_varying]


@part_of_kernel
def _extent(values: Floats, n_stored: int, n_rows: int) -> tuple[float, float, int]:
    """Return the lowest and highest number, and the count of missing values."""
    low, high = (0.0, 0.0) if n_stored < n_rows else (np.inf, -np.inf)
    n_missing = 0
    for i in range(n_stored):
        value = values[i]
        low = value if value < low else low
        high = value if value > high else high
        n_missing += value != value
    return low, high, n_missing


@part_of_kernel
def _extent_of_bin(
    values: Floats, n_rows: int, grid: Grid, chosen: int
) -> tuple[float, float]:
    """Return the lowest and highest number between two successive cuts."""
    start, stop, _, shift = grid
    density, low, high = 1 / _half_width(grid), np.inf, -np.inf
    for i in range(values.size + (values.size < n_rows)):
        value = values[i] if i < values.size else 0.0
        position = (value / 2 - start / 2) * density + shift
        inside = (chosen <= position) & (position < chosen + 1)
        inside &= (start <= value) & (value <= stop)
        low = min(low, value if inside else np.inf)
        high = max(high, value if inside else -np.inf)
    return low, high


@part_of_kernel
def _label_by_side(targets: Floats, rows: Array, labels: Array) -> tuple[float, float]:
    """Label the rows above their mean with 1; return the mean and the variance."""
    mean = variance = 0.0
    for row in rows:
        mean += targets[row] / rows.size
    for row in rows:
        labels[row] = targets[row] > mean + 1e-9  # lest rounding decide at the mean
        variance += (targets[row] - mean) ** 2 / rows.size
    return mean, variance


@part_of_kernel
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
    # By the classes or by the rows, whichever are fewer.
    for i in range(min(code_of.size, rows.size)):
        code_of[np.intp(labels[rows[i]]) if rows.size < code_of.size else i] = -1
    return n_present


@part_of_kernel
def _bin(
    values: Floats,
    scratch: Scratch,
    counts: Indices,
    n_rows: int,
    grid: Grid,
    nan_right: bool,
    histogram: Indices,
) -> tuple[int, int]:
    """Count each class between successive cuts; return the rows at or past each end."""
    (low, high, n_cuts, shift), (_, places, codes, _, _) = grid, scratch
    n_lowest = n_highest = n_missing = 0
    n_classes, density = counts.size, 1 / _half_width(grid)
    nan_bin = n_cuts * nan_right
    for cell in range((n_cuts + 1) * n_classes):
        histogram[cell] = 0
    for i in range(values.size):
        position = (values[i] / 2 - low / 2) * density + shift
        position = min(max(position, 0), n_cuts) if position == position else nan_bin
        histogram[np.uint64(int(position) * n_classes + codes[places[i]])] += 1
        n_lowest += values[i] <= low
        n_highest += values[i] >= high
        n_missing += values[i] != values[i]
    if values.size < n_rows:  # the rows that are not stored are zeros
        zero_bin = int(min(max(-low / 2 * density + shift, 0), n_cuts))
        for code in range(n_classes):
            n_zeros = counts[code]
            for cut in range(n_cuts + 1):
                n_zeros -= histogram[np.uint64(cut * n_classes + code)]
            histogram[zero_bin * n_classes + code] += n_zeros
            n_lowest += n_zeros * (low >= 0)
            n_highest += n_zeros * (high <= 0)
    return n_lowest + n_missing * (not nan_right), n_highest + n_missing * nan_right


@part_of_kernel
def _best_cut(
    histogram: Indices,
    counts: Indices,
    n_rows: int,
    grid: Grid,
    min_leaf: int,
    ends: tuple[int, int],
) -> tuple[float, float, int]:
    """Return the highest Gini score, its threshold, and any crowded bin, or else -1.

    The score is positive, unless no cut leaves enough rows on both sides. A bin is
    crowded if it holds its own share of the rows inside the ends, and half the others.
    """
    low, high, n_cuts, shift = grid
    # Values too close for the grid to part can still be cut at the lowest.
    best, best_cut, crowded, n_before = 1e-9 * (min_leaf == 1), 0, -1, ends[0]
    n_inside = n_rows - ends[0] - ends[1]
    crowd = max(n_inside * (n_cuts + 1) / (2 * n_cuts), _LEAST_CROWD)
    for cut in range(n_cuts):
        n_left = left_squares = right_squares = 0
        for code in range(counts.size):
            cell = np.uint64(cut * counts.size + code)
            left = histogram[cell]
            histogram[cell + np.uint64(counts.size)] += left
            n_left += left
            left_squares += left * left
            right_squares += (counts[code] - left) ** 2
        score = left_squares / n_left + right_squares / (n_rows - n_left)
        if score > best and min_leaf <= n_left <= n_rows - min_leaf:
            best, best_cut = score, cut
        crowded, n_before = cut if n_left - n_before > crowd else crowded, n_left
    crowded = n_cuts if n_rows - ends[1] - n_before > crowd else crowded
    if low == high:  # only the missing values go right
        return best, np.inf, -1
    threshold = 2 * (low / 2 + (best_cut + 1 - shift) * _half_width(grid))
    return best, threshold if low <= threshold < high else low, crowded


@part_of_kernel
def _half_width(grid: Grid) -> float:
    """Halves cannot overflow, and the floor keeps the reciprocal finite."""
    low, high, n_cuts, _ = grid
    return max((high / 2 - low / 2) / n_cuts, 1e-300)


@part_of_kernel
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


@part_of_kernel
def _partition(
    node: Any, values: Floats, places: Array, rows: Array, spare: Array
) -> int:
    """Put the left child's rows first, both sides still sorted; count the left ones."""
    for i in range(rows.size):
        spare[i] = _goes_right(node, 0.0)
    for i in range(values.size):
        spare[places[i]] = _goes_right(node, values[i])
    n_left = n_right = 0
    for i in range(rows.size):
        right = spare[i]
        rows[np.uint64(n_left)] = spare[np.uint64(n_right)] = rows[i]
        n_left, n_right = n_left + 1 - right, n_right + right
    for i in range(n_right):
        rows[np.uint64(n_left + i)] = spare[i]
    return n_left
