r"""
What does it cost not to know which features matter?
====================================================

Only :math:`d_0` of d features affect the target, and the noise has variance 1. Told
which ones, least squares would have an excess risk near :math:`d_0 / n`. Exponential
weights must find them, and pay only a factor :math:`\log d` for it, even when d is far
above n.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.preprocessing import scale

from skpacbayes import SparseExponentialWeightsRegressor
from skpacbayes.divergences import kl_spike_slab

rng = np.random.default_rng(0)
slab_width = 4.0
problems = [  # n, d, d0
    (1600, 50, 3),
    (800, 200, 3),
    (800, 400, 5),
    (400, 200, 5),
    (200, 1000, 3),
    (200, 500, 6),
    (100, 1000, 4),
]
n, d, d0 = np.transpose(problems)
rate = d0 * np.log(d) / n

# %%
# The oracle inequality for squared loss (Dalalyan and Tsybakov, 2008) concerns the
# posterior mean under the weights :math:`\exp(-n \, \mathrm{MSE} / 4)`. Its expected
# excess risk on the training inputs is at most that of any fixed distribution, plus
# :math:`4 \, \mathrm{KL} / n`. A small cube about the true coefficients gives the rate.

side = np.sqrt(24 / n)  # minimises the bound
bound = d0 * side**2 / 12 + 4 * kl_spike_slab(d, d0, 1 - 1 / d, slab_width, side) / n

# %%
# We measure that very posterior, and also the default estimator on new inputs. One true
# coefficient is large, so that predicting zero would break the bound. The others are
# barely detectable, which is the hard case: only they cost the logarithm.


def excess_risks(n, d, d0):
    X = scale(rng.standard_normal((n, d)))
    truth = np.where(np.arange(d) < d0, np.sqrt(3 * np.log(d) / n), 0.0)
    truth[0] = 1.5
    y = X @ truth + rng.standard_normal(n)
    default = SparseExponentialWeightsRegressor(random_state=0).fit(X, y)
    textbook = SparseExponentialWeightsRegressor(
        lam=n * y.var() / 4,  # the estimator's parameters are in units of y's spread
        slab_width=slab_width / y.std(),
        inclusion_probability=1 / d,
        random_state=0,
    ).fit(X, y)
    return (
        np.mean((X @ (textbook.posterior_mean_ - truth)) ** 2),
        np.sum((default.coef_ - truth) ** 2) + default.intercept_**2,
    )


runs = [[excess_risks(*problem) for problem in problems] for _ in range(8)]
textbook, default = np.mean(runs, axis=0).T

figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
ax.loglog(rate, bound, "C1", label="oracle bound")
ax.loglog(rate, textbook, "C1o--", label="its posterior mean, training inputs")
ax.loglog(rate, default, "C0o--", label="default estimator, new inputs")
ax.loglog(rate, d0 / n, "k:", label="$d_0 / n$: the features are known")
ax.set(xlabel=r"$d_0 \log(d) / n$", ylabel="excess risk, mean of 8 samples")
ax.legend()
plt.show()
