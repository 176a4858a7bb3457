import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from skpacbayes.certificate._ways import certify_counted, certify_posterior

from skpacbayes import Certificate, bounds
from skpacbayes.certificate import (
    CappedSquaredLoss,
    CostLoss,
    DeclaredLoss,
    RangeSquaredLoss,
    ZeroOneLoss,
)
from skpacbayes.certificate._caps import (
    loss_from_residuals,
    stated_loss,
    withhold_for_clip,
)
from skpacbayes.certificate._text import confidence, round_up
from skpacbayes.certificate.value import certify_nothing, issue

ERRORS = np.arange(200) < 20
SQUARES = np.linspace(0, 2, 200) ** 2
EVERY_KIND = {
    "binomial": certify_counted(ERRORS, 0.05, code_length=3.0).paying("folds", 5),
    "chernoff": certify_counted(SQUARES, 0.05, loss=RangeSquaredLoss(-1, 1)),
    "catoni": certify_counted(
        SQUARES, 0.05, loss=CappedSquaredLoss(2), comparator_lam=90
    ),
    "cost": certify_counted(ERRORS, 0.1, loss=CostLoss(("a", "b"), [[0, 1], [5, 0]])),
    "kl": certify_posterior(0.3, -1.0, 200, 0.05, loss=DeclaredLoss(2), n_draws=999),
    "first_order": certify_posterior(0.1, 4.0, 200, 0.05, predictor="vote"),
    "tandem": issue("tandem", 0.02, 1.0, 900, 0.05, predictor="vote"),
    "c_bound": issue(
        "c_bound", 0.2, 1, 9000, 0.05, predictor="vote", disagreement=0.25, n_pairs=4000
    ),
    "trivial": certify_nothing(0.05),
    "withheld": certify_counted(ERRORS, 0.05).withheld("A step leaked."),
    "no cap": withhold_for_clip(0.05),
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
    errors = np.zeros(100_000)
    bound = certify_counted(errors, 0.05, code_length=2000.0).bound
    assert bound == pytest.approx(-math.expm1(-(2000 + math.log(20)) / 100_000))


@given(st.integers(1, 10**9), st.floats(0, 1))
def test_the_error_count_survives_division(n, share):
    n_errors = int(share * n)
    exact = bounds.binomial_tail_bound(n_errors, n, 0.05)
    bound = issue("binomial", n_errors / n, 0.0, n, 0.05).bound
    assert exact <= bound <= exact * (1 + 1e-11)


@pytest.mark.parametrize("comparator_lam", [None, 50.0])
def test_only_the_whole_budget_is_floored(comparator_lam):
    low, lower, lowest, floor = (
        certify_posterior(0.1, kl, 100, 0.05, comparator_lam=comparator_lam).bound
        for kl in (0.0, -2.0, -50.0, -5000.0)
    )
    assert low > lower > lowest == floor >= 0.1


@pytest.mark.parametrize("terms", [(math.nan, 1.0), (0.1, math.nan), (0.1, -math.inf)])
def test_nan_never_becomes_a_bound(terms):
    with pytest.raises(FloatingPointError, match="not finite"):
        certify_posterior(*terms, 100, 0.05)


def test_a_nan_loss_never_becomes_a_bound():
    loss = CappedSquaredLoss(1)
    with pytest.raises(FloatingPointError):
        certify_counted(loss([0, 1], [0, math.nan]), 0.05, loss=loss)


def test_a_withheld_certificate_keeps_only_the_nominal_figure():
    withheld = EVERY_KIND["withheld"]
    assert (withheld.valid, withheld.bound) == (False, 1.0)
    assert withheld.nominal_bound == certify_counted(ERRORS, 0.05).bound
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
        ({"version": 2}, "Upgrade skpacbayes"),
        ({"version": None}, "version must be"),
        ({"format": "other"}, "no certificate"),
    ],
)
def test_damaged_json_is_refused(change, message):
    record = json.loads(EVERY_KIND["binomial"].to_json()) | change
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(json.dumps(record))


def test_a_risk_that_the_bound_does_not_use_is_checked_too():
    record = json.loads(EVERY_KIND["catoni"].to_json()) | {"empirical_risk": 0.0}
    with pytest.raises(ValueError, match="below its tilted risk"):
        Certificate.from_json(json.dumps(record))


@given(st.data())
def test_truncated_json_is_refused(data):
    text = EVERY_KIND["catoni"].to_json()
    with pytest.raises(ValueError, match="damaged"):
        Certificate.from_json(text[: data.draw(st.integers(0, len(text) - 1))])


@given(st.floats(1e-300, 1e300))
def test_printed_bounds_round_up(bound):
    assert bound <= float(round_up(bound)) <= bound * 1.0011


def test_printed_confidence_rounds_down():
    assert confidence(0.05) == "95%"
    assert confidence(1 / 3) == "66.66%"
    assert confidence(1e-300).startswith("99.999")


def test_the_report_says_what_a_reader_needs():
    certificate = dataclasses.replace(EVERY_KIND["binomial"], baseline=0.4)
    text = " ".join(str(certificate).split())
    for phrase in [
        "at least 95%",
        "error rate of the fitted model",
        round_up(certificate.bound),
        "0.1 empirical risk",
        "folds (5)",
        "independent draws",
        "beats always predicting the commonest class",
    ]:
        assert phrase in text
    assert "does not beat" in str(dataclasses.replace(certificate, baseline=0.12))


def test_html_escapes_the_users_text():
    hostile = "<script>alert(1)</script>"
    loss = CostLoss((hostile, "b"), [[0, 1], [1, 0]])
    certificate = certify_counted(ERRORS, 0.05, loss=loss).withheld(hostile)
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
    assert stated_loss("auto", None) is None
    assert stated_loss(3, None) == CappedSquaredLoss(3)
    assert stated_loss("auto", (0, 5)) == RangeSquaredLoss(0, 5)
    with pytest.raises(ValueError, match="only one"):
        stated_loss(3, (0, 5))
    assert loss_from_residuals(np.array([3.0, -3.0])).clip == pytest.approx(6)
    for useless in ([], [0.0, 0.0], [1.0, math.nan]):
        assert loss_from_residuals(np.array(useless)) is None
