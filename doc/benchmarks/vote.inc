Majority votes
--------------

``python -m benchmarks.vote --data FOLDER --seed 1000``, on one core of an AMD EPYC, with
default settings. Each line is a mean over 80/20 splits: 20 for the first five sets, and 4
for the others. The forest is ``RandomForestClassifier(100)``. The hold-out is that forest,
trained on 80% of the training rows and bounded on the rest by the exact binomial tail. The
peer is MajorityVoteBounds (Masegosa, Lorenzen, Igel, Seldin and Wu), whose bounds were
measured once, on one split. Bounds and errors are in percent.

For the direct bound, "Excess" is our test error minus the full forest's, in points. The
last three columns are ratios to the forest: CPU time to fit and to predict, and the peak
memory of ``predict``.

========== ====== ======== ========== ====== ====== ====== ==== ======= ======
Data       Bound  Hold-out / hold-out / peer Error  Excess Fit  Predict Memory
========== ====== ======== ========== ====== ====== ====== ==== ======= ======
haberman   41     42.5     0.96       0.46   29.8   0.08   0.51 0.10    0.51
ionosphere 12.5   15       0.83       0.29   6.34   -0.28  0.41 0.10    0.34
tictactoe  3.67   5.39     0.68       0.09   1.82   0.18   0.90 0.11    0.34
german     29.6   29.9     0.99       0.36   24.9   0.68   1.28 0.14    0.21
banknote   1.7    2.65     0.64       0.17   0.291  -0.42  0.38 0.14    0.61
spambase   5.53   6.63     0.83       0.22   4.8    -0.19  1.29 0.46    0.18
mushroom   0.276  0.23     1.20       0.39   0      0.00   1.29 0.32    0.09
pendigits  1.2    1.31     0.92       0.08   0.728  -0.10  0.30 0.33    0.50
phishing   3.52   3.61     0.97       0.34   3.08   0.18   1.15 0.31    0.14
letter     3.98   4.53     0.88       0.10   3.57   -0.17  0.52 0.36    0.48
adult      15.1   15.1     1.00       0.38   14.7   -0.11  1.49 0.65    0.04
shuttle    0.0782 0.0827   0.94       0.30   0.0302 0.00   0.40 0.72    0.21
median     3.83   4.96     0.93       0.29   3.32   -0.05  0.71 0.31    0.28
========== ====== ======== ========== ====== ====== ====== ==== ======= ======

With so few splits, the median ratio to the hold-out moves by up to a tenth with the seed.
We lose to the hold-out where it makes no errors (mushroom), since folds must still be paid
for. We fit more slowly than the forest on data with many columns, as we grow trees for
every fold. On the script's simulated sparse texts, 2,000 rows of 20,000 columns, the last
three ratios are 1.56, 0.53 and 1.03.

For the out-of-bag bounds, "/ peer" compares with the peer's bound of the same name. The
C-bound needs two classes.

========== =========== ====== ====== ==== ====== ====== ====== ==== =======
Data       First order / peer Error  Fit  Tandem / peer Error  Fit  C-bound
========== =========== ====== ====== ==== ====== ====== ====== ==== =======
haberman   90.5        1.01   31.9   0.13 100    1.00   31     0.16 99.1
ionosphere 36.6        0.85   8.94   0.12 79     0.79   6.34   0.12 64.1
tictactoe  30.9        0.74   8.39   0.29 46.7   0.70   1.56   0.27 58.7
german     77          0.93   31.7   0.48 100    1.00   24.1   0.32 94.4
banknote   8.61        0.89   1.4    0.10 15.2   0.54   0.236  0.12 14.5
spambase   23.9        0.95   9.69   0.44 27     0.87   4.67   0.31 35.9
mushroom   0.456       0.64   0      0.81 1.91   0.55   0      0.64 1.06
pendigits  14.8        1.01   5.78   0.16 13     0.90   0.966  0.14 n/a
phishing   11.6        1.13   4.4    0.82 14.4   0.88   2.91   0.55 18.3
letter     38.6        0.96   17.4   0.38 46.2   0.99   4.02   0.27 n/a
adult      39.3        0.99   18     1.28 44.8   0.95   14.5   0.83 47.4
shuttle    0.242       0.93   0.0474 0.20 0.555  0.69   0.0151 0.25 n/a
median     27.4        0.94   8.66   0.33 35.9   0.88   3.46   0.27 47.4
========== =========== ====== ====== ==== ====== ====== ====== ==== =======

Our first-order bound loses on phishing. Its weights fall on very few trees, so its test
error is far above the forest's, and on letter nearly twice the peer's 9.4%.
