"""The float32 element-wise steps of training, between its matrix products.

Noise is read from a table, from a random start for each row: drawing it afresh would
cost more than the products do. No certificate depends on the quality of this noise.
"""

from typing import Any

import numpy as np

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Array, Indices

# Plain literals would turn the arithmetic into float64.
_ZERO, _HALF, _ONE, _TWO = (np.float32(value) for value in (0, 0.5, 1, 2))
# Keeps divisions finite, and running means clear of the slow subnormal numbers.
_TINY = np.float32(1e-12)
# Adam's usual constants, but that the squares forget as fast as a short fit needs.
_MEAN_RATE, _SQUARE_RATE, _EPS = np.float32(0.1), 0.01, np.float32(1e-8)
# Gradients far below this many nats per standard deviation take plain natural steps,
# so a weight that the data hardly feel stays at the prior and costs nothing.
_POSTERIOR_EPS = np.float32(10.0)
_PROBIT = 1.7  # the logistic function of 1.7 t is within 0.01 of the normal CDF of t
_SMOOTHING = 0.01  # of the labels; it keeps the logits finite on separable rows
_LARGEST_LOGIT = 30.0  # beyond it, gradients would become subnormal


@kernel(reorder=True)
def drop_out(
    values: Array,
    rows: Indices,
    floor: float,
    uniforms: Array,
    starts: Indices,
    rate: float,
    out: Array,
) -> None:
    """Copy ``max(values[rows], floor)``, with a share ``rate`` of it set to zero."""
    gain = _ONE / (_ONE - rate)
    for i in range(rows.size):
        source, target, draws = values[rows[i]], out[i], uniforms[starts[i] :]
        for j in range(source.size):
            value = max(source[j], floor) * gain
            target[j] = value if draws[j] >= rate else _ZERO


@kernel(reorder=True)
def drop_out_backward(gradient: Array, outputs: Array, rate: float) -> None:
    """Carry a gradient back through dropout and the ReLU, in place."""
    gain = _ONE / (_ONE - rate)
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            value = gradient[i, j] * gain
            gradient[i, j] = value if outputs[i, j] > _ZERO else _ZERO


@kernel(reorder=True)
def cross_entropy_gradient(scores: Array, y: Indices, weights: Array) -> None:
    """Overwrite the scores with the gradient of the weighted mean of the losses."""
    n_rows, n_outputs = scores.shape
    hidden_class = 1 if n_outputs == 1 else 0  # its score is 0
    other = _SMOOTHING / (n_outputs + hidden_class)
    for i in range(n_rows):
        row, label = scores[i], y[i] - hidden_class
        top = _ZERO if hidden_class else row[0]
        for c in range(n_outputs):
            top = max(top, row[c])
        total = np.exp(-top) if hidden_class else _ZERO
        for c in range(n_outputs):
            row[c] = np.exp(row[c] - top) + _TINY
            total += row[c]
        for c in range(n_outputs):
            target = other + (1.0 - _SMOOTHING) * (c == label)
            row[c] = weights[i] * (row[c] / total - target) / n_rows


def square_rates(n_done: int, n_steps: int) -> Array:
    """Return the weight of each next squared gradient in Adam's running mean."""
    plain = 1 / np.arange(n_done + 1, n_done + n_steps + 1)  # a start without bias
    return np.maximum(_SQUARE_RATE, plain).astype(np.float32)


@part_of_kernel
def _adam(
    slope: Any, mean: Any, square: Any, mean_rate: Any, rate: Any, eps: Any
) -> tuple[float, float, float]:
    """Return the ascent of Adam (Kingma and Ba, 2015), and its two running means."""
    mean = mean + mean_rate * (slope - mean)
    square = square + rate * (slope * slope - square)
    return mean / (np.sqrt(square) + eps), mean, square


@kernel(reorder=True)
def adam_step(
    weights: Array, slopes: Array, state: Array, step: float, decay: float, rate: float
) -> None:
    """Take a step of Adam on the loss plus ``decay * |weights|^2 / 2``."""
    means, squares = state[0], state[1]
    for i in range(weights.size):
        slope = slopes[i] + decay * weights[i] + _TINY
        ascent, means[i], squares[i] = _adam(
            slope, means[i], squares[i], _MEAN_RATE, rate, _EPS
        )
        weights[i] -= step * ascent


