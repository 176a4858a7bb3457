"""From the posterior to the one sparse model that predicts, with its mass."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.prior import DataFreePrior, log_normal
from skpacbayes._learners.sparse.sampler import Summary
from skpacbayes._utils.typing import Floats, Indices

# The projection and the draw may each move the predictions by this share of the
# posterior's variance, which is about the posterior mean's own excess risk.
_SHARE_OF_VARIANCE = 0.05
_LARGEST_LOSS = 0.005  # the share of the training error that sparsity may cost
_MOST_STEPS = 2000  # their cost is cubic, and a model that needs more is not sparse
# Each step reads every candidate, so only the mean's largest coefficients compete.
_CANDIDATES_PER_INCLUSION, _SPARE_CANDIDATES = 6, 150
_MOST_ROWS = 128  # for the unseen variance, which inverts their Gram matrix
_ROUNDING = 1e-9  # of a sum of squares: what is left below this share is noise
# A column's share of the mean is about its gain, unless it cancels against another.
_CANCELLING = 4.0
_PROBES = 32  # draws that measure how far q moves the predictions, to 25% at worst
# The variance of q over the prior's: positive for the mass, and never the prior itself.
_NARROWEST, _WIDEST = 1e-100, 0.5


class Draw(NamedTuple):
    """A model of the raw data, and the log of the prior's density over that of q."""

    coef: Floats
    intercept: float
    log_mass: float


def draw_model(
    posterior: Summary,
    prior: DataFreePrior | None,
    is_dense: bool,
    rng: np.random.Generator,
) -> Draw:
    """Return a model near the posterior mean, on columns that the prior knows."""
    design = posterior.design
    energy, noise = posterior.energies.mean(), posterior.noises.mean()
    variance = posterior.prediction_variance + noise / design.n_rows
    # A low lam spreads the posterior far beyond the error of its mean.
    tolerance = _SHARE_OF_VARIANCE * variance * min(energy / noise, 1.0)
    columns = design.scaling.columns
    known = columns if prior is None else prior.scaling.columns
    support = np.flatnonzero(np.isin(columns, known))
    values = posterior.mean[support]
    if not is_dense:
        support, values = project(
            posterior, support, min(tolerance, _LARGEST_LOSS * energy)
        )
    part = design.subset(support)
    if prior is None:
        return Draw(*part.to_user_units(values), -np.inf)
    return draw_near(values, part, prior, tolerance, rng)


