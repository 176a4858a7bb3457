Speed and memory
----------------

``python -m benchmarks.speed --seed 3`` times each estimator beside its nearest peer, on
simulated data and one thread, certificate included. The peers are, in the table's order,
``LassoCV``, ``RandomForestClassifier``, ``LogisticRegressionCV`` twice, ``MLPClassifier``
and a tree of depth 1. The wrappers hold ``LogisticRegression`` and ``Ridge``, and their peer
cross-validates the same model on five folds and refits it.

Cells are ours over the peer's, so lower is better; the last two are ours alone. "frame" is
a DataFrame of 3000 x 30, and "sparse" a matrix of 3000 x 1000 that is 1% full. A search
tries three values on three folds. Memory is the peak that Python and NumPy allocate in
``fit``, which misses what scikit-learn's trees allocate in C.

.. csv-table::
   :header: Estimator, Data, Fit, Predict, Proba, One row, Search, Memory, Fit seconds, Fit MB

   sparse, 100x10, 0.29, 0.96, , 0.94, 0.35, 1.9, 0.0082, 0.40
   sparse, 3000x30, 0.33, 0.99, , 0.98, 0.34, 0.62, 0.010, 1.1
   sparse, 30000x30, 0.23, 1.0, , 0.95, , 0.49, 0.018, 8.4
   sparse, frame, 0.34, 1.1, , 0.98, , 0.74, 0.011, 1.9
   sparse, 200x1000, 0.062, 0.96, , 0.95, , 1.3, 0.036, 3.9
   sparse, 200x10000, 0.19, 0.95, , 0.96, , 1.1, 0.51, 33
   sparse, sparse, 0.052, 0.95, , 0.95, , 3.6, 0.038, 11
   vote, 100x10, 0.46, 0.092, 0.091, 0.066, 0.58, 4.0, 0.027, 0.73
   vote, 3000x30, 0.40, 0.37, 0.46, 0.066, 0.52, 12, 0.28, 9.3
   vote, 30000x30, 0.17, 0.70, 0.71, 0.071, , 6.7, 1.5, 41
   vote, frame, 0.43, 0.39, 0.39, 0.15, , 12, 0.27, 9.3
   vote, 200x1000, 0.78, 0.14, 0.15, 0.069, , 5.2, 0.12, 5.2
   vote, 200x10000, 2.0, 0.26, 0.26, 0.068, , 3.3, 0.76, 27
   vote, sparse, 2.3, 0.76, 0.77, 0.081, , 8.1, 1.5, 6.4
   variational, 100x10, 0.17, 0.67, 0.89, 0.67, 0.21, 0.91, 0.0070, 0.093
   variational, 3000x30, 0.24, 0.78, 0.91, 0.68, 0.28, 2.9, 0.013, 3.0
   variational, 30000x30, 0.30, 0.93, 0.92, 0.66, , 1.2, 0.056, 11
   variational, frame, 0.24, 0.98, 1.0, 0.92, , 2.1, 0.013, 3.8
   variational, 200x1000, 0.17, 0.78, 0.93, 0.66, , 2.5, 0.013, 6.5
   variational, 200x10000, 0.33, 0.91, 0.94, 0.67, , 1.8, 0.10, 46
   variational, sparse, 0.17, 1.0, 1.1, 1.0, , 1.5, 0.028, 2.6
   gibbs, 100x10, 0.27, 0.68, 0.91, 0.68, 0.44, 2.9, 0.011, 0.30
   gibbs, 3000x30, 0.62, 0.76, 0.92, 0.67, 0.71, 2.9, 0.033, 3.0
   gibbs, 30000x30, 0.51, 0.90, 0.93, 0.67, , 1.2, 0.099, 12
   gibbs, frame, 0.63, 1.0, 1.1, 0.92, , 2.1, 0.034, 3.8
   gibbs, 200x1000, 0.78, 0.83, 0.94, 0.65, , 3.4, 0.062, 8.9
   gibbs, 200x10000, 0.99, 0.94, 0.96, 0.69, , 3.5, 0.31, 88
   gibbs, sparse, 0.87, 1.0, 1.1, 1.1, , 5.2, 0.14, 8.7
   network, 100x10, 0.20, 0.75, 0.93, 0.71, 0.24, 0.72, 0.0080, 0.24
   network, 3000x30, 0.085, 0.95, 1.0, 0.72, 0.12, 4.0, 0.072, 2.8
   network, 30000x30, 0.079, 0.75, 0.81, 0.73, , 10, 0.69, 18
   network, frame, 0.085, 0.99, 1.0, 0.90, , 5.0, 0.072, 3.5
   network, 200x1000, 0.66, 0.97, 0.99, 0.78, , 0.79, 0.078, 5.9
   network, 200x10000, 1.1, 0.99, 0.99, 0.78, , 0.74, 0.69, 54
   network, sparse, 0.93, 1.1, 1.1, 0.96, , 3.0, 0.99, 18
   threshold, 100x10, 1.9, 0.87, 0.93, 0.90, 1.4, 155, 0.00080, 3.9
   threshold, 3000x30, 0.32, 0.71, 1.0, 0.89, 0.59, 11, 0.0024, 6.0
   threshold, 30000x30, 0.18, 0.35, 0.98, 0.86, , 2.6, 0.015, 14
   threshold, frame, 0.36, 1.0, 1.1, 1.0, , 12, 0.0028, 6.7
   threshold, 200x1000, 0.38, 0.69, 0.72, 0.83, , 8.3, 0.0046, 7.0
   threshold, 200x10000, 0.34, 0.50, 0.50, 0.85, , 2.7, 0.039, 22
   threshold, sparse, 0.88, 0.89, 1.1, 1.0, , 7.3, 0.0024, 5.7
   classifier, 100x10, 0.80, 0.82, 0.84, 0.83, 0.80, 0.96, 0.0088, 0.078
   classifier, 3000x30, 0.79, 0.87, 0.90, 0.81, 0.81, 0.92, 0.013, 0.93
   classifier, 30000x30, 0.95, 0.98, 0.96, 0.81, , 0.91, 0.060, 8.7
   classifier, frame, 0.88, 0.96, 0.95, 0.96, , 0.95, 0.019, 1.5
   classifier, 200x1000, 0.84, 0.90, 0.92, 0.84, , 0.86, 0.022, 1.7
   classifier, 200x10000, 0.80, 0.94, 1.0, 0.81, , 0.85, 0.070, 16
   classifier, sparse, 0.87, 0.91, 0.93, 0.87, , 0.99, 0.040, 1.1
   regressor, 100x10, 1.5, 0.83, , 0.82, 1.4, 1.2, 0.0083, 0.072
   regressor, 3000x30, 1.5, 0.85, , 0.79, 1.6, 0.90, 0.011, 1.4
   regressor, 30000x30, 2.3, 0.99, , 0.85, , 0.90, 0.058, 13
   regressor, frame, 1.7, 0.98, , 1.0, , 0.91, 0.020, 1.4
   regressor, 200x1000, 1.5, 0.88, , 0.79, , 0.91, 0.016, 2.9
   regressor, 200x10000, 1.2, 0.94, , 0.80, , 0.90, 0.088, 26
   regressor, sparse, 1.7, 0.89, , 0.85, , 0.94, 0.037, 1.1

