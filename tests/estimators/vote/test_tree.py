import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from skpacbayes.vote import tree as tree_module
from skpacbayes.vote.tree import RandomTreeClassifier

AWKWARD = [0.0, 1.0, np.nextafter(1, 2), -1.7e308, 1.7e308, 5e-324, 1e8, np.nan]


def grow(X, y, **parameters):
    return RandomTreeClassifier(random_state=0, **parameters).fit(X, y)


def counts(n_rows=400):
    """Small whole numbers, where a new row often sits midway between two old ones."""
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(n_rows, 6)).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, rng.integers(3, size=n_rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the finiteness check overflows
@given(
    arrays(float, (12, 2), elements=st.sampled_from(AWKWARD)),
    st.integers(1, 5),
)
def test_a_full_tree_separates_all_distinct_rows(X, n_cuts):
    y = np.unique([str(row.tolist()) for row in X], return_inverse=True)[1] % 4
    assert_array_equal(grow(X, y, n_cuts=n_cuts).predict(X), y)


def test_predict_follows_the_documented_nodes():
    X, y = counts(3000)
    tree = grow(X[:200], y[:200])

    def walk(row, node=0):
        threshold, feature, left = tree.nodes_[node].tolist()
        if left == 0:
            return feature
        value = row[feature // 2]
        return walk(row, left + (feature % 2 if np.isnan(value) else value > threshold))

    assert_array_equal(tree.predict(X), [walk(row) for row in X])


def test_many_cuts_on_all_features_find_the_one_that_matters():
    X = np.random.default_rng(0).integers(10, size=(500, 20))
    nodes = grow(X, X[:, 7] > 6, n_cuts=32, feature_power=1).nodes_
    assert len(nodes) == 3
    assert nodes["feature"][0] // 2 == 7
    assert 6 <= nodes["threshold"][0] < 7


def test_missing_values_can_carry_the_signal():
    X, _ = counts()
    X = np.column_stack([X, np.where(X[:, 0] > 5, np.nan, 3.0)])
    y = np.isnan(X[:, -1])
    assert len(grow(X[:, 1:], y, feature_power=1).nodes_) == 3


@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-12, 0), (1e8, 0), (0.1, 1e8), (3, -7)]
)
def test_units_offsets_and_constant_columns_change_nothing(unit, offset):
    X, y = counts()
    idle = np.where(np.arange(400) < 60, 5.0, np.arange(400))  # varies on new rows only
    changed = np.column_stack([idle, X * unit + offset, idle, idle])
    assert_array_equal(
        grow(X[:60], y[:60]).predict(X), grow(changed[:60], y[:60]).predict(changed)
    )


def test_sparse_columns_grow_the_same_tree():
    X, y = counts()
    wide = sparse.random(400, 200, 0.02, random_state=0).toarray()
    dense = np.column_stack([X - 4, wide, -wide[::-1]])
    tree = grow(sparse.csr_array(dense), y)
    assert_array_equal(tree.nodes_, grow(dense, y).nodes_)
    assert_array_equal(tree.predict(sparse.csc_matrix(dense)), y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_short_calls_and_blocks_grow_the_same_tree(layout, monkeypatch):
    X, y = counts()
    late = np.arange(400)[:, None] // [150, 300]  # two and three values, seen late
    X = np.column_stack([X, late, np.where(late == 1, np.nan, 2), np.zeros((400, 200))])
    whole, calls, grow_nodes = grow(X, y).nodes_, [], tree_module.grow_nodes
    monkeypatch.setattr(tree_module, "_VALUES_PER_CALL", 200)
    monkeypatch.setattr(tree_module, "_BLOCK_CELLS", 7 * X.shape[1])
    monkeypatch.setattr(
        tree_module, "grow_nodes", lambda *args: calls.append(1) or grow_nodes(*args)
    )
    assert_array_equal(grow(layout(X), y).nodes_, whole)
    assert len(calls) > 20


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_sparse_rows_are_predicted_like_dense_ones(dtype):
    X, y = counts(2500)
    X = np.column_stack(
        [X - 4, sparse.random(2500, 300, 0.02, random_state=0).toarray()]
    )
    tree, rows = grow(X[:300], y[:300]), sparse.csr_array(X.astype(dtype))
    halves = np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr
    for stored in rows, sparse.csr_array(halves, X.shape):
        assert_array_equal(tree.predict(stored), tree.predict(X.astype(dtype)))


@pytest.mark.parametrize(
    "spoil", [lambda x: np.where(x < -1, -9999, x), lambda x: np.exp(2.5 * x)]
)
def test_a_sentinel_or_a_long_tail_does_not_hide_the_best_cut(spoil):
    x = np.random.default_rng(0).normal(size=(2000, 1))
    assert grow(spoil(x), x[:, 0] > 0, max_depth=1).score(spoil(x), x[:, 0] > 0) > 0.95


@given(st.integers(1, 6), st.integers(1, 40))
def test_depth_and_leaf_size_are_kept(max_depth, min_leaf):
    X, y = counts()
    tree = grow(X**6, y, max_depth=max_depth, min_samples_leaf=min_leaf)
    depths = np.zeros(len(tree.nodes_), int)
    for node in np.flatnonzero(tree.nodes_["left"]):
        depths[tree.nodes_["left"][node] + np.arange(2)] = depths[node] + 1
    leaves = np.flatnonzero(tree.nodes_["left"] == 0)
    tree.nodes_["feature"][leaves] = tree.classes_ = np.arange(leaves.size)
    assert 1 <= depths.max() <= max_depth
    assert np.bincount(tree.predict(X**6), minlength=leaves.size).min() >= min_leaf


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"max_features": None}, {"feature_power": 1}),
        ({"max_features": 0.5}, {"max_features": 3}),
        ({"max_features": "log2"}, {"max_features": "sqrt"}),
        ({"min_samples_leaf": 0.05}, {"min_samples_leaf": 20}),
    ],
)
def test_shares_and_names_stand_for_counts(one, other):
    assert_array_equal(grow(*counts(), **one).nodes_, grow(*counts(), **other).nodes_)


def test_importances_are_the_decreases_of_impurity():
    X = np.array([[0, 0, 5], [0, 1, 5], [1, 0, 5], [1, 1, 5]] * 5)
    tree = grow(X, [0, 0, 1, 2] * 5, max_features=None)
    assert tree.feature_importances_ == pytest.approx([0.6, 0.4, 0])


@pytest.mark.parametrize(
    "name", ["n_cuts", "feature_power", *tree_module.USUAL_TREE_PARAMETERS]
)
def test_bad_parameters_are_named(name):
    with pytest.raises(ValueError, match=name):
        grow(*counts(), **{name: -1})
