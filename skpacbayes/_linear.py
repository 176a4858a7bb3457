"""What the two linear classifiers share: all but the way to their posterior."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import log_softmax

from skpacbayes._learners.linear.prior import (
    LinearPrior,
    WhitenedRows,
    data_free_prior,
    learn_prior,
    posterior_rows,
)
from skpacbayes._learners.linear.scores import (
    LOGIT_SCALES,
    CountedRows,
    decide,
    input_blocks,
    linear_scores,
    score_models,
    softmax,
    vote_shares,
)
from skpacbayes._learners.linear.variational import COVARIANCES
from skpacbayes._learners.scaling import SCALING_INVARIANCES
from skpacbayes._utils.constraints import (
    COUNT,
    Constraint,
    check_memory,
    finite_lam,
    one_of,
)
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.base import BaseCertifiedClassifier, RandomisedPredictorMixin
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

_MAX_AUTO_SPLITS = 10  # each one costs a logistic fit, and a share of delta
# A learnt prior leaves the posterior little to add, in nats.
_EXPECTED_COMPLEXITY = 1.0
_ONE_CLASS = "The training rows have one class. Fit on rows of every class."


class Task(NamedTuple):
    """All that is settled before a posterior is fitted."""

    prior: LinearPrior
    whitened: WhitenedRows  # the rows that it is fitted to
    counted: CountedRows  # the rows that it is scored on
    objective: Objective


class PosteriorSummary(NamedTuple):
    """A fitted posterior, as its certificates need it."""

    mean: Floats
    errors: Floats  # the chance that the randomised predictor errs, for each row
    complexity: float
    draws: Floats
    risks: Floats
    log_masses: Floats


class BaseLinearClassifier(RandomisedPredictorMixin, BaseCertifiedClassifier):
    """Splits the rows, builds the prior, and picks and certifies the predictor."""

    _constraints: ClassVar[dict[str, Constraint]] = {
        "n_splits": COUNT.or_one_of("auto"),
        "kernel": one_of("linear", "rbf"),
        "n_components": COUNT,
        "n_moves": COUNT.or_one_of("auto"),
        "covariance": one_of(*COVARIANCES),
        "n_draws": COUNT,
        "max_iter": COUNT,
    }

    lam: float | str
    prior_fraction: float
    n_splits: int | str
    predictor: str
    kernel: str
    n_components: int
    n_jobs: int | None
    verbose: bool | int
    lam_: float
    coef_: Floats
    intercept_: Floats
    expansion_: dict[str, Array]
    _counts_votes_: bool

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
        chances = softmax(scores)[0]
        return (np.vstack([1 - chances, chances]) if len(scores) == 1 else chances).T

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return the prior's centre and a draw, or the vote; and the posterior."""
        split_rng, prior_rng, posterior_rng, choice_rng = rng.spawn(4)
        splits = self._split(sample, split_rng)
        prior, centre = self._choose_prior(sample, splits, budget, prior_rng)
        split, of_fold = centre.split, centre.budget
        budget = of_fold.one_of("prior scales", len(prior.scales))
        budget = budget.one_of("prior widths", prior.n_widths)
        forecasts: list[Forecast | None] = [None]
        if prior.expected_risk is not None:
            forecasts.append(Forecast(prior.expected_risk, _EXPECTED_COMPLEXITY))
        budget = budget.one_of("comparators", len(forecasts))

        task = self._set_task(sample, split.counted, prior, budget.level)
        posterior = self._fit_posterior(task, posterior_rng)
        reason = _ONE_CLASS if len(self.classes_) == 1 else None
        common = Candidate(
            {}, Split(split.prior, task.counted.rows), budget, trivial_reason=reason
        )
        whole = replace(
            common, mass=Averaged.of(posterior.errors, posterior.complexity)
        )
        proposals = [replace(whole, predictor="gibbs")]
        if self.predictor == "vote":
            model = self._model(task.counted.calibrate(posterior.mean), prior)
            model["_counts_votes_"] = hasattr(self, "particles_")
            proposals.append(replace(whole, model=model, predictor="vote"))
        else:
            # The shares ignore lam, so that tuning it stays free.
            if self.prior_fraction > 0 and self.lam == "auto":
                share = of_fold.one_of("kinds of model", 1 / self.prior_fraction)
                yield replace(centre, budget=share, trivial_reason=reason)
            share = budget.one_of("kinds of model", 1 / (1 - self.prior_fraction))
            draw = self._draw(common, task, posterior, sample, choice_rng)
            proposals.append(replace(draw, budget=share))
        yield from (replace(one, forecast=f) for one in proposals for f in forecasts)

    @abstractmethod
    def _fit_posterior(self, task: Task, rng: np.random.Generator) -> PosteriorSummary:
        """Set ``lam_`` and the attributes that describe the posterior."""

    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        weights = self.particle_weights_
        drawn = rng.choice(weights.size, shape, p=weights)
        used, places = np.unique(drawn, return_inverse=True)
        places = np.broadcast_to(places.reshape(shape), (shape[0], X.shape[0]))
        models, parts = self.particles_[used], []
        for block, inputs in input_blocks(X, self.expansion_, models[..., 0].size):
            choices = decide(score_models(inputs, models))
            parts.append(np.take_along_axis(choices, places[:, block], axis=0))
        return np.hstack(parts)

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
        return [sample.split(self.prior_fraction, rng) for _ in range(n_splits)]

    def _choose_prior(
        self,
        sample: Sample,
        splits: list[Split],
        budget: Budget,
        rng: np.random.Generator,
    ) -> tuple[LinearPrior, Candidate]:
        """Return the prior whose centre has the lowest bound, and that centre."""
        X, y = sample.X, sample.y
        options = max(len(self.classes_), 2), self._n_components()
        if self.prior_fraction == 0:
            prior = data_free_prior(X, y, splits[0].counted, *options, rng)
            return prior, Candidate({}, splits[0], budget)
        # Some wide data prefers its range as the scale. A fold tries that for free.
        tasks = [(X, y, s.prior, *options, k % 4 == 1) for k, s in enumerate(splits)]
        priors = run_tasks(
            learn_prior, tasks, n_jobs=self.n_jobs, label="folds", verbose=self.verbose
        )
        share = budget.one_of("folds", len(splits))
        centres = [
            Candidate(self._model(prior.centre_weights(), prior), split, share)
            for prior, split in zip(priors, splits, strict=True)
        ]
        best = self._lowest(centres, sample, budget)
        prior = priors[centres.index(best.candidate)]
        return prior, replace(best.candidate, predictions=best.predictions)

    def _n_components(self) -> int | None:
        return self.n_components if self.kernel == "rbf" else None

    def _model(self, weights: Floats, prior: LinearPrior) -> dict[str, Any]:
        return {
            "coef_": weights[:, :-1].copy(),
            "intercept_": weights[:, -1].copy(),
            "expansion_": prior.features.expansion,
            "_counts_votes_": False,
        }

    def _set_task(
        self, sample: Sample, rows: Indices, prior: LinearPrior, level: float
    ) -> Task:
        X, y, fitted = sample.X, sample.y, posterior_rows(rows, self._n_components())
        rows, fitted = (i[np.argsort(y[i], kind="stable")] for i in (rows, fitted))
        return Task(
            prior,
            prior.whiten(X, y, fitted),
            CountedRows(X, y, rows, prior.features.expansion),
            Objective(rows.size, level, finite_lam(self.lam)),
        )

    def _store_particles(
        self, task: Task, particles: Floats, weights: Floats, log_masses: Floats
    ) -> PosteriorSummary:
        """Make some weighted draws the posterior."""
        self.particles_, self.particle_weights_ = particles, weights
        errors = task.counted.errors(particles)
        return PosteriorSummary(
            mean=np.tensordot(weights, particles, 1),
            errors=np.einsum("i,ij->j", weights, errors),
            complexity=draws_complexity(weights, log_masses),
            draws=particles,
            risks=errors.mean(axis=1),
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
        model = self._model(task.counted.calibrate(posterior.draws[kept]), task.prior)
        return replace(
            common,
            model=model,
            mass=Drawn(-log_mass),
            predictions=self._predict_rows(model, sample, task.counted.rows),
            score_complexity=math.log(LOGIT_SCALES.size),
        )

    def _scores(self, X: Matrix) -> Floats:
        """Return linear scores or shares of the vote, with rows on the last axis."""
        X = self.validate_features(X)
        if self._counts_votes_:
            return self._map_rows(self._count_votes, X, self.particles_[..., 0].size)
        score = partial(linear_scores, coef=self.coef_, intercept=self.intercept_)
        return (
            self._map_rows(score, X, self.coef_.shape[1])
            if self.expansion_
            else score(X)
        )

    def _count_votes(self, inputs: Matrix) -> Floats:
        choices = decide(score_models(inputs, self.particles_))
        return vote_shares(choices, self.particle_weights_, max(len(self.classes_), 2))

    def _map_rows(
        self, function: Callable[[Matrix], Array], X: Matrix, width: int
    ) -> Array:
        blocks = input_blocks(X, self.expansion_, width)
        return np.concatenate([function(inputs) for _, inputs in blocks], axis=-1)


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
