"""The Gaussian kernel between two sets of points."""

import numpy as np

from skpacbayes._utils.typing import Floats


def rbf(products: Floats, row_norms: Floats, column_norms: Floats) -> Floats:
    """Overwrite inner products with ``exp(-distance**2)``, given the squared norms."""
    products *= 2
    products -= row_norms[:, None]
    products -= column_norms
    # The floor keeps products of the results clear of slow subnormal numbers.
    return np.exp(products.clip(-100.0, 0.0, out=products), out=products)
