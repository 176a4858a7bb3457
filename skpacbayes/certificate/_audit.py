"""The audit of the pipelines and searches around an estimator."""

import inspect
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, is_classifier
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
    splits_by_group,
)
from skpacbayes.certificate._steps import HarmfulStep, trace_steps

_SEARCH_PAYMENT = "search candidates"


class Auditable:
    """An estimator that issues certificates, and says which fitted steps it ignores."""

    certificate_: Certificate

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
        certificate = audit(outer, estimator, own.grouped, gibbs).applied_to(own)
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


def find_callers(estimator: Auditable) -> list[Any]:
    """Return the other estimators whose methods are running, outermost first."""
    callers: list[Any] = [estimator]
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_argcount and frame.f_code.co_varnames[0] == "self":
            caller = frame.f_locals.get("self")
            if isinstance(caller, BaseEstimator) and caller is not callers[-1]:
                callers.append(caller)
        frame = frame.f_back
    return callers[:0:-1]


def audit(
    outer: Sequence[Any], estimator: Auditable, grouped: bool, gibbs: bool
) -> Verdict:
    """Judge the objects around ``estimator``, given outermost first."""
    harmless = estimator._invariances(gibbs)
    fitted: frozenset[str] = frozenset()
    chain = [*outer, estimator]
    n_candidates = 1
    for depth, model in enumerate(outer):
        name = type(model).__name__
        if isinstance(model, Pipeline) and model.steps[-1][1] is chain[depth + 1]:
            try:
                fitted = trace_steps(model.steps[:-1], harmless, fitted)
            except HarmfulStep as cause:
                return Verdict(f"{cause} {_cure(estimator)}")
            if type(model) is Pipeline:
                continue
        if type(model) not in FIXED_SEARCHES:
            return Verdict(
                f"{name} may choose or alter the model or its input from the rows that "
                f"count. {_cure(estimator)}"
            )
        if not grouped and splits_by_group(model):
            return Verdict(
                f"{name} split by groups that the estimator did not receive. Call "
                "sklearn.set_config(enable_metadata_routing=True) before fitting."
            )
        n_candidates *= count_candidates(model, _lam_name(outer[depth + 1 :]))
    return Verdict(None, n_candidates)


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
