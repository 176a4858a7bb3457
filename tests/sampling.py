"""Samples without repeated rows, and the promise of ``sample_predictions``."""

import numpy as np
import pytest

from tests.worlds import ClassificationWorld


class DistinctRows(ClassificationWorld):
    """For tests that count rows. A finite world's repeats would be taken for copies."""

    def sample(self, n, seed):
        X, y = super().sample(n, seed)
        return X + 1e-3 * np.random.default_rng([seed, 2]).standard_normal(X.shape), y


def assert_fresh_or_shared_models(model, row, n_copies=50, n_draws=1000):
    """On copies of one row, fresh models give binomial counts; shared ones agree."""
    copies = np.tile(row, (n_copies, 1))
    fresh = model.sample_predictions(copies, n_draws, 0)
    shared = model.sample_predictions(copies, n_draws, 0, same_model=True)
    assert fresh.shape == shared.shape == (n_draws, n_copies)
    assert np.all(shared == shared[:, :1])

    labels, totals = np.unique(fresh, return_counts=True)
    label, chance = labels[totals.argmax()], totals.max() / fresh.size
    assert chance < 0.95
    counts = np.sum(fresh == label, axis=1)
    assert counts.var() == pytest.approx(n_copies * chance * (1 - chance), rel=0.2)
    assert np.mean(shared == label) == pytest.approx(chance, abs=0.065)
