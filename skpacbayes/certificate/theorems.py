"""The theorem behind each value of ``Certificate.method``, for a loss in [0, 1].

Each says when it applies, and the first that does is used. Which one that is follows
from the kind of candidate, so no choice among them has to be paid for. Stored
certificates are verified against these, so a method never changes its meaning.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from skpacbayes import bounds
from skpacbayes._utils.typing import Array
from skpacbayes.bounds._dirichlet import histogram, quantile
from skpacbayes.certificate.candidate import Drawn, Fixed, Mass

# Below this, a tail probability would soon underflow.
_SMALLEST_LEVEL = 1e-250
# Covers the rounding of the sums that gave the terms, and of the change of units.
_ROUND_UP = 1 + 1e-12
# Bins that a certificate stores. They widen its slack by 2% at 10,000 rows, and by 20%
# at a million, where little is left of it.
_STORED_BINS = 8192

Histogram: TypeAlias = tuple[tuple[float, int], ...]
# In the order of their definitions: those below, and then those of ``_pac_bayes``.
THEOREMS: dict[str, "Theorem"] = {}


class Evidence(NamedTuple):
    """What some independent rows show of a candidate, with losses scaled to [0, 1]."""

    mass: Mass
    complexity: float
    risk: float
    n: int
    losses: Array | None = None  # of one model; a posterior has only its risk
    is_vote: bool = False  # of a posterior, whose risk is that of a random voter
    comparator_rate: float | None = None
    known: tuple[tuple[str, float], ...] = ()  # further terms, such as n_draws

    @classmethod
    def of_losses(cls, losses: Array, mass: Fixed | Drawn) -> "Evidence":
        """Describe one model's losses.

        A model that is named by a row is scored without it. The lowest loss is left
        out, which covers that row whichever it is, and even if it is not among these.
        """
        if isinstance(mass, Fixed) and mass.leave_one_out and losses.size:
            losses = np.delete(losses, np.argmin(losses))
        total = np.count_nonzero(losses) if losses.dtype == bool else losses.sum()
        risk = float(total) / max(losses.size, 1)
        return cls(mass, mass.complexity, risk, losses.size, losses)


class Terms(NamedTuple):
    """All that a theorem needs, other than the level."""

    method: str
    risk: float
    complexity: float
    n: int
    further: tuple[tuple[str, float], ...] = ()
    histogram: Histogram = ()

    def bound(self, level: float) -> float:
        """Return the bound in [0, 1], rounded upward."""
        further: dict[str, Any] = dict(self.further)
        if self.histogram:
            further["histogram"] = self.histogram
        found = THEOREMS[self.method].bound(
            self.risk, self.complexity, self.n, level, **further
        )
        return min(float(found) * _ROUND_UP, THEOREMS[self.method].ceiling)


NOTHING = Terms("trivial", 1.0, 0.0, 0)


class Theorem(ABC):
    """A bound, and the kind of evidence for which it is true."""

    method: ClassVar[str]
    title: ClassVar[str]
    vote_factor: ClassVar[int] = 1
    ceiling: ClassVar[float] = 1.0

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("skpacbayes."):
            THEOREMS[cls.method] = cls()  # type: ignore[abstract]

    def applies(self, evidence: Evidence) -> bool:
        """Whether the theorem covers this evidence."""
        return False

    @abstractmethod
    def bound(self, risk: float, complexity: float, n: int, level: float) -> float:
        """Return the bound that fails with probability at most ``level``."""

    def terms(self, evidence: Evidence) -> Terms:
        """Return the arguments of :meth:`bound`."""
        _, complexity, risk, n, *_, known = evidence
        return Terms(self.method, risk, complexity, n, known)

    def agrees(self, terms: Terms) -> bool:
        """Whether stored terms fit each other, beyond giving their bound."""
        return not terms.histogram


class Trivial(Theorem):
    """No loss exceeds its maximum."""

    method, title = "trivial", "the largest possible loss"

    def applies(self, evidence: Evidence) -> bool:
        counts = [evidence.n, *(n for name, n in evidence.known if name[:2] == "n_")]
        return min(counts) < 1 or evidence.complexity == math.inf

    def bound(self, risk: float, complexity: float, n: int, level: float) -> float:
        return 1.0

    def terms(self, evidence: Evidence) -> Terms:
        return NOTHING


class StatedMomentRatio(Theorem):
    """A loss without a cap, whose mean square is at most k times its squared mean.

    A group's mean loss has a ratio no larger than a random row's, so it serves too.
    """

    method, title = "moment_ratio", "Chernoff's bound under the stated moment ratio"
    ceiling = math.inf

    def applies(self, evidence: Evidence) -> bool:
        return evidence.mass == Fixed() and self.method in dict(evidence.known)

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: float
    ) -> float:
        if math.isinf(risk):
            return risk
        return bounds.moment_ratio_bound(risk, terms[self.method], n, level)


class Binomial(Theorem):
    """A fixed model's number of errors is binomial; a union covers its class."""

    method, title = "binomial", "exact binomial tail"

    def applies(self, evidence: Evidence) -> bool:
        is_count = evidence.losses is not None and evidence.losses.dtype == bool
        return is_count and isinstance(evidence.mass, Fixed)

    def bound(self, risk: float, complexity: float, n: int, level: float) -> float:
        own_level = level * math.exp(-complexity)
        if own_level < _SMALLEST_LEVEL:
            return bounds.occam_bound(risk, complexity, n, level)
        # The tolerance undoes the rounding of n_errors / n, and nothing more.
        n_errors = math.ceil(risk * n * (1 - 1e-14))
        return bounds.binomial_tail_bound(n_errors, n, own_level)


