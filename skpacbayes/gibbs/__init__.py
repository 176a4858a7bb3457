"""The Gibbs posterior of any model, by tempered sequential Monte Carlo."""

from skpacbayes.gibbs.posterior import Posterior, sample_posterior
from skpacbayes.gibbs.priors import (
    Gaussian,
    Mixture,
    Prior,
    SpikeAndUniform,
    UniformBall,
    UniformBox,
)

__all__ = [
    "Gaussian",
    "Mixture",
    "Posterior",
    "Prior",
    "SpikeAndUniform",
    "UniformBall",
    "UniformBox",
    "sample_posterior",
]
