import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesMLPClassifier, certificate_of
from skpacbayes.certificate import Sample
from skpacbayes.neural_network import _network_prior as priors_module
from skpacbayes.neural_network import mlp as fit
from tests.sampling import assert_fresh_or_shared_models

DIGITS = load_digits(return_X_y=True)
MOONS = make_moons(400, noise=0.15, random_state=0)
BOTH_PRIORS = pytest.mark.parametrize("prior_fraction", [0.8, 0])

EVERY_MODE = pytest.mark.parametrize(
    "parameters", [{}, {"hold_out": False}, {"prior_fraction": 0}], ids=str
)


def make(widths=16, **parameters):
    return PACBayesMLPClassifier(
        widths, **{"max_iter": 20, "random_state": 0} | parameters
    )


def spy_on(monkeypatch, name, owner=fit):
    """Record what a step of the fit returns."""
    results, function = [], getattr(owner, name)

    def spy(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(owner, name, spy)
    return results


def test_defaults_are_accurate_and_tight_on_digits():
    X, y = DIGITS
    model = PACBayesMLPClassifier(random_state=0).fit(X[::2], y[::2])
    assert 1 - model.score(X[1::2], y[1::2]) < 0.05
    assert model.certificate_.bound < 0.07
    assert model.certificate_.method == "binomial"


def test_defaults_learn_a_curve_from_few_rows():
    X, y = MOONS
    model = PACBayesMLPClassifier(random_state=0).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.9


def test_rare_levels_are_learnt_nearly_as_well_as_by_the_true_model():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 61)
    levels = rng.choice(60, (4000, 4), p=shares / shares.sum())
    X = np.eye(60)[levels].reshape(4000, -1)
    y = X @ rng.standard_normal(240) > 0
    ours, linear = (
        1 - model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for model in (make(max_iter=50), LogisticRegression(C=10))
    )
    assert ours < 1.4 * linear


@pytest.mark.parametrize(
    ("n_copies", "n_others", "expected"), [(1, 0, 0), (1, 40, 0.5), (3, 0, 1)]
)
def test_indicators_bear_dropout_where_others_repeat_them(
    n_copies, n_others, expected, monkeypatch
):
    rng = np.random.default_rng(0)
    indicators = np.tile(7.5 - 3 * (rng.random((400, 40)) < 0.1), n_copies)
    X = np.hstack([indicators, rng.integers(3, size=(400, n_others))])
    shares = spy_on(monkeypatch, "_dropout_share", priors_module)
    make(max_iter=1).fit(X, MOONS[1])
    assert shares == [pytest.approx(expected, abs=0.05)]


@pytest.mark.parametrize("widths", [32, (32, 32, 32)], ids=str)
def test_staged_draw_beats_the_gaussian_under_a_data_free_prior(widths):
    model = make(widths, prior_fraction=0, max_iter=50).fit(*DIGITS)
    assert model.certificate_.bound < min(model.gibbs_certificate_.bound - 0.02, 0.45)
    assert model.bound_curve_[-1] < model.bound_curve_[0]
    assert model.bound_curve_[-1] == pytest.approx(model.certificate_.bound, abs=0.04)


@EVERY_MODE
def test_certificate_counts_the_errors_of_predict_off_the_prior_rows(
    parameters, monkeypatch
):
    X, y = DIGITS
    splits = spy_on(monkeypatch, "split", Sample)
    model = make(max_iter=6, **parameters).fit(X, y)
    rows, certificate = splits[0].counted, model.certificate_
    assert certificate.n == model.gibbs_certificate_.n == len(y) - len(splits[0].prior)
    assert certificate.empirical_risk == np.mean(model.predict(X[rows]) != y[rows])
    assert certificate.verify()
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("lam", ["auto", 50.0])
@pytest.mark.parametrize(
    ("hold_out", "prior_fraction", "method"),
    [
        ("auto", 0.8, "binomial"),
        ("auto", 0.1, "binomial"),
        (False, 0.8, "kl"),
        ("auto", 0, "kl"),
    ],
)
def test_hold_out_alone_sets_the_kind_of_bound(hold_out, prior_fraction, method, lam):
    model = make(hold_out=hold_out, prior_fraction=prior_fraction, lam=lam).fit(*MOONS)
    assert (model.certificate_.method, model.certificate_.level) == (method, 0.05)
    assert model.certificate_.bound < 0.45


