"""Fixed features of small images."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from skpacbayes._utils import constraints
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.columns import is_frame
from skpacbayes._utils.constraints import COUNT, FLAG, check_memory, check_parameters
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.inputs import check_numeric_features
from skpacbayes._utils.typing import Array, Floats, Matrix
from skpacbayes.preprocessing._image_kernels import N_DIRECTIONS, aligned, histograms_of
from skpacbayes.stored import Versioned

_MOST_CHANNELS = 4  # more are nearly always a shape that has its channels first


def _is_shape(value: Any) -> bool:
    sides = value.tolist() if isinstance(value, np.ndarray) else value
    return (
        isinstance(sides, tuple | list)
        and len(sides) in (2, 3)
        and all(map(constraints.whole_from(-1).accepts, sides))
        and 0 not in sides
        and sides.count(-1) <= 1
    )


_SHAPE = constraints.Rule(
    "(height, width) or (height, width, channels), in positive whole numbers of which "
    "one may be -1",
    _is_shape,
)


class ImageFeatures(Versioned, TransformerMixin, BaseEstimator):
    """Describe each image by the directions of its edges, learning nothing.

    Each pixel's Sobel gradient is shared between the nearest two of eight directions.
    Each direction is summed over the overlapping Gaussian windows of a grid of cells,
    in each channel. The features are the square roots of those sums' shares of the
    image's total, so they have unit length; a blank image has zeros.

    An image's features depend on that image alone, so this step keeps the certificate
    of any estimator after it. They ignore brightness and contrast: pixels may run from
    0 to 1, from 0 to 255, or over any other range.

    Parameters
    ----------
    image_shape : tuple of int
        ``(height, width)``, or ``(height, width, channels)`` with up to 4 channels. One
        entry may be -1, as in ``numpy.reshape``.
    n_cells : int, default=6
        The number of cells along each side. More keep finer detail, and need more rows.
    align : bool, default=False
        Whether to centre, straighten and resize each figure first, by the moments of
        its difference from the border's median. Use it for one figure on a plain
        background, such as a character, unless position, slant or size tell the class.

    Attributes
    ----------
    n_features_in_ : int
        The number of values in each image seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.pipeline import make_pipeline
    >>> from skpacbayes import PACBayesMLPClassifier, certificate_of
    >>> from skpacbayes.preprocessing import ImageFeatures
    >>> network = PACBayesMLPClassifier(random_state=0)
    >>> model = make_pipeline(ImageFeatures((8, 8)), network)
    >>> certificate_of(model.fit(*load_digits(return_X_y=True))).bound < 0.04
    True
    """

    def __init__(
        self, image_shape: Sequence[int], *, n_cells: int = 6, align: bool = False
    ) -> None:
        self.image_shape = image_shape
        self.n_cells = n_cells
        self.align = align

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> "ImageFeatures":
        """Check the images, and record only their size and any column names.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_values)
            The images, flattened in C order, or of shape ``(n_samples, *image_shape)``.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The transformer.
        """
        self._validate_images(X, reset=True)
        return self

    def transform(self, X: Matrix) -> Floats:
        """Return the features of each image.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_values)
            The images, flattened in C order, or of shape ``(n_samples, *image_shape)``.

        Returns
        -------
        ndarray of shape (n_samples, channels * n_cells**2 * 8)
            The features, in float64.
        """
        X, shape = self._validate_images(X, reset=False)
        n_cells = int(self.n_cells)
        size = shape[2] * n_cells**2 * N_DIRECTIONS
        check_memory(8.0 * X.shape[0] * size, "Lower n_cells, or pass fewer images.")
        features = np.empty((X.shape[0], size))
        for rows in row_blocks(X.shape[0], N_DIRECTIONS * X.shape[1]):
            images = _as_planes(X[rows], shape)
            images = aligned(images) if self.align else images
            features[rows] = histograms_of(images, n_cells).reshape(-1, size)
        totals = features.sum(axis=1, keepdims=True)
        features /= np.where(totals > 0, totals, 1.0)
        return np.sqrt(features, out=features)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as ``"channel0_row2_column5_angle90"``.

        The angle is that in which the channel brightens, in degrees clockwise from the
        right. The rows and columns are those of the grid of cells.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (channels * n_cells**2 * 8,)
            The names.
        """
        # The one public way to scikit-learn's checks of the fit and of the names.
        names_in = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        channels, cells = range(self._shape_of(len(names_in))[2]), range(self.n_cells)
        places = product(channels, cells, cells, range(0, 360, 360 // N_DIRECTIONS))
        names = ["channel{}_row{}_column{}_angle{}".format(*place) for place in places]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def _validate_images(
        self, X: Matrix, *, reset: bool
    ) -> tuple[Matrix, tuple[int, ...]]:
        """Return flat rows in their own dtype, and the height, width and channels."""
        check_parameters(vars(self), image_shape=_SHAPE, n_cells=COUNT, align=FLAG)
        constraints.check_unmasked("X", X)
        if not (is_frame(X) or sparse.issparse(X)):
            with explaining("X must hold images of one shape."):
                X = np.asarray(X)
        if len(X.shape) > 2:
            shape = self._shape_of(math.prod(X.shape[1:]))
            if shape not in (X.shape[1:], (*X.shape[1:], 1)):
                raise ValueError(
                    f"X has images of shape {X.shape[1:]}, but image_shape is "
                    f"{self.image_shape}. Channels must come last."
                )
            X = X.reshape(len(X), math.prod(shape))
        X = check_numeric_features(self, X, reset=reset, accept_sparse="csr")
        return X, self._shape_of(X.shape[1])

    def _shape_of(self, n_values: int) -> tuple[int, ...]:
        sides = (*map(int, self.image_shape), 1)[:3]
        missing = n_values // abs(math.prod(sides))
        shape = tuple(missing if side == -1 else side for side in sides)
        if math.prod(shape) != n_values:
            raise ValueError(
                f"Each row of X has {n_values} values, which do not fill the "
                f"image_shape {self.image_shape}. Give one image in each row, and for "
                "colour give image_shape as (height, width, channels)."
            )
        if shape[2] > _MOST_CHANNELS:
            raise ValueError(
                f"image_shape gives {shape[2]} channels, and the most is "
                f"{_MOST_CHANNELS}. Channels must come last: see numpy.moveaxis."
            )
        return shape


def _as_planes(rows: Matrix, shape: tuple[int, ...]) -> Floats:
    """Return a float64 copy, with the axes (image, channel, row, column)."""
    rows = rows.toarray() if sparse.issparse(rows) else rows
    images = np.moveaxis(rows.reshape(-1, *shape), 3, 1).astype(np.float64, order="C")
    # A power of two rounds nothing, and keeps sums of huge or tiny pixels in range.
    peaks = np.abs(images).max(axis=(1, 2, 3), keepdims=True)
    return np.ldexp(images, -np.frexp(peaks)[1], out=images)
