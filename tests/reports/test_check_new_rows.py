"""The check for mistakes that no fit can see."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from skpacbayes import check_new_rows
from tests.worlds import allowed_violations


def numbers(n, rng):
    return rng.normal(size=(n, 6)) * [1, 1e6, 1e-6, 1, 1, 0]


def mixed(n, rng):
    ages = np.where(rng.random(n) < 0.2, np.nan, rng.integers(5, size=n))
    return pd.DataFrame({"town": rng.choice(list("abcdefgh"), n), "age": ages})


def words(n, rng):
    return sparse.csr_array(rng.poisson(0.05, (n, 60)))


def smote(X, rng):
    near = NearestNeighbors(n_neighbors=5).fit(X).kneighbors()[1]
    others = X[near[np.arange(len(X)), rng.integers(5, size=len(X))]]
    return np.r_[X, X + rng.random((len(X), 1)) * (others - X)]


MISTAKES = {
    "smote": smote,
    "jitter": lambda X, rng: np.r_[X, X + 0.1 * rng.normal(size=X.shape)],
    "join": lambda X, rng: np.c_[X.repeat(3, 0)[:, 1:], rng.normal(size=3 * len(X))],
}


@pytest.mark.parametrize("draw", [numbers, mixed, words])
def test_honest_rows_rarely_give_small_p_values(draw):
    rng = np.random.default_rng(0)
    pvalues = [check_new_rows(draw(200, rng), draw(50, rng)).pvalue for _ in range(100)]
    assert np.sum(np.less(pvalues, 0.1)) <= allowed_violations(100, 0.1)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_each_mistake_raises_the_alarm(mistake):
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(500, 6)), rng.normal(size=(200, 6))
    found = check_new_rows(MISTAKES[mistake](X, rng), X_new)
    assert (found.passed, found.are_farther) == (False, True)
    assert str(found).startswith("ALARM")


def test_a_rescaled_row_number_raises_it():
    X = np.c_[np.random.default_rng(0).normal(size=(1200, 4)), np.arange(1200) / 1000]
    assert not check_new_rows(X[:1000], X[1000:]).passed


def test_groups_explain_a_join_and_training_rows_are_not_new():
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(500, 6)), rng.normal(size=(200, 6))
    joined, groups = MISTAKES["join"](X, rng), np.arange(500).repeat(3)
    assert check_new_rows(joined, X_new, groups).passed
    assert "too close" in str(check_new_rows(X, X[:200]))


def test_bad_input_names_its_cause():
    frame = mixed(100, np.random.default_rng(0))
    with pytest.raises(ValueError, match="town"):
        check_new_rows(frame, frame.rename(columns={"town": "city"}))
    with pytest.raises(ValueError, match="the columns of X"):
        check_new_rows(np.ones((100, 2)), np.ones((100, 3)))
    with pytest.raises(ValueError, match="10 in X_new"):
        check_new_rows(frame, frame[:5])
