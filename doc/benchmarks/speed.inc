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

   threshold, small, 2.8, 15, 0.91, 0.98, 0.92, 0.0018, 0.36
   threshold, tall, 0.37, 2.5, 0.30, 0.79, 0.93, 0.043, 14
   threshold, wide, 0.40, 3.3, 0.58, 0.64, 0.90, 0.030, 13
   threshold, one-hot, 3.3, 8.7, 0.96, 1.2, 1.1, 0.0045, 5.3
   threshold-vote, tall, 0.39, 2.5, 3.3, 5.4, 1.1, 0.047, 14
   sparse, small, 0.39, 1.9, 1.0, , 0.99, 0.017, 0.34
   sparse, tall, 0.42, 0.50, 1.0, , 1.0, 0.044, 8.7
   sparse, wide, 0.089, 1.0, 0.99, , 0.98, 0.20, 15
   sparse, one-hot, 0.060, 3.9, 1.0, , 1.0, 0.16, 11
   sparse-classifier, small, 0.44, 6.2, 0.71, 0.83, 0.69, 0.021, 0.47
   sparse-classifier, medium, 0.98, 5.9, 0.77, 1.1, 0.70, 0.21, 6.2
   sparse-classifier, wide, 0.14, 1.3, 0.92, 0.97, 0.71, 0.39, 14
   vote, small, 0.34, 2.9, 0.14, 0.14, 0.10, 0.031, 0.78
   vote, medium, 0.31, 5.3, 0.34, 0.35, 0.049, 0.28, 30
   vote, wide, 0.65, 5.4, 2.0, 1.9, 0.11, 0.28, 23
   vote, one-hot, 1.1, 1.2, 0.60, 0.57, 0.12, 0.89, 18
   vote, text, 1.2, 1.5, 0.67, 0.67, 0.12, 1.3, 28
   vote, 100-classes, 0.30, 0.30, 0.17, 0.16, 0.038, 0.42, 40
   vote-forest, medium, 0.57, 1.7, 0.47, 0.48, 0.078, 0.51, 9.8
   vote-tandem, medium, 0.13, 0.97, 0.42, 0.43, 0.078, 0.12, 5.5
   variational, medium, 6.5, 22, 0.83, 0.93, 0.77, 0.022, 3.0
   variational, one-hot, 2.8, 18, 1.1, 1.2, 1.1, 0.029, 7.7
   variational, text, 0.82, 0.51, 1.2, 1.8, 1.6, 0.21, 17
   variational, float32, 1.2, 7.8, 2.0, 1.6, 0.85, 0.42, 133
   variational, 50-classes, 2.5, 2.1, 0.86, 1.0, 0.76, 0.022, 1.2
   variational, 1000-classes, 1.2, 0.47, 1.3, 1.5, 0.77, 1.9, 33
   gibbs, medium, 10, 22, 0.82, 0.90, 0.76, 0.034, 3.0
   gibbs, one-hot, 6.7, 18, 1.1, 1.2, 1.1, 0.072, 7.7
   gibbs, text, 2.0, 0.51, 1.1, 1.3, 1.6, 0.42, 17
   gibbs, float32, 3.2, 7.8, 1.8, 1.6, 0.83, 1.1, 133
   gibbs, 50-classes, 7.8, 6.4, 0.87, 1.0, 0.75, 0.068, 3.6
   gibbs, 1000-classes, 3.4, 1.0, 1.8, 1.4, 0.78, 5.2, 73
   variational-cv, small, 0.11, 0.71, 0.78, 0.97, 0.77, 0.0076, 0.064
   variational-cv, frame, 0.25, 2.1, 1.1, 1.1, 1.0, 0.021, 3.7
   variational-cv, tall, 0.36, 1.5, 0.91, 0.82, 0.76, 0.098, 14
   variational-cv, wide, 0.17, 1.9, 0.93, 1.0, 0.76, 0.053, 24
   gibbs-cv, small, 0.20, 2.1, 0.76, 0.94, 0.75, 0.014, 0.20
   gibbs-cv, frame, 0.42, 2.1, 1.1, 1.1, 1.0, 0.035, 3.7
   gibbs-cv, tall, 0.62, 1.4, 0.93, 0.82, 0.76, 0.21, 14
   gibbs-cv, wide, 0.21, 1.9, 0.91, 0.98, 0.77, 0.077, 24
   variational-pac, medium, 0.21, 2.9, 0.81, 0.90, 0.75, 0.018, 3.0
   gibbs-pac, medium, 0.94, 3.2, 0.82, 0.91, 0.74, 0.081, 3.4
   variational-rbf, medium, 3.1, 1.2, 0.24, 0.25, 0.20, 0.77, 16
   network, small, 0.26, 0.76, 0.82, 0.99, 0.80, 0.015, 0.24
   network, medium, 0.080, 3.9, 0.99, 1.1, 0.80, 0.095, 2.8
   network, one-hot, 0.79, 3.0, 1.1, 1.2, 1.1, 1.4, 18
   classifier, frame, 0.91, 0.94, 1.1, 1.0, 1.0, 0.035, 1.5
   classifier, tall, 0.93, 0.91, 0.95, 0.96, 0.90, 0.079, 8.7
   classifier, text, 0.74, 1.1, 0.98, 0.98, 0.93, 0.88, 37
   classifier-require, tall, 0.12, 1.0, 0.82, 1.0, 0.46, 0.091, 8.9
   regressor, frame, 1.4, 0.88, 1.0, , 1.0, 0.028, 1.4
   regressor, tall, 2.2, 0.91, 0.97, , 0.86, 0.072, 13
   regressor, one-hot, 1.0, 1.0, 0.93, , 0.94, 0.037, 1.0

Large batches have 300,000 rows for the first three calls, and 50,000 for the others.

.. csv-table::
   :header: Call, Peer, Time, Memory, Seconds, MB

   sparse predict(return_std=True), BayesianRidge, 0.16, 0.054, 0.049, 8.1
   regressor predict_interval, Ridge and a fixed radius, 1.3, 2.0, 0.014, 14
   sparse-classifier predict_proba, LogisticRegression, 1.3, 1.2, 0.014, 12
   variational predict at 100 classes, LogisticRegression, 1.1, 1.0, 0.022, 80
   gibbs predict by vote at 100 classes, LogisticRegression, 24, 1.0, 0.48, 81
   vote predict, RandomForestClassifier, 1.2, 0.91, 0.14, 7.3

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
* **The vote** holds kernel features (26 of the 30 MB on medium data), and copies of ``X``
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
