Thresholds
----------

``python -m benchmarks.threshold --data FOLDER --seed 2``, beside
``DecisionTreeClassifier(max_depth=1)``. On a million rows of 10 columns we fit 3.3 to 3.9 times as
fast, in 2.0 to 2.2 times the memory of ``X``, and on 200 x 20,000 twice as fast. We take 1.4 times
as long with 100 classes, 1.3 on sparse data, and three times on tiny samples.

On the twelve classification sets, over five 80/20 splits, ``certificate_`` is 0.83 to 1.10 of the tree's
hold-out, and ``gibbs_certificate_`` within 0.02 of ``certificate_``. Both count every training row. The hold-out is
lower on six sets. Three of those have only binary features, where we still pay for a threshold at
every row.
