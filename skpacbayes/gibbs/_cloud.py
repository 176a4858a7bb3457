"""A model for the sampler, and a cloud of its particles at one temperature."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from skpacbayes._utils.typing import Array, Floats
from skpacbayes.gibbs._weights import effective_size, fill_replacements

Particles: TypeAlias = tuple[Array, ...]

# Multiply-adds in one call to a kernel: about a tenth of a second.
_WORK_PER_CALL = 1e8


class Model(Protocol):
    """A prior pi, an energy E, and a move that leaves pi exp(-lam E) invariant.

    Inherit from it to get the defaults. Islands share one model, between threads or by
    pickling, so no method may change the model.
    """

    move_cost: float = 1e3
    """Rough multiply-adds in one proposal; it keeps calls to ``move`` short."""

    max_scale: float = 10.0
    """The largest ``scale`` that ``move`` may be given."""

    def draw_prior(self, rng: np.random.Generator, n_particles: int) -> Particles:
        """Return exact, independent draws: their energies, then any other arrays."""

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

        ``particles`` may be a slice of the cloud. No particle's proposal may depend on
        the other particles: that is what ``tuning`` is for.
        """

    def tune(self, particles: Particles, lam: float) -> Any:
        """Summarise the pilot's cloud for ``move``, without keeping a view of it."""
        return None

    def risks(self, particles: Particles) -> Floats:
        """Return the empirical risks, if they are not the energies."""
        return particles[0]

    def keep(self, particles: Particles) -> Particles:
        """Drop caches at the end of a run. The energies stay first."""
        return particles


class Step(NamedTuple):
    """One temperature of a schedule, and how to move there."""

    lam: float
    scale: float
    tuning: Any
    n_moves: int


@dataclass(frozen=True)
class Draws:
    """Weighted particles, with masses u such that E sum_i u_i f(theta_i) = E_pi f."""

    particles: Particles
    risks: Floats
    weights: Floats
    log_masses: Floats
    lam: float
    log_partition: float
    complexity: float  # sum_i weights_i log(weights_i / u_i)
    path: dict[str, Floats] = field(default_factory=dict)
    path_complexity: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def energies(self) -> Floats:
        return self.particles[0]

    @property
    def empirical_risk(self) -> float:
        return float(self.weights @ self.risks)


class Cloud:
    """Equally weighted particles, and their own estimate of the normaliser Z.

    log Z is held as ``level - lam * lowest``, with ``lowest`` an energy of the cloud.
    A log mass then needs no difference of huge numbers, however large ``lam`` is.
    """

    def __init__(self, model: Model, rng: np.random.Generator, size: int) -> None:
        self.model, self.rng, self.size = model, rng, size
        self.particles = model.draw_prior(rng, size)
        self.lam = self.level = self.lowest = 0.0
        self._slots = np.empty((2, size), dtype=np.intp)
        self._rebase()

    def temper(self, lam: float) -> float:
        """Reweight to ``lam`` and resample; return the effective sample size."""
        increment, self.lam = lam - self.lam, lam
        weights = np.exp(-increment * self.excess)
        self.level += math.log(weights.sum() / self.size)
        vacated, parents = self._slots
        count = fill_replacements(weights, self.rng.random(), vacated, parents)
        for array in self.particles:
            array[vacated[:count]] = array[parents[:count]]
        return effective_size(self.excess, increment)

    def move(self, step: Step) -> float:
        """Move every particle, in short calls; return the acceptance rate."""
        per_call = max(1, int(_WORK_PER_CALL / self.model.move_cost))
        block = max(1, per_call // max(1, step.n_moves))
        n_accepted = 0
        for start in range(0, self.size, block):
            part = tuple(array[start : start + block] for array in self.particles)
            for done in range(0, step.n_moves, per_call):
                n_moves = min(per_call, step.n_moves - done)
                n_accepted += self.model.move(
                    self.rng, part, step.lam, step.scale, step.tuning, n_moves
                )
        self._rebase()
        return n_accepted / max(1, self.size * step.n_moves)

    @property
    def log_partition(self) -> float:
        return self.level - self.lam * self.lowest

    @property
    def complexity(self) -> float:
        return -self.level - self.lam * float(self.excess.sum()) / self.size

    def draws(self) -> Draws:
        """Return a view of the cloud, which the next step overwrites."""
        return Draws(
            particles=self.model.keep(self.particles),
            risks=self.model.risks(self.particles),
            weights=np.full(self.size, 1 / self.size),
            log_masses=self.lam * self.excess + (self.level - math.log(self.size)),
            lam=self.lam,
            log_partition=self.log_partition,
            complexity=self.complexity,
        )

    def _rebase(self) -> None:
        energies = self.particles[0]
        if not math.isfinite(energies.sum()):
            raise ValueError("The energy of a particle is NaN or infinite.")
        lowest = float(energies.min())
        self.level += self.lam * (lowest - self.lowest)
        self.lowest = lowest
        self.excess = energies - lowest
