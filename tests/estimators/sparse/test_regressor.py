import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpacbayes import SparseExponentialWeightsRegressor, certificate_of, certify
from tests.worlds import RegressionWorld, is_false

tolerant = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def regressor(**parameters):
    return SparseExponentialWeightsRegressor(random_state=0, **parameters)


def data(n_rows=200, n_features=30, seed=0):
    return RegressionWorld(n_features).sample(n_rows, seed)


def test_finds_a_sparse_signal_among_more_columns_than_rows():
    world = RegressionWorld(500)
    model = regressor().fit(*world.sample(300, 0))
    assert np.flatnonzero(model.inclusion_probabilities_ > 0.5).tolist() == [0, 1, 2]
    assert np.count_nonzero(model.coef_) < 20
    assert model.r_hat_ < 1.1
    assert np.mean((model.predict(world.X) - world.mean) ** 2) < 0.05
    assert_array_equal(model.predict(world.X), world.X @ model.coef_ + model.intercept_)
    assert model.lam_ == pytest.approx(300 * 4 / 2, rel=0.3)
    certificate = model.certificate_
    assert certificate.loss.clip == pytest.approx(1.2 * 60**0.25, rel=0.25)
    assert world.risk(model.predict(world.X), certificate.loss) < certificate.bound
    assert certificate.bound < certificate.baseline
    assert certificate.verify()


def test_dense_posterior_is_least_squares_with_its_covariance():
    X, y = data(400, 5)
    model = regressor(inclusion_probability=1, slab_width=10.0, lam=800.0).fit(X, y)
    exact = LinearRegression().fit(X, y)
    assert np.all(model.coef_ != 0)
    assert_array_equal(model.inclusion_probabilities_, 1)
    assert_allclose(model.posterior_mean_, exact.coef_, atol=0.01)
    assert model.posterior_intercept_ == pytest.approx(exact.intercept_, abs=0.01)
    std = y.std() / np.sqrt(2 * 800)
    assert_allclose(model.coef_draws_.toarray().std(axis=0), std, rtol=0.3)
    assert model.intercept_draws_.std() == pytest.approx(std, rel=0.3)


def test_collinear_columns_lose_little_to_the_sparse_projection():
    rng = np.random.default_rng(0)
    bumps = np.exp(-50 * (np.linspace(0, 1, 150) - rng.random((6, 1))) ** 2)
    amounts = rng.standard_normal((1080, 6))
    X = amounts @ bumps + 0.02 * rng.standard_normal((1080, 150))
    y = amounts[:, 0] + 0.3 * rng.standard_normal(1080)
    model = regressor().fit(X[:80], y[:80])
    by_mean = X @ model.posterior_mean_ + model.posterior_intercept_
    assert np.count_nonzero(model.coef_) < 50
    assert np.mean((model.predict(X) - by_mean) ** 2) < 0.02 * np.mean(
        (y - by_mean) ** 2
    )


def test_twin_columns_share_their_inclusion_and_one_is_kept():
    X, y = data(n_features=100)
    X[:, 50] = X[:, 0]
    model = regressor().fit(X, y)
    first, second = model.inclusion_probabilities_[[0, 50]]
    assert first == pytest.approx(second, abs=0.15)
    assert np.count_nonzero(model.coef_[[0, 50]]) == 1
    assert model.coef_[[0, 50]].sum() == pytest.approx(1, abs=0.2)


def test_fixed_settings_act():
    X, y = data()
    errors = [regressor(lam=lam).fit(X, y).score(X, y) for lam in (1.0, 10.0, 400.0)]
    assert errors == sorted(errors)
    draws = regressor(slab_width=0.2).fit(X, y).coef_draws_.toarray()
    assert np.abs(draws * X.std(axis=0) / y.std()).max() == pytest.approx(0.1, rel=0.01)
    rare, common = (regressor(inclusion_probability=p).fit(X, y) for p in (1e-3, 0.9))
    assert (
        rare.inclusion_probabilities_.sum()
        < 4
        < 8
        < common.inclusion_probabilities_.sum()
    )


