"""Fitting a fresh copy of a user's model on some of the rows.

Whatever is changed to make a copy fit depends on its own rows and the set of labels
alone. A look at the other rows would void the bound that they give.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from skpacbayes._audit.inner_models import is_fitted_part
from skpacbayes._audit.searches import splits_by_group
from skpacbayes._learners.model_checks import is_per_row, own_name, parts_of
from skpacbayes._utils.columns import count_rows, naming_columns
from skpacbayes._utils.errors import raise_with
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.relabelling import RelabelledClassifier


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
        if is_per_row(name, value, count_rows(X))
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
            if own_name(str(name)) == "class_weight":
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
