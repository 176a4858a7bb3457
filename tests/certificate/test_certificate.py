import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.dummy import DummyRegressor

from skpacbayes import Certificate, CertifiedRegressor, bounds
from skpacbayes.certificate import (
    Averaged,
    Budget,
    CappedSquaredLoss,
    CostLoss,
    DeclaredLoss,
    Drawn,
    Forecast,
    RangeSquaredLoss,
    ZeroOneLoss,
)
from skpacbayes.certificate._core import issue
from skpacbayes.certificate.theorems import Terms
from tests.scripted import ScriptedClassifier, ScriptedRegressor, on_all_rows


def made(method, risk, complexity, n, loss=None, predictor="single", **further):
    terms = Terms(method, risk, complexity, n, tuple(further.items()))
    return issue(terms, Budget(0.05), loss or ZeroOneLoss(), predictor)


def of_residuals(residuals, **options):
    model = ScriptedRegressor(on_all_rows(**options))
    return model.fit(residuals[:, None], 0 * residuals).certificate_


RESIDUALS = np.linspace(0, 2.2, 200)
HELD_OUT = made("binomial", 0.1, 0.0, 200)
EVERY_KIND = {
    "binomial": made("binomial", 0.1, 3.0, 200).paying("folds", 5),
    "chernoff": made("chernoff", 0.3, 0.0, 200, RangeSquaredLoss(-1, 1)),
    "catoni": of_residuals(
        RESIDUALS,
        metric=CappedSquaredLoss(2),
        mass=Drawn(1.0),
        forecast=Forecast(0.9, 1.0),
    ),
    "held-out regressor": of_residuals(RESIDUALS, metric=CappedSquaredLoss(2)),
    "cost": made("chernoff", 0.1, 0, 200, CostLoss(("a", "b"), [[0, 1], [5, 0]])),
    "kl": made("kl", 0.3, -1.0, 200, DeclaredLoss(2), "gibbs", n_draws=999),
    "first_order": made("first_order", 0.1, 4.0, 200, predictor="vote"),
    "tandem": made("tandem", 0.02, 1.0, 900, predictor="vote"),
    "c_bound": made(
        "c_bound", 0.2, 1, 9000, predictor="vote", disagreement=0.25, n_pairs=4000
    ),
    "copies": dataclasses.replace(HELD_OUT, copied_share=0.25),
    "trivial": made("trivial", 1.0, 0.0, 0),
    "withheld": HELD_OUT.withheld("A step leaked."),
    "no cap": of_residuals(RESIDUALS),
}
every_kind = pytest.mark.parametrize("certificate", EVERY_KIND.values(), ids=EVERY_KIND)


@every_kind
def test_round_trips_and_verifies(certificate):
    assert certificate.verify()
    assert Certificate.from_json(certificate.to_json()) == certificate
    assert pickle.loads(pickle.dumps(certificate)) == certificate
    assert "Infinity" not in certificate.to_json()


@every_kind
def test_terms_add_up(certificate):
    total = sum(certificate.breakdown().values())
    assert total == pytest.approx(certificate.nominal_bound)


@every_kind
def test_choosing_by_hand_divides_delta(certificate):
    paid = certificate.after_selecting_from(10)
    stricter = dataclasses.replace(paid, payments=certificate.payments)
    assert dataclasses.replace(stricter, delta=certificate.delta / 10).verify()
    assert paid.delta == certificate.delta
    assert paid.valid == certificate.valid


def test_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        EVERY_KIND["binomial"].bound = 0.0


def test_counting_is_the_beta_quantile():
    exact = beta.isf(0.05 * math.exp(-3) / 5, 21, 180)
    assert exact <= EVERY_KIND["binomial"].bound <= exact * (1 + 1e-9)


def test_a_mass_too_small_for_floats_still_gives_a_bound():
    bound = made("binomial", 0.0, 2000.0, 100_000).bound
    assert bound == pytest.approx(-math.expm1(-(2000 + math.log(20)) / 100_000))


@given(st.integers(1, 10**9), st.floats(0, 1))
def test_the_error_count_survives_division(n, share):
    n_errors = int(share * n)
    exact = bounds.binomial_tail_bound(n_errors, n, 0.05)
    bound = made("binomial", n_errors / n, 0.0, n).bound
    assert exact <= bound <= exact * (1 + 1e-11)


@pytest.mark.parametrize(
    ("method", "terms"), [("kl", {}), ("catoni", {"comparator_lam": 50.0})]
)
def test_only_the_whole_budget_is_floored(method, terms):
    low, lower, lowest, floor = (
        made(method, 0.1, kl, 100, **terms).bound for kl in (0.0, -2.0, -50.0, -5000.0)
    )
    assert low > lower > lowest == floor >= 0.1


@pytest.mark.parametrize("terms", [(math.nan, 1.0), (0.1, math.nan), (0.1, -math.inf)])
def test_nan_never_becomes_a_bound(terms):
    risk, complexity = terms
    mass = Averaged.of(np.full(4, risk), complexity)
    with pytest.raises(FloatingPointError, match="not finite"):
        ScriptedClassifier(on_all_rows(mass=mass, predictor="vote")).fit(
            np.eye(4), [0, 1, 0, 1]
        )


def test_a_nan_loss_never_becomes_a_bound():
    predictions = np.append(RESIDUALS[1:], math.nan)
    with pytest.raises(FloatingPointError):
        of_residuals(RESIDUALS, metric=CappedSquaredLoss(1), predictions=predictions)


