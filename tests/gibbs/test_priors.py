import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skpacbayes import gibbs
from skpacbayes.gibbs.priors import as_prior

COVARIANCE = np.array([[2.0, -1.0], [-1.0, 1.0]])


def draw(prior, size=5000):
    prior = as_prior(prior)
    return prior.transform(np.random.default_rng(0).normal(size=(size, prior.n_latent)))


def two_scales(x):
    return 0.25 * stats.norm.cdf(x, scale=0.1) + 0.75 * stats.cauchy.cdf(x)


@pytest.mark.parametrize(
    ("prior", "statistic", "cdf"),
    [
        (
            gibbs.Gaussian(np.ones((2, 3)), 2),
            lambda t: t[:, 1, 2],
            stats.norm(1, 2).cdf,
        ),
        (
            gibbs.Gaussian([0, 1], [1, 3], COVARIANCE),
            lambda t: t.sum(1),
            stats.norm(1, 5**0.5).cdf,
        ),
        (gibbs.UniformBox(-1, [0, 3]), lambda t: t[:, 1], stats.uniform(-1, 4).cdf),
        (
            gibbs.UniformBall([1, 0, 0], 2),
            lambda t: t[:, 0],
            stats.beta(2, 2, -1, 4).cdf,
        ),
        (
            gibbs.SpikeAndUniform(9, 0.2, 3),
            lambda t: t[t != 0],
            stats.uniform(-3, 6).cdf,
        ),
        (
            gibbs.Mixture([gibbs.Gaussian(0, 0.1), stats.cauchy()], [1, 3]),
            np.ravel,
            two_scales,
        ),
        (stats.laplace([0, 5], 2), lambda t: t[:, 1], stats.laplace(5, 2).cdf),
        (
            stats.multivariate_normal([1, 2], COVARIANCE),
            lambda t: t.sum(1),
            stats.norm(3).cdf,
        ),
        (
            stats.multivariate_t([1, 2], COVARIANCE, 3),
            lambda t: t.sum(1),
            stats.t(3, 3).cdf,
        ),
        (stats.dirichlet([0.5, 2, 1]), lambda t: t[:, 0], stats.beta(0.5, 3).cdf),
    ],
)
def test_a_prior_has_its_law(prior, statistic, cdf):
    assert stats.kstest(statistic(draw(prior)), cdf).pvalue > 1e-3


def test_atoms_have_their_mass():
    assert_allclose(np.mean(draw(gibbs.SpikeAndUniform(10)) == 0), 0.9, atol=0.005)
    assert_allclose(
        draw(stats.bernoulli([0.1, 0.7])).mean(axis=0), [0.1, 0.7], atol=0.02
    )


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: gibbs.Gaussian([np.nan]), "mean"),
        (lambda: gibbs.Gaussian([]), "mean"),
        (lambda: gibbs.Gaussian(0, -1), "scale"),
        (lambda: gibbs.Gaussian([0, 0], [1, 1, 1]), "mean and scale"),
        (lambda: gibbs.Gaussian([0, 0], covariance=[[1, 2], [2, 1]]), "covariance"),
        (lambda: gibbs.Gaussian([0, 0], covariance=[[1, 1], [0, 1]]), "covariance"),
        (lambda: gibbs.UniformBox(1, 0), "low"),
        (lambda: gibbs.UniformBall([0], 0), "radius"),
        (lambda: gibbs.SpikeAndUniform(3, 0), "inclusion_probability"),
        (lambda: gibbs.Mixture([]), "components"),
        (lambda: gibbs.Mixture([stats.norm(), stats.norm([0, 0])]), "components"),
        (lambda: gibbs.Mixture([stats.norm()], [1, 1]), "weights"),
        (lambda: as_prior(stats.norm(scale=-1)), "prior"),
    ],
)
def test_a_bad_parameter_is_named(make, name):
    with pytest.raises(ValueError, match=name):
        make()


@pytest.mark.parametrize("prior", [stats.norm, stats.wishart(3, np.eye(2)), "normal"])
def test_an_unknown_prior_is_refused(prior):
    with pytest.raises(TypeError, match="inherit from Prior"):
        as_prior(prior)


@pytest.mark.parametrize("name", ["_Quantiles", "_Dirichlet", "_Student"])
def test_the_parts_of_a_mixture_pickled_by_the_first_release_are_found(name):
    reference = f"cskpacbayes.gibbs._priors\n{name}\n.".encode()
    assert issubclass(pickle.loads(reference), gibbs.Prior)
