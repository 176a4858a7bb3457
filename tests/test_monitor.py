import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import binom
from sklearn.linear_model import LinearRegression, LogisticRegression

from skpacbayes import (
    Certificate,
    CertificateMonitor,
    CertifiedClassifier,
    CertifiedRegressor,
)
from skpacbayes.certificate import (
    CappedSquaredLoss,
    DeclaredLoss,
    Metric,
    named_metrics,
)
from skpacbayes.plotting import MonitorDisplay

BOUND = 0.1
FITTED = CertifiedClassifier(LogisticRegression(), random_state=0).fit(
    np.linspace(-1, 1, 200)[:, None], np.arange(200) >= 100
)


def watching(delta=0.05, **changes):
    certificate = replace(FITTED.certificate_, **{"bound": BOUND, **changes})
    return CertificateMonitor(certificate, delta)


def after(errors, monitor=None):
    errors = np.asarray(errors, int)
    return (monitor or watching()).update(errors, 0 * errors)


def assert_same_state(monitor, other):
    assert vars(monitor).keys() == vars(other).keys()
    for name, value in vars(monitor).items():
        assert_array_equal(value, vars(other)[name], name)


def test_the_evidence_mixes_all_stakes_and_starting_times():
    errors = np.random.default_rng(0).random(60) < 0.15
    reserve = (1 + np.arange(61) / 100) ** -0.5
    factors = 1 + 0.5 ** np.arange(1, 9)[:, None] * (errors / BOUND - 1)
    from_each_start = np.cumprod(factors[:, ::-1], axis=1)[:, ::-1].mean(axis=0)
    wealth = reserve[-1] - np.diff(reserve) @ from_each_start
    assert after(errors).log_evidence_ == pytest.approx(math.log(wealth))


def test_false_alarms_are_rare_unless_the_monitor_is_restarted():
    streams = np.random.default_rng(0).random((100, 30, 600)) < BOUND
    allowed = binom.ppf(0.999, len(streams), 0.1)
    assert sum(after(s.ravel(), watching(0.1)).alarm_ for s in streams) <= allowed
    restarted = (any(after(p, watching(0.1)).alarm_ for p in s) for s in streams)
    assert sum(restarted) > allowed


@pytest.mark.parametrize("change", [0, 100_000])
def test_a_good_past_does_not_hide_a_change(change):
    rng, rates = np.random.default_rng(0), np.repeat([0.08, 0.2], [change, 3000])
    rows = [after(rng.random(rates.size) < rates).alarm_at_ for _ in range(21)]
    assert 0 < np.median(rows) - change <= 400


@given(st.lists(st.integers(0, 6000), max_size=6))
def test_batches_and_pickles_change_nothing(cuts):
    errors = np.random.default_rng(1).random(6000) < np.repeat(
        [0.08, 0.3], [5000, 1000]
    )
    monitor = watching()
    for batch in np.split(errors, sorted(cuts)):
        monitor = pickle.loads(pickle.dumps(after(batch, monitor)))
    assert 5000 < monitor.alarm_at_ < monitor.n_seen_ == 6000
    assert_same_state(monitor, after(errors))


def test_memory_is_constant_and_the_alarm_stays_on():
    monitor = after(np.zeros(300_000))
    assert len(pickle.dumps(monitor)) < 20_000
    row, evidence = after(np.ones(5000), monitor).alarm_at_, monitor.log_evidence_
    assert after(np.zeros(5000), monitor).alarm_
    assert (monitor.alarm_at_, monitor.log_evidence_) == (row, evidence)
    assert f"alarm at row {row:,}" in repr(monitor)


@pytest.mark.parametrize(
    ("changes", "dtype"),
    [
        ({"loss": named_metrics.Recall(1)}, int),
        ({"label": "1"}, float),
        ({"label": "1.0"}, object),
        ({"label": "True"}, int),
        ({"label": "1", "classes": ("0", "1")}, str),
    ],
)
def test_only_the_rows_that_count_are_watched(changes, dtype):
    truths, guesses = np.tile([0, 0, 1], 100), np.zeros(300, int)
    monitor = watching(**changes).update(truths.astype(dtype), guesses.astype(dtype))
    assert (monitor.n_seen_, monitor.n_counted_) == (300, 100)
    assert monitor.alarm_at_ == 3 * after(np.ones(100)).alarm_at_


class Miss(Metric):
    maximum = 2.0

    def __call__(self, y_true, y_pred):
        return 2.0 * (y_true != y_pred)


@pytest.mark.parametrize(
    ("loss", "bound"),
    [
        (CappedSquaredLoss(0.5), BOUND / 4),
        (CappedSquaredLoss(math.inf), BOUND),
        (named_metrics.RootSquaredLoss(CappedSquaredLoss(3)), BOUND**0.5),
        (named_metrics.RootSquaredLoss(CappedSquaredLoss(math.inf)), BOUND**0.5),
        (named_metrics.F1(1), BOUND / (2 - BOUND)),
        (named_metrics.BrierLoss((0, 1), 1), BOUND),
        (Miss(), 2 * BOUND),
    ],
    ids=str,
)
def test_every_loss_is_compared_with_its_bound_as_a_mean(loss, bound):
    errors = np.random.default_rng(0).random(300) < 0.12
    monitor = watching(loss=loss, bound=bound).update(np.ones(300), 1.0 - errors)
    assert monitor.log_evidence_ == pytest.approx(after(errors).log_evidence_)


