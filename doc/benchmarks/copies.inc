.. _cost-of-copies:

The cost of copied rows
-----------------------

``python -m benchmarks.copies --data FOLDER`` wraps a standardised logistic regression and
a decision tree, and fits each three times on all the rows, with the
:ref:`check for copies <copies>` and without it. Figures are in percent. Six of the twelve
classification sets have no repeats beyond chance, and their bounds do not change. These
are the other six:

========== ====== ======== ======= ==== ==== ======= ====
Data       Copies Logistic Checked Rise Tree Checked Rise
========== ====== ======== ======= ==== ==== ======= ====
adult      0.11   15.2     15.2    0.1  19.3 19.3    0.1
ionosphere 0.28   20.1     20.5    1.8  17.6 18.1    2.6
banknote   1.8    3.6      3.6     0    2.61 2.67    2.5
letter     6.7    23.6     25.8    9.2  16   17.8    11
spambase   8.5    8.66     9.21    6.3  10.7 12.3    15
phishing   47     6.82     8.39    23   4.45 10.2    130
========== ====== ======== ======= ==== ==== ======= ====

The median rise over all twelve is below 0.1%. Where many rows repeat, even a model that
cannot memorise them pays, since its bound is then taken on fewer rows, which may be harder.

The check can miss copies among discrete columns. It finds phishing's in the whole table, but
not in a random 80% of it, so the other tables' bounds on phishing take its rows as independent.
