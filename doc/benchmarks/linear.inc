Linear and kernel classifiers
-----------------------------

``python -m benchmarks.linear --data FOLDER``, on one core of an AMD EPYC with scikit-learn 1.9.
Cells are means over 20 random splits, in percent: ``certificate_.bound``, then the test error in
brackets. The hold-out is a standardised ``LogisticRegression`` on 80% of the training rows, with
an exact binomial bound on the rest. At default settings the prior's centre nearly always wins, so
the two classifiers have the same figures here, and share the column "Default".

**Against published bounds.** These are the best of PBGD1, 2 and 3, on stumps or an RBF kernel
(Germain, Lacasse, Laviolette and Marchand, 2009; one split). They bound a randomised classifier,
and guarantee twice as much for a deterministic one. Ours are for ``predict``.

============================ ========= =========== ================ ===========
Data (training rows)         Published Default     ``kernel="rbf"`` Hold-out
============================ ========= =========== ================ ===========
haberman (144)               41.7      38.1 (26.2) 37.9 (26.2)      40.0 (25.6)
ionosphere (176)             34.7      22.2 (12.6) 16.2 (7.1)       25.7 (13.4)
breast cancer (285)          14.7      8.1 (2.8)   8.1 (2.8)        10.3 (3.0)
tictactoe (479)              28.7      5.4 (1.8)   6.5 (2.8)        6.0 (1.7)
letter A/B (500)             6.4       3.8 (0.7)   3.7 (0.5)        3.4 (0.7)
letter D/O (500)             8.6       7.9 (3.4)   5.3 (1.8)        8.8 (3.7)
letter O/Q (500)             7.8       7.8 (3.9)   5.9 (2.5)        8.4 (3.9)
MNIST 0/8 (500)              5.8       4.4 (1.6)   4.4 (1.8)        5.5 (1.6)
MNIST 1/7 (500)              5.0       4.2 (1.3)   4.7 (1.5)        4.6 (1.2)
MNIST 1/8 (500)              6.0       6.6 (3.1)   6.1 (2.7)        7.2 (3.1)
MNIST 2/3 (500)              9.6       7.4 (4.0)   7.4 (3.8)        8.0 (4.1)
adult (1809)                 20.9      19.0 (16.3) 18.9 (16.1)      19.7 (15.9)
mushroom (4062)              1.1       0.5 (0.0)   0.5 (0.1)        0.4 (0.0)
Geometric mean of the ratios 1         0.68        0.64             0.73
============================ ========= =========== ================ ===========

**Against logistic regression**, with 80% of each set for training. Slack is the bound minus the
test error. The last column is our test error minus that of logistic regression on all the
training rows, in points.

========== =========== =========== ================== ===========
Data       Default     Hold-out    Slack / hold-out's Extra error
========== =========== =========== ================== ===========
haberman   36.4 (25.2) 38.5 (24.6) 0.81               0.40
ionosphere 20.1 (11.7) 21.6 (11.5) 0.84               0.63
tictactoe  4.1 (1.9)   4.4 (1.8)   0.82               0.13
german     29.4 (25.5) 31.2 (25.1) 0.62               0.35
banknote   3.0 (1.0)   4.3 (2.0)   0.90               -1.09
spambase   9.0 (7.4)   9.8 (7.3)   0.62               0.20
mushroom   0.3 (0.0)   0.2 (0.0)   1.17               0.01
phishing   6.7 (6.1)   7.1 (6.2)   0.69               0.03
adult      15.2 (14.9) 15.5 (14.8) 0.64               0.00
Median                             0.81               0.13
========== =========== =========== ================== ===========

We lose to the published bound on MNIST 1/8. We lose to the hold-out where there is almost no
error, since the best of four folds then gains nothing and is still paid for. On most sets we are
a little less accurate than a fit to all the rows.

**What the posterior adds**, on spambase. A draw beats the centre only when the prior is weak.

