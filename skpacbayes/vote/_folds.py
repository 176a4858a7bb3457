"""The choice of the fold that counts, which alone may read every row."""

from collections.abc import Callable

import numpy as np

from skpacbayes._utils.typing import Floats
from skpacbayes.certificate import Sample, Split
from skpacbayes.certificate.sample import easiest

# The share of a bagged vote's size that guesses which fold is the easiest.
GUESS_SHARE = 0.25
# The most rows in their bags. Among many more, one fold is about as easy as another.
_GUESS_ROWS = 4000


def pick_fold(
    sample: Sample,
    cv: int,
    guess_losses: Callable[[Sample, float, np.random.Generator], Floats],
    rng: np.random.Generator,
) -> tuple[Split, np.random.Generator]:
    """Return the fold of least guessed loss, and a stream that the guess left alone.

    The guess is given the share of the rows for a bag.
    """
    folds = sample.folds(cv, rng)
    guess_rng, *streams = rng.spawn(1 + len(folds))
    bag = min(0.5, _GUESS_ROWS / sample.y.size)
    fold = easiest(folds, guess_losses(sample, bag, guess_rng))
    return fold, streams[[f is fold for f in folds].index(True)]
