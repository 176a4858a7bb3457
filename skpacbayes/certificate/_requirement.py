"""A threshold on scores that meets a required recall, specificity or precision.

Recall falls as the threshold rises. So cut at the k-th lowest score of m positives:
the recall there is below q only if fewer than k of them lie under the true quantile,
a binomial event that needs no union bound. Specificity is the mirror image. Precision
is not monotone, so thresholds are tested in an order that a pilot fixes.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from skpacbayes import divergences
from skpacbayes._utils.constraints import check, interval, one_of
from skpacbayes._utils.outputs import batch_rounding
from skpacbayes._utils.typing import Array, Floats
from skpacbayes.certificate._text import units
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Fixed, Sample
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.named_metrics import Recall, Specificity
from skpacbayes.certificate.theorems import Terms
from skpacbayes.certificate.value import Certificate, issue

_NAMES = "recall", "specificity", "precision"
# Covers the rounding of a tail, and of a score that is computed in another batch.
_MARGIN = 1e-9
_NOTHING = Terms("trivial", 1.0, 0.0, 0)


class Scores(NamedTuple):
    """Some rows' scores, and whether each row is of the positive class."""

    values: Floats
    is_positive: Array


class Cut(NamedTuple):
    """A threshold, what choosing it costs, and the proof that it meets the need.

    ``terms`` are for the counted rows, and then for those without a copy. If no
    threshold will do, or only a constant prediction, ``shortfall`` says so.
    """

    threshold: float
    mass: Fixed
    terms: list[Terms]
    shortfall: str | None = None

    def certify(self, metric: Metric, budget: Budget, grouped: bool) -> Certificate:
        """Return the requirement as a statement of its own."""
        terms = max(self.terms, key=lambda terms: terms.bound(budget.level))
        return issue(terms, budget, metric, reason=self.shortfall, grouped=grouped)


_NO_ALARMS = Cut(math.inf, Fixed(math.log(2)), [_NOTHING])


def check_requirement(require: Any) -> None:
    """Refuse anything but one known name with a share."""
    if not (isinstance(require, Mapping) and len(require) == 1):
        raise ValueError(
            "require must be a dict with one entry, such as {'recall': 0.9}, as one "
            f"threshold can be set for one need; got {require!r}."
        )
    ((name, share),) = require.items()
    check("The key of require", name, one_of(*_NAMES))
    check(f"The required {name}", share, interval(0, 1))


def choose_threshold(
    metric: Metric,
    share: float,
    counted: Scores,
    fresh: Array | None,
    pilot: Scores,
    level: float,
    sample: Sample,
) -> Cut:
    """Meet the requirement on the counted rows, and also on the ``fresh`` ones.

    ``sample`` serves only to say how many rows, or groups, would be enough.
    """
    if not (np.isfinite(counted.values).all() and np.isfinite(pilot.values).all()):
        raise FloatingPointError("No threshold: the model's scores are not finite.")
    name, parts = metric.name, [counted]
    if fresh is not None:
        parts.append(Scores(counted.values[fresh], counted.is_positive[fresh]))
    limit = (1 - share) * (1 - _MARGIN)
    if name == "precision":
        cut, nats = _test_in_order(parts, pilot, limit, level)
    else:
        cut, nats = _take_order_statistic(parts, metric, limit, level)
    if cut.terms[0] != _NOTHING:
        is_flagged = counted.values >= cut.threshold
        if is_flagged.any() and not is_flagged.all():
            return cut
        return cut._replace(
            shortfall=f"A {name} of {share:g} is met only by calling "
            f"{'every' if is_flagged.any() else 'no'} row positive, so predict is "
            "constant. The model's scores tie, as a single tree's do, or rank the "
            "classes poorly. Use a model with finer scores, or require less."
        )
    action = "every" if name == "recall" else "no"
    needed = math.ceil(math.log(level) / math.log1p(-limit))
    kind = {"recall": "positives", "specificity": "negatives"}.get(name, "alarms")
    unit, n_units = units(sample.groups is not None), sample.n_units
    hint = f"No threshold came close, so more {unit} alone are unlikely to help."
    if nats > 0:
        factor = max(-math.log(level) / nats, 1 + 1 / n_units)
        hint = f"About {math.ceil(factor * n_units):,} {unit} in all would do."
    elif name != "precision":
        hint = "None of them counts."
    each = ", one row of each group" * (sample.groups is not None)
    return cut._replace(
        shortfall=f"No threshold can be shown to give a {name} of {share:g}, so "
        f"predict calls {action} row positive. That takes at least {needed:,} {kind} "
        f"among the rows that count{each}. {hint} Or require less, lower cv, or "
        "improve the model."
    )


