"""Tempered sequential Monte Carlo, whose draws carry masses that certify them.

A pilot run adapts temperatures, proposals and move counts. The certifying run replays
them from fresh prior draws, on its own stream, so that its masses
``u_i = Z W_i exp(lam E_i)`` satisfy ``E sum_i u_i f(theta_i) = E_pi f`` however badly
the moves mix.

To plug a model in, inherit from ``Model``. Particles are a tuple of C-ordered arrays
with a leading particle axis: float64 energies first, then parameters and any caches,
which are all resampled together. ``move`` is usually one call to a ``@kernel``.

>>> class Quadratic(Model):  # prior N(0, 1), energy theta^2 / 2
...     move_cost = 10
...
...     def draw_prior(self, rng, n_particles):
...         theta = rng.standard_normal(n_particles)
...         return theta**2 / 2, theta
...
...     def tune(self, particles, lam):  # optional; sees the pilot's cloud only
...         return particles[1].std()
...
...     def move(self, rng, particles, lam, scale, tuning, n_moves):
...         energies, theta = particles
...         n_accepted = 0
...         for _ in range(n_moves):
...             new = theta + scale * tuning * rng.standard_normal(theta.size)
...             rise = (1 + lam) * (new**2 / 2 - energies)
...             accept = rise < rng.exponential(size=theta.size)
...             theta[accept], energies[accept] = new[accept], new[accept] ** 2 / 2
...             n_accepted += accept.sum()
...         return n_accepted
>>> rng = np.random.default_rng(0)
>>> draws = run_smc(Quadratic(), rng, 99.0, Settings(n_particles=2000, n_islands=2))
>>> abs(draws.log_partition - math.log(0.1)) < 0.1
True

Certify with ``draws.risks``, ``draws.weights`` and ``draws.log_masses``. To choose
``lam``, pass the largest value worth trying and a ``bound`` to minimise:

>>> def bound(draws):
...     return draws.empirical_risk + draws.complexity / 20
>>> 5 < run_smc(Quadratic(), rng, 1e4, Settings(), bound=bound).lam < 80
True

``draws.path`` has an entry for each temperature, from 0. Its bounds follow from
``draws.path["empirical_risk"]`` and ``draws.path_complexity``.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skpacbayes._utils.parallel import progress, run_tasks
from skpacbayes._utils.typing import Floats
from skpacbayes.gibbs._cloud import Cloud, Draws, Model, Particles, Step
from skpacbayes.gibbs._weights import largest_increment

__all__ = [
    "Draws",
    "Model",
    "Particles",
    "Settings",
    "Step",
    "plan_schedule",
    "run_schedule",
    "run_smc",
]

# Caps the ratio of successive temperatures, lest ties hide rare states of low energy.
_MAX_GROWTH = 2.0
# The pilot gives up on a lower bound this far beyond the best temperature so far.
_OVERSHOOT = 1.5


@dataclass(frozen=True)
class Settings:
    """The effort of a run. No setting can make its masses invalid."""

    n_particles: int = 256  # over all islands
    n_islands: int = 1  # at most one for each particle
    n_moves: int = 10  # proposals for each particle at each temperature
    max_moves: int = 0  # if larger, moves are added up to it where few are accepted
    n_pilot_particles: int = 64
    n_pilot_moves: int | None = None  # None means n_moves
    ess_fraction: float = 0.8  # below 1; nearer to 1 gives more temperatures
    target_acceptance: float = 0.3
    max_steps: int = 200  # temperatures; a fixed lam is always reached within them


def run_smc(
    model: Model,
    rng: np.random.Generator,
    lam: float,
    settings: Settings,
    *,
    bound: Callable[[Draws], float] | None = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Draws:
    """Sample pi exp(-lam E), at a finite ``lam >= 0``.

    With ``bound``, stop instead at the temperature up to ``lam`` where the pilot's
    draws gave it the lowest value.
    """
    pilot, final = rng.spawn(2)
    schedule = plan_schedule(model, pilot, lam, settings, bound=bound, verbose=verbose)
    return run_schedule(
        model, final, schedule, settings, n_jobs=n_jobs, verbose=verbose
    )


def plan_schedule(
    model: Model,
    rng: np.random.Generator,
    lam: float,
    settings: Settings,
    *,
    bound: Callable[[Draws], float] | None = None,
    verbose: bool | int = False,
) -> list[Step]:
    """Run the pilot, and return nothing of it but the steps to replay."""
    cloud = Cloud(model, rng, settings.n_pilot_particles)
    n_moves = settings.n_pilot_moves or settings.n_moves
    schedule: list[Step] = []
    scale = min(1.0, model.max_scale)
    lowest_bound, n_best = math.inf, 0
    for n_done in progress(itertools.count(), "Pilot", verbose):
        if cloud.lam >= lam or n_done == settings.max_steps:
            break
        n_left = math.inf if bound else settings.max_steps - n_done
        cloud.temper(_next_lam(cloud, float(lam), settings.ess_fraction, n_left))
        step = Step(cloud.lam, scale, model.tune(cloud.particles, cloud.lam), n_moves)
        schedule.append(_adapt(step, cloud.move(step), settings, model.max_scale))
        scale = schedule[-1].scale
        value = bound(cloud.draws()) if bound else 0.0
        if not value > lowest_bound:
            lowest_bound, n_best = value, len(schedule)
        elif n_done > n_best and cloud.lam > _OVERSHOOT * schedule[n_best - 1].lam:
            break
    return schedule[:n_best]


def run_schedule(
    model: Model,
    rng: np.random.Generator,
    schedule: Sequence[Step],
    settings: Settings,
    *,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Draws:
    """Replay a schedule on independent islands, each with an equal share of mass."""
    n_islands = min(settings.n_islands, settings.n_particles)
    tasks = [
        (model, stream, schedule, (settings.n_particles + k) // n_islands)
        for k, stream in enumerate(rng.spawn(n_islands))
    ]
    if n_islands == 1:
        islands = [_run_island(*tasks[0], verbose)]
    else:
        islands = run_tasks(
            _run_island, tasks, n_jobs=n_jobs, label="Islands", verbose=verbose
        )
    return _pool(islands, np.array([0.0, *(step.lam for step in schedule)]))


def _next_lam(cloud: Cloud, target: float, ess_fraction: float, n_left: float) -> float:
    """Go as far as the weights allow, and far enough to arrive in ``n_left`` steps."""
    if n_left == 1:
        return target
    limit = min(target, _MAX_GROWTH * cloud.lam) if cloud.lam else target
    room = limit - cloud.lam
    increment = largest_increment(cloud.excess, room, ess_fraction * cloud.size)
    lam = limit if increment >= room else cloud.lam + increment
    on_time = cloud.lam ** (1 - 1 / n_left) * target ** (1 / n_left)
    return min(target, max(lam, on_time))


def _adapt(step: Step, acceptance: float, settings: Settings, max_scale: float) -> Step:
    """Correct the scale and the number of moves by the pilot's acceptance rate."""
    ratio = (acceptance + 0.02) / (settings.target_acceptance + 0.02)
    # The power damps the correction, which would oscillate in high dimension.
    scale = min(max_scale, max(1e-12, step.scale * ratio**0.75))
    wanted = min(settings.max_moves, round(settings.n_moves / ratio))
    return Step(step.lam, float(scale), step.tuning, max(settings.n_moves, wanted))


