"""The ``fit`` that every estimator shares. Inherit from here to write your own.

An estimator learns in ``propose`` and returns candidates. ``fit`` scores each by the
estimator's own ``predict``, keeps the one with the lowest bound, and audits it.

>>> import numpy as np
>>> from sklearn.datasets import load_breast_cancer
>>> from sklearn.naive_bayes import GaussianNB
>>> from skpacbayes.base import BaseCertifiedClassifier
>>> from skpacbayes.certificate import Candidate
>>> class BestOfThree(BaseCertifiedClassifier):
...     def __init__(self, delta=0.05, random_state=None):
...         self.delta, self.random_state = delta, random_state
...
...     def propose(self, sample, budget, rng):
...         for fold in sample.folds(3, rng):
...             model = GaussianNB().fit(sample.X[fold.prior], sample.y[fold.prior])
...             yield Candidate({"model_": model}, fold, budget.one_of("folds", 3))
...
...     def predict(self, X):
...         return self.classes_[self.model_.predict(self.validate_features(X))]
>>> model = BestOfThree(random_state=0).fit(*load_breast_cancer(return_X_y=True))
>>> model.certificate_.valid, model.certificate_.bound < 0.12
(True, True)
"""

import math
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.callers import Callers, find_callers
from skpacbayes._audit.row_numbers import find_row_numbers, find_use_of_row_number
from skpacbayes._audit.workflows import (
    Auditable,
    Verdict,
    audit_running,
    record_steps,
    transform_through,
)
from skpacbayes._utils import inputs
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.columns import column_names, count_rows
from skpacbayes._utils.constraints import (
    COUNT,
    FLAG,
    Constraint,
    check,
    check_memory,
    check_parameters,
    interval,
)
from skpacbayes._utils.outputs import batch_rounding, class_scores, predicted
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate._core import (
    Scored,
    certify_all,
    find_fresh,
    largest,
    lowest,
    metric_of,
    rows_to_score,
)
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Candidate, Drawn, Fixed, Sample
from skpacbayes.certificate.held_out import HeldOut
from skpacbayes.certificate.metrics import (
    CappedSquaredLoss,
    CostLoss,
    Metric,
    RangeSquaredLoss,
    ZeroOneLoss,
)
from skpacbayes.certificate.value import Certificate, CertificateWarning
from skpacbayes.stored import Versioned

__all__ = [
    "BaseCertified",
    "BaseCertifiedClassifier",
    "BaseCertifiedRegressor",
    "LogProbaMixin",
    "RandomisedPredictorMixin",
]

_Self = TypeVar("_Self", bound="BaseCertified")
# Numbers of X that are copied at a time to be scored: 32 MB.
_SCORED_BLOCK = 2**22


