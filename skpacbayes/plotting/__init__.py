"""Pictures of certificates and posteriors. They need the ``plot`` extra."""

from skpacbayes.plotting.certificate_display import CertificateDisplay
from skpacbayes.plotting.inclusion_display import InclusionDisplay
from skpacbayes.plotting.lam_path_display import LamPathDisplay
from skpacbayes.plotting.monitor_display import MonitorDisplay
from skpacbayes.plotting.report_display import ReportDisplay
from skpacbayes.plotting.sampler_display import SamplerDisplay

__all__ = [
    "CertificateDisplay",
    "InclusionDisplay",
    "LamPathDisplay",
    "MonitorDisplay",
    "ReportDisplay",
    "SamplerDisplay",
]
