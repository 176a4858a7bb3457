"""The default vote: what it learns from, what it pays, and its drop-in features."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import beta
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import PACBayesMajorityVote, certificate_of
from skpacbayes.vote import _folds, majority_vote
from tests.worlds import ClassificationWorld, allowed_violations, is_false

FAMILIES = ("forest", "extra_trees", "boosting", "linear", "kernel")
WORLD = ClassificationWorld(signal=8.0)
NOISE = ClassificationWorld(signal=0.0)
X, y = WORLD.sample(300, 0)
AWKWARD = [0.0, 1.0, np.nextafter(1, 2), -1.7e308, 1.7e308, 5e-324, 1e8, np.nan]


def vote(*estimator, **parameters):
    return PACBayesMajorityVote(
        *estimator, **{"n_estimators": 20, "random_state": 0, **parameters}
    )


MODES = [
    vote(families=FAMILIES, lam=5.0),
    vote(n_estimators="auto"),
    vote("forest"),
    vote(DecisionTreeClassifier(max_depth=2), n_estimators=6),
    vote(estimators=[LogisticRegression(), KNeighborsClassifier()]),
]


@pytest.fixture
def first_fold(monkeypatch):
    monkeypatch.setattr(_folds, "easiest", lambda folds, _: folds[0])


def test_the_bound_counts_the_errors_of_predict_at_its_folds_share():
    model = vote(class_weight={0: 3}).fit(X, y, np.arange(300) % 3)
    rows = model.held_out_rows_
    k = np.sum(model.predict(X[rows]) != y[rows])
    assert_allclose(model.certificate_.bound, beta.isf(0.05 / 4, k + 1, 75 - k))
    assert_allclose(model.gibbs_certificate_.level, 0.05 / 4)
    votes = [voter.predict_proba(X[rows]) @ [-3, 1] > 0 for voter in model.estimators_]
    risk = model.weights_ @ np.mean(votes != y[rows], axis=1)
    assert_allclose(model.gibbs_certificate_.empirical_risk, risk)


@pytest.mark.parametrize("model", MODES)
@pytest.mark.parametrize(
    ("layout", "n_idle", "grouped"),
    [(np.asarray, 0, False), (np.asarray, 200, True), (sparse.csr_array, 200, False)],
)
@pytest.mark.usefixtures("first_fold")
def test_given_the_fold_the_vote_ignores_its_rows(model, layout, n_idle, grouped):
    rng = np.random.default_rng(0)
    table = np.column_stack([X, rng.random((300, n_idle)) < 0.01])
    groups, weights = np.arange(300) // (3 if grouped else 1), rng.random(300)
    new, model = layout(table.copy()), clone(model).set_params(class_weight="balanced")
    first = clone(model).fit(layout(table), y, weights, groups=groups)
    counts = np.isin(groups, groups[first.held_out_rows_])
    table[counts] = rng.normal(50, 99, table[counts].shape)
    weights[counts] = 1e3
    model.fit(layout(table), np.where(counts, 1, y), weights, groups=groups)
    assert_array_equal(first.weights_, model.weights_)
    assert_array_equal(first.predict_proba(new), model.predict_proba(new))


def test_the_guess_finds_the_easiest_fold(monkeypatch):
    def total():
        fits = (vote(random_state=k).fit(*WORLD.sample(200, k)) for k in range(12))
        return sum(model.certificate_.bound for model in fits)

    guessed = total()
    monkeypatch.setattr(_folds, "easiest", lambda folds, _: folds[0])
    assert guessed < 0.95 * total()


@pytest.mark.parametrize(
    "model",
    [*MODES[1:], vote(hold_out=False), *(vote(families=[name]) for name in FAMILIES)],
)
def test_sample_weight_trains_and_only_its_ratios_matter(model):
    X, y = WORLD.sample(800, 0)
    model, is_spoilt = clone(model), np.arange(800) % 3 > 0
    plain = model.fit(X, y).predict_proba(WORLD.X)
    assert_array_equal(model.fit(X, y, np.full(800, 7)).predict_proba(WORLD.X), plain)
    for light in 0, 0.02:
        model.fit(X, y ^ is_spoilt, np.where(is_spoilt, light, 1))
        assert WORLD.risk(model.predict(WORLD.X)) < 0.3
        assert model.certificate_.bound > 0.5  # every row counts once


def test_scalers_sparsity_and_one_hot_columns_change_nothing():
    levels = np.arange(300) % 3
    levels[::40] = np.arange(8) + 3  # levels that some folds never see
    table = np.column_stack([X.round(2) * 1e-4 + 1, levels])
    table[::7, 0] = np.nan
    columns = make_column_transformer(
        (StandardScaler(), slice(5)), (OneHotEncoder(), [5])
    )
    pipeline = make_pipeline(columns, vote(lam=5.0)).fit(table, y)
    plain = np.column_stack([table[:, :5], levels[:, None] == np.arange(-2, 20)])
    model = vote(lam=5.0).fit(sparse.csr_array(plain), y)
    assert model.families_ == ("forest", "boosting", "linear", "kernel")
    assert certificate_of(pipeline) == model.certificate_
    assert model.certificate_.valid
    for rows in plain, sparse.csr_array(plain):
        assert_allclose(pipeline.predict_proba(table), model.predict_proba(rows), 1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_alone_despite_sentinels_and_skew(family):
    world = ClassificationWorld(n_classes=3, signal=12.0)

    def spoil(X):
        return np.where(X[:, [4]] * [1, 0, 0, 0, 0] > 1.6, -9999, np.exp(3 * X))

    X, y = world.sample(1200, 0)
    model = vote(families=[family], n_estimators=40).fit(spoil(X), y)
    assert model.families_ == (family,)
    least = world.risk(world.probabilities.argmax(axis=1))
    assert world.risk(model.predict(spoil(world.X))) < least + 0.11
    importances = model.feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:2].min() > 2 * importances[2:].max()


def test_weight_goes_to_the_family_that_suits_the_problem():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 12))
    for labels, expected in (X.sum(axis=1) > 0, 1), (X[:, :2].max(axis=1) > 0.4, 0):
        model = vote().fit(X, labels)
        is_smooth = np.isin(model.families_, ["linear", "kernel"])
        assert model.weights_ @ is_smooth == pytest.approx(expected, abs=1 / 3)


def test_lam_is_the_temperature_of_the_weights_and_a_search_pays_for_it():
    flat, sharp = (vote(lam=lam).fit(X, y) for lam in (0, np.inf))
    assert_allclose(flat.weights_, [0.25] * 4)
    assert sharp.weights_.max() > 0.5
    assert np.any(flat.predict(WORLD.X) != sharp.predict(WORLD.X))
    for estimator, hold_out, n_paid in (
        (None, True, 3),
        ("forest", True, 3),
        (None, False, 1),
    ):
        model = vote(estimator, n_estimators=4, hold_out=hold_out)
        search = GridSearchCV(model, {"lam": [0, 1, 2]}, cv=2).fit(X, y)
        alone = model.set_params(**search.best_params_).fit(X, y).certificate_
        assert_allclose(certificate_of(search).level, alone.level / n_paid)


def test_probabilities_are_near_the_true_ones_and_survive_a_pickle():
    world = ClassificationWorld(n_classes=3, signal=4.0)
    model = pickle.loads(pickle.dumps(vote().fit(*world.sample(2000, 0))))
    found, truth = model.predict_log_proba(world.X), world.probabilities
    assert np.mean(np.sum(truth * (np.log(truth) - found), axis=1)) < 0.02
    assert_array_equal(model.predict(world.X), found.argmax(axis=1))


def test_copies_within_a_group_do_not_flatter_the_voters():
    X, y = (np.repeat(part, 8, axis=0) for part in NOISE.sample(80, 0))
    X += np.random.default_rng(0).normal(0, 1e-6, X.shape)
    new, new_y = NOISE.sample(2000, 1)
    model = vote().fit(X, y)
    assert is_false(model.certificate_, model, NOISE)
    assert log_loss(new_y, model.predict_proba(new)) > 1
    model.fit(X, y, groups=np.arange(640) // 8)
    assert not is_false(model.certificate_, model, NOISE)
    assert log_loss(new_y, model.predict_proba(new)) < 0.8


def test_a_table_too_wide_for_the_kernel_gets_a_forest():
    wide = np.random.default_rng(0).random((200, 1500))
    assert vote(families=["kernel"]).fit(wide, y[:200]).families_ == ("forest",)


def test_results_do_not_depend_on_n_jobs():
    one, two = (vote(lam=0, n_jobs=k).fit(X, y) for k in (1, 2))
    assert_array_equal(one.predict_proba(WORLD.X), two.predict_proba(WORLD.X))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the finiteness check overflows
@settings(max_examples=40)
@given(
    arrays(float, (14, 2), elements=st.sampled_from(AWKWARD)),
    arrays(int, 14, elements=st.integers(0, 3), fill=st.nothing()),
    st.integers(2, 14),
    st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_awkward_tables_give_probabilities(X, y, n_rows, layout):
    model = vote(n_estimators=3, lam=0).fit(layout(X[:n_rows]), y[:n_rows])
    assert_allclose(model.predict_proba(layout(X)).sum(axis=1), 1)
    assert np.isfinite(model.feature_importances_).all()


@pytest.mark.parametrize(
    "model",
    [
        vote(),
        vote("forest"),
        vote(bound="tandem"),
        vote(estimators=[GaussianNB(), LogisticRegression()]),
    ],
)
def test_class_weight_finds_a_rare_class(model):
    world = ClassificationWorld(signal=1.2, rarity=3.5)
    (X, y), (new, new_y) = world.sample(2000, 0), world.sample(4000, 1)
    plain = recall_score(new_y, clone(model).fit(X, y).predict(new))
    model = clone(model).set_params(class_weight="balanced").fit(X, y)
    assert plain < 0.15
    assert recall_score(new_y, model.predict(new)) > 0.55
    assert not is_false(model.certificate_, model, world)


def test_balanced_weights_do_not_hand_every_row_to_a_class_of_one():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    y = np.append(2, X[1:, 0] + X[1:, 1] / 2 > 0)
    model = vote(class_weight="balanced").fit(X[:, :1], y)
    assert model.certificate_.bound < 0.4


def test_tree_parameters_reach_the_forests_and_the_boosted_trees():
    model = vote(families=FAMILIES, max_depth=1, min_samples_leaf=20, lam=0).fit(X, y)
    first, second, boosted = model.estimators_[:3]
    trees = first.estimators_ + second.estimators_
    assert len(trees) == 20
    assert {(len(tree.nodes_), tree.min_samples_leaf) for tree in trees} == {(3, 20)}
    assert np.diff(boosted.starts).max() == 3
    assert len(vote("forest", max_depth=1).fit(X, y).estimators_[0].nodes_) == 3


def test_named_voters_have_nested_parameters():
    voters = [("tree", DecisionTreeClassifier()), ("bayes", GaussianNB())]
    model = vote(estimators=voters)
    assert model.get_params()["tree__max_depth"] is None
    search = GridSearchCV(model, {"tree__max_depth": [1, 2]}, cv=2).fit(X, y)
    assert search.best_estimator_.estimators_[0].get_depth() <= 2
    assert 2 in dict(certificate_of(search).payments).values()
    assert not hasattr(clone(model).set_params(lam=0).fit(X, y), "feature_importances_")
    model.set_params(bayes=DecisionTreeClassifier(), bayes__max_depth=1)
    assert model.fit(X, y).estimators_[1].get_depth() == 1
    assert isinstance(voters[1][1], GaussianNB)
    assert model.feature_importances_.argmax() == 0


@pytest.mark.parametrize(
    "parameters",
    [
        {"families": []},
        {"families": "boosting"},
        {"families": ["linear"], "bound": "tandem"},
        {"estimator": "trees"},
        {"class_weight": "even"},
        {"max_features": 0},
        {"min_samples_split": 1},
        {"max_depth": 2, "estimator": GaussianNB()},
        {"estimators": [("a", GaussianNB()), ("a", GaussianNB())]},
    ],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        vote(**parameters).fit(X, y)


@pytest.mark.slow
def test_coverage_needs_voters_that_never_saw_the_fold(monkeypatch):
    def count(n_runs):
        n_false = 0
        for seed in range(n_runs):
            model = vote(n_estimators=5, lam=0, delta=0.2, random_state=seed)
            model.fit(*NOISE.sample(200, seed))
            n_false += is_false(model.certificate_, model, NOISE)
        return n_false

    assert count(200) <= allowed_violations(200, 0.2)
    table = majority_vote.Table
    monkeypatch.setattr(
        majority_vote, "Table", lambda one, _: table(one, np.arange(200))
    )
    assert count(40) > allowed_violations(40, 0.2)


@pytest.mark.parametrize(("size", "expected"), [("auto", 128), (32, 32)])
def test_only_an_automatic_forest_grows_when_it_earns_weight(size, expected):
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = vote(families=["forest", "linear"], n_estimators=size)
    assert (
        len(model.fit(X, X[:, 0] * X[:, 1] > 0).estimators_[0].estimators_) == expected
    )
