"""What a fit hands over to be certified, and the per-class bounds that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skpacbayes._typing import Array, Indices
from skpacbayes.certificate._certificate import Certificate, certify_nothing, issue

_CLASS_METHODS = {
    "binomial": "binomial",
    "chernoff": "binomial",
    "kl": "kl",
    "catoni": "kl",  # its comparator was fitted to the risk and size of all the rows
    "first_order": "first_order",
}


@dataclass(frozen=True)
class Evidence:
    """The certificate of ``predict``, and what a classifier's other bounds need.

    ``errors`` holds the certified model's 0-1 loss on each of the ``counted`` rows;
    under the method "first_order", that of a random voter. A bound that is no mean over
    such rows gives ``class_certificates`` instead, in the order of the classes, each at
    the whole of ``delta``. With neither, the class bounds are trivial.
    """

    certificate: Certificate
    counted: Indices | None = None
    errors: Array | None = None
    gibbs_certificate: Certificate | None = None
    class_certificates: Sequence[Certificate] | None = None
    leave_one_out: bool = False

    def paying(self, choice: str, factor: float) -> "Evidence":
        """Pay for a union bound in every certificate."""
        gibbs, by_class = self.gibbs_certificate, self.class_certificates
        return replace(
            self,
            certificate=self.certificate.paying(choice, factor),
            gibbs_certificate=gibbs and gibbs.paying(choice, factor),
            class_certificates=by_class
            and [c.paying(choice, factor) for c in by_class],
        )


def certify_classes(
    evidence: Evidence, y: Indices, n_classes: int
) -> list[Certificate]:
    """Bound each class's error rate, jointly, with the same masses and payments.

    Given the labels, the counted rows of a class are i.i.d. rows of that class.
    """
    whole = evidence.certificate
    if evidence.class_certificates is not None:
        singles = list(evidence.class_certificates)
    elif evidence.errors is None or whole.method == "trivial":
        singles = [certify_nothing(whole.delta, predictor=whole.predictor)] * n_classes
    else:
        labels = y if evidence.counted is None else y[evidence.counted]
        sizes = np.bincount(labels, minlength=n_classes) - evidence.leave_one_out
        totals = np.bincount(labels, evidence.errors, minlength=n_classes)
        singles = [
            _certify_class(whole, total, size)
            for total, size in zip(totals.tolist(), sizes.tolist(), strict=True)
        ]
    joint = [single.paying("classes", n_classes) for single in singles]
    return joint if whole.valid else [c.withheld(str(whole.reason)) for c in joint]


def _certify_class(whole: Certificate, n_errors: float, n: int) -> Certificate:
    n_draws = dict(whole.terms).get("n_draws")
    if n_draws is not None:  # the class has its rows' share of the sampled losses
        n_draws = n_draws * n // whole.n
    if n < 1 or n_draws == 0:
        reason = "Too few rows of this class count. Fit on more of them."
        return certify_nothing(whole.delta, reason, predictor=whole.predictor)
    certificate = issue(
        _CLASS_METHODS[whole.method],
        min(n_errors / n, 1.0),
        whole.complexity,
        n,
        whole.delta,
        predictor=whole.predictor,
        n_draws=n_draws,
    )
    for choice, factor in whole.payments:
        certificate = certificate.paying(choice, factor)
    return certificate
