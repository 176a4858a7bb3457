"""A Gaussian prior on each task's linear coefficients, learnt by EM.

This is a linear mixed model with a full covariance. Task t has coefficients from
N(mu, S), and noise of variance v. With G = X'X on its rows, their posterior has the
covariance C = (I + S G / v)^-1 S and the mean mu + C (X'y - G mu) / v.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.scaling import Scaling, fit_scaling
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.certificate import Sample

# On standardised targets. It keeps the posterior's equations solvable without noise.
_LEAST_NOISE = 1e-8
# Eigenvalues of X'X below this share of the largest are rounding, as of twin columns.
_RANK_TOLERANCE = 1e-11
# EM ends once a step changes the variances by less than this share.
_TOLERANCE = 2e-3
# Enough to tie the error of the converged model. A cap or a pilot need only be rough.
_N_STEPS, _N_ROUGH_STEPS = 50, 15
# With this many tasks for each column, a prior predicts almost as well as with all.
_TASKS_PER_COLUMN = 300


class TaskPrior(NamedTuple):
    """The prior, for standardised columns and targets, with the intercept last."""

    scaling: Scaling
    y_offset: float
    y_scale: float
    mean: Floats
    covariance: Floats
    noise: float
    pooled: Any = None  # the one line of least error, for a task without known rows

    def in_user_units(self, models: Floats, n_features: int) -> tuple[Floats, Floats]:
        """Return the slopes and intercepts of some models, for the raw ``X``."""
        models = self.y_scale * models
        slopes, intercepts = models[..., :-1], models[..., -1] + self.y_offset
        return self.scaling.to_user_units(slopes, intercepts, n_features)

    def covariance_in_user_units(self, n_features: int) -> Floats:
        """Return the covariance of the raw slopes and, last, the intercept."""
        linear_map = self._replace(y_offset=0.0).in_user_units
        basis = np.column_stack(linear_map(np.eye(self.mean.size), n_features))
        with np.errstate(over="ignore", invalid="ignore"):
            return basis.T @ self.covariance @ basis

    def adapt(self, X: Floats, y: Floats, tasks: Indices) -> tuple[Floats, Floats]:
        """Return the posterior mean of each task, numbered from 0, in user units."""
        moments = _moments(self, X, y, tasks)
        return self.in_user_units(_posteriors(self, moments)[0], X.shape[1])

    def predict_queries(
        self, sample: Sample, rows: Indices, n_support: int
    ) -> tuple[Floats, Floats, Indices]:
        """Adapt on each task's first rows, and predict the rest, which are its queries.

        Return their targets, predictions and tasks. Only tasks with a query are
        numbered, and without groups each row is a task.
        """
        groups = rows if sample.groups is None else sample.groups[rows]
        kept = np.flatnonzero(np.bincount(groups)[groups] > n_support)
        kept = kept[np.argsort(groups[kept], kind="stable")]
        _, starts, tasks = np.unique(
            groups[kept], return_index=True, return_inverse=True
        )
        X, y = sample.X[rows[kept]], sample.y[rows[kept]]
        is_query = np.arange(y.size) - starts[tasks] >= n_support
        if is_query.all():
            slopes, intercept = self.in_user_units(self.pooled, X.shape[1])
            return y, X @ slopes + intercept, tasks
        slopes, intercepts = self.adapt(X[~is_query], y[~is_query], tasks[~is_query])
        predictions = np.einsum("ij,ij->i", X, slopes[tasks]) + intercepts[tasks]
        return y[is_query], predictions[is_query], tasks[is_query]

    def errors(self, sample: Sample, rows: Indices, n_support: int) -> Floats:
        """Return each task's root mean squared error on its queries."""
        truths, predictions, tasks = self.predict_queries(sample, rows, n_support)
        squares = np.bincount(tasks, ((truths - predictions) / self.y_scale) ** 2)
        return self.y_scale * np.sqrt(squares / np.bincount(tasks))


