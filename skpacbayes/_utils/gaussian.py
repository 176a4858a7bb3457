"""The divergence of two Gaussians, in coordinates that whiten the second."""

from typing import Any

import numpy as np


def kl_from_standard_normal(mean: Any, log_variances: Any, coupling: Any = 0.0) -> Any:
    """Return KL(N(mean, L L') || N(0, I)), for a triangular L, over the last axis.

    ``log_variances`` are the logs of the squares on the diagonal of L, and ``coupling``
    is each row's sum of squares off it. Nothing is checked, and a NaN stays one.
    """
    terms = np.expm1(log_variances) - log_variances + coupling + np.square(mean)
    # Rounding must not make a divergence negative.
    return np.maximum(np.atleast_1d(terms).sum(axis=-1), 0.0) / 2
