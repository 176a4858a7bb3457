"""Adam (Kingma and Ba, 2015), for one weight in a kernel or an array of them in NumPy.

Each weight keeps a running mean of its gradient and of its squared gradient, and moves
against the first over the root of the second. Callers choose the length of the step.
"""

from typing import Any

import numpy as np

from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Floats


@part_of_kernel
def adam_update(
    gradient: Any, mean: Any, square: Any, mean_rate: Any, square_rate: Any, eps: Any
) -> tuple[Any, Any, Any]:
    """Return the direction of ascent, and the two running means after this gradient.

    The rates are the paper's ``1 - beta``. A gradient far below ``eps`` takes a step of
    plain descent, in proportion to its size.
    """
    mean = mean + mean_rate * (gradient - mean)
    square = square + square_rate * (gradient * gradient - square)
    return mean / (np.sqrt(square) + eps), mean, square


def unbiased_rates(rate: float, n_done: int, n_steps: int) -> Floats:
    """Return a running mean's next rates. It starts as a plain mean, without bias."""
    return np.maximum(rate, 1 / np.arange(n_done + 1, n_done + n_steps + 1))
