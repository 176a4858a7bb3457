"""Time and memory of every estimator beside its nearest peer, on simulated data.

Each cell is ours over the peer's, so lower is better. Memory is the peak that Python
and NumPy allocate during the call. For a fit it is at least the pickled model's size,
since scikit-learn's trees are allocated in C.
"""

import argparse
import pickle
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import (
    BayesianRidge,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
)
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.common import cpu_seconds, peak_bytes, print_row, seeded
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
)


def correlated(rng, n_rows, n_features, n_classes):
    """Return correlated features, of which ten matter, and a signal for each class."""
    X = rng.standard_normal((n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))
    signals = X[:, :10] @ rng.standard_normal((10, n_classes))
    signals[:, 0] += np.abs(X[:, 0])
    return X, signals


def one_hot(rng, n_rows, n_features, n_classes):
    """Encode ten columns whose levels follow Zipf's law, so that most are rare."""
    levels = np.arange(n_features // 10)
    codes = rng.choice(levels, (n_rows, 10), p=_zipf(levels.size))
    X = OneHotEncoder(categories=[levels] * 10).fit_transform(codes)
    return X, X @ rng.standard_normal((n_features, n_classes))


def tf_idf(rng, n_rows, n_features, n_classes):
    """Weigh texts of 60 words, a sixth of which are in the order of their topic."""
    topics = rng.integers(n_classes, size=n_rows)
    words = rng.choice(n_features, (n_rows, 60), p=_zipf(n_features))
    own = words[:, :10] + (topics[:, None] + 1) * (n_features // (n_classes + 1))
    words[:, :10] = own % n_features
    places = np.repeat(np.arange(n_rows), 60), words.ravel()
    counts = sparse.csr_matrix((np.ones(words.size), places), (n_rows, n_features))
    return TfidfTransformer().fit_transform(counts), np.eye(n_classes)[topics]


def clusters(rng, n_rows, n_features, n_classes):
    """Give each class a centre, and equally many rows."""
    labels = rng.permutation(n_rows) % n_classes
    centres = rng.standard_normal((n_classes, n_features))
    X = centres[labels] + rng.standard_normal((n_rows, n_features))
    return X, np.eye(n_classes)[labels]


def with_levels(X):
    """Return a frame in which every third column is one of seven levels."""
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[::3]:
        frame[name] = pd.qcut(frame[name], 7, labels=list("abcdefg"))
    return frame


def _zipf(size):
    weights = 1 / np.arange(1, size + 1)
    return weights / weights.sum()


class Shape(NamedTuple):
    n_rows: int
    n_features: int
    n_classes: int = 2
    draw: Callable = correlated
    container: Callable = lambda X: X


class Pair(NamedTuple):
    ours: Any
    peer: Any
    shapes: str


SHAPES = {
    "small": Shape(100, 10),
    "medium": Shape(3000, 30),
    "frame": Shape(3000, 30, container=lambda X: pd.DataFrame(X).add_prefix("x")),
    "levels": Shape(3000, 30, container=with_levels),
    "tall": Shape(30_000, 30),
    "very-tall": Shape(100_000, 20),
    "wide": Shape(200, 5000),
    "one-hot": Shape(3000, 1000, draw=one_hot),
    "text": Shape(2000, 5000, 20, tf_idf),
    "float32": Shape(1_000_000, 10, container=np.float32),
    "50-classes": Shape(200, 20, 50, clusters),
    "100-classes": Shape(2000, 20, 100, clusters),
    "1000-classes": Shape(4000, 20, 1000, clusters),
}
_LINEAR_SHAPES = "medium one-hot text float32 50-classes 1000-classes"
_FOREST, _LOGISTIC = RandomForestClassifier(), LogisticRegression(max_iter=1000)
_STUMP = DecisionTreeClassifier(max_depth=1)
# A wrapper's peer is the search that cross-validates the same model and refits it.
PAIRS = {
    "threshold": Pair(GibbsThresholdClassifier(), _STUMP, "small tall wide one-hot"),
    "threshold-vote": Pair(GibbsThresholdClassifier(predictor="vote"), _STUMP, "tall"),
    "sparse": Pair(
        SparseExponentialWeightsRegressor(), LassoCV(), "small tall wide one-hot"
    ),
    "sparse-classifier": Pair(
        SparseExponentialWeightsClassifier(),
        LogisticRegressionCV(solver="liblinear", l1_ratios=[1]),
        "small medium wide",
    ),
    "sparse-classifier-one": Pair(
        SparseExponentialWeightsClassifier(),
        LogisticRegression(solver="liblinear", l1_ratio=1),
        "very-tall",
    ),
    "vote": Pair(
        PACBayesMajorityVote(), _FOREST, "small medium wide one-hot text 100-classes"
    ),
    "vote-forest": Pair(PACBayesMajorityVote("forest"), _FOREST, "medium"),
    "vote-tandem": Pair(PACBayesMajorityVote(bound="tandem"), _FOREST, "medium"),
    "vote-numbers": Pair(
        ExponentialWeightsRegressor(),
        HistGradientBoostingRegressor(),
        "small medium levels tall wide",
    ),
    "variational": Pair(VariationalLinearClassifier(), _LOGISTIC, _LINEAR_SHAPES),
    "gibbs": Pair(GibbsLinearClassifier(), _LOGISTIC, _LINEAR_SHAPES),
    "variational-cv": Pair(
        VariationalLinearClassifier(), LogisticRegressionCV(), "small frame tall wide"
    ),
    "gibbs-cv": Pair(
        GibbsLinearClassifier(), LogisticRegressionCV(), "small frame tall wide"
    ),
    "variational-pac": Pair(
        VariationalLinearClassifier(hold_out=False),
        LogisticRegressionCV(),
        "medium",
    ),
    "gibbs-pac": Pair(
        GibbsLinearClassifier(hold_out=False), LogisticRegressionCV(), "medium"
    ),
    "variational-rbf": Pair(
        VariationalLinearClassifier(kernel="rbf"),
        make_pipeline(Nystroem(n_components=256), LogisticRegressionCV()),
        "medium",
    ),
    "network": Pair(PACBayesMLPClassifier(), MLPClassifier(), "small medium one-hot"),
    "classifier": Pair(
        CertifiedClassifier(_LOGISTIC), GridSearchCV(_LOGISTIC, {}), "frame tall text"
    ),
    "classifier-require": Pair(
        CertifiedClassifier(_LOGISTIC, require={"recall": 0.9}),
        TunedThresholdClassifierCV(_LOGISTIC),
        "tall",
    ),
    "regressor": Pair(
        CertifiedRegressor(Ridge()), GridSearchCV(Ridge(), {}), "frame tall one-hot"
    ),
}


def conformal_interval(model, X):
    """Do what split conformal prediction does, once it has its radius."""
    return model.predict(X)[:, None] + [-1.0, 1.0]


def _call(method, **options):
    return lambda model, X: getattr(model, method)(X, **options)


# Name: the pair, the rows of a batch, our call and the peer's.
BATCHES = {
    "return_std": (
        Pair(SparseExponentialWeightsRegressor(), BayesianRidge(), "medium"),
        300_000,
        *[_call("predict", return_std=True)] * 2,
    ),
    "predict_interval": (
        Pair(CertifiedRegressor(Ridge()), Ridge(), "medium"),
        300_000,
        _call("predict_interval"),
        conformal_interval,
    ),
    "sparse-proba": (
        Pair(SparseExponentialWeightsClassifier(), _LOGISTIC, "medium"),
        300_000,
        *[_call("predict_proba")] * 2,
    ),
    "linear-predict": (
        Pair(VariationalLinearClassifier(), _LOGISTIC, "100-classes"),
        50_000,
        *[_call("predict")] * 2,
    ),
    "gibbs-vote": (
        Pair(GibbsLinearClassifier(predictor="vote"), _LOGISTIC, "100-classes"),
        50_000,
        *[_call("predict")] * 2,
    ),
    "vote-predict": (
        Pair(PACBayesMajorityVote(), _FOREST, "medium"),
        50_000,
        *[_call("predict")] * 2,
    ),
}
# Name: rows, columns and settings of a fit that takes several seconds.
LONG_FITS = {
    "threshold": (3_000_000, 40, {}),
    "sparse": (2000, 20_000, {"n_sweeps": 2000}),
    "vote": (100_000, 50, {}),
    "vote-numbers": (30_000, 50, {}),
    "variational": (200_000, 50, {"kernel": "rbf"}),
    "gibbs": (1_000_000, 50, {}),
    "network": (10_000, 784, {"hidden_layer_sizes": (400, 200)}),
    "classifier": (20_000, 30, {"estimator": DecisionTreeClassifier(), "cv": 10}),
    "regressor": (20_000, 30, {"estimator": DecisionTreeRegressor(), "cv": 10}),
}


def simulate(shape, for_classifier, seed):
    """Return features and a noisy target."""
    rng = np.random.default_rng(seed)
    n_signals = shape.n_classes if shape.n_classes > 2 else 1
    X, signals = shape.draw(rng, shape.n_rows, shape.n_features, n_signals)
    if n_signals > 1:
        return shape.container(X), signals.argmax(axis=1)
    y = signals[:, 0] + 0.5 * signals.std() * rng.standard_normal(shape.n_rows)
    return shape.container(X), (y > np.median(y)).astype(int) if for_classifier else y


def least_seconds(function, *args):
    """Return a call's least CPU time. Even a slow one repeats: it may load a kernel."""
    times = [cpu_seconds(function, *args)[1]]
    while sum(times[1:]) < 0.1 and len(times) < 50 and times[0] < 1:
        times.append(cpu_seconds(function, *args)[1])
    return min(times)


def warm_up(model, X, y):
    """Load the kernels by a fit to a few rows, and to at most three classes."""
    seeded(model, 0).fit(X[:1000], y[:1000] % 3).predict(X[:2])


def measure(model, X, y):
    """Return the cost of each interface, or NaN for one that is absent."""
    probabilities = getattr(model, "predict_proba", None)
    return np.array(
        [
            least_seconds(model.fit, X, y),
            max(peak_bytes(model.fit, X, y), len(pickle.dumps(model))),
            least_seconds(model.predict, X),
            least_seconds(probabilities, X) if probabilities else np.nan,
            least_seconds(model.predict, X[:1]),
        ]
    )


def compare_with_peers(names, shapes, seed):
    columns = "fit memory predict proba one-row fit-seconds fit-MB"
    print_row("estimator".ljust(18), "data", *columns.split())
    for name in names:
        *models, labels = PAIRS[name]
        for label in filter(shapes.__contains__, labels.split()):
            X, y = simulate(SHAPES[label], is_classifier(models[0]), seed)
            warm_up(models[0], X, y)
            own, other = (measure(seeded(model, seed), X, y) for model in models)
            print_row(name.ljust(18), label, *(own / other), own[0], own[1] / 1e6)


def compare_batches(names, seed):
    print_row("call".ljust(18), "time", "memory", "seconds", "MB")
    for name in names:
        (*models, label), n_rows, *calls = BATCHES[name]
        X, y = simulate(SHAPES[label], is_classifier(models[0]), seed)
        batch = np.resize(X, (n_rows, X.shape[1]))
        runs = (
            partial(call, seeded(model, seed).fit(X, y), batch)
            for model, call in zip(models, calls, strict=True)
        )
        own, other = np.array([(least_seconds(run), peak_bytes(run)) for run in runs])
        print_row(name.ljust(18), *(own / other), own[0], own[1] / 1e6)


def compare_threads(names, seed):
    """Print the gain in elapsed time from a second core, on a long fit."""
    print_row("estimator", "one core", "two cores", "speed-up")
    for name in names:
        n_rows, n_features, settings = LONG_FITS[name]
        model = seeded(PAIRS[name].ours, seed).set_params(**settings)
        X, y = simulate(Shape(n_rows, n_features), is_classifier(model), seed)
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
    parser.add_argument("--estimators", nargs="*", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--batches", nargs="*", choices=BATCHES, default=list(BATCHES))
    parser.add_argument("--threads", action="store_true", help="time two threads")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers often stop short of converging
    if options.threads:
        names = [name for name in options.estimators if name in LONG_FITS]
        compare_threads(names, options.seed)
        return
    with threadpool_limits(1):
        compare_with_peers(options.estimators, options.shapes, options.seed)
        compare_batches(options.batches, options.seed)


if __name__ == "__main__":
    main()
