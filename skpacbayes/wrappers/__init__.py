"""A certificate for any scikit-learn model.

A model that never saw some rows makes independent errors on them, so a tail bound turns
its errors there into a bound on its risk. The wrappers hold out each of K folds in
turn, bound each model at ``delta / K``, and keep the lowest bound. Being the luckiest
of K gains more than the union bound costs.
"""

from skpacbayes.wrappers.certified import CertifiedClassifier, CertifiedRegressor
from skpacbayes.wrappers.relabelling import RelabelledClassifier

__all__ = ["CertifiedClassifier", "CertifiedRegressor", "RelabelledClassifier"]
