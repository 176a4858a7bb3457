"""Sparse regression by exponential weights."""

from skpacbayes.estimators._sparse._regressor import SparseExponentialWeightsRegressor

__all__ = ["SparseExponentialWeightsRegressor"]
