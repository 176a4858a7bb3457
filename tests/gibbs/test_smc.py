from contextvars import copy_context
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from skpacbayes._utils.kernel import STOPS, Cancelled
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs import _particles
from skpacbayes.gibbs._smc import Model, SmcSettings, run_smc

PRIOR = np.array([0.4, 0.3, 0.15, 0.1, 0.05])
RISKS = np.array([0.9, 0.5, 0.7, 0.3, 0.1])
STARVED = SmcSettings(n_particles=4, n_islands=2, n_moves=1, n_pilot_particles=4)


def sample(model, lam, effort, seed=0, **options):
    rng = np.random.default_rng(seed)
    return run_smc(model, rng, Objective(100, 0.05, lam), effort, **options)


class Ring(Model):
    """States on a ring, with moves to a neighbour."""

    def __init__(self, risks=RISKS, prior=PRIOR):
        self.risks, self.prior = risks, prior

    def draw_prior(self, rng, n_particles):
        states = np.searchsorted(np.cumsum(self.prior), rng.random(n_particles))
        return self.risks[states], states

    def move(self, rng, particles, step, n_moves):
        risks, states = particles
        n_accepted = 0
        for _ in range(n_moves):
            new = (states + np.where(rng.random(states.size) < 0.5, 1, -1)) % 5
            accept = self.rise(states, new, step.lam) < rng.exponential(
                size=states.size
            )
            states[accept] = new[accept]
            n_accepted += accept.sum()
        risks[:] = self.risks[states]
        return n_accepted

    def rise(self, old, new, lam):
        log_odds = np.log(self.prior[old] / self.prior[new])
        return log_odds + lam * (self.risks[new] - self.risks[old])


class RingThatForgetsItsPrior(Ring):
    def rise(self, old, new, lam):
        return lam * (self.risks[new] - self.risks[old])


@pytest.mark.parametrize(
    ("model", "unbiased"), [(Ring(), True), (RingThatForgetsItsPrior(), False)]
)
def test_masses_are_unbiased_for_the_prior(model, unbiased):
    masses = []
    for seed in range(30):
        # Sixty islands of two particles each.
        draws = sample(
            model, 4.0, replace(STARVED, n_particles=120, n_islands=60), seed
        )
        masses.append(np.bincount(draws.particles[1], np.exp(draws.log_masses), 5))
    error = np.std(masses, axis=0) / np.sqrt(len(masses))
    assert np.all(np.abs(np.mean(masses, axis=0) - PRIOR) < 4 * error) == unbiased


def test_the_pilot_and_each_island_start_from_draws_of_their_own():
    starts = []

    class Watched(Ring):
        def draw_prior(self, rng, n_particles):
            starts.append(rng.random())
            return super().draw_prior(rng, n_particles)

    sample(Watched(), 4.0, STARVED)
    assert len(set(starts)) == 1 + STARVED.n_islands


def test_path_follows_the_enumerated_posterior():
    effort = SmcSettings(n_particles=20_000, n_islands=3, n_moves=5)
    draws = sample(Ring(), 12.0, effort)
    logits = np.log(PRIOR) - np.outer(draws.path["lam"], RISKS)
    log_partition = logsumexp(logits, axis=1)
    risk = np.exp(logits - log_partition[:, None]) @ RISKS
    kl = -log_partition - draws.path["lam"] * risk
    assert_allclose(draws.path["log_partition"], log_partition, atol=0.05)
    assert_allclose(draws.path["empirical_risk"], risk, atol=0.01)
    assert_allclose(draws.complexity, kl[-1], atol=0.05)
    assert_allclose(
        draws.path["bound"], Objective(100, 0.05).bound(risk, kl), atol=0.01
    )
    assert draws.weights.size == 20_000


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    lam=st.sampled_from([0.0, 1e-300, 0.5, 30.0, 1e6, 1e18, 1e300]),
    n_particles=st.integers(1, 9),
    n_islands=st.integers(1, 4),
    max_steps=st.integers(1, 6),
)
def test_every_run_arrives_within_its_budget(lam, n_particles, n_islands, max_steps):
    effort = replace(
        STARVED, n_particles=n_particles, n_islands=n_islands, max_steps=max_steps
    )
    draws = sample(Ring(), lam, effort)
    assert draws.lam == lam
    assert draws.path["lam"].size <= max_steps + 1
    assert_allclose(draws.weights.sum(), 1)
    weights, log_masses = (
        a[draws.weights > 0] for a in (draws.weights, draws.log_masses)
    )
    complexity = weights @ (np.log(weights) - log_masses)
    assert_allclose(draws.complexity, complexity, atol=1e-9)


def test_a_huge_lam_loses_no_precision_in_the_masses():
    draws = sample(Ring(), 1e30, SmcSettings(2000, max_steps=20))
    assert_allclose(np.exp(draws.log_masses).sum(), PRIOR[-1], rtol=0.3)


def test_the_pilot_stops_near_the_lowest_bound():
    risks, lams = RISKS / 10 + 0.2, np.geomspace(1, 800, 200)
    prior = np.array([0.4, 0.3, 0.15, 0.145, 0.005])
    logits = np.log(prior) - np.outer(lams, risks)
    log_partition = logsumexp(logits, axis=1)
    risk = np.exp(logits - log_partition[:, None]) @ risks
    exact = Objective(100, 0.05).bound(risk, -log_partition - lams * risk)
    effort = SmcSettings(n_pilot_particles=4000, ess_fraction=0.98)
    draws = sample(Ring(risks, prior), None, effort)
    assert 1 / 1.5 < draws.lam / lams[exact.argmin()] < 1.5


def test_a_cancelled_run_stops_between_two_calls_to_move():
    stop, calls = Event(), []

    class Cancelling(Ring):
        def move(self, *args):
            calls.append(stop.set())
            return 0

    context = copy_context()
    context.run(STOPS.set, (stop,))
    with pytest.raises(Cancelled):
        context.run(sample, Cancelling(), 1.0, STARVED)
    assert len(calls) == 1


def test_draws_do_not_depend_on_n_jobs():
    effort = SmcSettings(n_islands=4)
    one, two = (sample(Ring(), 9.0, effort, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.log_masses, two.log_masses)


def test_a_nan_risk_is_an_error():
    with pytest.raises(ValueError, match="NaN"):
        sample(Ring(RISKS * np.nan), 1.0, STARVED)


def test_verbose_shows_a_bar(capsys):
    sample(Ring(), 1.0, SmcSettings(), verbose=True)
    assert "Tempering" in capsys.readouterr().err


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), max_size=8))
def test_resampling_is_unbiased(others):
    weights = np.array([*others, 1.0, 0.0]) + 1e-300
    model = SimpleNamespace(
        draw_prior=lambda rng, size: (-np.log(weights), np.arange(size))
    )
    counts = np.zeros(weights.size)
    for uniform in (np.arange(200) + 0.5) / 200:
        rng = SimpleNamespace(random=uniform.item)
        system = _particles.ParticleSystem(model, rng, weights.size)
        system.reweight_and_resample(1.0)
        counts += np.bincount(system.particles[1], minlength=weights.size) / 200
    assert_allclose(counts, weights.size * weights / weights.sum(), atol=0.006)
