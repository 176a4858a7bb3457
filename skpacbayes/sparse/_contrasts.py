"""The search for contrasts of nearly dependent columns, such as ``a - b``.

Neither column helps alone, so single moves and the Lasso both miss them. What does help
is the part of a column that the others leave unexplained. Those parts are screened
against the residual, and backward elimination keeps the columns that pay.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.sparse._conditionals import NOISE_FLOOR
from skpacbayes.sparse._design import SparseDesign

_MOST_COLUMNS = 300  # in a least-squares fit, whose cost grows with their cube
_SPARE_ROWS = 10  # with fewer, a fit to all the columns cannot measure the noise
_ROUNDS = 6  # a strong contrast hides weaker ones, which the next round finds
_MOST_SCREENED = 12  # of one length in one round; the rest wait for the next
_MARGIN = 3.0  # nats beyond the best of chance: noise passes once in a hundred screens
_LEAST_INFLATION = 4.0  # of a coefficient's variance; below it single moves suffice
_SKETCH_ROWS = 48  # a correlation of 0.7 then stands out among thousands of columns
_NEIGHBOURS = 6  # a total of more parts resembles none of them beyond chance
# Shares of a column's sum of squares that its neighbours leave. Above the first, it
# helps on its own; a twin leaves no more than the second.
_LARGEST_REMAINDER, _ROUNDING = 0.1, 1e-11
# Only the best explained columns seek a further neighbour, which keeps that step cheap.
_MOST_PURSUED = 256
_CHANCE_REMAINDER = 0.6  # about what the best of many unrelated columns leaves
_CELL = 2048  # columns that are compared in all pairs
_CHILD_SHARE = 0.55  # the overlap parts a correlation of 0.99 once in 50 splits
_STRIP = 64  # columns whose correlations are held at once, to stay in the cache


def find_contrasts(
    design: SparseDesign, coef: Floats, temperature: float
) -> Floats | None:
    """Return a better model with a contrast that ``coef`` lacks, if there is one."""
    if design.n_columns < 2:
        return None
    clear = _screen_columns(design, temperature)
    dependences = [] if design.is_factored else list(_near_dependences(design))
    if not clear.size and not dependences:
        return None
    count = min(np.count_nonzero(coef), design.n_rows // 2, _MOST_COLUMNS)
    # A chain that misses a contrast explains part of it by chance columns.
    fit = LeastSquares(design, np.argsort(-np.abs(coef))[:count], temperature)
    first = fit = _eliminate_backward(fit)
    for _ in range(_ROUNDS):
        found = [_screen_combinations(fit, *some) for some in dependences]
        screened = np.concatenate([clear, *found])
        if np.isin(screened, fit.columns).all():
            break
        wider = _eliminate_backward(fit.on(np.append(fit.columns, screened)))
        if np.isin(wider.columns, fit.columns).all():
            break
        fit = wider
    # A chain can hold every column of a contrast, and use only what they share.
    is_lacking = fit.are_contrasted() & (coef[fit.columns] * fit.coef < fit.coef**2 / 2)
    if fit.squares > first.squares / 2:  # rare levels may just be fitting outliers
        is_lacking &= design.squares[fit.columns] > design.n_rows / 2
    if not is_lacking.any() or fit.criterion > first.criterion:
        return None
    better = np.zeros_like(coef)
    better[fit.columns] = fit.coef
    return better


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
            factor, pivots, rank, _ = dpstrf(gram, tol=_ROUNDING, lower=1)
            kept = pivots[:rank] - 1
            columns = columns[kept]
            self.root = np.tril(dtrtri(factor[:rank, :rank], lower=1)[0]) / norms[kept]
        self.design, self.columns, self.temperature = design, columns, temperature
        part = design.subset(columns)
        self.coef = self.root.T @ (self.root @ (part.stored @ design.target))
        self.residual = design.target - part.combine(self.coef)
        self.squares = self.residual @ self.residual + design.n_rows * NOISE_FLOOR
        self.variances = np.sum(self.root**2, axis=0)  # of coef, over the noise's
        # The rise in the sum of squares if each column alone were dropped.
        self.losses = self.coef**2 / self.variances
        # The risk inflation criterion (Foster and George, 1994), in nats.
        self.penalty = math.log(max(design.n_columns, 2)) + 1  # for each column
        fitting = design.n_rows / temperature * math.log(self.squares) / 2
        self.criterion = fitting + self.penalty * columns.size

    def on(self, columns: Indices) -> "LeastSquares":
        """Return the fit to other columns."""
        return LeastSquares(self.design, columns, self.temperature)

    def nats(self, changes: Floats) -> Floats:
        """Turn rises in the sum of squares into falls of the log-likelihood."""
        n_free = max(self.design.n_rows - self.columns.size - 1, 0)
        return n_free / self.temperature * np.log1p(changes / self.squares) / 2

    def are_contrasted(self) -> Array:
        """Mark the columns that clearly matter, yet mostly cancel against others."""
        inflations = self.variances * self.design.squares[self.columns]
        matters = self.nats(self.losses) > self.penalty + _MARGIN
        return matters & (inflations > _LEAST_INFLATION)


def _screen_columns(design: SparseDesign, temperature: float) -> Indices:
    """Return the columns that matter beside all the others, if that is cheap to see."""
    is_small = design.n_columns <= min(design.n_rows - _SPARE_ROWS, _MOST_COLUMNS)
    if not design.is_factored and not is_small:
        return np.empty(0, np.intp)
    full = LeastSquares(design, np.arange(design.n_columns), temperature)
    return full.columns[_clearest(full.nats(full.losses), design, _MOST_COLUMNS)]


def _screen_combinations(
    fit: LeastSquares, columns: Indices, weights: Floats
) -> Indices:
    """Return the columns of the combinations that best explain a fit's residual."""
    gains = np.sum((fit.design.stored @ fit.residual)[columns] * weights, axis=1) ** 2
    return columns[_clearest(fit.nats(gains), fit.design, _MOST_SCREENED)].ravel()


