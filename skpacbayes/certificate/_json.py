"""The stored form of a certificate."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from skpacbayes._utils import constraints as rules
from skpacbayes.certificate import losses
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._statement import Statement
from skpacbayes.certificate.metrics import Metric, ZeroOneLoss
from skpacbayes.certificate.theorems import THEOREMS
from skpacbayes.stored import CERTIFICATE_FORMAT, upgrade_certificate

_Stored = TypeVar("_Stored")
_Certificate = TypeVar("_Certificate", bound=Statement)

_METRICS: dict[str, Any] = {
    "zero_one": ZeroOneLoss,
    "cost": losses.CostLoss,
    "capped_squared": losses.CappedSquaredLoss,
    "range_squared": losses.RangeSquaredLoss,
    "declared": losses.DeclaredLoss,
    # These two are no means, so no certificate is about them.
    **{k: v for k, v in named.BY_NAME.items() if k not in ("f1_macro", "r2")},
}
_KINDS = {metric: kind for kind, metric in _METRICS.items()}
# JSON has no infinity, so these are null when squared loss has no cap.
_UNBOUNDED = ("bound", "nominal_bound", "empirical_risk", "clip")
# A histogram's bin, which would otherwise take four lines.
_BIN = re.compile(r"\[\n +([\d.e+-]+),\n +(\d+)\n +\]")
_DAMAGE = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
TEXT = rules.Rule("text or None", lambda value: isinstance(value, str | None))


def write_document(kind: str, version: int, record: dict[str, Any]) -> str:
    """Write strict JSON that names its format."""
    stamped = {"format": f"skpacbayes-{kind}", "version": version, **record}
    text = json.dumps(stamped, indent=2, allow_nan=False)
    return _BIN.sub(r"[\1, \2]", text)


def read_document(
    text: str | bytes,
    kind: str,
    newest: int,
    build: Callable[[dict[str, Any], int], _Stored],
) -> _Stored:
    """Return ``build(record, version)``, or raise a ``ValueError`` that says why."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The {kind} is damaged: not JSON ({error}).") from error
    name = f"skpacbayes-{kind}"
    if not isinstance(record, dict) or record.pop("format", None) != name:
        raise ValueError(f'This is no {kind}: its "format" is not "{name}".')
    version = record.pop("version", None)
    if isinstance(version, int) and version > newest:
        raise ValueError(
            f"The {kind} has the newer format version {version}, and this release "
            f"reads version {newest}. Upgrade skpacbayes."
        )
    try:
        rules.check("version", version, rules.COUNT)
        return build(record, version)
    except _DAMAGE as error:
        raise ValueError(f"The {kind} is damaged: {error}") from error


def dumps(certificate: Statement) -> str:
    """Write every field."""
    record = {f.name: getattr(certificate, f.name) for f in fields(Statement)}
    record = _swap(record, math.inf, None)
    record.update(loss=_write_metric(certificate.loss), terms=dict(certificate.terms))
    return write_document("certificate", CERTIFICATE_FORMAT, record)


def loads(text: str | bytes, cls: type[_Certificate]) -> _Certificate:
    """Read a certificate, and refuse one whose bound its terms do not give."""

    def build(record: dict[str, Any], version: int) -> _Certificate:
        record = upgrade_certificate(_swap(record, None, math.inf), version)
        if odd := sorted(record.keys() ^ {field.name for field in fields(cls)}):
            raise ValueError(f"the fields {odd} are missing or unknown.")
        record.update(
            loss=_read_metric(record["loss"]),
            terms=tuple(record["terms"].items()),
            classes=tuple(record["classes"]),
            payments=tuple((choice, factor) for choice, factor in record["payments"]),
            histogram=tuple((top, count) for top, count in record["histogram"]),
        )
        certificate = cls(**record)
        _check(certificate)
        return certificate

    return read_document(text, "certificate", CERTIFICATE_FORMAT, build)


def _write_metric(metric: Any) -> dict[str, Any]:
    """A user's own metric is stored as its name and range, and never as code."""
    if type(metric) not in _KINDS:
        metric = losses.DeclaredLoss(metric.maximum, f"the loss of {metric.name}")
    record = {"kind": _KINDS[type(metric)], **vars(metric)}
    if "squared" in record:
        record["squared"] = _write_metric(metric.squared)
    return _swap(record, math.inf, None)


def _read_metric(record: dict[str, Any]) -> Metric:
    record = _swap(record, None, math.inf)
    kind = record.pop("kind", None)
    rules.check("The kind of loss", kind, rules.one_of(*_METRICS))
    if "squared" in record:
        record["squared"] = _read_metric(record["squared"])
    if "labels" in record:
        record["labels"] = tuple(record["labels"])
    return _METRICS[kind](**record)


def _check(certificate: Statement) -> None:
    maximum, terms = certificate.loss.maximum, dict(certificate.terms)
    loss = rules.interval(0, maximum, "[]")
    rules.check_parameters(
        vars(certificate),
        bound=loss,
        nominal_bound=loss,
        empirical_risk=loss,
        complexity=rules.FINITE,
        n=rules.whole_from(int(certificate.method != "trivial")),
        baseline=rules.NON_NEGATIVE.or_one_of(None),
        method=rules.one_of(*THEOREMS),
        predictor=rules.one_of("single", "vote", "gibbs"),
        valid=rules.FLAG,
        grouped=rules.FLAG,
        reason=TEXT,
        label=TEXT,
        copied_share=rules.UNIT,
        capped_share=rules.UNIT.or_one_of(None),
    )
    if certificate.method == "moment_ratio":
        rules.check("The observed ratio", terms["observed_ratio"], rules.FINITE)
    for name, term in certificate.terms:
        rules.check(name, term, rules.FINITE)
    if terms.get("tilted_risk", 0) * maximum > certificate.empirical_risk * (1 + 1e-9):
        raise ValueError("its empirical risk is below its tilted risk.")
    if not certificate.verify():
        raise ValueError("its bound does not follow from its terms.")


def _swap(record: dict[str, Any], old: Any, new: Any) -> dict[str, Any]:
    return {k: new if k in _UNBOUNDED and v == old else v for k, v in record.items()}
