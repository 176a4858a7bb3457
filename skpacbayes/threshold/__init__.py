"""The Gibbs posterior over rules "if ``x[j] <= t`` then class a, else class b".

The prior is uniform over features j, pairs (a, b) of distinct classes, and thresholds
t, which sit at the training rows or spread over a range. The posterior multiplies it by
``exp(-lam * errors / n)``. With d features and c classes there are ``n d c (c - 1)``
rules, but a weight depends only on a rule's errors, so few need to be listed:

1. Sort each column (``_sorted_columns``).
2. Sweep a threshold across it, adding each rule's prior mass to a histogram of the
   number of errors. That gives log Z, the risk and the KL divergence at every ``lam``,
   and so the ``lam`` with the lowest bound (``_exact``).
3. Sweep again, and list the rules whose weight is not negligible. If they are too many,
   keep a systematic sample, with each mass divided by its chance of being kept.

``_sampled`` draws from the same posterior by tempered SMC instead. Either way the
result is a weighted list of rules, and ``_rules`` predicts from it: by the median rule,
by the majority vote, or by a random rule.
"""

from skpacbayes.threshold.gibbs_threshold import GibbsThresholdClassifier

__all__ = ["GibbsThresholdClassifier"]
