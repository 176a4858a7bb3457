"""A prior on the voters' weights, and Metropolis moves for its Gibbs posterior.

The prior draws a number of voters k with probability proportional to 1 / k, then that
many voters, then a whole number of ballots for each. Weights are shares of the ballots,
and whole numbers keep the cached tallies exact. The risk is the error rate of the
vote, with ties counted as errors.
"""

import math
from typing import Any

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.gibbs._smc import Model, Particles

# Weights in steps of 1/64 of the largest are fine enough to change single rows.
_MAX_BALLOTS = 64


class SimplexModel(Model):
    """Particles are risks, and ballots of shape (n_particles, n_voters)."""

    def __init__(self, votes: Array, labels: Array, n_classes: int) -> None:
        self.n_rows, self.n_classes = labels.size, n_classes
        # Each row's true class becomes 0, and rows that no weights can lose are left.
        shifted = (votes + (n_classes - labels)) % n_classes
        self.votes = np.ascontiguousarray(shifted[:, shifted.any(axis=0)], np.int32)
        self.move_cost = 100.0 + n_classes * self.votes.shape[1]

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        sizes = np.arange(1, len(self.votes) + 1)
        chosen = rng.choice(sizes, (n_particles, 1), p=1 / sizes / np.sum(1 / sizes))
        ballots = rng.integers(1, _MAX_BALLOTS + 1, (n_particles, sizes.size))
        ballots = rng.permuted(ballots * (sizes <= chosen), axis=1)
        particles = np.empty(n_particles), ballots
        self.move(rng, particles, 0.0, 1.0, None, 0)  # no moves: this only scores them
        return particles

    def move(
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        scale: float,
        tuning: Any,
        n_moves: int,
    ) -> int:
        risks, ballots = particles
        tallies = np.empty((2, self.n_classes, self.votes.shape[1]), np.int32)
        per_error, n_accepted = lam / self.n_rows, 0
        for k, own in enumerate(ballots):
            n_accepted += _run_chain(
                rng, self.votes, own, per_error, n_moves, tallies, risks[k:]
            )
        risks /= self.n_rows
        return n_accepted


@kernel
def _run_chain(
    rng: np.random.Generator,
    votes: Array,
    ballots: Array,
    lam_per_error: float,
    n_moves: int,
    tallies: Array,
    out: Floats,
) -> int:
    """Add, remove or replace a voter, ``n_moves`` times; put the errors in ``out``."""
    tally, trial = tallies[0], tallies[1]
    top_wrong = np.empty(votes.shape[1], np.int32)  # each row's largest wrong tally
    tally[:] = 0
    order, size = np.arange(ballots.size), 0  # the voters with ballots come first
    for voter in range(ballots.size):
        if ballots[voter]:
            order[voter], order[size] = order[size], voter
            size += 1
            for row in range(top_wrong.size):
                tally[votes[voter, row], row] += ballots[voter]
    n_errors = _recount(tally, votes[0], 0, votes[0], 0, trial, top_wrong)
    n_accepted = 0
    for _ in range(n_moves):
        kind = rng.random()
        removes, adds = kind < 0.75, kind >= 0.25  # half of the moves do both
        n_kept = size - removes
        if not 1 <= n_kept + adds <= ballots.size:
            continue
        _swap(order, int(rng.random() * size), size - 1)
        old = order[size - 1]
        place = n_kept + int(rng.random() * (ballots.size - n_kept))
        new = order[place]
        taken = ballots[old] * removes
        given = adds * (1 + int(rng.random() * _MAX_BALLOTS))
        proposed = _recount(
            tally, votes[old], taken, votes[new], given, trial, top_wrong
        )
        # The proposal cancels all of the prior but the law of the number of voters.
        log_prior_ratio = math.log(size / (n_kept + adds))
        log_ratio = log_prior_ratio + lam_per_error * (n_errors - proposed)
        if metropolis_accepts(log_ratio, rng.standard_exponential()):
            ballots[old] -= taken
            ballots[new] += given
            _swap(order, place, n_kept)
            tally, trial, n_errors, size = trial, tally, proposed, n_kept + adds
            n_accepted += 1
    out[0] = n_errors
    return n_accepted


@kernel
def _swap(order: Array, first: int, second: int) -> None:
    order[first], order[second] = order[second], order[first]


@kernel
def _recount(
    tally: Array,
    old: Array,
    taken: int,
    new: Array,
    given: int,
    trial: Array,
    top_wrong: Array,
) -> int:
    """Write the tally after a change of ballots to ``trial``; count its errors."""
    for label in range(len(tally)):
        before, after, code = tally[label], trial[label], np.int32(label)
        for row in range(top_wrong.size):
            change = (new[row] == code) * given - (old[row] == code) * taken
            count = after[row] = np.int32(before[row] + change)
            top_wrong[row] = max(top_wrong[row], count) if label else np.int32(0)
    n_errors = 0
    for row in range(top_wrong.size):
        n_errors += top_wrong[row] >= trial[0, row]
    return n_errors
