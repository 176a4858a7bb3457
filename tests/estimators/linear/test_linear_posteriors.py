import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from scipy.stats import norm

from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier
from skpacbayes.certificate.objective import Objective
from skpacbayes.divergences import kl_gaussian
from skpacbayes.gibbs._particles import Step
from skpacbayes.gibbs._smc import SmcSettings, run_smc
from skpacbayes.linear import _coordinate_moves as sampler
from skpacbayes.linear._annealing import anneal
from skpacbayes.linear._coordinate_moves import LinearGibbsModel
from skpacbayes.linear._features import Design
from skpacbayes.linear._gaussian_fit import WhitenedGaussian, gaussian_family
from skpacbayes.linear._linear_base import resample_one
from skpacbayes.linear._linear_prior import WhitenedRows
from tests.estimators.linear.plain import classes_of
from tests.sampling import DistinctRows

COVARIANCES = "isotropic", "diag", "full"


def make_problem(n_classes, n_columns=3, offset=1.0, n_rows=30, weighted=True):
    rng = np.random.default_rng(0)
    X, y = DistinctRows(n_columns, n_classes, signal=4).sample(n_rows, 0)
    order = np.argsort(y)
    offsets = offset * rng.normal(size=(n_classes if n_classes > 2 else 1, n_rows))
    weights = 1 + weighted * (y[order] == 0) * rng.exponential(size=n_rows)
    return WhitenedRows(
        Design.of(X[order]), offsets, y[order], weights / weights.mean()
    )


def at_lam(lam):
    return Objective(30, 0.05, lam)


def risks_of(problem, z):
    scores = problem.offsets + z @ problem.design.dense().T
    return np.mean((classes_of(scores) != problem.labels) * problem.weights, axis=-1)


def assert_mean(values, expected):
    error = np.std(values) / np.sqrt(len(values))
    assert abs(np.mean(values) - expected) < 4 * error < 0.2 * abs(expected)


def test_log_partition_matches_the_integral_over_angles():
    X, y = DistinctRows(1, signal=3).sample(200, 0)
    angles = (np.arange(40_000) + 0.5) * 2 * np.pi / 40_000
    scores = np.cos(angles)[:, None] * X.T + np.sin(angles)[:, None]
    risks = np.mean((scores > 0) != y, axis=1)
    model = GibbsLinearClassifier(
        lam=300, prior_fraction=0, n_particles=4000, n_moves=6, random_state=0
    )
    path = model.fit(X, y).path_
    log_weights = -path["lam"][:, None] * risks
    exact = logsumexp(log_weights, axis=1, keepdims=True)
    assert_allclose(path["log_partition"], exact[:, 0] - np.log(angles.size), atol=0.08)
    assert_allclose(
        path["empirical_risk"], np.exp(log_weights - exact) @ risks, atol=0.02
    )
    assert path["bound"][-1] == pytest.approx(model.gibbs_certificate_.bound)


def test_log_partition_matches_quadrature_about_a_centre():
    problem = make_problem(2, n_columns=2)
    nodes = norm.ppf((np.arange(400) + 0.5) / 400)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 1, 2)
    exact = np.log(np.mean(np.exp(-20 * risks_of(problem, grid))))
    rng = np.random.default_rng(0)
    draws = run_smc(
        LinearGibbsModel(problem), rng, at_lam(20.0), SmcSettings(n_particles=5000)
    )
    assert draws.path["log_partition"][-1] == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_annealed_chains_match_importance_sampling(n_classes):
    problem, rng = make_problem(n_classes, n_columns=2), np.random.default_rng(0)
    z = rng.standard_normal((100_000, len(problem.offsets), 2))
    weights = np.exp(-15 * risks_of(problem, z))
    draws, _, path = anneal(LinearGibbsModel(problem), rng, 15.0, 4000, 30, False)
    for power in (1, 2):
        exact = np.average(z**power, axis=0, weights=weights)
        assert_allclose(np.mean(draws**power, axis=0), exact, rtol=0.05, atol=0.07)
    assert path["log_partition"][-1] == pytest.approx(np.log(weights.mean()), rel=0.15)


