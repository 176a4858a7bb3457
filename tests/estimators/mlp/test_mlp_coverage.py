"""Violation rates under a known true risk, and twins with a classic fault each."""

import numpy as np
import pytest

from skpacbayes import PACBayesMLPClassifier
from skpacbayes.bounds import binomial_tail_bound, disintegrated_kl_bound
from tests.worlds import ClassificationWorld, allowed_violations, is_false

DELTA = 0.2
NOISE = ClassificationWorld(n_features=30, signal=0.0, size=500)


def fits(world, n_rows, n_runs, **parameters):
    for seed in range(n_runs):
        X, y = world.sample(n_rows, seed)
        model = PACBayesMLPClassifier(8, delta=DELTA, random_state=seed, **parameters)
        yield model.fit(X, y), model.predict(X) != y


@pytest.mark.parametrize(
    ("parameters", "broken_twin"),
    [
        ({"max_iter": 40}, lambda errors: binomial_tail_bound(errors.sum(), 60, DELTA)),
        (
            {"max_iter": 10, "prior_fraction": 0, "lam": 1e3},
            lambda errors: disintegrated_kl_bound(errors.mean(), 0.0, 60, DELTA),
        ),
    ],
    ids=["twin counts the prior rows", "twin forgets the density ratio"],
)
def test_overfitting_noise_gives_no_false_bound(parameters, broken_twin):
    n_false = n_false_twins = 0
    for model, errors in fits(NOISE, 60, 80, **parameters):
        n_false += is_false(model.certificate_, model, NOISE)
        n_false_twins += broken_twin(errors) < NOISE.risk(model.predict(NOISE.X))
    assert n_false <= allowed_violations(80, DELTA) < n_false_twins


@pytest.mark.parametrize("widths", [(), (8,)], ids=str)
def test_memorising_coin_flips_is_charged_in_full(widths):
    """Every true risk is 1/2, and the bound is near enough to show an undercharge."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 400)), rng.integers(2, size=300)
    model = PACBayesMLPClassifier(
        widths, prior_fraction=0, lam=1500.0, max_iter=100, random_state=0
    ).fit(X, y)
    certificate = model.certificate_
    assert certificate.empirical_risk < 0.06
    assert 0.5 < certificate.bound < model.gibbs_certificate_.bound
    half_charged = certificate.empirical_risk, certificate.complexity / 2
    assert disintegrated_kl_bound(*half_charged, len(y)) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"lam": 1e4},
        {"prior_fraction": 0.3, "hold_out": False, "lam": 300.0},
        {"prior_fraction": 0},
        {"prior_fraction": 0, "max_iter": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "world",
    [NOISE, ClassificationWorld(n_classes=3, signal=5, rarity=2, tails=2, size=500)],
    ids=["noise", "rare class and heavy tails"],
)
def test_every_certificate_holds(world, parameters):
    n_false = np.zeros(3)
    for model, _ in fits(world, 150, 300, **{"max_iter": 12} | parameters):
        predictions = model.predict(world.X)
        draws = model.sample_predictions(world.X, 20, random_state=0)
        n_false += [
            is_false(model.certificate_, model, world),
            world.risk(draws) > model.gibbs_certificate_.bound,
            any(
                world.risk(predictions, label=label) > certificate.bound
                for label, certificate in model.class_certificates_.items()
            ),
        ]
    assert n_false.max() <= allowed_violations(300, DELTA)
