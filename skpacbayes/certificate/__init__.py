"""Certificates, and the four types that lead to one.

A learner proposes a :class:`Candidate`, which holds a share of the :class:`Budget`. The
core scores it by a :class:`Metric`, and applies the :class:`Theorem` for its mass.
"""

from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Averaged, Candidate, Drawn, Fixed, Forecast
from skpacbayes.certificate.comparison import Comparison
from skpacbayes.certificate.losses import (
    CappedSquaredLoss,
    CostLoss,
    DeclaredLoss,
    RangeSquaredLoss,
)
from skpacbayes.certificate.metrics import Loss, Metric, ZeroOneLoss
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.certificate.sample import Sample, Split, easiest
from skpacbayes.certificate.theorems import Theorem
from skpacbayes.certificate.value import Certificate, CertificateWarning

__all__ = [
    "Averaged",
    "Budget",
    "Candidate",
    "CappedSquaredLoss",
    "Certificate",
    "CertificateWarning",
    "Comparison",
    "CostLoss",
    "DeclaredLoss",
    "Drawn",
    "Fixed",
    "Forecast",
    "Loss",
    "Metric",
    "OutOfBag",
    "RangeSquaredLoss",
    "Sample",
    "Split",
    "Theorem",
    "ZeroOneLoss",
    "easiest",
]
