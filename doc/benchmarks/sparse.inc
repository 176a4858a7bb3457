Sparse models
-------------

``python -m benchmarks.sparse --data FOLDER``, with the options given at each table. Every
model has its default settings, and our times include the certificate. Compare times
only within a line.

The simulated features are Gaussian, with correlation ``rho`` between neighbours. ``s``
coefficients have a size between 0.5 and 1.5, and ``snr`` is the variance of the signal
over that of the noise. Cells give the excess risk over the noise variance, and the seconds
in brackets, as means of three seeds (``--parts simulated --seed 300 --peers abess``). abess
tries up to 40 features.

.. csv-table::
   :header: "Case (n, d, s, rho, snr)", Ours, LassoCV, abess

   "A (200, 1000, 5, 0, 5)", 0.047 (0.029), 0.192 (0.20), 0.027 (0.019)
   "B (200, 1000, 10, 0.5, 3)", 0.195 (0.031), 0.494 (0.29), 0.277 (0.016)
   "C (1000, 5000, 20, 0.5, 3)", 0.037 (0.23), 0.188 (11), 0.031 (0.30)
   "D (500, 2000, 10, 0.9, 3)", 0.024 (0.067), 0.172 (4.9), 0.085 (0.032)
   "E (20000, 200, 15, 0.5, 1)", 0.0009 (0.081), 0.0028 (0.31), 0.0006 (0.63)
   "F (200, 1000, 10, 0.35, 0.7)", 0.392 (0.071), 0.401 (0.38), 0.564 (0.014)
   "Over LassoCV, geometric mean", 0.31 (0.077), 1 (1), 0.36 (0.063)

abess is faster on four cases and more accurate on three. Where we hold out a fifth of the rows,
that adds about a quarter to the excess risk.

The classifier has the same features and signal, under logistic noise. Cells give the exact
error rate, beside ``LogisticRegressionCV`` with an L1 penalty and liblinear
(``--parts classifier --seed 300``).

.. csv-table::
   :header: Case, Ours, Logistic

   A, 0.152 (0.12), 0.189 (0.18)
   B, 0.238 (0.15), 0.264 (0.18)
   C, 0.196 (0.87), 0.194 (12)
   D, 0.191 (0.20), 0.209 (1.2)
   E, 0.237 (1.2), 0.237 (10)
   F, 0.463 (0.051), 0.417 (0.20)
   "Ratio, geometric mean", 0.95 (0.24), 1 (1)

We lose on the weak signal of F, where the held-out fifth of the rows is missed most.

On real data (``--parts real``) the error is MSE / Var(y), over three shuffles of five folds;
the first two helped to choose our defaults. ``LassoCV`` trains on every row. On
n3finemapping and wheat its path stops at ``eps=0.08``, which saves it most of its time.
"Bound" is the median of our certificate over the capped error of predicting the mean: below
1, it proves that the model beats the mean.

.. csv-table::
   :header: Data, Ours, Non-zero, Seconds, LassoCV, Non-zero, Seconds, Ratio, Bound

   gasoline, 0.0209, 32, 0.05, 0.0228, 14, 0.49, 0.92, trivial
   riboflavin, 0.281, 32, 0.13, 0.343, 41, 1.02, 0.82, trivial
   eyedata, 0.384, 48, 0.11, 0.396, 29, 0.72, 0.97, trivial
   permeability, 0.508, 64, 0.05, 0.481, 90, 2.89, 1.06, trivial
   glucose, 0.175, 51, 0.14, 0.155, 59, 1.80, 1.13, 0.43
   hitters, 0.547, 10, 0.01, 0.529, 12, 0.04, 1.03, 0.94
   aquatox, 0.229, 43, 0.09, 0.215, 49, 1.40, 1.07, 0.50
   n3finemapping, 0.876, 30, 0.08, 0.88, 20, 0.58, 0.99, 1.34
   wheat, 0.794, 192, 0.13, 0.801, 111, 0.52, 0.99, 1.30
   concrete, 0.394, 6, 0.01, 0.393, 8, 0.03, 1.00, 0.56
   solubility, 0.111, 161, 0.22, 0.11, 134, 0.34, 1.01, 0.21
   crime, 0.351, 41, 0.05, 0.345, 65, 0.10, 1.02, 0.48
   ames, 0.146, 123, 0.11, 0.134, 128, 0.42, 1.09, 0.17
   abalone, 0.474, 7, 0.01, 0.474, 8, 0.04, 1.00, 0.58
   wine_white, 0.726, 8, 0.01, 0.726, 10, 0.03, 1.00, 0.93

The ratios have a geometric mean of 1.00. We lose most on glucose and aquatox, where a fifth of few
rows is held out, and on ames, which has a few wild rows. On the seven sets with more columns than
rows we keep 1.3 times the Lasso's features, and at worst 2.3 times. The first four sets, of 60 to
165 rows, get no bound unless you pass ``hold_out=True``.

The next table (``--parts bounds --n-seeds 2``) has the sets of over 500 rows. It gives the median
of the bound over the plain test MSE, and the share of fits where that is below 1, for our
regressor and for ``CertifiedRegressor(LassoCV(), cv=5)``. The last column compares the two bounds
at one ``clip``, as a geometric mean.

.. csv-table::
   :header: Data, Ours, Below 1, Wrapped LassoCV, Below 1, Ours / wrapped

   n3finemapping, 1.66, 10%, 1.74, 0, 0.98
   wheat, 1.63, 0, 1.66, 0, 1.03
   concrete, 1.42, 0, 1.47, 0, 1.01
   solubility, 1.38, 0, 1.51, 10%, 0.98
   crime, 1.30, 0, 1.44, 0, 1.01
   ames, 1.00, 50%, 1.17, 40%, 1.16
   abalone, 1.18, 10%, 1.23, 10%, 1.00
   wine_white, 1.30, 0, 1.37, 0, 1.02
   all, 1.38, 9%, 1.43, 8%, 1.02

On ames a few huge errors make up much of the test MSE, and the cap cuts them.

With five measurements beside one-hot levels that follow Zipf's law (``--parts rare_levels
--n-seeds 2``), we are more accurate than the Lasso, in about three times its memory.

.. csv-table::
   :header: Rows, Levels, Our MSE, Seconds, MB, LassoCV, Seconds, MB, Ratio

   3000, 2100, 0.736, 0.15, 11, 0.827, 1.4, 3.7, 0.89
   1500, 1300, 0.937, 0.09, 7.5, 1.05, 0.48, 2.1, 0.90
   4000, 3000, 0.714, 0.09, 12, 0.842, 2.5, 4.9, 0.85

``get_support(fdr=0.1)`` was tried on seven real designs, with normal effects on random
columns and an ``snr`` of 2, twelve times each (``--parts selection --n-seeds 2``). On pure
noise it never selected a feature. With 3 effects, 2% of its list was false and it found 61%
of them. With 10, those figures were 6% (10% on the worst design) and 39%.
