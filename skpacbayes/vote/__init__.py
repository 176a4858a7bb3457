"""A weighted vote of classifiers, and three ways to keep rows that test it.

``_families``, the default, learns everything from the training rows of a fold
(``_training_rows``): a voter of each family (``_forests``, ``_boosting``, ``_ridge``),
their probabilities for rows that they did not learn, and from those the
Gibbs posterior of their weights (``_stacking``). The fold then tests one fixed model.

In the other two, each voter learns from a bag that is drawn blindly (``_bagging``), so
the rows that it never saw are a test set for it. The weights may read those rows.

``_direct`` holds out a fold from all the voters, and counts the vote's own errors
there. The prior on the weights has three parts: equal weights, which cost no
complexity; equal weights on a committee of some voters, which cost its code length; and
a prior on the simplex, whose Gibbs posterior is sampled by tempered SMC (``_simplex``).

``_bag_weights`` holds out nothing. It counts each voter's errors outside its own bag,
and each pair's outside both. A wrong vote has at least half of the weight on wrong
voters, so Markov's inequality bounds its risk by twice a random voter's (the
first-order bound) or four times a random pair's (the tandem bound; Masegosa et al.,
2020), and Cantelli's gives the C-bound. The weights minimise the chosen bound.
"""

from skpacbayes.vote.majority_vote import PACBayesMajorityVote
from skpacbayes.vote.tree import RandomTreeClassifier
from skpacbayes.vote.voters import (
    BoostedTrees,
    Forest,
    KernelVoter,
    LinearVoter,
    Ramps,
    ScoringVoter,
)

__all__ = [
    "BoostedTrees",
    "Forest",
    "KernelVoter",
    "LinearVoter",
    "PACBayesMajorityVote",
    "Ramps",
    "RandomTreeClassifier",
    "ScoringVoter",
]
