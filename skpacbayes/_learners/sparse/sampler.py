"""Chains that run in rounds. Their schedule adapts between rounds, never within one."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._learners.sparse.collinearity import CorrelatedPairs
from skpacbayes._learners.sparse.conditionals import INCLUSION, NOISE, Chain, Problem
from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.moves import LARGEST_BLOCK, Block, Schedule, run_sweeps
from skpacbayes._learners.sparse.starts import (
    falls_short,
    is_far_better,
    refit,
    start_at_contrasts,
    start_at_lasso,
)
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Floats, Indices, Matrix

# Sweeps: the fewest that show whether chains agree, and a limit to the time of a fit.
_FIRST_ROUND, LONGEST_ROUND = 100, 3200
_DRAWS_PER_CHAIN = 24  # four chains then give a standard deviation to about 7%
# With four chains, the mean's Monte Carlo variance is then about 1% of the posterior's.
_SMALL_DISAGREEMENT = 0.07
# Sweeps over fewer rows are cheap, and with many collinear columns, chains that agree
# on those rows can still disagree on new ones. Their first round is this much longer.
_FEW_ROWS, _FEW_ROWS_FACTOR = 128, 8
# The pilot visits every column in a few sweeps, which are dear, then the likely ones.
_FULL_SWEEPS, _FOCUSED_SWEEPS = 6, 32
# A start at the Lasso is tried where it is cheap, as on this many entries, or likely to
# be needed, as when this share of the target's variance is left.
_SMALL_DESIGN, _POOR_FIT = 10**5, 0.35
_LASSO_ROUNDS = 3  # to shed the Lasso's spurious columns before it is judged
_SURE_VISIT = 0.03  # a column this likely to be included is visited in every sweep
# Unlikely columns share this many visits in a sweep, so that wide data stays cheap, at
# rates that still bring each up twice in the first round.
_SPARE_VISITS, _SPARE_RATES = 2000, (1 / 48, 1 / 16)
_RARE_BLOCKS = 0.25  # the chance of a block move, which uncorrelated columns need less
_WORK_PER_CALL = 2e8  # multiplications between two chances for Ctrl-C
_WORK_PER_VISIT = 300  # beside the product with the column
_MOST_ROWS = 4000  # enough to measure a spread of errors
_NO_PAIRS = np.empty((0, 2), np.intp)


class Settings(NamedTuple):
    """The noise variance, chance of inclusion and slab half-width; 0 samples one.

    A sampled noise variance is about ``temperature`` times that of the residuals.
    """

    noise: float = 0.0
    inclusion: float = 0.0
    half_width: float = 0.0
    temperature: float = 1.0


class Run(NamedTuple):
    """A chain's last state, what the kernel recorded, and evenly spaced draws.

    ``totals`` and ``lengths`` have one entry for each half of the run.
    """

    chain: Chain
    totals: Floats
    lengths: Floats
    trace: Floats
    supports: list[Indices]
    values: list[Floats]


class Summary:
    """What some runs of equal length found, in the units of their design.

    ``energies`` and ``noises`` have a row for each chain.
    """

    def __init__(self, design: Design, runs: Sequence[Run]) -> None:
        self.design, self.runs = design, runs
        self.chains = [run.chain for run in runs]
        sums, chances, visits = np.sum([run.totals for run in runs], axis=(0, 1))
        self.energies, self.noises = np.stack([run.trace.T for run in runs], axis=1)
        self.mean = sums / self.energies.size
        # A very short run leaves some columns unvisited, at their prior chance.
        self.inclusion = np.full(design.n_columns, runs[0].chain.scalars[INCLUSION])
        np.divide(chances, visits, self.inclusion, where=visits > 0)

    @cached_property
    def draws(self) -> sparse.csr_array:
        """The stored draws, one to a row, chain after chain."""
        supports = [support for run in self.runs for support in run.supports]
        values = [value for run in self.runs for value in run.values]
        starts = np.cumsum([0, *map(len, supports)])
        return sparse.csr_array(
            (np.concatenate(values), np.concatenate(supports), starts),
            shape=(len(supports), self.design.n_columns),
        )

    @cached_property
    def prediction_variance(self) -> float:
        """The posterior variance of a training row's prediction, on average."""
        return self._variance(self.design.combine_draws(self.draws))

    @cached_property
    def disagreement(self) -> float:
        """The share of that variance that lies between the halves of the chains."""
        if not self.runs[0].lengths.all():
            return 1.0
        means = [run.totals[:, 0] / run.lengths[:, None] for run in self.runs]
        between = self._variance(self.design.combine(np.concatenate(means)))
        # Chains that never move differ from each other by rounding alone.
        return min(between / (self.prediction_variance + 1e-20), 1.0)

    @property
    def r_hat(self) -> float:
        """The split potential scale reduction of the predictions, pooled over rows."""
        return (1 - self.disagreement) ** -0.5 if self.disagreement < 1 else math.inf

    def errors(self, y: Floats, rows: Indices) -> Floats:
        """Return each draw's errors on some raw rows, over the scale of the target."""
        X, rows = self.design.X, rows[:: math.ceil(rows.size / _MOST_ROWS)]
        draws, intercepts = self.design.draws_to_user_units(self.draws)
        errors = y[rows, None] - predict_draws(X, draws, rows) - intercepts
        return errors / (self.design.target_scale or 1.0)

    def _variance(self, predictions: Floats) -> float:
        deviations = (predictions - predictions.mean(axis=0)).ravel()
        count = max(len(predictions) - 1, 1) * self.design.n_rows
        return float(deviations @ deviations) / count


