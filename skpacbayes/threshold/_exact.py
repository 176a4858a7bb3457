"""The exact Gibbs posterior, in two sweeps of a threshold across every column.

The first finds the prior mass of the rules with each number of errors, which gives the
whole path along ``lam``. The second lists the rules that matter at the chosen ``lam``.

*Cell* k holds the thresholds between knots k - 1 and k, which split the rows alike. A
*rule* is a cell and a pair of classes. The errors of a pair change only at a knot of
one of its two classes, so a knot ends the *run* of 2 (c - 1) pairs, and no other pair
needs a visit. After the last knot, each class in turn ends its runs.
"""

import math
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import skpacbayes.threshold._sorted_columns as sorting
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.parallel import progress, run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate.objective import Objective, draws_complexity
from skpacbayes.threshold._rules import RulePosterior, RulePrior, make_rules
from skpacbayes.threshold._sorted_columns import LABEL_BITS, LABEL_MASK, Knots

# A larger posterior is stored as a systematic sample of this size: about 1 MB.
MAX_RULES = 2**16
# The total weight of the rules that may be dropped, too little to show in a bound.
_NEGLIGIBLE = 1e-12
# Fixed, so that sums do not depend on n_jobs.
_MAX_TASKS = 8
# exp of minus this is 0, as at lam = inf, but its product with 0 is no NaN.
_MAX_EXPONENT = 1e3


class ErrorHistogram(NamedTuple):
    """The prior mass and the number of the rules with ``fewest + k`` errors."""

    masses: Floats
    sizes: Array
    fewest: int


class _Counts(NamedTuple):
    """What the first sweep fills."""

    tally: Floats  # row k has the mass and the number of the rules with k errors
    fewest: Indices  # the errors of each column's best rule


class _Picks(NamedTuple):
    """A systematic sample: a rule's chance is ``min(1, mass * rates[errors])``."""

    rates: Floats
    phases: Floats  # a uniform number for each column
    rules: Floats  # rows of column, the cell's two ends, two classes, errors and mass


