"""Certificates, their losses, and the audit of the workflow around an estimator."""

from skpacbayes.certificate._audit import certificate_of
from skpacbayes.certificate._certificate import Certificate, CertificateWarning
from skpacbayes.certificate._compare import Comparison
from skpacbayes.certificate._losses import (
    CappedSquaredLoss,
    CostLoss,
    DeclaredLoss,
    Loss,
    RangeSquaredLoss,
    ZeroOneLoss,
)

__all__ = [
    "CappedSquaredLoss",
    "Certificate",
    "CertificateWarning",
    "Comparison",
    "CostLoss",
    "DeclaredLoss",
    "Loss",
    "RangeSquaredLoss",
    "ZeroOneLoss",
    "certificate_of",
]