class Sampler:
    """Samples the posterior of one design. Every schedule leaves it invariant."""

    def __init__(
        self,
        design: Design,
        settings: Settings,
        rng: np.random.Generator,
        n_jobs: int | None = 1,
        verbose: bool | int = False,
    ) -> None:
        self.design, self.rng, self.n_jobs, self.verbose = design, rng, n_jobs, verbose
        self._problem = _make_problem(design, settings)
        self._pairs = CorrelatedPairs(design)

    def run_pilot(self) -> Summary:
        """Run one short chain to find the likely columns, and others if in doubt."""
        pilot = self._burn_in(self.start())
        if self._problem.half_width or self._problem.inclusion == 1:
            return pilot  # the prior may rule out the other starts
        pilot = self._try_lasso(pilot)
        start = start_at_contrasts(self._problem, self.design, pilot.chains[0])
        return pilot if start is None else self._burn_in(start)

    def sample(self, pilot: Summary, n_chains: int, n_sweeps: int | None) -> Summary:
        """Return the last round of new chains, after half as many sweeps to warm up.

        Without ``n_sweeps``, rounds double in length until the chains agree.
        """
        schedule = self.schedule(pilot)
        is_short = self.design.n_rows < min(self.design.n_columns, _FEW_ROWS)
        factor = _FEW_ROWS_FACTOR if is_short and len(schedule.pairs) else 1
        length = n_sweeps or _FIRST_ROUND * factor
        chains = [self.start() for _ in range(n_chains)]
        chains = self.run(chains, schedule, length // 3 + 1).chains
        chains = self._restart_stuck(chains, pilot.chains[0])
        last = self.run(chains, schedule, length // 6 + 1)
        while True:
            last = self.run(last.chains, self.schedule(last), length, _DRAWS_PER_CHAIN)
            # Accept a larger R-hat when another round would be expensive.
            tolerance = _SMALL_DISAGREEMENT * (length / _FIRST_ROUND) ** (1 / 3)
            if n_sweeps or length >= LONGEST_ROUND or last.disagreement < tolerance:
                return last
            length *= 2

    def start(self) -> Chain:
        """Return a chain at the empty model, ready for about ten coefficients."""
        problem, size = self._problem, self.design.n_columns
        inclusion = problem.inclusion or min(0.5, 10 / max(size, 1))
        # Under a fixed width the scale only shapes a proposal, which should be flat.
        scale = (4 * problem.half_width) ** 2 or 1 / max(size * inclusion, 1)
        scalars = np.array([0.0, problem.noise or 1.0, inclusion, scale, 0.0])
        credit = self.rng.random(size)
        return Chain(np.zeros(size), np.ones(size), self.design.target, scalars, credit)

    def schedule(self, last: Summary) -> Schedule:
        """Spend the next round's work where the last one found the posterior."""
        rates, pairs = _visit_rates(last.inclusion), self._pairs.of(last.mean)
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
        return Summary(self.design, runs)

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

    def _restart_stuck(self, chains: list[Chain], pilot: Chain) -> list[Chain]:
        """Restart at the pilot any chain that is far worse or lacks a contrast."""
        problem, scalars = self._problem, pilot.scalars.copy()
        scalars[NOISE] = problem.noise or scalars[NOISE]  # the pilot ignored ``lam``
        needed = refit(problem, self.design, pilot).contrasted()
        return [
            pilot._replace(scalars=scalars, credit=chain.credit)
            if falls_short(chain.coef[needed], pilot.coef[needed]).any()
            or is_far_better(problem, pilot, chain)
            else chain
            for chain in chains
        ]


def predict_draws(X: Matrix, draws: Matrix, rows: Indices) -> Floats:
    """Return ``X[rows] @ draws.T``, reading only the columns that the draws use."""
    used = np.unique(draws.indices)
    return X[np.ix_(rows, used)] @ draws[:, used].toarray().T


def leverage_temperature(errors: Floats) -> float:
    """Return the mean squared error weighted by leverage, over the plain one.

    It is about 1 for even noise. Where a few rows are both influential and badly fitted
    it is larger, and a posterior as cold as the noise suggests would overfit them. So
    few rows measure it poorly, and it is kept to at most 3.
    """
    leverages, squares = errors.var(axis=1), np.mean(errors**2, axis=1)
    even = leverages.sum() * squares.mean()
    if not even > 0:
        return 1.0
    return float(np.clip(leverages @ squares / even, 1.0, 3.0))


def _visit_rates(inclusion: Floats) -> Floats:
    lowest = np.clip(_SPARE_VISITS / max(inclusion.size, 1), *_SPARE_RATES)
    return np.clip(inclusion / _SURE_VISIT, lowest, 1.0)


def _make_problem(design: Design, settings: Settings) -> Problem:
    """Put dense and sparse designs in the one form that the kernel is compiled for."""
    stored = design.stored
    if sparse.issparse(stored):
        values, indices, starts = stored.data, stored.indices, stored.indptr
    else:
        values, indices = stored.ravel(), np.empty(0)
        starts = np.arange(design.n_columns + 1) * stored.shape[1]
    return Problem(
        values,
        indices.astype(np.uint32),
        starts.astype(np.intp),
        design.offsets,
        design.squares,
        float(design.n_rows),
        *map(float, settings),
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
    n_columns, length, side = chain.coef.size, chain.residual.size, LARGEST_BLOCK + 1
    block = Block(
        np.empty(n_columns, np.intp),
        np.empty(length),
        np.empty((side, side)),
        np.empty(side),
    )
    run = Run(
        chain, np.zeros((2, 3, n_columns)), np.zeros(2), np.empty((n_sweeps, 2)), [], []
    )
    n_visits = schedule.rates.sum() + 4 * len(schedule.pairs) + side * side
    work = n_visits * (length + _WORK_PER_VISIT)
    n_draws = min(n_draws, n_sweeps)
    for draw in range(n_draws):
        first, last = n_sweeps * draw // n_draws, n_sweeps * (draw + 1) // n_draws
        half = 2 * draw // n_draws
        run.lengths[half] += last - first
        for sweeps in row_blocks(last - first, work, _WORK_PER_CALL):
            trace = run.trace[first:last][sweeps]
            run_sweeps(rng, problem, schedule, chain, block, run.totals[half], trace)
        run.supports.append((chain.coef != 0).nonzero()[0])  # faster on booleans
        run.values.append(chain.coef[run.supports[-1]])
    return run
