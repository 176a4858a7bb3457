"""The kernel: sweeps of one chain, by moves that leave the posterior invariant."""

import math
from typing import NamedTuple

from numpy.random import Generator

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._conditionals import (
    INCLUSION,
    LEVEL,
    NOISE,
    NOISE_CEILING,
    NOISE_FLOOR,
    SCALE,
    SHIFT,
    UNIT,
    Chain,
    Problem,
    Slab,
    add_column,
    assign,
    dot_column,
    include,
    log_bayes_factor,
    make_slab,
    score_column,
    truncated_normal,
)

LARGEST_BLOCK = 20  # a block's Gram matrix costs the square of this in column products
_PRIOR_STEPS = 6  # they read no rows, so several cost little beside a sweep
# Separable classes would drive a classifier's slab to infinity, where chains freeze.
_SIGNAL_CEILING = 100.0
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
    rng: Generator,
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
            squares = _redraw_latent(rng, problem, chain)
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
    rng: Generator, problem: Problem, chain: Chain, rates: Floats, totals: Floats
) -> None:
    """Redraw each coefficient that is due. Which are due ignores the coefficients."""
    credit, slabs, noise = chain.credit, chain.slabs, chain.scalars[NOISE]
    # Nearly all columns share these, which cost a logarithm each.
    odds = _log_odds_of(slabs[0, INCLUSION]), _log_odds_of(slabs[1, INCLUSION])
    squares, kind = problem.n_rows, 0
    slab = make_slab(squares / noise, problem.half_width, slabs[kind, SCALE])
    for j in range(rates.size):
        credit[j] += rates[j]
        if credit[j] < 1:
            continue
        credit[j] -= 1
        score = score_column(problem, chain, j)
        if problem.squares[j] != squares or problem.kinds[j] != kind:
            squares, kind = problem.squares[j], problem.kinds[j]
            slab = make_slab(squares / noise, problem.half_width, slabs[kind, SCALE])
        log_odds = (
            _log_odds_of(problem.chances[j]) if problem.chances[j] else odds[kind]
        )
        chance = 1 / (1 + math.exp(-log_odds - log_bayes_factor(slab, score)))
        totals[_CHANCE, j] += chance
        totals[_VISITS, j] += 1
        if rng.random() < chance:
            include(rng, problem, chain, j, slab, score)
        elif chain.coef[j] != 0:
            assign(problem, chain, j, 0.0)


@part_of_kernel
def _swap_pairs(rng: Generator, problem: Problem, chain: Chain, pairs: Indices) -> None:
    """Where a pair has one non-zero coefficient, redraw its column and its value."""
    for pair in range(pairs.shape[0]):
        first, second = pairs[pair, 0], pairs[pair, 1]
        if (chain.coef[first] == 0) == (chain.coef[second] == 0):
            continue
        assign(problem, chain, second if chain.coef[first] == 0 else first, 0.0)
        slab, score, log_odds = _weigh_column(problem, chain, first)
        other, other_score, other_odds = _weigh_column(problem, chain, second)
        if rng.random() * (1 + math.exp(log_odds - other_odds)) < 1:
            first, slab, score = second, other, other_score
        include(rng, problem, chain, first, slab, score)


@part_of_kernel
def _weigh_column(problem: Problem, chain: Chain, j: int) -> tuple[Slab, float, float]:
    """Return a column's slab and score, and the log-odds that it is included."""
    slabs, score = chain.slabs[problem.kinds[j]], score_column(problem, chain, j)
    precision = problem.squares[j] / chain.scalars[NOISE]
    slab = make_slab(precision, problem.half_width, slabs[SCALE])
    log_odds = _log_odds_of(problem.chances[j] or slabs[INCLUSION])
    return slab, score, log_odds + log_bayes_factor(slab, score)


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
    rng: Generator, problem: Problem, squares: float, scalars: Floats
) -> None:
    """The noise's standard deviation has a flat prior; the intercept takes one row."""
    n_rows = problem.n_rows
    shape = (n_rows / 2 - 1 if n_rows > 2 else 0.5) / problem.temperature
    noise = (squares + n_rows * NOISE_FLOOR) / (2 * rng.standard_gamma(shape))
    if noise < NOISE_CEILING * problem.temperature:
        scalars[NOISE] = noise


@part_of_kernel
def _redraw_latent(rng: Generator, problem: Problem, chain: Chain) -> float:
    """Redraw the level and the latent target; return the squared error.

    A label is the sign of its row's score plus standard normal noise (Albert and Chib,
    1993), so given the scores each such sum is a truncated normal. The level has a flat
    prior. The shift must have been folded into the residual.
    """
    latent, residual, signs = chain.latent, chain.residual, problem.signs
    has_level, n_rows = problem.constant[0], problem.n_rows
    level = chain.scalars[LEVEL] + has_level * rng.standard_normal() / math.sqrt(n_rows)
    total, total_noise = 0.0, 0.0
    for i in range(latent.size):
        score = latent[i] + level - residual[i]
        residual[i] = signs[i] * truncated_normal(rng, -signs[i] * score, math.inf)
        latent[i] = score + residual[i]
        total += latent[i]
        total_noise += residual[i]
    chain.scalars[LEVEL] = level = has_level * total / n_rows
    squares, spread = 0.0, 1.0  # the 1 keeps a single row from giving no spread
    for i in range(latent.size):
        latent[i] -= level
        residual[i] -= has_level * total_noise / n_rows
        squares += residual[i] * residual[i]
        spread += latent[i] * latent[i]
    chain.scalars[UNIT] = math.sqrt(n_rows / spread)
    return squares


