"""Chains that run in rounds. Their schedule adapts between rounds, never within one."""

import numpy as np

from skpacbayes._learners.sparse.chain import (
    Settings,
    make_problem,
    run_chain,
    start_chain,
)
from skpacbayes._learners.sparse.cold_start import is_far_better, start_at_lasso
from skpacbayes._learners.sparse.contrasts import (
    contrasted_columns,
    falls_short,
    start_at_contrasts,
)
from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.planner import Planner
from skpacbayes._learners.sparse.posterior import Posterior
from skpacbayes._learners.sparse.state import INCLUSION, NOISE, Chain
from skpacbayes._learners.sparse.sweep import Schedule
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Indices

_DRAWS_PER_CHAIN = 24
_FIRST_ROUND, LONGEST_ROUND = 100, 3200
# With four chains, the mean's Monte Carlo variance is then about 1% of the spread.
_SMALL_DISAGREEMENT = 0.07
_FULL_SWEEPS, _SETTLING_SWEEPS = 6, 32
_SMALL_DESIGN = 10**5  # entries
_POOR_FIT = 0.35  # the share of the target's variance that is left
_COLD_ROUNDS = 3
_FEW_ROWS = 128


class Sampler:
    """Samples the posterior of one design."""

    def __init__(
        self,
        design: Design,
        settings: Settings,
        rng: np.random.Generator,
        n_jobs: int | None = 1,
        verbose: bool | int = False,
    ) -> None:
        self.design, self.settings, self.rng = design, settings, rng
        self.n_jobs, self.verbose = n_jobs, verbose
        self._problem = make_problem(design, settings)
        self.planner = Planner(design)

    def explore(self) -> Posterior:
        """Run one short chain to find the likely columns, and others if in doubt."""
        found = self._explore_singly()
        if not self._selects_freely():
            return found
        start = start_at_contrasts(self.design, found.chains[0], self.settings.caution)
        return found if start is None else self._settle(self._with_settings(start))

    def _explore_singly(self) -> Posterior:
        """Find the columns that help one at a time."""
        warm = self._settle(self.start(1)[0])
        if not self._may_be_trapped(warm):
            return warm
        cold = self._settle(start_at_lasso(self._problem, self.start(1)[0]))
        for _ in range(_COLD_ROUNDS):
            if cold.energies[0, -1] > warm.energies.mean() / 4:
                break  # it is on its way to where the first chain is
            cold = self._focus(cold)
        is_better = is_far_better(self._problem, cold.chains[0], warm.chains[0])
        return cold if is_better else warm

    def sample(
        self, pilot: Posterior, n_chains: int, n_sweeps: int | None
    ) -> Posterior:
        """Return the last round of new chains.

        Without ``n_sweeps``, rounds double in length until the chains agree.
        """
        schedule = self.planner.plan(pilot)
        # Sweeps over few rows are cheap. With many collinear columns, chains that agree
        # on those rows can still disagree on new ones.
        is_short = self.design.n_rows < min(self.design.n_columns, _FEW_ROWS)
        is_deceptive = is_short and len(schedule.pairs) > 0
        length = n_sweeps or _FIRST_ROUND * (8 if is_deceptive else 1)
        found = self.run(self.start(n_chains), schedule, length // 3 + 1)
        leader = pilot.chains[0]
        needed = contrasted_columns(self.design, leader, self.settings.caution)
        chains = [self._catch_up(chain, leader, needed) for chain in found.chains]
        found = self.run(chains, schedule, length // 6 + 1)
        while True:
            found = self.run(
                found.chains, self.planner.plan(found), length, _DRAWS_PER_CHAIN
            )
            # The dearer another round would be, the more is forgiven.
            tolerance = _SMALL_DISAGREEMENT * (length / _FIRST_ROUND) ** (1 / 3)
            if n_sweeps or length >= LONGEST_ROUND or found.disagreement < tolerance:
                return found
            length *= 2

    def start(self, n_chains: int) -> list[Chain]:
        """Return chains at the empty model."""
        return [
            start_chain(self.design, self.settings, self.rng) for _ in range(n_chains)
        ]

    def run(
        self, chains: list[Chain], schedule: Schedule, n_sweeps: int, n_draws: int = 1
    ) -> Posterior:
        """Advance each chain by one round."""
        tasks = [
            (stream, self._problem, schedule, chain, n_sweeps, n_draws)
            for stream, chain in zip(self.rng.spawn(len(chains)), chains, strict=True)
        ]
        label = f"chains of {n_sweeps} sweeps"
        runs = run_tasks(
            run_chain, tasks, n_jobs=self.n_jobs, label=label, verbose=self.verbose
        )
        return Posterior(self.design, runs)

    def _settle(self, chain: Chain) -> Posterior:
        return self._focus(self.run([chain], self.planner.everywhere(), _FULL_SWEEPS))

    def _focus(self, found: Posterior) -> Posterior:
        schedule = self.planner.without_swaps(found)
        return self.run(found.chains, schedule, _SETTLING_SWEEPS, _SETTLING_SWEEPS // 2)

    def _selects_freely(self) -> bool:
        """Whether any sparse model, however large its coefficients, can be a start."""
        return not self.settings.half_width and self.settings.inclusion < 1

    def _may_be_trapped(self, warm: Posterior) -> bool:
        """Whether a cold start could help, and is cheap or likely to be needed."""
        n_rows, n_columns = self.design.n_rows, self.design.n_columns
        if not self._selects_freely():
            return False
        is_worth_it = (
            n_rows * n_columns <= _SMALL_DESIGN or warm.energies.mean() > _POOR_FIT
        )
        return 4 * n_columns > n_rows and bool(is_worth_it)

    def _catch_up(self, chain: Chain, leader: Chain, needed: Indices) -> Chain:
        """Move a chain to the leader's model if that is far better than its own, or if
        the chain lacks the contrasts that the leader has in the ``needed`` columns."""
        lacks_contrast = falls_short(chain.coef[needed], leader.coef[needed]).any()
        if not lacks_contrast and not is_far_better(self._problem, leader, chain):
            return chain
        return self._with_settings(leader._replace(credit=chain.credit))

    def _with_settings(self, chain: Chain) -> Chain:
        """Return a chain whose scalars obey the settings that are fixed."""
        scalars = chain.scalars.copy()
        scalars[INCLUSION] = self.settings.inclusion or scalars[INCLUSION]
        scalars[NOISE] = self.settings.noise or scalars[NOISE]
        return chain._replace(scalars=scalars)
