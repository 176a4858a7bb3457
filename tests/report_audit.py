"""Whole reports, thresholds and intervals, against exactly known values.

``python -m tests.report_audit`` prints the manual's table. The tests run the same audit
on fewer fits. A population is finite, so its metrics come from scikit-learn's own.
"""

import argparse
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skpacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsThresholdClassifier,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
    certify,
)

DELTA = 0.2
GROUP_SIZE, N_GROUPS = 6, 500
RATES = ["accuracy", "recall", "specificity", "precision", "npv", "f1"]
RATES += ["selection_rate", "false_positive_rate"]
CLASSIFICATION = [
    *RATES,
    "f1_macro",
    "balanced_accuracy",
    "roc_auc",
    "brier",
    "log_loss",
]
REGRESSION = ["mse", "rmse", "mae", "r2"]


class Population:
    """Groups of one to six alike rows. Small groups are harder than large ones."""

    def __init__(self, has_labels):
        rng = np.random.default_rng(7)
        self.sizes = rng.integers(1, GROUP_SIZE + 1, N_GROUPS)
        self.groups = np.repeat(np.arange(N_GROUPS), self.sizes)
        shared = rng.normal(size=(N_GROUPS, 4))[self.groups]
        own = rng.normal(size=shared.shape)
        self.X = shared[:, :3] + 0.5 * own[:, :3]
        noise = (shared[:, 3] + 0.5 * own[:, 3]) * (0.3 + 1 / self.sizes[self.groups])
        self.y = self.X[:, 0] + 0.5 * self.X[:, 1] + noise
        self.y = (self.y > 0.7).astype(int) if has_labels else self.y + noise**2 / 2

    def sample(self, n, grouped, rng):
        rows, groups = rng.integers(len(self.y), size=n), None
        if grouped:
            drawn = rng.integers(N_GROUPS, size=n)
            rows = np.concatenate([np.flatnonzero(self.groups == g) for g in drawn])
            groups = np.repeat(np.arange(n), self.sizes[drawn])
        # Rows drawn twice must not pass for copies, which would hide a false bound.
        X = self.X[rows] * (1 + 1e-10 * rng.normal(size=(rows.size, 3)))
        return X, self.y[rows], groups

    def weights(self, grouped):
        return 1 / self.sizes[self.groups] if grouped else np.ones(len(self.y))


def true_value(name, y, guess, score, weights, clip=None):
    """Return a metric of a whole population."""
    given = {"sample_weight": weights}
    if name in REGRESSION:
        errors = np.minimum(np.abs(y - guess), clip)
        mse = np.average(errors**2, weights=weights)
        variance = np.cov(y, aweights=weights, ddof=0)
        mae = np.average(errors, weights=weights)
        return {"mse": mse, "rmse": mse**0.5, "mae": mae, "r2": 1 - mse / variance}[
            name
        ]
    if name in RATES:
        tn, fp, fn, tp = np.bincount(2 * y + guess, weights, 4)
        right, wrong = {
            "accuracy": (tp + tn, fp + fn),
            "recall": (tp, fn),
            "specificity": (tn, fp),
            "precision": (tp, fp),
            "npv": (tn, fn),
            "f1": (2 * tp, fp + fn),
            "selection_rate": (tp + fp, tn + fn),
            "false_positive_rate": (fp, tn),
        }[name]
        return right / (right + wrong) if right + wrong else np.nan
    if name == "f1_macro":
        return metrics.f1_score(y, guess, average="macro", **given)
    if name == "balanced_accuracy":
        return metrics.balanced_accuracy_score(y, guess, **given)
    if name == "roc_auc":
        return metrics.roc_auc_score(y, score, **given)
    chances = np.where(y == 1, score, 1 - score)
    losses = -np.log(chances.clip(np.exp(-(clip or 30))))
    losses = (1 - chances) ** 2 if name == "brier" else losses
    return np.average(losses, weights=weights)


class Mode(NamedTuple):
    model: object
    n: int = 300
    grouped: bool = False
    by: bool = False
    rival: object = None
    metrics: list | None = None
    gaps: bool = False


def required(name):
    return CertifiedClassifier(GaussianNB(), require={name: 0.7})


