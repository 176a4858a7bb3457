"""A bound on the vote's own error, on a fold that its voters never saw."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skpacbayes._typing import Array
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import Split, best_of_folds
from skpacbayes.estimators._vote._voters import (
    Batch,
    Recipe,
    Trainer,
    Weighting,
    certify_random_voter,
    vote_errors,
)
from skpacbayes.estimators._vote._weights import Weigher


def fit_direct(
    trainer: Trainer,
    recipes: Sequence[Recipe],
    folds: Sequence[Split],
    pilot_share: float,
    lam: float | str,
    delta: float,
    rng: np.random.Generator,
) -> tuple[list[Any], Weighting, Evidence]:
    """Fit the voters without the best fold; weigh and certify them on it."""
    pick, voters, votes = _fit_best_fold(trainer, recipes, folds, pilot_share, rng)

    def certify(fold: Split, stream: np.random.Generator) -> tuple[Weighting, Evidence]:
        labels = trainer.labels[fold.counted]
        weigher = Weigher(votes, labels, len(trainer.classes), delta, trainer.verbose)
        weighting, certificate, errors = (
            weigher.lowest_bound(stream)
            if isinstance(lam, str)
            else weigher.at_temperature(float(lam), stream)
        )
        risks = np.mean(votes != labels, axis=1)
        gibbs = certify_random_voter(risks, weighting.weights, labels.size, delta)
        return weighting, Evidence(certificate, fold.counted, errors, gibbs)

    return voters, *best_of_folds(certify, folds, rng, pick=pick)


def _fit_best_fold(
    trainer: Trainer,
    recipes: Sequence[Recipe],
    folds: Sequence[Split],
    pilot_share: float,
    rng: np.random.Generator,
) -> tuple[int, list[Any], Array]:
    """Pick a fold by its first voters; return its index, all its voters and votes.

    Every fold's voters are fixed by its own rows and streams, whether or not they are
    ever fitted. So the first ones can be kept, and the pilot passes on only an index.
    """
    plans = [
        trainer.plan(recipes[k % len(recipes)], *folds[k], stream)
        for k, stream in enumerate(rng.spawn(len(folds)))
    ]
    size = math.ceil(pilot_share * len(plans[0]))
    done = trainer.run(_fit, [b for plan in plans for b in plan[:size]], "Folds")
    pilots = [done[k * size : (k + 1) * size] for k in range(len(folds))]
    risks = []
    for pilot, fold in zip(pilots, folds, strict=True):
        votes = np.vstack([votes for _, votes in pilot])
        labels, n_classes = trainer.labels[fold.counted], len(trainer.classes)
        errors = vote_errors(votes, np.ones(len(votes)), labels, n_classes)
        risks.append((errors.sum() + 1) / errors.size)  # a larger fold wins a tie
    pick = int(np.argmin(risks))
    results = pilots[pick]
    if rest := plans[pick][size:]:
        results += trainer.run(_fit, rest, "Voters")
    voters = [voter for batch, _ in results for voter in batch]
    return pick, voters, np.vstack([votes for _, votes in results])


def _fit(trainer: Trainer, batch: Batch) -> tuple[list[Any], Array]:
    voters, _, votes = trainer.fit(batch)
    return voters, votes
