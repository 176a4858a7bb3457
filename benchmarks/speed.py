"""Time and memory of every estimator beside its nearest peer, on simulated data.

Each cell is ours over the peer's, so lower is better. A search tries three values on
three folds. Memory is the peak that Python and NumPy allocate during ``fit``.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import (
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import skpacbayes
from benchmarks.common import cpu_seconds, peak_bytes, print_row

# Name: rows, columns, container.
SHAPES = {
    "100x10": (100, 10, np.asarray),
    "3000x30": (3000, 30, np.asarray),
    "30000x30": (30_000, 30, np.asarray),
    "frame": (3000, 30, lambda X: pd.DataFrame(X).add_prefix("x")),
    "200x1000": (200, 1000, np.asarray),
    "200x10000": (200, 10_000, np.asarray),
    "sparse": (3000, 1000, sparse.csr_matrix),
}
SEARCHED_SHAPES = ("100x10", "3000x30")
LAMS = {"lam": [30.0, 300.0, 3000.0]}
SEEDS = {"random_state": [1, 2, 3]}
# Name: ours, its grid, the peer, the peer's grid. A wrapper's peer is the search that
# cross-validates the same model and refits it.
PAIRS = {
    "threshold": (
        skpacbayes.GibbsThresholdClassifier(),
        LAMS,
        DecisionTreeClassifier(max_depth=1),
        SEEDS,
    ),
    "sparse": (skpacbayes.SparseExponentialWeightsRegressor(), LAMS, LassoCV(), SEEDS),
    "vote": (skpacbayes.PACBayesMajorityVote(), LAMS, RandomForestClassifier(), SEEDS),
    "variational": (
        skpacbayes.VariationalLinearClassifier(),
        LAMS,
        LogisticRegressionCV(),
        SEEDS,
    ),
    "gibbs": (skpacbayes.GibbsLinearClassifier(), LAMS, LogisticRegressionCV(), SEEDS),
    "network": (skpacbayes.PACBayesMLPClassifier(), LAMS, MLPClassifier(), SEEDS),
    "classifier": (
        skpacbayes.CertifiedClassifier(LogisticRegression()),
        {"estimator__C": [0.1, 1, 10]},
        GridSearchCV(LogisticRegression(), {}),
        {"estimator__C": [0.1, 1, 10]},
    ),
    "regressor": (
        skpacbayes.CertifiedRegressor(Ridge()),
        {"estimator__alpha": [0.1, 1, 10]},
        GridSearchCV(Ridge(), {}),
        {"estimator__alpha": [0.1, 1, 10]},
    ),
}
# Name: rows, columns and settings of a fit that takes several seconds.
LONG_FITS = {
    "threshold": (3_000_000, 40, {}),
    "sparse": (2000, 20_000, {"n_sweeps": 2000}),
    "vote": (100_000, 50, {}),
    "variational": (200_000, 50, {"kernel": "rbf"}),
    "gibbs": (1_000_000, 50, {}),
    "network": (10_000, 784, {"hidden_layer_sizes": (400, 200)}),
    "classifier": (20_000, 30, {"estimator": DecisionTreeClassifier(), "cv": 10}),
    "regressor": (20_000, 30, {"estimator": DecisionTreeRegressor(), "cv": 10}),
}


def simulate(shape, for_classifier, seed):
    """Return correlated features, of which ten matter, and a noisy target."""
    n_rows, n_features, container = shape
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))
    if container is sparse.csr_matrix:
        X *= rng.random(X.shape) < np.where(np.arange(n_features) < 10, 0.3, 0.01)
    signal = X[:, :10] @ rng.standard_normal(10) + np.abs(X[:, 0])
    y = signal + 0.5 * signal.std() * rng.standard_normal(n_rows)
    return container(X), (y > np.median(y)).astype(int) if for_classifier else y


def least_seconds(function, *args):
    """Repeat a call for about a third of a second, and return its least CPU time."""
    first = cpu_seconds(function, *args)[1]
    repeats = min(int(0.3 / max(first, 1e-4)), 200)
    return (
        min(first, cpu_seconds(function, *args, repeats=repeats)[1])
        if repeats
        else first
    )


def measure(model, grid, X, y):
    """Return the cost of each interface, or NaN for one that is absent."""
    peak = peak_bytes(model.fit, X, y)
    probabilities = getattr(model, "predict_proba", None)
    search = GridSearchCV(model, grid, cv=3) if grid else None
    return np.array(
        [
            least_seconds(model.fit, X, y),
            least_seconds(model.predict, X),
            least_seconds(probabilities, X) if probabilities else np.nan,
            least_seconds(model.predict, X[:1]),
            least_seconds(search.fit, X, y) if search else np.nan,
            peak,
        ]
    )


def seeded(model, seed):
    names = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, seed))


def compare_with_peers(names, shapes, seed):
    columns = "fit predict proba one-row search memory fit-seconds fit-MB"
    print_row("estimator", "data", *columns.split(), width=11)
    for name in names:
        ours, our_grid, peer, peer_grid = PAIRS[name]
        warm_up = simulate(SHAPES["100x10"], is_classifier(ours), seed)
        GridSearchCV(ours, our_grid, cv=2).fit(*warm_up)  # loads the samplers
        for label in shapes:
            X, y = simulate(SHAPES[label], is_classifier(ours), seed)
            seeded(ours, seed).fit(X, y).predict(X)  # loads the kernels
            own, other = (
                measure(seeded(model, seed), label in SEARCHED_SHAPES and grid, X, y)
                for model, grid in [(ours, our_grid), (peer, peer_grid)]
            )
            print_row(name, label, *(own / other), own[0], own[-1] / 1e6, width=11)


def compare_threads(names, seed):
    """Print the gain in elapsed time from a second core, on a long fit."""
    print_row("estimator", "one core", "two cores", "speed-up")
    for name in names:
        n_rows, n_features, settings = LONG_FITS[name]
        model = seeded(PAIRS[name][0], seed).set_params(**settings)
        X, y = simulate((n_rows, n_features, np.asarray), is_classifier(model), seed)
        seconds = []
        for n_cores in (1, 2):
            if "n_jobs" in model.get_params(deep=False):
                model.set_params(n_jobs=n_cores)
            model.fit(X[:500], y[:500])  # loads the kernels, and starts any workers
            with threadpool_limits(n_cores):
                start = time.perf_counter()
                model.fit(X, y)
                seconds.append(time.perf_counter() - start)
        print_row(name, *seconds, seconds[0] / seconds[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimators", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--threads", action="store_true", help="time two threads")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers often stop short of converging
    if options.threads:
        compare_threads(options.estimators, options.seed)
        return
    with threadpool_limits(1):
        compare_with_peers(options.estimators, options.shapes, options.seed)


if __name__ == "__main__":
    main()
