"""What any model gives for some rows, as plain arrays."""

from typing import Any

import numpy as np

from skpacbayes._utils.errors import explaining
from skpacbayes._utils.typing import Array, Floats, Matrix

# The last places by which a sum of products may differ from one batch to another.
_ROUNDED_PLACES = 32


def predicted(model: Any, X: Matrix) -> Array:
    """Return one prediction for each row."""
    found = np.asarray(model.predict(X))
    if found.ndim == 0 or found.size != len(found):
        raise ValueError(
            f"{type(model).__name__}.predict must give one value for each row; got the "
            f"shape {found.shape}."
        )
    return found.reshape(-1)


def batch_rounding(outputs: Array | float) -> Floats:
    """Return the share of each output by which another batch may round it differently.

    Where rows take few values, one last place moves a whole share of them across a
    cut. Single precision is told by the digits, as the dtype is lost in conversions.
    """
    is_single = np.frexp(np.asarray(outputs, np.float64))[0] * 2**24 % 1 == 0
    return _ROUNDED_PLACES * np.where(is_single, 2.0**-23, 2.0**-52)


def has_scores(model: Any) -> bool:
    """Whether :func:`class_scores` can be asked."""
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def class_scores(model: Any, X: Matrix) -> Floats:
    """Return a column for each class: probabilities, or else decision values."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), np.float64)
    scores = np.asarray(model.decision_function(X), np.float64)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def checked_scores(
    name: str, scores: Any, n_rows: int, labels: tuple[Any, ...] | None
) -> Any:
    """Return finite scores, for the positive class of two or for each of ``labels``."""
    if scores is None:
        return None
    if labels is None:
        raise ValueError(f"{name} is for classes, and this target is a number.")
    columns = list(getattr(scores, "columns", ()))
    with explaining(f"{name} must hold finite numbers."):
        found = np.atleast_1d(scores)
        found = found if found.dtype == np.float32 else found.astype(float, copy=False)
    if not np.isfinite(found).all():
        raise ValueError(f"{name} must hold finite numbers.")
    if found.shape[1:] == (1,) and len(labels) > 1:
        found = found[:, 0]
    if len(found) != n_rows:
        raise ValueError(
            f"{name} has {len(found)} entries, but there are {n_rows} rows."
        )
    if found.shape[1:] != (len(labels),) and (found.ndim > 1 or len(labels) > 2):
        raise ValueError(
            f"{name} needs a column for each of the classes {list(labels)}, or for two "
            f"classes that of the positive one; got the shape {found.shape}."
        )
    if found.ndim > 1 and set(columns) == set(labels):
        return found[:, [columns.index(label) for label in labels]]
    return found
