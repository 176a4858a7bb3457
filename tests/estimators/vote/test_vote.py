import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skpacbayes import PACBayesMajorityVote, bounds
from skpacbayes.vote._bagging import Trainer
from tests.twins import recomputed
from tests.worlds import ClassificationWorld, allowed_violations, is_false

WORLD = ClassificationWorld(signal=8.0)
NOISE = ClassificationWorld(signal=0.0)
X, y = WORLD.sample(300, 0)
OUT_OF_BAG = ["first_order", "tandem", "c_bound"]
every_bound = pytest.mark.parametrize("bound", ["direct", *OUT_OF_BAG])


def vote(estimator=None, **parameters):
    """Return a vote without families, which have their own tests."""
    if estimator is None and "estimators" not in parameters:
        estimator = "forest"
    return PACBayesMajorityVote(
        estimator, **{"n_estimators": 10, "random_state": 0, **parameters}
    )


class Column(ClassifierMixin, BaseEstimator):
    """Predicts the sign of one column, and remembers its rows."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def numbered(X):
    """Add a column that tells the rows apart. No voter reads it."""
    return np.column_stack([X, np.arange(len(X))])


def unseen(voters, n_rows):
    seen = np.concatenate([voter.seen_[:, -1] for voter in voters])
    return np.setdiff1d(np.arange(n_rows), seen)


def few_good_voters(n_rows, seed):
    """Five of 60 columns are right 80% of the time, and the others are coins."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    right = rng.random((n_rows, 60)) < np.where(np.arange(60) < 5, 0.8, 0.5)
    return np.where(right, y[:, None], 1 - y[:, None]), y


def test_the_direct_bound_counts_the_votes_errors_on_unseen_rows(monkeypatch):
    monkeypatch.setattr("skpacbayes.vote._bagging._ROWS_PER_COPY", 20)
    model = vote(estimators=[Column(), Column()]).fit(numbered(X), y)
    rows = unseen(model.estimators_, 300)
    k = np.sum(model.predict(numbered(X)[rows]) != y[rows])
    assert model.certificate_.n == len(rows) == 75
    assert_allclose(model.certificate_.bound, beta.isf(0.05 / 4, k + 1, 75 - k))


@pytest.mark.parametrize("lam", ["auto", 500.0])
def test_weights_move_to_a_few_good_voters_among_many_poor_ones(lam):
    voters = [Column(j) for j in range(60)]
    X, y = few_good_voters(2000, 0)
    moved, equal = (vote(estimators=voters, lam=lam).fit(X, y) for lam in (lam, 0))
    assert_allclose(equal.weights_, 1 / 60)
    assert moved.weights_[:5].sum() > 0.7
    error = 1 - moved.score(*few_good_voters(20_000, 1))
    assert error < moved.certificate_.bound < 0.7 * equal.certificate_.bound


@pytest.mark.slow
def test_a_few_good_voters_are_found_among_a_thousand():
    X, y = few_good_voters(600, 0)
    coins = np.random.default_rng(1).integers(2, size=(600, 940))
    model = vote(estimators=[Column(j) for j in range(1000)])
    assert model.fit(np.hstack([X, coins]).astype(np.int8), y).weights_[:5].sum() > 0.6


@pytest.mark.parametrize("world", [WORLD, NOISE])
def test_thin_evidence_leaves_the_weights_near_equal(world):
    weights = vote(n_estimators=100).fit(*world.sample(400, 0)).weights_
    assert 1 / (weights @ weights) > 70


def test_a_voter_that_memorises_its_rows_wins_no_weight_by_it():
    X, y = few_good_voters(1000, 0)
    voters = [ExtraTreeClassifier(), GaussianNB(), ExtraTreeClassifier()]
    assert vote(estimators=voters).fit(X, y).weights_[1] > 0.6


def test_hold_out_and_bound_follow_each_other():
    model = PACBayesMajorityVote(n_estimators=10, hold_out=False, random_state=0)
    assert model.fit(X, y).certificate_.method == "tandem"
    assert model.held_out_rows_.size == 300
    assert model.set_params(hold_out=True).fit(X, y).held_out_rows_.size == 75


