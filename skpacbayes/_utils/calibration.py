"""Scores into classes and probabilities, and the scales that calibrate those."""

import numpy as np
from scipy.optimize import minimize

from skpacbayes._utils.typing import Floats, Indices

# Factors for a drawn model. Powers of two change no prediction, even by rounding.
LOGIT_SCALES = 2.0 ** np.arange(-8, 9)
CALIBRATION_ROWS = 2000  # enough to choose among those
# Far below this, a power would be a subnormal number, which is slow.
LOWEST_EXPONENT = -300
# Of a slope, in units of about one standard error: far inside the sampling error.
_TOLERANCE = 0.05
# The precision of a shift's Gaussian prior, which keeps an absent class possible.
_RIDGE = 0.25
# A few numbers are known well enough from this many scores.
_MAX_SCORES = 2**17
# Held-out scores of pure noise point the wrong way, which new rows' will not. This
# share of the first factor is nearly flat, but keeps the order of the classes.
_LEAST_FACTOR = 0.02


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return the chances of scores (n_scores, n_rows), and each row's log normaliser.

    A lone score is the second of two classes, and faces zero.
    """
    lone = len(scores) == 1
    top = np.maximum(scores[0], 0) if lone else scores.max(axis=0)
    powers = scores - top
    np.exp(np.maximum(powers, LOWEST_EXPONENT, out=powers), out=powers)
    total = powers[0] + np.exp(-top) if lone else powers.sum(axis=0)
    powers /= total
    return powers, top + np.log(total)


def softmax_rows(scores: Floats) -> Floats:
    """Return the chances of scores (n_rows, n_classes), far sooner than SciPy."""
    if scores.shape[1] == 1:
        return np.ones_like(scores)
    return softmax(np.ascontiguousarray(scores.T))[0].T


def decide(scores: Floats) -> Indices:
    """Return the class with the highest of scores (..., n_scores, n_rows)."""
    if scores.shape[-2] == 1:
        return (scores[..., 0, :] > 0).astype(np.intp)
    return scores.argmax(axis=-2)


def choose_scale(scores: Floats, labels: Indices) -> float:
    """Return the factor that brings the mean confidence nearest to the accuracy.

    The log loss would flatten all chances for the sake of a few hopeless rows, such as
    those of a class that the prior never saw.
    """
    accuracy = (np.sum(decide(scores) == labels) + 1) / (labels.size + 2)  # Laplace's
    scores = np.abs(scores) if len(scores) == 1 else scores
    confidences = [softmax(k * scores)[0].max(axis=0).mean() for k in LOGIT_SCALES]
    return LOGIT_SCALES[np.abs(confidences - accuracy).argmin()]


def indicators(labels: Indices, n_scores: int) -> Floats:
    """Return 1 where a row belongs to a score's class, shape (n_scores, n_rows)."""
    scored = np.arange(n_scores) if n_scores > 1 else np.array([1])
    return (labels == scored[:, None]).astype(np.float64)


def fit_softmax(
    scores: Floats,
    labels: Indices,
    start: float,
    *,
    shifts: bool,
    weights: Floats | None = None,
) -> tuple[float, Floats]:
    """Return the factor of all scores, and each one's shift, of lowest log loss.

    The factor's prior, about ``start``, keeps separable rows from certainty.
    """
    step = 1 + scores.size // _MAX_SCORES
    scores, labels = np.ascontiguousarray(start * scores[::step].T), labels[::step]
    weights = np.ones(labels.size) if weights is None else weights[::step]
    targets = indicators(labels, len(scores)) * weights
    observed = np.append(np.vdot(targets, scores), targets.sum(axis=1))
    ridge = np.append(1, np.full(len(scores), _RIDGE))
    # Rough standard errors. In these units the minimiser needs few steps.
    units = (ridge + np.append(weights.sum(), observed[1:]) / 4) ** -0.5
    units[1:] *= shifts

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        move = units * point
        chances, log_totals = softmax((1 + move[0]) * scores + move[1:, None])
        chances *= weights
        expected = np.append(np.vdot(chances, scores), chances.sum(axis=1))
        loss = log_totals @ weights - observed[0] + move @ (ridge * move / 2 - observed)
        return loss, units * (expected - observed + ridge * move)

    bounds = [((_LEAST_FACTOR - 1) / units[0], None)] + [(None, None)] * len(scores)
    found = minimize(
        loss_and_slope, 0 * units, jac=True, bounds=bounds, options={"gtol": _TOLERANCE}
    )
    move = units * found.x
    return float(start * (1 + move[0])), move[1:]