def solve_exactly(
    columns: Matrix,
    borders: Indices,
    prior: RulePrior,
    objective: Objective,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> RulePosterior:
    """Return the posterior at ``objective.lam``, or where the bound is lowest."""
    run = partial(run_tasks, n_jobs=n_jobs, verbose=verbose)
    blocks = sorting.split_blocks(columns, prior.n_classes)
    size = math.ceil(len(blocks) / _MAX_TASKS)
    groups = [blocks[start : start + size] for start in range(0, len(blocks), size)]
    tasks: list[Any] = [(group, borders, prior) for group in groups]
    sweeps = run(_count_errors, tasks, label="Counting")
    histogram = _pool([part for _, part in sweeps])
    lam, path = _trace_path(histogram, prior, objective)
    factors, rates = _inclusion_rates(histogram, prior, lam)

    phases = rng.random(prior.n_features)
    tasks, first = [], 0
    for block, fewest in chain.from_iterable(swept for swept, _ in sweeps):
        if rates[fewest].any():
            own = phases[first : first + fewest.size]
            tasks.append((block, first, borders, prior, rates, own))
        first += fewest.size
    picked = np.concatenate(run(_list_rules, tasks, label="Listing"))
    features, low, high, left, right, errors, masses = picked.T.copy()

    # A rule picked with chance p stands for 1 / p of its mass (Horvitz-Thompson).
    errors = errors.astype(np.intp)
    masses = np.maximum(masses, 1 / rates[errors])
    weights = masses * factors[errors - histogram.fewest]
    weights /= weights.sum()
    return RulePosterior(
        make_rules(features, low, high, left, right, weights),
        float(weights @ errors) / prior.n_rows,
        draws_complexity(weights, np.log(masses) - prior.log_total),
        lam,
        path,
    )


def _count_errors(
    blocks: list[Matrix], borders: Indices, prior: RulePrior
) -> tuple[list[tuple[Floats | Knots, Indices]], ErrorHistogram]:
    """Return each sorted block with its columns' fewest errors, and the histogram."""
    tally, swept = np.zeros((prior.n_rows + 1, 2)), []
    for block in progress(blocks):
        ordered, fewest = (
            sorting.sort_block(block, borders),
            np.empty(block.shape[0], np.intp),
        )
        knots = sorting.read_knots(ordered, borders)
        _sweep(knots, np.diff(borders), prior, _Counts(tally, fewest), None)
        swept.append((ordered, fewest))
    start = int(min(fewest.min() for _, fewest in swept))
    stop = len(tally) - np.argmax(tally[::-1, 1] > 0)
    masses, sizes = tally[start:stop].T
    # Sizes are only compared with MAX_RULES, below which float32 counts exactly.
    return swept, ErrorHistogram(masses.copy(), sizes.astype(np.float32), start)


def _pool(parts: list[ErrorHistogram]) -> ErrorHistogram:
    fewest = min(part.fewest for part in parts)
    size = max(part.fewest + part.masses.size for part in parts) - fewest
    total = ErrorHistogram(np.zeros(size), np.zeros(size, np.float32), fewest)
    for part in parts:
        span = slice(part.fewest - fewest, part.fewest - fewest + part.masses.size)
        total.masses[span] += part.masses
        total.sizes[span] += part.sizes
    return total


def _trace_path(
    histogram: ErrorHistogram, prior: RulePrior, objective: Objective
) -> tuple[float, dict[str, Floats]]:
    """Return ``lam``, chosen if it is None, and a path that passes through it."""
    n_points = math.ceil(2 * math.log2(prior.largest_lam))  # two for each doubling
    grid = np.append(0.0, prior.largest_lam ** np.linspace(0, 1, n_points))
    path = _evaluate(histogram, prior, grid, objective)
    lam = objective.lam
    if lam is None:
        best = int(np.argmin(path["bound"]))
        around = grid[max(0, best - 1) : best + 2]
        lams = np.linspace(around[0], around[-1], 50)  # to within 1%
    else:
        lams = np.array([lam])
    if lam == math.inf:
        return lam, path
    finer = _evaluate(histogram, prior, lams, objective)
    best = int(np.argmin(finer["bound"]))
    order = np.unique(np.append(grid, lams[best]), return_index=True)[1]
    return float(lams[best]), {
        key: np.append(path[key], finer[key][best])[order] for key in path
    }


def _evaluate(
    histogram: ErrorHistogram, prior: RulePrior, lams: Floats, objective: Objective
) -> dict[str, Floats]:
    per_error = lams / prior.n_rows
    total, excess = _moments(histogram.masses, per_error)
    shifted_log_z = np.log(total) - prior.log_total
    risks = (histogram.fewest + excess) / prior.n_rows
    kl = -shifted_log_z - per_error * excess
    return {
        "lam": lams,
        "log_partition": shifted_log_z - per_error * histogram.fewest,
        "empirical_risk": risks,
        "bound": objective.bound(risks / prior.risk_unit, kl),
    }


def _moments(masses: Floats, per_error: Floats) -> tuple[Floats, Floats]:
    """Return the sum of ``masses[k] * exp(-per_error * k)``, and its mean of k.

    Folded into a square, k splits into a row and a column, and exp into two factors.
    """
    side = math.isqrt(masses.size - 1) + 1
    square = np.append(masses, np.zeros(side**2 - masses.size)).reshape(side, side)
    places = np.arange(side)[:, None]
    exponents = places * np.minimum(per_error, _MAX_EXPONENT)
    # Cut off, because products that underflow are slow.
    fine, coarse = (np.exp(-e) * (e < 300) for e in (exponents, side * exponents))
    rows = square @ fine
    total = np.sum(coarse * rows, axis=0)
    moment = np.sum(coarse * (side * places * rows + square @ (places * fine)), axis=0)
    return total, moment / total


def _inclusion_rates(
    histogram: ErrorHistogram, prior: RulePrior, lam: float
) -> tuple[Floats, Floats]:
    """Return the Gibbs factors that matter, and the rates for ``_Picks``."""
    per_error = min(lam / prior.n_rows, _MAX_EXPONENT)
    # Further on, not even the whole prior could outweigh a negligible part of the best.
    depth = prior.log_total - math.log(histogram.masses[0]) - math.log(_NEGLIGIBLE / 2)
    size = int(min(histogram.masses.size, depth / max(per_error, 1e-300) + 1))
    factors = np.exp(-per_error * np.arange(size))
    tails = np.cumsum((histogram.masses[:size] * factors)[::-1])[::-1]
    size = int(np.count_nonzero(tails > _NEGLIGIBLE / 2 * tails[0]))
    all_fit = histogram.sizes[:size].sum() <= MAX_RULES
    rates = np.zeros(prior.n_rows + 1)
    rates[histogram.fewest : histogram.fewest + size] = (
        math.inf if all_fit else factors[:size] * (MAX_RULES / tails[0])
    )
    return factors[:size], rates


def _list_rules(
    block: Floats | Knots,
    first_feature: int,
    borders: Indices,
    prior: RulePrior,
    rates: Floats,
    phases: Floats,
) -> Floats:
    knots = sorting.read_knots(block, borders)
    n_rules = (int(knots.starts[-1]) + phases.size) * prior.n_classes**2
    # Each column may round its expected number of picks upward.
    rules = np.empty((min(n_rules, MAX_RULES + phases.size + 1), 7))
    count = _sweep(knots, np.diff(borders), prior, None, _Picks(rates, phases, rules))
    rules[:count, 0] += first_feature
    return rules[:count].copy()


@kernel
def _fill_edges(values: Floats, tags: Array, prior: RulePrior, edges: Floats) -> None:
    """Give cell k the unnormalised prior mass ``edges[k + 1] - edges[k]``."""
    low, high = prior.low, prior.high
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
def _sweep(
    knots: Knots,
    class_sizes: Indices,
    prior: RulePrior,
    counts: _Counts | None,
    picks: _Picks | None,
) -> int:
    """Visit every run of rules, to count them or to pick some; return how many."""
    values, tags, starts = knots
    n_rows, _, n_classes, increasing, low, high = prior
    edges, passed = np.empty(values.size + 2), np.empty(n_classes, np.intp)
    # At each class's last knot: the next cell, and the non-empty cells before that.
    run_starts, ranks = np.empty(n_classes, np.intp), np.empty(n_classes)
    n_picked = 0
    for column in range(starts.size - 1):
        first, stop = starts[column], starts[column + 1]
        _fill_edges(values[first:stop], tags[first:stop], prior, edges)
        for label in range(n_classes):
            passed[label] = run_starts[label] = ranks[label] = 0
        n_knots, rank, best, edge = stop - first, 0.0, n_rows, low
        phase = 0.0 if picks is None else picks.phases[column]
        for k in range(n_knots + n_classes):
            tag = tags[np.uintp(first + k)] if k < n_knots else k - n_knots
            a, end = np.uintp(tag & LABEL_MASK), min(k, n_knots) + 1
            rank, edge = rank + (edges[np.uintp(end)] > edge), edges[np.uintp(end)]
            own_passed, own_start, own_rank = passed[a], run_starts[a], ranks[a]
            for other in range(n_classes - 1):
                b = np.uintp(other + (other >= np.intp(a)))
                start = max(own_start, run_starts[b])
                run_mass = edge - edges[np.uintp(start)]
                if run_mass <= 0:
                    continue
                lead, n_cells = own_passed - passed[b], rank - max(own_rank, ranks[b])
                for is_flipped in range(2):
                    left, right, gain = (b, a, -lead) if is_flipped else (a, b, lead)
                    n_correct = class_sizes[right] + gain
                    errors = np.uintp(n_rows - n_correct)
                    if increasing and left > right:
                        continue
                    if counts is not None:
                        counts.tally[errors, 0] += run_mass
                        counts.tally[errors, 1] += n_cells
                        best = min(best, n_rows - n_correct)
                    if picks is None:
                        continue
                    rate = picks.rates[errors]
                    if phase + run_mass * rate < 1:  # no rule of this run is picked
                        phase += run_mass * rate
                        continue
                    for cell in range(start, end):
                        lowest, highest = edges[cell], edges[cell + 1]
                        mass = highest - lowest
                        phase += min(1.0, mass * rate) if mass > 0 else 0.0
                        if phase >= 1:
                            if low == high:
                                lowest = highest = values[first + cell - 1]
                            assert n_picked < len(picks.rules)
                            row = picks.rules[n_picked]
                            row[0], row[1], row[2] = column, lowest, highest
                            row[3], row[4], row[5], row[6] = left, right, errors, mass
                            phase, n_picked = phase - 1, n_picked + 1
            passed[a] = own_passed + (tag >> LABEL_BITS)
            run_starts[a], ranks[a] = end, rank
        if counts is not None:
            counts.fewest[column] = best
    return n_picked
