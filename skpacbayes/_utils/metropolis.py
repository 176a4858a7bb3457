"""The accept step of every Metropolis move, in kernels and in NumPy alike."""

from typing import Any

from skpacbayes._utils.kernel import part_of_kernel


@part_of_kernel
def metropolis_accepts(log_ratio: Any, exponential: Any) -> Any:
    """Accept with probability ``min(1, exp(log_ratio))``; a NaN is refused.

    ``exponential`` is a fresh standard exponential number for each ratio, which is
    minus the log of a uniform one.
    """
    return log_ratio + exponential > 0
