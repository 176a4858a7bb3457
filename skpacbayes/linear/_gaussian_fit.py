"""Fit a Gaussian posterior, in coordinates whose prior is standard normal."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from skpacbayes._utils.adam import adam_update, unbiased_rates
from skpacbayes._utils.calibration import softmax
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.gaussian import kl_from_standard_normal
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Floats
from skpacbayes.certificate.objective import Objective, Tangent
from skpacbayes.linear._features import times_root
from skpacbayes.linear._linear_prior import LinearPrior, WhitenedRows

_SEARCH_STEPS = 25  # for each scale of the prior: enough to rank them
# Keeps a line search's trial steps from overflowing, or from a variance of 0.
_LOG_SPREAD_RANGE = -12.0, 3.0
# Adam's first step, in standard deviations of the prior. It falls linearly to 0.
_LEARNING_RATE = 0.5
# Every gradient reads all the rows and a fit has few steps, so Adam's memory is short.
_MEAN_RATE, _SQUARE_RATE = 0.3, 0.05
# The KL's own curvature, so that small gradients take steps of plain descent.
_ADAM_EPS = 1.0
# Relative gain at which L-BFGS stops; the rest would not show in a printed bound.
_TOLERANCE = 1e-5
_LOCAL_TOLERANCE = 5e-4  # the same, for an error rate on other rows
# The softmax of scores times this is near the chance that each wins under unit noise.
_SOFTMAX_SLOPE = 1.2


class WhitenedGaussian(NamedTuple):
    """Independent scores, each with its own mean and the covariance ``root root'``."""

    mean: Floats
    root: Floats  # lower triangular, or a vector if diagonal

    @property
    def spreads(self) -> Floats:
        return self.root if self.root.ndim == 1 else np.diag(self.root)

    def kl(self) -> float:
        """Return the divergence from the standard normal law."""
        is_full = self.root.ndim == 2
        coupling = np.sum(np.tril(self.root, -1) ** 2, axis=1) if is_full else 0.0
        logs = 2 * np.log(self.spreads)
        return float(kl_from_standard_normal(self.mean, logs, coupling).sum())

    def draw(self, rng: np.random.Generator, n_draws: int) -> tuple[Floats, Floats]:
        """Return independent draws, and the logs of their masses ``prior / (N q)``."""
        noise = rng.standard_normal((n_draws, *self.mean.shape))
        z = self.mean + times_root(noise, self.root)
        squares = np.einsum("ijk,ijk->i", noise - z, noise + z)
        log_volume = len(self.mean) * np.log(self.spreads).sum()
        return z, squares / 2 + log_volume - math.log(n_draws)


class GaussianFit(NamedTuple):
    gaussian: WhitenedGaussian
    scale: float
    lam: float
    value: float
    n_iter: int


def search_scales(
    whitened: WhitenedRows,
    prior: LinearPrior,
    objective: Objective,
    rng: np.random.Generator,
) -> GaussianFit:
    """Return the best of short isotropic fits, one for each scale of the prior."""
    mean = np.zeros_like(prior.centre) if prior.start is None else prior.start
    start = WhitenedGaussian(mean, np.ones(mean.shape[1]))
    fits = (
        fit_gaussian(whitened, scale, start, "isotropic", objective, _SEARCH_STEPS, rng)
        for scale in prior.scales
    )
    return min(fits, key=lambda fit: fit.value)


def fit_local_gaussian(
    whitened: WhitenedRows,
    covariance: str,
    lam: float,
    max_iter: int,
    verbose: bool | int,
) -> tuple[WhitenedGaussian, int]:
    """Descend from the prior, for a posterior that is certified on other rows."""
    objective = Objective(whitened.labels.size, 1.0, lam)
    family = _FAMILIES[covariance](whitened, objective, None)
    mean = np.zeros((family.n_scores, family.n_columns))
    start = family.pack(WhitenedGaussian(mean, np.ones(family.n_columns)))
    vector, n_iter = _quasi_newton(family, start, max_iter, verbose, _LOCAL_TOLERANCE)
    return family.unpack(vector), n_iter