TREE = DecisionTreeClassifier(max_depth=3)
RIDGE = CertifiedRegressor(Ridge(), clip=2)
# Its errors grow with its predictions, so its intervals are scaled.
UNEVEN = CertifiedRegressor(make_pipeline(FunctionTransformer(np.exp), Ridge()), clip=2)
BAYES = CertifiedClassifier(GaussianNB())
MODES = {
    "wrapped classifier": Mode(BAYES),
    "one metric: AUC": Mode(BAYES, metrics=["roc_auc"]),
    "one metric: precision": Mode(BAYES, metrics=["precision"]),
    "one metric: F1, groups": Mode(BAYES, 150, True, metrics=["f1"]),
    "subgroups, groups": Mode(BAYES, 150, True, True),
    "gaps": Mode(BAYES, 1000, by=True, gaps=True),
    "one gap: recall": Mode(BAYES, 1000, by=True, metrics=["recall"], gaps=True),
    "gaps, groups": Mode(BAYES, 400, True, True, metrics=RATES, gaps=True),
    "threshold, gaps": Mode(
        GibbsThresholdClassifier(), by=True, gaps=True, metrics=RATES
    ),
    "rival": Mode(CertifiedClassifier(TREE, metric="f1"), rival=LogisticRegression()),
    "required recall": Mode(required("recall"), 400),
    "required specificity, groups": Mode(required("specificity"), 150, True),
    "required precision": Mode(required("precision"), 2500, metrics=RATES),
    "threshold": Mode(GibbsThresholdClassifier(), by=True, metrics=RATES),
    "threshold, vote": Mode(GibbsThresholdClassifier(predictor="vote")),
    "variational, data-free": Mode(VariationalLinearClassifier(prior_fraction=0)),
    "wrapped regressor": Mode(RIDGE),
    "one metric: R2": Mode(RIDGE, 2000, metrics=["r2"]),
    "regressor, subgroups, groups": Mode(RIDGE, 300, True, True),
    "regressor, gaps": Mode(RIDGE, 1000, by=True, metrics=["mse", "mae"], gaps=True),
    "regressor, uneven errors": Mode(UNEVEN, 1000, metrics=["mae"]),
    "regressor, rival": Mode(RIDGE, rival=DecisionTreeRegressor(max_depth=2)),
    "sparse, data-free": Mode(
        SparseExponentialWeightsRegressor(prior_fraction=0, clip=2)
    ),
}
POPULATIONS = {flag: Population(flag) for flag in (False, True)}


def audit(name, n_fits):
    """Count false statements of each kind; "twin" takes each estimate for its limit."""
    false = Counter()
    for seed in range(n_fits):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CertificateWarning)
            false.update(_check_one_fit(MODES[name], seed))
    return false


class _Remembered:
    """Makes the clones of a rival keep the last one that was fitted."""

    last = None

    @classmethod
    def wrap(cls, rival):
        def fit(self, X, y):
            cls.last = type(rival).fit(self, X, y)
            return self

        return type("Rival", (type(rival),), {"fit": fit})(**rival.get_params())


def _is_in(world, subgroup):
    return subgroup is None or (world.X[:, 2] > 0) == subgroup


def _check_one_fit(mode, seed):
    has_labels, rng = is_classifier(mode.model), np.random.default_rng(seed)
    world = POPULATIONS[has_labels]
    X, y, groups = world.sample(mode.n, mode.grouped, rng)
    model = clone(mode.model).set_params(delta=DELTA, random_state=seed)
    model.fit(X, y, groups=groups)
    _Remembered.last = None
    report = certify(
        model,
        X,
        y,
        mode.metrics or (CLASSIFICATION if has_labels else REGRESSION),
        by=X[:, 2] > 0 if mode.by else None,
        reference=False if mode.gaps else None,
        versus=None if mode.rival is None else _Remembered.wrap(mode.rival),
        groups=groups,
        clip=2,
        two_sided=seed % 2 == 1,
        random_state=seed,
    )
    assert report.verify()
    weights = world.weights(mode.grouped)
    outputs = [
        (one.predict(world.X), one.predict_proba(world.X)[:, 1] if has_labels else 0)
        for one in (model, _Remembered.last)
        if one is not None
    ]
    found = {"report": False, "twin": False, "said": False}
    for entry in report.lines:
        if entry.trivial or entry is report.requirement:
            continue
        sides = [(entry.subgroup, own) for own in outputs]
        if entry.reference is not None:
            sides.append((entry.reference, outputs[0]))
        ours, *theirs = (
            true_value(entry.metric, world.y, *own, weights * _is_in(world, name), 2)
            for name, own in sides
        )
        truth, sign = ours - sum(theirs), 1 if entry.greater_is_better else -1
        found["report"] |= not entry.lower - 1e-9 <= truth <= entry.upper + 1e-9
        found["twin"] |= sign * entry.estimate > sign * truth
        found["said"] = True
    if hasattr(model, "requirement_") and not model.requirement_.trivial:
        ((metric, share),) = model.require.items()
        found["met"] = True
        found["threshold"] = true_value(metric, world.y, *outputs[0], weights) < share
    if not has_labels:
        low, high = model.predict_interval(world.X, 0.7).T
        inside = (low <= world.y) & (world.y <= high)
        found["interval"] = np.average(inside, weights=weights) < 0.7
    return {kind: int(is_so) for kind, is_so in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=400)
    n_fits = parser.parse_args().fits
    for name in MODES:
        false = audit(name, n_fits)
        kinds = "report", "threshold", "interval", "twin", "said", "met"
        rates = (f"{100 * false[k] / n_fits:.1f}" if k in false else "" for k in kinds)
        print(f'"{name}"', *rates, sep=",", flush=True)


if __name__ == "__main__":
    main()
