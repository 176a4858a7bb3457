.. _cost-of-copies:

The cost of copied rows
-----------------------

``python -m benchmarks.copies --data FOLDER`` wraps a standardised logistic regression and
a decision tree, and fits each three times on all the rows, with the
:ref:`check for copies <copies>` and without it. Figures are in percent. Seven of the twelve
classification sets have no repeats beyond chance, and their bounds do not change. These
are the other five:

========== ====== ======== ======= ==== ==== ======= ====
Data       Copies Logistic Checked Rise Tree Checked Rise
========== ====== ======== ======= ==== ==== ======= ====
ionosphere 0.28   20.1     20.4    1.4  17.6 17.7    0.9
banknote   1.8    3.6      3.6     0    2.61 2.68    2.5
letter     6.7    23.6     25.7    9.0  16   18      12
spambase   8.5    8.66     9.13    5.5  10.7 12.1    14
phishing   47     6.82     8.64    27   4.45 9.76    119
========== ====== ======== ======= ==== ==== ======= ====

Where many rows repeat, even a model that
cannot memorise them pays, since its bound is then taken on fewer rows, which may be harder.

The check can miss copies among discrete columns. It finds phishing's in the whole table, but
not in a random 80% of it, so the other tables' bounds on phishing take its rows as independent.
