from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler

from skpacbayes import (
    CertificateWarning,
    GibbsThresholdClassifier,
    bounds,
    certificate_of,
)
from tests.twins import recomputed
from tests.worlds import ClassificationWorld, allowed_violations

MODES = [
    {},
    {"lam": np.inf},
    {"predictor": "vote"},
    {"prior_range": (-3, 3), "lam": np.inf},
    {"solver": "metropolis", "n_particles": 8, "lam": 500.0},
]
HELD_OUT = [{"hold_out": True}, {"hold_out": True, "predictor": "vote", "lam": 30.0}]


def count_violations(parameters, world, n_rows, n_runs):
    """Return the violations of each certificate, and of its twin with no complexity."""
    counts = np.zeros((2, 3), int)
    for seed in range(n_runs):
        model = GibbsThresholdClassifier(delta=0.2, random_state=seed, **parameters)
        model.fit(*world.sample(n_rows, seed))
        predictions = model.predict(world.X)
        draws = model.sample_predictions(world.X, 50, random_state=seed)
        by_class = model.class_certificates_.items()
        claims = [
            [(model.certificate_, world.risk(predictions))],
            [(model.gibbs_certificate_, world.risk(draws))],
            [(claim, world.risk(predictions, label=c)) for c, claim in by_class],
        ]
        for k, pairs in enumerate(claims):
            counts[0, k] += any(claim.bound < risk for claim, risk in pairs)
            twins = [(recomputed(claim, complexity=0.0), risk) for claim, risk in pairs]
            counts[1, k] += any(twin.bound < risk for twin, risk in twins)
    return counts


@pytest.mark.parametrize("parameters", MODES, ids=str)
def test_coverage_on_noise(parameters):
    world = ClassificationWorld(n_features=200, signal=0, size=300)
    true, twins = count_violations(parameters, world, n_rows=40, n_runs=60)
    assert true.max() <= allowed_violations(60, 0.2) < twins.max()


def test_the_choice_of_the_easiest_fold_is_paid_for():
    """Each fold's errors are coin flips, so the luckiest of ten flatters the rule."""
    world, n_false = ClassificationWorld(n_features=1, signal=0, size=300), np.zeros(2)
    for seed in range(60):
        model = GibbsThresholdClassifier(
            delta=0.2, hold_out=True, cv=10, random_state=seed
        )
        claim = model.fit(*world.sample(300, seed)).certificate_
        n_errors = round(claim.empirical_risk * claim.n)
        unpaid = bounds.binomial_tail_bound(n_errors, claim.n, 0.2)
        n_false += np.array([claim.bound, unpaid]) < world.risk(model.predict(world.X))
    assert n_false[0] <= allowed_violations(60, 0.2) < n_false[1]


@pytest.mark.parametrize("parameters", HELD_OUT, ids=str)
def test_a_held_out_model_learns_from_four_folds_and_is_counted_on_one(parameters):
    X, y = load_iris(return_X_y=True)
    model = GibbsThresholdClassifier(random_state=0, **parameters).fit(X, y)
    rows = model.held_out_rows_
    alone = clone(model).set_params(hold_out=False, lam=model.lam_)
    alone.fit(np.delete(X, rows, axis=0), np.delete(y, rows))
    assert_allclose(model.predict_proba(X), alone.predict_proba(X), atol=1e-9)
    n_errors = np.sum(model.predict(X[rows]) != y[rows])
    assert_allclose(
        model.certificate_.bound, bounds.binomial_tail_bound(n_errors, 30, 0.01)
    )
    draws = model.sample_predictions(X[rows], 2000, random_state=0)
    expected = bounds.maurer_bound(np.mean(draws != y[rows]), 0, 30, 0.01)
    assert_allclose(model.gibbs_certificate_.bound, expected, atol=0.005)
    other = clone(model).set_params(lam=0).fit(X, y)
    assert_array_equal(other.held_out_rows_, rows)


def test_holding_out_needs_a_group_to_train_on():
    with pytest.raises(ValueError, match="hold_out"):
        GibbsThresholdClassifier(hold_out=True).fit([[0], [1]], [0, 1], groups=[7, 7])


