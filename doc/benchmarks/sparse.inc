Sparse regression
-----------------

``python -m benchmarks.sparse --data FOLDER --seed 100 --peers``, on one core of a shared
AMD EPYC with scikit-learn 1.9. Every model has its default settings, and our times
include the certificate. They are CPU seconds on a busy machine; a quiet one takes about
two thirds as long.

The simulated features are Gaussian, with correlation ``rho`` between neighbours. ``s``
coefficients have a size between 0.5 and 1.5, and ``snr`` is the variance of the signal
over that of the noise. Cells give the excess risk over the noise variance, and the seconds
in brackets, as means of five seeds. abess tries up to 40 features, and pysusie 10 effects,
or 30 for C and E.

============================= ============== ============= ============== ==============
Case (n, d, s, rho, snr)      Ours           LassoCV       abess          pysusie
============================= ============== ============= ============== ==============
A (200, 1000, 5, 0, 5)        0.032 (0.04)   0.229 (0.26)  0.033 (0.02)   0.032 (0.23)
B (200, 1000, 10, 0.5, 3)     0.103 (0.07)   0.354 (0.39)  0.141 (0.03)   0.151 (0.57)
C (1000, 5000, 20, 0.5, 3)    0.023 (0.43)   0.163 (13)    0.033 (0.30)   0.027 (4.1)
D (500, 2000, 10, 0.9, 3)     0.038 (0.14)   0.171 (6.2)   0.086 (0.05)   0.077 (0.54)
E (20000, 200, 15, 0.5, 1)    0.0007 (0.09)  0.0027 (0.34) 0.0007 (0.98)  0.0007 (17)
F (200, 1000, 10, 0.35, 0.7)  0.467 (0.09)   0.367 (0.47)  0.601 (0.02)   0.534 (0.36)
Over LassoCV, geometric mean  0.276 (0.101)  1 (1)         0.369 (0.071)  0.346 (1.04)
============================= ============== ============= ============== ==============

The Lasso is more accurate on the weak signal of F, and abess is faster on all but E.

On real data (``--seed 0 --parts real``) the error is MSE / Var(y), over five folds.

============= ======= ======== ======= ======= ======== ======= ======
Data          Ours    Non-zero Seconds LassoCV Non-zero Seconds Ratio
============= ======= ======== ======= ======= ======== ======= ======
riboflavin    0.324   227      0.24    0.391   36       1.1     0.83
eyedata       0.430   72       0.22    0.474   25       0.71    0.91
gasoline      0.0224  100      0.10    0.0210  16       0.52    1.07
cookie        0.0243  78       0.17    0.0390  292      4.9     0.63
wheat         0.778   245      0.18    0.887   44       27      0.88
n3finemapping 0.842   11       0.15    0.863   11       30      0.98
solubility    0.116   99       0.23    0.112   147      0.49    1.04
crime         0.349   30       0.10    0.346   64       0.14    1.01
ames          0.133   138      0.10    0.133   133      0.54    1.00
============= ======= ======== ======= ======= ======== ======= ======

The ratios have a geometric mean of 0.915. We lose on gasoline, solubility and crime, and
keep more features than the Lasso on four of the six sets with more columns than rows.
Gasoline has 60 rows, and its ratio moves by a few hundredths with ``random_state``.

The next table gives bounds and capped risks, at the default ``clip``, as shares of the
capped risk of predicting the mean. Below 1, a bound proves that the model beats the mean.
Simulated risks are exact, and real ones are test errors. The hold-out fits our model on
80% of the rows, and takes Chernoff's bound for the same loss on the rest.

========== ====== ====== ============ =========== ======== ========
Data       Bound  Risk   Bound / risk Worst bound Hold-out Its risk
========== ====== ====== ============ =========== ======== ========
A          0.668  0.344  1.94         0.85        0.674    0.349
B          2.66   0.332  8.02         3.89        0.851    0.350
C          0.656  0.422  1.55         0.69        0.602    0.424
D          0.717  0.408  1.76         0.82        0.648    0.417
E          0.664  0.617  1.077        0.68        0.669    0.617
F          3.66   0.874  4.19         7.25        1.91     0.917
abalone    0.703  0.571  1.23         0.76        0.701    0.573
concrete   0.684  0.507  1.35         0.73        0.728    0.509
wine_white 0.907  0.767  1.18         0.94        0.922    0.770
ames       0.894  0.279  3.21         1.00        0.369    0.289
crime      0.944  0.486  1.94         1.05        0.646    0.489
solubility 0.977  0.312  3.14         1.01        0.451    0.329
========== ====== ====== ============ =========== ======== ========

With over a hundred rows for each coefficient we match the hold-out. With fewer it can be
tighter, and it is far tighter on the last three sets. On B and F our bound says nothing.

With 1,000 rows and 100,000 features, a fit takes 12 s and allocates 1.6 times the size of
``X``. The first fit takes 8.2 s on a new install, which compiles the kernels, and 0.3 s in
a later process.
