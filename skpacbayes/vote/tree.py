"""The voter of a forest: a randomised tree that grows without sorting."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import skpacbayes.vote._tree_kernels as kernels
from skpacbayes._utils import constraints, inputs
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.constraints import COUNT, UNIT, Range, Rule, one_of, whole_from
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.stored import Versioned
from skpacbayes.vote._tree_kernels import Columns, Scratch, SparseRows, grow_nodes

# Sparse columns are slower to read, so they are kept only where they save this much.
_SPARSE_SAVING = 16
# A block of rows stays in the cache while every tree reads it.
_BLOCK_ROWS, _BLOCK_CELLS = 2048, 2**19
# Ctrl-C waits for a kernel, so each call reads about this many values.
_VALUES_PER_CALL = 2**23
_NO_TARGETS = np.empty(0)


def _count_or_share(counts: Range, *words: str | None) -> Rule:
    shares = constraints.interval(0, 1, "(]")
    return Rule(
        " or ".join([counts.wanted, "a float in (0, 1]", *map(repr, words)]),
        lambda value: (
            (counts if isinstance(value, Integral) else shares).accepts(value)
            or one_of(*words).accepts(value)
        ),
    )


# The parameters that scikit-learn's trees have too, and that a vote passes on.
USUAL_TREE_PARAMETERS: dict[str, constraints.Constraint] = {
    "max_depth": COUNT.or_one_of(None),
    "min_samples_split": _count_or_share(whole_from(2)),
    "min_samples_leaf": _count_or_share(COUNT),
    "max_features": _count_or_share(COUNT, "auto", "sqrt", "log2", None),
}


class RandomTreeClassifier(ClassifierMixin, Versioned, BaseEstimator):
    """A randomised decision tree, for the forests of ``PACBayesMajorityVote``.

    A node draws some of the features, lays ``n_cuts`` evenly spaced cuts
    over each one's range with a random shift, and takes the cut of lowest Gini
    impurity. Where a sentinel or a long tail crowds most rows between two cuts, it lays
    more cuts there. The tree depends neither on the features' units and offsets, nor on
    constant columns. It accepts NaN and sparse input. It issues no certificate.

    Parameters
    ----------
    n_cuts : int, default=16
        The cuts tried for each feature. One gives an extremely randomised tree, and
        many give a random forest's.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a share of the rows.
    feature_power : float, default=0.5
        A node tries about ``n_features ** feature_power`` features, where columns that
        are constant on the training rows do not count.
    random_state : int, RandomState instance or None, default=None
        Seeds the features and cuts. A vote seeds its trees itself.
    max_depth : int, default=None
        The most splits on the way to a leaf. None sets no limit.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of the rows.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The features that a node tries, of those that vary: a number, a share, a
        function of their number, or None for all. "auto" follows ``feature_power``.

    Attributes
    ----------
    nodes_ : structured ndarray of shape (n_nodes,)
        A row goes from a node to ``left``, or to ``left + 1`` if its column
        ``feature // 2`` exceeds ``threshold``, or is NaN where ``feature`` is odd.
        A leaf has ``left == 0``, and predicts ``classes_[feature]``.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the decrease in Gini impurity.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from skpacbayes.vote.tree import RandomTreeClassifier
    >>> tree = RandomTreeClassifier().fit([[0.0], [1.0]], ["no", "yes"])
    >>> tree.predict([[-1.0], [2.0]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        n_cuts: int = 16,
        min_samples_split: float = 2,
        feature_power: float = 0.5,
        random_state: Seed = None,
        *,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "auto",
    ) -> None:
        self.n_cuts = n_cuts
        self.min_samples_split = min_samples_split
        self.feature_power = feature_power
        self.random_state = random_state
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in Gini impurity."""
        check_is_fitted(self)
        if not hasattr(self, "_gains_"):
            raise AttributeError("This tree was stored without importances. Refit it.")
        return spread_importances(*self._gains_, self.n_features_in_)

    def fit(self, X: Matrix, y: ArrayLike) -> "RandomTreeClassifier":
        """Grow the tree on all of the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels.

        Returns
        -------
        self : object
            The fitted tree.
        """
        inputs.check_same_order(X=X, y=y)
        classes, labels = inputs.encode_labels(inputs.as_target(y))
        X = validate_features(self, X, reset=True)
        inputs.check_lengths(X, labels)
        self._check_parameters(len(classes))
        rng = make_stream(self.random_state, len(labels))
        rows = np.arange(len(labels))
        return self._grow(as_columns(X), classes, labels.astype(np.uint32), rows, rng)

    def predict(self, X: Matrix) -> Array:
        """Return the label of each row's leaf.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        check_is_fitted(self)
        blocks = prediction_blocks(validate_features(self, X, reset=False))
        return self.classes_[np.concatenate([self._vote(block) for block in blocks])]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self, n_classes: int) -> None:
        own = {"n_cuts": COUNT, "feature_power": UNIT}
        constraints.check_parameters(vars(self), **own, **USUAL_TREE_PARAMETERS)
        constraints.check_memory(8 * (self.n_cuts + 2) * n_classes, "Lower n_cuts.")

    def _grow(
        self,
        columns: Columns,
        classes: Array,
        labels: Array,
        rows: Array,
        rng: np.random.Generator,
        targets: Floats = _NO_TARGETS,
    ) -> "RandomTreeClassifier":
        """Fit on some sorted rows of validated data, as ``grow_nodes`` does."""
        rows, features, scratch = prepare_rows(columns, rows, labels.size)
        limits, n_classes = self._limits(rows.size, features.size), len(classes)
        histogram = np.empty((limits[0] + 1) * n_classes, np.intp)
        tallies = np.full(n_classes, -1), np.empty(n_classes, np.intp), histogram
        problem = columns, labels, targets, rows, features, scratch, tallies, limits
        nodes, gains = (
            np.zeros(2 * rows.size, kernels.NODE),
            np.zeros(columns[2].size - 1),
        )
        unfinished, sizes = np.empty((rows.size + 1, 5), np.intp), np.ones(2, np.intp)
        unfinished[0] = 0, 0, rows.size, 0, 0
        while sizes[1]:
            grow_nodes(*problem, rng, nodes, gains, unfinished, sizes, _VALUES_PER_CALL)
        nodes.resize(sizes[0], refcheck=False)
        self.nodes_, self.classes_ = nodes, classes
        used = np.sort(features[gains[features] > 0])
        self._gains_, self.n_features_in_ = (used, gains[used]), gains.size
        return self

    def _limits(self, n_rows: int, n_features: int) -> kernels.Limits:
        def count(value: Any, total: int, rounded: Any = math.ceil) -> int:
            whole = value if isinstance(value, Integral) else rounded(value * total)
            return int(min(max(whole, 1), total + 1))

        named = {
            "auto": n_features ** float(self.feature_power),
            "sqrt": math.sqrt(n_features),
            "log2": math.log2(max(n_features, 1)),
            None: n_features,
        }
        tried: Any = self.max_features
        min_leaf = count(self.min_samples_leaf, n_rows)
        return (
            int(self.n_cuts),
            count(int(named[tried]) if tried in named else tried, n_features, int),
            max(count(self.min_samples_split, n_rows), 2 * min_leaf),
            min_leaf,
            count(self.max_depth or n_rows, n_rows),
        )

    def _vote(self, block: Floats | SparseRows) -> Array:
        """Return positions in ``classes_`` for one of :func:`prediction_blocks`."""
        if isinstance(block, tuple):
            votes = np.empty(block[2].size - 1, np.uint32)
            kernels.fill_sparse_votes(self.nodes_, block, votes)
        else:
            votes = np.empty(len(block), np.uint32)
            kernels.fill_votes(self.nodes_, block, votes)
        return votes


