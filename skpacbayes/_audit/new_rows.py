"""The claim that rows are new to a model, against what our own fits remember."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from skpacbayes._audit.user_models import find_leak
from skpacbayes._audit.workflows import transform_through, unwrap
from skpacbayes._utils.typing import Array, Matrix
from skpacbayes.certificate import _sketch
from skpacbayes.certificate._copies import hash_examples
from skpacbayes.certificate.held_out import fingerprints_of
from skpacbayes.certificate.sample import Sample

_NO_GROUPS = (
    "The model was fitted on repeated subjects, and these rows came without groups. "
    "Pass each row's subject as groups; if they all differ, np.arange(len(y))."
)


def find_dependence(model: Any, grouped: bool) -> str | None:
    """Say why, if the model's own fit shows that such rows are not independent."""
    for _, estimator in _own_fits(model):
        held_out = estimator._held_out_
        if held_out.row_number or (held_out.has_repeated_groups and not grouped):
            return held_out.row_number or _NO_GROUPS
    return find_leak(model, grouped, prefit=True)


def find_seen_rows(model: Any, X: Matrix, y: Array) -> Array:
    """Mark the rows that copy some of the fit's, and refuse the fit's own rows."""
    is_seen = np.zeros(y.size, bool)
    for outer, estimator in _own_fits(model):
        held_out, sample = estimator._held_out_, as_in_fit(outer, estimator, X, y)
        keys = [j for j in held_out.keys if j < sample.table.shape[1]]
        own = hash_examples(sample.table, sample.y, keys) if keys else sample.hashes
        hashes = [own]
        if estimator._n_own_steps_:  # they may pick columns by name, or drop some
            features = estimator.validate_features(transform_through(outer, X))
            hashes.append(_sketch.hash_features(features, sample.y))
        pairs = list(zip(held_out.sketches, map(_sketch.shorten, hashes), strict=False))
        is_same = y.size == held_out.n_rows and (
            fingerprints_of(sample)["any_order"] == held_out.fingerprints["any_order"]
        )
        if is_same or any(_sketch.shares_rows(a, held_out.n_rows, b) for a, b in pairs):
            raise ValueError(
                f"These include rows that the {type(estimator).__name__} was fitted "
                "on, so they are not new_rows, nor fit for prefit=True. Give only rows "
                "that it never saw, or call certify with the very data that fit had."
            )
        for sketch, short in pairs:
            # Where the fit's rows repeat by chance, so do these, and that is no fault.
            if held_out.copied_share or np.all(np.diff(sketch)):
                is_seen |= _sketch.find_copied(sketch, short)
    return is_seen


def as_in_fit(outer: Sequence[Any], estimator: Any, X: Matrix, y: Array) -> Sample:
    """Return some rows as the estimator's ``fit`` would have had them."""
    if hasattr(estimator, "classes_"):
        known = {label: k for k, label in enumerate(estimator.classes_.tolist())}
        labels, codes = np.unique(y, return_inverse=True)
        y = np.array([known.get(label, -1) for label in labels.tolist()])[codes]
    X = transform_through(outer, X, but_last=estimator._n_own_steps_)
    is_raw = estimator._n_own_steps_ or estimator._text_columns_
    return Sample(X if is_raw else estimator.validate_features(X), y)


def unwrap_any(model: Any) -> list[Any]:
    """Do as ``unwrap``; a bare object with ``predict`` has no fit to look into."""
    if type(model) is FrozenEstimator:
        return unwrap_any(model.estimator)
    if not isinstance(model, BaseEstimator):
        return [model]
    *outer, last = unwrap(model)
    return [*outer, *(unwrap_any(last) if type(last) is FrozenEstimator else [last])]


def _own_fits(model: Any, around: Sequence[Any] = ()) -> Iterator[tuple[Any, Any]]:
    """Yield each of our estimators in a model, after the objects around it."""
    *outer, estimator = *around, *unwrap_any(model)
    if "_held_out_" in getattr(estimator, "__dict__", ()):
        yield outer, estimator
        if getattr(estimator, "prefit", False):
            yield from _own_fits(estimator.estimator_, outer)
