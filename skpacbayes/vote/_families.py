"""The default vote: a voter of each family, and their mixture."""

import math
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.calibration import softmax_rows
from skpacbayes._utils.class_weights import class_weights
from skpacbayes._utils.constraints import COUNT, Constraint, Rule, one_of
from skpacbayes._utils.parallel import one_blas_thread, progress, run_tasks
from skpacbayes._utils.typing import Floats
from skpacbayes.vote._bagging import LARGEST_BAG, Recipe, count_ballots
from skpacbayes.vote._boosting import as_sum, fit_boosting
from skpacbayes.vote._folds import FOLDS
from skpacbayes.vote._ridge import fit_kernel, fit_linear
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.tree import (
    RandomTreeClassifier,
    prediction_blocks,
    spread_importances,
)
from skpacbayes.vote.voters import AveragedTrees, Forest

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")
USUAL_FAMILIES = ("forest", "boosting", "linear", "kernel")

# Cuts for each feature, and the share of the rows in a bag. Few cuts suit smooth
# boundaries, and many suit noisy labels and idle columns.
_FORESTS = {"forest": (16, 0.7), "extra_trees": (2, 0.8)}
# A small forest that earns this much weight is grown again, so many times as large.
_GROWING_WEIGHT, _GROWTH = 0.2, 4
# A lighter family changes almost no prediction, and is not worth its time in predict.
LEAST_WEIGHT = 0.04
# Shared among the classes, so that no probability is 0.
_FLOOR = 1e-3
# Likewise in a forest: a class that a few dozen trees ignore is still possible.
_FOREST_FLOOR = 0.06

Families = dict[str, Family]


