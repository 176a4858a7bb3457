"""A true certificate must not read as something false."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.naive_bayes import GaussianNB

from skpacbayes import CertifiedClassifier, CertifiedRegressor
from skpacbayes.certificate import CappedSquaredLoss, Fixed
from tests.catalogue import RANDOMISED, make_data, name_of
from tests.scripted import ScriptedClassifier, ScriptedRegressor, on_all_rows

CLASSIFIER = CertifiedClassifier(GaussianNB(), random_state=0)
X, Y = make_data(CLASSIFIER)
RESIDUALS = np.linspace(0, 5, 200)


def text_of(certificate):
    return " ".join(str(certificate).split())


def first_sentence(certificate):
    return text_of(certificate).partition(". ")[0]


def certify_residuals(residuals, **options):
    model = ScriptedRegressor(on_all_rows(**options))
    return model.fit(residuals[:, None], 0 * residuals).certificate_


def test_a_bound_at_the_cap_is_called_trivial_and_has_a_cure():
    certificate = certify_residuals(3 + RESIDUALS, metric=CappedSquaredLoss(0.5))
    assert (certificate.valid, certificate.trivial) == (True, True)
    assert text_of(certificate).startswith("Trivial certificate: it says nothing")
    assert "at most" not in text_of(certificate)
    assert "more rows" in certificate.reason
    assert "trivial=True" in repr(certificate)
    assert "Trivial" in certificate._repr_html_()


def test_a_payment_can_make_a_bound_trivial():
    certificate = clone(CLASSIFIER).fit(X[:10], Y[:10]).certificate_
    assert not certificate.trivial
    assert "more rows" in certificate.after_selecting_from(10**40).reason


def test_with_groups_each_group_weighs_the_same():
    """Large groups are always wrong, so most rows are, but few groups."""
    groups = np.repeat(np.arange(200), np.where(np.arange(200) < 20, 50, 1))
    y, noise = groups % 2, np.random.default_rng(0).random(groups.size)
    features = np.column_stack([y ^ (groups < 20), noise])
    model = ScriptedClassifier(on_all_rows()).fit(features, y, groups=groups)
    assert 0.1 < model.certificate_.bound < 0.2 < 0.8 < 1 - model.score(features, y)
    for certificate in (model.certificate_, model.class_certificates_[1]):
        assert "a random row of a new group (each group weighs the same" in (
            first_sentence(certificate)
        )
        assert "new groups are independent" in text_of(certificate)


def test_a_regressor_says_at_once_where_its_error_is_capped():
    certificate = certify_residuals(RESIDUALS, metric=CappedSquaredLoss(4))
    assert "capped mean squared error" in first_sentence(certificate)
    assert "capped at 4 (its square at 16)" in first_sentence(certificate)
    assert certificate.capped_share == 0.2
    assert "20% of the rows used are at the cap" in text_of(certificate)


def test_a_regressor_says_at_once_that_its_target_is_clipped():
    model = CertifiedRegressor(DummyRegressor(), target_range=(1, 4), random_state=0)
    certificate = model.fit(RESIDUALS[:, None], RESIDUALS).certificate_
    assert "capped to the range [1, 4]" in first_sentence(certificate)
    assert 0.1 < certificate.capped_share < 0.6


def test_only_a_chosen_models_empirical_risk_is_called_optimistic():
    assert "optimistic" in text_of(clone(CLASSIFIER).fit(X, Y).certificate_)
    counted = certify_residuals(RESIDUALS, metric=CappedSquaredLoss(9), mass=Fixed(2))
    assert "optimistic" in text_of(counted)
    finished = CertifiedClassifier(GaussianNB().fit(X[:50], Y[:50]), prefit=True)
    finished.fit(X[50:], Y[50:])
    assert "optimistic" not in text_of(finished.certificate_)
    assert "optimistic" not in text_of(finished.class_certificates_[0])


def test_the_assumptions_cover_other_choices_and_the_labels():
    classifier = text_of(clone(CLASSIFIER).fit(X, Y).certificate_)
    regressor = text_of(certify_residuals(RESIDUALS, metric=CappedSquaredLoss(4)))
    for text in (classifier, regressor):
        assert "nothing else (a seed, a setting, a feature) was chosen" in text
    assert "every possible label occurs" in classifier
    assert "label" not in regressor


@pytest.mark.parametrize("estimator", RANDOMISED, ids=name_of)
def test_the_randomised_predictor_draws_afresh_for_each_row(estimator):
    model = clone(estimator).set_params(lam=0.1, hold_out=False).fit(X, Y)
    near = np.random.default_rng(0).normal(0, 0.3, (400, 4))
    doubt = np.abs(model.sample_predictions(near, 200, 0).mean(axis=0) - 0.5)
    one_row = np.tile(near[doubt.argmin()], (500, 1))
    assert np.ptp(model.sample_predictions(one_row, 3, 0), axis=1).all()
    shared = model.sample_predictions(one_row, 50, 0, same_model=True)
    assert not np.ptp(shared, axis=1).any()
    assert "drawn afresh for each row" in first_sentence(model.gibbs_certificate_)
