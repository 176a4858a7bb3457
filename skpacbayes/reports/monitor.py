"""An alarm for a deployed model whose certificate has stopped holding."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from skpacbayes._utils import inputs
from skpacbayes._utils.constraints import check_parameters
from skpacbayes._utils.outputs import checked_scores, spelling
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate import Certificate, DeclaredLoss, ZeroOneLoss
from skpacbayes.certificate import named_metrics as named
from skpacbayes.certificate._text import figure, limit, on_own_scale
from skpacbayes.reports._betting import N_ACCOUNTS, bet
from skpacbayes.stored import Versioned

# Points of the history that are kept: enough for a picture, in 16 kB.
_HISTORY_SIZE = 1024
# Shared by all monitors, because one that held a lock could not be pickled.
_UPDATING = threading.Lock()


class CertificateMonitor(Versioned):
    """Raise an alarm once new rows show that a certificate no longer holds.

    If each row's expected loss, given the rows before it, is at most the certificate's
    bound, then the chance of ever raising the alarm is at most ``delta``, however long
    the monitor runs and however often you look. So while new rows are drawn as the
    training rows were, it is at most ``delta + certificate.delta``.

    Silence proves nothing. Pickle the monitor to go on in a later job.

    Parameters
    ----------
    certificate : Certificate
        A valid, non-trivial bound on a mean of rows' losses.
    delta : float, default=0.05
        The largest chance of a false alarm, over all time.

    Attributes
    ----------
    alarm_ : bool
        Whether the alarm has been raised. It then stays on.
    alarm_at_ : int or None
        The number of rows seen when it was raised.
    log_evidence_ : float
        The log of the evidence against the bound. It starts at 0, and is frozen once it
        reaches ``log(1 / delta)``, which raises the alarm.
    n_seen_ : int
        The number of rows given to :meth:`update`.
    n_counted_ : int
        Those that the certificate is about: for a recall, the rows of that class.
    observed_ : float
        The metric on those rows, on the scale that the certificate prints.
    history_ : ndarray of shape (n_points, 2)
        ``n_seen_`` and ``log_evidence_`` at up to 1,024 evenly spaced counted rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import CertificateMonitor, GibbsThresholdClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = GibbsThresholdClassifier().fit(X[::2], y[::2])
    >>> monitor = CertificateMonitor(model.certificate_)
    >>> monitor.update(y[1::2], model.predict(X[1::2])).alarm_
    False
    >>> monitor.update(y[1::2], model.predict(X[1::2] / 2.54)).alarm_  # other units
    True
    """

    def __init__(self, certificate: Certificate, delta: float = 0.05) -> None:
        check_parameters({"delta": delta})
        _check_certificate(certificate)
        self.certificate, self.delta = certificate, float(delta)
        self.alarm_at_: int | None = None
        self.log_evidence_, self.n_seen_, self.n_counted_ = 0.0, 0, 0
        self.history_ = np.zeros((1, 2))
        self._accounts, self._stride = np.zeros(N_ACCOUNTS), 1
        self._total = 0.0  # of the losses, over the bound

    @property
    def alarm_(self) -> bool:
        """Whether the alarm has been raised."""
        return self.alarm_at_ is not None

    @property
    def observed_(self) -> float:
        """The metric on the counted rows so far."""
        loss, mean = self.certificate.loss, self._total / (self.n_counted_ or math.nan)
        mean *= loss.to_unit(self.certificate.bound)
        return on_own_scale(loss, loss.from_unit(mean))

    def update(self, y_true: ArrayLike, y_pred: ArrayLike) -> "CertificateMonitor":
        """Take the next rows. How they are cut into batches changes nothing.

        Give them in their order of arrival, each once: sorted rows raise false alarms.
        If the certificate is about groups, give one random row of each new group.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The targets.
        y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
            What the certified predictor gave: that of ``predict``, of ``predict_proba``
            if the loss reads scores, or one draw of ``sample_predictions`` for a
            ``gibbs_certificate_``.

        Returns
        -------
        self : object
            The monitor. If the rows are refused, it is as it was.
        """
        if not (np.ndim(y_true) and np.ndim(y_pred)):
            raise ValueError("y_true and y_pred must be arrays, even for a single row.")
        inputs.check_same_order(y_true=y_true, y_pred=y_pred)
        n_rows = np.shape(y_true)[0]
        truths = inputs.one_for_each_row("y_true", y_true, n_rows)
        if n_rows == 0 == np.size(y_pred):
            return self
        ratios, counts = _score(self.certificate, truths, y_pred)
        with _UPDATING:
            rows = self.n_seen_ + 1 + np.flatnonzero(counts)
            state = {} if self.alarm_ else self._after(ratios[counts], rows)
            n_seen, n_counted = self.n_seen_ + n_rows, self.n_counted_ + rows.size
            # One after another, so that batches change no digit.
            total = np.cumsum(np.append(self._total, ratios[counts]))[-1]
            state["_total"] = float(total)
            vars(self).update(state, n_seen_=n_seen, n_counted_=n_counted)
        return self

    def _after(self, ratios: Floats, rows: Array) -> dict[str, Any]:
        """Return the attributes that these counted rows change."""
        if rows.size == 0:
            return {}
        accounts, wealth = self._accounts.copy(), np.empty(rows.size)
        before, goal = self.n_counted_, 1 / self.delta
        used = bet(ratios, before, goal, accounts, wealth)
        history, stride = self.history_, self._stride
        while before + used >= stride * _HISTORY_SIZE:
            history, stride = history[::2], 2 * stride
        kept = slice(-(before + 1) % stride, used, stride)
        # Not np.log, whose last digit may depend on where an array lies in memory.
        points = np.column_stack([rows[kept], [math.log(w) for w in wealth[kept]]])
        return {
            "alarm_at_": int(rows[used - 1]) if wealth[used - 1] >= goal else None,
            "log_evidence_": math.log(wealth[used - 1]),
            "history_": np.vstack([history, points]),
            "_accounts": accounts,
            "_stride": stride,
        }

    def __repr__(self) -> str:
        status = f"alarm at row {self.alarm_at_:,}" if self.alarm_ else "no alarm"
        return f"<CertificateMonitor: {status}; {self._summary()}>"

    def _summary(self) -> str:
        name, proviso = self.certificate.loss.in_words()
        if self.certificate.label is not None:
            name += f" of class {self.certificate.label!r}"
        return (
            f"{f'{name} {proviso}'.strip()} certified {limit(self.certificate)}, "
            f"observed {figure(self.observed_)}; {self.n_seen_:,} rows seen"
        )


def _check_certificate(certificate: Certificate) -> None:
    if not isinstance(certificate, Certificate):
        raise TypeError(
            "certificate must be a Certificate, such as certificate_of(model); got "
            f"{type(certificate).__name__}."
        )
    if not certificate.valid or certificate.trivial:
        kind = "trivial" if certificate.valid else "withheld"
        raise ValueError(
            f"A {kind} certificate has no bound to watch. {certificate.reason}"
        )
    if certificate.loss._uses_blocks or isinstance(certificate.loss, named.RSquared):
        raise ValueError(
            f"{certificate.loss.name} is no mean of single rows' losses, so it cannot "
            "be watched row by row. Watch each class's certificate, or the mean error."
        )
    if isinstance(certificate.loss, DeclaredLoss):
        raise ValueError(
            "This certificate does not hold the code of its loss. Put that back as a "
            "Metric of your own, by dataclasses.replace(certificate, loss=metric)."
        )


def _score(
    certificate: Certificate, truths: Array, y_pred: Any
) -> tuple[Floats, Array]:
    """Return each row's loss over the bound, and whether the row counts."""
    loss = certificate.loss
    truths, outputs = _read(certificate, truths, y_pred)
    with np.errstate(over="ignore"):
        ratios = loss.unit_losses(truths, outputs) / loss.to_unit(certificate.bound)
    if certificate.label is not None:
        return ratios, truths == _as_label(certificate.label, truths)
    counts = loss.checked_counts(truths, outputs)
    return ratios, np.ones(truths.size, bool) if counts is None else counts


