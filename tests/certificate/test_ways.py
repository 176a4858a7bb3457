"""The ways to a certificate, against known risks, each with a twin that fails."""

import numpy as np
import pytest
from scipy.stats import binom
from skpacbayes.certificate._evidence import Evidence, certify_classes
from skpacbayes.certificate._ways import (
    best_draw,
    certify_counted,
    certify_draw,
    certify_posterior,
    comparator_for_losses,
    comparator_for_risk,
    draws_complexity,
)

from skpacbayes import bounds
from skpacbayes.certificate import DeclaredLoss
from skpacbayes.certificate.candidate import (
    best_of_folds,
    encode_groups,
    split_folds,
    split_rows,
)
from tests.worlds import allowed_violations

DELTA = 0.2
N_RUNS = 400
ALLOWED = allowed_violations(N_RUNS, DELTA)


def violations(bound_of, risk):
    streams = np.random.default_rng(0).spawn(N_RUNS)
    return sum(bound_of(rng) < risk for rng in streams)


@pytest.mark.parametrize("risk", [0.02, 0.3, 0.9])
def test_counting_fails_with_probability_at_most_delta_exactly(risk):
    false = [certify_counted(np.arange(50) < k, DELTA).bound < risk for k in range(51)]
    assert binom.pmf(np.arange(51), 50, risk) @ false <= DELTA


@pytest.mark.parametrize("paid", [True, False])
@pytest.mark.parametrize("comparator_lam", [None, 40.0])
def test_the_best_of_many_draws_must_pay_their_mass(paid, comparator_lam):
    def bound_of(rng):
        errors = rng.random((300, 60)) < 0.5
        log_masses = np.full(300, -np.log(300) if paid else 0.0)
        best = best_draw(errors.mean(axis=1), log_masses, 60, DELTA, comparator_lam)
        return certify_draw(
            errors[best], log_masses[best], DELTA, comparator_lam=comparator_lam
        ).bound

    assert (violations(bound_of, 0.5) <= ALLOWED) == paid


@pytest.mark.parametrize("paid", [True, False])
def test_the_best_of_folds_must_pay_for_them(paid):
    def bound_of(rng):
        errors = rng.random(500) < 0.3

        def certify_fold(split, _):
            delta = DELTA if paid else 0.999  # 0.999 / 5 undoes the payment
            return None, Evidence(certify_counted(errors[split.counted], delta))

        folds = split_folds(500, 5, None, rng)
        return best_of_folds(certify_fold, folds, rng)[1].certificate.bound

    assert (violations(bound_of, 0.3) <= ALLOWED) == paid


@pytest.mark.parametrize("paid", [True, False])
def test_a_sampled_risk_must_pay_for_its_draws(paid):
    def bound_of(rng):
        sampled = rng.binomial(30, 0.3) / 30
        n_draws = 30 if paid else None
        return certify_posterior(sampled, 0.0, 10**6, DELTA, n_draws=n_draws).bound

    assert (violations(bound_of, 0.3) <= ALLOWED) == paid


@pytest.mark.parametrize("sound", [True, False])
def test_the_tilted_risk_covers_losses_that_rarely_jump(sound):
    def bound_of(rng):
        losses = np.where(rng.random(100) < 0.02, 1.0, 0.1)
        if not sound:  # trusts the sample's own variance
            return losses.mean() + 0.842 * losses.std() / 10
        return certify_counted(
            losses, DELTA, loss=DeclaredLoss(), comparator_lam=200.0
        ).bound

    assert (violations(bound_of, 0.118) <= ALLOWED) == sound


def test_a_comparator_from_a_pilot_beats_chernoff_on_steady_losses():
    pilot, losses = np.random.default_rng(0).uniform(0.2, 0.4, (2, 300))
    lam = comparator_for_losses(pilot, 0.0, 300, 0.05)
    tilted = certify_counted(losses, 0.05, loss=DeclaredLoss(), comparator_lam=lam)
    plain = certify_counted(losses, 0.05, loss=DeclaredLoss())
    assert tilted.bound - losses.mean() < 0.5 * (plain.bound - losses.mean())


def test_a_well_guessed_comparator_saves_the_price_of_xi():
    lam = comparator_for_risk(0.1, 5.0, 1000, 0.05)
    bound = certify_posterior(0.1, 5.0, 1000, 0.05, comparator_lam=lam).bound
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
        whole = certify_counted(errors, DELTA if joint else 0.999)
        found = certify_classes(Evidence(whole, np.arange(600), errors), y, 6)
        return min(certificate.bound for certificate in found)

    assert (violations(lowest_bound, 0.3) <= ALLOWED) == joint


def test_class_bounds_keep_the_mass_and_the_payments():
    y, errors = np.array([0] * 60 + [1] * 40), np.arange(100) % 10 == 0
    whole = certify_counted(errors, 0.05, code_length=2.0).paying("folds", 5)
    evidence = Evidence(whole, np.arange(100), errors, leave_one_out=True)
    _, second, absent = certify_classes(evidence, y, 3)
    expected = bounds.binomial_tail_bound(4, 39, 0.05 * np.exp(-2) / 15)
    assert second.bound == pytest.approx(expected)
    assert (absent.bound, absent.valid) == (1.0, True)


def test_folds_partition_the_rows():
    folds = split_folds(23, 5, None, np.random.default_rng(0))
    assert sorted(np.concatenate([fold.counted for fold in folds])) == list(range(23))
    assert all(sorted(np.concatenate(fold)) == list(range(23)) for fold in folds)
    assert len(split_folds(2, 5, None, np.random.default_rng(0))) == 2


def test_a_group_is_on_one_side_and_counts_through_one_uniform_row():
    groups = encode_groups(np.repeat(list("abcdefghij"), 3), 30)
    rng = np.random.default_rng(0)
    times_counted = np.zeros(30)
    for _ in range(3000):
        prior, counted = split_rows(30, 0.4, groups, rng)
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
        encode_groups(groups, 3)
