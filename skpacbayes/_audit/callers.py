"""What the call stack shows of the workflow around a fit."""

import inspect
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

_LIBRARIES = ("sklearn", "skpacbayes")
_WORKERS = ("joblib", "concurrent", "multiprocessing", "threading")
_DISPATCHERS = ("sklearn.utils.parallel", "skpacbayes._utils.parallel")


class Callers(NamedTuple):
    """The workflow that is running a fit, as far as this thread's stack shows it."""

    estimators: list[Any]  # those whose methods are running, outermost first
    splitters: list[Any]  # of searches and cross-validation functions
    have_groups: bool  # whether a search or a cross-validation was given groups
    raw_X: Any  # what the outermost pipeline was given, or None
    is_cut_off: bool  # whether the rest of the workflow is in another thread or process


def find_callers(estimator: Any) -> Callers:
    """Read the stack from inside ``estimator.fit``."""
    estimators, splitters, have_groups, raw_X = [estimator], [], False, None
    entry, is_cut_off = "fit", False
    for frame, _ in walk_stack(inspect.currentframe()):
        module, code = _module(frame), frame.f_code
        caller = _self_of(frame)
        if isinstance(caller, BaseEstimator) and caller is not estimators[-1]:
            estimators.append(caller)
        if isinstance(caller, Pipeline):
            raw_X = frame.f_locals.get("X", raw_X)
        if module.startswith("sklearn.model_selection."):
            arguments = frame.f_locals
            places = arguments, arguments.get("params") or {}
            have_groups |= any(place.get("groups") is not None for place in places)
            # A generator is spent by now, but the splitter made from it has its splits.
            held = *arguments.values(), *getattr(caller, "__dict__", {}).values()
            splitters += [one for one in held if hasattr(type(one), "get_n_splits")]
        if _is_plumbing(module):
            continue
        if module.partition(".")[0] in _LIBRARIES:
            entry = code.co_name
        elif caller is None and frame.f_back and _is_plumbing(_module(frame.f_back)):
            is_cut_off |= _serves_an_estimator(frame)
    # A user enters a library by a public name. Only its own workers start elsewhere.
    # A docstring's example is no worker, though it runs under its module's name.
    is_cut_off |= not entry[0].isalpha() and entry != "<module>"
    return Callers(estimators[:0:-1], splitters, have_groups, raw_X, is_cut_off)


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


def _self_of(frame: FrameType) -> Any:
    """Return the object whose method is running, however it spells its argument."""
    code = frame.f_code
    if code.co_argcount:
        first = frame.f_locals.get(code.co_varnames[0])
    elif code.co_flags & inspect.CO_VARARGS:
        rest = frame.f_locals.get(code.co_varnames[code.co_kwonlyargcount])
        first = rest[0] if isinstance(rest, tuple) and rest else None
    else:
        return None
    # A plain function may take an estimator first too.
    is_method = code.co_varnames[0] == "self" or (
        isinstance(first, BaseEstimator)
        and any(_defines(cls, code) for cls in type(first).__mro__)
    )
    return first if is_method else None


def _defines(cls: type, code: CodeType) -> bool:
    """Whether the code is a method of the class, or a decorator's stand-in for one."""
    if getattr(code, "co_qualname", "") == f"{cls.__qualname__}.{code.co_name}":
        return True
    return any(getattr(one, "__code__", None) is code for one in vars(cls).values())


def _is_plumbing(module: str) -> bool:
    return module in _DISPATCHERS or module.partition(".")[0] in _WORKERS


def _serves_an_estimator(task: FrameType) -> bool:
    """Whether an estimator class in the task's module names the task's function."""
    return any(
        _mentions(method.__code__, task.f_code)
        for value in list(task.f_globals.values())
        if isinstance(value, type) and issubclass(value, BaseEstimator)
        for method in vars(value).values()
        if inspect.isfunction(method) and method.__globals__ is task.f_globals
    )


def _mentions(code: CodeType, task: CodeType) -> bool:
    nested = (const for const in code.co_consts if isinstance(const, CodeType))
    is_named = code == task or task.co_name in code.co_names
    return is_named or any(_mentions(inner, task) for inner in nested)
