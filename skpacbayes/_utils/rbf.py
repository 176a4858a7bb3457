"""The Gaussian kernel between two sets of points."""

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats


def rbf(products: Floats, row_norms: Floats, column_norms: Floats) -> Floats:
    """Overwrite inner products with ``exp(-distance**2)``, given the squared norms."""
    _to_exponents(products, row_norms, column_norms)
    return np.exp(products, out=products)


@kernel
def _to_exponents(products: Floats, row_norms: Floats, column_norms: Floats) -> None:
    for i in range(row_norms.size):
        for j in range(column_norms.size):
            exponent = 2 * products[i, j] - row_norms[i] - column_norms[j]
            # The floor keeps products of the results clear of slow subnormal numbers.
            products[i, j] = min(max(exponent, -100.0), 0.0)
