"""Bounds from each voter's errors outside its bag, and their best weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax, xlogy

from skpacbayes import bounds
from skpacbayes._typing import Array, Floats, Indices
from skpacbayes.certificate._certificate import Certificate, certify_nothing, issue
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import split_rows
from skpacbayes.estimators._vote._voters import (
    Batch,
    Recipe,
    Trainer,
    Weighting,
    certify_random_voter,
)

# Counts over this many rows are exact in float32, and a block of them is small.
_BLOCK_ROWS = 4096
_LAMS_PER_ROW = np.geomspace(1e-3, 1e2, 200)
_DIFFERENCE_STEP = 1e-8


class Record(NamedTuple):
    """Bits packed along the rows that count: outside a voter's bag, and wrong there."""

    outside: Array
    wrong: Array


class Statistics(NamedTuple):
    """Each voter's and each pair's rate, with the fewest rows behind any of them.

    A pair's rate is that of both being wrong, or for the C-bound of disagreeing.
    """

    method: str
    risks: Floats
    n: int
    pair_rates: Floats
    n_pairs: int


def fit_out_of_bag(
    trainer: Trainer,
    recipe: Recipe,
    method: str,
    lam: float | str,
    delta: float,
    rng: np.random.Generator,
) -> tuple[list[Any], Weighting, Evidence]:
    """Fit the voters on bags of all the rows; weigh them and certify their vote."""
    rows = np.arange(trainer.labels.size)
    counted = np.sort(split_rows(rows.size, 0.0, trainer.groups, rng).counted)
    results = trainer.run(_fit, trainer.plan(recipe, rows, counted, rng), "Voters")
    voters = [voter for batch, _ in results for voter in batch]
    record = Record(*map(np.vstack, zip(*(bits for _, bits in results), strict=True)))
    labels = trainer.labels[counted]
    whole = summarise(record, np.ones(labels.size, bool), method)
    weighting = weigh(whole, lam, delta)
    by_class = [
        certify(summarise(record, labels == label, method), weighting.weights, delta)
        for label in range(len(trainer.classes))
    ]
    certificate = certify(whole, weighting.weights, delta)
    gibbs = certify_random_voter(whole.risks, weighting.weights, whole.n, delta)
    return voters, weighting, Evidence(certificate, counted, None, gibbs, by_class)


def summarise(record: Record, selected: Array, method: str) -> Statistics:
    """Count errors on the ``selected`` rows, one block at a time."""
    n_voters = len(record.outside)
    sizes, errors = np.zeros((2, n_voters))
    n_paired = 0 if method == "first_order" else n_voters
    shared, events = np.zeros((2, n_paired, n_paired))
    for start in range(0, selected.size, _BLOCK_ROWS):
        keep = np.flatnonzero(selected[start : start + _BLOCK_ROWS])
        outside, wrong = (_unpack(bits, start, keep) for bits in record)
        sizes += outside.sum(axis=1)
        errors += wrong.sum(axis=1)
        if method == "tandem":
            events += wrong @ wrong.T
        elif method == "c_bound":  # with two classes, exactly one of the pair is wrong
            one_way = wrong @ (outside - wrong).T
            events += one_way + one_way.T
        if n_paired:
            shared += outside @ outside.T
    return Statistics(
        method,
        errors / np.maximum(sizes, 1),
        int(sizes.min()),
        events / np.maximum(shared, 1),
        int(shared.min(initial=sizes.min())),
    )


def certify(statistics: Statistics, weights: Floats, delta: float) -> Certificate:
    """Apply the statistics' theorem to the vote with these weights."""
    method, _, n, _, n_pairs = statistics
    if n_pairs < 1:
        reason = (
            "Too few rows lie outside the bags. Fit on more rows, or lower max_samples."
        )
        return certify_nothing(delta, reason, predictor="vote")
    risk, pair_rate, kl = _terms(statistics, weights)
    if method == "tandem":
        return issue(method, pair_rate, kl, n_pairs, delta, predictor="vote")
    terms = (
        {"disagreement": pair_rate, "n_pairs": n_pairs} if method == "c_bound" else {}
    )
    return issue(method, risk, kl, n, delta, predictor="vote", **terms)


