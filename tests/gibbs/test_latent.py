import numpy as np
import pytest
from scipy import stats

from skpacbayes import gibbs
from skpacbayes.gibbs._latent import LatentModel, Reference
from skpacbayes.gibbs._particles import Step


@pytest.mark.parametrize("scale", [1e-9, 0.3, 1.0])
@pytest.mark.parametrize("root", [None, np.array([[1.0, 0.0], [0.6, 0.8]])])
def test_moves_keep_their_target_under_a_wrong_reference(root, scale):
    """At lam = 3, the energy z_0^2 / 2 divides the first coordinate by 2.

    At the smallest scale only the moves of one coordinate go anywhere.
    """
    model = LatentModel(lambda thetas: thetas[:, 0] ** 2 / 2, gibbs.Gaussian([0, 0]))
    rng = np.random.default_rng(0)
    start = rng.standard_normal((20_000, 2)) * [0.5, 1]
    particles = model.risk(start), start.copy()
    reference = Reference(np.array([0.4, -0.5]), np.array([0.8, 0.7]), root)
    model.move(rng, particles, Step(3.0, scale, reference), 8)
    assert np.mean(np.abs(particles[1] - start) > 0.01) > 0.8
    for column in (particles[1] * [2, 1]).T:
        assert stats.kstest(column, "norm").pvalue > 1e-3
