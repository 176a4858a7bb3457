Speed and memory
----------------

``python -m benchmarks.speed --seed 3`` times each estimator beside a peer, on simulated
data, certificate included. It takes under three minutes; run it twice, as the first run
compiles kernels. Short calls are repeated, and the least time is kept. Memory is the peak
that Python and NumPy allocate. That misses what a peer allocates in C, so a fit counts as
at least the size of its pickled model.

.. list-table::
   :header-rows: 1

   * - Estimator
     - Peer
   * - threshold
     - a tree of depth 1
   * - sparse, sparse-classifier
     - ``LassoCV``; ``LogisticRegressionCV`` with an L1 penalty
   * - vote
     - ``RandomForestClassifier``
   * - variational, gibbs
     - one ``LogisticRegression``, which tunes nothing: the hardest peer
   * - the same with -cv, -pac (``hold_out=False``) or -rbf
     - ``LogisticRegressionCV``, which tunes its penalty as we do; after ``Nystroem`` for -rbf
   * - network
     - ``MLPClassifier``
   * - classifier, regressor
     - the wrapped ``LogisticRegression`` or ``Ridge``, cross-validated on five folds and
       refitted; ``TunedThresholdClassifierCV`` for -require

The data are small (100 x 10), medium (3000 x 30), the same as a frame, tall (30,000 x 30),
wide (200 x 5000), float32 (1,000,000 x 10), one-hot with rare levels (3000 x 1000, sparse)
and TF-IDF text in 20 classes (2000 x 5000, sparse). The 50, 100 and 1000 classes have 4, 20
and 4 rows each, of 20 columns. Cells are ours over the peer's, so lower is better; the
last two are our fit's alone.

.. csv-table::
   :header: Estimator, Data, Fit, Memory, Predict, Proba, One row, Seconds, MB

   threshold, small, 3.2, 15, 0.95, 1.0, 0.96, 0.0014, 0.36
   threshold, tall, 0.19, 2.5, 0.37, 1.1, 0.99, 0.018, 14
   threshold, wide, 0.40, 3.3, 0.67, 0.68, 0.92, 0.025, 13
   threshold, one-hot, 3.6, 8.7, 0.96, 1.1, 1.1, 0.0037, 5.3
   threshold-vote, tall, 0.26, 2.5, 4.0, 5.5, 1.0, 0.024, 14
   sparse, small, 0.31, 1.3, 1.0, , 1.0, 0.0091, 0.23
   sparse, tall, 0.45, 0.66, 0.99, , 1.0, 0.030, 11
   sparse, wide, 0.081, 1.5, 0.99, , 1.1, 0.15, 21
   sparse, one-hot, 0.055, 3.9, 1.1, , 1.1, 0.11, 11
   sparse-classifier, small, 0.34, 6.1, 0.72, 0.88, 0.72, 0.012, 0.44
   sparse-classifier, medium, 0.75, 5.9, 0.79, 1.1, 0.69, 0.10, 6.1
   sparse-classifier, wide, 0.086, 1.2, 0.92, 0.97, 0.72, 0.12, 13
   vote, small, 0.36, 3.0, 0.13, 0.13, 0.094, 0.021, 0.81
   vote, medium, 0.28, 4.8, 0.28, 0.28, 0.053, 0.18, 28
   vote, wide, 0.69, 8.1, 2.2, 2.1, 0.10, 0.20, 34
   vote, one-hot, 1.1, 1.2, 1.0, 1.0, 0.16, 0.76, 18
   vote, text, 1.2, 1.5, 0.94, 0.93, 0.14, 1.1, 29
   vote, 100-classes, 0.35, 0.29, 0.15, 0.15, 0.045, 0.34, 39
   vote-forest, medium, 0.26, 1.3, 0.35, 0.36, 0.073, 0.17, 7.5
   vote-tandem, medium, 0.11, 1.0, 0.31, 0.30, 0.067, 0.072, 5.9
   variational, medium, 7.1, 22, 0.84, 0.96, 0.76, 0.014, 3.0
   variational, one-hot, 3.5, 19, 1.1, 1.2, 1.1, 0.023, 8.0
   variational, text, 0.98, 0.52, 1.1, 1.3, 1.5, 0.16, 17
   variational, float32, 1.3, 10, 1.9, 1.6, 0.81, 0.35, 171
   variational, 50-classes, 3.9, 2.1, 0.86, 1.0, 0.77, 0.021, 1.2
   variational, 1000-classes, 2.2, 1.4, 3.4, 1.4, 0.74, 2.1, 98
   gibbs, medium, 13, 28, 0.82, 0.95, 0.75, 0.026, 3.8
   gibbs, one-hot, 11, 18, 1.1, 1.2, 1.1, 0.072, 7.7
   gibbs, text, 2.4, 0.52, 1.1, 1.3, 1.5, 0.31, 17
   gibbs, float32, 3.7, 11, 1.9, 1.7, 0.82, 1.0, 182
   gibbs, 50-classes, 9.1, 6.9, 0.85, 1.0, 0.75, 0.058, 3.9
   gibbs, 1000-classes, 4.6, 1.4, 1.6, 1.4, 0.79, 4.1, 98
   variational-cv, small, 0.13, 0.59, 0.75, 0.95, 0.73, 0.0054, 0.070
   variational-cv, frame, 0.28, 2.1, 1.1, 1.1, 1.0, 0.015, 3.7
   variational-cv, tall, 0.35, 1.6, 0.93, 0.81, 0.75, 0.068, 15
   variational-cv, wide, 0.21, 1.9, 0.95, 1.0, 0.73, 0.046, 24
   gibbs-cv, small, 0.22, 3.1, 0.74, 0.93, 0.73, 0.0092, 0.29
   gibbs-cv, frame, 0.48, 2.5, 1.1, 1.1, 1.0, 0.027, 4.4
   gibbs-cv, tall, 0.77, 1.6, 0.92, 0.84, 0.74, 0.16, 15
   gibbs-cv, wide, 0.23, 1.9, 0.94, 1.0, 0.75, 0.051, 24
   variational-pac, medium, 0.26, 2.3, 0.83, 0.99, 0.77, 0.014, 2.4
   gibbs-pac, medium, 0.59, 3.1, 0.81, 0.93, 0.74, 0.031, 3.2
   variational-rbf, medium, 3.2, 1.2, 0.18, 0.18, 0.18, 0.51, 16
   network, small, 0.21, 1.1, 0.87, 1.1, 0.80, 0.0085, 0.35
   network, medium, 0.082, 4.5, 0.93, 1.0, 0.79, 0.072, 3.2
   network, one-hot, 0.89, 3.0, 1.0, 1.1, 0.99, 1.0, 18
   classifier, frame, 0.88, 0.95, 0.98, 0.97, 0.98, 0.020, 1.5
   classifier, tall, 0.93, 0.91, 0.98, 1.0, 0.91, 0.061, 8.7
   classifier, text, 0.78, 1.1, 0.98, 0.99, 0.93, 0.64, 37
   classifier-require, tall, 0.12, 1.0, 0.82, 1.1, 0.44, 0.065, 8.9
   regressor, frame, 1.4, 0.81, 1.0, , 1.1, 0.017, 1.3
   regressor, tall, 2.4, 0.83, 0.97, , 0.88, 0.051, 12
   regressor, one-hot, 0.89, 0.88, 0.95, , 0.93, 0.023, 0.91

