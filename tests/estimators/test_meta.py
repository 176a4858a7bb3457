import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import binom, norm
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import Certificate, CertificateWarning, MetaLinearRegressor, certify
from tests.twins import recomputed

MEAN = np.array([1.0, -2.0, 3.0])
COVARIANCE = np.array([[1.0, 0.6, 0.0], [0.6, 0.5, 0.2], [0.0, 0.2, 2.0]])


def make_tasks(n_tasks=200, n_rows=8):
    rng, tasks = np.random.default_rng(0), np.repeat(np.arange(n_tasks), n_rows)
    models = rng.multivariate_normal(MEAN, COVARIANCE, n_tasks)[tasks]
    X = rng.normal([0, 1], [1, 2], (tasks.size, 2))
    y = np.sum(X * models[:, :2], axis=1) + models[:, 2]
    return X, y + rng.normal(0, 0.5, tasks.size), tasks


def fitted(*data, **parameters):
    model = MetaLinearRegressor(**{"n_support": 3, "random_state": 0, **parameters})
    return model.fit(*(data or make_tasks()))


@parametrize_with_checks([MetaLinearRegressor(random_state=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_prior_is_recovered_and_adapt_is_its_posterior_mean():
    X, y, tasks = make_tasks(2000)
    model = fitted(X, y, tasks)
    mean, covariance = model.prior_mean_, model.prior_covariance_
    assert_allclose(mean, MEAN, atol=0.12)
    assert_allclose(covariance, COVARIANCE, atol=0.2)
    assert model.noise_variance_ == pytest.approx(0.25, 0.06)
    Z = np.column_stack([X[:3], np.ones(3)])
    kernel = Z @ covariance @ Z.T + model.noise_variance_ * np.eye(3)
    expected = mean + covariance @ Z.T @ np.linalg.solve(kernel, y[:3] - Z @ mean)
    adapted = pickle.loads(pickle.dumps(model)).adapt(X[:3], y[:3])
    assert_allclose(adapted.predict(X[3:8]), X[3:8] @ expected[:2] + expected[2])


def test_both_bounds_hold_and_counting_rows_for_tasks_does_not():
    """A fifth of the tasks are noisy, and those of 2 rows are not covered."""
    quantiles, delta, n_runs = norm.ppf(np.arange(0.5, 4000) / 4000), 0.2, 50
    noises, shares, failures = np.array([0.3, 3.0]), np.array([0.8, 0.2]), []

    def risk(model, weight, n_support, cap):
        variances = (1 - weight) ** 2 + noises**2 * (1 + weight**2 / n_support)
        centre = model.prior_mean_[-1] if weight else model.intercept_
        errors = (1 - weight) * centre + np.outer(quantiles, variances**0.5)
        return np.minimum(errors**2, cap).mean(axis=0) @ shares

    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        tasks = np.repeat(np.arange(200), rng.choice([2, 40], 200, p=[0.2, 0.8]))
        noise = rng.choice(noises, 200, p=shares)[tasks]
        y = rng.normal(rng.normal(size=200)[tasks], noise)
        data = np.zeros((y.size, 1)), y, tasks
        model = fitted(*data, n_support=2, clip=2, delta=delta, random_state=seed)
        low, high = (model.adapt([[0], [0]], [v, v]).intercept_ for v in (0, 1))
        adapted, truth = model.adapted_certificate_, risk(model, high - low, 2, 4)
        by_rows = tuple((top, 38 * count) for top, count in adapted.histogram)
        twin = recomputed(adapted, histogram=by_rows, n=38 * adapted.n)
        unadapted = model.certificate_.bound < risk(model, 0, 1, 4)
        failures.append([adapted.bound < truth, unadapted, twin.bound < truth])
    *ours, twin = np.sum(failures, axis=0)
    assert max(ours) <= binom.ppf(0.999, n_runs, delta) < twin


def test_the_held_out_tasks_shape_neither_the_prior_nor_the_caps():
    X, y, tasks = make_tasks()
    model = fitted(X, y, tasks)
    y[model.held_out_rows_] += np.random.default_rng(1).normal(0, 1e-4, 320)
    again = fitted(X, y, tasks)
    assert np.array_equal(again.prior_covariance_, model.prior_covariance_)
    for name in ("certificate_", "adapted_certificate_"):
        new, old = getattr(again, name), getattr(model, name)
        assert (new.loss, new.n, new.payments) == (old.loss, 40, (("folds", 5),))
        assert new.bound != old.bound


def test_a_prior_learns_from_all_of_many_tasks_but_the_held_out_ones():
    X, y, tasks = make_tasks(3000)
    model = fitted(X, y, tasks)
    assert_allclose(model.prior_covariance_, COVARIANCE, atol=0.2)
    training = np.delete(np.arange(y.size), model.held_out_rows_)
    for rows in model.held_out_rows_, training[0], training[8]:
        again = fitted(X, y + 1e-4 * np.isin(np.arange(y.size), rows), tasks)
        assert np.array_equal(again.coef_, model.coef_) is (rows.size > 1)


def test_the_adapted_certificate_says_what_it_is_about():
    model = fitted()
    found = Certificate.from_json(model.adapted_certificate_.to_json())
    assert found == model.adapted_certificate_
    assert found.after_selecting_from(3).bound > found.bound
    assert min(found.compare().values()) >= found.empirical_risk
    assert "new task, after adapting on 3 of its" in " ".join(str(found).split())
    assert "adapting" not in str(model.certificate_)
    with pytest.warns(CertificateWarning, match="3 rows, and not on these 4"):
        model.set_params(n_support=4).adapt(np.ones((4, 2)), np.ones(4))


def test_reports_are_about_predict():
    X, y, tasks = make_tasks()
    model = fitted(X, y, tasks)
    report = certify(model, X, y, ["mse"], groups=tasks)
    assert report["mse"].upper > model.adapted_certificate_.bound


@pytest.mark.parametrize(
    "held",
    [sparse.csr_matrix, pd.DataFrame, lambda X: X * [1e8, 1e-8], lambda X: X + 1e5],
)
def test_the_form_of_the_data_does_not_matter(held):
    X, y, tasks = make_tasks()
    model, expected = fitted(held(X), 1e6 * y, tasks.astype(str)), fitted()
    bound = expected.adapted_certificate_.bound
    assert model.adapted_certificate_.bound == pytest.approx(1e12 * bound, 1e-3)
    predictions = model.adapt(held(X[:3]), 1e6 * y[:3]).predict(held(X))
    assert_allclose(predictions / 1e6, expected.adapt(X[:3], y[:3]).predict(X), 0, 1e-6)


def test_the_audit_reaches_the_adapted_certificate():
    X, y, tasks = make_tasks()
    model = MetaLinearRegressor(random_state=0)
    for step, is_valid in [(StandardScaler(), True), (PCA(), False)]:
        make_pipeline(step, model).fit(X, y, metalinearregressor__groups=tasks)
        assert model.adapted_certificate_.valid is is_valid
    search = GridSearchCV(model, {"n_support": [2, 3]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        best = search.fit(X, y, groups=tasks).best_estimator_
    assert ("search candidates", 2) in best.adapted_certificate_.payments


def test_copies_within_a_task_do_not_flatter_the_bound():
    data = make_tasks(n_rows=4)
    copied = fitted(*(np.repeat(part, 3, axis=0) for part in data), clip=3)
    found = copied.adapted_certificate_
    assert found.copied_share == pytest.approx(2 / 3)
    assert found.bound > 0.8 * fitted(*data, clip=3).adapted_certificate_.bound


def test_without_groups_it_is_least_squares_and_cannot_adapt():
    X, y, _ = make_tasks()
    model = fitted(X, y)
    training = np.delete(np.arange(y.size), model.held_out_rows_)
    assert_allclose(model.coef_, LinearRegression().fit(X[training], y[training]).coef_)
    assert not model.certificate_.trivial
    assert "groups" in model.adapted_certificate_.reason
    with pytest.raises(ValueError, match="with groups"):
        model.adapt(X[:3], y[:3])


@pytest.mark.parametrize("clip", ["auto", 2.0])
@pytest.mark.parametrize(
    "degenerate",
    [
        pytest.param(lambda X, y, g: (X[:1], y[:1], g[:1]), id="one row"),
        pytest.param(lambda X, y, g: (X, y, 0 * g), id="one task"),
        pytest.param(lambda X, y, g: (X, y, g % 2), id="two tasks"),
        pytest.param(lambda X, y, g: (X, y, np.arange(g.size) // 3), id="small tasks"),
        pytest.param(lambda X, y, g: (X, 0 * y + 0.1, g), id="constant target"),
        pytest.param(lambda X, y, g: (X, X[:, 0] * g, g), id="no noise"),
        pytest.param(lambda X, y, g: (np.hstack([X, X]), y, g), id="twin columns"),
    ],
)
def test_degenerate_tasks_fit(degenerate, clip):
    X, y, tasks = degenerate(*make_tasks(30))
    model = fitted(X, y, tasks, clip=clip)
    adapted = model.adapt(X[[0, 0, -1]], y[[0, 0, -1]])
    assert np.isfinite(adapted.predict(X)).all()
    for found in (model.certificate_, model.adapted_certificate_):
        assert Certificate.from_json(found.to_json()) == found
        assert found.reason or 0 < found.bound < found.loss.maximum


def test_bad_input_is_named():
    X, y, tasks = make_tasks(20)
    for name in ("n_support", "cv", "clip", "delta"):
        with pytest.raises(ValueError, match=f"{name} must"):
            fitted(X, y, tasks, **{name: 0})
    with pytest.raises(ValueError, match="limit of 100"):
        fitted(np.ones((y.size, 101)), y, tasks)
    with pytest.raises(NotFittedError):
        MetaLinearRegressor().adapt(X, y)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = fitted(frame, y, tasks)
    with pytest.raises(ValueError, match="inconsistent"):
        model.adapt(frame[:3], y[:2])
    with pytest.raises(ValueError, match="same order"):
        model.adapt(frame[:3], y[:3]).predict(frame[["b", "a"]])


def test_predict_is_the_best_single_line_where_tasks_differ_in_their_features():
    rng, tasks = np.random.default_rng(0), np.repeat(np.arange(2000), 10)
    levels = rng.normal(0, 3, 2000)[tasks]
    X = (levels + rng.normal(size=tasks.size))[:, None]
    y = 3 * levels - X[:, 0] + 0.3 * rng.normal(size=tasks.size)
    model = MetaLinearRegressor(random_state=0).fit(X, y, tasks)
    assert model.coef_[0] == pytest.approx(3 * 9 / 10 - 1, abs=0.05)
    assert model.prior_mean_[0] == pytest.approx(-1, abs=0.05)
