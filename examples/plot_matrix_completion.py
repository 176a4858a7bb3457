"""
Low-rank matrix completion
==========================

Each observation is a random user, a random item, and whether the first likes the
second. The model is the sign of a product of two thin matrices. Its risk function is a
few lines of Numba, and :func:`skpacbayes.gibbs.sample_posterior` does the rest.
"""

import matplotlib.pyplot as plt
import numba
import numpy as np

from skpacbayes import gibbs

SIZE, RANK = 20, 2
rng = np.random.default_rng(0)
angles = np.sort(rng.uniform(0, 2 * np.pi, (2, SIZE)))
truth = np.cos(angles[0][:, None] - angles[1]) > 0  # the sign of a matrix of rank 2
users, items = rng.integers(SIZE, size=(2, 500))
likes = truth[users, items]


@numba.njit(nogil=True)
def risk(factors, users, items, likes):
    n_errors = 0
    for k in range(likes.size):
        score = 0.0
        for j in range(RANK):
            score += factors[0, users[k], j] * factors[1, items[k], j]
        n_errors += (score > 0) != likes[k]
    return n_errors / likes.size


prior = gibbs.Gaussian(np.zeros((2, SIZE, RANK)))
posterior = gibbs.sample_posterior(
    risk, prior, users, items, likes, n_particles=80, n_moves=60, random_state=0
)
print(posterior.certificate)

# %%
# The truth is known here, so the certificate can be checked. It is about a random
# entry, whether or not that entry was seen before.

shares = posterior.mean(lambda factors: factors[0] @ factors[1].T > 0)
seen = np.full(truth.shape, np.nan)
seen[users, items] = likes
wrong = (shares > 0.5) != truth
print(f"True error of a random draw: {np.abs(shares - truth).mean():.3f}")
print(f"Error of their vote on unseen entries: {wrong[np.isnan(seen)].mean():.3f}")

figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
panels = {"Truth": truth, "Observed": seen, "Posterior share of likes": shares}
for ax, (title, matrix) in zip(axes, panels.items(), strict=True):
    image = ax.imshow(matrix, cmap="coolwarm", vmin=0, vmax=1)
    ax.set(title=title, xlabel="item", ylabel="user", xticks=[], yticks=[])
figure.colorbar(image, ax=axes)
plt.show()
