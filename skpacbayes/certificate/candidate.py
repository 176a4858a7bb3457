"""What a learner proposes: a model, the rows that count for it, and its prior mass.

These are the conditions of every proof. For a candidate's bound to be true:

1. Its split comes from the :class:`Sample`, which draws it blindly.
2. Its prior, metric, forecast and budget depend on none of the rows that count. Where
   a search over ``lam`` is free, as it is only for some estimators of this library,
   they and any held-out model do not depend on ``lam`` either.
3. Its mass is what the mass's own class says. The model itself may read every row, as
   far as that mass pays for it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skpacbayes._utils.constraints import check, one_of
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.certificate.sample import Split
from skpacbayes.stored import Stored


@dataclass(frozen=True)
class Fixed(Stored):
    """A member of a countable class, whose prior mass is ``exp(-complexity)``.

    The masses of the class add up to at most 1, and ignore the rows that count. The
    default is a model that never saw those rows.

    Attributes
    ----------
    complexity : float
        Minus the log of the mass.
    leave_one_out : bool
        Whether the member is named by one of the rows that count, as a threshold at a
        row is. Its losses are then charged to one row fewer.
    other_class : Metric or None
        A metric of one class, whose rows had no part in the choice but for their label.
    other_class_complexity : float
        What that metric pays instead, under masses of its own.
    """

    complexity: float = 0.0
    leave_one_out: bool = False
    other_class: Metric | None = None
    other_class_complexity: float = 0.0

    def __post_init__(self) -> None:
        if self.complexity < 0:
            raise ValueError(
                f"A Fixed mass is at most 1: {self.complexity} is negative."
            )


@dataclass(frozen=True)
class Drawn(Stored):
    """One of some weighted draws, picked by any rule.

    Their masses u must satisfy ``E[sum_i u_i f(draw_i) | data] <= E_prior f`` for every
    ``f >= 0``, as ``prior / (N q)`` does for N independent draws from q. Such a mass
    depends on the rows that count, so it never meets a tail bound.

    Attributes
    ----------
    complexity : float
        Minus the log of this draw's mass. It may be negative.
    """

    complexity: float


@dataclass(frozen=True)
class Averaged:
    """A whole posterior, for its randomised predictor or its majority vote.

    No call of ``predict`` gives a posterior's mean loss, so the learner states it.

    Attributes
    ----------
    complexity : float
        Its KL divergence from the prior; for weighted draws, ``sum w log(w / u)``.
    risk : float
        Its mean loss on the rows that count.
    row_losses : callable
        Returns its mean loss on each of those rows. It is called only if needed.
    n_passes : int or None
        If each row's loss is estimated, the number of fresh draws behind it.
    leave_one_out : bool
        As for :class:`Fixed`.
    """

    complexity: float
    risk: float
    row_losses: Callable[[], Floats]
    n_passes: int | None = None
    leave_one_out: bool = False
    _n_rows: int | None = None

    @classmethod
    def of(cls, losses: Floats, complexity: float, **options: Any) -> "Averaged":
        """Return the mass of a posterior whose losses are at hand."""
        risk = float(np.mean(losses))
        return cls(complexity, risk, lambda: losses, _n_rows=len(losses), **options)

    @cached_property
    def _losses(self) -> Floats:
        return self.row_losses()


Mass: TypeAlias = Fixed | Drawn | Averaged | OutOfBag


class Forecast(NamedTuple):
    """A guess of the losses and the complexity, from which a comparator is fixed.

    ``losses`` is a mean loss, or the losses of some rows that do not count. A bad guess
    only loosens the bound.
    """

    losses: float | Floats
    complexity: float


class MomentRatio(NamedTuple):
    """A user's bound on ``E loss^2 / (E loss)^2``, and that ratio on held-out rows."""

    stated: float
    observed: float


class Claim(NamedTuple):
    """A further statement about a candidate, which is issued if the candidate is kept.

    It is its own statement, at the candidate's budget.
    """

    metric: Metric
    terms: list[Any]  # of a theorem, on the counted rows and then without copies
    reason: str | None = None  # why it is trivial, or needs a word
    on_class: int | None = None  # a class's position, if it bounds that class's error
    details: Mapping[str, Any] | None = None  # further fields of it


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model that an estimator could end its fit with.

    Attributes
    ----------
    model : mapping
        The fitted attributes that make ``predict`` this model, by name. They are set on
        the estimator if this candidate has the lowest bound.
    split : Split
        The rows that count, and the rows that the prior may have seen.
    budget : Budget
        Its share of ``delta``. The core lowers it to its split's, if need be.
    mass : Fixed, Drawn, Averaged or OutOfBag
        What it costs to have chosen this model on the rows that count.
    predictor : {"single", "vote", "gibbs"}
        Candidates for "gibbs" compete apart, for ``gibbs_certificate_``; those on the
        split of the model that is kept, if there are any.
    metric : Metric or None
        What to bound. None is a classifier's error rate.
    forecast : Forecast or None
        If given, Catoni's bound takes the place of the kl bound.
    predictions : ndarray or None
        What ``predict`` gives on the rows that count, if that is already at hand.
    trivial_reason : str or None
        Why there is nothing to certify, if so.
    score_complexity : float
        The further nats by which ``predict_proba`` depends on the rows that count;
        infinite if there is no telling, and negative if it depends on them less.
    moment_ratio : MomentRatio or None
        What lets a held-out model's loss go without a cap.
    left_out : (ndarray, ndarray) or None
        A regressor's targets on prior rows, and its predictions were each held out.
        They shape its intervals; without them, its own predictions there do.
    claims : mapping
        Further statements, by the name of the attribute that is to hold each.
    """

    model: Mapping[str, Any]
    split: Split
    budget: Budget
    mass: Mass = field(default_factory=Fixed)
    predictor: str = "single"
    metric: Metric | None = None
    forecast: Forecast | None = None
    predictions: Array | None = None
    trivial_reason: str | None = None
    score_complexity: float = 0.0
    moment_ratio: MomentRatio | None = None
    left_out: tuple[Floats, Floats] | None = None
    claims: Mapping[str, Claim] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check("predictor", self.predictor, one_of("single", "vote", "gibbs"))


def covers_whole_groups(mass: Mass | None) -> bool:
    """Whether every row of the counted groups may be scored, and not one of each."""
    return isinstance(mass, Fixed) and not mass.leave_one_out


def mass_for(
    metric: Metric, mass: Mass | None, score_complexity: float
) -> Fixed | Drawn | None:
    """Return the mass of whatever a metric reads of one model; None if it has none."""
    if not isinstance(mass, Fixed | Drawn):
        return None
    if isinstance(mass, Fixed) and mass.other_class and mass.other_class == metric:
        return Fixed(mass.other_class_complexity)
    if not metric.uses_scores:
        return mass
    complexity = mass.complexity + score_complexity
    return replace(mass, complexity=complexity) if complexity < math.inf else None
