"""scikit-learn estimators with a proved bound on their error on new data."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Certificate": "certificate",
    "CertificateWarning": "certificate",
    "certificate_of": "certificate",
    "CertifiedClassifier": "estimators._certified",
    "CertifiedRegressor": "estimators._certified",
    "GibbsLinearClassifier": "estimators._linear",
    "GibbsThresholdClassifier": "estimators._threshold",
    "PACBayesMajorityVote": "estimators._vote",
    "PACBayesMLPClassifier": "estimators._mlp",
    "SparseExponentialWeightsRegressor": "estimators._sparse",
    "VariationalLinearClassifier": "estimators._linear",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skpacbayes' has no attribute {name!r}")
    return getattr(import_module(f"skpacbayes.{_HOMES[name]}"), name)
