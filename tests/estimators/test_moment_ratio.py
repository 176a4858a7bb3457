import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from skpacbayes import Certificate, CertifiedRegressor, certify
from skpacbayes.bounds import moment_ratio_bound
from skpacbayes.divergences import kl_bernoulli
from tests.worlds import allowed_violations

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 2))
Y = X[:, 0] + rng.normal(size=1000)


def fitted(y=Y, **params):
    params = {"moment_ratio": 10, "random_state": 0} | params
    return CertifiedRegressor(LinearRegression(), **{"cv": 5, **params}).fit(
        X[: len(y)], y
    )


def test_a_known_value():
    assert moment_ratio_bound(2.0, 10, 1000) == pytest.approx(2 * 1.28859, rel=1e-5)


@given(st.floats(1.01, 100), st.integers(1, 10**7), st.floats(1e-9, 0.9))
def test_the_root_is_rounded_down_and_the_bound_rises_with_the_ratio(k, n, delta):
    bound = moment_ratio_bound(1.0, k, n, delta)
    assert bound <= moment_ratio_bound(1.0, 1.1 * k, n, delta)
    if math.isinf(bound):
        assert (1 - 1 / k) ** n >= delta * (1 - 1e-9)
    else:
        nats = n * kl_bernoulli(1 / (k * bound), 1 / k)
        assert -math.log(delta) <= nats <= -math.log(delta) * (1 + 1e-6)


@pytest.mark.parametrize("n", [30, 100, 1000])
def test_the_worst_law_fails_at_most_delta_and_more_at_half_its_ratio(n):
    counts = np.arange(n + 1)  # of a loss that is 8 with chance 1/8, and else 0
    chances = stats.binom.pmf(counts, n, 1 / 8)
    true, twin = (moment_ratio_bound(8 * counts / n, k, n, 0.05) < 1 for k in (8, 2))
    assert chances @ true <= 0.05 < chances @ twin


def test_certificates_hold_where_student_intervals_do_not():
    false = twin = 0
    for seed in range(150):
        y = np.random.default_rng(seed).laplace(size=500)
        model = CertifiedRegressor(DummyRegressor(), moment_ratio=8, random_state=seed)
        certificate = model.fit(X[:500], y).certificate_
        risk = 2 + model.predict(X[:1])[0] ** 2
        losses = (y - model.predict(X[:500]))[model.held_out_rows_] ** 2
        false += certificate.valid and certificate.bound < risk
        twin += losses.mean() + stats.t.isf(0.01, 99) * stats.sem(losses) < risk
    assert false <= allowed_violations(150, 0.05) < twin


@pytest.mark.parametrize(("metric", "power"), [("mse", 2), ("mae", 1), ("rmse", 2)])
def test_it_bounds_the_plain_error_and_prints_its_assumption(metric, power):
    model = fitted(metric=metric)
    certificate, rows = model.certificate_, model.held_out_rows_
    risk = np.mean(np.abs(Y - model.predict(X))[rows] ** power)
    bound = moment_ratio_bound(risk, 10, 200, 0.01) ** (0.5 if metric == "rmse" else 1)
    assert certificate.bound == pytest.approx(bound)
    assert (certificate.method, certificate.loss.maximum) == ("moment_ratio", math.inf)
    text = " ".join(str(certificate).split())
    assert "at most 10 times its squared mean" in text
    assert "cap" not in text
    assert Certificate.from_json(certificate.to_json()) == certificate
    assert certificate.bound < certificate.after_selecting_from(4).bound < math.inf
    assert list(certificate.compare()) == ["this certificate"]


def test_rows_that_show_a_larger_ratio_withhold_it():
    y = Y.copy()
    y[0] = 300
    model = fitted(y)
    assert (model.certificate_.valid, model.certificate_.bound) == (False, math.inf)
    assert "above the stated 10" in model.certificate_.reason
    assert Certificate.from_json(model.certificate_.to_json()) == model.certificate_
    assert np.isfinite(model.predict_interval(X)).all()
    assert certify(model, X, y).valid


@pytest.mark.parametrize("n", [1, 50])
def test_too_few_rows_give_a_trivial_certificate(n):
    certificate = fitted(Y[:n]).certificate_
    assert (certificate.valid, certificate.bound) == (True, math.inf)
    assert str(certificate).startswith("Trivial")


@pytest.mark.parametrize(
    "params", [{"clip": 3}, {"target_range": (0, 1)}, {"moment_ratio": 1}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match="moment_ratio"):
        fitted(**params)
