"""What both wrappers do: fit without a fold, certify on it, and keep the best."""

from abc import abstractmethod
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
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
from skpacbayes.estimators._inner_models import input_tags_of, pass_through


class Wrapper(BaseCertified):
    """Certifies ``estimator`` on rows that it never saw."""

    estimator: Any
    cv: int
    prefit: bool
    n_jobs: int | None
    verbose: bool | int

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
                    "to keep it fitted through clone."
                ) from error

    def _validate_features(self, X: Matrix, *, reset: bool) -> Matrix:
        """Leave the checks to the inner model."""
        return pass_through(self, X, reset=True) if reset else X

    def _fit(
        self, X: Matrix, y: Array, groups: Indices | None, rng: np.random.Generator
    ) -> Evidence:
        reason = None if self.prefit else find_leak(self.estimator)
        if self.prefit:
            # A copy, or refitting the original would change the certified model.
            self.estimator_ = deepcopy(self.estimator)
            split = split_rows(len(y), self._prefit_prior_fraction(), groups, rng)
            evidence = self._certify(self.estimator_, X, y, groups, split, rng)
        elif is_pairwise(self.estimator):
            self.estimator_, evidence = self._fit_all_rows(X, y, groups, rng)
        else:
            self.estimator_, evidence = best_of_folds(
                partial(self._fit_fold, X, y, groups),
                split_folds(len(y), self.cv, groups, rng),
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
        fold: Split,
        rng: np.random.Generator,
    ) -> tuple[Any, Evidence]:
        if fold.prior.size == 0:
            return self._fit_all_rows(X, y, groups, rng)
        model = self._train(X, y, groups, fold.prior, rng)
        return model, self._certify(model, X, y, groups, fold, rng)

    def _fit_all_rows(
        self, X: Matrix, y: Array, groups: Indices | None, rng: np.random.Generator
    ) -> tuple[Any, Evidence]:
        """Where no row can be held out, fit as usual and certify nothing."""
        rows = np.arange(len(y))
        model = self._train(X, y, groups, rows, rng)
        return model, self._certify(model, X, y, groups, Split(rows[:0], rows[:0]), rng)


def predict_rows(model: Any, X: Matrix, rows: Indices) -> Array:
    """Return the model's predictions for some rows, or for none."""
    if rows.size == 0:
        return np.empty(0)
    return np.asarray(model.predict(take_rows(X, rows))).reshape(rows.size)
