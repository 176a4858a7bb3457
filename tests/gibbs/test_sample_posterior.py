import pickle

import joblib
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

from skpacbayes import Certificate, gibbs
from tests.twins import recomputed
from tests.worlds import ClassificationWorld, allowed_violations

X, y = ClassificationWorld(n_features=2).sample(60, 0)
PLANE = gibbs.Gaussian([0, 0])
QUICK = {"n_particles": 12, "n_moves": 2, "random_state": 0}


def error_rates(thetas, X, y):
    return np.mean((thetas @ X.T > 0) != y, axis=1)


def error_rate(theta, X, y):
    return np.mean((np.sum(X * theta, axis=1) > 0) != y)


def brier(thetas, X, y):
    return (1 / (1 + np.exp(-thetas @ X.T)) - y) ** 2


AXIS = np.linspace(-5, 5, 201)
SQUARE = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
SPIKED = 0.7 * np.isclose(SQUARE, 0) + 0.3 / AXIS.size


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (PLANE, np.exp(-np.sum(SQUARE**2, axis=1) / 2)),
        (gibbs.UniformBall([0, 0], 3), np.sum(SQUARE**2, axis=1) <= 9),
        (gibbs.SpikeAndUniform(2, 0.3, 5), SPIKED.prod(axis=1)),
    ],
)
def test_log_partition_and_mean_agree_with_quadrature(prior, density):
    posterior = gibbs.sample_posterior(
        brier, prior, X, y, lam=150, vectorized=True, n_particles=4000, random_state=0
    )
    points, masses = SQUARE[density > 0], density[density > 0] / density.sum()
    logits = np.log(masses) - 150 * brier(points, X, y).mean(axis=1)
    assert_allclose(posterior.log_partition, logsumexp(logits), atol=0.1)
    assert_allclose(posterior.mean(), softmax(logits) @ points, atol=0.06)


def test_the_ends_of_lam_give_the_prior_and_the_lowest_risk():
    effort = {"n_particles": 40, "n_moves": 2, "vectorized": True, "random_state": 0}
    flat, sharp = (
        gibbs.sample_posterior(error_rates, PLANE, X, y, lam=lam, **effort)
        for lam in (0, np.inf)
    )
    assert_allclose([flat.log_partition, flat.certificate.complexity], 0, atol=1e-12)
    assert_allclose(flat.draws.std(), 1, atol=0.25)
    angles = np.linspace(0, 2 * np.pi, 20_000)
    risks = error_rates(np.column_stack([np.cos(angles), np.sin(angles)]), X, y)
    assert_allclose(sharp.certificate.empirical_risk, risks.min())
    best_share = np.mean(risks == risks.min())
    assert_allclose(sharp.certificate.complexity, -np.log(best_share), atol=1)


def test_log_partition_in_many_dimensions():
    def risk(thetas, rows):
        return np.mean(thetas**2, axis=1) / 100

    prior = gibbs.Gaussian(np.zeros(120))
    posterior = gibbs.sample_posterior(
        risk, prior, y, lam=6000, vectorized=True, n_moves=20, random_state=0
    )
    assert_allclose(posterior.log_partition, -60 * np.log(2), atol=1)


