"""Fitting a fresh copy of a user's model on some of the rows.

Whatever is changed to make a copy fit depends on its own rows and the set of labels
alone. A look at the other rows would void the bound that they give.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import deepcopy
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import InputTags, get_tags, indexable
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skpacbayes._audit.inner_models import is_fitted_part
from skpacbayes._audit.searches import splits_by_group
from skpacbayes._utils.inputs import (
    check_same_names,
    column_names,
    count_rows,
    explaining,
    naming_columns,
    raise_with,
)
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.relabelling import RelabelledClassifier

# Names of fit parameters: those for other rows, or for a model trained on them,
_OTHER_ROWS = re.compile(
    r"(^|_)(evals?|val|valid|validation|test|holdout)(_|$)|^(init|xgb)_model$"
)
# those that describe no rows, whatever their length,
_NO_ROWS = re.compile(
    r"^eval_(metric|names|at)$|^feature_|_features?$|^classes$|_init$"
)
# and those whose value for a row may be as wide as X.
_SCORES = ("init_score", "base_margin")


def check_model(name: str, model: Any) -> None:
    """Require an estimator that can predict."""
    needs = ("fit", "predict", "get_params", "__sklearn_tags__")
    if isinstance(model, type) or not all(hasattr(model, need) for need in needs):
        raise ValueError(
            f"{name} must be a scikit-learn estimator with fit and predict; "
            f"got {model!r}."
        )


def parts_of(model: Any) -> Iterator[Any]:
    """Yield ``model`` and all that its parameters hold, short of a fitted part's."""
    yield model
    if isinstance(model, Mapping):
        children = list(model.values())
    elif isinstance(model, list | tuple):
        children = list(model)
    elif isinstance(model, np.ndarray) and model.dtype == object:
        children = list(model.flat)
    elif isinstance(model, partial):
        children = [model.func, model.args, model.keywords]
    elif inspect.ismethod(model):
        children = [model.__self__]
    elif hasattr(type(model), "get_params") and not is_fitted_part(model):
        children = list(model.get_params(deep=False).values())
    else:
        children = []
    for child in children:
        yield from parts_of(child)


