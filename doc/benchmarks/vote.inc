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

Below the mean, "sparse" is 2,500 simulated texts of 20,000 columns, "wide" is 500 simulated
rows of 5,000, and "mnist" is 6,000 images.

.. csv-table::
   :header: Data, Bound %, Hold-out %, Error %, Bound, Error, Log loss, Fit, Predict, Sentinels, Search, First order, Tandem

   haberman, 34.5, 43.1, 26.8, 0.80, 0.89, 0.87, 0.52, 0.21, 0.87, 1.15, 1.01, 1.00
   ionosphere, 15, 15.4, 7.75, 0.97, 0.96, 1.00, 0.46, 0.20, 0.88, 1.15, 0.83, 0.78
   tictactoe, 3.16, 5.33, 1.35, 0.59, 0.74, 0.15, 0.90, 0.24, 0.85, 1.45, 0.75, 0.71
   german, 31.5, 30.5, 24.6, 1.03, 1.00, 0.99, 0.94, 0.32, 1.05, 1.07, 0.93, 1.00
   banknote, 1.39, 2.58, 0.182, 0.54, 0.17, 0.01, 0.50, 0.09, 0.81, 1.55, 0.88, 0.55
   spambase, 6.12, 6.78, 5.43, 0.90, 1.02, 0.91, 1.30, 0.80, 1.00, 1.03, 1.01, 0.95
   mushroom, 0.206, 0.23, 0.0308, 0.90, 1.00, 0.11, 1.09, 0.96, 1.00, 1.48, 0.64, 0.55
   pendigits, 0.899, 1.1, 0.591, 0.82, 1.04, 0.20, 1.04, 0.51, 0.84, 1.59, 1.02, 0.90
   phishing, 3.5, 3.94, 2.87, 0.89, 1.09, 0.65, 2.08, 0.96, 0.95, 1.11, 1.16, 0.90
   letter, 5.2, 4.55, 4, 1.14, 1.04, 0.43, 1.16, 0.81, 0.93, 0.99, 1.04, 1.09
   adult, 12.9, 15.2, 12.9, 0.85, 0.87, 0.73, 1.81, 0.15, 0.94, 1.01, 0.99, 0.95
   shuttle, 0.0585, 0.0595, 0.0216, 0.98, 0.71, 0.50, 0.87, 1.55, 0.84, 1.07, 0.91, 0.67
   geometric mean, 3.19, 3.75, 1.65, 0.85, 0.81, 0.35, 0.95, 0.41, 0.91, 1.20, 0.92, 0.82
   sparse, , , , , 0.80, 0.62, 1.55, 0.52, , , ,
   wide, , , , , 0.57, 0.64, 1.02, 1.03, , , ,
   mnist, , , , , 0.96, 0.47, 2.11, 1.63, , , ,

Where a model makes only a few errors, its ratios move by tenths with the seed. Banknote,
where the kernel makes none, pulls the means down: without it the error's is 0.93, and the
bound's 0.89. Where we lose:

* The voters learn from three quarters of the rows. Where a forest is already the right model,
  as on phishing and letter, that costs up to a tenth more errors, and can cost the bound.
* A search over ``lam`` pays for its five values, which hurts most where errors are few.
* A fit that trains a second fold takes twice as long, and up to twice the forest's time.
  ``predict`` is slower than the forest's on shuttle and on wide dense tables.
* The out-of-bag bounds lose on phishing and letter. The first-order weights fall on very few
  trees, so that vote errs far more than a forest.
