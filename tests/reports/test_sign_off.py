"""Gaps, targets and the page that a reviewer files."""

import json
import pickle
import re
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import skpacbayes
from skpacbayes import (
    CertificateMonitor,
    CertifiedClassifier,
    Report,
    certify,
    certify_predictions,
)
from skpacbayes.plotting import CertificateDisplay, MonitorDisplay, ReportDisplay
from tests.worlds import allowed_violations

RNG = np.random.default_rng(0)
N = 4000
X = RNG.normal(size=(N, 2))
SEX = RNG.choice(["female", "male"], N, p=[0.3, 0.7])
AGE = RNG.choice(["young", "old"], N)
Y = (X[:, 0] + RNG.normal(size=N) * np.where(SEX == "male", 0.4, 1) > 0.3).astype(int)
GUESS = (X[:, 0] > 0.3).astype(int)
FRAME = pd.DataFrame({"sex": SEX, "age": AGE})
TRUTHS = {
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": lambda y, guess: metrics.f1_score(y, guess, average="macro"),
    "selection_rate": lambda y, guess: guess.mean(),
    "false_positive_rate": lambda y, guess: guess[y == 0].mean(),
}


def report_of(names=("recall",), **options):
    return certify_predictions(Y, GUESS, metrics=names, **options)


@pytest.mark.parametrize("name", TRUTHS)
def test_a_gap_is_the_difference_and_has_both_ends(name):
    report = report_of([name], by=SEX, reference="male")
    female, male = (TRUTHS[name](Y[s == SEX], GUESS[s == SEX]) for s in np.unique(SEX))
    gap = report.gaps[name, "female"]
    assert report[name].estimate == pytest.approx(TRUTHS[name](Y, GUESS))
    assert gap.estimate == pytest.approx(female - male)
    assert (
        gap.estimate - 0.2 < gap.lower < gap.estimate < gap.upper < gap.estimate + 0.2
    )
    assert list(report.gaps) == [(name, "female")]
    assert report.verify()


def test_one_gap_is_true_and_at_a_level_four_times_as_high_is_not():
    rng, false = np.random.default_rng(1), {0.2: 0, 0.8: 0}
    for _ in range(300):
        by = rng.random(600) < 0.2
        is_right = rng.random(600) < np.where(by, 0.6, 0.8)
        y = rng.integers(2, size=600)
        for delta in false:
            gap = certify_predictions(
                y,
                y == is_right,
                metrics="accuracy",
                by=by,
                reference=False,
                delta=delta,
            ).gaps["accuracy", True]
            false[delta] += not gap.lower <= -0.2 <= gap.upper
    # The gaps have half of the level.
    assert false[0.2] <= allowed_violations(300, 0.1) < false[0.8]


def test_each_column_of_a_frame_is_a_breakdown():
    report = report_of(by=FRAME, reference={"sex": "male"})
    assert report["recall", "age", "old"] is report["recall", "old"]
    assert report["recall", "old"].n == np.sum(Y[AGE == "old"])
    assert list(report.gaps) == [("recall", "sex", "female")]
    twice = report_of(by=FRAME.assign(age=SEX[::-1]))
    with pytest.raises(KeyError, match="no single entry"):
        twice["recall", "male"]


def test_an_empty_side_gives_a_trivial_gap_with_its_reason():
    report = report_of(by=np.where(Y, "a", SEX), reference="male")
    gap = report.gaps["recall", "a"]
    assert (gap.trivial, gap.lower, gap.upper) == (True, -1, 1)
    assert "Too few" in gap.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": SEX, "reference": "other"}, "'other'"),
        ({"reference": "male"}, "by"),
        ({"by": FRAME, "reference": {"height": "male"}}, "height"),
        ({"by": SEX, "reference": "male", "versus": GUESS}, "not both"),
        ({"targets": {"recal": 0.5}}, "'recal'"),
        ({"targets": {"recall": "high"}}, "The target for 'recall'"),
        ({"targets": {"recall": np.nan}}, "The target for 'recall'"),
        ({"targets": {"recall_gap": 0.1}}, "needs by, and reference"),
        ({"targets": 0.7}, "must be a dict"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        report_of(**options)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.5, 1), st.floats(0, 0.4), st.floats(0, 0.4))
def test_a_target_is_met_by_the_limit_and_not_by_the_estimate(recall, rate, gap):
    targets = {"recall": recall, "false_positive_rate": rate, "recall_gap": gap}
    report = report_of(None, by=SEX, reference="male", targets=targets)
    parts = [(), ("female",), ("male",)]
    found = report.gaps["recall", "female"]
    marks = [report[key or "recall"].lower >= recall for key in keys("recall", parts)]
    marks += [
        report[key or "false_positive_rate"].upper <= rate
        for key in keys("false_positive_rate", parts)
    ]
    marks.append(max(-found.lower, found.upper) <= gap)
    assert report.passed is all(marks)
    assert f"{sum(marks)} of 7 targets are proved" in report.heading
    assert Report.from_json(report.to_json()) == report


def keys(name, parts):
    return [part and (name, *part) for part in parts]


def test_a_range_proves_the_flattering_end_too():
    entry = report_of(targets={"recall": (0.5, 0.9)})["recall"]
    assert entry.passed
    assert entry.upper < 0.9
    assert report_of().passed is None


def test_a_changed_verdict_does_not_load():
    record = json.loads(report_of(targets={"recall": 0.99}).to_json())
    with pytest.raises(ValueError, match="verdict"):
        Report.from_json(json.dumps(record | {"passed": True}))


