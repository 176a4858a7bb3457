"""What a fit keeps about the rows that count, for reports and intervals later."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skpacbayes._utils.tables import digest
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate._copies import CopyFree
from skpacbayes.certificate._core import Scored
from skpacbayes.certificate._intervals import Band, error_sizes, find_radius
from skpacbayes.certificate._rows import Rows, gather
from skpacbayes.certificate._sketch import hash_features, make_sketch
from skpacbayes.certificate._text import units
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Drawn, Fixed, covers_whole_groups
from skpacbayes.certificate.sample import Sample
from skpacbayes.certificate.value import Certificate
from skpacbayes.stored import Stored

SEARCH_PAYMENT = "search candidates"
# A share of the largest target, well above rounding in single precision.
_SAME_ERROR = 1e-4


@dataclass(frozen=True, eq=False)
class HeldOut(Stored):
    """Which rows count and what was paid; never the rows themselves.

    ``bits`` holds packed flags on the rows given to ``fit``: "counted", one row of each
    group; "shown", all rows of those groups if the model never saw them; "prior"; for
    one classifier, the counted rows that it got "wrong"; and if there are copies,
    "within_classes" and "overall".

    ``known_terms`` are those of bounds that only the fit could find, on all the counted
    rows and then on those without a copy. A key is a class's position, or None for all.

    ``sketches`` are short hashes of some of the rows, or of all if there are copies;
    and then the same after the steps of our pipeline.
    """

    n_rows: int
    bits: dict[str, Array]
    fingerprints: dict[str, str]  # of the "rows", in "any_order", and of any "groups"
    mass: Fixed | Drawn | None  # None for a whole posterior
    score_complexity: float
    budget: Budget  # the model's share of delta, before any search
    n_candidates: int  # the settings that a search around the fit must pay for
    fault: str | None  # why the audit withholds every bound
    trivial_reason: str | None
    copied_share: float
    bands: tuple[Band, ...]  # the sizes of a regressor's errors on the counted rows
    known_terms: dict[int | None, list[tuple[Any, ...]]]
    sketches: list[Array]
    keys: tuple[int, ...]  # the columns that the sketches leave out
    has_repeated_groups: bool
    row_number: str | None  # the audit's finding, if predictions depend on one

    @classmethod
    def of(
        cls,
        best: Scored,
        known: dict[int | None, Sequence[Certificate]],
        bands: tuple[Band, ...],
        row_number: str | None,
        fault: str | None,
        n_candidates: int,
    ) -> "HeldOut":
        """Describe the candidate that a fit kept."""
        candidate, sample, copies = best.candidate, best.sample, best.sample.copies
        rows = best.rows.one_of_each_group()
        parts = {
            "counted": rows.positions,
            "shown": best.rows.positions,
            "prior": candidate.split.prior,
        }
        if rows.fresh is not None:
            parts |= {k: rows.positions[v] for k, v in rows.fresh._asdict().items()}
        if rows.ours.predictions is not None and sample.classes is not None:
            parts["wrong"] = rows.positions[rows.y != rows.ours.predictions]
        hashes = [(copies or sample).hashes]
        if sample.raw is not None:
            hashes.append(hash_features(sample.on(candidate.split).X, sample.y))
        return cls(
            sample.y.size,
            {name: _pack(part, sample.y.size) for name, part in parts.items()},
            fingerprints_of(sample),
            candidate.mass if isinstance(candidate.mass, Fixed | Drawn) else None,
            candidate.score_complexity,
            candidate.budget,
            n_candidates,
            fault,
            candidate.trivial_reason,
            0.0 if copies is None else copies.share,
            bands,
            {k: [tuple(one.unit_terms) for one in v] for k, v in known.items()},
            [make_sketch(own, is_whole=copies is not None) for own in hashes],
            () if copies is None else copies.keys,
            sample.n_units < sample.y.size,
            row_number,
        )

    def positions(self, name: str) -> Indices:
        """Return the rows that one entry of ``bits`` marks, in ascending order."""
        return np.flatnonzero(self._flags(name))

    def rows(self, y: Array, groups: Indices | None) -> Rows:
        """Return the rows that count, given the data of the fit."""
        counted, fresh = self.positions("counted"), None
        if "overall" in self.bits:
            fresh = CopyFree(*(self._flags(name)[counted] for name in CopyFree._fields))
        groups = groups if covers_whole_groups(self.mass) else None
        return gather(y, counted, groups, fresh)

    def _flags(self, name: str) -> Array:
        return np.unpackbits(self.bits[name], count=self.n_rows).view(bool)

    def errs_as_in_fit(self, rows: Rows) -> bool:
        """Whether the errors on the counted rows are the same."""
        rows = rows.one_of_each_group()
        if "wrong" in self.bits:
            wrong = rows.positions[rows.y != rows.ours.predictions]
            return np.array_equal(wrong, self.positions("wrong"))
        if not self.bands:
            return True
        even, tolerance = self.bands[0], _SAME_ERROR * np.abs(rows.y).max(initial=0.0)
        sizes = np.sort(error_sizes(rows, even.limits))
        return np.allclose(sizes, even.sizes[0], _SAME_ERROR, tolerance)

    def paid(self, n_candidates: int = 1) -> Budget:
        """Return the budget after the search that this or a later audit saw."""
        return self.budget.one_of(SEARCH_PAYMENT, max(self.n_candidates, n_candidates))

    def intervals(self, centres: Floats, coverage: float) -> tuple[Floats, str | None]:
        """Return the narrower band's intervals, and if they are infinite, why."""
        infinite = np.tile([-math.inf, math.inf], (centres.size, 1))
        if self.fault or self.trivial_reason or self.mass is None or not self.bands:
            return infinite, self.fault or self.trivial_reason or "No model was scored."
        level = self.paid().one_of("bands", len(self.bands)).level
        radii = {b: find_radius(b, self.mass, level, coverage) for b in self.bands}
        band = min(radii, key=lambda band: radii[band][0] * band.mean_scale)
        (radius, needed), unit = radii[band], units("groups" in self.fingerprints)
        if needed:
            return infinite, (
                f"A coverage of {coverage:g} needs at least {needed:,} {unit} for the "
                f"bound, and there are {band.sizes[-1].size:,}. Lower it, or add "
                f"{unit}."
            )
        if math.isinf(radius):
            return infinite, f"Too many targets lie outside the range {band.limits}."
        return band.around(centres, radius), None


def fingerprints_of(sample: Sample) -> dict[str, str]:
    """Return what tells a sample from any other."""
    found = {"rows": digest(sample.hashes), "any_order": f"{sample.hashes.sum():x}"}
    if sample.groups is not None:
        found["groups"] = digest(sample.groups.astype(np.int64))
    return found


def _pack(rows: Indices, n_rows: int) -> Array:
    flags = np.zeros(n_rows, bool)
    flags[rows] = True
    return np.packbits(flags)
