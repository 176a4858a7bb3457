Speed and memory
----------------

``python -m benchmarks.speed --seed 3`` times each estimator beside a peer, on simulated data, and
keeps the least time of some repeats. It prints more cases than these. Memory is the peak that Python
and NumPy allocate. That misses what a peer allocates in C, so a fit counts as at least its pickle.

The peers are those of the fresh tables, with these exceptions. The vote's is a random forest. The
linear classifiers' is one ``LogisticRegression``, or with -cv and -rbf ``LogisticRegressionCV``, after
``Nystroem`` for the latter. The wrappers hold ``LogisticRegression`` or ``Ridge``, beside its five-fold
cross-validation, or ``TunedThresholdClassifierCV`` for -require.

The data are small (100 x 10), medium (3000 x 30), that as a frame or with ten columns of levels, tall
(30,000 x 30), wide (200 x 5000), float32 (1,000,000 x 10), one-hot (3000 x 1000), text in 20 classes
(2000 x 5000), and 100 or 1000 classes of 20 or 4 rows. Cells are ours over the peer's, but for the
seconds of our fit.

.. csv-table::
   :header: Estimator, Data, Fit, Memory, Predict, One row, Seconds

   threshold, small, 3.1, 15, 0.95, 0.95, 0.0013
   threshold, tall, 0.25, 2.5, 0.38, 0.95, 0.020
   threshold, one-hot, 3.9, 8.7, 0.91, 1.0, 0.0036
   sparse, small, 0.29, 1.6, 1.0, 1.0, 0.0084
   sparse, tall, 0.39, 0.66, 0.99, 1.0, 0.033
   sparse, wide, 0.064, 1.0, 0.98, 1.1, 0.12
   sparse-classifier, medium, 0.78, 8.5, 0.81, 0.73, 0.098
   sparse-classifier, wide, 0.10, 1.2, 0.94, 0.73, 0.13
   vote, small, 0.26, 2.7, 0.099, 0.071, 0.015
   vote, medium, 0.16, 2.8, 0.35, 0.055, 0.10
   vote, wide, 0.46, 14, 1.9, 0.077, 0.12
   vote, one-hot, 0.47, 0.94, 0.37, 0.10, 0.32
   vote, text, 0.66, 1.5, 1.2, 0.14, 0.54
   vote, 100-classes, 0.24, 0.27, 1.2, 0.066, 0.26
   vote-forest, medium, 0.24, 1.3, 0.33, 0.072, 0.16
   vote-numbers, small, 1.4, 3.1, 0.45, 0.24, 0.019
   vote-numbers, medium, 1.2, 5.5, 1.3, 0.31, 0.24
   vote-numbers, levels, 1.7, 5.3, 1.6, 1.2, 0.32
   vote-numbers, tall, 5.0, 12, 2.2, 0.35, 2.3
   vote-numbers, wide, 0.055, 0.51, 6.3, 0.31, 0.26
   variational, medium, 6.7, 22, 0.82, 0.76, 0.013
   variational, text, 1.2, 0.51, 1.1, 1.5, 0.15
   variational, float32, 1.2, 9.3, 2.0, 0.85, 0.31
   variational, 1000-classes, 2.1, 0.91, 1.3, 0.78, 2.0
   gibbs, medium, 11, 28, 0.84, 0.76, 0.022
   gibbs, text, 2.2, 0.51, 1.1, 1.6, 0.30
   gibbs, float32, 3.9, 11, 1.9, 0.84, 1.1
   gibbs, 1000-classes, 4.0, 1.0, 1.4, 0.79, 3.8
   variational-cv, small, 0.14, 0.72, 0.74, 0.73, 0.0057
   variational-cv, tall, 0.34, 1.6, 0.92, 0.74, 0.066
   variational-cv, wide, 0.22, 1.9, 0.93, 0.75, 0.046
   gibbs-cv, small, 0.20, 3.0, 0.75, 0.74, 0.0082
   gibbs-cv, tall, 0.75, 1.6, 0.93, 0.75, 0.15
   gibbs-cv, wide, 0.26, 1.9, 0.95, 0.77, 0.054
   variational-rbf, medium, 2.9, 1.3, 0.23, 0.20, 0.50
   network, small, 0.21, 1.1, 0.81, 0.79, 0.0081
   network, medium, 0.082, 4.5, 0.93, 0.79, 0.071
   network, one-hot, 0.91, 3.0, 1.1, 1.0, 1.0
   classifier, frame, 0.90, 0.95, 1.1, 1.1, 0.019
   classifier, text, 0.74, 1.1, 1.0, 0.94, 0.57
   classifier-require, tall, 0.12, 1.0, 0.79, 0.44, 0.062
   regressor, frame, 1.4, 0.81, 1.0, 1.0, 0.016
   regressor, tall, 2.1, 0.83, 0.98, 0.91, 0.047

On large batches, the sparse ``return_std`` takes a fifth of ``BayesianRidge``'s time, and
``predict_interval`` 1.3 times that of a fixed radius. The Gibbs classifier with ``predictor="vote"``
scores 256 models, and at 100 classes takes 47 times as long as one. Our other large losses are:

* **Linear fits beside one logistic regression.** They tune the penalty, on each of four splits if
  the data are small, and then fit a posterior. They hold a standardised float64 copy of the rows,
  where the peer works in place. The RBF kernel also tries three widths.
* **The votes** hold kernel features and copies of ``X``. On tall data the one for numbers fits five
  boosters, a forest and a kernel to the peer's one booster.
* **The threshold** has fixed costs of a millisecond or two. It holds a sorted copy of ``X`` and up to
  65,536 rules, where the tree keeps one.
* **The sparse models and the network** hold a standardised design, and draws or deviations. On
  100,000 x 20 the sparse classifier takes 9 to 22 times as long as one L1 fit, which tunes nothing.
* **The wrapped regressor** spends a few milliseconds on each fold's bound, which shows beside ``Ridge``.

**The first fit** compiles. ``python -m benchmarks.first_fit`` gives elapsed seconds with an empty cache:
6.3 for the vote, 5.9 for its twin, 3.7 and 3.5 for the sparse regressor and classifier, 1.1 and 4.5 for
the variational and Gibbs classifiers, 2.3 for the network and 2.6 for the threshold. A search over the
vote with two workers, which both compile, takes 12.

**A second core.** ``python -m benchmarks.speed --threads --seed 3`` sets ``n_jobs`` and BLAS's threads
to 1, then 2, on long fits whose sizes the script lists. The speed-up is 1.9 for the wrappers, 1.7 for the
threshold and the sparse regressor, 1.5 for the network and the vote for numbers (30,000 rows), and 1.2
for the vote (100,000 rows). The linear classifiers gain nothing: 1.0 and 0.9.

**The audit**, with the checks for copies and row numbers, adds 2 ms to a fit of 200 discrete rows
inside a search over a pipeline (``python -m benchmarks.audit``).
