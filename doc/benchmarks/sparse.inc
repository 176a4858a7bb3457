Sparse regression
-----------------

``python -m benchmarks.sparse --data FOLDER --seed 300 --peers``. Every model has its
default settings, and our times include the certificate.

The simulated features are Gaussian, with correlation ``rho`` between neighbours. ``s``
coefficients have a size between 0.5 and 1.5, and ``snr`` is the variance of the signal
over that of the noise. Cells give the excess risk over the noise variance, and the seconds
in brackets, as means of five seeds. abess tries up to 40 features, and pysusie 10 effects,
or 30 for C and E.

============================= ============== ============= ============== ==============
Case (n, d, s, rho, snr)      Ours           LassoCV       abess          pysusie
============================= ============== ============= ============== ==============
A (200, 1000, 5, 0, 5)        0.035 (0.023)  0.211 (0.19)  0.022 (0.013)  0.022 (0.17)
B (200, 1000, 10, 0.5, 3)     0.148 (0.04)   0.474 (0.29)  0.212 (0.014)  0.253 (0.32)
C (1000, 5000, 20, 0.5, 3)    0.018 (0.26)   0.182 (9.2)   0.025 (0.33)   0.018 (2.7)
D (500, 2000, 10, 0.9, 3)     0.033 (0.076)  0.176 (4.5)   0.061 (0.03)   0.026 (0.18)
E (20000, 200, 15, 0.5, 1)    0.0007 (0.069) 0.0028 (0.23) 0.0007 (0.63)  0.0007 (12)
F (200, 1000, 10, 0.35, 0.7)  0.401 (0.07)   0.430 (0.34)  0.572 (0.013)  0.500 (0.16)
Over LassoCV, geometric mean  0.246 (0.089)  1 (1)         0.298 (0.067)  0.247 (0.82)
============================= ============== ============= ============== ==============

abess is faster on four cases, and pysusie more accurate on A and D. Five seeds leave some
noise: with ``--seed 100`` the mean ratios are 0.269 for ours, 0.369 for abess and 0.346
for pysusie, and the Lasso beats us on the weak signal of F.

On real data (``--seed 0 --parts real``) the error is MSE / Var(y), over five folds. These
times are from a busy machine.

============= ======= ======== ======= ======= ======== ======= ======
Data          Ours    Non-zero Seconds LassoCV Non-zero Seconds Ratio
============= ======= ======== ======= ======= ======== ======= ======
riboflavin    0.298   207      0.31    0.391   36       1.1     0.76
eyedata       0.450   100      0.26    0.474   25       0.71    0.95
gasoline      0.0230  132      0.11    0.0210  16       0.52    1.09
cookie        0.0212  100      0.28    0.0390  292      4.9     0.54
wheat         0.757   299      0.18    0.887   44       27      0.85
n3finemapping 0.840   12       0.15    0.863   11       30      0.97
solubility    0.116   99       0.23    0.112   147      0.49    1.04
crime         0.349   30       0.10    0.346   64       0.14    1.01
ames          0.133   138      0.10    0.133   133      0.54    1.00
============= ======= ======== ======= ======= ======== ======= ======

The ratios have a geometric mean of 0.90. We lose on gasoline, solubility and crime, and
keep four to eight times as many features as the Lasso on four of the six sets with more
columns than rows.

The first four sets have 60 to 120 rows, so one shuffle of the folds says little. These are
the ratios on four other shuffles, which played no part in choosing any default
(``--seed 5 --n-seeds 4 --parts reshuffled``).

========== ==== ==== ==== ==== ====== ======== =========
Data       5    6    7    8    Pooled Non-zero LassoCV's
========== ==== ==== ==== ==== ====== ======== =========
riboflavin 0.82 0.88 0.95 0.80 0.86   236      43
eyedata    1.09 0.92 0.94 0.98 0.98   104      26
gasoline   0.83 1.01 0.99 0.91 0.93   135      17
cookie     0.53 0.77 0.56 0.64 0.61   88       379
========== ==== ==== ==== ==== ====== ======== =========

The next table (``--seed 100 --parts bounds``) gives bounds and capped risks, at the default
``clip``, as shares of the capped risk of predicting the mean.
Below 1, a bound proves that the model beats the mean.
Simulated risks are exact, and real ones are test errors. The hold-out fits our model on
80% of the rows, and takes Chernoff's bound for the same loss on the rest.

========== ====== ====== ============ =========== ======== ========
Data       Bound  Risk   Bound / risk Worst bound Hold-out Its risk
========== ====== ====== ============ =========== ======== ========
A          0.659  0.344  1.91         0.85        0.676    0.349
B          3.00   0.331  9.06         4.05        0.833    0.350
C          0.667  0.422  1.58         0.71        0.606    0.425
D          0.797  0.408  1.95         0.87        0.644    0.416
E          0.664  0.617  1.077        0.68        0.669    0.617
F          4.89   0.833  5.86         7.29        1.78     0.895
abalone    0.703  0.571  1.23         0.76        0.701    0.573
concrete   0.684  0.507  1.35         0.73        0.728    0.509
wine_white 0.907  0.767  1.18         0.94        0.922    0.770
ames       0.894  0.279  3.21         1.00        0.369    0.289
crime      0.944  0.486  1.94         1.05        0.646    0.489
solubility 0.977  0.312  3.14         1.01        0.451    0.329
========== ====== ====== ============ =========== ======== ========

With over a hundred rows for each coefficient we match the hold-out. With fewer it can be
tighter, and it is far tighter on the last three sets. On B and F our bound says nothing.

With 1,000 rows and 100,000 features, a fit takes 8.4 s and allocates 1.6 times the size of
``X``. The first fit takes 4.6 s on a new install, which compiles the kernels, and 0.2 s in
a later process.
