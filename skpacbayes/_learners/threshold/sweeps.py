"""Kernels that sweep a threshold across the steps of some columns.

*Cell* k holds the thresholds between steps k - 1 and k, which split the rows alike. A
*rule* is a cell and a pair of classes. The errors of a pair change only at a step of
one of its two classes, so a step ends the *run* of 2 (c - 1) pairs, and no other pair
needs a visit. After the last step, each class in turn ends its runs.

``low`` and ``high`` are the ends of a uniform prior, or both 0 for thresholds at rows.
Unsigned indices spare Numba its test for negative ones.
"""

import numpy as np

from skpacbayes._learners.threshold.merges import LABEL_BITS, LABEL_MASK
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices


@kernel
def _fill_edges(
    values: Floats, tags: Array, low: float, high: float, edges: Floats
) -> None:
    """Give cell k the unnormalised prior mass ``edges[k + 1] - edges[k]``."""
    edges[0] = low
    if low < high:
        for k in range(values.size):
            edges[k + 1] = min(max(values[k], low), high)
        edges[values.size + 1] = high
        return
    n_passed = n_below = 0
    for k in range(values.size):
        n_below = n_passed if k and values[k] > values[k - 1] else n_below
        edges[k + 1] = n_below
        n_passed += tags[k] >> LABEL_BITS
    edges[values.size + 1] = n_passed


@kernel
def tally_rules(
    values: Floats,
    tags: Array,
    starts: Indices,
    class_sizes: Indices,
    low: float,
    high: float,
    increasing: bool,
    tally: Floats,
) -> Indices:
    """Add the mass and the number of the rules with k errors to ``tally[k]``.

    Return each column's fewest errors.
    """
    n_rows, n_classes = tally.shape[0] - 1, class_sizes.size
    fewest = np.empty(starts.size - 1, np.intp)
    edges = np.empty(values.size + 2)
    passed = np.empty(n_classes, np.intp)
    # At each class's last step: the edge, and the number of non-empty cells before it.
    last_edges, last_ranks = np.empty(n_classes), np.empty(n_classes)
    for column in range(fewest.size):
        first, stop = starts[column], starts[column + 1]
        _fill_edges(values[first:stop], tags[first:stop], low, high, edges)
        for label in range(n_classes):
            passed[label], last_edges[label], last_ranks[label] = 0, low, 0.0
        n_steps, best, edge, rank = stop - first, n_rows, low, 0.0
        for k in range(n_steps + n_classes):
            tag = tags[np.uintp(first + k)] if k < n_steps else k - n_steps
            a = np.uintp(tag & LABEL_MASK)
            if k <= n_steps:
                rank += edges[k + 1] > edge
                edge = edges[k + 1]
            own_passed, own_edge, own_rank = passed[a], last_edges[a], last_ranks[a]
            for other in range(n_classes - 1):
                b = np.uintp(other + (other >= np.intp(a)))
                mass = edge - max(own_edge, last_edges[b])
                if mass > 0:
                    n_cells = rank - max(own_rank, last_ranks[b])
                    lead = own_passed - passed[b]
                    if not increasing or a < b:
                        errors = n_rows - class_sizes[b] - lead
                        tally[np.uintp(errors), 0] += mass
                        tally[np.uintp(errors), 1] += n_cells
                        best = min(best, errors)
                    if not increasing or b < a:
                        errors = n_rows - class_sizes[a] + lead
                        tally[np.uintp(errors), 0] += mass
                        tally[np.uintp(errors), 1] += n_cells
                        best = min(best, errors)
            passed[a] = own_passed + (tag >> LABEL_BITS)
            last_edges[a], last_ranks[a] = edge, rank
        fewest[column] = best
    return fewest


@kernel
def pick_rules(
    values: Floats,
    tags: Array,
    starts: Indices,
    class_sizes: Indices,
    low: float,
    high: float,
    increasing: bool,
    rates: Floats,
    phases: Floats,
    picked: Floats,
) -> int:
    """Pick each rule with chance ``min(1, mass * rates[errors])``, systematically.

    ``phases`` has a uniform number for each column. Rows of ``picked`` receive the
    column, the cell's two ends, the two classes, the errors and the mass.
    """
    n_rows, n_classes = rates.size - 1, class_sizes.size
    edges = np.empty(values.size + 2)
    passed = np.empty(n_classes, np.intp)
    run_starts = np.empty(n_classes, np.intp)
    n_picked = 0
    for column in range(phases.size):
        first, stop = starts[column], starts[column + 1]
        _fill_edges(values[first:stop], tags[first:stop], low, high, edges)
        for label in range(n_classes):
            passed[label] = run_starts[label] = 0
        n_steps, phase = stop - first, phases[column]
        for k in range(n_steps + n_classes):
            tag = tags[np.uintp(first + k)] if k < n_steps else k - n_steps
            a, end = np.uintp(tag & LABEL_MASK), min(k, n_steps) + 1
            for other in range(n_classes - 1):
                b = np.uintp(other + (other >= np.intp(a)))
                start = max(run_starts[a], run_starts[b])
                run_mass = edges[np.uintp(end)] - edges[np.uintp(start)]
                lead = passed[a] - passed[b]
                errors_ab = np.uintp(n_rows - class_sizes[b] - lead)
                errors_ba = np.uintp(n_rows - class_sizes[a] + lead)
                rate_ab = 0.0 if increasing and a > b else rates[errors_ab]
                rate_ba = 0.0 if increasing and b > a else rates[errors_ba]
                reached = phase + run_mass * (rate_ab + rate_ba) if run_mass else phase
                if reached < 1:
                    phase = reached
                    continue
                for left, right, errors, rate in (
                    (a, b, errors_ab, rate_ab),
                    (b, a, errors_ba, rate_ba),
                ):
                    for cell in range(start, end):
                        mass = edges[cell + 1] - edges[cell]
                        phase += min(1.0, mass * rate) if mass > 0 else 0.0
                        if phase >= 1:
                            phase -= 1
                            assert n_picked < picked.shape[0]
                            lowest, highest = edges[cell], edges[cell + 1]
                            if low == high:
                                lowest = highest = values[first + cell - 1]
                            picked[n_picked, 0] = column
                            picked[n_picked, 1] = lowest
                            picked[n_picked, 2] = highest
                            picked[n_picked, 3] = left
                            picked[n_picked, 4] = right
                            picked[n_picked, 5] = errors
                            picked[n_picked, 6] = mass
                            n_picked += 1
            passed[a] += tag >> LABEL_BITS
            run_starts[a] = end
    return n_picked
