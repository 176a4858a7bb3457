"""The audit of the pipelines and searches around an estimator."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.callers import Callers
from skpacbayes._audit.searches import (
    FIXED_SEARCHES,
    count_candidates,
    find_dependent_rows,
)
from skpacbayes._audit.steps import (
    HarmfulStep,
    fingerprint_step,
    require_known_parameters,
    trace_steps,
)
from skpacbayes._audit.user_models import tags_of, will_have
from skpacbayes._utils.typing import Matrix
from skpacbayes.certificate._core import certify_nothing
from skpacbayes.certificate.held_out import SEARCH_PAYMENT
from skpacbayes.certificate.losses import CappedSquaredLoss
from skpacbayes.certificate.metrics import ZERO_ONE
from skpacbayes.certificate.value import Certificate, CertificateWarning

_CUT_OFF = (
    "Another estimator or a cross-validation started this fit in a worker, from which "
    "the audit cannot see the rest of the workflow. Give that one n_jobs=1."
)

# Each step's type, and a hash of its state if that is known.
StepRecord = tuple[tuple[str, str | None], ...]


class Auditable:
    """An estimator that issues certificates, and says which fitted steps it ignores."""

    certificate_: Certificate
    _steps_before_: StepRecord  # those that the audit inside fit saw

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        """Return those of AFFINE, INCREASING and ONE_HOT that leave the bound true.

        ``gibbs`` asks about ``gibbs_certificate_``, and otherwise about all the others.
        """
        return frozenset()

    def _is_lam_free(self) -> bool:
        """Whether a search over ``lam`` is free: it may train no held-out model.

        The answer must depend neither on ``lam`` nor on the data.
        """
        return True


class Verdict(NamedTuple):
    """Why to withhold a certificate, if at all, and how many settings to pay for."""

    reason: str | None = None
    n_candidates: int = 1

    def applied_to(self, certificate: Certificate) -> Certificate:
        """Withhold and pay, unless an earlier audit of the same search already did."""
        if self.n_candidates > dict(certificate.payments).get(SEARCH_PAYMENT, 1):
            others = tuple(p for p in certificate.payments if p[0] != SEARCH_PAYMENT)
            certificate = replace(certificate, payments=others).paying(
                SEARCH_PAYMENT, self.n_candidates
            )
        if self.reason is not None and certificate.valid:
            return certificate.withheld(self.reason)
        return certificate


def certificate_of(
    model: Any, *, label: Any = None, gibbs: bool = False
) -> Certificate:
    """Return the certificate of a fitted estimator, pipeline or search.

    A fixed list of candidates is paid for. A search over ``lam`` is free, unless
    ``lam`` trains a held-out model, as in the default vote and linear classifiers.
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
        certificate = audit_fitted(outer, estimator, gibbs).applied_to(own)
    else:
        is_classifier = tags_of(model).estimator_type == "classifier"
        loss = ZERO_ONE if is_classifier else CappedSquaredLoss(math.inf)
        advice = getattr(estimator, "_in_place_of_certificate", None) or _cure([model])
        certificate = certify_nothing(0.05, loss=loss).withheld(
            f"{type(estimator).__name__} issues no certificate. {advice}"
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


def audit_running(
    callers: Callers, estimator: Auditable, grouped: bool, gibbs: bool
) -> Verdict:
    """Judge the workflow that is fitting ``estimator``."""
    reason = find_dependent_rows(callers.splitters, grouped, callers.have_groups)
    verdict = _audit(callers.estimators, estimator, grouped, gibbs)
    reason = verdict.reason or reason or (_CUT_OFF if callers.is_cut_off else None)
    return Verdict(reason) if reason else verdict


def audit_fitted(outer: Sequence[Any], estimator: Auditable, gibbs: bool) -> Verdict:
    """Judge the fitted objects around ``estimator``, given outermost first."""
    verdict = _audit(outer, estimator, estimator.certificate_.grouped, gibbs)
    if verdict.reason or _are_as_recorded(outer, estimator._steps_before_):
        return verdict
    return Verdict(
        "The steps of this pipeline are not those that the estimator was last fitted "
        "behind, or one was changed or refitted since. Fit the pipeline again."
    )


def record_steps(outer: Sequence[Any]) -> StepRecord:
    """Describe each step that the features go through."""
    return tuple((type(s).__name__, fingerprint_step(s)) for s in _steps(outer))


def transform_through(outer: Sequence[Any], X: Matrix) -> Matrix:
    """Return what the estimator receives when the outermost object is given ``X``."""
    for step in _steps(outer):
        X = X if step is None or isinstance(step, str) else step.transform(X)
    return X


def _steps(outer: Sequence[Any]) -> Iterator[Any]:
    pipelines = (model for model in outer if isinstance(model, Pipeline))
    return (step for pipeline in pipelines for _, step in pipeline.steps[:-1])


def _are_as_recorded(outer: Sequence[Any], recorded: StepRecord) -> bool:
    steps = record_steps(outer)
    return len(steps) <= len(recorded) and all(
        then in (now, (now[0], None))
        for now, then in zip(steps[::-1], recorded[::-1], strict=False)
    )


def _audit(
    outer: Sequence[Any], estimator: Auditable, grouped: bool, gibbs: bool
) -> Verdict:
    searches = {i: m for i, m in enumerate(outer) if type(m) in FIXED_SEARCHES}
    if fault := _fault_in_class(estimator) or _fault_in_chain(outer, estimator, gibbs):
        return Verdict(f"{fault} {_cure([*outer, estimator])}")
    if reason := find_dependent_rows([m.cv for m in searches.values()], grouped):
        return Verdict(reason)
    is_always_free = type(estimator)._is_lam_free is Auditable._is_lam_free
    costs = (
        count_candidates(m, _free_lam(outer[i + 1 :], estimator), is_always_free)
        for i, m in searches.items()
    )
    return Verdict(None, math.prod(costs))


def _fault_in_class(estimator: Auditable) -> str | None:
    """Only the class that proposes a model knows what its ``predict`` may read."""
    guarded = {"fit", "predict", "predict_proba", "decision_function"}
    for cls in type(estimator).__mro__:
        if "propose" in vars(cls):
            guarded = {"fit"}
        if not _is_ours(cls) and (overridden := vars(cls).keys() & guarded):
            return f"{cls.__name__} overrides {min(overridden)}."
    return None


def _fault_in_chain(
    outer: Sequence[Any], estimator: Auditable, gibbs: bool
) -> str | None:
    harmless = estimator._invariances(gibbs)
    fitted: frozenset[str] = frozenset()
    chain: list[Any] = [*outer, estimator]
    for model, inner in pairwise(chain):
        leads_to_inner = isinstance(model, Pipeline) and model.steps[-1][1] is inner
        try:
            require_known_parameters(model)
            if leads_to_inner:
                fitted = trace_steps(model.steps[:-1], harmless, fitted)
        except HarmfulStep as cause:
            return str(cause)
        if type(model) not in (*FIXED_SEARCHES, Pipeline if leads_to_inner else None):
            return (
                f"{type(model).__name__} may choose or alter the model or its input "
                "from the rows that count."
            )
    return None


def _is_ours(definition: Any) -> bool:
    return definition.__module__.partition(".")[0] == "skpacbayes"


def _free_lam(between: Sequence[Any], estimator: Any) -> str | None:
    """Return what a search calls the estimator's ``lam``, through these pipelines.

    In a user's own estimator that name may be anything, such as a ridge penalty.
    """
    is_direct = all(isinstance(model, Pipeline) for model in between)
    if not (is_direct and _is_ours(estimator.propose) and estimator._is_lam_free()):
        return None
    return "__".join([*(model.steps[-1][0] for model in between), "lam"])


def _cure(chain: Sequence[Any]) -> str:
    """Say what will give a certificate, for these objects, outermost first."""
    top, name = chain[0], type(chain[0]).__name__
    if around := [model for model in chain[:-1] if isinstance(model, Auditable)]:
        return f"Read the certificate of the {type(around[0]).__name__} around it."
    tags = [tags_of(model) for model in chain]
    if not all(one.target_tags.single_output for one in tags):
        return "Fit a separate estimator to each column of y, in a loop of your own."
    if not will_have(top, "predict"):
        return f"Fit the estimator outside the methods of {name}."
    wrapper = "CertifiedClassifier(model), or CertifiedRegressor(model),"
    for one in reversed(tags):
        if one.estimator_type in ("classifier", "regressor"):
            wrapper = f"Certified{one.estimator_type.title()}(model)"
    if type(top) in (Pipeline, *FIXED_SEARCHES):
        return f"Fit {wrapper} on the whole pipeline or search instead."
    return f"Fit {wrapper} around the whole {name} instead, from outside its methods."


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
