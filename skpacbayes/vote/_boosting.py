"""The boosted family: Newton boosting of the log or squared loss, on binned columns.

One tree serves all classes. It is grown for a random division of the classes in two,
and then each leaf takes a Newton step for every class. So a round costs about the same
for any number of classes. Each inner fold has a booster that never learns it, and that
stops by it. The voter is the mean of their scores.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

import skpacbayes.vote._boosting_kernels as kernels
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.vote._training_rows import Family, Table, variances
from skpacbayes.vote._tree_kernels import NODE
from skpacbayes.vote.tree import to_dense
from skpacbayes.vote.voters import BoostedTrees, take_columns

# Each booster learns four fifths of the rows. More folds gain less than they cost.
_N_FOLDS = 5
# These rows, or a quarter of many, find a tree's splits. All rows set its values.
_ROWS_PER_TREE = 30_000
# A node reads every column, and a forest's only their root. So wide data is screened.
_MAX_COLUMNS = 128
# With fewer rows for each bin, scanning the bins would cost more than filling them.
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 64, 24, 255
# A cut lies this far between two values: not midway, where a new value often is.
_CUT = 0.4876543

# The greatest depth, and the fewest rows to split and to leave in a leaf.
_Limits = tuple[int, int, int]
# The most rounds, the most in a row without a gain, and the most leaves in a tree.
_Run = tuple[int, int, int]
# A tree's splits, its leaves' values, and each column's gain.
_Round = tuple[Array, Floats, Floats]


class _LogLoss:
    """A booster's probabilities. The training rows come first."""

    # The steps are large, so few rounds are needed. No single row decides a leaf.
    run, least_leaf, open_share = (80, 8, 16), 4, 1.0

    def __init__(self, table: Table, order: Indices, n_training: int) -> None:
        self.rows = labels, weights = table.labels[order], table.weights[order]
        counts = np.bincount(labels[:n_training], weights[:n_training], table.n_classes)
        shares = (counts + 0.5) / (counts + 0.5).sum()
        self.start, self.estimates = np.log(shares), np.tile(shares, (order.size, 1))
        self.slopes = np.empty((n_training, 2))

    def aim(self, rng: np.random.Generator) -> None:
        """Set the slopes that the next tree is grown for: to tell two sides apart."""
        sides = (rng.permutation(self.start.size) % 2).astype(np.float64)
        labels, weights = (part[: len(self.slopes)] for part in self.rows)
        chances = self.estimates[: labels.size] @ sides
        self.slopes[:, 0] = weights * (sides.take(labels) - chances)
        self.slopes[:, 1] = weights * chances * (1 - chances)

    def step(self, leaves: Array, values: Floats) -> float:
        """Fill a tree's ``values``, and apply them; return the held-out loss."""
        size = len(self.slopes)
        return kernels.add_tree(leaves, self.rows, size, self.estimates, values)


class _SquaredLoss:
    """Likewise, its estimates of the standardised numbers."""

    run, least_leaf = (160, 10, 24), 8
    # A tree may use this share of the cuts, at random, which smooths the sum.
    open_share, rate, ridge = 0.2, 0.16, 3.0

    def __init__(self, table: Table, order: Indices, n_training: int) -> None:
        self.residuals, self.weights = table.targets()[order, 0], table.weights[order]
        self.start, self.estimates = np.zeros(1), np.zeros((order.size, 1))
        self.slopes = np.column_stack([self.weights[:n_training]] * 2)

    def aim(self, rng: np.random.Generator) -> None:
        self.slopes[:, 0] = self.slopes[:, 1] * self.residuals[: len(self.slopes)]

    def step(self, leaves: Array, values: Floats) -> float:
        size = len(self.slopes)
        sums, weights = (np.bincount(leaves[:size], part) for part in self.slopes.T)
        values[:, 0] = self.rate * sums / (weights + self.ridge)
        steps = values.take(leaves, axis=0)
        self.estimates += steps
        self.residuals -= steps[:, 0]
        return float(self.weights[size:] @ self.residuals[size:] ** 2)


def fit_boosting(table: Table, limits: _Limits, rng: np.random.Generator) -> Family:
    """Return one voter, the mean of a booster for each inner fold."""
    kind = _LogLoss if table.has_classes else _SquaredLoss
    folds = table.inner_folds(min(_N_FOLDS, table.n_units), rng)
    held = [folds == fold for fold in range(folds.max() + 1)]
    screened = [screen(table, ~is_held) for is_held in held]
    voter, estimates = boost(table, table, held, screened, limits, kind.run, rng)
    held_out = np.empty((folds.size, voter.intercept.size))
    held_out[np.argsort(folds, kind="stable")] = np.concatenate(estimates)
    return Family(voter, held_out)


