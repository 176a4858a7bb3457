"""From some rows to their posterior: a pilot chain, then the chains."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import erfcx, ndtr, ndtri

from skpacbayes._utils.class_weights import ClassWeight, row_weights, to_mean_one
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.sparse._chains import ChainSettings, Sampler
from skpacbayes.sparse._design import design_effect, make_design
from skpacbayes.sparse._summary import Summary

_LARGEST_LEVERAGE = 0.8  # near 1, a left-out residual cannot be estimated
# A column's unit is its standard deviation, or this share of its range if that is more.
# Otherwise a rare category, or a feature with one outlier, gets a huge slab.
_LEAST_SHARE_OF_RANGE = 1 / 9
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
    classes: Array | None
    has_intercept: bool
    settings: ChainSettings
    weights: Floats | None = None
    class_weight: ClassWeight = None
    n_sweeps: int | None = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def weigh(self, rows: Indices) -> tuple[Indices, Floats]:
        """Return those of some rows that have weight, and theirs, at a mean of 1."""
        weights = np.ones(rows.size) if self.weights is None else self.weights[rows]
        if self.classes is not None:
            labels: Any = self.y[rows]
            weights = row_weights(self.class_weight, self.classes, labels, weights)
        is_kept = to_mean_one(weights) > 0
        return rows[is_kept], to_mean_one(weights[is_kept])


class Pilot:
    """A short chain on some rows, which ignores ``lam``, and the chains after it.

    Only :meth:`losses` depends on any other row.
    """

    def __init__(self, learner: Learner, rows: Indices, rng: Generator) -> None:
        X, y, self.learner, self.rows = learner.X, learner.y, learner, np.sort(rows)
        rows, weights = learner.weigh(self.rows)
        temperature = design_effect(X, y, learner.groups, rows, rng)
        if is_binary := learner.classes is not None:  # a probit takes no weights
            rows = _resample(rows, weights / temperature, learner.groups, rng)
            weights, temperature = np.ones(rows.size), 1.0
        self.settings = learner.settings._replace(temperature=temperature)
        # A stated slab is in standard deviations, whatever the range.
        least_unit = 0.0 if self.settings.half_width else _LEAST_SHARE_OF_RANGE
        self.design = make_design(
            X, y, rows, weights, learner.has_intercept, is_binary, least_unit
        )
        self._first_sign = 2.0 * y[rows[0]] - 1
        if self.design.signs.size and np.ptp(self.design.signs) == 0:
            # One class has no finite intercept, so regress on the constant signs.
            self.design = replace(self.design, signs=np.empty(0))
        found, self._is_start = self._sampler(self.settings, rng).run_pilot()
        self.summary = self._in_probit_units(found)

    def sample(self, lam: float | None, n_chains: int, rng: Generator) -> Summary:
        """Return the posterior at ``lam``; None samples that too."""
        settings, learner = self.settings, self.learner
        if lam is not None:
            precision = 2 * max(lam, _LEAST_LAM) / self.design.n_rows
            if learner.classes is not None:  # less latent noise is a wider slab
                signal = min(precision, _LARGEST_SIGNAL)
                half_width = settings.half_width * math.sqrt(signal)
                half_width = half_width and max(half_width, _LEAST_HALF_WIDTH)
                settings = settings._replace(signal=signal, half_width=half_width)
            else:
                settings = settings._replace(noise=1 / precision)
        sampler = self._sampler(settings, rng)
        found = sampler.sample(self.summary, self._is_start, n_chains, learner.n_sweeps)
        return self._in_probit_units(found)

    def extend(self, rng: Generator) -> Summary:
        """Continue the one chain, and return what it finds."""
        sampler, last = self._sampler(self.settings, rng), self.summary
        schedule = sampler.schedule(last)
        found = sampler.run(last.chains, schedule, _SHORT_SWEEPS, _SHORT_DRAWS)
        return self._in_probit_units(found)

    def left_out_errors(self, summary: Summary) -> Floats:
        """Estimate the residual that each row would have, were its group left out."""
        leverage = min(self.settings.temperature * summary.leverage, _LARGEST_LEVERAGE)
        return (self.learner.y - self._scores(summary))[self.rows] / (1 - leverage)

    def losses(self) -> Floats:
        """Guess the certified loss of every row of the data, up to a factor."""
        learner, scores = self.learner, self._scores(self.summary)
        if learner.classes is not None:
            return ndtr(_SHARPNESS * (1 - 2 * learner.y) * scores)
        sizes = np.abs(learner.y - scores)
        return np.minimum(sizes / (sizes.mean() or 1.0), _CAP_IN_MEAN_SIZES) ** 2

    def _scores(self, summary: Summary) -> Floats:
        coef, intercept = summary.design.to_user_units(summary.mean)
        return self.learner.X @ coef + intercept

    def _sampler(self, settings: ChainSettings, rng: Generator) -> Sampler:
        learner = self.learner
        return Sampler(self.design, settings, rng, learner.n_jobs, learner.verbose)

    def _in_probit_units(self, summary: Summary) -> Summary:
        """Give a classifier's design the mean latent target, and the units in which
        the normal distribution function of a score is the chance of its class."""
        design = summary.design
        if self.learner.classes is None:
            return summary
        if not design.signs.size:
            # Laplace's rule of succession gives the one class its chance.
            score = -self._first_sign * float(ndtri(1 / (design.n_rows + 2)))
            summary.design = replace(design, target_mean=score, target_scale=0.0)
            return summary
        level, noise = float(summary.levels.mean()), float(summary.noises.mean())
        fitted, root = design.combine(summary.mean), math.sqrt(noise)
        margins = design.signs * (fitted + level) / root
        tails = erfcx(np.minimum(margins, 30) / -math.sqrt(2))
        hazards = math.sqrt(2 / math.pi) / tails
        target = fitted + root * design.signs * hazards
        scale = (noise + summary.prediction_variance) ** -0.5
        summary.design = replace(
            design,
            target=target - design.constant * target.mean(),
            target_mean=level * scale,
            target_scale=scale,
        )
        return summary


def _resample(
    rows: Indices, rates: Floats, groups: Indices | None, rng: Generator
) -> Indices:
    """Repeat each row at its rate, rounded at random and evenly over the groups."""
    if np.all(rates == 1):
        return rows
    order = rng.permutation(rows.size)
    if groups is not None:
        order = order[np.argsort(groups[rows[order]], kind="stable")]
    counts = np.diff(np.ceil(np.cumsum(rates[order]) - 1e-6), prepend=0)
    return np.sort(rows[order].repeat(counts.astype(np.intp)))
