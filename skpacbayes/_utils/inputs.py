"""Checks of ``X``, ``y`` and ``groups``, with errors that name what is at fault."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skpacbayes._utils import columns
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.columns import count_rows, decoded, is_missing
from skpacbayes._utils.constraints import check_unmasked
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.times import TIMES_TO_NUMBERS, time_units, track_times
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix

# Enough rows to tell amounts from classes, and as many classes as need no repeats.
_N_GLANCED, _FEW_CLASSES = 10_000, 20
_STEPS = (
    "To impute or encode columns and keep the certificate, put those steps in "
    "skpacbayes.pipeline.make_pipeline, and not in scikit-learn's."
)


def check_numeric_features(
    estimator: Any, X: Matrix, *, reset: bool, **options: Any
) -> Matrix:
    """Record or compare the columns, and convert ``X`` by ``check_array``'s options."""
    check_unmasked("X", X)
    columns.track_names(estimator, X, reset)
    if times := time_units(X):
        raise ValueError(
            f"X has dates or durations in {columns.name_columns(X, list(times))}. "
            + TIMES_TO_NUMBERS
        )
    with columns.naming_columns(X, _STEPS):
        X = validate_data(estimator, decoded(X), reset=reset, **options)
        if X.dtype == object:  # which dtype="numeric" lets through from some containers
            X = check_array(X, input_name="X", **{**options, "dtype": np.float64})
        return X


def check_raw_features(estimator: Any, X: Matrix, *, reset: bool) -> Matrix:
    """Record or compare the columns and units of time, for a user's model to read."""
    check_unmasked("X", X)
    if reset:
        (X,) = indexable(X)
        if count_rows(X) == 0:
            raise ValueError("X has no rows, while a minimum of 1 is required.")
        validate_data(estimator, X, skip_check_array=True)
    columns.track_names(estimator, X, reset)
    # Only a table has a width: the rows of a list may be texts, or of any length.
    shape: Any = getattr(X, "shape", ())
    width = getattr(estimator, "n_features_in_", None)
    if len(shape) == 2 and width not in (None, shape[1]):
        raise ValueError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{width} features as input."
        )
    track_times(estimator, X, reset)
    return X


def as_target(y: ArrayLike | None) -> Array:
    """Return ``y`` as a vector that holds no dates or durations."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    vector = _as_array("y", y)
    if vector.ndim != 1 or vector.dtype.kind not in "biuf":  # the check is slow
        vector = column_or_1d(vector, warn=True)
    if vector.size == 0:
        raise ValueError("y has no rows.")
    if time_units(vector):
        raise ValueError(
            f"y holds dates, durations or NaT. {TIMES_TO_NUMBERS} Drop the rows with "
            "NaT, and give class labels as text."
        )
    return vector


def encode_labels(y: Array) -> tuple[Array, Indices]:
    """Return the sorted classes in their natural dtype, and each row's position."""
    classes, y = as_labels("y", y)
    if classes.size == 2:  # far quicker than a search
        return classes, (y == classes[1]).astype(np.intp)
    return classes, np.searchsorted(classes, y)


