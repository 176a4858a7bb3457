"""Bounds in expectation through the mutual information of predictor and sample."""

import numpy as np

from skpacbayes._utils.constraints import NON_NEGATIVE, UNIT, Numbers, interval
from skpacbayes._utils.formula import formula
from skpacbayes.theory._fast_rates import fast_bound


@formula(empirical_risk=UNIT.of("The empirical risk r, averaged over samples."))
def mutual_information_bound(
    empirical_risk: Numbers, information: Numbers, n: Numbers
) -> Numbers:
    r"""Bound the expected risk by the information used (Xu and Raginsky, 2017).

    For a loss in [0, 1] and a learning rule fixed before seeing the rows, the expected
    risk is at most

    .. math:: r + \sqrt{I / (2n)}.

    I is the expected divergence of the posterior from the best prior, so that from any
    other prior may stand in for it. For an empirical risk minimiser, the square root
    alone bounds the expected excess risk.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import mutual_information_bound
    >>> round(mutual_information_bound(0.1, 5.0, 1000), 4)
    0.15
    """
    return empirical_risk + np.sqrt(information / (2 * n))


@formula()
def finite_erm_bound(n_hypotheses: Numbers, n: Numbers) -> Numbers:
    r"""Bound the excess risk of the empirical risk minimiser of a finite class.

    For a loss in [0, 1] and M predictors fixed before seeing the rows, the expected
    excess risk is at most

    .. math:: \sqrt{\log M / (2n)}.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import finite_erm_bound
    >>> round(finite_erm_bound(10, 100), 4)
    0.1073
    """
    return mutual_information_bound(0.0, np.log(n_hypotheses), n)


@formula(
    gap=UNIT.of("Second lowest true risk minus the lowest; 0 if they tie."),
    alpha=NON_NEGATIVE.of("Inverse temperature of the prior."),
)
def localised_erm_bound(
    n_hypotheses: Numbers, gap: Numbers, n: Numbers, alpha: Numbers
) -> Numbers:
    r"""Bound the minimiser's excess risk through a localised prior (Catoni, 2007).

    For a loss in [0, 1] and M predictors fixed before seeing the rows, the prior
    proportional to :math:`\exp(-\alpha R)` bounds the expected excess risk by

    .. math:: \frac{\alpha}{4n} + \sqrt{\left( \frac{\alpha}{4n} \right)^2
        + \frac{\log(1 + (M - 1) e^{-\alpha \, \mathrm{gap}})}{2n}}.

    Nothing here depends on the rows, so you may minimise over ``alpha``. At 0 this is
    :func:`finite_erm_bound`.

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import localised_erm_bound
    >>> round(localised_erm_bound(1000, 0.2, 10_000, alpha=100), 4)
    0.005
    """
    shift = alpha / (4 * n)
    log_mass = np.log1p((n_hypotheses - 1) * np.exp(-alpha * gap))
    return shift + np.hypot(shift, np.sqrt(log_mass / (2 * n)))


@formula(
    empirical_excess=interval(-1, 1, "[]").of(
        "Expected empirical risk minus the least true risk; 0 is safe for a minimiser."
    )
)
def mi_bernstein_bound(
    empirical_excess: Numbers,
    information: Numbers,
    n: Numbers,
    bernstein_constant: Numbers,
) -> Numbers:
    r"""Bound the excess risk by the information used, at the fast rate (Catoni, 2007).

    Under the conditions on the loss of :func:`bernstein_oracle_bound`, a learning rule
    fixed before seeing the rows has an expected excess risk of at most

    .. math:: 2 \left( E \, r - R^* + \frac{\max(2K, 1) \, I}{n} \right).

    Returns
    -------
    float or ndarray
        A bound in expectation, not a certificate.

    Examples
    --------
    >>> from skpacbayes.theory import mi_bernstein_bound
    >>> round(mi_bernstein_bound(0.0, 5.0, 1000, 1.0), 4)
    0.02
    """
    return fast_bound(empirical_excess, information, n, bernstein_constant)
