Wrapped models
--------------

``python -m benchmarks.wrappers --data FOLDER`` wraps a standardised logistic regression in
``CertifiedClassifier``. Each line is a mean over 80/20 splits, from 40 for the small sets down
to 5 for the largest. Bounds and test errors are in percent. Both bounds are **held-out bounds**,
by the exact binomial tail. Slack is the bound minus the test error, and the ratio is ours over
the hold-out's.

.. csv-table::
   :header: Data, Bound, Test error, Hold-out, Its test error, Slack ratio

   haberman, 34.8, 25, 38.2, 25.1, 0.75
   ionosphere, 19.8, 11.4, 22.1, 11.4, 0.79
   tictactoe, 4.04, 1.59, 4.57, 1.59, 0.82
   german, 29.6, 25.1, 31.5, 25.2, 0.72
   banknote, 3.57, 1.93, 4.15, 1.94, 0.74
   spambase, 9.3, 7.19, 9.55, 7.35, 0.96
   mushroom, 0.354, 0.00615, 0.254, 0.0135, 1.45
   pendigits, 5.61, 5.08, 5.9, 5.09, 0.66
   phishing, 6.7, 6.06, 7.1, 6.09, 0.64
   letter, 25.7, 22.5, 24.1, 22.4, 1.85
   adult, 15.3, 15, 15.5, 15, 0.66
   shuttle, 3.62, 3.31, 3.71, 3.33, 0.81
   median, , , , , 0.77

With many errors in each fold, the normal approximation puts the ratio for five folds at
0.71; lower figures are the luck of few splits. We lose where no fold has an error (mushroom),
and on letter, whose :ref:`copied rows <cost-of-copies>` only our bound discounts. The wrapper
fits five models to the hold-out's one.