Large batches have 300,000 rows for the first three calls, and 50,000 for the others.

.. csv-table::
   :header: Call, Peer, Time, Memory, Seconds, MB

   sparse predict(return_std=True), BayesianRidge, 0.19, 0.065, 0.067, 9.7
   regressor predict_interval, Ridge and a fixed radius, 1.4, 2.6, 0.012, 19
   sparse-classifier predict_proba, LogisticRegression, 1.3, 1.2, 0.012, 12
   variational predict at 100 classes, LogisticRegression, 0.95, 1.0, 0.015, 80
   gibbs predict by vote at 100 classes, LogisticRegression, 46, 1.0, 0.71, 81
   vote predict, RandomForestClassifier, 1.0, 0.91, 0.11, 7.3

We take more than twice the time, or three times the memory, in these places:

* **Linear fits beside one logistic regression.** They tune the penalty, fit it on each
  of four splits if the data are small, and then fit a posterior. The Gibbs sampler also
  makes 100 rounds of moves, each of which reads the rows once for every weight that moves.
* **Their memory.** The peer works on ``X`` in place. We hold a standardised float64 copy of
  the training rows, the indices of four splits, and the posterior's own columns or particles.
* **The RBF kernel** tries three widths on each split, and the peer tries one.
* **The Gibbs vote's** ``predict`` scores 256 models, and the peer one. The default predicts
  with their mean.
* **The threshold** has fixed costs of a few milliseconds. It holds a sorted float64 copy
  of ``X`` and up to 65,536 rules, where the tree keeps one. Its vote looks up a row in every
  column that has weight.
* **The sparse models** hold a standardised design or its Gram matrix, and their chains'
  draws. The classifier's peer allocates in C, where it is not counted.
* **The vote** holds kernel features, which are most of its memory on medium data, and copies of ``X``
  for its trees and other families.
* **The network** holds a standardised copy of ``X``, and a deviation beside each weight.
* **The wrapped regressor** spends a few milliseconds on each fold's Dirichlet bound and
  on checks of the model. That shows beside a model as quick as ``Ridge``.

Linear predictions are one product and scikit-learn's input checks on both sides, and nearly
tie. On float32 we still compute in float64, which takes twice as long.

**A second core.** ``python -m benchmarks.speed --threads --seed 3`` gives elapsed seconds
for long fits, with ``n_jobs`` and BLAS's threads both at 1, then both at 2. The script
lists the sizes. Pilot runs and the network's updates use one core, and short fits gain less.

.. csv-table::
   :header: Estimator, One core, Two cores, Speed-up

   threshold, 3.37, 1.86, 1.81
   network, 15, 11.1, 1.35
   classifier, 5.52, 2.97, 1.86

**The audit**, with the checks for copies and row numbers, adds 2 ms to a fit of 200
discrete rows inside a search over a pipeline with a
``ColumnTransformer`` (``python -m benchmarks.audit``).