@pytest.mark.parametrize("seed", range(5))
def test_a_required_recall_never_seems_to_fail(seed):
    model = CertifiedClassifier(
        GaussianNB(), require={"recall": 0.8}, random_state=seed
    )
    report = certify(model.fit(X, Y), X, Y)
    assert report["recall"] is report.requirement
    assert report["recall"].lower >= 0.8
    assert report.passed
    assert "recall (required)" in str(report)
    assert "Separately" in report.heading
    assert Report.from_json(report.to_json()).verify()


def test_the_page_and_the_json_hold_what_a_reviewer_files():
    model = CertifiedClassifier(GaussianNB(), require={"recall": 0.8}, random_state=0)
    report = certify(model.fit(X, Y), X, Y, by=SEX, reference="male")
    rows = model.held_out_rows_
    counts = metrics.confusion_matrix(Y[rows], model.predict(X[rows]))
    assert [list(row[1:]) for row in report.confusion] == counts.tolist()
    page, about = report.to_html(), dict(report.about)
    assert about["Library"].endswith(skpacbayes.__version__)
    assert about["Date"] == date.today().isoformat()
    assert re.search("[0-9a-f]{16}", about["Data"])
    for text in "GaussianNB", "Threshold", about["Data"], "independent draws":
        assert text in page
        assert text in report.to_json()
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"]
    assert pickle.loads(pickle.dumps(report)).to_html() == page


def test_the_page_needs_no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "skpacbayes.plotting.report_display", None)
    page = report_of().to_html()
    assert "<img" not in page
    assert "recall" in page


def test_the_users_text_stays_text():
    names = np.array(["<script>é", "$\\frac{$ & co"])
    by = pd.DataFrame({"<i>": names[(SEX == "male") * 1], "<u>": AGE})
    report = certify_predictions(
        names[Y], names[GUESS], by=by, reference={"<i>": names[0]}
    )
    page = report.to_html()
    assert page.isascii()
    assert not re.search("<(script|i|u)>", page)
    assert "&lt;script&gt;&#233;" in page


def test_a_certificate_its_plot_and_its_monitor_use_one_scale():
    model = CertifiedClassifier(GaussianNB(), metric="recall", random_state=0).fit(X, Y)
    certificate = model.certificate_
    (shown,) = set(re.findall(r"at least (0\.\d+)", str(certificate)))
    assert float(shown) == pytest.approx(1 - certificate.bound, abs=1e-4)
    bar = CertificateDisplay(certificate).plot().ax_.patches[-1]
    assert bar.get_width() == pytest.approx(1 - certificate.bound)
    monitor = CertificateMonitor(certificate).update(Y, GUESS)
    assert monitor.observed_ == pytest.approx(metrics.recall_score(Y, GUESS))
    title = " ".join(MonitorDisplay.from_monitor(monitor).ax_.get_title().split())
    for text in repr(monitor), title:
        assert re.search(f"recall.* at least {shown}, observed 0\\.\\d", text)
    assert not re.search(r"nats|that count|blocks|\de-\d", str(certificate))


def test_the_picture_sets_gaps_apart():
    display = ReportDisplay.from_report(report_of(by=SEX, reference="male"))
    assert [len(panel.get_yticks()) for panel in display.panels_] == [3, 1]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_macro_f1_has_the_mean_of_the_limits_of_the_classes(n_classes):
    y, guess = (np.digitize(v, [0, 1][: n_classes - 1]) for v in (X[:, 0], X.sum(1)))
    options = {"two_sided": True, "metrics": "f1", "delta": 0.05 / n_classes}
    each = [
        certify_predictions(y, guess, pos_label=c, **options)["f1"]
        for c in range(n_classes)
    ]
    macro = certify_predictions(y, guess, metrics="f1_macro", two_sided=True)
    (entry,) = macro.values()
    assert entry.lower == pytest.approx(np.mean([one.lower for one in each]))
    assert entry.upper == pytest.approx(np.mean([one.upper for one in each]))


@pytest.fixture(scope="module")
def required():
    model = CertifiedClassifier(GaussianNB(), require={"recall": 0.8}, random_state=0)
    return model.fit(X, Y)


@pytest.mark.parametrize(("target", "two_sided"), [(0.8, True), ((0.8, 0.99), False)])
def test_a_requirement_proves_the_lower_end_of_its_target(required, target, two_sided):
    targets = {"recall": target}
    report = certify(required, X, Y, "recall", targets=targets, two_sided=two_sided)
    assert report.passed
    assert report["recall"].upper < 0.99
    assert not certify(required, X, Y, targets={"recall": (0.8, 0.81)}).passed


def test_a_requirement_is_not_claimed_at_a_level_that_it_misses(required):
    report = certify(required, X, Y, delta=1e-6)
    assert report.passed is False
    assert "The required recall holds" not in report.heading


def test_a_requirement_names_its_class_beside_another_positive_one(required):
    report = certify(required, X, Y, "recall", pos_label=0)
    assert report.requirement is report["recall", 1]


def test_a_verdict_names_a_cap_and_a_gap_in_r2_asks_for_no_rows():
    options = {"clip": 1, "by": SEX, "reference": "male", "targets": {"mae": 2}}
    report = certify_predictions(X.sum(axis=1), X[:, 0], **options)
    assert "proved, with the losses capped" in report.heading
    assert "however many" in report.gaps["r2", "female"].reason


def test_the_size_of_a_gap_is_not_negative():
    with pytest.raises(ValueError, match="The target for 'recall_gap'"):
        report_of(by=SEX, reference="male", targets={"recall_gap": -0.1})


def test_the_categories_of_polars_are_subgroups():
    pl = pytest.importorskip("polars")
    for dtype in pl.Categorical, pl.Enum(["male", "female", "other"]):
        by = pl.DataFrame({"sex": pl.Series(SEX, dtype=dtype)})
        assert report_of(by=by).entries == report_of(by=SEX).entries
