import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skpacbayes import bounds
from tests.exact import seeded

plans = given(st.integers(0, 90), st.floats(0.04, 0.09), st.floats(0.01, 0.4))


def assert_least(n, values, target):
    assert np.flatnonzero(values <= target).tolist() == [n - 1]


@seeded
@plans
def test_hold_out_size_is_the_least_despite_the_sawtooth(percent, slack, delta):
    target = percent / 100 + slack
    n = bounds.required_sample_size(target, percent / 100, 0, delta, "hold-out")
    sizes = np.arange(1, n + 1)
    errors = -(-percent * sizes // 100)
    assert_least(n, bounds.binomial_tail_bound(errors, sizes, delta), target)


@seeded
@plans
def test_kl_size_is_the_least(percent, slack, delta):
    risk = percent / 100
    n = bounds.required_sample_size(risk + slack, risk, 3.0, delta)
    assert_least(
        n, bounds.maurer_bound(risk, 3.0, np.arange(1, n + 1), delta), risk + slack
    )


@pytest.mark.parametrize("method", ["kl", "hold-out"])
def test_extreme_targets(method):
    assert bounds.required_sample_size(0.99, method=method) == 1
    for target, risk in (0.1, 0.1), (0.1, 0.2), (1e-13, 0.0), (0.5 + 1e-9, 0.5):
        with pytest.raises(ValueError, match=r"^target"):
            bounds.required_sample_size(target, risk, method=method)


def test_a_hold_out_of_billions_still_meets_its_target():
    risk, target = 0.499999, 0.50001
    n = bounds.required_sample_size(target, risk, method="hold-out")
    assert target - 1e-9 < bounds.binomial_tail_bound(np.ceil(risk * n), n) <= target


def test_options():
    with pytest.raises(ValueError, match="method must be"):
        bounds.required_sample_size(0.1, method="exact")
    with pytest.raises(ValueError, match="kl must be 0"):
        bounds.required_sample_size(0.1, kl=1, method="hold-out")