def fit_gaussian(
    whitened: WhitenedRows,
    scale: float,
    start: WhitenedGaussian,
    covariance: str,
    objective: Objective,
    max_iter: int,
    rng: np.random.Generator,
    verbose: bool | int = False,
) -> GaussianFit:
    """Descend from an isotropic ``start``.

    Two classes have a closed-form risk, and use L-BFGS. More classes use Adam, with the
    reparameterised gradient.
    """
    family = _FAMILIES[covariance](whitened.at_scale(scale), objective, rng)
    descend = _quasi_newton if len(start.mean) == 1 else _adam
    vector, n_iter = descend(family, family.pack(start), max_iter, verbose)
    tangent = family.evaluate(vector)[0]
    return GaussianFit(family.unpack(vector), scale, tangent.lam, tangent.value, n_iter)


class _Isotropic:
    """Gaussians as vectors: the mean, then the parameters of the covariance.

    Log spreads are stretched so that the KL bends about equally in every direction.
    """

    def __init__(
        self,
        whitened: WhitenedRows,
        objective: Objective,
        rng: np.random.Generator | None,
    ) -> None:
        self.row_shares = whitened.row_weights / max(whitened.labels.size, 1)
        self.whitened, self.objective, self.rng = whitened, objective, rng
        self.n_scores, self.n_columns = len(whitened.offsets), whitened.design.n_columns
        self.n_means = self.n_scores * self.n_columns
        self.prepare()

    def prepare(self) -> None:
        self.n_spreads = 1
        self.norms = self.whitened.design.squared_norms()

    @property
    def stretch(self) -> float:
        return math.sqrt(2 * self.n_means / self.n_spreads)

    def pack(self, isotropic: WhitenedGaussian) -> Floats:
        logs = np.log(isotropic.root[: self.n_spreads])
        return np.append(isotropic.mean, self.stretch * logs)

    def unpack(self, vector: Floats) -> WhitenedGaussian:
        logs = vector[self.n_means : self.n_means + self.n_spreads] / self.stretch
        spreads = np.exp(np.clip(logs, *_LOG_SPREAD_RANGE)) * np.ones(self.n_columns)
        return WhitenedGaussian(
            vector[: self.n_means].reshape(self.n_scores, -1), spreads
        )

    def variances(self, root: Floats) -> Floats:
        return root[0] ** 2 * self.norms

    def root_gradient(self, root: Floats, slopes: Floats) -> Floats:
        """Differentiate ``slopes @ variances + KL`` in the covariance's parameters."""
        variance = root[:1] ** 2
        by_log = 2 * variance * (slopes @ self.norms) + self.n_means * (variance - 1)
        return by_log / self.stretch

    def evaluate(self, vector: Floats) -> tuple[Tangent, Floats]:
        """Return the objective, and the gradient of ``lam * risk + KL``."""
        mean, root = gaussian = self.unpack(vector)
        design, offsets, *_ = self.whitened
        variances = np.maximum(self.variances(root), 1e-100)
        spreads = np.sqrt(variances)
        scores = (offsets + design.dot(mean)) / spreads
        risk, slopes = self.risk_and_slopes(scores)
        tangent = self.objective.tangent(risk, gaussian.kl())
        slopes *= tangent.lam
        by_variance = np.einsum("ij,ij->j", slopes, scores) / (-2 * variances)
        by_mean = design.transpose_dot(slopes / spreads) + mean
        return tangent, np.append(by_mean, self.root_gradient(root, by_variance))

    def risk_and_slopes(self, scores: Floats) -> tuple[float, Floats]:
        """Return the Gibbs risk of scores with unit noise, and its gradient.

        With more than two classes, both are unbiased estimates: the noise of the wrong
        classes is drawn, and that of the right one integrated out. Without a random
        stream, a softmax stands for the noise: slightly biased, but smooth.
        """
        labels = self.whitened.labels
        if self.n_scores == 1:
            signs = 2.0 * labels - 1
            risk, slopes = _probit_risk(signs * scores[0], self.row_shares)
            return risk, (signs * slopes)[None]
        rows = np.arange(labels.size)
        if self.rng is None:
            slopes = softmax(_SOFTMAX_SLOPE * scores)[0]
            rights = self.row_shares * slopes[labels, rows]
            slopes[labels, rows] -= 1
            slopes *= _SOFTMAX_SLOPE * rights
            return float(self.row_shares.sum() - rights.sum()), slopes
        noisy = scores + self.rng.standard_normal(scores.shape, dtype=np.float32)
        noisy[labels, rows] = -np.inf
        runners_up = noisy.argmax(axis=0)
        margins = scores[labels, rows] - noisy[runners_up, rows]
        risk, by_margin = _probit_risk(margins, self.row_shares)
        slopes = np.zeros_like(scores)
        slopes[labels, rows], slopes[runners_up, rows] = by_margin, -by_margin
        return risk, slopes


