"""From a posterior to one sparse model and its certificate."""

from typing import NamedTuple

import numpy as np

from skpacbayes._typing import Floats, Indices, Matrix
from skpacbayes.certificate._certificate import Certificate, certify_nothing
from skpacbayes.certificate._losses import Loss
from skpacbayes.certificate._regression import loss_from_residuals, withhold_for_clip
from skpacbayes.certificate._ways import certify_draw, comparator_for_losses
from skpacbayes.estimators._sparse._cloud import Draw, draw_near
from skpacbayes.estimators._sparse._posterior import Posterior
from skpacbayes.estimators._sparse._prior import DataFreePrior, LearntPrior
from skpacbayes.estimators._sparse._projection import project

# The projection and the cloud may each move the predictions by this share of the
# posterior's spread, which is about the posterior mean's own excess risk.
_SHARE_OF_SPREAD = 0.05
_LARGEST_LOSS = 0.005  # the share of the training error that sparsity may cost
_NO_SPREAD = (
    "The prior rows are too few, or their targets are all equal. Fit on more rows, or "
    "raise prior_fraction."
)


class Stakes(NamedTuple):
    """The rows that count, how many splits they were chosen from, and what to bound."""

    counted: Indices
    n_splits: int
    delta: float
    loss: Loss | None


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


def certify_model(
    model: Draw, prior: DataFreePrior | None, X: Matrix, y: Floats, stakes: Stakes
) -> Certificate:
    """Fix the loss and the comparator on the prior rows, then count the others."""
    counted, n_splits, delta, loss = stakes
    if isinstance(prior, LearntPrior):
        loss = loss or loss_from_residuals(prior.residuals)
    if loss is None:
        return withhold_for_clip(delta)
    if prior is None:
        return certify_nothing(delta, _NO_SPREAD, loss=loss)
    comparator_lam = None
    if isinstance(prior, LearntPrior):
        guesses = np.minimum(np.abs(prior.residuals) / np.sqrt(loss.maximum), 1.0) ** 2
        comparator_lam = comparator_for_losses(
            guesses, prior.expected_complexity, counted.size, delta / n_splits
        )
    losses = loss(y, X @ model.coef + model.intercept)[counted]
    return certify_draw(
        losses, model.log_mass, delta, loss=loss, comparator_lam=comparator_lam
    ).paying("splits", n_splits)
