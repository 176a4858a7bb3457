Linear and kernel classifiers
-----------------------------

``python -m benchmarks.linear --data FOLDER``.
Each cell is variational / Gibbs at default settings, over the peer's figure, so lower is better.
**Every bound here is a held-out bound**, not a PAC-Bayes bound.

The peer for errors and CPU time is a standardised ``LogisticRegressionCV`` on all the training rows,
of which there are at most 12,000. Figures are means over 10 random splits below 2,000 rows, 3 below
10,000, and otherwise one; each count of errors is raised by one. "Mislabelled" gives a wrong label to
5% of the rows, drawn from the quarter farthest from a logistic boundary, and tests on the true
labels or on equally wrong ones. The plain hold-out is a standardised ``LogisticRegression`` on 80%
of the training rows, with an exact binomial bound on the rest. The last column is the bound after a
two-fold ``GridSearchCV`` over five values of ``lam``, over the default's (``--splits 5``).

.. csv-table::
   :header: Data, Error, Mislabelled, Test too, Fit time, Plain hold-out, Bound over it, After a search

   haberman, 0.99 / 0.97, 0.95 / 0.93, 0.96 / 0.94, 0.21 / 0.29, 36.8%, 0.98 / 0.96, 1.09 / 1.17
   ionosphere, 0.96 / 0.98, 0.91 / 0.89, 0.93 / 0.92, 0.10 / 0.14, 23.1%, 0.83 / 0.87, 1.11 / 1.18
   tictactoe, 0.98 / 1.00, 1.00 / 1.00, 1.00 / 1.00, 0.19 / 0.29, 4.2%, 0.94 / 0.94, 1.27 / 1.27
   german, 1.01 / 1.00, 0.95 / 0.96, 0.96 / 0.96, 0.22 / 0.34, 30.4%, 1.01 / 1.01, 1.08 / 1.05
   banknote, 1.02 / 1.00, 0.33 / 0.32, 0.70 / 0.70, 0.21 / 0.30, 4.5%, 0.62 / 0.63, 1.39 / 1.26
   spambase, 0.94 / 0.99, 0.72 / 0.73, 0.81 / 0.81, 0.21 / 0.35, 8.3%, 1.05 / 1.08, 1.06 / 1.01
   mushroom, 1.00 / 1.00, 1.00 / 1.00, 1.00 / 1.00, 0.88 / 1.50, 0.3%, 0.98 / 0.98, 1.37 / 1.37
   pendigits, 0.84 / 0.95, 0.67 / 0.72, 0.81 / 0.83, 0.08 / 0.24, 5.9%, 0.82 / 0.84, 1.09 / 1.03
   phishing, 1.04 / 1.10, 0.85 / 0.86, 0.91 / 0.92, 0.33 / 0.71, 7.8%, 0.82 / 0.83, 1.01 / 1.04
   letter, 0.88 / 0.91, 0.82 / 0.84, 0.85 / 0.87, 0.10 / 0.50, 24.8%, 0.91 / 0.95, 1.01 / 1.00
   adult, 1.03 / 1.03, 0.98 / 1.01, 0.98 / 1.01, 0.36 / 0.80, 17.0%, 0.98 / 0.98, 1.03 / 1.03
   shuttle, 0.58 / 0.55, 0.34 / 0.32, 0.64 / 0.63, 0.20 / 0.32, 5.0%, 0.53 / 0.54, 1.07 / 1.12
   Geometric mean, 0.93 / 0.95, 0.75 / 0.75, 0.87 / 0.87, 0.21 / 0.39, , 0.86 / 0.87, 1.12 / 1.12

At the training sizes of Germain, Lacasse, Laviolette and Marchand (2009), on 13 tasks, our bounds are
0.67 / 0.68 of their best PAC-Bayes bounds, and the plain hold-out's are 0.75. We tie or lose on
letter D/O, letter O/Q and MNIST 1/8.

On simulated TF-IDF with 20 classes, 10,000 rows and 30,000 words, against one ``LogisticRegression``,
the error is 0.68 / 0.75, and the pickle 1.1 / 1.2.

**Where we lose.** The ratios to one ``LogisticRegression`` are from ``--parts shapes``.

* A search over ``lam`` divides ``delta`` by five. That costs most where there is almost no error.
* Where the logistic model is exactly right, on 2,000 x 20, we make 1.06 of its errors.
* With four or five rows in each of 50 or 1,000 classes, we make 1.3 and 1.7 of its errors, mostly
  because a quarter of the rows is held out. ``prior_fraction=0.9`` holds out fewer.
* On dense rows one ``LogisticRegression``, which searches for no ridge, is faster and usually
  takes less memory, and a vote predicts slowly: see `Speed and memory`_.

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
