"""Sparse linear regression by exponential weights (Alquier and Lounici, 2011).

The posterior is a spike-and-slab prior times ``exp(-lam * MSE)``: each coefficient is
zero or, with a small chance, drawn from a wide law, the slab. A fit has four steps.

1. **Scale** the columns and the target (``design``).
2. **Sample** the posterior by Metropolis-within-Gibbs. Given the other coefficients,
   the likelihood of one is normal, so its chance of being non-zero and its value have
   closed forms (``conditionals``). A sweep redraws coefficients singly, in correlated
   pairs and in a block, then the noise and the slab (``moves``). A short pilot chain
   finds the likely columns; several chains then visit those most, in rounds that double
   until the chains agree (``sampler``). Some models cannot be reached one coefficient
   at a time, so the pilot also tries other ``starts``, among them contrasts of nearly
   dependent columns (``collinearity``).
3. **Project** the posterior mean, which is dense, on a few columns (``predictor``).
4. **Draw** the final model from a narrow normal law ``q`` about that projection. Its
   mass is ``prior(model) / q(model)``, for a second ``prior`` that has an explicit
   density and has read none of the rows that count.

Markov chains give no masses, so they certify nothing: steps 1 to 3 only place ``q``,
which may read every row, and a fault in them can only loosen the bound. Validity rests
on ``prior.py`` and on ``predictor.draw_near``.
"""
