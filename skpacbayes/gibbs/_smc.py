"""Tempered sequential Monte Carlo (SMC), whose draws carry masses that certify them.

The target is the Gibbs posterior ``pi exp(-lam R_n) / Z``. Its normaliser Z, the
marginal likelihood, is the partition function of ``path["log_partition"]``. Particles
start as draws of the prior pi, and follow a rising schedule of ``lam`` (Del Moral,
Doucet and Jasra, 2006). At each step they are

1. *reweighted* by ``exp(-increment R_n)``, whose mean multiplies the estimate of Z;
2. *resampled* in proportion to those weights;
3. *moved* by Metropolis steps that leave the current posterior invariant.

With final weights W, the masses ``u_i = Z W_i exp(lam R_n(theta_i))`` then satisfy
``E sum_i u_i f(theta_i) = E_pi f`` for every f, however badly the moves mix. That is
all that a PAC-Bayes proof asks of a prior, so the bound covers these very particles,
with ``sum_i W_i log(W_i / u_i)`` in the place of the KL divergence.

The identity fails if the schedule or the proposals adapt to the particles. So a *pilot*
run adapts them, and the certifying run replays them from fresh draws, on its own
stream. It may be split into *islands*, independent runs with equal shares of the mass.

>>> class Quadratic(Model):  # prior N(0, 1), risk theta^2 / 2
...     def draw_prior(self, rng, n_particles):
...         theta = rng.standard_normal(n_particles)
...         return theta**2 / 2, theta
...
...     def move(self, rng, particles, step, n_moves):
...         risks, theta = particles
...         theta[:] = rng.standard_normal(theta.size) / math.sqrt(1 + step.lam)
...         risks[:] = theta**2 / 2
...         return n_moves * theta.size
>>> objective = Objective(n=100, level=0.05, lam=99.0)
>>> draws = run_smc(Quadratic(), np.random.default_rng(0), objective, SmcSettings(2000))
>>> round(math.exp(draws.path["log_partition"][-1]), 2)  # 1 / sqrt(1 + lam)
0.1
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skpacbayes._utils.parallel import progress, run_tasks
from skpacbayes._utils.typing import Floats
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._particles import Model, Particles, ParticleSystem, Step

# Caps the ratio of successive temperatures, lest ties hide rare states of low risk.
_MAX_GROWTH = 2.0
# The pilot's bounds are noisy, so it goes on this far beyond the best lam so far.
_OVERSHOOT = 1.5


@dataclass(frozen=True)
class SmcSettings:
    """The effort of a run. No setting can make its masses invalid."""

    n_particles: int = 256  # over all islands
    n_islands: int = 1  # at most one for each particle
    n_moves: int = 10  # proposals for each particle at each temperature
    n_pilot_particles: int = 64
    ess_fraction: float = 0.8  # below 1; nearer to 1 gives more temperatures
    max_steps: int = 200  # temperatures; a fixed lam is always reached within them
    # Ends a search for lam. At 8, one more error already divides a weight by 3000.
    max_lam_per_row: float = 8.0


@dataclass(frozen=True)
class Draws:
    """Weighted particles, with masses u such that E sum_i u_i f(theta_i) = E_pi f."""

    particles: Particles  # their risks first
    weights: Floats
    log_masses: Floats
    complexity: float  # sum_i weights_i log(weights_i / u_i)
    lam: float
    path: dict[str, Floats]  # diagnostics at each lam of the schedule, from 0


def run_smc(
    model: Model,
    rng: np.random.Generator,
    objective: Objective,
    settings: SmcSettings,
    *,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Draws:
    """Sample at a finite ``objective.lam``, or with None where the bound is lowest."""
    pilot_rng, final_rng = rng.spawn(2)
    schedule = _run_pilot(model, pilot_rng, objective, settings, verbose)
    n_islands = min(settings.n_islands, settings.n_particles)
    sizes = [(settings.n_particles + k) // n_islands for k in range(n_islands)]
    tasks = list(zip(final_rng.spawn(n_islands), sizes, strict=True))
    run = partial(_run_island, model, schedule, settings.n_moves)
    islands = run_tasks(run, tasks, n_jobs=n_jobs, label="Tempering", verbose=verbose)
    return _pool(islands, schedule, objective, model.risk_unit)


def _run_island(
    model: Model,
    schedule: Sequence[Step],
    n_moves: int,
    rng: np.random.Generator,
    size: int,
) -> tuple[Particles, Floats, Floats]:
    """Return the particles, their log masses, and a row of history for each lam."""
    system = ParticleSystem(model, rng, size)
    history = [(*_state(system), size, 1.0)]
    for step in progress(schedule):
        effective_sample_size = system.reweight_and_resample(step.lam)
        acceptance_rate = system.move(step, n_moves)
        history.append((*_state(system), effective_sample_size, acceptance_rate))
    return system.particles, system.log_masses, np.array(history)


def _run_pilot(
    model: Model,
    rng: np.random.Generator,
    objective: Objective,
    settings: SmcSettings,
    verbose: bool | int,
) -> list[Step]:
    """Adapt a schedule, and return nothing of the run but the steps to replay."""
    searching = objective.lam is None
    largest = settings.max_lam_per_row * objective.n / model.risk_unit
    target = float(largest if objective.lam is None else objective.lam)
    system = ParticleSystem(model, rng, settings.n_pilot_particles)
    schedule: list[Step] = []
    scale, best_value, best_lam = 1.0, math.inf, target
    # As a bare iterator, so that no progress bar shows this limit as its total.
    for n_left in progress(iter(range(settings.max_steps, 0, -1)), "Pilot", verbose):
        if system.lam >= target:
            break
        lam = _next_lam(system, target, settings, math.inf if searching else n_left)
        system.reweight_and_resample(lam)
        step = Step(lam, scale, model.tune(system.particles, lam))
        schedule.append(step.adapted(system.move(step, settings.n_moves)))
        scale = schedule[-1].scale
        if searching:
            risk = system.empirical_risk / model.risk_unit
            value = objective.tangent(risk, system.complexity).value
            if value <= best_value:
                best_value, best_lam = value, lam
            elif lam > _OVERSHOOT * best_lam and schedule[-2].lam > best_lam:
                break  # two steps in a row were worse
    return [step for step in schedule if step.lam <= best_lam]


def _next_lam(
    system: ParticleSystem, target: float, settings: SmcSettings, n_left: float
) -> float:
    """Go as far as the weights allow, and far enough to arrive in ``n_left`` steps."""
    if n_left == 1:
        return target
    lam = min(target, _MAX_GROWTH * system.lam) if system.lam else target
    increment = lam - system.lam
    while system.effective_sample_size(increment) < settings.ess_fraction * system.size:
        increment *= 0.9
        lam = system.lam + increment
    on_time = system.lam ** (1 - 1 / n_left) * target ** (1 / n_left)
    return min(target, max(lam, on_time))


def _state(system: ParticleSystem) -> tuple[float, ...]:
    log_z = system.shifted_log_z, system.min_risk
    return *log_z, system.complexity, system.empirical_risk


def _pool(
    islands: Sequence[tuple[Particles, Floats, Floats]],
    schedule: Sequence[Step],
    objective: Objective,
    risk_unit: float,
) -> Draws:
    """Join islands, weighting each by its own estimate of Z."""
    particles, log_masses, histories = zip(*islands, strict=True)
    # Each of these has a row for each island and a column for each lam.
    log_zs, min_risks, complexities, risks, sample_sizes, rates = np.transpose(
        histories, (2, 0, 1)
    )
    lams = np.array([0.0, *(step.lam for step in schedule)])
    min_risk, log_count = min_risks.min(axis=0), math.log(len(islands))
    log_zs = log_zs - lams * (min_risks - min_risk)  # now all are shifted alike
    log_total = np.logaddexp.reduce(log_zs, axis=0)
    log_shares = log_zs - log_total
    shares = np.exp(log_shares)
    risk = np.sum(shares * risks, axis=0)
    complexity = np.sum(shares * (complexities + log_shares + log_count), axis=0)
    sizes = [part.size for part in log_masses]
    return Draws(
        particles=tuple(map(np.concatenate, zip(*particles, strict=True))),
        weights=np.repeat(shares[:, -1] / sizes, sizes),
        log_masses=np.concatenate(log_masses) - log_count,
        complexity=float(complexity[-1]),
        lam=float(lams[-1]),
        path={
            "lam": lams,
            "log_partition": log_total - log_count - lams * min_risk,
            "empirical_risk": risk,
            "effective_sample_size": sample_sizes.sum(axis=0),
            "acceptance_rate": rates.mean(axis=0),
            "bound": objective.bound(risk / risk_unit, complexity),
        },
    )
