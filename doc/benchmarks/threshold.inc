Thresholds
----------

``python -m benchmarks.threshold --data FOLDER --seed 2``. Times are for a fit, the least of
two or three, with our certificates included. The peer is ``DecisionTreeClassifier(max_depth=1)``.

.. csv-table::
   :header: Labels, Shape, Ours, Tree, Speed-up, Peak MB, Pickle kB

   ``make_classification``, "1,000,000 x 10", 0.73, 2.24, 3.05, 176, "1,140"
   One feature and noise, "1,000,000 x 10", 0.70, 2.26, 3.2, 156, 957
   The sum of all features and noise, "1,000,000 x 10", 0.745, 2.25, 3.0, 161, "1,440"
   Pure noise, "1,000,000 x 10", 0.79, 2.24, 2.8, 144, "1,410"
   One feature in tenths, "1,000,000 x 10", 0.33, 0.63, 1.9, 156, 504
   10 classes, "100,000 x 10", 0.084, 0.165, 1.95, 18, 671
   100 classes, "100,000 x 10", 0.38, 0.25, 0.67, 21, "1,280"
   One feature, 100 x 10, 0.0020, 0.0006, 0.29, 0.4, 40
   One feature, "200 x 20,000", 0.11, 0.32, 2.9, 38, 6
   "Sparse, 0.1% filled", "20,000 x 20,000", 0.025, 0.033, 1.3, 23, 415

We lose with very many classes, and on tiny samples, where fixed costs are two milliseconds.
On tall dense data, memory peaks at 1.8 to 2.6 times the size of ``X``. The first fit takes 5.4 s
on a new install, which compiles the kernels, and 0.33 s in a later process. Importing the
estimator after scikit-learn takes another 0.7 s.

The next table gives means over 5 splits, with 80% of the rows for training, at
``delta=0.05``. Every training row counts in our bounds: ``certificate_`` is a union bound over
all rules, and ``gibbs_certificate_`` a PAC-Bayes bound. The hold-out is the tree's.

=========== ================ ========== ====================== ======== ==============
Data        ``certificate_`` Test error ``gibbs_certificate_`` Hold-out Its test error
=========== ================ ========== ====================== ======== ==============
haberman    0.363            0.252      0.380                  0.353    0.277
ionosphere  0.291            0.163      0.301                  0.300    0.183
tictactoe   0.379            0.317      0.378                  0.353    0.317
german      0.371            0.301      0.365                  0.377    0.305
banknote    0.201            0.153      0.207                  0.213    0.148
spambase    0.251            0.210      0.254                  0.232    0.211
mushroom    0.137            0.110      0.136                  0.125    0.110
pendigits   0.816            0.801      0.815                  0.819    0.805
phishing    0.129            0.115      0.128                  0.124    0.115
letter      0.935            0.929      0.935                  0.939    0.930
adult       0.208            0.198      0.209                  0.252    0.241
shuttle     0.141            0.130      0.141                  0.137    0.130
=========== ================ ========== ====================== ======== ==============

The hold-out's bound is lower on six of the twelve sets. Three of those have only binary
features, where we still pay for a threshold at every row. On adult, the tree's split
minimises impurity and not errors, so it is the worse rule.
