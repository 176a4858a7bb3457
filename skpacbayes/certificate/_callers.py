"""What the call stack shows of the workflow around a fit."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator


class Callers(NamedTuple):
    """The estimators whose methods are running, outermost first.

    ``have_groups`` tells whether a search or a cross-validation was given ``groups``.
    """

    estimators: list[Any]
    have_groups: bool


def find_callers(estimator: Any) -> Callers:
    """Look up the stack of this thread, from inside ``estimator.fit``."""
    estimators, have_groups = [estimator], False
    frame = inspect.currentframe()
    while frame is not None:
        code = frame.f_code
        if code.co_argcount and code.co_varnames[0] == "self":
            caller = frame.f_locals.get("self")
            if isinstance(caller, BaseEstimator) and caller is not estimators[-1]:
                estimators.append(caller)
        if code.co_name in ("fit", "cross_validate"):
            module = frame.f_globals.get("__name__", "")
            if module.startswith("sklearn.model_selection."):
                have_groups |= _has_groups(frame.f_locals)
        frame = frame.f_back
    return Callers(estimators[:0:-1], have_groups)


def _has_groups(arguments: Mapping[str, Any]) -> bool:
    """Read the public arguments ``groups`` and ``params`` of a running call."""
    places = arguments, arguments.get("params") or {}
    return any(place.get("groups") is not None for place in places)
