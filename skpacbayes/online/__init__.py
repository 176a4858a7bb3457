"""Combining forecasts of a time series, one round after another."""

from skpacbayes.online.online_regressor import OnlineExponentialWeightsRegressor

__all__ = ["OnlineExponentialWeightsRegressor"]
