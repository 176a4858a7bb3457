"""The kernel: sweeps of one chain, by moves that leave the posterior invariant."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._conditionals import (
    INCLUSION,
    LEVEL,
    NOISE,
    NOISE_CEILING,
    NOISE_FLOOR,
    SCALE,
    SHAPE,
    SHIFT,
    UNIT,
    Chain,
    Problem,
    accepts,
    add_column,
    assign,
    centre_and_spread,
    dot_column,
    include,
    inclusion_chance,
    log_bayes_factor,
    log_odds_of,
    log_signal_prior,
    make_slab,
    prior_log_odds,
    score_column,
    signal_of,
)
from skpacbayes.sparse._probit import redraw_latent

LARGEST_SHAPE = 0.95  # at 1 a slab would have no width
LARGEST_BLOCK = 20  # a block's Gram matrix costs the square of this in column products
_PRIOR_STEPS = 6  # they read no rows, so several cost little beside a sweep
_SLOT_TRIALS = 8  # they share one Cholesky factor, and cost about as much in all
_CHANCE_OF_EMPTY = 0.25  # so that those trials nearly always propose a deletion
_EMPTY = -1
# Rows of the totals: the sum of the coefficients over sweeps, that of the conditional
# chances of inclusion over visits, and the number of visits.
_COEF, _CHANCE, _VISITS = range(3)


class Schedule(NamedTuple):
    """Visits per sweep to each column, pairs of columns that try to swap, and the
    chance that a sweep ends with a block move."""

    rates: Floats
    pairs: Indices
    block_chance: float


class Block(NamedTuple):
    """Work space for the block move.

    It holds the non-zero columns with the block's first, one dense column, the Cholesky
    factor of the block's precision, and its whitened slopes.
    """

    active: Indices
    column: Floats
    factor: Floats
    slopes: Floats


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
    """Fill each row of ``trace`` with a sweep's training MSE, noise variance, level
    and chance of inclusion for each kind. All are for a target of unit variance."""
    scalars = chain.scalars
    for sweep in range(trace.shape[0]):
        _visit_columns(rng, problem, chain, schedule.rates, totals)
        _swap_pairs(rng, problem, chain, schedule.pairs)
        squares = _fold_shift(problem, chain)
        if problem.signs.size:
            squares = redraw_latent(rng, problem, chain)
        elif problem.noise == 0:
            _redraw_noise(rng, problem, squares, scalars)
        n_active = _list_active(chain.coef, scalars[UNIT], block.active, totals)
        for kind in range(problem.n_free.size):
            if problem.n_free[kind] + problem.n_fixed[kind] > 0:
                _move_hyperparameters(rng, problem, chain, kind, block.active, n_active)
            trace[sweep, 3 + kind] = chain.slabs[kind, INCLUSION]
        trace[sweep, 0] = squares / problem.n_rows * scalars[UNIT] * scalars[UNIT]
        trace[sweep, 1] = scalars[NOISE] * scalars[UNIT] * scalars[UNIT]
        trace[sweep, 2] = scalars[LEVEL] * scalars[UNIT]
        if rng.random() < schedule.block_chance:
            _move_block(rng, problem, chain, block, n_active)


@part_of_kernel
def _visit_columns(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    rates: Floats,
    totals: Floats,
) -> None:
    """Redraw each coefficient that is due. Which are due ignores the coefficients."""
    credit, slabs, noise = chain.credit, chain.slabs, chain.scalars[NOISE]
    # Nearly all columns share these, which cost a logarithm each.
    odds = log_odds_of(slabs[0, INCLUSION]), log_odds_of(slabs[1, INCLUSION])
    squares, kind = problem.n_rows, 0
    slab = make_slab(squares / noise, problem.half_width, slabs, kind)
    for j in range(rates.size):
        credit[j] += rates[j]
        if credit[j] < 1:
            continue
        credit[j] -= 1
        score = score_column(problem, chain, j)
        if problem.squares[j] != squares or problem.kinds[j] != kind:
            squares, kind = problem.squares[j], problem.kinds[j]
            slab = make_slab(squares / noise, problem.half_width, slabs, kind)
        log_odds = log_odds_of(problem.chances[j]) if problem.chances[j] else odds[kind]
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
        squares, kinds, slabs = problem.squares, problem.kinds, chain.slabs
        slab = other = make_slab(squares[first] / noise, width, slabs, kinds[first])
        if squares[second] != squares[first] or kinds[second] != kinds[first]:
            other = make_slab(squares[second] / noise, width, slabs, kinds[second])
        score = score_column(problem, chain, first)
        other_score = score_column(problem, chain, second)
        log_odds = log_bayes_factor(slab, score) - log_bayes_factor(other, other_score)
        chances = problem.chances
        if chances[first] != chances[second] or kinds[first] != kinds[second]:
            log_odds += prior_log_odds(problem, chain, first)
            log_odds -= prior_log_odds(problem, chain, second)
        if rng.random() * (1 + math.exp(log_odds)) < 1:
            first, slab, score = second, other, other_score
        include(rng, problem, chain, first, slab, score)


@part_of_kernel
def _list_active(coef: Floats, unit: float, active: Indices, totals: Floats) -> int:
    """List and count the non-zero coefficients, and add them to their totals."""
    count = 0
    for j in range(coef.size):
        if coef[j] != 0:
            totals[_COEF, j] += coef[j] * unit
            active[count] = j
            count += 1
    return count


@part_of_kernel
def _fold_shift(problem: Problem, chain: Chain) -> float:
    """Fold the shift into the residual, and return its sum of squares."""
    residual, shift, squares = chain.residual, chain.scalars[SHIFT], 0.0
    chain.scalars[SHIFT] = 0.0
    for i in range(residual.size):
        residual[i] += shift * problem.constant[i]
        squares += residual[i] * residual[i]
    return squares


@part_of_kernel
def _redraw_noise(
    rng: np.random.Generator, problem: Problem, squares: float, scalars: Floats
) -> None:
    """The noise's standard deviation has a flat prior; the intercept takes one row."""
    n_rows = problem.n_rows
    shape = (n_rows / 2 - 1 if n_rows > 2 else 0.5) / problem.temperature
    noise = (squares + n_rows * NOISE_FLOOR) / (2 * rng.standard_gamma(shape))
    if noise < NOISE_CEILING * problem.temperature:
        scalars[NOISE] = noise


