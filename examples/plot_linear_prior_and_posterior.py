"""
How many rows should build the prior?
=====================================

Rows that build the prior cannot count in the bound. With few of them, the posterior
learns from the rows that count, and pays for it in a PAC-Bayes bound. From half on, it
learns from the prior's rows, and the rest give a held-out bound. A kernel classifier
separates two noisy moons.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier

X, y = make_moons(600, noise=0.25, random_state=0)
X_new, y_new = make_moons(5000, noise=0.25, random_state=1)
kernel = {"kernel": "rbf", "n_components": 30}

# %%
# With a data-free prior, every row counts. Each thin line is the boundary of one
# particle of the Gibbs posterior, and the thick one is that of the certified model.

gibbs = GibbsLinearClassifier(prior_fraction=0, random_state=0, **kernel).fit(X, y)
print(gibbs.certificate_)

grid = np.meshgrid(np.linspace(-1.7, 2.7, 250), np.linspace(-1.3, 1.8, 250))
points = np.column_stack([axis.ravel() for axis in grid])
_, ax = plt.subplots(layout="constrained")
ax.scatter(*X.T, c=np.where(y, "tab:orange", "tab:blue"), s=10)
for labels in gibbs.sample_predictions(points, 15, random_state=0, same_model=True):
    ax.contour(*grid, labels.reshape(250, 250), [0.5], colors="0.6", linewidths=0.5)
ax.contour(*grid, gibbs.decision_function(points).reshape(250, 250), [0], colors="k")
_ = ax.set_title(f"Test error {1 - gibbs.score(X_new, y_new):.1%}")

# %%
# Now move rows to the prior. The gap between a bound and the test error is what the
# guarantee costs. Choosing ``prior_fraction`` from this picture would have to be paid
# for, which ``GridSearchCV`` does by itself.

fractions = [0, 0.05, 0.15, 0.3, 0.5, 0.75, 0.9]
results = np.zeros((len(fractions), 6, 3))
for row, fraction in zip(results, fractions, strict=True):
    for seed in range(len(row)):
        model = VariationalLinearClassifier(
            hold_out=False, prior_fraction=fraction, random_state=seed, **kernel
        ).fit(*make_moons(600, noise=0.25, random_state=seed + 2))
        error = 1 - model.score(X_new, y_new)
        row[seed] = model.gibbs_certificate_.bound, model.certificate_.bound, error

names = ["bound for a fresh draw at each row", "bound for predict", "test error"]
_, ax = plt.subplots(layout="constrained")
ax.plot(fractions, results.mean(axis=1), "o-", label=names)
ax.set(xlabel="prior_fraction", ylabel="error rate, mean of 6 samples", ylim=0)
ax.legend()
plt.show()
