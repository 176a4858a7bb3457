"""The ways to a certificate, against known risks, each with a twin that fails.

The estimators here are written on public names only, as a user's would be.
"""

import numpy as np
import pytest
from scipy.stats import binom

from skpacbayes import bounds
from skpacbayes.certificate import (
    Averaged,
    Candidate,
    Drawn,
    Fixed,
    Forecast,
    RangeSquaredLoss,
    Sample,
)
from skpacbayes.certificate.objective import draws_complexity
from skpacbayes.certificate.theorems import THEOREMS
from tests.scripted import ScriptedClassifier, ScriptedRegressor, on_all_rows
from tests.worlds import allowed_violations, unpaid_bound

DELTA = 0.2
N_RUNS = 200
ALLOWED = allowed_violations(N_RUNS, DELTA)
UNIT_SQUARE = RangeSquaredLoss(0, 1)


def violations(bound_of, risk):
    streams = np.random.default_rng(0).spawn(N_RUNS)
    return sum(bound_of(rng) < risk for rng in streams)


def fit(script, errors, y=None, delta=DELTA):
    """Fit on rows where model j errs as column j of ``errors`` says."""
    y = np.arange(len(errors)) % 2 if y is None else y
    X = (y[:, None] + errors.reshape(len(y), -1)) % (y.max() + 1)
    # A last column of noise keeps the rows distinct.
    X = np.column_stack([X, np.random.default_rng(0).random(len(y))])
    return ScriptedClassifier(script, delta, random_state=0).fit(X, y)


def certify_losses(losses, delta, **options):
    model = ScriptedRegressor(on_all_rows(metric=UNIT_SQUARE, **options), delta)
    X = np.column_stack([np.sqrt(losses), np.random.default_rng(0).random(len(losses))])
    return model.fit(X, np.zeros(len(losses))).certificate_


@pytest.mark.parametrize("risk", [0.02, 0.3, 0.9])
def test_counting_fails_with_probability_at_most_delta_exactly(risk):
    found = [fit(on_all_rows(), np.arange(50) < k).certificate_ for k in range(51)]
    false = [certificate.bound < risk for certificate in found]
    assert binom.pmf(np.arange(51), 50, risk) @ false <= DELTA


@pytest.mark.parametrize("paid", [True, False])
@pytest.mark.parametrize(
    ("kind", "forecast"), [(Fixed, None), (Drawn, None), (Drawn, Forecast(0.35, 3.0))]
)
def test_the_best_of_many_models_must_pay_their_mass(paid, kind, forecast):
    def bound_of(rng):
        errors = rng.random((60, 300)) < 0.5
        best, mass = errors.mean(axis=0).argmin(), kind(np.log(300) if paid else 0.0)
        script = on_all_rows(best, mass=mass, forecast=forecast)
        return fit(script, errors).certificate_.bound

    assert (violations(bound_of, 0.5) <= ALLOWED) == paid


def test_a_drawn_mass_never_meets_the_binomial_tail():
    errors = np.arange(100) < 10
    fixed, drawn = (
        fit(on_all_rows(mass=kind(1.0)), errors).certificate_ for kind in (Fixed, Drawn)
    )
    assert (fixed.method, drawn.method) == ("binomial", "kl")
    assert fixed.bound < drawn.bound


def test_the_best_of_folds_must_pay_for_them():
    def script(sample, budget, rng):
        folds = sample.folds(5, rng)
        return [Candidate({"column_": 0}, f, f.share_of(budget)) for f in folds]

    def certificate(rng):
        return fit(script, rng.random(500) < 0.3).certificate_

    paid = violations(lambda rng: certificate(rng).bound, 0.3)
    assert paid <= ALLOWED < violations(lambda rng: unpaid_bound(certificate(rng)), 0.3)


@pytest.mark.parametrize("paid", [True, False])
def test_a_sampled_risk_must_pay_for_its_draws(paid):
    def bound_of(rng):
        sampled, terms = rng.binomial(30, 0.3) / 30, {"n_draws": 30} if paid else {}
        return THEOREMS["kl"].bound(sampled, 0.0, 10**6, DELTA, **terms)

    assert (violations(bound_of, 0.3) <= ALLOWED) == paid


