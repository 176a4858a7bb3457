"""Fit a Gaussian posterior, in coordinates whose prior is standard normal."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from skpacbayes._utils.calibration import softmax
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.parallel import progress
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.certificate.objective import Objective, Tangent
from skpacbayes.divergences import kl_from_standard_normal
from skpacbayes.linear._features import Design, times_root
from skpacbayes.linear._linear_prior import LinearPrior, PriorChoice, WhitenedRows

COVARIANCES = "isotropic", "diag", "full"
_SEARCH_STEPS = 25  # for each scale of the prior: enough to rank them
# Keeps a line search's trial steps from overflowing, or from a variance of 0.
_LOG_SPREAD_RANGE = -12.0, 3.0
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


def search_scales(
    choice: PriorChoice, objective: Objective, rng: np.random.Generator
) -> tuple[LinearPrior, WhitenedGaussian]:
    """Return the prior at the scale that suits a short isotropic fit, and that fit."""
    start = WhitenedGaussian(choice.start, np.ones(choice.start.shape[1]))

    def fit(prior: LinearPrior) -> tuple[float, LinearPrior, WhitenedGaussian]:
        family = gaussian_family(prior.whitened, "isotropic", objective, rng)
        gaussian, tangent, _ = family.descend(start, _SEARCH_STEPS)
        return tangent.value, prior, gaussian

    fits = (fit(choice.prior.widened(scale)) for scale in choice.scales)
    return min(fits, key=lambda found: found[0])[1:]


def gaussian_family(
    whitened: WhitenedRows,
    covariance: str,
    objective: Objective,
    rng: np.random.Generator | None,
) -> "_Diagonal":
    """Return the Gaussians to descend among. A held-out posterior needs no ``rng``."""
    kind = _Full if covariance == "full" else _Diagonal
    return kind(whitened, covariance, objective, rng)


class _Diagonal:
    """Gaussians as vectors: the mean, then a log spread for each column or for all.

    Log spreads are stretched so that the KL bends about equally in every direction.
    """

    def __init__(
        self,
        whitened: WhitenedRows,
        covariance: str,
        objective: Objective,
        rng: np.random.Generator | None,
    ) -> None:
        self.whitened, self.objective, design = whitened, objective, whitened.design
        self.row_shares = whitened.weights / max(whitened.labels.size, 1)
        self.n_scores, self.n_columns = whitened.shape
        self.n_means = self.n_scores * self.n_columns
        self.n_spreads = 1 if covariance == "isotropic" else self.n_columns
        self.stretch = math.sqrt(2 * self.n_means / self.n_spreads)
        self.tolerance = _LOCAL_TOLERANCE if rng is None else _TOLERANCE
        self.noise = None
        if rng is not None and self.n_scores > 1:
            self.noise = rng.standard_normal(whitened.offsets.shape)
        if covariance == "isotropic":
            self.squares = Design.of(design.squared_norms()[:, None])
        elif covariance == "diag":
            self.squares = design.squared()

    def descend(
        self, start: WhitenedGaussian, max_iter: int, verbose: bool | int = False
    ) -> tuple[WhitenedGaussian, Tangent, int]:
        """Minimise the objective from an isotropic ``start``, and count the steps."""

        def value_and_gradient(vector: Floats) -> tuple[float, Floats]:
            tangent, gradient = self.evaluate(vector)
            return tangent.value, tangent.slope * gradient

        ticks = iter(progress(range(max_iter), "Posterior", verbose))
        found = minimize(
            value_and_gradient,
            self.pack(start),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: next(ticks, None),
            options={
                "maxiter": max_iter,
                "maxfun": 2 * max_iter,
                "ftol": self.tolerance,
            },
        )
        return self.unpack(found.x), self.evaluate(found.x)[0], max(found.nit, 1)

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
        return self.squares.dot(root[None, : self.n_spreads] ** 2)[0]

    def root_gradient(self, root: Floats, slopes: Floats) -> Floats:
        """Differentiate ``slopes @ variances + KL`` in the covariance's parameters."""
        pull = 2 * self.squares.transpose_dot(slopes[None])[0]
        n_tied = self.n_means / self.n_spreads  # the weights that share a spread
        return (root[: self.n_spreads] ** 2 * (pull + n_tied) - n_tied) / self.stretch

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

        With more than two classes, both are estimates: the noise of the wrong classes
        is drawn once, and that of the right one integrated out. Without such a draw, a
        softmax stands for the noise: slightly biased, but smooth.
        """
        labels = self.whitened.labels
        if self.n_scores == 1:
            signs = 2.0 * labels - 1
            risk, slopes = _probit_risk(signs * scores[0], self.row_shares)
            return risk, (signs * slopes)[None]
        rows = np.arange(labels.size)
        if self.noise is None:
            slopes = softmax(_SOFTMAX_SLOPE * scores)[0]
            rights = self.row_shares * slopes[labels, rows]
            slopes[labels, rows] -= 1
            slopes *= _SOFTMAX_SLOPE * rights
            return float(self.row_shares.sum() - rights.sum()), slopes
        noisy = scores + self.noise
        noisy[labels, rows] = -np.inf
        runners_up = noisy.argmax(axis=0)
        margins = scores[labels, rows] - noisy[runners_up, rows]
        risk, by_margin = _probit_risk(margins, self.row_shares)
        slopes = np.zeros_like(scores)
        slopes[labels, rows], slopes[runners_up, rows] = by_margin, -by_margin
        return risk, slopes


class _Full(_Diagonal):
    """The entries below the diagonal of the root come last."""

    @cached_property
    def below(self) -> tuple[Indices, Indices]:
        # L-BFGS keeps some 25 copies of half a matrix.
        height = 20 * self.n_columns + 2 * self.whitened.labels.size
        check_memory(8 * self.n_columns * height, 'Use covariance="diag".')
        return np.tril_indices(self.n_columns, -1)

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


def _probit_risk(margins: Floats, shares: Floats) -> tuple[float, Floats]:
    """Return the mean chance that unit noise undoes a margin, and its gradient."""
    margins = np.clip(margins, -12, 12)  # subnormal slopes would slow every product
    slopes = np.exp(-0.5 * margins**2) * shares / -math.sqrt(2 * math.pi)
    return float(ndtr(-margins) @ shares), slopes
