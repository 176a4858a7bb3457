"""The audit of the pipelines and searches around an estimator."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skpacbayes.certificate._certificate import (
    Certificate,
    CertificateWarning,
    certify_nothing,
)
from skpacbayes.certificate._losses import ZERO_ONE, CappedSquaredLoss
from skpacbayes.certificate._searches import (
    FIXED_SEARCHES,
    count_candidates,
    find_dependent_rows,
)
from skpacbayes.certificate._steps import HarmfulStep, trace_steps

_SEARCH_PAYMENT = "search candidates"


class Auditable:
    """An estimator that issues certificates, and says which fitted steps it ignores."""

    certificate_: Certificate
    _steps_before_: tuple[str, ...]  # those that the audit inside fit saw

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        """Return those of AFFINE, INCREASING and ONE_HOT that leave the bound true.

        ``gibbs`` asks about ``gibbs_certificate_``, and otherwise about all the others.
        """
        return frozenset()


class Verdict(NamedTuple):
    """Why to withhold a certificate, if at all, and how many settings to pay for."""

    reason: str | None = None
    n_candidates: int = 1

    def applied_to(self, certificate: Certificate) -> Certificate:
        """Withhold and pay, unless an earlier audit of the same search already did."""
        if self.n_candidates > dict(certificate.payments).get(_SEARCH_PAYMENT, 1):
            others = tuple(p for p in certificate.payments if p[0] != _SEARCH_PAYMENT)
            certificate = replace(certificate, payments=others).paying(
                _SEARCH_PAYMENT, self.n_candidates
            )
        if self.reason is not None and certificate.valid:
            return certificate.withheld(self.reason)
        return certificate


def certificate_of(
    model: Any, *, label: Any = None, gibbs: bool = False
) -> Certificate:
    """Return the certificate of a fitted estimator, pipeline or search.

    A search over ``lam`` is free, and any other fixed list of candidates is paid for.
    The certificate is withheld, with a :class:`CertificateWarning`, after a step that
    was fitted on the rows that count, an adaptive search, or an unknown type of object.

    Parameters
    ----------
    model : estimator
        One of this library's estimators, or any nest of ``Pipeline``,
        ``GridSearchCV`` and ``RandomizedSearchCV`` that ends in one.
    label : object, default=None
        Return the certificate of this class's own error rate instead.
    gibbs : bool, default=False
        Return the certificate of the randomised predictor instead.

    Returns
    -------
    Certificate
        By default, a bound on the risk of ``model.predict``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skpacbayes import GibbsThresholdClassifier, certificate_of
    >>> model = make_pipeline(StandardScaler(), GibbsThresholdClassifier())
    >>> certificate_of(model.fit(*load_breast_cancer(return_X_y=True))).valid
    True
    """
    *outer, estimator = unwrap(model)
    if isinstance(estimator, Auditable):
        own = _select(estimator, label, gibbs)
        verdict = audit(outer, estimator, grouped=own.grouped, gibbs=gibbs)
        steps = name_steps(outer)
        if (
            steps
            and not verdict.reason
            and estimator._steps_before_[-len(steps) :] != steps
        ):
            verdict = Verdict(
                "The estimator was last fitted behind other steps than this "
                "pipeline's. Fit the pipeline again."
            )
        certificate = verdict.applied_to(own)
    else:
        loss = ZERO_ONE if is_classifier(model) else CappedSquaredLoss(math.inf)
        certificate = certify_nothing(0.05, loss=loss).withheld(
            f"{type(estimator).__name__} issues no certificate. {_cure(model)}"
        )
    if not certificate.valid:
        message = f"The certificate is withheld. {certificate.reason}"
        warnings.warn(message, CertificateWarning, stacklevel=2)
    return certificate


def unwrap(model: Any) -> list[Any]:
    """Return the fitted objects from ``model`` down to the one that predicts."""
    if isinstance(model, Pipeline):
        return [model, *unwrap(model.steps[-1][1])]
    check_is_fitted(model)
    if isinstance(model, Auditable):
        return [model]
    if hasattr(model, "cv_results_") and not getattr(model, "refit", True):
        raise ValueError("A search with refit=False has no model to certify.")
    inner = vars(model).get("best_estimator_", vars(model).get("estimator_"))
    # Ensembles keep an unfitted template under the same name.
    if inner is None or hasattr(model, "estimators_"):
        return [model]
    return [model, *unwrap(inner)]


def audit(
    outer: Sequence[Any],
    estimator: Auditable,
    *,
    grouped: bool,
    gibbs: bool,
    callers_have_groups: bool = False,
) -> Verdict:
    """Judge the objects around ``estimator``, given outermost first."""
    searches = {i: m for i, m in enumerate(outer) if type(m) in FIXED_SEARCHES}
    reason = (
        _fault_in_class(estimator)
        or _fault_in_chain(outer, estimator, gibbs)
        or find_dependent_rows(searches.values(), grouped, callers_have_groups)
    )
    costs = (
        count_candidates(m, _lam_name(outer[i + 1 :])) for i, m in searches.items()
    )
    return Verdict(reason) if reason else Verdict(None, math.prod(costs))


def name_steps(outer: Sequence[Any]) -> tuple[str, ...]:
    """Return the type of each step that the features go through."""
    pipelines = (model for model in outer if isinstance(model, Pipeline))
    return tuple(type(step).__name__ for p in pipelines for _, step in p.steps[:-1])


def _fault_in_class(estimator: Auditable) -> str | None:
    for cls in type(estimator).__mro__:
        is_ours = cls.__module__.partition(".")[0] == "skpacbayes"
        if not is_ours and vars(cls).keys() & {"fit", "predict"}:
            return f"{cls.__name__} overrides fit or predict. {_cure(estimator)}"
    return None


def _fault_in_chain(
    outer: Sequence[Any], estimator: Auditable, gibbs: bool
) -> str | None:
    harmless = estimator._invariances(gibbs)
    fitted: frozenset[str] = frozenset()
    for model, inner in pairwise([*outer, estimator]):
        if isinstance(model, Pipeline) and model.steps[-1][1] is inner:
            try:
                fitted = trace_steps(model.steps[:-1], harmless, fitted)
            except HarmfulStep as cause:
                return f"{cause} {_cure(estimator)}"
            if type(model) is Pipeline:
                continue
        if type(model) not in FIXED_SEARCHES:
            return (
                f"{type(model).__name__} may choose or alter the model or its input "
                f"from the rows that count. {_cure(estimator)}"
            )
    return None


def _lam_name(between: Sequence[Any]) -> str | None:
    """Return what a search calls the estimator's ``lam``, through these pipelines."""
    if not all(isinstance(model, Pipeline) for model in between):
        return None
    return "__".join([*(model.steps[-1][0] for model in between), "lam"])


def _cure(model: Any) -> str:
    wrapper = "CertifiedClassifier" if is_classifier(model) else "CertifiedRegressor"
    return f"Fit {wrapper}(model) on the whole pipeline or search instead."


def _select(estimator: Any, label: Any, gibbs: bool) -> Certificate:
    name = type(estimator).__name__
    if label is None and not gibbs:
        return estimator.certificate_
    if label is None:
        if not hasattr(estimator, "gibbs_certificate_"):
            raise ValueError(f"This {name} has no randomised predictor to certify.")
        return estimator.gibbs_certificate_
    if gibbs:
        raise ValueError("Class certificates are about predict: give label or gibbs.")
    by_class = getattr(estimator, "class_certificates_", {})
    if label not in by_class:
        raise ValueError(f"label must be one of {list(by_class)}; got {label!r}.")
    return by_class[label]
