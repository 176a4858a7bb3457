"""The default mode: a posterior learnt on the prior rows, and certified on the rest."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV

from skpacbayes import (
    GibbsLinearClassifier,
    VariationalLinearClassifier,
    certificate_of,
)
from tests.estimators.linear.plain import classes_of, inputs_of
from tests.sampling import DistinctRows

GIBBS = GibbsLinearClassifier(n_particles=32, random_state=0)
VARIATIONAL = VariationalLinearClassifier(random_state=0)
both = pytest.mark.parametrize("model", [GIBBS, VARIATIONAL], ids=["gibbs", "gaussian"])
MODES = [
    {},
    {"predictor": "vote", "class_weight": "balanced"},
    {"kernel": "rbf", "n_components": 8},
]


def fit(model, X, y, **options):
    return clone(model).set_params(**options).fit(X, y)


@both
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(("n_features", "n_classes"), [(4, 2), (4, 3), (200, 3)])
def test_nothing_that_predicts_reads_a_counted_row(model, n_features, n_classes, mode):
    world = DistinctRows(n_features, n_classes, size=200)
    X, y = world.sample(80, 0)
    model = clone(model).set_params(n_splits=1, **mode)
    weights = np.random.default_rng(0).exponential(size=80)
    first = clone(model).fit(X, y, weights)
    rows = first.held_out_rows_
    X[rows], y[rows], weights[rows] = 1e3 * X[rows] + 7, 0, 50
    second = model.fit(X, y, weights)
    assert first.lam_ == second.lam_
    assert_array_equal(first.predict_proba(world.X), second.predict_proba(world.X))
    assert_array_equal(*(m.sample_predictions(world.X, 5, 0) for m in (first, second)))


@both
@pytest.mark.parametrize("shape", [(200, 5), (2400, 450)], ids=["each fold", "a guess"])
def test_the_choice_of_fold_passes_on_nothing_else(model, shape):
    X, y = DistinctRows(shape[1], signal=3).sample(shape[0], 0)
    first = fit(model, X, y)
    rows = first.held_out_rows_
    # Rows that are easier still keep their fold the best.
    X[rows], y[rows] = 1.5 * X[rows], first.predict(1.5 * X[rows])
    second = fit(model, X, y)
    assert_array_equal(second.held_out_rows_, rows)
    assert_array_equal(second.coef_, first.coef_)
    assert dict(second.certificate_.payments) == {"folds": 4}


@both
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_features", [3, 140, 200])  # of which at most 127 move
def test_the_certified_errors_are_unweighted_and_those_of_the_model(
    model, n_features, n_classes, mode
):
    X, y = DistinctRows(n_features, n_classes, rarity=1).sample(200, 0)
    model = fit(model, X, y, **mode)
    X, y = X[model.held_out_rows_], y[model.held_out_rows_]
    found, gibbs = model.certificate_, model.gibbs_certificate_
    assert (found.method, found.complexity, gibbs.complexity) == ("binomial", 0, 0)
    assert found.empirical_risk == pytest.approx(1 - model.score(X, y))
    sampled = np.mean(model.sample_predictions(X, 2000, 0) != y)
    assert gibbs.empirical_risk == pytest.approx(sampled, abs=0.01)
    if hasattr(model, "particles_"):
        choices = classes_of(model.particles_ @ inputs_of(model, X).T)
        assert gibbs.empirical_risk == pytest.approx(np.mean(choices != y))


@pytest.mark.parametrize("n_features", [4, 300])
def test_the_model_is_the_mean_of_the_posterior(n_features):
    X, y = DistinctRows(n_features, 3).sample(100, 0)
    gibbs, gaussian = fit(GIBBS, X, y), fit(VARIATIONAL, X, y)
    means = gibbs.particles_.mean(axis=0), gaussian.posterior_mean_
    for model, mean in zip((gibbs, gaussian), means, strict=True):
        assert_allclose(np.column_stack([model.coef_, model.intercept_]), mean)
    assert not np.allclose(gibbs.coef_, gaussian.coef_)
    assert gibbs.path_["lam"][-1] == gibbs.lam_ == gaussian.lam_ == 75


@both
def test_the_posterior_resists_mislabelled_rows(model):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12_000, 5)) * rng.exponential(size=(12_000, 1)) + 0.5
    scores = X @ [2, 1, -1, 0, 0] + 0.5
    y = scores > 0
    noisy = y ^ ((scores > np.quantile(scores, 0.8)) & (rng.random(y.size) < 0.25))
    ours, prior, peer = (
        1 - clone(one).fit(X[:2000], noisy[:2000]).score(X[2000:], y[2000:])
        for one in (model, clone(model).set_params(lam=0), LogisticRegression())
    )
    assert ours < 0.5 * min(prior, peer)


@both
@pytest.mark.parametrize(("hold_out", "paid"), [("auto", 3), (False, 1)])
def test_a_search_over_lam_is_paid_for_where_lam_trains(model, hold_out, paid):
    model = clone(model).set_params(hold_out=hold_out)
    search = GridSearchCV(model, {"lam": [10, 30, 100]}, cv=2)
    search.fit(*DistinctRows().sample(100, 0))
    best = search.best_estimator_
    for found in (certificate_of(search), best.certificate_, best.gibbs_certificate_):
        assert dict(found.payments).get("search candidates", 1) == paid


@both
@pytest.mark.parametrize("prior_fraction", [0, 0.3, 0.75])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_weights_find_a_rare_class(model, n_classes, prior_fraction):
    world = DistinctRows(n_classes=n_classes, signal=1.5, rarity=3)
    X, y = world.sample(3000, 0)
    rare = n_classes - 1
    plain, *weighted = (
        recall_score(y == rare, one.predict(X) == rare)
        for weight in (None, "balanced", {rare: 20})
        for one in [
            fit(
                model,
                X[:600],
                y[:600],
                class_weight=weight,
                prior_fraction=prior_fraction,
                hold_out=prior_fraction > 0.5,
            )
        ]
    )
    assert plain < 0.3 < 0.5 < min(weighted)


@both
def test_a_wide_model_pickles_its_weights_once(model):
    rng = np.random.default_rng(0)
    X = sparse.random(600, 5000, 0.01, "csr", random_state=rng)
    model = fit(model, X, np.arange(600) % 20)
    assert model.particles_.shape[1:] == (20, 5001)
    assert len(pickle.dumps(model)) < 1.5 * model.coef_.nbytes
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@both
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_label_for_each_of_many_rows_is_refused(model):
    with pytest.raises(MemoryError, match="fewer classes"):
        fit(model, np.zeros((40_000, 1)), np.arange(40_000))


def test_the_likeliest_class_is_predicted_where_scores_nearly_tie():
    X = np.eye(3).repeat(8, axis=0)
    model = fit(VARIATIONAL, X, X.argmax(axis=1))
    model.coef_, model.intercept_ = 1e-20 * np.eye(3), np.zeros(3)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3, 30])
def test_the_vote_counts_every_particles_own_choice(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(300) % n_classes
    X = rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(300, 6))
    model = GibbsLinearClassifier(predictor="vote", n_particles=16, random_state=0)
    choices = classes_of(model.fit(X, y).particles_ @ inputs_of(model, X).T)
    shares = np.mean(choices[..., None] == np.arange(n_classes), axis=0)
    np.testing.assert_allclose(model.predict_proba(X), shares)


@pytest.mark.parametrize("prior_fraction", [0, 0.25, 0.75])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_float32_rows_are_read_in_double_precision(kernel, prior_fraction):
    rng = np.random.default_rng(0)
    X = (1000 + rng.normal(size=(200, 3))).astype(np.float32)
    y = X[:, 0] + rng.normal(size=200) > 1000
    model = VariationalLinearClassifier(
        kernel=kernel, n_components=16, prior_fraction=prior_fraction, random_state=0
    )
    model.set_params(hold_out=prior_fraction > 0.5)
    single, double = (
        (model.fit(rows, y).certificate_.bound, *model.decision_function(rows))
        for rows in (X, X.astype(np.float64))
    )
    np.testing.assert_allclose(single, double, rtol=1e-10)


@both
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("n_classes", "n_features", "signal"), [(20, 20, 0.9), (8, 300, 0.3), (5, 30, 0)]
)
def test_small_classes_are_calibrated(model, kernel, n_classes, n_features, signal):
    rng, y = np.random.default_rng(0), np.arange(1200) % n_classes
    means = signal * rng.normal(size=(n_classes, n_features))
    X = means[y] + rng.normal(size=(y.size, n_features))
    model = fit(model, X[:200], y[:200], kernel=kernel)
    chances, accuracy = model.predict_proba(X[200:]), model.score(X[200:], y[200:])
    assert abs(chances.max(axis=1).mean() - accuracy) < 0.1
    assert log_loss(y[200:], chances) < np.log(n_classes) + 0.03


def test_repeated_subjects_are_left_out_of_the_calibration_together():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(120), 4)
    X, y = rng.normal(size=(1120, 30)), rng.integers(4, size=1120)
    model = clone(VARIATIONAL).fit(X[groups], y[groups], groups=groups)
    assert log_loss(y[120:], model.predict_proba(X[120:])) < np.log(4) + 0.05


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_label_of_a_weightless_row_changes_nothing(model, n_classes):
    X, y = DistinctRows(n_classes=n_classes).sample(200, 0)
    weights, model = np.arange(200) % 3, clone(model).set_params(n_splits=1)
    first, second = (
        clone(model).fit(X, labels, weights) for labels in (y, y * (weights > 0))
    )
    assert_allclose(first.coef_, second.coef_, atol=1e-6)
