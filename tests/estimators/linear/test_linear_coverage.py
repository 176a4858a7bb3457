"""Violation rates under a known true risk, and broken twins that exceed them."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier
from skpacbayes.certificate import Budget
from skpacbayes.linear import _linear_base as _linear
from skpacbayes.linear import _split_choice, classifiers
from skpacbayes.linear._gaussian_fit import WhitenedGaussian
from tests.worlds import ClassificationWorld, allowed_violations, is_false

DELTA = 0.2
NOISE = ClassificationWorld(20, signal=0, size=500)
WORLDS = {
    "noise": (NOISE, 40),
    "rare class": (ClassificationWorld(3, 3, 4, rarity=2, tails=2, size=500), 80),
    "wide": (ClassificationWorld(140, signal=4, size=500), 24),
}
STARVED = GibbsLinearClassifier(n_particles=3, n_moves=2)
HASTY = VariationalLinearClassifier(n_draws=4, max_iter=5)
FREE = {"prior_fraction": 0, "lam": 100.0}
MODES = [
    {},
    {"hold_out": False, "prior_fraction": 0.3, "lam": 100.0},
    FREE,
    {"hold_out": False, "prior_fraction": 0.4, "predictor": "vote"},
    {"predictor": "vote", "class_weight": "balanced"},
    {"hold_out": False, "prior_fraction": 0.3, "kernel": "rbf", "n_components": 8},
]


def count_violations(model, world, n_rows, n_runs):
    """Count false certificates of predict, of the draws, and of any class."""
    counts = np.zeros(3)
    for seed in range(n_runs):
        model = clone(model).set_params(delta=DELTA, random_state=seed)
        model.fit(*world.sample(n_rows, seed))
        predictions = model.predict(world.X)
        gibbs_risk = world.risk(model.sample_predictions(world.X, 30, seed))
        counts += [
            is_false(model.certificate_, model, world),
            gibbs_risk > model.gibbs_certificate_.bound,
            any(
                world.risk(predictions, label=label) > certificate.bound
                for label, certificate in model.class_certificates_.items()
            ),
        ]
    return counts


def leak_counted_rows(monkeypatch):
    fit = _split_choice.fit_centre
    monkeypatch.setattr(
        _split_choice,
        "fit_centre",
        lambda task, _: fit(task, np.arange(task.y.size)),
    )


def fit_the_posterior_to_counted_rows(monkeypatch):
    build = _linear.local_prior
    monkeypatch.setattr(
        _linear,
        "local_prior",
        lambda task, centre, _: build(
            task, centre, np.tile(np.arange(task.y.size), 20)
        ),
    )


def treat_particles_as_a_finite_class(monkeypatch):
    run = classifiers.run_smc

    def run_without_masses(*arguments, **options):
        draws = run(*arguments, **options)
        return replace(draws, log_masses=np.log(draws.weights))

    monkeypatch.setattr(classifiers, "run_smc", run_without_masses)


def forget_the_density_ratio(monkeypatch):
    draw = WhitenedGaussian.draw
    monkeypatch.setattr(
        WhitenedGaussian,
        "draw",
        lambda self, rng, n: (draw(self, rng, n)[0], np.full(n, -np.log(n))),
    )


@pytest.mark.parametrize(
    ("model", "world", "fault"),
    [
        (HASTY, ClassificationWorld(100, signal=0, size=500), leak_counted_rows),
        (
            clone(STARVED).set_params(prior_fraction=0, lam=400.0, n_moves=100),
            NOISE,
            treat_particles_as_a_finite_class,
        ),
        (
            VariationalLinearClassifier(),
            ClassificationWorld(100, signal=0, size=500),
            fit_the_posterior_to_counted_rows,
        ),
        (clone(HASTY).set_params(**FREE), NOISE, forget_the_density_ratio),
    ],
)
def test_certificates_hold_and_broken_ones_do_not(model, world, fault, monkeypatch):
    allowed = allowed_violations(50, DELTA)
    assert count_violations(model, world, 40, 50).max() <= allowed
    fault(monkeypatch)
    assert count_violations(model, world, 40, 50)[0] > allowed


@pytest.mark.slow
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("model", [STARVED, HASTY], ids=["gibbs", "variational"])
def test_every_mode_is_covered(model, mode, world):
    counts = count_violations(clone(model).set_params(**mode), *WORLDS[world], 100)
    assert counts.max() <= allowed_violations(100, DELTA)


@pytest.mark.slow
def test_the_best_fold_must_be_paid_for(monkeypatch):
    world, allowed = ClassificationWorld(2, signal=0), allowed_violations(400, DELTA)
    assert count_violations(HASTY, world, 400, 400).max() <= allowed
    monkeypatch.setattr(Budget, "one_of", lambda self, choice, n_options: self)
    monkeypatch.setattr(Budget, "check_covers", lambda self, budgets: None)
    assert count_violations(HASTY, world, 400, 400)[0] > allowed
