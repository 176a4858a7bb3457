"""Sample a Gibbs posterior whose result is certified on other rows.

Such draws need no masses. So a few particles are tempered, with proposals that adapt
as they go, and then run on as Markov chains: far cheaper than a certifying run of SMC.
"""

import math

import numpy as np
from scipy.integrate import cumulative_trapezoid

from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Floats
from skpacbayes.gibbs._particles import ParticleSystem, Step
from skpacbayes.linear._coordinate_moves import LinearGibbsModel

_N_CHAINS = 4  # for a given effort, long chains travel further than many short ones
_N_TEMPERATURES, _STEPS_PER_TEMPERATURE = 12, 3
_FIRST_LAM_PER_ROW = 1 / 30  # the posterior is then still near the prior


def anneal(
    model: LinearGibbsModel,
    rng: np.random.Generator,
    lam: float,
    n_draws: int,
    n_moves: int,
    verbose: bool | int,
) -> tuple[Floats, Floats, dict[str, Floats]]:
    """Return draws ``n_moves`` apart, the chains at each temperature, and the path."""
    system = ParticleSystem(model, rng, min(_N_CHAINS, n_draws))
    z = system.particles[1]  # moved in place
    first = _FIRST_LAM_PER_ROW * min(lam, max(model.labels.size, 1))
    lams = np.geomspace(first, lam, _N_TEMPERATURES) if first > 0 else np.empty(0)
    step = Step(lam, 1.0, (np.zeros(model.shape), np.ones(model.shape)))
    snapshots = [z.copy()]
    history = [(system.empirical_risk, float(system.size), 1.0)]
    for current in progress(lams, "Tempering", verbose):
        effective_sample_size = system.reweight_and_resample(current)
        rate = system.move(step._replace(lam=current), _STEPS_PER_TEMPERATURE * n_moves)
        step = step.adapted(rate)
        snapshots.append(z.copy())
        history.append((system.empirical_risk, effective_sample_size, rate))
    draws = []
    for _ in progress(range(math.ceil(n_draws / system.size)), "Sampling", verbose):
        system.move(step, n_moves)
        draws.append(z.copy())
    risks, sizes, rates = np.transpose(history)
    lams = np.append(0.0, lams)
    path = {
        "lam": lams,
        # Its slope is minus the mean risk. The weights of so few particles say less.
        "log_partition": -cumulative_trapezoid(risks, lams, initial=0),
        "empirical_risk": risks,
        "effective_sample_size": sizes,
        "acceptance_rate": rates,
    }
    return np.concatenate(draws)[:n_draws], np.array(snapshots), path
