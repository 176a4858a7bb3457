"""What the two linear classifiers share: all but the way to their posterior."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import log_softmax

from skpacbayes._audit.steps import SCALING_INVARIANCES
from skpacbayes._utils.calibration import LOWEST_EXPONENT, softmax
from skpacbayes._utils.class_weights import CLASS_WEIGHT, ClassWeight
from skpacbayes._utils.constraints import (
    COUNT,
    Constraint,
    check_memory,
    finite_lam,
    one_of,
)
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.base import (
    BaseCertifiedClassifier,
    LogProbaMixin,
    RandomisedPredictorMixin,
)
from skpacbayes.certificate import (
    Averaged,
    Budget,
    Candidate,
    Drawn,
    Forecast,
    Sample,
    Split,
)
from skpacbayes.certificate.objective import Objective, draws_complexity
from skpacbayes.linear._gaussian_fit import COVARIANCES
from skpacbayes.linear._linear_prior import (
    Centre,
    Labels,
    LinearPrior,
    WhitenedRows,
    data_free_prior,
    fit_centre,
    learnt_prior,
    posterior_rows,
)
from skpacbayes.linear._local import LocalPrior, local_prior
from skpacbayes.linear._scores import (
    LOGIT_SCALES,
    CountedRows,
    decide,
    input_blocks,
    linear_scores,
)
from skpacbayes.linear._split_choice import pick_split
from skpacbayes.linear._stored_draws import Particles, vote_shares

# The posterior learns from the larger part of a split. From this prior_fraction on,
# that is the prior rows, and the result is held out.
_HELD_OUT_FRACTION = 0.5
_MAX_AUTO_SPLITS = 10  # each one costs a logistic fit, and a share of delta
# A learnt prior leaves the posterior little to add, in nats.
_EXPECTED_COMPLEXITY = 1.0
_ONE_CLASS = "The training rows have one class. Fit on rows of every class."


class Task(NamedTuple):
    """All that is settled before a posterior is fitted to the rows that count."""

    prior: LinearPrior
    whitened: WhitenedRows  # the rows that it is fitted to
    counted: CountedRows  # the rows that it is scored on
    objective: Objective

    def risks(self, errors: Array) -> Floats:
        """Return each model's weighted error rate, from its errors on counted rows."""
        weights = self.whitened.class_weights[self.counted.labels]
        return np.einsum("ij,j->i", errors, weights) / weights.size


class PosteriorSummary(NamedTuple):
    """A fitted posterior, as its certificates need it."""

    mean: Floats
    errors: Floats  # the chance that the randomised predictor errs, for each row
    complexity: float
    draws: Floats
    risks: Floats
    log_masses: Floats


