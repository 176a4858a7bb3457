"""A weighted vote of classifiers, and three ways to keep rows that test it.

``families``, the default, learns everything from the training rows of a fold
(``table``): a voter of each family (``forests``, ``boosting``, ``ridge``), their
probabilities for rows that they did not learn, and from those the
Gibbs posterior of their weights (``stacking``). The fold then tests one fixed model.

In the other two, each voter learns from a bag that is drawn blindly (``voters``), so
the rows that it never saw are a test set for it. The weights may read those rows.

``direct`` holds out a fold from all the voters, and counts the vote's own errors there.
The prior on the weights has three parts: equal weights, which cost no complexity;
equal weights on a committee of some voters, which cost its code length; and a prior on
the simplex, whose Gibbs posterior is sampled by tempered SMC (``simplex``).

``out_of_bag`` holds out nothing. It counts each voter's errors outside its own bag, and
each pair's outside both. A wrong vote has at least half of the weight on wrong voters,
so Markov's inequality bounds its risk by twice a random voter's (the first-order bound)
or four times a random pair's (the tandem bound; Masegosa et al., 2020), and Cantelli's
gives the C-bound. The weights minimise the chosen bound.
"""