@pytest.mark.parametrize("offset", [0.0, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_starved_sampler_has_unbiased_masses(n_classes, offset):
    problem, rng = make_problem(n_classes, offset=offset), np.random.default_rng(0)
    z = rng.standard_normal((100_000, len(problem.offsets), 3))

    def weight(z):
        return np.exp(-8 * risks_of(problem, z)) * (1 + z[:, 0, 0] ** 2)

    model, starved = (
        LinearGibbsModel(problem),
        SmcSettings(4, n_moves=5, n_pilot_particles=8),
    )
    runs = [run_smc(model, rng, at_lam(8.0), starved) for _ in range(1000)]
    sums = [np.exp(run.log_masses) @ weight(run.particles[1]) for run in runs]
    assert_mean(sums, weight(z).mean())


@pytest.mark.parametrize("offset", [0.0, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_moves_leave_exact_draws_of_the_target_in_law(n_classes, offset):
    problem, rng = make_problem(n_classes, offset=offset), np.random.default_rng(0)
    z = rng.standard_normal((100_000, len(problem.offsets), 3))
    risks = risks_of(problem, z)
    kept = rng.random(len(z)) < np.exp(-5 * (risks - risks.min()))
    risks, z = risks[kept], z[kept]

    def moments():
        flat = z.reshape(len(z), -1)
        return np.column_stack([risks, flat, flat**2])

    before = moments()
    tuning = np.full(z.shape[1:], 0.5), np.full(z.shape[1:], 1.5)  # wrong on purpose
    LinearGibbsModel(problem).move(rng, (risks, z), Step(5.0, 0.3, tuning), 30)
    changes = moments() - before
    errors = changes.std(axis=0) / np.sqrt(len(z))
    assert np.all(np.abs(changes.mean(axis=0)) < 4 * errors)


@pytest.mark.parametrize("cache_size", [2**22, 64])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_moves_keep_the_risks_exact(weighted, n_classes, cache_size, monkeypatch):
    monkeypatch.setattr(sampler, "_CACHE_SIZE", cache_size)
    problem, rng = make_problem(n_classes, weighted=weighted), np.random.default_rng(0)
    draws = run_smc(
        LinearGibbsModel(problem), rng, at_lam(30.0), SmcSettings(20, n_moves=17)
    )
    assert_allclose(
        draws.particles[0], risks_of(problem, draws.particles[1]), atol=1e-12
    )


@pytest.mark.parametrize("lam", [None, 40.0])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("noisy", [False, True])
def test_gradients_match_finite_differences(noisy, covariance, n_classes, lam):
    problem = make_problem(n_classes)

    def family():  # the same noise in every evaluation
        rng = np.random.default_rng(1) if noisy else None
        return gaussian_family(problem, covariance, at_lam(lam), rng)

    vector = family().pack(
        WhitenedGaussian(np.zeros((len(problem.offsets), 3)), np.ones(3))
    )
    vector += 0.3 * np.random.default_rng(2).normal(size=vector.size)
    tangent, gradient = family().evaluate(vector)
    numeric = approx_fprime(vector, lambda v: family().evaluate(v)[0].value, 1e-6)
    assert_allclose(tangent.slope * gradient, numeric, atol=1e-3)


def test_the_stochastic_risk_is_unbiased():
    problem, rng = make_problem(4), np.random.default_rng(0)
    noisy = problem.offsets + rng.standard_normal((20_000, 4, 30))
    families = (
        gaussian_family(problem, "isotropic", at_lam(1.0), rng) for _ in range(300)
    )
    estimates = [family.risk_and_slopes(problem.offsets)[0] for family in families]
    assert_mean(
        estimates, np.mean((classes_of(noisy) != problem.labels) * problem.weights)
    )


@pytest.mark.parametrize("root", [[0.9, 1.2], [[0.9, 0.0], [0.4, 1.1]]])
def test_a_gaussian_has_the_right_divergence_and_masses(root):
    gaussian = WhitenedGaussian(np.array([[0.5, -0.2], [0.1, 0.3]]), np.array(root))
    matrix = np.diag(root) if np.ndim(root) == 1 else np.array(root)
    parts = [
        kl_gaussian(m, matrix @ matrix.T, [0, 0], np.eye(2)) for m in gaussian.mean
    ]
    assert gaussian.kl() == pytest.approx(sum(parts))
    z, log_masses = gaussian.draw(np.random.default_rng(0), 50_000)
    assert_mean(50_000 * np.exp(log_masses) * (z[:, 0, 0] > 1), norm.sf(1))


def test_keeping_one_draw_preserves_each_mass_and_beats_the_best():
    rng = np.random.default_rng(0)
    risks, log_masses = np.array([0.1, 0.2, 0.3]), np.log([0.05, 0.2, 0.6])
    kept, logs = np.transpose(
        [resample_one(rng, risks, log_masses, 9.0) for _ in range(3000)]
    )
    for draw in range(3):
        assert_mean(np.exp(logs) * (kept == draw), np.exp(log_masses[draw]))
    assert np.all(9 * risks[kept.astype(int)] - logs <= np.min(9 * risks - log_masses))


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_closed_form_risk_is_that_of_the_sampled_predictions(kernel, covariance):
    X, y = DistinctRows().sample(100, 0)
    model = VariationalLinearClassifier(
        prior_fraction=0, covariance=covariance, kernel=kernel, n_components=20
    )
    model.set_params(random_state=0).fit(X, y)
    risks = np.mean(model.sample_predictions(X, 5000, 0) != y, axis=1)
    assert_mean(risks, model.gibbs_certificate_.empirical_risk)


@pytest.mark.parametrize("n_features", [4, 150])
def test_the_stored_gaussian_has_the_certified_divergence(n_features):
    X, y = DistinctRows(n_features).sample(100, 0)
    model = VariationalLinearClassifier(prior_fraction=0, random_state=0).fit(X, y)
    root = model.posterior_root_ @ np.eye(n_features + 1)
    standard = np.zeros(n_features + 1), np.eye(n_features + 1)
    kl = kl_gaussian(model.posterior_mean_[0], root @ root.T, *standard)
    assert model.gibbs_certificate_.complexity == pytest.approx(kl)


def test_richer_posteriors_give_lower_bounds():
    X, y = DistinctRows(signal=4).sample(600, 0)
    models = [
        *(VariationalLinearClassifier(covariance=form) for form in COVARIANCES),
        GibbsLinearClassifier(),
    ]
    for model in models:
        model.set_params(prior_fraction=0, random_state=0).fit(X, y)
    bounds = [model.gibbs_certificate_.bound for model in models]
    assert np.all(np.diff(bounds) < 1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", [GibbsLinearClassifier, VariationalLinearClassifier])
def test_the_automatic_lam_has_the_lowest_bound(kind, n_classes):
    X, y = DistinctRows(n_classes=n_classes, signal=4).sample(400, 0)
    model = kind(prior_fraction=0, random_state=0).fit(X, y)
    bound, lam = model.gibbs_certificate_.bound, model.lam_
    for factor in (1 / 6, 6):
        model.set_params(lam=factor * lam).fit(X, y)
        assert model.gibbs_certificate_.bound > bound


@pytest.mark.parametrize("hold_out", [False, True])
def test_wide_sparse_rows_with_a_huge_offset_keep_their_gibbs_risk(hold_out):
    X, y = DistinctRows(150, signal=4).sample(100, 0)
    X = np.maximum(X, 0)
    model = VariationalLinearClassifier(
        hold_out=hold_out, prior_fraction=0.5, n_splits=1, lam=20.0, random_state=0
    )
    found = []
    for rows in (X, sparse.csr_array(X + 1e11 * (np.arange(150) == 0))):
        draws = model.fit(rows, y).sample_predictions(rows, 500, 0)
        found.append([model.gibbs_certificate_.empirical_risk, *draws.mean(axis=0)])
    assert_allclose(*found, atol=0.005)
