"""From the rows that count to independent values: the one path that scores them.

Certificates, reports, thresholds and intervals all take their rows from here.

* Groups are independent, and their rows need not be. So a group counts once: by its
  mean loss, or by one random row.
* Given which rows meet a condition, such as a class, those rows are independent draws
  from the law under that condition.
* If copies may flatter a bound, it is found again on the rows without a copy, and the
  worse is kept. The worse of a true bound and anything is true.
"""

from typing import Any, NamedTuple

import numpy as np

from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate._copies import CopyFree
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.sample import Sample, Split


class Outputs(NamedTuple):
    """What a model gives on some rows."""

    predictions: Array | None = None
    scores: Floats | None = None

    def read_by(self, metric: Metric) -> Any:
        return self.scores if metric.uses_scores else self.predictions


class Values(NamedTuple):
    """Independent values in [0, 1] whose mean is a risk, or a ratio's two sides."""

    values: Array
    weights: Floats | None = None  # if given, the risk is E values / E weights


class Rows(NamedTuple):
    """Some rows that count. Each field has an entry for each row, or is absent."""

    positions: Any  # in the data
    y: Array
    ours: Outputs = Outputs()
    theirs: Outputs | None = None  # a rival's
    groups: Indices | None = None
    weights: Floats | None = None  # the inverse of the size of the row's group
    is_chosen: Array | None = None  # marks one random row of each group
    fresh: CopyFree | None = None
    subgroups: Any = None  # a column for each breakdown
    is_reference: Array | None = None  # marks the side that a gap subtracts
    counts: Array | None = None  # false on the rows that were set aside for a cap

    @property
    def is_difference(self) -> bool:
        """Whether a rival's metric, or a reference's, is subtracted."""
        return self.theirs is not None or self.is_reference is not None

    def where(self, flags: Array | None) -> "Rows":
        """Return the rows that some flags mark; None marks all."""
        return self if flags is None else self.take(np.flatnonzero(flags))

    def take(self, places: Indices) -> "Rows":
        """Return the rows at some places among these."""
        return _take(self, places)

    def one_of_each_group(self) -> "Rows":
        """Return rows that are independent."""
        rows = self.where(self.is_chosen)
        return rows._replace(groups=None, weights=None, is_chosen=None)

    def parts(self, metric: Metric) -> list["Rows"]:
        """Return all the rows and then, if there are copies, those without one."""
        if self.fresh is None:
            return [self]
        within, overall = self.fresh
        return [self, self.where(within if metric._is_within_classes else overall)]

    def values(
        self, metric: Metric, outputs: Outputs, seed: int = 0, is_part: bool = False
    ) -> Values:
        """Return a model's scaled losses; with groups, each group's mean.

        A group's mean loss has the mean of a random row's, and varies less. Where only
        a part of each group counts, the risk is a ratio of two such means.
        """
        y, read = self.y, outputs.read_by(metric)
        if self.groups is None or self.weights is None or metric._uses_blocks:
            if self.is_chosen is not None:
                y, read = y[self.is_chosen], read[self.is_chosen]
            return Values(metric.independent_losses(y, read, seed) if y.size else _NONE)
        counted = metric.checked_counts(y, read)
        weights = self.weights if counted is None else self.weights * counted
        totals = np.bincount(self.groups, weights)
        sums = np.bincount(self.groups, weights * metric.unit_losses(y, read))
        sums, totals = sums[totals > 0], totals[totals > 0]
        if is_part or metric.is_conditional:
            return Values(np.minimum(sums, 1.0), np.minimum(totals, 1.0))
        return Values(sums / totals)


_NONE = np.empty(0)


def rows_of(
    sample: Sample, split: Split, whole_groups: bool = True, unseen: float | None = None
) -> Rows:
    """Return the rows that count on a split, with any copies marked.

    ``unseen`` is the share of the data that the model left out, if not the split's.
    """
    (prior, counted), fresh = split, None
    if sample.copies is not None and counted.size:
        unseen = 1 - prior.size / sample.y.size if unseen is None else unseen
        labels = None if sample.classes is None else sample.y
        fresh = sample.copies.mark(counted, prior, labels, unseen)
    rows = gather(sample.y, counted, sample.groups if whole_groups else None, fresh)
    return rows._replace(y=sample.targets(rows.positions))


def gather(
    y: Array,
    counted: Indices,
    groups: Indices | None = None,
    fresh: CopyFree | None = None,
) -> Rows:
    """Return the counted rows or, given ``groups``, every row of their groups.

    ``fresh`` has flags for the counted rows.
    """
    if groups is None:
        return Rows(counted, y[counted], fresh=fresh)
    rows = np.flatnonzero(np.isin(groups, groups[counted]))
    own, places = groups[rows], np.zeros(groups.max() + 1, np.intp)
    places[groups[counted]] = np.arange(counted.size)
    weights, is_chosen = 1 / np.bincount(own)[own], counted[places[own]] == rows
    found = Rows(rows, y[rows], groups=own, weights=weights, is_chosen=is_chosen)
    return found._replace(fresh=_take(fresh, places[own]))


def rows_by_code(codes: Indices, n_codes: int) -> list[Indices]:
    """Return the places that hold 0, those that hold 1, and so on."""
    ends = np.cumsum(np.bincount(codes, minlength=n_codes))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def _take(part: Any, positions: Indices) -> Any:
    if isinstance(part, tuple):
        return type(part)(*(_take(inner, positions) for inner in part))  # type: ignore[call-overload]
    return None if part is None else part[positions]
