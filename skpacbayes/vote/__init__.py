"""A weighted vote of classifiers, and two ways to keep rows that test it.

The direct bound picks a fold by a guess of every row's loss (``_folds``). It learns
everything from the other rows (``_training_rows``): the voters, their probabilities for
rows that they did not learn, and from those the Gibbs posterior of their weights
(``_stacking``). The fold then tests one fixed model. The voters are one of each family
(``_families``, ``_boosting``, ``_ridge``), or any classifiers (``_bag_weights``), each
on a bag of rows that is drawn blindly (``_bagging``). On many rows the families first
compete on a few (``_large_tables``). ``regressor`` takes the same route for a number.

The other way holds out nothing. It counts each voter's errors outside its own bag,
and each pair's outside both. A wrong vote has at least half of the weight on wrong
voters, so Markov's inequality bounds its risk by twice a random voter's (the
first-order bound) or four times a random pair's (the tandem bound; Masegosa et al.,
2020), and Cantelli's gives the C-bound. The weights minimise the chosen bound.
"""

from skpacbayes.vote.majority_vote import PACBayesMajorityVote
from skpacbayes.vote.regressor import ExponentialWeightsRegressor
from skpacbayes.vote.tree import RandomTreeClassifier
from skpacbayes.vote.voters import (
    AveragedTrees,
    BoostedTrees,
    Forest,
    KernelVoter,
    LinearVoter,
    NetworkVoter,
    Ramps,
    ScoringVoter,
)

__all__ = [
    "AveragedTrees",
    "BoostedTrees",
    "ExponentialWeightsRegressor",
    "Forest",
    "KernelVoter",
    "LinearVoter",
    "NetworkVoter",
    "PACBayesMajorityVote",
    "Ramps",
    "RandomTreeClassifier",
    "ScoringVoter",
]
