"""One draw from a small normal cloud about a model, with its mass under the prior."""

import math
from typing import NamedTuple

import numpy as np

from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.prior import DataFreePrior, log_normal
from skpacbayes._utils.typing import Floats

_PROBES = 32
_NARROWEST, _WIDEST = 1e-100, 0.5  # the cloud's variance over that of the prior


class Draw(NamedTuple):
    """A model of the raw data, and the log of the prior's density over the cloud's."""

    coef: Floats
    intercept: float
    log_mass: float


def draw_near(
    values: Floats,
    part: Design,
    prior: DataFreePrior,
    budget: float,
    n_features: int,
    rng: np.random.Generator,
) -> Draw:
    """Draw a model whose predictions are about ``budget`` from ``values @ part``.

    That is a mean square over the rows of ``part``, in its units. The cloud is one law
    of the prior, narrowed and pulled towards the model, since no other is as cheap.
    Every column of ``part`` must be one of the prior's.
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
        return part.mean_square(changes[..., :-1] * units) + float(np.mean(levels**2))

    nearest = np.argmax(mixture.log_terms(centre))
    pull, variances = mixture.means[nearest] - centre, mixture.variances[nearest]
    # Drawn before the rotation, so that the signs of the axes do not matter.
    noises = mixture.to_axes(rng.standard_normal((_PROBES + 1, centre.size)))
    noises *= np.sqrt(variances)
    if prior.n_rows:  # with nearly as many columns as rows, new rows move much further
        budget *= max(1 - support.size / prior.n_rows, 0.1) ** 2
    width = _solve_width(distortion(pull), distortion(noises[1:]), budget)
    step = math.sqrt(width) * noises[0]
    point = centre + width * pull + step
    log_prior = np.logaddexp.reduce(mixture.log_terms(point))
    log_prior += prior.log_support_mass(support)
    log_cloud = log_normal(step, np.zeros_like(step), width * variances)

    drawn = mixture.from_axes(point) * prior.target_scale
    coef = np.zeros(prior.scaling.columns.size)
    coef[support] = drawn[:-1]
    coef, intercept = prior.scaling.to_user_units(
        coef, prior.target_mean + drawn[-1], n_features
    )
    return Draw(coef, float(intercept), float(log_prior - log_cloud))


def _solve_width(of_pull: float, of_noise: float, budget: float) -> float:
    """Solve ``of_pull * width**2 + of_noise * width = budget``."""
    width = 2 * budget / (of_noise + math.sqrt(of_noise**2 + 4 * of_pull * budget))
    return min(max(width, _NARROWEST), _WIDEST)
