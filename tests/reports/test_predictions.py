import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn import metrics as sk

from skpacbayes import Report, certify_predictions
from skpacbayes.bounds import dirichlet_bound
from skpacbayes.certificate import CostLoss, Metric
from skpacbayes.plotting import ReportDisplay
from tests.report_audit import CLASSIFICATION, REGRESSION, true_value

rng = np.random.default_rng(0)
N = 600
Y = (rng.random(N) < 0.3).astype(int)
SCORE = np.round(1 / (1 + np.exp(1 - 2 * Y - rng.normal(size=N))), 2)
GUESS, OTHER = (SCORE > 0.5).astype(int), (SCORE > 0.8).astype(int)
BY = rng.choice(["north", "south"], N)
TARGET = rng.normal(5, 2, N)
FORECAST = TARGET + rng.normal(size=N)
HOSTILE = "<script>$\\frac{$\n"


class FalseAlarmCost(Metric):
    maximum = 4.0

    def __call__(self, y_true, y_pred):
        return 4.0 * y_pred

    def counts(self, y_true, y_pred):
        return y_true == 0


def test_estimates_are_the_usual_ones():
    for report, y, guess in [
        (certify_predictions(Y, GUESS, SCORE, CLASSIFICATION, by=BY), Y, GUESS),
        (
            certify_predictions(TARGET, FORECAST, None, REGRESSION, by=BY),
            TARGET,
            FORECAST,
        ),
    ]:
        cap = np.log(N / 5) if y is Y else np.inf
        for entry in report.values():
            weights = 1.0 * (
                np.ones(N) if entry.subgroup is None else entry.subgroup == BY
            )
            expected = true_value(entry.metric, y, guess, SCORE, weights, cap)
            assert entry.estimate == pytest.approx(expected)
            assert entry.lower <= entry.estimate <= entry.upper
            assert not entry.trivial


def test_rates_take_the_binomial_tail_on_their_own_rows_and_share_delta():
    report = certify_predictions(Y, GUESS, metrics=["precision", "f1"], two_sided=True)
    _, fp, fn, tp = sk.confusion_matrix(Y, GUESS).ravel()
    level = 0.05 / 4
    assert report["precision"].lower == pytest.approx(beta.ppf(level, tp, fp + 1))
    assert report["precision"].upper == pytest.approx(beta.isf(level, tp + 1, fp))
    overlap = beta.ppf(level, tp, fp + fn + 1)
    assert report["f1"].lower == pytest.approx(2 * overlap / (1 + overlap))
    assert (report["precision"].n, report["f1"].n) == (tp + fp, tp + fp + fn)


def test_one_sided_leaves_the_flattering_end_at_its_natural_limit():
    report = certify_predictions(Y, GUESS, SCORE, ["recall", "brier"])
    assert (report["recall"].upper, report["brier"].lower) == (1, 0)
    assert report["brier"].upper == pytest.approx(
        dirichlet_bound((Y - SCORE) ** 2, 0.025)
    )


def test_a_difference_is_bounded_row_by_row():
    entry = certify_predictions(Y, GUESS, metrics="accuracy", versus=OTHER)["accuracy"]
    gains = (GUESS == Y) * 1.0 - (OTHER == Y)
    assert entry.estimate == pytest.approx(gains.mean())
    assert entry.lower == pytest.approx(-dirichlet_bound(-gains))
    assert entry.upper == 1


def test_every_difference_is_ours_minus_theirs():
    theirs = np.round(SCORE, 0) * 0.8 + 0.1
    report = certify_predictions(
        Y,
        GUESS,
        SCORE,
        CLASSIFICATION,
        versus=OTHER,
        versus_score=theirs,
        two_sided=True,
    )
    for name, entry in report.items():
        ours = true_value(name, Y, GUESS, SCORE, np.ones(N))
        expected = ours - true_value(name, Y, OTHER, theirs, np.ones(N))
        assert entry.estimate == pytest.approx(expected)
        assert expected - 0.5 < entry.lower <= expected <= entry.upper < expected + 0.5


def test_groups_weigh_the_same_and_count_by_their_means():
    groups = np.sqrt(np.arange(N) * 9).astype(int)
    entry = certify_predictions(Y, GUESS, metrics="accuracy", groups=groups)["accuracy"]
    errors = pd.Series(Y != GUESS).groupby(groups).mean()
    assert entry.estimate == pytest.approx(1 - errors.mean())
    assert entry.lower == pytest.approx(1 - dirichlet_bound(errors))
    assert entry.n == len(errors)


def test_groups_of_one_row_change_no_limit():
    names = ["recall", "f1", "brier"]
    plain = certify_predictions(Y, GUESS, SCORE, names, by=BY, two_sided=True)
    single = certify_predictions(
        Y, GUESS, SCORE, names, by=BY, two_sided=True, groups=np.arange(N)
    )
    for key, entry in plain.items():
        ends = single[key].lower, single[key].upper
        assert ends == pytest.approx((entry.lower, entry.upper), abs=1e-4)


