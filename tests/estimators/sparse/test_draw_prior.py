"""What a draw's certificate rests on: true masses, and a prior that is blind."""

import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import multivariate_normal

from skpacbayes import (
    SparseExponentialWeightsRegressor,
)
from skpacbayes.sparse import _sparse_base as estimator_module
from skpacbayes.sparse._chains import ChainSettings
from skpacbayes.sparse._design import make_design
from skpacbayes.sparse._draw_prior import DataFreePrior, LearntPrior
from skpacbayes.sparse._pilot_chain import Learner, Pilot
from skpacbayes.sparse._predictor import draw_near
from tests.worlds import (
    ClassificationWorld,
    RegressionWorld,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def learnt_prior(X, y):
    learner, rng = (
        Learner(X, y, None, None, True, ChainSettings()),
        np.random.default_rng(0),
    )
    return LearntPrior(Pilot(learner, np.arange(20), rng), rng)


def test_support_masses_add_up_to_at_most_one():
    X, y = RegressionWorld(6).sample(40, 0)
    supports = [np.array(s, int) for k in range(7) for s in combinations(range(6), k)]
    for prior, total in [(DataFreePrior(6), 7 / 8), (learnt_prior(X, y), 127 / 128)]:
        masses = np.exp([prior.log_support_mass(support) for support in supports])
        assert masses.sum() == pytest.approx(total)


@pytest.mark.parametrize("is_learnt", [True, False])
def test_mass_is_the_prior_over_the_law_of_the_returned_models(is_learnt):
    X, y = RegressionWorld(4).sample(200, 0)
    X, y = X * [1, 3, 0.2, 1] + 1, 5 * y - 2
    prior = learnt_prior(X, y) if is_learnt else DataFreePrior(4)
    support, values = np.array([0, 2]), np.array([0.5, 0.4])
    part = make_design(X, y, np.arange(200), np.ones(200)).subset(support)

    class SameProbes:
        """Holds the probes, and so the law q, fixed from draw to draw."""

        rng = np.random.default_rng(0)

        def standard_normal(self, shape):
            noises = np.random.default_rng(1).standard_normal(shape)
            noises[0] = self.rng.standard_normal(shape[1])
            return noises

    draws = [draw_near(values, part, prior, 1e-3, SameProbes()) for _ in range(1500)]
    coefs = np.array([draw.coef for draw in draws])
    intercepts = np.array([draw.intercept for draw in draws])
    levels = intercepts + coefs @ prior.scaling.offset - prior.target_mean
    points = np.column_stack([(coefs * prior.scaling.scale)[:, support], levels])
    points /= prior.target_scale
    log_q = multivariate_normal(points.mean(axis=0), np.cov(points.T)).logpdf(points)
    mixture = prior.given_support(support)
    rotation = mixture.from_axes(np.eye(3))
    log_laws = [
        multivariate_normal(np.zeros(3)).logpdf(
            (points @ rotation.T - mean) / np.sqrt(variances)
        )
        - np.log(variances).sum() / 2
        for mean, variances in zip(mixture.means, mixture.variances, strict=True)
    ]
    log_prior = np.logaddexp.reduce(log_laws) - math.log(len(log_laws))
    expected = log_prior + prior.log_support_mass(support) - log_q
    errors = np.array([draw.log_mass for draw in draws]) - expected
    assert abs(errors.mean()) < 0.1
    assert errors.std() < 0.15

    coef, intercept = part.to_user_units(values)
    moves = (coefs - coef) @ X.T + (intercepts - intercept)[:, None]
    assert np.mean(moves**2) / y.var() == pytest.approx(1e-3, rel=0.4)


def test_prior_ignores_the_other_rows():
    X, y = RegressionWorld(30).sample(60, 0)
    X[:20, 7] = 1.0
    first = learnt_prior(X, y)
    X[20:], y[20:] = 1e6 * X[20:] ** 3, -7.0
    second = learnt_prior(X, y)
    support = np.array([0, 2, 9])
    assert 7 not in first.scaling.columns
    assert_array_equal(first.residuals, second.residuals)
    assert first.expected_complexity == second.expected_complexity
    assert first.log_support_mass(support) == second.log_support_mass(support)
    one, other = first.given_support(support), second.given_support(support)
    assert_array_equal(one.means, other.means)
    assert_array_equal(one.variances, other.variances)


@pytest.fixture
def replay(monkeypatch):
    """Return a fit that gives the model with its split, prior and draw."""
    seen = {}

    def watch(name):
        original = getattr(estimator_module, name)

        def watched(*args):
            seen[name] = args, original(*args)
            return seen[name][1]

        monkeypatch.setattr(estimator_module, name, watched)

    watch("easiest")
    watch("draw_model")

    def fit(X, y, groups=None, **parameters):
        model = SparseExponentialWeightsRegressor(
            random_state=0, hold_out=False, **parameters
        )
        model.fit(X, y, groups=groups)
        (_, prior, *_), draw = seen["draw_model"]
        return model, seen["easiest"][1], prior, draw

    return fit


def settled_beforehand(model, prior):
    """Return, as numbers, all that must not depend on the rows that count."""
    support = np.array([0, 2])
    mixture = prior.given_support(support)
    return np.r_[
        model.certificate_.loss.maximum,
        dict(model.certificate_.terms)["comparator_lam"],
        prior.log_support_mass(support),
        prior.scaling.offset,
        prior.scaling.scale,
        prior.target_mean,
        prior.target_scale,
        mixture.log_terms(mixture.to_axes(np.array([0.3, -0.2, 0.1]))),
    ]


MODES = [
    {},
    {"target_range": (-1, 2)},
    {"fit_intercept": False, "max_features": 2},
    {"inclusion_probability": 1, "slab_width": 2.0},
    {"lam": 30.0, "clip": 1.0, "prior_fraction": 0.25},
]


@pytest.mark.parametrize("parameters", [*MODES, {"prior_fraction": 0, "clip": 2.0}])
def test_certificate_is_about_predict_on_the_rows_that_count(replay, parameters):
    X, y = RegressionWorld(10).sample(160, 0)
    model, split, _, draw = replay(X, y, **parameters)
    certificate = model.certificate_
    losses = certificate.loss(y, model.predict(X))[split.counted]
    assert certificate.n == losses.size == 160 * (1 - model.prior_fraction)
    assert certificate.empirical_risk == pytest.approx(losses.mean(), rel=1e-12)
    assert_array_equal([*model.coef_, model.intercept_], [*draw.coef, draw.intercept])
    assert certificate.complexity == -draw.log_mass
    n_splits = 64 if model.prior_fraction else 1
    assert math.prod(factor for _, factor in certificate.payments) == n_splits


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("groups", [None, np.arange(120) // 3])
@pytest.mark.parametrize("parameters", MODES)
def test_given_the_split_a_fit_settles_nothing_by_the_other_rows(
    replay, monkeypatch, parameters, groups, layout
):
    X, y = RegressionWorld(10).sample(120, 0)
    if groups is not None:
        X, y = X + X[3 * groups], y + y[3 * groups]
    model, split, prior, _ = replay(layout(X), y, groups, **parameters)
    monkeypatch.setattr(estimator_module, "easiest", lambda *_: split)
    others = np.setdiff1d(np.arange(120), split.prior)
    X[others], y[others] = 9 * X[others, ::-1] ** 3, 5 - y[others] ** 2
    X = np.insert(X, 3, np.isin(np.arange(120), others[:5]), axis=1)  # a new level
    changed, _, new_prior, _ = replay(layout(X), y, groups, **parameters)
    assert changed.coef_[3] == 0
    assert_allclose(
        settled_beforehand(model, prior), settled_beforehand(changed, new_prior), 1e-10
    )


def paid_splits(model):
    return dict(model.certificate_.payments)["folds"]


def test_split_prior_loss_and_comparator_ignore_lam(replay):
    X, y = RegressionWorld(30).sample(100, 0)
    runs = [replay(X, y, lam=lam) for lam in ("auto", 3.0, 1e4)]
    fixed = {
        (tuple(split.counted), paid_splits(model), *settled_beforehand(model, prior))
        for model, split, prior, _ in runs
    }
    assert len(fixed) == 1
    assert len({model.certificate_.empirical_risk for model, *_ in runs}) == 3


def test_a_classifiers_prior_ignores_the_other_rows():
    X, y = ClassificationWorld(30).sample(100, 0)

    def prior_density():
        rng, support = np.random.default_rng(0), np.array([0, 2])
        learner = Learner(X, y, None, np.arange(2), True, ChainSettings())
        prior = LearntPrior(Pilot(learner, np.arange(50), rng), rng)
        terms = prior.given_support(support).log_terms(np.ones(3))
        return [
            *terms,
            prior.log_support_mass(support),
            prior.target_scale,
            prior.target_mean,
        ]

    before = prior_density()
    X[50:], y[50:] = X[50:] ** 3, 1
    assert prior_density() == before
