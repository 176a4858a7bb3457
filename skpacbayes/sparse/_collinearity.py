"""Columns that can stand in for each other: correlated pairs, and near dependences."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.sparse._design import SparseDesign

# Each pair costs two column products in every sweep, so only the largest coefficients
# get pairs. A less correlated column seldom wins a swap.
_MOST_PAIRED, _PAIRS_EACH, _LEAST_CORRELATION = 48, 6, 0.6
_NEGLIGIBLE = 0.05  # of the largest coefficient: swapping it moves no prediction much
_SKETCH_ROWS = 48  # a correlation of 0.7 then stands out among thousands of columns
_BUCKETS = 1024  # for the rows of a sparse design, so that rare columns seldom collide
_NEIGHBOURS = 6  # a total of more parts resembles none of them beyond chance
# Shares of a column's sum of squares that its neighbours leave. Above the first, it
# helps on its own; a twin leaves no more than the second.
_LARGEST_REMAINDER, _ROUNDING = 0.1, 1e-11
# Only the best explained columns seek a further neighbour, which keeps that step cheap.
_FEWEST_PURSUED, _MOST_PURSUED, _SHARE_PURSUED = 32, 256, 1 / 32
_ALL_PURSUED = 1024  # up to this many columns, all that beat chance are affordable
_CHANCE_REMAINDER = 0.6  # about what the best of many unrelated columns leaves
_CELL = 2048  # columns that are compared in all pairs; a power of 2, for the keys
_CHILD_SHARE = 0.55  # the overlap parts a correlation of 0.99 once in 50 splits
_STRIP = 64  # columns whose correlations are held at once, to stay in the cache


class CorrelatedPairs:
    """Finds the columns that correlate with a model's, and searches once for each."""

    def __init__(self, design: SparseDesign) -> None:
        self._design = design
        self._partners: dict[int, list[int]] = {}

    def of(self, coef: Floats) -> Indices:
        """Pair the columns that matter most with those that could replace them."""
        sizes = np.abs(coef)
        notable = np.flatnonzero(sizes > _NEGLIGIBLE * sizes.max(initial=0.0))
        largest = notable[np.argsort(-sizes[notable])[:_MOST_PAIRED]].tolist()
        if new := [j for j in largest if j not in self._partners]:
            self._search(np.array(new))
        pairs = {(min(j, k), max(j, k)) for j in largest for k in self._partners[j]}
        return np.array(sorted(pairs), np.intp).reshape(-1, 2)

    def _search(self, columns: Indices) -> None:
        norms = np.sqrt(self._design.squares)
        for j, products in zip(columns, self._design.gram(columns), strict=True):
            cosines = np.abs(products) / (norms * norms[j])
            cosines[j] = 0.0
            # Ties must fall the same way for dense, sparse and rescaled features.
            alike = np.flatnonzero(cosines > _LEAST_CORRELATION + 1e-7)
            order = np.argsort(-cosines[alike].round(6), kind="stable")
            self._partners[j] = alike[order[:_PAIRS_EACH]].tolist()


class Combinations(NamedTuple):
    """Combinations of a few columns, one to a row, and their rough sums of squares.

    A short one repeats its first column, with a weight of 0.
    """

    columns: Indices
    weights: Floats
    squares: Floats


def find_near_dependences(design: SparseDesign) -> Combinations | None:
    """Return combinations of a few columns that nearly cancel, if any.

    This is orthogonal matching pursuit on a sketch of the rows: a column is regressed
    on its nearest neighbour, then also on the one nearest to the remainder, and so on.
    """
    sketch = _sketch(design)
    norms = np.sqrt(np.einsum("ji,ji->j", sketch, sketch)) + np.finfo(float).tiny
    unit_sketch = np.divide(
        sketch, norms[:, None], out=np.empty(sketch.shape, np.float32)
    )
    nearest, cosines = _nearest_neighbours(unit_sketch)
    count = min(max(int(_SHARE_PURSUED * norms.size), _FEWEST_PURSUED), _MOST_PURSUED)
    n_close = np.count_nonzero(1 - cosines**2 < _LARGEST_REMAINDER)
    if norms.size <= _ALL_PURSUED:
        n_beyond_chance = np.count_nonzero(1 - cosines**2 < _CHANCE_REMAINDER)
        count = max(count, int(n_beyond_chance - n_close))
    firsts = np.argsort(-cosines)[: n_close + count]
    chosen, before = np.column_stack([firsts, nearest[firsts]]), np.inf
    found = []
    while True:
        weights, left = _regress(sketch, norms, chosen)
        shares = np.einsum("ji,ji->j", left, left) + _ROUNDING
        if (close := shares < _LARGEST_REMAINDER).any():
            weights *= norms[chosen[:, :1]] / norms[chosen]
            squares = design.squares[chosen[:, 0]] * shares
            found.append(_padded(chosen[close], weights[close], squares[close]))
        best = np.flatnonzero(
            (shares > 2 * _ROUNDING) & (shares < _CHANCE_REMAINDER * before)
        )
        if best.size == 0 or chosen.shape[1] > min(_NEIGHBOURS, norms.size - 1):
            break
        best = best[np.argsort(shares[best])]
        # Many close pairs must not crowd out the totals, which start far from close.
        best = np.append(best[close[best]][:count], best[~close[best]][:count])
        further = _most_alike(left[best].astype(np.float32), unit_sketch, chosen[best])
        chosen = np.column_stack([chosen[best], further])
        before = shares[best]
    if not found:
        return None
    return Combinations(*map(np.concatenate, zip(*found, strict=True)))


