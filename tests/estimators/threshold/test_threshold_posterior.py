"""Both solvers, against a posterior that is enumerated rule by rule."""

import pickle
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, rel_entr, softmax

from skpacbayes import GibbsThresholdClassifier, bounds
from skpacbayes.threshold import _exact as exact_solver
from skpacbayes.threshold import _sorted_columns as columns
from tests.worlds import ClassificationWorld


class Enumeration:
    def __init__(self, X, y, prior_range=None, increasing=False):
        self.n_classes = y.max() + 1
        pairs = (combinations if increasing else permutations)(range(y.max() + 1), 2)
        rules = []
        for left, right in pairs:
            for feature, column in enumerate(X.T):
                if prior_range is None:
                    cells = [(value, value, 1) for value in column]
                else:
                    ends = np.unique([*np.clip(column, *prior_range), *prior_range])
                    cells = [(low, high, high - low) for low, high in pairwise(ends)]
                rules += [(feature, left, right, *cell) for cell in cells]
        table = np.array(rules, dtype=float).T
        self.feature, self.left, self.right = table[:3].astype(int)
        self.low, self.high, masses = table[3:]
        self.prior = masses / masses.sum()
        labels = np.where(X[:, self.feature] <= self.low, self.left, self.right)
        self.risks = np.mean(labels != y[:, None], axis=0)

    def weights(self, lam):
        excess = self.risks - self.risks.min()
        return softmax(np.log(self.prior) - min(lam, 1e9) * excess)

    def log_partition(self, lams):
        return logsumexp(np.log(self.prior) - np.outer(lams, self.risks), axis=1)

    def shares(self, X, lam):
        values = X[:, self.feature]
        widths = np.maximum(self.high - self.low, 1e-300)
        left = np.where(
            values <= self.low, 1, np.clip(self.high - values, 0, widths) / widths
        )
        one_hot = np.eye(self.n_classes)
        weights = self.weights(lam)
        return (
            left * weights @ one_hot[self.left]
            + (1 - left) * weights @ one_hot[self.right]
        )


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_classes=st.integers(2, 5),
    extra_rows=st.integers(0, 25),
    decimals=st.sampled_from([0, 1, 9]),
    lam=st.sampled_from(["auto", 0.0, 3.0, 200.0, np.inf]),
    prior_range=st.sampled_from([None, (-3, 3), (0.0, 0.4), (7, 8)]),
    increasing=st.booleans(),
    container=st.sampled_from([np.asarray, sparse.csc_array]),
)
def test_exact_solver_agrees_with_enumeration(
    seed, n_classes, extra_rows, decimals, lam, prior_range, increasing, container
):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(n_classes), rng.integers(n_classes, size=extra_rows))
    X = np.round(rng.normal(size=(y.size, 3)) + 0.3 * y[:, None], decimals)
    prior = {"prior_range": prior_range, "increasing": increasing}
    model = GibbsThresholdClassifier(lam, predictor="vote", **prior)
    model.fit(container(X), y)
    truth = Enumeration(X, y, **prior)
    weights = truth.weights(model.lam_)

    certificate = model.gibbs_certificate_
    n = y.size - (prior_range is None)
    assert certificate.n == n
    risk = min(1, weights @ truth.risks * y.size / n)
    assert_allclose(certificate.empirical_risk, risk, atol=1e-9)
    assert_allclose(
        certificate.complexity, rel_entr(weights, truth.prior).sum(), atol=1e-8
    )
    path = model.path_
    assert_allclose(path["log_partition"], truth.log_partition(path["lam"]), atol=1e-8)
    new = np.vstack([X, rng.normal(size=(9, 3))])
    shares = model.predict_proba(container(new))
    assert_allclose(shares, truth.shares(new, model.lam_), atol=1e-9)
    assert_array_equal(model.predict(new), shares.argmax(axis=1))


