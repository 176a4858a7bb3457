"""Sparse linear models by exponential weights (Alquier and Lounici, 2011).

The posterior is a spike-and-slab prior times ``exp(-lam * MSE)``: each coefficient is
zero or, with a small chance, drawn from a wide law, the slab. A classifier has the same
posterior for a latent target. A ``_pilot_chain`` takes three steps.

1. **Scale** the columns and the target, and weigh the rows (``_design``).
2. **Pilot.** A short chain finds the likely columns. Some models cannot be reached one
   coefficient at a time, so it also searches for ``_contrasts``.
3. **Sample** by Metropolis-within-Gibbs. Given the other coefficients, the likelihood
   of one is normal, so its chance of being non-zero and its value have closed forms
   (``_conditionals``). A sweep redraws coefficients singly, in correlated pairs and in
   a block, then the noise and the slab (``_moves``). Several chains run in rounds that
   double (``_chains``) until they agree (``_summary``).

The posterior mean is dense, so a model is its ``_projection`` on a few columns. Markov
chains give no masses and certify nothing, which leaves two ways (``_sparse_base``):

- **Hold out** a fold, and take the model from the posterior of the other rows.
- **Draw** the model from a narrow normal law ``q`` about the projection for all rows
  (``_predictor``). Its mass is ``prior(model) / q(model)``, for a second
  ``_draw_prior`` that has an explicit density and has read none of the rows that count.

A fault in the chains can only loosen a bound. Validity rests on a ``Pilot`` reading its
own rows alone, on ``_draw_prior.py`` and on ``_predictor.draw_near``.
"""

from skpacbayes.sparse.exponential_weights import (
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
)

__all__ = ["SparseExponentialWeightsClassifier", "SparseExponentialWeightsRegressor"]