def draw_near(
    values: Floats,
    part: Design,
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
        return part.mean_square(changes[..., :-1] * units) + float(np.mean(levels**2))

    nearest = np.argmax(mixture.log_terms(centre))
    pull, variances = mixture.means[nearest] - centre, mixture.variances[nearest]
    # Drawn before the rotation, so that the signs of the axes do not matter.
    noises = mixture.to_axes(rng.standard_normal((_PROBES + 1, centre.size)))
    noises *= np.sqrt(variances)
    if prior.n_rows:  # with nearly as many columns as rows, new rows move much further
        tolerance *= max(1 - support.size / prior.n_rows, 0.1) ** 2
    # Solve ``of_pull * width**2 + of_noise * width = tolerance``.
    of_pull, of_noise = distortion(pull), distortion(noises[1:])
    width = (
        2 * tolerance / (of_noise + math.sqrt(of_noise**2 + 4 * of_pull * tolerance))
    )
    width = min(max(width, _NARROWEST), _WIDEST)
    step = math.sqrt(width) * noises[0]
    point = centre + width * pull + step
    log_prior = np.logaddexp.reduce(mixture.log_terms(point))
    log_prior += prior.log_support_mass(support)
    log_q = log_normal(step, np.zeros_like(step), width * variances)

    drawn = mixture.from_axes(point) * prior.target_scale
    coef = np.zeros(prior.scaling.columns.size)
    coef[support] = drawn[:-1]
    coef, intercept = prior.scaling.to_user_units(
        coef, prior.target_mean + drawn[-1], part.X.shape[1]
    )
    return Draw(coef, float(intercept), float(log_prior - log_q))


def project(
    posterior: Summary, allowed: Indices, tolerance: float
) -> tuple[Indices, Floats]:
    """Return a support among the ``allowed`` columns, and its coefficients.

    Columns join one at a time, until the predictions are within a mean square of
    ``tolerance`` of the nearest that the likely columns can come to the mean's.
    Zeroing the mean's unlikely coefficients would not do: on collinear features, many
    small ones add up to a large effect.
    """
    design, mean = posterior.design, posterior.mean
    allowed = allowed[mean[allowed] != 0]
    n_candidates = round(_CANDIDATES_PER_INCLUSION * posterior.inclusion.sum())
    n_candidates += _SPARE_CANDIDATES
    candidates = allowed[np.argsort(-np.abs(mean[allowed]))[:n_candidates]]
    ridge = design.n_rows * _unseen_variance(design)
    part, goal = design.subset(candidates), design.combine(mean)
    slopes = part.stored @ goal + ridge * mean[candidates]
    enough = goal @ goal + ridge * (mean @ mean) - tolerance * design.n_rows
    least_gain = tolerance * design.n_rows / max(candidates.size, 1)
    chosen, values = _select_forward(
        part, ridge, slopes, mean[candidates], enough, least_gain
    )
    if chosen.size == _MOST_STEPS:
        return allowed, mean[allowed]
    order = np.argsort(candidates[chosen])
    return candidates[chosen][order], values[order]


def _unseen_variance(design: Design) -> float:
    """Estimate a new row's variance along a direction that no training row spans.

    With more columns than rows, models that agree on the training rows still differ
    along those directions. A row's distance from the span of the others measures them.
    """
    n_rows, n_columns = design.n_rows, design.n_columns
    if n_columns <= n_rows:
        return 0.0
    rows = design.stored[:, :: math.ceil(n_rows / _MOST_ROWS)]
    rows = rows if sparse.issparse(rows) else np.ascontiguousarray(rows)  # for BLAS
    products = rows.T @ rows
    products = products.toarray() if sparse.issparse(products) else products
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    size = len(products)
    # Centring took out the constant direction; put it back, to be able to invert.
    products += n_columns * (1 / size + _ROUNDING * np.eye(size))
    distance = np.mean(1 / np.diag(np.linalg.inv(products)))
    variance = float(distance) / (n_columns - size) * (1 - n_rows / n_columns)
    # Few rows show little of the tails, and too low a figure costs accuracy.
    return min(variance * (1 + (_MOST_ROWS / n_rows) ** 2), 1.0)


def _select_forward(
    design: Design,
    ridge: float,
    slopes: Floats,
    mean: Floats,
    enough: float,
    least_gain: float,
) -> tuple[Indices, Floats]:
    """Greedily maximise ``2 slopes @ v - v @ (gram + ridge) @ v``, up to ``enough``.

    The first column of a contrast gains nothing, so it joins on its share of what is
    left to explain, which is its slope times its coefficient in ``mean``.
    """
    n_steps = min(design.n_columns, _MOST_STEPS)
    factor, weights = np.empty((n_steps, design.n_columns)), np.empty(n_steps)
    squares, floors = design.squares + ridge, _ROUNDING * design.squares
    # Twin columns tie; the likelier one must win, however the rounding falls.
    preference = 1 - 1e-7 * np.arange(design.n_columns)
    chosen: list[int] = []
    for step in range(n_steps):
        gains = slopes**2 / np.where(squares > floors, squares, np.inf)
        shares = np.where(squares > floors, slopes * mean, 0.0)
        gains_or_shares = np.maximum(gains, shares / _CANCELLING)
        best = int(np.argmax(gains_or_shares * preference))
        if enough <= 0 or gains_or_shares[best] <= least_gain / 10:
            break
        products = design.gram(slice(best, best + 1))[0]
        products[best] += ridge
        root = math.sqrt(squares[best])
        factor[step] = (products - factor[:step, best] @ factor[:step]) / root
        weights[step] = slopes[best] / root
        slopes = slopes - weights[step] * factor[step]
        squares -= factor[step] ** 2
        enough -= gains[best]
        chosen.append(best)
    if not chosen:
        return np.empty(0, np.intp), np.empty(0)
    size = len(chosen)
    return np.array(chosen), solve_triangular(factor[:size, chosen], weights[:size])
