"""The same posterior by tempered SMC, with Metropolis moves."""

from typing import Any

import numpy as np
from scipy import sparse

from skpacbayes._learners.threshold.metropolis import move_rules, score_rules
from skpacbayes._learners.threshold.rules import (
    MAX_LAM_PER_ROW,
    Prior,
    Solution,
    make_rules,
)
from skpacbayes._learners.threshold.steps import sort_block
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.typing import Indices, Matrix
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._smc import Model, Particles, Settings, run_smc


class ThresholdModel(Model):
    """Particles are energies, thresholds, quantiles of the prior, and choices.

    A row of choices holds the feature, the left class and the right class.
    """

    move_cost = 300

    def __init__(self, columns: Matrix, borders: Indices, prior: Prior) -> None:
        advice = 'Use solver="exact", which needs less.'
        check_memory(16.0 * prior.n_rows * prior.n_features, advice)
        dense = columns.toarray() if sparse.issparse(columns) else columns
        by_class = np.asarray(sort_block(dense, borders))
        self.prior, self.risk_unit = prior, prior.risk_unit
        self.data = np.sort(by_class), by_class, borders, prior.low, prior.high

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        n_classes = self.prior.n_classes
        choices = np.empty((n_particles, 3), np.intp)
        choices[:, 0] = rng.integers(self.prior.n_features, size=n_particles)
        choices[:, 1] = rng.integers(n_classes, size=n_particles)
        shifts = rng.integers(1, n_classes, size=n_particles)
        choices[:, 2] = (choices[:, 1] + shifts) % n_classes
        if self.prior.increasing:
            choices[:, 1:].sort()
        particles = *np.empty((2, n_particles)), rng.random(n_particles), choices
        score_rules(self.data, *particles)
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
        increasing = self.prior.increasing
        return move_rules(rng, self.data, increasing, lam, scale, n_moves, *particles)


def solve_by_sampling(
    model: ThresholdModel,
    n_particles: int,
    objective: Objective,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> Solution:
    """Return draws at ``objective.lam``, or where the pilot's bound is lowest."""
    check_memory(200.0 * n_particles, "Lower n_particles.")
    settings = Settings(
        n_particles=n_particles,
        n_islands=2,
        n_pilot_particles=max(2, n_particles // 4),
        ess_fraction=0.9,
        target_acceptance=0.2,  # half of the proposals are long jumps, seldom accepted
        max_lam_per_row=MAX_LAM_PER_ROW,
    )
    if objective.lam is not None:
        objective = objective._replace(lam=min(objective.lam, model.prior.largest_lam))
    draws = run_smc(model, rng, objective, settings, n_jobs=n_jobs, verbose=verbose)
    _, thresholds, _, choices = draws.particles
    features, left, right = choices.T
    return Solution(
        make_rules(features, thresholds, thresholds, left, right, draws.weights),
        draws.empirical_risk,
        draws.complexity,
        draws.lam,
        draws.path,
    )