def test_the_lectures_toy_has_a_uniform_posterior():
    x = np.random.default_rng(0).uniform(-1, 1, 40)
    y = x > 0.3
    a, b = x[~y].max(), x[y].min()
    toy = GibbsThresholdClassifier(np.inf, prior_range=(-1, 1), increasing=True)
    toy.fit(x[:, None], y)
    assert [*toy.posterior_["low"], *toy.posterior_["high"]] == [a, b]
    assert toy.gibbs_certificate_.empirical_risk == 0
    assert_allclose(toy.gibbs_certificate_.complexity, np.log(2 / (b - a)))
    assert abs(toy.threshold_ - (a + b) / 2) <= 0.05 * (b - a)
    assert toy.gibbs_certificate_.bound < bounds.mcallester_bound(
        0, np.log(2 / (b - a)), 40
    )


@pytest.mark.parametrize("prior_range", [None, (-4, 4)])
def test_auto_minimises_the_bound(prior_range):
    X, y = ClassificationWorld(n_classes=3).sample(300, 0)

    def bound(lam):
        model = GibbsThresholdClassifier(lam, prior_range=prior_range)
        return model.fit(X, y).gibbs_certificate_.bound

    assert bound("auto") <= min(map(bound, np.geomspace(10, 1e4, 40))) + 1e-6


def test_the_single_rule_is_the_median_on_the_likeliest_feature():
    X, y = ClassificationWorld(n_classes=3).sample(80, 1)
    model = GibbsThresholdClassifier(lam=30).fit(X, y)
    truth = Enumeration(X, y)
    weights = truth.weights(30)
    assert model.feature_ == np.bincount(truth.feature, weights).argmax()
    weights = weights * (truth.feature == model.feature_)
    pairs = 3 * truth.left + truth.right
    assert divmod(np.bincount(pairs, weights).argmax(), 3) == tuple(model.labels_)
    weights = weights * (pairs == model.labels_ @ [3, 1])
    half = weights.sum() / 2
    assert weights[truth.low < model.threshold_].sum() < half
    assert weights[truth.low <= model.threshold_].sum() >= half


@pytest.mark.parametrize("increasing", [False, True])
@pytest.mark.parametrize("prior_range", [None, (-2, 3)])
def test_sampler_agrees_with_the_exact_solver(prior_range, increasing):
    X, y = ClassificationWorld(n_features=3, n_classes=3).sample(100, 0)
    X = X.round(1)
    shared = {"prior_range": prior_range, "increasing": increasing, "predictor": "vote"}
    exact = GibbsThresholdClassifier(50, **shared).fit(X, y)
    sampled = GibbsThresholdClassifier(
        50, solver="metropolis", n_particles=8000, random_state=0, **shared
    ).fit(X, y)
    assert_allclose(sampled.predict_proba(X), exact.predict_proba(X), atol=0.04)
    found, truth = sampled.gibbs_certificate_, exact.gibbs_certificate_
    assert_allclose(found.complexity, truth.complexity, atol=0.1)
    assert_allclose(found.bound, truth.bound, atol=0.005)


def test_sampler_finds_a_good_lam():
    X, y = ClassificationWorld().sample(500, 0)
    exact = GibbsThresholdClassifier().fit(X, y)
    sampled = GibbsThresholdClassifier(solver="metropolis", random_state=0).fit(X, y)
    assert (
        abs(sampled.gibbs_certificate_.bound - exact.gibbs_certificate_.bound) < 0.005
    )
    assert_allclose(sampled.path_["bound"][-1], sampled.gibbs_certificate_.bound)


def test_a_thinned_posterior_has_unbiased_masses(monkeypatch):
    """Its own normaliser, exp(-complexity - lam risk), must have the mean Z."""
    monkeypatch.setattr(exact_solver, "MAX_RULES", 6)
    X, y = ClassificationWorld(n_features=2, n_classes=3).sample(25, 0)
    estimates = []
    for seed in range(300):
        model = GibbsThresholdClassifier(20, prior_range=(-2, 2), random_state=seed)
        certificate = model.fit(X, y).gibbs_certificate_
        assert model.posterior_["weight"].size <= 8
        estimates.append(
            np.exp(-certificate.complexity - 20 * certificate.empirical_risk)
        )
    truth = np.exp(Enumeration(X, y, (-2, 2)).log_partition([20])[0])
    assert abs(np.mean(estimates) - truth) < 4 * np.std(estimates) / np.sqrt(300)