def _run_island(
    model: Model,
    rng: np.random.Generator,
    schedule: Sequence[Step],
    size: int,
    verbose: bool | int = False,
) -> tuple[Draws, Floats]:
    """Return the final draws, and a row of diagnostics for each temperature."""
    cloud = Cloud(model, rng, size)

    def describe(effective_size: float, acceptance: float) -> tuple[float, ...]:
        risk = model.risks(cloud.particles).sum() / size
        state = cloud.level, cloud.lowest, cloud.complexity
        return *state, risk, effective_size, acceptance

    history = [describe(size, 1.0)]
    for step in progress(schedule, "Tempering", verbose):
        history.append(describe(cloud.temper(step.lam), cloud.move(step)))
    return cloud.draws(), np.array(history)


def _pool(islands: Sequence[tuple[Draws, Floats]], lams: Floats) -> Draws:
    """Join islands, weighting each by its own estimate of Z."""
    parts, histories = zip(*islands, strict=True)
    levels, lowest, complexities, risks, sizes, acceptances = np.transpose(
        histories, (2, 0, 1)
    )
    levels = levels - lams * (lowest - lowest.min(axis=0))
    log_total = np.logaddexp.reduce(levels, axis=0)
    log_shares = levels - log_total
    shares = np.exp(log_shares)
    log_count = math.log(len(parts))
    path = {
        "lam": lams,
        "log_partition": log_total - log_count - lams * lowest.min(axis=0),
        "empirical_risk": np.sum(shares * risks, axis=0),
        "effective_sample_size": sizes.sum(axis=0),
        "acceptance_rate": acceptances.mean(axis=0),
    }
    path_complexity = np.sum(shares * (complexities + log_shares + log_count), axis=0)
    arrays = zip(*(part.particles for part in parts), strict=True)
    weights = [part.weights * shares[k, -1] for k, part in enumerate(parts)]
    return Draws(
        particles=tuple(np.concatenate(pieces) for pieces in arrays),
        risks=np.concatenate([part.risks for part in parts]),
        weights=np.concatenate(weights),
        log_masses=np.concatenate([part.log_masses for part in parts]) - log_count,
        lam=float(lams[-1]),
        log_partition=float(path["log_partition"][-1]),
        complexity=float(path_complexity[-1]),
        path=path,
        path_complexity=path_complexity,
    )
