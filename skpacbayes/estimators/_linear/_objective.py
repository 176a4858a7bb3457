"""What a posterior minimises: the PAC-Bayes-kl bound, or ``lam * risk + KL``."""

import math
from typing import NamedTuple

from skpacbayes._bernoulli import upper_inverse

_TINY = 1e-12


class Tangent(NamedTuple):
    """A value whose differential is ``slope * (lam * d risk + d KL)``."""

    value: float
    lam: float
    slope: float


class Objective(NamedTuple):
    """It only guides the search: no certificate takes its value from here."""

    lam: float | None  # None minimises the bound
    n: int
    level: float  # delta, after all payments

    def at(self, risk: float, complexity: float) -> Tangent:
        if self.lam is not None:
            return Tangent(self.lam * risk + complexity, self.lam, 1.0)
        risk = min(max(float(risk), _TINY), 0.999)
        confidence = math.log(2 * math.sqrt(self.n) / self.level)
        budget = max(float(complexity) + confidence, _TINY) / self.n
        bound = min(upper_inverse(risk, budget), 1 - _TINY)
        log_odds_ratio = math.log(bound * (1 - risk) / (risk * (1 - bound)))
        # Unlike the bound, -log(1 - bound) keeps a slope where the bound is vacuous.
        value = self.n * max(-math.log1p(-bound), budget)
        return Tangent(value, self.n * log_odds_ratio, bound / (bound - risk))
