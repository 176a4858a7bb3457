"""The two wrappers, and what each one bounds."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from skpacbayes._audit.user_models import tags_of, will_have
from skpacbayes._utils.errors import explaining
from skpacbayes._utils.inputs import encode_labels
from skpacbayes._utils.outputs import class_scores
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.base import BaseCertifiedClassifier, BaseCertifiedRegressor
from skpacbayes.certificate import Budget, CertificateWarning, _caps, named_metrics
from skpacbayes.certificate._requirement import check_requirement, choose_threshold
from skpacbayes.certificate._rows import Outputs, Rows, rows_of
from skpacbayes.certificate.candidate import Candidate, MomentRatio
from skpacbayes.certificate.losses import PLAIN_SQUARED, CostLoss
from skpacbayes.certificate.metrics import ZERO_ONE, Metric
from skpacbayes.certificate.sample import Sample, Split
from skpacbayes.wrappers._clones import fit_classifier_on_rows, fit_on_rows
from skpacbayes.wrappers._wrapper_base import Wrapper
from skpacbayes.wrappers.relabelling import inner_has

# The most of the rows that may be set aside: from a finished model's, which all would
# count, and from rows that would also train.
_MOST_ASIDE_IF_PREFIT, _MOST_ASIDE = 0.25, 0.1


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
    metric : str or Metric, default=None
        What ``certificate_`` bounds, and so what picks the fold: "accuracy",
        "balanced_accuracy", "recall", "specificity", "precision", "npv", "f1",
        "roc_auc", "brier", "log_loss" or your own. None is the error rate. For a score
        such as recall, ``certificate_.bound`` is at least one minus the score.
    require : dict, default=None
        One of "recall", "specificity" and "precision", with its least value, as in
        ``{"recall": 0.9}``. For two classes. ``predict`` then cuts the model's scores
        at ``threshold_``, and meets the requirement with probability ``1 - delta``.
        If the rows cannot show that, ``fit`` warns and says how many would. It also
        warns if only a constant prediction meets it.
    pos_label : label, default=None
        The positive class of ``metric`` and ``require``; of two, the later by default.
    costs : array-like of shape (n_classes, n_classes) or dict of dicts, default=None
        Bound the mean of ``costs[true, predicted]``, in place of ``metric``. A pandas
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
        The bound on the error rate of ``predict``, or on ``metric`` or the mean cost.
    threshold_ : float
        With ``require``, the least positive score: the probability of ``pos_label``,
        or for a model without probabilities its decision value.
    requirement_ : Certificate
        With ``require``, the statement that it is met; trivial if it may not be.
    held_out_rows_ : ndarray of shape (n_held_out,)
        The positions of the rows that count, which the model never saw.
    class_certificates_ : dict
        For each label, a bound on that class's error rate. They hold jointly.
    estimator_ : classifier
        The certified model; a ``DummyClassifier`` if its rows held one class only,
        and a :class:`~skpacbayes.wrappers.RelabelledClassifier` if they lacked a
        class, which left a gap in the labels of a model from another library.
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

    _positive_: int
    _is_cut_on_one_logit_ = False  # as a stored threshold may be

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = 5,
        prefit: bool = False,
        metric: str | Metric | None = None,
        require: Mapping[str, float] | None = None,
        pos_label: Any = None,
        costs: ArrayLike | None = None,
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.metric = metric
        self.require = require
        self.pos_label = pos_label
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
        if "threshold_" not in vars(self):
            return self._ask("predict", X)
        scores = class_scores(self, X, subtract=not self._is_cut_on_one_logit_)
        is_positive = scores[:, self._positive_] >= self.threshold_
        options = self.classes_[[1 - self._positive_, self._positive_]]
        return options[is_positive.astype(np.intp)]

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Matrix) -> Floats:
        """Return the model's probabilities, which ``require`` does not change.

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

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return each fold's model; with ``require``, only those that meet it."""
        candidates = list(super().propose(sample, budget, rng))
        if self.require is None:
            return candidates
        met = [c for c in candidates if math.isfinite(c.model["threshold_"])]
        return [c for c in met if not c.model["_shortfall_"]] or met or candidates

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if inner := tags_of(self.estimator).classifier_tags:
            tags.classifier_tags.multi_class = inner.multi_class
            tags.classifier_tags.poor_score = inner.poor_score
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if tags_of(self.estimator).estimator_type == "regressor":
            raise ValueError("estimator is a regressor: use CertifiedRegressor.")
        if self.metric is not None:
            named_metrics.check_metric(self.metric, named_metrics.CLASSIFICATION)
            if self.costs is not None:
                raise ValueError("costs and metric each fix the loss: give only one.")
        if self.require is not None:
            check_requirement(self.require)

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        own, codes = super()._convert_targets(y)
        if self.prefit and hasattr(self.estimator, "classes_"):
            with explaining("With prefit=True, y needs labels like the model's."):
                known, _ = encode_labels(np.asarray(self.estimator.classes_))
                self.classes_ = unique_labels(own, known)
            codes = np.searchsorted(self.classes_, own)[codes]
        # Refuse bad costs, labels and models before any training.
        named_metrics.positive_label(tuple(self.classes_.tolist()), self.pos_label)
        needs_scores = self._loss().uses_scores or self._required() is not None
        methods = "predict_proba", "decision_function"
        if needs_scores and not any(will_have(self.estimator, m) for m in methods):
            raise ValueError(
                f"{type(self.estimator).__name__} has neither predict_proba nor "
                "decision_function, so it has no scores for this metric or requirement."
            )
        return self.classes_, codes

    def _loss(self, n_counted: int = 0) -> Metric:
        if self.costs is not None:
            return CostLoss(tuple(self.classes_), self.costs)  # type: ignore[arg-type]
        if isinstance(self.metric, str):
            return self._named(self.metric, n_counted)
        return self.metric or ZERO_ONE

    def _required(self) -> Metric | None:
        if self.require is None:
            return None
        if len(self.classes_) != 2:
            raise ValueError(f"require needs two classes; y has {len(self.classes_)}.")
        return self._named(next(iter(self.require)))

    def _named(self, name: str, n_counted: int = 0) -> Metric:
        labels = tuple(self.classes_.tolist())
        label = named_metrics.positive_label(labels, self.pos_label)
        if label is None and name in named_metrics.PER_CLASS:
            raise ValueError(f"With {len(labels)} classes, {name} needs a pos_label.")
        return named_metrics.classification_metric(
            name, labels, label, named_metrics.log_loss_cap(n_counted)
        )

    def _share_aside(self, n_units: int) -> float:
        if "precision" not in (self.require or ()):
            return 0.0
        return _MOST_ASIDE_IF_PREFIT if self.prefit else _MOST_ASIDE

    def _trainer(self, sample: Sample) -> Callable[..., Any]:
        data = sample.X, sample.y, self.classes_, sample.groups
        return partial(fit_classifier_on_rows, self.estimator, *data)

    def _candidate(
        self, model: Any, sample: Sample, split: Split, aside: Indices, budget: Budget
    ) -> Candidate:
        metric = self._loss(split.counted.size)
        plain = Candidate({"estimator_": model}, split, budget, metric=metric)
        required: Any = self._required()
        if self.require is None:
            return plain
        positive = self.classes_.tolist().index(required.label)

        def scored(part: Split) -> Rows:
            rows = rows_of(sample, part, whole_groups=False)
            found = self._predict_rows(plain.model, sample.X, rows.positions, True)
            scores = found[:, positive] if rows.y.size else np.empty(0)
            return rows._replace(ours=Outputs(scores=scores))

        parts = scored(split), scored(Split(split.prior, aside))
        share = self.require[required.name]
        cut = choose_threshold(required, share, *parts, budget.level, sample)
        fitted = {"threshold_": cut.threshold, "_positive_": positive}
        return replace(
            plain,
            model={**plain.model, **fitted, "_shortfall_": cut.shortfall},
            mass=cut.mass,
            score_complexity=-cut.mass.complexity,
            claims={"requirement_": cut.claim(required, positive)},
        )

    def _publish(self, *arguments: Any) -> None:  # type: ignore[override]
        super()._publish(*arguments)
        label = getattr(self._required(), "label", None)
        if self.pos_label is None and isinstance(label, str):
            message = (
                f"require took {label!r} for the positive class, only because it sorts "
                "last. Set pos_label to the class that you mean."
            )
            warnings.warn(message, CertificateWarning, stacklevel=4)
        if shortfall := self.__dict__.pop("_shortfall_", None):
            warnings.warn(shortfall, CertificateWarning, stacklevel=4)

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
    """Any regressor, pipeline or search, with a bound on its error on new data.

    A clone of ``estimator`` is fitted without each of ``cv`` random folds, and the mean
    of ``min((y - prediction)^2, clip^2)`` is bounded on that fold at ``delta / cv``.
    All of these bounds hold together with probability ``1 - delta`` for i.i.d. rows, so
    the model with the lowest bound is kept. It is not refitted.

    The bound is the Dirichlet bound, which adapts to the variance of the loss.

    Parameters
    ----------
    estimator : regressor
        It receives rows of ``X`` in their own container, such as a DataFrame. Its
        certificate is withheld if it has a frozen or prefit part, takes pairwise
        input, or is seen not to predict deterministically, row by row.
    cv : int, default=4
        The number of random folds.
    prefit : bool, default=False
        State that ``estimator`` is fitted, and that the rows given to ``fit`` played no
        part in making or choosing it. Nothing is trained, and they all count, except
        for those that set ``clip`` if that is "auto".
    metric : {"mse", "rmse", "mae"} or Metric, default="mse"
        What ``certificate_`` bounds, and so what picks the fold. Your own metric brings
        its own cap.
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" sets a few rows aside, about three
        times the root of their number, and takes ``max(2, 1.2 n^(1/4))`` times the root
        mean square of the residuals there, raised by a standard error, for n rows that
        count. Compare models at one explicit value.
    target_range : (float, float), default=None
        Instead of a cap: clip predictions to this range, and bound their mean squared
        error against the target clipped likewise.
    moment_ratio : float, default=None
        Instead of a cap: state that the model's loss has a mean square of at most this
        many times its squared mean, and bound the plain error. For squared error that
        is 3 if the residuals are normal, and 6 if Laplace; 10 leaves a margin. The
        certificate rests on it, and is withheld if the held-out rows show more.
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
    held_out_rows_ : ndarray of shape (n_held_out,)
        The positions of the rows that count, which the model never saw.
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
        cv: int = 4,
        prefit: bool = False,
        metric: str | Metric = "mse",
        clip: float | str = "auto",
        target_range: tuple[float, float] | None = None,
        moment_ratio: float | None = None,
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.metric = metric
        self.clip = clip
        self.target_range = target_range
        self.moment_ratio = moment_ratio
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

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return each fold's model, with any moment ratio that all the folds show."""
        candidates = list(super().propose(sample, budget, rng))
        if self.moment_ratio is None:
            return candidates
        errors = np.concatenate(
            [sample.y[one.split.counted] - one.predictions for one in candidates]
        )
        observed = _caps.observed_moment_ratio(errors, 1 if self.metric == "mae" else 2)
        ratio = MomentRatio(float(self.moment_ratio), observed)
        return [replace(candidate, moment_ratio=ratio) for candidate in candidates]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = tags_of(self.estimator)
        tags.target_tags.positive_only = inner.target_tags.positive_only
        if inner.regressor_tags:
            tags.regressor_tags.poor_score = inner.regressor_tags.poor_score
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.metric == "r2":
            raise ValueError(
                "R2 is no mean of losses. Keep metric='mse', which picks the same "
                "model, and bound R2 by certify(model, X, y, metrics=['r2'])."
            )
        named_metrics.check_metric(self.metric, ("mse", "rmse", "mae"))
        if self._stated_loss() and isinstance(self.metric, Metric):
            raise ValueError(
                "Your own metric has its own cap: drop clip, target_range and "
                "moment_ratio."
            )
        if tags_of(self.estimator).estimator_type == "classifier":
            raise ValueError("estimator is a classifier: use CertifiedClassifier.")

    def _stated_loss(self) -> Metric | None:
        loss = _caps.stated_loss(self.clip, self.target_range)
        if self.moment_ratio is None:
            return loss
        if loss is not None:
            raise ValueError("moment_ratio takes the place of clip and target_range.")
        return PLAIN_SQUARED

    def _share_aside(self, n_units: int) -> float:
        if isinstance(self.metric, Metric) or self._stated_loss():
            return 0.0
        largest = _MOST_ASIDE_IF_PREFIT if self.prefit else _MOST_ASIDE
        return _caps.share_for_cap(n_units, largest)

    def _trainer(self, sample: Sample) -> Callable[..., Any]:
        return partial(fit_on_rows, self.estimator, sample.X, sample.y, sample.groups)

    def _candidate(
        self, model: Any, sample: Sample, split: Split, aside: Indices, budget: Budget
    ) -> Candidate:
        fitted = {"estimator_": model}
        if isinstance(self.metric, Metric):
            return Candidate(fitted, split, budget, metric=self.metric)
        residuals = sample.y[aside] - self._predict_rows(fitted, sample.X, aside)
        squared = self._stated_loss()
        squared = squared or _caps.loss_from_residuals(
            _caps.widen_few(residuals), split.counted.size
        )
        metric = squared and named_metrics.regression_metric(self.metric, squared)
        fitted["_target_range_"] = _caps.range_of(squared)
        return Candidate(fitted, split, budget, metric=metric)
