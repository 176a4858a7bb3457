"""How reports read rows, labels and scores."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skpacbayes import CertifiedClassifier, certify, certify_predictions

X = np.random.default_rng(0).normal(size=(300, 3))
Y, THREE = (X[:, 0] + X[:, 2] / 2 > 0) * 1, X.argmax(axis=1)
TEXT, CHANCE = np.array(["ill", "well"])[Y], expit(X[:, 0])
AUC = roc_auc_score(Y, CHANCE)
OVO = SVC(decision_function_shape="ovo")


class Logits(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return np.c_[0 * X[:, 0], X[:, 0]] + 50 * X[:, [1]]

    def predict(self, X):
        return self.classes_[self.decision_function(X).argmax(axis=1)]


def auc(y, scores, **options):
    return (
        certify_predictions(y, None, scores, "roc_auc", **options).entries[0].estimate
    )


@pytest.mark.parametrize(
    "pair",
    list(
        combinations(
            ["y_true", "y_pred", "y_score", "versus", "versus_score", "by", "groups"], 2
        )
    ),
)
def test_series_in_different_orders_are_refused(pair):
    given = {pair[0]: pd.Series(Y), pair[1]: pd.Series(Y)[::-1]}
    with pytest.raises(ValueError, match="different orders"):
        certify_predictions(**{"y_true": Y, "y_pred": Y, **given})


@pytest.mark.parametrize("name", ["y", "by", "groups"])
def test_a_series_in_another_order_than_the_table_is_refused(name):
    given = {"y": Y, name: pd.Series(Y)[::-1]}
    with pytest.raises(ValueError, match="different orders"):
        certify(Logits().fit(X, Y), pd.DataFrame(X), new_rows=True, **given)


@pytest.mark.parametrize("name", ["y_pred", "versus"])
def test_a_prediction_that_is_no_class_is_refused_unless_it_is_a_plain_error(name):
    given = {"y_pred": TEXT, name: np.where(Y, "unsure", "ill")}
    for metrics in (None, "specificity", ["accuracy", "npv"]):
        with pytest.raises(ValueError, match=r"'unsure'.*in labels"):
            certify_predictions(TEXT, metrics=metrics, pos_label="ill", **given)
    found = certify_predictions(TEXT, metrics="accuracy", **given)["accuracy"].estimate
    assert found == pytest.approx(1 - Y.mean() if name == "y_pred" else Y.mean())


@pytest.mark.parametrize("n_alarms", [0, 20])
@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        (0, 1, {}),
        (False, True, {}),
        ("well", "ill", {"pos_label": "ill"}),
        ("no", "yes", {"labels": ["yes", "no"]}),
        ("a", "c", {"labels": ["a", "b", "c"], "pos_label": "c"}),
    ],
)
def test_a_batch_may_lack_a_class(no, yes, options, n_alarms):
    guesses = [yes] * n_alarms + [no] * (200 - n_alarms)
    metrics = ["specificity", "recall", "balanced_accuracy"]
    report = certify_predictions([no] * 200, guesses, metrics=metrics, **options)
    assert report["specificity"].estimate == pytest.approx(1 - n_alarms / 200)
    assert report["recall"].trivial
    assert report["balanced_accuracy"].trivial


def test_a_model_declares_its_classes_and_labels_adds_to_them():
    model, rows = SVC().fit(X, THREE), THREE == 0
    report = certify(
        model, -X[rows], THREE[rows], "recall", new_rows=True, labels=range(4)
    )
    assert [entry.trivial for entry in report.entries[1:]] == [True] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pos_label": "Ill"}, "pos_label must be one of"),
        ({"labels": ["Ill", "well"]}, "every class"),
        ({"labels": ["well", "ill"], "y_score": np.c_[CHANCE, 1 - CHANCE]}, "Sort"),
        ({"y_score": np.ma.masked_less(CHANCE, 0.1)}, "masked"),
        ({"y_score": pd.Series(CHANCE, name="ill")}, "named for"),
        ({"y_score": pl.DataFrame({"P(ill)": CHANCE})}, "named for"),
        ({"y_score": pd.DataFrame({"well": CHANCE, "rest": 1 - CHANCE})}, "named for"),
    ],
)
def test_labels_and_scores_that_disagree_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        certify_predictions(TEXT, TEXT, **options)


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (Y, ["1", "0"]),
        (Y * 1.0, ["1", "0"]),
        (Y == 1, ["True", "False"]),
        (Y.astype(str), [1, 0]),
        (TEXT, ["proba_well", "proba_ill"]),
    ],
)
def test_columns_are_read_by_their_names(y, names):
    frame = pd.DataFrame(np.c_[CHANCE, 1 - CHANCE], columns=names)
    assert auc(y, frame) == auc(y, frame[names[0]]) == pytest.approx(AUC)
    assert auc(y, frame[names[1]], pos_label=min(y)) == pytest.approx(AUC)


def test_default_column_names_name_no_class():
    assert auc(Y, pd.DataFrame(CHANCE)) == pytest.approx(AUC)
    assert auc(Y + 1, pd.DataFrame(np.c_[1 - CHANCE, CHANCE])) == pytest.approx(AUC)


def test_two_logits_rank_by_their_difference():
    model = Logits().fit(X, Y)
    for label in (0, 1):
        assert auc(Y, model.decision_function(X), pos_label=label) == pytest.approx(AUC)
    report = certify(model, X, Y, "roc_auc", new_rows=True)
    assert report["roc_auc"].estimate == pytest.approx(AUC)
    wrapper = CertifiedClassifier(model, prefit=True, require={"recall": 0.8}).fit(X, Y)
    assert wrapper.score(X, Y) > 0.75


def test_many_logits_are_refused_where_a_column_may_not_rank():
    logits = X + 50 * X[:, [1]]
    with pytest.raises(ValueError, match="softmax"):
        auc(THREE, logits)
    chances = softmax(logits, axis=1)
    for scores in (chances, 100 * chances, log_softmax(logits, axis=1)):
        assert auc(THREE, scores) == pytest.approx(
            roc_auc_score(THREE == 0, chances[:, 0])
        )


@pytest.mark.parametrize(
    "model",
    [
        OVO,
        make_pipeline(OVO),
        GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
        CertifiedClassifier(make_pipeline(OVO), cv=2),
    ],
)
def test_scores_for_pairs_of_classes_are_refused(model):
    with pytest.raises(ValueError, match="'ovr'"):
        CertifiedClassifier(model, metric="roc_auc", pos_label=2, cv=2).fit(X, THREE)
    for fitted in (model.fit(X, THREE), FrozenEstimator(model)):
        with pytest.raises(ValueError, match="'ovr'"):
            certify(fitted, -X, (-X).argmax(axis=1), "roc_auc", new_rows=True)


@pytest.mark.parametrize(("model", "y"), [(OVO, Y), (OneVsRestClassifier(OVO), THREE)])
def test_one_pair_of_classes_is_no_obstacle(model, y):
    model.fit(X[:150], y[:150])
    report = certify(model, X[150:], y[150:], "roc_auc", new_rows=True)
    assert report.entries[0].estimate > 0.9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_classes", "decimals"), [(3, 2), (3, 3), (40, 2), (40, 3)])
def test_rounded_probabilities_are_scored_as_they_stand(n_classes, decimals, dtype):
    chances = np.random.default_rng(0).dirichlet(np.ones(n_classes), 400)
    y, rounded = np.arange(400) % n_classes, chances.round(decimals).astype(dtype)
    report = certify_predictions(y, None, rounded, ["brier", "log_loss"])
    brier = np.square(rounded - np.eye(n_classes)[y]).sum(axis=1).mean()
    assert report["brier"].estimate == pytest.approx(brier)
    assert 0 < report["log_loss"].upper < np.inf
    with pytest.raises(ValueError, match="sum to 1"):
        certify_predictions(y, None, 0.9 * chances, "log_loss")


@pytest.mark.parametrize("hold", [pd.Categorical, pd.Series, pd.CategoricalIndex])
def test_unused_categories_cost_nothing(hold):
    by = pd.Categorical(TEXT, ["well", *map(str, range(2000)), "ill"])
    padded, plain = (
        certify_predictions(Y, Y, None, "accuracy", by=b) for b in (hold(by), TEXT)
    )
    assert padded.entries == tuple(plain.entries[k] for k in (0, 2, 1))