@tolerant
@pytest.mark.parametrize("n_features", [30, 300])
def test_lam_of_zero_samples_the_prior(n_features):
    world = RegressionWorld(n_features)
    X, y = world.sample(200, 0)
    model = regressor(lam=0, inclusion_probability=0.2, slab_width=1.0).fit(X, y)
    assert model.lam_ == 0
    assert_allclose(model.inclusion_probabilities_, 0.2, atol=1e-5)
    assert not is_false(model.certificate_, model, world)
    # The draws of the prior are wide, but the model stays near their mean of 0.
    assert abs(regressor(lam=0, n_sweeps=500).fit(X, y).score(X, y)) < 0.2
    assert model.intercept_ == pytest.approx(y.mean(), abs=y.std())


@tolerant
def test_infinite_lam_is_least_squares():
    world = RegressionWorld(5)
    X, y = world.sample(200, 0)
    model = regressor(lam=np.inf, hold_out=False).fit(X, y)
    assert model.lam_ == np.inf
    exact = LinearRegression().fit(X, y).coef_
    assert_allclose(model.posterior_mean_, exact, atol=0.01)
    assert_allclose(model.coef_, exact, atol=0.06)
    assert not is_false(model.certificate_, model, world)
    drawn = regressor(lam=400.0, hold_out=False).fit(X, y).certificate_
    assert model.certificate_.bound < 1.5 * drawn.bound < drawn.loss.maximum


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_weights_give_weighted_least_squares(layout):
    X, y = data(400, 5)
    weights = np.exp(X[:, 0]) * (np.arange(400) >= 20)
    y = y + X[:, 0] ** 2 + 1e6 * (weights == 0)
    model = regressor(inclusion_probability=1, slab_width=10.0, lam=1e5)
    exact = LinearRegression().fit(X, y, weights)
    model.fit(layout(X), y, weights)
    assert_allclose(model.posterior_mean_, exact.coef_, atol=0.01)
    assert model.posterior_intercept_ == pytest.approx(exact.intercept_, abs=0.01)
    equal = regressor().fit(X, y, np.full(400, 0.3))
    assert_array_equal(equal.coef_, regressor().fit(X, y).coef_)


def test_rows_are_held_out_unless_they_are_needed():
    X, y = data(300)
    default, forced = regressor().fit(X, y), regressor(hold_out=False).fit(X, y)
    assert (default.certificate_.n, forced.certificate_.n) == (60, 150)
    assert default.certificate_.bound < forced.certificate_.bound
    assert_array_equal(
        default.inclusion_probabilities_, forced.inclusion_probabilities_
    )
    X, y = data(60, 30)
    y += X.sum(axis=1)
    model = regressor().fit(X, y)
    needy = model.certificate_
    assert certify(model, X, y, "mse")["mse"].upper >= needy.loss.maximum
    assert needy.trivial
    assert "hold_out=True" in needy.reason
    assert not regressor(hold_out=True).fit(X, y).certificate_.trivial


@pytest.mark.parametrize("hold_out", [True, False])
def test_max_features_keeps_the_most_useful(hold_out):
    X, y = data()
    model = regressor(max_features=2, hold_out=hold_out).fit(X, y + X[:, 1] + X[:, 2])
    assert np.flatnonzero(model.coef_).tolist() == [1, 2]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("hold_out", [True, False])
def test_without_an_intercept_a_constant_column_serves(layout, hold_out):
    X, y = data(400, 5)
    X[:, 4] = 2.0
    model = regressor(fit_intercept=False, hold_out=hold_out).fit(layout(X), y + 6)
    assert model.intercept_ == model.posterior_intercept_ == 0
    assert_array_equal(model.intercept_draws_, 0)
    assert_allclose(model.coef_, [1, 1, 1, 0, 3], atol=0.2)


