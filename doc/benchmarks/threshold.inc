Thresholds
----------

``python -m benchmarks.threshold --data FOLDER --seed 2``. Times are for a fit, the least of
two or three, with our certificates included. The peer is ``DecisionTreeClassifier(max_depth=1)``.

.. csv-table::
   :header: Labels, Shape, Ours, Tree, Speed-up, Peak MB, Pickle kB

   ``make_classification``, "1,000,000 x 10", 0.35, 1.35, 3.9, 173, "1,160"
   One feature and noise, "1,000,000 x 10", 0.34, 1.34, 4.0, 166, 974
   The sum of all features and noise, "1,000,000 x 10", 0.26, 1.42, 5.4, 169, "1,460"
   Pure noise, "1,000,000 x 10", 0.26, 1.37, 5.3, 160, "1,430"
   One feature in tenths, "1,000,000 x 10", 0.11, 0.41, 3.6, 166, 521
   10 classes, "100,000 x 10", 0.049, 0.11, 2.3, 18, 688
   100 classes, "100,000 x 10", 0.26, 0.18, 0.69, 21, "1,300"
   One feature, 100 x 10, 0.0015, 0.0004, 0.29, 0.4, 40
   One feature, "200 x 20,000", 0.083, 0.24, 2.9, 38, 6
   "Sparse, 0.1% filled", "20,000 x 20,000", 0.021, 0.026, 1.2, 23, 432

We lose with very many classes, and on tiny samples, where fixed costs are two milliseconds.
On tall dense data, memory peaks at 2.0 to 2.6 times the size of ``X``. The first fit takes 3.5 s
on a new install, which compiles the kernels, and 0.22 s in a later process. Importing the
estimator after scikit-learn takes another 0.5 s.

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
