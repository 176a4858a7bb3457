"""The moves against posteriors that are enumerated and integrated on a grid."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import log_ndtr

from skpacbayes.sparse._chains import NOISE_CEILING, ChainSettings, Sampler
from skpacbayes.sparse._design import make_design
from skpacbayes.sparse._moves import Schedule

PAIRS = np.array([[0, 1], [1, 2]])
NO_PAIRS = PAIRS[:0]
SCHEDULES = {
    "single": Schedule(np.ones(3), NO_PAIRS, 0.0),
    "uneven": Schedule(np.array([1.0, 0.3, 0.6]), NO_PAIRS, 0.0),
    "swaps": Schedule(np.array([0.02, 0.5, 0.02]), PAIRS, 0.0),
    "blocks": Schedule(np.full(3, 0.2), NO_PAIRS, 1.0),
    "all": Schedule(np.full(3, 0.5), PAIRS, 1.0),
}


def small_problem():
    """Two similar columns, and one with two entries and so a smaller norm."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 3)) * (rng.random((120, 1)) < 0.6)
    X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
    X[:, 2] = (np.arange(120) == 5) + 0.01 * (np.arange(120) == 6)
    return X, 0.3 * X[:, 0] + 2 * X[:, 2] + rng.standard_normal(120)


def design_of(X, y):
    return make_design(X, y, np.arange(len(y)), np.ones(len(y)), least_unit=1 / 9)


def sufficient_statistics(X, y):
    Z = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), np.ptp(X, axis=0) / 9)
    return Z.T @ Z, Z.T @ (y - y.mean()) / y.std()


def sample(X, y, settings, schedule, n_sweeps=60_000):
    sampler = Sampler(design_of(X, y), settings, np.random.default_rng(0))
    return sampler.run([sampler.start()], schedule, n_sweeps, n_draws=4000)


def midpoints(low, high, size):
    return low + (high - low) * (np.arange(size) + 0.5) / size


def exact_uniform(X, y, noise, inclusion, half_width):
    gram, slopes = sufficient_statistics(X, y)
    values = np.append(0.0, midpoints(-half_width, half_width, 60))
    masses = np.append(1 - inclusion, np.full(60, inclusion / 60))
    places = np.indices((61,) * 3).reshape(3, -1).T
    points = values[places]
    fits = (points @ slopes - np.sum(points @ gram * points, axis=1) / 2) / noise
    weights = masses[places].prod(axis=1) * np.exp(fits)
    return weights @ points / weights.sum(), weights @ (points != 0) / weights.sum()


def exact_adaptive(X, y, temperature):
    gram, slopes = sufficient_statistics(X, y)
    n = len(y)
    chance, share, noise = (
        axis.ravel()
        for axis in np.meshgrid(
            np.exp(midpoints(np.log(0.5 / 3), 0, 10)),
            midpoints(0, 1, 60),
            np.exp(midpoints(np.log(0.4), np.log(NOISE_CEILING), 24)),
        )
    )
    scale = share**2 / (1 - share**2) / (3 * chance)  # squared, to resolve small ones
    base = share * noise ** (-(n / 2 - 1) / temperature) * np.exp(-n / (2 * noise))
    total, mean, inclusion = 0.0, np.zeros(3), np.zeros(3)
    for used in map(np.array, product([0, 1], repeat=3)):
        on, size = used != 0, np.count_nonzero(used)
        squares, axes = np.linalg.eigh(gram[np.ix_(on, on)])
        precision = squares[:, None] / noise + 1 / scale
        pull = np.outer(slopes[on] @ axes, 1 / noise)
        logs = pull**2 / precision - np.log(precision * scale)
        weights = base * chance**size * (1 - chance) ** (3 - size)
        weights *= np.exp(logs.sum(axis=0) / 2)
        total += weights.sum()
        inclusion[on] += weights.sum()
        mean[on] += axes @ (pull / precision @ weights)
    return mean / total, inclusion / total


def assert_matches(found, mean, inclusion):
    assert_allclose(found.mean, mean, atol=0.005)
    assert_allclose((found.draws.toarray() != 0).mean(axis=0), inclusion, atol=0.03)


@pytest.mark.parametrize("moves", ["single", "uneven", "swaps", "all"])
@pytest.mark.parametrize("half_width", [0.03, 0.2, 1.0])
def test_uniform_slab_matches_enumeration(moves, half_width):
    X, y = small_problem()
    settings = ChainSettings(noise=0.9, inclusion=0.3, half_width=half_width)
    found = sample(X, y, settings, SCHEDULES[moves])
    assert_matches(found, *exact_uniform(X, y, *settings[:3]))


@pytest.mark.parametrize("moves", SCHEDULES)
def test_adaptive_prior_matches_enumeration(moves):
    X, y = small_problem()
    found = sample(X, y, ChainSettings(), SCHEDULES[moves], 150_000)
    assert_matches(found, *exact_adaptive(X, y, 1.0))