def test_many_rare_levels_beside_a_measurement():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 1501)
    codes, x = (
        rng.choice(1500, 5000, p=shares / shares.sum()),
        rng.standard_normal(5000),
    )
    effects = rng.standard_normal(1500)
    X = sparse.hstack([x[:, None], sparse.identity(1500, format="csr")[codes]], "csr")
    y = 2 * x + effects[codes] + 0.7 * rng.standard_normal(5000)
    model = regressor(hold_out=True).fit(X[:3000], y[:3000])
    # The best predictor knows the slope and both variances.
    rows = np.setdiff1d(np.arange(3000), model.held_out_rows_)
    sums, counts = (
        np.bincount(codes[rows], w, 1500) for w in ((y - 2 * x)[rows], None)
    )
    best = 2 * x + (sums / (counts + 0.49))[codes]
    errors = [np.mean((y - p)[3000:] ** 2) for p in (model.predict(X), best)]
    assert errors[0] < 1.05 * errors[1]


def test_standard_deviation_covers_new_targets_and_grows_far_away():
    model = regressor().fit(*data())
    X, y = data(2000, seed=1)
    mean, std = model.predict(X, return_std=True)
    assert np.mean(np.abs(y - mean) < std) == pytest.approx(0.68, abs=0.05)
    assert_allclose(model.predict(sparse.csr_array(X), return_std=True), (mean, std))
    assert model.predict(100 * X, return_std=True)[1].min() > 2 * std.max()


@pytest.mark.parametrize("n_rows", [1, 500])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_standard_deviation_is_that_of_the_draws_and_the_noise(offset, n_rows):
    X, y = data()
    model = regressor().fit(X + offset, y)
    X = data(500, seed=1)[0][:n_rows] + offset
    drawn = X @ model.coef_draws_.toarray().T + model.intercept_draws_
    expected = np.hypot(drawn.std(axis=1), model.noise_std_)
    assert_allclose(model.predict(X, return_std=True)[1], expected, rtol=1e-6)


def test_target_range_only_clips_the_predictions():
    X, y = data()
    model = regressor(target_range=(-2, 1)).fit(X, y)
    assert_array_equal(
        model.predict(X), regressor(clip=3.0).fit(X, y).predict(X).clip(-2, 1)
    )
    assert model.certificate_.bound < model.certificate_.loss.maximum == 9


def test_data_free_prior_counts_every_row_and_needs_a_stated_loss():
    X, y = data(500)
    certificate = regressor(prior_fraction=0, clip=2.0).fit(X, y).certificate_
    assert (certificate.n, certificate.payments) == (500, ())
    assert certificate.bound < certificate.baseline
    assert "clip" in regressor(prior_fraction=0).fit(X, y).certificate_.reason
    scaled = make_pipeline(StandardScaler(), regressor(prior_fraction=0, clip=2.0))
    assert not scaled.fit(X, y)[-1].certificate_.valid


def test_groups_count_once():
    X, y = data(60)
    model = regressor(hold_out=False).fit(
        X.repeat(3, axis=0), y.repeat(3), groups=np.arange(60).repeat(3)
    )
    assert model.certificate_.n == 30


def test_near_copies_in_a_group_are_not_taken_for_evidence():
    world, groups = RegressionWorld(200), np.arange(150).repeat(4)
    X, y = world.sample(150, 0)
    X = X[groups] + 0.05 * np.random.default_rng(0).standard_normal((600, 200))
    model = regressor().fit(X, y[groups], groups=groups)
    assert np.mean((model.predict(world.X) - world.mean) ** 2) < 0.1
    assert model.certificate_.loss.clip == pytest.approx(1.2 * 30**0.25, rel=0.25)
    for other in (sparse.csr_array(X), (X + 100) * np.geomspace(1e-3, 1e8, 200)):
        twin = regressor().fit(other, y[groups], groups=groups)
        assert_allclose(twin.predict(other), model.predict(X), atol=1e-6)


def test_a_level_for_each_group_does_not_discount_its_rows():
    X, y = data(600, 10)
    groups = np.arange(20).repeat(30)
    y += np.random.default_rng(1).standard_normal(20)[groups]
    grouped, plain = regressor().fit(X, y, groups=groups), regressor().fit(X, y)
    assert grouped.lam_ == pytest.approx(plain.lam_, rel=0.3)