def as_labels(name: str, y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and ``y``, both in their natural dtype."""
    if y.dtype == object:
        labels = dict.fromkeys(y.tolist())  # far quicker than sorting objects
        if any(map(is_missing, labels)):
            raise ValueError(f"{name} contains missing labels.")
        is_text = {isinstance(label, str) for label in labels}
        if len(is_text) > 1:
            raise ValueError(f"{name} mixes text labels with other types.")
        classes = np.array(sorted(labels), dtype=object if True in is_text else None)
        if classes.ndim > 1:
            raise ValueError(f"{name} must have one label in each row, not a sequence.")
        y = y.astype(classes.dtype, copy=False)
    elif y.dtype.kind in "biu" and int(y.max()) - int(y.min()) <= 1:
        classes = np.unique([y.min(), y.max()])  # the usual case, ten times sooner
    else:
        classes = np.unique(y)
    if classes.dtype.kind not in "biuU":  # these are labels whatever their values
        assert_all_finite(classes, input_name=name)
        with explaining(f"{name} does not hold class labels."):
            # Repeated, or the check would warn of many classes for few rows.
            check_classification_targets(np.repeat(classes, 3))
    return classes, y


def positions_in(names: Sequence[Any], values: Array) -> Array:
    """Return each value's position among the names, which hold them all."""
    found = np.empty(values.size, np.min_scalar_type(-len(names)))
    if values.dtype.kind in "OU":
        codes = {name: position for position, name in enumerate(names)}
        return np.fromiter(
            map(codes.__getitem__, values.tolist()), found.dtype, found.size
        )
    order = np.argsort(listed := np.array(names))
    for block in row_blocks(values.size, 1):
        found[block] = order[np.searchsorted(listed[order], values[block])]
    return found


def common_labels(*classes: Array) -> tuple[Any, ...]:
    """Return the sorted union of some classes, which must be of one kind."""
    labels = {label: None for some in classes for label in some.tolist()}
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(
            f"The targets and the predictions mix text labels with other types: "
            f"{list(labels)[:10]}."
        )
    return tuple(sorted(labels))


def may_be_labels(y: Array) -> bool:
    """Whether ``y`` holds text, or whole numbers that repeat as classes would."""
    values = np.array(y.tolist()) if y.dtype == object else y
    if values.dtype.kind not in "iuf":
        return True
    few = values[:: -max(1, values.size // _N_GLANCED)]
    is_whole = values.dtype.kind != "f" or np.all(values == np.floor(values))
    return bool(is_whole) and np.unique(few).size <= max(_FEW_CLASSES, few.size / 2)


def as_finite(name: str, values: Array) -> Floats:
    """Return a vector as finite numbers."""
    check_unmasked(name, values)
    with explaining(f"{name} must hold finite numbers."):
        return check_array(
            values,
            dtype=np.float64,
            ensure_2d=False,
            ensure_min_samples=0,
            input_name=name,
        )


def as_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return any weights of rows, which must be finite and not negative."""
    if sample_weight is None:
        return None
    weights = one_for_each_row("sample_weight", sample_weight, n_rows)
    weights = as_finite("sample_weight", weights)
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, nor all zero.")
    return weights


def check_lengths(X: Matrix, y: Array) -> None:
    """Require one target for each row."""
    if count_rows(X) != len(y):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {count_rows(X)} rows, but y has {len(y)}."
        )


def check_same_order(**arguments: Any) -> None:
    """Refuse pandas objects that hold the same rows in different orders, and masks.

    Rows are paired by position, where a user of pandas expects them paired by label.
    """
    for name, values in arguments.items():
        check_unmasked(name, values)
    indexed = [(name, v.index) for name, v in arguments.items() if hasattr(v, "iloc")]
    for (name, index), (other_name, other) in combinations(indexed, 2):
        if len(index) != len(other) or index.equals(other):
            continue
        if index.isin(other).all() and other.isin(index).all():
            raise ValueError(
                f"{name} and {other_name} have the same index in different orders, "
                f"and rows are paired by position. To pair them by label, pass "
                f"{other_name}.loc[{name}.index]. If the positions are right, call "
                "reset_index(drop=True) on both."
            )


def encode_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """Number the groups from 0."""
    if groups is None:
        return None
    names = one_for_each_row("groups", groups, n_rows).tolist()
    with explaining("groups must hold names or numbers."):
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    if any(map(is_missing, numbers)):
        raise ValueError("groups contains missing values. Give every row a group.")
    return np.array([numbers[name] for name in names], dtype=np.intp)


def one_for_each_row(name: str, values: ArrayLike, n_rows: int) -> Array:
    """Return a vector, or a single column, of the right length."""
    array = _as_array(name, values)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        advice = (
            " If several columns identify a group, combine them, as with "
            "frame.groupby(columns).ngroup()."
        )
        raise ValueError(
            f"{name} must have one value for each row; got the shape {array.shape}."
            + advice * (name in ("groups", "by"))
        )
    if len(array) != n_rows:
        raise ValueError(
            f"{name} has {len(array)} entries, but there are {n_rows} rows."
        )
    return array.reshape(-1)


def distinct(name: str, values: Array) -> list[Any]:
    """Return the values that occur, none of which may be missing."""
    with explaining(f"{name} must hold names or numbers."):
        found = list(
            dict.fromkeys(values.tolist())
            if values.dtype.kind in "OU"
            else np.unique(values)
        )
    if any(is_missing(v.item() if isinstance(v, np.generic) else v) for v in found):
        raise ValueError(
            f"{name} contains missing values. Give them a name of their own."
        )
    return found


def _as_array(name: str, values: Any) -> Array:
    check_unmasked(name, values)
    with explaining(f"{name} must have one value for each row."):
        array = np.asarray(decoded(values))
    if array.dtype.kind == "T":  # NumPy's texts of any length
        return array.astype(object)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        objects = np.asarray(values, dtype=object)
        if not all(isinstance(value, str) for value in objects.flat):
            return objects  # NumPy would turn a NaN among texts into "nan"
    return array
