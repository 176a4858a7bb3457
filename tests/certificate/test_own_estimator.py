"""An estimator outside the package, on public names only."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from skpacbayes import Certificate, CertificateWarning, certificate_of
from skpacbayes.base import BaseCertifiedClassifier
from skpacbayes.certificate import (
    Averaged,
    Budget,
    Candidate,
    Fixed,
    Metric,
    Split,
    easiest,
)
from tests.scripted import ScriptedClassifier, ScriptedRegressor, on_all_rows
from tests.worlds import ClassificationWorld, allowed_violations, is_false, unpaid_bound

X, Y = ClassificationWorld().sample(200, 0)
BITS = np.column_stack([X[:, 0] > 0, X[:, 1]])


class HeldOutRidge(BaseCertifiedClassifier):
    def __init__(self, lam=1.0, delta=0.05, random_state=0):
        self.lam, self.delta, self.random_state = lam, delta, random_state

    def propose(self, sample, budget, rng):
        split = sample.split(0.5, rng)
        X, y = sample.X[split.prior], sample.y[split.prior]
        yield Candidate({"model_": RidgeClassifier(self.lam).fit(X, y)}, split, budget)

    def predict(self, X):
        return self.classes_[self.model_.predict(self.validate_features(X))]


class BestSign(BaseCertifiedClassifier):
    """Picks a feature by its sign's errors on all the rows."""

    def __init__(self, pays=True, delta=0.2, random_state=0):
        self.pays, self.delta, self.random_state = pays, delta, random_state

    def propose(self, sample, budget, rng):
        errors = np.sum((sample.X > 0) != sample.y[:, None], axis=0)
        mass = Fixed(np.log(errors.size) if self.pays else 0.0)
        yield Candidate({"best_": errors.argmin()}, sample.split(0, rng), budget, mass)

    def predict(self, X):
        return self.classes_[1 * (self.validate_features(X)[:, self.best_] > 0)]


class FarTooLow(Metric):
    maximum = 1.0

    def __call__(self, y_true, y_pred):
        return np.asarray(y_pred) < np.asarray(y_true) - 1


class Shortfall(Metric):
    maximum = 2.0

    def __call__(self, y_true, y_pred):
        return np.maximum(np.subtract(y_true, y_pred), 0)


