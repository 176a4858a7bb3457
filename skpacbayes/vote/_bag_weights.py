"""The weights of voters that each name one class, from votes outside their bags."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skpacbayes._utils.class_weights import row_weights
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate.out_of_bag import OutOfBag, Rates
from skpacbayes.certificate.theorems import THEOREMS, Evidence
from skpacbayes.vote._bagging import LARGEST_BAG, Recipe, count_ballots
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Table

# From nearly equal weights to the best voter alone, in steps of 6%.
_LAMS_PER_ROW = np.geomspace(1e-3, 1e2, 200)
# About the square root of the rounding error, as suits a one-sided difference.
_DIFFERENCE_STEP = 1e-8
# The weights read at most this many held-out probabilities: 64 MB.
_MAX_CELLS = 2**24
_N_INNER_FOLDS = 3


def count_errors(method: str, votes: Array, labels: Array, n_classes: int) -> OutOfBag:
    """Return the errors among the votes, in which ``n_classes`` is an abstention."""
    outside = votes < n_classes
    wrong = np.packbits(outside & (votes != labels), axis=1)
    errors = OutOfBag(method, np.packbits(outside, axis=1), wrong, np.empty(0))
    return replace(errors, known=errors.rates(np.ones(labels.size, bool)))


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
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return softmax(found.x)


def weigh_voters(
    table: Table, recipe: Recipe, lam: float | None, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the attributes of a vote that has read only the table's rows."""
    trainer, n_voters = table.trainer, len(recipe.templates)
    n_judged = 1 + _MAX_CELLS // (n_voters * table.n_classes)
    judged = Table(trainer, np.sort(rng.permutation(table.rows)[:n_judged]))
    voters, votes = trainer.fit(recipe, table.rows, judged.rows, rng, "Voters")
    if recipe.bag_fraction > LARGEST_BAG and min(n_voters, table.n_units) > 1:
        folds = table.inner_folds(_N_INNER_FOLDS, rng)
        for fold in range(_N_INNER_FOLDS):
            is_held = np.isin(judged.rows, table.rows[folds == fold])
            parts = table.rows[folds != fold], judged.rows[is_held]
            votes[:, is_held] = trainer.fit(recipe, *parts, rng, "Weights")[1]
    # Plain errors would undo the weights of the classes.
    weights = np.zeros(trainer.labels.size)
    by_class = trainer.class_weight, trainer.classes
    weights[judged.rows] = row_weights(*by_class, judged.labels, judged.weights)
    judged = Table(replace(trainer, weights=weights), judged.rows)
    found, lam = gibbs_weights(_as_probabilities(votes, judged), judged, lam, rng)
    return {"estimators_": voters, "weights_": found, "lam_": lam}


def _as_probabilities(votes: Array, table: Table) -> Array:
    """Fill in for the rows in a voter's bag, so that a mixture of voters is unbiased.

    There it votes as the others do on average, and elsewhere its departure from them is
    scaled up. The noise that this adds draws the weights towards equal.
    """
    counts = count_ballots(votes, table.n_classes)
    n_votes = counts.sum(axis=1, keepdims=True)
    mean = np.where(n_votes > 0, counts / np.maximum(n_votes, 1), table.targets())
    is_outside = votes < table.n_classes
    scales = is_outside / is_outside.mean(axis=1, keepdims=True).clip(min=1e-9)
    is_chosen = votes[..., None] == np.arange(table.n_classes)
    shares = np.subtract(is_chosen, mean, dtype="f4")
    shares *= scales[..., None]
    shares += mean
    return shares
