"""The vote of a posterior over threshold rules, and its random draws."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skpacbayes._learners.threshold.rules import Rules
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# Entries of X that are read at a time.
_BLOCK = 2**18


def read_columns(X: Matrix, columns: Array | list[int]) -> Floats:
    part = X[:, columns]
    return np.ascontiguousarray(part.toarray() if sparse.issparse(part) else part)


def tabulate_vote(rules: Rules, n_classes: int) -> dict[str, Array]:
    """Write each class's share of the vote as a sum of curves, one for each feature.

    Every rule votes for its right class, then moves its weight to its left class if
    its threshold is at or above the row's value. A curve holds one class's moves.
    """
    features, places = np.unique(rules["feature"], return_inverse=True)
    curves = np.tile(places, 2) * n_classes + np.append(rules["left"], rules["right"])
    low, high = np.tile(rules["low"], 2), np.tile(rules["high"], 2)
    order = np.lexsort((low, curves))
    curves, low, high = curves[order], low[order], high[order]
    moves = np.append(rules["weight"], -rules["weight"])[order]
    # Cells of one feature are equal or disjoint, so merging leaves them in order.
    firsts = np.flatnonzero(
        np.append(True, (np.diff(curves) > 0) | (low[1:] > low[:-1]))
    )
    curves, starts = np.unique(curves[firsts], return_index=True)
    low, high = low[firsts], high[firsts]
    return {
        "features": features.astype(np.intp),
        "base": np.bincount(rules["right"], rules["weight"], n_classes),
        "curves": curves,
        "starts": np.append(starts, firsts.size),
        "low": low,
        "high": low if rules["high"] is rules["low"] else high,
        "cumulative": np.append(0.0, np.cumsum(np.add.reduceat(moves, firsts))),
    }


def vote_shares(vote: dict[str, Array], X: Matrix) -> Floats:
    """Return the posterior's weight on each class, for each row."""
    check_memory(8.0 * X.shape[0] * vote["base"].size, 'Use predictor="single".')
    shares = np.tile(vote["base"], (X.shape[0], 1))
    tables = [vote[key] for key in ("curves", "starts", "low", "high", "cumulative")]
    for rows in _slices(X.shape[0], vote["curves"].size):
        _add_moves(read_columns(X[rows], vote["features"]), *tables, shares[rows])
    return np.clip(shares, 0, 1, out=shares)


def draw_labels(
    rules: Rules, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Return the labels given by an array of random rules, broadcast over the rows."""
    drawn = rng.choice(rules["weight"].size, shape, p=rules["weight"])
    low, high = rules["low"][drawn], rules["high"][drawn]
    # Rounding up to the end of a cell would move the rows there to the other side.
    thresholds = np.minimum(rng.uniform(low, high), np.nextafter(high, low))
    rows, columns = np.broadcast_arrays(np.arange(X.shape[0]), rules["feature"][drawn])
    values = np.asarray(X[rows.ravel(), columns.ravel()]).reshape(rows.shape)
    return np.where(values <= thresholds, rules["left"][drawn], rules["right"][drawn])


def _slices(n_rows: int, width: int) -> Iterator[slice]:
    size = max(1, _BLOCK // width)
    return (slice(start, start + size) for start in range(0, n_rows, size))


@kernel
def _add_moves(
    X: Floats,
    curves: Indices,
    starts: Indices,
    low: Floats,
    high: Floats,
    cumulative: Floats,
    shares: Floats,
) -> None:
    for k in range(curves.size):
        column, label = divmod(curves[k], shares.shape[1])
        end = starts[k + 1]
        for i in range(X.shape[0]):
            value = X[i, column]
            cell, stop = starts[k], end
            while cell < stop:  # find the first cell that reaches the value
                middle = (cell + stop) // 2
                if high[middle] < value:
                    cell = middle + 1
                else:
                    stop = middle
            moved = cumulative[end] - cumulative[cell]
            if cell < end and low[cell] < value:
                below = (value - low[cell]) / (high[cell] - low[cell])
                moved -= below * (cumulative[cell + 1] - cumulative[cell])
            shares[i, label] += moved