def test_more_than_two_classes():
    y = rng.choice(["a", "b", "c"], N)
    scores = (
        rng.dirichlet(np.ones(3), N) / 2 + (y[:, None] == np.array(list("abc"))) / 2
    )
    guess = np.where(rng.random(N) < 0.7, y, "b")
    names = ["balanced_accuracy", "recall", "roc_auc", "log_loss"]
    report = certify_predictions(y, guess, scores, names, by=BY)
    recalls = sk.recall_score(y, guess, average=None)
    assert [report["recall", c].estimate for c in "abc"] == pytest.approx(recalls)
    assert report["balanced_accuracy"].estimate == pytest.approx(recalls.mean())
    assert report["log_loss"].estimate == pytest.approx(sk.log_loss(y, scores))
    assert 0.5 < report["roc_auc", "c", "north"].lower < 1
    shuffled = pd.DataFrame(scores, columns=list("abc"))[list("cab")]
    assert certify_predictions(y, guess, shuffled, names, by=BY) == report
    alone = certify_predictions(y, guess, metrics="recall", pos_label="c")
    assert alone["recall"].estimate == pytest.approx(recalls[2])


def test_a_metric_of_ones_own_and_costs():
    costs = CostLoss((0, 1), [[0, 1], [5, 0]])
    report = certify_predictions(Y, GUESS, metrics=[FalseAlarmCost(), costs])
    alarms = 4.0 * GUESS[Y == 0]
    expected = dirichlet_bound(alarms, 0.025, 4)
    assert report["FalseAlarmCost"].upper == pytest.approx(expected)
    assert report["cost"].estimate == pytest.approx(costs(Y, GUESS).mean())
    assert Report.from_json(report.to_json()) == report


@pytest.mark.parametrize(
    "hold", [list, pd.Series, pl.Series, pd.Categorical, pd.DataFrame]
)
def test_any_container_and_text_labels_give_the_same_limits(hold):
    words = np.array(["yes", "no"])
    text = [hold(words[1 - labels].tolist()) for labels in (Y, GUESS)]
    found = certify_predictions(
        *text, SCORE.tolist(), CLASSIFICATION, by=hold(BY.tolist())
    )
    plain = certify_predictions(Y, GUESS, SCORE, CLASSIFICATION, by=BY)
    assert [e.lower for e in found.values()] == [e.lower for e in plain.values()]


def test_pos_label_turns_the_scores_round():
    names = ["recall", "roc_auc", "brier"]
    turned = certify_predictions(Y, GUESS, 1 - SCORE, names, pos_label=0)
    plain = certify_predictions(Y, GUESS, SCORE, ["specificity", *names[1:]])
    for first, second in zip(turned.values(), plain.values(), strict=True):
        assert (first.estimate, first.lower) == pytest.approx(
            (second.estimate, second.lower)
        )


def test_inputs_stay_as_they_were():
    arrays = [array.copy() for array in (Y, GUESS, SCORE, TARGET, FORECAST)]
    for array in arrays:
        array.flags.writeable = False
    assert certify_predictions(*arrays[:3], CLASSIFICATION, two_sided=True).valid
    assert certify_predictions(*arrays[3:], None, REGRESSION, two_sided=True).valid


@given(st.floats(1e-60, 1e60))
def test_limits_follow_the_units_of_the_target(scale):
    plain = certify_predictions(TARGET[:80], FORECAST[:80])
    scaled = certify_predictions(scale * TARGET[:80], scale * FORECAST[:80])
    assert scaled["mae"].upper == pytest.approx(scale * plain["mae"].upper)
    assert scaled["r2"].lower == pytest.approx(plain["r2"].lower, abs=1e-3)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.floats(0, 1)), min_size=1))
def test_any_small_table_gives_ordered_limits_that_verify(rows):
    y, guess, score = zip(*rows, (False, True, 0.5), strict=True)
    by = np.arange(len(y)) % 2
    report = certify_predictions(y, guess, score, CLASSIFICATION, by=by, two_sided=True)
    for entry in report.values():
        assert entry.lower <= entry.upper
        assert entry.trivial == (entry.reason is not None)
    assert Report.from_json(report.to_json()) == report


def test_the_cap_is_stated_and_its_rows_do_not_count():
    report = certify_predictions(TARGET, FORECAST)
    assert report["mse"].n == N - 60
    assert "capped at" in str(report)
    assert certify_predictions(TARGET, FORECAST, clip=4)["mse"].n == N
    assert "Pass clip" in certify_predictions(TARGET, TARGET)["mse"].reason