def fit_on_rows(
    template: Any,
    X: Matrix,
    y: Array,
    groups: Indices | None,
    rows: Indices,
    rng: np.random.Generator,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """Return a clone fitted on ``rows``, with ``rng`` for any seed that was None."""
    model = _prepare(template, rng)
    params = _with_groups(model, groups, params)
    return _fit(model, X, rows, y[rows], params)


def fit_classifier_on_rows(
    template: Any,
    X: Matrix,
    y: Array,
    classes: Array,
    groups: Indices | None,
    rows: Indices,
    rng: np.random.Generator,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """Do as ``fit_on_rows``, though ``rows`` may lack a class. ``y`` indexes them."""
    is_present = np.bincount(y[rows], minlength=len(classes)) > 0
    if is_present.sum() == 1:  # which many models refuse
        return fit_on_rows(DummyClassifier(), X, classes[y], None, rows, rng)
    if is_present.all():
        return fit_on_rows(template, X, classes[y], groups, rows, rng, params)
    model = _prepare(template, rng)
    params = _with_groups(model, groups, params)
    errors = []
    for attempt, added in _remedies(model, classes, is_present):
        taken = np.append(rows, np.resize(rows, added.size))
        labels = np.append(classes[y[rows]], added)
        try:
            _fit(attempt, X, taken, labels, params)
            _check_outputs(attempt, take_rows(X, rows[:1]), np.unique(labels).size)
        except Exception as error:
            errors.append(error)
        else:
            return attempt
    raise_with(errors[0], f"Its rows lack the classes {classes[~is_present].tolist()}.")


@contextmanager
def naming_part(part: str, X: Matrix, cure: str) -> Iterator[None]:
    """Add to any error the fold or bag that it came from, and what to change."""
    try:
        with naming_columns(X):
            yield
    except Exception as error:
        raise_with(
            error,
            f"The model failed in {part}.",
            "It trains on only some of the rows there. If it does fit all of them, "
            "make it accept rare classes and unseen categories (pool them, list them, "
            f"or set handle_unknown), or {cure}.",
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
        own = _own_name(name)
        if value is None or isinstance(value, Number) or _NO_ROWS.search(own):
            continue
        if own in group_names and not grouped:
            raise ValueError(
                f"{name} says that the rows come in groups, which the certificate must "
                "know too. Pass them to fit as groups."
            )
        is_per_row = _is_per_row(name, value, n_rows)
        if own == "sample_weight" and not is_per_row:
            raise ValueError(f"{name} must have one value for each of {n_rows} rows.")
        if _OTHER_ROWS.search(own) or (
            _is_like(value, X) and own not in _SCORES
            if is_per_row
            else _has_rows(value)
        ):
            raise ValueError(
                f"The fit parameter {name} may hold, or have learnt from, the rows "
                "that the certificate counts. Let the model set aside its own rows for "
                "early stopping, as with validation_fraction, or fit it yourself and "
                "certify it on new rows with prefit=True."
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
    each = [get_tags(model).input_tags for model in models]
    tags = deepcopy(each[0])
    tags.sparse = all(one.sparse for one in each)
    tags.allow_nan = all(one.allow_nan for one in each)
    tags.positive_only = any(one.positive_only for one in each)
    return tags


def _prepare(template: Any, rng: np.random.Generator) -> Any:
    """Return a seeded clone, whose encoders accept levels that its rows lack."""
    model = clone(template)
    for part in parts_of(model):
        if getattr(part, "random_state", 0) is None and not is_fitted_part(part):
            part.random_state = int(rng.integers(2**31))
        if (
            isinstance(part, OneHotEncoder | OrdinalEncoder)
            and part.handle_unknown == "error"
            and isinstance(part.categories, str)  # a user's own list is complete
            and not is_fitted_part(part)
        ):
            if isinstance(part, OrdinalEncoder):
                part.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
            elif part.min_frequency or part.max_categories:
                part.set_params(handle_unknown="infrequent_if_exist")
            else:
                part.set_params(handle_unknown="ignore")
    return model


def _fit(
    model: Any, X: Matrix, rows: Indices, y: Array, params: Mapping[str, Any]
) -> Any:
    own = {
        name: take_rows(indexable(value)[0], rows)
        if _is_per_row(name, value, count_rows(X))
        else deepcopy(value)  # a callback's state must not pass from fold to fold
        for name, value in params.items()
    }
    with _routing_for(params):
        model.fit(take_rows(X, rows), y, **own)
    return model


def _routing_for(params: Mapping[str, Any]) -> AbstractContextManager[None]:
    """A pipeline understands ``step__name`` only while metadata routing is off."""
    names_a_step = any("__" in name for name in params)
    return config_context(enable_metadata_routing=False if names_a_step else None)


def _remedies(
    model: Any, classes: Array, is_present: Array
) -> Iterator[tuple[Any, Array]]:
    """Yield clones to try where a class is absent, each with labels to add."""
    present, absent = classes[is_present].tolist(), classes[~is_present]
    yield clone(model), absent[:0]
    if _class_weights(model):
        yield _with_weights_for(model, present, present), absent[:0]
    numbers = list(range(len(classes)))
    if classes.tolist() == numbers and present != numbers[: len(present)]:
        renumbered = _with_weights_for(model, present, numbers[: len(present)])
        yield RelabelledClassifier(renumbered), absent[:0]
    # A model that was told the number of classes gets a token row for each one absent.
    yield clone(model), absent


def _class_weights(model: Any) -> list[dict[Any, float]]:
    """Return the dictionaries of class weights in a model, its steps and its grids."""
    found = []
    for part in parts_of(model):
        if hasattr(type(part), "get_params") and not is_fitted_part(part):
            part = part.get_params(deep=False)
        for name, value in part.items() if isinstance(part, Mapping) else ():
            if _own_name(str(name)) == "class_weight":
                found += [one for one in parts_of(value) if isinstance(one, dict)]
    return found


def _with_weights_for(model: Any, labels: list[Any], new_labels: list[Any]) -> Any:
    model = clone(model)  # which copies the dictionaries
    for weights in _class_weights(model):
        pairs = zip(labels, new_labels, strict=True)
        kept = {new: weights[old] for old, new in pairs if old in weights}
        weights.clear()
        weights.update(kept)
    return model


def _check_outputs(model: Any, row: Matrix, n_classes: int) -> None:
    """A model that was told of more classes may fit, and then answer for them all."""
    sizes = {"predict": 1, "predict_proba": n_classes}
    for method, size in sizes.items():
        found = size
        if not isinstance(model, FrozenEstimator):
            with suppress(AttributeError, NotImplementedError):
                found = np.size(getattr(model, method)(deepcopy(row)))
        if found != size:
            raise ValueError(f"{method} gives {found} values for a row, not {size}.")


def _own_name(name: str) -> str:
    return name.rpartition("__")[2]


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


def _is_per_row(name: str, value: Any, n_rows: int) -> bool:
    return (
        _is_sequence(value)
        and count_rows(value) == n_rows
        and not _NO_ROWS.search(_own_name(name))
    )


def _is_like(value: Any, X: Matrix) -> bool:
    """Whether ``value`` is a table as wide as ``X``, so perhaps its rows reordered."""
    first = [getattr(take_rows(indexable(v)[0], [0]), "shape", ()) for v in (value, X)]
    return first[0] == first[1] and first[0][1:] > (1,)


def _has_rows(value: Any) -> bool:
    """Whether ``value`` is or holds a table, a data set or a fitted model."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_is_sequence(item) or _has_rows(item) for item in value)
    return (
        len(getattr(value, "shape", ())) > 1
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


def _with_groups(
    model: Any, groups: Indices | None, params: Mapping[str, Any] | None
) -> dict[str, Any]:
    with _routing_for(params or {}):
        names = [] if groups is None else _group_arguments(model)
    return {**dict.fromkeys(names, groups), **(params or {})}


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
    return ["groups"] if hasattr(model, "cv") and splits_by_group(model.cv) else []