def test_it_gets_a_valid_certificate_with_all_that_ours_have():
    labels = np.array(["no", "yes"])[Y]
    model = pickle.loads(pickle.dumps(HeldOutRidge().fit(X, labels)))
    certificate = certificate_of(model)
    n_errors = round(100 * certificate.empirical_risk)
    assert certificate.bound == pytest.approx(
        beta.isf(0.05, n_errors + 1, 100 - n_errors)
    )
    assert list(model.class_certificates_) == ["no", "yes"]
    assert model.fit(X, labels, groups=np.arange(200) // 2).certificate_.n == 50


@pytest.mark.parametrize("pays", [True, False])
def test_its_bound_holds_if_it_pays_for_its_choice(pays):
    world = ClassificationWorld(n_features=30, signal=0, size=200)
    models = (BestSign(pays).fit(*world.sample(80, seed)) for seed in range(100))
    n_false = sum(is_false(model.certificate_, model, world) for model in models)
    assert (n_false <= allowed_violations(100, 0.2)) == pays


def test_it_is_audited_and_ignores_no_fitted_step():
    assert certificate_of(make_pipeline(Normalizer(), HeldOutRidge()).fit(X, Y)).valid
    with pytest.warns(CertificateWarning, match="StandardScaler"):
        certificate_of(make_pipeline(StandardScaler(), HeldOutRidge()).fit(X, Y))


def test_its_own_lam_is_not_free():
    search = GridSearchCV(HeldOutRidge(), {"lam": [1, 10, 100]}, cv=2).fit(X, Y)
    assert dict(certificate_of(search).payments) == {"search candidates": 3}


def test_a_subclass_that_changes_predict_must_propose_too():
    class Flipped(HeldOutRidge):
        def predict(self, X):
            return 1 - super().predict(X)

    assert "Flipped overrides predict" in Flipped().fit(X, Y).certificate_.reason


@pytest.mark.parametrize("n_shares", [1, 2])
def test_an_overspent_budget_is_refused(n_shares):
    def script(sample, budget, rng):
        share = budget.one_of("folds", n_shares)
        return [Candidate({"column_": 0}, fold, share) for fold in sample.folds(3, rng)]

    model = ScriptedClassifier(script)
    with pytest.raises(ValueError, match="Share the budget"):
        model.fit(BITS, Y)
    assert vars(model).keys() == vars(clone(model)).keys()


@pytest.mark.parametrize("shares", [(0.6, 0.5), (1.5, -0.5), (1, 0), (np.nan,)])
def test_bad_shares_are_refused(shares):
    with pytest.raises(ValueError, match="add up to at most 1"):
        Budget(0.05).split("ways", *shares)


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=20), st.integers(1, 50))
def test_shares_of_shares_spend_exactly_delta(weights, n_folds):
    whole = Budget(0.05)
    ways = whole.split("ways", *np.divide(weights, sum(weights)))
    shares = [way.one_of("folds", n_folds) for way in ways] * n_folds
    whole.check_covers(shares)
    assert sum(share.level for share in shares) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("prior", "counted", "groups"),
    [
        ([0, 1], [1, 2], None),
        ([0], [1, 1], None),
        ([0], [1, 2], np.arange(200) // 2),
        ([0], [2, 3], np.arange(200) // 2),
    ],
)
def test_a_split_that_counts_a_row_twice_or_trains_on_it_is_refused(
    prior, counted, groups
):
    split = Split(np.array(prior), np.array(counted))
    model = ScriptedClassifier(
        lambda _, budget, rng: [Candidate({"column_": 0}, split, budget)]
    )
    with pytest.raises(ValueError, match="counts a row or a group twice"):
        model.fit(BITS, Y, groups=groups)


def luckiest(draw):
    """Return the script that keeps the split on which a fixed rule errs least."""

    def script(sample, budget, rng):
        split = easiest(draw(sample, rng), sample.X[:, 0] != sample.y)
        return [Candidate({"column_": 0}, split, budget)]

    return script


@pytest.mark.parametrize(
    "draw",
    [
        lambda sample, rng: sample.folds(10, rng),
        lambda sample, rng: sample.splits(0.9, 10, rng),
        lambda sample, rng: [sample.split(0.9, rng) for _ in range(10)],
        lambda sample, rng: [*sample.folds(10, rng)[:5], *sample.folds(10, rng)[:5]],
    ],
)
def test_the_luckiest_of_ten_splits_is_paid_for_by_a_learner_that_forgot(draw):
    """Labels are coins, so the risk is a half. The twin leaves the payment out."""
    n_false = n_false_twins = 0
    for seed in range(100):
        coins = np.random.default_rng(seed).integers(2, size=(2, 500))
        model = ScriptedClassifier(luckiest(draw), delta=0.2, random_state=seed)
        certificate = model.fit(coins[0, :, None], coins[1]).certificate_
        assert certificate.level <= 0.02 * (1 + 1e-12)
        n_false += certificate.bound < 0.5
        n_false_twins += unpaid_bound(certificate) < 0.5
    assert n_false <= allowed_violations(100, 0.2) < n_false_twins


def test_candidates_on_one_fold_share_that_folds_part_of_delta():
    def script(sample, budget, rng):
        fold = sample.folds(4, rng)[0]
        return [
            Candidate({"column_": 0}, fold, b) for b in budget.split("ways", 0.8, 0.2)
        ]

    level = ScriptedClassifier(script).fit(BITS, Y).certificate_.level
    assert level == pytest.approx(0.05 * 0.8 / 4)


def test_a_split_made_by_hand_is_refused():
    draw = luckiest(lambda sample, rng: [Split(*f) for f in sample.folds(10, rng)])
    with pytest.raises(ValueError, match="made by hand"):
        ScriptedClassifier(draw).fit(BITS, Y)


def test_a_posterior_with_losses_of_other_rows_is_refused():
    def script(sample, budget, rng):
        mass = Averaged.of(np.zeros(sample.y.size), 0.0)
        return [Candidate({"column_": 0}, sample.split(0.2, rng), budget, mass, "vote")]

    with pytest.raises(ValueError, match="one loss for each"):
        ScriptedClassifier(script).fit(BITS, Y)


def test_no_candidate_is_an_error():
    with pytest.raises(ValueError, match="at least one candidate"):
        ScriptedClassifier(lambda *_: []).fit(BITS, Y)


def test_a_users_own_metric_is_certified_and_stored_by_name():
    model = ScriptedRegressor(on_all_rows(metric=FarTooLow())).fit(X, X[:, 1])
    certificate, count = model.certificate_, np.sum(X[:, 0] < X[:, 1] - 1)
    assert certificate.bound == pytest.approx(beta.isf(0.05, count + 1, 200 - count))
    assert "mean of FarTooLow" in str(certificate)
    stored = Certificate.from_json(certificate.to_json())
    assert stored.bound == certificate.bound
    assert "FarTooLow" in str(stored.loss)


def test_a_metric_is_bounded_in_its_own_units_and_must_keep_to_its_range():
    model = ScriptedRegressor(on_all_rows(metric=Shortfall()))
    certificate = model.fit(X, X[:, 0] + 1.5).certificate_
    assert certificate.empirical_risk == pytest.approx(1.5)
    assert 1.5 < certificate.bound < 1.7
    with pytest.raises(ValueError, match=r"must lie in \[0, 2\]"):
        model.fit(X, X[:, 0] + 2.5)