def fit_prior(sample: Sample, rows: Indices, is_rough: bool = False) -> TaskPrior:
    """Fit pooled least squares on these rows, and then run EM if there are groups."""
    scaling, X, y = fit_scaling(sample.X, rows), sample.X[rows], sample.y[rows]
    size, offset = scaling.columns.size + 1, float(y.mean())
    span = np.abs(y - offset).max()  # first, so that no square overflows
    scale = float(span * np.std((y - offset) / span)) if np.ptp(y) else 1.0
    prior = TaskPrior(scaling, offset, scale, np.zeros(size), np.eye(size), 1.0)
    groups = np.zeros_like(rows) if sample.groups is None else sample.groups[rows]
    tasks = np.cumsum(np.bincount(groups) > 0)[groups] - 1  # from 0, without a sort
    stride = max((tasks.max() + 1) // (_TASKS_PER_COLUMN * size), 1)
    if is_rough:
        is_kept = tasks % stride == 0
        X, y, tasks, stride = X[is_kept], y[is_kept], tasks[is_kept] // stride, 1
    moments = _moments(prior, X, y, tasks)
    pooled = np.tensordot(1 / np.bincount(tasks), moments, 1)  # tasks weigh the same
    mean: Any = np.linalg.lstsq(pooled[:-1, :-1], pooled[:-1, -1], _RANK_TOLERANCE)[0]
    noise = max(_squared_errors(pooled[None], mean[None]) / len(moments), _LEAST_NOISE)
    # At first the tasks differ by as much as the noise.
    spread = np.eye(size) * noise / size
    prior = prior._replace(mean=mean, covariance=spread, noise=noise, pooled=mean)
    if sample.groups is None:
        return prior
    # Some of the tasks bring EM most of the way, at a fraction of the cost.
    if stride > 1:
        prior = _run_em(prior, moments[::stride].copy(), _N_STEPS)
    return _run_em(prior, moments, _N_ROUGH_STEPS if is_rough else _N_STEPS)


def _run_em(prior: TaskPrior, moments: Floats, n_steps: int) -> TaskPrior:
    n_rows = moments[:, -2, -2].sum()
    for _ in range(n_steps):
        means, covariances = _posteriors(prior, moments)
        mean = means.mean(axis=0)
        between = (means - mean).T @ (means - mean) / len(means)
        spread = covariances.mean(axis=0) + between
        errors = _squared_errors(moments, means)
        errors += np.einsum("tij,tij->", moments[:, :-1, :-1], covariances)
        noise, covariance = max(errors / n_rows, _LEAST_NOISE), (spread + spread.T) / 2
        # Against each direction's own variance, or the noise's share if that is more.
        scale = covariance + noise * np.eye(mean.size) / mean.size
        moved = np.linalg.solve(scale, covariance - prior.covariance)
        change = np.vdot(moved, moved.T) / mean.size + (prior.noise / noise - 1) ** 2
        prior = prior._replace(mean=mean, covariance=covariance, noise=noise)
        if change < _TOLERANCE**2:
            break
    return prior


def _moments(prior: TaskPrior, X: Floats, y: Floats, tasks: Indices) -> Floats:
    """Return each task's Z'Z, where Z holds the columns, 1 and the target."""
    targets = (y - prior.y_offset) / prior.y_scale
    table = np.column_stack([prior.scaling.transform(X), np.ones(y.size), targets])
    members = sparse.csr_array((np.ones(y.size), (tasks, np.arange(y.size))))
    return np.stack([members @ (table * column[:, None]) for column in table.T], axis=1)


def _posteriors(prior: TaskPrior, moments: Floats) -> tuple[Floats, Floats]:
    grams, products = moments[:, :-1, :-1], moments[:, :-1, -1]
    systems = prior.covariance @ grams + prior.noise * np.eye(prior.mean.size)
    gains = np.linalg.solve(systems, prior.covariance[None])
    shifts = np.einsum("tij,tj->ti", gains, products - grams @ prior.mean)
    return prior.mean + shifts, prior.noise * gains


def _squared_errors(moments: Floats, models: Floats) -> float:
    signed = np.column_stack([models, -np.ones(len(models))])
    return float(np.vdot(signed, moments @ signed[..., None]))
