"""Pictures of certificates and posteriors. They need the ``plot`` extra."""

from skpacbayes.plotting.certificate import CertificateDisplay
from skpacbayes.plotting.inclusion import InclusionDisplay
from skpacbayes.plotting.lam_path import LamPathDisplay
from skpacbayes.plotting.monitor import MonitorDisplay
from skpacbayes.plotting.report import ReportDisplay
from skpacbayes.plotting.sampler import SamplerDisplay

__all__ = [
    "CertificateDisplay",
    "InclusionDisplay",
    "LamPathDisplay",
    "MonitorDisplay",
    "ReportDisplay",
    "SamplerDisplay",
]
