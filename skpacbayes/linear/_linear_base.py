"""What the two linear classifiers share: all but the way to their posterior."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax

from skpacbayes._utils import constraints, parallel
from skpacbayes._utils.calibration import LOGIT_SCALES, LOWEST_EXPONENT, decide, softmax
from skpacbayes._utils.class_weights import CLASS_WEIGHT, ClassWeight
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.base._prior_rows import PriorRowsClassifier
from skpacbayes.certificate import Averaged, Budget, Candidate, Drawn, Forecast
from skpacbayes.certificate.objective import Objective, draws_complexity
from skpacbayes.certificate.sample import Sample, Split
from skpacbayes.linear import _linear_prior as priors
from skpacbayes.linear import _scores as scoring
from skpacbayes.linear._gaussian_fit import COVARIANCES, WhitenedGaussian, search_scales
from skpacbayes.linear._linear_prior import Centre, LinearPrior, LinearTask, PriorChoice
from skpacbayes.linear._local import local_prior, shrinkage
from skpacbayes.linear._scores import CountedRows, map_rows
from skpacbayes.linear._split_choice import pick_split
from skpacbayes.linear._stored_draws import Particles

_MAX_AUTO_SPLITS = 10  # each one costs a logistic fit, and a share of delta
# A learnt prior leaves the posterior little to add, in nats.
_EXPECTED_COMPLEXITY = 1.0
_SCALE_COST = math.log(LOGIT_SCALES.size)  # of calibrating on the rows that count
_ONE_CLASS = "The training rows have one class. Fit on rows of every class."


# Draws that share the mean, their log masses, and the posterior's own mass if that is
# known. Without it, the draws stand for the posterior.
PosteriorDraws: TypeAlias = tuple[Particles, Floats, Averaged | None]


class BaseLinearClassifier(PriorRowsClassifier):
    """Splits the rows, builds the prior, and picks and certifies the predictor."""

    _constraints: ClassVar[dict[str, constraints.Constraint]] = {
        "n_splits": constraints.COUNT.or_one_of("auto"),
        "kernel": constraints.one_of("linear", "rbf"),
        "n_components": constraints.COUNT,
        "n_moves": constraints.COUNT.or_one_of("auto"),
        "covariance": constraints.one_of(*COVARIANCES),
        "n_draws": constraints.COUNT,
        "max_iter": constraints.COUNT,
        "class_weight": CLASS_WEIGHT,
    }
    _dtypes = np.float64, np.float32  # each block of rows is widened as it is read
    _draws_name: ClassVar[str]  # the parameter that says how many draws to make

    lam: float | str
    n_splits: int | str
    predictor: str
    kernel: str
    n_components: int
    class_weight: ClassWeight
    n_jobs: int | None
    verbose: bool | int
    lam_: float
    coef_: Floats
    intercept_: Floats
    expansion_: dict[str, Array]
    particle_weights_: Floats
    _counts_votes_: bool
    _moving_: Indices  # the columns in which the posterior's models differ
    _particles_: Floats  # their values in those columns

    @property
    def particles_(self) -> Floats:
        """Each particle's coefficients, with the intercept last."""
        return self._particles().in_full()

    def predict(self, X: Matrix) -> Array:
        """Predict with the model that ``certificate_`` is about.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The predicted labels.
        """
        choices = decide(self._scores(X))
        # Fitted on one class, a model still has a score for an absent second one.
        return self.classes_.take(choices, mode="clip")

    def decision_function(self, X: Matrix) -> Floats:
        """Return the linear scores, or for a vote of particles their shares.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, one score that is positive for ``classes_[1]``.
        """
        scores = self._scores(X)
        if len(scores) > 2:
            return scores.T
        return scores[0] if len(scores) == 1 else scores[1] - scores[0]

    def predict_proba(self, X: Matrix) -> Floats:
        """Return the softmax of the scores, or for a vote of particles their shares.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The largest in each row is that of the predicted class. No certificate
            covers their values.
        """
        scores = self._scores(X)
        if len(self.classes_) == 1:
            return np.ones((scores.shape[1], 1))
        if self._counts_votes_:
            return scores.T
        # A tiny lead rounds to a tie, which would go to the first class.
        if len(scores) > 1:
            chances = softmax(scores)[0]
            np.nextafter(chances, 1, out=chances, where=scores == scores.max(axis=0))
            return chances.T
        chances = 1 / (1 + np.exp(-np.maximum(scores, LOWEST_EXPONENT)))
        chances[(chances == 0.5) & (scores > 0)] = np.nextafter(0.5, 1)
        return np.vstack([1 - chances, chances]).T

    @parallel.one_blas_thread()
    def propose(
        self, sample: Sample, budget: Budget, rng: Generator
    ) -> Iterable[Candidate]:
        """Return the posterior's predictor, and its randomised predictor."""
        split_rng, prior_rng, posterior_rng = rng.spawn(3)
        splits, task = self._split(sample, split_rng), self._task(sample)
        n_rows = max(len(task.posterior_rows(rows)) for rows in splits[0])
        # A fit holds about eight arrays with a score for each row and class.
        constraints.check_memory(
            64 * n_rows * len(self.classes_), "Use fewer classes or rows."
        )
        split, centre = pick_split(task, splits, prior_rng, self.n_jobs, self.verbose)
        if (local := sample.on(split)) is not sample:
            task, centre = self._task(local), None
        reason = _ONE_CLASS if len(self.classes_) == 1 else None
        common = Candidate({}, split, split.share_of(budget), trivial_reason=reason)
        if self.prior_fraction == 0:
            choice = priors.data_free_prior(task, split.counted, prior_rng)
            return self._learn_on_counted_rows(common, task, choice, posterior_rng)
        centre = centre or priors.fit_centre(task, split.prior)
        if not self._holds_out():
            choice = priors.learnt_prior(task, centre, split.counted)
            return self._learn_on_counted_rows(common, task, choice, posterior_rng)
        return self._learn_on_prior_rows(common, task, centre, posterior_rng)

    @abstractmethod
    def _fit_posterior(
        self,
        prior: LinearPrior,
        start: WhitenedGaussian,
        counted: CountedRows,
        objective: Objective,
        rng: Generator,
    ) -> PosteriorDraws:
        """Learn from the counted rows; set ``lam_`` and the posterior's attributes."""

    @abstractmethod
    def _fit_local_posterior(
        self, prior: LinearPrior, counted: CountedRows, level: float, rng: Generator
    ) -> Floats:
        """Learn from the prior rows at ``lam_``; set the model and the posterior.

        Return its chance of error on each counted row. Those rows and the ``level`` of
        their bound may go into diagnostics, and into nothing that predicts.
        """

    def _learn_on_prior_rows(
        self, common: Candidate, task: LinearTask, centre: Centre, rng: Generator
    ) -> list[Candidate]:
        """Return a posterior and its mean or vote, which saw no row that counts."""
        prior = local_prior(task, centre, common.split.prior)
        self.expansion_ = centre.features.expansion
        counted = self._prepare(task, prior, common.split.counted)
        lam, weights = constraints.finite_lam(self.lam), prior.whitened.weights
        if lam is None:  # the effective number of rows, at which an error costs one nat
            lam = float(weights.sum() ** 2 / max(weights @ weights, 1))
        self.lam_, level = lam, common.budget.level
        errors = self._fit_local_posterior(prior, counted, level, rng)
        self._counts_votes_ = self.predictor == "vote" and hasattr(self, "_particles_")
        whole = replace(common, mass=Averaged.of(errors, 0.0), predictor="gibbs")
        return [
            replace(common, predictor=self.predictor),
            *_with_comparators(whole, Forecast(centre.fit.expected_risk, 0.0)),
        ]

    def _learn_on_counted_rows(
        self, common: Candidate, task: LinearTask, choice: PriorChoice, rng: Generator
    ) -> list[Candidate]:
        """Return a posterior and a draw or its vote, which pay for their divergence."""
        search_rng, posterior_rng, draw_rng = rng.spawn(3)
        budget = common.budget.one_of("prior scales", len(choice.scales))
        budget = budget.one_of("prior widths", choice.n_widths)
        common, rows = replace(common, budget=budget), common.split.counted
        forecast, level = None, budget.level
        if choice.expected_risk is not None:
            forecast = Forecast(choice.expected_risk, _EXPECTED_COMPLEXITY)
            level = budget.one_of("comparators", 2).level
        self.expansion_ = choice.expansion
        counted = self._prepare(task, choice.prior, rows)
        objective = Objective(rows.size, level, constraints.finite_lam(self.lam))
        prior, start = search_scales(choice, objective, search_rng)
        draws, log_masses, mass = self._fit_posterior(
            prior, start, counted, objective, posterior_rng
        )
        errors = draws.errors(counted)
        if mass is None:
            self._particles_, self.particle_weights_ = draws.values, draws.weights
            complexity = draws_complexity(draws.weights, log_masses)
            mass = Averaged.of(np.einsum("i,ij->j", draws.weights, errors), complexity)
        if self.predictor == "vote":
            model = as_model(counted.calibrate(draws.shared))
            model["_counts_votes_"] = hasattr(self, "_particles_")
            own = replace(common, model=model, mass=mass, predictor="vote")
        else:
            risks = np.einsum("ij,j->i", errors, task.weights(rows)) / rows.size
            kept, log_mass = resample_one(draw_rng, risks, log_masses, self.lam_)
            model, cost = as_model(counted.calibrate(draws.values[kept])), _SCALE_COST
            own = replace(
                common, model=model, mass=Drawn(-log_mass), score_complexity=cost
            )
        whole = replace(common, mass=mass, predictor="gibbs")
        return [*_with_comparators(own, forecast), *_with_comparators(whole, forecast)]

    def _prepare(
        self, task: LinearTask, prior: LinearPrior, rows: Indices
    ) -> CountedRows:
        """Make room for the posterior's draws, and return the rows that score them."""
        n_draws, self._moving_ = getattr(self, self._draws_name), prior.moving
        n_bytes = 40 * task.n_scores * prior.moving.size + 3 * rows.size + 8000
        constraints.check_memory(n_draws * n_bytes, f"Lower {self._draws_name}.")
        return CountedRows(task.X, task.y[rows], rows, self.expansion_)

    def _keep_mean(self, prior: LinearPrior, z: Floats) -> float:
        """Predict with the model of ``z``; return the factor that it was scaled by."""
        unit = prior.sharpness * shrinkage(prior.whitened, z)
        weights = prior.centre.copy()
        weights[:, prior.moving] = prior.weights(z)
        self.__dict__.update(as_model(unit * weights))
        return unit

    def _keep_particles(self, values: Floats, counted: CountedRows) -> Floats:
        """Let equally weighted draws be the posterior; return each row's error."""
        self._particles_ = values
        self.particle_weights_ = np.full(len(values), 1 / len(values))
        return self._particles().errors(counted).mean(axis=0)

    def _weights(self) -> Floats:
        return np.column_stack([self.coef_, self.intercept_])

    def _particles(self) -> Particles:
        values, weights = self._particles_, self.particle_weights_
        return Particles(self._weights(), self._moving_, values, weights)

    def _draw_classes(self, X: Matrix, shape: tuple[int, int], rng: Generator) -> Array:
        particles = self._particles()
        drawn = rng.choice(particles.weights.size, shape, p=particles.weights)
        used, places = np.unique(drawn, return_inverse=True)
        places = np.broadcast_to(places.reshape(shape), (shape[0], X.shape[0]))
        particles = particles._replace(values=particles.values[used])
        choose, parts = particles.chooser(), []
        for block, inputs in scoring.input_blocks(X, self.expansion_, used.size):
            parts.append(np.take_along_axis(choose(inputs), places[:, block], axis=0))
        return np.hstack(parts)

    def _split(self, sample: Sample, rng: Generator) -> list[Split]:
        """Let disjoint folds count in turn, if their number and size allow it."""
        n_folds = round(1 / (1 - self.prior_fraction), 6)
        if isinstance(self.n_splits, str) or self.prior_fraction == 0:
            n_splits = min(math.floor(n_folds), _MAX_AUTO_SPLITS)
        else:
            n_splits = self.n_splits
        if n_splits == n_folds > 1:
            return sample.folds(n_splits, rng)
        constraints.check_memory(8 * sample.y.size * n_splits, "Lower n_splits.")
        return list(sample.splits(self.prior_fraction, n_splits, rng))

    def _task(self, sample: Sample) -> LinearTask:
        n_components = self.n_components if self.kernel == "rbf" else None
        rows = sample.X, sample.y, self.classes_, sample.weights
        return LinearTask(*rows, self.class_weight, n_components, sample.groups)

    def _scores(self, X: Matrix) -> Floats:
        """Return linear scores or shares of the vote, with rows on the last axis."""
        X = self.validate_features(X)
        if self._counts_votes_:
            particles = self._particles()
            shares = particles.voter(max(len(self.classes_), 2))
            return map_rows(shares, X, self.expansion_, particles.weights.size)
        score = partial(
            scoring.linear_scores, coef=self.coef_, intercept=self.intercept_
        )
        if self.expansion_ or X.dtype == np.float32:
            return map_rows(score, X, self.expansion_, self.coef_.shape[1])
        return score(X)


def as_model(weights: Floats) -> dict[str, Any]:
    """Return the attributes with which one linear model predicts."""
    return {
        "coef_": weights[:, :-1].copy(),
        "intercept_": weights[:, -1].copy(),
        "_counts_votes_": False,
    }


def _with_comparators(one: Candidate, forecast: Forecast | None) -> list[Candidate]:
    """Try the kl bound and, given a forecast, Catoni's."""
    forecasts = [None] if forecast is None else [None, forecast]
    budget = one.budget.one_of("comparators", len(forecasts))
    return [replace(one, budget=budget, forecast=each) for each in forecasts]


def resample_one(
    rng: Generator, risks: Floats, log_masses: Floats, lam: float
) -> tuple[int, float]:
    """Resample one draw towards the Gibbs posterior, and return it with its log mass.

    Dividing its mass by its chance keeps ``E[u f(draw)]`` as it was, and makes
    ``lam * risk - log(mass)`` no larger than that of the best of the draws.
    """
    log_chances = log_softmax(log_masses - lam * (risks - risks.min()))
    kept = int(rng.choice(risks.size, p=np.exp(log_chances)))
    return kept, float(log_masses[kept] - log_chances[kept])
