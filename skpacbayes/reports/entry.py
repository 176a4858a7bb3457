"""One line of a report."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from skpacbayes.certificate._text import round_down, round_up
from skpacbayes.certificate.theorems import THEOREMS
from skpacbayes.reports.limits import Proof
from skpacbayes.stored import Stored


@dataclass(frozen=True, repr=False)
class Entry(Stored):
    """An estimate of one metric, and limits that hold with the rest of its report.

    Attributes
    ----------
    metric : str
        Its name.
    label : object
        The class, for a metric of one of more than two classes; else None.
    subgroup : object
        The value of ``by``; None for all rows.
    estimate : float
        scikit-learn's figure on these rows, with no cap; NaN if there is none. Nothing
        guarantees it.
    lower, upper : float
        The limits. One that is not proved is the metric's natural limit.
    n : int
        The number of rows, or of groups, that the limits rest on.
    greater_is_better : bool
        Whether ``lower`` is the end that a one-sided report proves.
    natural_limits : (float, float)
        What is true of every model.
    valid : bool
        False if the entry is withheld.
    reason : str or None
        Why it is withheld or trivial, and the cure.
    share : float
        Its part of the report's ``delta``.
    lower_proofs, upper_proofs : tuple
        The terms of the bounds that add up to each end.
    cap : str or None
        The cap on each row's loss, in words. The limits are proved for the capped
        metric, and then moved outward by what the cap gained on these rows.
    capped_estimate : float or None
        The estimate under that cap.
    column : str or None
        The column of ``by`` that holds the subgroup, if there are several.
    reference : object
        For a gap, the subgroup whose metric is subtracted.
    target : (float, float) or None
        The range in which the metric was asked to be.
    """

    metric: str
    label: Any
    subgroup: Any
    estimate: float
    lower: float
    upper: float
    n: int
    greater_is_better: bool
    natural_limits: tuple[float, float]
    valid: bool = True
    reason: str | None = None
    share: float = 0.0
    lower_proofs: tuple[Proof, ...] = ()
    upper_proofs: tuple[Proof, ...] = ()
    cap: str | None = None
    capped_estimate: float | None = None
    column: str | None = None
    reference: Any = None
    target: tuple[float, float] | None = None

    @property
    def key(self) -> Any:
        """Its key in the report: the metric, then any class, column and subgroup."""
        rest = [p for p in (self.label, self.column, self.subgroup) if p is not None]
        return (self.metric, *rest) if rest else self.metric

    @property
    def trivial(self) -> bool:
        """Whether both ends are natural limits, so that it says nothing."""
        return (self.lower, self.upper) == self.natural_limits

    @property
    def passed(self) -> bool | None:
        """Whether the limits prove its target; None if it has none."""
        if self.target is None:
            return None
        low, high = self.target
        return self.valid and low <= self.lower and self.upper <= high

    @property
    def method(self) -> str:
        """The theorem, named as in a certificate."""
        proofs = self.lower_proofs + self.upper_proofs
        return proofs[0].terms.method if proofs else "trivial"

    def with_end(
        self, is_upper: bool, proofs: tuple[Proof, ...], level: float
    ) -> "Entry":
        """Set one end to what some proofs give, for the report's ``level``."""
        floor, ceiling = self.natural_limits
        end = ceiling if is_upper else floor
        if proofs:
            end = math.fsum(proof.value(level * self.share) for proof in proofs)
            if self.capped_estimate is not None:
                gain = self.estimate - self.capped_estimate
                end += max(gain, 0.0) if is_upper else min(gain, 0.0)
            # Blocks only sample the rows, so a limit could pass the estimate.
            end = max(end, self.estimate) if is_upper else min(end, self.estimate)
            end = min(max(end, floor), ceiling)
        if is_upper:
            return replace(self, upper=end, upper_proofs=proofs)
        return replace(self, lower=end, lower_proofs=proofs)

    def verify(self, level: float) -> bool:
        """Recompute both ends from their terms, and return whether they agree."""
        proofs = self.lower_proofs + self.upper_proofs
        if proofs and not (
            self.valid
            and self.share > 0
            and min(proof.share for proof in proofs) > 0
            and math.fsum(proof.share for proof in proofs) <= 1 + 1e-12
            and all(THEOREMS[p.terms.method].agrees(p.terms) for p in proofs)
        ):
            return False
        lower = self.with_end(False, self.lower_proofs, level).lower
        upper = self.with_end(True, self.upper_proofs, level).upper
        scale = 1e-12 * max((abs(proof.scale) for proof in proofs), default=0.0)
        agrees = partial(math.isclose, rel_tol=1e-9, abs_tol=scale)
        return agrees(self.lower, lower) and agrees(self.upper, upper)

    def in_words(self) -> str:
        """Return the limits that are proved, rounded outward."""
        if not self.valid or self.trivial:
            return "trivial" if self.valid else "withheld"
        lower, upper = round_down(self.lower), round_up(self.upper)
        if self.lower_proofs and self.upper_proofs:
            return f"{lower} to {upper}"
        return f"at least {lower}" if self.lower_proofs else f"at most {upper}"

    def __repr__(self) -> str:
        limits = self.in_words() + f" {self.cap}" * bool(self.cap and not self.trivial)
        return f"Entry({self.key!r}: {limits}, estimate {self.estimate:.4g})"


def as_plain(name: Any) -> Any:
    """Return a label or a subgroup's name as JSON keeps it: a number, or else text."""
    if isinstance(name, np.generic) and name.dtype.kind in "biufU":
        name = name.item()
    if isinstance(name, np.datetime64 | np.timedelta64):  # named as in pandas or Python
        coarse = name.astype(f"{name.dtype.kind}8[us]")
        is_too_fine = isinstance(name.item(), int) and coarse == name
        name = (coarse if is_too_fine else name).item()
    if isinstance(name, timedelta):
        return timedelta.__str__(name)
    if isinstance(name, float):
        return name if math.isfinite(name) else str(name)
    return name if isinstance(name, str | int | None) else str(name)
