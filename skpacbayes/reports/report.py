"""The report: limits on several metrics that hold together."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from skpacbayes._utils import constraints as rules
from skpacbayes._utils.constraints import check_parameters
from skpacbayes.certificate import _json
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.metrics import LINKS
from skpacbayes.certificate.theorems import THEOREMS, Terms
from skpacbayes.reports import _rendering
from skpacbayes.reports.entry import Entry, as_plain
from skpacbayes.reports.limits import Proof
from skpacbayes.stored import REPORT_FORMAT, Stored, upgrade_report

_COUNT = rules.whole_from(0)
_COLUMNS = (
    "metric label subgroup estimate lower upper n valid reason cap column reference "
    "passed"
)


class Entries(Stored, Mapping[Any, Entry]):
    """Entries by key. A subgroup's column may be left out, if no other has it."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._by_key = {entry.key: entry for entry in entries}

    def __getitem__(self, key: Any) -> Entry:
        plain = tuple(map(as_plain, key)) if isinstance(key, tuple) else key
        if plain in self._by_key:
            return self._by_key[plain]
        named = (entry for entry in self.values() if entry.column)
        found = [entry for entry in named if replace(entry, column=None).key == plain]
        if len(found) != 1:
            shown = ", ".join(map(repr, list(self)[:8])) + ", ..." * (len(self) > 8)
            raise KeyError(f"There is no single entry {key!r}. The keys are {shown}.")
        return found[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self._by_key)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values()))


@dataclass(frozen=True, repr=False, eq=False)
class Report(Entries):
    """Limits on several metrics, which all hold together with probability 1 - delta.

    :func:`certify` and :func:`certify_predictions` return one. It maps ``"recall"``,
    or ``("recall", subgroup)``, to an :class:`~skpacbayes.reports.Entry`. With more
    than two classes and no ``pos_label``, the class follows the name of such a metric,
    as in ``("recall", label)`` and ``("recall", label, subgroup)``. If ``by`` has
    several columns, the column comes before the subgroup.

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
    gaps : mapping
        With ``reference``, each other subgroup's metric minus that one's, by the same
        keys. Both ends are proved, together with the entries.
    requirement : Entry or None
        What ``require`` guarantees. It is a statement of its own at ``delta``, and
        takes the place of that metric's entry on all rows.
    about : tuple of (str, str)
        The model, any threshold, the data's fingerprint, the library and the date.
    confusion : tuple of tuple
        For up to 20 classes, each true class and its counts of each prediction.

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
    gaps: Entries = field(default_factory=Entries)
    requirement: Entry | None = None
    about: tuple[tuple[str, str], ...] = ()
    confusion: tuple[tuple[Any, ...], ...] = ()

    @property
    def valid(self) -> bool:
        """Whether no entry is withheld."""
        return all(entry.valid for entry in self.lines)

    @property
    def passed(self) -> bool | None:
        """Whether every target is proved; None if there are none."""
        marks = [entry.passed for entry in self.lines if entry.target]
        return all(marks) if marks else None

    @property
    def lines(self) -> list[Entry]:
        """Any requirement, the entries and then the gaps, as the table shows them."""
        alike: dict[Any, list[Entry]] = {}  # a metric's subgroups follow its own line
        for entry in self._listed():
            kind = entry.metric, entry.label, entry.reference is None
            alike.setdefault(kind, []).append(entry)
        return [entry for some in alike.values() for entry in some]

    def _listed(self) -> list[Entry]:
        return [*filter(None, [self.requirement]), *self.entries, *self.gaps.values()]

    @property
    def heading(self) -> str:
        """The sentence that the report proves."""
        return _rendering.heading(self)

    def verify(self) -> bool:
        """Recompute every limit, and check that the entries keep within ``delta``.

        This checks the arithmetic. It cannot tell whether the terms came from the data.
        """
        level = Budget(self.delta, self.payments).level
        spent = math.fsum(e.share for e in self.lines if e is not self.requirement)
        return spent <= 1 + 1e-12 and all(entry.verify(level) for entry in self.lines)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each entry, and then each gap."""
        import pandas as pd

        columns = {c: [getattr(e, c) for e in self._listed()] for c in _COLUMNS.split()}
        for name in ("label", "subgroup", "reference"):  # None would make them floats
            columns[name] = pd.Series(columns[name], dtype=object)
        return pd.DataFrame(columns)

    def to_html(self) -> str:
        """Return one self-contained page, with a picture if matplotlib is there."""
        try:
            from skpacbayes.plotting.report_display import as_png
        except ImportError:
            return _rendering.as_page(self, None)
        return _rendering.as_page(self, as_png(self))

    def to_json(self) -> str:
        """Return the report as versioned JSON text that holds every term."""
        record = {"passed": self.passed, **_as_record(self)}
        return _json.write_document("report", REPORT_FORMAT, record)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Report":
        """Read and verify the text that :meth:`to_json` wrote.

        Raises
        ------
        ValueError
            If the text is damaged, or was written in a newer format.
        """
        return _json.read_document(text, "report", REPORT_FORMAT, _read_report)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and _as_record(self) == _as_record(other)

    def __repr__(self) -> str:
        return _rendering.as_text(self)

    def _repr_html_(self) -> str:
        return _rendering.as_html(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"gaps": Entries(), **state})

    @cached_property
    def _by_key(self) -> dict[Any, Entry]:  # type: ignore[override]
        return {e.key: e for e in (self.requirement, *self.entries) if e is not None}