@pytest.mark.parametrize(
    ("step", "is_valid"), [(PowerTransformer(), True), (OneHotEncoder(), False)]
)
def test_a_held_out_rule_ignores_increasing_maps_only(step, is_valid):
    X, y = ClassificationWorld().sample(200, 0)
    model = GibbsThresholdClassifier(hold_out=True, random_state=0)
    pipeline = make_pipeline(step, model).fit(X.round(), y)
    assert model.certificate_.valid == is_valid
    model.set_params(hold_out=False)
    if not is_valid:
        with pytest.warns(CertificateWarning):
            assert not certificate_of(pipeline).valid


@pytest.mark.slow
@pytest.mark.parametrize("parameters", MODES + HELD_OUT, ids=str)
@pytest.mark.parametrize(
    ("world", "n_rows"),
    [
        (ClassificationWorld(n_features=1, signal=50, size=500), 15),
        (ClassificationWorld(n_classes=3, rarity=2, tails=1, size=500), 100),
    ],
)
def test_coverage_with_signal(parameters, world, n_rows):
    true, _ = count_violations(parameters, world, n_rows, n_runs=400)
    assert true.max() <= allowed_violations(400, 0.2)


@pytest.mark.parametrize("solver", ["exact", "metropolis"])
def test_the_single_rule_is_counted_on_one_row_fewer(solver):
    X, y = load_iris(return_X_y=True)
    model = GibbsThresholdClassifier(solver=solver, random_state=0).fit(X, y)
    wrong = model.predict(X) != y
    level = 0.05 / (150 * 4 * 3 * 2 + 3)
    assert_allclose(
        model.certificate_.bound, bounds.binomial_tail_bound(wrong.sum(), 149, level)
    )
    for label, certificate in model.class_certificates_.items():
        n_errors = min(49, wrong[y == label].sum())
        assert_allclose(
            certificate.bound, bounds.binomial_tail_bound(n_errors, 49, level / 3)
        )


def test_the_votes_classes_are_charged_a_random_rules_errors():
    X, y = ClassificationWorld().sample(2000, 0)
    model = GibbsThresholdClassifier(100, predictor="vote").fit(X, y)
    shares, complexity = model.predict_proba(X), model.gibbs_certificate_.complexity
    for label, certificate in model.class_certificates_.items():
        n = np.sum(y == label) - 1
        risk = np.sum(1 - shares[y == label, label]) / n
        expected = 2 * bounds.maurer_bound(risk, complexity, n, 0.05 / 2)
        assert_allclose(certificate.bound, expected)


def test_the_points_of_a_range_share_at_most_all_the_mass():
    points = np.arange(1, 256) / 256
    masses = []
    for point in points:
        model = GibbsThresholdClassifier(np.inf, prior_range=(0, 1), increasing=True)
        model.fit([[point - 1e-9], [point + 1e-9]], [0, 1])
        assert model.threshold_ == point
        masses.append(np.exp(-model.certificate_.complexity))
    assert_allclose(np.sum(masses), 1 - 1 / 9)


@pytest.mark.parametrize("point", [-1.0, 0.1, 1e-300, 1.0])
def test_bisection_ends_at_a_single_point(point):
    neighbours = np.sort([point, np.nextafter(point, 0)])[:, None]
    model = GibbsThresholdClassifier(np.inf, prior_range=(-1, 1), increasing=True)
    assert_allclose(model.fit(neighbours, [0, 1]).threshold_, point, rtol=1e-15)


@pytest.mark.parametrize("step", [StandardScaler(), PowerTransformer()])
def test_increasing_maps_change_nothing(step):
    X, y = ClassificationWorld().sample(200, 0)
    bare = GibbsThresholdClassifier().fit(X, y)
    pipeline = make_pipeline(step, GibbsThresholdClassifier()).fit(X, y)
    new = ClassificationWorld().X
    assert_array_equal(pipeline.predict(new), bare.predict(new))
    assert pipeline[-1].certificate_ == bare.certificate_
    assert pipeline[-1].gibbs_certificate_ == bare.gibbs_certificate_
    pipeline[-1].set_params(prior_range=(-3, 3))
    assert not pipeline.fit(X, y)[-1].certificate_.valid


