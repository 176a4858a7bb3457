"""What the kernels work on, and the arithmetic of one column."""

from typing import NamedTuple

import numpy as np

from skpacbayes._utils.kernel import part_of_kernel
from skpacbayes._utils.typing import Array, Floats, Indices

# Places in ``Chain.scalars``: the residual's shift, the noise variance, the chance of
# inclusion, the slab's mean square, and the slab's centre over the root of that.
SHIFT, NOISE, INCLUSION, SCALE, SHAPE = range(5)


class Problem(NamedTuple):
    """A ``Design`` in CSR form, then the settings, where 0 marks one that is sampled.

    A column that fills its rows needs no ``indices``, so a dense design has none.
    """

    values: Floats
    indices: Array
    starts: Indices
    offsets: Floats
    squares: Floats
    n_rows: float
    noise: float
    inclusion: float
    half_width: float
    caution: float


class Chain(NamedTuple):
    """A chain's state. The true residual is ``residual + scalars[SHIFT]``.

    ``sides`` says about which of its two centres, -1 or 1, each non-zero coefficient's
    slab lies. A column is visited when its ``credit`` reaches 1.
    """

    coef: Floats
    sides: Floats
    residual: Floats
    scalars: Floats
    credit: Floats


@part_of_kernel
def dot_column(problem: Problem, j: int, vector: Floats) -> float:
    """Multiply by a column as it is stored, without its offset."""
    start = np.uintp(problem.starts[j])  # unsigned indices let the loops vectorise
    count = np.uintp(problem.starts[j + 1]) - start
    total = 0.0
    if count == vector.size:
        for i in range(count):
            total += problem.values[start + i] * vector[i]
    else:
        for i in range(start, start + count):
            total += problem.values[i] * vector[problem.indices[i]]
    return total


@part_of_kernel
def add_column(problem: Problem, j: int, multiple: float, vector: Floats) -> None:
    """Add a multiple of a column as it is stored."""
    start = np.uintp(problem.starts[j])
    count = np.uintp(problem.starts[j + 1]) - start
    if count == vector.size:
        for i in range(count):
            vector[i] += multiple * problem.values[start + i]
    else:
        for i in range(start, start + count):
            vector[problem.indices[i]] += multiple * problem.values[i]


@part_of_kernel
def score_column(problem: Problem, chain: Chain, j: int) -> float:
    """Return the slope of the log-likelihood in coefficient ``j``, at 0."""
    product = dot_column(problem, j, chain.residual)
    product += chain.scalars[SHIFT] * problem.offsets[j] * problem.n_rows
    return (product + chain.coef[j] * problem.squares[j]) / chain.scalars[NOISE]


@part_of_kernel
def assign(problem: Problem, chain: Chain, j: int, value: float) -> None:
    """Set a coefficient, and keep the residual up to date."""
    change = value - chain.coef[j]
    chain.coef[j] = value
    chain.scalars[SHIFT] += change * problem.offsets[j]
    add_column(problem, j, -change, chain.residual)
