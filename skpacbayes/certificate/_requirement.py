"""A threshold on scores that meets a required recall, specificity or precision.

Recall falls as the threshold rises. So cut at the k-th lowest score of m positives:
the recall there is below q only if fewer than k of them lie under the true quantile,
a binomial event that needs no union bound. Specificity is the mirror image. Precision
is not monotone, so thresholds are tested in an order that other rows fix.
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
from skpacbayes.certificate._rows import Rows
from skpacbayes.certificate._text import units
from skpacbayes.certificate.candidate import Claim, Fixed
from skpacbayes.certificate.named_metrics import Recall, Specificity
from skpacbayes.certificate.sample import Sample
from skpacbayes.certificate.theorems import NOTHING, Terms

_NAMES = "recall", "specificity", "precision"
# Covers the rounding of a tail, and of a score that is computed in another batch.
_MARGIN = 1e-9


class _Sides(NamedTuple):
    """The sorted scores of the positive rows, and of the negative ones."""

    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, rows: Rows, metric: Any) -> "_Sides":
        scores, is_positive = np.asarray(rows.ours.scores), rows.y == metric.label
        if not np.isfinite(scores).all():
            raise FloatingPointError("No threshold: the model's scores are not finite.")
        return cls(np.sort(scores[is_positive]), np.sort(scores[~is_positive]))


class Cut(NamedTuple):
    """A threshold, what choosing it costs, and the proof that it meets the need.

    ``terms`` are for the counted rows, and then for those without a copy. If no
    threshold will do, or only a constant prediction, ``shortfall`` says so.
    """

    threshold: float
    mass: Fixed
    terms: list[Terms]
    shortfall: str | None = None

    def claim(self, metric: Any, positive: int) -> Claim:
        """Return the requirement as a statement of its own."""
        erring = {"recall": positive, "specificity": 1 - positive}.get(metric.name)
        is_met = self.terms[0] != NOTHING
        return Claim(metric, self.terms, self.shortfall, erring if is_met else None)


_NO_ALARMS = Cut(math.inf, Fixed(math.log(2)), [NOTHING])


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
    metric: Any, share: float, counted: Rows, aside: Rows, level: float, sample: Sample
) -> Cut:
    """Meet the requirement on the counted rows, and also on those without a copy.

    The rows hold the positive class's scores. Those set ``aside`` order the tests of a
    precision, and ``sample`` serves only to say how many rows would be enough.
    """
    name, parts = metric.name, [_Sides.of(p, metric) for p in counted.parts(metric)]
    limit = (1 - share) * (1 - _MARGIN)
    if name == "precision":
        cut, nats = _test_in_order(parts, _Sides.of(aside, metric), limit, level)
    else:
        cut, nats = _take_order_statistic(parts, metric, limit, level)
    if cut.terms[0] != NOTHING:
        is_flagged = np.concatenate(parts[0]) >= cut.threshold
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
        f"among the rows used for the bound{each}. {hint} Or require less, lower cv, "
        "or improve the model."
    )


def _take_order_statistic(
    parts: list[_Sides], metric: Any, limit: float, level: float
) -> tuple[Cut, float]:
    """Return the cut, and for one that fails the nats of evidence that it had."""
    is_recall = isinstance(metric, Recall)
    sign = 1 if is_recall else -1
    ordered = [p.positives if is_recall else -p.negatives[::-1] for p in parts]
    tails = (bdtr(np.arange(s.size), s.size, limit) for s in ordered)
    ranks = [np.count_nonzero(tail <= level * (1 - _MARGIN)) for tail in tails]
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
        return Cut(sign * score, mass, [NOTHING]), nats
    # For other metrics the rows share half the mass, and the infinite cut has the rest.
    n_rows = sum(map(len, parts[0]))
    mass = replace(mass, complexity=math.log(2 * n_rows), leave_one_out=True)
    terms = [Terms("binomial", (k - 1) / s.size, 0.0, s.size) for s, k in pairs]
    return Cut(sign * math.nextafter(_just_below(score), -math.inf), mass, terms), 0.0


def _test_in_order(
    parts: list[_Sides], aside: _Sides, limit: float, level: float
) -> tuple[Cut, float]:
    """Descend from where the other rows show the clearest pass; stop at a failure."""
    grid = _just_below(np.unique(np.concatenate(aside))[::-1])
    if grid.size == 0:
        return _NO_ALARMS, 0.0
    errors, alarms = _count_alarms(aside, grid)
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


def _count_alarms(rows: _Sides, thresholds: Floats) -> Array:
    """Return the false alarms, and all the alarms, at each threshold."""
    right, wrong = (side.size - np.searchsorted(side, thresholds) for side in rows)
    return np.array([wrong, right + wrong])
