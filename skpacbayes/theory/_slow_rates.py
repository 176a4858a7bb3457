"""Bounds in expectation of order 1 / sqrt(n), which need only a bounded loss."""

import numpy as np

from skpacbayes._utils import constraints
from skpacbayes._utils.constraints import NATS, POSITIVE, UNIT, Numbers, require
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._linear import linear_bound


@formula(
    empirical_risk=UNIT.of("The posterior's empirical risk r, averaged over samples."),
    kl=NATS.of("Its divergence KL from the prior, averaged over samples."),
)
def catoni_expectation_bound(
    empirical_risk: Numbers, kl: Numbers, n: Numbers, lam: Numbers
) -> Numbers:
    r"""Bound the Gibbs risk on average over samples (Catoni, 2003; Zhang, 2006).

    For a loss in [0, 1], with the prior and ``lam`` fixed before seeing the rows, the
    expected risk of any rule that turns rows into a posterior is at most

    .. math:: r + \frac{\mathrm{KL}}{\lambda} + \frac{\lambda}{8n}.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import catoni_expectation_bound
    >>> round(catoni_expectation_bound(0.1, 5.0, 1000, 250), 5)
    0.15125
    """
    return linear_bound(empirical_risk, kl, n, lam)


@formula(kl=constraints.REFERENCE_KL)
def catoni_oracle_bound(
    excess_risk: Numbers, kl: Numbers, n: Numbers, lam: Numbers
) -> Numbers:
    r"""Bound the Gibbs posterior's excess risk by that of a reference (Catoni, 2003).

    For a loss in [0, 1], fix the prior, ``lam`` and any reference distribution q before
    seeing the rows. The expected excess risk of the Gibbs posterior is at most

    .. math:: E_q R - R^* + \frac{\mathrm{KL}(q \| \pi)}{\lambda} + \frac{\lambda}{8n}.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import catoni_oracle_bound
    >>> round(catoni_oracle_bound(0.01, 5.0, 1000, 250), 5)
    0.06125
    """
    return linear_bound(excess_risk, kl, n, lam)


@formula()
def prior_mass_bound(
    n: Numbers, lam: Numbers, dimension: Numbers, scale: Numbers, max_level: Numbers
) -> Numbers:
    r"""Bound the Gibbs posterior's excess risk under the prior mass condition.

    The condition is :math:`\pi\{R \le R^* + s\} \ge (s / C)^D` for all
    :math:`0 < s \le s_0`, where :math:`s_0 \le C`. For a loss in [0, 1], with the prior
    and ``lam`` fixed before seeing the rows, the expected excess risk is at most

    .. math:: T(D / \lambda) + \frac{\lambda}{8n}, \qquad
        T(x) = s + x \log \frac Cs \quad \text{at } s = \min(x, s_0).

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import prior_mass_bound
    >>> round(prior_mass_bound(1000, 200, dimension=5, scale=1, max_level=1), 4)
    0.1422
    """
    cost = localisation_cost(dimension / lam, scale, max_level)
    return linear_bound(cost, 0.0, n, lam)


@formula()
def prior_mass_lambda(n: Numbers, dimension: Numbers, scale: Numbers) -> Numbers:
    r"""Return a temperature that nearly minimises :func:`prior_mass_bound`.

    .. math:: \lambda = \sqrt{8 n D \max(1, \log(C \sqrt{8n / D}))}

    This is one fixed-point step on the condition for the minimum,
    :math:`\lambda^2 = 8 n D \log(C \lambda / D)`.

    Returns
    -------
    float or ndarray
        A ``lam`` that does not depend on the rows.

    Examples
    --------
    >>> from skpacbayes.theory import prior_mass_lambda
    >>> round(prior_mass_lambda(1000, 5, 1.0), 1)
    384.1
    """
    log_factor = np.maximum(np.log(scale * np.sqrt(8 * n / dimension)), 1.0)
    return np.sqrt(8 * n * dimension * log_factor)


@formula(
    dimension=constraints.whole_from(1).of("Number d of parameters."),
    radius=POSITIVE.of("Radius of the ball about 0 on which the prior is uniform."),
    lipschitz=POSITIVE.of("The constant L."),
    optimum_norm=constraints.NON_NEGATIVE.of(
        "A bound on the optimum's norm; ``radius`` is safe."
    ),
)
def lipschitz_ball_bound(
    n: Numbers,
    lam: Numbers,
    dimension: Numbers,
    radius: Numbers,
    lipschitz: Numbers,
    optimum_norm: Numbers,
) -> Numbers:
    r"""Bound the Gibbs posterior's excess risk for a Lipschitz risk on a ball.

    Suppose a loss in [0, 1], an optimum :math:`\theta^*` in the ball, and
    :math:`R(\theta) - R^* \le L \|\theta - \theta^*\|`. Shrinking the ball towards
    :math:`\theta^*` proves the prior mass condition with :math:`D = d` and
    :math:`C = s_0 = L` ``(radius + optimum_norm)``, so :func:`prior_mass_bound` applies
    to the expected excess risk, for a ``lam`` fixed before seeing the rows.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import lipschitz_ball_bound
    >>> round(lipschitz_ball_bound(1000, 200, 5, 1.0, 1.0, optimum_norm=1.0), 4)
    0.1596
    """
    reach = lipschitz * (radius + optimum_norm)
    return linear_bound(localisation_cost(dimension / lam, reach, reach), 0.0, n, lam)


def localisation_cost(price: Numbers, scale: Numbers, max_level: Numbers) -> Numbers:
    """Return the least s + price log(scale / s) over the levels s up to max_level."""
    require(max_level <= scale, "max_level must be at most scale.")
    level = np.minimum(price, max_level)
    return level + price * (np.log(scale) - np.log(level))
