"""Class weights come from the rows given, and the logarithm of 0 is quiet."""

import numpy as np
import pytest

from skpacbayes._utils.class_weights import CLASS_WEIGHT, row_weights
from skpacbayes.base import LogProbaMixin

CLASSES = np.array(["a", "b", "c"])
Y = np.array([0, 0, 0, 2])


@pytest.mark.parametrize(
    ("class_weight", "expected"),
    [
        (None, [1, 1, 1, 1]),
        ("balanced", [2 / 3, 2 / 3, 2 / 3, 2]),
        ({"b": 7, "c": 5}, [0.5, 0.5, 0.5, 2.5]),
        ({"a": 0, "c": 0}, [1, 1, 1, 1]),
    ],
)
def test_weights_have_mean_one_though_a_class_is_absent(class_weight, expected):
    assert CLASS_WEIGHT.accepts(class_weight)
    np.testing.assert_allclose(row_weights(class_weight, CLASSES, Y), expected)
    assert row_weights(class_weight, CLASSES, Y[:0]).size == 0


def test_labels_may_be_digits_in_strings_and_spare_if_all_are_named():
    digits = np.array(["0", "1", "2"])
    for given in {"2": 5}, {"0": 1, "1": 1, "2": 5, "3": 9}:
        np.testing.assert_allclose(row_weights(given, digits, Y), [0.5, 0.5, 0.5, 2.5])


def test_bad_weights_are_refused():
    assert not any(map(CLASS_WEIGHT.accepts, ["auto", [1], {0: -1}, {0: np.nan}]))
    with pytest.raises(ValueError, match="class_weight"):
        row_weights({"z": 2}, CLASSES, Y)


@pytest.mark.filterwarnings("error")
def test_the_logarithm_of_zero_does_not_warn():
    class Sure(LogProbaMixin):
        def predict_proba(self, X):
            return np.array([[0.0, 1.0]])

    assert Sure().predict_log_proba(None).tolist() == [[-np.inf, 0]]
