"""Divergences between distributions, and the inverses of the binary kl.

The posterior comes first and the prior second. Masses and coordinates lie along the
last axis, and all other axes broadcast.
"""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, kl_div, xlog1py, xlogy

from skpacbayes._utils.bernoulli import divergence, lower_inverse, upper_inverse
from skpacbayes._utils.constraints import (
    FINITE,
    NATS,
    NON_NEGATIVE,
    POSITIVE,
    UNIT,
    Numbers,
    interval,
    require,
    whole_from,
)
from skpacbayes._utils.formula import formula, normalised, require_same_length
from skpacbayes._utils.typing import Floats

__all__ = [
    "chi_square_divergence",
    "kl_bernoulli",
    "kl_dirichlet",
    "kl_discrete",
    "kl_gaussian",
    "kl_gaussian_diag",
    "kl_inverse_lower",
    "kl_inverse_upper",
    "kl_spike_slab",
    "kl_uniform_ball",
    "kl_uniform_box",
    "mutual_information",
    "renyi_divergence",
]

_INVERSE = {
    "q": UNIT.of("The observed rate."),
    "budget": NATS.of("The largest divergence allowed, in nats."),
}
_POSTERIOR = NON_NEGATIVE.of("Posterior masses, which sum to 1 along the last axis.")
_MEANS = {
    "posterior_mean": FINITE.of("Mean of the posterior, along the last axis."),
    "prior_mean": FINITE.of("Mean of the prior, along the last axis."),
}


@formula(q=UNIT.of("Bias of the first coin."), p=UNIT.of("Bias of the second coin."))
def kl_bernoulli(q: Numbers, p: Numbers) -> Numbers:
    r"""Return the divergence between two coins.

    .. math:: \mathrm{kl}(q \| p) = q \log \frac qp + (1 - q) \log \frac{1 - q}{1 - p}

    It keeps its relative accuracy when ``p`` is close to ``q``, 0 or 1.

    Returns
    -------
    float or ndarray
        The divergence; infinite if ``p`` is 0 or 1 and ``q`` differs from it.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_bernoulli
    >>> round(kl_bernoulli(0.1, 0.2), 4)
    0.0367
    """
    return divergence(q, p)


@formula(**_INVERSE)
def kl_inverse_upper(q: Numbers, budget: Numbers) -> Numbers:
    r"""Return the largest rate within a given divergence of ``q``.

    .. math:: U(q, b) = \max \{ p \in [q, 1] : \mathrm{kl}(q \| p) \le b \}

    Returns
    -------
    float or ndarray
        The inverse, rounded upward: it is never below the exact value.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_inverse_upper
    >>> round(kl_inverse_upper(0.1, 0.05), 4)
    0.2201
    """
    return upper_inverse(q, budget)


@formula(**_INVERSE)
def kl_inverse_lower(q: Numbers, budget: Numbers) -> Numbers:
    r"""Return the smallest rate within a given divergence of ``q``.

    .. math:: L(q, b) = \min \{ p \in [0, q] : \mathrm{kl}(q \| p) \le b \}

    Returns
    -------
    float or ndarray
        The inverse, rounded downward: it is never above the exact value.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_inverse_lower
    >>> round(kl_inverse_lower(0.1, 0.05), 4)
    0.0313
    """
    return lower_inverse(q, budget)


@formula(posterior=_POSTERIOR)
def kl_discrete(posterior: Numbers, prior: Numbers) -> Numbers:
    r"""Return the divergence between two distributions on a finite set.

    .. math:: \mathrm{KL}(\rho \| \pi) = \sum_i \rho_i \log \frac{\rho_i}{\pi_i}

    Returns
    -------
    float or ndarray
        The divergence; infinite if the posterior has mass where the prior has none.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_discrete
    >>> round(kl_discrete([0.5, 0.5], [0.25, 0.75]), 4)
    0.1438
    """
    return _total(kl_div(*_masses(posterior, prior)))


