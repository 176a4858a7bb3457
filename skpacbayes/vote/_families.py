"""The default vote: a voter of each family, and their mixture."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.calibration import softmax_rows
from skpacbayes._utils.class_weights import class_weights
from skpacbayes._utils.constraints import Rule, one_of
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Floats
from skpacbayes.vote._bagging import LARGEST_BAG, Recipe
from skpacbayes.vote._boosting import fit_boosting
from skpacbayes.vote._forests import average_trees, fit_forest
from skpacbayes.vote._ridge import fit_kernel, fit_linear
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.tree import RandomTreeClassifier

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")
USUAL_FAMILIES = ("forest", "boosting", "linear", "kernel")

# Cuts for each feature, and the share of the rows in a bag. Few cuts suit smooth
# boundaries, and many suit noisy labels and idle columns.
_FORESTS = {"forest": (16, 0.7), "extra_trees": (2, 0.8)}
# A lighter family changes almost no prediction, and is not worth its time in predict.
LEAST_WEIGHT = 0.04
# Shared among the classes, so that no probability is 0.
_FLOOR = 1e-3


def _are_families(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(map(one_of(*FAMILIES).accepts, value))
    return one_of("auto").accepts(value)


SOME_FAMILIES = Rule(f"'auto' or a list of some of {FAMILIES}", _are_families)


class FamilySettings(NamedTuple):
    """The parameters of the vote that shape its families."""

    names: Collection[str]
    n_trees: int
    tree_parameters: dict[str, Any]
    bag_fraction: float | None
    has_network: bool = False

    def limits(self, table: Table) -> tuple[int, int, int]:
        """Return the greatest depth, and the fewest rows to split and in a leaf."""
        found = RandomTreeClassifier(**self.tree_parameters)._limits(table.rows.size, 1)
        return found[4], found[2], found[3]


def weigh_families(
    table: Table,
    families: dict[str, Family],
    lam: float | None,
    rng: np.random.Generator,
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
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> Floats:
    """Return the held-out estimates of the two cheapest families."""
    cheap = settings._replace(names={"forest"} | ({"linear"} & {*settings.names}))
    families = fit_families(table.part(table.rows.size, rng), cheap, rng).values()
    held_out = np.array([family.held_out for family in families])
    return np.tensordot(gibbs_weights(held_out, table, None, rng)[0], held_out, 1)


def mix(
    shares: Iterable[Floats], weights: Floats, power: float, by_class: Floats
) -> Floats:
    """Return the vote's probabilities: the voters' mean, calibrated and reweighted."""
    mean: Any = sum(w * share for w, share in zip(weights, shares, strict=True))
    with np.errstate(divide="ignore"):
        return softmax_rows(power * _floored_log(mean) + np.log(by_class))


def _floored_log(shares: Floats) -> Floats:
    return np.log(shares + _FLOOR / shares.shape[1])


def fit_families(
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> dict[str, Family]:
    """Fit those that can learn from the table; failing all, a forest."""
    verbose, plain = table.trainer.verbose, replace(table.trainer, class_weight=None)
    table = replace(table, trainer=replace(plain, verbose=False))
    streams = dict(zip(FAMILIES, rng.spawn(len(FAMILIES)), strict=True))
    varies = np.ptp(table.trainer.labels[table.rows])
    can_learn = table.features.size and table.n_units > 1 and varies
    wanted = [name for name in FAMILIES if can_learn and name in settings.names]
    found: dict[str, Family] = {}
    for name in progress(wanted, "Families", verbose):
        family, stream = None, streams[name]
        if name in _FORESTS:
            family = _fit_forest(table, name, settings, stream)
        elif name == "boosting":
            family = fit_boosting(table, settings.limits(table), stream)
        elif name == "linear":
            family = fit_linear(table, stream)
        elif name == "kernel":
            family = fit_kernel(table, *_hints(table, found), stream)
        if family is not None:
            found[name] = family
    return found or {"forest": _fit_forest(table, "forest", settings, rng)}


def _fit_forest(
    table: Table, name: str, settings: FamilySettings, rng: np.random.Generator
) -> Family:
    (n_cuts, bag), n_forests = (
        _FORESTS[name],
        len({name, *settings.names} & {*_FORESTS}),
    )
    tree = RandomTreeClassifier(n_cuts, **settings.tree_parameters)
    templates = [tree] * math.ceil(settings.n_trees / n_forests)
    recipe = Recipe(templates, min(settings.bag_fraction or bag, LARGEST_BAG))
    return (fit_forest if table.has_classes else average_trees)(table, recipe, rng)


def _hints(table: Table, found: dict[str, Family]) -> tuple[Floats, Floats | None]:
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
