"""What a user's model must be like for a bound on its held-out rows to be true."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils import get_tags

from skpacbayes._typing import Array, Matrix
from skpacbayes.certificate._evidence import Evidence

_N_PROBED_ROWS = 200
# Products in float32 round differently in batches of different sizes.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE = 1e-4, 1e-6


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
    elif _is_estimator(model) and not is_fitted_part(model):
        children = list(model.get_params(deep=False).values())
    else:
        children = []
    for child in children:
        yield from parts_of(child)


def is_fitted_part(part: Any) -> bool:
    """Whether ``part`` is an estimator that has learnt something."""
    return isinstance(part, FrozenEstimator) or (
        _is_estimator(part)
        and any(name.endswith("_") and not name.startswith("_") for name in vars(part))
    )


def is_pairwise(model: Any) -> bool:
    """Whether each column of the model's input stands for a training row."""
    return bool(get_tags(model).input_tags.pairwise)


def find_leak(model: Any) -> str | None:
    """Say how a clone of ``model`` may know rows that it is not fitted on.

    ``clone`` drops what ``warm_start`` would reuse, so that option is harmless.
    """
    if is_pairwise(model):
        return (
            f"{type(model).__name__} takes pairwise input, whose columns describe the "
            "rows that count. Pass the features, and let the model compute its kernel."
        )
    parts = list(parts_of(clone(model)))
    named = [_estimators_named_by(part) for part in parts if inspect.isfunction(part)]
    for part in *parts, *parts_of(named):
        if is_fitted_part(part) or _asks_for_prefit(part):
            return (
                f"{type(part).__name__} stays fitted when the model is cloned, so it "
                "may have seen the rows that count. Use unfitted parts, or certify the "
                "finished model on new rows with prefit=True."
            )
    return None


def find_batch_effect(predict: Callable[[Matrix], Array], X: Matrix) -> str | None:
    """Say so if a row's prediction changes with the call, its place or its batch.

    This tries a few batches, so it catches mistakes and proves nothing.
    """
    whole = np.asarray(predict(deepcopy(X)))  # a step may work in place
    by_output = np.argsort(whole.reshape(len(whole), -1)[:, 0], kind="stable")
    for rows in (by_output[::-2][:_N_PROBED_ROWS], by_output[:1], by_output[-1:]):
        again = np.asarray(predict(take_rows(X, rows)))
        if whole.dtype.kind == "f":
            slack = _SPREAD_TOLERANCE * np.ptp(whole)
            agrees = np.allclose(again, whole[rows], _SIZE_TOLERANCE, slack)
        else:
            agrees = np.array_equal(again, whole[rows])
        if not agrees:
            return (
                "A row's prediction is random, or depends on the rows that come with "
                "it. Use a model that predicts each row on its own."
            )
    return None


def withhold(evidence: Evidence, reason: str | None) -> Evidence:
    """Withhold the evidence's certificates, if there is a reason."""
    if reason is None:
        return evidence
    gibbs = evidence.gibbs_certificate
    return replace(
        evidence,
        certificate=evidence.certificate.withheld(reason),
        gibbs_certificate=gibbs and gibbs.withheld(reason),
    )


def _is_estimator(part: Any) -> bool:
    return hasattr(type(part), "get_params")


def _estimators_named_by(function: Any) -> list[Any]:
    """Return the estimators among the outer variables that a function itself reads."""
    values = [
        function.__globals__.get(step.argval)
        for step in dis.get_instructions(function)
        if step.opname == "LOAD_GLOBAL"
    ]
    values += function.__defaults__ or ()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not assigned yet
            values.append(cell.cell_contents)
    return [value for value in values if _is_estimator(value)]


def _asks_for_prefit(part: Any) -> bool:
    if not _is_estimator(part):
        return False
    parameters = part.get_params(deep=False)
    cv = parameters.get("cv")
    return bool(parameters.get("prefit")) or (isinstance(cv, str) and cv == "prefit")