================== =========== =========== ====================== ===========
``prior_fraction`` Posterior   ``predict`` ``gibbs_certificate_`` A draw wins
================== =========== =========== ====================== ===========
0.1                variational 11.8 (8.8)  12.2                   10 of 20
0.1                Gibbs       11.7 (8.8)  11.9                   9 of 20
0.4                either      9.5 (8.0)   10.2                   0 of 20
0.75               either      9.0 (7.4)   10.1                   0 of 20
================== =========== =========== ====================== ===========

**Sparse words.** On 3,000 simulated TF-IDF rows of 20,000 words, we are less accurate than
logistic regression on the unscaled columns. Part of the gap is the quarter of the rows that counts.

=================== =========== ====================== ========================
Words that matter   Default     ``LogisticRegression`` The same on 2,250 rows
=================== =========== ====================== ========================
the commonest 300   29.0 (24.7) (21.5)                 (22.8)
all                 42.6 (39.3) (37.4)                 (38.9)
=================== =========== ====================== ========================

**CPU seconds for a default fit.** The named sets are standardised, and the others simulated.

====================== =========== ===== ======================== ======================
Data                   Variational Gibbs ``LogisticRegressionCV`` ``LogisticRegression``
====================== =========== ===== ======================== ======================
haberman               0.009       0.015 0.042                    0.001
spambase               0.037       0.063 0.20                     0.009
adult                  0.49        0.68  1.9                      0.18
pendigits (10 classes) 0.42        0.47  1.8                      0.11
100 x 10               0.008       0.012 0.042                    0.001
100 x 5,000            0.035       0.17  0.13                     0.005
600 x 400              0.10        0.16  0.070                    0.004
500 x 2,000            0.044       0.17  0.11                     0.004
3,000 x 20,000, sparse 0.087       0.51  0.27                     0.008
====================== =========== ===== ======================== ======================

We lose to ``LogisticRegressionCV`` at 600 x 400, where the prior forms a full Hessian, and the
Gibbs classifier loses on all the wide sets. One plain ``LogisticRegression`` is 3 to 28 times as
fast as the variational classifier. On 1,000,000 x 50 simulated rows, the variational fit takes
3.9 s and the Gibbs fit 7.4 s, and each allocates 1.02 times the size of ``X`` at its peak. With
``kernel="rbf"`` and a data-free prior, the variational fit takes 31 s and 2.1 times ``X``.

**The logistic solver.** The prior needs a centre, a ridge and a Hessian. Our Newton solver finds
them together; the peer runs the same search for the ridge around warm-started fits of
``LogisticRegression``, with the fastest of "lbfgs", "newton-cg" and "newton-cholesky" for each set
(``--parts solver``). Times are CPU milliseconds.

====================== ===== ============ ========
Data                   Ours  scikit-learn Speed-up
====================== ===== ============ ========
haberman               0.37  4.3          12
spambase               9.3   32           3.4
adult                  145   524          3.6
pendigits (10 classes) 114   342          3.0
100 x 10               0.39  1.6          4.2
100 x 5,000            3.9   8.0          2.0
600 x 400              37    49           1.3
500 x 2,000            7.5   18           2.4
3,000 x 20,000, sparse 9.2   28           3.1
====================== ===== ============ ========

**The sampler.** ``python -m benchmarks.sampler --data FOLDER`` estimates log Z for the 0-1 risk, a
standard normal prior and ``lam = n / 2``. The peer is BlackJAX 1.7.1: jitted float32 adaptive
tempering, with a random walk shaped by the cloud. We add particles until our root mean squared
error is no larger than its own. Errors are over 30 runs (5 for BlackJAX on spambase), about the
mean of three long runs of ours: -33.07 and -221.86. Our times are those of the whole ``fit``.

========== ========== ========= ===== ===== =========== ========
Data       Sampler    Particles Moves RMSE  CPU seconds Speed-up
========== ========== ========= ===== ===== =========== ========
ionosphere BlackJAX   1000      100   0.064 0.77
ionosphere skpacbayes 1024      34    0.055 0.078       10
spambase   BlackJAX   500       200   1.2   14.5
spambase   skpacbayes 64        58    1.1   0.38        38
========== ========== ========= ===== ===== =========== ========