def _clearest(nats: Floats, design: SparseDesign, count: int) -> Indices:
    """Return the places of the best few that beat chance."""
    passed = np.flatnonzero(nats > math.log(design.n_columns) + _MARGIN)
    return passed[np.argsort(-nats[passed])[:count]]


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


def _near_dependences(design: SparseDesign) -> Iterator[tuple[Indices, Floats]]:
    """Yield the pairs of columns that nearly cancel, then the triples, and so on.

    Each row has a combination's columns, or the weights that give it about unit length.
    This is orthogonal matching pursuit on a sketch of the rows: a column is regressed
    on its nearest neighbour, then also on the one nearest to the remainder, and so on.
    """
    # Short random images of the columns keep their angles roughly. Any will do.
    mixing = np.random.default_rng(0).standard_normal(
        (design.target.size, _SKETCH_ROWS)
    )
    sketch = design.stored @ mixing - np.outer(design.offsets, design.constant @ mixing)
    norms = np.sqrt(np.einsum("ji,ji->j", sketch, sketch)) + np.finfo(float).tiny
    sketch /= norms[:, None]
    rough = sketch.astype(np.float32)
    nearest, cosines = _nearest_neighbours(rough)
    n_close = np.count_nonzero(1 - cosines**2 < _LARGEST_REMAINDER)
    firsts = np.argsort(-cosines)[: n_close + _MOST_PURSUED]
    chosen, before = np.column_stack([firsts, nearest[firsts]]), np.inf
    while True:
        weights, left = _regress(sketch[chosen])
        shares = np.einsum("ji,ji->j", left, left) + _ROUNDING
        if (close := shares < _LARGEST_REMAINDER).any():
            units = norms[chosen[:, 0]] / np.sqrt(design.squares[chosen[:, 0]] * shares)
            yield chosen[close], (weights * units[:, None] / norms[chosen])[close]
        is_promising = (shares > 2 * _ROUNDING) & (shares < _CHANCE_REMAINDER * before)
        if not is_promising.any() or chosen.shape[1] > min(_NEIGHBOURS, norms.size - 1):
            return
        best = np.flatnonzero(is_promising)[np.argsort(shares[is_promising])]
        # Many close pairs must not crowd out the totals, which start far from close.
        kinds = best[close[best]], best[~close[best]]
        best = np.concatenate([kind[:_MOST_PURSUED] for kind in kinds])
        further, _ = _most_alike(left[best].astype(np.float32), rough, chosen[best])
        chosen, before = np.column_stack([chosen[best], further]), shares[best]


def _nearest_neighbours(sketch: Array, depth: int = 0) -> tuple[Indices, Array]:
    """Return each column's most correlated other, and the size of that correlation.

    Many columns are split as a spill tree does, so that close ones stay together.
    """
    n_columns = len(sketch)
    if n_columns <= _CELL:
        return _most_alike(sketch, sketch, np.arange(n_columns)[:, None])
    nearest, cosines = np.zeros(n_columns, np.intp), np.full(n_columns, -1, np.float32)
    order = np.argsort(np.abs(sketch[:, depth % _SKETCH_ROWS]))
    size = math.ceil(_CHILD_SHARE * n_columns)
    for cell in order[:size], order[-size:]:
        others, sizes = _nearest_neighbours(sketch[cell], depth + 1)
        better = sizes > cosines[cell]
        nearest[cell[better]] = cell[others[better]]
        cosines[cell[better]] = sizes[better]
    return nearest, cosines


def _most_alike(
    queries: Array, sketch: Array, barred: Indices
) -> tuple[Indices, Array]:
    """Return each query's most alike column, bar those in its row, and their cosine."""
    best, sizes = np.empty(len(queries), np.intp), np.empty(len(queries), np.float32)
    for part in row_blocks(len(queries), 1, _STRIP):
        cosines = queries[part] @ sketch.T
        np.put_along_axis(np.abs(cosines, out=cosines), barred[part], -1.0, axis=1)
        best[part] = cosines.argmax(axis=1)
        sizes[part] = cosines[np.arange(len(cosines)), best[part]]
    return best, sizes


def _regress(groups: Floats) -> tuple[Floats, Floats]:
    """Regress each group's first vector on the rest; return weights and remainders."""
    gram = groups @ groups.transpose(0, 2, 1) + _ROUNDING * np.eye(groups.shape[1])
    weights = np.ones(groups.shape[:2])
    weights[:, 1:] = -np.linalg.solve(gram[:, 1:, 1:], gram[:, 1:, :1])[..., 0]
    return weights, np.einsum("ja,jai->ji", weights, groups)
