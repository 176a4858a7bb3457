import numpy as np
import pytest

from skpacbayes import certify_predictions
from tests.report_audit import DELTA, MODES, audit, true_value
from tests.worlds import allowed_violations


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_no_statement_fails_more_often_than_delta(mode):
    false, allowed = audit(mode, 50), allowed_violations(50, DELTA)
    assert max(false["report"], false["threshold"], false["interval"]) <= allowed
    assert false["said"] >= 45


def test_the_audit_catches_estimates_that_pose_as_limits():
    false = audit("wrapped regressor", 30)
    assert false["report"] <= allowed_violations(30, DELTA) < false["twin"]


@pytest.mark.parametrize(
    "metric", ["f1", "precision", "roc_auc", "balanced_accuracy", "log_loss", "r2"]
)
def test_one_limit_alone_is_true_and_at_thrice_the_level_is_not(metric):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=50_000)
    y, score = latent + rng.normal(size=latent.size) + 3, 1 / (1 + np.exp(1 - latent))
    guess, clip = latent + 3, 3
    if metric != "r2":
        y, guess = (y > 4).astype(int), (score > 0.4).astype(int)
    truth = true_value(metric, y, guess, score, np.ones(y.size), clip)
    false = {0.2: 0, 0.6: 0}
    for _ in range(200):
        rows = rng.integers(y.size, size=400)
        for delta in false:
            scores = None if metric == "r2" else score[rows]
            entry = certify_predictions(
                y[rows], guess[rows], scores, metric, delta=delta, clip=clip
            )[metric]
            false[delta] += not entry.lower <= truth <= entry.upper
    assert false[0.2] <= allowed_violations(200, 0.2) < false[0.6]
