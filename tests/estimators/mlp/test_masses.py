"""The densities, divergences and code lengths that the certificates rest on."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.datasets import load_digits

from skpacbayes import PACBayesMLPClassifier
from skpacbayes.certificate.objective import Objective
from skpacbayes.divergences import kl_gaussian
from skpacbayes.neural_network import _bound_descent as variational
from skpacbayes.neural_network._bound_descent import PosteriorTrainer
from skpacbayes.neural_network._network_prior import (
    choose_units,
    data_free_prior,
    integers_code_length,
    training_inputs,
)
from skpacbayes.neural_network._staged_draw import draw_in_stages, draw_part
from skpacbayes.neural_network._training import TrainingRows, TrainingSettings


@pytest.fixture
def two_directions(monkeypatch):
    """Leave some directions of the first layer outside the basis."""
    monkeypatch.setattr(variational, "MOST_DIRECTIONS", 2)


def make_rows(n_rows, n_features, n_classes, rng):
    X = rng.standard_normal((n_rows, n_features))
    X[:, 0] *= 2  # so that the leading direction carries signal
    return X, X[:, :n_classes].argmax(axis=1)


def fit_posterior(n_rows, n_features, widths, n_classes, **parameters):
    X, y = make_rows(n_rows, n_features, n_classes, np.random.default_rng(0))
    model = PACBayesMLPClassifier(widths, prior_fraction=0, random_state=0)
    return X, y, model.set_params(**parameters).fit(X, y)


def make_trainer(n_rows, n_features, widths, n_classes, lam, seed=0):
    """The data and the prior are the same for every seed."""
    rng = np.random.default_rng(0)
    (X, y), rows = make_rows(n_rows, n_features, n_classes, rng), np.arange(n_rows)
    choices = TrainingSettings(widths, n_classes, 1, None, None, 0)
    prior = data_free_prior(X, rows, choices, rng)
    inputs, rng = training_inputs(X, rows, prior.scaling), np.random.default_rng(seed)
    taught = TrainingRows(inputs, y, np.ones(n_rows))
    goal = Objective(n_rows, 0.05, lam)
    return X, y, PosteriorTrainer(taught, prior, choices, goal, rng)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(-5, 5), st.floats(0.01, 2), st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_part_and_the_rest_obey_bayes_rule(shift, scale, share, seed):
    rng = np.random.default_rng(seed)
    part = draw_part(np.array([shift]), np.array([scale]), share, rng)
    rest = draw_part(part.shifts, part.scales, 1, rng)
    (weight,) = part.values + np.sqrt(1 - share) * rest.values
    log_ratio = norm.logpdf(weight, shift, scale) - norm.logpdf(weight)
    assert part.log_ratio + rest.log_ratio == pytest.approx(log_ratio, abs=1e-8)


def test_parts_add_up_to_a_draw_of_the_posterior():
    rng, size = np.random.default_rng(0), 200_000
    part = draw_part(np.full(size, 1.5), np.full(size, 0.4), 0.3, rng)
    rest = draw_part(part.shifts, part.scales, 1, rng)
    weights = part.values + np.sqrt(0.7) * rest.values
    assert_allclose([weights.mean(), weights.std()], [1.5, 0.4], atol=0.004)


@pytest.mark.usefixtures("two_directions")
def test_masses_of_staged_draws_reproduce_the_prior():
    """E[mass f(draw)] is the prior's mean of f, though each stage is retrained."""
    moments, masses = [], []
    for seed in range(500):
        *_, trainer = make_trainer(32, 2, (), 2, lam=4.0, seed=seed)
        rng = np.random.default_rng([seed, 1])
        trainer.step = 6.0  # so that these few steps move the posterior
        trainer.train(6, False, False)
        (layer,), log_ratio = draw_in_stages(trainer, 2, False, rng)
        noise = (layer - trainer.prior.centres[0]).ravel() / trainer.prior.spreads[0]
        moments.append([1, *noise, *np.outer(noise, noise).ravel()])
        masses.append(np.exp(-log_ratio))

    def largest_z_score(samples):
        gaps = samples.mean(axis=0) - [1, 0, 0, 0, *np.eye(3).ravel()]
        return np.max(np.abs(gaps) / (samples.std(axis=0) + 1e-9)) * np.sqrt(500)

    assert largest_z_score(np.array(masses)[:, None] * moments) < 3.7
    assert largest_z_score(np.array(moments)) > 7  # the twin that forgets the masses


