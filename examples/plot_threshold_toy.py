"""
A threshold on a line
=====================

Points are uniform on [-1, 1], and those above an unknown threshold have label 1. Under
a uniform prior and at ``lam`` = infinity, the Gibbs posterior is uniform on the gap
[a, b] between the classes. Its KL divergence from the prior is log(2 / (b - a)).
"""

import matplotlib.pyplot as plt
import numpy as np

from skpacbayes import GibbsThresholdClassifier, bounds

TRUE_THRESHOLD = 0.3
x = np.random.default_rng(1).uniform(-1, 1, 10_000)


def fit(n, lam=np.inf):
    model = GibbsThresholdClassifier(lam, prior_range=(-1, 1), increasing=True)
    return model.fit(x[:n, None], x[:n] > TRUE_THRESHOLD)


model = fit(30)
(a,), (b,) = model.posterior_["low"], model.posterior_["high"]
print(f"The posterior is uniform on [{a:.3f}, {b:.3f}].")
print(f"log(2 / (b - a)) = {np.log(2 / (b - a)):.3f}")
print(model.gibbs_certificate_)

# %%
# The posterior narrows to the gap as ``lam`` grows. With no training error, the
# certificates fall almost as 1 / n, and the classical bounds only as 1 / sqrt(n).

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for lam in (5, 30, np.inf):
    rules = fit(30, lam).posterior_
    order = np.argsort(rules["low"])
    low, high, weight = (rules[key][order] for key in ("low", "high", "weight"))
    left.stairs(weight / (high - low), [*low, high[-1]], label=f"lam = {lam}", lw=2)
for label, marker in [(0, "o"), (1, "^")]:
    points = x[:30][(x[:30] > TRUE_THRESHOLD) == label]
    left.plot(
        points,
        np.full(points.size, -0.3),
        f"k{marker}",
        mfc="none",
        label=f"y = {label}",
    )
left.set(xlabel="threshold", ylabel="posterior density", title="30 rows")
left.legend()

sizes = np.array([10, 30, 100, 300, 1000, 3000, 10_000])
models = [fit(n) for n in sizes]
kl = np.array([model.gibbs_certificate_.complexity for model in models])
curves = {
    "Vapnik-Chervonenkis": bounds.vc_bound(0, 1, sizes, 0.05),
    "McAllester": bounds.mcallester_bound(0, kl, sizes, 0.05),
    "gibbs_certificate_": [model.gibbs_certificate_.bound for model in models],
    "certificate_": [model.certificate_.bound for model in models],
    "true error": [abs(model.threshold_ - TRUE_THRESHOLD) / 2 for model in models],
}
for name, values in curves.items():
    right.loglog(sizes, values, "o-", label=name)
right.set(xlabel="rows", ylabel="error rate", title="Bounds at 95% confidence")
right.set_ylim(top=300)  # room for the legend
right.legend(ncols=2, fontsize="small")
plt.show()
