"""Every estimator, mode and certificate, against exactly known risks.

``python -m tests.coverage_audit`` prints the manual's table. The tests run the same
audit on fewer fits.
"""

import argparse
import warnings
from collections import Counter
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    ExponentialWeightsRegressor,
    GibbsLinearClassifier,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    PACBayesMLPClassifier,
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
    gibbs,
)
from skpacbayes.pipeline import make_pipeline
from skpacbayes.preprocessing import ImageFeatures
from tests.catalogue import is_binary_only
from tests.worlds import (
    ClassificationWorld,
    RegressionWorld,
    allowed_violations,
    unpaid_bound,
)

DELTAS = (0.05, 0.2)
SIZE = 1000
# Each world, for classifiers and for regressors, with the number of rows to draw.
WORLDS = {
    "pure noise": (
        ClassificationWorld(signal=0, size=SIZE),
        RegressionWorld(signal=0, size=SIZE),
        200,
    ),
    "rare class": (
        ClassificationWorld(n_classes=3, rarity=3, size=SIZE),
        RegressionWorld(signal=3, size=SIZE),
        300,
    ),
    "heavy tails": (
        ClassificationWorld(signal=4, tails=1, size=SIZE),
        RegressionWorld(tails=1, size=SIZE),
        200,
    ),
    "tiny n": (
        ClassificationWorld(signal=6, size=SIZE),
        RegressionWorld(size=SIZE),
        16,
    ),
    "d >> n": (
        ClassificationWorld(n_features=200, size=SIZE),
        RegressionWorld(n_features=200, size=SIZE),
        40,
    ),
}
TWO_CLASSES = {"rare class": ClassificationWorld(rarity=3, size=SIZE)}

Stump, Vote, Sparse = (
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    SparseExponentialWeightsRegressor,
)
Variational, Gibbs, Network = (
    VariationalLinearClassifier,
    GibbsLinearClassifier,
    PACBayesMLPClassifier,
)
TREE = DecisionTreeClassifier(max_depth=2, max_features=2)

SELECTION = SelectKBest(f_regression, k=2)


class OwnModel(ClassifierMixin, BaseEstimator):
    """A user's half-plane, through a starved ``gibbs.sample_posterior``."""

    def __init__(self, delta=0.05, random_state=None):
        self.delta, self.random_state = delta, random_state

    def fit(self, X, y):
        self.posterior_ = gibbs.sample_posterior(
            lambda thetas, X, y: (thetas @ X.T > 0) != y,
            gibbs.Gaussian(np.zeros(X.shape[1])),
            X,
            y,
            vectorized=True,
            lam=1000.0,
            n_particles=6,
            n_moves=1,
            delta=self.delta,
            random_state=self.random_state,
        )
        self.certificate_ = self.posterior_.best_certificate
        self.gibbs_certificate_ = self.posterior_.certificate
        return self

    def predict(self, X):
        return X @ self.posterior_.best_draw > 0

    def sample_predictions(self, X, n_draws, random_state):
        rng, found = np.random.default_rng(random_state), self.posterior_
        return rng.choice(found.draws, n_draws, p=found.weights) @ X.T > 0