@formula(posterior=_POSTERIOR, order=interval(0, 1e300).of("The order a."))
def renyi_divergence(posterior: Numbers, prior: Numbers, order: Numbers) -> Numbers:
    r"""Return Renyi's divergence between two distributions on a finite set.

    .. math:: D_a(\rho \| \pi) = \frac{1}{a - 1} \log \sum_i \rho_i^a \pi_i^{1 - a}

    It rises with the order. At order 1 it is its limit, :func:`kl_discrete`.

    Returns
    -------
    float or ndarray
        The divergence, in nats. It may be infinite.

    Examples
    --------
    >>> from skpacbayes.divergences import renyi_divergence
    >>> round(renyi_divergence([0.5, 0.5], [0.25, 0.75], 2), 4)
    0.2877
    """
    posterior, prior = _masses(posterior, prior)
    excess = np.asarray(order - 1)
    tilts = excess[..., None] * (np.log(posterior) - np.log(prior))
    tilts = np.where(posterior > 0, tilts, 0.0)
    # Near order 1 the sum is near 1, so its log needs the other form.
    small = np.log1p(np.sum(posterior * np.expm1(tilts), axis=-1))
    large = np.logaddexp.reduce(np.log(posterior) + tilts, axis=-1)
    found = np.maximum(np.where(np.abs(large) < 0.5, small, large) / excess, 0.0)
    return np.where(excess == 0, _total(kl_div(posterior, prior)), found)


@formula(posterior=_POSTERIOR)
def chi_square_divergence(posterior: Numbers, prior: Numbers) -> Numbers:
    r"""Return the chi-square divergence between two distributions on a finite set.

    .. math:: \chi^2(\rho \| \pi) = \sum_i \frac{(\rho_i - \pi_i)^2}{\pi_i}
        = e^{D_2(\rho \| \pi)} - 1

    Returns
    -------
    float or ndarray
        The divergence; infinite if the posterior has mass where the prior has none.

    Examples
    --------
    >>> from skpacbayes.divergences import chi_square_divergence
    >>> round(chi_square_divergence([0.5, 0.5], [0.25, 0.75]), 4)
    0.3333
    """
    posterior, prior = _masses(posterior, prior)
    gaps = posterior - prior
    return _total(np.where(gaps == 0, 0.0, gaps * (gaps / prior)))


@formula(
    posterior_low=FINITE.of("Lower corner of the posterior's box."),
    posterior_high=FINITE.of("Upper corner of the posterior's box."),
    prior_low=FINITE.of("Lower corner of the prior's box."),
    prior_high=FINITE.of("Upper corner of the prior's box."),
)
def kl_uniform_box(
    posterior_low: Numbers,
    posterior_high: Numbers,
    prior_low: Numbers,
    prior_high: Numbers,
) -> Numbers:
    """Return the divergence between uniform distributions on two boxes.

    It is the log of the prior's volume over the posterior's. Coordinates lie along
    the last axis, so many intervals at once need the shape ``(n_intervals, 1)``.

    Returns
    -------
    float or ndarray
        The divergence; infinite unless the posterior's box lies inside the prior's.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_uniform_box
    >>> round(kl_uniform_box([0.1, 0.0], [0.3, 1.0], -1.0, 1.0), 4)
    2.9957
    """
    require(
        posterior_low < posterior_high, "posterior_low must be below posterior_high."
    )
    require(prior_low < prior_high, "prior_low must be below prior_high.")
    inside = (prior_low <= posterior_low) & (posterior_high <= prior_high)
    terms = np.log(prior_high - prior_low) - np.log(posterior_high - posterior_low)
    return _total(np.where(inside, terms, np.inf))


@formula(
    dimension=whole_from(1).of("Dimension d of the space."),
    posterior_radius=POSITIVE.of("Radius of the posterior's ball."),
    prior_radius=POSITIVE.of("Radius of the prior's ball."),
    centre_distance=NON_NEGATIVE.of("Distance between the two centres."),
)
def kl_uniform_ball(
    dimension: Numbers,
    posterior_radius: Numbers,
    prior_radius: Numbers,
    centre_distance: Numbers = 0.0,
) -> Numbers:
    """Return the divergence between uniform distributions on two balls.

    It is ``dimension * log(prior_radius / posterior_radius)``.

    Returns
    -------
    float or ndarray
        The divergence; infinite unless the posterior's ball lies inside the prior's.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_uniform_ball
    >>> round(kl_uniform_ball(2, 0.1, 1.0), 4)
    4.6052
    """
    inside = centre_distance + posterior_radius <= prior_radius
    shrinkage = np.log(prior_radius) - np.log(posterior_radius)
    return np.where(inside, dimension * shrinkage, np.inf)


