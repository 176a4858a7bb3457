"""The mean of heavy-tailed vectors, with a radius."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import hyp1f1

from skpacbayes._utils import constraints
from skpacbayes._utils.bernoulli import lower_inverse
from skpacbayes._utils.constraints import POSITIVE, require
from skpacbayes._utils.typing import Floats

# The chance that rows which do satisfy total_moment are refused.
_FALSE_REFUSALS = 1e-9


def robust_mean(
    X: ArrayLike,
    total_moment: float,
    largest_moment: float | None = None,
    centre: ArrayLike = 0.0,
    delta: float = 0.05,
) -> tuple[Floats, float]:
    r"""Estimate a mean from two second moments alone (after Catoni and Giulini, 2017).

    Rows further than :math:`\tau` from ``centre`` are pulled in to that distance, and
    then averaged. For i.i.d. rows, with probability ``1 - delta`` the true mean is
    within the radius

    .. math:: \frac{aT}{2b} + \frac{b/2 + \log(1/\delta)}{na} + \frac{e^w - 1 - w}{w^2}
        a \Big( \sqrt v + \frac{a \tau \sqrt T}{2b} \Big)^2 + \frac{\sqrt{vT}}{4\tau},

    where :math:`w = a\tau + (a\tau)^2 / (2b)`. It is minimised over a, b and
    :math:`\tau` without the rows. Fix both moments and the centre without them too.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        The rows.
    total_moment : float
        A limit T on the mean of ``|x - centre|^2``.
    largest_moment : float, default=None
        A limit v on the mean square of ``x - centre`` in any one direction. None is T.
    centre : float or array-like of shape (n_features,), default=0.0
        A guess of the mean.
    delta : float, default=0.05
        Probability with which the radius may fail.

    Returns
    -------
    mean : float or ndarray of shape (n_features,)
        The estimate.
    radius : float
        A bound on the Euclidean norm of its error. It beats Chebyshev's for the sample
        mean only if ``delta`` is small, or v is well below T.

    Raises
    ------
    ValueError
        If the rows disprove ``total_moment``. They can never confirm it.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.bounds import robust_mean
    >>> X = np.random.RandomState(0).standard_t(3, (1000, 10)) / 3**0.5
    >>> mean, radius = robust_mean(X, total_moment=10, largest_moment=1, delta=0.01)
    >>> round(radius, 3), bool(np.linalg.norm(mean) < radius)
    (0.291, True)
    """
    constraints.check("delta", delta, constraints.USUAL_RANGES["delta"])
    constraints.check("total_moment", total_moment, POSITIVE)
    at_most_total = constraints.interval(0, total_moment, "(]").or_one_of(None)
    constraints.check("largest_moment", largest_moment, at_most_total)
    rows, origin = (
        np.asarray(constraints.FINITE.check("X", X)),
        constraints.FINITE.check("centre", centre),
    )
    require(rows.ndim in (1, 2) and rows.size > 0, "X must be a non-empty table.")
    require(
        np.shape(origin) in ((), rows.shape[1:]),
        "centre must be a number, or have one for each column of X.",
    )
    n, unit = len(rows), math.sqrt(total_moment)
    share = (largest_moment or total_moment) / total_moment
    radius, reach = _best_radius(share, n, -math.log(delta))
    offsets = (rows - origin).reshape(n, -1)
    sizes = np.hypot.reduce(offsets, axis=1, initial=0.0) / (unit * reach)
    observed = np.mean(np.minimum(sizes, 1) ** 2)
    least = reach**2 * lower_inverse(observed, -math.log(_FALSE_REFUSALS) / n)
    require(
        least <= 1,
        f"The rows' mean squared distance from centre is at least "
        f"{least * total_moment:.3g}, above total_moment. Raise it, or move centre.",
    )
    shift = (1 / np.maximum(sizes, 1)) @ offsets / n
    return origin + shift.reshape(rows.shape[1:]), unit * radius


def _best_radius(v: float, n: int, confidence: float) -> tuple[float, float]:
    """Return the radius and tau, for T = 1. Any positive a, b and tau would be true."""

    def log_radius(logs: Floats) -> float:
        a, b, tau = np.exp(logs)
        # (exp(w) - 1 - w) / w^2, without its cancellation
        growth = hyp1f1(1, 3, min(a * tau + (a * tau) ** 2 / (2 * b), 1e3)) / 2
        variance = growth * a * (math.sqrt(v) + a * tau / (2 * b)) ** 2
        smoothing = a / (2 * b) + (b / 2 + confidence) / (n * a)
        return math.log(smoothing + variance + math.sqrt(v) / (4 * tau))

    a = math.sqrt(2 * confidence / (n * v))
    start = np.log([a, a * math.sqrt(n), 1 / a])
    with np.errstate(over="ignore", invalid="ignore"):
        best = minimize(log_radius, start, method="Nelder-Mead")
    return math.exp(best.fun), math.exp(best.x[2])
