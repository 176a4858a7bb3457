Thresholds
----------

``python -m benchmarks.threshold --data FOLDER --seed 2``. Times are for a fit, the least of
two or three, with our certificates included. The peer is ``DecisionTreeClassifier(max_depth=1)``.

=================================== ============== ====== ====== ======== ======= =========
Labels                              Shape          Ours   Tree   Speed-up Peak MB Pickle kB
=================================== ============== ====== ====== ======== ======= =========
``make_classification``             1,000,000 x 10 0.22   1.45   6.6      172     639
One feature and noise               1,000,000 x 10 0.20   1.34   6.7      152     457
The sum of all features, and noise  1,000,000 x 10 0.23   1.33   5.8      173     938
Pure noise                          1,000,000 x 10 0.31   1.44   4.6      156     911
One feature, rounded to tenths      1,000,000 x 10 0.080  0.37   4.6      152     4
10 classes                          100,000 x 10   0.039  0.10   2.6      19      619
100 classes                         100,000 x 10   0.24   0.16   0.7      22      1,210
One feature, few rows               100 x 10       0.0011 0.0004 0.4      4       39
One feature, wide                   200 x 20,000   0.070  0.22   3.2      38      5
Sparse, 0.1% filled                 20,000 squared 0.016  0.022  1.3      23      404
=================================== ============== ====== ====== ======== ======= =========

We lose with very many classes, and on tiny samples, where fixed costs are a millisecond.
On tall dense data, memory peaks at 1.9 to 2.8 times the size of ``X``. The first fit
takes 3.2 s on a new install, which compiles the kernels, and 0.11 s in a later process.
Importing the estimator after scikit-learn takes another 0.3 s.

The next table gives means over 5 splits, with 80% of the rows for training, at
``delta=0.05``. The hold-out trains the tree on 80% of those, and takes an exact binomial
bound on the rest.

=========== ================ ========== ====================== ======== ==============
Data        ``certificate_`` Test error ``gibbs_certificate_`` Hold-out Its test error
=========== ================ ========== ====================== ======== ==============
haberman    0.363            0.252      0.380                  0.353    0.277
ionosphere  0.290            0.163      0.301                  0.300    0.183
tictactoe   0.379            0.317      0.378                  0.353    0.317
german      0.371            0.301      0.365                  0.377    0.305
banknote    0.201            0.153      0.207                  0.213    0.148
spambase    0.242            0.210      0.244                  0.232    0.211
mushroom    0.137            0.110      0.136                  0.125    0.110
pendigits   0.816            0.801      0.815                  0.819    0.805
phishing    0.129            0.115      0.128                  0.124    0.115
letter      0.934            0.929      0.934                  0.939    0.930
adult       0.208            0.198      0.209                  0.252    0.241
shuttle     0.141            0.130      0.141                  0.137    0.130
=========== ================ ========== ====================== ======== ==============

The hold-out's bound is lower on six of the twelve sets. Three of those have only binary
features, where we still pay for a threshold at every row. On adult, the tree's split
minimises impurity and not errors, so it is the worse rule.
