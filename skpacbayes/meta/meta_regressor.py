"""A prior learnt from many small regression tasks, certified on a new one."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.steps import SCALING_INVARIANCES
from skpacbayes._utils import inputs
from skpacbayes._utils.constraints import COUNT, Constraint, check_memory, require
from skpacbayes._utils.scaling import Scaling
from skpacbayes._utils.typing import Floats, Indices, Matrix, Seed
from skpacbayes.base import BaseCertifiedRegressor
from skpacbayes.certificate import Budget, Candidate, Certificate, CertificateWarning
from skpacbayes.certificate._caps import loss_from_residuals, stated_loss
from skpacbayes.certificate._rows import Outputs, gather
from skpacbayes.certificate.candidate import Claim, Fixed
from skpacbayes.certificate.losses import PLAIN_SQUARED
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.sample import Sample, Split, easiest, split_rows
from skpacbayes.certificate.theorems import NOTHING, Evidence, find_terms
from skpacbayes.meta._mixed_model import TaskPrior, fit_prior

# The training tasks that a rough prior learns from. Its errors on the others set the
# caps.
_ROUGH_SHARE = 2 / 3
# A step costs the cube of this for each task, and the prior has half its square.
_MOST_FEATURES = 100
_NO_QUERIES = (
    "No held-out task has more than n_support rows. Pass each row's task as groups, "
    "add tasks, or lower n_support."
)


class MetaLinearRegressor(BaseCertifiedRegressor):
    """Linear regression that learns, from many tasks, how to fit a new one on few rows.

    Each task, such as a school or a patient, has its own coefficients. Their Gaussian
    prior is learnt by EM without one of ``cv`` random folds of the tasks, and scored
    on that fold by the Dirichlet bound at ``delta / cv``. The fold is the one that a
    rough prior adapts to best. The bounds need only i.i.d. tasks: the linear
    model may be wrong, and the rows of one task may depend on each other.

    Parameters
    ----------
    n_support : int, default=5
        The number of rows that :meth:`adapt` will have of a new task.
    cv : int, default=5
        The number of random folds of tasks.
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" gives each certificate its own:
        ``max(2, 1.2 n^(1/4))`` times a rough prior's root mean squared error on other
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
        The slopes of :meth:`predict`: least squares, with each task weighing the same.
    intercept_ : float
        Its intercept.
    prior_mean_ : ndarray of shape (n_features + 1,)
        The mean of the tasks' own slopes and, last, of their intercepts.
    prior_covariance_ : ndarray of shape (n_features + 1, n_features + 1)
        Their covariance from task to task.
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
        """Predict by one pooled line, for tasks of which nothing is known.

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
        """Return the prior of all folds but the one that a pilot adapts to best."""
        n_tasks = 1 if sample.groups is None else sample.n_units
        size = 48.0 * n_tasks * (sample.X.shape[1] + 2) ** 2
        check_memory(size, "Use fewer features or tasks.")
        folds = sample.folds(self.cv, rng)
        order = rng.permutation(sample.y.size)  # a task adapts on its first rows
        if len(folds) > 1:
            fold = easiest(folds, self._guess_losses(sample, order))
        else:  # nothing can be held out
            fold = Split(np.arange(sample.y.size), folds[0].prior)
        rows = order[np.isin(order, sample.rows_of_groups(fold.counted))]
        sample = sample.on(fold)
        prior = fit_prior(sample, fold.prior)
        loss, adapted_loss = self._find_losses(sample, fold.prior, rows, rng)
        coef, intercept = prior.in_user_units(prior.pooled, sample.X.shape[1])
        model = {
            "coef_": coef,
            "intercept_": float(intercept),
            "prior_mean_": np.append(*prior.in_user_units(prior.mean, coef.size)),
            "prior_covariance_": prior.covariance_in_user_units(coef.size),
            "noise_variance_": float(prior.noise) * prior.y_scale * prior.y_scale,
            "_prior_": (tuple(prior.scaling), *prior[1:]),
        }
        adapted = self._claim(sample, fold, prior, rows, adapted_loss)
        claims, budget = {"adapted_certificate_": adapted}, fold.share_of(budget)
        return [Candidate(model, fold, budget, metric=loss, claims=claims)]

    def _guess_losses(self, sample: Sample, order: Indices) -> Floats:
        """Give each row its task's squared error, under a rough prior of all tasks."""
        tasks = np.arange(order.size) if sample.groups is None else sample.groups
        pilot = fit_prior(sample, np.arange(order.size), is_rough=True)
        sizes = np.bincount(tasks)
        n_known = self.n_support if sizes.max() > self.n_support else 0
        squares = (pilot.errors(sample, order, n_known) / pilot.y_scale) ** 2
        losses = np.full(sizes.size, squares.mean())  # a task with no query is neutral
        losses[sizes > n_known] = squares
        return losses[tasks]

    def _claim(
        self, sample: Sample, fold: Split, prior: TaskPrior, rows: Indices, loss: Metric
    ) -> Claim:
        """Each task's mean loss, on the rows left after adapting, is one value."""
        parts, terms, reason = [rows], [], None
        details: dict[str, Any] = {"grouped": True}
        # Without its groups, a sample also shows the copies within a task.
        if copies := replace(sample, groups=None).copies:
            parts.append(rows[copies.are_fresh(rows, fold.prior)])
            details["copied_share"] = copies.share
        for part in parts:
            y, predictions, tasks = prior.predict_queries(sample, part, self.n_support)
            found = NOTHING
            if tasks.size == 0 and part is rows:
                reason = _NO_QUERIES
            elif tasks.size and loss.maximum < math.inf:
                queries = gather(y, np.unique(tasks, return_index=True)[1], tasks)
                values = queries.values(loss, Outputs(predictions)).values
                found = find_terms(Evidence.of_losses(values, Fixed()))
                is_capped = np.asarray(loss.is_capped(y, predictions))
                details.setdefault("capped_share", float(is_capped.mean()))
            terms.append(found._replace(further=(("n_support", self.n_support),)))
        return Claim(loss, terms, reason, details=details)

    def _find_losses(
        self, sample: Sample, training: Indices, held: Indices, rng: np.random.Generator
    ) -> list[Metric]:
        """Return the capped loss before and after adapting.

        Of ``held`` it reads only the number of tasks that count, on which the bound is
        conditional anyway.
        """
        tasks = np.arange(sample.y.size) if sample.groups is None else sample.groups
        rough_rows = split_rows(training.size, _ROUGH_SHARE, tasks[training], rng)[0]
        fallback = stated_loss(self.clip, None) or PLAIN_SQUARED
        if self.clip != "auto" or rough_rows.size == 0:
            return [fallback, fallback]
        rough = fit_prior(sample, training[rough_rows], is_rough=True)
        others = rng.permutation(np.delete(training, rough_rows))
        sizes = np.bincount(tasks[held])
        return [
            loss_from_residuals(rough.errors(sample, others, k), int(np.sum(sizes > k)))
            or fallback
            for k in (0, self.n_support)
        ]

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
