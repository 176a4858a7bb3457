"""The choice of the fold that counts, which alone may read every row."""

import math
from collections.abc import Callable

import numpy as np

from skpacbayes._utils.constraints import given, whole_from
from skpacbayes._utils.typing import Floats
from skpacbayes.certificate import Sample, Split
from skpacbayes.certificate.sample import easiest

# The most rows in a bag of the small vote that guesses which fold is the easiest.
_GUESS_ROWS = 4000
# Among this many rows or groups, a choice of fold gains less than it costs.
_MANY_UNITS, _USUAL_FOLDS = 60_000, 4

FOLDS = whole_from(2).or_one_of("auto")
_Guess = Callable[[Sample, float, np.random.Generator], Floats]


def pick_fold(
    sample: Sample, cv: int | str, guess_losses: _Guess, rng: np.random.Generator
) -> tuple[Split, np.random.Generator]:
    """Return the fold of least guessed loss, and a stream that the guess left alone.

    The guess is given the share of the rows for a bag.
    """
    if sample.n_units >= _MANY_UNITS:
        # By default, the counted rows grow as the root of all rows.
        n_parts = given(cv) or _USUAL_FOLDS * math.sqrt(sample.n_units / _MANY_UNITS)
        return sample.split(1 - 1 / n_parts, rng), rng
    folds = sample.folds(given(cv) or _USUAL_FOLDS, rng)
    guess_rng, *streams = rng.spawn(1 + len(folds))
    bag = min(0.5, _GUESS_ROWS / sample.y.size)
    fold = easiest(folds, guess_losses(sample, bag, guess_rng))
    return fold, streams[[f is fold for f in folds].index(True)]