def _read(certificate: Certificate, truths: Array, y_pred: Any) -> tuple[Array, Array]:
    """Refuse what the loss would silently take for errors, or for rows to skip."""
    loss = certificate.loss
    own = loss if named.needs_labels(loss) else None  # a user's may hold anything
    labels = getattr(own, "labels", ()) or certificate.classes
    positive = getattr(own, "label", None)
    if not loss.uses_scores:
        outputs = inputs.one_for_each_row("y_pred", y_pred, truths.size)
    elif labels:
        scored = labels[-1] if positive is None else positive
        outputs = checked_scores("y_pred", y_pred, truths.size, labels, scored)
    else:
        outputs = inputs.as_finite("y_pred", y_pred)
        check_consistent_length(truths, outputs)
    if named.cap_of(loss):
        return inputs.as_finite("y_true", truths), inputs.as_finite("y_pred", outputs)
    if own is None and not labels:
        inputs.distinct("y_true", truths)
        inputs.distinct("y_pred", outputs.ravel())
        return truths, outputs
    seen, truths = inputs.as_labels("y_true", truths)
    guessed = seen
    if not loss.uses_scores:
        guessed, outputs = inputs.as_labels("y_pred", outputs)
    if certificate.label is not None:
        positive = _as_label(certificate.label, truths)
    known = np.asarray(labels or [positive] * (positive is not None))
    strangers = set(inputs.common_labels(seen, guessed, known)) - set(known.tolist())
    if not labels:  # a stored certificate may know its own class only
        strangers = {c for c in strangers if spelling(c) == spelling(positive)}
    # To the error of all rows, a new class is a change like any other.
    is_plain_error = positive is None and isinstance(loss, named.Accuracy | ZeroOneLoss)
    if strangers and not is_plain_error:
        raise ValueError(
            f"The rows hold the labels {sorted(strangers)[:10]}, but the certificate "
            f"knows {known.tolist()}. Spell them as in the fit; a new class needs a "
            "refit."
        )
    return truths, outputs


def _as_label(text: str, truths: Array) -> str | float:
    """A certificate names its class as text, where 1, 1.0 and True would differ."""
    if truths.dtype.kind not in "biuf":
        return text
    try:
        return int(spelling(text))
    except ValueError:
        raise ValueError(
            f"The certificate is about the class {text!r}, but y_true holds numbers."
        ) from None
