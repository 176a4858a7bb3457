"""The certificate: a bound, and every term that is needed to recompute it."""

import sys
import warnings
from dataclasses import dataclass, replace

from skpacbayes._utils.constraints import COUNT, check
from skpacbayes.certificate import _json, _text
from skpacbayes.certificate._statement import Statement
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.comparison import Comparison, compare


class CertificateWarning(UserWarning):
    """Warns that a certificate is withheld, and says why."""


@dataclass(frozen=True, repr=False)
class Certificate(Statement):
    """A bound on a model's mean loss on new data, with its terms.

    For i.i.d. rows from any distribution, the chance that a certificate is valid and
    its bound false is at most ``delta``. Estimators issue certificates; print one to
    read it in words.

    Attributes
    ----------
    bound : float
        The upper bound on the true risk, in the units of ``loss``. For a score such as
        recall, the risk is one minus the score.
    empirical_risk : float
        The mean loss on the rows that count. It is optimistic wherever the model was
        chosen for doing well on them, as the best of several folds is. For the
        methods "first_order" and "c_bound" it is that of a random voter, and for
        "tandem" of a random pair.
    complexity : float
        The price of the model's choice, in nats. It may be negative.
    n : int
        The number of rows that count.
    delta : float
        The chance of failure, all payments included.
    method : str
        The theorem: "binomial", "dirichlet", "kl", "catoni", "first_order", "tandem",
        "c_bound", "fixed_sequence", "moment_ratio", "chernoff" or "trivial".
    predictor : {"single", "vote", "gibbs"}
        One model, a majority vote, or a model drawn afresh for each row.
    loss : Metric
        ``loss(y_true, y_pred)`` is each row's loss, at most ``loss.maximum``.
    valid : bool
        False if the certificate is withheld. ``bound`` is then ``loss.maximum``, and
        reading it gives a :class:`CertificateWarning`.
    reason : str or None
        Why the certificate is withheld or trivial, and the cure.
    nominal_bound : float
        The figure that the terms give. It is unproved unless ``valid``.
    terms : tuple of (str, float)
        Any further arguments of the theorem.
    payments : tuple of (str, float)
        Each union bound: what was chosen, and the factor that divides ``delta``.
    baseline : float or None
        The training loss of the best constant label, or of the mean target.
    label : str or None
        The class, if the bound is on one class's error rate.
    grouped : bool
        Whether the risk is that of a random row of a new group, each group weighing
        the same.
    copied_share : float
        The share of the training rows that repeat another, unless chance explains them.
        The bound is then at least that of the rows without a copy.
    capped_share : float or None
        For a capped loss, the share of the counted rows on which the cap binds.
    histogram : tuple of (float, int)
        For the method "dirichlet", the losses scaled to [0, 1] and rounded up, each
        with its count.
    classes : tuple
        The labels that the fit knew; empty for a regressor.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import Certificate, GibbsThresholdClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> certificate = GibbsThresholdClassifier().fit(X, y).certificate_
    >>> certificate.empirical_risk < certificate.bound < 0.2
    True
    >>> Certificate.from_json(certificate.to_json()) == certificate
    True
    """

    def after_selecting_from(self, k: int) -> "Certificate":
        """Pay for having picked this model, by any rule, among ``k`` of them.

        The ``k`` candidates must have been listed before any of their results on
        these rows was seen.
        """
        check("k", k, COUNT)
        return self.paying("models compared by hand", k)

    def paying(self, choice: str, factor: float) -> "Certificate":
        """Return the certificate at ``delta / factor``, to pay for a union bound."""
        budget = Budget(self.delta, self.payments).one_of(choice, factor)
        if factor == 1:
            return self
        nominal = self._evaluate(self.complexity, budget.level)
        paid = replace(self, payments=budget.payments, nominal_bound=nominal)
        return explained(replace(paid, bound=nominal)) if self.valid else paid

    def withheld(self, reason: str) -> "Certificate":
        """Return the certificate with its bound withdrawn, for the given reason."""
        return replace(self, valid=False, bound=self.loss.maximum, reason=reason)

    def compare(self) -> Comparison:
        """Tabulate the classical bounds that apply to this certificate's terms.

        Returns
        -------
        Comparison
            A mapping from each theorem's name to its bound, which prints as a table.
            Each is a separate statement at ``delta``: their minimum is not one.
        """
        return compare(self)

    def to_json(self) -> str:
        """Return the certificate as versioned JSON text that holds every term."""
        return _json.dumps(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Certificate":
        """Read and verify the text that :meth:`to_json` wrote.

        Raises
        ------
        ValueError
            If the text is damaged, or was written in a newer format.
        """
        return _json.loads(text, cls)

    def __repr__(self) -> str:
        trivial = ", trivial=True" if self.valid and self.trivial else ""
        cap = f" on {self.loss!r}" if self.loss.in_words()[1] else ""
        return (
            f"Certificate(bound={_text.round_up(self.bound)}{cap}, delta={self.delta}, "
            f"n={self.n}, method={self.method!r}, valid={self.valid}{trivial})"
        )

    def __str__(self) -> str:
        return _text.text_panel(_text.statement(self), _text.details_of(self))

    def _repr_html_(self) -> str:
        colour = _text.colour(self.valid, self.trivial)
        return _text.html_panel(_text.statement(self), _text.details_of(self), colour)


def _read_bound(certificate: Certificate) -> float:
    """Warn a user who reads a withheld bound: a regressor's looks like a result."""
    if not certificate.valid:
        reader = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        if reader not in ("skpacbayes", "dataclasses"):
            message = (
                "The certificate is withheld, so this bound is only the largest "
                f"possible loss. {certificate.reason}"
            )
            warnings.warn(message, CertificateWarning, stacklevel=2)
    return vars(certificate)["bound"]


Certificate.bound = property(  # type: ignore[assignment, misc]
    _read_bound, lambda self, bound: vars(self).update(bound=bound), doc="The bound."
)


def explained(certificate: Certificate, reason: str | None = None) -> Certificate:
    """Give a trivial certificate a reason, unless it has one."""
    if not certificate.trivial or certificate.reason:
        return certificate
    return replace(certificate, reason=reason or _text.why_trivial(certificate))
