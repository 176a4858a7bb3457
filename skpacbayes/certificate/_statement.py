"""The fields of a certificate, and the arithmetic that ties them together."""

import math
from dataclasses import dataclass, field
from typing import Any

from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.theorems import THEOREMS, Histogram, Terms
from skpacbayes.stored import Stored


@dataclass(frozen=True, repr=False)
class Statement(Stored):
    """A certificate without its text or its JSON, which both build on this."""

    bound: float
    empirical_risk: float
    complexity: float
    n: int
    delta: float
    method: str
    predictor: str
    loss: Metric
    valid: bool
    reason: str | None
    nominal_bound: float
    terms: tuple[tuple[str, float], ...] = ()
    payments: tuple[tuple[str, float], ...] = ()
    baseline: float | None = None
    label: str | None = None
    grouped: bool = False
    copied_share: float = 0.0
    capped_share: float | None = None
    histogram: Histogram = ()
    classes: tuple[Any, ...] = field(default=(), compare=False)

    @property
    def level(self) -> float:
        """``delta`` after all payments: the level at which the theorem is applied."""
        return Budget(self.delta, self.payments).level

    @property
    def trivial(self) -> bool:
        """Whether the bound is the largest possible loss, and so says nothing."""
        return self.bound >= self.loss.maximum

    @property
    def unit_terms(self) -> Terms:
        """The arguments of the theorem, for the loss scaled to [0, 1]."""
        is_trivial, rest = self.method == "trivial", (self.terms, self.histogram)
        risk = 1.0 if is_trivial else self.loss.to_unit(self.empirical_risk)
        return Terms(self.method, risk, self.complexity, self.n, *rest)

    def verify(self) -> bool:
        """Recompute the bound from the terms, and return whether it agrees.

        This checks the arithmetic. It cannot tell whether the terms came from the data.
        """
        if not THEOREMS[self.method].agrees(self.unit_terms):
            return False
        nominal = self._evaluate(self.complexity, self.level)
        bound = nominal if self.valid else self.loss.maximum
        is_bound = math.isclose(self.bound, bound, rel_tol=1e-9)
        return is_bound and math.isclose(self.nominal_bound, nominal, rel_tol=1e-9)

    def breakdown(self) -> dict[str, float]:
        """Return named terms that add up to ``nominal_bound``.

        Each is the rise of the bound when one more cost is taken into account.
        """
        if self.method == "trivial":
            return {"largest possible loss": self.nominal_bound}
        factor = THEOREMS[self.method].vote_factor
        totals = {"empirical risk": self.empirical_risk}
        if factor > 1:
            totals["vote's factor"] = min(factor * self.empirical_risk, 1.0)
        totals["finite sample"] = self._evaluate(0.0, self.delta)
        if self.complexity:
            totals["complexity"] = self._evaluate(self.complexity, self.delta)
        if self.payments:
            totals["choices paid for"] = self.nominal_bound
        before = [0.0, *totals.values()]
        return {name: totals[name] - before[i] for i, name in enumerate(totals)}

    def _evaluate(self, complexity: float, level: float) -> float:
        if self.method == "trivial":
            return self.loss.maximum
        terms = self.unit_terms._replace(complexity=complexity)
        return self.loss.from_unit(terms.bound(level))