def test_a_posterior_is_charged_for_few_passes():
    def bound_after(n_passes):
        mass = Averaged.of(np.full(200, 0.3), 0.0, n_passes=n_passes)
        script = on_all_rows(mass=mass, predictor="vote")
        return fit(script, np.zeros(200, int)).certificate_.bound

    exact = 2 * bounds.seeger_bound(0.3, 0.0, 200, DELTA)
    assert bound_after(1) > bound_after(100) > bound_after(None)
    assert 0.6 < bound_after(None) <= exact * (1 + 1e-9)


@pytest.mark.parametrize("mass", [Fixed(), Drawn(0.0), None], ids=str)
def test_bounds_cover_losses_that_rarely_jump(mass):
    def bound_of(rng):
        losses = np.where(rng.random(100) < 0.02, 1.0, 0.1)
        if mass is None:  # the twin trusts the sample's own variance
            return losses.mean() + 0.842 * losses.std() / 10
        forecast = Forecast(np.full(100, 0.1), 0.0)
        return certify_losses(losses, DELTA, mass=mass, forecast=forecast).bound

    assert (violations(bound_of, 0.118) <= ALLOWED) == (mass is not None)


def test_a_comparator_from_a_pilot_halves_the_slack_of_steady_losses():
    pilot, losses = np.random.default_rng(0).uniform(0.2, 0.4, (2, 300))
    tilted = certify_losses(losses, 0.05, mass=Drawn(0.0), forecast=Forecast(pilot, 0))
    plain = bounds.occam_bound(losses.mean(), 0.0, 300)
    assert 0 < tilted.bound - losses.mean() < 0.5 * (plain - losses.mean())


def test_a_well_guessed_comparator_saves_the_price_of_xi():
    script = on_all_rows(mass=Drawn(5.0), forecast=Forecast(0.1, 5.0))
    bound = fit(script, np.arange(1000) < 100, delta=0.05).certificate_.bound
    assert bound == pytest.approx(bounds.occam_bound(0.1, 5.0, 1000), rel=2e-3)


def test_the_complexity_of_an_enumerated_class_is_its_kl():
    log_prior = np.log([0.25, 0.25, 0.5])
    assert draws_complexity(np.array([0.5, 0.5, 0]), log_prior) == pytest.approx(
        np.log(2)
    )


@pytest.mark.parametrize("joint", [True, False])
def test_class_bounds_hold_jointly(joint):
    def lowest_bound(rng):
        y, errors = rng.integers(6, size=600), rng.random(600) < 0.3
        delta = DELTA if joint else 0.999  # 0.999 / 6 undoes the payment
        found = fit(on_all_rows(), errors, y, delta).class_certificates_
        return min(certificate.bound for certificate in found.values())

    assert (violations(lowest_bound, 0.3) <= ALLOWED) == joint


def test_class_bounds_keep_the_mass_and_the_payments():
    y, errors = np.array([0] * 59 + [1] * 40 + [2]), np.arange(100) % 10 == 0

    def script(sample, budget, rng):
        mass = Fixed(2.0, leave_one_out=True)
        return on_all_rows(mass=mass)(sample, budget.one_of("folds", 5), rng)

    _, second, lone = fit(script, errors, y, 0.05).class_certificates_.values()
    expected = bounds.binomial_tail_bound(4, 39, 0.05 * np.exp(-2) / 15)
    assert second.bound == pytest.approx(expected)
    assert (lone.bound, lone.valid) == (1.0, True)


def blank(n_rows, groups=None):
    return Sample(np.zeros((n_rows, 1)), np.zeros(n_rows), groups)


def test_folds_partition_the_rows():
    folds = blank(23).folds(5, np.random.default_rng(0))
    assert sorted(np.concatenate([fold.counted for fold in folds])) == list(range(23))
    assert all(sorted(np.concatenate(fold)) == list(range(23)) for fold in folds)
    assert len(blank(2).folds(5, np.random.default_rng(0))) == 2


def test_a_group_is_on_one_side_and_counts_through_one_uniform_row():
    groups = np.arange(30) // 3
    rng = np.random.default_rng(0)
    times_counted = np.zeros(30)
    for _ in range(3000):
        prior, counted = blank(30, groups).split(0.4, rng)
        assert (len(prior), len(counted), len(set(groups[counted]))) == (12, 6, 6)
        assert not set(groups[prior]) & set(groups[counted])
        times_counted[counted] += 1
    assert np.abs(times_counted - 600).max() < 4 * np.sqrt(3000 * 0.2 * 0.8)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "2 entries"), ([1, np.nan, 2], "missing"), (["a", None, "b"], "missing")],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        ScriptedClassifier(on_all_rows()).fit(np.eye(3), [0, 1, 0], groups=groups)