class BaseLinearClassifier(
    LogProbaMixin, RandomisedPredictorMixin, BaseCertifiedClassifier
):
    """Splits the rows, builds the prior, and picks and certifies the predictor."""

    _constraints: ClassVar[dict[str, Constraint]] = {
        "n_splits": COUNT.or_one_of("auto"),
        "kernel": one_of("linear", "rbf"),
        "n_components": COUNT,
        "n_moves": COUNT.or_one_of("auto"),
        "covariance": one_of(*COVARIANCES),
        "n_draws": COUNT,
        "max_iter": COUNT,
        "class_weight": CLASS_WEIGHT,
    }
    _dtypes = np.float64, np.float32  # each block of rows is widened as it is read

    lam: float | str
    prior_fraction: float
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

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return the posterior's predictor, and its randomised predictor."""
        split_rng, prior_rng, posterior_rng = rng.spawn(3)
        splits = self._split(sample, split_rng)
        budget = splits[0].share_of(budget)
        X, n_components = sample.X, self._n_components()
        n_rows = max(len(posterior_rows(rows, n_components)) for rows in splits[0])
        # A fit holds about eight arrays with a score for each row and class.
        check_memory(64 * n_rows * len(self.classes_), "Use fewer classes or rows.")
        labels = Labels(sample.y, self.classes_, self.class_weight)
        if self.prior_fraction == 0:
            split = splits[0]
            X = (sample := sample.on(split)).X
            prior = data_free_prior(X, labels, n_components, split.counted, prior_rng)
        else:
            fit = partial(fit_centre, X, labels, n_components)
            n_scores = len(self.classes_) if len(self.classes_) > 2 else 1
            n_weights = n_scores * (n_components or X.shape[1])
            options = prior_rng, self.n_jobs, self.verbose
            split, centre = pick_split(fit, X, sample.y, splits, n_weights, *options)
            if (local := sample.on(split)) is not sample:
                sample, centre = (
                    local,
                    fit_centre(local.X, labels, n_components, split.prior),
                )
            prior = learnt_prior(centre)
        reason = _ONE_CLASS if len(self.classes_) == 1 else None
        common = Candidate({}, split, budget, trivial_reason=reason)
        self.expansion_ = prior.features.expansion
        if self._is_lam_free():
            return self._learn_on_counted_rows(
                common, prior, sample, labels, posterior_rng
            )
        return self._learn_on_prior_rows(common, centre, sample, posterior_rng)

    @abstractmethod
    def _fit_posterior(self, task: Task, rng: np.random.Generator) -> PosteriorSummary:
        """Learn from the counted rows; set ``lam_`` and the posterior's attributes."""

    @abstractmethod
    def _fit_local_posterior(
        self,
        prior: LocalPrior,
        counted: CountedRows,
        level: float,
        rng: np.random.Generator,
    ) -> Floats:
        """Learn from the prior rows at ``lam_``; set the model and the posterior.

        Return its chance of error on each counted row. Those rows and the ``level`` of
        their bound may go into diagnostics, and into nothing that predicts.
        """

    def _learn_on_prior_rows(
        self,
        common: Candidate,
        centre: Centre,
        sample: Sample,
        rng: np.random.Generator,
    ) -> list[Candidate]:
        """Return a posterior and its mean or vote, which saw no row that counts."""
        X, y, split = sample.X, sample.y, common.split
        prior = local_prior(centre, sample, split.prior)
        lam = finite_lam(self.lam)
        self.lam_ = prior.usual_lam() if lam is None else lam
        counted = CountedRows(X, y, split.counted, self.expansion_)
        errors = self._fit_local_posterior(prior, counted, common.budget.level, rng)
        self._counts_votes_ = self.predictor == "vote" and hasattr(self, "_particles_")
        whole = replace(common, mass=Averaged.of(errors, 0.0), predictor="gibbs")
        return [
            replace(common, predictor=self.predictor),
            *_with_comparators(whole, Forecast(centre.fit.expected_risk, 0.0)),
        ]

    def _learn_on_counted_rows(
        self,
        common: Candidate,
        prior: LinearPrior,
        sample: Sample,
        labels: Labels,
        rng: np.random.Generator,
    ) -> list[Candidate]:
        """Return a posterior and a draw or its vote, which pay for their divergence."""
        posterior_rng, choice_rng = rng.spawn(2)
        budget = common.budget.one_of("prior scales", len(prior.scales))
        budget = budget.one_of("prior widths", prior.n_widths)
        forecast, level = None, budget.level
        if prior.expected_risk is not None:
            forecast = Forecast(prior.expected_risk, _EXPECTED_COMPLEXITY)
            level = budget.one_of("comparators", 2).level
        task = self._set_task(sample.X, labels, common.split.counted, prior, level)
        self._moving_ = np.arange(prior.features.basis.shape[0])
        posterior = self._fit_posterior(task, posterior_rng)
        split = replace(common.split, counted=task.counted.rows)
        common = replace(common, split=split, budget=budget)
        mass = Averaged.of(posterior.errors, posterior.complexity)
        if self.predictor == "vote":
            model = as_model(task.counted.calibrate(posterior.mean))
            model["_counts_votes_"] = hasattr(self, "_particles_")
            own = replace(common, model=model, mass=mass, predictor="vote")
        else:
            own = self._draw(common, task, posterior, sample, choice_rng)
        whole = replace(common, mass=mass, predictor="gibbs")
        return [*_with_comparators(own, forecast), *_with_comparators(whole, forecast)]

    def _keep_mean(self, prior: LocalPrior, z: Floats) -> float:
        """Predict with the model of ``z``; return the factor that it was scaled by."""
        unit = prior.unit(z)
        weights = prior.centre.copy()
        weights[:, prior.moving] = prior.weights(z)
        self.__dict__.update(as_model(unit * weights), _moving_=prior.moving)
        return unit

    def _keep_particles(self, values: Floats, counted: CountedRows) -> Floats:
        """Let equally weighted draws be the posterior; return each row's error."""
        self._particles_ = values
        self.particle_weights_ = np.full(len(values), 1 / len(values))
        return self._particles().error_chances(counted)[0]

    def _weights(self) -> Floats:
        return np.column_stack([self.coef_, self.intercept_])

    def _particles(self) -> Particles:
        values, weights = self._particles_, self.particle_weights_
        return Particles(self._weights(), self._moving_, values, weights)

    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        particles = self._particles()
        drawn = rng.choice(particles.weights.size, shape, p=particles.weights)
        used, places = np.unique(drawn, return_inverse=True)
        places = np.broadcast_to(places.reshape(shape), (shape[0], X.shape[0]))
        particles = particles._replace(values=particles.values[used])
        choose, parts = particles.chooser(), []
        for block, inputs in input_blocks(X, self.expansion_, particles.width):
            parts.append(np.take_along_axis(choose(inputs), places[:, block], axis=0))
        return np.hstack(parts)

    def _is_lam_free(self) -> bool:
        return self.prior_fraction < _HELD_OUT_FRACTION

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return SCALING_INVARIANCES if self.prior_fraction > 0 else frozenset()

    def _split(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        """Let disjoint folds count in turn, if their number and size allow it."""
        n_folds = round(1 / (1 - self.prior_fraction), 6)
        if isinstance(self.n_splits, str) or self.prior_fraction == 0:
            n_splits = min(math.floor(n_folds), _MAX_AUTO_SPLITS)
        else:
            n_splits = self.n_splits
        if n_splits == n_folds > 1:
            return sample.folds(n_splits, rng)
        check_memory(8 * sample.y.size * n_splits, "Lower n_splits.")
        return list(sample.splits(self.prior_fraction, n_splits, rng))

    def _n_components(self) -> int | None:
        return self.n_components if self.kernel == "rbf" else None

    def _set_task(
        self, X: Matrix, labels: Labels, rows: Indices, prior: LinearPrior, level: float
    ) -> Task:
        y, fitted = labels.y, posterior_rows(rows, self._n_components())
        rows, fitted = (i[np.argsort(y[i], kind="stable")] for i in (rows, fitted))
        return Task(
            prior,
            prior.whiten(X, labels, fitted),
            CountedRows(X, y, rows, prior.features.expansion),
            Objective(rows.size, level, finite_lam(self.lam)),
        )

    def _store_particles(
        self, task: Task, particles: Floats, weights: Floats, log_masses: Floats
    ) -> PosteriorSummary:
        """Make some weighted draws the posterior."""
        self._particles_, self.particle_weights_ = particles, weights
        errors = task.counted.errors(particles)
        return PosteriorSummary(
            mean=np.tensordot(weights, particles, 1),
            errors=np.einsum("i,ij->j", weights, errors),
            complexity=draws_complexity(weights, log_masses),
            draws=particles,
            risks=task.risks(errors),
            log_masses=log_masses,
        )

    def _draw(
        self,
        common: Candidate,
        task: Task,
        posterior: PosteriorSummary,
        sample: Sample,
        rng: np.random.Generator,
    ) -> Candidate:
        kept, log_mass = resample_one(
            rng, posterior.risks, posterior.log_masses, self.lam_
        )
        model = as_model(task.counted.calibrate(posterior.draws[kept]))
        return replace(
            common,
            model=model,
            mass=Drawn(-log_mass),
            predictions=self._predict_rows(model, sample.X, task.counted.rows),
            score_complexity=math.log(LOGIT_SCALES.size),
        )

    def _scores(self, X: Matrix) -> Floats:
        """Return linear scores or shares of the vote, with rows on the last axis."""
        X = self.validate_features(X)
        if self._counts_votes_:
            return self._count_votes(X)
        score = partial(linear_scores, coef=self.coef_, intercept=self.intercept_)
        if self.expansion_ or X.dtype == np.float32:
            return self._map_rows(score, X, self.coef_.shape[1])
        return score(X)

    def _count_votes(self, X: Matrix) -> Floats:
        particles, n_classes = self._particles(), max(len(self.classes_), 2)
        choose = particles.chooser()
        return self._map_rows(
            lambda inputs: vote_shares(choose(inputs), particles.weights, n_classes),
            X,
            particles.width,
        )

    def _map_rows(
        self, function: Callable[[Matrix], Array], X: Matrix, width: int
    ) -> Array:
        blocks = input_blocks(X, self.expansion_, width)
        return np.concatenate([function(inputs) for _, inputs in blocks], axis=-1)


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


def check_draws_memory(
    prior: LinearPrior, n_draws: int, n_rows: int, name: str
) -> None:
    n_weights = len(prior.centre) * prior.features.basis.shape[0]
    check_memory(n_draws * (40 * n_weights + 3 * n_rows), f"Lower {name}.")


def resample_one(
    rng: np.random.Generator, risks: Floats, log_masses: Floats, lam: float
) -> tuple[int, float]:
    """Resample one draw towards the Gibbs posterior, and return it with its log mass.

    Dividing its mass by its chance keeps ``E[u f(draw)]`` as it was, and makes
    ``lam * risk - log(mass)`` no larger than that of the best of the draws.
    """
    log_chances = log_softmax(log_masses - lam * (risks - risks.min()))
    kept = int(rng.choice(risks.size, p=np.exp(log_chances)))
    return kept, float(log_masses[kept] - log_chances[kept])
