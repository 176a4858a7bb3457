"""The same posterior by tempered SMC, with Metropolis moves on one rule at a time."""

import math
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

import skpacbayes.threshold._rules as rules
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._smc import Model, Particles, SmcSettings, run_smc
from skpacbayes.threshold._rules import RulePosterior, RulePrior, make_rules
from skpacbayes.threshold._sorted_columns import sort_block

# The sorted columns, the columns sorted within each class, the borders of the classes
# there, and the ends of a uniform prior (both 0 for thresholds at rows).
Data: TypeAlias = tuple[Floats, Floats, Indices, float, float]


class ThresholdModel(Model):
    """Particles are risks, thresholds, quantiles of the prior, and choices.

    A row of choices holds the feature, the left class and the right class.
    """

    move_cost = 300  # two binary searches, which miss the cache

    def __init__(self, columns: Matrix, borders: Indices, prior: RulePrior) -> None:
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
        _score_rules(self.data, particles)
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
        return _move_rules(rng, self.data, increasing, lam, scale, n_moves, particles)


def solve_by_sampling(
    model: ThresholdModel,
    n_particles: int,
    objective: Objective,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> RulePosterior:
    """Return draws at ``objective.lam``, or where the pilot's bound is lowest."""
    check_memory(200.0 * n_particles, "Lower n_particles.")
    settings = SmcSettings(
        n_particles=n_particles,
        n_islands=2,
        n_pilot_particles=max(2, n_particles // 4),
        ess_fraction=0.9,  # moves are cheap, so take many small steps
        target_acceptance=0.2,  # half of the proposals are long jumps, seldom accepted
        max_lam_per_row=rules.MAX_LAM_PER_ROW,
    )
    if objective.lam is not None:
        objective = objective._replace(lam=min(objective.lam, model.prior.largest_lam))
    draws = run_smc(model, rng, objective, settings, n_jobs=n_jobs, verbose=verbose)
    _, thresholds, _, choices = draws.particles
    features, left, right = choices.T
    return RulePosterior(
        make_rules(features, thresholds, thresholds, left, right, draws.weights),
        draws.empirical_risk,
        draws.complexity,
        draws.lam,
        draws.path,
    )


@kernel
def _threshold(data: Data, feature: int, quantile: float) -> float:
    ordered, _, _, low, high = data
    if low < high:
        return low + quantile * (high - low)
    n_rows = ordered.shape[1]
    return ordered[feature, min(int(quantile * n_rows), n_rows - 1)]


@kernel
def _count_left(data: Data, feature: int, label: int, threshold: float) -> int:
    _, by_class, borders, _, _ = data
    own = by_class[feature, borders[label] : borders[label + 1]]
    return int(np.searchsorted(own, threshold, side="right"))


@kernel
def _risk(data: Data, feature: int, threshold: float, left: int, right: int) -> float:
    borders = data[2]
    n_correct = borders[right + 1] - borders[right]
    n_correct += _count_left(data, feature, left, threshold)
    n_correct -= _count_left(data, feature, right, threshold)
    return (borders[-1] - n_correct) / borders[-1]


@kernel
def _score_rules(data: Data, particles: Particles) -> None:
    risks, thresholds, quantiles, choices = particles
    for i in range(risks.size):
        feature, left, right = choices[i, 0], choices[i, 1], choices[i, 2]
        thresholds[i] = _threshold(data, feature, quantiles[i])
        risks[i] = _risk(data, feature, thresholds[i], left, right)


@kernel
def _move_rules(
    rng: np.random.Generator,
    data: Data,
    increasing: bool,
    lam: float,
    scale: float,
    n_moves: int,
    particles: Particles,
) -> int:
    """Shift the threshold, or redraw some parts of the rule. Both are symmetric."""
    risks, thresholds, quantiles, choices = particles
    n_features, n_classes = data[0].shape[0], data[2].size - 1
    n_accepted = 0
    for i in range(risks.size):
        for _ in range(n_moves):
            feature, left, right = choices[i, 0], choices[i, 1], choices[i, 2]
            quantile = quantiles[i]
            if rng.random() < 0.5:
                quantile += scale * (rng.random() - 0.5)
                quantile -= math.floor(quantile)
            else:
                parts = 1 + int(7 * rng.random())  # a non-empty set of three
                if parts & 1:
                    feature = int(n_features * rng.random())
                if parts & 2:
                    quantile = rng.random()
                if parts & 4:
                    left = int(n_classes * rng.random())
                    right = (left + 1 + int((n_classes - 1) * rng.random())) % n_classes
                    if increasing and left > right:
                        left, right = right, left
            threshold = _threshold(data, feature, quantile)
            risk = _risk(data, feature, threshold, left, right)
            if metropolis_accepts(lam * (risks[i] - risk), rng.standard_exponential()):
                risks[i], thresholds[i], quantiles[i] = risk, threshold, quantile
                choices[i, 0], choices[i, 1], choices[i, 2] = feature, left, right
                n_accepted += 1
    return n_accepted