def test_a_flat_posterior_is_stored_small_and_certified_as_stored():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 10)), rng.integers(4, size=20_000)
    model = GibbsThresholdClassifier(random_state=0).fit(X, y)
    assert len(pickle.dumps(model)) < X.nbytes
    certificate = model.gibbs_certificate_
    assert_allclose(certificate.bound, model.path_["bound"].min(), atol=1e-5)
    shares = model.set_params(predictor="vote").fit(X, y).predict_proba(X)
    errors = np.sum(1 - shares[np.arange(y.size), y])
    assert_allclose(certificate.empirical_risk, errors / certificate.n, rtol=1e-10)


@pytest.mark.parametrize("solver", ["exact", "metropolis"])
def test_blocks_jobs_and_sparsity_change_nothing(solver, monkeypatch):
    monkeypatch.setattr(exact_solver, "MAX_RULES", 50)
    X, y = ClassificationWorld(n_features=40, n_classes=3, signal=0).sample(60, 0)
    X[X < 0.2] = 0
    model = GibbsThresholdClassifier(solver=solver, n_particles=50, random_state=0)
    whole = model.fit(X, y).posterior_
    monkeypatch.setattr(columns, "_BLOCK", 100)
    for rows, n_jobs in [(X, 2), (sparse.csr_matrix(X), 1)]:
        pieces = model.set_params(n_jobs=n_jobs).fit(rows, y).posterior_
        for key in whole:
            assert_allclose(pieces[key], whole[key])


@pytest.mark.parametrize("prior_range", [None, (-9, 9)])
def test_drawn_rules_follow_the_posterior(prior_range):
    X, y = ClassificationWorld(n_classes=3).sample(12, 0)
    new = ClassificationWorld().X[:30]
    model = GibbsThresholdClassifier(8, predictor="vote", prior_range=prior_range)
    draws = model.fit(X, y).sample_predictions(new, 20_000, random_state=0)
    assert draws.shape == (20_000, 30)
    frequencies = np.mean(draws[..., None] == model.classes_, axis=0)
    assert_allclose(frequencies, model.predict_proba(new), atol=0.015)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_each_row_gets_a_fresh_rule_unless_all_share_one(container):
    model = GibbsThresholdClassifier(8, predictor="vote")
    copies = container(np.zeros((4000, 5)))
    share = model.fit(*ClassificationWorld().sample(12, 0)).predict_proba(copies)[0, 1]
    (fresh,) = model.sample_predictions(copies, random_state=0)
    assert 0.2 < share < 0.8
    assert_allclose(fresh.mean(), share, atol=0.03)
    shared = model.sample_predictions(copies[:9], 4000, 0, same_model=True)
    assert np.all(shared == shared[:, :1])
    assert_allclose(shared.mean(), share, atol=0.03)


@pytest.mark.parametrize("solver", ["exact", "metropolis"])
def test_the_ends_of_lam_give_the_prior_and_the_fewest_errors(solver):
    X, y = ClassificationWorld(n_features=2).sample(40, 0)
    flat, sharp = (
        GibbsThresholdClassifier(lam, solver=solver, random_state=0).fit(X, y)
        for lam in (0, np.inf)
    )
    assert flat.lam_ == 0
    assert_allclose(flat.gibbs_certificate_.complexity, 0, atol=1e-12)
    assert_allclose(flat.gibbs_certificate_.empirical_risk, 20 / 39, atol=0.01)
    risks = Enumeration(X, y).risks
    found = sharp.gibbs_certificate_
    assert_allclose(found.empirical_risk, risks.min() * 40 / 39)
    assert_allclose(found.complexity, -np.log(np.mean(risks == risks.min())), atol=0.3)
