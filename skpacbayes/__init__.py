"""scikit-learn estimators with a proved bound on their error on new data."""

from skpacbayes import bounds, divergences, gibbs, theory
from skpacbayes.certificate import Certificate, CertificateWarning, certificate_of
from skpacbayes.estimators._certified import CertifiedClassifier, CertifiedRegressor
from skpacbayes.estimators._linear import (
    GibbsLinearClassifier,
    VariationalLinearClassifier,
)
from skpacbayes.estimators._mlp import PACBayesMLPClassifier
from skpacbayes.estimators._sparse import SparseExponentialWeightsRegressor
from skpacbayes.estimators._threshold import GibbsThresholdClassifier
from skpacbayes.estimators._vote import PACBayesMajorityVote

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "CertificateWarning",
    "CertifiedClassifier",
    "CertifiedRegressor",
    "GibbsLinearClassifier",
    "GibbsThresholdClassifier",
    "PACBayesMLPClassifier",
    "PACBayesMajorityVote",
    "SparseExponentialWeightsRegressor",
    "VariationalLinearClassifier",
    "bounds",
    "certificate_of",
    "divergences",
    "gibbs",
    "theory",
]