class BaseCertified(Versioned, Auditable, BaseEstimator, metaclass=ABCMeta):
    """An estimator whose ``fit`` ends in an audited certificate.

    A subclass has the parameters ``delta`` and ``random_state``, and defines
    :meth:`propose` and ``predict``.
    """

    # Groups that a search splits by must reach fit, or the bound would be false.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    # What each parameter may be, where that is not the usual for its name.
    _constraints: ClassVar[dict[str, Constraint]] = {}
    # The types that dense features may keep. Any other becomes the first.
    _dtypes: ClassVar[tuple[type, ...]] = (np.float64,)
    _is_trial = False
    _column_names_: list[str] | None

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
        return self._fit(X, y, groups, {})

    @abstractmethod
    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Learn, and return the models that the fit could end with.

        ``fit`` calls this; users do not. It may set other fitted attributes, but
        ``predict`` and ``predict_proba`` must read none of them that depends on the
        rows that count.

        Parameters
        ----------
        sample : Sample
            The validated data, which also draws splits.
        budget : Budget
            The whole of ``delta``, to share among the candidates. Those for the
            randomised predictor share it again, as theirs is a separate statement.
        rng : numpy.random.Generator
            The source of all randomness.

        Returns
        -------
        iterable of Candidate
            At least one for ``predict``.
        """

    @abstractmethod
    def predict(self, X: Matrix) -> Array:
        """Predict each row on its own, without randomness."""

    def validate_features(self, X: Matrix) -> Matrix:
        """Check that the estimator is fitted and that ``X`` has the fit's columns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features)
            The rows in the form that :meth:`propose` had them.
        """
        if self._is_trial:
            return X
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._convert_features(X, reset=False)

    @property
    def held_out_rows_(self) -> Indices:
        """The positions, in the data given to ``fit``, of the rows that count.

        If the certificate's ``complexity`` is not 0, the model also learnt from them.
        Either way it may have been picked for doing well there, so leave intervals on
        these rows to :func:`~skpacbayes.certify`, which pays for both.
        """
        return self._held_out().rows

    def _held_out(self) -> HeldOut:
        check_is_fitted(self)
        if "_held_out_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} was stored without a record of the rows "
                "that count. Refit it."
            )
        return self._held_out_

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_trial or hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self: _Self,
        X: Matrix,
        y: ArrayLike,
        groups: ArrayLike | None,
        params: Mapping[str, Any],
    ) -> _Self:
        self._forget_fit()
        try:
            self._check_parameters()
            inputs.check_same_order(X=X, y=y, groups=groups, **params)
            classes, targets = self._convert_targets(inputs.as_target(y))
            X = self._convert_features(X, reset=True)
            inputs.check_lengths(X, targets)
            codes = inputs.encode_groups(groups, len(targets))
            sample = self._recall(Sample(X, targets, codes, classes, params))
            budget = Budget(self.delta)
            rng = make_stream(self.random_state, len(targets))
            self._publish(list(self.propose(sample, budget, rng)), sample, budget)
        except BaseException:
            self._forget_fit()
            raise
        return self

    def _publish(
        self, candidates: list[Candidate], sample: Sample, budget: Budget
    ) -> None:
        """Keep the best candidate for each predictor, and issue its certificates."""
        callers, grouped = find_callers(self), sample.groups is not None
        self._steps_before_ = record_steps(callers.estimators)
        best = self._lowest(
            [c for c in candidates if c.predictor != "gibbs"], sample, budget
        )
        self.__dict__.update(best.candidate.model)
        fault, trial = self._find_fault(best), self._trial({})
        numbered = find_row_numbers(sample.table)

        def find_row_number(predict: Callable[[Matrix], Array]) -> str | None:
            return self._find_row_number(predict, sample.X, numbered, callers)

        def judge(row_number: str | None, gibbs: bool) -> Verdict:
            verdict = audit_running(callers, self, grouped, gibbs)
            reason = fault or verdict.reason or row_number
            return Verdict(reason) if reason else verdict

        labels = () if sample.classes is None else tuple(sample.classes.tolist())

        def finish(
            parts: list[list[Certificate]], verdict: Verdict
        ) -> list[Certificate]:
            pairs = zip(*parts, strict=True)
            whole, *classes = (largest(pair, sample.copies) for pair in pairs)
            whole = replace(whole, baseline=self._baseline(whole.loss, sample.y))
            return [
                verdict.applied_to(replace(one, grouped=grouped, classes=labels))
                for one in (whole, *classes)
            ]

        if randomised := [c for c in candidates if c.predictor == "gibbs"]:
            scored = self._lowest(randomised, sample, budget)
            parts = certify_all(scored, find_fresh(scored.candidate, sample), False)
            verdict = judge(find_row_number(trial._probe_draws), True)
            self.gibbs_certificate_ = finish(parts, verdict)[0]
        fresh = find_fresh(best.candidate, sample)
        parts = certify_all(best, fresh, sample.classes is not None)
        row_number = find_row_number(trial.predict)
        verdict = judge(row_number, False)
        certificate, *by_class = finish(parts, verdict)
        if sample.classes is not None:
            self.class_certificates_ = {
                label: replace(found, label=str(label))
                for label, found in zip(labels, by_class, strict=True)
            }
        self._held_out_ = HeldOut.of(best, fresh, parts, row_number, *verdict)
        self.certificate_ = certificate

    def _lowest(
        self, candidates: Sequence[Candidate], sample: Sample, budget: Budget
    ) -> Scored:
        if not candidates:
            raise ValueError("propose must return at least one candidate for predict.")
        return lowest([self._score(one, sample) for one in candidates], budget)

    def _score(self, candidate: Candidate, sample: Sample) -> Scored:
        if not isinstance(candidate.mass, Fixed | Drawn):
            return Scored(candidate, sample, candidate.predictions, None)
        model, counted = candidate.model, candidate.split.counted
        predictions = outputs = candidate.predictions
        if predictions is None:
            predictions = outputs = self._predict_rows(model, sample, counted)
        rows = rows_to_score(candidate, sample)
        uses_scores = metric_of(candidate, sample).uses_scores
        if uses_scores or rows is not counted:
            outputs = self._predict_rows(model, sample, rows, uses_scores)
        return Scored(candidate, sample, predictions, outputs)

    def _predict_rows(
        self,
        model: Mapping[str, Any],
        sample: Sample,
        rows: Indices,
        as_scores: bool = False,
    ) -> Array:
        """Return the predictions, or the scores, of some rows were ``model`` kept."""
        if rows.size == 0:
            return sample.targets(rows)
        X, trial = sample.X, self._trial(model)
        width = math.prod(X.shape[1:]) if isinstance(X, np.ndarray) else 1
        ask = class_scores if as_scores else predicted
        blocks = row_blocks(rows.size, width, _SCORED_BLOCK)
        return np.concatenate([ask(trial, take_rows(X, rows[b])) for b in blocks])

    def _trial(self: _Self, model: Mapping[str, Any]) -> _Self:
        """Return a shallow copy with a candidate's attributes, for validated rows."""
        trial = object.__new__(type(self))
        trial.__dict__.update(vars(self), **model, _is_trial=True)
        trial.__dict__.pop("feature_names_in_", None)
        return trial

    def _find_row_number(
        self,
        predict: Callable[[Matrix], Array],
        X: Matrix,
        numbered: list[int],
        callers: Callers,
    ) -> str | None:
        """Look among the estimator's columns, and among those before any steps."""
        if self._steps_before_ and (raw := callers.raw_X) is not None:

            def predict_raw(raw: Matrix) -> Array:
                X = transform_through(callers.estimators, raw)
                return predict(self._convert_features(X, reset=False))

            columns, names = find_row_numbers(as_table(raw)), column_names(raw)
            if reason := find_use_of_row_number(predict_raw, raw, columns, names):
                return reason
        return find_use_of_row_number(predict, X, numbered, self._column_names_)

    def _probe_draws(self, X: Matrix) -> Array:
        """Return some repeatable predictions of the randomised predictor."""
        return getattr(self, "sample_predictions", lambda X, *_: self.predict(X))(
            X, 4, 0
        )

    def _recall(self, sample: Sample) -> Sample:
        """Add what a finished model, inside this estimator, knows of these rows."""
        return sample

    def _find_fault(self, best: Scored) -> str | None:
        """Say why a user's model, inside this estimator, voids the bound."""
        return None

    def _check_parameters(self) -> None:
        check_parameters(vars(self), **self._constraints)

    def _convert_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Return finite features: C-ordered (maybe read-only), or CSR in float64."""
        X = inputs.check_numeric_features(
            self, X, reset=reset, accept_sparse="csr", dtype=self._dtypes, order="C"
        )
        if not sparse.issparse(X):
            return X
        X = X.astype(np.float64, copy=False)
        if not X.has_canonical_format:
            X = X.copy()  # SciPy would sort and merge the caller's entries in place
            X.sum_duplicates()
        return X

    @abstractmethod
    def _convert_targets(self, y: Array) -> tuple[Array | None, Array]:
        """Return any classes, and the targets as ``propose`` takes them."""

    @abstractmethod
    def _baseline(self, loss: Metric, y: Array) -> float | None:
        """Return the training loss of a constant prediction."""

    def _forget_fit(self) -> None:
        for name in list(vars(self)):
            if name.endswith("_") and not name.startswith("__"):
                delattr(self, name)


class PairedScoreMixin:
    """Guards scikit-learn's ``score``, which pairs rows by position."""

    def score(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy of a classifier, or the R2 of a regressor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            The score, which nothing guarantees.
        """
        inputs.check_same_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


class BaseCertifiedClassifier(PairedScoreMixin, ClassifierMixin, BaseCertified):
    """Adds ``classes_`` and ``class_certificates_``. ``sample.y`` holds positions."""

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        self.classes_, positions = inputs.encode_labels(y)
        if 2 * self.classes_.size > positions.size:
            check_classification_targets(positions)  # warns of a numeric target
        return self.classes_, positions

    def _baseline(self, loss: Metric, y: Array) -> float | None:
        shares = np.bincount(y, minlength=len(self.classes_)) / len(y)
        if isinstance(loss, CostLoss):
            return float(np.min(shares @ np.array(loss.costs)))
        return float(1 - shares.max()) if isinstance(loss, ZeroOneLoss) else None


class BaseCertifiedRegressor(PairedScoreMixin, RegressorMixin, BaseCertified):
    """Takes one finite numeric target. Each candidate names its bounded metric."""

    _target_range_: tuple[float, float] | None = None

    def predict_interval(self, X: Matrix, coverage: float = 0.9) -> Floats:
        """Return limits that hold at least a given share of new targets.

        That is so with probability ``1 - delta`` over the training rows, for the very
        model at hand; split conformal prediction promises it only on average over
        them. It is a statement of its own, about all new rows together: the width is
        the same for each, and the share may be lower in a part of them.

        If ``fit`` had groups, the share is that of a random row of a new group. Each
        group weighs the same, so the share of all new rows may be lower.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.
        coverage : float, default=0.9
            The least share of targets within the limits.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper limits. They are infinite, with a warning that says
            why, if too few rows count or the audit withholds the certificate.
        """
        check("coverage", coverage, interval(0, 1))
        radius, reason = self._held_out().radius(float(coverage))
        centres = predicted(self, X).astype(np.float64)
        if reason is not None:
            message = f"The intervals are infinite. {reason}"
            warnings.warn(message, CertificateWarning, stacklevel=2)
        # A target at exactly this distance must stay inside, despite rounding.
        radii = radius + batch_rounding(centres) * (radius + np.abs(centres))
        return np.column_stack([centres - radii, centres + radii])

    def _convert_targets(self, y: Array) -> tuple[None, Floats]:
        return None, inputs.as_finite("y", y)

    def _baseline(self, loss: Metric, y: Array) -> float | None:
        is_squared = isinstance(loss, CappedSquaredLoss | RangeSquaredLoss)
        if is_squared and loss.maximum < math.inf:
            return float(np.mean(loss(y, y.mean())))
        return None

    def _clip_to_range(self, predictions: Array) -> Array:
        """Use the range of the fit, since set_params can change the parameter."""
        if self._target_range_ is None:
            return predictions
        return np.clip(np.asarray(predictions, np.float64), *self._target_range_)


class LogProbaMixin:
    """Adds ``predict_log_proba`` to a classifier that has ``predict_proba``."""

    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return the logarithm of ``predict_proba``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The log-probabilities, which are ``-inf`` where a probability is 0.
        """
        probabilities = self.predict_proba(X)  # type: ignore[attr-defined]
        with np.errstate(divide="ignore"):
            return np.log(probabilities)


class RandomisedPredictorMixin(metaclass=ABCMeta):
    """Adds ``sample_predictions`` to a classifier that has a posterior."""

    classes_: Array
    validate_features: Callable[[Matrix], Matrix]

    def sample_predictions(
        self,
        X: Matrix,
        n_draws: int = 1,
        random_state: Seed = None,
        *,
        same_model: bool = False,
    ) -> Array:
        """Predict each row with a fresh model from the posterior.

        ``gibbs_certificate_`` bounds the error rate of this randomised predictor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        n_draws : int, default=1
            The number of predictions for each row.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.
        same_model : bool, default=False
            Let all rows share each drawn model, as for a picture of its boundary. One
            model may err more often than the certificate says; their mean does not.

        Returns
        -------
        ndarray of shape (n_draws, n_samples)
            The labels.
        """
        X, n_rows = self.validate_features(X), count_rows(X)
        check("n_draws", n_draws, COUNT)
        check("same_model", same_model, FLAG)
        check_memory(32.0 * n_draws * (n_rows + 1), "Lower n_draws.")
        shape = int(n_draws), 1 if same_model else n_rows
        positions = self._draw_classes(X, shape, make_stream(random_state, 0))
        # Fitted on one class, a model may still have a score for an absent second one.
        return self.classes_.take(positions, mode="clip")

    @abstractmethod
    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        """Draw an array of models, which broadcasts against the rows; give classes."""