def test_a_withheld_certificate_keeps_only_the_nominal_figure():
    withheld = EVERY_KIND["withheld"]
    assert (withheld.valid, withheld.bound) == (False, 1.0)
    assert withheld.nominal_bound == HELD_OUT.bound
    assert "withheld" in str(withheld)
    assert "A step leaked." in str(withheld)
    with pytest.raises(ValueError, match="A step leaked"):
        withheld.compare()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bound": 0.01}, "does not follow"),
        ({"n": 20000}, "does not follow"),
        ({"payments": []}, "does not follow"),
        ({"payments": [["folds", 0.5]]}, "damaged"),
        ({"n": "many"}, "n must be"),
        ({"delta": 5}, "delta must be"),
        ({"method": "magic"}, "method must be"),
        ({"terms": {"extra": 1.0}}, "damaged"),
        ({"loss": {"kind": "other"}}, "kind of loss"),
        ({"loss": 3}, "damaged"),
        ({"valid": "yes"}, "valid must be"),
        ({"surplus": 1}, "surplus"),
        ({"version": 99}, "Upgrade skpacbayes"),
        ({"copied_share": 2}, "copied_share must be"),
        ({"version": None}, "version must be"),
        ({"format": "other"}, "no certificate"),
    ],
)
def test_damaged_json_is_refused(change, message):
    record = json.loads(EVERY_KIND["binomial"].to_json()) | change
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(json.dumps(record))


def test_json_of_version_1_is_read():
    record = json.loads(HELD_OUT.to_json()) | {"version": 1}
    old_fields = """format version bound empirical_risk complexity n delta method
    predictor loss valid reason nominal_bound terms payments baseline label grouped"""
    old = {name: record[name] for name in old_fields.split()}
    assert Certificate.from_json(json.dumps(old)) == HELD_OUT


def test_a_risk_that_the_bound_does_not_use_is_checked_too():
    record = json.loads(EVERY_KIND["catoni"].to_json()) | {"empirical_risk": 0.0}
    with pytest.raises(ValueError, match="below its tilted risk"):
        Certificate.from_json(json.dumps(record))


@given(st.data())
def test_truncated_json_is_refused(data):
    text = EVERY_KIND["catoni"].to_json()
    with pytest.raises(ValueError, match="damaged"):
        Certificate.from_json(text[: data.draw(st.integers(0, len(text) - 1))])


def printed_bound(bound):
    text = repr(dataclasses.replace(HELD_OUT, bound=bound))
    return text.removeprefix("Certificate(bound=").partition(", ")[0]


@given(st.floats(1e-300, 1e300))
def test_printed_bounds_round_up(bound):
    assert bound <= float(printed_bound(bound)) <= bound * 1.0011


@pytest.mark.parametrize(
    ("delta", "text"), [(0.05, "95%"), (1 / 3, "66.66%"), (1e-300, "99.999")]
)
def test_printed_confidence_rounds_down(delta, text):
    certificate = dataclasses.replace(HELD_OUT, delta=delta)
    assert str(certificate).startswith(f"With probability at least {text}")


def test_the_report_says_what_a_reader_needs():
    certificate = dataclasses.replace(EVERY_KIND["binomial"], baseline=0.4)
    text = " ".join(str(certificate).split())
    for phrase in [
        "at least 95%",
        "error rate of the fitted model",
        printed_bound(certificate.bound),
        "Observed 0.1, on the",
        "folds (delta / 5)",
        "independent draws",
        "beats always predicting the commonest class",
    ]:
        assert phrase in text
    assert "does not beat" in str(dataclasses.replace(certificate, baseline=0.12))


def test_html_escapes_the_users_text():
    hostile = "<script>alert(1)</script>"
    loss = CostLoss((hostile, "b"), [[0, 1], [1, 0]])
    certificate = made("chernoff", 0.1, 0.0, 200, loss).withheld(hostile)
    html = dataclasses.replace(certificate, label=hostile)._repr_html_()
    assert "<script>" not in html
    assert html.count("&lt;script&gt;") == 3


def test_compare_applies_each_theorem_at_the_paid_level():
    table = EVERY_KIND["binomial"].compare()
    assert table["McAllester"] == bounds.mcallester_bound(0.1, 3.0, 200, 0.01)
    assert table["this certificate"] < table["Occam"] < table["Maurer"]
    assert "separate statement" in repr(table)
    assert "Occam" not in EVERY_KIND["kl"].compare()
    for kind in ("first_order", "tandem"):
        own, *classical = EVERY_KIND[kind].compare().values()
        assert min(abs(own - bound) for bound in classical) < 1e-9


def test_losses():
    assert ZeroOneLoss()(["a", "b"], [["a"], ["a"]]).tolist() == [0, 1]
    assert CappedSquaredLoss(2)([0, 0], [1, -5]).tolist() == [1, 4]
    assert RangeSquaredLoss(0, 2)([5, 1], [1, -9]).tolist() == [1, 1]
    costs = CostLoss(("b", "a"), [[0, 1], [5, 0]])
    assert costs(["a", "b", "a"], ["b", "a", "a"]).tolist() == [5, 1, 0]
    assert costs.maximum == 5
    assert str(CappedSquaredLoss(2)) == "min((y - prediction)^2, 2^2)"
    with pytest.raises(ValueError, match=r"no entry for the labels \['c'\]"):
        costs(["c"], ["a"])
    with pytest.raises(ValueError, match="non-negative"):
        CostLoss((0, 1), [[0, -1], [1, 0]])


def test_the_regression_loss():
    def loss_of(scale=1.0, **options):
        model = CertifiedRegressor(DummyRegressor(), random_state=0, **options)
        return model.fit(RESIDUALS[:, None], scale * RESIDUALS).certificate_.loss

    assert loss_of(clip=3) == CappedSquaredLoss(3)
    assert loss_of(target_range=(0, 5)) == RangeSquaredLoss(0, 5)
    assert loss_of().clip > RESIDUALS.std()
    assert loss_of(1024.0).clip == pytest.approx(1024 * loss_of().clip)
