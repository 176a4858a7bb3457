"""A held-out model ignores its fold, every choice is paid for, and bounds cover."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpacbayes import (
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
    certificate_of,
)
from skpacbayes.certificate import Sample
from tests.worlds import (
    ClassificationWorld,
    RegressionWorld,
    allowed_violations,
    is_false,
    unpaid_bound,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def estimator_for(world):
    is_binary = isinstance(world, ClassificationWorld)
    return (
        SparseExponentialWeightsClassifier
        if is_binary
        else SparseExponentialWeightsRegressor
    )


def fits(world, n_rows, n_runs, delta=0.2, **parameters):
    for seed in range(n_runs):
        model = estimator_for(world)(delta=delta, random_state=seed, **parameters)
        yield model.fit(*world.sample(n_rows, seed))


@pytest.mark.parametrize(
    "world", [RegressionWorld(30, tails=2), ClassificationWorld(30)]
)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("groups", [None, np.arange(180) // 3])
@pytest.mark.parametrize("parameters", [{}, {"lam": 50.0}, {"fit_intercept": False}])
def test_a_held_out_model_and_its_cap_ignore_their_fold(
    monkeypatch, world, layout, groups, parameters
):
    X, y = world.sample(180, 0)
    if groups is not None:
        X, y = X + X[3 * groups], y[3 * groups]
    deal = Sample.folds
    monkeypatch.setattr(Sample, "folds", lambda *args: deal(*args)[2:3])
    first, second = (
        estimator_for(world)(hold_out=True, random_state=0, **parameters) for _ in "12"
    )
    rows = first.fit(layout(X), y, groups=groups).held_out_rows_
    X[rows], y[rows] = 9 * X[rows, ::-1] ** 3, 1 - y[rows] ** 2
    X = np.insert(X, 3, np.isin(np.arange(180), rows[:5]), axis=1)  # a new level
    second.fit(layout(X), y, groups=groups)
    assert rows.size == 36
    assert_allclose(np.insert(first.coef_, 3, 0, axis=-1), second.coef_, 1e-10)
    assert_allclose(first.intercept_, second.intercept_, 1e-10)
    assert_allclose(*(m.certificate_.loss.maximum for m in (first, second)), 1e-10)
    assert first.certificate_.payments == (("folds", 5),)
    assert first.r_hat_ != second.r_hat_


def test_every_option_of_the_default_has_its_own_share_of_delta():
    found = []
    for n_rows, lam in [(300, "auto"), (300, 9.0), (40, "auto"), (40, 9.0)]:
        model = SparseExponentialWeightsRegressor(lam=lam, random_state=0)
        model.fit(*RegressionWorld(5).sample(n_rows, 0))
        payments = dict(model.certificate_.payments)
        found.append((payments["kinds of model"], model.held_out_rows_.tolist()))
    assert found[0] == found[1] != found[2] == found[3]
    assert 1 / found[0][0] + 1 / found[2][0] == pytest.approx(1)


@pytest.mark.parametrize(("hold_out", "paid"), [("auto", 2), (False, None), (True, 2)])
def test_a_search_pays_where_lam_trains_a_held_out_model(hold_out, paid):
    model = SparseExponentialWeightsRegressor(hold_out=hold_out, random_state=0)
    search = GridSearchCV(model, {"lam": [30.0, 300.0]}, cv=2)
    payments = dict(
        certificate_of(search.fit(*RegressionWorld().sample(200, 0))).payments
    )
    assert payments.get("search candidates") == paid
    assert payments["folds"] == (64 if hold_out is False else 5)


@pytest.mark.parametrize(
    ("parameters", "after_scaler", "after_encoder"),
    [
        ({}, True, True),
        ({"fit_intercept": False}, False, True),
        ({"inclusion_probability": {0: 1}}, True, False),
        ({"prior_fraction": 0, "clip": 2.0}, False, False),
        ({"prior_fraction": 0, "hold_out": True}, True, True),
    ],
)
def test_steps_are_free_only_if_the_fit_ignores_them(
    parameters, after_scaler, after_encoder
):
    X, y = RegressionWorld(3).sample(200, 0)
    encoder = OneHotEncoder(handle_unknown="ignore")
    for step, is_valid in [(StandardScaler(), after_scaler), (encoder, after_encoder)]:
        model = SparseExponentialWeightsRegressor(random_state=0, **parameters)
        assert (
            make_pipeline(step, model).fit(X.round(), y)[-1].certificate_.valid
            == is_valid
        )


@pytest.mark.parametrize(
    ("world", "parameters"),
    [(RegressionWorld(3), {"clip": 1.0}), (ClassificationWorld(2), {})],
)
def test_a_held_out_model_is_covered_only_thanks_to_paying_for_its_fold(
    world, parameters
):
    honest = broken = 0
    for model in fits(world, 400, 60, cv=20, n_sweeps=8, n_chains=1, **parameters):
        assert dict(model.certificate_.payments)["folds"] == 20
        honest += is_false(model.certificate_, model, world)
        risk = world.risk(model.predict(world.X), model.certificate_.loss)
        broken += unpaid_bound(model.certificate_) < risk
    assert honest <= allowed_violations(60, 0.2) < broken


def test_an_overfitted_classifier_is_covered_only_thanks_to_its_complexity():
    world = ClassificationWorld(60, signal=0.0)
    honest = broken = 0
    for model in fits(
        world, 80, 30, hold_out=False, inclusion_probability=1, lam=1e3, n_sweeps=20
    ):
        honest += is_false(model.certificate_, model, world)
        broken += unpaid_bound(model.certificate_) < world.risk(model.predict(world.X))
    assert honest <= allowed_violations(30, 0.2) < broken


def test_an_overfitted_model_is_covered_only_thanks_to_its_complexity():
    world = RegressionWorld(40, signal=0.0)
    honest = broken = 0
    for model in fits(
        world,
        80,
        40,
        hold_out=False,
        inclusion_probability=1,
        slab_width=4.0,
        clip=1.5,
        n_sweeps=20,
    ):
        honest += is_false(model.certificate_, model, world)
        risk = world.risk(model.predict(world.X), model.certificate_.loss)
        broken += unpaid_bound(model.certificate_) < risk
    assert honest <= allowed_violations(40, 0.2) < broken


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "n_rows", "parameters"),
    [
        (RegressionWorld(), 300, {}),
        (RegressionWorld(), 300, {"hold_out": False, "fit_intercept": False}),
        (RegressionWorld(60), 60, {"hold_out": True, "lam": 1e4, "n_sweeps": 10}),
        (ClassificationWorld(), 200, {"n_sweeps": 20}),
        (ClassificationWorld(signal=8), 300, {"hold_out": False, "n_sweeps": 20}),
        (RegressionWorld(signal=0.0), 12, {}),
        (RegressionWorld(tails=2), 200, {}),
        (RegressionWorld(200), 80, {}),
        (RegressionWorld(60, signal=0.0), 100, {"lam": 2000.0, "n_sweeps": 10}),
        (RegressionWorld(), 300, {"n_chains": 1, "n_sweeps": 1}),
        (RegressionWorld(), 300, {"target_range": (-3, 3), "prior_fraction": 0}),
        (RegressionWorld(), 300, {"clip": 1.0, "prior_fraction": 0.9}),
    ],
)
def test_coverage(world, n_rows, parameters):
    models = list(fits(world, n_rows, 200, **parameters))
    assert all(model.certificate_.valid for model in models)
    n_false = sum(is_false(model.certificate_, model, world) for model in models)
    assert n_false <= allowed_violations(200, 0.2)
