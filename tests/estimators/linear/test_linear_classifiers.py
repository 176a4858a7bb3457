import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    GibbsLinearClassifier,
    VariationalLinearClassifier,
    certificate_of,
)
from tests.sampling import DistinctRows, assert_fresh_or_shared_models

WORLD = DistinctRows(4, signal=3)
X, Y = WORLD.sample(120, 0)
RNG = np.random.default_rng(0)
AWKWARD = {
    "one row": (X[:1], Y[:1]),
    "two rows": (X[:2], np.arange(2)),
    "one class": (X, 0 * Y),
    "class of one row": (X, np.append(2, Y[1:])),
    "constant": (0 * X + 3, Y),
    "all zero": (sparse.csr_array(0 * X), Y),
    "twins": (np.hstack([X, X]), Y),
    "large": (1e8 * X, Y),
    "offset": (sparse.csr_array(X + 1e8), Y),
    "separable": (X, X[:, 0] > 0),
    "wide": (RNG.normal(size=(20, 400)), Y[:20]),
}
MODES = [
    {},
    {"lam": 60.0},
    {"predictor": "vote", "hold_out": False},
    {"predictor": "vote", "class_weight": "balanced"},
    {"prior_fraction": 0},
    {"hold_out": False, "prior_fraction": 0.3, "class_weight": "balanced"},
    {"kernel": "rbf", "n_components": 12, "lam": 60.0},
    {"kernel": "rbf", "n_components": 12, "prior_fraction": 0},
]


@pytest.fixture(params=["gibbs", "variational"])
def model(request):
    if request.param == "gibbs":
        return GibbsLinearClassifier(n_particles=16, n_moves=10, random_state=0)
    return VariationalLinearClassifier(max_iter=40, random_state=0)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_a_valid_certificate(model, case, mode):
    X, y = AWKWARD[case]
    model.set_params(**mode).fit(X, y)
    assert model.certificate_.valid
    assert model.certificate_.verify()
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X))
    assert set(model.sample_predictions(X, 3, 0).ravel()) <= set(y)
    if len(set(y)) == 1:
        assert model.certificate_.bound == model.gibbs_certificate_.bound == 1


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(("n_features", "n_classes"), [(4, 2), (4, 3), (150, 2)])
def test_sparse_and_dense_rows_give_one_model(model, n_features, n_classes, mode):
    X, y = DistinctRows(n_features, n_classes, signal=4).sample(100, 0)
    X = np.maximum(X, 0)
    dense = model.set_params(**mode).fit(X, y)
    other = clone(model).fit(sparse.csc_matrix(X), y)
    assert_allclose(other.coef_, dense.coef_, atol=1e-4)
    assert other.certificate_.bound == pytest.approx(dense.certificate_.bound, abs=1e-6)
    assert_array_equal(other.predict(sparse.csr_array(X)), dense.predict(X))


