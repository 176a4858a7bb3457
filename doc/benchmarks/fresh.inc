.. _fresh-benchmarks:

The default models on fresh tables
----------------------------------

``python -m benchmarks.fresh`` loads its own tables, none of which shaped a default, and passes
the frames as they come. Cells are ours over the peer's, all at their defaults, as means of two
75/25 splits of 400 to 6,300 rows. On so few test rows, one set's ratio is good to about a tenth.

For :class:`~skpacbayes.PACBayesMajorityVote`, the bound is over the hold-out of
``HistGradientBoostingClassifier``.

.. csv-table::
   :header: Data, Bound, HistGradientBoosting's error, Its time, LightGBM's error, Its time, CatBoost's error, Its time

   HMDA, 0.98, 0.98, 1.18, 1.01, 3.51, 0.98, 0.18
   SwissLabor, 0.91, 0.91, 0.86, 0.92, 2.93, 1.01, 0.18
   OJ, 0.94, 0.88, 0.77, 0.84, 2.45, 0.90, 0.16
   Arrests, 0.92, 0.92, 2.08, 0.91, 5.94, 0.93, 0.45
   BEPS, 0.89, 0.98, 0.31, 0.96, 1.40, 0.99, 0.21
   attrition, 1.09, 0.98, 0.84, 0.93, 2.28, 1.08, 0.03
   cells, 0.98, 1.05, 0.51, 1.07, 0.65, 1.01, 0.02
   credit_data, 0.99, 0.93, 1.93, 0.91, 4.33, 1.02, 0.08
   hpc_data, 0.98, 1.07, 0.60, 1.06, 1.41, 0.98, 0.03
   mlc_churn, 0.90, 1.05, 1.84, 0.99, 3.70, 1.07, 0.09
   geometric mean, 0.96, 0.97, 0.93, 0.96, 2.43, 0.99, 0.10

For :class:`~skpacbayes.ExponentialWeightsRegressor`, errors are mean squares. The bound is over
that of ``CertifiedRegressor`` around the booster, with both capped at three times its RMSE.

.. csv-table::
   :header: Data, Bound, HistGradientBoosting's error, Its time, LightGBM's error, Its time, CatBoost's error, Its time

   CollegeDistance, 0.96, 0.97, 2.48, 0.97, 7.69, 0.97, 0.28
   HousePrices, 0.91, 0.88, 1.14, 0.88, 4.36, 0.94, 0.26
   Computers, 0.91, 0.96, 3.68, 0.96, 10.80, 1.15, 0.97
   Carseats, 0.73, 0.62, 1.71, 0.59, 5.93, 0.71, 0.13
   College, 0.88, 0.84, 1.08, 0.82, 2.72, 1.00, 0.06
   Wage, 0.93, 0.93, 1.86, 0.93, 6.10, 0.98, 0.17
   SLID, 0.93, 0.92, 2.18, 0.92, 6.77, 0.93, 0.24
   Sacramento, 0.87, 0.94, 1.63, 0.94, 5.03, 1.08, 0.12
   geometric mean, 0.89, 0.87, 1.83, 0.87, 5.76, 0.96, 0.20

We lose on time, to LightGBM throughout and to scikit-learn's booster in regression. Over half of
the vote's time goes to its forest, and a quarter to its kernel.
