"""The boosted family: Newton boosting of the log loss, on binned columns.

One tree serves all classes. It is grown for a random division of the classes in two,
and then each leaf takes a Newton step for every class. So a round costs about the same
for any number of classes. Each inner fold has a booster that never learns it, and that
stops by it. The voter is the mean of their scores.
"""

import math
from functools import partial

import numpy as np

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.vote._boosting_kernels import add_tree, grow_leaves, list_entries
from skpacbayes.vote._training_rows import Family, Table, variances
from skpacbayes.vote._tree_kernels import NODE
from skpacbayes.vote.tree import to_dense
from skpacbayes.vote.voters import BoostedTrees, take_columns

# The steps are large, so few rounds are needed.
_MAX_ROUNDS, _PATIENCE = 80, 8
# Room for interactions of several columns, in leaves that no single row decides.
_MAX_LEAVES, _LEAST_LEAF = 24, 4
# Each booster learns two thirds of the rows. More folds gain less than they cost.
_N_FOLDS = 3
# A node reads every column, and a forest's only their root. So wide data is screened.
_MAX_COLUMNS = 128
# With fewer rows for each bin, scanning the bins would cost more than filling them.
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 64, 16, 255
# A cut lies this far between two values: not midway, where a new value often is.
_CUT = 0.4876543

# A tree's splits, its leaves' values, and each column's gain.
_Round = tuple[Array, Floats, Floats]


def fit_boosting(
    table: Table,
    min_split: int,
    min_leaf: int,
    max_depth: int,
    rng: np.random.Generator,
) -> Family:
    """Return one voter, the mean of a booster for each inner fold."""
    n_folds = min(_N_FOLDS, table.n_units)
    folds = table.inner_folds(n_folds, rng)
    screened = [_screen(table, folds != fold) for fold in range(n_folds)]
    columns = np.unique(np.concatenate(screened))
    codes, cuts = _bin_columns(table, columns)
    limits = max_depth, min_split, max(min_leaf, _LEAST_LEAF)
    held_out = np.empty((table.rows.size, table.n_classes))
    intercept, gains = np.zeros(table.n_classes), np.zeros(columns.size)
    trees, values, n_leaves = [], [], 0
    read = [np.searchsorted(columns, own) for own in screened]
    tasks = [
        (codes[read[fold]], table.labels, table.weights, folds == fold, stream)
        for fold, stream in enumerate(rng.spawn(n_folds))
    ]
    boost = partial(_boost, table.n_classes, limits)
    boosters = run_tasks(boost, tasks, n_jobs=table.trainer.n_jobs, label="Boosters")
    for fold, (start, rounds, shares) in enumerate(boosters):
        places, held_out[folds == fold] = read[fold], shares
        intercept += start / n_folds
        for splits, leaf_values, tree_gains in rounds:
            trees.append(_as_nodes(splits, places, cuts, n_leaves))
            values.append(leaf_values / n_folds)
            n_leaves += len(leaf_values)
            gains[places] += tree_gains
    voter = BoostedTrees(
        *table.header(columns),
        gains,
        intercept,
        np.concatenate(trees),
        np.cumsum([0, *map(len, trees)]),
        np.concatenate(values),
    )
    return Family(voter, held_out)


def _screen(table: Table, is_training: Array) -> Indices:
    """Return the columns most correlated with the classes on the training rows."""
    if table.features.size <= _MAX_COLUMNS:
        return table.features
    X, targets = table.design[1], table.targets()
    targets = (targets - targets[is_training].mean(axis=0)) * is_training[:, None]
    targets *= table.weights[:, None]
    strengths = np.sum((X.T @ targets) ** 2, axis=1) / (variances(X) + 1e-12)
    # In single precision, so that rounding does not decide between equal columns.
    best = np.argsort(-strengths.astype(np.float32), kind="stable")[:_MAX_COLUMNS]
    return table.features[np.sort(best)]


def _bin_columns(table: Table, columns: Indices) -> tuple[Array, Floats]:
    """Return how many cuts each value exceeds, and the cuts. NaN exceeds none."""
    n_bins = min(max(table.rows.size // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    knots = table.quantiles(columns, n_bins)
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
    n_classes: int,
    limits: tuple[int, int, int],
    codes: Array,
    labels: Indices,
    weights: Floats,
    is_held: Array,
    rng: np.random.Generator,
) -> tuple[Floats, list[_Round], Floats]:
    """Return the first scores, the best rounds, and their held-out probabilities."""
    order = np.argsort(is_held, kind="stable")
    codes, labels, weights = codes.take(order, axis=1), labels[order], weights[order]
    n_training = int(np.count_nonzero(~is_held))
    start = np.bincount(labels[:n_training], weights[:n_training], n_classes) + 0.5
    start /= start.sum()
    shares = np.tile(start, (labels.size, 1))
    counts = [np.bincount(column[:n_training]) for column in codes]
    offsets = np.cumsum([0, *map(len, counts)])
    commonest = np.array([count.argmax() for count in counts])
    starts = np.zeros(n_training + 1, np.intp)
    entries = list_entries(codes, offsets, commonest, starts)
    bins = codes, offsets, commonest, entries, starts
    histograms = np.empty((_MAX_LEAVES, offsets[-1], 3))
    leaves, rounds = np.empty(labels.size, np.uint32), list[_Round]()
    lowest, n_kept, held_out = math.inf, 0, shares[n_training:]
    while len(rounds) < min(_MAX_ROUNDS, n_kept + _PATIENCE):
        sides = (rng.permutation(n_classes) % 2).astype(np.float64)
        gains = np.zeros(len(codes))
        splits = grow_leaves(
            bins, labels, weights, shares, sides, limits, histograms, leaves, gains
        )
        values = np.zeros(((len(splits) + 1) // 2, n_classes))
        loss = add_tree(leaves, labels, weights, n_training, shares, values)
        rounds.append((splits, values, gains))
        if loss < lowest * (1 - 1e-3) - 0.01:  # a smaller gain is not worth the time
            lowest, n_kept, held_out = loss, len(rounds), shares[n_training:].copy()
    return np.log(start), rounds[:n_kept], held_out


def _as_nodes(splits: Array, places: Indices, cuts: Floats, first_leaf: int) -> Array:
    """Rewrite a tree on codes as one on values."""
    feature, code, left = splits.T
    nodes, column = np.zeros(len(splits), NODE), places[feature * (left > 0)]
    nodes["threshold"], nodes["left"] = cuts[column, code], left
    nodes["feature"] = np.where(left > 0, 2 * column, first_leaf + feature)
    return nodes
