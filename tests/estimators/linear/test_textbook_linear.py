"""With a data-free prior and a given ``lam``, the posteriors are the textbook ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm

from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier

LAM = 40.0
RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 1))
Y = X[:, 0] + 0.5 * RNG.normal(size=100) > 0.4
X[:3], Y[:3] = 7, False  # outliers, which leave the prior's unit at 1
ROWS = np.column_stack([X, np.ones(100)])


def test_the_gibbs_posterior_matches_quadrature():
    nodes = norm.ppf((np.arange(300) + 0.5) / 300)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    density = np.exp(-LAM * np.mean((grid @ ROWS.T > 0) != Y, axis=1))
    model = GibbsLinearClassifier(
        lam=LAM, prior_fraction=0, n_particles=4000, n_moves=6, random_state=0
    ).fit(X, Y)
    for power in (1, 2):
        found = model.particle_weights_ @ model.particles_[:, 0] ** power
        exact = np.average(grid**power, axis=0, weights=density)
        assert_allclose(found, exact, rtol=0.08)
    log_partition = model.path_["log_partition"][-1]
    assert log_partition == pytest.approx(np.log(density.mean()), abs=0.08)


@pytest.mark.parametrize("covariance", ["isotropic", "full"])
def test_the_gaussian_minimises_the_free_energy(covariance):
    def free_energy(mean, root):
        margins = (2 * Y - 1) * (ROWS @ mean) / np.linalg.norm(ROWS @ root, axis=1)
        kl = (mean @ mean + np.sum(root**2) - 2) / 2 - np.linalg.slogdet(root)[1]
        return LAM * norm.sf(margins).mean() + kl

    def of_vector(v):
        full = np.array([[v[2], 0], [v[3], v[4]]])
        return free_energy(v[:2], full if covariance == "full" else v[2] * np.eye(2))

    lowest = minimize(of_vector, [0, 0, 1, 0, 1]).fun
    model = VariationalLinearClassifier(
        lam=LAM, prior_fraction=0, covariance=covariance, random_state=0
    ).fit(X, Y)
    found = model.gibbs_certificate_
    stored = free_energy(model.posterior_mean_[0], model.posterior_root_)
    assert stored == pytest.approx(lowest, abs=0.01)
    assert LAM * found.empirical_risk + found.complexity == pytest.approx(stored)