@pytest.mark.parametrize("shape", [(300, 20), (100, 80), (60, 200)])
def test_layout_units_and_constant_columns_change_nothing(shape):
    X, y = data(*shape)
    X[np.abs(X) < 0.5] = 0.0
    X[:, 5] += 1e3
    X[:, 6] = 1 - X[:, 1]
    reference = regressor().fit(X, y)
    units = np.geomspace(1e-3, 1e8, shape[1])
    padded = np.insert(X, [0, 4], 7.0, axis=1)
    for other in (sparse.csc_matrix(X), (X + 100) * units, padded):
        model = regressor().fit(other, y)
        assert_allclose(model.predict(other), reference.predict(X), atol=1e-6)
        assert model.certificate_.bound == pytest.approx(reference.certificate_.bound)
    model = regressor().fit(X, 1e5 * y + 3)
    assert_allclose((model.predict(X) - 3) / 1e5, reference.predict(X), atol=1e-6)


def test_search_over_lam_after_scaling_and_encoding_is_free():
    X, y = data(n_features=4)
    X[:, 3] = np.round(3 * X[:, 3])
    encode = make_column_transformer(
        (StandardScaler(), [0, 1, 2]), (OneHotEncoder(handle_unknown="ignore"), [3])
    )
    grid = {"sparseexponentialweightsregressor__lam": [2.0, 400.0]}
    search = GridSearchCV(
        make_pipeline(encode, regressor(hold_out=False)), grid, cv=2
    ).fit(X, y)
    alone = make_pipeline(encode, regressor(lam=400.0, hold_out=False)).fit(X, y)
    assert certificate_of(search).valid
    assert certificate_of(search) == certificate_of(alone)


def test_results_ignore_n_jobs_and_survive_a_pickle(capsys):
    X, y = data()
    model = regressor(n_jobs=2, verbose=True).fit(X, y)
    assert "chains" in capsys.readouterr().err
    saved = pickle.dumps(model)
    assert b"_learners" not in saved
    assert_array_equal(pickle.loads(saved).predict(X), regressor().fit(X, y).predict(X))


@pytest.mark.parametrize("n_sweeps", [1, 2])
def test_starved_chains_warn_and_keep_a_certificate(n_sweeps):
    with pytest.warns(ConvergenceWarning, match="n_sweeps"):
        model = regressor(n_sweeps=n_sweeps, n_chains=3).fit(*data())
    assert model.energy_trace_.shape == (3, n_sweeps)
    assert model.r_hat_ > 1.2
    assert model.certificate_.valid


def test_huge_sparse_input_is_never_densified():
    rng = np.random.default_rng(0)
    places = rng.integers(3000, size=60_000), rng.integers(20_000, size=60_000)
    X = sparse.coo_array((np.ones(60_000), places), shape=(3000, 20_000))
    x = rng.standard_normal(3000)
    X = sparse.hstack([sparse.csr_array(x[:, None]), X]).tocsr()
    regressor().fit(*data())  # compiles
    tracemalloc.start()
    model = regressor().fit(X, 2 * x + rng.standard_normal(3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 20_000 / 10
    assert model.coef_[0] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 30), (60, 80)])
def test_products_in_short_calls_change_nothing(monkeypatch, layout, shape):
    X, y = data(*shape)
    X[np.abs(X) < 0.5] = 0.0
    X[:, 6] = 1 - X[:, 1]
    reference = regressor().fit(X, y)
    for name in ("_PRODUCTS_PER_CALL", "_SPARSE_PRODUCTS_PER_CALL"):
        monkeypatch.setattr(f"skpacbayes.sparse._design.{name}", 2000)
    model = regressor().fit(layout(X), y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-6)
    assert model.r_hat_ == pytest.approx(reference.r_hat_)


