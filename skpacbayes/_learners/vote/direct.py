"""The voters of the best fold, with their votes on the rows that they never saw."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skpacbayes._learners.vote.voters import Batch, Recipe, Trainer, tally
from skpacbayes._utils.typing import Array
from skpacbayes.certificate.candidate import Split


def fit_best_fold(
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
        errors = tally(votes, np.ones(len(votes)), n_classes).argmax(axis=1) != labels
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
