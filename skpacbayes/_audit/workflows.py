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
    "the audit cannot see the rest of the workflow. Give that one n_jobs=1. To "
    "rank a search's candidates by their bounds, pass scoring=bound_scorer."
)

# Each step's type, and a hash of its state if that is known.
StepRecord = tuple[tuple[str, str | None], ...]


class Auditable:
    """An estimator that issues certificates, and says which fitted steps it ignores."""

    certificate_: Certificate
    _steps_before_: StepRecord  # those that the audit inside fit saw
    # Our pipeline's steps, the last of those, and whether they saw no counted row.
    _n_own_steps_, _are_steps_held_out_ = 0, False
    _text_columns_: tuple[int, ...] = ()  # those that it encodes itself

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        """Return those of AFFINE, INCREASING and ONE_HOT that leave the bound true.

        ``gibbs`` asks about ``gibbs_certificate_``, and otherwise about all the others.
        """
        return frozenset()

    def _is_lam_free(self) -> bool:
        """Whether a search over ``lam`` is free: it may train no held-out model.

        The answer must depend neither on ``lam`` nor on the data.
        """
        return False


class Verdict(NamedTuple):
    """Why to withhold a certificate, if at all, and how many settings to pay for."""

    reason: str | None = None
    n_candidates: int = 1

    def applied_to(self, certificate: Certificate) -> Certificate:
        """Withhold and pay, unless an earlier audit of the same search already did."""
        if self.n_candidates > dict(certificate.payments).get(SEARCH_PAYMENT, 1):
            unpaid = _before_search(certificate)
            certificate = unpaid.paying(SEARCH_PAYMENT, self.n_candidates)
        if self.reason is not None and certificate.valid:
            return certificate.withheld(self.reason)
        return certificate


def certificate_of(
    model: Any, *, label: Any = None, gibbs: bool = False
) -> Certificate:
    """Return the certificate of a fitted estimator, pipeline or search.

    A fixed list of candidates is paid for. A search over ``lam`` is free with
    ``hold_out=False``, where ``lam`` trains no held-out model.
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


def bound_scorer(
    model: Any, X: Matrix = None, y: Any = None, sample_weight: Any = None
) -> float:
    """Score a fit by its own bound, for ``GridSearchCV(..., scoring=bound_scorer)``.

    It ranks candidates alike in workers, where their certificates are withheld. A
    ranking needs no proof, since the refit pays for the search. So the scores are no
    certificates: read ``certificate_of(search)``.

    Parameters
    ----------
    model : estimator
        One of this library's fitted estimators, or a pipeline that ends in one.
    X, y, sample_weight : ignored
        The search's test fold, which a bound does not need.

    Returns
    -------
    float
        Minus the bound, before any payment for a search.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skpacbayes import GibbsThresholdClassifier, bound_scorer
    >>> model, grid = GibbsThresholdClassifier(predictor="vote"), {"lam": [1, 300]}
    >>> search = GridSearchCV(model, grid, scoring=bound_scorer)
    >>> search.fit(*load_breast_cancer(return_X_y=True)).best_params_
    {'lam': 300}
    """
    estimator = unwrap(model)[-1]
    if not isinstance(estimator, Auditable):
        raise TypeError(f"{type(estimator).__name__} issues no certificate to score.")
    found = _before_search(estimator.certificate_)
    return -found._evaluate(found.complexity, found.level)


def _before_search(certificate: Certificate) -> Certificate:
    others = tuple(p for p in certificate.payments if p[0] != SEARCH_PAYMENT)
    return replace(certificate, payments=others)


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
    if verdict.reason or _are_as_recorded(outer, estimator):
        return verdict
    return Verdict(
        "The steps of this pipeline are not those that the estimator was last fitted "
        "behind, or one was changed or refitted since. Fit the pipeline again."
    )


def record_steps(outer: Sequence[Any], estimator: Auditable) -> StepRecord:
    """Describe each step that the features go through."""
    is_any = estimator._are_steps_held_out_
    return tuple((type(s).__name__, fingerprint_step(s, is_any)) for s in _steps(outer))


def transform_through(outer: Sequence[Any], X: Matrix, but_last: int = 0) -> Matrix:
    """Return what the estimator receives when the outermost object is given ``X``."""
    for step in list(_steps(outer))[: -but_last or None]:
        X = X if step is None or isinstance(step, str) else step.transform(X)
    return X


def _steps(outer: Sequence[Any]) -> Iterator[Any]:
    pipelines = (model for model in outer if isinstance(model, Pipeline))
    return (step for pipeline in pipelines for _, step in pipeline.steps[:-1])


def _are_as_recorded(outer: Sequence[Any], estimator: Auditable) -> bool:
    steps, recorded = record_steps(outer, estimator), estimator._steps_before_
    return len(steps) <= len(recorded) and all(
        then in (now, (now[0], None))
        for now, then in zip(steps[::-1], recorded[::-1], strict=False)
    )


def _audit(
    outer: Sequence[Any], estimator: Auditable, grouped: bool, gibbs: bool
) -> Verdict:
    searches = {i: m for i, m in enumerate(outer) if type(m) in FIXED_SEARCHES}
    if fault := _fault_in_class(estimator):
        return Verdict(f"{fault} {_cure([*outer, estimator])}")
    if reason := _fault_in_chain(outer, estimator, gibbs):
        return Verdict(reason)
    if reason := find_dependent_rows([m.cv for m in searches.values()], grouped):
        return Verdict(reason)
    costs = (
        count_candidates(m, _free_lam(outer[i + 1 :], estimator))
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
    is_held_out = estimator._are_steps_held_out_
    # Its own invariances say nothing of what other steps do to those that it fitted.
    harmless = frozenset() if is_held_out else estimator._invariances(gibbs)
    fitted: frozenset[str] = frozenset()
    chain: list[Any] = [*outer, estimator]
    for model, inner in pairwise(chain):
        leads_to_inner = isinstance(model, Pipeline) and model.steps[-1][1] is inner
        steps = model.steps[:-1] if leads_to_inner else []
        if is_held_out and inner is estimator:
            steps = steps[: max(len(steps) - estimator._n_own_steps_, 0)]
        try:
            require_known_parameters(model)
            fitted = trace_steps(steps, harmless, fitted)
        except HarmfulStep as cause:
            return f"{cause} {_cure_for_steps(chain, model, inner)}"
        is_known = type(model) is Pipeline or _is_ours(type(model))
        if not ((leads_to_inner and is_known) or type(model) in FIXED_SEARCHES):
            return (
                f"{type(model).__name__} may choose or alter the model or its input "
                f"from the rows used for the bound. {_cure(chain)}"
            )
    return None


def _cure_for_steps(chain: Sequence[Any], model: Any, inner: Any) -> str:
    is_wrapped = any(isinstance(outer, Auditable) for outer in chain[:-1])
    if is_wrapped or not isinstance(model, Pipeline):
        return _cure(chain)
    if inner is not chain[-1]:
        return (
            "Put all the steps and the estimator in one skpacbayes.pipeline.Pipeline, "
            "with any search around it."
        )
    if type(model) is Pipeline:
        return (
            "Import Pipeline or make_pipeline from skpacbayes.pipeline instead: they "
            "fit any steps without those rows. Or f" + _cure(chain)[1:]
        )
    if _is_ours(type(model)):
        return "Call the pipeline's own fit, which fits its steps without those rows."
    return _cure(chain)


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
