"""Fitting a fresh copy of a user's model on some of the rows."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags, indexable
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import validate_data

from skpacbayes._typing import Array, Indices, Matrix
from skpacbayes.certificate._searches import splits_by_group
from skpacbayes.estimators._inner_checks import is_fitted_part, parts_of


def fit_on_rows(
    template: Any,
    X: Matrix,
    y: Array,
    groups: Indices | None,
    rows: Indices,
    rng: np.random.Generator,
) -> Any:
    """Return a clone fitted on ``rows``, with ``rng`` for any seed that was None."""
    model = clone(template)
    for part in parts_of(model):
        if getattr(part, "random_state", 0) is None and not is_fitted_part(part):
            part.random_state = int(rng.integers(2**31))
    names = [] if groups is None else _group_arguments(model)
    extras = {name: take_rows(groups, rows) for name in names}
    model.fit(take_rows(X, rows), y[rows], **extras)
    return model


def classifier_for(template: Any, y: Array) -> Any:
    """Return ``template``, or a constant for one class, which many models refuse."""
    return DummyClassifier() if np.all(y == y[0]) else template


def input_tags_of(models: list[Any]) -> InputTags:
    """Return the kinds of input that all of the models accept."""
    each = [get_tags(model).input_tags for model in models]
    tags = deepcopy(each[0])
    tags.sparse = all(one.sparse for one in each)
    tags.allow_nan = all(one.allow_nan for one in each)
    tags.positive_only = any(one.positive_only for one in each)
    return tags


def count_rows(X: Matrix) -> int:
    """Count the rows of any container; a sparse matrix has no ``len``."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def pass_through(estimator: Any, X: Matrix, *, reset: bool) -> Matrix:
    """Record or compare the columns, and keep the container if rows can be taken."""
    (X,) = indexable(X)
    if count_rows(X) == 0:
        raise ValueError("X has no rows, while a minimum of 1 is required.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def _group_arguments(model: Any) -> list[str]:
    """Return the arguments of ``fit`` that take groups to the splitters inside."""
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(model).consumes("fit", ["groups"]))
    if isinstance(model, Pipeline):
        return [
            f"{name}__{argument}"
            for name, step in model.steps
            for argument in _group_arguments(step)
        ]
    return ["groups"] if hasattr(model, "cv") and splits_by_group(model) else []
