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
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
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
)
from skpacbayes._utils.pickling import Versioned
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate._copies import find_copies, hash_examples
from skpacbayes.certificate._core import Scored, certify_all, lowest
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Candidate, Drawn, Fixed, Sample
from skpacbayes.certificate.metrics import (
    CappedSquaredLoss,
    CostLoss,
    Metric,
    RangeSquaredLoss,
    ZeroOneLoss,
)
from skpacbayes.certificate.value import Certificate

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
        ``predict`` must read none of them that depends on the rows that count.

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
            classes, targets = self._convert_targets(inputs.as_target(y))
            X = self._convert_features(X, reset=True)
            inputs.check_lengths(X, targets)
            codes = inputs.encode_groups(groups, len(targets))
            sample, budget = (
                Sample(X, targets, codes, classes, params),
                Budget(self.delta),
            )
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
        table, is_classifier = as_table(sample.X), sample.classes is not None
        hashes = hash_examples(table, sample.y)
        copies = find_copies(table, sample.y, hashes, sample.groups, is_classifier)
        callers, grouped = find_callers(self), sample.groups is not None
        self._steps_before_ = record_steps(callers.estimators)

        best = self._lowest(
            [c for c in candidates if c.predictor != "gibbs"], sample, budget
        )
        self.__dict__.update(best.candidate.model)
        fault, trial = self._find_fault(best), self._trial({})

        def finish(
            scored: Scored, predict: Callable[[Matrix], Array], gibbs: bool
        ) -> list[Certificate]:
            verdict = audit_running(callers, self, grouped, gibbs)
            reason = fault or verdict.reason
            reason = reason or self._find_row_number(predict, sample.X, table, callers)
            verdict = Verdict(reason) if reason else verdict
            whole, classes = certify_all(scored, copies, is_classifier and not gibbs)
            whole = replace(whole, baseline=self._baseline(whole.loss, sample.y))
            return [
                verdict.applied_to(replace(certificate, grouped=grouped))
                for certificate in (whole, *classes)
            ]

        if randomised := [c for c in candidates if c.predictor == "gibbs"]:
            scored = self._lowest(randomised, sample, budget)
            self.gibbs_certificate_ = finish(scored, trial._probe_draws, True)[0]
        certificate, *by_class = finish(best, trial.predict, False)
        if sample.classes is not None:
            self.class_certificates_ = {
                label: replace(found, label=str(label))
                for label, found in zip(sample.classes.tolist(), by_class, strict=True)
            }
        self.certificate_ = certificate

    def _lowest(
        self, candidates: Sequence[Candidate], sample: Sample, budget: Budget
    ) -> Scored:
        if not candidates:
            raise ValueError("propose must return at least one candidate for predict.")
        return lowest([self._score(one, sample) for one in candidates], budget)

    def _score(self, candidate: Candidate, sample: Sample) -> Scored:
        predictions = candidate.predictions
        if predictions is None and isinstance(candidate.mass, Fixed | Drawn):
            predictions = self._predict_rows(
                candidate.model, sample, candidate.split.counted
            )
        return Scored(candidate, sample, predictions)

    def _predict_rows(
        self, model: Mapping[str, Any], sample: Sample, rows: Indices
    ) -> Array:
        """Return what ``predict`` would give on some rows, were ``model`` kept."""
        if rows.size == 0:
            return sample.targets(rows)
        X, predict = sample.X, self._trial(model).predict
        width = math.prod(X.shape[1:]) if isinstance(X, np.ndarray) else 1
        parts = (
            np.asarray(predict(take_rows(X, rows[block]))).reshape(rows[block].size)
            for block in row_blocks(rows.size, width, _SCORED_BLOCK)
        )
        return np.concatenate(list(parts))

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
        table: Matrix,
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
        columns = find_row_numbers(table)
        return find_use_of_row_number(predict, X, columns, self._column_names_)

    def _probe_draws(self, X: Matrix) -> Array:
        """Return some repeatable predictions of the randomised predictor."""
        return getattr(self, "sample_predictions", lambda X, *_: self.predict(X))(
            X, 4, 0
        )

    def _find_fault(self, best: Scored) -> str | None:
        """Say why a user's model, inside this estimator, voids the bound."""
        return None

    def _check_parameters(self) -> None:
        check_parameters(vars(self), **self._constraints)

    def _convert_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Return finite float64 features: C-ordered (maybe read-only), or CSR."""
        X = inputs.check_numeric_features(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C"
        )
        if sparse.issparse(X) and not X.has_canonical_format:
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

    def _upgrade(self, state: dict[str, Any]) -> None:
        if "certificate_" in state:
            state["_steps_before_"] = tuple((n, None) for n in state["_steps_before_"])
            names = state.get("feature_names_in_")
            self._column_names_ = None if names is None else list(names)


class BaseCertifiedClassifier(ClassifierMixin, BaseCertified):
    """Adds ``classes_`` and ``class_certificates_``. ``sample.y`` holds positions."""

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        self.classes_, positions = inputs.encode_labels(y)
        return self.classes_, positions

    def _baseline(self, loss: Metric, y: Array) -> float | None:
        shares = np.bincount(y, minlength=len(self.classes_)) / len(y)
        if isinstance(loss, CostLoss):
            return float(np.min(shares @ np.array(loss.costs)))
        return float(1 - shares.max()) if isinstance(loss, ZeroOneLoss) else None


class BaseCertifiedRegressor(RegressorMixin, BaseCertified):
    """Takes one finite numeric target. Each candidate names its bounded metric."""

    _target_range_: tuple[float, float] | None = None

    def _convert_targets(self, y: Array) -> tuple[None, Floats]:
        return None, inputs.check_numeric_target(y)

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

    def _upgrade(self, state: dict[str, Any]) -> None:
        super()._upgrade(state)
        loss = getattr(state.get("certificate_"), "loss", None)
        if isinstance(loss, RangeSquaredLoss):
            state["_target_range_"] = loss.low, loss.high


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
