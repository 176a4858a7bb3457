"""What both wrappers do: fit without a fold, certify on it, and keep the best."""

from abc import abstractmethod
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from skpacbayes._checks import check_flag, check_integer
from skpacbayes._typing import Array, Indices, Matrix
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import Split, best_of_folds, split_folds, split_rows
from skpacbayes.estimators._base import BaseCertified
from skpacbayes.estimators._inner_checks import (
    check_model,
    find_batch_effect,
    find_leak,
    is_pairwise,
    withhold,
)
from skpacbayes.estimators._inner_models import (
    check_fit_params,
    check_prefit_columns,
    input_tags_of,
    naming_part,
)
from skpacbayes.estimators._inputs import check_raw_features, naming_columns

_Self = TypeVar("_Self", bound="Wrapper")
_CURE = "raise cv, or fit it yourself and certify it on new rows with prefit=True"


class Wrapper(BaseCertified):
    """Certifies ``estimator`` on rows that it never saw."""

    estimator: Any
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
        return self._fit_and_certify(X, y, groups, params)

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags_of([self.estimator])
        return tags

    @abstractmethod
    def _train(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rows: Indices,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> Any:
        """Return a fresh model, fitted on ``rows``."""

    @abstractmethod
    def _certify(
        self,
        model: Any,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        split: Split,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> Evidence:
        """Certify a model that never saw the split's counted rows."""

    def _prefit_prior_fraction(self) -> float:
        """Return the share of a finished model's new rows that cannot count."""
        return 0.0

    def _check_parameters(self) -> None:
        check_model("estimator", self.estimator)
        check_integer("cv", self.cv, 2)
        check_flag("prefit", self.prefit)
        if self.prefit:
            try:
                check_is_fitted(self.estimator)
            except NotFittedError as error:
                raise NotFittedError(
                    "prefit=True needs a fitted estimator. Wrap it in FrozenEstimator "
                    "to keep it fitted through clone. A class of your own needs an "
                    "attribute such as classes_, or a __sklearn_is_fitted__ method."
                ) from error

    def _validate_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Leave the checks of values to the inner model."""
        return check_raw_features(self, X, reset=reset)

    def _ask(self, method: str, X: Matrix) -> Array:
        """Return what a method of the certified model gives for new rows."""
        X = self._validate_new(X)
        with naming_columns(X):
            return getattr(self.estimator_, method)(X)

    def _fit(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rng: np.random.Generator,
        params: dict[str, Any] | None = None,
    ) -> Evidence:
        if self.prefit and params:
            raise ValueError(
                f"prefit=True trains nothing, so the fit parameters {list(params)} "
                "have no use. Give them to the model's own fit."
            )
        grouped = groups is not None
        params = check_fit_params(self.estimator, params or {}, X, grouped=grouped)
        reason = None if self.prefit else find_leak(self.estimator)
        if self.prefit:
            check_prefit_columns(self.estimator, X)
            # A copy, or refitting the original would change the certified model.
            self.estimator_ = deepcopy(self.estimator)
            split = split_rows(len(y), self._prefit_prior_fraction(), groups, rng)
            with naming_columns(X):
                evidence = self._certify(self.estimator_, X, y, groups, split, rng, {})
        elif is_pairwise(self.estimator):
            self.estimator_, evidence = self._fit_all_rows(X, y, groups, rng, params)
        else:
            self.estimator_, evidence = best_of_folds(
                partial(self._fit_fold, X, y, groups, params),
                list(enumerate(split_folds(len(y), self.cv, groups, rng), 1)),
                rng,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
                prefer=None,  # the model may hold the GIL
            )
        # After the choice of fold, which would favour a fold that escaped the check.
        if reason is None and evidence.certificate.n > 0:
            X_counted = take_rows(X, evidence.counted)
            reason = find_batch_effect(self.estimator_.predict, X_counted)
        return withhold(evidence, reason)

    def _fit_fold(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        params: dict[str, Any],
        numbered_fold: tuple[int, Split],
        rng: np.random.Generator,
    ) -> tuple[Any, Evidence]:
        number, fold = numbered_fold
        if fold.prior.size == 0:
            return self._fit_all_rows(X, y, groups, rng, params)
        with naming_part(f"fold {number}", X, _CURE):
            model = self._train(X, y, groups, fold.prior, rng, params)
            return model, self._certify(model, X, y, groups, fold, rng, params)

    def _fit_all_rows(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> tuple[Any, Evidence]:
        """Where no row can be held out, fit as usual and certify nothing."""
        rows = np.arange(len(y))
        model = self._train(X, y, groups, rows, rng, params)
        nothing = Split(rows[:0], rows[:0])
        return model, self._certify(model, X, y, groups, nothing, rng, params)


def predict_rows(model: Any, X: Matrix, rows: Indices) -> Array:
    """Return the model's predictions for some rows, or for none."""
    if rows.size == 0:
        return np.empty(0)
    return np.asarray(model.predict(take_rows(X, rows))).reshape(rows.size)