def test_holding_out_needs_prior_rows():
    with pytest.raises(ValueError, match=r"hold_out=True.*prior_fraction"):
        make(hold_out=True, prior_fraction=0).fit(*MOONS)


def test_the_grid_of_priors_is_paid_for(monkeypatch):
    X, y = MOONS
    priors = spy_on(monkeypatch, "data_free_prior")
    plain, scaled = (
        make(prior_fraction=0, lam=400.0).fit(X * unit, y) for unit in (1, 2.0**30)
    )
    price = priors[1].code_length - priors[0].code_length
    assert price > 5
    for name in ("certificate_", "gibbs_certificate_"):
        rise = getattr(scaled, name).complexity - getattr(plain, name).complexity
        assert rise == pytest.approx(price)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}], ids=str)
def test_learnt_prior_ignores_lam_and_the_rows_that_count(class_weight, monkeypatch):
    X, y = (array.copy() for array in MOONS)
    priors = spy_on(monkeypatch, "learn_prior")
    rows = make(class_weight=class_weight).fit(X, y).held_out_rows_
    X[rows], y[rows] = 1e200 * X[rows], 0
    make(class_weight=class_weight, hold_out=False, lam=5.0).fit(X, y)
    np.testing.assert_equal(*priors)


@EVERY_MODE
def test_a_search_over_lam_is_paid_for_only_where_it_trains_a_held_out_network(
    parameters,
):
    model = make(max_iter=4, **parameters)
    search = GridSearchCV(model, {"lam": ["auto", 5.0, 500.0]}, cv=2).fit(*MOONS)
    assert certificate_of(search).level == pytest.approx(
        0.05 / (1 if parameters else 3)
    )
    assert_array_equal(
        search.best_estimator_.held_out_rows_, model.fit(*MOONS).held_out_rows_
    )


@EVERY_MODE
def test_sample_weights_train_and_never_count(parameters):
    X, y = MOONS
    plain = make(**parameters).fit(X, y)
    even = make(**parameters).fit(X, y, np.full(400, 0.3))
    assert_array_equal(even.predict_proba(X), plain.predict_proba(X))

    is_wrong = np.arange(400) % 5 < 3
    noisy = y ^ is_wrong
    model = make(**parameters).fit(X, noisy, ~is_wrong)
    assert model.score(X, y) > 0.8
    rows, certificate = model.held_out_rows_, model.certificate_
    assert certificate.empirical_risk == np.mean(model.predict(X[rows]) != noisy[rows])


def test_a_held_out_network_ignores_weightless_labels_and_the_counted_weights():
    X, y = MOONS
    weights = np.arange(400) % 3.0
    model = make().fit(X, y, weights)
    other_y = y ^ (weights == 0)
    weights[model.held_out_rows_] = 1e6
    other = make().fit(X, other_y, weights)
    assert_array_equal(model.predict_proba(X), other.predict_proba(X))


@EVERY_MODE
def test_class_weights_find_a_rare_class_and_stay_out_of_the_bound(parameters):
    rng = np.random.default_rng(0)
    is_rare = rng.random(4000) < 0.05
    X = rng.standard_normal((4000, 3)) + 0.8 * is_rare[:, None]
    y = np.where(is_rare, "rare", "usual")
    plain, balanced, listed = (
        make(class_weight=weights, **parameters).fit(X, y)
        for weights in (None, "balanced", {"rare": 19})
    )
    assert plain.score(X[is_rare], y[is_rare]) < 0.35
    for model in (balanced, listed):
        assert model.score(X[is_rare], y[is_rare]) > 0.6
        rows, certificate = model.held_out_rows_, model.certificate_
        assert certificate.empirical_risk == np.mean(model.predict(X[rows]) != y[rows])
        assert certificate.bound > plain.certificate_.bound


@BOTH_PRIORS
def test_only_the_ratios_of_class_weights_matter(prior_fraction):
    plain, even = (
        make(prior_fraction=prior_fraction, class_weight=weights).fit(*MOONS)
        for weights in (None, {0: 64, 1: 64})
    )
    assert plain.certificate_ == even.certificate_


def test_log_probabilities():
    model = make().fit(*MOONS)
    assert_allclose(
        np.exp(model.predict_log_proba(MOONS[0])), model.predict_proba(MOONS[0])
    )