def boost(
    table: Table,
    sketch: Table,
    held: list[Array],
    screened: list[Indices],
    limits: _Limits,
    run: _Run,
    rng: np.random.Generator,
) -> tuple[BoostedTrees, list[Floats]]:
    """Return the mean of some boosters, and each one's estimates of its ``held`` rows.

    Each reads its ``screened`` columns, in bins that are cut by the ``sketch``.
    """
    columns, n_folds = np.unique(np.concatenate(screened)), len(held)
    codes, cuts = _bin_columns(table, sketch, columns)
    read = [np.searchsorted(columns, own) for own in screened]
    tasks = list(zip(read, held, rng.spawn(n_folds), strict=True))
    one = partial(_boost, table, codes, limits, run)
    boosters = run_tasks(one, tasks, n_jobs=table.trainer.n_jobs, label="Boosters")
    gains, trees, values = np.zeros(columns.size), [], []
    for places, (_, rounds, _) in zip(read, boosters, strict=True):
        for splits, leaf_values, tree_gains in rounds:
            values.append(leaf_values[splits[splits[:, 2] == 0, 0]])
            own = places.take(splits[:, :1], mode="clip")  # a leaf names no column
            trees.append(np.hstack([own, splits[:, 1:]]))
            gains[places] += tree_gains
    column, code, left = np.concatenate(trees).T
    nodes = np.empty(left.size, NODE)
    nodes["threshold"], nodes["feature"], nodes["left"] = (
        cuts[column, code],
        2 * column,
        left,
    )
    factor, shift = table.scaling
    start = np.mean([start for start, _, _ in boosters], axis=0)
    header = table.header(columns, gains, factor * start + shift)
    found = as_sum(nodes, trees, factor / n_folds * np.concatenate(values))
    return BoostedTrees(*header, *found), [estimates for *_, estimates in boosters]


def as_sum(nodes: Array, trees: Sequence[Array], values: Floats) -> tuple[Array, ...]:
    """Return the fields of ``BoostedTrees``, given the leaves' values in order."""
    nodes["feature"][nodes["left"] == 0] = np.arange(len(values))
    return nodes, np.cumsum([0, *map(len, trees)]), values


def screen(table: Table, is_training: Array) -> Indices:
    """Return the columns most correlated with the targets on the training rows."""
    if table.features.size <= _MAX_COLUMNS:
        return table.features
    X, targets = table.design[1], table.targets()
    targets = (targets - targets[is_training].mean(axis=0)) * is_training[:, None]
    targets *= table.weights[:, None]
    strengths = np.sum((X.T @ targets) ** 2, axis=1) / (variances(X) + 1e-12)
    # In single precision, so that rounding does not decide between equal columns.
    best = np.argsort(-strengths.astype(np.float32), kind="stable")[:_MAX_COLUMNS]
    return table.features[np.sort(best)]


def _bin_columns(table: Table, sketch: Table, columns: Indices) -> tuple[Array, Floats]:
    """Return how many cuts each value exceeds, and the cuts. NaN exceeds none."""
    n_bins = min(max(table.rows.size // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    knots = sketch.quantiles(columns, n_bins)
    below, above = knots[:, :-1], knots[:, 1:]
    cuts = np.where(below < above, (1 - _CUT) * below + _CUT * above, np.inf)
    cuts = np.column_stack([np.full(columns.size, -np.inf), cuts])
    codes, X = np.empty((columns.size, table.rows.size), np.uint8), table.trainer.X
    for block in row_blocks(table.rows.size, columns.size):
        values = to_dense(take_columns(X[table.rows[block]], columns))
        for j, column in enumerate(np.fmax(values.T, -np.inf)):
            codes[j, block] = np.searchsorted(cuts[j], column)
    return codes, cuts


def _boost(
    table: Table,
    codes: Array,
    limits: _Limits,
    run: _Run,
    read: Indices,
    is_held: Array,
    rng: np.random.Generator,
) -> tuple[Floats, list[_Round], Floats]:
    """Return the first scores, the best rounds, and their held-out estimates."""
    order = np.append(
        rng.permutation(np.flatnonzero(~is_held)), np.flatnonzero(is_held)
    )
    codes, n_training = codes[read].take(order, axis=1), int(np.count_nonzero(~is_held))
    size = min(max(_ROWS_PER_TREE, n_training // 4, 100 * max(limits[1:])), n_training)
    loss = (_LogLoss if table.has_classes else _SquaredLoss)(table, order, n_training)
    limits = *limits[:2], max(limits[2], loss.least_leaf)
    counts = [np.bincount(column[:n_training]) for column in codes]
    offsets = np.cumsum([0, *map(len, counts)])
    commonest = np.array([count.argmax() for count in counts])
    by_row = codes[:, :n_training].T.astype(np.uint16, order="C")
    is_listed = by_row != commonest
    entries = (by_row + offsets[:-1].astype(np.uint16))[is_listed]
    starts = np.append(0, np.cumsum(is_listed.sum(axis=1)))
    bins = codes, offsets, commonest, entries, starts
    leaves, rounds = np.empty(order.size, np.uint32), list[_Round]()
    work = np.empty((run[2], offsets[-1] + 1, 3)), leaves
    estimates = loss.estimates[n_training:]
    lowest, n_kept, held_out = math.inf, 0, estimates
    while len(rounds) < min(run[0], n_kept + run[1]):
        loss.aim(rng)
        gains = np.zeros(len(codes))
        is_open = rng.random(offsets[-1]) < loss.open_share
        first = len(rounds) * size % (n_training - size + 1)
        problem = bins, loss.slopes, (first, first + size), is_open, limits
        splits = kernels.grow_leaves(*problem, *work, gains)
        values = np.zeros(((len(splits) + 1) // 2, loss.start.size))
        found = loss.step(leaves, values)
        rounds.append((splits, values, gains))
        if found < lowest * (1 - 1e-3) - 0.01:  # a smaller gain is not worth the time
            lowest, n_kept, held_out = found, len(rounds), estimates.copy()
    return loss.start, rounds[:n_kept], held_out