class DirichletBound(Theorem):
    """The same for any loss in [0, 1]. It is a test too, so only a Fixed mass pays."""

    method, title = "dirichlet", "Dirichlet bound"

    def applies(self, evidence: Evidence) -> bool:
        return isinstance(evidence.mass, Fixed) and evidence.losses is not None

    def terms(self, evidence: Evidence) -> Terms:
        assert evidence.losses is not None
        tops, counts = histogram(evidence.losses, _STORED_BINS, 1.0)
        bins = tuple(zip(tops.tolist(), counts.tolist(), strict=True))
        return super().terms(evidence)._replace(histogram=bins)

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: Histogram
    ) -> float:
        own_level = level * math.exp(-complexity)
        if own_level < _SMALLEST_LEVEL:
            return bounds.occam_bound(risk, complexity, n, level)
        tops, counts = map(np.array, zip(*terms["histogram"], strict=True))
        return quantile(tops, counts, own_level, 1.0)

    def agrees(self, terms: Terms) -> bool:
        tops, counts = np.array(terms.histogram, np.float64).reshape(-1, 2).T
        return bool(
            counts.sum() == terms.n
            and np.all((counts >= 1) & (counts % 1 == 0) & (tops >= 0) & (tops <= 1))
            and np.all(np.diff(tops) > 0)
            and terms.risk <= tops @ counts / terms.n * (1 + 1e-9)
        )


class Chernoff(Theorem):
    """Looser than the last, so only stored certificates name it."""

    method, title = "chernoff", "Chernoff bound"

    def bound(self, risk: float, complexity: float, n: int, level: float) -> float:
        return bounds.occam_bound(risk, complexity, n, level)


class FixedSequence(Binomial):
    """Tests in an order fixed beforehand, up to the first failure, share one level.

    A true null can be rejected only if the first true null is. The terms are those of
    the test that came closest to failing, and nothing but its ``limit`` is proved.
    """

    method, title = "fixed_sequence", "exact binomial tests in a fixed order"

    def applies(self, evidence: Evidence) -> bool:
        return False  # only the choice of a threshold runs such tests

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: float
    ) -> float:
        passes = super().bound(risk, complexity, n, level) <= terms["limit"]
        return terms["limit"] if passes else 1.0


def find_terms(evidence: Evidence) -> Terms:
    """Return the terms of the first theorem that applies."""
    risk, complexity = evidence.risk, evidence.complexity
    if math.isnan(risk) or math.isnan(complexity) or complexity == -math.inf:
        raise FloatingPointError(
            f"No certificate: its empirical risk is {risk} and its complexity "
            f"{complexity}. The model's predictions or weights are not finite."
        )
    theorem = next(t for t in THEOREMS.values() if t.applies(evidence))
    if theorem.method != "trivial" and not -1e-9 <= risk <= theorem.ceiling + 1e-9:
        raise ValueError(f"The mean loss is {risk:.6g} times its stated maximum.")
    return theorem.terms(evidence._replace(risk=min(max(risk, 0.0), theorem.ceiling)))