def weigh(statistics: Statistics, lam: float | str, delta: float) -> Weighting:
    """Return the Gibbs posterior at ``lam``, or the weights of the lowest bound."""
    risks = statistics.risks - statistics.risks.min()
    if not isinstance(lam, str) or statistics.n_pairs < 1:
        lam = 0.0 if isinstance(lam, str) else float(lam)
        return Weighting(softmax(-lam * risks), lam)
    bound = _bound_of_terms(statistics, delta)
    lams = np.append(0.0, statistics.n * _LAMS_PER_ROW)
    path = softmax(-lams[:, None] * risks, axis=1)
    best = int(np.argmin(bound(*_terms(statistics, path))))
    if statistics.method == "first_order":  # its minimum is a Gibbs posterior
        return Weighting(path[best].copy(), float(lams[best]))
    return Weighting(_descend(statistics, bound, -lams[best] * risks), None)


def _fit(trainer: Trainer, batch: Batch) -> tuple[list[Any], Record]:
    voters, bags, votes = trainer.fit(batch)
    outside = np.ones((len(bags), trainer.labels.size), bool)
    for mask, bag in zip(outside, bags, strict=True):
        mask[bag] = False
    outside = outside.take(batch.counted, axis=1)
    wrong = outside & (votes != trainer.labels[batch.counted])
    return voters, Record(np.packbits(outside, axis=1), np.packbits(wrong, axis=1))


def _unpack(bits: Array, start: int, keep: Indices) -> Array:
    block = np.unpackbits(bits[:, start // 8 : (start + _BLOCK_ROWS) // 8], axis=1)
    return block.take(keep, axis=1).astype(np.float32)


def _terms(statistics: Statistics, weights: Floats) -> tuple[Any, Any, Any]:
    """Return a voter's and a pair's mean rate, and the KL from equal weights."""
    risk, pair_rate = weights @ statistics.risks, 0.0
    if statistics.pair_rates.size:
        pair_rate = np.sum(weights @ statistics.pair_rates * weights, axis=-1)
    kl = np.sum(xlogy(weights, weights * statistics.risks.size), axis=-1)
    return np.minimum(risk, 1.0), np.minimum(pair_rate, 1.0), np.maximum(kl, 0.0)


def _bound_of_terms(statistics: Statistics, delta: float) -> Callable[..., Any]:
    method, _, n, _, n_pairs = statistics
    if method == "first_order":
        return lambda risk, _, kl: bounds.first_order_bound(risk, kl, n, delta)
    if method == "tandem":
        return lambda _, rate, kl: bounds.tandem_bound(rate, kl, n_pairs, delta)
    return lambda risk, rate, kl: bounds.c_bound(risk, rate, kl, n, n_pairs, delta)


def _descend(
    statistics: Statistics, bound: Callable[..., Any], start: Floats
) -> Floats:
    """Minimise the log of the bound over the logits of the weights."""

    def objective(logits: Floats) -> tuple[float, Floats]:
        log_weights = log_softmax(logits)
        weights = np.exp(log_weights)
        terms = np.array(_terms(statistics, weights))
        steps = np.where(terms < 0.5, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        value, *moved = np.log(bound(*np.vstack([terms, terms + np.diag(steps)]).T))
        slopes = (np.array(moved) - value) / steps
        pulls = [statistics.risks, 2 * statistics.pair_rates @ weights, log_weights]
        gradient = slopes @ pulls
        return value, weights * (gradient - weights @ gradient)

    options = {"maxiter": 100, "ftol": 1e-6, "gtol": 1e-7}
    return softmax(
        minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    )
