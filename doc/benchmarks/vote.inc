Majority votes
--------------

``python -m benchmarks.vote --data FOLDER --seed 1000``, with default settings. Each line
is a mean over 80/20 splits: 10 for the first five sets, and 2 for the others. The last four
columns use half of those splits. The default bound is a **held-out bound**; the first-order and
tandem ones are PAC-Bayes bounds.

The first three columns are in percent. The hold-out is ``RandomForestClassifier(100)``,
trained on 80% of the training rows and bounded on the rest by the exact binomial tail. Every
test error counts half an error more, so that a ratio to none has a meaning. The other
columns are ratios, where lower is better:

* Bound: to the hold-out's.
* Error, log loss, and CPU time to fit and to predict: to the forest's on all training rows.
* Sentinels: the same for the error, after 5% of the cells are set to -9999.
* Search: the bound after a search over ``lam`` = 10, 100, ..., 100,000 on one validation
  split, to the default's.
* First order and tandem: those out-of-bag bounds, to the ones of MajorityVoteBounds
  (Masegosa, Lorenzen, Igel, Seldin and Wu), which were measured once, on one split.

The script also runs on larger, sparse and wide tables, which are not listed here.

.. csv-table::
   :header: Data, Bound %, Hold-out %, Error %, Bound, Error, Log loss, Fit, Predict, Sentinels, Search, First order, Tandem

   haberman, 35.7, 43.1, 27.3, 0.828, 0.904, 0.896, 0.461, 0.139, 0.892, 1.11, 1.01, 1
   ionosphere, 13.9, 15.4, 7.61, 0.902, 0.947, 0.979, 0.428, 0.155, 1.03, 1.15, 0.796, 0.792
   tictactoe, 2.96, 5.33, 1.35, 0.557, 0.743, 0.142, 0.864, 0.233, 0.812, 1.46, 0.757, 0.707
   german, 31, 30.5, 24.1, 1.02, 0.986, 0.991, 0.824, 0.264, 1.03, 1.05, 0.915, 1
   banknote, 1.71, 2.58, 0.182, 0.661, 0.167, 0.00652, 0.605, 0.0833, 0.968, 1.36, 0.811, 0.549
   spambase, 5.87, 6.78, 5.43, 0.866, 1.02, 0.887, 0.903, 0.668, 1.08, 1.1, 1.06, 0.952
   pendigits, 0.892, 1.1, 0.432, 0.811, 0.76, 0.179, 0.7, 0.212, 0.893, 1.07, 1.02, 0.917
   phishing, 3.69, 3.94, 2.58, 0.938, 0.974, 0.65, 1.74, 0.826, 1.02, 1.04, 1.16, 0.906
   geometric mean, 5.92, 7.32, 3.05, 0.809, 0.728, 0.309, 0.744, 0.245, 0.962, 1.16, 0.931, 0.838

Where a model makes only a few errors, its ratios move by tenths with the seed. Banknote,
where the kernel makes none, pulls the means down. Where we lose:

* The voters learn from three quarters of the rows. Where a forest is already the right model,
  that can cost a few more errors.
* A search over ``lam`` pays for its five values, which hurts most where errors are few.
* The first-order weights fall on very few trees, so that vote errs far more than a forest.

**Large tables**, with ``--part large --rows N``. These are ratios to
``HistGradientBoostingClassifier`` on one simulated table each, but for the pickle. Memory is the
peak that Python and NumPy allocate.

.. csv-table::
   :header: Table, Rows, Error, Fit, Memory, Pickle in MB

   clusters, "100,000", 0.53, 1.2, 1.5, 0.2
   clusters, "300,000", 0.39, 1.5, 0.79, 0.3
   clusters, "1,000,000", 0.37, 1.4, 0.98, 0.6
   steps, "100,000", 0.74, 1.6, 1.9, 0.4
   steps, "300,000", 0.75, 1.3, 0.89, 0.4
   steps, "1,000,000", 0.68, 1.7, 1.1, 0.7

**Regression**, with ``--part regression``, over two 75/25 splits. The MSE and the time to fit are
ratios to ``HistGradientBoostingRegressor`` on all training rows. The bound is a ratio to that of
``CertifiedRegressor(cv=5)`` around it, with both capped at three times the booster's RMSE.

.. csv-table::
   :header: Data, MSE, Bound, Fit

   abalone, 0.893, 0.92, 2.25
   ames, 0.902, 0.846, 0.74
   aquatox, 1.04, 0.92, 1.1
   auto, 0.974, 0.815, 1.27
   births, 0.884, 0.806, 1.03
   check_times, 0.955, 0.878, 2.09
   concrete, 1.07, 0.827, 1.65
   cookie, 0.251, 0.695, 0.84
   crime, 0.983, 0.875, 1.35
   eyedata, 0.8, 0.903, 1.55
   gasoline, 0.312, 0.561, 1.44
   glucose, 0.621, 0.729, 1.32
   hitters, 1.01, 0.857, 1.36
   meats, 0.182, 0.585, 1.97
   n3finemapping, 0.978, 0.829, 0.262
   permeability, 0.922, 0.89, 0.328
   riboflavin, 0.839, 0.821, 0.344
   saratoga, 0.926, 0.896, 1.33
   solubility, 0.996, 0.869, 0.798
   wheat, 1.07, 1.02, 0.324
   wine_white, 0.978, 0.997, 2.74
   geometric mean, 0.767, 0.827, 1.03

Four tables of spectra (cookie, gasoline, glucose and meats), which suit no tree, pull the mean
down. Without them the MSE is 0.95 of the booster's, and the bound 0.88.
