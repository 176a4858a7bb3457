"""A cap never flatters: estimates are scikit-learn's, and no limit passes them."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from skpacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedRegressor,
    Report,
    certify,
    certify_predictions,
)

USUAL = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


def claims(n, seed):
    rng = np.random.default_rng(seed)
    return (rng.random(n) < 0.05) * rng.lognormal(7, 1.2, n)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_explains_nothing_though_it_would_under_the_cap(seed):
    y = claims(5000, seed)
    entry = certify_predictions(y, np.full(y.size, 110.0), metrics="r2", clip=400)["r2"]
    assert entry.lower < entry.estimate <= 0 < 0.5 < entry.capped_estimate


@given(st.integers(0, 999), st.sampled_from([None, 50, 3000]), st.booleans())
def test_errors_are_estimated_without_the_cap(seed, clip, grouped):
    y, ours, theirs = claims(400, seed), claims(400, seed + 1) / 9, np.full(400, 99.0)
    groups = np.random.default_rng(seed).integers(150, size=400) if grouped else None
    weights = 1 / np.bincount(groups)[groups] if grouped else None
    options = {"metrics": ["mse", "rmse", "mae"], "clip": clip, "groups": groups}
    alone = certify_predictions(y, ours, two_sided=True, **options)
    paired = certify_predictions(y, ours, versus=theirs, two_sided=True, **options)
    for name in options["metrics"]:
        own, rival = (USUAL[name](y, p, sample_weight=weights) for p in (ours, theirs))
        for entry, usual in [(alone[name], own), (paired[name], own - rival)]:
            assert entry.estimate == pytest.approx(usual)
            assert entry.lower <= entry.estimate <= entry.upper
    assert Report.from_json(paired.to_json()) == paired


def test_the_limit_moves_by_what_the_cap_gained():
    y = claims(5000, 1)
    entry, twin = (
        certify_predictions(target, 0 * y, metrics="mse", clip=500)["mse"]
        for target in (y, np.minimum(y, 500))
    )
    assert entry.upper - entry.estimate == pytest.approx(twin.upper - twin.estimate)
    assert entry.upper > 10 * twin.upper


def test_a_limit_that_is_only_the_cap_says_nothing():
    entry = certify_predictions([9.0] * 30, [0.0] * 30, metrics="mse", clip=1)["mse"]
    assert (entry.trivial, entry.estimate, entry.upper) == (True, 81, np.inf)


@pytest.mark.parametrize("options", [{}, {"target_range": (0, 300)}])
def test_a_models_own_cap_does_not_flatter_its_report(options):
    X, y = np.random.default_rng(0).normal(size=(3000, 2)), claims(3000, 2)
    model = CertifiedRegressor(LinearRegression(), random_state=0, **options).fit(X, y)
    report, rows = certify(model, X, y, list(USUAL)), model.held_out_rows_
    for name, usual in USUAL.items():
        expected = usual(y[rows], model.predict(X[rows]))
        assert report[name].estimate == pytest.approx(expected)
    assert report["r2"].lower < 0


def test_log_loss_is_estimated_without_its_cap():
    y, chances = np.arange(500) % 2, np.full(500, 0.5)
    chances[:5] = [1 - 1e-9, 0, 0.3, 1e-7, 1]
    entry = certify_predictions(y, None, chances, "log_loss")["log_loss"]
    assert entry.estimate == pytest.approx(metrics.log_loss(y, chances))
    assert entry.upper > entry.estimate > entry.capped_estimate


def test_every_rendering_names_the_cap():
    y = claims(2000, 0)
    report = certify_predictions(y, 0 * y, metrics="mae", clip=517)
    texts = str(report), report._repr_html_(), repr(report["mae"]), report.to_json()
    assert all("capped at 517" in text for text in (*texts, report.to_frame().cap[0]))


@pytest.mark.parametrize("seed", range(3))
def test_estimates_on_groups_ignore_the_seed(seed):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(2, size=600), rng.integers(100, size=600)
    scores, weights = y + rng.normal(size=600), 1 / np.bincount(groups)[groups]
    asked, guess = ["roc_auc", "balanced_accuracy"], (scores > 0.5) * 1
    report = certify_predictions(
        y, guess, scores, asked, groups=groups, random_state=seed
    )
    assert [report[name].estimate for name in asked] == pytest.approx(
        [
            metrics.roc_auc_score(y, scores, sample_weight=weights),
            metrics.balanced_accuracy_score(y, guess, sample_weight=weights),
        ]
    )


def test_only_a_users_reading_of_a_withheld_bound_warns():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = make_pipeline(SimpleImputer(), CertifiedRegressor(LinearRegression()))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        certificate = model.fit(X, X[:, 0] ** 2)[-1].certificate_
        assert "withheld" in str(certificate)
        assert Certificate.from_json(certificate.to_json()) == replace(certificate)
        certificate = pickle.loads(pickle.dumps(certificate))
    with pytest.warns(CertificateWarning, match="SimpleImputer"):
        assert certificate.bound == certificate.loss.maximum
