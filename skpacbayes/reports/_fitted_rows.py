"""Which rows a report on a fitted model may count, and how the model came by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from skpacbayes._audit import new_rows, user_models
from skpacbayes._audit.row_numbers import find_row_numbers, find_use_of_row_number
from skpacbayes._audit.workflows import audit_fitted
from skpacbayes._utils.columns import column_names
from skpacbayes._utils.outputs import predicted
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.base import BaseCertified
from skpacbayes.certificate import Budget, Fixed, Metric, Sample
from skpacbayes.certificate._rows import Rows, rows_of
from skpacbayes.certificate.held_out import HeldOut, fingerprints_of
from skpacbayes.certificate.metrics import ZERO_ONE
from skpacbayes.certificate.named_metrics import Accuracy, Recall, Specificity
from skpacbayes.certificate.theorems import Terms
from skpacbayes.reports._entries import Provenance, StoredTerms
from skpacbayes.wrappers._clones import fit_classifier_on_rows, fit_on_rows

_OTHER_DATA = (
    "Give the very X and y that fit had, in the same order. For rows that the model "
    "never saw, pass new_rows=True."
)
_NO_RIVAL = (
    "Every row counts for this model, so none is left to train a rival. Wrap the model "
    "in CertifiedClassifier or CertifiedRegressor, or compare both on new rows."
)
_CHANGED = (
    "The model does not predict as it did when it was certified: a part of it was "
    "refitted or changed since. Fit it again, or pass new rows with new_rows=True."
)
_Notes = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Counted:
    """The rows of a report, and what is known of them and of the model."""

    rows: Rows
    provenance: Provenance
    budget: Budget
    source: str
    grouped: bool
    own: Metric | None = None
    copied_share: float = 0.0
    rival: Any = None
    pos_label: Any = None
    notes: _Notes = ()
    held_out: HeldOut | None = None  # None if the rows are new
    required: tuple[Metric, float, StoredTerms] | None = None
    about: _Notes = ()
    fingerprint: str | None = None


def in_fit(
    model: Any, rival: Any, X: Matrix, y: Array, groups: Indices | None
) -> Counted:
    """Find the rows that count in the data that ``model`` was fitted on."""
    *outer, estimator = new_rows.unwrap_any(model)
    if not isinstance(estimator, BaseCertified):
        raise ValueError(
            f"{type(estimator).__name__} does not say which rows it has seen. Give "
            "rows that it never saw, with new_rows=True, or wrap it in "
            "CertifiedClassifier or CertifiedRegressor."
        )
    held_out = estimator._held_out()
    if y.size != held_out.n_rows:
        raise ValueError(f"fit had {held_out.n_rows} rows, not {y.size}. {_OTHER_DATA}")
    verdict = audit_fitted(outer, estimator, False)
    fault, stored = held_out.fault or verdict.reason, held_out.fingerprints
    if fault is None:  # a step that voids the bound may not transform rows as it fitted
        sample = new_rows.as_in_fit(outer, estimator, X, y)
        found = fingerprints_of(replace(sample, groups=groups))
        if found["rows"] != stored["rows"]:
            raise ValueError(f"These are not the rows of the fit. {_OTHER_DATA}")
        if groups is not None and found["groups"] != stored.get("groups"):
            raise ValueError("These are not the groups that fit had. Refit with them.")
    rows = held_out.rows(y, groups)
    masses, terms = (held_out.mass, held_out.score_complexity), _stored_terms(estimator)
    provenance = Provenance(*masses, terms, fault, held_out.trivial_reason)
    budget = held_out.paid(verdict.n_candidates)
    source = f"{rows.y.size:,} of the {y.size:,} given to fit were used"
    if is_picked := held_out.mass != Fixed() or bool(budget.payments):
        source += ". The model was chosen on them, so the estimates are optimistic"
    return Counted(
        rows,
        provenance,
        budget,
        source,
        "groups" in stored,
        estimator.certificate_.loss,
        held_out.copied_share,
        pos_label=getattr(estimator, "pos_label", None),
        notes=_note_rival(estimator, rival, is_picked),
        held_out=held_out,
        required=_requirement(estimator, provenance),
        about=_describe_model(model, estimator),
        fingerprint=stored["rows"],
    )


def in_new_rows(
    model: Any,
    rival: Any,
    X: Matrix,
    y: Array,
    groups: Indices | None,
    has_labels: bool,
    rng: np.random.Generator,
) -> Counted:
    """Count every row, unless the model's own fit shows that they are not new."""
    estimator = new_rows.unwrap_any(model)[-1]
    own, delta = None, 0.05
    if isinstance(estimator, BaseCertified):
        own, delta = estimator.certificate_.loss, estimator.certificate_.delta
    models = [model] if rival is None else [model, rival]
    is_seen = np.any([new_rows.find_seen_rows(one, X, y) for one in models], axis=0)
    classes, targets = np.unique(y, return_inverse=True) if has_labels else (None, y)
    sample = Sample(X, targets, groups, classes, {}, is_seen)
    numbered, names, fault = find_row_numbers(sample.table), column_names(X), None
    for one in models:
        fault = fault or new_rows.find_dependence(one, groups is not None)
        fault = fault or find_use_of_row_number(one.predict, X, numbered, names)
    return Counted(
        rows_of(sample, sample.all_rows(rng)),
        Provenance(fault=fault),
        Budget(delta),
        stated_as_new(y.size),
        groups is not None,
        own,
        0.0 if sample.copies is None else sample.copies.share,
        rival=rival,
        pos_label=getattr(estimator, "pos_label", None) if own else None,
        notes=_note_rival(estimator, rival, is_picked=False),
        about=_describe_model(model, estimator),
        fingerprint=fingerprints_of(sample)["rows"],
    )


