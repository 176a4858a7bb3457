"""What both sparse estimators do: sample all the rows, and propose one model."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.steps import AFFINE, ONE_HOT
from skpacbayes._utils import constraints
from skpacbayes._utils.class_weights import CLASS_WEIGHT
from skpacbayes._utils.constraints import COUNT, FLAG, check, given, interval
from skpacbayes._utils.typing import Array, Floats, Seed
from skpacbayes.base import BaseCertified, SampleWeightMixin
from skpacbayes.certificate import Budget, Candidate, Drawn, Sample, Split, easiest
from skpacbayes.sparse._chains import LONGEST_ROUND, ChainSettings
from skpacbayes.sparse._draw_prior import DataFreePrior, LearntPrior
from skpacbayes.sparse._pilot_chain import Learner, Pilot
from skpacbayes.sparse._predictor import Draw, draw_model, project_mean
from skpacbayes.sparse._summary import Summary

_NO_SPREAD = (
    "The prior rows are too few, or their targets are all equal. Fit on more rows, or "
    "raise prior_fraction."
)
_FEWEST_PRIOR_ROWS = 3
_TOO_DENSE = (
    "Every row trained the model, and they are too few to pay for its coefficients. "
    "hold_out=True gives a bound, at some cost in accuracy."
)
# With fewer counted rows for each coefficient, a draw's bound is next to the cap.
_ROWS_PER_COEFFICIENT = 3
_SHARES = 0.95, 0.05  # of delta, for a fold and for a draw, which pays tens of nats
# The share of the error that a held-out model may lose. An ample fold gives a bound
# within about half as much again as the error, which is worth twice the cost.
_LARGEST_COST, _AMPLE_FOLD = 0.035, 80
_AMPLE_FOLD_OF_LABELS = 20  # their loss needs no cap, so fewer rows do
_USUAL_ERROR = 0.2  # their cost is a share of this, as a small rate may well double
_SMALLEST_FOLD = 10  # fewer rows prove next to nothing
# The easiest of so many splits gains more than a draw notices of their 4 nats.
_N_SPLITS = 64
_WORRYING_R_HAT = 1.2  # the customary limit of Brooks and Gelman (1998)
# A chain's trace, its state and totals, and its Python objects.
_BYTES_PER_SWEEP, _BYTES_PER_COLUMN, _BYTES_PER_CHAIN = 120, 150, 20_000
_CHANCE = interval(0, 1, "(]").or_one_of("auto")


def _are_chances(value: Any) -> bool:
    if hasattr(value, "items"):  # a dict or a Series
        value = [chance for _, chance in value.items()]
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return all(map(_CHANCE.accepts, value if is_list else [value]))


class SparseExponentialWeights(SampleWeightMixin, BaseCertified):
    """A spike-and-slab posterior, and one sparse linear model with a certificate."""

    _constraints: ClassVar[dict[str, constraints.Constraint]] = {
        "inclusion_probability": constraints.Rule(
            "a number in (0, 1], 'auto', or a list or dict of them", _are_chances
        ),
        "slab_width": interval(1e-12, 1e12, "[]").or_one_of("auto"),
        "max_features": COUNT.or_one_of("auto"),
        "fit_intercept": FLAG,
        "class_weight": CLASS_WEIGHT,
        "n_chains": COUNT,
        "n_sweeps": COUNT.or_one_of("auto"),
    }

    lam: float | str
    inclusion_probability: float | str | ArrayLike | Mapping[Any, float]
    slab_width: float | str
    max_features: int | str
    fit_intercept: bool
    hold_out: bool | str
    cv: int
    prior_fraction: float
    n_chains: int
    n_sweeps: int | str
    random_state: Seed
    n_jobs: int | None
    verbose: bool | int

    def get_support(self, indices: bool = False, *, fdr: float = 0.1) -> Array:
        """Select the likeliest features, at a given rate of false discoveries.

        This is the longest list whose mean posterior chance of a zero coefficient is at
        most ``fdr``. It trusts the model and its prior, and is not certified.

        Parameters
        ----------
        indices : bool, default=False
            Whether to return positions in place of a mask.
        fdr : float in (0, 1), default=0.1
            The share of the selected features that is expected to have no effect.

        Returns
        -------
        ndarray of shape (n_features,) or (n_selected,)
            The mask, or the positions in ascending order.
        """
        check_is_fitted(self)
        check("indices", indices, FLAG)
        check("fdr", fdr, interval(0, 1))
        # A forced feature is no discovery, and must not dilute the false ones.
        selected = self.prior_inclusion_probabilities_ == 1
        order = np.argsort(-self.inclusion_probabilities_, kind="stable")
        order = order[~selected[order]]
        chances = self.inclusion_probabilities_[order]
        rates = np.cumsum(1 - chances) / np.arange(1, order.size + 1)
        # Nor may sure features carry along one that is probably false.
        selected[order] = (rates <= fdr) & (chances > min(0.5, 1 - fdr))
        return np.flatnonzero(selected) if indices else selected

    def credible_intervals(self, coverage: float = 0.9) -> Floats:
        """Return an equal-tailed posterior interval for each coefficient.

        The limits are quantiles of ``coef_draws_``, so more chains make them finer.
        They trust the model and its prior, and are not certified.

        Parameters
        ----------
        coverage : float in (0, 1), default=0.9
            The posterior probability of each interval.

        Returns
        -------
        ndarray of shape (n_features, 2)
            The lower and upper limits. Both are 0 for an unlikely feature.
        """
        check_is_fitted(self)
        check("coverage", coverage, interval(0, 1))
        draws, tail = self.coef_draws_, (1 - coverage) / 2
        if tail * (draws.shape[0] + 1) < 1 - 1e-9:
            raise ValueError(
                f"A coverage of {coverage:g} needs more than these {draws.shape[0]} "
                "posterior draws. Lower it, or raise n_chains."
            )
        limits, used = np.zeros((draws.shape[1], 2)), np.unique(draws.indices)
        # These plotting positions cover a further draw with exactly that probability.
        limits[used] = np.quantile(
            draws[:, used].toarray(), [tail, 1 - tail], axis=0, method="weibull"
        ).T
        return limits

    def propose(
        self, sample: Sample, budget: Budget, rng: Generator
    ) -> Iterable[Candidate]:
        """Return a model of all rows but one fold, or a draw that has seen them all.

        A pilot on all the rows, which ignores ``lam``, picks among options that are
        drawn blindly and paid for. It passes nothing else to a held-out model or prior.
        """
        pilot_rng, chain_rng, split_rng, model_rng = rng.spawn(4)
        rows = np.arange(sample.y.size)
        pilot = Pilot(self._make_learner(sample), rows, pilot_rng)
        holds_out, budget = self._choose_kind(pilot.summary, sample.n_units, budget)
        n_splits = _N_SPLITS if self.prior_fraction else 1
        if holds_out:
            splits: Iterable[Split] = sample.folds(self.cv, split_rng)
        else:
            splits = sample.splits(self.prior_fraction, n_splits, split_rng)
        split = easiest(splits, pilot.losses())
        if (local := sample.on(split)) is not sample:
            pilot = Pilot(self._make_learner(local), rows, pilot_rng)
        size = _BYTES_PER_SWEEP * (given(self.n_sweeps) or LONGEST_ROUND)
        size += _BYTES_PER_COLUMN * pilot.design.n_columns + _BYTES_PER_CHAIN
        constraints.check_memory(self.n_chains * size, "Lower n_chains or n_sweeps.")
        posterior = pilot.sample(
            constraints.finite_lam(self.lam), self.n_chains, chain_rng
        )
        self._describe(posterior, chain_rng)
        self._warn_if_chains_disagree()
        learner, bare = pilot.learner, Candidate({}, split, split.share_of(budget))
        if holds_out:
            del pilot, posterior  # each holds a copy of X
            return [self._propose_held_out(learner, bare, model_rng)]
        bare = replace(bare, mass=Drawn(np.inf))  # it has no mass until it is drawn
        return [self._propose_draw(pilot, posterior, bare, model_rng)]

    @abstractmethod
    def _candidate(
        self, model: Draw, bare: Candidate, residuals: Floats, complexity: float
    ) -> Candidate:
        """Fill in the model and what to bound.

        ``residuals`` are left-out errors of the prior rows, and ``complexity`` is what
        those rows expect the model to cost.
        """

    def _choose_kind(
        self, pilot: Summary, n_units: int, budget: Budget
    ) -> tuple[bool, Budget]:
        """Return whether to hold out a fold, and that option's budget."""
        if self.hold_out != "auto" or self.prior_fraction == 0:
            return self._must_hold_out() and n_units > 1, budget
        for_fold, for_draw = budget.split("kinds of model", *_SHARES)
        # The excess risk over the noise is about the mean leverage, and falls as 1 / n.
        size, cost = n_units / self.cv, pilot.leverage / (self.cv - 1)
        ample = _AMPLE_FOLD
        if pilot.design.signs.size:  # an error rate goes as the root of the latent MSE
            error = math.asin(math.sqrt(min(pilot.noises.mean(), 1.0))) / math.pi
            ample, cost = _AMPLE_FOLD_OF_LABELS, cost / 2 * error / _USUAL_ERROR
        is_cheap = cost < _LARGEST_COST * (2 if size >= ample else 1)
        can_spare = is_cheap and size >= _SMALLEST_FOLD
        return can_spare, for_fold if can_spare else for_draw

    def _propose_held_out(
        self, learner: Learner, bare: Candidate, rng: Generator
    ) -> Candidate:
        pilot = Pilot(learner, bare.split.prior, rng)
        # Only their mean is used, which takes fewer chains than an interval does.
        posterior = pilot.sample(
            constraints.finite_lam(self.lam), -(-self.n_chains // 2), rng
        )
        model = project_mean(posterior, given(self.max_features))
        for_cap = posterior if self.lam == "auto" else pilot.extend(rng)  # without lam
        return self._candidate(model, bare, pilot.left_out_errors(for_cap), 0.0)

    def _propose_draw(
        self, pilot: Pilot, posterior: Summary, bare: Candidate, rng: Generator
    ) -> Candidate:
        learner, (rows, counted) = pilot.learner, bare.split
        max_features, is_learnt = given(self.max_features), self.prior_fraction > 0
        prior_rng, draw_rng = rng.spawn(2)
        prior = DataFreePrior(learner.X.shape[1])
        has_rows = (rows if is_learnt else learner.y).size >= _FEWEST_PRIOR_ROWS
        if is_learnt and has_rows:
            prior = LearntPrior(Pilot(learner, rows, prior_rng), prior_rng)
        is_one_unit = self._must_hold_out()  # or a fold would have been held out
        has_spread = prior.target_scale and posterior.design.target_scale
        if is_one_unit or not has_rows or not has_spread:
            bare = replace(bare, trivial_reason=_NO_SPREAD)
            model = project_mean(posterior, max_features)
            return self._candidate(model, bare, np.empty(0), 0.0)
        if self.hold_out == "auto" and is_learnt:
            size = np.count_nonzero(project_mean(pilot.summary, max_features).coef)
            if _ROWS_PER_COEFFICIENT * size > counted.size:
                # The bound is then the cap itself, which is true of any cap.
                bare = replace(bare, trivial_reason=_TOO_DENSE)
                model = project_mean(posterior, max_features)
                return self._candidate(model, bare, prior.residuals, 0.0)
        model = draw_model(posterior, prior, max_features, draw_rng)
        bare = replace(bare, mass=Drawn(-model.log_mass))
        return self._candidate(model, bare, prior.residuals, prior.expected_complexity)

    def _make_learner(self, sample: Sample) -> Learner:
        half_width = (given(self.slab_width) or 0.0) / 2
        return Learner(
            sample.X,
            sample.y,
            sample.groups,
            sample.classes,
            bool(self.fit_intercept),
            ChainSettings(inclusion=self._chances(sample), half_width=half_width),
            sample.weights,
            getattr(self, "class_weight", None),
            given(self.n_sweeps),
            self.n_jobs,
            self.verbose,
        )

    def _chances(self, sample: Sample) -> Floats:
        """Return each feature's prior chance of inclusion, or 0 to sample it."""
        stated: Any = self.inclusion_probability
        chances = np.zeros(sample.X.shape[1])
        if hasattr(stated, "items"):
            positions = _positions_of(list(stated.keys()), sample)
            chances[positions] = [given(chance) or 0.0 for _, chance in stated.items()]
        elif np.isscalar(stated):
            chances[:] = given(stated) or 0.0
        elif len(stated) == chances.size:
            chances[:] = [given(chance) or 0.0 for chance in stated]
        else:
            raise ValueError(
                f"inclusion_probability has {len(stated)} entries for {chances.size} "
                "features."
            )
        return chances

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        if self.prior_fraction == 0 and not self._must_hold_out():
            return frozenset()  # the data-free prior is in the units that it is given
        # A scaler's centre would be an intercept, and a new level moves the positions.
        is_uniform = np.isscalar(self.inclusion_probability)
        kept = {AFFINE: self.fit_intercept, ONE_HOT: is_uniform}
        return frozenset(name for name in kept if kept[name])

    def _is_lam_free(self) -> bool:
        return not (self.prior_fraction if self.hold_out == "auto" else self.hold_out)

    def _must_hold_out(self) -> bool:
        return bool(given(self.hold_out))

    def _describe(self, posterior: Summary, rng: Generator) -> None:
        """Name what the chains found."""
        design = posterior.design
        chances = np.zeros((2, design.n_features))
        chances[:, design.scaling.columns] = posterior.inclusion, posterior.chances
        self.inclusion_probabilities_, self.prior_inclusion_probabilities_ = chances
        mean = design.to_user_units(posterior.mean)
        self.posterior_mean_, self.posterior_intercept_ = mean
        self.coef_draws_, intercepts = design.draws_to_user_units(posterior.draws)
        self.intercept_draws_ = intercepts + posterior.level_changes(rng)
        self.lam_ = float(posterior.lam if isinstance(self.lam, str) else self.lam)
        self.energy_trace_ = posterior.energies
        self.r_hat_ = posterior.r_hat if design.target_scale > 0 else 1.0

    def _warn_if_chains_disagree(self) -> None:
        if self.r_hat_ > _WORRYING_R_HAT:
            warnings.warn(
                f"The chains disagree (r_hat_ = {self.r_hat_:.2f}), so the inclusion "
                "probabilities are rough and the predictions may suffer. "
                f"Raise n_sweeps above {self.energy_trace_.shape[1]}. The certificate "
                "holds regardless.",
                ConvergenceWarning,
                stacklevel=5,
            )


def _positions_of(features: list[Any], sample: Sample) -> list[int]:
    """Read whole numbers as positions, unless they all name columns."""
    names = [*enumerate(sample.names or [])]
    places: dict[Any, int] = {name: j for j, name in names[::-1]}  # the first wins
    if all(str(feature) in places for feature in features):
        features = list(map(str, features))
    places |= {j: j for j in range(sample.X.shape[1])}
    if strays := [feature for feature in features if feature not in places]:
        raise ValueError(
            f"inclusion_probability names {strays[0]!r}, which is neither the name "
            "nor the position of a feature."
        )
    positions = [places[feature] for feature in features]
    if len(set(positions)) < len(positions):
        raise ValueError("inclusion_probability names a feature twice.")
    return positions
