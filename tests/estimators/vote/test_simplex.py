import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._smc import SmcSettings, run_smc
from skpacbayes.vote._simplex import SimplexModel

LABELS = np.arange(12) % 3
VOTES = np.random.default_rng(3).integers(3, size=(3, 12))
VOTES[:, 0] = LABELS[0]
LAM = 9.0


def risks(ballots):
    tallies = np.tensordot(ballots, VOTES[..., None] == np.arange(3), 1)
    own = tallies[:, np.arange(12), LABELS]
    return np.mean(np.sum(tallies >= own[..., None], axis=2) > 1, axis=1)


def supports(ballots):
    return (ballots > 0) @ [1, 2, 4]


@pytest.fixture(scope="module")
def exact():
    """The unnormalised posterior mass of each set of voters, by enumeration."""
    ballots = np.indices((65, 65, 65)).reshape(3, -1).T[1:]
    k = np.count_nonzero(ballots, axis=1)
    prior = 1 / (k * np.array([1, 3, 3, 1])[k] * 64.0**k)
    masses = prior / prior.sum() * np.exp(-LAM * risks(ballots))
    return np.bincount(supports(ballots), masses)


def test_moves_reach_the_exact_posterior_with_exact_risks(exact):
    model, rng = SimplexModel(VOTES, LABELS, 3), np.random.default_rng(0)
    particles = model.draw_prior(rng, 10_000)
    model.move(rng, particles, LAM, 1.0, None, 200)
    assert_allclose(particles[0], risks(particles[1]))
    shares = np.bincount(supports(particles[1])) / 10_000
    assert_allclose(shares, exact / exact.sum(), atol=0.015)


def test_moves_in_short_calls_reach_the_same_posterior(exact):
    model, rng = SimplexModel(VOTES, LABELS, 3), np.random.default_rng(0)
    particles = model.draw_prior(rng, 4000)
    for _ in range(5):
        model.move(rng, particles, LAM, 1.0, None, 40)
    assert_allclose(particles[0], risks(particles[1]))
    shares = np.bincount(supports(particles[1])) / 4000
    assert_allclose(shares, exact / exact.sum(), atol=0.025)


def test_moves_keep_the_prior_of_many_voters():
    model = SimplexModel(np.tile(VOTES, (3, 1)), LABELS, 3)
    rng = np.random.default_rng(0)
    particles = model.draw_prior(rng, 10_000)
    law = 1 / np.arange(1, 10)
    for n_moves in 0, 100:
        model.move(rng, particles, 0.0, 1.0, None, n_moves)
        sizes = np.bincount(np.count_nonzero(particles[1], axis=1))
        assert_allclose(sizes[1:] / 10_000, law / law.sum(), atol=0.015)


def test_the_sampler_finds_the_exact_normaliser(exact):
    model, rng = SimplexModel(VOTES, LABELS, 3), np.random.default_rng(0)
    draws = run_smc(model, rng, Objective(12, 0.05, LAM), SmcSettings(n_particles=4000))
    assert abs(draws.log_partition - math.log(exact.sum())) < 0.06
