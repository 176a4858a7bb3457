"""A prior learnt from many small regression tasks, certified on a new one."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.steps import SCALING_INVARIANCES
from skpacbayes._audit.workflows import Verdict
from skpacbayes._utils import inputs
from skpacbayes._utils.constraints import COUNT, Constraint, check_memory, require
from skpacbayes._utils.scaling import Scaling
from skpacbayes._utils.typing import Floats, Indices, Matrix, Seed
from skpacbayes.base import BaseCertifiedRegressor
from skpacbayes.certificate import (
    Budget,
    Candidate,
    CappedSquaredLoss,
    Certificate,
    CertificateWarning,
    Metric,
    Sample,
    Split,
)
from skpacbayes.certificate._caps import loss_from_residuals, stated_loss
from skpacbayes.certificate._core import certify_adapted
from skpacbayes.certificate.candidate import split_rows
from skpacbayes.meta._mixed_model import TaskPrior, fit_prior

# Enough to tie the error of the converged model. A cap need only be roughly right.
_N_STEPS, _N_PILOT_STEPS = 50, 15
# The training tasks that a pilot learns from. Its errors on the others set the caps.
_PILOT_SHARE = 2 / 3
# A step costs the cube of this for each task, and the prior has half its square.
_MOST_FEATURES = 100


class MetaLinearRegressor(BaseCertifiedRegressor):
    """Linear regression that learns, from many tasks, how to fit a new one on few rows.

    Each task, such as a school or a patient, has its own coefficients. Their Gaussian
    prior is learnt by EM without each of ``cv`` random folds of the tasks, and scored
    on that fold by the Dirichlet bound at ``delta / cv``. The fold with the lowest
    ``adapted_certificate_`` is kept. The bounds need only i.i.d. tasks: the linear
    model may be wrong, and the rows of one task may depend on each other.

    Parameters
    ----------
    n_support : int, default=5
        The number of rows that :meth:`adapt` will have of a new task.
    cv : int, default=5
        The number of random folds of tasks.
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" gives each certificate its own:
        ``max(2, 1.2 n^(1/4))`` times a pilot's root mean squared error on other
        training tasks, for n tasks that count.
    delta : float, default=0.05
        The largest chance that a certificate is false. Each is its own statement.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, and the rows that each task adapts on.

    Attributes
    ----------
    adapted_certificate_ : Certificate
        Take a new task with more than ``n_support`` rows, :meth:`adapt` on that many
        random ones, and predict another. This bounds the capped squared error, on
        average over tasks: it says nothing of any one. Smaller tasks help to learn the
        prior, and do not count here.
    certificate_ : Certificate
        The bound for :meth:`predict`, on a task of which no row has been seen.
    coef_ : ndarray of shape (n_features,)
        The prior's mean of the slopes.
    intercept_ : float
        The prior's mean of the intercept.
    prior_covariance_ : ndarray of shape (n_features + 1, n_features + 1)
        The covariance of the slopes and, last, the intercept, from task to task.
    noise_variance_ : float
        The variance of a target about its own task's line.
    n_features_in_ : int
        The number of columns, at most 100.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import MetaLinearRegressor
    >>> rng = np.random.RandomState(0)
    >>> tasks, X = np.repeat(np.arange(500), 10), rng.normal(size=(5000, 3))
    >>> y = rng.normal(0, 2, 500)[tasks] * X.sum(axis=1) + rng.normal(size=5000)
    >>> model = MetaLinearRegressor(n_support=3, random_state=0).fit(X, y, tasks)
    >>> model.adapted_certificate_.bound < 3 < 10 < model.certificate_.bound
    True
    >>> model.adapt(np.eye(3), [4, 4, 4]).coef_.round().tolist()
    [4.0, 4.0, 4.0]
    """

    _constraints: ClassVar[dict[str, Constraint]] = {"n_support": COUNT}

    adapted_certificate_: Certificate
    coef_: Floats
    intercept_: float
    _prior_: tuple

    def __init__(
        self,
        n_support: int = 5,
        *,
        cv: int = 5,
        clip: float | str = "auto",
        delta: float = 0.05,
        random_state: Seed = None,
    ) -> None:
        self.n_support = n_support
        self.cv = cv
        self.clip = clip
        self.delta = delta
        self.random_state = random_state

    def fit(
        self, X: Matrix, y: ArrayLike, groups: ArrayLike | None = None
    ) -> "MetaLinearRegressor":
        """Learn the prior and certify it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows of all tasks, in any order.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The task of each row. Without it this is least squares on i.i.d. rows:
            ``adapted_certificate_`` is trivial, and :meth:`adapt` refuses.

        Returns
        -------
        self : object
            The fitted estimator. If ``fit`` fails, the estimator is left unfitted.
        """
        return self._fit(X, y, groups, {})

    def predict(self, X: Matrix) -> Floats:
        """Predict by the prior's mean, for tasks of which nothing is known.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row.
        """
        return self.validate_features(X) @ self.coef_ + self.intercept_

    def adapt(self, X: Matrix, y: ArrayLike) -> LinearRegression:
        """Return the posterior mean for one new task. The estimator is not changed.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_support, n_features)
            Random rows of the task. Any other number of them gives a
            :class:`CertificateWarning`, as ``adapted_certificate_`` does not cover it.
        y : array-like of shape (n_support,)
            Their targets.

        Returns
        -------
        LinearRegression
            A fitted model that holds the task's ``coef_`` and ``intercept_``.
        """
        check_is_fitted(self)
        require(
            self.certificate_.grouped,
            "This model has seen no tasks to learn from. Fit it with groups.",
        )
        inputs.check_same_order(X=X, y=y)
        X, y = self.validate_features(X), inputs.as_finite("y", inputs.as_target(y))
        inputs.check_lengths(X, y)
        n_support = dict(self.adapted_certificate_.terms)["n_support"]
        if y.size != n_support:
            message = (
                f"adapted_certificate_ is about adapting on {n_support:.0f} rows, and "
                f"not on these {y.size}. Fit with n_support={y.size} to certify that."
            )
            warnings.warn(message, CertificateWarning, stacklevel=2)
        prior = TaskPrior(Scaling(*self._prior_[0]), *self._prior_[1:])
        slopes, intercepts = prior.adapt(X, y, np.zeros(y.size, np.intp))
        model = LinearRegression()
        model.coef_, model.intercept_ = slopes[0], float(intercepts[0])
        for name in {"n_features_in_", "feature_names_in_"} & vars(self).keys():
            setattr(model, name, getattr(self, name))
        return model

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return the fold whose adapted bound is lowest, or all if none has one.

        Each statement pays for all the folds, so any rule may pick among them.
        """
        n_tasks = 1 if sample.groups is None else sample.n_units
        size = 48.0 * n_tasks * (sample.X.shape[1] + 2) ** 2
        check_memory(size, "Use fewer features or tasks.")
        folds = sample.folds(self.cv, rng)
        if len(folds) == 1:  # nothing can be held out
            folds = [Split(np.arange(sample.y.size), folds[0].prior)]
        # Without its groups, a sample also shows the copies within a task.
        pooled, each = replace(sample, groups=None), budget.one_of("folds", len(folds))
        found = [self._propose_fold(sample, pooled, fold, each, rng) for fold in folds]
        adapted = [candidate.model["adapted_certificate_"] for candidate in found]
        limits = [math.inf if one.trivial else one.bound for one in adapted]
        return [c for c, at in zip(found, limits, strict=True) if at == min(limits)]

    def _propose_fold(
        self,
        sample: Sample,
        pooled: Sample,
        fold: Split,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Candidate:
        prior = fit_prior(sample, fold.prior, _N_STEPS)
        rows = rng.permutation(sample.rows_of_groups(fold.counted))
        loss, adapted_loss = self._find_losses(sample, fold.prior, rows, rng)

        def certify(rows: Indices) -> Certificate:
            scored = prior.predict_queries(sample, rows, self.n_support)
            return certify_adapted(*scored, adapted_loss, budget, self.n_support)

        adapted = certify(rows)
        if copies := pooled.copies:  # a copy among the support rows would flatter it
            fresh = certify(rows[copies.are_fresh(rows, fold.prior)])
            adapted = max(adapted, fresh, key=lambda certificate: certificate.bound)
            adapted = replace(adapted, copied_share=copies.share)
        coef, intercept = prior.in_user_units(prior.mean, sample.X.shape[1])
        model = {
            "coef_": coef,
            "intercept_": float(intercept),
            "prior_covariance_": prior.covariance_in_user_units(coef.size),
            "noise_variance_": float(prior.noise) * prior.y_scale * prior.y_scale,
            "adapted_certificate_": adapted,
            "_prior_": (tuple(prior.scaling), *prior[1:]),
        }
        return Candidate(model, fold, budget, metric=loss)

    def _find_losses(
        self, sample: Sample, training: Indices, held: Indices, rng: np.random.Generator
    ) -> list[Metric]:
        """Return the capped loss before and after adapting.

        Of ``held`` it reads only the number of tasks that count, on which the bound is
        conditional anyway.
        """
        tasks = np.arange(sample.y.size) if sample.groups is None else sample.groups
        pilot_rows = split_rows(training.size, _PILOT_SHARE, tasks[training], rng).prior
        fallback = stated_loss(self.clip, None) or CappedSquaredLoss(math.inf)
        if self.clip != "auto" or pilot_rows.size == 0:
            return [fallback, fallback]
        pilot = fit_prior(sample, training[pilot_rows], _N_PILOT_STEPS)
        others = rng.permutation(np.delete(training, pilot_rows))
        sizes = np.bincount(tasks[held])
        return [
            loss_from_residuals(pilot.errors(sample, others, k), int(np.sum(sizes > k)))
            or fallback
            for k in (0, self.n_support)
        ]

    def _publish(
        self, candidates: list[Candidate], sample: Sample, budget: Budget
    ) -> None:
        super()._publish(candidates, sample, budget)
        verdict = Verdict(self._held_out_.fault, self._held_out_.n_candidates)
        self.adapted_certificate_ = verdict.applied_to(self.adapted_certificate_)

    def _convert_features(self, X: Matrix, *, reset: bool) -> Floats:
        X = super()._convert_features(X, reset=reset)
        require(
            X.shape[1] <= _MOST_FEATURES,
            f"X has {X.shape[1]:,} features, above the limit of {_MOST_FEATURES} for a "
            "full prior covariance. Use fewer.",
        )
        return X.toarray() if sparse.issparse(X) else X

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return SCALING_INVARIANCES