@pytest.mark.parametrize("predictor", ["single", "vote"])
def test_one_hot_columns_keep_only_the_counted_bound(predictor):
    X, y = ClassificationWorld().sample(200, 0)
    model = GibbsThresholdClassifier(predictor=predictor)
    make_pipeline(OneHotEncoder(), model).fit(X.round(), y)
    assert model.certificate_.valid == (predictor == "single")
    assert model.class_certificates_[0].valid == (predictor == "single")
    assert not model.gibbs_certificate_.valid


def test_a_rule_with_no_row_above_it_is_constant():
    model = GibbsThresholdClassifier().fit(np.zeros((20, 1)), [0] * 17 + [1] * 3)
    assert_array_equal(model.predict([[-1.0], [1.0]]), [0, 0])


def test_drawn_rules_separate_neighbouring_floats():
    X, y = np.tile([[0.3], [0.1 + 0.2]], (500, 1)), np.tile([0, 1], 500)
    model = GibbsThresholdClassifier(np.inf, prior_range=(0, 1)).fit(X, y)
    assert model.gibbs_certificate_.empirical_risk == 0
    assert np.all(model.sample_predictions(X[:2], 50, random_state=0) == y[:2])


def test_a_search_over_lam_is_free():
    X, y = load_breast_cancer(return_X_y=True)
    search = GridSearchCV(GibbsThresholdClassifier(), {"lam": [1, 500]}, cv=3).fit(X, y)
    assert search.best_params_ == {"lam": 500}
    assert (
        search.best_estimator_.certificate_
        == GibbsThresholdClassifier(500).fit(X, y).certificate_
    )


def test_a_search_over_lam_is_paid_for_where_it_trains_a_held_out_rule():
    model = GibbsThresholdClassifier(hold_out=True, random_state=0)
    search = GridSearchCV(model, {"lam": [1, 500]}, cv=2).fit(
        *load_iris(return_X_y=True)
    )
    assert certificate_of(search).level == pytest.approx(0.05 / 5 / 2)


def test_copies_of_a_subject_count_once():
    X, y = ClassificationWorld().sample(50, 0)
    copies = np.repeat(np.arange(50), 4)
    grouped = GibbsThresholdClassifier().fit(X[copies], y[copies], groups=copies)
    plain = GibbsThresholdClassifier().fit(X, y)
    assert replace(grouped.certificate_, grouped=False) == plain.certificate_


@pytest.mark.parametrize("parameters", MODES, ids=str)
@pytest.mark.parametrize(
    ("y", "groups"),
    [([0, 1], None), (["a", "a"], None), ([0, 1, 2], [7, 7, 7]), ([0, 0, 1], None)],
)
def test_tiny_samples_fit(parameters, y, groups):
    X = 1e8 + np.arange(len(y))[:, None] * [1, 1, 0]
    model = GibbsThresholdClassifier(random_state=0, **parameters).fit(
        X, y, groups=groups
    )
    assert model.certificate_.valid
    assert model.certificate_.bound > 0.5
    assert_array_equal(
        model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X)
    )
    assert model.sample_predictions(X, 3).shape == (3, len(y))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lam", -1),
        ("lam", np.nan),
        ("predictor", "gibbs"),
        ("prior_range", (1, 0)),
        ("prior_range", (-1e308, 1e308)),
        ("increasing", "yes"),
        ("solver", "mcmc"),
        ("hold_out", 0.2),
        ("cv", 1),
        ("n_particles", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        GibbsThresholdClassifier(**{name: value}).fit([[0.0], [1.0]], [0, 1])


def test_too_many_particles_are_refused():
    model = GibbsThresholdClassifier(solver="metropolis", n_particles=10**10)
    with pytest.raises(MemoryError, match="n_particles"):
        model.fit([[0.0], [1.0]], [0, 1])
