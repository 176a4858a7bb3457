"""Starts near the models that a chain cannot reach one coefficient at a time.

When many coefficients together explain nearly all of the target, none stands out alone.
A rough Lasso gets near them, though on noisy data it starts among overfitted models.

If the target is a contrast ``a - b`` of nearly equal columns, neither helps alone, and
the Lasso misses them too. What does help is the part of a column that the others leave
unexplained. Those parts are screened against the residual, and stepwise least squares
keeps the columns that pay for themselves.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri
from scipy.special import betaln

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.sparse._collinearity import Combinations, find_near_dependences
from skpacbayes.sparse._conditionals import (
    INCLUSION,
    NOISE,
    NOISE_FLOOR,
    SCALE,
    SHIFT,
    Chain,
    Problem,
    assign,
    score_column,
)
from skpacbayes.sparse._design import SparseDesign

# The Lasso's penalty in each pass, over the least that gives the empty model. Lowering
# it gradually keeps the model sparse, and a start need not have converged.
_PENALTIES = np.geomspace(0.5, 0.02, 8).repeat(5)
_CLEAR_LEAD = 10.0  # nats; description lengths are rough, so a close call stays put
_DEPENDENT = 1e-11  # of a column's sum of squares: a smaller remainder is rounding
_MOST_COLUMNS = 300  # in a stepwise model, whose cost grows with their cube
_SPARE_ROWS = 10  # with fewer, a fit to all the columns cannot measure the noise
_ROUNDS = 6  # a strong contrast hides weaker ones, which the next round finds
_MOST_SCREENED = 12  # in one round; the rest wait for the next
_FORWARD_STEPS = 4  # in one round, to complete a contrast that was screened in part
_MARGIN = 3.0  # nats beyond the best of chance: noise passes once in a hundred screens
_FEWEST_ROWS = 5.0  # a contrast on fewer, as of two rare levels, just fits outliers
_LEAST_INFLATION = 4.0  # of a coefficient's variance; below it single moves suffice


def start_at_lasso(problem: Problem, empty: Chain) -> Chain:
    """Return a chain at a rough Lasso fit, given one at the empty model."""
    chain = Chain(*map(np.array, empty))
    largest = _coordinate_descent(problem, chain, math.inf)
    for share in _PENALTIES:
        _coordinate_descent(problem, chain, share * largest)
    if not chain.coef.any():
        return empty
    return _start_at(problem, chain.coef, _residual(problem, chain), chain)


def start_at_contrasts(
    problem: Problem, design: SparseDesign, chain: Chain
) -> Chain | None:
    """Return a chain with the contrasts that the given one misses, if there are any."""
    screens = _make_screens(design, problem.temperature)
    if not screens:
        return None
    # A chain that misses a contrast explains part of it by chance columns.
    first = fit = _eliminate_backward(refit(problem, design, chain))
    for _ in range(_ROUNDS):
        screened = np.concatenate([screen(fit) for screen in screens])
        if np.isin(screened, fit.columns).all():
            break
        wider = _stepwise(fit.on(np.append(fit.columns, screened)))
        if np.isin(wider.columns, fit.columns).all():
            break
        fit = wider
    if not _is_worth_a_restart(fit, first, chain):
        return None
    coef = np.zeros(design.n_columns)
    coef[fit.columns] = fit.coef
    return _start_at(problem, coef, fit.residual, chain)


def _start_at(problem: Problem, coef: Floats, residual: Floats, like: Chain) -> Chain:
    """Return a chain at a model, with a noise and a prior that suit it."""
    scalars, slabs = like.scalars.copy(), np.zeros_like(like.slabs)
    sides = np.where(coef < 0, -1.0, 1.0)
    chain = Chain(coef, sides, residual, like.latent, scalars, slabs, like.credit)
    scalars[SHIFT] = 0.0
    scalars[NOISE] = problem.noise or problem.temperature * _energy(problem, chain)
    sizes = np.bincount(problem.kinds, (coef != 0) & (problem.chances == 0), len(slabs))
    # At a chance of 1, no coefficient could leave.
    shares = np.maximum(sizes, 0.75) / np.maximum(problem.n_free, 1)
    slabs[:, INCLUSION] = np.minimum(shares, 0.9)
    slabs[:, SCALE] = coef @ coef / np.count_nonzero(coef)
    return chain


def is_far_better(problem: Problem, chain: Chain, other: Chain) -> bool:
    """Whether a chain fits much more closely than another, and not by overfitting."""
    to_beat = min(_description_length(problem, other), 0.0) - _CLEAR_LEAD
    is_closer = _energy(problem, chain) < _energy(problem, other) / 2
    return is_closer and _description_length(problem, chain) < to_beat


def _description_length(problem: Problem, chain: Chain) -> float:
    """Return roughly the nats that a chain's model takes to encode the target.

    The empty model takes 0. Only a model that is sharply determined takes far fewer.
    """
    size, energy = int(np.count_nonzero(chain.coef)), _energy(problem, chain)
    support = -betaln(size + 1, chain.coef.size - size + 1) - math.log1p(
        chain.coef.size
    )
    n_rows = problem.n_rows / problem.temperature
    signal = n_rows * (chain.coef @ chain.coef) / max(size, 1)
    values = size * math.log1p(signal / energy) / 2
    return float(support + values + n_rows * math.log(energy) / 2)


def _residual(problem: Problem, chain: Chain) -> Floats:
    return chain.residual + chain.scalars[SHIFT] * problem.constant


def _energy(problem: Problem, chain: Chain) -> float:
    residual = _residual(problem, chain)
    return float(residual @ residual) / problem.n_rows + NOISE_FLOOR


@kernel
def _coordinate_descent(problem: Problem, chain: Chain, penalty: float) -> float:
    """Make one pass of coordinate descent, and return the largest slope that it met."""
    largest = 0.0
    for j in range(chain.coef.size):
        slope = score_column(problem, chain, j) * chain.scalars[NOISE]
        size = abs(slope)
        largest = size if size > largest else largest
        # The twin of a column in the model is at the penalty, but for rounding.
        excess = size - penalty if size > penalty * (1 + 1e-8) else 0.0
        if excess > 0 or chain.coef[j] != 0:
            assign(problem, chain, j, math.copysign(excess, slope) / problem.squares[j])
    return largest


class LeastSquares:
    """The fit to those of some columns that are linearly independent."""

    def __init__(
        self, design: SparseDesign, columns: Indices, temperature: float
    ) -> None:
        columns = np.unique(columns)
        norms = np.sqrt(design.squares[columns])
        self.root = np.empty((0, 0))  # root.T @ root is the inverse Gram matrix
        if columns.size:
            # Twin columns tie; the first must win, however the rounding falls.
            norms *= 1 + 1e-9 * np.arange(columns.size)
            gram = design.subset(columns).gram() / np.outer(norms, norms)
            factor, pivots, rank, _ = dpstrf(gram, tol=_DEPENDENT, lower=1)
            kept = pivots[:rank] - 1
            columns = columns[kept]
            self.root = np.tril(dtrtri(factor[:rank, :rank], lower=1)[0]) / norms[kept]
        self.design, self.columns, self.temperature = design, columns, temperature
        part = design.subset(columns)
        self.coef = self.root.T @ (self.root @ (part.stored @ design.target))
        self.residual = design.target - part.combine(self.coef)
        self.squares = self.residual @ self.residual + design.n_rows * NOISE_FLOOR
        self.variances = np.sum(self.root**2, axis=0)  # of coef, over the noise's

    def on(self, columns: Indices) -> "LeastSquares":
        """Return the fit to other columns."""
        return LeastSquares(self.design, columns, self.temperature)

    @property
    def criterion(self) -> float:
        """The risk inflation criterion (Foster and George, 1994), in nats."""
        fitting = self.design.n_rows / self.temperature * math.log(self.squares) / 2
        return fitting + self.penalty * self.columns.size

    @property
    def penalty(self) -> float:
        """What that criterion charges for a column."""
        return math.log(max(self.design.n_columns, 2)) + 1

    @property
    def losses(self) -> Floats:
        """The rise in the sum of squares if each column alone were dropped."""
        return self.coef**2 / self.variances

    def gains(self) -> Floats:
        """Return the fall in it if each column of the design alone were added."""
        design = self.design
        explained = np.sum((self.root @ design.gram(self.columns)) ** 2, axis=0)
        left = design.squares - explained
        left[left < _DEPENDENT * design.squares] = np.inf
        return (design.stored @ self.residual) ** 2 / left

    def nats(self, changes: Floats) -> Floats:
        """Turn rises in the sum of squares into falls of the log-likelihood."""
        n_free = max(self.design.n_rows - self.columns.size - 1, 0)
        return n_free / self.temperature * np.log1p(changes / self.squares) / 2

    def effective_rows(self, place: int) -> float:
        """Count the rows that carry the part of a column that the others leave."""
        part = self.design.subset(self.columns)
        squares = part.combine_by_row(self.root.T @ self.root[:, place]) ** 2
        return float(squares.sum() ** 2 / (squares @ squares))

    def contrasted(self) -> Indices:
        """Return the columns that clearly matter, yet mostly cancel against others."""
        inflations = self.variances * self.design.squares[self.columns]
        matters = self.nats(self.losses) > self.penalty + _MARGIN
        return self.columns[matters & (inflations > _LEAST_INFLATION)]


def refit(problem: Problem, design: SparseDesign, chain: Chain) -> LeastSquares:
    """Return the fit to a chain's support, cut to a size that can be solved."""
    support = np.flatnonzero(chain.coef)
    count = min(design.n_rows // 2, _MOST_COLUMNS)
    largest = support[np.argsort(-np.abs(chain.coef[support]))[:count]]
    return LeastSquares(design, largest, problem.temperature)


def falls_short(coef: Floats, goal: Floats) -> Array:
    """Mark the coefficients that are less than half way to their goal.

    A chain can hold every column of a contrast, and use only what they have in common.
    """
    return coef * goal < goal * goal / 2


def _is_worth_a_restart(fit: LeastSquares, first: LeastSquares, chain: Chain) -> bool:
    """Whether a fit is the better one, and has a sound contrast that a chain lacks.

    ``first`` is the refit of that chain's model.
    """
    is_new = np.isin(fit.columns, fit.contrasted())
    is_new &= falls_short(chain.coef[fit.columns], fit.coef)
    if not is_new.any() or fit.criterion > first.criterion:
        return False
    strongest = int(np.argmax(fit.losses * is_new))
    is_far_closer = bool(fit.squares < first.squares / 2)
    return is_far_closer or fit.effective_rows(strongest) > _FEWEST_ROWS


def _make_screens(
    design: SparseDesign, temperature: float
) -> list[Callable[[LeastSquares], Indices]]:
    """Return the affordable ways to name the columns that could improve a fit."""
    screens: list[Callable[[LeastSquares], Indices]] = []
    if design.n_columns < 2:
        return screens
    is_small = design.n_columns <= min(design.n_rows - _SPARE_ROWS, _MOST_COLUMNS)
    if design.is_factored or is_small:  # each column is set against all the others
        full = LeastSquares(design, np.arange(design.n_columns), temperature)
        clear = full.columns[_clearest(full.nats(full.losses), design, _MOST_COLUMNS)]
        screens.append(lambda _: clear)
    if not design.is_factored and (combinations := find_near_dependences(design)):
        screens.append(partial(_screen_combinations, combinations))
    return screens


def _screen_combinations(combinations: Combinations, fit: LeastSquares) -> Indices:
    """Return the columns of the combinations that best explain a fit's residual."""
    columns, weights, squares = combinations
    slopes = (fit.design.stored @ fit.residual)[columns]
    gains = np.sum(slopes * weights, axis=1) ** 2 / squares
    n_free = fit.design.n_rows - fit.columns.size
    nats = n_free / fit.temperature * gains / fit.squares / 2
    return columns[_clearest(nats, fit.design, _MOST_SCREENED)].ravel()


def _clearest(nats: Floats, design: SparseDesign, count: int) -> Indices:
    """Return the places of the best few that beat chance."""
    passed = np.flatnonzero(nats > math.log(design.n_columns) + _MARGIN)
    return passed[np.argsort(-nats[passed])[:count]]


def _stepwise(fit: LeastSquares) -> LeastSquares:
    """Add before dropping, since a part of a contrast is idle without the rest."""
    for _ in range(_FORWARD_STEPS if fit.columns.size else 0):
        gains = fit.gains()
        best = np.argmax(gains * (1 - 1e-9 * np.arange(gains.size)))  # twins tie
        if fit.nats(gains[best]) < fit.penalty:
            break
        fit = fit.on(np.append(fit.columns, best))
    return _eliminate_backward(fit)


def _eliminate_backward(fit: LeastSquares) -> LeastSquares:
    """Drop the columns that do not pay, by sweeping the inverse Gram matrix."""
    design, coef, squares = fit.design, fit.coef.copy(), fit.squares
    inverse, kept = fit.root.T @ fit.root, np.ones(coef.size, bool)
    while kept.any():
        places = np.flatnonzero(kept)
        losses = coef[places] ** 2 / inverse[places, places]
        worst, loss = places[np.argmin(losses)], losses.min()
        n_free = design.n_rows - places.size - 1
        if n_free / fit.temperature * math.log1p(abs(loss) / squares) / 2 > fit.penalty:
            break
        shares = inverse[worst] / inverse[worst, worst]
        coef -= shares * coef[worst]
        inverse -= np.outer(shares, inverse[worst])
        squares, kept[worst] = squares + abs(loss), False
    return fit if kept.all() else fit.on(fit.columns[kept])
