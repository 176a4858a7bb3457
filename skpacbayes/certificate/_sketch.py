"""A few of a fit's rows as short hashes, to check a later claim that rows are new."""

import numpy as np
from scipy.special import bdtrc

from skpacbayes._utils.tables import GOLDEN, as_table
from skpacbayes._utils.typing import Array, Matrix
from skpacbayes.certificate._copies import hash_examples

# 16 kB. Of 300 rows from a fit of 100,000, a dozen are among them.
_SIZE = 4096
# The chance that independent rows are taken for those of the fit.
_FALSE_ALARMS = 1e-6


def shorten(hashes: Array) -> Array:
    """Return 32 evenly spread bits of each hash."""
    half = np.uint64(32)
    return ((hashes ^ hashes >> half) * GOLDEN >> half).astype(np.uint32)


def hash_features(X: Matrix, y: Array) -> Array:
    """Hash what a pipeline's steps gave, in single precision: batches round apart."""
    with np.errstate(over="ignore"):
        return hash_examples(as_table(X).astype(np.float32), y)


def make_sketch(hashes: Array, is_whole: bool) -> Array:
    """Return the lowest short hashes in order, or all. Equal rows stay together."""
    short = shorten(hashes)
    if not is_whole and short.size > _SIZE:
        short = np.partition(short, _SIZE)[:_SIZE]
    return np.sort(short)


def shares_rows(sketch: Array, n_fitted: int, short: Array) -> bool:
    """Whether more of some new rows are in the fit than chance explains.

    Take the rows that occur exactly twice in both sets together. Independent rows are
    exchangeable, so such a pair straddles the sets no more often than a random pair.
    """
    total = n_fitted + short.size
    straddling = 2 * n_fitted * short.size / (total * (total - 1))
    if 0 < sketch.size < n_fitted:  # its last hash may lack some of its rows
        sketch, short = (part[part < sketch[-1]] for part in (sketch, short))
    kinds, counts = np.unique(np.append(sketch, short), return_counts=True)
    pairs = kinds[counts == 2]
    n_shared = np.count_nonzero(np.isin(pairs, sketch) & np.isin(pairs, short))
    return bool(
        n_shared and bdtrc(n_shared - 1, pairs.size, straddling) < _FALSE_ALARMS
    )


def find_copied(sketch: Array, short: Array) -> Array:
    """Mark the rows that are in the sketch, unless colliding hashes explain them."""
    is_found = np.isin(short, sketch)
    n_collisions = short.size * sketch.size / 2**32
    return is_found & (np.count_nonzero(is_found) > 2 + 3 * n_collisions)