@formula(
    **_MEANS,
    posterior_var=POSITIVE.of("Variance of each coordinate under the posterior."),
    prior_var=POSITIVE.of("Variance of each coordinate under the prior."),
)
def kl_gaussian_diag(
    posterior_mean: Numbers,
    posterior_var: Numbers,
    prior_mean: Numbers,
    prior_var: Numbers,
) -> Numbers:
    r"""Return the divergence between two Gaussians with independent coordinates.

    With index 1 for the posterior and 0 for the prior, it is

    .. math:: \frac12 \sum_j \left( \frac{v_{1j}}{v_{0j}} - 1
        - \log \frac{v_{1j}}{v_{0j}} + \frac{(m_{1j} - m_{0j})^2}{v_{0j}} \right).

    A scalar argument applies to every coordinate.

    Returns
    -------
    float or ndarray
        The divergence, summed over the last axis.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_gaussian_diag
    >>> round(kl_gaussian_diag([1.0, 0.0], 0.5, 0.0, 2.0), 4)
    0.8863
    """
    shift = (posterior_mean - prior_mean) / np.sqrt(prior_var)
    log_ratio = np.log(posterior_var) - np.log(prior_var)
    return kl_from_standard_normal(shift, log_ratio)


@formula(
    **_MEANS,
    posterior_cov=FINITE.of("Positive definite covariance, on the last two axes."),
    prior_cov=FINITE.of("Positive definite covariance, on the last two axes."),
)
def kl_gaussian(
    posterior_mean: Numbers,
    posterior_cov: Numbers,
    prior_mean: Numbers,
    prior_cov: Numbers,
) -> Numbers:
    r"""Return the divergence between two Gaussians with full covariances.

    With index 1 for the posterior and 0 for the prior, it is

    .. math:: \frac12 \left( \operatorname{tr}(S_0^{-1} S_1) - d
        + (m_1 - m_0)^\top S_0^{-1} (m_1 - m_0)
        + \log \frac{\det S_0}{\det S_1} \right).

    Returns
    -------
    float or ndarray
        The divergence.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_gaussian
    >>> round(kl_gaussian([1, -1], [[2, 0.5], [0.5, 1]], [0, 0], [[1, 0], [0, 1]]), 4)
    1.2202
    """
    require_same_length(
        posterior_mean=posterior_mean,
        posterior_cov=posterior_cov,
        prior_mean=prior_mean,
        prior_cov=prior_cov,
    )
    root = _root("posterior_cov", posterior_cov)
    prior_root = _root("prior_cov", prior_cov)
    whitening = np.linalg.inv(prior_root)
    shift = (whitening @ (posterior_mean - prior_mean)[..., None])[..., 0]
    coupling = np.square(np.tril(whitening @ (root - prior_root), -1)).sum(axis=-1)
    logs, prior_logs = (np.log(one.diagonal(0, -2, -1)) for one in (root, prior_root))
    return kl_from_standard_normal(shift, 2 * (logs - prior_logs), coupling)


@formula(
    posterior_alpha=POSITIVE.of("Concentrations a of the posterior, on the last axis."),
    prior_alpha=POSITIVE.of("Concentrations b of the prior, on the last axis."),
)
def kl_dirichlet(posterior_alpha: Numbers, prior_alpha: Numbers) -> Numbers:
    r"""Return the divergence between two Dirichlet distributions.

    With B the multivariate beta function and :math:`\psi` the digamma function, it is

    .. math:: \log \frac{B(b)}{B(a)}
        + \sum_i (a_i - b_i) \Big( \psi(a_i) - \psi\big(\sum_j a_j\big) \Big).

    Returns
    -------
    float or ndarray
        The divergence.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_dirichlet
    >>> round(kl_dirichlet([2, 3], [1, 1]), 4)
    0.2349
    """
    require_same_length(posterior_alpha=posterior_alpha, prior_alpha=prior_alpha)
    parts = _log_gamma_gap(posterior_alpha, prior_alpha).sum(axis=-1)
    whole = _log_gamma_gap(posterior_alpha.sum(axis=-1), prior_alpha.sum(axis=-1))
    return np.maximum(parts - whole, 0.0)


