"""A start for a chain that misses a contrast of nearly dependent columns.

If the target is ``a - b`` and the two are nearly equal, neither helps alone, so no move
that adds one coefficient finds them, and neither does the Lasso. What does help is the
part of a column that the others leave unexplained. Those parts are screened against the
residual, and stepwise least squares keeps the columns that pay for themselves.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.hyperprior import NOISE_FLOOR
from skpacbayes._learners.sparse.neighbours import (
    Combinations,
    find_near_dependences,
)
from skpacbayes._learners.sparse.state import (
    INCLUSION,
    NOISE,
    SCALE,
    SHAPE,
    SHIFT,
    Chain,
)
from skpacbayes._utils.typing import Array, Floats, Indices

_DEPENDENT = 1e-11  # of a column's sum of squares: a smaller remainder is rounding
_MOST_COLUMNS = 300  # in a stepwise model, whose cost grows with their cube
_SPARE_ROWS = 10  # with fewer, a fit to all the columns cannot measure the noise
_ROUNDS = 6  # a strong contrast hides weaker ones, which the next round finds
_SUSPECTS = 12  # in one round; the rest wait for the next
_FORWARD_STEPS = 4  # in one round, to complete a contrast that was screened in part
_MARGIN = 3.0  # nats beyond the best of chance: noise passes once in a hundred screens
_FEWEST_ROWS = 5.0  # a contrast on fewer, as of two rare levels, just fits outliers
_LEAST_INFLATION = 4.0  # of a coefficient's variance; below it single moves suffice


class LeastSquares:
    """The fit to those of some columns that are linearly independent."""

    def __init__(self, design: Design, columns: Indices) -> None:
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
        self.design, self.columns = design, columns
        part = design.subset(columns)
        self.coef = self.root.T @ (self.root @ (part.stored @ design.target))
        self.residual = design.target - part.combine(self.coef)
        self.squares = self.residual @ self.residual + design.n_rows * NOISE_FLOOR
        self.variances = np.sum(self.root**2, axis=0)  # of coef, over the noise's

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

    def nats(self, changes: Floats, caution: float) -> Floats:
        """Turn rises in the sum of squares into falls of the log-likelihood."""
        n_free = max(self.design.n_rows - self.columns.size - 1, 0)
        return n_free / caution * np.log1p(changes / self.squares) / 2

    def effective_rows(self, place: int) -> float:
        """Count the rows that carry the part of a column that the others leave."""
        part = self.design.subset(self.columns)
        squares = part.combine_by_row(self.root.T @ self.root[:, place]) ** 2
        return float(squares.sum() ** 2 / (squares @ squares))

    def contrasted(self, caution: float) -> Indices:
        """Return the columns that clearly matter, yet mostly cancel against others."""
        inflations = self.variances * self.design.squares[self.columns]
        matters = self.nats(self.losses, caution) > _price(self.design) + _MARGIN
        return self.columns[matters & (inflations > _LEAST_INFLATION)]


def contrasted_columns(design: Design, chain: Chain, caution: float) -> Indices:
    """Return the columns of the contrasts in a chain's model."""
    return LeastSquares(design, _largest(design, chain)).contrasted(caution)


def falls_short(coef: Floats, goal: Floats) -> Array:
    """Mark the coefficients that are less than half way to their goal.

    A chain can hold every column of a contrast, and use only what they have in common.
    """
    return coef * goal < goal * goal / 2


def start_at_contrasts(design: Design, chain: Chain, caution: float) -> Chain | None:
    """Return a chain with the contrasts that the given one misses, if there are any."""
    screens = _make_screens(design)
    if not screens:
        return None
    # A chain that misses a contrast explains part of it by chance columns.
    first = fit = _drop_idle(LeastSquares(design, _largest(design, chain)), caution)
    for _ in range(_ROUNDS):
        suspects = np.concatenate([screen.suspects(fit, caution) for screen in screens])
        if np.isin(suspects, fit.columns).all():
            break
        rival = _stepwise(design, np.append(fit.columns, suspects), caution)
        if np.isin(rival.columns, fit.columns).all():
            break
        fit = rival
    if not _is_worth_a_restart(fit, first, chain, caution):
        return None
    coef, scalars = np.zeros(design.n_columns), chain.scalars.copy()
    coef[fit.columns] = fit.coef
    scalars[[SHIFT, SHAPE]] = 0.0
    scalars[NOISE] = caution * fit.squares / design.n_rows
    scalars[SCALE] = np.mean(fit.coef**2)
    scalars[INCLUSION] = min(fit.columns.size / design.n_columns, 0.9)
    sides = np.where(coef < 0, -1.0, 1.0)
    return Chain(coef, sides, fit.residual, scalars, chain.credit)


