Wrapped models
--------------

``python -m benchmarks.wrappers --data FOLDER`` wraps a standardised logistic regression
and ``HistGradientBoostingClassifier`` in ``CertifiedClassifier``. Each line is a mean over
80/20 splits, from 40 for the small sets down to 5 for the largest. Bounds are in percent.
The hold-out trains on 80% of the training rows, and uses the exact binomial tail on the
rest. Slack is the bound minus the test error, and the ratio is ours over the hold-out's.

========== ======== ======== =========== ======== ======== ===========
Data       Logistic Hold-out Slack ratio Boosting Hold-out Slack ratio
========== ======== ======== =========== ======== ======== ===========
haberman   34.8     38.2     0.75        38.4     41.2     0.83
ionosphere 19.7     22.1     0.77        15.3     17       0.79
tictactoe  4.04     4.57     0.82        4.12     4.48     0.94
german     29.6     31.5     0.72        29.9     31.5     0.82
banknote   3.56     4.15     0.74        2.19     2.46     0.96
spambase   8.79     9.55     0.73        5.77     6.23     0.71
mushroom   0.354    0.254    1.45        0.354    0.23     1.54
pendigits  5.61     5.9      0.66        1.37     1.52     0.68
phishing   6.7      7.1      0.64        4.04     4.3      0.70
letter     23.5     24.1     0.58        5.14     5.34     0.78
adult      15.3     15.5     0.63        13       13.3     0.40
shuttle    3.61     3.71     0.81        0.0628   0.0758   0.73
median                       0.73                          0.78
========== ======== ======== =========== ======== ======== ===========

With many errors in each fold, the normal approximation puts the ratio for five folds at
0.71; lower figures are the luck of few splits. The gain fades when a fold has only a few
errors, and with none (mushroom) we lose. The wrapper fits five models to the hold-out's
one.
