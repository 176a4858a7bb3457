"""From weights to predictions: the one path that ``predict`` and certificates share.

A model's weights have shape (n_scores, n_inputs + 1), with the intercept last. Two
classes share one score, which is positive for the second.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from skpacbayes._utils.calibration import CALIBRATION_ROWS, choose_scale
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.linear import _features as maps
from skpacbayes.linear._features import Design, Expansion

# Allows for a block's own inputs, so that one model's block is not all the rows.
_USUAL_INPUTS = 64


def linear_scores(inputs: Matrix, coef: Floats, intercept: Floats) -> Floats:
    """Return scores of shape (..., n_scores, n_rows), for any stack of models."""
    scores = coef.reshape(intercept.size, -1) @ inputs.T
    scores = scores.reshape(*intercept.shape, -1)
    scores += intercept[..., None]
    return scores


def score_models(inputs: Matrix, weights: Floats) -> Floats:
    return linear_scores(inputs, weights[..., :-1], weights[..., -1])


def score_spreads(
    root: Matrix, X: Matrix, expansion: Expansion, rows: Indices | None = None
) -> Floats:
    """Return each score's standard deviation, for weights of covariance root root'."""
    width = 0 if sparse.issparse(X) and sparse.issparse(root) else root.shape[1]
    return map_rows(partial(_spreads, root), X, expansion, width, rows)


def _spreads(root: Matrix, inputs: Matrix) -> Floats:
    products = inputs @ root[:-1]
    offset = root[[-1]].toarray()[0] if sparse.issparse(root) else root[-1]
    if not sparse.issparse(products):
        return np.linalg.norm(products + offset, axis=1)
    # A well-filled column may cancel a huge offset, so they meet before any square.
    products = sparse.csr_array(products)
    is_full = 2 * np.bincount(products.indices, minlength=offset.size) > inputs.shape[0]
    full = Design.of(products[:, is_full].toarray() + offset[is_full])
    rest = Design(products[:, ~is_full], -offset[~is_full])
    return np.sqrt(full.squared_norms() + np.maximum(rest.squared_norms(), 0))


def input_blocks(
    X: Matrix, expansion: Expansion, n_scores: int, rows: Indices | None = None
) -> Iterator[tuple[slice, Matrix]]:
    """Yield the inputs of all rows or of some, in blocks that suit so many scores."""
    n_rows = X.shape[0] if rows is None else rows.size
    for block in maps.product_blocks(n_rows, n_scores + _USUAL_INPUTS):
        part = X[block] if rows is None else maps.gather(X, rows[block])
        yield block, maps.expand(part, expansion)


def map_rows(
    function: Callable[[Matrix], Array],
    X: Matrix,
    expansion: Expansion,
    n_scores: int,
    rows: Indices | None = None,
) -> Array:
    """Apply a function to those blocks, and join its results along the last axis."""
    blocks = input_blocks(X, expansion, n_scores, rows)
    return np.concatenate([function(inputs) for _, inputs in blocks], axis=-1)


class CountedRows(NamedTuple):
    """Some rows, scored from the stored weights exactly as ``predict`` scores them."""

    X: Matrix
    labels: Indices  # of those rows
    rows: Indices
    expansion: Expansion

    def map_rows(self, function: Callable[[Matrix], Array], n_scores: int) -> Array:
        return map_rows(function, self.X, self.expansion, n_scores, self.rows)

    def scores(self, weights: Floats) -> Floats:
        return self.map_rows(partial(score_models, weights=weights), len(weights))

    def gaussian_errors(self, mean: Floats, root: Matrix) -> Floats:
        """Return each row's chance of error, for a Gaussian over two classes."""
        spreads = score_spreads(root, self.X, self.expansion, self.rows)
        return ndtr((1 - 2 * self.labels) * self.scores(mean)[0] / spreads)

    def calibrate(self, weights: Floats) -> Floats:
        """Scale a model, whose error rate leaves its length free."""
        scores = self._replace(rows=self.rows[:CALIBRATION_ROWS]).scores(weights)
        return weights * choose_scale(scores, self.labels[:CALIBRATION_ROWS])