def test_tall_and_very_sparse_input_gets_no_gram_matrix():
    X, y = data(1600, 800)
    X[:, 3:] *= np.abs(X[:, 3:]) > 2.5
    reference, thin = regressor().fit(X, y), sparse.csr_array(X)
    tracemalloc.start()
    model = regressor().fit(thin, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * 800**2
    assert_allclose(model.coef_, reference.coef_, atol=1e-6)
    assert model.certificate_.bound == pytest.approx(reference.certificate_.bound)


def test_supports_too_large_to_decompose_are_certified():
    X, y = data(4000, 520)
    y += X.sum(axis=1)
    model = regressor(hold_out=False).fit(X, y)
    assert np.count_nonzero(model.coef_) > 500
    assert_allclose(model.coef_, model.posterior_mean_, atol=0.03)
    assert model.certificate_.bound < model.certificate_.baseline


def test_exact_and_constant_targets_are_recovered():
    X, _ = data()
    assert_allclose(
        regressor().fit(X, 3 * X[:, 4] + 1).predict(X), 3 * X[:, 4] + 1, atol=1e-4
    )
    model = regressor().fit(X, np.full(200, 0.1))
    assert_array_equal(model.predict(X), 0.1)
    assert not model.certificate_.valid


def test_constant_features_give_a_certified_mean():
    y = data()[1]
    model = regressor(hold_out=False).fit(np.ones((200, 3)), y)
    assert_array_equal(model.coef_, 0)
    assert model.intercept_ == pytest.approx(y.mean(), abs=y.std() / np.sqrt(200))
    assert model.certificate_.bound < model.certificate_.loss.maximum


@tolerant
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from([1, 2, 3, 6, 12, 30]),
    st.sampled_from([1, 2, 5, 40]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.sampled_from([1e-8, 1.0, 1e8]),
    st.fixed_dictionaries(
        {},
        optional={
            "lam": st.sampled_from([0, 1e-12, 1.0, 1e15, np.inf]),
            "inclusion_probability": st.sampled_from([1e-300, 0.5, 1]),
            "slab_width": st.sampled_from([1e-12, 1.0, 1e12]),
            "prior_fraction": st.sampled_from([0, 0.01, 0.99]),
            "clip": st.just(1.0),
            "n_chains": st.just(1),
            "hold_out": st.booleans(),
            "fit_intercept": st.just(False),
            "max_features": st.just(1),
        },
    ),
    st.integers(0, 100),
)
def test_odd_problems_fit(n_rows, n_features, layout, unit, parameters, seed):
    rng = np.random.default_rng(seed)
    X = layout(unit * rng.poisson(0.5, (n_rows, n_features)))
    y = rng.poisson(1, n_rows) / unit
    groups = rng.integers(1 + seed % 5, size=n_rows) if seed % 3 == 1 else None
    model = regressor(n_sweeps=20, **parameters).fit(X, y, groups=groups)
    assert np.isfinite(model.predict(X, return_std=True)).all()
    assert np.all(
        (model.inclusion_probabilities_ >= 0) & (model.inclusion_probabilities_ <= 1)
    )
    assert 0 < model.certificate_.bound <= model.certificate_.loss.maximum


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lam", -1),
        ("lam", np.nan),
        ("inclusion_probability", 0),
        ("inclusion_probability", [0.5, 1]),
        ("inclusion_probability", {"age": 1}),
        ("inclusion_probability", {30: 1}),
        ("inclusion_probability", {0: 2}),
        ("max_features", 0),
        ("hold_out", 0.2),
        ("cv", 1),
        ("slab_width", np.nan),
        ("clip", -1),
        ("target_range", (1, 0)),
        ("prior_fraction", 1),
        ("n_chains", 0),
        ("n_sweeps", 2.5),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        regressor(**{name: value}).fit(*data())


@pytest.mark.parametrize("name", ["n_sweeps", "n_chains"])
def test_impossible_requests_are_refused(name):
    with pytest.raises(MemoryError, match=name):
        regressor(**{name: 10**10}).fit(*data())


def test_data_free_prior_skips_constant_columns():
    X, y = data(500, 3)
    model = regressor(prior_fraction=0, clip=2.0).fit(
        np.insert(X, [0, 3], 1, axis=1), y
    )
    assert_allclose(model.coef_, [0, 1, 1, 1, 0], atol=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_many_coefficients_that_only_stand_out_together_are_found(seed):
    X, y, coef = make_regression(
        100, 1000, n_informative=20, noise=1, coef=True, random_state=seed
    )
    assert_allclose(regressor().fit(X, y).coef_, coef, atol=1.5)
