"""The Gaussian prior that both classifiers share, learnt or data-free."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from skpacbayes._utils.class_weights import ClassWeight, row_weights
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.scaling import fit_scaling, no_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.linear import _features as maps
from skpacbayes.linear._features import Design, Expansion, Features, balance
from skpacbayes.linear._logistic import LogisticFit, fit_logistic

# Multiples of the logistic fit's own uncertainty. Picking one of them is paid for.
_SCALES = (1 / 16, 1 / 3, 1.0, 3.0)
# Candidates for the kernel's gamma, times the number of scaled columns. The widths are
# a factor of 2 apart, around the usual choice of 1 / n_columns.
_GAMMAS = (0.15, 0.6, 2.4)
# Enough rows to choose a width, or to start a search.
_SEARCH_ROWS = 3000
# More rows would cost memory, and hardly improve a fit to the kernel's features.
_ROWS_PER_COMPONENT = 750
_MIN_POSTERIOR_ROWS = 100_000  # up to here, leaving rows out saves too little
# Columns of a full Hessian, whose cost is cubic. The first number is cheap however few
# the rows are; beyond the second, a diagonal one is used however many there are.
_FULL_HESSIAN_COLUMNS = 128, 512


class LinearTask(NamedTuple):
    """The rows, and the parameters that say how to learn from any of them."""

    X: Matrix
    y: Indices
    classes: Array
    sample_weight: Floats | None = None
    class_weight: ClassWeight = None
    n_components: int | None = None  # None for the linear kernel
    groups: Indices | None = None

    @property
    def n_scores(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    def weights(self, rows: Indices) -> Floats:
        """Return the weights of some training rows, which no other row shapes."""
        own = None if self.sample_weight is None else self.sample_weight[rows]
        return row_weights(self.class_weight, self.classes, self.y[rows], own)

    def by_label(self, rows: Indices) -> Indices:
        return rows[np.argsort(self.y[rows], kind="stable")]

    def posterior_rows(self, rows: Indices) -> Indices:
        """Return those of the shuffled counted rows that a posterior is fitted to.

        Its certificates count them all, and do not ask how it was found.
        """
        if self.n_components is None:
            return rows
        return rows[: max(_ROWS_PER_COMPONENT * self.n_components, _MIN_POSTERIOR_ROWS)]

    def fit(self, features: Features, rows: Indices, full: bool = True) -> "Centre":
        design, weights = features.design(self.X, rows), self.weights(rows)
        fit = fit_logistic(design, self.y[rows], weights, self.n_scores, full)
        return Centre(features, fit)


class Centre(NamedTuple):
    """A logistic fit, and the features that it reads."""

    features: Features
    fit: LogisticFit

    def weights(self) -> Floats:
        """Return the coefficients and intercepts."""
        return np.ascontiguousarray(self.fit.weights @ self.features.basis.T)


class WhitenedRows(NamedTuple):
    """Rows sorted by label, in coordinates ``z`` whose prior is standard normal.

    The scores of ``z`` are ``offsets + design.dot(z)``, up to a positive factor.
    """

    design: Design
    offsets: Floats
    labels: Indices
    weights: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of one ``z``."""
        return len(self.offsets), self.design.n_columns


class LinearPrior(NamedTuple):
    """The law of the centre plus ``z @ root.T`` in some columns, for normal ``z``."""

    centre: Floats  # coefficients and intercepts
    moving: Indices  # the columns of centre that vary
    root: Matrix
    whitened: WhitenedRows  # the rows that the posterior learns from
    sharpness: float = 1.0  # the factor that calibrates the centre

    def widened(self, scale: float) -> "LinearPrior":
        whitened = self.whitened._replace(offsets=self.whitened.offsets / scale)
        return self._replace(root=scale * self.root, whitened=whitened)

    def weights(self, z: Floats) -> Floats:
        """Return the moving columns of the models of a stack of ``z``."""
        steps = np.ascontiguousarray(z.reshape(-1, z.shape[-1]) @ self.root.T)
        return self.centre[:, self.moving] + steps.reshape(*z.shape[:-1], -1)

    def weights_root(self, root: Floats) -> Matrix:
        """Turn a root of the covariance of ``z`` into one of that of the weights."""
        rows = self.root @ _as_matrix(root)
        n_moving, n_columns = self.moving.size, self.centre.shape[1]
        entries = np.ones(n_moving), (self.moving, np.arange(n_moving))
        places = sparse.csr_array(entries, shape=(n_columns, n_moving))
        return places @ (sparse.csr_array(rows) if 4 * n_moving < n_columns else rows)


class PriorChoice(NamedTuple):
    """The priors of a PAC-Bayes bound: one law, at scales fixed beforehand."""

    prior: LinearPrior
    expansion: Expansion
    start: Floats  # a promising z; it is no part of the law
    scales: tuple[float, ...] = (1.0,)
    n_widths: float = 1.0  # the inverse of its mass in a fixed sequence of priors
    expected_risk: float | None = None  # a guess that saw no counted row


