"""scikit-learn estimators with a proved bound on their error on new data."""

from skpacbayes import (
    bounds,
    divergences,
    gibbs,
    pipeline,
    preprocessing,
    stored,
    theory,
)
from skpacbayes._audit.workflows import bound_scorer, certificate_of
from skpacbayes.certificate import Certificate, CertificateWarning
from skpacbayes.linear import GibbsLinearClassifier, VariationalLinearClassifier
from skpacbayes.meta import MetaLinearRegressor
from skpacbayes.neural_network import PACBayesMLPClassifier
from skpacbayes.online import OnlineExponentialWeightsRegressor
from skpacbayes.reports import (
    CertificateMonitor,
    Report,
    certify,
    certify_predictions,
    check_new_rows,
)
from skpacbayes.sparse import (
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
)
from skpacbayes.threshold import GibbsThresholdClassifier
from skpacbayes.vote import ExponentialWeightsRegressor, PACBayesMajorityVote
from skpacbayes.wrappers import CertifiedClassifier, CertifiedRegressor

stored.link_old_paths()

__version__ = stored.RELEASE

__all__ = [
    "Certificate",
    "CertificateMonitor",
    "CertificateWarning",
    "CertifiedClassifier",
    "CertifiedRegressor",
    "ExponentialWeightsRegressor",
    "GibbsLinearClassifier",
    "GibbsThresholdClassifier",
    "MetaLinearRegressor",
    "OnlineExponentialWeightsRegressor",
    "PACBayesMLPClassifier",
    "PACBayesMajorityVote",
    "Report",
    "SparseExponentialWeightsClassifier",
    "SparseExponentialWeightsRegressor",
    "VariationalLinearClassifier",
    "bound_scorer",
    "bounds",
    "certificate_of",
    "certify",
    "certify_predictions",
    "check_new_rows",
    "divergences",
    "gibbs",
    "pipeline",
    "preprocessing",
    "theory",
]
