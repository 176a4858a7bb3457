Linear and kernel classifiers
-----------------------------

``python -m benchmarks.linear --data FOLDER``.
Each cell is variational / Gibbs at default settings, over the peer's figure, so lower is better.
**Every bound here is a held-out bound**, not a PAC-Bayes bound.

The peer for errors and time is a standardised ``LogisticRegressionCV``, on at most 12,000 training
rows. Figures are means over 10 splits below 2,000 rows, 3 below 10,000, and otherwise one; each
count of errors is raised by one. "Mislabelled" gives a wrong label to 5% of the training rows, drawn
from the quarter farthest from a logistic boundary. The bound is over the hold-out of one
``LogisticRegression``.

.. csv-table::
   :header: Data, Error, Mislabelled, Fit time, Bound

   haberman, 0.99 / 0.97, 0.95 / 0.93, 0.18 / 0.23, 0.98 / 0.97
   ionosphere, 0.96 / 0.96, 0.91 / 0.95, 0.10 / 0.12, 0.83 / 0.86
   tictactoe, 0.98 / 1.00, 1.00 / 1.00, 0.17 / 0.23, 0.94 / 0.94
   german, 1.01 / 1.00, 0.95 / 0.95, 0.20 / 0.30, 1.01 / 1.03
   banknote, 1.02 / 0.98, 0.33 / 0.32, 0.22 / 0.28, 0.62 / 0.63
   spambase, 0.94 / 0.97, 0.72 / 0.74, 0.27 / 0.40, 1.05 / 1.03
   mushroom, 1.00 / 0.71, 1.00 / 1.00, 0.97 / 1.61, 0.98 / 0.98
   pendigits, 0.84 / 0.93, 0.67 / 0.72, 0.08 / 0.24, 0.82 / 0.86
   phishing, 1.04 / 1.06, 0.85 / 0.86, 0.39 / 0.74, 0.82 / 0.80
   letter, 0.88 / 0.92, 0.82 / 0.85, 0.10 / 0.47, 0.91 / 0.93
   adult, 1.03 / 1.05, 0.98 / 1.03, 0.36 / 0.77, 0.98 / 0.97
   shuttle, 0.57 / 0.56, 0.34 / 0.32, 0.21 / 0.33, 0.53 / 0.53
   Geometric mean, 0.93 / 0.91, 0.75 / 0.75, 0.21 / 0.38, 0.86 / 0.86

At the training sizes of Germain, Lacasse, Laviolette and Marchand (2009), on 13 tasks, our bounds are
0.67 / 0.67 of their best PAC-Bayes bounds, and the plain hold-out's are 0.75. We tie or lose on
letter D/O and O/Q.

Over one ``LogisticRegression`` (``--parts shapes``), our error is 0.68 / 0.69 on simulated TF-IDF in 20
classes. It is 1.06 / 1.04 where the logistic model is exactly right. With four or five rows in each of
50 or 1,000 classes it is 1.3 and 1.7, mostly because a quarter of the rows is held out;
``prior_fraction=0.9`` holds out fewer.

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
