"""The default vote: a voter of each family, and their calibrated mixture."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.calibration import fit_softmax, softmax_rows
from skpacbayes._utils.class_weights import class_weights
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Floats
from skpacbayes.vote._bagging import LARGEST_BAG, Recipe, count_ballots
from skpacbayes.vote._boosting import fit_boosting
from skpacbayes.vote._ridge import fit_kernel, fit_linear
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.tree import RandomTreeClassifier
from skpacbayes.vote.voters import Forest

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")
USUAL_FAMILIES = ("forest", "boosting", "linear", "kernel")

# Cuts for each feature, and the share of the rows in a bag. Few cuts suit smooth
# boundaries, and many suit noisy labels and idle columns.
_FORESTS = {"forest": (16, 0.7), "extra_trees": (2, 0.85)}
# A lighter family changes almost no prediction, and is not worth its time in predict.
_LEAST_WEIGHT = 0.04
# Shared among the classes, so that no probability is 0.
_FLOOR = 1e-3
# Likewise: a class that a few dozen trees ignore is still possible.
_FOREST_FLOOR = 0.06


class FamilySettings(NamedTuple):
    """The parameters of the vote that shape its families."""

    names: Collection[str]
    n_trees: int
    tree_parameters: dict[str, Any]
    bag_fraction: float | None


def fit_mixture(
    table: Table, settings: FamilySettings, lam: float | None, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the attributes of a vote that has read only the table's rows."""
    trainer, labels = table.trainer, table.labels
    families = _fit_families(table, settings, rng)
    held_out = np.array([family.held_out for family in families.values()])
    weights, lam = gibbs_weights(held_out, table, lam, rng)
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    weights = weights[kept] / weights[kept].sum()
    scores = _log_mixture(held_out[kept], weights)
    power = fit_softmax(scores, labels, 1.0, shifts=False, weights=table.weights)[0]
    by_class = class_weights(trainer.class_weight, trainer.classes, labels)
    if trainer.class_weight == "balanced":
        # Floors overstate a very rare class, whose weight would then win it every row.
        expected = table.weights @ softmax_rows(power * scores)
        counts = table.weights @ table.targets()
        by_class /= np.maximum(expected / np.maximum(counts, 1), 1)
    names = tuple(list(families)[k] for k in kept)
    return {
        "families_": names,
        "estimators_": [families[name].voter for name in names],
        "weights_": weights,
        "lam_": lam,
        "_power_": power,
        "_class_weights_": by_class,
    }


def guess_probabilities(
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> Floats:
    """Return the held-out probabilities of the vote's two cheapest families."""
    cheap = settings._replace(names={"forest"} | ({"linear"} & {*settings.names}))
    families = _fit_families(table, cheap, rng).values()
    held_out = np.array([family.held_out for family in families])
    return np.tensordot(gibbs_weights(held_out, table, None, rng)[0], held_out, 1)


def mix(
    shares: Iterable[Floats], weights: Floats, power: float, by_class: Floats
) -> Floats:
    """Return the vote's probabilities: the voters' mean, calibrated and reweighted."""
    with np.errstate(divide="ignore"):
        return softmax_rows(power * _log_mixture(shares, weights) + np.log(by_class))


def _log_mixture(shares: Iterable[Floats], weights: Floats) -> Floats:
    mean: Any = sum(w * share for w, share in zip(weights, shares, strict=True))
    return np.log(mean + _FLOOR / mean.shape[1])


def _fit_families(
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> dict[str, Family]:
    """Fit those that can learn from the table; failing all, a forest."""
    verbose, plain = table.trainer.verbose, replace(table.trainer, class_weight=None)
    table = Table(replace(plain, verbose=False), table.rows)
    streams = dict(zip(FAMILIES, rng.spawn(len(FAMILIES)), strict=True))
    can_learn = table.features.size and table.n_units > 1 and np.ptp(table.labels)
    wanted = [name for name in FAMILIES if can_learn and name in settings.names]
    found: dict[str, Family] = {}
    for name in progress(wanted, "Families", verbose):
        family, stream = None, streams[name]
        if name in _FORESTS:
            family = _fit_forest(table, name, settings, stream)
        elif name == "boosting":
            tree = RandomTreeClassifier(**settings.tree_parameters)
            limits = tree._limits(table.rows.size, table.features.size)
            family = fit_boosting(table, *limits[2:], stream)
        elif name == "linear":
            family = fit_linear(table, stream)
        elif name == "kernel":
            family = fit_kernel(table, _hardness(table, found.values()), stream)
        if family is not None:
            found[name] = family
    return found or {"forest": _fit_forest(table, "forest", settings, rng)}


def _fit_forest(
    table: Table, name: str, settings: FamilySettings, rng: np.random.Generator
) -> Family:
    """Grow the trees, and calibrate their shares of the votes out of bag.

    Raw shares are too timid, and would lose their weight to sharper but worse families.
    """
    (n_cuts, bag), n_forests = (
        _FORESTS[name],
        len({name, *settings.names} & {*_FORESTS}),
    )
    tree = RandomTreeClassifier(n_cuts, **settings.tree_parameters)
    templates = [tree] * math.ceil(settings.n_trees / n_forests)
    recipe = Recipe(templates, min(settings.bag_fraction or bag, LARGEST_BAG))
    trees, votes = table.trainer.fit(recipe, table.rows, table.rows, rng, "Trees")
    counts = count_ballots(votes, table.n_classes)
    # A row that is in every bag gets the frequencies of the classes.
    counts[~counts.any(axis=1)] = table.weights @ table.targets()
    floor = _FOREST_FLOOR / table.n_classes
    scores = np.log(counts / counts.sum(axis=1, keepdims=True) + floor)
    power, shifts = fit_softmax(
        scores, table.labels, 1.0, shifts=False, weights=table.weights
    )
    gains: Any = sum(tree.feature_importances_[table.features] for tree in trees)
    voter = Forest(*table.header(table.features), gains, shifts, trees, power, floor)
    return Family(voter, softmax_rows(power * scores))


def _hardness(table: Table, families: Iterable[Family]) -> Floats:
    """Return how much the best of the families so far doubts each row's class."""
    own = np.arange(table.rows.size), table.labels
    doubts = [1 - family.held_out[own] for family in families]
    return min(doubts, key=np.sum, default=np.ones(table.rows.size))
