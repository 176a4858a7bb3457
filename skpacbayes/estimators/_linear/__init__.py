"""Linear and kernel classifiers, with a Gibbs or a Gaussian posterior."""

from skpacbayes.estimators._linear._gibbs import GibbsLinearClassifier
from skpacbayes.estimators._linear._variational import VariationalLinearClassifier

__all__ = ["GibbsLinearClassifier", "VariationalLinearClassifier"]
