"""A prior on the voters' weights, and Metropolis moves for its Gibbs posterior.

The prior draws a number of voters k with probability proportional to 1 / k, then that
many voters, then a whole number of ballots for each. Weights are shares of the ballots,
and whole numbers keep the cached tallies exact. The energy is the error rate of the
vote, with ties counted as errors.
"""

import itertools
from typing import Any

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.gibbs._smc import Model, Particles

_MAX_BALLOTS = 64
# Ctrl-C waits for a kernel, so each call updates at most about this many tallies.
_TALLIES_PER_CALL = 2**28


class SimplexModel(Model):
    """Particles are energies, and ballots of shape (n_particles, n_voters)."""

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
        particles = (
            np.empty(n_particles),
            rng.permuted(ballots * (sizes <= chosen), axis=1),
        )
        self.move(rng, particles, 0.0, 1.0, None, 0)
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
        energies, ballots = particles
        tallies = np.empty((2, self.n_classes, self.votes.shape[1]), np.int32)
        size = max(1, int(_TALLIES_PER_CALL / self.move_cost))
        legs = [size] * (n_moves // size) + [n_moves % size]
        n_accepted = 0
        for (k, own), leg in itertools.product(enumerate(ballots), legs):
            n_accepted += _walk(
                rng, self.votes, own, lam / self.n_rows, leg, tallies, energies[k:]
            )
        energies /= self.n_rows
        return n_accepted


@kernel
def _walk(
    rng: np.random.Generator,
    votes: Array,
    ballots: Array,
    error_price: float,
    n_moves: int,
    tallies: Array,
    out: Floats,
) -> int:
    """Add, remove or replace a voter, ``n_moves`` times; put the errors in ``out``."""
    tally, trial = tallies[0], tallies[1]
    rival = np.empty(votes.shape[1], np.int32)
    tally[:] = 0
    order, size = np.arange(ballots.size), 0  # the voters with ballots come first
    for voter in range(ballots.size):
        if ballots[voter]:
            order[voter], order[size] = order[size], voter
            size += 1
            for row in range(rival.size):
                tally[votes[voter, row], row] += ballots[voter]
    n_errors = _recount(tally, votes[0], 0, votes[0], 0, trial, rival)
    n_accepted = 0
    for _ in range(n_moves):
        kind = rng.random()
        removes, adds = kind < 0.75, kind >= 0.25
        n_kept = size - removes
        if not 1 <= n_kept + adds <= ballots.size:
            continue
        _swap(order, int(rng.random() * size), size - 1)
        old = order[size - 1]
        place = n_kept + int(rng.random() * (ballots.size - n_kept))
        new = order[place]
        taken, given = (
            ballots[old] * removes,
            adds * (1 + int(rng.random() * _MAX_BALLOTS)),
        )
        proposed = _recount(tally, votes[old], taken, votes[new], given, trial, rival)
        # The proposal cancels all of the prior but the law of the number of voters.
        prior_ratio = size / (n_kept + adds)
        if rng.random() < prior_ratio * np.exp(error_price * (n_errors - proposed)):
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
    rival: Array,
) -> int:
    """Write the tally after a change of ballots to ``trial``; count its errors."""
    for label in range(len(tally)):
        before, after, code = tally[label], trial[label], np.int32(label)
        for row in range(rival.size):
            change = (new[row] == code) * given - (old[row] == code) * taken
            count = after[row] = np.int32(before[row] + change)
            rival[row] = max(rival[row], count) if label else np.int32(0)
    n_errors = 0
    for row in range(rival.size):
        n_errors += rival[row] >= trial[0, row]
    return n_errors
