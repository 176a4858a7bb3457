"""True results that would be misread without a word."""

import warnings

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    certify,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 2))
Y = X[:, 0] + RNG.normal(size=900) > 0
GROUPS = np.arange(900) // 15


def requiring(model, name="recall", share=0.9, **options):
    return CertifiedClassifier(model, require={name: share}, random_state=0, **options)


@pytest.mark.parametrize("name", ["recall", "specificity"])
def test_a_requirement_that_only_a_constant_meets(name):
    with pytest.warns(CertificateWarning, match="predict is constant"):
        model = requiring(DecisionTreeClassifier(), name).fit(X, Y)
    assert np.ptp(model.predict(X) * 1) == 0
    assert model.requirement_.bound <= 0.1


def test_a_requirement_names_the_text_label_that_it_assumed():
    labels = np.where(Y, "fraud", "honest")
    with pytest.warns(CertificateWarning, match="took 'honest' for the positive"):
        requiring(LogisticRegression()).fit(X, labels)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        requiring(LogisticRegression(), pos_label="fraud").fit(X, labels)
        requiring(LogisticRegression()).fit(X, Y)


def test_counts_are_of_groups_where_there_are_groups():
    with pytest.warns(CertificateWarning, match=r"About [\d,]+ groups in all"):
        requiring(LogisticRegression()).fit(X, Y, groups=GROUPS)
    model = CertifiedRegressor(LinearRegression()).fit(X, Y * 1.0, groups=GROUPS)
    with pytest.warns(CertificateWarning, match=r"at least \d+ groups for the bound"):
        model.predict_interval(X[:1])


def test_a_comparison_names_the_models_advantages():
    def note(model, *data, **options):
        return dict(certify(model, *data, "accuracy", **options).notes).get("Rival", "")

    plain = CertifiedClassifier(LogisticRegression(), random_state=0).fit(X, Y)
    tuned, rival = requiring(LogisticRegression()).fit(X, Y), DummyClassifier()
    assert "picked among several" in note(plain, X, Y, versus=rival)
    assert "threshold" not in note(plain, X, Y, versus=rival)
    assert "threshold" in note(tuned, X, Y, versus=rival)
    options = {"versus": rival.fit(X, Y), "new_rows": True}
    assert "threshold" in note(tuned, X + 0.1, Y, **options)
    assert not note(plain, X + 0.1, Y, **options)
