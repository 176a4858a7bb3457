import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier

from skpacbayes import PACBayesMajorityVote
from tests.twins import recomputed
from tests.worlds import ClassificationWorld, allowed_violations

WORLD = ClassificationWorld()


def test_out_of_bag_it_is_half_of_the_first_order_bound():
    model = PACBayesMajorityVote(n_estimators=20, bound="first_order", random_state=0)
    model.fit(*WORLD.sample(2000, 0))
    assert 2 * model.gibbs_certificate_.bound == pytest.approx(model.certificate_.bound)


@pytest.mark.parametrize("bound", ["direct", "first_order"])
def test_it_covers_the_true_risk_and_training_errors_would_not(bound):
    n_false = n_false_in_sample = 0
    for seed in range(30):
        X, y = WORLD.sample(400, seed)
        model = PACBayesMajorityVote(
            "forest", n_estimators=5, bound=bound, random_state=seed
        )
        certificate = model.fit(X, y).gibbs_certificate_
        risks = [WORLD.risk(voter.predict(WORLD.X)) for voter in model.estimators_]
        n_false += certificate.bound < model.weights_ @ risks
        seen = np.mean(model.sample_predictions(X, 50, 0) != y)
        twin = recomputed(certificate, empirical_risk=seen, n=400, payments=())
        n_false_in_sample += twin.bound < model.weights_ @ risks
    assert n_false <= allowed_violations(30, 0.05) < n_false_in_sample


def test_it_pays_for_the_folds_and_is_withheld_with_the_vote():
    X, y = WORLD.sample(400, 0)
    voters = [FrozenEstimator(GaussianNB().fit(X, y)), GaussianNB()]
    certificate = PACBayesMajorityVote(estimators=voters).fit(X, y).gibbs_certificate_
    assert (certificate.n, certificate.payments) == (100, (("folds", 4),))
    assert not certificate.valid


@pytest.mark.parametrize("estimator", ["forest", ExtraTreeClassifier()])
def test_each_row_gets_a_fresh_voter_unless_all_share_one(estimator):
    model = PACBayesMajorityVote(estimator, n_estimators=10, lam=0, random_state=0)
    new = WORLD.X[:200]
    shares = model.fit(*WORLD.sample(200, 0)).predict_proba(new)[:, 1]
    row = np.argmin(np.abs(shares - 0.5))
    (fresh,) = model.sample_predictions(np.tile(new[row], (4000, 1)), random_state=0)
    assert 0.2 < shares[row] < 0.8
    assert fresh.mean() == pytest.approx(shares[row], abs=0.03)
    shared = model.sample_predictions(new, 200, random_state=0, same_model=True)
    own = {tuple(voter.predict(new)) for voter in model.estimators_}
    assert set(map(tuple, shared)) == own
