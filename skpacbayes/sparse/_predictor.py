"""From the posterior to the one sparse model that predicts, with its mass."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._utils.typing import Floats
from skpacbayes.sparse._conditionals import NOISE_FLOOR
from skpacbayes.sparse._design import SparseDesign
from skpacbayes.sparse._draw_prior import DataFreePrior, log_normal
from skpacbayes.sparse._projection import project
from skpacbayes.sparse._summary import Summary

# The draw may move the predictions by this share of the posterior's variance, which is
# about the posterior mean's own excess risk, and by this share of the training error.
_SHARE_OF_VARIANCE, _LARGEST_LOSS = 0.05, 0.005
_PROBES = 32  # draws that measure how far q moves the predictions, to 25% at worst
# The variance of q over the prior's: positive for the mass, and never the prior itself.
_NARROWEST, _WIDEST = 1e-100, 0.5


class Draw(NamedTuple):
    """A model of the raw data, and the log of the prior's density over that of q."""

    coef: Floats
    intercept: float
    log_mass: float


def project_mean(posterior: Summary, max_features: int | None) -> Draw:
    """Return the sparse model that predicts like the posterior mean. It has no mass."""
    design = posterior.design
    support, values = project(posterior, np.arange(design.n_columns), max_features)
    coef = np.zeros(design.n_columns)
    coef[support] = values
    return Draw(*design.to_user_units(coef), -np.inf)


def draw_model(
    posterior: Summary,
    prior: DataFreePrior,
    max_features: int | None,
    rng: np.random.Generator,
) -> Draw:
    """Return a model near the posterior mean, on columns that the prior knows."""
    design = posterior.design
    allowed = np.flatnonzero(np.isin(design.scaling.columns, prior.scaling.columns))
    support, values = project(posterior, allowed, max_features)
    # By the leverage, which lam does not move: an extreme lam leaves q a useful width.
    share = min(_SHARE_OF_VARIANCE * posterior.leverage, _LARGEST_LOSS)
    tolerance = share * (posterior.energies.mean() + NOISE_FLOOR)
    return draw_near(values, design.subset(support), prior, tolerance, rng)


def draw_near(
    values: Floats,
    part: SparseDesign,
    prior: DataFreePrior,
    tolerance: float,
    rng: np.random.Generator,
) -> Draw:
    """Draw a model whose predictions are about ``tolerance`` from ``values @ part``.

    That is a mean square over the rows of ``part``, in its units. It is drawn from q,
    which is one law of the prior, narrowed and pulled towards the model, since no other
    costs as few nats. Every column of ``part`` must be one of the prior's.
    """
    support = np.searchsorted(prior.scaling.columns, part.scaling.columns)
    mixture = prior.given_support(support)
    # ``units`` turns the prior's coefficients and intercept into those of the design.
    ratio = prior.target_scale / part.target_scale
    scale = prior.scaling.scale[support]
    units = ratio * part.scaling.scale / scale
    moved = (part.scaling.offset - prior.scaling.offset[support]) / scale
    level = (part.target_mean - prior.target_mean) / prior.target_scale
    slopes = values / units
    centre = mixture.to_axes(np.append(slopes, level - slopes @ moved))

    def distortion(changes: Floats) -> float:
        changes = mixture.from_axes(changes)
        levels = ratio * (changes[..., -1] + changes[..., :-1] @ moved)
        squares = np.sum(part.combine(changes[..., :-1] * units) ** 2, axis=-1)
        return float(np.mean(squares / part.n_rows + levels**2))

    nearest = np.argmax(mixture.log_terms(centre))
    pull, variances = mixture.means[nearest] - centre, mixture.variances[nearest]
    # Drawn before the rotation, so that the signs of the axes do not matter.
    noises = mixture.to_axes(rng.standard_normal((_PROBES + 1, centre.size)))
    noises *= np.sqrt(variances)
    if prior.n_rows:  # with nearly as many columns as rows, new rows move much further
        tolerance *= max(1 - support.size / prior.n_rows, 0.1) ** 2
    # Solve ``of_pull * width**2 + of_noise * width = tolerance``.
    of_pull, of_noise = distortion(pull), distortion(noises[1:])
    root = math.sqrt(of_noise**2 + 4 * of_pull * tolerance)
    width = min(max(2 * tolerance / (of_noise + root), _NARROWEST), _WIDEST)
    step = math.sqrt(width) * noises[0]
    point = centre + width * pull + step
    log_prior = np.logaddexp.reduce(mixture.log_terms(point))
    log_prior += prior.log_support_mass(support)
    log_q = log_normal(step, np.zeros_like(step), width * variances)

    drawn = mixture.from_axes(point) * prior.target_scale
    coef = np.zeros(prior.scaling.columns.size)
    coef[support] = drawn[:-1]
    coef, intercept = prior.scaling.to_user_units(
        coef, prior.target_mean + drawn[-1], part.n_features
    )
    # A coordinate that the model ignores is still drawn and paid for.
    level = float(intercept) if part.has_intercept else 0.0
    return Draw(coef, level, float(log_prior - log_q))
