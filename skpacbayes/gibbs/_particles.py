"""A model for the sampler, and its particles: reweighted, resampled and moved."""

import math
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from skpacbayes._utils.typing import Array, Floats

# C-ordered arrays with a leading axis of particles: float64 empirical risks first, then
# parameters and any caches. They are all resampled together.
Particles: TypeAlias = tuple[Array, ...]
# Between the rates that are best for moves of one coordinate, 0.44, and of many, 0.23.
_TARGET_ACCEPTANCE = 0.3


class Step(NamedTuple):
    """One inverse temperature of a schedule, and the proposals to make there."""

    lam: float
    scale: float  # the length of the proposals, at most 1
    tuning: Any  # what the model's ``tune`` returned

    def adapted(self, acceptance_rate: float) -> "Step":
        """Lengthen the proposals if many were accepted, or shorten them."""
        # The offset keeps a rate of 0 from ending all moves, and the power damps the
        # correction, which would oscillate in high dimension.
        ratio = (acceptance_rate + 0.02) / (_TARGET_ACCEPTANCE + 0.02)
        return self._replace(scale=min(max(self.scale * ratio**0.75, 1e-12), 1.0))


class Model(Protocol):
    """A prior pi, a risk R_n, and a move that leaves pi exp(-lam R_n) invariant.

    Inherit from it to get the defaults. Islands share one model, between threads or by
    pickling, so no method may change the model.
    """

    risk_unit: float = 1.0
    """The risk that counts as 1 in the bound."""

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        """Return exact, independent draws: their risks, then any other arrays."""

    def move(
        self, rng: np.random.Generator, particles: Particles, step: Step, n_moves: int
    ) -> int:
        """Propose ``n_moves`` times to each particle, in place; count acceptances.

        No particle's proposal may depend on the others: ``step.tuning`` is for that.
        Ctrl-C waits for a kernel, so work in short calls, with ``stop_if_cancelled``.
        """

    def tune(self, particles: Particles, lam: float) -> Any:
        """Summarise the pilot's particles for ``move``, keeping no view of them."""
        return None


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
        return self.effective_sample_size(increment)

    def effective_sample_size(self, increment: float) -> float:
        """Return what it would be after a rise of ``lam`` by ``increment``."""
        weights = np.exp(-increment * self.gaps)
        return float(weights.sum() ** 2 / np.square(weights).sum())

    def move(self, step: Step, n_moves: int) -> float:
        """Move every particle; return the acceptance rate."""
        n_accepted = self.model.move(self.rng, self.particles, step, n_moves)
        self._shift()
        return n_accepted / (self.size * n_moves)

    def _shift(self) -> None:
        risks = self.particles[0]
        if not math.isfinite(risks.sum()):
            raise ValueError("The risk of a particle is NaN or infinite.")
        min_risk = float(risks.min())
        self.shifted_log_z += self.lam * (min_risk - self.min_risk)
        self.min_risk, self.gaps = min_risk, risks - min_risk
