"""The random stream of a fit."""

from functools import lru_cache

import numpy as np
from sklearn.utils import check_random_state

from skpacbayes._utils.typing import Seed


def make_stream(random_state: Seed, n_rows: int) -> np.random.Generator:
    """Turn ``random_state`` into a Generator that also depends on the number of rows.

    A search tries each ``lam`` on fewer rows than it refits on, so the refit's draws
    are fresh: the choice of ``lam`` cannot have seen them.
    """
    draw = _remembered if type(random_state) is int else _draw_seed
    return np.random.default_rng([*draw(random_state), n_rows])


def _draw_seed(random_state: Seed) -> tuple[int, ...]:
    words = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32)
    return tuple(words.tolist())


# Seeding a RandomState takes a tenth of a small fit or report.
_remembered = lru_cache(_draw_seed)
