"""Which preprocessing steps may be fitted on the rows that count."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)

# What a fitted step may do to the features. Estimators list those that they ignore.
AFFINE = "affine"  # a positive scale and a shift of each feature
INCREASING = "increasing"  # any other strictly increasing map of each feature
ONE_HOT = "one_hot"  # a column for each level that the rows hold

_STATELESS = (
    AdditiveChi2Sampler,
    Binarizer,
    FeatureHasher,
    HashingVectorizer,
    Normalizer,
    PolynomialFeatures,
)
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)

_Effects = frozenset[str]


class HarmfulStep(Exception):
    """Says which step voids the bound, and how."""


def trace_steps(
    steps: Iterable[tuple[str, Any]], harmless: _Effects, earlier: _Effects
) -> _Effects:
    """Return what has been fitted to the rows after these steps, or refuse one."""
    for name, step in steps:
        earlier = _trace_step(name, step, harmless, earlier)
    return earlier


def _trace_step(
    name: str, step: Any, harmless: _Effects, earlier: _Effects
) -> _Effects:
    # Exact types only: a subclass can do anything.
    kind = type(step)
    if step is None or isinstance(step, str) or _is_identity(step):
        return earlier
    if kind is Pipeline:
        return trace_steps(step.steps, harmless, earlier)
    culprit = f"The step {name!r} ({kind.__name__})"
    if kind is ColumnTransformer:
        if ONE_HOT in earlier or not _has_fixed_columns(step):
            raise HarmfulStep(f"{culprit} picks columns that depend on the rows.")
        branches = [branch[:2] for branch in step.transformers]
        branches.append(("remainder", step.remainder))
        return earlier.union(*(trace_steps([b], harmless, earlier) for b in branches))
    if _is_stateless(step):
        if earlier:
            raise HarmfulStep(
                f"{culprit} follows a fitted step, so its output depends on the rows "
                "that count."
            )
        return earlier
    if kind is FunctionTransformer:
        raise HarmfulStep(f"{culprit} runs a function that may mix the rows.")
    effect = _effect(step)
    if effect not in harmless:
        raise HarmfulStep(f"{culprit} was fitted on the rows that count.{_hint(step)}")
    return earlier | {effect}


def _is_identity(step: Any) -> bool:
    return type(step) is FunctionTransformer and step.func is None


def _has_fixed_columns(step: ColumnTransformer) -> bool:
    """A column selector reads names and types, never values."""
    return all(
        not callable(columns) or type(columns) is make_column_selector
        for _, _, columns in step.transformers
    )


def _is_stateless(step: Any) -> bool:
    kind = type(step)
    if kind is FunctionTransformer:
        return isinstance(step.func, np.ufunc) and step.func.signature is None
    if kind is SimpleImputer:
        return (
            step.strategy == "constant"
            and step.keep_empty_features
            and not step.add_indicator
        )
    if kind in (OneHotEncoder, OrdinalEncoder):
        return not isinstance(step.categories, str) and not _pools_levels(step)
    return kind in _STATELESS


def _effect(step: Any) -> str | None:
    kind = type(step)
    if kind in _SCALERS and not getattr(step, "clip", False):
        return AFFINE
    if kind is PowerTransformer:
        return INCREASING
    if kind is OneHotEncoder and step.drop is None and not _pools_levels(step):
        return ONE_HOT
    return None


def _pools_levels(encoder: Any) -> bool:
    return encoder.min_frequency is not None or encoder.max_categories is not None


def _hint(step: Any) -> str:
    if type(step) is not SimpleImputer:
        return ""
    return ' SimpleImputer(strategy="constant", keep_empty_features=True) is harmless.'
