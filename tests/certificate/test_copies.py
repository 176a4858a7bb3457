"""Copied rows must not flatter a bound, and repeats by chance must cost nothing.

Targets are noise, so the true risks are known. Each twin nudges the copies apart, which
hides them from the check and shows the bound that they would have given.
"""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skpacbayes
from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
)
from tests.catalogue import ESTIMATORS, make_data, name_of
from tests.scripted import ScriptedClassifier, on_all_rows

TREE = DecisionTreeClassifier(random_state=0)
WRAPPED = CertifiedClassifier(TREE, delta=0.005, random_state=0)
RNG = np.random.default_rng(5)
X, Y = RNG.standard_normal((400, 6)), RNG.integers(2, size=400)
COPYINGS = {
    "stacked three times": np.tile(np.arange(400), 3),
    "joined to many": np.repeat(np.arange(400), RNG.integers(1, 7, 400)),
    "resampled": RNG.integers(400, size=1000),
    "half imported twice": np.r_[:400, :200],
}
OVERSAMPLED = np.r_[:375, RNG.integers(375, 400, 375)]
IS_RARE = OVERSAMPLED >= 375


def nudged(X):
    return X + 1e-9 * np.random.default_rng(0).standard_normal(X.shape)


def certify(model, X, y, **options):
    return clone(model).fit(X, y, **options).certificate_


@pytest.mark.parametrize("n_features", [2, 6])
@pytest.mark.parametrize("copying", COPYINGS)
def test_a_classifier_is_not_scored_on_its_memory(copying, n_features):
    rows = COPYINGS[copying]
    features = X[rows, :n_features]
    certificate = certify(WRAPPED, features, Y[rows])
    assert certificate.valid
    assert certificate.verify()
    assert certificate.bound > 0.5 > certify(WRAPPED, nudged(features), Y[rows]).bound
    assert certificate.copied_share == pytest.approx(1 - len(set(rows)) / len(rows))


@pytest.mark.parametrize("copying", COPYINGS)
def test_a_regressor_is_not_scored_on_its_memory(copying):
    rows, y = COPYINGS[copying], np.random.default_rng(1).choice([-1.0, 1.0], 400)
    tree = DecisionTreeRegressor(random_state=0)
    model = CertifiedRegressor(tree, target_range=(-1, 1), random_state=0)
    honest, twin = (certify(model, Z, y[rows]) for Z in (X[rows], nudged(X[rows])))
    assert honest.bound > 2 > twin.bound


@pytest.mark.parametrize("bound", ["first_order", "tandem", "c_bound"])
def test_a_copy_in_the_bag_is_not_out_of_bag(bound):
    rows = np.tile(np.arange(400), 10)
    vote = PACBayesMajorityVote(n_estimators=8, bound=bound, random_state=0)
    honest, twin = (clone(vote).fit(Z, Y[rows]) for Z in (X[rows], nudged(X[rows])))
    assert honest.certificate_.bound > 0.5 > twin.certificate_.bound
    assert honest.gibbs_certificate_.bound > 0.5 > twin.gibbs_certificate_.bound


@pytest.mark.parametrize(
    "features", [X, X[:, :2], X[:, :1], X[:, :2].round(2)], ids=["6", "2", "1", "round"]
)
def test_an_oversampled_class_keeps_an_honest_bound(features):
    """A new row of the rare class is noise, so it is nearly always missed."""
    model = CertifiedClassifier(KNeighborsClassifier(1), random_state=0)
    honest, twin = (
        clone(model).fit(Z, IS_RARE)
        for Z in (features[OVERSAMPLED], nudged(features[OVERSAMPLED]))
    )
    assert honest.class_certificates_[True].bound > 0.9
    assert twin.class_certificates_[True].bound < 0.1
    assert "class_weight" in honest.class_certificates_[True].reason


def test_oversampled_texts():
    words = np.random.default_rng(0).integers(10, 500, (400, 8))
    texts = [" ".join(map(str, words[row])) for row in OVERSAMPLED]
    model = CertifiedClassifier(make_pipeline(CountVectorizer(), TREE), random_state=0)
    assert model.fit(texts, IS_RARE).class_certificates_[True].bound > 0.9


@pytest.mark.parametrize(
    "held",
    [np.float32, sparse.csr_matrix, np.ndarray.tolist, pd.DataFrame],
    ids=name_of,
)
def test_the_container_does_not_hide_copies(held):
    rows = COPYINGS["joined to many"]
    assert certify(WRAPPED, held(X[rows]), Y[rows]).bound > 0.5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("key", [None, int, "order {}".format])
def test_copies_in_a_frame_with_text_gaps_and_a_key_of_their_own(frame, key):
    rows = COPYINGS["joined to many"]
    columns = {name: X[rows, j] for j, name in enumerate("abc")}
    columns["gaps"] = np.where(X[rows, 3] > 0, np.nan, X[rows, 3])
    columns["site"] = np.where(X[rows, 4] > 0, "north", "south")
    if key:
        columns["key"] = [key(k) for k in range(len(rows))]
    encoder = OneHotEncoder(sparse_output=False)  # scikit-learn 1.6 needs it for polars
    used = make_column_transformer(("passthrough", [0, 1, 2]), (encoder, [4]))
    model = CertifiedClassifier(make_pipeline(used, TREE), random_state=0)
    assert certify(model, frame(columns), Y[rows]).bound > 0.5


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_every_estimator_counts_a_copied_row_once_and_says_so(estimator):
    features, y = make_data(estimator, 300)
    model = clone(estimator).fit(np.tile(features, (4, 1)), np.tile(y, 4))
    for name in {"certificate_", "gibbs_certificate_"} & vars(model).keys():
        assert getattr(model, name).n <= 300
        assert "75% of the rows are copies" in str(getattr(model, name))