def _take_order_statistic(
    parts: list[Scores], metric: Any, limit: float, level: float
) -> tuple[Cut, float]:
    """Return the cut, and for one that fails the nats of evidence that it had."""
    is_recall = isinstance(metric, Recall)
    sign = 1 if is_recall else -1
    ordered = [np.sort(sign * p.values[p.is_positive == is_recall]) for p in parts]
    ranks = [
        np.count_nonzero(
            bdtr(np.arange(s.size), s.size, limit) <= level * (1 - _MARGIN)
        )
        for s in ordered
    ]
    pairs = list(zip(ordered, ranks, strict=True))
    score = min(float(scores[k - 1]) if k else -math.inf for scores, k in pairs)
    # Given the labels, these scores are independent of the other class's rows. Copies
    # may move the cut down by some of them, and j steps have the mass 1/((j+1)(j+2)).
    steps = np.count_nonzero(ordered[0][: ranks[0]] > score)
    mass = Fixed(
        math.log(2),
        other_class=(Specificity if is_recall else Recall)(metric.label),
        other_class_complexity=math.log((steps + 1) * (steps + 2)),
    )
    if score == -math.inf:
        nats = -ordered[np.argmin(ranks)].size * math.log1p(-limit)
        return Cut(sign * score, mass, [_NOTHING]), nats
    # For other metrics the rows share half the mass, and the infinite cut has the rest.
    n_rows = parts[0].values.size
    mass = replace(mass, complexity=math.log(2 * n_rows), leave_one_out=True)
    terms = [Terms("binomial", (k - 1) / s.size, 0.0, s.size) for s, k in pairs]
    return Cut(sign * math.nextafter(_just_below(score), -math.inf), mass, terms), 0.0


def _test_in_order(
    parts: list[Scores], pilot: Scores, limit: float, level: float
) -> tuple[Cut, float]:
    """Descend from where the pilot expects the clearest pass; stop at a failure."""
    grid = _just_below(np.unique(pilot.values)[::-1])
    if grid.size == 0:
        return _NO_ALARMS, 0.0
    errors, alarms = _count_alarms(pilot, grid)
    # One more false alarm keeps a few lucky rows at the top from setting the start.
    grid = grid[np.argmax((limit * (alarms + 1) - errors - 1) / np.sqrt(alarms + 1)) :]
    errors, alarms = np.stack([_count_alarms(part, grid) for part in parts], axis=1)
    p_values = np.where(alarms > errors, bdtr(errors, alarms, limit), 1.0)
    passes = np.append(p_values.max(axis=0) <= level * (1 - _MARGIN), False)
    n_passed = int(np.argmin(passes))
    rates = errors / np.maximum(alarms, 1)
    if n_passed == 0:
        nats = alarms * divergences.kl_bernoulli(np.minimum(rates, limit), limit)
        return _NO_ALARMS, float(nats[:, 0].min())
    tested = p_values[:, :n_passed]
    worst = np.unravel_index(np.argmax(tested), tested.shape)
    risk, n = float(rates[worst]), int(alarms[worst])
    terms = Terms("fixed_sequence", risk, 0.0, n, (("limit", limit),))
    return Cut(float(grid[n_passed - 1]), Fixed(math.log(2 * grid.size)), [terms]), 0.0


def _just_below(scores: Any) -> Any:
    return scores - np.maximum(_MARGIN, batch_rounding(scores)) * np.abs(scores)


def _count_alarms(rows: Scores, thresholds: Floats) -> Array:
    """Return the false alarms, and all the alarms, at each threshold."""
    parts = np.sort(rows.values[~rows.is_positive]), np.sort(rows.values)
    return np.array([part.size - np.searchsorted(part, thresholds) for part in parts])