@pytest.mark.parametrize(
    "mode", [m for m in MODES if m.get("prior_fraction", 1)], ids=str
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_units_offsets_and_constant_columns_change_nothing(model, container, mode):
    def disguise(X):
        X = X * [1e8, 1e-3, 1, 5] + [0, 1, 1e6, -2]
        return container(np.insert(X, [0, 2], [7.0, 0.0], axis=1))

    plain = model.set_params(**mode).fit(X, Y)
    other = clone(model).fit(disguise(X), Y)
    assert_array_equal(other.predict(disguise(WORLD.X)), plain.predict(WORLD.X))
    for name in ("certificate_", "gibbs_certificate_"):
        assert getattr(other, name).bound == pytest.approx(getattr(plain, name).bound)


def test_only_a_learnt_prior_survives_a_scaler(model):
    pipeline = make_pipeline(StandardScaler(), model)
    assert certificate_of(pipeline.fit(X, Y)).valid
    model.set_params(prior_fraction=0)
    assert not pipeline.fit(X, Y)[-1].certificate_.valid


def test_lam_changes_the_model_but_not_what_is_paid(model):
    model.set_params(hold_out=False, prior_fraction=0.3)
    cold, hot = (clone(model).set_params(lam=lam).fit(X, Y) for lam in (1.0, 500.0))
    assert (cold.lam_, hot.lam_) == (1, 500)
    assert np.any(cold.predict(WORLD.X) != hot.predict(WORLD.X))
    assert (
        hot.gibbs_certificate_.empirical_risk < cold.gibbs_certificate_.empirical_risk
    )
    assert cold.certificate_.level == hot.certificate_.level


@pytest.mark.parametrize("lam", ["auto", 10.0])
def test_the_shares_of_delta_add_up_to_delta(model, lam):
    held_out = model.set_params(lam=lam).fit(X, Y).certificate_
    assert (held_out.method, held_out.n) == ("binomial", 30)
    # Four folds; for the randomised predictor, also two comparators.
    assert 4 * held_out.level == pytest.approx(0.05)
    assert 4 * 2 * model.gibbs_certificate_.level == pytest.approx(0.05)
    # One split, four scales and two comparators.
    model.set_params(hold_out=False, prior_fraction=0.3).fit(X, Y)
    for found in (model.certificate_, model.gibbs_certificate_):
        assert 4 * 2 * found.level == pytest.approx(0.05)


def test_a_poor_prior_leaves_the_learning_to_the_counted_rows(model):
    model.set_params(hold_out=False, prior_fraction=0.01).fit(*WORLD.sample(2000, 0))
    assert model.certificate_.method != "binomial"
    assert model.certificate_.bound < WORLD.probabilities.min(axis=1).mean() + 0.08


@pytest.mark.parametrize(
    ("prior_fraction", "n_splits", "n", "paid"),
    [(0.9, "auto", 12, 10), (0.6, "auto", 48, 2), (0.75, 1, 30, 1), (0.5, 3, 60, 3)],
)
def test_splits_are_paid_for(model, prior_fraction, n_splits, n, paid):
    model.set_params(prior_fraction=prior_fraction, n_splits=n_splits).fit(X, Y)
    for certificate in (model.certificate_, model.gibbs_certificate_):
        assert (certificate.n, dict(certificate.payments).get("folds", 1)) == (n, paid)


@pytest.mark.parametrize(("prior_fraction", "n"), [(0.75, 10), (0, 40)])
def test_one_row_of_a_group_counts(model, prior_fraction, n):
    model.set_params(prior_fraction=prior_fraction).fit(
        X, Y, groups=np.arange(120) // 3
    )
    assert model.certificate_.n == model.gibbs_certificate_.n == n


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_certified_errors_are_those_of_predict(model, n_classes):
    X, y = DistinctRows(n_classes=n_classes).sample(300, 0)
    model.set_params(prior_fraction=0).fit(X + 1, y)
    assert model.certificate_.empirical_risk == pytest.approx(1 - model.score(X + 1, y))
    scores = (X + 1) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X + 1), scores.squeeze())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_vote_is_the_commonest_sampled_prediction(model, n_classes):
    X, y = DistinctRows(n_classes=n_classes).sample(100, 0)
    model.set_params(prior_fraction=0, predictor="vote").fit(X, y)
    draws = model.sample_predictions(X, 4000, 0)
    shares = np.array([np.mean(draws == label, axis=0) for label in model.classes_])
    assert np.all(shares[model.predict(X), np.arange(100)] > shares.max(axis=0) - 0.06)
    doubled = min(2 * model.gibbs_certificate_.bound, 1)
    assert model.certificate_.bound == pytest.approx(doubled)


@pytest.mark.parametrize("prior_fraction", [0, 0.75])
def test_probabilities_are_near_the_truth(model, prior_fraction):
    model.set_params(prior_fraction=prior_fraction).fit(*WORLD.sample(1000, 0))
    X, y = WORLD.X, (RNG.random(2000) < WORLD.probabilities[:, 1])
    assert log_loss(y, model.predict_proba(X)) < 1.15 * log_loss(y, WORLD.probabilities)


@pytest.mark.parametrize("prior_fraction", [0, 0.75])
def test_the_kernel_separates_circles(model, prior_fraction):
    X, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    model.set_params(kernel="rbf", n_components=30, prior_fraction=prior_fraction)
    assert model.fit(X, y).certificate_.bound < 0.25


def test_threads_and_pickles_change_nothing(model, capsys):
    model.set_params(lam=50.0, kernel="rbf", n_components=10, predictor="vote")
    if isinstance(model, GibbsLinearClassifier):
        model.set_params(n_particles=128)
    threaded = clone(model).set_params(n_jobs=2, verbose=True).fit(X, Y)
    assert "folds" in capsys.readouterr().err
    stored = pickle.dumps(threaded)
    assert b"skpacbayes._" not in stored
    assert pickle.loads(stored).certificate_ == model.fit(X, Y).certificate_
    assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("shape", "density", "options"),
    [((3000, 3000), 0.002, {}), ((6000, 3), 1, {"kernel": "rbf", "n_components": 20})],
)
def test_no_square_matrix_is_built(model, shape, density, options):
    rows = sparse.random(*shape, density, "csr", random_state=np.random.default_rng(0))
    model.set_params(**options).fit(X, Y)  # compiles
    tracemalloc.start()
    model.fit(rows, np.arange(shape[0]) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 4


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (GibbsLinearClassifier, "lam", -1),
        (GibbsLinearClassifier, "lam", np.nan),
        (GibbsLinearClassifier, "prior_fraction", 1),
        (GibbsLinearClassifier, "hold_out", "yes"),
        (GibbsLinearClassifier, "n_splits", 0),
        (GibbsLinearClassifier, "class_weight", "auto"),
        (VariationalLinearClassifier, "class_weight", {7: 2}),
        (GibbsLinearClassifier, "predictor", "gibbs"),
        (GibbsLinearClassifier, "n_particles", 0),
        (GibbsLinearClassifier, "n_moves", 1.5),
        (VariationalLinearClassifier, "kernel", "poly"),
        (VariationalLinearClassifier, "n_components", 0),
        (VariationalLinearClassifier, "covariance", None),
        (VariationalLinearClassifier, "n_draws", 0),
        (VariationalLinearClassifier, "max_iter", 0),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (GibbsLinearClassifier(n_particles=10**10), "n_particles"),
        (GibbsLinearClassifier(n_splits=10**10), "n_splits"),
        (VariationalLinearClassifier(n_draws=10**10), "n_draws"),
        (
            VariationalLinearClassifier(covariance="full", prior_fraction=0),
            "covariance",
        ),
        (
            VariationalLinearClassifier(
                kernel="rbf", prior_fraction=0, n_components=10**6
            ),
            "n_components",
        ),
    ],
)
def test_a_request_beyond_memory_is_refused(model, name):
    with pytest.raises(MemoryError, match=name):
        model.fit(np.random.default_rng(0).normal(size=(8, 20_000)), np.arange(8) % 2)