We lose in these places:

* The vote takes twice the forest's time on very wide or sparse data.
* The threshold has fixed costs of a millisecond and 4 MB, which show at 100 rows.
* The wrapped regressor fits twice for each fold, to set its cap and comparator.
* The network only ties its peer on wide data.
* Most of our fits allocate more than their peers.

Linear predictions are one product and scikit-learn's input checks on both sides, and tie.

**A second core.** ``python -m benchmarks.speed --threads --seed 3`` gives elapsed seconds
for long fits, with ``n_jobs`` and BLAS's threads both at 1, then both at 2. The script
lists the sizes. Pilot runs and the network's updates use one core, and short fits gain less.

.. csv-table::
   :header: Estimator, One core, Two cores, Speed-up

   threshold, 3.37, 1.86, 1.81
   sparse, 18.5, 10.5, 1.75
   vote, 8.34, 4.32, 1.93
   variational, 9.23, 5.72, 1.61
   gibbs, 10.2, 7.3, 1.4
   network, 15, 11.1, 1.35
   classifier, 5.52, 2.97, 1.86
   regressor, 7.41, 3.89, 1.9

**The audit**, with the checks for copies and row numbers, adds 2 ms to a fit of 200
discrete rows inside a search over a pipeline with a
``ColumnTransformer`` (``python -m benchmarks.audit``).
