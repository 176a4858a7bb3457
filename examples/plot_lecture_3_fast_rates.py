r"""
When does the excess risk fall like 1/n?
========================================

A point is uniform on [-1, 1], and its label is 1 with probability
:math:`1/2 + h \, \mathrm{sign}(x) |x|^a`. With :math:`a = 0` this jumps over 1/2 and
leaves a margin. With :math:`a = 4` it lingers near 1/2, and many labels are all but
coin flips. We measure the excess risk of the exact Gibbs posterior over thresholds,
under a uniform prior, and compare it with the bounds in expectation.
"""

import matplotlib.pyplot as plt
import numpy as np

from skpacbayes import bounds, theory

rng = np.random.default_rng(0)
sizes = np.geomspace(100, 10_000, 7).astype(int)
height = 0.4


def excess_risk(n, lam, power, n_samples=200):
    """Average over samples. The empirical risk is constant between two points."""
    x = np.sort(rng.uniform(-1, 1, (n_samples, n)))
    y = rng.random(x.shape) < 0.5 + height * np.sign(x) * np.abs(x) ** power
    errors = np.cumsum(np.c_[np.sum(~y, axis=1), np.where(y, 1, -1)], axis=1)
    edges = np.pad(x, [(0, 0), (1, 1)], constant_values=(-1, 1))
    widths = np.diff(edges)
    posterior = bounds.gibbs_posterior(errors / n, widths / 2, lam)
    # A threshold t has the excess risk h |t|^(a + 1) / (a + 1); integrate it.
    integral = height * edges * np.abs(edges) ** (power + 1) / (power + 1) / (power + 2)
    return np.sum(posterior * np.diff(integral) / widths) / n_samples


def measure(lams, power):
    return np.array(
        [excess_risk(*pair, power) for pair in zip(sizes, lams, strict=True)]
    )


def prior_mass(power):
    """Return the constants with which the prior mass condition holds exactly."""
    worst = height / (power + 1)
    return {"dimension": 1 / (power + 1), "scale": worst, "max_level": worst}


# %%
# Without a margin, the theory asks for a temperature of order :math:`\sqrt n`. A margin
# gives the Bernstein condition, which allows one of order n.

mass = prior_mass(4)
slow_lam = theory.prior_mass_lambda(sizes, mass["dimension"], mass["scale"])
slow_bound = theory.prior_mass_bound(sizes, slow_lam, **mass)
slow = measure(slow_lam, power=4)

constant = theory.hard_margin_constant(height)
fast_lam = theory.bernstein_lambda(sizes, constant)
fast_bound = theory.bernstein_prior_mass_bound(sizes, constant, **prior_mass(0))
fast = measure(fast_lam, power=0)

# %%
# The margin makes the rate, not the temperature: the same large ``lam`` on the first
# problem leaves its slope near -1/2. (That problem keeps a weak Bernstein condition,
# with :math:`\gamma = 1/5`, whose rate is :math:`n^{-5/9}`.)

rushed = measure(fast_lam, power=4)
slopes = np.polyfit(np.log(sizes), np.log([slow, fast, rushed]).T, 1)[0]

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), sharey=True, layout="constrained"
)
left.loglog(sizes, slow_bound, "C1", label="prior_mass_bound")
left.loglog(sizes, slow, "C0o--", label=f"measured, slope {slopes[0]:.2f}")
left.loglog(sizes, rushed, "C7.:", label=f"at the fast lam, slope {slopes[2]:.2f}")
left.set(title="No margin", xlabel="rows n", ylabel="expected excess risk")
right.loglog(sizes, fast_bound, "C1", label="bernstein_prior_mass_bound")
right.loglog(sizes, fast, "C0o--", label=f"measured, slope {slopes[1]:.2f}")
right.set(title="With a margin", xlabel="rows n")
left.legend(loc="lower left")
right.legend(loc="lower left")
plt.show()