@pytest.mark.parametrize("prior_fraction", [0, 0.4])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_lam_runs_from_the_prior_to_the_fewest_errors(model, n_classes, prior_fraction):
    X, y = DistinctRows(n_classes=n_classes, signal=4).sample(120, 0)
    model.set_params(hold_out=False, prior_fraction=prior_fraction)
    fits = [clone(model).set_params(lam=lam).fit(X, y) for lam in (0, 10.0, np.inf)]
    assert all(fit.certificate_.valid and fit.certificate_.verify() for fit in fits)
    prior, middle, fewest = (fit.gibbs_certificate_ for fit in fits)
    assert fits[0].lam_ == 0
    assert prior.complexity == pytest.approx(0, abs=0.05)
    assert fewest.empirical_risk < min(prior.empirical_risk, middle.empirical_risk)
    assert middle.complexity < fewest.complexity < np.inf


@pytest.mark.parametrize("mode", [{}, {"kernel": "rbf", "n_components": 12}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("share", [0, 0.75])
def test_each_row_meets_a_fresh_model_unless_told_otherwise(
    model, share, n_classes, mode
):
    X, y = DistinctRows(n_classes=n_classes).sample(60, 0)
    model.set_params(prior_fraction=share, lam=1.0, **mode).fit(X, y)
    unsure = model.predict_proba(X).max(axis=1).argmin()
    assert_fresh_or_shared_models(model, X[unsure])


@pytest.mark.parametrize("prior_fraction", [0.2, 0.49, 0.75])
@pytest.mark.parametrize("lam", ["auto", 30.0])
def test_hold_out_alone_sets_the_kind_of_bound(model, lam, prior_fraction):
    model.set_params(lam=lam, prior_fraction=prior_fraction)
    auto, held_out, pac_bayes = (
        model.set_params(hold_out=hold_out).fit(X, Y).certificate_
        for hold_out in ("auto", True, False)
    )
    assert auto == held_out
    assert held_out.method == "binomial" != pac_bayes.method
    assert held_out.n == pac_bayes.n


def test_holding_out_needs_prior_rows(model):
    with pytest.raises(ValueError, match="hold_out=True"):
        model.set_params(hold_out=True, prior_fraction=0).fit(X, Y)


@pytest.mark.parametrize(
    "mode", [{}, {"hold_out": False}, {"prior_fraction": 0}], ids=str
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sample_weights_train_and_never_count(model, n_classes, mode):
    world = DistinctRows(n_classes=n_classes, signal=5)
    X, y = world.sample(600, 0)
    model.set_params(n_splits=1, **mode)
    plain, equal = (clone(model).fit(X, y, w) for w in (None, np.full(600, 7.0)))
    assert_array_equal(equal.coef_, plain.coef_)
    assert equal.certificate_ == plain.certificate_

    is_kept = np.arange(600) % 5 < 2
    wrong = np.where(is_kept, y, (y + 1) % n_classes)
    model.fit(X, wrong, sample_weight=is_kept)
    assert model.score(X, y) > plain.score(X, y) - 0.06
    rows = model.held_out_rows_
    errors = 1 - model.score(X[rows], wrong[rows])
    assert model.certificate_.empirical_risk == pytest.approx(errors)


def test_a_draw_is_calibrated_on_classes_that_its_prior_lacks(model):
    rng, y = np.random.default_rng(0), np.arange(1500) % 30
    X = 1.5 * rng.normal(size=(30, 20))[y] + rng.normal(size=(1500, 20))
    model.set_params(hold_out=False, prior_fraction=0.1).fit(X[:240], y[:240])
    confidence = model.predict_proba(X[240:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[240:], y[240:]), abs=0.15)
