"""A weighted majority vote of classifiers, each fitted on a random bag of rows.

Bags are drawn blindly (``voters``), so the rows that a voter never saw are a test set
for it. There are two ways to use them, and the weights may read those rows in both.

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
