"""A certificate for any classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from skpacbayes._public import public
from skpacbayes._typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._losses import ZERO_ONE, CostLoss, Loss
from skpacbayes.certificate._splits import Split
from skpacbayes.certificate._ways import certify_counted
from skpacbayes.estimators._base import BaseCertifiedClassifier
from skpacbayes.estimators._certified._wrapper import Wrapper, predict_rows
from skpacbayes.estimators._inner_models import fit_classifier_on_rows
from skpacbayes.estimators._inputs import encode_labels, explaining


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


@public("skpacbayes")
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

    @available_if(_inner_has("predict_proba"))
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

    @available_if(_inner_has("decision_function"))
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

    def _validate_targets(self, y: Array) -> Indices:
        codes = super()._validate_targets(y)
        if self.prefit and hasattr(self.estimator, "classes_"):
            own = self.classes_
            with explaining("With prefit=True, y needs labels like the model's."):
                known, _ = encode_labels(np.asarray(self.estimator.classes_))
                self.classes_ = unique_labels(own, known)
            codes = np.searchsorted(self.classes_, own)[codes]
        self._loss()  # refuses bad costs before any training
        return codes

    def _loss(self) -> Loss:
        if self.costs is None:
            return ZERO_ONE
        return CostLoss(tuple(self.classes_), self.costs)  # type: ignore[arg-type]

    def _train(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rows: Indices,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> Any:
        return fit_classifier_on_rows(
            self.estimator, X, y, self.classes_, groups, rows, rng, params
        )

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
        truths, loss = self.classes_[y[split.counted]], self._loss()
        predictions = predict_rows(model, X, split.counted)
        certificate = certify_counted(loss(truths, predictions), self.delta, loss=loss)
        return Evidence(certificate, split.counted, ZERO_ONE(truths, predictions))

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
