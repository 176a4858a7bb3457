"""What a user's model must be like for a bound on its held-out rows to be true."""

import dis
import gc
import logging
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils import get_tags

from skpacbayes._audit.searches import find_dependent_rows
from skpacbayes._utils.typing import Array, Indices, Matrix

# Enough rows to show a batch effect, and few enough to cost little.
_N_PROBED_ROWS = 200
# Products in float32 round differently in batches of different sizes.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE = 1e-4, 1e-6
_LIBRARY_FOLDERS = sysconfig.get_path("stdlib"), "site-packages", "dist-packages"
# These lead to everything in the process, and hold no model of their own.
_DEAD_ENDS = FrameType, ModuleType, logging.Logger, logging.Handler


def is_pairwise(model: Any) -> bool:
    """Whether each column of the model's input stands for a training row."""
    return bool(get_tags(model).input_tags.pairwise)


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
            "rows that count. Pass the features, and let the model compute its kernel."
        )
    parts = list(_reachable_from(clone(model)))
    for part in parts:
        if is_fitted_part(part) or _asks_for_prefit(part):
            return (
                f"{type(part).__name__} stays fitted when the model is cloned, so it "
                "may have seen the rows that count. Use unfitted parts, or certify the "
                "finished model on new rows with prefit=True."
            )
    return find_dependent_rows(_splitters_in(parts), grouped)


def is_fitted_part(part: Any) -> bool:
    """Whether ``part`` is a model that has learnt something."""
    kind = type(part)
    if not any(hasattr(kind, method) for method in ("get_params", "fit", "predict")):
        return False
    if isinstance(part, FrozenEstimator) or not hasattr(kind, "fit"):
        return hasattr(kind, "predict")  # nothing can refit it
    if any(n.endswith("_") and n[0] != "_" for n in getattr(part, "__dict__", ())):
        return True
    # A model that needs no fit says that it is fitted, and so does its clone.
    return bool(
        hasattr(kind, "__sklearn_is_fitted__")
        and part.__sklearn_is_fitted__()
        and not clone(part, safe=False).__sklearn_is_fitted__()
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


def _splitters_in(parts: Iterable[Any]) -> list[Any]:
    return [part for part in parts if hasattr(type(part), "get_n_splits")]


def _reachable_from(root: Any) -> Iterator[Any]:
    """Yield every object that ``root`` holds, or that the user's code in it names."""
    seen, pending = {id(root): root}, [root]
    while pending:
        holder = pending.pop()
        yield holder
        for held in _held_by(holder):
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