def test_temperature_tempers_the_likelihood():
    X, y = small_problem()
    found = sample(X, y, ChainSettings(temperature=2.0), SCHEDULES["all"])
    mean, inclusion = exact_adaptive(X, y, 2.0)
    assert_matches(found, mean, inclusion)
    assert_allclose(found.inclusion, inclusion, atol=0.015)
    with pytest.raises(AssertionError):
        assert_matches(found, *exact_adaptive(X, y, 1.0))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_unfactored_designs_match_enumeration(layout, monkeypatch):
    monkeypatch.setattr("skpacbayes.sparse._design._MOST_FACTORED_COLUMNS", 0)
    X, y = small_problem()
    found = sample(layout(X), y, ChainSettings(), SCHEDULES["all"])
    assert found.design.stored.shape == (3, 120)
    assert_matches(found, *exact_adaptive(X, y, 1.0))


def draw_prior(rng, size, n_free, n_forced=0, signal=None):
    """Return draws of one kind's coefficients, the forced ones first."""
    chance = np.exp(rng.uniform(np.log(0.5 / n_free), 0, (size, 1)))
    share = rng.random((size, 1))
    scale = (signal or share / (1 - share)) / (n_free * chance + n_forced)
    size = size, n_forced + n_free
    values = rng.standard_normal(size)
    is_included = (rng.random(size) < chance) | (np.arange(size[1]) < n_forced)
    return np.sqrt(scale) * values * is_included


def mixed_problem(n_rows):
    """Two similar measurements, and an indicator that resembles them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 3)) + rng.standard_normal((n_rows, 1))
    X[:, 2] = X[:, 2] > 0.5
    return X, 0.3 * X[:, 1] + 0.5 * X[:, 2] + rng.standard_normal(n_rows), rng


def run(design, settings, moves, n_sweeps=60_000):
    sampler = Sampler(design, settings, np.random.default_rng(0))
    return sampler.run([sampler.start()], SCHEDULES[moves], n_sweeps, n_draws=4000)


@pytest.mark.parametrize("moves", ["single", "blocks", "all"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, "factored"])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_kinds_weights_and_forcing_match_importance_sampling(
    moves, layout, has_intercept, monkeypatch
):
    X, y, rng = mixed_problem(40)
    if layout != "factored":
        monkeypatch.setattr("skpacbayes.sparse._design._MOST_FACTORED_COLUMNS", 0)
    weights = rng.uniform(0.1, 1, 40)
    weights /= weights.mean()
    stored = X if layout == "factored" else layout(X)
    design = make_design(stored, y, np.arange(40), weights, has_intercept)
    assert design.kinds.tolist() == [0, 0, 1]
    found = run(design, ChainSettings(0.8, np.array([1.0, 0.0, 0.0])), moves)

    table = np.column_stack([X, y])
    table /= np.sqrt(np.mean((table - has_intercept * table.mean(axis=0)) ** 2, axis=0))
    table -= has_intercept * weights @ table / 40
    table[:, 3] /= np.sqrt(weights @ table[:, 3] ** 2 / 40)
    gram = table.T * weights @ table
    points = np.hstack([draw_prior(rng, 200_000, 1, 1), draw_prior(rng, 200_000, 1)])
    fits = points @ gram[:3, 3] - np.sum(points @ gram[:3, :3] * points, axis=1) / 2
    masses = np.exp(fits / 0.8) / np.exp(fits / 0.8).sum()
    assert_allclose(found.mean, masses @ points, atol=0.01)
    assert_allclose(
        (found.draws.toarray() != 0).mean(axis=0), masses @ (points != 0), atol=0.03
    )


@pytest.mark.parametrize("signal", [None, 0.3])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_probit_matches_importance_sampling(signal, has_intercept):
    X, y, rng = mixed_problem(20)
    labels = (y > 0.5).astype(int)
    design = make_design(X, labels, np.arange(20), np.ones(20), has_intercept, True)
    sampler = Sampler(design, ChainSettings(signal=signal or 0.0), rng)
    found, states = sampler.run([sampler.start()], SCHEDULES["all"], 100), []
    for _ in range(2500):  # a summary is of standardised draws, and a chain is not
        found = sampler.run(found.chains, SCHEDULES["all"], 12)
        states.append(found.chains[0].coef)

    points = np.hstack([draw_prior(rng, 150_000, n, signal=signal) for n in (2, 1)])
    levels = has_intercept * rng.uniform(-2.5, 2.5, (150_000, 1))
    margins = (points @ design.stored + levels) * (2 * labels - 1)
    masses = np.exp(log_ndtr(margins).sum(axis=1))
    masses /= masses.sum()
    for statistic in (np.tanh, np.square, np.bool_):
        expected = masses @ statistic(np.tanh(points))
        atol = 0.03 if signal else 0.05  # a sampled scale mixes slowly: errors of 0.015
        assert_allclose(statistic(np.tanh(states)).mean(axis=0), expected, atol=atol)
