"""From weights to predictions: the one path that ``predict`` and certificates share.

A model's weights have shape (n_scores, n_inputs + 1), with the intercept last. Two
classes share one score, which is positive for the second.
"""

import numpy as np
from scipy import sparse

from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

SHARPNESSES = 2.0 ** np.arange(-8, 9)


def linear_scores(inputs: Matrix, coef: Floats, intercept: Floats) -> Floats:
    """Return scores of shape (..., n_scores, n_rows), for any stack of models."""
    scores = coef.reshape(intercept.size, -1) @ inputs.T
    return scores.reshape(*intercept.shape, -1) + intercept[..., None]


def score_models(inputs: Matrix, weights: Floats) -> Floats:
    return linear_scores(inputs, weights[..., :-1], weights[..., -1])


def score_spreads(inputs: Matrix, root: Matrix) -> Floats:
    """Return each row's deviation, for weights of covariance ``root @ root.T``."""
    moved = inputs @ root[:-1]
    level = root[[-1]].toarray()[0] if sparse.issparse(root) else root[-1]
    if not sparse.issparse(moved):
        return np.linalg.norm(moved + level, axis=1)
    moved = sparse.csr_array(moved)  # adding the level to every entry would fill it
    moved.data *= moved.data + 2 * level[moved.indices]
    return np.sqrt(np.maximum(moved.sum(axis=1) + level @ level, 0))


def decide(scores: Floats) -> Indices:
    """Return the class with the highest score."""
    if scores.shape[-2] == 1:
        return (scores[..., 0, :] > 0).astype(np.intp)
    return scores.argmax(axis=-2)


def vote_shares(choices: Indices, weights: Floats, n_classes: int) -> Array:
    """Return the weight of the voters behind each class, shape (n_classes, n_rows)."""
    n_rows = choices.shape[1]
    cells = choices * n_rows + np.arange(n_rows)
    totals = np.bincount(cells.ravel(), np.repeat(weights, n_rows), n_classes * n_rows)
    return totals.reshape(n_classes, n_rows)


def indicators(labels: Indices, n_classes: int) -> Floats:
    """Return 1 where a row belongs to a score's class, shape (n_scores, n_rows)."""
    scored = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return (labels == scored[:, None]).astype(np.float64)


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return each score's chance and the log normaliser; a lone score faces zero."""
    lone = len(scores) == 1
    top = np.maximum(scores[0], 0) if lone else scores.max(axis=0)
    powers = np.exp(scores - top)
    total = powers[0] + np.exp(-top) if lone else powers.sum(axis=0)
    powers /= total
    return powers, top + np.log(total)


def best_sharpness(scores: Floats, labels: Indices) -> float:
    """Return the factor on the scores that gives the best probabilities.

    It is a power of two, so that not even rounding can change a prediction.
    """
    own = np.vdot(scores, indicators(labels, max(len(scores), 2)))
    losses = [softmax(k * scores)[1].sum() - k * own for k in SHARPNESSES]
    return float(SHARPNESSES[np.argmin(losses)])
