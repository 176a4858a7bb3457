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
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Fixed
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

    If there is none, ``shortfall`` says why, and the threshold is infinite.
    """

    threshold: float
    mass: Fixed
    terms: Terms
    shortfall: str | None = None

    def certify(self, metric: Metric, budget: Budget, grouped: bool) -> Certificate:
        """Return the requirement as a statement of its own."""
        certificate = issue(self.terms, budget, metric, reason=self.shortfall)
        return replace(certificate, grouped=grouped)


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
    n_rows: int,
) -> Cut:
    """Meet the requirement on the counted rows, and also on the ``fresh`` ones.

    ``n_rows``, all that ``fit`` had, serves only to say how many would be enough.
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
    if cut is not None:
        return cut
    action = "every" if name == "recall" else "no"
    needed = math.ceil(math.log(level) / math.log1p(-limit))
    kind = {"recall": "positives", "specificity": "negatives"}.get(name, "alarms")
    hint = "No threshold came close, so more rows alone are unlikely to help."
    if nats > 0:
        factor = max(-math.log(level) / nats, 1 + 1 / n_rows)
        hint = f"About {math.ceil(factor * n_rows):,} rows in all would do."
    elif name != "precision":
        hint = "None of them counts."
    return Cut(
        -math.inf if name == "recall" else math.inf,
        Fixed(math.log(2)),
        _NOTHING,
        f"No threshold can be shown to give a {name} of {share:g}, so predict calls "
        f"{action} row positive. That takes at least {needed:,} {kind} among the rows "
        f"that count. {hint} Or require less, lower cv, or improve the model.",
    )


def _take_order_statistic(
    parts: list[Scores], metric: Any, limit: float, level: float
) -> tuple[Cut | None, float]:
    is_recall = isinstance(metric, Recall)
    sign, found = 1 if is_recall else -1, []
    for part in parts:
        scores = np.sort(sign * part.values[part.is_positive == is_recall])
        m = scores.size
        k = np.count_nonzero(bdtr(np.arange(m), m, limit) <= level * (1 - _MARGIN))
        if k == 0:
            return None, -m * math.log1p(-limit)
        found.append((float(scores[k - 1]), Terms("binomial", (k - 1) / m, 0.0, m)))
    score = min(score for score, _ in found)
    terms = max((terms for _, terms in found), key=lambda terms: terms.bound(level))
    threshold = sign * math.nextafter(_just_below(score), -math.inf)
    # The rows share half the mass. The other half is for the infinite threshold, or for
    # the other class's rate, unless the check for copies, which reads it, had a say.
    other = (Specificity if is_recall else Recall)(metric.label)
    mass = Fixed(
        math.log(2 * parts[0].values.size),
        True,
        free_for=other if len(parts) == 1 else None,
    )
    return Cut(threshold, mass, terms), 0.0


def _test_in_order(
    parts: list[Scores], pilot: Scores, limit: float, level: float
) -> tuple[Cut | None, float]:
    """Descend from where the pilot expects the clearest pass; stop at a failure."""
    grid = _just_below(np.unique(pilot.values)[::-1])
    if grid.size == 0:
        return None, 0.0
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
        return None, float(nats[:, 0].min())
    tested = p_values[:, :n_passed]
    worst = np.unravel_index(np.argmax(tested), tested.shape)
    risk, n = float(rates[worst]), int(alarms[worst])
    terms = Terms("fixed_sequence", risk, 0.0, n, (("limit", limit),))
    return Cut(float(grid[n_passed - 1]), Fixed(math.log(2 * grid.size)), terms), 0.0


def _just_below(scores: Any) -> Any:
    return scores - np.maximum(_MARGIN, batch_rounding(scores)) * np.abs(scores)


def _count_alarms(rows: Scores, thresholds: Floats) -> Array:
    """Return the false alarms, and all the alarms, at each threshold."""
    parts = np.sort(rows.values[~rows.is_positive]), np.sort(rows.values)
    return np.array([part.size - np.searchsorted(part, thresholds) for part in parts])