@part_of_kernel
def _accepts(rng: Generator, log_ratio: float) -> bool:
    return metropolis_accepts(log_ratio, -math.log(rng.random()))


@part_of_kernel
def _log_odds_of(chance: float) -> float:
    return -math.log(1 / chance - 1)


@part_of_kernel
def _signal_of(problem: Problem, kind: int, chance: float, scale: float) -> float:
    """Return the prior's mean of the sum of the squares of one kind's coefficients."""
    return (problem.n_free[kind] * chance + problem.n_fixed[kind]) * scale


@part_of_kernel
def _log_signal_prior(problem: Problem, signal: float) -> float:
    """Return the log-density of log(signal), if signal / (1 + signal) is uniform."""
    if problem.signs.size and problem.signal == 0 and signal > _SIGNAL_CEILING:
        return -math.inf
    return math.log(signal) - 2 * math.log(1 + signal)


@part_of_kernel
def _move_hyperparameters(
    rng: Generator,
    problem: Problem,
    chain: Chain,
    kind: int,
    active: Indices,
    n_active: int,
) -> None:
    """Make random-walk Metropolis steps on one kind's settings that are not fixed.

    The chance is log-uniform on ``[1 / (2 d), 1]``, and ``signal / (1 + signal)`` is
    uniform, with ``signal = d * chance * scale``. Steps shrink as the posterior does,
    with the root of the number of non-zero coefficients.
    """
    n_free, slabs = problem.n_free[kind], chain.slabs
    size, n_chosen, squares = 0, 0, 0.0
    for place in range(n_active):
        j = active[place]
        if problem.kinds[j] == kind:
            size += 1
            n_chosen += problem.chances[j] == 0
            squares += chain.coef[j] * chain.coef[j]
    step, current = 0.0, -math.inf
    for _ in range(_PRIOR_STEPS + 1):  # the first only weighs the present point
        chance, scale = slabs[kind, INCLUSION], slabs[kind, SCALE]
        density = 0.0
        if n_free > 0:
            chance *= math.exp(step * (rng.random() - 0.5))
            if not 0.5 / n_free <= chance < 1:
                continue
            density += n_chosen * math.log(chance)
            density += (n_free - n_chosen) * math.log(1 - chance)
        if problem.half_width == 0:
            scale *= math.exp(1.5 * step * (rng.random() - 0.5))
            if problem.signal > 0:
                scale = problem.signal / _signal_of(problem, kind, chance, 1.0)
            signal = _signal_of(problem, kind, chance, scale)
            density += _log_signal_prior(problem, signal)
            density -= (size * math.log(scale) + squares / scale) / 2
        if _accepts(rng, density - current):
            slabs[kind, INCLUSION], slabs[kind, SCALE] = chance, scale
            current = density
        step = 4 / math.sqrt(size + 1)


@part_of_kernel
def _move_block(
    rng: Generator, problem: Problem, chain: Chain, block: Block, n_active: int
) -> None:
    """Redraw several coefficients jointly: one at a time, collinear ones only creep.

    The block is drawn from the non-zero columns, which head ``block.active``.
    """
    active = block.active
    size = n_active if n_active < LARGEST_BLOCK else LARGEST_BLOCK
    for place in range(size):
        other = place + int(rng.random() * (n_active - place))
        active[place], active[other] = active[other], active[place]
    if _factor_block(problem, chain, block, size):
        _redraw_block(rng, problem, chain, block, size)


@part_of_kernel
def _factor_block(problem: Problem, chain: Chain, block: Block, size: int) -> bool:
    """Fill in the factor and the slopes; return False if the precision is singular."""
    active, column, factor, slopes = block
    noise = chain.scalars[NOISE]
    for row in range(size):
        j = active[row]
        for i in range(column.size):
            column[i] = -problem.offsets[j] * problem.constant[i]
        add_column(problem, j, 1.0, column)
        scale = chain.slabs[problem.kinds[j], SCALE]
        precision = problem.squares[j] / noise + 1 / scale
        score = score_column(problem, chain, j) - precision * chain.coef[j]
        for a in range(row):
            entry = dot_column(problem, active[a], column) / noise
            for b in range(a):
                entry -= factor[row, b] * factor[a, b]
            factor[row, a] = entry = entry / factor[a, a]
            precision -= entry * entry
            score -= entry * slopes[a]
        if precision * noise < 1e-10 * problem.n_rows:
            return False
        factor[row, row] = math.sqrt(precision)
        slopes[row] = score / factor[row, row]
    return True


@part_of_kernel
def _redraw_block(
    rng: Generator, problem: Problem, chain: Chain, block: Block, size: int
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
    if _accepts(rng, log_acceptance):
        for a in range(size):
            assign(problem, chain, active[a], chain.coef[active[a]] + steps[a])
