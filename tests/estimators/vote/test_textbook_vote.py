"""The arguments that make the vote the textbook aggregate of a finite class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpacbayes import PACBayesMajorityVote
from tests.estimators.vote.test_vote import Column, numbered, unseen


@pytest.mark.parametrize("lam", [0.0, 5.0, 80.0])
def test_first_order_weights_are_exponential_in_the_error_rates(lam):
    rng = np.random.default_rng(0)
    X = numbered(rng.standard_cauchy((200, 4)))
    y = (X[:, 0] + X[:, 1] / 2 > 0).astype(int)
    model = PACBayesMajorityVote(
        estimators=[Column(j) for j in range(4)],
        bound="first_order",
        lam=lam,
        random_state=0,
    ).fit(X, y)
    votes = (X[:, :4] > 0).T
    risks = [
        np.mean((own != y)[unseen([voter], 200)])
        for own, voter in zip(votes, model.estimators_, strict=True)
    ]
    weights = np.exp(-lam * np.array(risks))
    weights /= weights.sum()
    assert_allclose(model.weights_, weights)
    assert_allclose(model.predict_proba(X)[:, 1], weights @ votes, atol=1e-12)