def test_scores_are_read_by_their_columns_and_a_huge_loss_alarms():
    monitor = watching(loss=named_metrics.BrierLoss(("a", "b"), "b"))
    scores = pd.DataFrame({"b": np.zeros(50), "a": 1.0})
    assert not monitor.update(["a"] * 50, scores).alarm_
    assert monitor.update(["b"] * 50, scores).alarm_
    assert watching(loss=CappedSquaredLoss(math.inf)).update([1e200], [0]).alarm_


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"valid": False, "reason": "PCA saw the rows."}, "withheld.*PCA"),
        ({"bound": 1.0}, "trivial"),
        ({"loss": named_metrics.RocAuc((0, 1), 1)}, "roc_auc is no mean"),
        ({"loss": DeclaredLoss()}, "code of its loss"),
        ({"delta": 1}, "delta must"),
    ],
)
def test_what_cannot_be_watched_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        watching(**changes)


def test_a_bound_without_a_cap_is_watched():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 1)), rng.normal(0, 100, 2000)
    model = CertifiedRegressor(LinearRegression(), moment_ratio=5).fit(X, y)
    monitor = CertificateMonitor(model.certificate_)
    assert not monitor.update(rng.normal(0, 100, 2000), model.predict(X)).alarm_
    assert monitor.update(rng.normal(0, 150, 2000), model.predict(X)).alarm_at_ < 2200


def test_it_takes_a_stored_certificate_and_no_model():
    stored = Certificate.from_json(FITTED.class_certificates_[True].to_json())
    assert CertificateMonitor(stored).update([True, False], [1, 1]).n_counted_ == 1
    with pytest.raises(TypeError, match="certificate_of"):
        CertificateMonitor(FITTED)


@pytest.mark.parametrize(
    ("changes", "truths", "guesses", "message"),
    [
        ({}, [0, 1], [0], "y_pred has 1 entries"),
        ({}, [], [0], "y_pred has 1 entries"),
        ({}, 0, 0, "must be arrays"),
        ({}, [0, np.nan], [0, 1], "y_true contains NaN"),
        ({}, ["a", None], ["a", "a"], "y_true contains missing"),
        ({}, [0, 1], [0.2, 0.7], "y_pred does not hold class labels"),
        ({}, [0, 1], [[1, 0], [0, 1]], "one value for each row"),
        ({}, [0, 1], ["0", "1"], "mix text"),
        ({"label": "yes"}, [0, 1], [0, 1], "holds numbers"),
        (
            {"loss": named_metrics.Recall("yes"), "classes": ()},
            [0, 1],
            [0, 1],
            "mix text",
        ),
        ({"loss": CappedSquaredLoss(1)}, [0, 1], [0, np.inf], "y_pred must hold"),
        ({"loss": named_metrics.BrierLoss((0, 1), 1)}, [0], [3.0], "probabilities"),
        ({"loss": Miss()}, [0, 1], [0, np.nan], "y_pred contains NaN"),
    ],
)
def test_refused_rows_leave_the_monitor_as_it_was(changes, truths, guesses, message):
    monitor = after([0, 1, 0])
    monitor.certificate = watching(**changes).certificate
    before = pickle.loads(pickle.dumps(monitor))
    before.certificate = monitor.certificate
    with pytest.raises(ValueError, match=message):
        monitor.update(truths, guesses)
    assert_same_state(monitor, before)


def test_the_display_ends_at_the_alarm():
    monitor = after(np.repeat([0, 1], 3000))
    ax = MonitorDisplay.from_monitor(monitor).ax_
    rows, evidence = ax.lines[0].get_data()
    assert (rows[0], rows[-1]) == (0, monitor.alarm_at_)
    assert evidence[-1] >= ax.lines[1].get_ydata()[0] == -math.log(0.05)
    assert "does not prove" in MonitorDisplay.from_monitor(watching()).ax_.get_title()
    plt.close("all")


def knowing(classes, **changes):
    monitor = watching(**changes)
    object.__setattr__(monitor.certificate, "classes", classes)
    return monitor


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": named_metrics.Recall("yes")},
        {"loss": named_metrics.Precision("yes")},
        {"label": "yes"},
    ],
)
@pytest.mark.parametrize(("classes", "respelt"), [(("no", "yes"), "Y"), ((), "Yes ")])
def test_a_respelt_label_is_refused(changes, classes, respelt):
    monitor = knowing(classes, **changes)
    for rows in ([respelt], ["no"]), (["no"], [respelt]):
        with pytest.raises(ValueError, match="Spell them as in the fit"):
            monitor.update(*rows)
    assert monitor.update(["yes", "no"] * 99, ["no", "yes"] * 99).alarm_


def test_a_new_class_is_an_error_or_is_refused():
    assert knowing((0, 1)).update([2] * 99, [0] * 99).alarm_
    for loss in Miss(), named_metrics.BrierLoss((0, 1), 1):
        with pytest.raises(ValueError, match="new class"):
            knowing((0, 1), loss=loss).update([2], [0])


def test_series_in_different_orders_are_refused():
    with pytest.raises(ValueError, match="different orders"):
        watching().update(pd.Series([0, 1]), pd.Series([0, 1])[::-1])


def test_threads_lose_no_rows_and_no_alarm():
    monitor, batches = watching(), [np.zeros(50_000)] * 40
    batches[20] = np.ones(100)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda errors: after(errors, monitor), batches))
    assert deepcopy(monitor).alarm_
    assert monitor.n_counted_ == sum(map(len, batches))