def _are_families(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(map(one_of(*FAMILIES).accepts, value))
    return one_of("auto").accepts(value)


_SOME_FAMILIES = Rule(f"'auto' or a list of some of {FAMILIES}", _are_families)
CONSTRAINTS: dict[str, Constraint] = {
    "families": _SOME_FAMILIES,
    "n_estimators": COUNT.or_one_of("auto"),
    "cv": FOLDS,
}


class FamilySettings(NamedTuple):
    """The parameters of the vote that shape its families."""

    names: Collection[str]
    n_trees: int
    tree_parameters: dict[str, Any]
    bag_fraction: float | None
    may_grow: bool = False
    has_network: bool = False

    def limits(self, table: Table) -> tuple[int, int, int]:
        """Return the greatest depth, and the fewest rows to split and in a leaf."""
        found = RandomTreeClassifier(**self.tree_parameters)._limits(table.rows.size, 1)
        return found[4], found[2], found[3]


def weigh_families(
    table: Table, families: Families, lam: float | None, rng: np.random.Generator
) -> tuple[dict[str, Any], Floats]:
    """Return the attributes of the families' mixture, and its held-out estimates."""
    held_out = np.array([family.held_out for family in families.values()])
    weights, lam = gibbs_weights(held_out, table, lam, rng)
    kept = np.flatnonzero(weights >= LEAST_WEIGHT)
    names = tuple(list(families)[k] for k in kept)
    weights = weights[kept] / weights[kept].sum()
    voters = [families[name].voter for name in names]
    model = {"families_": names, "estimators_": voters, "weights_": weights}
    return {**model, "lam_": lam}, np.tensordot(weights, held_out[kept], 1)


def calibrate_mixture(table: Table, held_out: Floats) -> dict[str, Any]:
    """Return the further attributes of a mixture of probabilities."""
    trainer, labels = table.trainer, table.labels
    power, _, shares = table.calibrate(_floored_log(held_out), 1.0, False)
    by_class = class_weights(trainer.class_weight, trainer.classes, labels)
    if trainer.class_weight == "balanced":
        # Floors overstate a very rare class, whose weight would then win it every row.
        expected = table.weights @ shares
        counts = table.weights @ table.targets()
        by_class /= np.maximum(expected / np.maximum(counts, 1), 1)
    return {"_power_": power, "_class_weights_": by_class}


def guess_targets(
    table: Table, settings: FamilySettings, bag: float, rng: np.random.Generator
) -> Floats:
    """Return the held-out estimates of the two cheapest families, at a small size."""
    names = {"forest"} | ({"linear"} & {*settings.names})
    size = math.ceil(settings.n_trees / 2)
    cheap = FamilySettings(names, size, settings.tree_parameters, bag)
    families = fit_families(table.part(table.rows.size, rng), cheap, rng)
    return weigh_families(table, families, None, rng)[1]


def mix(
    shares: Iterable[Floats], weights: Floats, power: float, by_class: Floats
) -> Floats:
    """Return the vote's probabilities: the voters' mean, calibrated and reweighted."""
    mean: Any = sum(w * share for w, share in zip(weights, shares, strict=True))
    with np.errstate(divide="ignore"):
        return softmax_rows(power * _floored_log(mean) + np.log(by_class))


def _floored_log(shares: Floats) -> Floats:
    return np.log(shares + _FLOOR / shares.shape[1])


@one_blas_thread()
def fit_families(
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> Families:
    """Fit those that can learn from a ``Table.part``; failing all, a forest."""
    verbose, plain = table.trainer.verbose, replace(table.trainer, class_weight=None)
    table = replace(table, trainer=replace(plain, verbose=False))
    streams = dict(zip(FAMILIES, rng.spawn(len(FAMILIES)), strict=True))
    varies = np.ptp(table.trainer.labels[table.rows])
    can_learn = table.features.size and table.n_units > 1 and varies
    wanted = [name for name in FAMILIES if can_learn and name in settings.names]
    found: Families = {}
    for name in progress(wanted, "Families", verbose):
        if name in _FORESTS:
            found[name] = _fit_forest(table, name, settings, streams[name])
        elif name == "boosting":
            found[name] = fit_boosting(table, settings.limits(table), streams[name])
        elif name == "linear":
            found[name] = fit_linear(table, streams[name])
        elif machine := fit_kernel(table, *_hints(table, found), streams[name]):
            found[name] = machine
    if settings.may_grow and found:
        more = settings._replace(n_trees=_GROWTH * settings.n_trees)
        model = weigh_families(table, found, None, rng)[0]
        for name, weight in zip(model["families_"], model["weights_"], strict=True):
            if name in _FORESTS and weight >= _GROWING_WEIGHT:
                found[name] = _fit_forest(table, name, more, streams[name])
    return found or {"forest": _fit_forest(table, "forest", settings, rng)}


def _fit_forest(
    table: Table, name: str, settings: FamilySettings, rng: np.random.Generator
) -> Family:
    n_cuts, bag = _FORESTS[name]
    n_forests = len({name, *settings.names} & {*_FORESTS})
    tree = RandomTreeClassifier(n_cuts, **settings.tree_parameters)
    templates = [tree] * math.ceil(settings.n_trees / n_forests)
    recipe = Recipe(templates, min(settings.bag_fraction or bag, LARGEST_BAG))
    return (_poll_trees if table.has_classes else _average_trees)(table, recipe, rng)


def _poll_trees(table: Table, recipe: Recipe, rng: np.random.Generator) -> Family:
    """Grow the trees, and calibrate their shares of the votes.

    Raw shares are too timid, and would lose their weight to sharper but worse families.
    """
    trees, votes = table.trainer.fit(recipe, table.rows, table.rows, rng, "Trees")
    counts = count_ballots(votes, table.n_classes)
    # A row that is in every bag gets the frequencies of the classes.
    counts[~counts.any(axis=1)] = table.weights @ table.targets()
    floor = _FOREST_FLOOR / table.n_classes
    scores = np.log(counts / counts.sum(axis=1, keepdims=True) + floor)
    power, shifts, held_out = table.calibrate(scores, 1.0, False)
    gains = _importances(trees)[table.features]
    voter = Forest(*table.header(table.features, gains, shifts), trees, power, floor)
    return Family(voter, held_out)


def _average_trees(table: Table, recipe: Recipe, rng: np.random.Generator) -> Family:
    """Grow trees whose nodes part the rows above their mean from those below it."""
    trainer, n_trees = table.trainer, len(recipe.templates)
    targets, blocks = table.targets()[:, 0], list(prediction_blocks(trainer.X))

    def grow(template: RandomTreeClassifier, rng: np.random.Generator) -> tuple:
        bag = trainer.draw_bag(table.rows, recipe.bag_fraction, rng)
        bag = trainer.thin(bag, trainer.weights[bag], rng)
        assert trainer.columns is not None
        sides = np.arange(2), np.empty(targets.size, np.uint32)
        tree = copy(template)._grow(trainer.columns, *sides, bag, rng, targets)
        is_leaf = tree.nodes_["left"] == 0
        tree.nodes_["feature"][is_leaf] = np.flatnonzero(is_leaf)
        found = tree.nodes_["threshold"][np.hstack([*map(tree._vote, blocks)])]
        found[bag] = np.nan
        return tree, found

    tasks = list(zip(recipe.templates, rng.spawn(n_trees), strict=True))
    grown = run_tasks(grow, tasks, n_jobs=trainer.n_jobs, label="Trees")
    trees, found = zip(*grown, strict=True)
    scores = np.nansum(found, 0) / np.maximum(np.isfinite(found).sum(axis=0), 1)
    factor, shift, held_out = table.calibrate(scores[:, None], 1.0, False)
    nodes = np.concatenate([tree.nodes_ for tree in trees])
    is_split, features = nodes["left"] > 0, nodes["feature"]
    columns, places = np.unique(features[is_split] // 2, return_inverse=True)
    features[is_split] = 2 * places + features[is_split] % 2
    means = factor / n_trees * nodes["threshold"][~is_split, None]
    header = table.header(columns, _importances(trees)[columns], shift)
    fields = as_sum(nodes, [tree.nodes_ for tree in trees], means)
    return Family(AveragedTrees(*header, *fields), held_out)


def _importances(trees: Iterable[RandomTreeClassifier]) -> Any:
    return sum(spread_importances(*t._gains_, t.n_features_in_) for t in trees)


def _hints(table: Table, found: Families) -> tuple[Floats, Floats | None]:
    """Return what the families so far tell the kernel of each row, and of each column.

    For classes, that is how much the best of them doubts the row's class. For a number,
    it is the column's importance to the booster.
    """
    ones = np.ones(table.rows.size)
    if table.has_classes:
        own = np.arange(table.rows.size), table.labels
        doubts = [1 - family.held_out[own] for family in found.values()]
        return min(doubts, key=np.sum, default=ones), None
    if "boosting" not in found:
        return ones, None
    return ones, found["boosting"].voter.feature_importances_[table.features]
