"""A ``Mixture`` of SciPy distributions that 0.1.0 pickled looks for its parts here."""

from skpacbayes.gibbs.priors import _Dirichlet, _Quantiles, _Student

__all__ = ["_Dirichlet", "_Quantiles", "_Student"]
