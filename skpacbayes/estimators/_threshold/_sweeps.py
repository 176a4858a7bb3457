"""Kernels that sweep a threshold across the steps of some columns.

*Cell* k holds the thresholds between steps k - 1 and k, which split the rows alike. A
*rule* is a cell and a pair of classes. The errors of a pair change only at a step of
one of its two classes, so a step ends the *run* of 2 (c - 1) pairs, and no other pair
needs a visit. After the last step, each class in turn ends its runs.

``low`` and ``high`` are the ends of a uniform prior, or both 0 for thresholds at rows.
"""

import numpy as np

from skpacbayes._kernel import kernel
from skpacbayes._typing import Array, Floats, Indices


@kernel
def _fill_edges(
    values: Floats, counts: Array, low: float, high: float, edges: Floats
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
        n_passed += counts[k]
    edges[values.size + 1] = n_passed


@kernel
def tally_rules(
    values: Floats,
    labels: Array,
    counts: Array,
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
    run_starts = np.empty((n_classes, 2))  # the edge, and the non-empty cells before it
    for column in range(fewest.size):
        first, stop = starts[column], starts[column + 1]
        _fill_edges(values[first:stop], counts[first:stop], low, high, edges)
        for a in range(n_classes):
            passed[a], run_starts[a, 0], run_starts[a, 1] = 0, low, 0.0
        n_steps, best, edge, rank = stop - first, n_rows, low, 0.0
        for k in range(n_steps + n_classes):
            a = int(labels[first + k]) if k < n_steps else k - n_steps
            if k <= n_steps:
                rank += edges[k + 1] > edge
                edge = edges[k + 1]
            for other in range(n_classes - 1):
                b = other + (other >= a)
                mass = edge - max(run_starts[a, 0], run_starts[b, 0])
                if mass > 0:
                    n_cells = rank - max(run_starts[a, 1], run_starts[b, 1])
                    lead = passed[a] - passed[b]
                    if a < b or not increasing:
                        errors = n_rows - class_sizes[b] - lead
                        tally[errors, 0] += mass
                        tally[errors, 1] += n_cells
                        best = min(best, errors)
                    if b < a or not increasing:
                        errors = n_rows - class_sizes[a] + lead
                        tally[errors, 0] += mass
                        tally[errors, 1] += n_cells
                        best = min(best, errors)
            if k < n_steps:
                passed[a] += counts[first + k]
            run_starts[a, 0], run_starts[a, 1] = edge, rank
        fewest[column] = best
    return fewest


@kernel
def pick_rules(
    values: Floats,
    labels: Array,
    counts: Array,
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
        _fill_edges(values[first:stop], counts[first:stop], low, high, edges)
        for a in range(n_classes):
            passed[a] = run_starts[a] = 0
        n_steps, phase = stop - first, phases[column]
        for k in range(n_steps + n_classes):
            a = int(labels[first + k]) if k < n_steps else k - n_steps
            end = min(k, n_steps) + 1
            for other in range(n_classes - 1):
                b = other + (other >= a)
                start = max(run_starts[a], run_starts[b])
                run_mass = edges[end] - edges[start]
                if run_mass == 0:
                    continue
                for side in range(2):
                    left, right = (b, a) if side else (a, b)
                    errors = n_rows - passed[left] - class_sizes[right] + passed[right]
                    rate = 0.0 if increasing and left > right else rates[errors]
                    if phase + run_mass * rate < 1:
                        phase += run_mass * rate
                        continue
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
            if k < n_steps:
                passed[a] += counts[first + k]
            run_starts[a] = end
    return n_picked


@kernel
def fill_moments(masses: Floats, decays: Floats, moments: Floats) -> None:
    """Write the sums over k of ``masses[k] * decay**k``, and of k times that."""
    for j in range(decays.size):
        total = first_moment = 0.0
        factor = 1.0
        for k in range(masses.size):
            total += masses[k] * factor
            first_moment += k * (masses[k] * factor)
            factor *= decays[j]
            if factor < 1e-200:
                break
        moments[0, j], moments[1, j] = total, first_moment
