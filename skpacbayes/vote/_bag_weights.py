"""Voters on bags of all the rows, and the weights that minimise an out-of-bag bound."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.certificate.out_of_bag import OutOfBag, Rates
from skpacbayes.certificate.theorems import THEOREMS, Evidence
from skpacbayes.vote._bagging import Recipe, Trainer

# From nearly equal weights to the best voter alone, in steps of 6%.
_LAMS_PER_ROW = np.geomspace(1e-3, 1e2, 200)
# About the square root of the rounding error, as suits a one-sided difference.
_DIFFERENCE_STEP = 1e-8


def fit_out_of_bag(
    trainer: Trainer,
    recipe: Recipe,
    counted: Indices,
    method: str,
    lam: float | None,
    level: float,
    rng: np.random.Generator,
) -> tuple[list[Any], OutOfBag, float | None]:
    """Return the voters, their weighted errors, and ``lam``."""
    rows = np.arange(trainer.labels.size)
    voters, votes = trainer.fit(recipe, rows, counted, rng, "Voters")
    outside = votes < len(trainer.classes)
    wrong = np.packbits(outside & (votes != trainer.labels[counted]), axis=1)
    errors = OutOfBag(method, np.packbits(outside, axis=1), wrong, np.empty(0))
    errors = replace(errors, known=errors.rates(np.ones(counted.size, bool)))
    weights, lam = choose_weights(errors, lam, level)
    return voters, replace(errors, weights=weights), lam


def choose_weights(
    errors: OutOfBag, lam: float | None, level: float
) -> tuple[Floats, float | None]:
    """Return the Gibbs posterior at ``lam``, or the weights of the lowest bound."""
    rates, theorem = errors.known, THEOREMS[errors.method]
    assert rates is not None

    def bound(risk: Any, pair_rate: Any, kl: Any) -> Floats:
        known = ("pair_rate", pair_rate), ("n_pairs", rates.n_pairs)
        terms = theorem.terms(Evidence(errors, kl, risk, rates.n, known=known))
        further = dict(terms.further)
        found = theorem.bound(terms.risk, terms.complexity, terms.n, level, **further)
        return np.minimum(found, 1.0)  # so where all are vacuous, weights stay equal

    risks = rates.risks - rates.risks.min()
    if lam is not None or rates.n_pairs < 1:
        return softmax(-(lam or 0.0) * risks), lam or 0.0
    lams = np.append(0.0, rates.n * _LAMS_PER_ROW)
    path = softmax(-lams[:, None] * risks, axis=1)
    best = int(np.argmin(bound(*rates.under(path))))
    if errors.method == "first_order":  # its minimum is a Gibbs posterior
        return path[best].copy(), float(lams[best])
    return _descend(rates, bound, -lams[best] * risks), None


def _descend(rates: Rates, bound: Callable[..., Any], start: Floats) -> Floats:
    """Minimise the log of the bound over the logits of the weights."""

    def objective(logits: Floats) -> tuple[float, Floats]:
        log_weights = log_softmax(logits)
        weights = np.exp(log_weights)
        terms = np.array(rates.under(weights))
        steps = np.where(terms < 0.5, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        value, *moved = np.log(bound(*np.vstack([terms, terms + np.diag(steps)]).T))
        slopes = (np.array(moved) - value) / steps
        term_gradients = [rates.risks, 2 * rates.pair_rates @ weights, log_weights]
        gradient = slopes @ term_gradients
        return value, weights * (gradient - weights @ gradient)

    # Any weights are valid, and further steps move only unprinted digits of the bound.
    options = {"maxiter": 100, "ftol": 1e-6, "gtol": 1e-7}
    return softmax(
        minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    )
