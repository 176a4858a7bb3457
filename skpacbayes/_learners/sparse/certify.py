"""From a posterior to one sparse model with a known mass."""

import numpy as np

from skpacbayes._learners.sparse.cloud import Draw, draw_near
from skpacbayes._learners.sparse.posterior import Posterior
from skpacbayes._learners.sparse.prior import DataFreePrior
from skpacbayes._learners.sparse.projection import project

# The projection and the cloud may each move the predictions by this share of the
# posterior's spread, which is about the posterior mean's own excess risk.
_SHARE_OF_SPREAD = 0.05
_LARGEST_LOSS = 0.005  # the share of the training error that sparsity may cost


def draw_model(
    posterior: Posterior,
    prior: DataFreePrior | None,
    is_dense: bool,
    n_features: int,
    rng: np.random.Generator,
) -> Draw:
    """Return a model near the posterior mean, on columns that the prior knows."""
    design = posterior.design
    energy, noise = posterior.energies.mean(), posterior.noises.mean()
    # A low lam spreads the posterior far beyond the error of its mean.
    spread = (posterior.spread + noise / design.n_rows) * min(energy / noise, 1.0)
    budget = _SHARE_OF_SPREAD * spread
    columns = design.scaling.columns
    known = columns if prior is None else prior.scaling.columns
    support = np.flatnonzero(np.isin(columns, known))
    values = posterior.mean[support]
    if not is_dense:
        support, values = project(
            posterior, support, min(budget, _LARGEST_LOSS * energy)
        )
    part = design.subset(support)
    if prior is None:
        return Draw(*part.to_user_units(values, n_features), -np.inf)
    return draw_near(values, part, prior, budget, n_features, rng)
