"""A user's risk function, called and checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skpacbayes._utils.typing import Floats

# Losses in one call of a vectorised function: it bounds that function's memory.
_BATCH = 2**20
# The rounding that a mean of valid losses may carry, relative to the largest loss.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Risk:
    """Calls ``function`` from Python, compiled or not, so no kernel's cache sees it."""

    function: Callable[..., Any]
    data: tuple[Any, ...]
    n_rows: int
    max_loss: float
    vectorized: bool

    def __call__(self, parameters: Floats) -> Floats:
        size = max(1, _BATCH // self.n_rows)
        starts = range(0, len(parameters), size)
        return np.concatenate([self._batch(parameters[k : k + size]) for k in starts])

    def _batch(self, parameters: Floats) -> Floats:
        function, data, size = self.function, self.data, len(parameters)
        parameters = np.array(parameters, order="C")  # the function may write to it
        if self.vectorized:
            values = np.asarray(function(parameters, *data), np.float64)
        else:
            values = np.array(
                [function(theta, *data) for theta in parameters], np.float64
            )
        if values.shape not in [(size,), (size, self.n_rows)]:
            shape = values.shape if self.vectorized else values.shape[1:]
            raise ValueError(
                f"risk must give each parameter its mean loss, or its {self.n_rows} "
                f"losses, one for each row; it returned shape {shape}."
            )
        slack = _ROUNDING * self.max_loss
        for value in (values.min(), values.max()):
            if not -slack <= value <= self.max_loss + slack:
                raise ValueError(
                    f"risk returned {value}, but every loss must be a number from 0 to "
                    f"max_loss={self.max_loss:g}. Cap the loss, or declare its range."
                )
        return np.clip(values.reshape(size, -1).mean(axis=1), 0, self.max_loss)
