"""A forest as a family, with its out-of-bag probabilities."""

from typing import Any

import numpy as np

from skpacbayes._utils.calibration import fit_softmax, softmax_rows
from skpacbayes._utils.typing import Array
from skpacbayes.vote._bagging import Batch, Recipe, Trainer, vote_on_rows
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.voters import Forest

# Shared among the classes: a class that a few dozen trees ignore is still possible.
_FLOOR = 0.06


def fit_forest(table: Table, recipe: Recipe, rng: np.random.Generator) -> Family:
    """Grow the trees, and calibrate their shares of the votes out of bag.

    Raw shares are too timid, and would lose their weight to sharper but worse families.
    """
    trainer, trees = table.trainer, []
    counts = np.zeros((table.rows.size, table.n_classes))
    batches = trainer.plan(recipe, table.rows, table.rows[:0], rng)
    for grown, ballots in trainer.run(_fit, batches, "Trees"):
        trees += grown
        for places, votes in ballots:
            counts[places, votes] += 1
    # A row that is in every bag gets the frequencies of the classes.
    counts[~counts.any(axis=1)] = np.bincount(table.labels, minlength=table.n_classes)
    floor = _FLOOR / table.n_classes
    scores = np.log(counts / counts.sum(axis=1, keepdims=True) + floor)
    power, shifts = fit_softmax(scores, table.labels, 1.0, shifts=False)
    gains: Any = sum(tree.feature_importances_[table.features] for tree in trees)
    voter = Forest(*table.header(table.features), gains, shifts, trees, power, floor)
    return Family(voter, softmax_rows(power * scores))


def _fit(trainer: Trainer, batch: Batch) -> tuple[list[Any], list[tuple[Array, Array]]]:
    trees, bags = trainer.fit_on_bags(batch)
    ballots = []
    for tree, bag in zip(trees, bags, strict=True):
        is_outside = np.ones(trainer.labels.size, bool)
        is_outside[bag] = False
        places = np.flatnonzero(is_outside[batch.rows])
        ballots.append((places, vote_on_rows(trainer, [tree], batch.rows[places])[0]))
    return trees, ballots