@formula(
    dimension=whole_from(1).of("Number d of coordinates."),
    n_nonzero=whole_from(0).of("Number d0 of coordinates that the posterior uses."),
    zero_prob=UNIT.of("Prior probability p that a coordinate is zero."),
    slab_width=POSITIVE.of("Width W of the prior's interval for a non-zero value."),
    box_width=POSITIVE.of("Width w of the posterior's interval, inside the slab."),
)
def kl_spike_slab(
    dimension: Numbers,
    n_nonzero: Numbers,
    zero_prob: Numbers,
    slab_width: Numbers,
    box_width: Numbers,
) -> Numbers:
    r"""Return the divergence of a sparse cube from a spike-and-slab prior.

    The prior makes each coordinate zero or uniform on the slab, independently. The
    posterior is uniform on a cube in :math:`d_0` coordinates and zero in the others:

    .. math:: d_0 \log \frac{W}{(1 - p) w} + (d - d_0) \log \frac1p.

    For :math:`p = 1 - 1/d` this grows like :math:`d_0 \log d`.

    Returns
    -------
    float or ndarray
        The divergence; infinite if the cube is wider than the slab.

    Examples
    --------
    >>> from skpacbayes.divergences import kl_spike_slab
    >>> round(kl_spike_slab(100, 3, 0.99, 2.0, 0.1), 4)
    23.7776
    """
    require(n_nonzero <= dimension, "n_nonzero must be at most dimension.")
    log_mass = xlog1py(n_nonzero, -zero_prob) + xlogy(dimension - n_nonzero, zero_prob)
    shrinkage = n_nonzero * (np.log(slab_width) - np.log(box_width))
    return np.where(shrinkage >= 0, shrinkage - log_mass, np.inf)


@formula(joint=NON_NEGATIVE.of("Joint masses, which sum to 1 over the last two axes."))
def mutual_information(joint: Numbers) -> Numbers:
    r"""Return the mutual information of two variables with finitely many values.

    .. math:: I = \sum_{u, v} P_{uv} \log \frac{P_{uv}}{P_u P_v}

    Returns
    -------
    float or ndarray
        The information, in nats.

    Examples
    --------
    >>> from skpacbayes.divergences import mutual_information
    >>> round(mutual_information([[0.5, 0.0], [0.0, 0.5]]), 4)
    0.6931
    """
    require(np.ndim(joint) >= 2, "joint must be a table with two axes.")
    joint = normalised("joint", joint, axis=(-2, -1))
    rows, columns = joint.sum(axis=-1, keepdims=True), joint.sum(axis=-2, keepdims=True)
    # In logs, since the product of two small marginals could underflow.
    terms = joint * (np.log(joint / rows) - np.log(columns))
    return _total(np.where(joint > 0, terms, 0.0).sum(axis=-1))


def _masses(posterior: Numbers, prior: Numbers) -> tuple[Floats, Floats]:
    require_same_length(posterior=posterior, prior=prior)
    return normalised("posterior", posterior), normalised("prior", prior)


def _total(terms: Numbers) -> Numbers:
    """Sum over the last axis; rounding must not make a divergence negative."""
    return np.maximum(np.atleast_1d(terms).sum(axis=-1), 0.0)


def _root(name: str, covariance: Floats) -> Numbers:
    """Return the Cholesky factor of a covariance."""
    message = f"{name} must be a symmetric, positive definite matrix."
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError as error:
        raise ValueError(message) from error
    # Cholesky reads one triangle only. The tolerance allows for single precision.
    spread = np.linalg.norm(root, axis=-1)
    asymmetry = np.abs(covariance - covariance.swapaxes(-1, -2))
    require(asymmetry <= 1e-6 * spread[..., None] * spread[..., None, :], message)
    return root


def _log_gamma_gap(point: Numbers, other: Numbers) -> Numbers:
    """Return how far log Gamma lies, at ``other``, above its tangent at ``point``."""
    return gammaln(other) - gammaln(point) - (other - point) * digamma(point)


def kl_from_standard_normal(mean: Any, log_variances: Any, coupling: Any = 0.0) -> Any:
    """Return KL(N(mean, L L') || N(0, I)), for a triangular L, over the last axis.

    ``log_variances`` are the logs of the squares on the diagonal of L, and ``coupling``
    is each row's sum of squares off it. Nothing is checked, and a NaN stays one.
    """
    terms = np.expm1(log_variances) - log_variances + coupling + np.square(mean)
    # Rounding must not make a divergence negative.
    return np.maximum(np.atleast_1d(terms).sum(axis=-1), 0.0) / 2
