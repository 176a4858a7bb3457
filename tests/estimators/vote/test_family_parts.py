"""The numerics of the families, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

from skpacbayes._utils.calibration import fit_softmax
from skpacbayes.vote import _boosting as boosting
from skpacbayes.vote._bagging import Trainer
from skpacbayes.vote._ridge import _KernelRidge
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Table
from skpacbayes.vote.tree import as_columns
from skpacbayes.vote.voters import bumps


def table_of(X, labels):
    data = X, labels, np.unique(labels), None, as_columns(X)
    return Table(
        Trainer(*data, None, False, None, np.ones(labels.size)), np.arange(labels.size)
    )


@pytest.mark.parametrize("lam", [3.0, 60.0, 2000.0])
def test_the_chain_finds_the_mean_of_the_gibbs_posterior(lam):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=40)
    truth = np.eye(2)[labels]
    signal = np.array([2.0, 1.0, 0.0])[:, None, None] * truth
    held_out = softmax(signal + rng.normal(size=signal.shape), axis=2)
    masses = rng.pareto(2, (50_000, 3))
    weights = masses / masses.sum(axis=1, keepdims=True)
    risks = np.sum((np.tensordot(weights, held_out, 1) - truth) ** 2, axis=(1, 2)) / 40
    found = gibbs_weights(held_out, table_of(truth, labels), lam, rng)[0]
    assert_allclose(found, softmax(-lam * risks) @ weights, atol=0.025)


@pytest.mark.parametrize("group_size", [1, 3, 12])
def test_the_kernels_residuals_are_those_of_leaving_each_group_out(group_size):
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(36, 2)), rng.normal(size=(36, 3))
    units, centres = np.arange(36) // group_size, X[:6]
    roots = rng.uniform(0.5, 2, (36, 1))
    problem = X, targets, roots, units
    found = _KernelRidge(*problem, centres, 0.7).solve(0.1)[1] / roots
    for unit in np.unique(units):
        kept = units != unit
        coef = _KernelRidge(*(a[kept] for a in problem), centres, 0.7).solve(0.1)[0]
        expected = targets[~kept] - bumps(X[~kept], centres, 0.7) @ coef
        assert_allclose(found[~kept], expected, atol=1e-3)


def test_the_softmax_recovers_its_factor_and_shifts():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 3))
    labels = (2.5 * scores + [1, 0, -1] + rng.gumbel(size=scores.shape)).argmax(axis=1)
    factor, shifts = fit_softmax(scores, labels, 1.0, shifts=True)
    shifts -= shifts.mean()  # a common shift changes no probability
    assert_allclose([factor, *shifts], [2.5, 1, 0, -1], atol=0.08)


def test_the_boosted_voter_on_values_is_the_mean_of_its_boosters_on_bins(monkeypatch):
    rng, seen, boost = np.random.default_rng(0), [], boosting._boost
    X = np.column_stack([rng.normal(size=(400, 2)), rng.integers(3, size=400)])
    labels = ((X[:, 0] > 0) + (X[:, 1] * X[:, 2] > 0.5)).astype(np.uint32)
    X[rng.random(X.shape) < 0.1] = np.nan

    def same_booster(*arguments):
        is_held = arguments[-2]
        seen.append(is_held)
        if len(seen) == 1:
            same_booster.found = boost(*arguments)
        start, rounds, shares = same_booster.found
        return start, rounds, np.resize(shares, (is_held.sum(), start.size))

    monkeypatch.setattr(boosting, "_boost", same_booster)
    voter, held_out = boosting.fit_boosting(table_of(X, labels), (9, 2, 1), rng)
    assert_allclose(voter.predict_proba(X[seen[0]]), held_out[seen[0]])
    assert np.mean(held_out[seen[0]].argmax(axis=1) != labels[seen[0]]) < 0.25


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_knots_are_evenly_ranked_distinct_values_with_both_ends(container):
    many = np.r_[np.arange(1.0, 17), np.zeros(4)]
    few = np.r_[np.nan, 5.0, -2.0, np.full(17, 7.0)]
    table = table_of(container(np.column_stack([many, few])), np.arange(20) % 2)
    expected = [[0, 1, 5, 10, 15, 16], [-2, 5, 7, 7, 7, 7]]
    assert_allclose(table.quantiles(np.arange(2), 6), expected)