def _padded(columns: Indices, weights: Floats, squares: Floats) -> Combinations:
    spare = columns[:, :1].repeat(_NEIGHBOURS + 1 - columns.shape[1], axis=1)
    return Combinations(
        np.hstack([columns, spare]), np.hstack([weights, 0.0 * spare]), squares
    )


def _sketch(design: SparseDesign) -> Floats:
    """Return short random images of the columns, which keep their angles roughly."""
    rng = np.random.default_rng(0)  # any sketch will do
    stored, length = design.stored, design.target.size
    signs = np.copysign(1.0, rng.random(length) - 0.5)
    if sparse.issparse(stored):
        mixing = rng.standard_normal((_BUCKETS, _SKETCH_ROWS))
        parts = stored.data * signs[stored.indices], stored.indices % _BUCKETS
        folded = sparse.csr_array((*parts, stored.indptr), (stored.shape[0], _BUCKETS))
        ones = np.bincount(
            np.arange(length) % _BUCKETS, signs * design.constant, _BUCKETS
        )
        sketch = folded @ mixing
        sketch -= np.outer(design.offsets, ones @ mixing)
        return sketch
    if length <= _SKETCH_ROWS:
        return stored
    n_folds, n_left = divmod(length, _SKETCH_ROWS)
    folds, whole = (n_folds, _SKETCH_ROWS), length - n_left
    folded = stored[:, :whole].reshape(-1, *folds)
    sketch = np.einsum("jfi,fi->ji", folded, signs[:whole].reshape(folds))
    sketch[:, :n_left] += stored[:, whole:] * signs[whole:]
    return sketch


def _nearest_neighbours(sketch: Array) -> tuple[Indices, Array]:
    """Return each column's most correlated other, and the size of that correlation."""
    n_columns = len(sketch)
    nearest, cosines = np.zeros(n_columns, np.intp), np.full(n_columns, -1, np.float32)
    for cell in _cells(sketch, np.arange(n_columns)):
        part = sketch[cell]
        # Each key is a correlation with the other's place in its last bits.
        keys = np.zeros(cell.size, np.int32)
        for strip in row_blocks(cell.size, 1, _STRIP):
            products = part[strip] @ part[: strip.stop].T
            _raise_keys(products.view(np.int32), strip.start, keys)
        sizes = keys.view(np.float32)
        better = sizes > cosines[cell]
        nearest[cell[better]] = cell[keys[better] % _CELL]
        cosines[cell[better]] = sizes[better]
    return nearest, cosines


@kernel
def _raise_keys(products: Array, start: int, keys: Array) -> None:
    """Offer each product below the diagonal to both of its columns.

    Positive floats are ordered like their bits, and a maximum of integers vectorises,
    where a search for the place of a maximum does not.
    """
    size_bits = np.int32(2**31 - _CELL)
    for row in range(len(products)):
        own, best = np.int32(start + row), np.int32(0)
        for other in range(start + row):
            size = np.int32(products[row, other] & size_bits)
            best = max(best, np.int32(size | np.int32(other)))
            keys[other] = max(keys[other], np.int32(size | own))
        keys[own] = best


def _cells(sketch: Array, columns: Indices, depth: int = 0) -> list[Indices]:
    """Split the columns as a spill tree does, so that close ones stay together."""
    if columns.size <= _CELL:
        return [columns]
    ordered = columns[np.argsort(np.abs(sketch[columns, depth % sketch.shape[1]]))]
    size = math.ceil(_CHILD_SHARE * columns.size)
    children = ordered[:size], ordered[-size:]
    return [cell for child in children for cell in _cells(sketch, child, depth + 1)]


def _most_alike(queries: Array, sketch: Array, barred: Indices) -> Indices:
    """Return the column most correlated with each query, bar those in its row."""
    best = np.empty(len(queries), np.intp)
    for part in row_blocks(len(queries), 1, _STRIP):
        cosines = queries[part] @ sketch.T
        np.put_along_axis(np.abs(cosines, out=cosines), barred[part], -1.0, axis=1)
        best[part] = cosines.argmax(axis=1)
    return best


def _regress(sketch: Floats, norms: Floats, chosen: Indices) -> tuple[Floats, Floats]:
    """Regress each row's first column on its others, all at unit length.

    Return the weights and the remainders.
    """
    weights, left = np.ones(chosen.shape), np.empty((len(chosen), sketch.shape[1]))
    for part in row_blocks(len(chosen), chosen.shape[1] * sketch.shape[1]):
        groups = sketch[chosen[part]] / norms[chosen[part], None]
        gram = groups @ groups.transpose(0, 2, 1) + _ROUNDING * np.eye(chosen.shape[1])
        weights[part, 1:] = -np.linalg.solve(gram[:, 1:, 1:], gram[:, 1:, :1])[..., 0]
        left[part] = np.einsum("ja,jai->ji", weights[part], groups)
    return weights, left
