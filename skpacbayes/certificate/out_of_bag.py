"""A vote's errors outside its voters' bags, from which its bounds follow.

Bags are drawn without looking at the data. So a voter's errors outside its bag are
those of a held-out model, and so are a pair's outside both bags.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from skpacbayes._utils.typing import Array, Floats, Indices

# Counts over this many rows are exact in float32, and a block of them is small.
_BLOCK_ROWS = 4096


class Rates(NamedTuple):
    """Each voter's and each pair's rate, with the fewest rows behind any of them.

    A pair's rate is that of both being wrong, or for the C-bound of disagreeing.
    """

    risks: Floats
    n: int
    pair_rates: Floats
    n_pairs: int

    def under(self, weights: Floats) -> tuple[Any, Any, Any]:
        """Return a voter's and a pair's mean rate, and the KL from equal weights."""
        risk, pair_rate = weights @ self.risks, 0.0
        if self.pair_rates.size:
            pair_rate = np.sum(weights @ self.pair_rates * weights, axis=-1)
        kl = np.sum(xlogy(weights, weights * self.risks.size), axis=-1)
        return np.minimum(risk, 1.0), np.minimum(pair_rate, 1.0), np.maximum(kl, 0.0)


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Weights on voters, against equal prior weights.

    Attributes
    ----------
    method : {"first_order", "tandem", "c_bound"}
        The theorem, which must be chosen beforehand.
    outside, wrong : ndarray of shape (n_voters, n_bytes)
        Bits packed along the rows that count: outside a voter's bag, and wrong there.
    weights : ndarray of shape (n_voters,)
        The posterior, which may be any.
    known : Rates or None
        The result of :meth:`rates` for all the rows, if it is at hand.
    """

    method: str
    outside: Array
    wrong: Array
    weights: Floats
    known: Rates | None = None

    def rates(self, selected: Array) -> Rates:
        """Count errors on the rows that a mask selects, one block at a time."""
        if self.known is not None and selected.all():
            return self.known
        n_voters = len(self.outside)
        sizes, errors = np.zeros((2, n_voters))
        n_paired = 0 if self.method == "first_order" else n_voters
        shared, events = np.zeros((2, n_paired, n_paired))
        for start in range(0, selected.size, _BLOCK_ROWS):
            keep = np.flatnonzero(selected[start : start + _BLOCK_ROWS])
            outside = _unpack(self.outside, start, keep)
            wrong = _unpack(self.wrong, start, keep)
            sizes += outside.sum(axis=1)
            errors += wrong.sum(axis=1)
            if self.method == "tandem":
                events += wrong @ wrong.T
            elif self.method == "c_bound":  # of two classes, exactly one voter is wrong
                one_way = wrong @ (outside - wrong).T
                events += one_way + one_way.T
            if n_paired:
                shared += outside @ outside.T
        return Rates(
            errors / np.maximum(sizes, 1),
            int(sizes.min()),
            events / np.maximum(shared, 1),
            int(shared.min(initial=sizes.min())),
        )

    def share_outside(self, n_rows: int) -> float:
        """Return the share of the rows that the first bag leaves out."""
        return float(np.unpackbits(self.outside[0]).sum()) / n_rows

    def without_copies(self, ids: Indices) -> "OutOfBag":
        """Take a row to be in a bag if any row with its id is."""
        outside = np.empty_like(self.outside)
        for own, bits in zip(outside, self.outside, strict=True):
            is_seen = np.zeros(ids.max() + 1, bool)
            is_seen[ids[np.unpackbits(bits, count=ids.size) == 0]] = True
            own[:] = np.packbits(~is_seen[ids])
        return replace(self, outside=outside, wrong=self.wrong & outside, known=None)


def _unpack(bits: Array, start: int, keep: Indices) -> Array:
    block = np.unpackbits(bits[:, start // 8 : (start + _BLOCK_ROWS) // 8], axis=1)
    return block.take(keep, axis=1).astype(np.float32)
