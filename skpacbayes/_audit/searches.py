"""What a search over parameters costs, and what its splitter says of the rows."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TimeSeriesSplit
from sklearn.utils.metadata_routing import get_routing_for_object

# The searches whose candidates are listed before any score is seen.
FIXED_SEARCHES = (GridSearchCV, RandomizedSearchCV)


def count_candidates(search: Any, lam_name: str | None) -> int:
    """Return the number of settings to pay for; those of ``lam_name`` count as one.

    Only the winner was asked whether its ``lam`` is free. If other candidates may
    differ, the shares add up only where each setting meets every ``lam``: in one grid.
    """
    is_grid = type(search) is GridSearchCV
    grids = search.param_grid if is_grid else search.param_distributions
    grids = [grids] if isinstance(grids, Mapping) else grids
    others = {name for grid in grids for name in grid} - {lam_name}
    is_free = not others or (is_grid and len(grids) == 1)
    free = lam_name if is_free and _trains_on_fewer_rows(search.cv) else None
    sizes = [
        [_count(values) for name, values in grid.items() if name != free]
        for grid in grids
    ]
    # Every grid over lam alone describes the same setting.
    count = sum(math.prod(size) for size in sizes if size) + ([] in sizes)
    return int(count if is_grid else min(count, search.n_iter))


def find_dependent_rows(
    splitters: Collection[Any], grouped: bool, have_groups: bool = False
) -> str | None:
    """Say why, if the way the rows were split shows that they are not independent."""
    if any(map(_splits_by_time, splitters)):
        return (
            "The rows are split as by TimeSeriesSplit, which says that they form a "
            "series, and the bound needs independent rows. If they are independent, "
            "split with KFold."
        )
    if not grouped and (have_groups or any(map(splits_by_group, splitters))):
        cure = "Pass them to fit as groups"
        if not get_config()["enable_metadata_routing"]:
            cure += ", after sklearn.set_config(enable_metadata_routing=True)"
        elif have_groups:
            cure = "Have it ask for them by their name, as set_fit_request(groups=True)"
        fault = "The cross-validation had groups that the estimator did not receive"
        return f"{fault}. {cure}."
    return None


def splits_by_group(cv: Any) -> bool:
    """Return whether a splitter asks for ``groups``, under any name."""
    if not hasattr(cv, "get_n_splits"):
        return False
    return bool(get_routing_for_object(cv).split.requests.get("groups"))


def _splits_by_time(cv: Any) -> bool:
    splits = getattr(cv, "cv", cv)  # check_cv keeps a list of splits under this name
    if isinstance(splits, list | tuple) and len(splits) > 1:
        return all(
            np.max(train, initial=0) < np.min(test, initial=2**62)
            for train, test in splits
        )
    maker = getattr(splits, "__qualname__", "")  # even a spent generator has this
    return isinstance(splits, TimeSeriesSplit) or maker.startswith("TimeSeriesSplit.")


def _count(values: Any) -> float:
    return math.inf if hasattr(values, "rvs") else len(values)


def _trains_on_fewer_rows(cv: Any) -> bool:
    """Only then is the refit's random stream new to the choice of ``lam``."""
    if isinstance(cv, list | tuple):
        return all(
            len(train) <= max(np.max(train, initial=0), np.max(test, initial=0))
            for train, test in cv
        )
    is_scikit_learns = vars(model_selection).get(type(cv).__name__) is type(cv)
    return cv is None or isinstance(cv, Integral) or is_scikit_learns