def test_groups_cure_copies():
    rows = COPYINGS["joined to many"]
    certificate = certify(WRAPPED, X[rows], Y[rows], groups=rows)
    assert (certificate.copied_share, certificate.n) == (0, 80)
    assert certificate.bound > 0.5


def test_copies_across_groups_are_still_copies():
    rows = COPYINGS["stacked three times"]
    assert certify(WRAPPED, X[rows], Y[rows], groups=np.arange(1200) // 2).bound > 0.5


def one_hot(rng, n):
    return np.hstack([np.eye(k)[rng.integers(k, size=n)] for k in (3, 12, 5)])


def jointly_zero(rng, n):
    return rng.exponential(size=(n, 2)) * (rng.random((n, 1)) < 0.5)


DISCRETE_LAWS = {
    "coins": lambda rng, n: rng.integers(2, size=(n, 10)),
    "rare flags": lambda rng, n: rng.random((n, 30)) < 0.03,
    "counts": lambda rng, n: rng.poisson([0.3, 2, 5, 40], (n, 4)),
    "rounded": lambda rng, n: rng.standard_normal((n, 2)).round(1),
    "long tail": lambda rng, n: rng.zipf(1.5, (n, 1)),
    "amount and coins": lambda rng, n: rng.integers([2, 10**9, 2, 2], size=(n, 4)),
    "one-hot": one_hot,
    "jointly zero": jointly_zero,
}


@pytest.mark.parametrize("law", DISCRETE_LAWS)
@given(st.integers(20, 3000), st.floats(0.05, 0.5), st.integers(0, 10**6))
def test_repeats_by_chance_cost_nothing(law, n_rows, rare_share, seed):
    rng = np.random.default_rng(seed)
    features = np.column_stack([np.zeros(n_rows), DISCRETE_LAWS[law](rng, n_rows)])
    score = features[:, 1] + rng.choice([0, 1]) * rng.standard_normal(n_rows)
    y = score > np.quantile(score, 1 - rare_share)
    certificate = certify(ScriptedClassifier(on_all_rows()), features, y)
    assert (certificate.copied_share, certificate.n) == (0, n_rows)
    assert "copies" not in str(certificate)


def lookup(rng, n):
    return rng.standard_normal((200, 6))[rng.integers(200, size=n)]


def polynomial(rng, n):
    table = rng.integers([-30, 0, 1], [30, 2, 4], (n, 3)) / [10, 1, 1]
    return PolynomialFeatures(3, include_bias=False).fit_transform(table)


@pytest.mark.parametrize("law", [lookup, polynomial])
@pytest.mark.parametrize(("n_rows", "shift"), [(600, 0), (5000, 0), (5000, -7)])
def test_equal_features_with_differing_targets_are_separate_cases(law, n_rows, shift):
    rng = np.random.default_rng(0)
    features = law(rng, n_rows)
    y = 2 * features[:, 0] + shift + rng.logistic(size=n_rows) > 0
    assert certify(WRAPPED, features, y).copied_share == 0
    stacked = certify(WRAPPED, np.tile(features, (3, 1)), np.tile(y, 3))
    assert stacked.copied_share > 2 / 3 or n_rows == 5000


def test_a_few_slips_in_the_targets_do_not_clear_copies():
    rows = COPYINGS["joined to many"]
    y = Y[rows] ^ (np.arange(rows.size) % 100 == 0)
    assert certify(WRAPPED, X[rows], y).bound > 0.5


def test_groups_that_all_differ_say_that_equal_rows_are_separate_cases():
    features = lookup(np.random.default_rng(0), 3000)
    unsure, told = (
        certify(WRAPPED, features, features[:, 0] > 0, groups=groups)
        for groups in (None, np.arange(3000))
    )
    assert told.bound < 0.02 < 0.5 < unsure.bound
    text = " ".join(str(unsure).split())
    assert "groups=np.arange(len(y))" in text
    assert "drop" not in text.lower()


@pytest.mark.parametrize("n_copies", [4, 40])
def test_a_few_copies_cost_next_to_nothing(n_copies):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((6000, 3))
    y = 2 * features[:, 0] - 1 + rng.logistic(size=6000) > 0
    required = CertifiedClassifier(
        GaussianNB(), require={"recall": 0.7}, metric="specificity", random_state=0
    )
    vote = GibbsThresholdClassifier(predictor="vote")

    def limits(rows):
        data = features[rows], y[rows]
        required.fit(*data), vote.fit(*data)
        reports = (skpacbayes.certify(m, *data, "recall") for m in (required, vote))
        return [required.certificate_.bound, *(r["recall"].lower for r in reports)]

    usual = limits(np.arange(6000))
    assert limits(np.r_[: 6000 - n_copies, :n_copies]) == pytest.approx(usual, abs=0.02)
    assert required.certificate_.copied_share