def test_a_voter_that_takes_weights_gets_those_of_its_own_rows():
    class Weighted(Column):
        def fit(self, X, y, sample_weight=None):
            self.given_ = sample_weight
            return super().fit(X, y)

    weights = np.arange(1.0, 301)
    (voter,) = vote(estimators=[Weighted()]).fit(numbered(X), y, weights).estimators_
    own = weights[voter.seen_[:, -1].astype(int)]
    assert own.size == 225
    assert_allclose(voter.given_, own / own.mean())


@every_bound
def test_lam_changes_the_weights_and_not_the_voters(bound):
    cold, hot = (vote(bound=bound, lam=lam).fit(X, y) for lam in (0, 1e4))
    assert (cold.lam_, hot.lam_) == (0, 1e4)
    assert np.any(cold.predict(WORLD.X) != hot.predict(WORLD.X))
    for first, second in zip(cold.estimators_, hot.estimators_, strict=True):
        assert_array_equal(first.nodes_, second.nodes_)


@every_bound
def test_the_ends_of_lam_give_equal_weights_and_the_fewest_errors(bound):
    X, y = few_good_voters(1000, 0)
    X[:, 0] = y
    voters = [Column(j) for j in (9, 10, 0, 11, 12, 13)]
    flat, sharp = (
        vote(estimators=voters, bound=bound, lam=lam).fit(X, y) for lam in (0, np.inf)
    )
    assert_allclose(flat.weights_, 1 / 6)
    assert flat.gibbs_certificate_.complexity == pytest.approx(0, abs=1e-12)
    assert sharp.weights_.argmax() == 2
    assert_array_equal(sharp.predict(X), y)
    assert sharp.certificate_.bound < 0.2 < flat.certificate_.bound


@every_bound
def test_predictions_are_the_weighted_vote_of_the_estimators(bound):
    model = vote(bound=bound, lam=200.0).fit(X, np.array(["no", "yes"])[y])
    model = pickle.loads(pickle.dumps(model))
    new = np.tile(WORLD.X, (2, 1))  # more than one block
    votes = np.array([voter.predict(new) for voter in model.estimators_])
    shares = model.predict_proba(new)
    assert_allclose(shares[:, 1], model.weights_ @ (votes == "yes"), atol=1e-12)
    assert_array_equal(model.predict(new), model.classes_[shares.argmax(axis=1)])


@pytest.mark.parametrize("label", [None, 0, 1])
def test_the_first_order_terms_come_from_rows_outside_each_bag(label):
    model = vote(estimators=[Column(0), Column(1)], bound="first_order", lam=5.0)
    model.fit(numbered(X), y)
    risks, sizes = [], []
    for voter in model.estimators_:
        rows = unseen([voter], 300)
        rows = rows if label is None else rows[y[rows] == label]
        risks.append(np.mean(voter.predict(numbered(X)[rows]) != y[rows]))
        sizes.append(len(rows))
    found = model.certificate_ if label is None else model.class_certificates_[label]
    assert_allclose(found.empirical_risk, model.weights_ @ risks)
    assert (found.n, found.level) == (min(sizes), 0.05 if label is None else 0.025)
    if label is None:
        assert_allclose(model.weights_, bounds.gibbs_posterior(risks, [0.5, 0.5], 5.0))


@pytest.mark.parametrize("bound", OUT_OF_BAG)
def test_only_the_chosen_bound_is_reported(bound):
    assert vote(bound=bound).fit(X, y).certificate_.method == bound


def test_bags_ignore_the_labels():
    rare = np.arange(300) == 0
    first, second = (
        vote(Column(), bound="tandem").fit(numbered(X), labels).estimators_
        for labels in (y, rare.astype(int))
    )
    assert any(isinstance(voter, DummyClassifier) for voter in second)
    for one, other in zip(first, second, strict=True):
        assert isinstance(other, Column) == (0 in one.seen_[:, -1])


