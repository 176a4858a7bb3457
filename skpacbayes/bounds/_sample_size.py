"""How many rows a target bound needs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import betaincc

from skpacbayes._utils.bernoulli import EPSILON
from skpacbayes._utils.constraints import Numbers, check, interval, one_of, require
from skpacbayes._utils.formula import formula
from skpacbayes.bounds._kl import maurer_bound
from skpacbayes.bounds._single import binomial_tail_bound

_MAX_ROWS = 10**12

# A binomial tail costs about sqrt(n); this keeps a walk along the sawtooth to a second.
_MAX_WORK = 10**7


@formula(
    target=interval(0, 1).of("The bound to reach."),
    empirical_risk=interval(0, 1, "[]").of("The mean loss that you expect to observe."),
    method="""{"kl", "hold-out"}, default="kl"
    ``"kl"`` is :func:`maurer_bound`. ``"hold-out"`` is :func:`binomial_tail_bound`
    with ``ceil(empirical_risk * n)`` errors, and takes no ``kl``.""",
)
def required_sample_size(
    target: Numbers,
    empirical_risk: Numbers = 0.0,
    kl: Numbers = 0.0,
    delta: Numbers = 0.05,
    method: str = "kl",
) -> Numbers:
    """Return the least number of rows whose bound is at most ``target``.

    This is a plan, not a certificate: it supposes that ``empirical_risk`` and ``kl``
    will turn out as given. Fix the number of rows before looking at them, since adding
    rows until a bound is met voids it. Errors come in whole numbers, so a hold-out
    that is a few rows larger can just miss the target again. Past some millions
    of rows, a hold-out's size meets the target but may be slightly above the least.

    Returns
    -------
    int or ndarray
        Rows that count in the bound, on top of those that train a prior or a model.

    Raises
    ------
    ValueError
        If ``target`` is not above ``empirical_risk``, or needs over 1e12 rows.

    Examples
    --------
    >>> from skpacbayes.bounds import required_sample_size
    >>> required_sample_size(0.01, method="hold-out")
    299
    >>> required_sample_size(0.15, empirical_risk=0.1, kl=5.0)
    1077
    """
    check("method", method, one_of("kl", "hold-out"))
    require(
        target > empirical_risk,
        "target must be above empirical_risk: "
        "no number of rows brings a bound down to the observed risk.",
    )
    require(method == "kl" or kl == 0, "kl must be 0 for method='hold-out'.")
    rows = _rows_for_kl if method == "kl" else _rows_for_hold_out
    return np.vectorize(rows, [np.int64])(target, empirical_risk, kl, delta)


def _rows_for_kl(target: float, risk: float, kl: float, delta: float) -> int:
    return _first(lambda n: maurer_bound(risk, kl, n, delta) <= target, 1)


def _rows_for_hold_out(target: float, risk: float, kl: float, delta: float) -> int:
    def errors(n: int) -> int:
        return math.ceil(risk * n * (1 - 2 * EPSILON))  # 0.07 * 100 rounds above 7

    def enough(count: int, n: int) -> bool:
        return binomial_tail_bound(count, n, delta) <= target

    # The bound is a sawtooth in n. Begin where a fractional count of errors would do,
    # then add the rows that the whole count needs, until they bring no further error.
    n = _first(lambda n: betaincc(risk * n + 1, n - risk * n, target) <= delta, 1)
    n = max(n - 1, 1)
    for _ in range(int(_MAX_WORK / math.sqrt(n))):
        previous, n = n, _first(partial(enough, errors(n)), n)
        if n == previous:
            break
    return _first(lambda n: enough(errors(n), n), n)


def _first(holds: Callable[[int], bool], start: int) -> int:
    """Return an n >= start where ``holds`` turns true: the first, if it stays true."""
    low, high, step = start, start, 1
    while not holds(high):
        if high >= _MAX_ROWS:
            raise ValueError(
                f"target is out of reach: it needs over {_MAX_ROWS:.0e} rows."
            )
        low, high, step = high + 1, min(high + step, _MAX_ROWS), 2 * step
    return low + bisect_left(range(low, high), True, key=holds)
