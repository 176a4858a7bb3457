"""Each term of a PAC-Bayes certificate, recomputed from the rows and the model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import multivariate_normal, norm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier
from skpacbayes.bounds import maurer_bound
from skpacbayes.linear import _linear_base as base
from skpacbayes.linear import _linear_prior as priors
from tests.estimators.linear.plain import inputs_of
from tests.sampling import DistinctRows

GIBBS = GibbsLinearClassifier(
    n_particles=16, n_moves=10, hold_out=False, prior_fraction=0.25, random_state=0
)
VARIATIONAL = VariationalLinearClassifier(
    max_iter=30, hold_out=False, prior_fraction=0.25, random_state=0
)
both = pytest.mark.parametrize("model", [GIBBS, VARIATIONAL], ids=["gibbs", "gaussian"])
RBF = {"kernel": "rbf", "n_components": 8}


@pytest.fixture
def fit(monkeypatch):
    """Fit a clone, and return it with the priors that it could choose from."""
    choices, search = [], base.search_scales

    def record(choice, *arguments):
        choices.append(choice)
        return search(choice, *arguments)

    def fit(model, X, y, **options):
        return clone(model).set_params(**options).fit(X, y), choices[-1]

    monkeypatch.setattr(base, "search_scales", record)
    return fit


def law_of(model, choice):
    """What must be fixed before the counted rows are seen."""
    weights = choice.prior.weights(np.ones_like(choice.start))
    return weights.tolist(), choice.expected_risk, sorted(model.held_out_rows_)


@both
@pytest.mark.parametrize("mode", [{}, RBF], ids=str)
@pytest.mark.parametrize("n_features", [4, 150])
def test_the_prior_ignores_lam_and_the_counted_rows(fit, model, n_features, mode):
    X, y = DistinctRows(n_features).sample(80, 0)
    mode = {"n_splits": 1, "class_weight": "balanced", **mode}
    law = law_of(*fit(model, X, y, **mode))
    rows = law[-1]
    X[rows], y[rows] = 1e3 * X[rows] + 7, 0
    assert law_of(*fit(model, X, y, lam=9.0, **mode)) == law


@both
@pytest.mark.parametrize("lam", ["auto", 40.0])
@pytest.mark.parametrize("mode", [{}, RBF, {"prior_fraction": 0, **RBF}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_all_counted_rows_count_however_few_guide(
    fit, monkeypatch, model, n_classes, mode, lam
):
    monkeypatch.setattr(priors, "_ROWS_PER_COMPONENT", 1)
    monkeypatch.setattr(priors, "_MIN_POSTERIOR_ROWS", 15)
    X, y = DistinctRows(n_classes=n_classes).sample(160, 0)
    model, choice = fit(model, X, y, lam=lam, **mode)
    X, y = X[model.held_out_rows_], y[model.held_out_rows_]
    assert len(choice.prior.whitened.labels) == (15 if mode else 120)
    assert model.certificate_.n == model.gibbs_certificate_.n == len(y) >= 120
    wrong = model.predict(X) != y
    assert model.certificate_.empirical_risk == pytest.approx(wrong.mean())
    for label, found in model.class_certificates_.items():
        assert found.empirical_risk == pytest.approx(wrong[y == label].mean())
    sampled = np.mean(model.sample_predictions(X, 2000, 0) != y)
    assert model.gibbs_certificate_.empirical_risk == pytest.approx(sampled, abs=0.01)


@pytest.mark.parametrize("scale", [1 / 3, 3.0])
@pytest.mark.parametrize(
    ("n_features", "mode"), [(4, {"covariance": "full"}), (150, {}), (4, RBF)]
)
def test_a_gaussian_is_certified_as_stored(fit, monkeypatch, n_features, mode, scale):
    monkeypatch.setattr(priors, "_SCALES", (scale,))
    X, y = DistinctRows(n_features).sample(100, 0)
    model, (prior, *_) = fit(VARIATIONAL, X, y, lam=80.0, n_draws=1, **mode)
    identity = np.eye(model.posterior_root_.shape[1])
    mean, root = model.posterior_mean_[0], model.posterior_root_ @ identity
    rows = model.held_out_rows_
    inputs = inputs_of(model, X[rows])
    margins = (2 * y[rows] - 1) * (inputs @ mean)
    risk = norm.sf(margins / np.linalg.norm(inputs @ root, axis=1)).mean()
    assert model.gibbs_certificate_.empirical_risk == pytest.approx(risk)

    centre = prior.centre[0]
    prior_root = scale * (prior.weights(identity[:, None])[:, 0] - centre).T
    shift, root = (np.linalg.solve(prior_root, v) for v in (mean - centre, root))
    kl = (shift @ shift + np.sum(root**2) - len(root)) / 2 - np.linalg.slogdet(root)[1]
    assert model.gibbs_certificate_.complexity == pytest.approx(kl, abs=1e-6)

    # A lone draw's complexity is log(q / prior). It is stored times a power of 2.
    q = multivariate_normal(shift, root @ root.T)
    stored = np.append(model.coef_, model.intercept_)
    draws = [
        np.linalg.solve(prior_root, stored / 2.0**k - centre) for k in range(-8, 9)
    ]
    log_ratios = q.logpdf(draws) - norm.logpdf(draws).sum(axis=1)
    assert np.abs(log_ratios - model.certificate_.complexity).min() < 1e-6


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("prior_fraction", [0, 0.3])
def test_particles_are_certified_by_their_own_log_partition(n_classes, prior_fraction):
    model = clone(GIBBS).set_params(lam=70.0, prior_fraction=prior_fraction)
    model.set_params(n_particles=130)
    model.fit(*DistinctRows(n_classes=n_classes).sample(100, 0))
    for found in (model.certificate_, model.gibbs_certificate_):
        free_energy = 70 * found.empirical_risk + found.complexity
        assert free_energy == pytest.approx(-model.path_["log_partition"][-1])


@both
@pytest.mark.parametrize("mode", [{}, RBF], ids=str)
def test_a_data_free_unit_is_paid_for(model, mode):
    X, y = DistinctRows(1).sample(60, 0)
    model = clone(model).set_params(prior_fraction=0, **mode).fit(4.0**6 * X, y)
    for found in (model.certificate_, model.gibbs_certificate_):
        assert found.level <= 0.05 / (1.5 * 7 * 8)


@both
@pytest.mark.parametrize("mode", [{}, {"lam": 50.0}, RBF], ids=str)
@pytest.mark.parametrize("n_columns", [3, 12])
@pytest.mark.parametrize("fraction", [0.25, 0.75])
def test_levels_that_the_rows_lack_change_nothing(model, fraction, n_columns, mode):
    rng = np.random.default_rng(0)
    X = rng.geometric(0.15, (400, n_columns)).clip(max=40)
    y = X[:, 0] + 3 * rng.logistic(size=400) > 6
    model = clone(model).set_params(
        hold_out=fraction > 0.5, prior_fraction=fraction, **mode
    )
    fitted, fixed = (
        make_pipeline(encoder, clone(model)).fit(X[:120], y[:120])
        for encoder in (
            OneHotEncoder(handle_unknown="ignore"),
            OneHotEncoder(categories=[np.arange(41)] * n_columns),
        )
    )
    assert_array_equal(fitted.predict(X), fixed.predict(X))
    assert fitted[-1].certificate_.valid
    assert fitted[-1].certificate_.bound == pytest.approx(fixed[-1].certificate_.bound)


def test_the_path_ends_at_the_posterior():
    X, y = DistinctRows().sample(400, 0)
    model = GibbsLinearClassifier(
        hold_out=False, prior_fraction=0.4, random_state=0
    ).fit(X, y)
    path = model.path_
    assert path["lam"][0] == 0
    assert np.all(np.diff(path["lam"]) > 0)
    assert np.all(path["acceptance_rate"] > 0)
    found = model.gibbs_certificate_
    kl_bound = maurer_bound(
        found.empirical_risk, found.complexity, found.n, found.level
    )
    assert_allclose((path["lam"][-1], path["bound"][-1]), (model.lam_, kl_bound))


def test_rare_words_do_not_drown_common_ones():
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(5, 5005)
    words = rng.choice(5000, 40 * 5000, p=chances / chances.sum())
    X = sparse.csr_array((np.ones(words.size), (np.arange(words.size) // 40, words)))
    scores = X[:, :100].sign() @ rng.normal(size=100)
    X, y = X.sign(), scores > np.median(scores)
    ours, peer = (
        clone(model).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
        for model in (VariationalLinearClassifier(random_state=0), LogisticRegression())
    )
    assert ours > peer - 0.04
