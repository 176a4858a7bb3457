"""Histograms of an image's edge directions, one image at a time.

No step is a matrix product over several images, so an image's features have the same
bits in any batch.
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


def pooling_windows(n_cells: int, n_pixels: int) -> Floats:
    """Return each cell's weight on each pixel, along one axis."""
    pixels = (np.arange(n_pixels) + 0.5) * n_cells / n_pixels
    centres = np.arange(n_cells)[:, None] + 0.5
    return np.exp(-0.5 * ((pixels - centres) / _WINDOW) ** 2)


@kernel
def fill_histograms(
    images: Floats, down: Floats, across: Floats, histograms: Floats
) -> None:
    """Add up the Sobel gradients of images by channel, cell and direction.

    ``images`` has the axes (image, channel, row, column). ``down`` and ``across`` are
    the cells' windows.
    """
    n_images, n_channels, height, width = images.shape
    line = np.empty(width * N_DIRECTIONS)
    bands = np.empty((len(down), line.size))
    for i in range(n_images):
        for channel in range(n_channels):
            bands[:] = 0.0
            for row in range(height):
                _fill_directions(images[i, channel], row, line)
                for band in range(len(down)):
                    weight, sums = down[band, row], bands[band]
                    for k in range(line.size):
                        sums[k] += weight * line[k]
            _pool_across(bands, across, histograms[i, channel])


@kernel
def _fill_directions(plane: Floats, row: int, line: Floats) -> None:
    """Write each gradient as a sum of steps along the nearest axis and diagonal.

    Direction k is 45 k degrees clockwise from the right. The border pixels repeat
    outwards, so the frame is no edge.
    """
    height, width = plane.shape
    above, here = plane[max(row - 1, 0)], plane[row]
    below = plane[min(row + 1, height - 1)]
    line[:] = 0.0
    for x in range(width):
        left, right = max(x - 1, 0), min(x + 1, width - 1)
        falling, rising = below[right] - above[left], above[right] - below[left]
        dx = falling + rising + 2 * (here[right] - here[left])
        dy = falling - rising + 2 * (below[x] - above[x])
        excess = abs(dx) - abs(dy)
        axis = (0 if dx > 0 else 4) if excess > 0 else (2 if dy > 0 else 6)
        diagonal = (1 if dx > 0 else 3) if dy > 0 else (7 if dx > 0 else 5)
        line[x * N_DIRECTIONS + axis] = abs(excess)
        line[x * N_DIRECTIONS + diagonal] = math.sqrt(2) * min(abs(dx), abs(dy))


@kernel
def _pool_across(bands: Floats, across: Floats, histograms: Floats) -> None:
    for band in range(len(bands)):
        for cell in range(len(across)):
            for k in range(N_DIRECTIONS):
                total = 0.0
                for x in range(across.shape[1]):
                    total += across[cell, x] * bands[band, x * N_DIRECTIONS + k]
                histograms[band, cell, k] = total


@kernel
def align_figures(figures: Floats, aligned: Floats) -> None:
    """Centre, straighten and resize figures on a background of 0, by their moments."""
    n_images, n_channels, height, width = figures.shape
    for i in range(n_images):
        mean_y, mean_x, variance_y, variance_x, covariance = _moments(figures[i])
        shear = min(max(covariance / variance_y, -_LARGEST_SHEAR), _LARGEST_SHEAR)
        variance_x += shear * (shear * variance_y - 2 * covariance)
        tall, wide = math.sqrt(variance_y) / height, math.sqrt(variance_x) / width
        # The shorter axis is stretched half way, so a thin figure stays thinner.
        step_y = math.sqrt(tall * max(tall, wide)) / _ALIGNED_SPREAD
        step_x = math.sqrt(wide * max(tall, wide)) / _ALIGNED_SPREAD
        for channel in range(n_channels):
            plane = figures[i, channel]
            for row in range(height):
                dy = step_y * (row - (height - 1) / 2)
                for column in range(width):
                    dx = step_x * (column - (width - 1) / 2) + shear * dy
                    value = _interpolate(plane, mean_y + dy, mean_x + dx)
                    aligned[i, channel, row, column] = value


@kernel
def _moments(figure: Floats) -> tuple[float, float, float, float, float]:
    """Return the means, variances and covariance of the ink's row and column."""
    mass = sum_y = sum_x = sum_yy = sum_xx = sum_xy = 0.0
    for (_, y, x), value in np.ndenumerate(figure):
        ink = abs(value)
        mass += ink
        sum_y += ink * y
        sum_x += ink * x
        sum_yy += ink * y * y
        sum_xx += ink * x * x
        sum_xy += ink * x * y
    mass = mass or 1.0  # a blank image stays blank
    mean_y, mean_x = sum_y / mass, sum_x / mass
    variance_y = sum_yy / mass - mean_y**2 + _PIXEL_VARIANCE
    variance_x = sum_xx / mass - mean_x**2 + _PIXEL_VARIANCE
    return mean_y, mean_x, variance_y, variance_x, sum_xy / mass - mean_y * mean_x


@part_of_kernel
def _interpolate(plane: Floats, y: float, x: float) -> float:
    """Read between the pixels, bilinearly. All is 0 beyond the frame."""
    top, left, value = math.floor(y), math.floor(x), 0.0
    for row in (top, top + 1):
        for column in (left, left + 1):
            if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]:
                value += (1 - abs(y - row)) * (1 - abs(x - column)) * plane[row, column]
    return value
