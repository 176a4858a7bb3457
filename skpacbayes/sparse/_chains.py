"""Chains that run in rounds. Their schedule adapts between rounds, never within one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.sparse._conditionals import LEVEL, NOISE, UNIT, Chain, Problem
from skpacbayes.sparse._contrasts import find_contrasts
from skpacbayes.sparse._design import N_KINDS, SparseDesign, flatten
from skpacbayes.sparse._moves import LARGEST_BLOCK, Block, Schedule, run_sweeps
from skpacbayes.sparse._starts import is_far_better, start_at, start_at_lasso
from skpacbayes.sparse._summary import Run, Summary

# Sweeps: the fewest that show whether chains agree, and a limit to the time of a fit.
_FIRST_ROUND, LONGEST_ROUND = 64, 4096
_DRAWS_PER_CHAIN = 24  # four chains then give a standard deviation to about 7%
# With four chains, the mean's Monte Carlo variance is then about 1% of the posterior's.
_SMALL_DISAGREEMENT = 0.1
# A latent target slows the chains, so they run longer and need agree less. The mean's
# Monte Carlo variance is then 3% of the posterior's, which an error rate hardly feels.
_LATENT_FACTOR, _LATENT_DISAGREEMENT = 2, 0.27
_FEW_ROWS, _MANY_ROWS = 128, 1000  # in all; and for each column, of a sharp posterior
# The pilot visits every column in a few sweeps, which are dear, then the likely ones.
_FULL_SWEEPS, _FOCUSED_SWEEPS = 6, 32
# A start at the Lasso is tried where it is cheap, as on this many entries, or likely to
# be needed, as when this share of the target's variance is left.
_SMALL_DESIGN, _POOR_FIT = 10**5, 0.35
_LASSO_ROUNDS = 3  # to shed the Lasso's spurious columns before it is judged
_SURE_VISIT = 0.03  # a column this likely to be included is visited in every sweep
_LEAST_RATE = 1 / 32  # of visits, which brings each column up twice in the first round
_RARE_BLOCKS = 0.25  # the chance of a block move, which uncorrelated columns need less
_WORK_PER_CALL = 2e8  # multiplications between two chances for Ctrl-C
_WORK_PER_VISIT = 300  # beside the product with the column
# Each pair costs two column products in every sweep, so only the largest coefficients
# get pairs. A less correlated column seldom wins a swap.
_MOST_PAIRED, _PAIRS_EACH, _LEAST_CORRELATION = 48, 6, 0.6
_NEGLIGIBLE = 0.05  # of the largest coefficient: swapping it moves no prediction much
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
        rng: np.random.Generator,
        n_jobs: int | None = 1,
        verbose: bool | int = False,
    ) -> None:
        self.design, self.rng, self.n_jobs, self.verbose = design, rng, n_jobs, verbose
        self._problem = _make_problem(design, settings)
        self._partners: dict[int, list[int]] = {}

    def run_pilot(self) -> tuple[Summary, bool]:
        """Run a short chain; say too whether later chains must start where it ends."""
        first = pilot = self._burn_in(self.start())
        problem = self._problem
        if problem.half_width or problem.signs.size or np.all(problem.chances == 1):
            # The other starts are least squares under a free prior.
            return pilot, problem.signs.size > 0  # a latent target is slow to settle
        pilot = self._try_lasso(pilot)
        chain = pilot.chains[0]
        if fit := find_contrasts(self.design, chain.coef, problem.temperature):
            pilot = self._burn_in(start_at(problem, *fit, chain))
        # A slight gain is not worth starting every chain in the same mode.
        return pilot, pilot.energies.mean() < 0.85 * first.energies.mean()

    def sample(
        self, pilot: Summary, is_start: bool, n_chains: int, n_sweeps: int | None
    ) -> Summary:
        """Return the last round of some chains that warmed up from the empty model,
        or from the pilot's if that ``is_start``.

        Without ``n_sweeps``, rounds double in length until the chains agree.
        """
        is_latent = self.design.signs.size > 0
        is_sharp = self.design.n_rows > _MANY_ROWS * self.design.n_columns
        factor = 0.5 if is_sharp else _LATENT_FACTOR if is_latent else 1
        if not is_latent and self.design.n_rows < min(self.design.n_columns, _FEW_ROWS):
            factor = 8  # chains that agree on so few rows can differ on new ones
        length = n_sweeps or round(_FIRST_ROUND * factor)
        starts = [self.start() for _ in range(n_chains)]
        if is_start:
            found = pilot.chains[0]._replace(scalars=pilot.chains[0].scalars.copy())
            found.scalars[NOISE] = self._problem.noise or found.scalars[NOISE]
            starts = [found._replace(credit=start.credit) for start in starts]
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
        problem, design, size = self._problem, self.design, self.design.n_columns
        chances = np.minimum(10 / np.maximum(problem.n_free, 1), 0.6)
        sizes = problem.n_free * chances + problem.n_fixed
        # Under a fixed width the scale only shapes a proposal, which should be flat.
        scales = (4 * problem.half_width) ** 2 or 1 / np.maximum(sizes, 1)
        slabs = np.column_stack(np.broadcast_arrays(chances, scales))
        target, level = design.target, 0.0
        if design.signs.size:  # the latent target must have the labels' signs
            target, level = target * design.target_scale, design.target_mean
        scalars = np.array([0.0, problem.noise or 1.0, level, 1.0])
        latent, credit = target[: design.signs.size], self.rng.random(size)
        return Chain(np.zeros(size), target, latent, scalars, slabs, credit)

    def schedule(self, last: Summary) -> Schedule:
        """Spend the next round's work where the last one found the posterior."""
        rates, pairs = _visit_rates(last.inclusion), self._pairs(last.mean)
        rates[pairs] = 1.0
        return Schedule(rates, pairs, 1.0 if len(pairs) else _RARE_BLOCKS)

    def run(
        self, chains: list[Chain], schedule: Schedule, n_sweeps: int, n_draws: int = 1
    ) -> Summary:
        """Advance each chain by one round."""
        tasks = [
            (stream, self._problem, schedule, chain, n_sweeps, n_draws)
            for stream, chain in zip(self.rng.spawn(len(chains)), chains, strict=True)
        ]
        label = f"chains of {n_sweeps} sweeps"
        runs = run_tasks(
            _run_chain, tasks, n_jobs=self.n_jobs, label=label, verbose=self.verbose
        )
        return Summary(self.design, runs, self._problem.chances)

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
        everywhere = Schedule(np.ones(self.design.n_columns), _NO_PAIRS, _RARE_BLOCKS)
        return self._focus(self.run([chain], everywhere, _FULL_SWEEPS))

    def _focus(self, last: Summary) -> Summary:
        """Favour the likely columns, without the cost of a search for pairs."""
        schedule = Schedule(_visit_rates(last.inclusion), _NO_PAIRS, _RARE_BLOCKS)
        return self.run(last.chains, schedule, _FOCUSED_SWEEPS, _FOCUSED_SWEEPS // 2)

    def _try_lasso(self, pilot: Summary) -> Summary:
        """Return a pilot that started at the Lasso, if it does far better."""
        n_rows, n_columns = self.design.n_rows, self.design.n_columns
        energy = pilot.energies.mean()
        is_worth_it = n_rows * n_columns <= _SMALL_DESIGN or energy > _POOR_FIT
        # With four rows for each column, single coefficients do stand out.
        if 4 * n_columns <= n_rows or not is_worth_it:
            return pilot
        other = self._burn_in(start_at_lasso(self._problem, self.start()))
        for _ in range(_LASSO_ROUNDS):
            if other.energies[0, -1] > energy / 4:
                break  # it is on its way to where the first chain is
            other = self._focus(other)
        is_better = is_far_better(self._problem, other.chains[0], pilot.chains[0])
        return other if is_better else pilot


def _visit_rates(inclusion: Floats) -> Floats:
    return np.clip(inclusion / _SURE_VISIT, _LEAST_RATE, 1.0)


def _make_problem(design: SparseDesign, settings: ChainSettings) -> Problem:
    """Put dense and sparse designs in the one form that the kernel is compiled for."""
    values, starts = flatten(design.stored)
    indices = design.stored.indices if sparse.issparse(design.stored) else np.empty(0)
    chances = np.full(design.n_features, settings.inclusion, float)
    chances = chances[design.scaling.columns]
    return Problem(
        values,
        indices.astype(np.uint32),
        starts,
        design.offsets,
        design.squares,
        design.constant,
        design.kinds,
        design.signs,
        chances,
        np.bincount(design.kinds, chances == 0, N_KINDS).astype(float),
        np.bincount(design.kinds, chances, N_KINDS).astype(float),
        float(design.n_rows),
        float(settings.noise),
        float(settings.half_width),
        float(settings.temperature),
        float(settings.signal),
    )


def _run_chain(
    rng: np.random.Generator,
    problem: Problem,
    schedule: Schedule,
    start: Chain,
    n_sweeps: int,
    n_draws: int,
) -> Run:
    """Advance a copy of ``start``, in calls that are short enough to interrupt."""
    chain = Chain(*map(np.array, start))
    n_columns, length, side = chain.coef.size, chain.residual.size, LARGEST_BLOCK
    block = Block(
        np.empty(n_columns, np.intp),
        np.empty(length),
        np.empty((side, side)),
        np.empty(side),
    )
    totals, trace = np.zeros((2, 3, n_columns)), np.empty((n_sweeps, 3 + N_KINDS))
    run = Run(chain, totals, np.zeros(2), trace, [], [], [])
    n_visits = schedule.rates.sum() + 4 * len(schedule.pairs) + side * side
    work = n_visits * (length + _WORK_PER_VISIT)
    n_draws = min(n_draws, n_sweeps)
    for draw in range(n_draws):
        first, last = n_sweeps * draw // n_draws, n_sweeps * (draw + 1) // n_draws
        half = 2 * draw // n_draws
        run.lengths[half] += last - first
        for sweeps in row_blocks(last - first, work, _WORK_PER_CALL):
            part = trace[first:last][sweeps]
            run_sweeps(rng, problem, schedule, chain, block, totals[half], part)
        run.supports.append((chain.coef != 0).nonzero()[0])  # faster on booleans
        run.values.append(chain.coef[run.supports[-1]] * chain.scalars[UNIT])
        run.levels.append(chain.scalars[LEVEL] * chain.scalars[UNIT])
    return run