@pytest.mark.usefixtures("two_directions")
def test_kl_is_that_of_the_networks_that_are_drawn():
    *_, trainer = make_trainer(60, 3, (1,), 2, lam=200.0)
    trainer.train(30, True, False)
    posterior, prior, rng = trainer.posterior(), trainer.prior, np.random.default_rng(0)
    draws = [np.concatenate(posterior.draw(rng), axis=None) for _ in range(20_000)]
    estimate = kl_gaussian(
        np.mean(draws, axis=0),
        np.cov(draws, rowvar=False),
        np.concatenate(prior.centres, axis=None),
        np.diag(np.repeat(prior.spreads, [4, 2]) ** 2),
    )
    assert trainer.kl() > 2
    assert trainer.kl() == pytest.approx(estimate, abs=0.06)


@pytest.mark.usefixtures("two_directions")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sampling_units_has_the_law_of_sampling_weights(n_classes):
    X, y, model = fit_posterior(50, 4, (6, 5), n_classes, lam=200.0, max_iter=40)
    by_weights = model.sample_predictions(X, 3000, 0, same_model=True)
    by_units = model.sample_predictions(X, 2000, 1)
    assert np.mean(by_units != y) == pytest.approx(np.mean(by_weights != y), abs=0.007)


@pytest.mark.usefixtures("two_directions")
def test_training_sees_the_noise_outside_the_basis():
    X, y, trainer = make_trainer(400, 6, (), 2, lam=400.0)
    rng, rows = np.random.default_rng(0), np.arange(50)
    trainer.train(10, True, False)
    trainer.fill_moments()
    no_noise = np.empty((0, 50), np.intp)
    chances = trainer.risk.fill_gradients(rows, no_noise, np.ones(50), 0.0)
    classes = trainer.posterior().draw_classes(X, rows, 2, 1000, rng)
    assert chances.mean() == pytest.approx(np.mean(classes != y[rows]), abs=0.015)


def test_code_lengths_are_those_of_a_probability():
    vectors = product(range(-40, 41), repeat=2)
    total = sum(np.exp(-integers_code_length(np.array(v))) for v in vectors)
    assert 0.97 < total < 1


@pytest.mark.parametrize(
    "change",
    [
        lambda X, k: X * 2.0**k,
        lambda X, k: X * [1, 1, 8.0**k],
        lambda X, k: X + np.array([0, 0, 20 + k]),
        lambda X, k: X + 20 + k,
    ],
    ids=["shared unit", "own unit", "own origin", "shared origin"],
)
def test_the_members_that_data_can_reach_have_a_mass_of_at_most_one(change):
    X, masses = np.random.default_rng(0).standard_normal((50, 3)), {}
    for k in range(200):
        member, price = choose_units(change(X, k), np.arange(50))
        masses[(*member.offset, *member.scale)] = np.exp(-price)
    assert len(masses) > 190
    assert sum(masses.values()) < 1
    assert min(masses.values()) < max(masses.values()) / 20


def test_each_row_meets_networks_of_its_own():
    """On twin rows, the count is binomial only if no noise is shared."""
    X, _, model = fit_posterior(20, 3, (4,), 2, lam=1.0, max_iter=1)
    twins = X[[0] * 100]
    counts = [model.sample_predictions(twins, 4, seed).sum() for seed in range(300)]
    risk = np.mean(counts) / 400
    assert np.var(counts) == pytest.approx(400 * risk * (1 - risk), rel=0.3)


def test_only_columns_far_out_of_line_pay_for_units_of_their_own():
    X, rows = np.random.default_rng(0).standard_normal((200, 10)), np.arange(200)
    plain, plain_price = choose_units(X, rows)
    assert_allclose([plain.offset, plain.scale], [np.zeros(10), np.ones(10)])

    X[:, 0] *= 1e6
    X[:, 1] += 1e8
    odd, odd_price = choose_units(X, rows)
    assert np.abs(odd.transform(X)).max() < 30
    assert_allclose(odd.scale[1:], 1)
    assert odd_price > plain_price + np.log(1e8)


def test_a_shared_background_is_paid_for_once():
    X, rows = load_digits().data, np.arange(1000)
    (_, plain_price), (white, white_price) = (
        choose_units(Z, rows) for Z in (X, 64 - X)
    )
    assert_allclose(white.offset, 64, atol=2)
    assert plain_price < white_price < plain_price + 15
