"""A certificate for any scikit-learn model.

A model that never saw some rows makes independent errors on them, so a tail bound turns
its errors there into a bound on its risk. The wrappers hold out each of K folds in
turn, bound each model at ``delta / K``, and keep the lowest bound. Being the luckiest
of K gains more than the union bound costs.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from skpacbayes._learners.inner_models import fit_classifier_on_rows, fit_on_rows
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.inputs import encode_labels
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes._wrapper import Wrapper
from skpacbayes.base import BaseCertifiedClassifier, BaseCertifiedRegressor
from skpacbayes.certificate import (
    Budget,
    Candidate,
    CostLoss,
    Forecast,
    Loss,
    Sample,
    Split,
)
from skpacbayes.certificate._caps import loss_from_residuals, range_of, stated_loss
from skpacbayes.certificate.candidate import split_rows
from skpacbayes.certificate.metrics import ZERO_ONE
from skpacbayes.relabelling import inner_has

# The share of the rows at hand that shows the size of the residuals.
_PILOT_SHARE = 0.25


class CertifiedClassifier(Wrapper, BaseCertifiedClassifier):
    """Any classifier, pipeline or search, with a bound on its error on new data.

    A clone of ``estimator`` is fitted without each of ``cv`` random folds, and bounded
    on that fold by the exact binomial tail at ``delta / cv``. All of these bounds hold
    together with probability ``1 - delta`` for i.i.d. rows, so the model with the
    lowest is kept. It is not refitted: the bound is on that very model.

    Parameters
    ----------
    estimator : classifier
        It receives rows of ``X`` in their own container, such as a DataFrame. Its
        certificate is withheld if it has a frozen or prefit part, takes pairwise
        input, or is seen not to predict deterministically, row by row.
    cv : int, default=5
        The number of folds. They are random, and never stratified.
    prefit : bool, default=False
        State that ``estimator`` is fitted, and that the rows given to ``fit`` played no
        part in making or choosing it. They then all count, and nothing is trained.
    costs : array-like of shape (n_classes, n_classes) or dict of dicts, default=None
        Bound the mean of ``costs[true, predicted]`` by Chernoff's bound. A pandas
        DataFrame or a dict is read by its labels, with the truth in the rows or outer
        keys, and an array in the order of ``classes_``. ``predict`` remains that of
        the model.
    delta : float, default=0.05
        The largest chance that the certificate is false.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, and every part of ``estimator`` whose own seed is None.
    n_jobs : int, default=None
        The number of folds to fit at once.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the error rate, or mean cost, of ``predict``.
    class_certificates_ : dict
        For each label, a bound on that class's error rate. They hold jointly.
    estimator_ : classifier
        The certified model; a ``DummyClassifier`` if its rows held one class only,
        and a :class:`~skpacbayes.wrappers.RelabelledClassifier` if they lacked a class
        and the model refused the gap in the labels.
    classes_ : ndarray of shape (n_classes,)
        The labels, including those of a prefit model.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import CertifiedClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = CertifiedClassifier(GaussianNB(), random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.15
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = 5,
        prefit: bool = False,
        costs: ArrayLike | None = None,
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.costs = costs
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix) -> Array:
        """Return the certified model's labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        return self._ask("predict", X)

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Matrix) -> Floats:
        """Return the model's probabilities, which the certificate does not cover.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``, with 0 for a class that the model never saw.
        """
        return self._align(self._ask("predict_proba", X), 0.0)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Matrix) -> Floats:
        """Return the model's scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            A class that the model never saw has the lowest finite float.
        """
        scores = self._ask("decision_function", X)
        if scores.ndim == 1:
            if len(self.classes_) == 2:
                return scores
            scores = np.column_stack([-scores, scores])
        return self._align(scores, float(np.finfo(np.float64).min))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if inner := get_tags(self.estimator).classifier_tags:
            tags.classifier_tags.multi_class = inner.multi_class
            tags.classifier_tags.poor_score = inner.poor_score
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if is_regressor(self.estimator):
            raise ValueError("estimator is a regressor: use CertifiedRegressor.")

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        own, codes = super()._convert_targets(y)
        if self.prefit and hasattr(self.estimator, "classes_"):
            with explaining("With prefit=True, y needs labels like the model's."):
                known, _ = encode_labels(np.asarray(self.estimator.classes_))
                self.classes_ = unique_labels(own, known)
            codes = np.searchsorted(self.classes_, own)[codes]
        self._loss()  # refuses bad costs before any training
        return self.classes_, codes

    def _loss(self) -> Loss:
        if self.costs is None:
            return ZERO_ONE
        return CostLoss(tuple(self.classes_), self.costs)  # type: ignore[arg-type]

    def _train(self, sample: Sample, rows: Indices, rng: np.random.Generator) -> Any:
        X, y, groups = sample.X, sample.y, sample.groups
        return fit_classifier_on_rows(
            self.estimator, X, y, self.classes_, groups, rows, rng, sample.params
        )

    def _candidate(
        self,
        model: Any,
        sample: Sample,
        split: Split,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Candidate:
        return Candidate({"estimator_": model}, split, budget, metric=self._loss())

    def _align(self, columns: Floats, filler: float) -> Floats:
        if not hasattr(self.estimator_, "classes_"):
            raise ValueError(
                "The model does not say which class each of its columns is for. Give "
                "it a classes_ attribute, before wrapping it if prefit=True."
            )
        known = self.estimator_.classes_
        if np.array_equal(known, self.classes_):
            return columns
        aligned = np.full((len(columns), len(self.classes_)), filler)
        aligned[:, np.searchsorted(self.classes_, known)] = columns
        return aligned


class CertifiedRegressor(Wrapper, BaseCertifiedRegressor):
    """Any regressor, pipeline or search, with a bound on its capped squared error.

    A clone of ``estimator`` is fitted without each of ``cv`` random folds, and the mean
    of ``min((y - prediction)^2, clip^2)`` is bounded on that fold at ``delta / cv``.
    All of these bounds hold together with probability ``1 - delta`` for i.i.d. rows, so
    the model with the lowest ``bound / clip^2`` is kept. It is not refitted.

    Each fold takes a second fit, within its training rows. Those residuals set the
    default ``clip``, and tune the bound to the variance of the loss.

    Parameters
    ----------
    estimator : regressor
        It receives rows of ``X`` in their own container, such as a DataFrame. Its
        certificate is withheld if it has a frozen or prefit part, takes pairwise
        input, or is seen not to predict deterministically, row by row.
    cv : int, default=5
        The number of random folds.
    prefit : bool, default=False
        State that ``estimator`` is fitted, and that the rows given to ``fit`` played no
        part in making or choosing it. Nothing is trained, and they all count, except
        for a quarter that sets ``clip`` if that is "auto".
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" is twice the root mean square of
        residuals on rows that do not count. Compare models at one explicit value.
    target_range : (float, float), default=None
        Instead of a cap: clip predictions to this range, and bound their mean squared
        error against the target clipped likewise.
    delta : float, default=0.05
        The largest chance that the certificate is false.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, and every part of ``estimator`` whose own seed is None.
    n_jobs : int, default=None
        The number of folds to fit at once.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the mean of ``certificate_.loss`` for ``predict``.
    estimator_ : regressor
        The certified model.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skpacbayes import CertifiedRegressor
    >>> model = CertifiedRegressor(LinearRegression(), clip=100, random_state=0)
    >>> certificate = model.fit(*load_diabetes(return_X_y=True)).certificate_
    >>> certificate.loss
    min((y - prediction)^2, 100^2)
    >>> certificate.bound < 4000
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = 5,
        prefit: bool = False,
        clip: float | str = "auto",
        target_range: tuple[float, float] | None = None,
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.clip = clip
        self.target_range = target_range
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix) -> Floats:
        """Return the certified model's predictions, within any ``target_range``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row.
        """
        return self._clip_to_range(self._ask("predict", X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.target_tags.positive_only = inner.target_tags.positive_only
        if inner.regressor_tags:
            tags.regressor_tags.poor_score = inner.regressor_tags.poor_score
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        stated_loss(self.clip, self.target_range)
        if is_classifier(self.estimator):
            raise ValueError("estimator is a classifier: use CertifiedClassifier.")

    def _prefit_prior_fraction(self) -> float:
        return 0.0 if stated_loss(self.clip, self.target_range) else _PILOT_SHARE

    def _train(self, sample: Sample, rows: Indices, rng: np.random.Generator) -> Any:
        X, y, groups = sample.X, sample.y, sample.groups
        return fit_on_rows(self.estimator, X, y, groups, rows, rng, sample.params)

    def _candidate(
        self,
        model: Any,
        sample: Sample,
        split: Split,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Candidate:
        truths, guesses = self._pilot(model, sample, split.prior, rng)
        loss = stated_loss(self.clip, self.target_range)
        loss = loss or loss_from_residuals(truths - guesses)
        forecast = None
        if loss is not None and truths.size >= 10:
            forecast = Forecast(loss(truths, guesses), 0.0)
        fitted = {"estimator_": model, "_target_range_": range_of(loss)}
        return Candidate(fitted, split, budget, metric=loss, forecast=forecast)

    def _pilot(
        self, model: Any, sample: Sample, rows: Indices, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return targets and out-of-sample predictions, from ``rows`` alone."""
        if not self.prefit and rows.size > 0:
            groups = None if sample.groups is None else sample.groups[rows]
            fitted, held = split_rows(rows.size, 1 - _PILOT_SHARE, groups, rng)
            if fitted.size == 0:
                return np.empty(0), np.empty(0)
            model, rows = self._train(sample, rows[fitted], rng), rows[held]
        return sample.y[rows], self._predict_rows({"estimator_": model}, sample, rows)