# Samplers and ensembles are mostly small: that is quicker, and the harder test.
MODES = {
    "threshold": Stump(),
    "threshold, vote": Stump(predictor="vote"),
    "threshold, held out": Stump(hold_out=True),
    "threshold, held-out vote": Stump(hold_out=True, predictor="vote", lam=30),
    "threshold, infinite lam": Stump(lam=np.inf),
    "threshold, uniform prior": Stump(prior_range=(-3, 3)),
    "threshold, starved sampler": Stump(solver="metropolis", n_particles=8, lam=500),
    "threshold, scaled and searched": GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("stump", Stump())]),
        {"stump__lam": [3, 300]},
        cv=KFold(2),
    ),
    "sparse": Sparse(),
    "sparse, held out, starved": Sparse(hold_out=True, n_sweeps=4, lam=1e4),
    "sparse, all rows, no intercept": Sparse(
        hold_out=False, fit_intercept=False, n_sweeps=30
    ),
    "sparse classifier": SparseExponentialWeightsClassifier(n_sweeps=30),
    "sparse classifier, all rows, starved": SparseExponentialWeightsClassifier(
        hold_out=False, lam=1e4, n_sweeps=4
    ),
    "sparse, starved sampler": Sparse(hold_out=False, n_sweeps=4, n_chains=2, lam=1e4),
    "sparse, data-free prior": Sparse(prior_fraction=0, clip=3, n_sweeps=30),
    "sparse, uniform slab": Sparse(
        slab_width=4, inclusion_probability=0.2, n_sweeps=30
    ),
    "sparse, dense, in a range": Sparse(
        inclusion_probability=1, target_range=(-4, 4), n_sweeps=10
    ),
    "vote": Vote(n_estimators=10),
    "vote, balanced, scaled and searched": GridSearchCV(
        Pipeline(
            [
                ("scale", StandardScaler()),
                ("vote", Vote(n_estimators=3, class_weight="balanced")),
            ]
        ),
        {"vote__lam": [0, 1e4]},
        cv=KFold(2),
    ),
    "vote, forest": Vote("forest", n_estimators=10),
    "vote, huge lam": Vote("forest", n_estimators=40, lam=1e6, cv=2),
    "vote, of other models": Vote(estimators=[GaussianNB(), TREE], cv=2),
    "vote, first order": Vote(n_estimators=10, bound="first_order"),
    "vote, tandem": Vote(n_estimators=10, bound="tandem"),
    "vote, tandem, balanced": Vote(
        n_estimators=10, bound="tandem", class_weight="balanced"
    ),
    "vote, C-bound": Vote(n_estimators=10, bound="c_bound"),
    "vote for numbers": ExponentialWeightsRegressor(n_estimators=10),
    "variational": Variational(),
    "variational, weighted, rbf": Variational(
        class_weight="balanced", kernel="rbf", n_components=8, lam=1e4
    ),
    "variational, scaled and searched": GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("linear", Variational(max_iter=10))]),
        {"linear__lam": [3, 3000]},
        cv=KFold(2),
    ),
    "variational, full, vote": Variational(
        covariance="full", predictor="vote", hold_out=False, max_iter=10
    ),
    "variational, isotropic, data-free": Variational(
        covariance="isotropic", prior_fraction=0, max_iter=10
    ),
    "variational, rbf, starved": Variational(
        kernel="rbf", n_components=8, hold_out=False, lam=300, n_draws=4, max_iter=5
    ),
    "Gibbs linear": Gibbs(),
    "Gibbs linear, held-out vote": Gibbs(predictor="vote", n_particles=8, lam=1e4),
    "Gibbs linear, weighted draw": Gibbs(
        class_weight="balanced", hold_out=False, prior_fraction=0.3, n_particles=8
    ),
    "Gibbs linear, vote": Gibbs(predictor="vote", n_particles=16, hold_out=False),
    "Gibbs linear, starved sampler": Gibbs(
        prior_fraction=0, lam=300, n_particles=3, n_moves=2
    ),
    "Gibbs linear, rbf, data-free": Gibbs(
        prior_fraction=0, kernel="rbf", n_components=8, n_particles=16
    ),
    "network": Network((8,), max_iter=10),
    "network, numeric lam": Network((8,), max_iter=10, prior_fraction=0.3, lam=1e4),
    "network, drawn": Network(
        (8,), max_iter=10, prior_fraction=0.3, hold_out=False, lam=1e4
    ),
    "network, data-free prior": Network((8,), max_iter=10, prior_fraction=0),
    "network, data-free, starved": Network((8,), max_iter=1, prior_fraction=0, lam=1e3),
    "network, balanced": Network((8,), max_iter=10, class_weight="balanced"),
    "network, data-free, balanced": Network(
        (8,), max_iter=10, prior_fraction=0, class_weight="balanced"
    ),
    "network, images, searched": GridSearchCV(
        Pipeline(
            [
                ("edges", ImageFeatures((1, -1), n_cells=2)),
                ("net", Network((8,), max_iter=5, prior_fraction=0.5)),
            ]
        ),
        {"net__lam": ["auto", 1e3]},
        cv=KFold(2),
    ),
    "pipeline, selection": make_pipeline(SELECTION, Variational(max_iter=10)),
    "pipeline, selection, threshold": make_pipeline(SELECTION, Stump()),
    "pipeline, PCA": make_pipeline(PCA(2), Sparse(hold_out=True, n_sweeps=10)),
    "pipeline, target encoding": make_pipeline(
        FunctionTransformer(np.round, kw_args={"decimals": 1}),
        TargetEncoder(target_type="continuous", cv=2),
        Vote(),
    ),
    "wrapped classifier": CertifiedClassifier(TREE),
    "wrapped classifier, costs": CertifiedClassifier(TREE, costs=[[0, 1], [3, 0]]),
    "wrapped classifier, prefit": CertifiedClassifier(TREE, prefit=True),
    "wrapped regressor": CertifiedRegressor(Ridge()),
    "wrapped regressor, in a range": CertifiedRegressor(Ridge(), target_range=(-4, 4)),
    "wrapped regressor, prefit": CertifiedRegressor(Ridge(), prefit=True),
    "own model, starved sampler": OwnModel(),
}
KINDS = ("predict", "classes", "gibbs")