def test_automatic_epochs_ignore_the_sizes_of_the_groups_that_count(monkeypatch):
    rows = np.arange(40), np.arange(40, 50)
    monkeypatch.setattr("skpacbayes.certificate.sample.split_rows", lambda *_: rows)
    for n_rows in (50, 60_000):
        X, y = (np.resize(array, (n_rows, *array.shape[1:])) for array in MOONS)
        model = make(max_iter="auto").fit(
            X, y, groups=np.minimum(np.arange(n_rows), 49)
        )
        assert model.n_iter_ == 100


@BOTH_PRIORS
def test_lam_changes_predictions(prior_fraction):
    X, y = DIGITS
    cold, hot = (
        make(lam=lam, prior_fraction=prior_fraction, hold_out=False).fit(X, y)
        for lam in (1.0, 1e4)
    )
    assert (cold.lam_, hot.lam_) == (1.0, 1e4)
    assert hot.certificate_.empirical_risk < cold.certificate_.empirical_risk
    assert hot.certificate_.complexity > cold.certificate_.complexity + 5


@pytest.mark.parametrize("hold_out", [True, False])
def test_units_offsets_and_constant_columns_change_nothing(hold_out):
    X, y = MOONS
    other = np.column_stack([np.full(len(y), 0.1), X * [1e8, 1e-3] + [0, 5]])
    first, second = (make(hold_out=hold_out).fit(each, y) for each in (X, other))
    assert_allclose(first.predict_proba(X), second.predict_proba(other), atol=1e-4)
    assert first.certificate_.bound == pytest.approx(second.certificate_.bound)


@BOTH_PRIORS
def test_only_a_learnt_prior_survives_a_scaler(prior_fraction):
    model = make(prior_fraction=prior_fraction, max_iter=2)
    make_pipeline(StandardScaler(), model).fit(*MOONS)
    assert model.certificate_.valid == (prior_fraction > 0)


@BOTH_PRIORS
def test_sparse_and_dense_give_one_model(prior_fraction):
    X, y = DIGITS
    dense, other = (
        make(prior_fraction=prior_fraction, max_iter=4).fit(form, y)
        for form in (X, sparse.csc_array(X))
    )
    assert_array_equal(dense.predict(X), other.predict(sparse.csr_array(X)))
    assert dense.certificate_.bound == pytest.approx(other.certificate_.bound)


@BOTH_PRIORS
@pytest.mark.parametrize(("unit", "offset"), [(1e8, 0), (1, 1e8), ([1e-6, 1e5], 0)])
def test_odd_units_are_learnt_as_well(prior_fraction, unit, offset):
    X, y = MOONS[0] * unit + offset, MOONS[1]
    assert make(prior_fraction=prior_fraction).fit(X, y).score(X, y) > 0.8


def test_probabilities_of_a_data_free_draw_have_a_sensible_scale():
    X, y = MOONS
    model = make(prior_fraction=0).fit(X, y)
    logits = np.log(model.predict_proba(X))
    losses = [log_loss(y, 1 / (1 + np.exp(t * -np.diff(logits)))) for t in (1, 0.25, 4)]
    assert np.argmin(losses) == 0


@BOTH_PRIORS
@pytest.mark.parametrize("rate", [1e3, 1e30, 1e300])
def test_divergence_is_an_error_and_leaves_no_certificate(prior_fraction, rate):
    model = make(prior_fraction=prior_fraction).fit(*MOONS)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init"):
        model.set_params(learning_rate_init=rate).fit(*MOONS)
    assert not hasattr(model, "certificate_")


@BOTH_PRIORS
@pytest.mark.parametrize("lam", [0, 1e-300, 1e300])
def test_extreme_lam_is_no_divergence(prior_fraction, lam):
    assert make(prior_fraction=prior_fraction, lam=lam).fit(*MOONS).certificate_.valid


