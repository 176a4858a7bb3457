"""Which preprocessing steps may be fitted on the rows that count."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

from skpacbayes.preprocessing import ImageFeatures

# What a fitted step may do to the features. Estimators list those that they ignore.
AFFINE = "affine"  # a positive scale and a shift of each feature
INCREASING = "increasing"  # any other strictly increasing map of each feature
ONE_HOT = "one_hot"  # a column for each level that the rows hold
# What a learner ignores if it standardises by its prior rows, and drops constants.
SCALING_INVARIANCES = frozenset({AFFINE, ONE_HOT})

# The parameters whose every value has been thought through. A later scikit-learn may
# add one that changes what is fitted, as MaxAbsScaler's clip did.
_SEARCH = "estimator scoring n_jobs refit cv verbose pre_dispatch error_score "
_STATELESS = {
    AdditiveChi2Sampler: "sample_steps sample_interval",
    FeatureHasher: "n_features input_type dtype alternate_sign",
    HashingVectorizer: "input encoding decode_error strip_accents lowercase dtype norm "
    "preprocessor tokenizer stop_words token_pattern ngram_range analyzer n_features "
    "binary alternate_sign",
    ImageFeatures: "image_shape n_cells align",
    preprocessing.Binarizer: "threshold copy",
    preprocessing.Normalizer: "norm copy",
    preprocessing.PolynomialFeatures: "degree interaction_only include_bias order",
}
_SCALERS = {
    preprocessing.MaxAbsScaler: "copy clip",
    preprocessing.MinMaxScaler: "feature_range copy clip",
    preprocessing.RobustScaler: "with_centering with_scaling quantile_range copy "
    "unit_variance",
    preprocessing.StandardScaler: "copy with_mean with_std",
}
_KNOWN_PARAMETERS = {
    **_STATELESS,
    **_SCALERS,
    ColumnTransformer: "transformers remainder sparse_threshold n_jobs verbose "
    "transformer_weights verbose_feature_names_out force_int_remainder_cols",
    FunctionTransformer: "func inverse_func validate accept_sparse check_inverse "
    "feature_names_out kw_args inv_kw_args",
    GridSearchCV: _SEARCH + "return_train_score param_grid",
    OneHotEncoder: "categories drop sparse_output dtype handle_unknown min_frequency "
    "max_categories feature_name_combiner",
    OrdinalEncoder: "categories dtype handle_unknown unknown_value min_frequency "
    "encoded_missing_value max_categories",
    Pipeline: "steps transform_input memory verbose",
    preprocessing.PowerTransformer: "method standardize copy",
    RandomizedSearchCV: _SEARCH + "return_train_score param_distributions n_iter "
    "random_state",
    SimpleImputer: "missing_values strategy fill_value copy add_indicator "
    "keep_empty_features",
}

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


def require_known_parameters(model: Any) -> None:
    """Refuse an object of a known type that has a parameter unknown to the audit."""
    known = _KNOWN_PARAMETERS.get(type(model))
    if known and (new := model.get_params(deep=False).keys() - known.split()):
        raise HarmfulStep(
            f"{type(model).__name__} has the parameter {min(new)!r}, which this "
            "version of skpacbayes does not know, and which may change the fit."
        )


def fingerprint_step(step: Any, is_unlisted: bool = False) -> str:
    """Hash a step's parameters and what it has learnt, alike in every process.

    A step that is not on the list may also keep that in private or unusual objects.
    """
    return hashlib.sha256(b"\0".join(_describe(step, is_unlisted))).hexdigest()[:16]


def _describe(value: Any, is_unlisted: bool) -> Iterator[bytes]:
    if isinstance(value, BaseEstimator) or (is_unlisted and _is_model(value)):
        yield type(value).__name__.encode()
        value = {
            name: held
            for name, held in vars(value).items()
            if (name[0] != "_" and name not in ("copy", "n_jobs", "verbose"))
            or (is_unlisted and (hasattr(held, "shape") or _is_model(held)))
        }
    elif is_unlisted:
        value = _contents(value)
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        for item in value:
            yield from _describe(item, is_unlisted)
    elif isinstance(value, np.ndarray) and value.dtype.kind not in "OV":
        yield value.tobytes()
    elif isinstance(value, np.ndarray | np.generic):
        yield str(value.tolist()).encode()
    elif isinstance(value, str | int | float | None):
        yield str(value).encode()
    else:  # a repr may hold an address
        yield getattr(value, "__name__", "").encode()


def _is_model(value: Any) -> bool:
    return hasattr(type(value), "fit") and hasattr(value, "__dict__")


def _contents(value: Any) -> Any:
    """Return what a table, a tree or an anonymous function holds; else the value."""
    if sparse.issparse(value):
        return value.data
    if hasattr(type(value), "to_numpy"):
        return value.to_numpy().tolist()
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.tolist()
    if hasattr(type(value), "node_count"):
        return value.threshold, value.feature
    if isinstance(value, FunctionType) and "<" in value.__qualname__:
        code = value.__code__
        return code.co_code.hex(), code.co_consts, value.__defaults__
    return value


def _trace_step(
    name: str, step: Any, harmless: _Effects, earlier: _Effects
) -> _Effects:
    # Exact types only: a subclass can do anything.
    kind = type(step)
    require_known_parameters(step)
    is_identity = kind is FunctionTransformer and step.func is None
    if step is None or isinstance(step, str) or is_identity:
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
                "used for the bound."
            )
        return earlier
    if kind is FunctionTransformer:
        raise HarmfulStep(f"{culprit} runs a function that may mix the rows.")
    effect = _effect(step)
    if effect not in harmless:
        raise HarmfulStep(f"{culprit} was fitted on the rows used for the bound.")
    return earlier | {effect}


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
        is_constant = step.strategy == "constant" and step.keep_empty_features
        return is_constant and not step.add_indicator
    if kind in (OneHotEncoder, OrdinalEncoder):
        return not isinstance(step.categories, str) and not _pools_levels(step)
    return kind in _STATELESS


def _effect(step: Any) -> str | None:
    kind = type(step)
    if kind in _SCALERS and not getattr(step, "clip", False):
        return AFFINE
    if kind is preprocessing.PowerTransformer:
        return INCREASING
    if kind is OneHotEncoder and step.drop is None and not _pools_levels(step):
        return ONE_HOT
    return None


def _pools_levels(encoder: Any) -> bool:
    return encoder.min_frequency is not None or encoder.max_categories is not None
