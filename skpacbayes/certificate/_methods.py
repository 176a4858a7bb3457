"""The theorem behind each value of ``Certificate.method``, for a loss in [0, 1].

Stored certificates are verified against these, so a method never changes its meaning.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from skpacbayes import bounds
from skpacbayes.divergences import kl_inverse_upper

# The part of delta that pays for estimating a Gibbs risk by sampling.
_MONTE_CARLO_SHARE = 0.2
_SMALLEST_LEVEL = 1e-250


class Method(NamedTuple):
    """``bound(risk, complexity, n, delta, **terms)``, and how to cite it."""

    bound: Callable[..., float]
    title: str
    vote_factor: int = 1


def _trivial(risk: float, complexity: float, n: int, delta: float) -> float:
    return 1.0


def _binomial(risk: float, complexity: float, n: int, delta: float) -> float:
    level = delta * math.exp(-complexity)
    if level < _SMALLEST_LEVEL:
        return _chernoff(risk, complexity, n, delta)
    # The tolerance undoes the rounding of n_errors / n, and nothing more.
    n_errors = math.ceil(risk * n * (1 - 1e-14))
    return float(bounds.binomial_tail_bound(n_errors, n, level))


def _chernoff(risk: float, complexity: float, n: int, delta: float) -> float:
    return float(bounds.occam_bound(risk, complexity, n, delta))


def _kl(
    risk: float, complexity: float, n: int, delta: float, n_draws: float | None = None
) -> float:
    risk, delta = pay_for_sampling(risk, delta, n_draws)
    if complexity >= 0:
        return float(bounds.maurer_bound(risk, complexity, n, delta))
    budget = complexity + math.log(bounds.maurer_xi(n) / delta)
    return float(kl_inverse_upper(risk, max(budget, 0.0) / n))


def _catoni(
    risk: float,
    complexity: float,
    n: int,
    delta: float,
    comparator_lam: float,
    tilted_risk: float | None = None,
    n_draws: float | None = None,
) -> float:
    """With eta = 1 - exp(-lam / n), prod (1 - eta loss) / (1 - eta R)^n has mean 1.

    So one model's risk may give way to mean log(1 - eta loss) / log(1 - eta), the
    tilted risk, which is smaller unless every loss is 0 or 1.
    """
    risk, delta = pay_for_sampling(risk, delta, n_draws)
    if complexity < 0:  # the same budget, floored at 0, in the form that 'bounds' takes
        delta = min(math.exp(min(math.log(delta) - complexity, 0.0)), 1 - 1e-12)
    tilted_risk = risk if tilted_risk is None else tilted_risk
    return float(
        bounds.catoni_2007_bound(
            tilted_risk, max(complexity, 0.0), n, delta, comparator_lam
        )
    )


def _first_order(
    risk: float, complexity: float, n: int, delta: float, **terms: float
) -> float:
    """A wrong vote has at least half of the weight on wrong voters."""
    gibbs_bound = _catoni if "comparator_lam" in terms else _kl
    return 2 * gibbs_bound(risk, complexity, n, delta, **terms)


def _tandem(risk: float, complexity: float, n: int, delta: float) -> float:
    return float(bounds.tandem_bound(risk, complexity, n, delta))


def _c_bound(
    risk: float,
    complexity: float,
    n: int,
    delta: float,
    disagreement: float,
    n_pairs: float,
) -> float:
    return float(bounds.c_bound(risk, disagreement, complexity, n, int(n_pairs), delta))


def pay_for_sampling(
    risk: float, delta: float, n_draws: float | None
) -> tuple[float, float]:
    """Bound a sampled Gibbs risk, and return what is left of ``delta``."""
    if n_draws is None:
        return risk, delta
    share = delta * _MONTE_CARLO_SHARE
    return float(
        bounds.monte_carlo_risk_bound(risk, int(n_draws), share)
    ), delta - share


METHODS = {
    "trivial": Method(_trivial, "the largest possible loss"),
    "binomial": Method(_binomial, "exact binomial tail"),
    "chernoff": Method(_chernoff, "Chernoff bound"),
    "kl": Method(_kl, "PAC-Bayes-kl bound"),
    "catoni": Method(_catoni, "Catoni's bound, its comparator fixed beforehand"),
    "first_order": Method(_first_order, "twice the bound on the Gibbs risk", 2),
    "tandem": Method(_tandem, "four times the bound on the tandem risk", 4),
    "c_bound": Method(_c_bound, "C-bound"),
}
