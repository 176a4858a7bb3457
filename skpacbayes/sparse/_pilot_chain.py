"""From some rows to their posterior: a pilot chain, row weights, then the chains."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtr, ndtri

from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.sparse._chains import ChainSettings, Sampler
from skpacbayes.sparse._design import design_effect, make_design, weigh_rows
from skpacbayes.sparse._summary import NEGLIGIBLE_LEVERAGE, Summary

# Rows are weighed as under Student's law with this many degrees of freedom. Fewer would
# aim away from the mean, which is what squared error asks for.
_DEGREES_OF_FREEDOM = 30
_CHANCE_MARGIN = 2.0  # above 2 log n, about the largest square of n normal errors
_LEAST_LAM = 1e-12  # the posterior there is the prior, to working accuracy
_LEAST_HALF_WIDTH = 5e-13  # a narrower slab is lost to rounding
_LARGEST_SIGNAL = 1e6  # of a latent target: the noise then flips one label in 3,000
_SHARPNESS = 3.0  # a row just on the right side may err once it is left out
_CAP_IN_MEAN_SIZES = 6.0  # of the residuals: about the default cap on a thousand rows
_SHORT_SWEEPS, _SHORT_DRAWS = 150, 30  # one chain, for a prior whose mixtures blur it


@dataclass(frozen=True)
class Learner:
    """The data, and every setting but ``lam``."""

    X: Matrix
    y: Floats
    groups: Indices | None
    is_binary: bool
    has_intercept: bool
    settings: ChainSettings
    n_sweeps: int | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class Pilot:
    """A short chain on some rows, which ignores ``lam``, and the chains after it.

    Only :meth:`losses` depends on any other row.
    """

    def __init__(
        self, learner: Learner, rows: Indices, rng: np.random.Generator
    ) -> None:
        X, y, self.learner = learner.X, learner.y, learner
        temperature = design_effect(X, y, learner.groups, np.sort(rows), rng)
        if learner.is_binary and temperature > 1:  # a probit cannot be tempered
            rows, temperature = _thin(rows, learner.groups, temperature, rng), 1.0
        self.settings = learner.settings._replace(temperature=temperature)
        self.design = make_design(X, y, rows, learner.has_intercept, learner.is_binary)
        self.rows = self.design.rows
        if self.design.signs.size and np.ptp(self.design.signs) == 0:
            # One class has no finite intercept, so regress on the constant signs.
            self.design = replace(self.design, signs=np.empty(0))
        self.summary = self._in_probit_units(
            self._sampler(self.settings, rng).run_pilot()
        )
        if not learner.is_binary and self.summary.leverage > NEGLIGIBLE_LEVERAGE:
            weights = row_weights(self.left_out_errors(self.summary))
            if weights is not None:
                self.design = weigh_rows(self.design, weights)
                self.summary.design = self.design  # frees the unweighted columns

    def sample(
        self, lam: float | None, n_chains: int, rng: np.random.Generator
    ) -> Summary:
        """Return the posterior at ``lam``; None samples that too."""
        settings, learner = self.settings, self.learner
        if lam is not None:
            precision = 2 * max(lam, _LEAST_LAM) / self.design.n_rows
            if learner.is_binary:  # less latent noise is the same as a wider slab
                signal = min(precision, _LARGEST_SIGNAL)
                half_width = settings.half_width * math.sqrt(signal)
                half_width = half_width and max(half_width, _LEAST_HALF_WIDTH)
                settings = settings._replace(signal=signal, half_width=half_width)
            else:
                settings = settings._replace(noise=1 / precision)
        sampler = self._sampler(settings, rng)
        found = sampler.sample(self.summary, n_chains, learner.n_sweeps)
        return self._in_probit_units(found)

    def extend(self, rng: np.random.Generator) -> tuple[Summary, Indices]:
        """Continue the one chain; return what it finds, and the correlated pairs."""
        sampler, chain = self._sampler(self.settings, rng), self.summary.chains[0]
        chain = chain if self.design.signs.size else sampler.adopt(chain)
        schedule = sampler.schedule(self.summary)
        found = sampler.run([chain], schedule, _SHORT_SWEEPS, _SHORT_DRAWS)
        return self._in_probit_units(found), sampler.schedule(found).pairs

    def left_out_errors(self, summary: Summary) -> Floats:
        """Estimate the residual that each of ``rows`` would have, were it left out."""
        return summary.left_out_residuals(self.settings.temperature)

    def losses(self, summary: Summary) -> Floats:
        """Guess the certified loss of every row of the data, up to a factor."""
        learner = self.learner
        coef, intercept = summary.design.to_user_units(summary.mean)
        scores = learner.X @ coef + intercept
        if learner.is_binary:
            return ndtr(_SHARPNESS * (1 - 2 * learner.y) * scores)
        sizes = np.abs(learner.y - scores)
        return np.minimum(sizes / (sizes.mean() or 1.0), _CAP_IN_MEAN_SIZES) ** 2

    def _sampler(self, settings: ChainSettings, rng: np.random.Generator) -> Sampler:
        learner = self.learner
        return Sampler(self.design, settings, rng, learner.n_jobs, learner.verbose)

    def _in_probit_units(self, summary: Summary) -> Summary:
        """Give a classifier's design the mean latent target, and the units in which
        the normal distribution function of a score is the chance of its class."""
        design = summary.design
        if not self.learner.is_binary:
            return summary
        if not design.signs.size:
            sign = 2.0 * design.y[design.rows[0]] - 1
            # Laplace's rule of succession gives the one class its chance.
            score = -sign * float(ndtri(1 / (design.n_rows + 2)))
            summary.design = replace(design, target_mean=score, target_scale=0.0)
            return summary
        level, noise = float(summary.levels.mean()), float(summary.noises.mean())
        fitted, root = design.combine(summary.mean), math.sqrt(noise)
        margins = design.signs * (fitted + level) / root
        hazards = math.sqrt(2 / math.pi) / erfcx(
            np.minimum(margins, 30) / -math.sqrt(2)
        )
        target = fitted + root * design.signs * hazards
        scale = (noise + summary.prediction_variance) ** -0.5
        summary.design = replace(
            design,
            target=target - design.constant * target.mean(),
            target_mean=level * scale,
            target_scale=scale,
        )
        return summary


def _thin(rows: Indices, groups: Any, step: float, rng: np.random.Generator) -> Indices:
    """Keep a random one in every ``step`` rows, evenly over their groups."""
    rows = rng.permutation(np.sort(rows))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return rows[np.arange(0, rows.size - 0.5, step).astype(np.intp)]


def row_weights(residuals: Floats) -> Floats | None:
    """Return weights that discount outliers; None if no row stands out from chance."""
    largest = np.abs(residuals).max()
    if not largest > 0:
        return None
    squares = (residuals / largest) ** 2
    squares /= squares.mean()
    if squares.max() < 2 * math.log(squares.size) + _CHANCE_MARGIN:
        return None
    return (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + squares)
