import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import ndtr

from skpacbayes import SparseExponentialWeightsClassifier, certify

COEF = np.array([1.5, -1.0, 0.7])


def classifier(**parameters):
    return SparseExponentialWeightsClassifier(random_state=0, **parameters)


def data(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    return X, X[:, :3] @ COEF - 1 + rng.standard_normal(n_rows) > 0


@pytest.mark.parametrize("hold_out", ["auto", False])
def test_recovers_a_sparse_probit_model(hold_out):
    X, y = data(1000, 200)
    model = classifier(hold_out=hold_out).fit(X, y)
    assert model.get_support(indices=True).tolist() == [0, 1, 2]
    assert_allclose([*model.coef_[0, :3], *model.intercept_], [*COEF, -1], atol=0.25)
    assert model.intercept_draws_.mean() == pytest.approx(-1, abs=0.2)
    assert model.lam_ == pytest.approx(1000 * COEF @ COEF / 2, rel=0.4)
    new, labels = data(5000, 200, seed=1)
    chances = ndtr(new[:, :3] @ COEF - 1)
    assert np.abs(model.predict_proba(new)[:, 1] - chances).mean() < 0.03
    assert np.mean(model.predict(new) != labels) < model.certificate_.bound < 0.28
    assert certify(model, X, y, metrics=["roc_auc"])["roc_auc"].lower > 0.7


def test_separable_classes_give_a_finite_model():
    X, _ = data(200, 20)
    model = classifier().fit(X, X[:, 4] > 0)
    assert model.score(X, X[:, 4] > 0) > 0.97
    assert model.get_support(indices=True).tolist() == [4]


def test_a_larger_lam_fits_the_rows_more_closely():
    X, y = data(150, 40)
    models = [classifier(lam=lam).fit(X, y) for lam in (1.0, 30.0, 300.0)]
    errors = [model.energy_trace_.mean() for model in models]
    assert errors == sorted(errors, reverse=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_copies_in_a_group_are_not_taken_for_evidence():
    (X, y), groups = data(150, 50), np.arange(150).repeat(5)
    grouped, plain = (
        classifier(n_sweeps=300).fit(X[groups], y[groups], groups=g).get_support()
        for g in (groups, None)
    )
    assert grouped[:2].all()
    assert grouped[3:].sum() <= 1 < 5 < plain[3:].sum()


def test_weights_favour_a_rare_class():
    (X, y), (new, labels) = data(600, 10), data(3000, 10, seed=1)
    plain = classifier().fit(X, y)
    by_class = classifier(class_weight={True: 4}).fit(X, y)
    assert (
        by_class.predict(new)[labels].mean() > plain.predict(new)[labels].mean() + 0.1
    )
    assert_allclose(classifier().fit(X, y, 1 + 3 * y).coef_, by_class.coef_)
    assert_array_equal(classifier().fit(X, y, np.full(600, 0.3)).coef_, plain.coef_)


def test_three_classes_are_refused():
    with pytest.raises(ValueError, match="Only binary"):
        classifier().fit(np.eye(6), np.arange(6) % 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([1, 2, 3, 6, 12, 30]),
    st.sampled_from([1, 2, 5, 40]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.fixed_dictionaries(
        {},
        optional={
            "lam": st.sampled_from([0, 1.0, np.inf]),
            "inclusion_probability": st.sampled_from([1e-300, 1, {0: 1}]),
            "slab_width": st.sampled_from([1e-12, 1.0, 1e12]),
            "prior_fraction": st.sampled_from([0, 0.01, 0.99]),
            "hold_out": st.booleans(),
            "fit_intercept": st.just(False),
        },
    ),
    st.integers(0, 100),
)
def test_odd_problems_fit(n_rows, n_features, layout, parameters, seed):
    rng = np.random.default_rng(seed)
    X = layout(1e4 * rng.poisson(0.5, (n_rows, n_features)))
    y = rng.random(n_rows) < 0.3
    groups = rng.integers(1 + seed % 5, size=n_rows) if seed % 3 == 1 else None
    model = classifier(n_sweeps=20, **parameters).fit(X, y, groups=groups)
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(
        chances[np.arange(n_rows), np.searchsorted(model.classes_, model.predict(X))],
        chances.max(axis=1),
    )
    assert 0 < model.certificate_.bound <= 1
