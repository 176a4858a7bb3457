"""
Why is a flat minimum worth more than a sharp one?
==================================================

The classifier predicts 1 above a threshold. The labels switch from 0 to 1 in two
places, once inside a narrow cluster of points and once inside a wide one. The risk
then has two minima of the same depth, equally far from the centre of the prior.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import ndtr

from skpacbayes import bounds
from skpacbayes.divergences import kl_gaussian_diag

clusters = {"sharp": (-1.0, 0.001), "flat": (1.0, 0.9)}  # centre and half-width


def make_rows(offsets):
    """Place each offset in [-1, 1] in both clusters; the positive ones get label 1."""
    x = [centre + width * offsets for centre, width in clusters.values()]
    return np.concatenate(x), np.tile(offsets > 0, 2)


def gibbs_risk(x, y, mean, spread):
    """Return the error rate of a threshold drawn from a Gaussian."""
    margins = np.where(y, x - mean[..., None], mean[..., None] - x)
    return ndtr(-margins / spread[..., None]).mean(axis=-1)


# An even grid stands for the distribution, and the sample is drawn from it.
X, Y = make_rows(np.linspace(-1, 1, 2000))
n = 300
rows = np.random.default_rng(0).integers(X.size, size=n)
x, y = X[rows], Y[rows]

# %%
# A Gaussian posterior keeps its empirical risk low only while it fits inside its
# minimum. Its divergence from the standard Gaussian prior grows like the log of one
# over its spread, so the sharp minimum must pay several nats more.

spreads = np.geomspace(1e-5, 1, 60)
true_risks, certificates = {}, {}
for name, (centre, _) in clusters.items():
    means = np.full(spreads.size, centre)
    kl = kl_gaussian_diag(centre, spreads[:, None] ** 2, 0.0, 1.0)
    certificates[name] = bounds.maurer_bound(gibbs_risk(x, y, means, spreads), kl, n)
    true_risks[name] = gibbs_risk(X, Y, means, spreads)
    best = certificates[name].argmin()
    print(f"{name}: bound {certificates[name][best]:.3f} at KL {kl[best]:.1f}")

# %%
# The bound holds for all posteriors at once, so picking the best spread is free. Here
# one parameter makes the gap; in a network, every sharp direction adds its share.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.sort(np.concatenate([[-2.0, 2.2], x]))
left.step(grid, ((x > grid[:, None]) != y).mean(axis=1), "k", where="post")
left.set(xlabel="threshold", ylabel="empirical risk", title="Two minima")
for name, colour in zip(clusters, ["C3", "C0"], strict=True):
    right.semilogx(spreads, certificates[name], colour, label=f"{name}: bound")
    right.semilogx(spreads, true_risks[name], colour + "--", label=f"{name}: true risk")
right.set(xlabel="posterior standard deviation", ylabel="risk", title="Their bounds")
right.legend()
plt.show()
