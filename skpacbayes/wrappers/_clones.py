"""Fitting a fresh copy of a user's model on some of the rows.

Whatever is changed to make a copy fit depends on its own rows and the set of labels
alone. A look at the other rows would void the bound that they give.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from skpacbayes._audit.searches import splits_by_group
from skpacbayes._audit.user_models import is_fitted_part, is_foreign
from skpacbayes._utils.columns import count_rows, naming_columns
from skpacbayes._utils.errors import raise_with
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.wrappers._model_checks import is_per_row, own_name, parts_of
from skpacbayes.wrappers.relabelling import RelabelledClassifier

# Parameters that tell a model how many classes there are.
_CLASS_COUNTS = {"priors", "class_prior", "class_weights", "class_names"}
_CLASS_COUNTS |= {"num_class", "num_classes", "n_classes", "classes_count"}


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
    model = seeded_clone(template, rng)
    return _fit(model, X, rows, y[rows], with_groups(model, groups, params))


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
    model = seeded_clone(template, rng)
    params = with_groups(model, groups, params)
    labels, present = classes[y[rows]], classes[is_present].tolist()
    settings = list(_settings(model))
    if any(_expects_every_class(name, value) for name, value in settings):
        absent = classes[~is_present]  # each gets a token row
        rows = np.append(rows, np.resize(rows, absent.size))
        return _fit(model, X, rows, np.append(labels, absent), params)
    numbers = list(range(len(classes)))
    has_gap = classes.tolist() == numbers and present != numbers[: len(present)]
    renumber = has_gap and any(map(is_foreign, parts_of(model)))
    renamed = dict(zip(present, numbers if renumber else present, strict=False))
    # The dictionaries are the clone's own.
    for weights in parts_of([v for name, v in settings if name == "class_weight"]):
        if isinstance(weights, dict):
            kept = {renamed[old]: w for old, w in weights.items() if old in renamed}
            weights.clear()
            weights.update(kept)
    model = RelabelledClassifier(model) if renumber else model
    return _fit(model, X, rows, labels, params)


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


def seeded_clone(template: Any, rng: np.random.Generator) -> Any:
    """Return a seeded clone, whose encoders accept levels that its rows lack."""
    model = clone(template, safe=False)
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
    with _routing_for(params):
        model.fit(take_rows(X, rows), y, **on_rows(params, rows, count_rows(X)))
    return model


def on_rows(params: Mapping[str, Any], rows: Indices, n_rows: int) -> dict[str, Any]:
    """Cut the fit parameters that have a value for each row, and copy the others."""
    return {
        name: take_rows(indexable(value)[0], rows)
        if is_per_row(name, value, n_rows)
        else deepcopy(value)  # a callback's state must not pass from fold to fold
        for name, value in params.items()
    }


def _routing_for(params: Mapping[str, Any]) -> AbstractContextManager[None]:
    """A pipeline understands ``step__name`` only while metadata routing is off."""
    names_a_step = any("__" in name for name in params)
    return config_context(enable_metadata_routing=False if names_a_step else None)


def _settings(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield the parameters of a model, of its steps and in its grids, by name."""
    for part in parts_of(model):
        if hasattr(type(part), "get_params") and not is_fitted_part(part):
            part = part.get_params(deep=False)
        if isinstance(part, Mapping):
            yield from ((own_name(str(name)), value) for name, value in part.items())


def _expects_every_class(name: str, value: Any) -> bool:
    if name == "objective":  # boosters refuse a multiclass one for two classes
        return str(value).startswith("multi")
    return name in _CLASS_COUNTS and value is not None


def with_groups(
    model: Any, groups: Indices | None, params: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Add the groups to some fit parameters, for each splitter that needs them."""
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
