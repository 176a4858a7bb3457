Sparse models
-------------

``python -m benchmarks.sparse --data FOLDER``, at default settings.

The simulated features are Gaussian, with correlation ``rho`` between neighbours. ``s``
coefficients have a size between 0.5 and 1.5, and ``snr`` is the variance of the signal over that
of the noise. The regressors' cells give the excess risk over the noise variance. The classifiers
have logistic noise, and their cells give the exact error rate. Seconds are in brackets, and all are
means of three seeds (``--parts simulated classifier --seed 300 --peers abess``). abess tries up to
40 features.

.. csv-table::
   :header: "Case (n, d, s, rho, snr)", Regressor, LassoCV, abess, Classifier, L1 LogisticRegressionCV

   "A (200, 1000, 5, 0, 5)", 0.050 (0.024), 0.19 (0.17), 0.027 (0.017), 0.152 (0.12), 0.189 (0.15)
   "B (200, 1000, 10, 0.5, 3)", 0.15 (0.027), 0.49 (0.26), 0.28 (0.013), 0.256 (0.089), 0.264 (0.15)
   "C (1000, 5000, 20, 0.5, 3)", 0.037 (0.29), 0.19 (8.9), 0.031 (0.31), 0.194 (0.96), 0.194 (10)
   "D (500, 2000, 10, 0.9, 3)", 0.036 (0.060), 0.17 (4.2), 0.085 (0.030), 0.197 (0.26), 0.209 (0.93)
   "E (20000, 200, 15, 0.5, 1)", 0.00092 (0.11), 0.0027 (0.24), 0.00062 (0.63), 0.237 (1.1), 0.237 (9.6)
   "F (200, 1000, 10, 0.35, 0.7)", 0.39 (0.040), 0.40 (0.33), 0.56 (0.013), 0.449 (0.040), 0.417 (0.16)
   Over the Lasso, 0.32 (0.084), 1 (1), 0.35 (0.071), 0.962 (0.27), 1 (1)

abess is faster on four cases and more accurate on three. Holding out a fifth of the rows adds about
a quarter to the excess risk, and loses the classifier the weak signal of F.

On real data (``--parts real``) the error is MSE / Var(y), over three shuffles of five folds. The
next three columns are ratios to ``LassoCV`` on every row; on n3finemapping and wheat its path stops
at ``eps=0.08``. "Bound" is the median of our certificate over the capped error of predicting the
mean: below 1, it proves that the model beats the mean.

.. csv-table::
   :header: Data, Error, Over the Lasso's, Features kept, Time, Bound

   gasoline, 0.0202, 0.89, 2.3, 0.11, trivial
   riboflavin, 0.286, 0.83, 0.79, 0.12, trivial
   eyedata, 0.4, 1.01, 1.7, 0.13, trivial
   permeability, 0.515, 1.07, 0.62, 0.018, trivial
   glucose, 0.163, 1.06, 0.91, 0.076, 0.48
   hitters, 0.546, 1.03, 0.85, 0.27, 0.95
   aquatox, 0.231, 1.08, 0.84, 0.065, 0.51
   n3finemapping, 0.882, 1.00, 1.4, 0.12, 1.34
   wheat, 0.79, 0.99, 1.7, 0.21, 1.32
   concrete, 0.394, 1.00, 0.85, 0.39, 0.56
   solubility, 0.112, 1.02, 1.2, 0.25, 0.21
   crime, 0.352, 1.02, 0.60, 0.44, 0.49
   ames, 0.145, 1.08, 0.98, 0.26, 0.17
   abalone, 0.474, 1.00, 0.85, 0.31, 0.58
   wine_white, 0.726, 1.00, 0.84, 0.45, 0.93

The errors' ratios have a geometric mean of 1.00. We lose where a fifth of few rows is held out, and
on ames, which has a few wild rows. The first four sets, of 60 to 165 rows, get no bound unless you
pass ``hold_out=True``. Further parts, with ``--n-seeds 2``:

* ``bounds``: on the eight sets of over 500 rows, our bound is 1.36 times the plain test MSE at the
  median, and that of ``CertifiedRegressor(LassoCV(), cv=5)`` 1.43. At one ``clip``, ours is 1.02 of
  the other. It falls below the plain MSE in 10% of the fits, mostly on ames, whose huge errors the
  cap cuts.
* ``rare_levels``: with thousands of one-hot levels that follow Zipf's law, we have 0.85 to 0.90 of
  the Lasso's MSE, in under a fifth of its time and three or four times its memory.
* ``selection``: ``get_support(fdr=0.1)`` on seven real designs, with normal effects on random
  columns and an ``snr`` of 2. On pure noise it selected nothing. With 3 effects, 2% of its list was
  false and it found 62% of them. With 10, that was 6% (11% on the worst design) and 40%.
