"""The kernel: sweeps of one chain, by moves that leave the posterior invariant.

It is written to compile quickly. Records stand in for many small arrays, calls nest
little, and Numba skips the code for an argument that is None.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._conditionals import (
    NOISE_FLOOR,
    Chain,
    Problem,
    add_column,
    assign,
    dot_column,
    draw_value,
    log_odds,
    score_column,
    truncated_normal,
)

LARGEST_BLOCK = 20  # a block's Gram matrix costs the square of this in column products
_PRIOR_STEPS = 6  # they read no rows, so several cost little beside a sweep
# Rows of the totals: the sum of the coefficients over sweeps, that of the conditional
# chances of inclusion over visits, and the number of visits.
_COEF, _CHANCE, _VISITS = range(3)


class Schedule(NamedTuple):
    """Visits per sweep to each column, pairs of columns that try to swap, and the
    chance that a sweep ends with a block move."""

    rates: Floats
    pairs: Indices
    block_chance: float


class Scratch(NamedTuple):
    """Work space. A column is visited when its ``credit`` reaches 1.

    ``active`` lists the non-zero columns. A block move fills in one dense column, the
    Cholesky factor of the block's precision, and its whitened slopes.
    """

    credit: Floats
    active: Indices
    dense: Floats
    factor: Floats
    slopes: Floats


@kernel
def run_sweeps(
    rng: Generator,
    problem: Problem,
    signs: Floats | None,
    half_width: float | None,
    schedule: Schedule,
    chain: Chain,
    scratch: Scratch,
    gammas: Floats,
    totals: Floats,
    trace: Floats,
) -> None:
    """Fill each row of ``trace`` with a sweep's training MSE, noise variance, level
    and chance of inclusion for each kind. All are for a target of unit variance.

    ``gammas`` has a gamma variable for each sweep, which gives its noise variance.
    """
    state, (rates, pairs, block_chance) = chain.state, schedule
    credit, active = scratch.credit, scratch.active
    for sweep in range(gammas.size):
        _visit_columns(rng, problem, chain, half_width, rates, credit, totals)
        _swap_pairs(rng, problem, chain, half_width, pairs)
        n_active = _list_active(chain.coef, state.unit, active, totals)
        size = _pick_block(rng, block_chance, active, n_active)
        if _factor_block(problem, chain, half_width, scratch, size):
            _redraw_block(rng, problem, chain, half_width, scratch, size)
        squares = _fold_shift(chain, problem.constant)
        if signs is not None:
            squares = _redraw_latent(rng, chain, signs, problem.constant[0])
        noise = (squares + problem.n_rows * NOISE_FLOOR) / (2 * gammas[sweep])
        if noise < problem.largest_noise:
            state.noise = noise
        for kind in range(state.chance.size):
            _move_slab(rng, problem, chain, half_width, kind, active, n_active)
            trace[sweep, 3 + kind] = state.chance[kind]
        trace[sweep, 0] = squares / problem.n_rows * state.unit * state.unit
        trace[sweep, 1] = state.noise * state.unit * state.unit
        trace[sweep, 2] = state.level * state.unit


@part_of_kernel
def _visit_columns(
    rng: Generator,
    problem: Problem,
    chain: Chain,
    half_width: float | None,
    rates: Floats,
    credit: Floats,
    totals: Floats,
) -> None:
    """Redraw each coefficient that is due. Which are due ignores the coefficients."""
    for j in range(rates.size):
        credit[j] += rates[j]
        if credit[j] < 1:
            continue
        credit[j] -= 1
        column, score, value = problem.columns[j], score_column(problem, chain, j), 0.0
        chance = 1 / (1 + math.exp(-log_odds(column, chain.state, score, half_width)))
        totals[_CHANCE, j] += chance
        totals[_VISITS, j] += 1
        if rng.random() < chance:
            value = draw_value(rng, column, chain.state, score, half_width)
        if value != chain.coef[j]:
            assign(problem, chain, j, value)


@part_of_kernel
def _swap_pairs(
    rng: Generator,
    problem: Problem,
    chain: Chain,
    half_width: float | None,
    pairs: Indices,
) -> None:
    """Where a pair has one non-zero coefficient, redraw its column and its value."""
    state, columns = chain.state, problem.columns
    for pair in range(pairs.shape[0]):
        j, k = pairs[pair, 0], pairs[pair, 1]
        if (chain.coef[j] == 0) == (chain.coef[k] == 0):
            continue
        assign(problem, chain, k if chain.coef[j] == 0 else j, 0.0)
        score, other = score_column(problem, chain, j), score_column(problem, chain, k)
        lead = log_odds(columns[j], state, score, half_width)
        lead -= log_odds(columns[k], state, other, half_width)
        if rng.random() * (1 + math.exp(lead)) < 1:
            j, score = k, other
        assign(problem, chain, j, draw_value(rng, columns[j], state, score, half_width))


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
def _fold_shift(chain: Chain, constant: Floats) -> float:
    """Fold the shift into the residual, and return its sum of squares."""
    residual, shift, squares = chain.residual, chain.state.shift, 0.0
    chain.state.shift = 0.0
    for i in range(residual.size):
        residual[i] = entry = residual[i] + shift * constant[i]
        squares += entry * entry
    return squares


@part_of_kernel
def _redraw_latent(
    rng: Generator, chain: Chain, signs: Floats, has_level: float
) -> float:
    """Redraw the level and the latent target; return the squared error.

    A label is the sign of its row's score plus standard normal noise (Albert and Chib,
    1993), so given the scores each such sum is a truncated normal. The level has a flat
    prior. The shift must have been folded into the residual.
    """
    latent, residual, n_rows = chain.target, chain.residual, signs.size
    level = chain.state.level + has_level * rng.standard_normal() / math.sqrt(n_rows)
    total, total_noise = 0.0, 0.0
    for i in range(n_rows):
        score = latent[i] + level - residual[i]
        residual[i] = signs[i] * truncated_normal(rng, -signs[i] * score, math.inf)
        latent[i] = score + residual[i]
        total += latent[i]
        total_noise += residual[i]
    chain.state.level = level = has_level * total / n_rows
    squares, spread = 0.0, 1.0  # the 1 keeps a single row from giving no spread
    for i in range(n_rows):
        latent[i] -= level
        residual[i] -= has_level * total_noise / n_rows
        squares += residual[i] * residual[i]
        spread += latent[i] * latent[i]
    chain.state.unit = math.sqrt(n_rows / spread)
    return squares


@part_of_kernel
def _move_slab(
    rng: Generator,
    problem: Problem,
    chain: Chain,
    half_width: float | None,
    kind: int,
    active: Indices,
    n_active: int,
) -> None:
    """Make random-walk Metropolis steps on one kind's settings that are not fixed.

    The chance is log-uniform on ``[1 / (2 d), 1]``, and ``signal / (1 + signal)`` is
    uniform, with ``signal = d * chance * scale``. Steps shrink as the posterior does,
    with the root of the number of non-zero coefficients.
    """
    state = chain.state
    n_free, n_fixed = state.n_free[kind], state.n_fixed[kind]
    if n_free + n_fixed == 0:
        return
    size, n_chosen, squares = 0, 0, 0.0
    for place in range(n_active):
        column, value = problem.columns[active[place]], chain.coef[active[place]]
        if column.kind == kind:
            size += 1
            n_chosen += column.chance == 0
            squares += value * value
    step, current = 0.0, -math.inf
    for _ in range(_PRIOR_STEPS + 1):  # the first only weighs the present point
        chance, scale, density = state.chance[kind], state.scale[kind], 0.0
        if n_free > 0:
            chance *= math.exp(step * (rng.random() - 0.5))
            if not 0.5 / n_free <= chance < 1:
                continue
            density += n_chosen * math.log(chance)
            density += (n_free - n_chosen) * math.log(1 - chance)
        if half_width is None:
            scale *= math.exp(1.5 * step * (rng.random() - 0.5))
            expected = n_free * chance + n_fixed
            scale = problem.signal / expected if problem.signal else scale
            signal = expected * scale
            if signal > problem.largest_signal:
                density = -math.inf
            density += math.log(signal) - 2 * math.log(1 + signal)
            density -= (size * math.log(scale) + squares / scale) / 2
        if metropolis_accepts(density - current, -math.log(rng.random())):
            state.chance[kind], state.scale[kind], current = chance, scale, density
        step = 4 / math.sqrt(size + 1)


@part_of_kernel
def _pick_block(rng: Generator, chance: float, active: Indices, n_active: int) -> int:
    """Move some non-zero columns to the head of ``active``, and return how many.

    They are redrawn jointly: one at a time, collinear coefficients only creep.
    """
    size = n_active if n_active < LARGEST_BLOCK else LARGEST_BLOCK
    size *= rng.random() < chance
    for place in range(size):
        other = place + math.floor(rng.random() * (n_active - place))
        active[place], active[other] = active[other], active[place]
    return size


@part_of_kernel
def _factor_block(
    problem: Problem,
    chain: Chain,
    half_width: float | None,
    scratch: Scratch,
    size: int,
) -> bool:
    """Fill in the factor and the slopes; return False if the precision is singular."""
    _, active, dense, factor, slopes = scratch
    noise = chain.state.noise
    for row in range(size):
        j = active[row]
        column = problem.columns[j]
        for i in range(dense.size):
            dense[i] = -column.offset * problem.constant[i]
        add_column(problem, column, 1.0, dense)
        precision = column.squares / noise
        if half_width is None:
            precision += 1 / chain.state.scale[column.kind]
        score = score_column(problem, chain, j) - precision * chain.coef[j]
        for a in range(row):
            entry = dot_column(problem, problem.columns[active[a]], dense) / noise
            for b in range(a):
                entry -= factor[row, b] * factor[a, b]
            factor[row, a] = entry = entry / factor[a, a]
            precision -= entry * entry
            score -= entry * slopes[a]
        if precision * noise < 1e-10 * problem.n_rows:
            return False
        factor[row, row] = root = math.sqrt(precision)
        slopes[row] = score / root
    return True


@part_of_kernel
def _redraw_block(
    rng: Generator,
    problem: Problem,
    chain: Chain,
    half_width: float | None,
    scratch: Scratch,
    size: int,
) -> None:
    """Draw from the normal conditional, and stay put if that leaves a uniform slab."""
    _, active, _, factor, steps = scratch
    for a in range(size - 1, -1, -1):
        entry = steps[a] + rng.standard_normal()
        for b in range(a + 1, size):
            entry -= factor[b, a] * steps[b]
        steps[a] = entry / factor[a, a]
        value = chain.coef[active[a]] + steps[a]
        if half_width is not None and abs(value) > half_width:
            return
    for a in range(size):
        assign(problem, chain, active[a], chain.coef[active[a]] + steps[a])
