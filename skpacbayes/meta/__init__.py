"""Learning a prior from many small regression tasks."""

from skpacbayes.meta.meta_regressor import MetaLinearRegressor

__all__ = ["MetaLinearRegressor"]