@part_of_kernel
def _move_hyperparameters(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    kind: int,
    active: Indices,
    n_active: int,
) -> None:
    """Make random-walk Metropolis steps on one kind's settings that are not fixed.

    The chance is log-uniform on ``[1 / (2 d), 1]``, and ``signal / (1 + signal)`` is
    uniform, with ``signal = d * chance * scale``. The shape is uniform. Steps
    shrink as the posterior does, with the root of the number of non-zero coefficients;
    their factors are rough ratios of the three posterior widths.
    """
    n_free, slabs = problem.n_free[kind], chain.slabs
    size, n_chosen, squares, sizes = 0, 0, 0.0, 0.0
    for place in range(n_active):
        j = active[place]
        if problem.kinds[j] == kind:
            size += 1
            n_chosen += problem.chances[j] == 0
            squares += chain.coef[j] * chain.coef[j]
            sizes += chain.coef[j] * chain.sides[j]
    step, current = 0.0, -math.inf
    for _ in range(_PRIOR_STEPS + 1):  # the first only weighs the present point
        chance, scale = slabs[kind, INCLUSION], slabs[kind, SCALE]
        shape, density = slabs[kind, SHAPE], 0.0
        if n_free > 0:
            chance *= math.exp(step * (rng.random() - 0.5))
            if not 0.5 / n_free <= chance < 1:
                continue
            density += n_chosen * math.log(chance)
            density += (n_free - n_chosen) * math.log(1 - chance)
        if problem.half_width == 0:
            scale *= math.exp(1.5 * step * (rng.random() - 0.5))
            if problem.signal > 0:
                scale = problem.signal / signal_of(problem, kind, chance, 1.0)
            shape = abs(shape + 0.4 * step * (rng.random() - 0.5))
            shape = LARGEST_SHAPE - abs(LARGEST_SHAPE - shape)  # reflected at both ends
            centre, spread = centre_and_spread(scale, shape)
            deviations = squares - centre * (2 * sizes - size * centre)
            density += log_signal_prior(
                problem, signal_of(problem, kind, chance, scale)
            )
            density -= (size * math.log(spread) + deviations / spread) / 2
        if accepts(rng, density - current):
            slabs[kind, INCLUSION], slabs[kind, SCALE] = chance, scale
            slabs[kind, SHAPE], current = shape, density
        step = 4 / math.sqrt(size + 1)


