"""The voters of the best fold, and weights chosen on the rows that they never saw."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate.objective import Objective
from skpacbayes.certificate.sample import Split
from skpacbayes.certificate.theorems import THEOREMS
from skpacbayes.gibbs._smc import Draws, SmcSettings, run_smc
from skpacbayes.vote._bagging import Batch, Recipe, Trainer, tally
from skpacbayes.vote._simplex import SimplexModel
from skpacbayes.vote._tree_kernels import add_votes

# The bound of one fixed model that, unlike the binomial tail, is quick for many.
_CHERNOFF: Any = THEOREMS["chernoff"]
# In practice sampled weights cost more nats than this.
_LEAST_SAMPLING_COST = 8.0
# Beyond this, one error outweighs most differences in the prior.
_MAX_LAM_PER_ROW = 4.0


def fit_best_fold(
    trainer: Trainer,
    recipe: Recipe,
    folds: Sequence[Split],
    pilot_share: float,
    rng: np.random.Generator,
) -> tuple[int, list[Any], Array]:
    """Pick a fold by its first voters; return its index, all its voters and votes.

    Every fold's voters are fixed by its own rows and streams, whether or not they are
    ever fitted. So the first ones can be kept, and the pilot passes on only an index.
    """
    plans = [
        trainer.plan(recipe, folds[k].prior, folds[k].counted, stream)
        for k, stream in enumerate(rng.spawn(len(folds)))
    ]
    size = math.ceil(pilot_share * len(plans[0]))
    done = trainer.run(_fit, [b for plan in plans for b in plan[:size]], "Folds")
    pilots = [done[k * size : (k + 1) * size] for k in range(len(folds))]
    risks = []
    for pilot, fold in zip(pilots, folds, strict=True):
        votes = np.vstack([votes for _, votes in pilot])
        counted = CountedVotes(
            votes, trainer.labels[fold.counted], len(trainer.classes)
        )
        errors = counted.predict(np.ones(len(votes))) != counted.labels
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


class CountedVotes(NamedTuple):
    """The votes on the rows that count, of shape (n_voters, n_rows)."""

    votes: Array
    labels: Array
    n_classes: int

    def predict(self, weights: Floats) -> Indices:
        """Return the vote's classes, by the very arithmetic of ``predict``."""
        used = weights > 0
        return tally(self.votes[used], weights[used], self.n_classes).argmax(axis=1)

    def best_committee(self, level: float) -> tuple[Array, float, float]:
        """Mark the members; give their code length, and any committee's lowest risk.

        Voters join in the order of their own errors.
        """
        n_voters, n_rows = self.votes.shape
        order = np.argsort((self.votes != self.labels).sum(axis=1), kind="stable")
        tallies, risks = np.zeros((n_rows, self.n_classes)), np.empty(n_voters)
        for size, voter in enumerate(order):
            add_votes(tallies, self.votes[voter], 1.0)
            n_errors = np.count_nonzero(tallies.argmax(axis=1) != self.labels)
            risks[size] = n_errors / n_rows
        lengths = committee_code_lengths(n_voters)
        last = np.argmin(_CHERNOFF.bound(risks, lengths, n_rows, level))
        return np.argsort(order) <= last, float(lengths[last]), float(risks.min())

    def optimistic_bound(self, risk: float, objective: Objective) -> float:
        """Return a bound that sampled weights of this risk will not beat."""
        return _CHERNOFF.bound(risk, _LEAST_SAMPLING_COST, objective.n, objective.level)

    def sample_weights(
        self, objective: Objective, rng: np.random.Generator, verbose: bool | int
    ) -> Draws:
        """Sample the Gibbs posterior of the weights, as whole numbers of ballots."""
        model = SimplexModel(self.votes, self.labels, self.n_classes)
        # One draw is kept, and its mass falls with the number of particles. So effort
        # goes into moves instead: enough to try each voter about twice.
        settings = SmcSettings(
            n_particles=16,
            n_pilot_particles=16,
            n_moves=min(20 + 2 * len(self.votes), 500),
            max_steps=100,
            max_lam_per_row=_MAX_LAM_PER_ROW,
        )
        return run_smc(model, rng, objective, settings, verbose=verbose)


def committee_code_lengths(n_voters: int) -> Floats:
    """Return minus the log prior mass of one committee of each size from 1."""
    sizes = np.arange(1, n_voters + 1)
    log_counts = np.cumsum(np.log((n_voters + 1 - sizes) / sizes))
    return log_counts + np.log(sizes * (sizes + 1.0))
