"""The certificate's prior over linear models.

It is built from the prior rows alone. It draws a support, then normal coefficients on
it. Both steps are mixtures with fixed shares, so the density is known exactly, however
poorly the prior rows were sampled. A mixture of k laws costs at most log k nats more
than the best of them, which is why the grids below are coarse and wide.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, logit

from skpacbayes._utils.scaling import Scaling, no_scaling
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._design import N_KINDS
from skpacbayes.sparse._pilot_chain import Pilot

_MOST_DECOMPOSED = 500  # the cost is cubic, so a larger support goes without its axes
_ROUNDING = 1e-12  # of an eigenvalue, per row; more would shrink a fine contrast
_PLAIN_SHARE = 1 / 16  # of the data-free law: 0.06 nats, in case the prior rows mislead
_INCLUSION_RANGE = 1e-9, 0.995  # no column is ruled out or in
# The log-odds of inclusion are ``slope * those on the prior rows + shift``: more rows
# may make them sharper or vaguer, and the model larger or smaller.
_SLOPES = np.array([0.7, 0.7, 1.0, 1.0, 1.0, 1.5, 1.5, 2.5])
_SHIFTS = np.array([-0.7, 0.5, -1.0, 0.0, 1.0, 0.0, 1.5, 2.5])
_RIDGES = np.array([1 / 64, 1 / 8, 1.0, 4.0])  # times the slab's; more rows shrink less
# Times the ridge's covariance: finest near 1, where the final model is expected.
_INFLATIONS = np.array([0.2, 0.35, 0.6, 1.0, 2.0, 8.0, 1e3])
_ANY_SIZE = 4.0 ** np.arange(-25, 26)  # variances, for units that nobody has stated


@dataclass(frozen=True)
class NormalMixture:
    """Equally likely normal laws that share their principal ``axes``.

    Each row of ``means`` and ``variances`` is one law, in the coordinates of the axes,
    followed by the intercept. Without axes, the coordinates are the coefficients.
    """

    axes: Floats | None
    means: Floats
    variances: Floats

    def to_axes(self, points: Floats) -> Floats:
        """Rotate points whose last entry is the intercept."""
        return points if self.axes is None else _rotate(points, self.axes)

    def from_axes(self, points: Floats) -> Floats:
        """Undo :meth:`to_axes`."""
        return points if self.axes is None else _rotate(points, self.axes.T)

    def log_terms(self, point: Floats) -> Floats:
        """Return the logarithm of each law's part of the density at a rotated point."""
        return log_normal(point, self.means, self.variances) - math.log(len(self.means))


def _rotate(points: Floats, axes: Floats) -> Floats:
    return np.concatenate([points[..., :-1] @ axes, points[..., -1:]], axis=-1)


def log_normal(point: Floats, means: Floats, variances: Floats) -> Floats:
    """Return the log-density of independent normal coordinates, on the last axis."""
    terms = (point - means) ** 2 / variances + np.log(2 * math.pi * variances)
    return -terms.sum(axis=-1) / 2


class DataFreePrior:
    """Knows no unit, so it spreads its mass over every order of magnitude."""

    def __init__(self, n_features: int) -> None:
        self.scaling: Scaling = no_scaling(n_features)
        self.target_mean, self.target_scale, self.n_rows = 0.0, 1.0, 0
        self.residuals: Floats = np.empty(0)
        self.expected_complexity = 0.0

    def log_support_mass(self, support: Indices) -> float:
        """Give size ``k`` the mass ``1 / ((k + 1) (k + 2))``, shared equally."""
        size, n_columns = support.size, self.scaling.columns.size
        one_of_size = betaln(size + 1, n_columns - size + 1) + math.log(n_columns + 1)
        return float(one_of_size) - math.log((size + 1) * (size + 2))

    def given_support(self, support: Indices) -> NormalMixture:
        """Return the law of the coefficients on a support, and of the intercept."""
        sizes = np.stack(np.meshgrid(_ANY_SIZE, _ANY_SIZE[::3]), axis=-1).reshape(-1, 2)
        variances = np.repeat(sizes, [support.size, 1], axis=1)
        return NormalMixture(None, np.zeros_like(variances), variances)


class LearntPrior(DataFreePrior):
    """An explicit approximation of the posterior of the prior rows, at several widths.

    ``residuals`` estimates those that the prior rows would have if each were left out,
    and ``expected_complexity`` guesses the nats that the final model will cost.
    """

    def __init__(self, pilot: Pilot, rng: np.random.Generator) -> None:
        summary = pilot.extend(rng)
        self.design = design = summary.design
        self.scaling, self.n_rows = design.scaling, design.n_rows
        self.target_mean, self.target_scale = design.target_mean, design.target_scale
        self.mean, self.noise = summary.mean, float(summary.noises.mean())
        chain, inclusion = summary.chains[0], summary.inclusion
        # The slab of the kind of column that most coefficients belong to.
        kind = np.argmax(np.bincount(design.kinds, inclusion, N_KINDS))
        self.ridge = chain.state["noise"] / chain.state["scale"][kind]
        self.inclusion = np.clip(inclusion, *_INCLUSION_RANGE)
        self.residuals = pilot.left_out_errors(summary)
        # A few nats for the mixtures, and one or two for each coefficient.
        self.expected_complexity = 4 + 1.5 * float(inclusion.sum())

    def log_support_mass(self, support: Indices) -> float:
        """Mix the data-free mass with independent inclusions."""
        log_odds = np.outer(_SLOPES, logit(self.inclusion)) + _SHIFTS[:, None]
        normalisers = np.log1p(np.exp(log_odds)).sum(axis=1)
        learnt = np.logaddexp.reduce(log_odds[:, support].sum(axis=1) - normalisers)
        learnt += math.log((1 - _PLAIN_SHARE) / _SLOPES.size)
        plain = super().log_support_mass(support) + math.log(_PLAIN_SHARE)
        return float(np.logaddexp(learnt, plain))

    def given_support(self, support: Indices) -> NormalMixture:
        """Return ridge regressions of the prior rows, with inflated covariances."""
        part = self.design.subset(support)
        ridges = _RIDGES[:, None] * self.ridge
        if support.size > _MOST_DECOMPOSED:
            axes, precisions = None, part.squares + ridges
            means = np.tile(self.mean[support], (len(ridges), 1))
        else:
            squares, axes = np.linalg.eigh(part.gram())
            precisions = np.maximum(squares, 0.0) + ridges + _ROUNDING * part.n_rows
            means = part.stored @ part.target @ axes / precisions
        means = np.column_stack([means, np.zeros(len(ridges))])
        precisions = np.column_stack([precisions, np.full(len(ridges), part.n_rows)])
        variances = np.concatenate(_INFLATIONS[:, None, None] * self.noise / precisions)
        return NormalMixture(axes, np.tile(means, (_INFLATIONS.size, 1)), variances)
