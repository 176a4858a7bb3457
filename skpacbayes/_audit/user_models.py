"""What a user's model must be like for a bound on its held-out rows to be true."""

import dis
import gc
import inspect
import logging
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags, get_tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name

from skpacbayes._audit.searches import find_dependent_rows
from skpacbayes._utils.typing import Array, Indices, Matrix

# Enough rows to show a batch effect, and few enough to cost little.
_N_PROBED_ROWS = 200
# Products in float32 round differently in batches of different sizes.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE = 1e-4, 1e-6
_LIBRARY_FOLDERS = sysconfig.get_path("stdlib"), "site-packages", "dist-packages"
# These lead to everything in the process, and hold no model of their own.
_DEAD_ENDS = FrameType, ModuleType, logging.Logger, logging.Handler
_OUTPUTS = "predict", "predict_proba", "decision_function", "transform"


def tags_of(model: Any) -> Tags:
    """Return the tags of a user's model, or the defaults if it has none to give."""
    try:
        return get_tags(model)
    except AttributeError:
        return get_tags(BaseEstimator())


def will_have(model: Any, method: str) -> bool:
    """Whether a fit leaves it this method, which a default stack hides until then."""
    parts = model.get_params().values() if hasattr(model, "get_params") else ()
    return hasattr(model, method) or (
        hasattr(type(model), method) and any(hasattr(part, method) for part in parts)
    )


def is_pairwise(model: Any) -> bool:
    """Whether each column of the model's input stands for a training row."""
    return bool(tags_of(model).input_tags.pairwise)


def find_leak(model: Any, grouped: bool, prefit: bool = False) -> str | None:
    """Say how a clone of ``model`` may know rows that it is not fitted on.

    ``clone`` drops what ``warm_start`` would reuse, so that option is harmless. Of a
    ``prefit`` model only the splitters matter: they may say that rows are dependent.
    """
    if prefit:
        return find_dependent_rows(_splitters_in(_reachable_from(model)), grouped)
    if is_pairwise(model):
        return (
            f"{type(model).__name__} takes pairwise input, whose columns describe the "
            "rows used for the bound. Pass the features, and let the model compute its "
            "kernel."
        )
    fresh = clone(model, safe=False)
    parts = list(_reachable_from(fresh))
    refitted = {id(part): part for part in _reachable_from(fresh, _refits_nothing)}
    for part in parts:
        is_merely_held = id(part) not in refitted and is_foreign(part)
        if is_merely_held or is_fitted_part(part) or _asks_for_prefit(part):
            return (
                f"{type(part).__name__} stays fitted when the model is cloned, so it "
                "may have seen the rows used for the bound. Use unfitted parts, or "
                "certify the finished model on new rows with prefit=True."
            )
    return find_dependent_rows(_splitters_in(parts), grouped)


def is_fitted(model: Any) -> bool:
    """Whether a model from any library, or a bare ``predict``, is ready to predict."""
    if isinstance(model, Pipeline):
        return is_fitted(model[-1])
    return (
        not hasattr(model, "fit")
        or is_fitted_part(model)
        or _state(model) is True
        or not tags_of(model).requires_fit
    )


def is_fitted_part(part: Any) -> bool:
    """Whether ``part`` is a model that has learnt something."""
    if isinstance(part, FrozenEstimator) or not hasattr(type(part), "fit"):
        return hasattr(type(part), "predict")  # nothing can refit it
    if _has_fitted_attribute(part):
        return True
    state = is_foreign(part) and _state(part)
    try:  # a model that needs no fit says that it is fitted, and so does a new one
        return bool(state) and state != _state(_rebuilt(part))
    except (TypeError, RuntimeError):  # it cannot be rebuilt, so nothing clears it
        return True


def is_foreign(part: Any) -> bool:
    """Whether ``part`` is a model that need not keep scikit-learn's conventions."""
    kind = type(part)
    return (
        hasattr(kind, "fit")
        and any(hasattr(kind, method) for method in _OUTPUTS)
        and kind.__module__.partition(".")[0] not in ("sklearn", "skpacbayes")
    )


def find_batch_effect(
    predict: Callable[[Matrix], Array], X: Matrix, rows: Indices, whole: Array
) -> str | None:
    """Say so if a row's prediction changes with the call, its place or its batch.

    ``whole`` is what ``predict`` gave for those rows of ``X``. This tries a few
    batches, so it catches mistakes and proves nothing.
    """
    by_output = np.argsort(whole.reshape(len(whole), -1)[:, 0], kind="stable")
    for some in (by_output[::-2][:_N_PROBED_ROWS], by_output[:1], by_output[-1:]):
        again = np.asarray(predict(take_rows(X, rows[some])))
        if not agree(again.reshape(whole[some].shape), whole[some], whole):
            return (
                "A row's prediction is random, or depends on the rows that come with "
                "it. Use a model that predicts each row on its own."
            )
    return None


