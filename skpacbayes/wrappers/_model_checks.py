"""What a user's model and its fit parameters hold, and which of them to refuse."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, indexable
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skpacbayes._audit.user_models import is_fitted_part, tags_of, will_have
from skpacbayes._utils.columns import check_same_names, column_names, count_rows
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.typing import Matrix

# Names of fit parameters: those for other rows,
_OTHER_ROWS = re.compile(r"(^|_)(evals?|val|valid|validation|test|holdout)(_|$)")
# those for a model to start from,
_START = re.compile(r"^(?!n_).*_init$|^init(ial)?(?!_score$|_epoch$)(_|$)|^xgb_model$")
# those that describe no rows, whatever their length,
_NO_ROWS = re.compile(r"^eval_(metric|names|at)$|^feature_|_features?$|^classes$")
# and those whose value for a row may be as wide as X.
_SCORES = ("init_score", "base_margin")


def check_model(name: str, model: Any) -> None:
    """Require an estimator that can predict."""
    is_estimator = hasattr(type(model), "fit") and hasattr(model, "get_params")
    if not (is_estimator and will_have(model, "predict")):
        raise ValueError(
            f"{name} must be a scikit-learn estimator with fit and predict; "
            f"got {model!r}."
        )


def check_fit_params(
    model: Any, params: Mapping[str, Any], X: Matrix, *, grouped: bool
) -> dict[str, Any]:
    """Refuse parameters that would void the bound, and resolve routing's aliases."""
    own_names = {alias: name for name, alias in _aliases(model, "fit").items()}
    params = {own_names.get(name, name): value for name, value in params.items()}
    splitters = [part for part in parts_of(model) if hasattr(part, "get_n_splits")]
    group_names = {"groups", *(_aliases(s, "split").get("groups") for s in splitters)}
    n_rows = count_rows(X)
    for name, value in params.items():
        own = own_name(name)
        is_plain = isinstance(value, Number) or _NO_ROWS.search(own)
        if value is None or (is_plain and not _START.search(own)):
            continue
        if own in group_names and not grouped:
            raise ValueError(
                f"{name} says that the rows come in groups, which the certificate must "
                "know too. Pass them to fit as groups."
            )
        per_row = is_per_row(name, value, n_rows)
        if own == "sample_weight" and not per_row:
            raise ValueError(f"{name} must have one value for each of {n_rows} rows.")
        holds_rows = (
            _is_like(value, X) and own not in _SCORES if per_row else _has_rows(value)
        )
        if holds_rows or _OTHER_ROWS.search(own) or _START.search(own):
            raise ValueError(
                f"The fit parameter {name} may hold, or have learnt from, the rows "
                "that the certificate counts. Let the model start afresh and set aside "
                "its own rows for early stopping, as with validation_fraction, or fit "
                "it yourself and certify it on new rows with prefit=True."
            )
    return params


def check_prefit_columns(model: Any, X: Matrix) -> None:
    """Require the columns that a finished model knows, which it may not do itself."""
    names, fitted = column_names(X), getattr(model, "feature_names_in_", None)
    if names is None or fitted is None or _selects_by_name(model):
        return
    # LightGBM invents names for an array's columns, and replaces spaces.
    if list(fitted) != [f"Column_{j}" for j in range(len(fitted))]:
        known = {str(name).replace(" ", "_"): str(name) for name in fitted}
        names = [known.get(name.replace(" ", "_"), name) for name in names]
        with explaining("With prefit=True, X needs the model's own columns."):
            check_same_names(names, list(map(str, fitted)))


def input_tags_of(models: list[Any]) -> InputTags:
    """Return the kinds of input that all of the models accept."""
    each = [tags_of(model).input_tags for model in models]
    tags = deepcopy(each[0])
    tags.sparse = all(one.sparse for one in each)
    tags.allow_nan = all(one.allow_nan for one in each)
    tags.positive_only = any(one.positive_only for one in each)
    return tags


def parts_of(model: Any) -> Iterator[Any]:
    """Yield ``model`` and all that its parameters hold, short of a fitted part's."""
    yield model
    children: Iterable[Any] = ()
    if isinstance(model, Mapping):
        children = model.values()
    elif isinstance(model, list | tuple):
        children = model
    elif isinstance(model, np.ndarray) and model.dtype == object:
        children = model.flat
    elif isinstance(model, partial):
        children = model.func, model.args, model.keywords
    elif inspect.ismethod(model):
        children = [model.__self__]
    elif hasattr(type(model), "get_params") and not is_fitted_part(model):
        children = model.get_params(deep=False).values()
    for child in list(children):
        yield from parts_of(child)


def own_name(name: str) -> str:
    """Return a parameter's name without the steps that lead to it."""
    return name.rpartition("__")[2]


def is_per_row(name: str, value: Any, n_rows: int) -> bool:
    """Whether a fit parameter has a value for each row, and so is cut with them."""
    return (
        _is_sequence(value)
        and count_rows(value) == n_rows
        and not _NO_ROWS.search(own_name(name))
    )


def _aliases(model: Any, method: str) -> dict[str, str]:
    """Map arguments to the names that they were requested by; a router does its own."""
    if not get_config()["enable_metadata_routing"]:
        return {}
    routing = get_routing_for_object(model)
    if not isinstance(routing, MetadataRequest):
        return {}
    requests = getattr(routing, method).requests
    return {name: alias for name, alias in requests.items() if isinstance(alias, str)}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))


def _is_like(value: Any, X: Matrix) -> bool:
    """Whether ``value`` is a table as wide as ``X``, so perhaps its rows reordered."""
    first = [getattr(take_rows(indexable(v)[0], [0]), "shape", ()) for v in (value, X)]
    return first[0] == first[1] and first[0][1:] > (1,)


def _has_rows(value: Any) -> bool:
    """Whether ``value`` is or holds a table, a data set, a model or coefficients."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_is_sequence(item) or _has_rows(item) for item in value)
    return (
        len(getattr(value, "shape", ())) > 1
        or (isinstance(value, np.ndarray) and value.dtype.kind == "f")
        or any(hasattr(value, name) for name in ("get_label", "dataset", "__next__"))
        or any(map(is_fitted_part, parts_of(value)))
    )


def _selects_by_name(model: Any) -> bool:
    if isinstance(model, FrozenEstimator):
        return _selects_by_name(model.estimator)
    if isinstance(model, Pipeline):
        return _selects_by_name(model.steps[0][1])
    if hasattr(model, "best_estimator_"):
        return _selects_by_name(model.best_estimator_)
    return isinstance(model, ColumnTransformer)
