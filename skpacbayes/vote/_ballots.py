"""Voters that give their whole weight to one class, and their held-out votes."""

from dataclasses import replace
from typing import Any

import numpy as np

from skpacbayes._utils.class_weights import row_weights
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.vote._bagging import LARGEST_BAG, Recipe, Trainer, count_ballots
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Table

# The weights read at most this many held-out probabilities: 64 MB.
_MAX_CELLS = 2**24
_N_INNER_FOLDS = 3


def guess_shares(trainer: Trainer, recipe: Recipe, rng: np.random.Generator) -> Floats:
    """Return each row's shares of the votes of those whose bags left it out."""
    rows = np.arange(trainer.labels.size)
    votes = trainer.fit(recipe, rows, rows, rng, "Folds")[1]
    counts = count_ballots(votes, len(trainer.classes))
    return counts / (counts.sum(axis=1, keepdims=True) + 1)


def fit_weighted_voters(
    table: Table, recipe: Recipe, lam: float | None, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the attributes of a vote that has read only the table's rows."""
    trainer, n_voters = table.trainer, len(recipe.templates)
    n_judged = 1 + _MAX_CELLS // (n_voters * table.n_classes)
    judged = Table(trainer, np.sort(rng.permutation(table.rows)[:n_judged]))
    voters, votes = trainer.fit(recipe, table.rows, judged.rows, rng, "Voters")
    if recipe.bag_fraction > LARGEST_BAG and min(n_voters, table.n_units) > 1:
        folds = table.inner_folds(_N_INNER_FOLDS, rng)
        for fold in range(_N_INNER_FOLDS):
            is_held = np.isin(judged.rows, table.rows[folds == fold])
            parts = table.rows[folds != fold], judged.rows[is_held]
            votes[:, is_held] = trainer.fit(recipe, *parts, rng, "Weights")[1]
    # Plain errors would undo the weights of the classes.
    weights = np.zeros(trainer.labels.size)
    weights[judged.rows] = row_weights(
        trainer.class_weight, trainer.classes, judged.labels, judged.weights
    )
    judged = Table(replace(trainer, weights=weights), judged.rows)
    found, lam = gibbs_weights(_as_probabilities(votes, judged), judged, lam, rng)
    return {"estimators_": voters, "weights_": found, "lam_": lam}


def _as_probabilities(votes: Array, table: Table) -> Array:
    """Fill in for the rows in a voter's bag, so that a mixture of voters is unbiased.

    There it votes as the others do on average, and elsewhere its departure from them is
    scaled up. The noise that this adds draws the weights towards equal.
    """
    counts = count_ballots(votes, table.n_classes)
    n_votes = counts.sum(axis=1, keepdims=True)
    mean = np.where(n_votes > 0, counts / np.maximum(n_votes, 1), table.targets())
    is_outside = votes < table.n_classes
    scales = is_outside / is_outside.mean(axis=1, keepdims=True).clip(min=1e-9)
    shares = np.subtract(
        votes[..., None] == np.arange(table.n_classes), mean, dtype="f4"
    )
    shares *= scales[..., None]
    shares += mean
    return shares
