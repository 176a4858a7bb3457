"""The claims of the lecture's examples, and the counterexamples of the manual."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import binom, truncexpon

from skpacbayes import bounds, theory


@pytest.fixture
def run(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    folder = Path(__file__).parents[1] / "examples"
    return lambda name: SimpleNamespace(
        **runpy.run_path(str(folder / f"plot_lecture_{name}.py"))
    )


def test_every_bound_lies_between_the_true_risk_and_vc(run):
    results = run("1_bounds").results
    for true_risk, curves in results.values():
        for curve in curves.values():
            assert np.all(
                (true_risk < curve) & (curve <= curves["Vapnik-Chervonenkis"])
            )
    _, noiseless = results[0.0]
    assert noiseless["Maurer"][-1] < noiseless["McAllester"][-1] / 10


def test_a_flat_minimum_gets_the_better_bound(run):
    example = run("2_flat_minima")
    certificates, true_risks = example.certificates, example.true_risks
    assert all(np.all(true_risks[name] < certificates[name]) for name in certificates)
    assert true_risks["sharp"].min() == pytest.approx(true_risks["flat"].min(), 0.02)
    assert certificates["flat"].min() < certificates["sharp"].min() - 0.03


def test_a_margin_turns_the_slow_rate_into_the_fast_one(run):
    example = run("3_fast_rates")
    assert np.all(example.slow < example.slow_bound)
    assert np.all(example.fast < example.fast_bound)
    np.testing.assert_allclose(example.slopes, [-1 / 2, -1, -5 / 9], atol=0.1)


def test_the_sparse_excess_risk_follows_d0_log_d_over_n(run):
    example = run("4_sparse_rate")
    for excess in example.textbook, example.default:
        assert np.all(excess < example.bound)
        slope = np.polyfit(np.log(example.rate), np.log(excess), 1)[0]
        assert slope == pytest.approx(1, abs=0.25)


def test_information_beats_the_localised_prior_which_beats_log_m(run):
    example = run("5_information")
    np.testing.assert_allclose(example.chances.sum(axis=1), 1)
    standard_error = example.gap / 2 / np.sqrt(1000)
    np.testing.assert_allclose(
        example.simulated, example.excess, atol=4 * standard_error
    )
    chain = [
        example.excess,
        example.exact_bound,
        example.localised_bound,
        example.uniform_bound,
    ]
    assert np.all(np.diff(chain, axis=0) >= -1e-15)
    assert example.localised_bound[-1] < 0.7 * example.uniform_bound[-1]


def test_the_root_of_tolstikhin_and_seldin_must_cover_the_budget():
    n = 1000
    counts, risks = np.arange(n + 1), np.linspace(0.01, 0.99, 99)[:, None]
    r, budget = counts / n, np.log(2 * np.sqrt(n) / 0.05) / n
    chances = binom.pmf(counts, n, risks)
    short_root = r + np.sqrt(2 * r) * budget + 2 * budget
    assert np.sum(chances * (short_root < risks), axis=1).max() > 0.09
    ours = bounds.tolstikhin_seldin_bound(r, 0, n)
    assert np.sum(chances * (ours < risks), axis=1).max() < 0.05


def test_the_ball_needs_its_lipschitz_constant():
    excess = truncexpon.mean(1)  # the loss 100 |theta| on [-0.01, 0.01], at lam = 1
    without, ours = theory.lipschitz_ball_bound(100, 1, 1, 0.01, [1, 100], 0)
    assert without < 0.012 < 0.41 < excess < ours
