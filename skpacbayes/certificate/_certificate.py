"""The certificate: a bound, and every term that is needed to recompute it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from skpacbayes._checks import check_integer, check_number
from skpacbayes._public import public
from skpacbayes.certificate import _compare, _json, _report
from skpacbayes.certificate._losses import ZERO_ONE, Loss
from skpacbayes.certificate._methods import METHODS

# Covers the rounding of the sums that gave the terms, and of the change of units.
_ROUND_UP = 1 + 1e-12


@public("skpacbayes")
class CertificateWarning(UserWarning):
    """Warns that a certificate is withheld, and says why."""


@public("skpacbayes")
@dataclass(frozen=True, repr=False)
class Certificate:
    """A bound on a model's mean loss on new data, with its terms.

    For i.i.d. rows from any distribution, the chance that a certificate is valid and
    its bound false is at most ``delta``. Estimators issue certificates; print one to
    read it in words.

    Attributes
    ----------
    bound : float
        The upper bound on the true risk, in the units of ``loss``.
    empirical_risk : float
        The mean loss on the rows that count. For the methods "first_order" and
        "c_bound" it is that of a random voter, and for "tandem" of a random pair.
    complexity : float
        The price of the model's choice, in nats. It may be negative.
    n : int
        The number of rows that count.
    delta : float
        The chance of failure, all payments included.
    method : str
        The theorem: "binomial", "chernoff", "kl", "catoni", "first_order", "tandem",
        "c_bound" or "trivial".
    predictor : {"single", "vote", "gibbs"}
        One model, a majority vote, or a model drawn afresh for each row.
    loss : Loss
        ``loss(y_true, y_pred)`` is each row's loss, at most ``loss.maximum``.
    valid : bool
        False if the certificate is withheld. ``bound`` is then ``loss.maximum``.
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
        Whether the risk is that of a random row of a new group.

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

    bound: float
    empirical_risk: float
    complexity: float
    n: int
    delta: float
    method: str
    predictor: str
    loss: Loss
    valid: bool
    reason: str | None
    nominal_bound: float
    terms: tuple[tuple[str, float], ...] = ()
    payments: tuple[tuple[str, float], ...] = ()
    baseline: float | None = None
    label: str | None = None
    grouped: bool = False

    @property
    def level(self) -> float:
        """``delta`` after all payments: the level at which the theorem is applied."""
        return self.delta / math.prod(factor for _, factor in self.payments)

    def after_selecting_from(self, k: int) -> "Certificate":
        """Pay for having picked this model, by any rule, among ``k`` of them.

        The ``k`` candidates must have been listed before any of their results on
        these rows was seen.
        """
        check_integer("k", k)
        return self.paying("models compared by hand", k)

    def paying(self, choice: str, factor: float) -> "Certificate":
        """Return the certificate at ``delta / factor``, to pay for a union bound."""
        check_number("factor", factor, 1, ends="[)")
        if factor == 1:
            return self
        return recomputed(self, payments=(*self.payments, (choice, float(factor))))

    def withheld(self, reason: str) -> "Certificate":
        """Return the certificate with its bound withdrawn, for the given reason."""
        return replace(self, valid=False, bound=self.loss.maximum, reason=reason)

    def verify(self) -> bool:
        """Recompute the bound from the terms, and return whether it agrees.

        This checks the arithmetic. It cannot tell whether the terms came from the data.
        """
        fresh = recomputed(self)
        return all(
            math.isclose(stated, computed, rel_tol=1e-9)
            for stated, computed in [
                (self.bound, fresh.bound),
                (self.nominal_bound, fresh.nominal_bound),
            ]
        )

    def breakdown(self) -> dict[str, float]:
        """Return named terms that add up to ``nominal_bound``.

        Each is the rise of the bound when one more cost is taken into account.
        """
        if self.method == "trivial":
            return {"largest possible loss": self.nominal_bound}
        factor = METHODS[self.method].vote_factor
        totals = {"empirical risk": self.empirical_risk}
        if factor > 1:
            totals["vote's factor"] = min(factor * self.empirical_risk, 1.0)
        totals["finite sample"] = _evaluate(replace(self, complexity=0.0, payments=()))
        if self.complexity:
            totals["complexity"] = _evaluate(replace(self, payments=()))
        if self.payments:
            totals["choices paid for"] = self.nominal_bound
        before = [0.0, *totals.values()]
        return {name: totals[name] - before[i] for i, name in enumerate(totals)}

    def compare(self) -> _compare.Comparison:
        """Tabulate the classical bounds that apply to this certificate's terms.

        Returns
        -------
        Comparison
            A mapping from each theorem's name to its bound, which prints as a table.
            Each is a separate statement at ``delta``: their minimum is not one.
        """
        return _compare.compare(self)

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
        return _report.as_line(self)

    def __str__(self) -> str:
        return _report.as_text(self)

    def _repr_html_(self) -> str:
        return _report.as_html(self)


def issue(
    method: str,
    risk: float,
    complexity: float,
    n: int,
    delta: float,
    *,
    predictor: str = "single",
    loss: Loss = ZERO_ONE,
    **terms: float | None,
) -> Certificate:
    """Apply a method to its terms. Without rows or prior mass, the bound is trivial."""
    if math.isnan(risk) or math.isnan(complexity) or complexity == -math.inf:
        raise FloatingPointError(
            f"No certificate: its empirical risk is {risk} and its complexity "
            f"{complexity}. The model's predictions or weights are not finite."
        )
    if n < 1:
        return certify_nothing(delta, predictor=predictor, loss=loss)
    if complexity == math.inf:
        reason = "The model has no prior mass. Widen the prior."
        return certify_nothing(delta, reason, predictor=predictor, loss=loss)
    if not -1e-9 <= risk / loss.maximum <= 1 + 1e-9:
        raise ValueError(f"The empirical risk {risk} is outside [0, {loss.maximum}].")
    given = {name: float(term) for name, term in terms.items() if term is not None}
    return recomputed(
        certify_nothing(delta, predictor=predictor, loss=loss),
        method=method,
        empirical_risk=min(max(float(risk), 0.0), loss.maximum),
        complexity=float(complexity),
        n=int(n),
        reason=None,
        terms=tuple(given.items()),
    )


def certify_nothing(
    delta: float,
    reason: str = "There are too few rows to say more. Fit on more rows.",
    *,
    predictor: str = "single",
    loss: Loss = ZERO_ONE,
) -> Certificate:
    """Return the trivial certificate, whose bound is the largest possible loss."""
    return Certificate(
        bound=loss.maximum,
        empirical_risk=loss.maximum,
        complexity=0.0,
        n=0,
        delta=float(delta),
        method="trivial",
        predictor=predictor,
        loss=loss,
        valid=True,
        reason=reason,
        nominal_bound=loss.maximum,
    )


def recomputed(certificate: Certificate, **changes: Any) -> Certificate:
    """Change some terms, and bring both bounds in line with them."""
    changed = replace(certificate, **changes)
    nominal = _evaluate(changed)
    bound = nominal if changed.valid else changed.loss.maximum
    return replace(changed, bound=bound, nominal_bound=nominal)


def _evaluate(certificate: Certificate) -> float:
    maximum = certificate.loss.maximum
    unit_bound = METHODS[certificate.method].bound(
        certificate.empirical_risk / maximum,
        certificate.complexity,
        certificate.n,
        certificate.level,
        **dict(certificate.terms),
    )
    return min(unit_bound * _ROUND_UP, 1.0) * maximum
