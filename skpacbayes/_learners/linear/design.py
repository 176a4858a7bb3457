"""A matrix of features that stays sparse when its columns are centred."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skpacbayes._utils.typing import Floats, Indices, Matrix

# Numbers in a block of rows: the block stays in the cache, and BLAS runs at speed.
_BLOCK_SIZE = 2**17


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows into blocks, so that work arrays of ``width`` columns stay small."""
    step = max(_BLOCK_SIZE // max(width, 1), 256)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def to_dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@dataclass(frozen=True)
class Design:
    """The matrix ``values - offset``, where ``offset`` is one row."""

    values: Matrix
    offset: Floats

    @classmethod
    def of(cls, values: Matrix) -> "Design":
        return cls(values, np.zeros(values.shape[1]))

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    def dot(self, weights: Floats) -> Floats:
        """Return the scores, shape (k, n_rows), of weights of shape (k, n_columns)."""
        scores = np.ascontiguousarray(weights @ self.values.T)
        if self.offset.any():
            scores -= (weights @ self.offset)[:, None]
        return scores

    def pull_back(self, slopes: Floats) -> Floats:
        """Turn derivatives in the scores into derivatives in the weights."""
        return slopes @ self.values - slopes.sum(axis=1)[:, None] * self.offset

    def gram(self, row_weights: Floats) -> Floats:
        """Return the sum of the rows' outer products, under non-negative weights."""
        gram = np.zeros((self.n_columns, self.n_columns))
        roots = np.sqrt(row_weights)[:, None]
        for rows in row_blocks(self.n_rows, self.n_columns):
            block = self.take(rows).dense() * roots[rows]
            gram += block.T @ block
        return gram

    def dense(self) -> Floats:
        values = to_dense(self.values)
        return values - self.offset if self.offset.any() else values

    def take(self, rows: slice | Indices) -> "Design":
        return Design(self.values[rows], self.offset)

    def take_columns(self, columns: slice) -> "Design":
        return Design(self.values[:, columns], self.offset[columns])

    def squared(self) -> "Design":
        """Return the design whose entries are the squares of this one's."""
        if not sparse.issparse(self.values):
            return Design.of(self.dense() ** 2)
        values = self.values.copy()
        values.data *= values.data - 2 * self.offset[values.indices]
        return Design(values, -(self.offset**2))

    def squared_norms(self) -> Floats:
        """Return the squared length of each row."""
        if sparse.issparse(self.values):
            return self.squared().dot(np.ones((1, self.n_columns)))[0]
        values = self.dense()
        return np.einsum("ij,ij->i", values, values)

    def scaled(self, factors: Floats) -> "Design":
        """Multiply each column by its factor."""
        if not sparse.issparse(self.values):
            return Design(self.values * factors, self.offset * factors)
        values = self.values.copy()
        values.data *= factors[values.indices]
        return Design(values, self.offset * factors)


def times_root(draws: Floats, root: Floats) -> Floats:
    """Return ``draws @ root.T``, where a vector stands for a diagonal matrix."""
    return draws * root if root.ndim == 1 else draws @ root.T