@pytest.mark.parametrize("prior_fraction", [0, 0.1])
def test_lam_runs_from_the_prior_to_the_fewest_errors(prior_fraction):
    model = make(prior_fraction=prior_fraction, hold_out=False, max_iter=100)
    fits = [clone(model).set_params(lam=lam).fit(*MOONS) for lam in (0, 50.0, np.inf)]
    assert all(fit.certificate_.valid and fit.certificate_.verify() for fit in fits)
    prior, middle, fewest = (fit.gibbs_certificate_ for fit in fits)
    assert fits[0].lam_ == 0
    assert fewest.empirical_risk < middle.empirical_risk < prior.empirical_risk
    assert prior.complexity < middle.complexity < fewest.complexity < np.inf
    if prior_fraction:  # a data-free prior has a price of its own
        assert prior.complexity == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_row_meets_a_fresh_network_unless_told_otherwise(n_classes):
    X, y = load_digits(n_class=n_classes, return_X_y=True)
    assert_fresh_or_shared_models(make(prior_fraction=0, lam=1.0).fit(X, y), X[0])


@BOTH_PRIORS
def test_one_class_gives_a_trivial_certificate(prior_fraction):
    X = MOONS[0]
    model = make(prior_fraction=prior_fraction).fit(X, ["a"] * len(X))
    assert model.certificate_.bound == model.gibbs_certificate_.bound == 1
    assert set(model.predict(X)) == {"a"}
    assert_array_equal(model.predict_proba(X), np.ones((len(X), 1)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    X=arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(1, 4)),
        elements=st.sampled_from([0.0, 1.0, -2.5, 1e-8, 1e8, 1e8 + 1]),
    ),
    n_classes=st.integers(1, 4),
    prior_fraction=st.sampled_from([0, 0.01, 0.8, 0.99]),
    widths=st.sampled_from([(), (1,), (3, 2)]),
    class_weight=st.sampled_from([None, "balanced", {0: 0}, {0: 1e30}]),
)
def test_any_small_table_gets_a_certificate(
    X, n_classes, prior_fraction, widths, class_weight
):
    y = np.arange(len(X)) % n_classes
    model = make(widths, prior_fraction=prior_fraction, max_iter=10)
    model.set_params(class_weight=class_weight).fit(X, y)
    assert model.certificate_.valid
    assert model.certificate_.empirical_risk <= model.certificate_.bound <= 1
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@BOTH_PRIORS
def test_groups_count_once(prior_fraction):
    model = make(prior_fraction=prior_fraction).fit(*MOONS, groups=np.arange(400) // 4)
    assert model.certificate_.n == round(100 * (1 - prior_fraction))


def test_sampled_networks_have_the_gibbs_risk_and_survive_a_pickle():
    X, y = MOONS[0], np.array(["no", "yes"])[MOONS[1]]
    model = make(prior_fraction=0).fit(X, y)
    stored = pickle.dumps(model)
    assert b"skpacbayes._" not in stored
    assert b"Scaling" not in stored
    draws = pickle.loads(stored).sample_predictions(X, 300, random_state=0)
    assert_array_equal(draws, model.sample_predictions(X, 300, random_state=0))
    risk = model.gibbs_certificate_.empirical_risk
    assert np.mean(draws != y) == pytest.approx(risk, abs=0.025)


@BOTH_PRIORS
def test_an_offset_at_the_limit_of_float64_leaves_both_bounds_true(prior_fraction):
    bits = np.random.default_rng(0).integers(2, size=(3000, 6))
    X, y = bits + 2.0**52, bits.sum(axis=1) > 3
    model = make(prior_fraction=prior_fraction).fit(X[:2000], y[:2000])
    draws = model.sample_predictions(X[2000:], 30, random_state=0)
    assert np.mean(draws != y[2000:]) < model.gibbs_certificate_.bound < 0.15
    assert 1 - model.score(X[2000:], y[2000:]) < model.certificate_.bound


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (10, 0)),
        ("hidden_layer_sizes", "wide"),
        ("hidden_layer_sizes", 2.5),
        ("prior_fraction", 1),
        ("lam", -1),
        ("hold_out", 0.2),
        ("max_iter", 0),
        ("batch_size", 0.5),
        ("class_weight", "even"),
        ("class_weight", {7: 2}),
        ("learning_rate_init", np.nan),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        PACBayesMLPClassifier(**{name: value}).fit(*MOONS)


def test_a_huge_network_is_refused():
    with pytest.raises(MemoryError, match="hidden_layer_sizes"):
        make((10**6, 10**6)).fit(*MOONS)


def test_verbose_shows_each_phase(capsys):
    make(verbose=True, hold_out=False).fit(*MOONS)
    shown = capsys.readouterr().err
    assert all(phase in shown for phase in ("prior", "posterior", "draw"))
