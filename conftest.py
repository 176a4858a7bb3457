"""Makes every run of the tests and doctests repeatable."""

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seed_global_state():
    """An estimator whose ``random_state`` is None draws from here."""
    np.random.seed(0)  # noqa: NPY002
