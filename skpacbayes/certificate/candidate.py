"""What a learner proposes: a model, the rows that count for it, and its prior mass.

These are the conditions of every proof. For a candidate's bound to be true:

1. Its split is drawn blindly, by :meth:`Sample.split` or :meth:`Sample.folds`.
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
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._copies import Copies, find_copies, hash_examples
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.stored import Stored


class Split(NamedTuple):
    """The rows that may shape the prior, and the rows that count, in random order.

    With groups, ``prior`` has every row of its groups, and ``counted`` one random row
    of each other group.
    """

    prior: Indices
    counted: Indices


@dataclass(frozen=True, eq=False)
class Sample:
    """The validated arguments of ``fit``.

    Attributes
    ----------
    X : {ndarray, CSR matrix} of shape (n_samples, n_features)
        The features, in float64. Never write to them.
    y : ndarray of shape (n_samples,)
        The targets, or for a classifier their positions in ``classes``.
    groups : ndarray of shape (n_samples,) or None
        Each row's group, numbered from 0.
    classes : ndarray of shape (n_classes,) or None
        The labels of a classifier.
    params : dict
        Any further arguments, which only the wrappers take.
    is_seen : ndarray of shape (n_samples,) or None
        For a finished model, the rows that are copies of some that it was fitted on.
    """

    X: Matrix
    y: Array
    groups: Indices | None = None
    classes: Array | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    is_seen: Array | None = None

    @cached_property
    def table(self) -> Matrix:
        """The features as numbers, whatever their container."""
        return as_table(self.X)

    @cached_property
    def hashes(self) -> Array:
        """64 bits for each row with its target."""
        return hash_examples(self.table, self.y)

    @cached_property
    def copies(self) -> Copies | None:
        """The rows that repeat others, unless chance explains them."""
        by_class = self.classes is not None
        return find_copies(
            self.table, self.y, self.hashes, self.groups, by_class, self.is_seen
        )

    @property
    def n_units(self) -> int:
        """The number of groups, or else of rows."""
        return self.y.size if self.groups is None else int(self.groups.max()) + 1

    def rows_of_groups(self, rows: Indices) -> Indices:
        """Return every row of the groups that these rows are in."""
        if self.groups is None:
            return rows
        return np.flatnonzero(np.isin(self.groups, self.groups[rows]))

    def targets(self, rows: Indices) -> Array:
        """Return some rows' targets as ``predict`` gives them."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def split(self, prior_fraction: float, rng: np.random.Generator) -> Split:
        """Give the prior a share of the rows, or of the groups; at least one counts."""
        return split_rows(self.y.size, prior_fraction, self.groups, rng)

    def folds(
        self, n_folds: int, rng: np.random.Generator, without: Indices | None = None
    ) -> list[Split]:
        """Let each fold count in turn. There are no more folds than rows or groups.

        The rows ``without``, the prior rows of an earlier split, are in no fold at all.
        """
        if without is not None and without.size:
            kept = np.delete(np.arange(self.y.size), without)
            groups = None if self.groups is None else self.groups[kept]
            folds = Sample(None, kept, groups).folds(n_folds, rng)
            return [Split(kept[fold.prior], kept[fold.counted]) for fold in folds]
        rows, ranks, n_units = _shuffle(self.y.size, self.groups, rng)
        n_folds = min(n_folds, n_units)
        edges = [n_units * fold // n_folds for fold in range(n_folds + 1)]
        return [_split(rows, ranks, *edges[fold : fold + 2]) for fold in range(n_folds)]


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

    @classmethod
    def of(cls, losses: Floats, complexity: float, **options: Any) -> "Averaged":
        """Return the mass of a posterior whose losses are at hand."""
        return cls(complexity, float(np.mean(losses)), lambda: losses, **options)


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
        Its share of ``delta``.
    mass : Fixed, Drawn, Averaged or OutOfBag
        What it costs to have chosen this model on the rows that count.
    predictor : {"single", "vote", "gibbs"}
        Candidates for "gibbs" compete apart, for ``gibbs_certificate_``.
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


def split_rows(
    n_rows: int,
    prior_fraction: float,
    groups: Indices | None,
    rng: np.random.Generator,
) -> Split:
    """Do the work of :meth:`Sample.split`, for any rows."""
    rows, ranks, n_units = _shuffle(n_rows, groups, rng)
    n_prior = min(round(prior_fraction * n_units), n_units - 1)
    return _split(rows, ranks, n_prior, n_units)


def _shuffle(
    n_rows: int, groups: Indices | None, rng: np.random.Generator
) -> tuple[Indices, Indices | None, int]:
    """Return shuffled rows, each one's group's random rank, and the number of units."""
    rows = rng.permutation(n_rows)
    if groups is None:
        return rows, None, n_rows
    names, codes = np.unique(groups, return_inverse=True)
    return rows, rng.permutation(names.size)[codes[rows]], names.size


def _split(rows: Indices, ranks: Indices | None, start: int, stop: int) -> Split:
    """Count the units from ``start`` to ``stop``."""
    if ranks is None:
        return Split(np.concatenate([rows[:start], rows[stop:]]), rows[start:stop])
    first_of_group = np.unique(ranks, return_index=True)[1]
    is_prior = (ranks < start) | (ranks >= stop)
    return Split(rows[is_prior], rows[first_of_group[start:stop]])
