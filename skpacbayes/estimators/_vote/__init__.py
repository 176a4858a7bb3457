"""A weighted majority vote with a bound on its error."""

from skpacbayes.estimators._vote._estimator import PACBayesMajorityVote

__all__ = ["PACBayesMajorityVote"]