def validate_features(estimator: Any, X: Matrix, *, reset: bool) -> Matrix:
    """Accept numbers and NaN, and leave conversions to the code that reads them."""
    return inputs.check_numeric_features(
        estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan"
    )


def as_columns(X: Matrix) -> Columns:
    """Copy the features into the layout that trees grow from."""
    n_rows, n_features = X.shape
    if sparse.issparse(X) and 0 < _SPARSE_SAVING * X.nnz < n_rows * n_features:
        X = X.tocsc().astype(np.float64)
        X.sum_duplicates()
        return X.data, X.indices.astype(np.uint32), X.indptr.astype(np.intp)
    data, size = np.empty((n_features, n_rows)), max(1, _BLOCK_CELLS // n_features)
    for rows in row_blocks(n_rows, 1, size):
        data[:, rows] = to_dense(X[rows]).T
    return data.ravel(), np.empty(0, np.uint32), n_rows * np.arange(n_features + 1)


def spread_importances(features: Indices, gains: Floats, n_features: int) -> Floats:
    """Return every feature's share of the gains; all zero if nothing was gained."""
    return np.bincount(features, gains / (gains.sum() or 1.0), n_features).astype(float)


def prediction_blocks(X: Matrix) -> Iterator[Floats | SparseRows]:
    """Yield the rows a few at a time, in a layout that trees predict from."""
    size = max(1, _BLOCK_CELLS // X.shape[1])
    if size >= _BLOCK_ROWS or not sparse.issparse(X):
        for rows in row_blocks(X.shape[0], 1, min(size, _BLOCK_ROWS)):
            yield np.require(to_dense(X[rows]), np.float64, ["C", "A", "W"])
        return
    zeros = np.zeros(X.shape[1])
    for rows in row_blocks(X.shape[0], 1, _BLOCK_ROWS):
        starts = X.indptr[rows.start : rows.stop + 1].astype(np.intp)
        entries = slice(starts[0], starts[-1])
        data = np.require(X.data[entries], np.float64, ["C", "A", "W"])
        indices = np.require(X.indices[entries], np.int32, ["C", "A", "W"])
        yield data, indices.view(np.uint32), starts - starts[0], zeros


def to_dense(X: Matrix) -> Floats:
    """Return a dense array as it is, and a sparse one as a dense copy."""
    return X.toarray() if sparse.issparse(X) else X


def prepare_rows(
    columns: Columns, rows: Array, n_rows: int
) -> tuple[Array, Indices, Scratch]:
    """Return a copy of ``rows`` to reorder, the features that vary there, and room."""
    rows = rows.astype(np.uint32)
    places, codes, spare = np.empty((3, rows.size), np.uint32)
    scratch = np.empty(rows.size), places, codes, spare, np.zeros(n_rows, np.uint32)
    stored = np.flatnonzero(np.diff(columns[2]))  # hashed features are mostly empty
    return rows, kernels.varying_features(columns, stored, rows, scratch), scratch
