"""From data to a published certificate: validate, propose, score and audit."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.running_fit import RunningFit
from skpacbayes._audit.workflows import Auditable, Verdict
from skpacbayes._utils import inputs
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.constraints import Constraint, check_parameters
from skpacbayes._utils.outputs import class_scores, predicted
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.typing import Array, Indices, Matrix, Seed
from skpacbayes.base._pipeline_steps import Steps
from skpacbayes.certificate._core import Scored, largest, lowest, score, within_shares
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Candidate, Drawn, Fixed
from skpacbayes.certificate.held_out import HeldOut
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.sample import Sample
from skpacbayes.certificate.value import Certificate
from skpacbayes.stored import Versioned

_Self = TypeVar("_Self", bound="BaseCertified")
# Numbers of X that are copied at a time to be scored: 32 MB.
_SCORED_BLOCK = 2**22
_OTHER_SPLIT = "The posterior and the model are on different splits."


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
        return self._held_out().positions("shown")

    def _held_out(self) -> HeldOut:
        check_is_fitted(self)
        if "_held_out_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} was stored without a record of the rows "
                "used for the bound. Refit it."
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
        sample_weight: ArrayLike | None = None,
    ) -> _Self:
        self._forget_fit()
        try:
            self._check_parameters()
            steps, X = (X, X.raw) if isinstance(X, Steps) else (None, X)
            paired = {"groups": groups, "sample_weight": sample_weight, **params}
            inputs.check_same_order(X=X, y=y, **paired)
            classes, targets = self._convert_targets(inputs.as_target(y))
            raw, X = X, X if steps else self._convert_features(X, reset=True)
            inputs.check_lengths(X, targets)
            codes = inputs.encode_groups(groups, targets.size)
            weights = inputs.as_weights(sample_weight, targets.size)
            sample = Sample(X, targets, codes, classes, params, weights=weights)
            sample = replace(sample, raw=raw) if self._text_columns_ else sample
            budget = Budget(self.delta)
            rng = make_stream(self.random_state, targets.size)
            sample = steps.attach(self, sample, rng) if steps else sample
            sample = self._recall(replace(sample, names=self._column_names_))
            candidates = list((steps or self).propose(sample, budget, rng))
            self._publish(candidates, sample, budget, steps)
        except BaseException:
            self._forget_fit()
            raise
        return self

    def _publish(
        self,
        candidates: list[Candidate],
        sample: Sample,
        budget: Budget,
        steps: Steps | None,
    ) -> None:
        """Keep the best candidate for each predictor, and issue its certificates."""
        own = [one for one in candidates if one.predictor != "gibbs"]
        if not own:
            raise ValueError("propose must return at least one candidate for predict.")
        best = self._lowest(within_shares(own, sample, budget), sample)
        self.__dict__.update(best.candidate.model)
        split, grouped = best.candidate.split, sample.groups is not None
        fault = steps.install(split, best.rows, grouped) if steps else None
        local = sample.on(split)
        fault = fault or self._find_fault(local, best.rows)
        audit = RunningFit(self, self._trial({}), local, fault)
        self._steps_before_ = audit.steps
        labels = () if sample.classes is None else tuple(sample.classes.tolist())

        def finish(parts: Sequence[Certificate], verdict: Verdict, **more: Any) -> Any:
            found = replace(largest(parts, sample.copies), classes=labels, **more)
            return verdict.applied_to(replace(found, grouped=found.grouped or grouped))

        if randomised := [one for one in candidates if one.predictor == "gibbs"]:
            paid = within_shares(randomised, sample, budget)
            beside = [one for one in paid if one.split.key == split.key]
            scored = self._lowest(beside or paid, sample)
            verdict = audit.judge(gibbs=True)[0]
            if steps and not beside:  # it was trained behind other steps
                verdict = Verdict(_OTHER_SPLIT)
            baseline, found = self._baseline(scored.metric, sample.y), scored.certify()
            self.gibbs_certificate_ = finish(found, verdict, baseline=baseline)
        verdict, row_number = audit.judge(gibbs=False)
        parts: dict[int | None, Sequence[Certificate]] = {None: best.certify()}
        if labels:
            parts.update(enumerate(best.certify_classes()))
            self.class_certificates_ = {
                label: finish(parts[k], verdict, label=str(label))
                for k, label in enumerate(labels)
            }
        # A report can work out any bound of one model afresh, but not a posterior's.
        known = {} if isinstance(best.candidate.mass, Fixed | Drawn) else parts
        for name, claim in best.candidate.claims.items():
            claimed = best.certify_claim(claim)
            setattr(self, name, finish(claimed, verdict))
            if claim.on_class is not None:
                known[claim.on_class] = claimed
        bands = self._bands(best, local)
        self._held_out_ = HeldOut.of(best, known, bands, row_number, *verdict)
        baseline = self._baseline(best.metric, sample.y)
        self.certificate_ = finish(parts[None], verdict, baseline=baseline)

    def _lowest(self, candidates: Sequence[Candidate], sample: Sample) -> Scored:
        return lowest([self._score(one, sample) for one in candidates])

    def _score(self, candidate: Candidate, sample: Sample) -> Scored:
        ask = partial(self._predict_rows, candidate.model, sample.on(candidate.split).X)
        return score(candidate, sample, ask)

    def _predict_rows(
        self,
        model: Mapping[str, Any],
        X: Matrix,
        rows: Indices,
        as_scores: bool = False,
    ) -> Array:
        """Return the predictions, or the scores, of some rows were ``model`` kept."""
        if rows.size == 0:
            return np.asarray(getattr(self, "classes_", []))[:0]
        trial = self._trial(model)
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

    def _bands(self, best: Scored, sample: Sample) -> tuple[Any, ...]:
        """Return what a regressor's intervals need."""
        return ()

    def _recall(self, sample: Sample) -> Sample:
        """Add what a finished model, inside this estimator, knows of these rows."""
        return sample

    def _find_fault(self, sample: Sample, rows: Rows) -> str | None:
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