def _is_worth_a_restart(
    fit: LeastSquares, first: LeastSquares, chain: Chain, caution: float
) -> bool:
    """Whether a fit is the better one, and has a sound contrast that a chain lacks.

    ``first`` is the refit of that chain's model.
    """
    is_new = np.isin(fit.columns, fit.contrasted(caution))
    is_new &= falls_short(chain.coef[fit.columns], fit.coef)
    if not is_new.any():
        return False
    if _description_length(fit, caution) > _description_length(first, caution):
        return False
    strongest = int(np.argmax(fit.losses * is_new))
    is_far_closer = bool(fit.squares < first.squares / 2)
    return is_far_closer or fit.effective_rows(strongest) > _FEWEST_ROWS


class _AllColumns:
    """With enough rows, each column is set against all the others."""

    def __init__(self, design: Design) -> None:
        self.full = LeastSquares(design, np.arange(design.n_columns))

    def suspects(self, fit: LeastSquares, caution: float) -> Indices:
        nats = self.full.nats(self.full.losses, caution)
        return self.full.columns[_clearest(nats, fit.design, _MOST_COLUMNS)]


class _Neighbours:
    """Each column is set against the few that resemble it most."""

    def __init__(self, combinations: Combinations) -> None:
        self.columns, self.weights, self.squares = combinations

    def suspects(self, fit: LeastSquares, caution: float) -> Indices:
        slopes = (fit.design.stored @ fit.residual)[self.columns]
        gains = np.sum(slopes * self.weights, axis=1) ** 2 / self.squares
        n_free = fit.design.n_rows - fit.columns.size
        nats = n_free / caution * gains / fit.squares / 2
        return self.columns[_clearest(nats, fit.design, _SUSPECTS)].ravel()


def _make_screens(design: Design) -> list[_AllColumns | _Neighbours]:
    """Return the screens that the design allows, and that could find anything."""
    if design.n_columns < 2:
        return []
    if design.is_shortened:  # so its Gram matrix is affordable
        return [_AllColumns(design)]
    screens: list[_AllColumns | _Neighbours] = []
    if design.n_columns <= min(design.n_rows - _SPARE_ROWS, _MOST_COLUMNS):
        screens.append(_AllColumns(design))
    if combinations := find_near_dependences(design):
        screens.append(_Neighbours(combinations))
    return screens


def _clearest(nats: Floats, design: Design, count: int) -> Indices:
    """Return the places of the best few that beat chance."""
    passed = np.flatnonzero(nats > math.log(design.n_columns) + _MARGIN)
    return passed[np.argsort(-nats[passed])[:count]]


def _largest(design: Design, chain: Chain) -> Indices:
    """Return a chain's support, cut to a size that least squares can refit."""
    support = np.flatnonzero(chain.coef)
    count = min(design.n_rows // 2, _MOST_COLUMNS)
    return support[np.argsort(-np.abs(chain.coef[support]))[:count]]


def _price(design: Design) -> float:
    """Return the nats that the risk inflation criterion charges for a column."""
    return math.log(max(design.n_columns, 2)) + 1


def _description_length(fit: LeastSquares, caution: float) -> float:
    fitting = fit.design.n_rows / caution * math.log(fit.squares) / 2
    return fitting + _price(fit.design) * fit.columns.size


def _stepwise(design: Design, columns: Indices, caution: float) -> LeastSquares:
    """Add before dropping, since a part of a contrast is idle without the rest."""
    fit = LeastSquares(design, columns)
    for _ in range(_FORWARD_STEPS if fit.columns.size else 0):
        gains = fit.gains()
        best = np.argmax(gains * (1 - 1e-9 * np.arange(gains.size)))  # twins tie
        if fit.nats(gains[best], caution) < _price(design):
            break
        fit = LeastSquares(design, np.append(fit.columns, best))
    return _drop_idle(fit, caution)


def _drop_idle(fit: LeastSquares, caution: float) -> LeastSquares:
    """Eliminate columns backwards, by sweeping the inverse Gram matrix."""
    design, coef, squares = fit.design, fit.coef.copy(), fit.squares
    inverse, kept = fit.root.T @ fit.root, np.ones(coef.size, bool)
    while kept.any():
        places = np.flatnonzero(kept)
        losses = coef[places] ** 2 / inverse[places, places]
        worst, loss = places[np.argmin(losses)], losses.min()
        n_free = design.n_rows - places.size - 1
        if n_free / caution * math.log1p(abs(loss) / squares) / 2 > _price(design):
            break
        shares = inverse[worst] / inverse[worst, worst]
        coef -= shares * coef[worst]
        inverse -= np.outer(shares, inverse[worst])
        squares, kept[worst] = squares + abs(loss), False
    return fit if kept.all() else LeastSquares(design, fit.columns[kept])