def agree(first: Array, second: Array, typical: Array) -> bool:
    """Whether two predictions are equal but for rounding, at the scale of some."""
    if typical.dtype.kind != "f":
        return np.array_equal(first, second)
    slack = _SPREAD_TOLERANCE * np.ptp(typical)
    return np.allclose(first, second, _SIZE_TOLERANCE, slack)


def _has_fitted_attribute(part: Any) -> bool:
    attributes = getattr(part, "__dict__", {}).items()
    return any(n[-1] == "_" and n[0] != "_" and v is not None for n, v in attributes)


def _state(model: Any) -> bool | dict[str, Any]:
    """Return whether a model says that it is fitted, or else an outline of it."""
    for question in "__sklearn_is_fitted__", "is_fitted":
        if callable(getattr(type(model), question, None)):
            return bool(getattr(model, question)())
    return {name: _outline(v) for name, v in getattr(model, "__dict__", {}).items()}


def _outline(value: Any) -> Any:
    """Return what a fit may change in a value, and a second construction does not."""
    if isinstance(value, int | float | np.ndarray):
        return str(value)
    if isinstance(value, dict | list | set | bytearray):
        return len(value)
    return type(value), _has_fitted_attribute(value)


def _rebuilt(model: Any) -> Any:
    """Return a new model with the same arguments."""
    if hasattr(model, "get_params"):
        return clone(model)
    names = inspect.signature(type(model)).parameters
    held = {name.lstrip("_"): v for name, v in getattr(model, "__dict__", {}).items()}
    return type(model)(**{name: held[name] for name in names if name in held})


def _refits_nothing(holder: Any) -> bool:
    if isinstance(holder, FunctionType):
        return holder.__name__ not in ("__init__", "fit", "fit_transform")
    return isinstance(holder, FunctionTransformer | MethodType | partial)


def _splitters_in(parts: Iterable[Any]) -> list[Any]:
    """Return the splitters, and the models whose ``cv`` may be ready splits."""
    needs = "get_n_splits", "get_params"
    return [part for part in parts if any(hasattr(type(part), n) for n in needs)]


def _reachable_from(
    root: Any, is_end: Callable[[Any], bool] = lambda _: False
) -> Iterator[Any]:
    """Yield every object that ``root`` holds, or that the user's code in it names."""
    seen, pending = {id(root): root}, [root]
    while pending:
        holder = pending.pop()
        yield holder
        for held in () if is_end(holder) else _held_by(holder):
            is_leaf = isinstance(held, str | int | float | None)
            if not is_leaf and id(held) not in seen:
                seen[id(held)] = held  # kept alive, so that its id is not reused
                pending.append(held)


def _held_by(holder: Any) -> list[Any]:
    if isinstance(holder, _DEAD_ENDS):
        return []
    if isinstance(holder, np.ndarray):
        return list(holder.flat) if holder.dtype == object else []
    if isinstance(holder, type):
        module = sys.modules.get(holder.__module__)
        return [] if _is_library(module) else [*vars(holder).values(), holder.__bases__]
    if isinstance(holder, FunctionType):
        # Of its module's variables, a function holds only those that it names.
        held = [holder.__closure__, holder.__defaults__, holder.__kwdefaults__]
        held.append(vars(holder))
        if not _is_library(sys.modules.get(holder.__globals__.get("__name__", ""))):
            held += _variables_read(holder.__code__, holder.__globals__)
        return held
    return gc.get_referents(holder)


def _variables_read(code: CodeType, variables: dict[str, Any]) -> list[Any]:
    steps = dis.get_instructions(code)
    values = [variables.get(s.argval) for s in steps if s.opname == "LOAD_GLOBAL"]
    for module in [v for v in values if isinstance(v, ModuleType)]:
        if not _is_library(module):
            values += [vars(module).get(name) for name in code.co_names]
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            values += _variables_read(nested, variables)
    return values


def _is_library(module: ModuleType | None) -> bool:
    """Whether a module is installed code, whose variables hold none of the user's."""
    package = getattr(module, "__name__", "__main__").partition(".")[0]
    if package == "__main__":
        return False
    path = getattr(module, "__file__", None) or ""
    return package in (*sys.builtin_module_names, "skpacbayes") or any(
        folder in path for folder in _LIBRARY_FOLDERS
    )


def _asks_for_prefit(part: Any) -> bool:
    if not hasattr(type(part), "get_params"):
        return False
    parameters = getattr(part, "__dict__", {})
    cv = parameters.get("cv")
    return bool(parameters.get("prefit")) or (isinstance(cv, str) and cv == "prefit")
