"""What the two linear classifiers share: all but the way to their posterior."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from skpacbayes._checks import check_integer, check_memory, check_number, check_option
from skpacbayes._typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate._certificate import certify_nothing
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import Split, best_of_folds, split_folds, split_rows
from skpacbayes.certificate._ways import certify_counted, draws_complexity
from skpacbayes.estimators._base import BaseCertifiedClassifier
from skpacbayes.estimators._linear._design import row_blocks
from skpacbayes.estimators._linear._features import expand
from skpacbayes.estimators._linear._judge import CountedRows, Judge, keep_one_draw
from skpacbayes.estimators._linear._objective import Objective
from skpacbayes.estimators._linear._prior import (
    Prior,
    Problem,
    data_free_prior,
    guiding_rows,
    learn_prior,
)
from skpacbayes.estimators._linear._scores import (
    best_sharpness,
    decide,
    linear_scores,
    score_models,
    softmax,
    vote_shares,
)
from skpacbayes.estimators._scaling import SCALING_INVARIANCES

_MAX_AUTO_SPLITS = 10
_CALIBRATION_ROWS = 2000


class Task(NamedTuple):
    """All that is settled before a posterior is fitted."""

    prior: Prior
    problem: Problem
    counted: CountedRows
    judge: Judge
    objective: Objective


class Posterior(NamedTuple):
    """A fitted posterior, as its certificates need it."""

    mean: Floats
    errors: Floats  # the chance that the randomised predictor errs, for each row
    complexity: float
    draws: Floats
    risks: Floats
    log_masses: Floats


class BaseLinearClassifier(BaseCertifiedClassifier):
    """Splits the rows, builds the prior, and picks and certifies the predictor."""

    lam: float | str
    prior_fraction: float
    n_splits: int | str
    predictor: str
    kernel: str
    n_components: int
    n_jobs: int | None
    verbose: bool | int
    lam_: float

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
        return self._labels(decide(self._scores(X)))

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

    def sample_predictions(
        self, X: Matrix, n_draws: int = 1, random_state: Seed = None
    ) -> Array:
        """Predict with draws from the posterior, as ``gibbs_certificate_`` assumes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        n_draws : int, default=1
            The number of models to draw.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.

        Returns
        -------
        y : ndarray of shape (n_draws, n_samples)
            Each drawn model's labels.
        """
        X = self._validate_new(X)
        check_integer("n_draws", n_draws)
        n_numbers = n_draws * (3 * X.shape[0] + 3 * self.coef_.size)
        check_memory(8 * n_numbers, "Lower n_draws.")
        models = self._draw_models(check_random_state(random_state), n_draws)
        choices = self._map_rows(
            lambda inputs: decide(score_models(inputs, models)), X, models[..., 0].size
        )
        return self._labels(choices)

    @abstractmethod
    def _fit_posterior(self, task: Task, rng: np.random.Generator) -> Posterior:
        """Set ``lam_`` and the attributes that describe the posterior."""

    def _draw_models(self, rng: np.random.RandomState, n_draws: int) -> Floats:
        weights = self.particle_weights_
        return self.particles_[rng.choice(weights.size, n_draws, p=weights)]

    def _check_parameters(self) -> None:
        check_number("lam", self.lam, 0, 1e15, "[]", also=["auto"])
        check_number("prior_fraction", self.prior_fraction, 0, 1, "[)")
        check_integer("n_splits", self.n_splits, also=["auto"])
        check_option("predictor", self.predictor, ["single", "vote"])
        check_option("kernel", self.kernel, ["linear", "rbf"])
        check_integer("n_components", self.n_components)

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return SCALING_INVARIANCES if self.prior_fraction > 0 else frozenset()

    def _fit(
        self, X: Matrix, y: Indices, groups: Indices | None, rng: np.random.Generator
    ) -> Evidence:
        split_rng, prior_rng, posterior_rng, choice_rng = rng.spawn(4)
        splits = self._split(len(y), groups, split_rng)
        n_classes = max(len(self.classes_), 2)
        n_components = self.n_components if self.kernel == "rbf" else None
        if self.prior_fraction > 0:
            # Some wide data prefers its range as the scale. A fold tries that for free.
            folds = [(split, k % 4 == 1) for k, split in enumerate(splits)]
            (prior, rows), centre = best_of_folds(
                partial(_certify_centre, X, y, n_classes, n_components, self.delta),
                folds,
                prior_rng,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
            )
        else:
            rows, centre = splits[0].counted, None
            prior = data_free_prior(X, y, rows, n_classes, n_components, prior_rng)
        guides = guiding_rows(rows, n_components)
        task = self._set_task(X, y, rows, guides, prior, len(splits))
        posterior = self._fit_posterior(task, posterior_rng)
        weights, evidence = self._choose(task, posterior, centre, choice_rng)
        self.expansion_ = prior.features.expansion
        self.coef_, self.intercept_ = weights[:, :-1].copy(), weights[:, -1].copy()
        self._counts_votes_ = self.predictor == "vote" and hasattr(self, "particles_")
        if len(self.classes_) == 1:
            return self._one_class_evidence()
        gibbs = task.judge.posterior(posterior.errors.mean(), posterior.complexity)
        return replace(evidence, gibbs_certificate=gibbs)

    def _split(
        self, n_rows: int, groups: Indices | None, rng: np.random.Generator
    ) -> list[Split]:
        """Let disjoint folds count in turn, if their number and size allow it."""
        n_folds = round(1 / (1 - self.prior_fraction), 6)
        if isinstance(self.n_splits, str) or self.prior_fraction == 0:
            n_splits = min(math.floor(n_folds), _MAX_AUTO_SPLITS)
        else:
            n_splits = self.n_splits
        if n_splits == n_folds > 1:
            return split_folds(n_rows, n_splits, groups, rng)
        check_memory(8 * n_rows * n_splits, "Lower n_splits.")
        return [
            split_rows(n_rows, self.prior_fraction, groups, rng)
            for _ in range(n_splits)
        ]

    def _set_task(
        self,
        X: Matrix,
        y: Indices,
        rows: Indices,
        guides: Indices,
        prior: Prior,
        n_splits: int,
    ) -> Task:
        rows, guides = (i[np.argsort(y[i], kind="stable")] for i in (rows, guides))
        judge = Judge(prior, rows.size, n_splits, self.delta)
        lam = None if isinstance(self.lam, str) else float(self.lam)
        return Task(
            prior,
            prior.problem(X, y, guides),
            CountedRows(X, y, rows, prior.features.expansion),
            judge,
            Objective(lam, rows.size, judge.level),
        )

    def _store_particles(
        self, task: Task, particles: Floats, weights: Floats, log_masses: Floats
    ) -> Posterior:
        """Make some weighted draws the posterior."""
        self.particles_, self.particle_weights_ = particles, weights
        errors = task.counted.errors(particles)
        return Posterior(
            mean=np.tensordot(weights, particles, 1),
            errors=np.einsum("i,ij->j", weights, errors),
            complexity=draws_complexity(weights, log_masses),
            draws=particles,
            risks=errors.mean(axis=1),
            log_masses=log_masses,
        )

    def _choose(
        self,
        task: Task,
        posterior: Posterior,
        centre: Evidence | None,
        rng: np.random.Generator,
    ) -> tuple[Floats, Evidence]:
        """Return the weights for ``coef_``, and the evidence for ``predict``."""
        counted, judge = task.counted, task.judge
        if self.predictor == "vote":
            errors = posterior.errors
            vote = judge.posterior(errors.mean(), posterior.complexity, "vote")
            evidence = Evidence(vote, counted.rows, errors)
            return _calibrate(posterior.mean, counted), evidence
        kept, log_mass = keep_one_draw(
            rng, posterior.risks, posterior.log_masses, self.lam_
        )
        weights = _calibrate(posterior.draws[kept], counted)
        errors = counted.errors(weights)
        # The shares of delta ignore lam, so that tuning it stays free.
        draw = judge.draw(errors, log_mass, share=1 - self.prior_fraction)
        if centre is not None and self.lam == "auto":
            centre = centre.paying("centre or draw", 1 / self.prior_fraction)
            if centre.certificate.bound <= draw.bound:
                return task.prior.centre_weights(), centre
        return weights, Evidence(draw, counted.rows, errors)

    def _one_class_evidence(self) -> Evidence:
        reason = "The training rows have one class. Fit on rows of every class."
        trivial = partial(certify_nothing, self.delta, reason)
        return Evidence(
            trivial(predictor=self.predictor),
            gibbs_certificate=trivial(predictor="gibbs"),
        )

    def _scores(self, X: Matrix) -> Floats:
        """Return linear scores or shares of the vote, with rows on the last axis."""
        X = self._validate_new(X)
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
        blocks = row_blocks(X.shape[0], width + 64)
        parts = [function(expand(X[block], self.expansion_)) for block in blocks]
        return np.concatenate(parts, axis=-1)

    def _labels(self, choices: Indices) -> Array:
        # Fitted on one class, a model still has a score for an absent second one.
        return self.classes_.take(choices, mode="clip")


def check_draws_memory(prior: Prior, n_draws: int, n_rows: int, name: str) -> None:
    n_weights = len(prior.centre) * prior.features.basis.shape[0]
    check_memory(n_draws * (40 * n_weights + 3 * n_rows), f"Lower {name}.")


def _certify_centre(
    X: Matrix,
    y: Indices,
    n_classes: int,
    n_components: int | None,
    delta: float,
    fold: tuple[Split, bool],
    rng: np.random.Generator,
) -> tuple[tuple[Prior, Indices], Evidence]:
    split, wide_by_range = fold
    prior = learn_prior(X, y, split.prior, n_classes, n_components, wide_by_range)
    counted = CountedRows(X, y, split.counted, prior.features.expansion)
    errors = counted.errors(prior.centre_weights())
    evidence = Evidence(certify_counted(errors, delta), split.counted, errors)
    return (prior, split.counted), evidence


def _calibrate(weights: Floats, counted: CountedRows) -> Floats:
    """Give the weights a length that suits the softmax; the 0-1 loss leaves it open."""
    step = math.ceil(counted.rows.size / _CALIBRATION_ROWS)
    scores = counted.scores(weights)[:, ::step]
    return weights * best_sharpness(scores, counted.labels[::step])
