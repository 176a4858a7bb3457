"""The ``fit`` that every estimator shares: validate, delegate, audit, publish.

An estimator checks its parameters in ``_check_parameters``, learns in ``_fit`` and
returns its ``Evidence``. It lists the fitted steps that it ignores in ``_invariances``.
A search over its ``lam`` is not paid for, so the split, prior, loss and comparator must
ignore ``lam``, and take their random numbers from streams of their own.
"""

import math
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skpacbayes._checks import check_number
from skpacbayes._streams import make_stream
from skpacbayes._typing import Array, Indices, Matrix, Seed
from skpacbayes.certificate._audit import Auditable, Verdict, audit, name_steps
from skpacbayes.certificate._callers import find_callers
from skpacbayes.certificate._certificate import Certificate
from skpacbayes.certificate._evidence import Evidence, certify_classes
from skpacbayes.certificate._losses import CostLoss, Loss
from skpacbayes.estimators._inputs import (
    as_target,
    check_lengths,
    check_numeric_features,
    check_numeric_target,
    encode_groups,
    encode_labels,
)

_Self = TypeVar("_Self", bound="BaseCertified")


class BaseCertified(Auditable, BaseEstimator, metaclass=ABCMeta):
    """An estimator whose ``fit`` ends in an audited certificate."""

    # Groups that a search splits by must reach fit, or the bound would be false.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    delta: float
    random_state: Seed

    def fit(
        self: _Self, X: Matrix, y: ArrayLike, *, groups: ArrayLike | None = None
    ) -> _Self:
        """Fit the model and certify it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Independent rows from one distribution, in any order.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The subject of each row, where subjects are independent and rows are not.
            The bound is then on the loss of a random row of a new subject.

        Returns
        -------
        self : object
            The fitted estimator. If ``fit`` fails, the estimator is left unfitted.
        """
        return self._fit_and_certify(X, y, groups)

    def _fit_and_certify(
        self: _Self, X: Matrix, y: ArrayLike, groups: ArrayLike | None, *extras: Any
    ) -> _Self:
        """Do the work of ``fit``. Any ``extras`` go to ``_fit``."""
        self._forget_fit()
        try:
            check_number("delta", self.delta, 0, 1)
            if not isinstance(n_jobs := getattr(self, "n_jobs", None), Integral | None):
                raise ValueError(f"n_jobs must be an integer or None; got {n_jobs!r}.")
            self._check_parameters()
            targets = self._validate_targets(as_target(y))
            X = self._validate_features(X, reset=True)
            check_lengths(X, targets)
            codes = encode_groups(groups, len(targets))
            rng = make_stream(self.random_state, len(targets))
            evidence = self._fit(X, targets, codes, rng, *extras)
            self._publish(evidence, targets, codes is not None)
        except BaseException:
            self._forget_fit()
            raise
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _check_parameters(self) -> None:
        """Raise an error that names any bad parameter other than ``delta``."""

    @abstractmethod
    def _fit(
        self, X: Matrix, y: Array, groups: Indices | None, rng: np.random.Generator
    ) -> Evidence:
        """Set the fitted attributes. A classifier's ``y`` indexes ``classes_``."""

    @abstractmethod
    def _validate_targets(self, y: Array) -> Array:
        """Return the targets as ``_fit`` takes them."""

    @abstractmethod
    def _baseline(self, loss: Loss, y: Array) -> float | None:
        """Return the training loss of a constant prediction."""

    def _validate_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Return finite float64 features: C-ordered (maybe read-only), or CSR."""
        X = check_numeric_features(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C"
        )
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()  # SciPy would sort and merge the caller's entries in place
            X.sum_duplicates()
        return X

    def _validate_new(self, X: Matrix) -> Matrix:
        """Check that the estimator is fitted and that ``X`` has the fit's columns."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._validate_features(X, reset=False)

    def _publish(self, evidence: Evidence, y: Array, grouped: bool) -> None:
        outer, have_groups = find_callers(self)
        self._steps_before_ = name_steps(outer)
        judge = partial(
            audit, outer, self, grouped=grouped, callers_have_groups=have_groups
        )

        def finish(certificate: Certificate, verdict: Verdict) -> Certificate:
            baseline = self._baseline(certificate.loss, y)
            described = replace(certificate, baseline=baseline, grouped=grouped)
            return verdict.applied_to(described)

        if evidence.gibbs_certificate is not None:
            verdict = judge(gibbs=True)
            self.gibbs_certificate_ = finish(evidence.gibbs_certificate, verdict)
        verdict = judge(gibbs=False)
        self._publish_classes(evidence, y, grouped, verdict)
        self.certificate_ = finish(evidence.certificate, verdict)

    def _publish_classes(
        self, evidence: Evidence, y: Array, grouped: bool, verdict: Verdict
    ) -> None:
        """Only a classifier has classes."""

    def _forget_fit(self) -> None:
        for name in list(vars(self)):
            if name.endswith("_") and not name.startswith("__"):
                delattr(self, name)


class BaseCertifiedClassifier(ClassifierMixin, BaseCertified):
    """Adds ``classes_`` and ``class_certificates_``."""

    def _validate_targets(self, y: Array) -> Indices:
        self.classes_, positions = encode_labels(y)
        return positions

    def _baseline(self, loss: Loss, y: Array) -> float:
        shares = np.bincount(y, minlength=len(self.classes_)) / len(y)
        if isinstance(loss, CostLoss):
            return float(np.min(shares @ np.array(loss.costs)))
        return float(1 - shares.max())

    def _publish_classes(
        self, evidence: Evidence, y: Array, grouped: bool, verdict: Verdict
    ) -> None:
        certificates = certify_classes(evidence, y, len(self.classes_))
        self.class_certificates_ = {
            label: verdict.applied_to(replace(found, label=str(label), grouped=grouped))
            for label, found in zip(self.classes_.tolist(), certificates, strict=True)
        }


class BaseCertifiedRegressor(RegressorMixin, BaseCertified):
    """Takes one finite numeric target."""

    def _validate_targets(self, y: Array) -> Array:
        return check_numeric_target(y)

    def _baseline(self, loss: Loss, y: Array) -> float | None:
        if math.isinf(loss.maximum):
            return None
        return float(np.mean(loss(y, y.mean())))
