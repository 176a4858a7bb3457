"""Weights for a vote, chosen on the rows that count: committees, and sampled ones."""

from typing import NamedTuple

import numpy as np

from skpacbayes import bounds
from skpacbayes._learners.vote.simplex import SimplexModel
from skpacbayes._learners.vote.voters import add_votes, tally
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._smc import Draws, Settings, run_smc

# In practice sampled weights cost more nats than this.
_LEAST_SAMPLING_COST = 8.0
# Beyond this, one error outweighs most differences in the prior.
_LARGEST_LAM_PER_ROW = 4.0


class CountedVotes(NamedTuple):
    """The votes on the rows that count, of shape (n_voters, n_rows)."""

    votes: Array
    labels: Array
    n_classes: int
    verbose: bool | int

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
            risks[size] = (
                np.count_nonzero(tallies.argmax(axis=1) != self.labels) / n_rows
            )
        lengths = committee_code_lengths(n_voters)
        last = np.argmin(bounds.occam_bound(risks, lengths, n_rows, level))
        return np.argsort(order) <= last, float(lengths[last]), float(risks.min())

    def best_hope(self, risk: float, objective: Objective) -> float:
        """Return a bound that sampled weights of this risk will not beat."""
        return bounds.occam_bound(
            risk, _LEAST_SAMPLING_COST, objective.n, objective.level
        )

    def sample_ballots(self, objective: Objective, rng: np.random.Generator) -> Draws:
        """Sample the Gibbs posterior of the weights."""
        model = SimplexModel(self.votes, self.labels, self.n_classes)
        # One draw is kept, and its mass falls with the number of particles.
        settings = Settings(
            n_particles=16,
            n_pilot_particles=16,
            n_moves=min(20 + 2 * len(self.votes), 500),
            max_steps=100,
            max_lam_per_row=_LARGEST_LAM_PER_ROW,
        )
        return run_smc(model, rng, objective, settings, verbose=self.verbose)


def committee_code_lengths(n_voters: int) -> Floats:
    """Return minus the log prior mass of one committee of each size from 1."""
    sizes = np.arange(1, n_voters + 1)
    log_counts = np.cumsum(np.log((n_voters + 1 - sizes) / sizes))
    return log_counts + np.log(sizes * (sizes + 1.0))
