"""The bound as learners see it. It guides a search, and issues no certificate."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from skpacbayes._utils.typing import Floats
from skpacbayes.certificate._pac_bayes import KL

# Keeps logarithms and slopes finite at a risk of 0 and at a vacuous bound.
_TINY = 1e-12
_LARGEST_RISK = 0.999


class Tangent(NamedTuple):
    """A value whose differential is ``slope * (lam * d risk + d complexity)``."""

    value: float
    lam: float
    slope: float


class Objective(NamedTuple):
    """What a posterior minimises: ``lam * risk + KL``, or without a ``lam`` the bound.

    Every learner that picks ``lam`` by the bound does so here: along a path of
    temperatures by :meth:`best`, or during a descent by :meth:`tangent`.
    """

    n: int
    level: float  # delta, after all payments
    lam: float | None = None

    def bound(self, risks: Any, complexities: Any) -> Any:
        """Return the PAC-Bayes-kl bound, for numbers or arrays with risks in [0, 1]."""
        return KL.bound(np.clip(risks, 0, 1), complexities, max(self.n, 1), self.level)

    def best(self, risks: Floats, complexities: Floats) -> int:
        """Return the position of the posterior, or the draw, with the lowest bound."""
        return int(np.argmin(self.bound(risks, complexities)))

    def tangent(self, risk: float, complexity: float) -> Tangent:
        """Return the objective at a posterior, and the ``lam`` that it amounts to."""
        if self.lam is not None:
            return Tangent(self.lam * risk + complexity, self.lam, 1.0)
        risk = min(max(float(risk), _TINY), _LARGEST_RISK)
        complexity = max(float(complexity), math.log(self.level) + _TINY)
        bound = min(KL.bound(risk, complexity, self.n, self.level), 1 - _TINY)
        # Unlike the bound, -log(1 - bound) keeps a slope where the bound is vacuous.
        value = max(-self.n * math.log1p(-bound), complexity - math.log(self.level))
        # The nats that are worth a unit of risk. The best Gibbs posterior has this lam.
        lam = self.n * math.log(bound * (1 - risk) / (risk * (1 - bound)))
        return Tangent(value, lam, bound / max(bound - risk, _TINY))


def draws_complexity(weights: Floats, log_masses: Floats) -> float:
    """Return ``sum_i w_i log(w_i / u_i)``, which stands for the KL of some draws."""
    used = weights > 0
    return float(xlogy(weights, weights).sum() - weights[used] @ log_masses[used])
