"""``by`` and ``reference``: the subgroups of a report, and which one gaps are from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils import inputs
from skpacbayes._utils.columns import column_at, column_names
from skpacbayes._utils.typing import Array
from skpacbayes.reports.entry import as_plain

# Far more than anyone reads; more is a mistake, such as a continuous column.
_MOST_SUBGROUPS = 1000


class Breakdown(NamedTuple):
    """One column of ``by``."""

    column: str | None  # its name, if there are several
    names: list[Any]
    reference: int | None = None  # a position among the names


def read_subgroups(
    by: Any, reference: Any, n_rows: int
) -> tuple[list[Breakdown], Array]:
    """Return the breakdowns, and each row's position in each."""
    if by is None:
        if reference is not None:
            raise ValueError("reference names one of the subgroups, so it needs by.")
        return [], np.empty((n_rows, 0), np.intp)
    titles: Any = column_names(by) or [None]
    columns = [by if t is None else column_at(by, j) for j, t in enumerate(titles)]
    if len(set(titles)) < len(titles):
        raise ValueError("by has two columns of the same name.")
    names, codes = zip(*(_encode(column, n_rows) for column in columns), strict=True)
    options = dict(zip(titles, names, strict=True))
    if isinstance(reference, Mapping):
        chosen = {str(title): as_plain(name) for title, name in reference.items()}
    else:  # it is the reference of every column that has it
        reference = as_plain(reference)
        chosen = {title: reference for title in titles if reference in options[title]}
    is_known = all(name in options.get(title, ()) for title, name in chosen.items())
    if reference is not None and not (chosen and is_known):
        known = {title: some[:10] for title, some in options.items()}
        raise ValueError(
            "reference must be a subgroup that occurs, or for a frame a dict of them "
            f"by column; got {reference!r}. They are {known.get(None, known)}."
        )
    places = {title: options[title].index(name) for title, name in chosen.items()}
    breakdowns = [
        Breakdown(title if len(titles) > 1 else None, own, places.get(title))
        for title, own in options.items()
    ]
    return breakdowns, np.column_stack(codes)


def _encode(column: Any, n_rows: int) -> tuple[list[Any], Array]:
    values = inputs.one_for_each_row("by", column, n_rows)
    names = inputs.distinct("by", values)
    if len(names) > _MOST_SUBGROUPS:
        raise ValueError(
            f"by has {len(names):,} distinct values, above the limit of "
            f"{_MOST_SUBGROUPS:,}. Cut a number into a few bands first."
        )
    if values.dtype.kind in "OU":  # any others are in order already
        names.sort(key=lambda name: (isinstance(as_plain(name), str), as_plain(name)))
    if hasattr(getattr(column, "dtype", None), "ordered"):  # pandas' categories
        used = getattr(column, "cat", column).remove_unused_categories()
        names = list(np.asarray(used.dtype.categories))
    return list(map(as_plain, names)), inputs.positions_in(names, values)
