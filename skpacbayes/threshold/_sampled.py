"""The same posterior by tempered SMC, with the moves that serve any user's model.

A rule is a point of the unit cube, which has the uniform prior. Its four coordinates
give the feature, the threshold's row or place in the range, and the two classes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._latent import LatentModel
from skpacbayes.gibbs._smc import SmcSettings, run_smc
from skpacbayes.gibbs.priors import UniformBox
from skpacbayes.threshold import _rules
from skpacbayes.threshold._sorted_columns import sort_block


class _RuleSpace(NamedTuple):
    """Turns points into rules, and scores them."""

    prior: _rules.RulePrior
    by_class: Floats  # each column, sorted within each class, so that moves are local
    borders: Indices

    def rules(self, points: Floats) -> tuple[Indices, Floats, Indices, Indices]:
        """Return the features, the thresholds, and the left and right classes."""
        n_rows, n_features, n_classes, increasing, low, high = self.prior
        counts = np.array([n_features, n_rows, n_classes, n_classes - 1])
        choices = np.minimum(points * counts, counts - 1).astype(np.intp)
        features, rows, left, shifts = choices.T.copy()
        right = (left + 1 + shifts) % n_classes
        if increasing:
            left, right = np.minimum(left, right), np.maximum(left, right)
        if self.prior.at_rows:
            return features, self.by_class[features, rows], left, right
        return features, low + points[:, 1] * (high - low), left, right

    def risks(self, points: Floats) -> Floats:
        return _risks(self.by_class, self.borders, *self.rules(points))


def solve_by_sampling(
    columns: Matrix,
    borders: Indices,
    prior: _rules.RulePrior,
    n_particles: int,
    objective: Objective,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> _rules.RulePosterior:
    """Return draws at ``objective.lam``, or where the pilot's bound is lowest."""
    advice = 'Use solver="exact", which needs less.'
    check_memory(8.0 * prior.n_rows * prior.n_features, advice)
    check_memory(400.0 * n_particles, "Lower n_particles.")
    dense = columns.toarray() if sparse.issparse(columns) else columns
    by_class = np.asarray(sort_block(dense, borders), np.float64)
    space = _RuleSpace(prior, by_class, borders)
    model = LatentModel(space.risks, UniformBox(0, np.ones(4)), prior.risk_unit)
    settings = SmcSettings(
        n_particles=n_particles,
        n_islands=2,
        n_pilot_particles=max(2, n_particles // 4),
        max_lam_per_row=_rules.MAX_LAM_PER_ROW,
    )
    if objective.lam is not None:
        objective = objective._replace(lam=min(objective.lam, prior.largest_lam))
    draws = run_smc(model, rng, objective, settings, n_jobs=n_jobs, verbose=verbose)
    features, cuts, left, right = space.rules(model.parameters(draws.particles[1]))
    rules = _rules.make_rules(features, cuts, cuts, left, right, draws.weights)
    risk = float(draws.weights @ draws.particles[0])
    return _rules.RulePosterior(rules, risk, draws.complexity, draws.lam, draws.path)


@kernel
def _risks(
    by_class: Floats,
    borders: Indices,
    features: Indices,
    thresholds: Floats,
    left: Indices,
    right: Indices,
) -> Floats:
    n_correct = np.empty(features.size)
    for i, threshold in enumerate(thresholds):
        below = by_class[features[i], borders[left[i]] : borders[left[i] + 1]]
        above = by_class[features[i], borders[right[i]] : borders[right[i] + 1]]
        n_correct[i] = np.searchsorted(below, threshold, side="right")
        n_correct[i] += above.size - np.searchsorted(above, threshold, side="right")
    return (borders[-1] - n_correct) / borders[-1]
