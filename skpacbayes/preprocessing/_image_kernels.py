"""Histograms of an image's edge directions.

Each matrix product is a stack of products, one for each image. So an image's features
have the same bits in any batch.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Floats

N_DIRECTIONS = 8
# The deviation of a cell's Gaussian window, in cells. Neighbours overlap, so a stroke
# that moves a little changes the features a little.
_WINDOW = 0.6
# An aligned figure's deviation along its longer axis, in sides: a solid one just fits.
_ALIGNED_SPREAD = 0.25
_LARGEST_SHEAR = 1.0  # a figure that leans past 45 degrees is lying down, not slanted
_PIXEL_VARIANCE = 1 / 12  # of a unit square, so that a line or a dot has a size


def _pooling_windows(n_cells: int, n_pixels: int) -> Floats:
    """Return each cell's weight on each pixel, along one axis."""
    pixels = (np.arange(n_pixels) + 0.5) * n_cells / n_pixels
    centres = np.arange(n_cells)[:, None] + 0.5
    return np.exp(-0.5 * ((pixels - centres) / _WINDOW) ** 2)


def histograms_of(images: Floats, n_cells: int) -> Floats:
    """Add up the Sobel gradients of images by channel, cell and direction.

    ``images`` has the axes (image, channel, row, column).
    """
    planes = images.reshape(-1, *images.shape[2:])
    down, across = (_pooling_windows(n_cells, side) for side in planes.shape[1:])
    steps = np.zeros((*planes.shape, N_DIRECTIONS))
    _fill_directions(planes, steps)
    bands = down @ steps.reshape(*planes.shape[:2], -1)
    return across @ bands.reshape(len(planes), n_cells, -1, N_DIRECTIONS)


@kernel
def _fill_directions(planes: Floats, steps: Floats) -> None:
    """Write each gradient as a sum of steps along the nearest axis and diagonal.

    Direction k is 45 k degrees clockwise from the right. The border pixels repeat
    outwards, so the frame is no edge.
    """
    n_planes, height, width = planes.shape
    for i, y in np.ndindex(n_planes, height):
        above, here = planes[i, max(y - 1, 0)], planes[i, y]
        below = planes[i, min(y + 1, height - 1)]
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            falling, rising = below[right] - above[left], above[right] - below[left]
            dx = falling + rising + 2 * (here[right] - here[left])
            dy = falling - rising + 2 * (below[x] - above[x])
            excess = abs(dx) - abs(dy)
            axis = (0 if dx > 0 else 4) if excess > 0 else (2 if dy > 0 else 6)
            diagonal = (1 if dx > 0 else 3) if dy > 0 else (7 if dx > 0 else 5)
            steps[i, y, x, axis] = abs(excess)
            steps[i, y, x, diagonal] = math.sqrt(2) * min(abs(dx), abs(dy))


def aligned(images: Floats) -> Floats:
    """Take off the background; centre, straighten and resize each figure by moments."""
    is_border = np.ones(images.shape[2:], bool)
    is_border[1:-1, 1:-1] = False
    figures = images - np.median(images[..., is_border], axis=2)[..., None, None]
    ink = np.abs(figures).sum(axis=1).reshape(len(figures), 1, -1)
    ink /= np.maximum(ink.sum(axis=2, keepdims=True), 1e-300)  # a blank one stays blank
    y, x = np.indices(is_border.shape).reshape(2, -1)
    moments = (ink @ np.column_stack([y, x, y * y, x * x, x * y]))[:, 0]
    result = np.empty_like(figures)
    _resample(figures, moments, result)
    return result


@kernel
def _resample(figures: Floats, moments: Floats, result: Floats) -> None:
    n_images, n_channels, height, width = figures.shape
    for i, channel in np.ndindex(n_images, n_channels):
        mean_y, mean_x, mean_yy, mean_xx, mean_xy = moments[i]
        variance_y = mean_yy - mean_y**2 + _PIXEL_VARIANCE
        variance_x = mean_xx - mean_x**2 + _PIXEL_VARIANCE
        covariance = mean_xy - mean_y * mean_x
        shear = min(max(covariance / variance_y, -_LARGEST_SHEAR), _LARGEST_SHEAR)
        variance_x += shear * (shear * variance_y - 2 * covariance)
        tall, wide = math.sqrt(variance_y) / height, math.sqrt(variance_x) / width
        # The shorter axis is stretched half way, so a thin figure stays thinner.
        step_y = math.sqrt(tall * max(tall, wide)) / _ALIGNED_SPREAD
        step_x = math.sqrt(wide * max(tall, wide)) / _ALIGNED_SPREAD
        plane = figures[i, channel]
        for row in range(height):
            dy = step_y * (row - (height - 1) / 2)
            for column in range(width):
                dx = step_x * (column - (width - 1) / 2) + shear * dy
                value = _interpolate(plane, mean_y + dy, mean_x + dx)
                result[i, channel, row, column] = value


@part_of_kernel
def _interpolate(plane: Floats, y: float, x: float) -> float:
    """Read between the pixels, bilinearly. All is 0 beyond the frame."""
    top, left, value = math.floor(y), math.floor(x), 0.0
    for row in (top, top + 1):
        for column in (left, left + 1):
            if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]:
                value += (1 - abs(y - row)) * (1 - abs(x - column)) * plane[row, column]
    return value
