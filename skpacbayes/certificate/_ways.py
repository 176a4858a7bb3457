"""The ways to a certificate. Estimators feed these, and compute no bound themselves.

``losses`` are in the units of ``loss``, one for each row that counts. Any choice made
after seeing those rows is paid for on the result, with ``Certificate.paying``.
"""

import math

import numpy as np
from scipy.special import xlogy

from skpacbayes import bounds
from skpacbayes._typing import Array, Floats
from skpacbayes.certificate._certificate import Certificate, issue
from skpacbayes.certificate._losses import ZERO_ONE, Loss, ZeroOneLoss
from skpacbayes.divergences import kl_inverse_upper

# Candidates for comparator_lam / n. A larger one makes a single loss too costly.
_COMPARATOR_RATES = np.geomspace(1e-4, 5.0, 80)


def certify_counted(
    losses: Array,
    delta: float,
    *,
    code_length: float = 0.0,
    loss: Loss = ZERO_ONE,
    comparator_lam: float | None = None,
    predictor: str = "single",
    leave_one_out: bool = False,
) -> Certificate:
    """Certify a member of a countable class with prior mass ``exp(-code_length)``.

    The mass never depends on the rows that count, so it is never a draw's mass. With
    ``code_length=0`` this is a hold-out bound. ``leave_one_out`` is for a model that is
    one of the rows: the losses of all ``n`` rows are then charged to ``n - 1``.
    """
    if isinstance(loss, ZeroOneLoss):
        method, comparator_lam = "binomial", None  # no comparator beats the exact tail
    else:
        method = "chernoff"
    n = len(losses) - leave_one_out
    return _certify_model(
        method, losses, code_length, n, delta, loss, comparator_lam, predictor
    )


def certify_draw(
    losses: Array,
    log_mass: float,
    delta: float,
    *,
    loss: Loss = ZERO_ONE,
    comparator_lam: float | None = None,
    predictor: str = "single",
) -> Certificate:
    """Certify one of some weighted draws, picked by any rule.

    The masses ``u`` must satisfy ``E[sum_i u_i f(draw_i) | data] <= E_prior f`` for
    every ``f >= 0``. Those of ``N`` independent draws from ``q`` are ``prior / (N q)``.
    """
    return _certify_model(
        "kl", losses, -log_mass, len(losses), delta, loss, comparator_lam, predictor
    )


def certify_posterior(
    risk: float,
    complexity: float,
    n: int,
    delta: float,
    *,
    loss: Loss = ZERO_ONE,
    comparator_lam: float | None = None,
    n_draws: int | None = None,
    predictor: str = "gibbs",
) -> Certificate:
    """Certify a posterior's randomised predictor, or with "vote" its majority vote.

    ``risk`` is the posterior's mean empirical risk, and ``complexity`` an exact KL or
    a :func:`draws_complexity`. If ``risk`` is the mean of ``n_draws`` independent fresh
    losses, a share of ``delta`` pays for that.
    """
    method = "kl" if comparator_lam is None else "catoni"
    return issue(
        "first_order" if predictor == "vote" else method,
        risk,
        complexity,
        n,
        delta,
        predictor=predictor,
        loss=loss,
        comparator_lam=comparator_lam,
        n_draws=n_draws,
    )


def draws_complexity(weights: Floats, log_masses: Floats) -> float:
    """Return ``sum_i w_i log(w_i / u_i)``, which stands for the KL of some draws."""
    used = weights > 0
    return float(xlogy(weights, weights).sum() - weights[used] @ log_masses[used])


def best_draw(
    risks: Floats,
    log_masses: Floats,
    n: int,
    delta: float,
    comparator_lam: float | None = None,
) -> int:
    """Return the draw with the lowest bound, given (tilted) risks in [0, 1]."""
    if comparator_lam is not None:
        return int(np.argmin(comparator_lam * risks - log_masses))
    budgets = np.maximum(math.log(bounds.maurer_xi(n) / delta) - log_masses, 0.0)
    return int(np.argmin(kl_inverse_upper(risks, budgets / n)))


def tilted_risk(unit_losses: Array, rate: float | Floats) -> Floats:
    """Return what the comparator at ``lam = n * rate`` charges for losses in [0, 1].

    Rows are on the last axis. For losses that are all 0 or 1, this is their mean.
    """
    logs = np.log1p(np.expm1(-np.asarray(rate))[..., None] * unit_losses)
    return np.minimum(-logs.mean(axis=-1) / rate, 1.0)


def comparator_for_risk(risk: float, complexity: float, n: int, delta: float) -> float:
    """Return the best ``comparator_lam`` for a guess of the risk and the complexity.

    Neither guess may depend on the rows that count, or on a tuned ``lam``.
    """
    return _best_comparator(np.full(_COMPARATOR_RATES.size, risk), complexity, n, delta)


def comparator_for_losses(
    unit_losses: Floats, complexity: float, n: int, delta: float
) -> float:
    """As :func:`comparator_for_risk`, from one model's out-of-fold losses in [0, 1]."""
    ordered = np.sort(unit_losses)[:: -max(1, unit_losses.size // 500)]
    # One more row of full loss guards against a lucky pilot.
    risks = tilted_risk(np.append(ordered, 1.0), _COMPARATOR_RATES)
    return _best_comparator(risks, complexity, n, delta)


def _best_comparator(risks: Floats, complexity: float, n: int, delta: float) -> float:
    n = max(n, 1)
    lams = n * _COMPARATOR_RATES
    guesses = bounds.catoni_2007_bound(risks, max(complexity, 0.0), n, delta, lams)
    return float(lams[np.argmin(guesses)])


def _certify_model(
    method: str,
    losses: Array,
    complexity: float,
    n: int,
    delta: float,
    loss: Loss,
    comparator_lam: float | None,
    predictor: str,
) -> Certificate:
    # np.minimum keeps a NaN, for issue() to refuse.
    risk = float(np.minimum(np.sum(losses, dtype=np.float64) / max(n, 1), loss.maximum))
    tilted = None
    if comparator_lam is not None:
        method = "catoni"
        if n == len(losses) > 0 and not isinstance(loss, ZeroOneLoss):
            tilted = float(tilted_risk(losses / loss.maximum, comparator_lam / n))
    return issue(
        method,
        risk,
        complexity,
        n,
        delta,
        predictor=predictor,
        loss=loss,
        comparator_lam=comparator_lam,
        tilted_risk=tilted,
    )
