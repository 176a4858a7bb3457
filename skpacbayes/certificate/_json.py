"""The stored form of a certificate."""

import json
import math
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from skpacbayes._checks import check_flag, check_integer, check_number, check_option
from skpacbayes.certificate._losses import (
    CappedSquaredLoss,
    CostLoss,
    DeclaredLoss,
    RangeSquaredLoss,
    ZeroOneLoss,
)
from skpacbayes.certificate._methods import METHODS

if TYPE_CHECKING:
    from skpacbayes.certificate._certificate import Certificate

_FORMAT = "skpacbayes-certificate"
_VERSION = 1
_LOSSES = {
    "zero_one": ZeroOneLoss,
    "cost": CostLoss,
    "capped_squared": CappedSquaredLoss,
    "range_squared": RangeSquaredLoss,
    "declared": DeclaredLoss,
}
_KINDS = {loss: kind for kind, loss in _LOSSES.items()}
# JSON has no infinity, so these are null when squared loss has no cap.
_UNBOUNDED = ("bound", "nominal_bound", "empirical_risk", "clip")


def dumps(certificate: "Certificate") -> str:
    """Write every field, as strict JSON."""
    record = asdict(certificate)
    loss = {"kind": _KINDS[type(certificate.loss)], **record["loss"]}
    record.update(loss=_swap(loss, math.inf, None), terms=dict(certificate.terms))
    return json.dumps(
        {"format": _FORMAT, "version": _VERSION, **_swap(record, math.inf, None)},
        indent=2,
        allow_nan=False,
    )


def loads(text: str | bytes, cls: type["Certificate"]) -> "Certificate":
    """Read a certificate, and refuse one whose bound its terms do not give."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The certificate is damaged: not JSON ({error}).") from error
    if not isinstance(record, dict) or record.pop("format", None) != _FORMAT:
        raise ValueError(f'This is no certificate: its "format" is not "{_FORMAT}".')
    version = record.pop("version", None)
    if isinstance(version, int) and version > _VERSION:
        raise ValueError(
            f"The certificate has the newer format version {version}, and this release "
            f"reads version {_VERSION}. Upgrade skpacbayes."
        )
    try:
        check_integer("version", version)
        certificate = _build(_swap(record, None, math.inf), cls)
        _check(certificate)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"The certificate is damaged: {error}") from error
    return certificate


def _build(record: dict[str, Any], cls: type["Certificate"]) -> "Certificate":
    if odd := sorted(record.keys() ^ {field.name for field in fields(cls)}):
        raise ValueError(f"the fields {odd} are missing or unknown.")
    loss = _swap(record["loss"], None, math.inf)
    kind = loss.pop("kind", None)
    check_option("The kind of loss", kind, _LOSSES)
    record.update(
        loss=_LOSSES[kind](**loss),
        terms=tuple(record["terms"].items()),
        payments=tuple((choice, factor) for choice, factor in record["payments"]),
    )
    return cls(**record)


def _check(certificate: "Certificate") -> None:
    for name in ("bound", "nominal_bound", "empirical_risk"):
        check_number(
            name, getattr(certificate, name), 0, certificate.loss.maximum, "[]"
        )
    check_number("complexity", certificate.complexity)
    check_integer("n", certificate.n, int(certificate.method != "trivial"))
    check_number("delta", certificate.delta, 0, 1)
    check_number("baseline", certificate.baseline, 0, ends="[)", also=(None,))
    check_option("method", certificate.method, METHODS)
    check_option("predictor", certificate.predictor, ("single", "vote", "gibbs"))
    check_flag("valid", certificate.valid)
    check_flag("grouped", certificate.grouped)
    for name, term in certificate.terms:
        check_number(name, term)
    for choice, factor in certificate.payments:
        check_number(f"The payment for {choice}", factor, 1, ends="[)")
    for text in (certificate.reason, certificate.label):
        if not isinstance(text, str | None):
            raise ValueError(f"its reason and label must be text; got {text!r}.")
    tilted_risk = dict(certificate.terms).get("tilted_risk", 0.0)
    if tilted_risk * certificate.loss.maximum > certificate.empirical_risk * (1 + 1e-9):
        raise ValueError("its empirical risk is below its tilted risk.")
    if not certificate.verify():
        raise ValueError("its bound does not follow from its terms.")


def _swap(
    record: dict[str, Any], old: float | None, new: float | None
) -> dict[str, Any]:
    return {
        name: new if name in _UNBOUNDED and value == old else value
        for name, value in record.items()
    }
