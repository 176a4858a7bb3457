"""The exact Gibbs posterior, in two passes over the columns.

The first finds the prior mass of the rules with each number of errors, which gives the
whole path along ``lam``. The second lists the rules that matter at the chosen ``lam``.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._learners.threshold.rules import Prior, Solution, make_rules
from skpacbayes._learners.threshold.steps import (
    Steps,
    narrow,
    read_steps,
    sort_block,
    split_blocks,
)
from skpacbayes._learners.threshold.sweeps import (
    pick_rules,
    tally_rules,
)
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate.objective import Objective, draws_complexity

# A posterior with more rules than this is stored as a systematic sample of this size.
MAX_RULES = 2**16
# The total weight of the rules that may be dropped.
_NEGLIGIBLE = 1e-12
# Fixed, so that sums do not depend on n_jobs.
_MAX_TASKS = 8


class Spectrum(NamedTuple):
    """The prior mass and the number of the rules with ``fewest + k`` errors."""

    masses: Floats
    sizes: Array
    fewest: int


class Share(NamedTuple):
    """What the first pass keeps of some consecutive columns."""

    blocks: list[Floats | Steps]
    fewest: list[Indices]  # the errors of each column's best rule, block by block
    spectrum: Spectrum


def solve_exactly(
    columns: Matrix,
    borders: Indices,
    prior: Prior,
    objective: Objective,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> Solution:
    """Return the posterior at ``objective.lam``, or where the bound is lowest."""

    def run(function: Callable[..., Any], tasks: list[Any], label: str) -> list[Any]:
        return run_tasks(function, tasks, n_jobs=n_jobs, label=label, verbose=verbose)

    blocks = split_blocks(columns, prior.n_classes)
    size = math.ceil(len(blocks) / _MAX_TASKS)
    groups = [blocks[start : start + size] for start in range(0, len(blocks), size)]
    shares = run(
        _tally, [(group, borders, prior) for group in groups], label="Counting"
    )
    spectrum = _pool([share.spectrum for share in shares])
    lam, path = _trace_path(spectrum, prior, objective)
    factors, rates = _plan_picks(spectrum, prior, lam)

    phases = rng.random(prior.n_features)
    tasks, first = [], 0
    for share in shares:
        wanted = []
        for block, fewest in zip(share.blocks, share.fewest, strict=True):
            if rates[fewest].any():
                wanted.append((block, first, phases[first : first + fewest.size]))
            first += fewest.size
        if wanted:
            tasks.append((wanted, borders, prior, rates))
    picked = np.concatenate(run(_pick, tasks, label="Listing"))
    features, low, high, left, right, errors, masses = picked.T.copy()

    # A rule picked with chance p stands for 1 / p of its mass.
    errors = errors.astype(np.intp)
    masses = np.maximum(masses, 1 / rates[errors])
    weights = masses * factors[errors - spectrum.fewest]
    weights /= weights.sum()
    return Solution(
        make_rules(features, low, high, left, right, weights),
        float(weights @ errors) / prior.n_rows,
        draws_complexity(weights, np.log(masses) - prior.log_total),
        lam,
        path,
    )


def _tally(blocks: list[Matrix], borders: Indices, prior: Prior) -> Share:
    tally = np.zeros((prior.n_rows + 1, 2))
    limits = np.diff(borders), prior.low, prior.high, prior.increasing
    blocks = [sort_block(block, borders) for block in blocks]
    fewest = [tally_rules(*read_steps(b, borders), *limits, tally) for b in blocks]
    start = int(min(errors.min() for errors in fewest))
    stop = len(tally) - np.argmax(tally[::-1, 1] > 0)
    masses, sizes = tally[start:stop].T
    # Sizes are only compared with MAX_RULES, below which float32 counts exactly.
    return Share(
        blocks, fewest, Spectrum(masses.copy(), sizes.astype(np.float32), start)
    )


def _pool(parts: list[Spectrum]) -> Spectrum:
    fewest = min(part.fewest for part in parts)
    size = max(part.fewest + part.masses.size for part in parts) - fewest
    total = Spectrum(np.zeros(size), np.zeros(size, np.float32), fewest)
    for part in parts:
        span = slice(part.fewest - fewest, part.fewest - fewest + part.masses.size)
        total.masses[span] += part.masses
        total.sizes[span] += part.sizes
    return total


def _trace_path(
    spectrum: Spectrum, prior: Prior, objective: Objective
) -> tuple[float, dict[str, Floats]]:
    """Return ``lam``, chosen if it is None, and a path that passes through it."""
    n_points = math.ceil(2 * math.log2(prior.largest_lam))
    grid = np.append(0.0, prior.largest_lam ** np.linspace(0, 1, n_points))
    path = _evaluate(spectrum, prior, grid, objective)
    lam = objective.lam
    if lam is None:
        best = int(np.argmin(path["bound"]))
        around = grid[max(0, best - 1) : best + 2]
        lams = np.linspace(around[0], around[-1], 50)  # to within 1%
    else:
        lams = np.array([lam])
    if lam == math.inf:
        return lam, path
    finer = _evaluate(spectrum, prior, lams, objective)
    best = int(np.argmin(finer["bound"]))
    order = np.unique(np.append(grid, lams[best]), return_index=True)[1]
    return float(lams[best]), {
        key: np.append(path[key], finer[key][best])[order] for key in path
    }


def _evaluate(
    spectrum: Spectrum, prior: Prior, lams: Floats, objective: Objective
) -> dict[str, Floats]:
    per_error = lams / prior.n_rows
    total, excess = _moments(spectrum.masses, per_error)
    level = np.log(total) - prior.log_total
    risks = (spectrum.fewest + excess) / prior.n_rows
    return {
        "lam": lams,
        "log_partition": level - per_error * spectrum.fewest,
        "empirical_risk": risks,
        "bound": objective.bound(risks / prior.risk_unit, -level - per_error * excess),
    }


def _moments(masses: Floats, per_error: Floats) -> tuple[Floats, Floats]:
    """Return the sum of ``masses[k] * exp(-per_error * k)``, and its mean of k.

    Folded into a square, k splits into a row and a column, and exp into two factors.
    """
    side = math.isqrt(masses.size - 1) + 1
    square = np.append(masses, np.zeros(side**2 - masses.size)).reshape(side, side)
    steps = np.arange(side)[:, None]
    exponents = steps * np.minimum(per_error, 1e3)
    # Cut off, because products that underflow are slow.
    fine, coarse = (np.exp(-e) * (e < 300) for e in (exponents, side * exponents))
    rows = square @ fine
    total = np.sum(coarse * rows, axis=0)
    moment = np.sum(coarse * (side * steps * rows + square @ (steps * fine)), axis=0)
    return total, moment / total


def _plan_picks(spectrum: Spectrum, prior: Prior, lam: float) -> tuple[Floats, Floats]:
    """Return the Gibbs factors that matter, and the rates for ``pick_rules``."""
    per_error = min(lam / prior.n_rows, 1e3)
    # Further on, not even the whole prior could outweigh a negligible part of the best.
    depth = prior.log_total - math.log(spectrum.masses[0]) - math.log(_NEGLIGIBLE / 2)
    size = int(min(spectrum.masses.size, depth / max(per_error, 1e-300) + 1))
    factors = np.exp(-per_error * np.arange(size))
    tails = np.cumsum((spectrum.masses[:size] * factors)[::-1])[::-1]
    size = int(np.count_nonzero(tails > _NEGLIGIBLE / 2 * tails[0]))
    all_fit = spectrum.sizes[:size].sum() <= MAX_RULES
    rates = np.zeros(prior.n_rows + 1)
    rates[spectrum.fewest : spectrum.fewest + size] = (
        math.inf if all_fit else factors[:size] * (MAX_RULES / tails[0])
    )
    return factors[:size], rates


def _pick(
    blocks: list[tuple[Floats | Steps, int, Floats]],
    borders: Indices,
    prior: Prior,
    rates: Floats,
) -> Floats:
    """Each block comes with its first feature and its columns' phases."""
    limits = np.diff(borders), prior.low, prior.high, prior.increasing
    # Each column may round its expected number of picks upward.
    buffer = np.empty((MAX_RULES + max(phases.size for *_, phases in blocks) + 1, 7))
    max_errors = int(np.flatnonzero(rates > 0)[-1])
    parts = []
    for block, first, phases in blocks:
        steps = read_steps(narrow(block, borders, max_errors), borders)
        count = pick_rules(*steps, *limits, rates, phases, buffer)
        buffer[:count, 0] += first
        parts.append(buffer[:count].copy())
    return np.concatenate(parts)
