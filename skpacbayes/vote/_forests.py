"""The families of random trees, whose held-out estimates come from outside the bags."""

from copy import copy

import numpy as np

from skpacbayes._utils.parallel import run_tasks
from skpacbayes.vote._bagging import Recipe, count_ballots
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.tree import RandomTreeClassifier, prediction_blocks
from skpacbayes.vote.voters import AveragedTrees, Forest

# Shared among the classes: one that a few dozen trees ignore is still possible.
_FLOOR = 0.06


def fit_forest(table: Table, recipe: Recipe, rng: np.random.Generator) -> Family:
    """Grow the trees, and calibrate their shares of the votes.

    Raw shares are too timid, and would lose their weight to sharper but worse families.
    """
    trees, votes = table.trainer.fit(recipe, table.rows, table.rows, rng, "Trees")
    counts = count_ballots(votes, table.n_classes)
    # A row that is in every bag gets the frequencies of the classes.
    counts[~counts.any(axis=1)] = table.weights @ table.targets()
    floor = _FLOOR / table.n_classes
    scores = np.log(counts / counts.sum(axis=1, keepdims=True) + floor)
    power, shifts, held_out = table.calibrate(scores, 1.0, False)
    gains = np.sum([tree.feature_importances_[table.features] for tree in trees], 0)
    voter = Forest(*table.header(table.features), gains, shifts, trees, power, floor)
    return Family(voter, held_out)


def average_trees(table: Table, recipe: Recipe, rng: np.random.Generator) -> Family:
    """Grow trees whose nodes part the rows above their mean from those below it."""
    trainer, n_trees = table.trainer, len(recipe.templates)
    targets = np.zeros(trainer.labels.size)
    targets[table.rows] = table.targets()[:, 0]

    def grow(template: RandomTreeClassifier, rng: np.random.Generator) -> tuple:
        bag = trainer.draw_bag(table.rows, recipe.bag_fraction, rng)
        bag = trainer.thin(bag, trainer.weights[bag], rng)
        assert trainer.columns is not None
        sides = np.arange(2), np.empty(targets.size, np.uint32)
        tree = copy(template)._grow(trainer.columns, *sides, bag, rng, targets)
        is_leaf = tree.nodes_["left"] == 0
        tree.nodes_["feature"][is_leaf] = np.arange(np.count_nonzero(is_leaf))
        return tree, tree.nodes_["threshold"][is_leaf], np.isin(table.rows, bag)

    tasks = list(zip(recipe.templates, rng.spawn(n_trees), strict=True))
    grown = run_tasks(grow, tasks, n_jobs=trainer.n_jobs, label="Trees")
    trees, values, in_bags = zip(*grown, strict=True)
    blocks = prediction_blocks(trainer.X[table.rows])
    sizes = np.cumsum([0, *map(len, values)])
    leaves = np.hstack([[tree._vote(block) for tree in trees] for block in blocks])
    means, is_outside = np.concatenate(values)[:, None], ~np.array(in_bags)
    totals = np.sum(means[leaves + sizes[:-1, None], 0], axis=0, where=is_outside)
    scores = totals / np.maximum(is_outside.sum(axis=0), 1)
    nodes = np.concatenate([tree.nodes_ for tree in trees])
    is_split, features = nodes["left"] > 0, nodes["feature"]
    columns, places = np.unique(features[is_split] // 2, return_inverse=True)
    features[is_split] = 2 * places + features[is_split] % 2
    features[~is_split] = np.arange(len(means))
    gains = np.sum([tree.feature_importances_[columns] for tree in trees], axis=0)
    starts = np.cumsum([0, *(tree.nodes_.size for tree in trees)])
    factor, shift, held_out = table.calibrate(scores[:, None], 1.0, False)
    means *= factor / n_trees
    voter = AveragedTrees(*table.header(columns), gains, shift, nodes, starts, means)
    return Family(voter, held_out)