def audit(mode, n_fits):
    """Count statements and false ones, by delta, world and kind of certificate.

    The kind "twin" is the certificate of ``predict`` with its complexity and payments
    left out, which shows whether the audit can catch a false bound.
    """
    issued, false = Counter(), Counter()
    for delta, name, seed in product(DELTAS, WORLDS, range(n_fits)):
        for kind, is_false in _check_one_fit(MODES[mode], delta, name, seed).items():
            issued[delta, name, kind] += 1
            false[delta, name, kind] += is_false
    return issued, false


def excesses(issued, false):
    """Return the cells and totals whose false bounds pass delta and binomial error."""
    cells = {key: (false[key], issued[key]) for key in issued}
    for delta, kind in product(DELTAS, (*KINDS, "twin")):
        cells[delta, "all", kind] = (
            _total(false, delta, kind),
            _total(issued, delta, kind),
        )
    return [
        key
        for key, (n_false, n_issued) in cells.items()
        if n_issued and n_false > allowed_violations(n_issued, key[0])
    ]


def _total(counts, delta, kind):
    return sum(counts[delta, name, kind] for name in WORLDS)


def _check_one_fit(template, delta, name, seed):
    seed += round(1e6 * delta)
    world, model = _fit(template, delta, name, seed)
    final = getattr(model, "best_estimator_", model)
    final = final[-1] if isinstance(final, Pipeline) else final
    certificate, predictions = final.certificate_, model.predict(world.X)
    risk = world.risk(predictions, certificate.loss)
    twin = certificate.valid and unpaid_bound(certificate) < risk * (1 - 1e-12)
    found = {"predict": _is_false(certificate, risk), "twin": twin}
    if hasattr(final, "class_certificates_"):
        found["classes"] = any(
            _is_false(by_class, world.risk(predictions, label=label))
            for label, by_class in final.class_certificates_.items()
        )
    if hasattr(model, "gibbs_certificate_"):
        draws = model.sample_predictions(world.X, 30, seed)
        found["gibbs"] = _is_false(model.gibbs_certificate_, world.risk(draws))
    return found


def _is_false(certificate, risk):
    return bool(certificate.valid and certificate.bound < risk * (1 - 1e-12))


def _fit(template, delta, name, seed):
    labelled, numeric, n_rows = WORLDS[name]
    parameters = template.get_params()
    world = labelled if is_classifier(template) else numeric
    if (
        parameters.get("costs")
        or parameters.get("bound") == "c_bound"
        or is_binary_only(template)
    ):
        world = TWO_CLASSES.get(name, world)
    X, y = world.sample(n_rows, seed)
    shared = {"delta": delta, "random_state": seed}
    model = clone(template).set_params(
        **{
            key: shared[end]
            for key in parameters
            if (end := key.split("__")[-1]) in shared
            and parameters[key] != "deprecated"
        }
    )
    if parameters.get("prefit"):
        model.estimator.fit(*world.sample(n_rows, seed + 10**7))
    if parameters.get("costs") and np.ptp(y) == 0:
        model.set_params(costs=None)  # the matrix would name a class that y lacks
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return world, model.fit(X, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=400, help="per world and delta")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    results = Parallel(options.jobs, return_as="generator")(
        delayed(audit)(mode, options.fits) for mode in options.modes
    )
    for mode, (issued, false) in zip(options.modes, results, strict=True):
        cells = []
        for delta in DELTAS:
            for kind in (*KINDS, "twin"):
                n_issued = _total(issued, delta, kind)
                rate = 100 * _total(false, delta, kind) / max(n_issued, 1)
                cells.append(f"{rate:.1f}" if n_issued else "")
        over = [key for key in excesses(issued, false) if key[-1] != "twin"]
        print(f'"{mode}"', *cells, *over, sep=",", flush=True)


if __name__ == "__main__":
    main()
