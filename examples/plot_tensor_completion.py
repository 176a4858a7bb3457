"""
Low-rank tensor completion
==========================

Each observation is a random cell of a 10 x 10 x 10 array of rank 2, plus noise. The
loss is the squared error, capped at 1. Cells are drawn independently, so they may
repeat, and the certificate is about one more such draw.
"""

import matplotlib.pyplot as plt
import numba
import numpy as np

from skpacbayes import gibbs

SIDE, RANK, NOISE = 10, 2, 0.2
rng = np.random.default_rng(0)


def tensor(factors):
    return np.einsum("ir,jr,kr->ijk", *factors)


truth = tensor(rng.normal(size=(3, SIDE, RANK)))
truth /= np.sqrt(np.mean(truth**2))


def observe(n_cells):
    cells = rng.integers(SIDE, size=(n_cells, 3), dtype=np.uint8)
    return cells, rng.normal(truth[tuple(cells.T)], NOISE)


@numba.njit(nogil=True)
def risk(factors, cells, values):
    total = 0.0
    for row in range(values.size):
        i, j, k = cells[row, 0], cells[row, 1], cells[row, 2]
        error = values[row]
        for r in range(RANK):
            error -= factors[0, i, r] * factors[1, j, r] * factors[2, k, r]
        total += min(error * error, 1.0)
    return total / values.size


prior = gibbs.Gaussian(np.zeros((3, SIDE, RANK)))
posterior = gibbs.sample_posterior(
    risk, prior, *observe(3000), n_particles=80, n_moves=60, random_state=0
)
print(posterior.certificate)

# %%
# The capped loss is not convex, so the bound covers a random draw and not the mean
# tensor, although that is more accurate. The bound also pays for all 60 parameters: a
# hold-out bound on a least-squares fit would be far lower.

cells, values = observe(20_000)
mean = posterior.mean(tensor)
risks = {
    "a random draw": posterior.mean(lambda factors: risk(factors, cells, values)),
    "the mean tensor": np.minimum((mean[tuple(cells.T)] - values) ** 2, 1).mean(),
    "always 0": np.minimum(values**2, 1).mean(),
}
for name, value in risks.items():
    print(f"Risk of {name} on new cells: {value:.3f}")

figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), layout="constrained")
panels = {"Truth, first slice": truth[0], "Posterior mean": mean[0]}
limit = np.abs(truth[0]).max()
for ax, (title, matrix) in zip(axes, panels.items(), strict=True):
    image = ax.imshow(matrix, cmap="RdBu", vmin=-limit, vmax=limit)
    ax.set(title=title, xticks=[], yticks=[])
figure.colorbar(image, ax=axes)
plt.show()