def check_rival(rival: Any, are_new: bool) -> None:
    """Require a rival that is fitted if, and only if, the rows are new."""
    if not user_models.will_have(rival, "predict"):
        raise TypeError(
            "versus must be a model with predict. To compare arrays of predictions, "
            "use certify_predictions."
        )
    if are_new and not user_models.is_fitted(rival):
        raise NotFittedError("With new_rows=True, versus must be fitted already.")
    if not are_new and user_models.is_fitted(rival):
        raise ValueError(
            "versus is fitted, so it may have seen the rows used for the bound. Pass "
            "sklearn.base.clone(versus), or compare both on new rows."
        )


def stated_as_new(n_rows: int) -> str:
    """Say what is taken on trust."""
    return f"{n_rows:,}, stated to have had no part in making or choosing the model"


def with_rival(
    found: Counted,
    rival: Any,
    X: Matrix,
    y: Array,
    groups: Indices | None,
    rng: np.random.Generator,
) -> Counted:
    """Add a model that never saw the rows that count, or say why there is none."""
    assert found.held_out is not None
    prior, grouped = found.held_out.positions("prior"), groups is not None
    fault = user_models.find_leak(rival, grouped) if prior.size else _NO_RIVAL
    if fault := found.provenance.fault or fault:
        return replace(found, provenance=replace(found.provenance, fault=fault))
    if user_models.tags_of(rival).estimator_type == "classifier":
        classes, codes = np.unique(y, return_inverse=True)
        trained = fit_classifier_on_rows(rival, X, codes, classes, groups, prior, rng)
    else:
        trained = fit_on_rows(rival, X, y, groups, prior, rng)
    source = f"{found.source}. The rival was trained on {prior.size:,} others"
    return replace(found, rival=trained, source=source)


def checked_predictions(
    found: Counted, models: Sequence[Any], X: Matrix, rows: Rows
) -> Provenance:
    """Withhold if a model has changed since its fit, or predicts rows jointly."""
    fault = found.provenance.fault
    if not (fault or found.held_out is None or found.held_out.errs_as_in_fit(rows)):
        fault = _CHANGED
    pairs: Any = list(zip(models, (rows.ours, rows.theirs), strict=False))
    for model, (guess, _) in pairs[found.held_out is not None :] * bool(rows.y.size):
        predict, places = partial(predicted, model), np.arange(guess.size)
        fault = fault or user_models.find_batch_effect(predict, X, places, guess)
    return replace(found.provenance, fault=fault)


def _note_rival(estimator: Any, rival: Any, is_picked: bool) -> _Notes:
    """Name each advantage that the model had over its rival."""
    if rival is None:
        return ()
    texts = []
    if is_picked:
        texts.append(
            "The model was picked among several fits, or also learnt from the rows "
            "used for the bound, and the rival was fitted once. So this compares two "
            "fitted models, and not the two methods."
        )
    if getattr(estimator, "require", None) and not getattr(rival, "require", None):
        texts.append(
            "The model's threshold was set to meet its requirement, and the rival "
            "keeps its own, usually 0.5. roc_auc compares them at every threshold."
        )
    return (("Rival", " ".join(texts)),) if texts else ()


def _describe_model(model: Any, estimator: Any) -> _Notes:
    about = [("Model", " ".join(repr(model).split()))]
    if hasattr(estimator, "requirement_"):
        label, cut = estimator.requirement_.loss.label, estimator.threshold_
        about.append(("Threshold", f"{label!r} if its score is at least {cut:.6g}"))
    return tuple(about)


def _requirement(estimator: Any, provenance: Provenance) -> Any:
    """Return the metric that a threshold was set for, its least value and its proof."""
    met = getattr(estimator, "requirement_", None)
    if met is None or met.method == "trivial" or not estimator.require:
        return None
    terms = provenance.stored.get(met.loss) or (met.unit_terms,)
    return met.loss, float(*estimator.require.values()), terms


def _stored_terms(estimator: Any) -> dict[Metric, StoredTerms]:
    """Return what the fit's certificates can say again at another level."""
    found: dict[Metric, StoredTerms] = {}
    labels = np.asarray(getattr(estimator, "classes_", [])).tolist()
    for position, parts in estimator._held_out().known_terms.items():
        terms = tuple(Terms(*part) for part in parts)
        if position is not None:
            found[Recall(labels[position])] = terms
            if len(labels) == 2:
                found[Specificity(labels[1 - position])] = terms
        elif estimator.certificate_.loss == ZERO_ONE:
            found[Accuracy()] = terms
    return found