def test_weak_voters_on_many_classes_get_no_false_second_order_bound():
    world = ClassificationWorld(n_classes=12, signal=30.0)
    model = vote(DecisionTreeClassifier(max_depth=1), bound="tandem")
    assert not is_false(model.fit(*world.sample(2000, 0)).certificate_, model, world)
    with pytest.raises(ValueError, match="Only binary"):
        model.set_params(bound="c_bound").fit(*world.sample(100, 0))


@every_bound
def test_groups_keep_repeated_subjects_out_of_the_count(bound):
    X, y = (np.repeat(part, 20, axis=0) for part in NOISE.sample(100, 0))
    X += np.random.default_rng(0).normal(0, 1e-6, X.shape)  # exact copies would show
    model = vote(bound=bound)
    assert is_false(model.fit(X, y).certificate_, model, NOISE)
    model.fit(X, y, groups=np.arange(2000) // 20)
    assert not is_false(model.certificate_, model, NOISE)
    assert model.certificate_.n <= 50


@every_bound
def test_scalers_and_one_hot_columns_change_nothing(bound):
    levels = np.arange(300) % 3
    levels[::40] = np.arange(8) + 3  # levels that most folds and bags never see
    distinct = X + np.random.default_rng(0).normal(0, 1e-3, X.shape)  # in any units
    table = np.column_stack([distinct * 1e-9 + 1, levels])
    columns = make_column_transformer(
        (StandardScaler(), slice(5)), (OneHotEncoder(), [5])
    )
    pipeline = make_pipeline(columns, vote(bound=bound)).fit(table, y)
    plain = np.column_stack([table[:, :5], levels[:, None] == np.arange(-2, 20)])
    model = vote(bound=bound).fit(sparse.csr_array(plain), y)
    assert pipeline[-1].certificate_ == model.certificate_
    assert model.certificate_.valid
    assert_array_equal(pipeline.predict_proba(table), model.predict_proba(plain))


def test_other_voters_promise_no_invariance():
    pipeline = make_pipeline(StandardScaler(), vote(GaussianNB(), n_estimators=2))
    assert not pipeline.fit(X, y)[-1].certificate_.valid


@pytest.mark.parametrize("estimator", [None, ExtraTreeClassifier()])
@pytest.mark.parametrize("bound", ["direct", "tandem"])
def test_results_do_not_depend_on_n_jobs(estimator, bound):
    with parallel_config(backend="threading"):
        one, two = (vote(estimator, bound=bound, n_jobs=k).fit(X, y) for k in (1, 2))
    assert one.certificate_ == two.certificate_
    assert_array_equal(one.predict_proba(WORLD.X), two.predict_proba(WORLD.X))


def test_the_picked_fold_is_completed_without_its_own_rows():
    model = vote(Column(), n_estimators=40).fit(numbered(X), y)
    assert len({voter.seen_.tobytes() for voter in model.estimators_}) == 40
    assert len(unseen(model.estimators_, 300)) == model.certificate_.n == 75
    assert model.certificate_.payments == (("folds", 4),)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("bound", ["direct", "tandem"])
@pytest.mark.parametrize(
    "labels", [[1], [1, 2], [-1] * 9 + [1], ["z"] * 4, ["a"] + ["b", "c"] * 6]
)
def test_tiny_samples_and_classes_missing_from_bags(estimator, bound, labels):
    model = vote(estimator, n_estimators=4, bound=bound).fit(X[: len(labels)], labels)
    assert model.certificate_.valid
    assert list(model.class_certificates_) == sorted(set(labels))
    shares = model.predict_proba(X)
    for column, label in enumerate(model.classes_):
        votes = [voter.predict(X) == label for voter in model.estimators_]
        assert_allclose(shares[:, column], model.weights_ @ votes, atol=1e-12)


@pytest.mark.parametrize("bound", ["direct", "tandem"])
def test_a_voter_that_works_in_place_disturbs_nobody(bound):
    features = X + 5
    careful, careless = (
        vote(make_pipeline(StandardScaler(copy=copy), GaussianNB()), bound=bound)
        for copy in (True, False)
    )
    assert careless.fit(features, y).certificate_ == careful.fit(X + 5, y).certificate_
    assert_array_equal(careless.predict(features), careful.predict(X + 5))
    assert_array_equal(features, X + 5)


def test_named_pipelines_get_their_frame():
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    columns = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder="passthrough"
    )
    voters = [
        ("bayes", make_pipeline(columns, GaussianNB())),
        make_pipeline(columns, LogisticRegression()),
    ]
    model = vote(estimators=voters).fit(table, y)
    assert 1 - model.score(table, y) < model.certificate_.bound < 0.4


