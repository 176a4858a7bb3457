"""The Gaussian prior that both classifiers share, learnt or data-free."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from skpacbayes._utils.class_weights import ClassWeight, class_weights
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.scaling import fit_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.linear._features import (
    Design,
    Features,
    balance,
    fourier_features,
    landmark_features,
    linear_features,
    product_blocks,
    times_root,
    unit_features,
)
from skpacbayes.linear._logistic import LogisticFit, fit_logistic

# Multiples of the logistic fit's own uncertainty. Picking one of them is paid for.
_SCALES = (1 / 16, 1 / 3, 1.0, 3.0)
# Candidates for the kernel's gamma, times the number of scaled columns. The widths are
# a factor of 2 apart, around the usual choice of 1 / n_columns.
_GAMMAS = (0.15, 0.6, 2.4)
# Enough rows to choose a width, or to start a search.
_PILOT_ROWS = 3000
# More rows would cost memory, and hardly improve a fit to the kernel's features.
_ROWS_PER_COMPONENT = 750
_MIN_POSTERIOR_ROWS = 100_000  # up to here, leaving rows out saves too little
# Columns of a full Hessian, whose cost is cubic. The first number is cheap however few
# the rows are; beyond the second, a diagonal one is used however many there are.
_FULL_HESSIAN_COLUMNS = 128, 512


class WhitenedRows(NamedTuple):
    """Rows sorted by label, in coordinates ``z`` whose prior is standard normal.

    The scores of ``z`` are ``offsets + design.dot(z)``, up to a positive factor.
    """

    design: Design
    offsets: Floats
    labels: Indices
    class_weights: Floats

    @property
    def row_weights(self) -> Floats:
        return self.class_weights[self.labels]

    def at_scale(self, scale: float) -> "WhitenedRows":
        """Describe the same rows under a prior that is ``scale`` times as wide."""
        return self._replace(offsets=self.offsets / scale)


class Centre(NamedTuple):
    """A logistic fit, with all else that its rows have shaped."""

    features: Features
    fit: LogisticFit
    class_weights: Floats

    def weights(self) -> Floats:
        """Return the coefficients and intercepts."""
        return np.ascontiguousarray(self.fit.weights @ self.features.basis.T)


class Labels(NamedTuple):
    """Each row's position among the classes, and the user's ``class_weight``."""

    y: Indices
    classes: Array
    class_weight: ClassWeight = None

    def weights(self, rows: Indices) -> Floats:
        """Weigh the classes by these rows alone. A lone class gets an absent rival."""
        weights = class_weights(self.class_weight, self.classes, self.y[rows])
        return weights if weights.size > 1 else np.ones(2)


@dataclass(frozen=True)
class LinearPrior:
    """The law of ``centre + scale * root @ z`` for each score, over some features."""

    features: Features
    centre: Floats
    root: Floats  # a vector if diagonal
    scales: tuple[float, ...]
    n_widths: float = 1.0  # the inverse of its mass in a fixed sequence of priors
    expected_risk: float | None = None  # a guess that saw no counted row
    start: Floats | None = None  # a promising z; it is no part of the law

    def whiten(self, X: Matrix, labels: Labels, rows: Indices) -> WhitenedRows:
        """Describe the given rows, for a scale of 1."""
        targets = labels.y[rows], labels.weights(rows)
        if self.root.ndim == 1:
            design = self.features.design(X, rows)
            return WhitenedRows(
                design.scaled(self.root), design.dot(self.centre), *targets
            )
        stacked = np.vstack([self.centre, self.root.T])
        check_memory(24 * len(stacked) * len(rows), "Raise prior_fraction.")
        products = np.empty((len(stacked), len(rows)))
        for block in product_blocks(len(rows), len(stacked)):
            products[:, block] = self.features.design(X, rows[block]).dot(stacked)
        offsets, columns = np.split(products, [len(self.centre)])
        return WhitenedRows(Design.of(columns.T), offsets, *targets)

    def weights(self, z: Floats, scale: float) -> Floats:
        """Return the coefficients and intercepts of a stack of ``z``."""
        flat = times_root(z.reshape(-1, z.shape[-1]), scale * self.root)
        flat = (flat.reshape(z.shape) + self.centre).reshape(flat.shape)
        weights = np.ascontiguousarray(flat @ self.features.basis.T)
        return weights.reshape(*z.shape[:-1], -1)

    def weights_root(self, root: Floats, scale: float) -> Matrix:
        """Turn a root of the covariance of ``z`` into one of that of the weights."""
        first, second = (
            sparse.diags_array(part) if part.ndim == 1 else part
            for part in (scale * self.root, root)
        )
        return self.features.basis @ (first @ second)


def fit_centre(
    X: Matrix, labels: Labels, n_components: int | None, rows: Indices
) -> Centre:
    """Fit the features and a logistic regression to ``rows``.

    It reads no other row. ``n_components`` is None for the linear kernel.
    """
    y, weights = labels.y, labels.weights(rows)
    scaling = fit_scaling(X, rows)
    n_columns = scaling.columns.size
    if n_components is None or n_columns == 0:
        full = suits_full_hessian(n_columns, len(rows))
        # Wide data is mostly counts or pixels, whose rare columns should stay light.
        scaling = balance(scaling, by_range=not full)
        features = linear_features(scaling, X.shape[1])
        fit = fit_logistic(features.design(X, rows), y[rows], weights, full)
    else:
        rows = rows[: max(_ROWS_PER_COMPONENT * n_components, _PILOT_ROWS)]
        landmarks = X[rows[:n_components]]
        _check_kernel_memory(len(rows), n_columns, landmarks.shape[0])
        candidates = (
            landmark_features(landmarks, balance(scaling), gamma / n_columns)
            for gamma in _GAMMAS
        )
        _, features, fit = _best_features(candidates, X, y, rows, weights)
        if len(rows) > _PILOT_ROWS:
            fit = fit_logistic(features.design(X, rows), y[rows], weights, True)
    return Centre(features, fit, weights)


def learnt_prior(centre: Centre) -> LinearPrior:
    """Return the Laplace approximation of a logistic fit, at a few scales."""
    features, fit, _ = centre
    return LinearPrior(features, fit.weights, fit.root, _SCALES, 1.0, fit.expected_risk)


def data_free_prior(
    X: Matrix,
    labels: Labels,
    n_components: int | None,
    rows: Indices,
    rng: np.random.Generator,
) -> LinearPrior:
    """Pick one of a fixed sequence of standard normal priors.

    They differ in the unit of the features, or in the width of the kernel.
    """
    pilot_rows = rows[:_PILOT_ROWS]
    y, weights = labels.y, labels.weights(pilot_rows)
    if n_components is None:
        values = X.data if sparse.issparse(X) else X.ravel()
        size = norm(values.astype(np.float64, copy=False))
        power = _nearest_power(size / math.sqrt(math.prod(X.shape)), 4)
        features = unit_features(4.0**power, X.shape[1])
        full = suits_full_hessian(X.shape[1], len(rows))
        design = features.design(X, pilot_rows)
        fit = fit_logistic(design, y[pilot_rows], weights, full)
    else:
        n_rows = len(posterior_rows(rows, n_components))
        _check_kernel_memory(n_rows, X.shape[1], n_components)
        directions = rng.standard_normal((X.shape[1], n_components))
        phases = rng.uniform(0, 2 * math.pi, n_components)
        middle = _nearest_power(norm(fit_scaling(X, pilot_rows).scale), 2)
        powers = middle - 1, middle, middle + 1
        candidates = (fourier_features(directions, phases, 2.0**k) for k in powers)
        best, features, fit = _best_features(candidates, X, y, rows, weights)
        power, design = powers[best], features.design(X, pilot_rows)
    # The inverses of these factors add up to 1 over all integers.
    n_widths = 1.5 * (abs(power) + 1) * (abs(power) + 2)
    start = fit.weights * math.sqrt(fit.ridge)
    root = np.ones(design.n_columns)
    prior = LinearPrior(features, 0 * start, root, (1.0,), n_widths, None, start)
    if fit.root.ndim == 1:
        return prior
    # A rotation leaves this prior as it is, and makes the coordinates less dependent.
    axes = np.linalg.eigh(design.gram(np.ones(design.n_rows)))[1]
    return replace(prior, root=axes, start=start @ axes)


def posterior_rows(rows: Indices, n_components: int | None) -> Indices:
    """Return those of the shuffled counted rows that a posterior is fitted to.

    Its certificates count them all, and do not ask how it was found.
    """
    if n_components is None:
        return rows
    return rows[: max(_ROWS_PER_COMPONENT * n_components, _MIN_POSTERIOR_ROWS)]


def suits_full_hessian(n_columns: int, n_rows: int) -> bool:
    return bool(n_columns <= np.clip(n_rows, *_FULL_HESSIAN_COLUMNS))


def _best_features(
    candidates: Iterable[Features],
    X: Matrix,
    y: Indices,
    rows: Indices,
    weights: Floats,
) -> tuple[int, Features, LogisticFit]:
    """Return the candidate of highest marginal likelihood, its position and its fit."""
    rows = rows[:_PILOT_ROWS]
    fits = (
        (k, features, fit_logistic(features.design(X, rows), y[rows], weights, True))
        for k, features in enumerate(candidates)
    )
    return max(fits, key=lambda found: found[2].log_marginal_likelihood)


def _nearest_power(size: float, base: int) -> int:
    return round(math.log(size, base)) if 1e-300 < size < 1e300 else 0


def _check_kernel_memory(n_rows: int, n_columns: int, n_components: int) -> None:
    n_numbers = n_components * (n_rows + 3 * n_columns + 10 * n_components)
    check_memory(8 * n_numbers, "Lower n_components.")
