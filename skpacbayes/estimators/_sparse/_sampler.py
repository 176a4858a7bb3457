"""Chains that run in rounds. Their schedule adapts between rounds, never within one."""

import numpy as np

from skpacbayes._parallel import run_tasks
from skpacbayes._typing import Floats, Indices
from skpacbayes.estimators._sparse._chain import (
    Settings,
    make_problem,
    run_chain,
    start_chain,
)
from skpacbayes.estimators._sparse._cold_start import is_far_better, start_at_lasso
from skpacbayes.estimators._sparse._design import Design
from skpacbayes.estimators._sparse._posterior import Posterior
from skpacbayes.estimators._sparse._state import NOISE, Chain
from skpacbayes.estimators._sparse._sweep import Schedule

DRAWS_PER_CHAIN = 24
FIRST_ROUND, LONGEST_ROUND = 100, 3200
# With four chains, the mean's Monte Carlo variance is then about 1% of the spread.
_SMALL_DISAGREEMENT = 0.07
_FULL_SWEEPS, _SETTLING_SWEEPS = 6, 32
_SMALL_DESIGN, _POOR_FIT, _COLD_ROUNDS = 10**5, 0.35, 3
_SURE_VISIT = 0.03  # a column this likely to be included is visited in every sweep
# The unlikely columns share this many visits in a sweep, within a range of rates.
_SPARE_VISITS, _SPARE_RATES = 2000, (1 / 48, 1 / 16)
_MOST_LEADERS, _RIVALS_PER_LEADER, _LEAST_CORRELATION = 48, 6, 0.6
_RARE_BLOCKS = 0.25  # the chance of a block move when no columns look alike
_NO_PAIRS = np.empty((0, 2), np.intp)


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
        self._rivals: dict[int, list[int]] = {}

    def explore(self) -> Posterior:
        """Run one short chain to find the likely columns, and a second if in doubt."""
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
        length = n_sweeps or FIRST_ROUND
        schedule = self.plan(pilot)
        found = self.run(self.start(n_chains), schedule, length // 3 + 1)
        chains = [self._catch_up(chain, pilot.chains[0]) for chain in found.chains]
        found = self.run(chains, schedule, length // 6 + 1)
        while True:
            found = self.run(found.chains, self.plan(found), length, DRAWS_PER_CHAIN)
            # The dearer another round would be, the more is forgiven.
            tolerance = _SMALL_DISAGREEMENT * (length / FIRST_ROUND) ** (1 / 3)
            if n_sweeps or length >= LONGEST_ROUND or found.disagreement < tolerance:
                return found
            length *= 2

    def start(self, n_chains: int) -> list[Chain]:
        """Return chains at the empty model."""
        return [
            start_chain(self.design, self.settings, self.rng) for _ in range(n_chains)
        ]

    def plan(self, found: Posterior) -> Schedule:
        """Spend the next round's work where the last one found the posterior."""
        rates, pairs = _visit_rates(found), self._pair_rivals(found.mean)
        rates[pairs] = 1.0
        return Schedule(rates, pairs, 1.0 if len(pairs) else _RARE_BLOCKS)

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
        everywhere = Schedule(np.ones(self.design.n_columns), _NO_PAIRS, _RARE_BLOCKS)
        return self._focus(self.run([chain], everywhere, _FULL_SWEEPS))

    def _focus(self, found: Posterior) -> Posterior:
        schedule = Schedule(_visit_rates(found), _NO_PAIRS, _RARE_BLOCKS)
        return self.run(found.chains, schedule, _SETTLING_SWEEPS, _SETTLING_SWEEPS // 2)

    def _may_be_trapped(self, warm: Posterior) -> bool:
        """Whether a cold start could help, and is cheap or likely to be needed."""
        n_rows, n_columns = self.design.n_rows, self.design.n_columns
        if self.settings.half_width or self.settings.inclusion == 1:
            return False
        is_worth_it = (
            n_rows * n_columns <= _SMALL_DESIGN or warm.energies.mean() > _POOR_FIT
        )
        return 4 * n_columns > n_rows and bool(is_worth_it)

    def _catch_up(self, chain: Chain, leader: Chain) -> Chain:
        """Move a chain to the leader's model if that is far better than its own."""
        if not is_far_better(self._problem, leader, chain):
            return chain
        scalars = leader.scalars.copy()
        scalars[NOISE] = self.settings.noise or scalars[NOISE]
        return leader._replace(scalars=scalars, credit=chain.credit)

    def _pair_rivals(self, mean: Floats) -> Indices:
        """Pair the columns that matter most with those that could stand in for them."""
        sizes = np.abs(mean)
        notable = np.flatnonzero(sizes > 0.05 * sizes.max(initial=0.0))
        leaders = notable[np.argsort(-sizes[notable])[:_MOST_LEADERS]].tolist()
        if new := [leader for leader in leaders if leader not in self._rivals]:
            self._find_rivals(np.array(new))
        pairs = {
            (min(leader, rival), max(leader, rival))
            for leader in leaders
            for rival in self._rivals[leader]
        }
        return np.array(sorted(pairs), np.intp).reshape(-1, 2)

    def _find_rivals(self, leaders: Indices) -> None:
        norms = np.sqrt(self.design.squares)
        for leader, products in zip(leaders, self.design.gram(leaders), strict=True):
            likeness = np.abs(products) / (norms * norms[leader])
            likeness[leader] = 0.0
            # Ties must fall the same way for dense, sparse and rescaled features.
            alike = np.flatnonzero(likeness > _LEAST_CORRELATION + 1e-7)
            order = np.argsort(-likeness[alike].round(6), kind="stable")
            self._rivals[leader] = alike[order[:_RIVALS_PER_LEADER]].tolist()


def _visit_rates(found: Posterior) -> Floats:
    lowest = np.clip(_SPARE_VISITS / max(found.inclusion.size, 1), *_SPARE_RATES)
    return np.clip(found.inclusion / _SURE_VISIT, lowest, 1.0)
