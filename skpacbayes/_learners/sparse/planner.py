"""Where a round spends its work. Any plan leaves the posterior invariant."""

import numpy as np

from skpacbayes._learners.sparse.design import Design
from skpacbayes._learners.sparse.posterior import Posterior
from skpacbayes._learners.sparse.sweep import Schedule
from skpacbayes._utils.typing import Floats, Indices

_SURE_VISIT = 0.03  # a column this likely to be included is visited in every sweep
# The unlikely columns share this many visits in a sweep, within a range of rates.
_SPARE_VISITS, _SPARE_RATES = 2000, (1 / 48, 1 / 16)
_MOST_LEADERS, _RIVALS_PER_LEADER, _LEAST_CORRELATION = 48, 6, 0.6
_RARE_BLOCKS = 0.25  # the chance of a block move when no columns look alike
_NO_PAIRS = np.empty((0, 2), np.intp)


class Planner:
    """Makes schedules, and remembers which columns of its design look alike."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._rivals: dict[int, list[int]] = {}

    def everywhere(self) -> Schedule:
        """Visit every column in every sweep."""
        return Schedule(np.ones(self.design.n_columns), _NO_PAIRS, _RARE_BLOCKS)

    def without_swaps(self, found: Posterior) -> Schedule:
        """Favour the likely columns, without the cost of a search for their rivals."""
        return Schedule(_visit_rates(found), _NO_PAIRS, _RARE_BLOCKS)

    def plan(self, found: Posterior) -> Schedule:
        """Spend the next round's work where the last one found the posterior."""
        rates, pairs = _visit_rates(found), self._pair_rivals(found.mean)
        rates[pairs] = 1.0
        return Schedule(rates, pairs, 1.0 if len(pairs) else _RARE_BLOCKS)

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
