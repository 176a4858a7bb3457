"""Bounds for rows that depend on each other."""

import numpy as np
from numpy.typing import ArrayLike

from skpacbayes._utils import constraints
from skpacbayes._utils.bernoulli import upper_inverse
from skpacbayes._utils.constraints import NATS, UNIT, Numbers, require
from skpacbayes._utils.formula import formula, normalised
from skpacbayes.divergences import kl_discrete

# The best rate is about sqrt(10 / (n risk)): these suit up to some millions of errors.
_RATES = 0.9 / 2.0 ** np.arange(10)


def martingale_bound(
    losses: ArrayLike,
    delta: float = 0.05,
    kl: float | None = None,
    weights: ArrayLike | None = None,
) -> float:
    r"""Bound the mean of the past conditional risks, under any dependence.

    Let :math:`m_t` be a model's expected loss on row t, given the rows before it. With
    probability ``1 - delta``, at every length n and for all weights :math:`\rho` at
    once, the mean of :math:`m_t` over the rows and :math:`\rho` is at most

    .. math:: \min_\eta \frac1\eta \Big( 1 - \exp \Big( E_\rho \frac1n \sum_t
        \log(1 - \eta \ell_t) - \frac{\mathrm{KL} + \log(10 / \delta)}{n} \Big) \Big),

    over :math:`\eta = 0.9 / 2^g` for g = 0 to 9. A model may learn as it goes, if each
    row is scored before it is learnt from.

    Parameters
    ----------
    losses : array-like of shape (n_rows,) or (n_rows, n_models)
        Losses in [0, 1], of models that were listed before the first row.
    delta : float, default=0.05
        Probability with which the bound may ever fail.
    kl : float, default=None
        Divergence of the weights from a prior fixed beforehand. None takes the prior
        to be uniform on the columns.
    weights : array-like of shape (n_models,), default=None
        The posterior, which may depend on the rows. None is uniform.

    Returns
    -------
    float
        A statement about the rows seen so far. It is no bound on future risk.

    Examples
    --------
    >>> from skpacbayes.bounds import martingale_bound
    >>> round(martingale_bound([1] * 1000 + [0] * 9000), 3)
    0.11
    """
    constraints.check("delta", delta, constraints.USUAL_RANGES["delta"])
    constraints.check("kl", kl, NATS.or_one_of(None))
    table = np.asarray(UNIT.check("losses", losses))
    require(
        table.ndim in (1, 2) and table.size > 0,
        "losses must be a non-empty vector, or a table with a column for each model.",
    )
    table = table.reshape(len(table), -1)
    n, n_models = table.shape
    posterior = uniform = np.full(n_models, 1 / n_models)
    if weights is not None:
        posterior = np.asarray(constraints.NON_NEGATIVE.check("weights", weights))
        require(posterior.shape == (n_models,), "weights must have one for each model.")
        posterior = normalised("weights", posterior)
    complexity = kl_discrete(posterior, uniform) if kl is None else kl
    budget = (complexity + np.log(_RATES.size) - np.log(delta)) / n
    logs = [np.log1p(-rate * table).mean(axis=0) @ posterior for rate in _RATES]
    return float(np.min(-np.expm1(np.array(logs) - budget) / _RATES))


@formula(
    n=constraints.whole_from(1).of("Number of consecutive rows."),
    dependence_range=constraints.whole_from(0).of(
        "The lag m beyond which rows are independent."
    ),
)
def dependent_bound(
    empirical_risk: Numbers,
    n: Numbers,
    delta: Numbers = 0.05,
    dependence_range: Numbers = None,
) -> Numbers:
    r"""Bound one model's risk from a stretch of a stationary, m-dependent series.

    Stretches that are more than m rows apart must be independent, and the model's
    training must have ended more than m rows before these. For a loss in [0, 1], with
    probability ``1 - delta`` its risk R on such a distant row satisfies

    .. math:: \mathrm{kl}(R_n \| R) \le (m + 1) \log(1 / \delta) / n.

    Returns
    -------
    float or ndarray
        The largest such R. Real series drift, and no test can confirm a value of m, so
        no estimator issues this as a certificate.

    Examples
    --------
    >>> from skpacbayes.bounds import dependent_bound
    >>> round(dependent_bound(0.1, 10_000, dependence_range=9), 4)
    0.1248
    """
    return upper_inverse(empirical_risk, -(dependence_range + 1) * np.log(delta) / n)