@pytest.mark.parametrize("n_runs", [30, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("lam", ["auto", 1000.0])
def test_coverage_with_a_starved_sampler(lam, n_runs):
    """The twin treats the draws as a finite class, as if they had not seen the rows."""
    world = ClassificationWorld(n_features=40, signal=0, size=100)
    starved = {"n_particles": 6, "n_moves": 8, "n_islands": 1, "vectorized": True}
    n_false = n_false_twins = 0
    for seed in range(n_runs):
        posterior = gibbs.sample_posterior(
            error_rates,
            gibbs.Gaussian(np.zeros(40)),
            *world.sample(60, seed),
            lam=lam,
            delta=0.2,
            random_state=seed,
            **starved,
        )
        # On pure noise, every classifier has the risk 1/2.
        n_false += (
            min(posterior.certificate.bound, posterior.best_certificate.bound) < 0.5
        )
        twin = recomputed(posterior.best_certificate, complexity=np.log(6))
        n_false_twins += twin.bound < 0.5
    assert n_false <= allowed_violations(n_runs, 0.2)
    assert lam == "auto" or n_false_twins > allowed_violations(n_runs, 0.2)


def test_auto_is_near_the_best_lam():
    def bound(lam):
        options = {"lam": lam, "vectorized": True, "random_state": 0}
        return gibbs.sample_posterior(
            error_rates, PLANE, X, y, **options
        ).certificate.bound

    assert bound("auto") < min(map(bound, [10, 30, 100, 300])) + 0.01


def test_every_form_of_a_risk_gives_the_same_posterior():
    def losses(theta, X, y):
        return (X @ theta > 0) != y

    expected = gibbs.sample_posterior(
        error_rates, PLANE, X, y, vectorized=True, **QUICK
    )
    for risk in (error_rate, losses, numba.njit(error_rate)):
        found = gibbs.sample_posterior(risk, PLANE, X, y, **QUICK)
        assert_array_equal(found.draws, expected.draws)
        assert found.certificate == expected.certificate


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_backend_changes_nothing(backend):
    def run(n_jobs):
        return gibbs.sample_posterior(
            lambda theta, X: np.mean(X[:, 0] > theta),
            stats.norm(),
            X,
            n_jobs=n_jobs,
            **QUICK,
        )

    with joblib.parallel_config(backend=backend):
        assert_array_equal(run(2).draws, run(1).draws)


def test_the_certificates_are_about_the_stored_draws():
    def vandal(theta, X, y):
        risk = error_rate(theta, X, y)
        theta[:] = 0
        return risk

    posterior = gibbs.sample_posterior(vandal, PLANE, X, y, **QUICK)
    posterior = pickle.loads(pickle.dumps(posterior))
    certificate, best = posterior.certificate, posterior.best_certificate
    assert_allclose(
        certificate.empirical_risk, posterior.mean(lambda t: error_rate(t, X, y))
    )
    assert best.empirical_risk == error_rate(posterior.best_draw, X, y)
    assert_allclose(posterior.path["bound"][-1], certificate.bound)
    assert Certificate.from_json(certificate.to_json()) == certificate


def test_a_prior_may_write_to_its_argument():
    class Circle(gibbs.Prior):
        n_latent = 2

        def __init__(self, in_place):
            self.in_place = in_place

        def transform(self, latent):
            norms = np.linalg.norm(latent, axis=1, keepdims=True)
            return np.divide(latent, norms, out=latent if self.in_place else None)

    found, expected = (
        gibbs.sample_posterior(error_rate, Circle(in_place), X, y, **QUICK)
        for in_place in (True, False)
    )
    assert_array_equal(found.draws, expected.draws)
    assert found.certificate == expected.certificate


def test_the_bound_is_in_the_units_of_the_loss():
    unit = gibbs.sample_posterior(error_rate, PLANE, X, y, **QUICK)
    scaled = gibbs.sample_posterior(
        lambda *arguments: 8 * error_rate(*arguments), PLANE, X, y, max_loss=8, **QUICK
    )
    assert_allclose(scaled.certificate.bound, 8 * unit.certificate.bound)
    assert_allclose(scaled.lam, unit.lam / 8)


@pytest.mark.parametrize(
    ("risk", "message"),
    [
        (lambda theta, y: np.nan, "returned nan"),
        (lambda theta, y: None, "returned nan"),
        (lambda theta, y: -0.1, "max_loss"),
        (lambda theta, y: np.inf, "max_loss"),
        (lambda theta, y: 1.5 * y, "max_loss"),  # although its mean is in range
        (lambda theta, y: y[:5], "60 losses"),
        (lambda theta, y: np.random.default_rng().random(), "deterministic"),
    ],
)
def test_a_bad_risk_is_an_error(risk, message):
    with pytest.raises(ValueError, match=message):
        gibbs.sample_posterior(risk, PLANE, y, **QUICK)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lam", np.nan),
        ("lam", -1),
        ("delta", 1),
        ("max_loss", 0),
        ("vectorized", 1),
        ("n_particles", 0),
        ("n_particles", 10**10),
        ("n_moves", 0),
        ("n_islands", 1.5),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((ValueError, MemoryError), match=name):
        gibbs.sample_posterior(error_rate, PLANE, X, y, **{name: value})


@pytest.mark.parametrize("data", [(), ((X, y),), (X, y[1:]), (X[:0], y[:0])])
def test_the_rows_must_be_countable(data):
    with pytest.raises((TypeError, ValueError), match=r"data|inconsistent"):
        gibbs.sample_posterior(error_rate, PLANE, *data)


def test_copied_rows_count_once():
    rng = np.random.default_rng(0)
    X, coins = rng.normal(size=(20, 8)), rng.random(20) < 0.5

    def fit(n_copies):
        return gibbs.sample_posterior(
            lambda thetas, X, y: (thetas @ X.T > 0) != y,
            gibbs.Gaussian(np.zeros(8)),
            np.tile(X, (n_copies, 1)),
            np.tile(coins, n_copies),
            vectorized=True,
            n_particles=50,
            random_state=0,
        )

    assert fit(1).certificate.copied_share == 0
    for certificate in (copied := fit(50)).certificate, copied.best_certificate:
        assert (certificate.n, certificate.copied_share) == (20, 0.98)
        assert certificate.empirical_risk < 0.3
        assert certificate.bound > 0.5


def test_an_absurd_number_of_islands_is_refused():
    with pytest.raises(ValueError, match="n_islands must be"):
        gibbs.sample_posterior(np.mean, gibbs.Gaussian([0]), [1.0], n_islands=10**9)
