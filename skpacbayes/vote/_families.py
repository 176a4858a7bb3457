"""The default vote: families, weighted by a Gibbs posterior on the training rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.calibration import fit_softmax, softmax_rows
from skpacbayes._utils.class_weights import class_weights
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.bounds import binomial_tail_bound
from skpacbayes.certificate.sample import Split
from skpacbayes.vote._bagging import Recipe, Trainer
from skpacbayes.vote._boosting import fit_boosting
from skpacbayes.vote._forests import fit_forest
from skpacbayes.vote._ridge import fit_kernel, fit_linear
from skpacbayes.vote._stacking import brier_form, posterior_mean
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.tree import RandomTreeClassifier
from skpacbayes.vote.voters import ScoringVoter

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")

# Cuts for each feature, the share of the rows in a bag, and the part of the trees. Few
# cuts suit smooth boundaries, and many suit noisy labels and idle columns.
_FORESTS = {"forest": (16, 0.7, 2), "extra_trees": (2, 0.85, 3)}
# Larger bags leave a row too few trees to judge the forest by.
_LARGEST_BAG = 0.9
# A lighter family changes almost no prediction, and is not worth its time in predict.
_LEAST_WEIGHT = 0.04
# Shared among the classes, so that no probability is 0.
_FLOOR = 1e-3
# How much of a fold's luck, as held-out predictions show it, a refitted vote meets too.
_PERSISTENCE = 0.8
# A second fold doubles the time, so it must promise to take this share off the bound.
_LEAST_GAIN = 0.04


class FamilySettings(NamedTuple):
    """The parameters of the vote that shape its training."""

    families: Collection[str]
    n_trees: int
    tree_parameters: Mapping[str, Any]
    bag_fraction: float | None
    lam: float | None


class FittedVote(NamedTuple):
    """A vote, and whether it errs on each row when that is held out from training."""

    names: tuple[str, ...]
    voters: list[ScoringVoter]
    weights: Floats
    lam: float
    power: float
    class_weights: Floats
    is_wrong: Array


def fit_promising_folds(
    trainer: Trainer,
    settings: FamilySettings,
    folds: Sequence[Split],
    levels: Sequence[float],
    rng: np.random.Generator,
) -> Iterator[tuple[int, FittedVote, Floats]]:
    """Yield a fold's index, its vote, and the voters' probabilities on its own rows.

    The first fold is always fitted. Its held-out errors tell which other fold is the
    easiest, and that is fitted too if its bound promises to be lower. Each vote is
    fixed by its own training rows and stream: only an index passes between them.
    """
    streams = rng.spawn(len(folds))

    def fit(k: int) -> tuple[int, FittedVote, Floats]:
        mixture = fit_mixture(trainer, np.sort(folds[k].prior), settings, streams[k])
        X = trainer.X[folds[k].counted]
        return k, mixture, np.array([voter._shares(X) for voter in mixture.voters])

    _, first, shares = fit(0)
    yield 0, first, shares
    is_wrong, counted = first.is_wrong.copy(), folds[0].counted
    mixed = mix(shares, first.weights, first.power, first.class_weights)
    is_wrong[counted] = mixed.argmax(axis=1) != trainer.labels[counted]
    sizes = np.array([fold.counted.size for fold in folds])
    rates = np.array([is_wrong[fold.counted].mean() for fold in folds])
    rates[1:] = rates.mean() + _PERSISTENCE * (rates[1:] - rates[1:].mean())
    n_errors = np.clip(np.round(rates * sizes), 0, sizes)
    bounds = binomial_tail_bound(n_errors, sizes, np.array(levels))
    if bounds.min() < (1 - _LEAST_GAIN) * bounds[0]:
        yield fit(int(bounds.argmin()))


def fit_mixture(
    trainer: Trainer, rows: Array, settings: FamilySettings, rng: np.random.Generator
) -> FittedVote:
    """Fit the families and their weights on some sorted rows, and read no others."""
    table = Table(replace(trainer, class_weight=None, verbose=False), rows)
    family_rng, chain_rng = rng.spawn(2)
    families = _fit_families(table, settings, family_rng, trainer.verbose)
    held_out = np.array([family.held_out for family in families.values()])
    form, lam = brier_form(held_out, table.labels), settings.lam
    if lam is None:  # Bayes' rule, were the residuals Gaussian and as small as the best
        lam = table.n_units / (2 * (form.diagonal().min() + 1 / table.n_units))
    weights = posterior_mean(form, lam, chain_rng)
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    weights, held_out = weights[kept] / weights[kept].sum(), held_out[kept]
    scores = _log_mixture(held_out, weights)
    power = fit_softmax(scores, table.labels, 1.0, shifts=False)[0]
    by_class = class_weights(trainer.class_weight, trainer.classes, table.labels)
    if trainer.class_weight == "balanced":
        # Floors overstate a very rare class, whose weight would then win it every row.
        expected = softmax_rows(power * scores).sum(axis=0)
        counts = np.bincount(table.labels, minlength=table.n_classes)
        by_class /= np.maximum(expected / np.maximum(counts, 1), 1)
    is_wrong = np.zeros(trainer.labels.size, bool)
    is_wrong[rows] = mix(held_out, weights, power, by_class).argmax(1) != table.labels
    names = tuple(list(families)[k] for k in kept)
    voters = [families[name].voter for name in names]
    return FittedVote(names, voters, weights, float(lam), power, by_class, is_wrong)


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
    table: Table,
    settings: FamilySettings,
    rng: np.random.Generator,
    verbose: bool | int,
) -> dict[str, Family]:
    """Fit those that can learn from the table; failing all, a forest."""
    streams = dict(zip(FAMILIES, rng.spawn(len(FAMILIES)), strict=True))
    can_learn = table.features.size and table.n_units > 1 and np.ptp(table.labels)
    recipes, found = _recipes(settings), dict[str, Family]()
    tree = RandomTreeClassifier(**settings.tree_parameters)
    wanted = [name for name in FAMILIES if can_learn and name in settings.families]
    for name in progress(wanted, "Families", verbose):
        family, stream = None, streams[name]
        if name in recipes:
            family = fit_forest(table, recipes[name], stream)
        elif name == "boosting":
            limits = tree._limits(table.rows.size, table.features.size)
            family = fit_boosting(table, *limits[2:], stream)
        elif name == "linear":
            family = fit_linear(table, stream)
        elif name == "kernel":
            family = fit_kernel(table, _hardness(table, found.values()), stream)
        if family is not None:
            found[name] = family
    if found:
        return found
    recipe = _recipes(settings._replace(families=["forest"]))["forest"]
    return {"forest": fit_forest(table, recipe, streams["forest"])}


def _recipes(settings: FamilySettings) -> dict[str, Recipe]:
    """Share the trees among the forests. One that gets none is left out."""
    forests = {
        name: kind for name, kind in _FORESTS.items() if name in settings.families
    }
    recipes, n_trees = {}, settings.n_trees
    n_parts = sum(part for *_, part in forests.values())
    for name, (n_cuts, bag, part) in forests.items():
        size = n_trees * part // n_parts
        n_trees, n_parts = n_trees - size, n_parts - part
        tree = RandomTreeClassifier(n_cuts, **settings.tree_parameters)
        if size:
            bag = min(settings.bag_fraction or bag, _LARGEST_BAG)
            recipes[name] = Recipe([tree] * size, bag)
    return recipes


def _hardness(table: Table, families: Iterable[Family]) -> Floats:
    """Return how much the best of the families so far doubts each row's class."""
    own = np.arange(table.rows.size), table.labels
    doubts = [1 - family.held_out[own] for family in families]
    return min(doubts, key=np.sum, default=np.ones(table.rows.size))
