"""The Gibbs posterior of the voters' weights, given their held-out estimates.

The weights are the shares of independent masses, each with the prior density
``2 / (1 + u)**3``. Most such masses are alike, so thin evidence leaves the weights near
equal. But the tail is long, so a few voters among a thousand can take over.

The risk is the mixture's squared error, a quadratic form in the weights, so
a Metropolis move reads no rows. The chain only learns: the vote is certified on other
rows, however well the chain has mixed.
"""

import math

import numpy as np

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.metropolis import metropolis_accepts
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.vote._training_rows import Table

# Ctrl-C waits for one stretch of the chain, and the first is left out of the mean.
_N_STRETCHES = 10
# In a stretch. A sweep reads the whole form, so thousands of voters get fewer.
_MOST_SWEEPS, _MOST_READS = 200, 10**8


def gibbs_weights(
    held_out: Array, table: Table, lam: float | None, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Return the posterior's mean and ``lam``, for (n_voters, n_rows, n_targets)."""
    residuals = held_out - table.targets().astype(held_out.dtype)
    residuals *= np.sqrt(table.weights)[:, None]
    flat = residuals.reshape(len(held_out), -1)
    form = (flat @ flat.T).astype(np.float64) / table.rows.size
    if lam is None:  # Bayes' rule, were the residuals Gaussian and as small as the best
        lam = float(table.n_units / (2 * (form.diagonal().min() + 1 / table.n_units)))
    masses, total = np.ones(len(form)), np.full(len(form), float(lam == 0))
    n_sweeps = min(_MOST_SWEEPS, 1 + _MOST_READS // form.size)
    for stretch in range(_N_STRETCHES if lam else 0):
        shape = n_sweeps, len(form)
        # Steps of many lengths, so that some suit any temperature.
        moves = rng.standard_normal(shape) * np.exp(1.5 - 4 * rng.random(shape))
        state = masses, form @ masses  # afresh, so that rounding cannot pile up
        found = total if stretch else np.zeros_like(total)
        _run_chain(form, lam, moves, rng.standard_exponential(shape), *state, found)
    return total / total.sum(), lam


@kernel
def _run_chain(
    form: Floats,
    lam: float,
    log_factors: Floats,
    exponentials: Floats,
    masses: Floats,
    slopes: Floats,
    total: Floats,
) -> None:
    """Rescale each voter's mass in turn; add up the weights after each sweep."""
    for sweep in range(len(log_factors)):
        square = whole = 0.0
        for k in range(masses.size):
            square, whole = square + slopes[k] * masses[k], whole + masses[k]
        for k in range(masses.size):
            old, log_factor = masses[k], log_factors[sweep, k]
            step = old * math.expm1(log_factor)
            proposed = square + step * (2 * slopes[k] + step * form[k, k])
            rise = proposed / (whole + step) ** 2 - square / whole**2
            log_ratio = log_factor - 3 * math.log1p(step / (1 + old)) - lam * rise
            if metropolis_accepts(log_ratio, exponentials[sweep, k]):
                masses[k], square, whole = old + step, proposed, whole + step
                for other in range(masses.size):
                    slopes[other] += step * form[k, other]
        for k in range(masses.size):
            total[k] += masses[k] / whole
