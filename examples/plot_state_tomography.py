"""
Quantum state tomography
========================

Each experiment prepares two qubits, measures one of the 15 Pauli observables at random,
and records +1 or -1. A prior of our own puts all its mass on physical states, and a
mixture lets the data choose their rank.
"""

import matplotlib.pyplot as plt
import numpy as np

from skpacbayes import gibbs

PAULI = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]
)
OBSERVABLES = np.array([np.kron(a, b) for a in PAULI for b in PAULI])[1:]


def expectations(states):
    """Return tr(observable @ state) for each state: 15 numbers that determine it."""
    return (states.reshape(-1, 16) @ OBSERVABLES.reshape(15, 16).conj().T).real


class StatePrior(gibbs.Prior):
    """The state A A* / tr(A A*), for a complex Gaussian A with ``rank`` columns."""

    def __init__(self, rank):
        self.n_latent = 8 * rank

    def transform(self, latent):
        A = (latent[:, ::2] + 1j * latent[:, 1::2]).reshape(len(latent), -1, 4)
        traces = np.sum(latent**2, axis=1, keepdims=True)
        return expectations(A.transpose(0, 2, 1) @ A.conj()) / traces


def risk(means, measured, outcomes):
    """Return the mean Brier score, (outcome - mean)^2 / 4, of each row of ``means``."""
    counts, sums = np.bincount(measured, None, 15), np.bincount(measured, outcomes, 15)
    return (1 + (means**2 @ counts - 2 * means @ sums) / outcomes.size) / 4


bell = np.array([1, 0, 0, 1]) / np.sqrt(2)
true_state = 0.95 * np.outer(bell, bell) + 0.05 * np.eye(4) / 4
(true_means,) = expectations(true_state)
rng = np.random.default_rng(0)
measured = rng.integers(15, size=10_000)
outcomes = np.where(rng.uniform(-1, 1, measured.size) < true_means[measured], 1.0, -1.0)

prior = gibbs.Mixture([StatePrior(rank) for rank in (1, 2, 3, 4)])
posterior = gibbs.sample_posterior(
    risk, prior, measured, outcomes, vectorized=True, n_moves=20, random_state=0
)
print(posterior.certificate)

# %%
# The Brier score is convex, so the certificate also covers the posterior mean. Knowing
# nothing scores 0.25, and the true state itself scores well above 0, because its
# outcomes are random.

means = posterior.mean()
state = (np.eye(4) + np.tensordot(means, OBSERVABLES, 1)) / 4
for name, found in [("posterior mean", means), ("true state", true_means)]:
    true_risk = np.mean(1 - 2 * found * true_means + found**2) / 4
    print(f"True risk of the {name}: {true_risk:.4f}")
print("Eigenvalues of the estimate:", np.linalg.eigvalsh(state).round(3))

figure, (*axes, last) = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
panels = {"True state": true_state, "Posterior mean": state.real}
for ax, (title, matrix) in zip(axes, panels.items(), strict=True):
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-0.5, vmax=0.5)
    ax.set_title(title)
    ax.set_xticks(range(4), ["00", "01", "10", "11"])
    ax.set_yticks(range(4), ["00", "01", "10", "11"])
figure.colorbar(image, ax=axes, label="density matrix, real part")
for key in ("bound", "empirical_risk"):
    last.semilogx(posterior.path["lam"][1:], posterior.path[key][1:], ".-", label=key)
last.set(xlabel="lam", ylabel="Brier score", title="Tempering")
last.legend()
plt.show()