def test_an_empty_subgroup_or_class_is_trivial_with_a_reason():
    by = pd.Series(pd.Categorical(np.where(Y, "a", "b"), ["a", "b", "c"]))
    report = certify_predictions(Y, GUESS, SCORE, ["recall", "roc_auc"], by=by)
    for key in [("recall", "b"), ("roc_auc", "a")]:
        assert report[key].trivial
        assert np.isnan(report[key].estimate)
        assert "Too few" in report[key].reason
    assert not report["recall", "a"].trivial


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": ["auc"]}, "Unknown metric 'auc'"),
        ({"metrics": ["recall", "mse"]}, "Unknown metric 'mse'"),
        ({"metrics": []}, "metrics is empty"),
        ({"metrics": ["f1", "f1"]}, "twice"),
        ({"y_true": 0 * Y + 2, "y_pred": 0 * Y + 2}, "one class only"),
        ({"y_true": np.where(Y, np.nan, 0)}, "y_true"),
        ({"y_pred": GUESS[1:]}, "y_pred has 599 entries"),
        ({"y_pred": SCORE}, "y_pred does not hold class labels"),
        ({"y_pred": GUESS.astype(str)}, "mix text labels"),
        ({"y_score": 3 * SCORE}, r"probabilities in \[0, 1\]"),
        ({"y_score": np.c_[SCORE, SCORE]}, "sum to 1"),
        ({"y_score": np.c_[SCORE, SCORE, SCORE]}, "a column for each"),
        ({"y_score": np.where(Y, np.nan, 0)}, "y_score must hold finite"),
        ({"y_score": None}, "brier needs y_score"),
        ({"versus": OTHER}, "brier needs versus_score"),
        ({"by": [None, *BY[1:]]}, "by contains missing"),
        ({"by": np.where(Y, np.nan, 1)}, "by contains missing"),
        ({"by": BY[1:]}, "by has 599"),
        ({"groups": BY[1:]}, "groups has 599"),
        ({"pos_label": "ill"}, "pos_label must be one of"),
        ({"delta": 1}, "delta must be"),
        ({"clip": -1}, "clip must be"),
        ({"two_sided": "yes"}, "two_sided must be"),
    ],
)
def test_bad_input(change, message):
    usual = {"y_true": Y, "y_pred": GUESS, "y_score": SCORE, "metrics": ["f1", "brier"]}
    with pytest.raises(ValueError, match=message):
        certify_predictions(**usual | change)


def test_a_continuous_by_is_refused():
    with pytest.raises(ValueError, match="above the limit"):
        certify_predictions([0, 1] * 600, [0, 1] * 600, by=np.arange(1200))


@pytest.fixture
def report():
    by = np.where(BY == "north", HOSTILE, "south")
    return certify_predictions(Y, GUESS, SCORE, ["recall", "brier"], by=by)


def test_names_stay_text_in_every_rendering(report):
    assert "<script>" not in report._repr_html_()
    assert repr(HOSTILE) in str(report)
    assert HOSTILE in report.to_frame()["subgroup"].tolist()
    display = ReportDisplay.from_report(report)
    display.figure_.canvas.draw()
    assert [len(panel.get_yticks()) for panel in display.panels_] == [3, 3]


def test_text_rounds_outward_and_states_its_assumptions(report):
    shown = float(str(report).split("at least ")[2].split()[0])
    assert report["recall"].lower - 1e-4 < shown <= report["recall"].lower
    assert "hold together" in str(report)
    assert "independent draws" in str(report)


def test_a_report_survives_json_and_pickle(report):
    for copy in Report.from_json(report.to_json()), pickle.loads(pickle.dumps(report)):
        assert copy == report
        assert copy.verify()
        assert str(copy) == str(report)


@pytest.mark.parametrize(
    "damage",
    [
        lambda r: r.update(delta=0.001),
        lambda r: r.update(version=3),
        lambda r: r.update(payments=[["folds", 0.5]]),
        lambda r: r["entries"][0].update(lower=0.75),
        lambda r: r["entries"][0].update(upper=0.9),
        lambda r: r["entries"][0].update(lower_proofs=[]),
        lambda r: r["entries"].append(r["entries"][0] | {"metric": "again"}),
        lambda r: r["entries"][1]["upper_proofs"][0]["terms"]["histogram"].pop(),
        lambda r: r.pop("notes"),
    ],
)
def test_damaged_json_is_refused(report, damage):
    record = json.loads(report.to_json())
    damage(record)
    with pytest.raises(ValueError, match=r"damaged|newer"):
        Report.from_json(json.dumps(record))


def test_a_missing_key_lists_the_keys(report):
    with pytest.raises(KeyError, match="'brier'"):
        report["recall", "east"]


DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-11"]))


@pytest.mark.parametrize(
    "names",
    [
        DAYS,
        DAYS.astype("M8[ns]"),
        DAYS.astype("category"),
        DAYS - DAYS[0],
        (DAYS - DAYS[0]).astype("m8[ns]"),
        pd.Series([("f", 1), ("f", 2), ("m", 1)]),
        pd.cut([1, 5, 15], [0, 2, 10, 20]),
    ],
)
def test_subgroups_are_in_order_and_found_by_the_values_of_by(names):
    by, y = names.repeat([10, 20, 30]), np.arange(60) % 2
    report = certify_predictions(y, y, metrics="accuracy", by=by)
    assert [entry.n for entry in report.entries] == [60, 10, 20, 30]
    for keys in (names, np.asarray(names)):
        assert [report["accuracy", key].n for key in keys] == [10, 20, 30]