class _Diagonal(_Isotropic):
    def prepare(self) -> None:
        self.n_spreads = self.n_columns
        self.squares = self.whitened.design.squared()

    def variances(self, root: Floats) -> Floats:
        return self.squares.dot(root[None] ** 2)[0]

    def root_gradient(self, root: Floats, slopes: Floats) -> Floats:
        pull = 2 * self.squares.transpose_dot(slopes[None])[0]
        return (root**2 * (pull + self.n_scores) - self.n_scores) / self.stretch


class _Full(_Isotropic):
    """The entries below the diagonal of the root come last."""

    def prepare(self) -> None:
        self.n_spreads = self.n_columns
        # L-BFGS keeps some 25 copies of half a matrix.
        n_numbers = self.n_columns * (
            20 * self.n_columns + 2 * self.whitened.labels.size
        )
        check_memory(8 * n_numbers, 'Use covariance="diag".')
        self.below = np.tril_indices(self.n_columns, -1)

    def pack(self, isotropic: WhitenedGaussian) -> Floats:
        return np.append(super().pack(isotropic), np.zeros(self.below[0].size))

    def unpack(self, vector: Floats) -> WhitenedGaussian:
        mean, spreads = super().unpack(vector)
        root = np.diag(spreads)
        root[self.below] = vector[self.n_means + self.n_spreads :] / self.stretch
        return WhitenedGaussian(mean, root)

    def variances(self, root: Floats) -> Floats:
        self.projections = self.whitened.design.dot(root.T)
        return np.einsum("ij,ij->j", self.projections, self.projections)

    def root_gradient(self, root: Floats, slopes: Floats) -> Floats:
        self.projections *= 2 * slopes
        by_entry = self.whitened.design.transpose_dot(self.projections).T
        by_entry += self.n_scores * root
        by_log = np.diag(by_entry) * np.diag(root) - self.n_scores
        return np.append(by_log, by_entry[self.below]) / self.stretch


_FAMILIES = {"isotropic": _Isotropic, "diag": _Diagonal, "full": _Full}
COVARIANCES = tuple(_FAMILIES)


def _probit_risk(margins: Floats, shares: Floats) -> tuple[float, Floats]:
    """Return the mean chance that unit noise undoes a margin, and its gradient."""
    margins = np.clip(margins, -12, 12)  # subnormal slopes would slow every product
    slopes = np.exp(-0.5 * margins**2) * shares / -math.sqrt(2 * math.pi)
    return float(ndtr(-margins) @ shares), slopes


def _quasi_newton(
    family: _Isotropic,
    vector: Floats,
    max_iter: int,
    verbose: bool | int,
    tolerance: float = _TOLERANCE,
) -> tuple[Floats, int]:
    def value_and_gradient(vector: Floats) -> tuple[float, Floats]:
        tangent, gradient = family.evaluate(vector)
        return tangent.value, tangent.slope * gradient

    ticks = iter(progress(range(max_iter), "Posterior", verbose))
    result = minimize(
        value_and_gradient,
        vector,
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: next(ticks, None),
        options={"maxiter": max_iter, "maxfun": 2 * max_iter, "ftol": tolerance},
    )
    return result.x, max(result.nit, 1)


def _adam(
    family: _Isotropic, vector: Floats, max_iter: int, verbose: bool | int
) -> tuple[Floats, int]:
    mean, square = np.zeros((2, vector.size))
    square_rates = unbiased_rates(_SQUARE_RATE, 0, max_iter)
    for step in progress(range(max_iter), "Posterior", verbose):
        gradient = family.evaluate(vector)[1]
        rates = _MEAN_RATE, square_rates[step]
        ascent, mean, square = adam_update(gradient, mean, square, *rates, _ADAM_EPS)
        vector = vector - _LEARNING_RATE * (1 - step / max_iter) * ascent
    return vector, max_iter
