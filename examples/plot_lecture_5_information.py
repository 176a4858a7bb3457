"""
How much does choosing the best of M models overfit?
====================================================

Fifty classifiers err independently: one at the rate 0.4, and the others at 0.5. We keep
the one with the fewest errors. Its distribution can be computed exactly, and so can its
excess risk and its mutual information with the sample.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binom, entropy

from skpacbayes import theory

n_models, gap = 50, 0.1
risks = np.append(np.full(n_models - 1, 0.5), 0.5 - gap)
sizes = np.geomspace(10, 1500, 20).astype(int)


def chances_of_winning(n):
    """Return each model's chance of being kept, when a tie goes to the first."""
    counts = np.arange(n + 1)[:, None]
    above, at_least = binom.sf(counts, n, risks), binom.sf(counts - 1, n, risks)
    return [
        binom.pmf(counts[:, 0], n, risk)
        @ (above[:, :j].prod(axis=1) * at_least[:, j + 1 :].prod(axis=1))
        for j, risk in enumerate(risks)
    ]


chances = np.array([chances_of_winning(n) for n in sizes])
excess = chances @ (risks - risks.min())

rng = np.random.default_rng(0)
errors = rng.binomial(sizes[:, None, None], risks, (sizes.size, 1000, n_models))
simulated = (risks - risks.min())[errors.argmin(axis=-1)].mean(axis=1)

# %%
# The choice is a function of the sample, so its mutual information with the sample is
# its entropy. A uniform prior can only say that this is at most :math:`\log M`. A prior
# localised on the models of low *true* risk follows it further down. No learner knows
# that prior, but a bound in expectation may use it.

information = entropy(chances, axis=1)
exact_bound = theory.mutual_information_bound(0.0, information, sizes)
uniform_bound = theory.finite_erm_bound(n_models, sizes)
alphas = np.linspace(0, 200, 401)[:, None]
localised_bound = theory.localised_erm_bound(n_models, gap, sizes, alphas).min(axis=0)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.axhline(np.log(n_models), color="C1", label="log M")
left.semilogx(sizes, information, "C0", label="mutual information")
left.set(xlabel="rows n", ylabel="nats", title="What the choice reveals")
left.legend()
right.loglog(sizes, uniform_bound, "C1", label="bound from log M")
right.loglog(sizes, localised_bound, "C2", label="bound from the localised prior")
right.loglog(sizes, exact_bound, "C0", label="bound from the mutual information")
right.loglog(sizes, excess, "k--", label="exact excess risk")
right.loglog(sizes, simulated, "k.", label="simulated")
right.set(xlabel="rows n", ylabel="expected excess risk", title="What it costs")
right.set_ylim(bottom=1e-4)
right.legend()
plt.show()