@part_of_kernel
def _move_block(
    rng: np.random.Generator,
    problem: Problem,
    chain: Chain,
    block: Block,
    n_active: int,
) -> None:
    """Redraw several coefficients jointly: one at a time, collinear ones only creep.

    The block is drawn from the non-zero columns, which head ``block.active``. With it
    integrated out, one more place, the slot, is emptied, filled or given to another
    column. That is a collapsed add, delete or swap move.
    """
    active = block.active
    # A uniform slab of fixed width cannot be integrated out in closed form.
    has_slot = problem.half_width == 0 and chain.coef.size > 0
    occupant, old_value = _EMPTY, 0.0
    if has_slot and rng.random() < 0.5:
        if n_active == 0:
            return
        place = int(rng.random() * n_active)
        n_active -= 1
        occupant, active[place] = active[place], active[n_active]
        old_value = chain.coef[occupant]
        assign(problem, chain, occupant, 0.0)
    size = n_active if n_active < LARGEST_BLOCK else LARGEST_BLOCK
    for place in range(size):
        other = place + int(rng.random() * (n_active - place))
        active[place], active[other] = active[other], active[place]
    if not _factor_block(problem, chain, block, size):
        if occupant != _EMPTY:
            assign(problem, chain, occupant, old_value)
        return
    if has_slot:
        _fill_slot(rng, problem, chain, block, size, occupant, n_active)
    _redraw_block(rng, problem, chain, block, size)


@part_of_kernel
def _eliminate(
    problem: Problem, chain: Chain, block: Block, size: int, j: int
) -> tuple[float, float]:
    """Return column ``j``'s precision and score with ``size`` of the block integrated
    out, and leave its row of the factor in place ``size``."""
    active, column, factor, slopes = block
    noise, offset = chain.scalars[NOISE], problem.offsets[j]
    for i in range(column.size):
        column[i] = -offset * problem.constant[i]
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
def _factor_block(problem: Problem, chain: Chain, block: Block, size: int) -> bool:
    """Return False if its precision is singular to working accuracy."""
    for a in range(size):
        j, slabs = block.active[a], chain.slabs
        kind = problem.kinds[j]
        centre, spread = centre_and_spread(slabs[kind, SCALE], slabs[kind, SHAPE])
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
    occupant: int,
    n_others: int,
) -> None:
    """Run independence Metropolis over the slot's occupant, then draw its coefficient.

    A filled slot was picked among ``n_others + 1`` columns, hence that divisor.
    """
    n_columns, width = chain.coef.size, problem.half_width
    proposal_odds = (1 - _CHANCE_OF_EMPTY) / (_CHANCE_OF_EMPTY * n_columns)
    log_divisor = math.log((n_others + 1) * proposal_odds)
    proposal, current = occupant, -math.inf
    for _ in range(_SLOT_TRIALS + 1):  # the first only weighs the present occupant
        weight = 0.0
        if proposal != _EMPTY and chain.coef[proposal] != 0:
            weight = -math.inf
        elif proposal != _EMPTY:
            precision, score = _eliminate(problem, chain, block, size, proposal)
            slab = make_slab(precision, width, chain.slabs, problem.kinds[proposal])
            weight = prior_log_odds(problem, chain, proposal) - log_divisor
            weight += log_bayes_factor(slab, score)
        if accepts(rng, weight - current):
            occupant, current = proposal, weight
        is_empty = rng.random() < _CHANCE_OF_EMPTY
        proposal = _EMPTY if is_empty else int(rng.random() * n_columns)
    if occupant != _EMPTY:
        precision, score = _eliminate(problem, chain, block, size, occupant)
        slab = make_slab(precision, width, chain.slabs, problem.kinds[occupant])
        include(rng, problem, chain, occupant, slab, score)
        for a in range(size):
            block.slopes[a] -= block.factor[size, a] * chain.coef[occupant]


@part_of_kernel
def _redraw_block(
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
            scale = chain.slabs[problem.kinds[active[a]], SCALE]
            log_acceptance += steps[a] * (old + steps[a] / 2) / scale
    if accepts(rng, log_acceptance):
        for a in range(size):
            assign(problem, chain, active[a], chain.coef[active[a]] + steps[a])
