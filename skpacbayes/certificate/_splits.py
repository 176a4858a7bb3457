"""Random splits into prior rows and rows that count, and the best of several."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from skpacbayes._parallel import run_tasks
from skpacbayes._typing import Indices
from skpacbayes.certificate._certificate import Certificate
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.estimators._inputs import encode_groups as encode_groups

_Model = TypeVar("_Model")
_Fold = TypeVar("_Fold")


class Split(NamedTuple):
    """Row numbers, in random order.

    With groups, ``prior`` has every row of its groups, and ``counted`` one random row
    of each other group.
    """

    prior: Indices
    counted: Indices


def split_rows(
    n_rows: int,
    prior_fraction: float,
    groups: Indices | None,
    rng: np.random.Generator,
) -> Split:
    """Give the prior a share of the rows, or of the groups; at least one counts."""
    rows, ranks, n_units = _shuffle(n_rows, groups, rng)
    n_prior = min(round(prior_fraction * n_units), n_units - 1)
    return _split(rows, ranks, n_prior, n_units)


def split_folds(
    n_rows: int, n_folds: int, groups: Indices | None, rng: np.random.Generator
) -> list[Split]:
    """Let each fold count in turn. There are no more folds than rows or groups."""
    rows, ranks, n_units = _shuffle(n_rows, groups, rng)
    n_folds = min(n_folds, n_units)
    edges = [n_units * fold // n_folds for fold in range(n_folds + 1)]
    return [_split(rows, ranks, *edges[fold : fold + 2]) for fold in range(n_folds)]


def best_of_folds(
    certify_fold: Callable[[_Fold, np.random.Generator], tuple[_Model, Evidence]],
    folds: Sequence[_Fold],
    rng: np.random.Generator,
    *,
    pick: int | None = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    prefer: str | None = "threads",
) -> tuple[_Model, Evidence]:
    """Certify a model on each fold, and keep the lowest bound at ``delta / K``.

    The payment covers any way of picking the fold. So a cheap pilot may ``pick`` it,
    passing on nothing else, and only that fold is then run.
    """
    tasks = list(zip(folds, rng.spawn(len(folds)), strict=True))
    results = run_tasks(
        certify_fold,
        tasks if pick is None else [tasks[pick]],
        n_jobs=n_jobs if pick is None else 1,
        label="folds",
        verbose=verbose and pick is None,
        prefer=prefer,
    )
    paid = [(model, found.paying("folds", len(folds))) for model, found in results]
    return min(paid, key=lambda result: _rank(result[1].certificate))


def _rank(certificate: Certificate) -> tuple[bool, float]:
    """Valid ones first, then by the share of the largest loss: caps differ by fold."""
    maximum = certificate.loss.maximum
    nominal = certificate.nominal_bound
    return not certificate.valid, nominal / maximum if nominal < maximum else 1.0


def _shuffle(
    n_rows: int, groups: Indices | None, rng: np.random.Generator
) -> tuple[Indices, Indices | None, int]:
    """Return shuffled rows, each one's group's random rank, and the number of units."""
    rows = rng.permutation(n_rows)
    if groups is None:
        return rows, None, n_rows
    names, codes = np.unique(groups, return_inverse=True)
    return rows, rng.permutation(names.size)[codes[rows]], names.size


def _split(rows: Indices, ranks: Indices | None, start: int, stop: int) -> Split:
    """Count the units from ``start`` to ``stop``."""
    if ranks is None:
        return Split(np.concatenate([rows[:start], rows[stop:]]), rows[start:stop])
    first_of_group = np.unique(ranks, return_index=True)[1]
    is_prior = (ranks < start) | (ranks >= stop)
    return Split(rows[is_prior], rows[first_of_group[start:stop]])
