"""
How do the bounds compare?
==========================

A point is uniform on [-1, 1] and its label says whether it is positive. We learn the
threshold with a Gibbs posterior on a grid, whose true risk is known exactly, and give
the same empirical risk and divergence to every bound.
"""

import matplotlib.pyplot as plt
import numpy as np

from skpacbayes import bounds
from skpacbayes.divergences import kl_discrete

rng = np.random.default_rng(0)
thresholds = np.linspace(-1, 1, 10_000)
prior = np.full(thresholds.size, 1 / thresholds.size)
sizes = np.geomspace(30, 30_000, 13).astype(int)


def fit(n, noise):
    """Return the posterior's true risk, empirical risk, variance and divergence."""
    x = rng.uniform(-1, 1, n)
    y = (x > 0) ^ (rng.random(n) < noise)
    missed = np.searchsorted(np.sort(x[y]), thresholds)
    false_alarms = np.sum(~y) - np.searchsorted(np.sort(x[~y]), thresholds)
    risks = (missed + false_alarms) / n
    posterior = bounds.gibbs_posterior(risks, prior, lam=2 * n)
    true_risks = noise + (1 - 2 * noise) * np.abs(thresholds) / 2
    variances = risks * (1 - risks) * n / (n - 1)
    means = np.array([true_risks, risks, variances]) @ posterior
    return *means, kl_discrete(posterior, prior)


def all_bounds(r, variance, kl, n):
    """Return each bound. Catoni's temperatures must not depend on the rows."""
    best_lam = bounds.thiemann_lambda(r, kl, n)
    return {
        "Vapnik-Chervonenkis": bounds.vc_bound(r, 1, n),
        "McAllester": bounds.mcallester_bound(r, kl, n),
        r"Catoni 2003, $\lambda = 8 \sqrt{n}$": bounds.catoni_bound(
            r, kl, n, lam=8 * n**0.5
        ),
        "empirical Bernstein": bounds.empirical_bernstein_bound(r, variance, kl, n),
        "Tolstikhin-Seldin": bounds.tolstikhin_seldin_bound(r, kl, n),
        "Thiemann": bounds.thiemann_bound(r, kl, n, lam=best_lam),
        "Seeger": bounds.seeger_bound(r, kl, n),
        "Maurer": bounds.maurer_bound(r, kl, n),
        r"Catoni 2007, $\lambda = n / 2$": bounds.catoni_2007_bound(
            r, kl, n, lam=n / 2
        ),
    }


results = {}
for noise in 0.0, 0.1:
    true_risk, *terms = np.transpose([fit(n, noise) for n in sizes])
    results[noise] = true_risk, all_bounds(*terms, sizes)

# %%
# Without noise, the bounds that adapt to a low empirical risk fall like
# :math:`\log(n) / n`, and the square-root bounds are left far behind. With noise they
# come closer together. The VC bound is the loosest in both cases, although this class
# has dimension 1. Each curve is a statement of its own, at 95% for each n.

figure, axes = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
for ax, (noise, (true_risk, curves)) in zip(axes, results.items(), strict=True):
    for name, curve in curves.items():
        ax.loglog(sizes, curve, label=name)
    ax.loglog(sizes, true_risk, "k.--", label="true risk")
    ax.set(title=f"{noise:.0%} of the labels flipped", xlabel="rows n", ylabel="risk")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
plt.show()
