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

   haberman, 35.1, 43.1, 27.3, 0.81, 0.90, 0.90, 0.42, 0.19, 0.89, 1.10, 1.01, 1.00
   ionosphere, 13.9, 15.4, 7.61, 0.90, 0.95, 0.98, 0.40, 0.19, 1.06, 1.16, 0.80, 0.79
   tictactoe, 2.96, 5.33, 1.35, 0.56, 0.74, 0.14, 0.83, 0.28, 0.81, 1.46, 0.76, 0.71
   german, 30.6, 30.5, 24.2, 1.00, 0.99, 0.99, 0.80, 0.27, 1.02, 1.07, 0.92, 1.00
   banknote, 1.71, 2.58, 0.182, 0.66, 0.17, 0.00, 0.54, 0.08, 0.87, 1.36, 0.81, 0.55
   spambase, 5.87, 6.78, 5.43, 0.87, 1.02, 0.89, 0.90, 0.69, 1.08, 1.10, 1.06, 0.95
   pendigits, 0.86, 1.1, 0.409, 0.78, 0.72, 0.17, 0.72, 0.46, 0.84, 1.18, 1.02, 0.92
   phishing, 3.69, 3.94, 2.58, 0.94, 0.97, 0.65, 2.01, 0.94, 1.02, 1.04, 1.16, 0.91
   geometric mean, 5.87, 7.32, 3.03, 0.80, 0.72, 0.29, 0.73, 0.30, 0.94, 1.17, 0.93, 0.84

Where a model makes only a few errors, its ratios move by tenths with the seed. Banknote,
where the kernel makes none, pulls the means down. Where we lose:

* The voters learn from three quarters of the rows. Where a forest is already the right model,
  that can cost a few more errors.
* A search over ``lam`` pays for its five values, which hurts most where errors are few.
* The first-order weights fall on very few trees, so that vote errs far more than a forest.
