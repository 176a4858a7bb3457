"""The trees that a majority vote grows by default."""

from skpacbayes.estimators._vote._tree import RandomTreeClassifier

__all__ = ["RandomTreeClassifier"]