def fit_centre(task: LinearTask, rows: Indices) -> Centre:
    """Fit the features and a logistic regression to ``rows``, and read no other."""
    X, n_components = task.X, task.n_components
    scaling = fit_scaling(X, rows)
    n_columns = scaling.columns.size
    if n_components is None or n_columns == 0:
        full = _suits_full_hessian(n_columns, len(rows))
        # Wide data is mostly counts or pixels, whose rare columns should stay light.
        scaling = balance(scaling, by_range=not full)
        return task.fit(maps.linear_features(scaling, X.shape[1]), rows, full)
    rows = rows[: max(_ROWS_PER_COMPONENT * n_components, _SEARCH_ROWS)]
    landmarks = X[rows[:n_components]]
    _check_kernel_memory(len(rows), n_columns, landmarks.shape[0])
    options = (
        maps.landmark_features(landmarks, balance(scaling), gamma / n_columns)
        for gamma in _GAMMAS
    )
    centre = _likeliest(task, options, rows)[1]
    return task.fit(centre.features, rows) if len(rows) > _SEARCH_ROWS else centre


def learnt_prior(task: LinearTask, centre: Centre, counted: Indices) -> PriorChoice:
    """Return the Laplace approximation of a logistic fit, at a few scales."""
    features, fit = centre
    prior = _whiten(task, features, fit.weights, fit.root, counted)
    start = np.zeros_like(fit.weights)
    return PriorChoice(prior, features.expansion, start, _SCALES, 1, fit.expected_risk)


def data_free_prior(
    task: LinearTask, counted: Indices, rng: np.random.Generator
) -> PriorChoice:
    """Pick one of a fixed sequence of standard normal priors.

    They differ in the unit of the features, or in the width of the kernel.
    """
    X, n_components, rows = task.X, task.n_components, counted[:_SEARCH_ROWS]
    n_features = X.shape[1]
    if n_components is None:
        values = X.data if sparse.issparse(X) else X.ravel()
        size = norm(values.astype(np.float64, copy=False))
        power = _nearest_power(size / math.sqrt(math.prod(X.shape)), 4)
        scaling = no_scaling(n_features).times(4.0**-power)
        full = _suits_full_hessian(n_features, len(counted))
        features, fit = task.fit(maps.linear_features(scaling, n_features), rows, full)
    else:
        n_rows = len(task.posterior_rows(counted))
        _check_kernel_memory(n_rows, n_features, n_components)
        directions = rng.standard_normal((n_features, n_components))
        phases = rng.uniform(0, 2 * math.pi, n_components)
        powers = _nearest_power(norm(fit_scaling(X, rows).scale), 2) + np.arange(-1, 2)
        options = (maps.fourier_features(directions, phases, 2.0**k) for k in powers)
        best, (features, fit) = _likeliest(task, options, rows)
        power = int(powers[best])
    # The inverses of these factors add up to 1 over all integers.
    n_widths = 1.5 * (abs(power) + 1) * (abs(power) + 2)
    start, root = fit.weights * math.sqrt(fit.ridge), np.ones(len(fit.root))
    if fit.root.ndim == 2:
        # A rotation leaves this prior as it is, and the coordinates less dependent.
        root = np.linalg.eigh(features.design(X, rows).gram(np.ones(rows.size)))[1]
        start = start @ root
    prior = _whiten(task, features, 0 * start, root, counted)
    return PriorChoice(prior, features.expansion, start, n_widths=n_widths)


def _whiten(
    task: LinearTask, features: Features, centre: Floats, root: Floats, rows: Indices
) -> LinearPrior:
    """Describe ``centre + root @ z`` over the features, for a posterior on ``rows``."""
    X, basis, rows = task.X, features.basis, task.posterior_rows(rows)
    rows = task.by_label(rows)
    if root.ndim == 1:
        design = features.design(X, rows)
        design, offsets = design.scaled(root), design.dot(centre)
    else:
        stacked = np.vstack([centre, root.T])
        check_memory(24 * len(stacked) * len(rows), "Raise prior_fraction.")
        products = np.empty((len(stacked), len(rows)))
        for block in maps.product_blocks(len(rows), len(stacked)):
            products[:, block] = features.design(X, rows[block]).dot(stacked)
        design, offsets = Design.of(products[len(centre) :].T), products[: len(centre)]
    whitened = WhitenedRows(design, offsets, task.y[rows], task.weights(rows))
    moving = np.arange(basis.shape[0])
    return LinearPrior(centre @ basis.T, moving, basis @ _as_matrix(root), whitened)


def _as_matrix(root: Floats) -> Matrix:
    return sparse.diags_array(root) if root.ndim == 1 else root


def _suits_full_hessian(n_columns: int, n_rows: int) -> bool:
    return bool(n_columns <= np.clip(n_rows, *_FULL_HESSIAN_COLUMNS))


def _likeliest(
    task: LinearTask, options: Iterable[Features], rows: Indices
) -> tuple[int, Centre]:
    """Return the place and the fit of the features of highest marginal likelihood."""
    centres = (task.fit(features, rows[:_SEARCH_ROWS]) for features in options)
    return max(enumerate(centres), key=lambda pair: pair[1].fit.log_marginal_likelihood)


def _nearest_power(size: float, base: int) -> int:
    return round(math.log(size, base)) if 1e-300 < size < 1e300 else 0


def _check_kernel_memory(n_rows: int, n_columns: int, n_components: int) -> None:
    n_numbers = n_components * (n_rows + 3 * n_columns + 10 * n_components)
    check_memory(8 * n_numbers, "Lower n_components.")
