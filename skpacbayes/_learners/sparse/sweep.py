"""The kernel: sweeps of one chain, by moves that leave the posterior invariant."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.sparse.block import Block, move_block
from skpacbayes._learners.sparse.hyperprior import move_prior, redraw_noise
from skpacbayes._learners.sparse.slab import (
    include,
    inclusion_chance,
    log_bayes_factor,
    make_slab,
)
from skpacbayes._learners.sparse.state import (
    INCLUSION,
    NOISE,
    SHIFT,
    Chain,
    Problem,
    assign,
    score_column,
)
from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Floats, Indices

# Rows of the totals: the sum of the coefficients over sweeps, that of the conditional
# chances of inclusion over visits, and the number of visits.
_COEF, _CHANCE, _VISITS = range(3)


class Schedule(NamedTuple):
    """Visits per sweep to each column, pairs of columns that try to swap, and the
    chance that a sweep ends with a block move."""

    rates: Floats
    pairs: Indices
    block_chance: float


@kernel
def run_sweeps(
    rng: np.random.Generator,
    problem: Problem,
    schedule: Schedule,
    chain: Chain,
    block: Block,
    totals: Floats,
    trace: Floats,
) -> None:
    """Fill each row of ``trace`` with a sweep's training MSE and noise variance."""
    for sweep in range(trace.shape[0]):
        _visit_columns(rng, problem, chain, schedule.rates, totals)
        _swap_pairs(rng, problem, chain, schedule.pairs)
        n_active = _list_active(chain.coef, block.active, totals)
        squares = _settle_residual(chain.residual, chain.scalars)
        if problem.noise == 0:
            redraw_noise(rng, problem, squares, chain.scalars)
        move_prior(rng, problem, chain, block.active, n_active)
        trace[sweep, 0] = squares / problem.n_rows
        trace[sweep, 1] = chain.scalars[NOISE]
        if rng.random() < schedule.block_chance:
            move_block(rng, problem, chain, block, n_active)


@part_of_kernel
def _visit_columns(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    rates: Floats,
    totals: Floats,
) -> None:
    """Redraw each coefficient that is due. Which are due ignores the coefficients."""
    credit, scalars = chain.credit, chain.scalars
    log_odds = -math.log(1 / scalars[INCLUSION] - 1)
    usual = make_slab(problem.n_rows / scalars[NOISE], problem.half_width, scalars)
    for j in range(rates.size):
        credit[j] += rates[j]
        if credit[j] < 1:
            continue
        credit[j] -= 1
        slab, score = usual, score_column(problem, chain, j)
        if problem.squares[j] != problem.n_rows:
            precision = problem.squares[j] / scalars[NOISE]
            slab = make_slab(precision, problem.half_width, scalars)
        chance = inclusion_chance(slab, score, log_odds)
        totals[_CHANCE, j] += chance
        totals[_VISITS, j] += 1
        if rng.random() < chance:
            include(rng, problem, chain, j, slab, score)
        elif chain.coef[j] != 0:
            assign(problem, chain, j, 0.0)


@part_of_kernel
def _swap_pairs(
    rng: np.random.Generator, problem: Problem, chain: Chain, pairs: Indices
) -> None:
    """Where a pair has one non-zero coefficient, redraw its column and its value."""
    for pair in range(pairs.shape[0]):
        first, second = pairs[pair, 0], pairs[pair, 1]
        if (chain.coef[first] == 0) == (chain.coef[second] == 0):
            continue
        assign(problem, chain, second if chain.coef[first] == 0 else first, 0.0)
        noise, width = chain.scalars[NOISE], problem.half_width
        slab = make_slab(problem.squares[first] / noise, width, chain.scalars)
        rival = slab
        if problem.squares[second] != problem.squares[first]:
            rival = make_slab(problem.squares[second] / noise, width, chain.scalars)
        score = score_column(problem, chain, first)
        rival_score = score_column(problem, chain, second)
        lead = log_bayes_factor(slab, score) - log_bayes_factor(rival, rival_score)
        if rng.random() * (1 + math.exp(lead)) < 1:
            first, slab, score = second, rival, rival_score
        include(rng, problem, chain, first, slab, score)


@part_of_kernel
def _list_active(coef: Floats, active: Indices, totals: Floats) -> int:
    """List and count the non-zero coefficients, and add them to their totals."""
    count = 0
    for j in range(coef.size):
        if coef[j] != 0:
            totals[_COEF, j] += coef[j]
            active[count] = j
            count += 1
    return count


@part_of_kernel
def _settle_residual(residual: Floats, scalars: Floats) -> float:
    """Fold the shift into the residual, and return its sum of squares."""
    shift, squares = scalars[SHIFT], 0.0
    scalars[SHIFT] = 0.0
    for i in range(residual.size):
        residual[i] += shift
        squares += residual[i] * residual[i]
    return squares
