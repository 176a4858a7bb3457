"""The random stream of a fit."""

import numpy as np
from sklearn.utils import check_random_state

from skpacbayes._utils.typing import Seed


def make_stream(random_state: Seed, n_rows: int) -> np.random.Generator:
    """Turn ``random_state`` into a Generator that also depends on the number of rows.

    A search tries each ``lam`` on fewer rows than it refits on, so the refit's draws
    are fresh: the choice of ``lam`` cannot have seen them.
    """
    words = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32)
    return np.random.default_rng([*words.tolist(), n_rows])
