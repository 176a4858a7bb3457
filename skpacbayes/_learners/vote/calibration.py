"""Scores into probabilities, by a softmax that is fitted on held-out scores."""

import numpy as np

from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.voters import softmax_rows

# Newton's method needs about six steps. The limits only bound the time.
_MAX_STEPS, _MAX_HALVINGS = 25, 12
# In nats over all rows: far inside the sampling error.
_TOLERANCE = 0.01
# The precision of a shift's Gaussian prior, which keeps an absent class possible.
_RIDGE = 0.25
# A few numbers are known well enough from this many scores.
_MAX_SCORES = 2**17
# Of the prior's mean: nearly flat, but the order of the classes is kept.
_LEAST_FACTOR = 0.02


def fit_softmax(
    scores: Floats, labels: Indices, start: float, *, shifts: bool
) -> tuple[float, Floats]:
    """Return the factor of all scores, and each class's shift, of lowest log loss.

    The factor's prior, about ``start``, keeps separable rows from certainty.
    """
    step = 1 + scores.size // _MAX_SCORES
    scores, labels = np.asfortranarray(scores[::step]), labels[::step]
    n_classes = scores.shape[1]
    own, counts = np.arange(labels.size), np.bincount(labels, minlength=n_classes)
    observed = np.append(scores[own, labels].sum(), counts)
    centre = np.append(start, np.zeros(n_classes))
    ridge = np.append(1 / start**2, np.full(n_classes, _RIDGE))
    free = slice(None if shifts else 1)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        shares = softmax_rows(point[0] * scores + point[1:])
        loss = -np.log(shares[own, labels] + 1e-300).sum()
        return loss + ridge @ (point - centre) ** 2 / 2, shares

    point = centre
    loss, shares = evaluate(point)
    for _ in range(_MAX_STEPS):
        means = np.sum(shares * scores, axis=1, keepdims=True)
        spreads, totals = shares * (scores - means), shares.sum(axis=0)
        gradient = np.append(means.sum(), totals) - observed + ridge * (point - centre)
        hessian = np.diag(np.append(np.sum(spreads * scores), totals) + ridge)
        hessian[0, 1:] = hessian[1:, 0] = spreads.sum(axis=0)
        hessian[1:, 1:] -= shares.T @ shares
        move = np.zeros_like(point)
        move[free] = np.linalg.solve(hessian[free, free], gradient[free])
        if move @ gradient < _TOLERANCE:
            break
        for _ in range(_MAX_HALVINGS):
            new_loss, shares = evaluate(point - move)
            if new_loss <= loss:
                break
            move /= 2
        point, loss = point - move, new_loss
    if point[0] < _LEAST_FACTOR * start:
        # Held-out scores of pure noise point the wrong way, which new rows' will not.
        return _LEAST_FACTOR * start, np.log(counts + 0.5) * shifts
    return float(point[0]), point[1:]
