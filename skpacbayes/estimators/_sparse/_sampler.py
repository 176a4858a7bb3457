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
from skpacbayes.estimators._sparse._design import Design
from skpacbayes.estimators._sparse._posterior import Posterior
from skpacbayes.estimators._sparse._state import Chain
from skpacbayes.estimators._sparse._sweep import Schedule

DRAWS_PER_CHAIN = 24
FIRST_ROUND, LONGEST_ROUND = 100, 3200
# With four chains, the mean's Monte Carlo variance is then about 1% of the spread.
_SMALL_DISAGREEMENT = 0.07
_FULL_SWEEPS, _SETTLING_SWEEPS = 6, 32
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
        """Run one short chain, at first over every column, to find the likely ones."""
        everywhere = Schedule(np.ones(self.design.n_columns), _NO_PAIRS, _RARE_BLOCKS)
        found = self.run(self.start(1), everywhere, _FULL_SWEEPS)
        focused = everywhere._replace(rates=_visit_rates(found))
        return self.run(found.chains, focused, _SETTLING_SWEEPS, _SETTLING_SWEEPS // 2)

    def sample(
        self, pilot: Posterior, n_chains: int, n_sweeps: int | None
    ) -> Posterior:
        """Return the last round of new chains.

        Without ``n_sweeps``, rounds double in length until the chains agree.
        """
        length = n_sweeps or FIRST_ROUND
        found = self.run(self.start(n_chains), self.plan(pilot), length // 2 + 1)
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
