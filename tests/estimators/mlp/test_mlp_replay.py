"""A whole fit's certificates, recomputed from the densities that the proof names."""

from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import norm
from sklearn.datasets import load_digits

from skpacbayes import PACBayesMLPClassifier
from skpacbayes.bounds import maurer_bound
from skpacbayes.certificate import Sample
from skpacbayes.divergences import kl_gaussian, kl_inverse_upper
from skpacbayes.neural_network import _bound_descent as variational
from skpacbayes.neural_network import _staged_draw as drawing
from skpacbayes.neural_network import mlp as fitting
from skpacbayes.neural_network._network import as_layers

X, DIGITS = load_digits(n_class=3, return_X_y=True)
SPIED = [
    (Sample, "split"),
    (fitting, "learn_prior"),
    (fitting, "data_free_prior"),
    (fitting, "PosteriorTrainer"),
    (fitting.GaussianNetwork, "draw_classes"),
    (drawing, "draw_tail"),
    (drawing, "draw_part"),
]


@pytest.fixture(scope="module", params=[0, 0.3], ids="prior_fraction={}".format)
def fit(request):
    """Return a model, its prior, and each step's arguments on entry and its result."""
    calls = {name: [] for _, name in SPIED}

    def spy(name, function):
        def recorded(*arguments):
            before = deepcopy(arguments)
            calls[name].append((before, function(*arguments)))
            return calls[name][-1][1]

        return recorded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(variational, "MOST_DIRECTIONS", 20)
        for owner, name in SPIED:
            patch.setattr(owner, name, spy(name, getattr(owner, name)))
        model = (
            PACBayesMLPClassifier(
                (4, 3),
                prior_fraction=request.param,
                lam=2e3,
                max_iter=16,
                random_state=0,
            )
            .set_params(hold_out=False)
            .fit(X, DIGITS)
        )
    ((_, prior),) = calls["learn_prior"] + calls["data_free_prior"]
    assert len(calls["draw_part"]) > 3
    return model, prior, calls


def test_complexity_is_the_log_ratio_of_the_stages(fit):
    model, prior, calls = fit
    complexity = prior.code_length
    for (shifts, scales, share, _), part in calls["draw_part"]:
        shifts, scales = shifts.astype(float), scales.astype(float)
        deviations = np.sqrt(share * (1 - share) + (share * scales) ** 2)
        complexity += norm.logpdf(part.values, share * shifts, deviations).sum()
        complexity -= norm.logpdf(part.values, 0, np.sqrt(share)).sum()
    assert model.certificate_.complexity == pytest.approx(complexity, rel=1e-10)


def test_stored_weights_are_the_sum_of_the_parts_that_are_charged(fit):
    model, prior, calls = fit
    total, variance_left = 0, 1
    for (_, _, share, _), part in calls["draw_part"]:
        total += np.sqrt(variance_left) * part.values
        variance_left *= 1 - share
    assert variance_left == 0

    noises = as_layers(total, [(20, 4), (5, 3), (4, 3)])
    (((basis, *_), tail),) = calls["draw_tail"]
    assert_allclose(basis.T @ basis, np.eye(20), atol=1e-12)
    assert_allclose(basis.T @ tail, 0, atol=1e-12)
    noises[0] = basis @ noises[0] + tail
    layers = zip(prior.centres, prior.spreads, noises, strict=True)
    first, middle, last = (centre + spread * z for centre, spread, z in layers)

    assert_allclose(
        X @ model.coefs_[0] + model.intercepts_[0],
        prior.scaling.transform(X) @ first[:-1] + first[-1],
        atol=1e-12,
    )
    assert_allclose(np.vstack([model.coefs_[1], model.intercepts_[1]]), middle)
    gains = np.vstack([model.coefs_[2], model.intercepts_[2]]) / last
    assert_allclose(gains, 2 ** np.round(np.log2(gains[0, 0])))


def test_no_random_number_serves_twice(fit):
    generators = [arguments[-1] for step in fit[2].values() for arguments, _ in step]
    # Two generators on one stream share an increment, wherever they stand in it.
    states = [rng.bit_generator.state["state"] for rng in generators]
    assert len({state["inc"] for state in states}) == 5
    assert all(one != other for one, other in combinations(states, 2))


def test_gibbs_bound_pays_for_the_whole_kl_and_for_its_sampling(fit):
    model, prior, calls = fit
    posterior, certificate = model.posterior_, model.gibbs_certificate_
    basis, (first, *later) = posterior["basis"], posterior["deviations"]
    tail = posterior["tail_deviation"] ** 2 * (np.eye(len(basis)) - basis @ basis.T)
    covariance = block_diag(
        *(basis * unit**2 @ basis.T + tail for unit in first.T),
        *(np.diag(layer.T.ravel() ** 2) for layer in later),
    )
    means, centres = (
        np.concatenate([layer.T for layer in layers], axis=None)
        for layers in (posterior["means"], prior.centres)
    )
    spreads = np.repeat(prior.spreads, [layer.size for layer in prior.centres])
    kl = kl_gaussian(means, covariance, centres, np.diag(spreads**2))
    assert certificate.complexity == pytest.approx(kl + prior.code_length)

    (((*_, rows, _, n_passes, _), classes),) = calls["draw_classes"]
    n_draws = n_passes * len(rows)
    risk = kl_inverse_upper(
        np.mean(classes != DIGITS[rows]), np.log(1 / 0.01) / n_draws
    )
    expected = maurer_bound(risk, certificate.complexity, len(rows), 0.04)
    assert certificate.bound == pytest.approx(expected)