@pytest.mark.parametrize("bound", ["direct", "first_order"])
@pytest.mark.parametrize(
    ("voter", "features", "cause"),
    [
        (FrozenEstimator(DecisionTreeClassifier().fit(X, y)), X, "stays fitted"),
        (DummyClassifier(strategy="uniform"), X, "on its own"),
        (SVC(kernel="precomputed"), X @ X.T, "pairwise"),
    ],
)
def test_unsound_voters_are_withheld(bound, voter, features, cause):
    model = vote(voter, n_estimators=3, bound=bound).fit(features, y)
    assert cause in model.certificate_.reason
    assert not any(
        c.valid for c in [model.certificate_, *model.class_certificates_.values()]
    )
    assert model.predict(features).shape == y.shape


def test_a_failing_voter_raises_its_own_error_and_leaves_nothing():
    model = vote(estimators=[GaussianNB(), MultinomialNB()]).fit(np.abs(X), y)
    with pytest.raises(ValueError, match="Negative values"):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"bound": "best"},
        {"hold_out": True, "bound": "tandem"},
        {"hold_out": False, "bound": "direct"},
        {"lam": -1},
        {"max_samples": 0},
        {"cv": 1},
        {"estimators": []},
        {"estimators": [GaussianNB(), "drop"]},
        {"estimator": LinearRegression()},
        {"estimators": [GaussianNB()], "estimator": GaussianNB()},
    ],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        vote(**parameters).fit(X, y)


def test_too_many_voters_are_refused_at_once():
    with pytest.raises(MemoryError, match="n_estimators"):
        vote(n_estimators=10**5, bound="tandem").fit(X, y)


def count_violations(model, world, n_rows, n_runs, breakage):
    n_false = n_false_broken = 0
    for seed in range(n_runs):
        model.set_params(random_state=seed).fit(*world.sample(n_rows, seed))
        risk = world.risk(model.predict(world.X))
        n_false += risk > model.certificate_.bound
        n_false_broken += risk > breakage(model.certificate_).bound
    return n_false, n_false_broken


@pytest.mark.slow
def test_coverage_needs_the_payment_for_the_folds():
    n_false, n_broken = count_violations(
        vote(Column(), n_estimators=12, delta=0.2),
        NOISE,
        400,
        400,
        partial(recomputed, payments=()),
    )
    assert n_false <= allowed_violations(400, 0.2) < n_broken


@pytest.mark.slow
@pytest.mark.parametrize("bound", OUT_OF_BAG)
def test_out_of_bag_coverage_needs_rows_that_the_voters_never_saw(bound, monkeypatch):
    model = vote(bound=bound, delta=0.2)
    world, fit = ClassificationWorld(size=20_000), Trainer.fit

    def forget_bags(trainer, recipe, rows, voted, *rest):
        voters = fit(trainer, recipe, rows, voted, *rest)[0]
        return voters, np.array([voter.predict(trainer.X[voted]) for voter in voters])

    n_false, _ = count_violations(model, world, 2000, 40, recomputed)
    monkeypatch.setattr(Trainer, "fit", forget_bags)
    model.set_params(max_samples=0.99)
    n_broken, _ = count_violations(model, world, 2000, 40, recomputed)
    assert n_false <= allowed_violations(40, 0.2) < n_broken
