"""Without hidden layers, both objectives have minimisers that are easy to find."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm

from skpacbayes import PACBayesMLPClassifier
from skpacbayes.neural_network import mlp

RNG = np.random.default_rng(0)
X = RNG.standard_normal((300, 2))
Y = X @ [1, -0.5] + 0.5 * RNG.standard_normal(300) > 0.2
X[:3] *= 8  # outliers, with wrong labels
Y[:3] ^= True


def scaled_inputs(model):
    scaling = model.posterior_["scaling"]
    return np.c_[(X - scaling["offset"]) / scaling["scale"], np.ones(len(X))]


@pytest.mark.parametrize("lam", [3.0, 30.0, 3000.0])
def test_a_held_out_network_is_the_mode_under_a_standard_normal_prior(lam):
    model = PACBayesMLPClassifier((), lam=lam, max_iter=300, random_state=0).fit(X, Y)
    inputs, rows = scaled_inputs(model), np.delete(np.arange(300), model.held_out_rows_)
    targets = 0.005 + 0.99 * Y[rows]

    def objective(weights):
        scores = inputs[rows] @ weights
        risk = np.mean(np.logaddexp(0, scores) - targets * scores)
        return lam * risk + weights @ weights / 2

    scores = X @ model.coefs_[0][:, 0] + model.intercepts_[0]
    best = minimize(objective, np.zeros(3)).x
    assert_allclose(scores, inputs @ best, rtol=0.03, atol=0.03)


@pytest.mark.parametrize("lam", [30.0, 300.0])
def test_the_posterior_minimises_lam_times_its_error_rate_plus_kl(lam, monkeypatch):
    priors, make_prior = [], mlp.data_free_prior

    def record(*arguments):
        priors.append(make_prior(*arguments))
        return priors[-1]

    monkeypatch.setattr(mlp, "data_free_prior", record)
    model = PACBayesMLPClassifier((), prior_fraction=0, lam=lam, random_state=0)
    posterior = model.fit(X, Y).posterior_
    basis, (centre,), (spread,) = (
        posterior["basis"],
        priors[0].centres,
        priors[0].spreads,
    )
    inputs, centre = scaled_inputs(model) @ basis, basis.T @ centre[:, 0]

    def objective(point):
        """The exact error rate of a Gaussian over linear rules is a normal tail."""
        mean, deviation = point[:3], np.exp(point[3:])
        margins = (2 * Y - 1) * (inputs @ mean) / np.sqrt(inputs**2 @ deviation**2)
        squares = (deviation**2 + (mean - centre) ** 2) / spread**2
        kl = np.sum((squares - 1) / 2 + np.log(spread / deviation))
        return lam * norm.sf(margins).mean() + kl

    ours = np.r_[basis.T @ posterior["means"][0], np.log(posterior["deviations"][0])]
    best = minimize(objective, np.zeros(6)).fun
    assert objective(ours.ravel()) == pytest.approx(best, abs=0.3)
