"""Steps that learn nothing from the data, and so keep a certificate valid."""

from skpacbayes.preprocessing.images import ImageFeatures

__all__ = ["ImageFeatures"]
