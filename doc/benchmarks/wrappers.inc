Wrapped models
--------------

``python -m benchmarks.wrappers --data FOLDER`` wraps a standardised logistic regression in
``CertifiedClassifier``, on the twelve classification sets, with 5 to 40 splits of each. Its slack, the
bound minus the test error, is 0.77 of the hold-out's at the median, and 0.64 to 0.96 on ten sets. With
many errors in each fold, the normal approximation gives 0.71. We lose where no fold has an error
(mushroom, 1.45), and on letter (1.85), whose :ref:`copied rows <cost-of-copies>` only our bound
discounts. The wrapper fits five models to the hold-out's one.
