"""
A sparse neural network
=======================

The label is whether :math:`|x_0| > |x_1|`, among 30 inputs. Four ReLU units can say
that with four weights of their 120. Under a prior that sets most weights to zero, the
certificate pays for those few alone.

The truth lies in the model's class here, which flatters it.
"""

import matplotlib.pyplot as plt
import numba
import numpy as np

from skpacbayes import PACBayesMajorityVote, gibbs

N_INPUTS, N_UNITS = 30, 4
SIGNS = np.array([1.0, 1.0, -1.0, -1.0])  # the output weights
rng = np.random.default_rng(0)
X, X_new = rng.normal(size=(500, N_INPUTS)), rng.normal(size=(20_000, N_INPUTS))
y, y_new = (np.abs(rows[:, 0]) > np.abs(rows[:, 1]) for rows in (X, X_new))


@numba.njit(nogil=True)
def risk(weights, X, y):
    scores, inputs = np.zeros(y.size), np.empty(y.size)
    for unit in range(N_UNITS):
        inputs[:] = 0.0
        for j in range(N_INPUTS):
            weight = weights[unit * N_INPUTS + j]
            if weight != 0:  # nearly all are 0
                for row in range(y.size):
                    inputs[row] += weight * X[row, j]
        for row in range(y.size):
            scores[row] += SIGNS[unit] * max(inputs[row], 0.0)
    return np.mean((scores > 0) != y)


prior = gibbs.SpikeAndUniform(N_UNITS * N_INPUTS, 1 / N_INPUTS)
posterior = gibbs.sample_posterior(
    risk, prior, np.asfortranarray(X), y, n_particles=200, n_moves=100, random_state=0
)
print(posterior.best_certificate)

# %%
# That certificate is about one network, ``best_draw``. A forest has no such prior.

forest = PACBayesMajorityVote(random_state=0).fit(X, y)
print(
    f"Error of the network on new rows: {risk(posterior.best_draw, X_new, y_new):.3f}"
)
print(f"Bound of a certified forest: {forest.certificate_.bound:.3f}")

figure, ax = plt.subplots(figsize=(9, 2.2), layout="constrained")
weights = posterior.best_draw.reshape(N_UNITS, N_INPUTS)
figure.colorbar(ax.imshow(weights, cmap="RdBu", vmin=-1, vmax=1), label="weight")
ax.set(title="The certified network", xlabel="input", ylabel="unit", yticks=range(4))
plt.show()
