"""Pictures of certificates and posteriors. They need the ``plot`` extra."""

from skpacbayes.plotting._certificate import CertificateDisplay
from skpacbayes.plotting._inclusion import InclusionDisplay
from skpacbayes.plotting._lam_path import LamPathDisplay
from skpacbayes.plotting._sampler import SamplerDisplay

__all__ = ["CertificateDisplay", "InclusionDisplay", "LamPathDisplay", "SamplerDisplay"]
