"""The weights of the direct bound, chosen and certified on the rows that count."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpacbayes import bounds
from skpacbayes._typing import Array, Floats
from skpacbayes.certificate._certificate import Certificate
from skpacbayes.certificate._ways import (
    best_draw,
    certify_counted,
    certify_draw,
    certify_posterior,
)
from skpacbayes.estimators._vote._simplex import SimplexModel
from skpacbayes.estimators._vote._voters import Weighting, add_votes, vote_errors
from skpacbayes.gibbs._smc import Draws, Settings, run_smc

# The prior's mass on equal weights for all, for a committee of some, and on the rest.
_EQUAL_MASS, _COMMITTEE_MASS, _SIMPLEX_MASS = 0.9, 0.05, 0.05
# In practice sampled weights cost more nats than this.
_LEAST_SAMPLING_COST = 11.0
# Beyond this, one error outweighs most differences in the prior.
_LARGEST_LAM_PER_ROW = 4.0


class Candidate(NamedTuple):
    """Weights, their certificate, and where their vote is wrong."""

    weighting: Weighting
    certificate: Certificate
    errors: Array


class Weigher(NamedTuple):
    """Holds the votes on the rows that count, of shape (n_voters, n_rows)."""

    votes: Array
    labels: Array
    n_classes: int
    delta: float
    verbose: bool | int

    def lowest_bound(self, rng: np.random.Generator) -> Candidate:
        """Choose among the prior's three parts, whose masses pay for the choice."""
        n_voters, n_rows = self.votes.shape
        order = np.argsort((self.votes != self.labels).sum(axis=1), kind="stable")
        risks, lengths = self._committee_risks(order), committee_code_lengths(n_voters)
        last = np.argmin(bounds.occam_bound(risks, lengths, n_rows, self.delta))
        members = np.argsort(order) <= last
        committee = self._counted(members, lengths[last], None)
        best = min(self._equal(0.0), committee, key=_bound)
        hope = bounds.occam_bound(risks.min(), _LEAST_SAMPLING_COST, n_rows, self.delta)
        if hope >= _bound(best):  # skipping the sampler is always safe
            return best
        draws = self._sample(_LARGEST_LAM_PER_ROW * n_rows, rng, self._pilot_bound)
        return min(best, self._drawn(draws), key=_bound)

    def at_temperature(self, lam: float, rng: np.random.Generator) -> Candidate:
        """Keep equal weights while they outweigh the posterior's sampled part."""
        equal, draws = self._equal(lam), self._sample(lam, rng, None)
        log_odds = math.log(_EQUAL_MASS / _SIMPLEX_MASS) - draws.log_partition
        return equal if log_odds >= lam * equal.errors.mean() else self._drawn(draws)

    def _committee_risks(self, order: Array) -> Floats:
        """Return the error rate of the first voter, of the first two, and so on."""
        tallies = np.zeros((self.labels.size, self.n_classes))
        risks = np.empty(order.size)
        for size, voter in enumerate(order):
            add_votes(tallies, self.votes[voter], 1.0)
            risks[size] = np.count_nonzero(tallies.argmax(axis=1) != self.labels)
        return risks / self.labels.size

    def _equal(self, lam: float) -> Candidate:
        return self._counted(np.ones(len(self.votes)), -math.log(_EQUAL_MASS), lam)

    def _counted(self, ballots: Array, length: float, lam: float | None) -> Candidate:
        weights, errors = self._judge(ballots)
        certificate = certify_counted(
            errors, self.delta, code_length=length, predictor="vote"
        )
        return Candidate(Weighting(weights, lam), certificate, errors)

    def _drawn(self, draws: Draws) -> Candidate:
        log_masses = draws.log_masses + math.log(_SIMPLEX_MASS)
        index = best_draw(draws.risks, log_masses, self.labels.size, self.delta)
        weights, errors = self._judge(draws.particles[1][index])
        certificate = certify_draw(
            errors, log_masses[index], self.delta, predictor="vote"
        )
        return Candidate(Weighting(weights, draws.lam), certificate, errors)

    def _judge(self, ballots: Array) -> tuple[Floats, Array]:
        weights, used = ballots / ballots.sum(), ballots > 0
        errors = vote_errors(
            self.votes[used], weights[used], self.labels, self.n_classes
        )
        return weights, errors

    def _sample(
        self,
        lam: float,
        rng: np.random.Generator,
        bound: Callable[[Draws], float] | None,
    ) -> Draws:
        model = SimplexModel(self.votes, self.labels, self.n_classes)
        # One draw is kept, and its mass falls with the number of particles.
        settings = Settings(
            n_particles=16,
            n_pilot_particles=16,
            n_moves=min(20 + 2 * len(self.votes), 500),
            max_steps=100,
        )
        return run_smc(model, rng, lam, settings, bound=bound, verbose=self.verbose)

    def _pilot_bound(self, draws: Draws) -> float:
        risk, n_rows = draws.empirical_risk, self.labels.size
        return certify_posterior(risk, draws.complexity, n_rows, self.delta).bound


def committee_code_lengths(n_voters: int) -> Floats:
    """Return minus the log prior mass of one committee of each size from 1."""
    sizes = np.arange(1, n_voters + 1)
    log_counts = np.cumsum(np.log((n_voters + 1 - sizes) / sizes))
    return log_counts + np.log(sizes * (sizes + 1.0) / _COMMITTEE_MASS)


def _bound(candidate: Candidate) -> float:
    return candidate.certificate.bound
