"""What both wrappers do: fit without each fold in turn, and propose every model."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.new_rows import find_dependence, find_seen_rows
from skpacbayes._audit.user_models import find_batch_effect, find_leak, is_pairwise
from skpacbayes._utils.columns import naming_columns
from skpacbayes._utils.constraints import FLAG, Constraint
from skpacbayes._utils.inputs import check_raw_features
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.base import BaseCertified
from skpacbayes.certificate import Budget, Candidate, Sample, Split
from skpacbayes.certificate._rows import Rows
from skpacbayes.wrappers import _model_checks as checks
from skpacbayes.wrappers._clones import naming_part

_Self = TypeVar("_Self", bound="Wrapper")
_CURE = "raise cv, or fit it yourself and certify it on new rows with prefit=True"


class Wrapper(BaseCertified):
    """Certifies ``estimator`` on rows that it never saw."""

    _constraints: ClassVar[dict[str, Constraint]] = {"prefit": FLAG}

    estimator: Any
    estimator_: Any
    cv: int
    prefit: bool
    n_jobs: int | None
    verbose: bool | int

    def fit(
        self: _Self,
        X: Matrix,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> _Self:
        """Fit the model and certify it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Independent rows from one distribution, in any form that the model accepts.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The subject of each row, where subjects are independent and rows are not.
            The bound is then on the loss of a random row of a new subject.
        **params : dict
            Passed to the model's ``fit``. Those with a value for each row, such as
            ``sample_weight``, are cut to its training rows, and never weigh on the
            certificate. Those with other rows, such as ``eval_set``, are refused.

        Returns
        -------
        self : object
            The fitted estimator. If ``fit`` fails, the estimator is left unfitted.
        """
        return self._fit(X, y, groups, params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Request ``groups``, and whatever the model's ``fit`` requests.

        Returns
        -------
        MetadataRouter
            The routing of this object.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.prefit:
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return a model for each fold, or the finished model."""
        none = np.empty(0, np.intp)
        share = self._share_aside(sample.n_units)
        aside = sample.set_aside(share, rng) if share else none
        folds = sample.folds(1 if self.prefit else self.cv, rng, without=aside)
        if self.prefit:
            model = self._finished_model(sample)
            return [self._scored(model, sample, folds[0], aside, budget)]
        grouped, given, X = sample.groups is not None, sample.params, sample.X
        params = checks.check_fit_params(self.estimator, given, X, grouped=grouped)
        if len(folds) == 1 or is_pairwise(self.estimator):  # no row can be held out
            model = self._trainer(sample)(np.arange(sample.y.size), rng, params)
            return [self._scored(model, sample, Split(none, none), none, budget)]
        streams = rng.spawn(len(folds))
        tasks = [
            (k + 1, sample.on(fold), params, fold, aside, budget, streams[k])
            for k, fold in enumerate(folds)
        ]
        # The model may hold the GIL, so threads are not preferred.
        run = partial(run_tasks, n_jobs=self.n_jobs, verbose=self.verbose, prefer=None)
        return run(self._propose_fold, tasks, label="folds")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = checks.input_tags_of([self.estimator])
        return tags

    @abstractmethod
    def _trainer(self, sample: Sample) -> Callable[..., Any]:
        """Return what fits a fresh model, given rows, a stream and fit parameters."""

    @abstractmethod
    def _candidate(
        self, model: Any, sample: Sample, split: Split, aside: Indices, budget: Budget
    ) -> Candidate:
        """Say what to bound, for a model that saw no row counted or set aside."""

    @abstractmethod
    def _share_aside(self, n_units: int) -> float:
        """Return the share of the rows that must neither train nor count."""

    def _propose_fold(
        self,
        number: int,
        sample: Sample,
        params: Mapping[str, Any],
        fold: Split,
        aside: Indices,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Candidate:
        with naming_part(f"fold {number}", sample.X, _CURE):
            model = self._trainer(sample)(fold.prior, rng, params)
            return self._scored(model, sample, fold, aside, fold.share_of(budget))

    def _scored(
        self, model: Any, sample: Sample, split: Split, aside: Indices, budget: Budget
    ) -> Candidate:
        """Predict here, so that workers share that too."""
        candidate = self._candidate(model, sample, split, aside, budget)
        predictions = self._predict_rows(candidate.model, sample.X, split.counted)
        return replace(candidate, predictions=predictions)

    def _finished_model(self, sample: Sample) -> Any:
        if sample.params:
            raise ValueError(
                f"prefit=True trains nothing, so the fit parameters "
                f"{list(sample.params)} have no use. Give them to the model's own fit."
            )
        checks.check_prefit_columns(self.estimator, sample.X)
        # A copy, or refitting the original would change the certified model.
        return deepcopy(self.estimator)

    def _recall(self, sample: Sample) -> Sample:
        if not self.prefit:
            return sample
        y = sample.targets(np.arange(sample.y.size))
        return replace(sample, is_seen=find_seen_rows(self.estimator, sample.X, y))

    def _find_fault(self, sample: Sample, rows: Rows) -> str | None:
        """This follows the choice of fold, which would favour one that escaped it."""
        find = find_dependence if self.prefit else find_leak
        reason = find(self.estimator, sample.groups is not None)
        if reason or not rows.y.size:
            return reason
        predict = self._trial({}).predict
        predictions = np.asarray(rows.ours.predictions)
        return find_batch_effect(predict, sample.X, rows.positions, predictions)

    def _check_parameters(self) -> None:
        checks.check_model("estimator", self.estimator)
        super()._check_parameters()
        if self.prefit:
            try:
                check_is_fitted(self.estimator)
            except NotFittedError as error:
                raise NotFittedError(
                    "prefit=True needs a fitted estimator. Wrap it in FrozenEstimator "
                    "to keep it fitted through clone. A class of your own needs an "
                    "attribute such as classes_, or a __sklearn_is_fitted__ method."
                ) from error

    def _convert_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Leave the checks of values to the inner model."""
        return check_raw_features(self, X, reset=reset)

    def _ask(self, method: str, X: Matrix) -> Array:
        """Return what a method of the certified model gives for new rows."""
        X = self.validate_features(X)
        with naming_columns(X):
            return getattr(self.estimator_, method)(X)
