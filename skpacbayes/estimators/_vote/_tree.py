"""The default voter: a randomised tree that grows without sorting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skpacbayes._checks import check_integer, check_memory, check_number
from skpacbayes._public import public
from skpacbayes._streams import make_stream
from skpacbayes._typing import Array, Floats, Matrix, Seed
from skpacbayes.estimators._vote._tree_kernels import (
    NODE,
    Columns,
    fill_votes,
    grow_tree,
)

# Sparse columns are slower to read, so they are kept only where they save this much.
_SPARSE_SAVING = 16
# A block of rows stays in the cache while every tree reads it.
_BLOCK_ROWS, _BLOCK_CELLS = 2048, 2**19


@public("skpacbayes.tree")
class RandomTreeClassifier(ClassifierMixin, BaseEstimator):
    """A randomised decision tree, the default voter of ``PACBayesMajorityVote``.

    A node draws some of the features, lays ``n_cuts`` evenly spaced cuts
    over each one's range with a random shift, and takes the cut of lowest Gini
    impurity. The tree depends neither on the features' units and offsets, nor on
    constant columns. It accepts NaN and sparse input. It issues no certificate.

    Parameters
    ----------
    n_cuts : int, default=16
        The cuts tried for each feature. One gives an extremely randomised tree, and
        many give a random forest's.
    min_samples_split : int, default=2
        The fewest rows in a node that may be split.
    feature_power : float, default=0.5
        A node tries about ``n_features ** feature_power`` features, where columns that
        are constant on the training rows do not count.
    random_state : int, RandomState instance or None, default=None
        Seeds the features and cuts. A vote seeds its trees itself.

    Attributes
    ----------
    nodes_ : structured ndarray of shape (n_nodes,)
        A row goes from a node to ``left``, or to ``left + 1`` if its column
        ``feature // 2`` exceeds ``threshold``, or is NaN where ``feature`` is odd.
        A leaf has ``left == 0``, and predicts ``classes_[feature]``.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from skpacbayes.tree import RandomTreeClassifier
    >>> tree = RandomTreeClassifier().fit([[0.0], [1.0]], ["no", "yes"])
    >>> tree.predict([[-1.0], [2.0]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        n_cuts: int = 16,
        min_samples_split: int = 2,
        feature_power: float = 0.5,
        random_state: Seed = None,
    ) -> None:
        self.n_cuts = n_cuts
        self.min_samples_split = min_samples_split
        self.feature_power = feature_power
        self.random_state = random_state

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
        X, y = validate_features(self, X, y=y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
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
        blocks = dense_blocks(validate_features(self, X, reset=False))
        return self.classes_[np.concatenate([self._vote(block) for block in blocks])]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _grow(
        self,
        columns: Columns,
        classes: Array,
        labels: Array,
        rows: Array,
        rng: np.random.Generator,
    ) -> "RandomTreeClassifier":
        """Fit on some sorted rows of validated data."""
        check_integer("n_cuts", self.n_cuts)
        check_integer("min_samples_split", self.min_samples_split, 2)
        check_number("feature_power", self.feature_power, 0, 1, "[]")
        check_memory(8 * (self.n_cuts + 2) * len(classes), "Lower n_cuts.")
        nodes = np.zeros(2 * rows.size, NODE)
        n_nodes = grow_tree(
            columns,
            labels,
            len(classes),
            rows.astype(np.uint32),
            int(self.n_cuts),
            int(self.min_samples_split),
            float(self.feature_power),
            rng,
            nodes,
        )
        nodes.resize(n_nodes, refcheck=False)
        self.nodes_, self.classes_ = nodes, classes
        self.n_features_in_ = columns[2].size - 1
        return self

    def _vote(self, block: Floats) -> Array:
        """Return positions in ``classes_`` for one of :func:`dense_blocks`."""
        votes = np.empty(len(block), np.uint32)
        fill_votes(self.nodes_, block, votes)
        return votes


def validate_features(estimator: Any, X: Matrix, **options: Any) -> Any:
    """Accept numbers and NaN, and leave conversions to the code that reads them."""
    return validate_data(
        estimator, X, accept_sparse="csr", ensure_all_finite="allow-nan", **options
    )


def as_columns(X: Matrix) -> Columns:
    """Copy the features into the layout that trees grow from."""
    n_rows, n_features = X.shape
    if sparse.issparse(X) and 0 < _SPARSE_SAVING * X.nnz < n_rows * n_features:
        X = X.tocsc().astype(np.float64)
        X.sum_duplicates()
        no_flags = np.empty((n_features, 0), np.uint8)
        return X.data, X.indices.astype(np.uint32), X.indptr.astype(np.intp), no_flags
    dense = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
    flags = np.ascontiguousarray((dense != dense[0]).T)
    others = dense[flags.argmax(axis=1), np.arange(n_features)]
    has_two = np.all(~flags.T | (dense == others), axis=0) & (n_rows > 2)
    pairs = np.column_stack([dense[0], others])
    data = [pairs[j] if has_two[j] else dense[:, j] for j in range(n_features)]
    starts = np.cumsum([0, *map(len, data)], dtype=np.intp)
    return np.concatenate(data), np.empty(0, np.uint32), starts, flags.view(np.uint8)


def dense_blocks(X: Matrix) -> Iterator[Floats]:
    """Yield the rows a few at a time, in the layout that trees predict from."""
    size = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // X.shape[1]))
    for start in range(0, X.shape[0], size):
        block = X[start : start + size]
        dense = block.toarray() if sparse.issparse(block) else block
        yield np.require(dense, np.float64, ["C", "A", "W"])