@kernel(reorder=True)
def sample_units(
    means: Array,
    variances: Array,
    normals: Array,
    starts: Indices,
    outputs: Array,
    squares: Array,
) -> None:
    """Draw Gaussian pre-activations, and store their ReLUs and the squares of those.

    Each variance is overwritten with the derivative of the draw with respect to it.
    """
    for i in range(means.shape[0]):
        draws = normals[starts[i] :]
        for j in range(means.shape[1]):
            deviation = np.sqrt(variances[i, j] + _TINY)
            output = max(means[i, j] + deviation * draws[j], _ZERO)
            outputs[i, j], squares[i, j] = output, output * output
            variances[i, j] = _HALF * draws[j] / deviation


@kernel(reorder=True)
def sample_units_backward(
    by_output: Array, by_square: Array, outputs: Array, means: Array, variances: Array
) -> None:
    """Overwrite what ``sample_units`` was given with the gradients by it."""
    for i in range(means.shape[0]):
        for j in range(means.shape[1]):
            value = by_output[i, j] + _TWO * outputs[i, j] * by_square[i, j]
            slope = value if outputs[i, j] > _ZERO else _ZERO
            means[i, j] = slope
            variances[i, j] *= slope


@kernel(reorder=True)
def smoothed_errors(
    means: Array, variances: Array, y: Indices, weights: Array, tilt: float
) -> Array:
    """Return each row's chance p that Gaussian scores choose a wrong class, nearly.

    The inputs are overwritten with the gradients of the weighted sum of
    ``-log(1 - tilt p) / tilt``, which is p at tilt 0 and a cross-entropy at tilt 1.
    """
    n_rows, n_outputs = means.shape
    chances = np.empty(n_rows)
    margins, gains, odds = np.empty(n_outputs), np.empty(n_outputs), np.empty(n_outputs)
    for i in range(n_rows):
        label = y[i] if n_outputs > 1 else -1
        sign = 1.0 if n_outputs > 1 else 1.0 - 2.0 * y[i]
        own_mean = means[i, label] if n_outputs > 1 else _ZERO
        own_variance = variances[i, label] if n_outputs > 1 else _ZERO
        total = 0.0
        for c in range(n_outputs):
            gains[c] = sign * _PROBIT / np.sqrt(variances[i, c] + own_variance + _TINY)
            margin = gains[c] * (means[i, c] - own_mean)
            margins[c] = min(max(margin, -_LARGEST_LOGIT), _LARGEST_LOGIT)
            odds[c] = 0.0 if c == label else np.exp(margins[c])
            total += odds[c]
        chances[i] = total / (1.0 + total)
        slope = weights[i] / ((1.0 + total) * (1.0 + (1.0 - tilt) * total))
        by_own_mean = by_own_variance = 0.0
        for c in range(n_outputs):
            by_mean = slope * odds[c] * gains[c]
            by_variance = -0.5 * by_mean * margins[c] * gains[c] / _PROBIT**2
            means[i, c], variances[i, c] = by_mean, by_variance
            by_own_mean -= by_mean
            by_own_variance += by_variance
        if n_outputs > 1:
            means[i, label], variances[i, label] = by_own_mean, by_own_variance
    return chances


@kernel(reorder=True)
def posterior_step(
    shifts: Array,
    scales: Array,
    spreads: Array,
    by_mean: Array,
    by_variance: Array,
    moments: Array,
    step: float,
    square_rate: float,
) -> None:
    """Take a step of Adam on loss + KL, in the posterior's own standard deviations."""
    means, squares, scale_squares = moments[0], moments[1], moments[2]
    for i in range(shifts.size):
        slope = (spreads[i] * by_mean[i] + shifts[i]) * scales[i] + _TINY
        ascent, means[i], squares[i] = _adam(
            slope, means[i], squares[i], _MEAN_RATE, square_rate, _POSTERIOR_EPS
        )
        shifts[i] -= step * scales[i] * ascent
    # Without momentum. The limits keep each scale positive, and near the prior's.
    for i in range(shifts.size):
        curvature = _TWO * spreads[i] * spreads[i] * by_variance[i] + _ONE
        slope = curvature * scales[i] * scales[i] - _ONE + _TINY  # by the log scale
        ascent, _, scale_squares[i] = _adam(
            slope, _ZERO, scale_squares[i], _ONE, square_rate, _POSTERIOR_EPS
        )
        scales[i] = min(scales[i] * max(_ONE - _HALF * step * ascent, _HALF), _TWO)
