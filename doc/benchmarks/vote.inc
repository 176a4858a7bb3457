Majority votes
--------------

``python -m benchmarks.vote --data FOLDER --seed 1000`` gives means over 80/20 splits: 10 for the
first five sets, and 2 for the others. The last three columns use half of them. Every
count of test errors is raised by a half. After the first column, all are ratios:

* Bound: to the hold-out of ``RandomForestClassifier``. Ours is a **held-out bound** too.
* Error, log loss, fit and predict: to that forest's on all training rows.
* Sentinels: the same for the error, after 5% of the cells are set to -9999.
* First order and tandem: those PAC-Bayes bounds, to the ones of MajorityVoteBounds (Masegosa,
  Lorenzen, Igel, Seldin and Wu), which were measured on one split.

.. csv-table::
   :header: Data, Bound %, Bound, Error, Log loss, Fit, Predict, Sentinels, First order, Tandem

   haberman, 35.5, 0.82, 0.90, 0.89, 0.28, 0.10, 0.86, 1.0, 1.0
   ionosphere, 14.6, 0.94, 0.96, 0.97, 0.51, 0.16, 1.0, 0.80, 0.79
   tictactoe, 3.26, 0.61, 0.80, 0.17, 0.69, 0.24, 0.80, 0.76, 0.71
   german, 30.6, 1.0, 0.99, 0.99, 0.45, 0.18, 1.0, 0.92, 1.0
   banknote, 1.63, 0.63, 0.17, 0.0035, 0.46, 0.090, 0.94, 0.81, 0.55
   spambase, 6.31, 0.93, 1.1, 0.94, 0.66, 0.62, 1.0, 1.1, 0.95
   mushroom, 0.269, 1.2, 1.0, 0.19, 2.8, 2.3, 1.0, 0.64, 0.55
   pendigits, 0.677, 0.61, 0.56, 0.17, 0.70, 0.65, 0.76, 1.0, 0.92
   phishing, 3.67, 0.93, 1.0, 0.66, 2.6, 1.4, 1.1, 1.2, 0.91
   letter, 4.76, 1.0, 1.0, 0.44, 1.4, 0.62, 1.0, 1.0, 1.1
   adult, 12.7, 0.83, 0.86, 0.73, 0.94, 0.22, 0.93, 0.99, 0.94
   shuttle, 0.0378, 0.64, 0.57, 0.39, 1.5, 1.9, 0.62, 0.92, 0.68
   geometric mean, 3.11, 0.83, 0.76, 0.32, 0.85, 0.41, 0.91, 0.92, 0.82

Where errors are few, ratios move by tenths with the seed, and banknote pulls the means down. The
voters learn from three quarters of the rows, which costs errors where a forest is already the
right model. The first-order weights fall on very few trees, so that vote errs far more than a
forest.

**Large tables**, with ``--part large --rows N``, are simulated. Cells are ratios to
``HistGradientBoostingClassifier``, but for the pickle.

.. csv-table::
   :header: Table, Rows, Error, Fit, Memory, Pickle in MB

   clusters, "100,000", 0.57, 1.2, 1.5, 0.3
   clusters, "300,000", 0.37, 0.98, 0.95, 0.3
   clusters, "1,000,000", 0.31, 1.0, 1.2, 0.6
   steps, "100,000", 0.83, 0.74, 1.5, 0.3
   steps, "300,000", 0.78, 1.0, 1.1, 0.4
   steps, "1,000,000", 0.70, 0.55, 1.3, 0.8

We are slower where that booster stops within a few rounds, as with a very rare class. Just under
60,000 rows every family still trains in full. That takes four to nine times the booster's time on
numbers, and the quicker way would cost up to 6% more error.
