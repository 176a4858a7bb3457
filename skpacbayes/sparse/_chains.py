"""Chains that run in rounds. Their schedule adapts between rounds, never within one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._conditionals import COLUMN, NOISE_FLOOR, STATE, Chain, Problem
from skpacbayes.sparse._contrasts import find_contrasts
from skpacbayes.sparse._design import N_KINDS, SparseDesign, flatten
from skpacbayes.sparse._moves import LARGEST_BLOCK, Schedule, Scratch, run_sweeps
from skpacbayes.sparse._summary import Run, Snapshot, Summary

# Sweeps: the fewest that show whether chains agree, and a limit to the time of a fit.
_FIRST_ROUND, LONGEST_ROUND = 64, 4096
_DRAWS_PER_CHAIN = 24  # four chains then give a standard deviation to about 7%
# With four chains, the mean's Monte Carlo variance is then about 1% of the posterior's.
_SMALL_DISAGREEMENT = 0.1
# A latent target slows the chains, so they run longer and need agree less. The mean's
# Monte Carlo variance is then 3% of the posterior's, which an error rate hardly feels.
_LATENT_FACTOR, _LATENT_DISAGREEMENT = 2, 0.27
_FEW_ROWS, _FEW_ROWS_FACTOR = 128, 8  # chains that agree on so few can differ on others
_MANY_ROWS = 1000  # for each column: the posterior is then sharp, and soon sampled
# The pilot visits every column in a few sweeps, which are dear, then the likely ones.
_FULL_SWEEPS, _FOCUSED_SWEEPS = 6, 32
_SURE_VISIT = 0.03  # a column this likely to be included is visited in every sweep
_LEAST_RATE = 1 / 32  # of visits, which brings each column up twice in the first round
_RARE_BLOCKS = 0.25  # the chance of a block move, which uncorrelated columns need less
_WORK_PER_CALL = 2e8  # multiplications between two chances for Ctrl-C
_WORK_PER_VISIT = 300  # beside the product with the column
# Each pair costs two column products in every sweep, so only the largest coefficients
# get pairs. A less correlated column seldom wins a swap.
_MOST_PAIRED, _PAIRS_EACH, _LEAST_CORRELATION = 48, 6, 0.6
_NEGLIGIBLE = 0.05  # of the largest coefficient: swapping it moves no prediction much
# A few rows leave the noise's flat prior improper, and separable classes would drive a
# classifier's slab to infinity, where chains freeze.
NOISE_CEILING, _SIGNAL_CEILING = 4.0, 100.0
_NO_PAIRS = np.empty((0, 2), np.intp)


class ChainSettings(NamedTuple):
    """The noise variance, chance of inclusion and slab half-width; 0 samples one.

    ``inclusion`` may have an entry for each raw feature. A sampled noise variance is
    about ``temperature`` times that of the residuals. ``signal`` fixes what the slab of
    each kind of column is expected to explain.
    """

    noise: float = 0.0
    inclusion: float | Floats = 0.0
    half_width: float = 0.0
    temperature: float = 1.0
    signal: float = 0.0


class Sampler:
    """Samples the posterior of one design. Every schedule leaves it invariant."""

    def __init__(
        self,
        design: SparseDesign,
        settings: ChainSettings,
        rng: Generator,
        n_jobs: int | None = 1,
        verbose: bool | int = False,
    ) -> None:
        self.design, self.rng, self.n_jobs, self.verbose = design, rng, n_jobs, verbose
        self.settings, self._problem = settings, _make_problem(design, settings)
        self._partners: dict[int, list[int]] = {}

    def run_pilot(self) -> tuple[Summary, bool]:
        """Run a short chain; say too whether later chains must start where it ends."""
        design, settings = self.design, self.settings
        pilot = self._burn_in(self.start())
        if settings.half_width or design.signs.size or np.all(pilot.chances == 1):
            # The search for contrasts is least squares under a free prior.
            return pilot, design.signs.size > 0  # a latent target is slow to settle
        coef = find_contrasts(design, pilot.chains[0].coef, settings.temperature)
        found = pilot if coef is None else self._burn_in(self._start_at(coef))
        # A slight gain is not worth starting every chain in the same mode.
        return found, found.energies.mean() < 0.85 * pilot.energies.mean()

    def sample(
        self, pilot: Summary, is_start: bool, n_chains: int, n_sweeps: int | None
    ) -> Summary:
        """Return the last round of some chains that warmed up from the empty model,
        or from the pilot's if that ``is_start``.

        Without ``n_sweeps``, rounds double in length until the chains agree.
        """
        design, is_latent = self.design, self.design.signs.size > 0
        has_few = design.n_rows < min(design.n_columns, _FEW_ROWS)
        factor = _LATENT_FACTOR if is_latent else _FEW_ROWS_FACTOR if has_few else 1
        is_sharp = design.n_rows > _MANY_ROWS * design.n_columns
        length = n_sweeps or (_FIRST_ROUND // 2 if is_sharp else _FIRST_ROUND * factor)
        starts = [pilot.chains[0] if is_start else self.start()] * n_chains
        last = self.run(starts, self.schedule(pilot), length // 2 + 1)
        while True:
            last = self.run(last.chains, self.schedule(last), length, _DRAWS_PER_CHAIN)
            # Accept a larger R-hat when another round would be expensive.
            tolerance = _SMALL_DISAGREEMENT * (length / _FIRST_ROUND) ** (1 / 3)
            tolerance = max(tolerance, is_latent * _LATENT_DISAGREEMENT)
            if n_sweeps or length >= LONGEST_ROUND or last.disagreement < tolerance:
                return last
            length *= 2

    def start(self) -> Chain:
        """Return a chain at the empty model, ready for about ten coefficients."""
        design, stated = self.design, self._problem.columns["chance"]
        state = np.zeros(1, STATE)[0]
        state["n_free"] = np.bincount(design.kinds, stated == 0, N_KINDS)
        state["n_fixed"] = np.bincount(design.kinds, stated, N_KINDS)
        state["chance"] = np.minimum(10 / np.maximum(state["n_free"], 1), 0.6)
        sizes = state["n_free"] * state["chance"] + state["n_fixed"]
        # A uniform slab ignores its scale, but a prior learnt from the chain reads it.
        state["scale"] = (4 * self.settings.half_width) ** 2 or 1 / np.maximum(sizes, 1)
        target, state["noise"], state["unit"] = design.target, 1.0, 1.0
        if design.signs.size:  # the latent target must have the labels' signs
            target, state["level"] = target * design.target_scale, design.target_mean
        return Chain(np.zeros(design.n_columns), target, target, state)

    def _start_at(self, coef: Floats) -> Chain:
        """Return a chain at a model, with a noise and a prior that suit it."""
        design, chain = self.design, self.start()
        residual, state = design.target - design.combine(coef), chain.state
        energy = residual @ residual / design.n_rows + NOISE_FLOOR
        state["noise"] = self.settings.temperature * energy
        is_chosen = (coef != 0) & (self._problem.columns["chance"] == 0)
        sizes = np.maximum(np.bincount(design.kinds, is_chosen, N_KINDS), 0.75)
        # At a chance of 1, no coefficient could leave.
        state["chance"] = np.minimum(sizes / np.maximum(state["n_free"], 1), 0.9)
        state["scale"] = coef @ coef / np.count_nonzero(coef)
        return chain._replace(coef=coef, residual=residual)

    def schedule(self, last: Summary) -> Schedule:
        """Spend the next round's work where the last one found the posterior."""
        rates, pairs = _visit_rates(last.inclusion), self._pairs(last.mean)
        rates[pairs] = 1.0
        return Schedule(rates, pairs, 1.0 if len(pairs) else _RARE_BLOCKS)

    def run(
        self, chains: list[Chain], schedule: Schedule, n_sweeps: int, n_draws: int = 1
    ) -> Summary:
        """Advance each chain by one round."""
        streams = zip(self.rng.spawn(len(chains)), chains, strict=True)
        runs = run_tasks(
            self._run_chain,
            [(rng, chain, schedule, n_sweeps, n_draws) for rng, chain in streams],
            n_jobs=self.n_jobs,
            label=f"chains of {n_sweeps} sweeps",
            verbose=self.verbose,
        )
        return Summary(self.design, runs, self._problem.columns["chance"])

    def _run_chain(
        self,
        rng: Generator,
        start: Chain,
        schedule: Schedule,
        n_sweeps: int,
        n_draws: int,
    ) -> Run:
        """Advance a copy of ``start``, in calls that are short enough to interrupt."""
        design, settings = self.design, self.settings
        chain = Chain._make(part.copy() for part in start)
        chain.state["noise"] = settings.noise or chain.state["noise"]
        n_columns, length, side = design.n_columns, design.target.size, LARGEST_BLOCK
        credit, active = rng.random(n_columns), np.empty(n_columns, np.intp)
        block = np.empty(length), np.empty((side, side)), np.empty(side)
        scratch = Scratch(credit, active, *block)
        signs = design.signs if design.signs.size else None
        given = self._problem, signs, settings.half_width or None, schedule
        # The noise's standard deviation has a flat prior; the intercept takes one row.
        shape = max(design.n_rows / 2 - 1, 0.5) / settings.temperature
        gammas = rng.standard_gamma(shape, n_sweeps)
        totals, trace = np.zeros((2, 3, n_columns)), np.empty((n_sweeps, 3 + N_KINDS))
        run = Run(chain, totals, np.zeros(2), trace, [])
        n_visits = schedule.rates.sum() + 4 * len(schedule.pairs) + side * side
        work, n_draws = n_visits * (length + _WORK_PER_VISIT), min(n_draws, n_sweeps)
        for draw in range(n_draws):
            first, last = n_sweeps * draw // n_draws, n_sweeps * (draw + 1) // n_draws
            half = 2 * draw // n_draws
            run.lengths[half] += last - first
            for part in row_blocks(last - first, work, _WORK_PER_CALL):
                drawn, traced = gammas[first:last][part], trace[first:last][part]
                run_sweeps(rng, *given, chain, scratch, drawn, totals[half], traced)
            run.draws.append(Snapshot.of(chain))
        return run

    def _pairs(self, coef: Floats) -> Indices:
        """Pair the columns that matter most with those that could replace them."""
        sizes, norms = np.abs(coef), np.sqrt(self.design.squares)
        notable = np.flatnonzero(sizes > _NEGLIGIBLE * sizes.max(initial=0.0))
        largest = notable[np.argsort(-sizes[notable])[:_MOST_PAIRED]].tolist()
        if new := [j for j in largest if j not in self._partners]:
            for j, products in zip(new, self.design.gram(np.array(new)), strict=True):
                cosines = np.abs(products) / (norms * norms[j])
                cosines[j] = 0.0
                # Ties must fall the same way for dense, sparse and rescaled features.
                alike = np.flatnonzero(cosines > _LEAST_CORRELATION + 1e-7)
                order = np.argsort(-cosines[alike].round(6), kind="stable")
                self._partners[j] = alike[order[:_PAIRS_EACH]].tolist()
        pairs = {(min(j, k), max(j, k)) for j in largest for k in self._partners[j]}
        return np.array(sorted(pairs), np.intp).reshape(-1, 2)

    def _burn_in(self, chain: Chain) -> Summary:
        """Visit every column, then the likely ones, without the cost of pairs."""
        schedule = Schedule(np.ones(self.design.n_columns), _NO_PAIRS, _RARE_BLOCKS)
        first = self.run([chain], schedule, _FULL_SWEEPS)
        schedule = schedule._replace(rates=_visit_rates(first.inclusion))
        return self.run(first.chains, schedule, _FOCUSED_SWEEPS, _FOCUSED_SWEEPS // 2)


def _visit_rates(inclusion: Floats) -> Floats:
    return np.clip(inclusion / _SURE_VISIT, _LEAST_RATE, 1.0)


def _make_problem(design: SparseDesign, settings: ChainSettings) -> Problem:
    """Put dense and sparse designs in the one form that the kernel is compiled for."""
    values, starts = flatten(design.stored)
    indices = design.stored.indices if sparse.issparse(design.stored) else np.empty(0)
    columns = np.empty(design.n_columns, COLUMN)
    columns["start"], columns["count"] = starts[:-1], np.diff(starts)
    columns["offset"], columns["squares"] = design.offsets, design.squares
    chances = np.full(design.n_features, settings.inclusion)
    columns["kind"], columns["chance"] = design.kinds, chances[design.scaling.columns]
    is_latent = design.signs.size > 0
    return Problem(
        values,
        indices.astype(np.uint32),
        columns,
        design.constant,
        float(design.n_rows),
        float(settings.signal),
        _SIGNAL_CEILING if is_latent and not settings.signal else math.inf,
        0.0 if is_latent or settings.noise else NOISE_CEILING * settings.temperature,
    )
