"""The arguments that give the lecture's posterior, against a fine quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import rel_entr, softmax
from sklearn.exceptions import NotFittedError

from skpacbayes import GibbsThresholdClassifier


@pytest.mark.parametrize("lam", [0.0, 15.0, 200.0])
def test_a_uniform_prior_on_increasing_rules_gives_the_gibbs_posterior(lam):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (40, 3))
    y = (X[:, 0] + X[:, 1] > 0.3) ^ (rng.random(40) < 0.1)
    X[:2] = [[1e6], [-1e6]]
    model = GibbsThresholdClassifier(lam, prior_range=(-1, 1), increasing=True)
    with pytest.raises(NotFittedError):
        _ = model.feature_importances_
    certificate = model.fit(X, y).gibbs_certificate_

    thresholds = np.linspace(-1, 1, 20_001)
    risks = np.mean((X[..., None] > thresholds) != y[:, None, None], axis=0)
    weights = softmax(-lam * risks)
    kl = rel_entr(weights, 1 / weights.size).sum()
    assert_allclose(model.feature_importances_, weights.sum(axis=1), atol=2e-3)
    assert_allclose(certificate.empirical_risk, np.sum(weights * risks), atol=1e-3)
    assert_allclose(certificate.complexity, kl, atol=0.01)