def _as_record(value: Any) -> Any:
    """JSON has no infinity and no NaN, so such numbers become text."""
    if isinstance(value, Report | Entry):
        return {f.name: _as_record(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, Entries):
        value = tuple(value.values())
    if isinstance(value, Proof):
        return {name: _as_record(part) for name, part in value._asdict().items()}
    if isinstance(value, Terms):
        return value._asdict()
    if isinstance(value, tuple):
        return [_as_record(part) for part in value]
    return as_plain(value)


def _pairs(pairs: Any) -> tuple[tuple[Any, Any], ...]:
    return tuple((first, second) for first, second in pairs)


def _read_report(record: dict[str, Any], version: int) -> Report:
    record = upgrade_report(record, version)
    record["entries"] = tuple(map(_read_entry, record["entries"]))
    record["gaps"] = Entries(map(_read_entry, record["gaps"]))
    record["requirement"] = record["requirement"] and _read_entry(record["requirement"])
    for name in ("notes", "about"):
        record[name] = tuple((str(a), str(b)) for a, b in record[name])
    record["payments"] = _pairs(record["payments"])
    record["confusion"] = tuple(map(tuple, record["confusion"]))
    passed = record.pop("passed", None)
    report = Report(**record)
    check_parameters(record, grouped=rules.FLAG, versus=_json.TEXT)
    if not report or len({entry.key for entry in report.entries}) < len(report.entries):
        raise ValueError("it has no entries, or one of them twice.")
    if passed != report.passed:
        raise ValueError("its verdict does not follow from its limits.")
    if not report.verify():
        raise ValueError("its limits do not follow from their terms.")
    return report


def _read_entry(record: dict[str, Any]) -> Entry:
    texts = dict.fromkeys(["reason", "metric", "cap"], _json.TEXT)
    flags = dict.fromkeys(["valid", "greater_is_better"], rules.FLAG)
    check_parameters(record, n=_COUNT, share=rules.UNIT, **flags, **texts)
    floor, ceiling = map(float, record["natural_limits"])
    record["natural_limits"] = floor, ceiling
    record |= {name: float(record[name]) for name in ("estimate", "lower", "upper")}
    if record["capped_estimate"] is not None:
        record["capped_estimate"] = float(record["capped_estimate"])
    record["target"] = record["target"] and tuple(map(float, record["target"]))
    for name in ("lower_proofs", "upper_proofs"):
        record[name] = tuple(map(_read_proof, record[name]))
    return Entry(**record)


def _read_proof(record: dict[str, Any]) -> Proof:
    terms = record["terms"]
    check_parameters(terms, method=rules.one_of(*THEOREMS), risk=rules.UNIT, n=_COUNT)
    ratio = rules.NON_NEGATIVE.or_one_of(None)
    check_parameters(record, link=rules.one_of(*LINKS), flipped=rules.FLAG, ratio=ratio)
    terms |= {name: _pairs(terms[name]) for name in ("further", "histogram")}
    record["terms"] = Terms(**terms)
    return Proof(**record)
