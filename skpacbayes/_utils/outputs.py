"""What any model gives for some rows, as plain arrays."""

import re
from typing import Any

import numpy as np

from skpacbayes._utils.constraints import check_unmasked
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.typing import Array, Floats, Matrix

# The last places by which a sum of products may differ from one batch to another.
_ROUNDED_PLACES = 32
# Loose enough for probabilities that were computed in single precision.
_MASS_TOLERANCE = 1e-4
# What surrounds a label in names such as "proba_ill", "P(ill)" and "1.0".
_AROUND_LABEL = re.compile(r"^(p|prob[a-z]*|score|logit|class)[_ (]+|(\)|\.0)$")


def predicted(model: Any, X: Matrix) -> Array:
    """Return one prediction for each row."""
    found = model.predict(X)
    check_unmasked("predict's output", found)
    found = np.asarray(found)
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


def class_scores(model: Any, X: Matrix, subtract: bool = True) -> Floats:
    """Return a column for each class: probabilities, or else decision values."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), np.float64)
    _refuse_pairs_of_classes(model)
    scores = np.asarray(model.decision_function(X), np.float64)
    if scores.shape[1:] == (2,) and subtract:  # only two logits' difference ranks rows
        scores = scores[:, 1] - scores[:, 0]
    return np.column_stack([-scores, scores]) if scores.size == len(scores) else scores


def are_probabilities(scores: Array) -> bool:
    """Whether all lie in [0, 1], and rows sum to 1 but for rounding to 2 decimals."""
    if scores.size and not 0 <= scores.min() <= scores.max() <= 1 + _MASS_TOLERANCE:
        return False
    if scores.ndim == 1:
        return True
    gaps = np.abs(scores.sum(axis=1) - 1) - _MASS_TOLERANCE
    rounded = scores[gaps > 0]
    step = 0.01 if np.allclose(rounded, rounded.round(2)) else 0.001
    return bool(np.all(gaps <= scores.shape[1] * step / 2))


def spelling(label: Any) -> str:
    """Return one text for the usual ways to write a label, or to name its column."""
    text = _AROUND_LABEL.sub("", str(label).strip().casefold())
    return {"true": "1", "false": "0"}.get(text, text)


def checked_scores(
    name: str, scores: Any, n_rows: int, labels: Any, positive: Any = None
) -> Any:
    """Return finite scores, for the positive class of two or for each of ``labels``."""
    if scores is None:
        return None
    if labels is None:
        raise ValueError(f"{name} is for classes, and this target is a number.")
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
            f"classes that of the positive one; got the shape {found.shape}. If these "
            "rows lack a class, pass labels."
        )
    expected = list(labels) if found.ndim > 1 else [positive]
    named = _labels_named(scores, labels)
    if found.ndim > 1 and set(named) == set(labels):
        return found[:, [named.index(label) for label in labels]]
    if any(a not in (None, b) for a, b in zip(named, expected, strict=False)):
        raise ValueError(
            f"{name} is named for the classes {named}, but must score {expected}. Give "
            "those scores, or another pos_label; if the names mean nothing, an array."
        )
    return np.asarray(found)


def _labels_named(scores: Any, labels: tuple[Any, ...]) -> list[Any]:
    """Return the label that each column is named for, or None."""
    columns = getattr(scores, "columns", [getattr(scores, "name", "")])
    names = list(getattr(scores, "column_names", columns))
    is_numbered = list(map(str, names)) == list(map(str, range(len(names))))
    if is_numbered and (len(names) > 1 or hasattr(columns, "step")):  # pandas' default
        return []
    known = {spelling(c): c for c in labels} | {c: c for c in labels}
    return [known.get(name, known.get(spelling(name))) for name in names]


def _refuse_pairs_of_classes(model: Any) -> None:
    """Three classes make three pairs, so the shape of the scores would not tell."""
    is_paired = getattr(model, "decision_function_shape", None) == "ovo"
    if is_paired and len(getattr(model, "classes_", ())) > 2:
        raise ValueError(
            "With decision_function_shape='ovo' the scores are for pairs of classes, "
            "and a metric needs one for each class. Set it to 'ovr'."
        )
    if hasattr(model, "named_steps"):
        _refuse_pairs_of_classes(model.steps[-1][1])
    for inner in ("best_estimator_", "final_estimator_", "estimator_"):
        if hasattr(model, inner):
            _refuse_pairs_of_classes(getattr(model, inner))
