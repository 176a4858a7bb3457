"""The joint move of several coefficients: one at a time, collinear ones only creep.

Some non-zero coefficients are the anchors. With them integrated out, one more place,
the slot, is emptied, filled or given to another column. Then all are redrawn.
"""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.sparse.slab import (
    centre_and_spread,
    include,
    log_bayes_factor,
    make_slab,
)
from skpacbayes._learners.sparse.state import (
    INCLUSION,
    NOISE,
    SCALE,
    SHAPE,
    Chain,
    Problem,
    add_column,
    assign,
    dot_column,
    score_column,
)
from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Floats, Indices

MOST_ANCHORS = 20
_SLOT_TRIALS = 8
_CHANCE_OF_EMPTY = 0.25  # among the proposals for the slot
_EMPTY = -1


class Block(NamedTuple):
    """Work space for the move.

    It holds the non-zero columns with the anchors first, one dense column, the Cholesky
    factor of the anchors' precision, and their whitened slopes.
    """

    active: Indices
    column: Floats
    factor: Floats
    slopes: Floats


@part_of_kernel
def move_block(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    block: Block,
    n_active: int,
) -> None:
    """Make the move, given the non-zero columns at the head of ``block.active``."""
    active = block.active
    # A uniform slab of fixed width cannot be integrated out in closed form.
    has_slot = problem.half_width == 0 and problem.inclusion < 1 and chain.coef.size > 0
    holder, held = _EMPTY, 0.0
    if has_slot and rng.random() < 0.5:
        if n_active == 0:
            return
        place = int(rng.random() * n_active)
        n_active -= 1
        holder, active[place] = active[place], active[n_active]
        held = chain.coef[holder]
        assign(problem, chain, holder, 0.0)
    size = n_active if n_active < MOST_ANCHORS else MOST_ANCHORS
    for place in range(size):
        other = place + int(rng.random() * (n_active - place))
        active[place], active[other] = active[other], active[place]
    if not _factor_anchors(problem, chain, block, size):
        if holder != _EMPTY:
            assign(problem, chain, holder, held)
        return
    if has_slot:
        _fill_slot(rng, problem, chain, block, size, holder, n_active)
    _redraw_anchors(rng, problem, chain, block, size)


@part_of_kernel
def _eliminate(
    problem: Problem, chain: Chain, block: Block, size: int, j: int
) -> tuple[float, float]:
    """Return column ``j``'s precision and score once ``size`` anchors are integrated
    out, and leave its row of the factor in place ``size``."""
    active, column, factor, slopes = block
    noise, offset = chain.scalars[NOISE], problem.offsets[j]
    for i in range(column.size):
        column[i] = -offset
    add_column(problem, j, 1.0, column)
    precision = problem.squares[j] / noise
    score = score_column(problem, chain, j) - precision * chain.coef[j]
    for a in range(size):
        entry = dot_column(problem, active[a], column) / noise
        for b in range(a):
            entry -= factor[size, b] * factor[a, b]
        entry /= factor[a, a]
        factor[size, a] = entry
        precision -= entry * entry
        score -= entry * slopes[a]
    return precision if precision > 0 else 0.0, score


@part_of_kernel
def _factor_anchors(problem: Problem, chain: Chain, block: Block, size: int) -> bool:
    """Return False if their precision is singular to working accuracy."""
    centre, spread = centre_and_spread(chain.scalars[SCALE], chain.scalars[SHAPE])
    for a in range(size):
        j = block.active[a]
        precision, score = _eliminate(problem, chain, block, a, j)
        precision += 1 / spread
        if precision * chain.scalars[NOISE] < 1e-10 * problem.n_rows:
            return False
        score -= (chain.coef[j] - chain.sides[j] * centre) / spread
        block.factor[a, a] = math.sqrt(precision)
        block.slopes[a] = score / block.factor[a, a]
    return True


@part_of_kernel
def _fill_slot(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    block: Block,
    size: int,
    holder: int,
    n_others: int,
) -> None:
    """Run independence Metropolis over the slot's holder, then draw its coefficient.

    A filled slot was picked among ``n_others + 1`` columns, hence that divisor.
    """
    n_columns, chance = chain.coef.size, chain.scalars[INCLUSION]
    proposal_odds = (1 - _CHANCE_OF_EMPTY) / (_CHANCE_OF_EMPTY * n_columns)
    log_odds = math.log(chance / (1 - chance) / (n_others + 1) / proposal_odds)
    rival, current = holder, -math.inf
    for _ in range(_SLOT_TRIALS + 1):  # the first only weighs the present holder
        weight = 0.0
        if rival != _EMPTY and chain.coef[rival] != 0:
            weight = -math.inf
        elif rival != _EMPTY:
            precision, score = _eliminate(problem, chain, block, size, rival)
            slab = make_slab(precision, problem.half_width, chain.scalars)
            weight = log_odds + log_bayes_factor(slab, score)
        if rng.random() < math.exp(weight - current):
            holder, current = rival, weight
        is_empty = rng.random() < _CHANCE_OF_EMPTY
        rival = _EMPTY if is_empty else int(rng.random() * n_columns)
    if holder != _EMPTY:
        precision, score = _eliminate(problem, chain, block, size, holder)
        slab = make_slab(precision, problem.half_width, chain.scalars)
        include(rng, problem, chain, holder, slab, score)
        for a in range(size):
            block.slopes[a] -= block.factor[size, a] * chain.coef[holder]


@part_of_kernel
def _redraw_anchors(
    rng: np.random.Generator, problem: Problem, chain: Chain, block: Block, size: int
) -> None:
    """Draw from the normal conditional. Under a fixed width it is only a proposal."""
    active, _, factor, steps = block
    log_acceptance = 0.0
    for a in range(size - 1, -1, -1):
        entry = steps[a] + rng.standard_normal()
        for b in range(a + 1, size):
            entry -= factor[b, a] * steps[b]
        steps[a] = entry / factor[a, a]
        if problem.half_width > 0:
            old = chain.coef[active[a]]
            if abs(old + steps[a]) > problem.half_width:
                return
            log_acceptance += steps[a] * (old + steps[a] / 2) / chain.scalars[SCALE]
    if rng.random() < math.exp(log_acceptance):
        for a in range(size):
            assign(problem, chain, active[a], chain.coef[active[a]] + steps[a])
