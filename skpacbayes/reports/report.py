"""The report: limits on several metrics that hold together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from skpacbayes._utils.constraints import (
    FLAG,
    NON_NEGATIVE,
    UNIT,
    check_parameters,
    one_of,
    whole_from,
)
from skpacbayes.certificate import _json
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.metrics import LINKS
from skpacbayes.certificate.theorems import THEOREMS, Terms
from skpacbayes.reports import _rendering
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.limits import Proof
from skpacbayes.stored import REPORT_FORMAT, Stored, upgrade_report

_COLUMNS = (
    "metric",
    "label",
    "subgroup",
    "estimate",
    "lower",
    "upper",
    "n",
    "valid",
    "reason",
    "cap",
)


@dataclass(frozen=True, repr=False, eq=False)
class Report(Stored, Mapping[Any, Entry]):
    """Limits on several metrics, which all hold together with probability 1 - delta.

    :func:`certify` and :func:`certify_predictions` return one. It maps ``"recall"``,
    or ``("recall", subgroup)``, to an :class:`~skpacbayes.reports.Entry`. With more
    than two classes and no ``pos_label``, the class follows the name of such a metric,
    as in ``("recall", label)`` and ``("recall", label, subgroup)``.

    Attributes
    ----------
    entries : tuple of Entry
        Those on all rows, and then those of each subgroup.
    delta : float
        The chance that any limit is false.
    payments : tuple of (str, float)
        The union bounds of the fit and of any search, as in a certificate.
    grouped : bool
        Whether the metrics are those of a random row of a new group.
    versus : str or None
        The rival, if each entry is the model's metric minus the rival's.
    notes : tuple of (str, str)
        What is printed under the table: the rows, any caps, and the assumptions.

    Examples
    --------
    >>> from skpacbayes import Report, certify_predictions
    >>> report = certify_predictions([0, 1] * 50, [0, 1] * 45 + [1, 1] * 5)
    >>> report["accuracy"]
    Entry('accuracy': at least 0.8772, estimate 0.95)
    >>> Report.from_json(report.to_json()) == report
    True
    """

    entries: tuple[Entry, ...]
    delta: float
    payments: tuple[tuple[str, float], ...] = ()
    grouped: bool = False
    versus: str | None = None
    notes: tuple[tuple[str, str], ...] = ()

    @property
    def valid(self) -> bool:
        """Whether no entry is withheld."""
        return all(entry.valid for entry in self.entries)

    def verify(self) -> bool:
        """Recompute every limit, and check that the entries keep within ``delta``.

        This checks the arithmetic. It cannot tell whether the terms came from the data.
        """
        level = Budget(self.delta, self.payments).level
        spent = math.fsum(entry.share for entry in self.entries)
        return spent <= 1 + 1e-12 and all(entry.verify(level) for entry in self.entries)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each entry."""
        import pandas as pd

        columns = {c: [getattr(entry, c) for entry in self.entries] for c in _COLUMNS}
        for name in ("label", "subgroup"):  # or None would turn integers into floats
            columns[name] = pd.Series(columns[name], dtype=object)
        return pd.DataFrame(columns)

    def to_json(self) -> str:
        """Return the report as versioned JSON text that holds every term."""
        return _json.write_document("report", REPORT_FORMAT, _as_record(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Report":
        """Read and verify the text that :meth:`to_json` wrote.

        Raises
        ------
        ValueError
            If the text is damaged, or was written in a newer format.
        """
        return _json.read_document(text, "report", REPORT_FORMAT, _read_report)

    def __getitem__(self, key: Any) -> Entry:
        plain = tuple(map(as_plain, key)) if isinstance(key, tuple) else key
        if plain not in self._by_key:
            shown = ", ".join(map(repr, list(self)[:8])) + ", ..." * (len(self) > 8)
            raise KeyError(f"The report has no entry {key!r}. It has {shown}.")
        return self._by_key[plain]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and _as_record(self) == _as_record(other)

    def __repr__(self) -> str:
        return _rendering.as_text(self.heading, self.entries, self.notes)

    def _repr_html_(self) -> str:
        return _rendering.as_html(self.heading, self.entries, self.notes)

    @property
    def heading(self) -> str:
        """The sentence that the report proves."""
        return _rendering.heading(self.entries, self.delta, self.grouped, self.versus)

    @cached_property
    def _by_key(self) -> dict[Any, Entry]:
        return {entry.key: entry for entry in self.entries}


def as_plain(name: Any) -> Any:
    """Return a label or a subgroup's name as JSON keeps it: a number, or else text."""
    if isinstance(name, np.generic) and name.dtype.kind in "biufU":
        name = name.item()
    if isinstance(name, np.datetime64 | np.timedelta64):  # named as in pandas or Python
        coarse = name.astype(f"{name.dtype.kind}8[us]")
        name = (
            coarse if isinstance(name.item(), int) and coarse == name else name
        ).item()
    if isinstance(name, timedelta):
        return timedelta.__str__(name)
    if isinstance(name, float):
        return name if math.isfinite(name) else str(name)
    return name if isinstance(name, str | int | None) else str(name)


def _as_record(value: Any) -> Any:
    """JSON has no infinity and no NaN, so such numbers become text."""
    if isinstance(value, Report | Entry):
        return {f.name: _as_record(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, Terms):
        return value._asdict()
    if isinstance(value, Proof):
        return {name: _as_record(part) for name, part in value._asdict().items()}
    if isinstance(value, tuple):
        return [_as_record(part) for part in value]
    return as_plain(value)


def _pairs(pairs: Any) -> tuple[tuple[Any, Any], ...]:
    return tuple((first, second) for first, second in pairs)


def _read_report(record: dict[str, Any], version: int) -> Report:
    record = upgrade_report(record, version)
    record["entries"] = tuple(map(_read_entry, record["entries"]))
    record["notes"] = tuple((str(a), str(b)) for a, b in record["notes"])
    record["payments"] = _pairs(record["payments"])
    report = Report(**record)
    check_parameters(record, grouped=FLAG, versus=_json.TEXT)
    if not report.entries or len(report._by_key) < len(report.entries):
        raise ValueError("it has no entries, or one of them twice.")
    if not report.verify():
        raise ValueError("its limits do not follow from their terms.")
    return report


def _read_entry(record: dict[str, Any]) -> Entry:
    check_parameters(
        record,
        n=whole_from(0),
        share=UNIT,
        valid=FLAG,
        greater_is_better=FLAG,
        reason=_json.TEXT,
        metric=_json.TEXT,
        cap=_json.TEXT,
    )
    floor, ceiling = map(float, record["natural_limits"])
    record |= {name: float(record[name]) for name in ("estimate", "lower", "upper")}
    if record["capped_estimate"] is not None:
        record["capped_estimate"] = float(record["capped_estimate"])
    for name in ("lower_proofs", "upper_proofs"):
        record[name] = tuple(map(_read_proof, record[name]))
    record["natural_limits"] = floor, ceiling
    return Entry(**record)


def _read_proof(record: dict[str, Any]) -> Proof:
    terms = record["terms"]
    check_parameters(terms, method=one_of(*THEOREMS), risk=UNIT, n=whole_from(0))
    ratio = NON_NEGATIVE.or_one_of(None)
    check_parameters(record, link=one_of(*LINKS), flipped=FLAG, ratio=ratio)
    terms |= {name: _pairs(terms[name]) for name in ("further", "histogram")}
    record["terms"] = Terms(**terms)
    return Proof(**record)
