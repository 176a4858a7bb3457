"""A model for the sampler, and its particles: reweighted, resampled and moved."""

import math
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import stop_if_cancelled
from skpacbayes._utils.typing import Array, Floats

# C-ordered arrays with a leading axis of particles: float64 empirical risks first, then
# parameters and any caches. They are all resampled together.
Particles: TypeAlias = tuple[Array, ...]

# Multiply-adds in one call to a kernel, which Ctrl-C waits for: about 0.1 seconds.
_WORK_PER_CALL = 1e8


class Model(Protocol):
    """A prior pi, a risk R_n, and a move that leaves pi exp(-lam R_n) invariant.

    Inherit from it to get the defaults. Islands share one model, between threads or by
    pickling, so no method may change the model.
    """

    move_cost: float = 1e3
    """Rough multiply-adds in one proposal; it keeps calls to ``move`` short."""

    max_scale: float = 1.0
    """The largest ``scale`` that ``move`` may be given."""

    risk_unit: float = 1.0
    """The risk that counts as 1 in the bound."""

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        """Return exact, independent draws: their risks, then any other arrays."""

    def move(
        self,
        rng: np.random.Generator,
        particles: Particles,
        lam: float,
        scale: float,
        tuning: Any,
        n_moves: int,
    ) -> int:
        """Propose ``n_moves`` times to each particle, in place; count acceptances.

        It may get only some of the particles. No particle's proposal may depend on the
        others: that is what ``tuning`` is for.
        """

    def tune(self, particles: Particles, lam: float) -> Any:
        """Summarise the pilot's particles for ``move``, keeping no view of them."""
        return None


class Step(NamedTuple):
    """One inverse temperature of a schedule, and the proposals to make there."""

    lam: float
    scale: float
    tuning: Any


class ParticleSystem:
    """Equally weighted particles, and their estimate of the marginal likelihood Z.

    Risks are held as ``gaps`` above ``min_risk``, and log Z as ``shifted_log_z - lam *
    min_risk``. So no weight overflows and no log mass is a difference of huge numbers,
    however large ``lam`` is.
    """

    def __init__(self, model: Model, rng: np.random.Generator, size: int) -> None:
        self.model, self.rng, self.size = model, rng, size
        self.particles = model.draw_prior(rng, size)
        self.lam = self.shifted_log_z = self.min_risk = 0.0
        self._shift()

    @property
    def empirical_risk(self) -> float:
        return float(self.particles[0].sum()) / self.size

    @property
    def log_masses(self) -> Floats:
        """The log of each ``u_i = Z exp(lam R_n(theta_i)) / size``."""
        return self.lam * self.gaps + (self.shifted_log_z - math.log(self.size))

    @property
    def complexity(self) -> float:
        """The mean of ``-log(size * u_i)``, which estimates the KL divergence."""
        return -self.shifted_log_z - self.lam * float(self.gaps.sum()) / self.size

    def reweight_and_resample(self, lam: float) -> float:
        """Go on to ``lam``; return the effective sample size before resampling."""
        increment, self.lam = lam - self.lam, lam
        weights = np.exp(-increment * self.gaps)
        self.shifted_log_z += math.log(weights.sum() / self.size)
        # Systematic resampling. Survivors stay in place, which spares most copying.
        totals = np.cumsum(weights)
        reached = (totals / totals[-1] * self.size + self.rng.random()).astype(np.intp)
        n_copies = np.diff(np.minimum(reached, self.size), prepend=0)
        parents = np.repeat(np.arange(self.size), np.maximum(n_copies - 1, 0))
        for array in self.particles:
            array[n_copies == 0] = array[parents]
        return self._effective_sample_size(increment)

    def largest_increment(self, limit: float, size: float) -> float:
        """Return the most, up to ``limit``, that keeps this effective sample size."""
        high = low = limit
        while self._effective_sample_size(low) < size:
            high, low = low, low / 2
        for _ in range(6):  # within 2%
            middle = low + (high - low) / 2
            is_too_far = self._effective_sample_size(middle) < size
            low, high = (low, middle) if is_too_far else (middle, high)
        return low

    def move(self, step: Step, n_moves: int) -> float:
        """Move every particle, in short calls; return the acceptance rate."""
        per_call = max(1, int(_WORK_PER_CALL / self.model.move_cost))
        n_accepted = 0
        for block in row_blocks(self.size, n_moves, per_call):
            part = tuple(array[block] for array in self.particles)
            for done in range(0, n_moves, per_call):
                stop_if_cancelled()
                n_accepted += self.model.move(
                    self.rng, part, *step, min(per_call, n_moves - done)
                )
        self._shift()
        return n_accepted / (self.size * n_moves)

    def _shift(self) -> None:
        risks = self.particles[0]
        if not math.isfinite(risks.sum()):
            raise ValueError("The risk of a particle is NaN or infinite.")
        min_risk = float(risks.min())
        self.shifted_log_z += self.lam * (min_risk - self.min_risk)
        self.min_risk, self.gaps = min_risk, risks - min_risk

    def _effective_sample_size(self, increment: float) -> float:
        weights = np.exp(-increment * self.gaps)
        return float(weights.sum() ** 2 / np.square(weights).sum())
