"""Workflows whose number would be false without the audit.

Each trap's twin is the figure that the fit would have issued unaudited. It must fail
more often than ``delta`` allows, while the certificate does not.
"""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import CertifiedClassifier, GibbsThresholdClassifier, certificate_of
from skpacbayes.certificate import sample
from tests.worlds import allowed_violations

DELTA = 0.2
N_RUNS = 12
ALLOWED = allowed_violations(N_RUNS, DELTA)
STUMP = GibbsThresholdClassifier(delta=DELTA, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)

pytestmark = pytest.mark.filterwarnings("ignore::skpacbayes.CertificateWarning")


class CentroidScore(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.direction_ = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
        return self

    def transform(self, X):
        return X @ self.direction_[:, None]


def certified(model, cv=2):
    return CertifiedClassifier(model, cv=cv, delta=DELTA, random_state=0)


def wide_noise(rng, n):
    return rng.standard_normal((n, 300)), rng.integers(2, size=n)


def rare_noise(rng, n):
    return rng.standard_normal((n, 5)), (rng.random(n) < 0.25).astype(int)


def noisy_levels(rng, n):
    return rng.integers(2, size=(n, 8)), rng.integers(2, size=n)


def faint_spike(rng, n):
    X, y = rng.standard_normal((n, 2000), np.float32), (rng.random(n) < 0.3) * 1
    X[:, 0] += 7.5 * y
    return X, y


def gaps_in_positives(rng, n):
    y = rng.integers(2, size=n)
    X = rng.standard_normal((n, 1500), np.float32) * y[:, None]
    X[(y == 1) & (rng.random(n) < 0.5)] = np.nan
    return X, y


TRAPS = {
    "SelectKBest": (wide_noise, SelectKBest(k=25), certified(RidgeClassifier(50))),
    "RFE": (
        wide_noise,
        RFE(RidgeClassifier(), n_features_to_select=25, step=100),
        certified(RidgeClassifier(50)),
    ),
    "CentroidScore": (wide_noise, CentroidScore(), STUMP),
    "PCA": (faint_spike, PCA(1, svd_solver="full"), certified(RidgeClassifier())),
    "TargetEncoder": (noisy_levels, TargetEncoder(cv=35), certified(TREE)),
    "SimpleImputer": (gaps_in_positives, SimpleImputer(), certified(RidgeClassifier())),
}


@pytest.mark.parametrize("culprit", TRAPS)
def test_a_step_fitted_on_the_rows_that_count(culprit):
    sample, step, estimator = TRAPS[culprit]
    check_trap(culprit, sample, make_pipeline(step, estimator))


def test_a_step_that_oversamples():
    # It is no test dependency, since it keeps scikit-learn from its newest version.
    imblearn = pytest.importorskip("imblearn")
    # Exact copies would be caught.
    step = imblearn.over_sampling.RandomOverSampler(shrinkage=1e-3, random_state=0)
    pipeline = imblearn.pipeline.make_pipeline(step, certified(TREE, 5))
    check_trap("RandomOverSampler", rare_noise, pipeline)


def check_trap(culprit, sample, pipeline):
    rng = np.random.default_rng(0)
    X_new, y_new = sample(rng, 1500)
    n_false = 0
    for _ in range(N_RUNS):
        model = clone(pipeline).fit(*sample(rng, 120))
        certificate = model[-1].certificate_
        assert not certificate.valid
        assert culprit in certificate.reason
        # The margin is two standard errors of the measured risk.
        n_false += certificate.nominal_bound < 1 - model.score(X_new, y_new) - 0.026
    assert n_false > ALLOWED


def test_a_search_for_the_luckiest_seed():
    everything = np.arange(100)
    search = GridSearchCV(
        certified(TREE),
        {"random_state": range(25)},
        cv=[(everything, everything)],
        scoring=lambda model, X, y: -model.certificate_.bound,
    )
    n_false = n_false_unpaid = 0
    for rng in np.random.default_rng(0).spawn(N_RUNS):
        X, y = rng.standard_normal((100, 5)), rng.integers(2, size=100)
        n_false += certificate_of(search.fit(X, y)).bound < 0.5
        n_false_unpaid += (
            clone(search.best_estimator_).fit(X, y).certificate_.bound < 0.5
        )
    assert n_false <= ALLOWED < n_false_unpaid


def test_repeated_subjects():
    search = GridSearchCV(certified(TREE), {"cv": [2]}, cv=GroupKFold(2))
    groups = np.arange(200) // 5
    n_false = n_false_by_rows = 0
    for rng in np.random.default_rng(0).spawn(N_RUNS):
        X, y = rng.standard_normal((40, 5))[groups], rng.integers(2, size=40)[groups]
        X += 1e-3 * rng.standard_normal(X.shape)  # alike, but no copies
        n_false += certified(TREE).fit(X, y, groups=groups).certificate_.bound < 0.5
        unrouted = certificate_of(search.fit(X, y, groups=groups))
        assert not unrouted.valid
        n_false_by_rows += unrouted.nominal_bound < 0.5
    assert n_false <= ALLOWED < n_false_by_rows


@pytest.mark.parametrize("shuffled", [True, False])
def test_rows_sorted_by_label(shuffled, monkeypatch):
    if not shuffled:
        monkeypatch.setattr(sample, "_shuffle", lambda n, *_: (np.arange(n), None, n))
    n_false = 0
    for seed, rng in enumerate(np.random.default_rng(0).spawn(N_RUNS)):
        X, y = rare_noise(rng, 200)
        model = certified(DummyClassifier(), 5).set_params(random_state=seed)
        n_false += model.fit(X, np.sort(y)).certificate_.bound < 0.25
    assert (n_false <= ALLOWED) == shuffled
