"""A frame's text columns as numbers, with one indicator for each level.

The levels come from all the rows, and that tells a vote nothing: it drops each column
that is constant on its training rows, so it is the vote that their levels would give.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.steps import AFFINE, ONE_HOT
from skpacbayes._utils.columns import is_frame, is_missing, track_names
from skpacbayes._utils.typing import Array, Floats, Matrix
from skpacbayes.vote.tree import validate_features
from skpacbayes.wrappers import RelabelledClassifier

_TEXTS = nw.String, nw.Categorical, nw.Enum
_MOST_DENSE_LEVELS = 100  # beyond this, the zeros cost more than the numbers save


class FrameMixin:
    """Reads numbers and gaps as they are, and adds the indicators after them."""

    estimators_: list[Any]
    weights_: Floats
    n_features_in_: int
    _text_columns_: tuple[int, ...]

    def _convert_features(self, X: Matrix, *, reset: bool) -> Matrix:
        if reset:
            types = nw.from_native(X).schema.dtypes() if is_frame(X) else []
            self._text_columns_ = tuple(j for j, t in enumerate(types) if t in _TEXTS)
        if not self._text_columns_:
            return validate_features(self, X, reset=reset)
        if not is_frame(X):
            raise TypeError("The model was fitted on a frame with texts. Pass a frame.")
        track_names(self, X, reset)
        frame: Any = nw.from_native(X)
        texts = [frame[:, j] for j in self._text_columns_]
        # Zeros keep the texts' places, so that messages name the right columns.
        zeros = frame.with_columns(nw.lit(0.0).alias(text.name) for text in texts)
        numbers = validate_features(self, zeros.to_native(), reset=reset)
        levels = np.column_stack([_as_levels(text.to_list()) for text in texts])
        if reset:  # plain arrays, so that no pickle is tied to scikit-learn's version
            self._levels_ = [np.array(sorted(set(own)), object) for own in levels.T]
        encoder = OneHotEncoder(categories=self._levels_, handle_unknown="ignore")
        indicators = encoder.set_output(transform="default").fit_transform(levels)
        if indicators.shape[1] > _MOST_DENSE_LEVELS:
            return sparse.hstack([numbers, indicators], "csr")
        return np.hstack([numbers, indicators.toarray()])

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return frozenset({AFFINE, ONE_HOT})

    @property
    def feature_importances_(self) -> Floats:
        """The voters' own importances, averaged by their weights."""
        check_is_fitted(self)
        importances: Any = 0
        for voter, weight in zip(self.estimators_, self.weights_, strict=True):
            model = voter.estimator_ if type(voter) is RelabelledClassifier else voter
            if weight and not isinstance(model, DummyClassifier):
                importances = importances + weight * model.feature_importances_
        owners = np.arange(self.n_features_in_)
        if self._text_columns_:  # a level's importance goes to its column
            sizes = list(map(len, self._levels_))
            owners = np.append(owners, np.repeat(self._text_columns_, sizes))
        total = np.bincount(owners, np.broadcast_to(importances, owners.shape))
        return total / (total.sum() or 1.0)


def _as_levels(values: list[Any]) -> Array:
    """A gap is a level of its own, and 1.0 is the level 1, as pandas may read it."""
    whole = {v: int(v) for v in set(values) if isinstance(v, float) and v.is_integer()}
    names = {v: "" if is_missing(v) else str(whole.get(v, v)) for v in set(values)}
    return np.array([names[value] for value in values], object)
