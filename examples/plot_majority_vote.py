"""
Certified majority votes
========================

The Gibbs posterior gives the weight to the families of models that suit the data. A
vote's own error can be bounded far more tightly than the classical bounds allow. And
when a few good voters sit among many poor ones, the weights find them.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import PACBayesMajorityVote


def draw(axes, votes, X_test, y_test):
    bounds = [vote.certificate_.bound for vote in votes.values()]
    errors = [1 - vote.score(X_test, y_test) for vote in votes.values()]
    axes.bar_label(axes.bar(list(votes), bounds, label="certificate"), fmt="%.3f")
    axes.bar(list(votes), errors, width=0.4, label="test error")
    axes.set(ylabel="error rate", ylim=(0, 1.35 * max(bounds)))
    axes.legend(loc="upper center", ncols=2)


# %%
# The default vote tells small digits from large ones. At ``lam=0`` its families weigh
# the same, and as ``lam`` rises the weight goes to the best mixture.

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y >= 5, random_state=0)
votes = {
    f"lam={lam}": PACBayesMajorityVote(lam=lam, random_state=0).fit(X, y)
    for lam in (0, 300, "auto")
}
print(votes["lam=auto"].certificate_)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
draw(left, votes, X_test, y_test)
for name, vote in votes.items():
    right.plot(vote.families_, vote.weights_, "o", label=name)
right.set(ylabel="weight", ylim=(0, 1.05))
right.legend()

# %%
# Four bounds for a plain forest. Each is a separate statement: keeping the lowest would
# have to be paid for.

votes = {
    bound: PACBayesMajorityVote("forest", bound=bound, random_state=0).fit(X, y)
    for bound in ("direct", "first_order", "tandem", "c_bound")
}
draw(plt.subplots(figsize=(6, 3.5), layout="constrained")[1], votes, X_test, y_test)

# %%
# Now each voter is a stump on one random feature, and only 5 of 100 features matter.
# ``lam=0`` keeps equal weights, while the default moves them to the voters that do
# well outside their bags.

X, y = make_classification(
    8000,
    100,
    n_informative=5,
    n_redundant=0,
    n_clusters_per_class=1,
    class_sep=1.5,
    random_state=0,
)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
stump = DecisionTreeClassifier(max_depth=1, max_features=1)
votes = {
    name: PACBayesMajorityVote(stump, lam=lam, random_state=0).fit(X, y)
    for name, lam in [("equal weights", 0), ("chosen weights", "auto")]
}

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
draw(left, votes, X_test, y_test)
chosen = votes["chosen weights"]
errors = [1 - voter.score(X_test, y_test) for voter in chosen.estimators_]
right.scatter(errors, chosen.weights_, alpha=0.6)
right.set(xlabel="the voter's own test error", ylabel="chosen weight")
plt.show()
