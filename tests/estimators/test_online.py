import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import CertificateWarning, certificate_of
from skpacbayes import OnlineExponentialWeightsRegressor as Online

POWERS = {"squared_error": 2, "absolute_error": 1}
every_loss = pytest.mark.parametrize("loss", POWERS)


def make_series(n_rows=300):
    rng = np.random.default_rng(0)
    y = rng.normal(size=n_rows).cumsum()
    return y[:, None] + rng.normal([0, 1, -1], [1, 2, 0.5], (n_rows, 3)), y


def regret(predictions, X, y, loss):
    """Against the best of a fine grid of fixed weights on two forecasts."""
    shares = np.linspace(0, 1, 201)
    fixed = np.abs(X @ [shares, 1 - shares] - y[:, None]) ** POWERS[loss]
    return np.sum(np.abs(predictions - y) ** POWERS[loss]) - fixed.sum(axis=0).min()


@parametrize_with_checks([Online(), Online("absolute_error")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@every_loss
def test_each_round_is_adahedge_on_what_predict_gave(loss):
    X, y = make_series()
    model, totals, gap, ranges = Online(loss), np.zeros(3), 0.0, []

    def soft_minimum(values):
        rate = math.log(3) / gap if gap else None
        return -logsumexp(-rate * values, b=1 / 3) / rate if rate else values.min()

    for rows in np.split(np.arange(300), 60):
        weights = softmax(-totals * math.log(3) / (gap or 1))
        predictions = model.predict(X[rows]) if gap else X[rows].mean(axis=1)
        assert_allclose(predictions, X[rows] @ weights)
        assert_allclose(model.partial_fit(X[rows], y[rows]).predictions_, predictions)
        errors = predictions - y[rows]
        gradient = (2 * errors if POWERS[loss] == 2 else np.sign(errors)) @ X[rows]
        gap += (
            weights @ gradient - soft_minimum(totals + gradient) + soft_minimum(totals)
        )
        totals += gradient
        ranges.append(np.ptp(gradient))
    assert model.regret_bound_ == pytest.approx(2 * gap)
    assert model.regret_bound_ <= math.sqrt(4 + math.log(3)) * np.linalg.norm(ranges)


@every_loss
@given(arrays(float, (30, 3), elements=st.floats(-100, 100), fill=st.nothing()))
def test_the_regret_is_never_above_its_bound(loss, table):
    X, y = table[:, :2], table[:, 2]
    model = Online(loss).fit(X, y)
    assert regret(model.predictions_, X, y, loss) <= model.regret_bound_ + 1e-8


def test_the_bound_holds_on_a_sequence_that_defeats_following_the_leader():
    X, y = np.tile([0.0, 1.0], (1000, 1)), np.append(0.25, np.arange(1, 1000) % 2)
    model = Online("absolute_error").fit(X, y)
    past = np.cumsum(np.abs(X - y[:, None]), axis=0)[:-1]
    leader = np.append(0.5, past.argmin(axis=1))
    ours, twin = (regret(p, X, y, model.loss) for p in (model.predictions_, leader))
    assert 0 < ours <= model.regret_bound_ < twin / 5


@every_loss
def test_fit_replays_single_rows_and_a_pickle_goes_on(loss):
    X, y = make_series()
    model = pickle.loads(pickle.dumps(Online(loss).fit(X[:250], y[:250])))
    for row in range(250, 300):
        model.partial_fit(X[[row]], y[[row]])
    whole = Online(loss).fit(X[::-1], y).fit(X, y)
    assert_array_equal(model.weights_, whole.weights_)
    assert (model.regret_bound_, model.n_seen_) == (whole.regret_bound_, 300)
    assert not hasattr(model, "certificate_")


@every_loss
@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (-1.8, 1e5)])
def test_units_do_not_matter(loss, scale, offset):
    X, y = make_series()
    model = Online(loss).fit(scale * X + offset, scale * y + offset)
    assert_allclose(model.weights_, Online(loss).fit(X, y).weights_, 1e-6)


def test_equal_forecasts_cost_nothing():
    X, y = make_series()
    model = Online().fit(X[:, [0, 0, 0]], y)
    assert (model.regret_bound_, *model.weights_) == (0, 1 / 3, 1 / 3, 1 / 3)


@pytest.mark.parametrize("n_before", [0, 100])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2, np.nan]], [1], "NaN"),
        ([[1, 2, 3]], [np.inf], "y must hold finite"),
        ([[1, 2, 3]], [1, 2], "inconsistent"),
        ([[1]], [1], "1 feature"),
        ([[1e200, 0, -1e199]], [1], "too large"),
    ],
)
def test_a_refused_round_changes_nothing(n_before, X, y, message):
    model = Online().fit(*make_series(n_before)) if n_before else Online()
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y)
    assert pickle.dumps(model) == before


def test_the_loss_and_the_columns_stay_the_same_between_rounds():
    X, y = make_series()
    frame = pd.DataFrame(X, columns=list("abc"))
    model = Online().fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.partial_fit(frame[list("cba")], y)
    with pytest.raises(ValueError, match="earlier rounds"):
        model.set_params(loss="absolute_error").partial_fit(frame, y)
    with pytest.raises(ValueError, match="loss must"):
        Online("huber").fit(X, y)


def test_the_audit_points_to_the_regret_bound():
    model = Online().fit(np.eye(3), [1, 2, 3])
    with pytest.warns(CertificateWarning, match="regret_bound_"):
        assert not certificate_of(model).valid
