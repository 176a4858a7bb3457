"""What both trainers share: batches, step sizes, noise tables and divergence."""

import math
from typing import NamedTuple, NoReturn

import numpy as np

from skpacbayes._utils.typing import Array, Indices


class Settings(NamedTuple):
    """The user's choices, with None for an automatic one."""

    widths: tuple[int, ...]
    n_classes: int
    n_epochs: int
    batch_size: int | None
    learning_rate: float | None
    verbose: bool | int

    def rows_per_batch(self, n_rows: int, n_inputs: int) -> int:
        """Few rows get small batches, for many steps, unless a step is costly."""
        largest = self.batch_size or min(max(n_rows // 8, n_inputs // 16, 32), 256)
        return math.ceil(n_rows / max(math.ceil(n_rows / largest), 1))


def cut_into_batches(rows: Indices, batch_size: int) -> Indices:
    """Return a row of ``batch_size`` indices for each batch; the last wraps round."""
    return np.resize(rows, (-(-len(rows) // batch_size), batch_size))


def falling_steps(step: float, epoch: int, n_epochs: int, n_batches: int) -> Array:
    """Return an epoch's part of a fall from ``step`` to 0, which averages out noise."""
    done = (epoch + np.arange(n_batches) / n_batches) / n_epochs
    # Beyond float32, a step is as divergent as any other huge one.
    return (min(step, 1e30) * (1 - done)).astype(np.float32)


def forgetting_rate(n_steps: int) -> np.float32:
    """Weigh Adam's newest squared gradient; a plain mean at first has no bias."""
    return np.float32(max(0.01, 1 / n_steps))


def count_starts(n_rows: int) -> int:
    """Return how many windows a noise table offers."""
    return min(32 * n_rows + 1024, 2**15)


def refuse_diverged() -> NoReturn:
    """Stop a fit whose weights have run away."""
    raise ValueError(
        "Training diverged, so there is no model and no certificate. "
        "Lower learning_rate_init."
    )
