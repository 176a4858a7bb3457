"""The two ways to ask for a report: from a model, or from its predictions."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils import indexable

from skpacbayes._audit.user_models import tags_of
from skpacbayes._utils import inputs, outputs
from skpacbayes._utils.constraints import FLAG, check, check_parameters
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.typing import Array, Matrix, Seed
from skpacbayes.certificate import Budget, CertificateWarning, Metric
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._rows import Outputs, Rows, gather
from skpacbayes.certificate.sample import split_rows
from skpacbayes.reports import _fitted_rows as fitted
from skpacbayes.reports._entries import Provenance
from skpacbayes.reports._request import Request, as_metrics, make_report, target_names
from skpacbayes.reports._subgroups import read_subgroups
from skpacbayes.reports.report import Report

Metrics = Sequence[str | Metric] | str | Metric | None
# Rows' totals that differ by this share of the scores' spread differ by rounding.
_EQUAL_TOTALS = 0.1


def certify(
    model: Any,
    X: Matrix,
    y: ArrayLike,
    metrics: Metrics = None,
    *,
    new_rows: bool = False,
    by: ArrayLike | None = None,
    reference: Any = None,
    targets: Mapping[str, Any] | None = None,
    versus: Any = None,
    groups: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    clip: float | None = None,
    delta: float | None = None,
    two_sided: bool = False,
    random_state: Seed = 0,
) -> Report:
    """Bound several metrics of a fitted model, all together.

    Give one of this library's estimators the data that it was fitted on: the report
    uses the rows that count, and pays for what the fit and any search chose. Give any
    other model rows that it never saw, with ``new_rows=True``. Decide what to ask
    before you look: each call is a statement of its own.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this library, or a pipeline or search around one. With
        ``new_rows=True``, anything that has ``predict``.
    X : array-like of shape (n_samples, n_features)
        The features, as ``model.predict`` takes them.
    y : array-like of shape (n_samples,)
        The targets.
    metrics : list of str or Metric, default=None
        For classes, any of "accuracy", "balanced_accuracy", "recall", "specificity",
        "precision", "npv", "f1", "f1_macro", "selection_rate", "false_positive_rate",
        "roc_auc", "brier", "log_loss", and "cost" if the model has ``costs``. For
        numbers, "mse", "rmse", "mae" and "r2". Or your own
        :class:`~skpacbayes.certificate.Metric`. None is the usual few for the task.
    new_rows : bool, default=False
        State that these rows played no part in making or choosing the model or its
        rival. They then all count.
    by : array-like of shape (n_samples,) or DataFrame, default=None
        Each row's subgroup. Every metric is then also bounded in each, up to 1,000.
        Each column of a frame is a breakdown of its own.
    reference : subgroup or dict, default=None
        The subgroup that ``report.gaps`` compares the others with; for a frame, a dict
        of them by column.
    targets : dict, default=None
        The worst value of a metric that will do, as in ``{"recall": 0.7}``, or a range
        ``(low, high)``. ``{"recall_gap": 0.1}`` is the largest size of a gap. Each line
        is marked as proved or not, and ``report.passed`` says whether all are.
    versus : estimator, default=None
        A rival; each entry is then the model's metric minus the rival's. It must be
        unfitted, to be trained on the rows that do not count; with ``new_rows=True``
        it must be fitted.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row, as in ``fit``. Each subject weighs the same.
    labels : array-like of shape (n_classes,), default=None
        All the classes, for rows that may lack some.
    pos_label : label, default=None
        The positive class. By default it is the model's own; else of two the later, and
        of more each in turn.
    clip : float, default=None
        The cap on the size of an error, or on a row's log loss. None is the model's own
        cap on errors, or else one that a few random rows set; for log loss it is
        ``log(max(n / 5, 100))`` on n rows.
    delta : float, default=None
        The largest chance that any limit is false. None is the model's own, or 0.05.
    two_sided : bool, default=False
        Also prove the end that flatters the model, at half the level for each end.
    random_state : int, RandomState instance or None, default=0
        Seeds the blocks of "roc_auc" and "balanced_accuracy", the rows that set a cap,
        and a rival without a seed. Fix it beforehand.

    Returns
    -------
    Report
        An entry that has no proof for this model is withheld with its reason.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import CertifiedClassifier, certify
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = CertifiedClassifier(GaussianNB(), random_state=0).fit(X, y)
    >>> report = certify(model, X, y, metrics=["recall", "roc_auc"])
    >>> 0.8 < report["recall"].lower < report["recall"].estimate
    True
    """
    check("new_rows", new_rows, FLAG)
    inputs.check_same_order(X=X, y=y, by=by, groups=groups)
    metrics, (X,), y = as_metrics(metrics), indexable(X), inputs.as_target(y)
    inputs.check_lengths(X, y)
    codes = inputs.encode_groups(groups, y.size)
    breakdowns, subgroup_codes = read_subgroups(by, reference, y.size)
    rng = make_stream(random_state, y.size)
    has_labels = _predicts_labels(model, metrics, y)
    classes, y = _read("y", y, has_labels)
    if versus is not None:
        fitted.check_rival(versus, new_rows)
    if new_rows:
        found = fitted.in_new_rows(model, versus, X, y, codes, has_labels, rng)
    else:
        found = fitted.in_fit(model, versus, X, y, codes)
    budget = found.budget if delta is None else replace(found.budget, delta=delta)
    check_parameters(vars(budget))
    if versus is not None and not new_rows:
        found = fitted.with_rival(found, versus, X, y, codes, rng)

    models = [model] if found.rival is None else [model, found.rival]
    positions, is_empty = found.rows.positions, found.rows.y.size == 0
    X_counted = X if new_rows else take_rows(X, positions)
    each = [y[:0] if is_empty else outputs.predicted(one, X_counted) for one in models]
    read = [_read("predict's output", guess, has_labels) for guess in each]
    seen = [some for some, _ in read]
    listed = (getattr(one, "classes_", None) for one in models)
    known = [np.asarray([] if own is None else own) for own in listed]
    pos_label = found.pos_label if pos_label is None else pos_label
    names = _classes(has_labels, labels, [classes, *known], seen, pos_label, metrics)
    n, own = positions.size, found.own
    request = Request(metrics, pos_label, clip, two_sided, names, n, own, targets)
    are_scored = has_labels and all(map(outputs.has_scores, models))
    questions = request.questions(found.provenance, are_scored) if has_labels else []
    wants_scores = any(question.metric.uses_scores for question in questions)
    if wants_scores and not are_scored:
        raise ValueError(
            "These metrics need scores, and a model has neither predict_proba nor "
            "decision_function."
        )
    given = [
        Outputs(guess, _scores(one, X_counted, names, n) if wants_scores else None)
        for one, (_, guess) in zip(models, read, strict=True)
    ]
    theirs, parts = None if versus is None else given[-1], subgroup_codes[positions]
    rows = found.rows._replace(ours=given[0], theirs=theirs, subgroups=parts)
    provenance = fitted.checked_predictions(found, models, X_counted, rows)
    if provenance.fault:
        message = f"The report is withheld. {provenance.fault}"
        warnings.warn(message, CertificateWarning, stacklevel=2)
    if versus is not None and found.rival is None:  # no estimate of a difference
        rows = rows.where(np.zeros(rows.y.size, bool))
    found = replace(found, rows=rows, provenance=provenance, budget=budget)
    rival = None if versus is None else type(versus).__name__
    return make_report(request, found, breakdowns, rng, rival)


def certify_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike | None,
    y_score: ArrayLike | None = None,
    metrics: Metrics = None,
    *,
    by: ArrayLike | None = None,
    reference: Any = None,
    targets: Mapping[str, Any] | None = None,
    versus: ArrayLike | None = None,
    versus_score: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    clip: float | None = None,
    delta: float = 0.05,
    two_sided: bool = False,
    random_state: Seed = 0,
) -> Report:
    """Bound several metrics, all together, from one model's predictions on new rows.

    The rows must have played no part in making or choosing the model or its threshold.
    Predictions pooled over the folds of a cross-validation are not one model's.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The targets. Whole numbers that repeat are classes, unless ``metrics`` says no.
    y_pred : array-like of shape (n_samples,) or None
        The predicted labels or numbers; None if every metric reads scores.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
        The probability of the positive class, or of each class in sorted order or
        by name. "roc_auc" takes any scores that rise with it, or two columns of logits.
    metrics : list of str or Metric, default=None
        As in :func:`certify`. For costs, give a
        :class:`~skpacbayes.certificate.CostLoss`.
    by, reference, targets, groups, labels, two_sided, random_state
        As in :func:`certify`.
    versus : array-like of shape (n_samples,), default=None
        A rival's predictions; each entry is then the model's metric minus the rival's.
    versus_score : array-like, default=None
        The rival's scores, for the metrics that read scores.
    pos_label, clip, delta
        As in :func:`certify`, for a model that has none of its own.

    Returns
    -------
    Report
        The estimates and their limits.

    Examples
    --------
    >>> from skpacbayes import certify_predictions
    >>> y_true = ["ill"] * 100 + ["well"] * 900
    >>> y_pred = ["ill"] * 92 + ["well"] * 908
    >>> certify_predictions(y_true, y_pred, metrics="recall", pos_label="ill")["recall"]
    Entry('recall': at least 0.8602, estimate 0.92)
    """
    check_parameters({"delta": delta})
    given = {"y_pred": y_pred, "versus": versus}
    scores = {"y_score": y_score, "versus_score": versus_score}
    inputs.check_same_order(y_true=y_true, **given, **scores, by=by, groups=groups)
    metrics, y = as_metrics(metrics), inputs.as_target(y_true)
    guesses = {
        name: inputs.one_for_each_row(name, values, y.size)
        for name, values in given.items()
        if values is not None
    }
    has_classes = y_score is not None or labels is not None
    asked = metrics or target_names(targets)
    has_labels = _are_labels(asked, has_classes, y, *guesses.values())
    classes, y = _read("y_true", y, has_labels)
    read = {name: _read(name, values, has_labels) for name, values in guesses.items()}
    seen = [some for some, _ in read.values()]
    names = _classes(has_labels, labels, [classes], seen, pos_label, metrics)
    request = Request(metrics, pos_label, clip, two_sided, names, y.size, None, targets)
    ours, theirs = (
        Outputs(
            read[name][1] if name in read else None,
            outputs.checked_scores(key, scores[key], y.size, names, request.positive),
        )
        for name, key in zip(given, scores, strict=True)
    )
    has_columns = any(getattr(one.scores, "ndim", 0) > 1 for one in (ours, theirs))
    if has_columns and labels is not None and tuple(np.ravel(labels)) != names:
        raise ValueError("Sort labels, and any unnamed columns of scores with them.")
    has_rival = versus is not None or versus_score is not None
    if has_rival and theirs.scores is None and metrics is None:
        ours = ours._replace(scores=None)
    for question in request.questions(Provenance(), ours.scores is not None):
        keys = scores if question.metric.uses_scores else given
        for name, own in zip(keys, (ours, theirs)[: 1 + has_rival], strict=False):
            if own.read_by(question.metric) is None:
                raise ValueError(f"{question.name} needs {name}.")
            if isinstance(question.metric, named.RocAuc):
                _check_columns_rank(name, own.scores)
    rng = make_stream(random_state, y.size)
    breakdowns, subgroup_codes = read_subgroups(by, reference, y.size)
    rows = Rows(None, y)
    if (codes := inputs.encode_groups(groups, y.size)) is not None:
        rows = gather(y, split_rows(y.size, 0.0, codes, rng)[1], codes)
    rival, rivals = ("the rival", theirs) if has_rival else (None, None)
    rows = rows._replace(ours=ours, theirs=rivals, subgroups=subgroup_codes)
    source, grouped = fitted.stated_as_new(y.size), groups is not None
    found = fitted.Counted(rows, Provenance(), Budget(delta), source, grouped)
    return make_report(request, found, breakdowns, rng, rival)


def _predicts_labels(model: Any, metrics: Any, y: Array) -> bool:
    """Ask the model what it is; of a bare ``predict``, judge by the target."""
    if not hasattr(model, "predict"):
        raise TypeError(
            f"model must have a predict method; got {type(model).__name__}."
        )
    if (kind := tags_of(model).estimator_type) in ("classifier", "regressor"):
        return kind == "classifier"
    has_classes = hasattr(model, "classes_") or outputs.has_scores(model)
    return _are_labels(metrics, has_classes, y)


def _are_labels(metrics: Any, is_scored: bool, *vectors: Array) -> bool:
    for metric in metrics or ():
        if isinstance(metric, str):
            named.check_metric(metric, named.REPORTED + named.REGRESSION)
            return metric not in named.REGRESSION
        if isinstance(metric, Metric) and named.needs_labels(metric):
            return True
    return is_scored or all(map(inputs.may_be_labels, vectors))


def _read(name: str, values: Array, has_labels: bool) -> tuple[Array, Array]:
    """Return any classes, and the checked values."""
    if has_labels and values.size:
        return inputs.as_labels(name, values)
    return values[:0], values if has_labels else inputs.as_finite(name, values)


def _classes(
    has_labels: bool,
    labels: ArrayLike | None,
    known: list[Array],
    guessed: Sequence[Array],
    pos_label: Any,
    metrics: Any,
) -> tuple[Any, ...] | None:
    """Return the sorted classes, and refuse a prediction that is none of them."""
    if labels is not None:
        listed = inputs.one_for_each_row("labels", labels, np.size(labels))
        if not has_labels or not set(known[0].tolist()) <= set(listed.tolist()):
            raise ValueError("labels must list every class of a target that has them.")
        known = [*known, inputs.as_labels("labels", listed)[0]]
    if not has_labels:
        return None
    declared = inputs.common_labels(*known)
    found = inputs.common_labels(*known, *guessed)
    if len(declared) == 1 and pos_label is not None:  # beside two, it is a misspelling
        found = inputs.common_labels(*known, *guessed, np.ravel(pos_label))
    if found in ((0,), (1,)):
        found = tuple(map(type(found[0]), (0, 1)))
    strangers = [c for c in found if c not in (*declared, pos_label)]
    # A stranger is a plain error to accuracy, and where there is just one other label.
    is_harmless = len(found) <= 2 or all(
        m == "accuracy" or not isinstance(m, (str, *named.RATES.values()))
        for m in metrics or named.RATES
    )
    if strangers and not is_harmless:
        raise ValueError(
            f"The predictions hold {strangers[:10]}, which the targets never do, and "
            "which would count as right negatives. If they are classes, list all the "
            "classes in labels. Else replace them by the class that they lead to."
        )
    return found


def _check_columns_rank(name: str, scores: Any) -> None:
    """Many logits may hide a shift in each row, which their totals would show."""
    if scores.shape[1:] <= (2,) or 0 <= scores.min() <= scores.max() <= 1:
        return
    totals = scores.sum(axis=1), logsumexp(scores, axis=1)
    if min(map(np.ptp, totals)) > _EQUAL_TOTALS * scores.std():
        raise ValueError(
            f"{name} holds no probabilities, so one column may not rank its class. "
            "Pass softmax(scores, axis=1) for logits, or expit(scores) for scores of "
            "each class against the rest; both are in scipy.special."
        )


def _scores(model: Any, X: Matrix, labels: Any, n_rows: int) -> Array:
    """Return a column for each label, with 0 for those that the model never saw."""
    if n_rows == 0:
        return np.empty((0, len(labels)))
    scores = outputs.class_scores(model, X)
    known = np.asarray(getattr(model, "classes_", labels)).tolist()
    if scores.ndim == 2 and known != list(labels) and scores.shape[1] == len(known):
        aligned = np.zeros((len(scores), len(labels)))
        aligned[:, [labels.index(label) for label in known]] = scores
        scores = aligned
    return outputs.checked_scores("The model's scores", scores, len(scores), labels)
