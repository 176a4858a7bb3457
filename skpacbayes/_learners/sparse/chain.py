"""One chain: its start, and its run in calls that are short enough to interrupt."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._learners.sparse.block import MOST_ANCHORS, Block
from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.state import Chain, Problem
from skpacbayes._learners.sparse.sweep import Schedule, run_sweeps
from skpacbayes._utils.typing import Floats, Indices

_WORK_PER_CALL = 2e8  # multiplications between two chances for Ctrl-C
_WORK_PER_VISIT = 300  # beside the product with the column


class Settings(NamedTuple):
    """The noise variance, chance of inclusion and slab half-width; 0 samples one.

    A sampled noise variance is about ``caution`` times that of the residuals.
    """

    noise: float = 0.0
    inclusion: float = 0.0
    half_width: float = 0.0
    caution: float = 1.0


class Run(NamedTuple):
    """A chain's last state, what the kernel recorded, and evenly spaced draws.

    ``totals`` and ``lengths`` have one entry for each half of the run.
    """

    chain: Chain
    totals: Floats
    lengths: Floats
    trace: Floats
    supports: list[Indices]
    values: list[Floats]


def make_problem(design: Design, settings: Settings) -> Problem:
    """Put dense and sparse designs in the one form that the kernel is compiled for."""
    stored = design.stored
    if sparse.issparse(stored):
        values, indices, starts = stored.data, stored.indices, stored.indptr
    else:
        values, indices = stored.ravel(), np.empty(0)
        starts = np.arange(design.n_columns + 1) * stored.shape[1]
    return Problem(
        values,
        indices.astype(np.uint32),
        starts.astype(np.intp),
        design.offsets,
        design.squares,
        float(design.n_rows),
        *map(float, settings),
    )


def start_chain(design: Design, settings: Settings, rng: np.random.Generator) -> Chain:
    """Return a chain at the empty model, ready for about ten coefficients."""
    n_columns = max(design.n_columns, 1)
    inclusion = settings.inclusion or min(0.5, 10 / n_columns)
    # Under a fixed width the scale only shapes a proposal, which should be nearly flat.
    scale = (4 * settings.half_width) ** 2 or 1 / max(n_columns * inclusion, 1)
    return Chain(
        coef=np.zeros(design.n_columns),
        sides=np.ones(design.n_columns),
        residual=design.target,
        scalars=np.array([0.0, settings.noise or 1.0, inclusion, scale, 0.0]),
        credit=rng.random(design.n_columns),
    )


def run_chain(
    rng: np.random.Generator,
    problem: Problem,
    schedule: Schedule,
    start: Chain,
    n_sweeps: int,
    n_draws: int,
) -> Run:
    """Advance a copy of ``start``."""
    chain = Chain(*map(np.array, start))
    n_columns, length, side = chain.coef.size, chain.residual.size, MOST_ANCHORS + 1
    block = Block(
        np.empty(n_columns, np.intp),
        np.empty(length),
        np.empty((side, side)),
        np.empty(side),
    )
    run = Run(
        chain, np.zeros((2, 3, n_columns)), np.zeros(2), np.empty((n_sweeps, 2)), [], []
    )
    n_visits = schedule.rates.sum() + 4 * len(schedule.pairs) + side * side
    step = math.ceil(_WORK_PER_CALL / (n_visits * (length + _WORK_PER_VISIT)))
    n_draws = min(n_draws, n_sweeps)
    for draw in range(n_draws):
        first, last = n_sweeps * draw // n_draws, n_sweeps * (draw + 1) // n_draws
        half = 2 * draw // n_draws
        run.lengths[half] += last - first
        for sweep in range(first, last, step):
            trace = run.trace[sweep : min(sweep + step, last)]
            run_sweeps(rng, problem, schedule, chain, block, run.totals[half], trace)
        run.supports.append((chain.coef != 0).nonzero()[0])  # faster on booleans
        run.values.append(chain.coef[run.supports[-1]])
    return run
