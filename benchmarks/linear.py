"""The linear classifiers against published bounds, and against logistic regression."""

import pickle
import warnings

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    CLASSIFICATION_SETS,
    cpu_seconds,
    geometric_mean,
    hold_out,
    load,
    make_parser,
    peak_bytes,
    print_row,
)
from skpacbayes import GibbsLinearClassifier, VariationalLinearClassifier

# Training rows, and the lowest Gibbs bound of PBGD1, 2 and 3 on stumps or an RBF kernel
# (Germain, Lacasse, Laviolette and Marchand 2009, Tables 1 and 2).
PUBLISHED = {
    "haberman": (144, 0.417),
    "ionosphere": (176, 0.347),
    "wdbc": (285, 0.147),
    "tictactoe": (479, 0.287),
    "letter:AB": (500, 0.064),
    "letter:DO": (500, 0.086),
    "letter:OQ": (500, 0.078),
    "mnist:08": (500, 0.058),
    "mnist:17": (500, 0.050),
    "mnist:18": (500, 0.060),
    "mnist:23": (500, 0.096),
    "adult": (1809, 0.209),
    "mushroom": (4062, 0.011),
}
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
LOGISTIC_CV = make_pipeline(StandardScaler(), LogisticRegressionCV())
DEFAULTS = {
    "variational": VariationalLinearClassifier(),
    "gibbs": GibbsLinearClassifier(),
}
MAX_TEST_ROWS = 5000
MAX_TRAINING_ROWS = 12_000
LAMS_PER_ROW = [0.03, 0.1, 0.3, 1, 3]


def load_task(folder, task):
    name, _, pair = task.partition(":")
    if name == "wdbc":
        return load_breast_cancer(return_X_y=True)
    if name == "mnist":
        with np.load(folder / "images" / "mnist.npz") as arrays:
            X, y = arrays["X_train"], arrays["y_train"]
    else:
        X, y = load(folder, "classification", name)
    if not pair:
        return X, y
    positions = [int(c) if c.isdigit() else ord(c) - ord("A") for c in pair]
    kept = np.isin(y, np.unique(y)[positions])
    return X[kept].astype(np.float64), y[kept]


def fit_each(X, y, seed, **options):
    """Return each default classifier, fitted, with its CPU time."""
    return [
        cpu_seconds(clone(model).set_params(random_state=seed, **options).fit, X, y)
        for model in DEFAULTS.values()
    ]


def print_ratios(rows):
    print_row("geometric mean", *map(geometric_mean, np.transpose(rows)))


def published(folder, seeds):
    print("\nMean bound at the published sizes, over the published bound")
    print_row("data", *DEFAULTS, "hold-out")
    ratios = []
    for task, (n_rows, target) in PUBLISHED.items():
        X, y = load_task(folder, task)
        bounds = []
        for seed in seeds:
            rows = np.random.default_rng(seed).permutation(len(y))[:n_rows]
            fits = [fit for fit, _ in fit_each(X[rows], y[rows], seed)]
            plain = hold_out(LOGISTIC, X[rows], y[rows], seed)[1]
            bounds.append([*(fit.certificate_.bound for fit in fits), plain])
        ratios.append(np.mean(bounds, axis=0) / target)
        print_row(task, *ratios[-1])
    print_ratios(ratios)


def splits(X, y, seeds):
    """Yield a seed, training rows and test rows. Large sets need fewer splits."""
    is_small = len(y) < 2000
    for seed in seeds if is_small else seeds[: 3 if len(y) < 10_000 else 1]:
        fit, test = train_test_split(
            np.arange(len(y)), test_size=0.3 if is_small else 0.2, random_state=seed
        )
        yield seed, fit[:MAX_TRAINING_ROWS], test


def mislabel(X, y, rng):
    """Give a wrong label to 5% of the rows, from the quarter that is clearest."""
    chances = np.sort(clone(LOGISTIC).fit(X, y).predict_log_proba(X), axis=1)
    clearest = np.argsort(chances[:, -2] - chances[:, -1])[: len(y) // 4]
    rows, noisy = rng.choice(clearest, len(y) // 20, replace=False), y.copy()
    noisy[rows] = (y[rows] + rng.integers(1, y.max() + 1, rows.size)) % (y.max() + 1)
    return noisy


def n_errors(model, X, y):
    """Count one more, so that a set without errors has a ratio."""
    return np.sum(model.predict(X) != y) + 1


def compare(X, y, noisy, seed, fit, test):
    """Return (variational, Gibbs, peer) for each of the measures of ``logistic``."""
    fits, seconds = zip(
        *fit_each(X[fit], y[fit], seed),
        cpu_seconds(clone(LOGISTIC_CV).fit, X[fit], y[fit]),
        strict=True,
    )
    misled = [model for model, _ in fit_each(X[fit], noisy[fit], seed)]
    misled.append(clone(LOGISTIC_CV).fit(X[fit], noisy[fit]))
    plain = hold_out(LOGISTIC, X[fit], y[fit], seed)[1]
    return [
        [n_errors(model, X[test], y[test]) for model in fits],
        [n_errors(model, X[test], y[test]) for model in misled],
        [n_errors(model, X[test], noisy[test]) for model in misled],
        seconds,
        [*(model.certificate_.bound for model in fits[:2]), plain],
    ]


def logistic(folder, seeds):
    print("\nVariational and Gibbs, over LogisticRegressionCV or a plain hold-out")
    measures = "error", "mislabelled", "in test too", "time", "bound"
    print_row("data", *(cell for name in measures for cell in (name, "")), "hold-out")
    ratios = []
    for name in CLASSIFICATION_SETS:
        X, y = load(folder, "classification", name)
        y = np.unique(y, return_inverse=True)[1]
        noisy = mislabel(X, y, np.random.default_rng(seeds[0]))
        means = np.mean([compare(X, y, noisy, *s) for s in splits(X, y, seeds)], axis=0)
        ratios.append((means[:, :2] / means[:, 2:]).ravel())
        print_row(name, *ratios[-1], means[-1, -1])
    print_ratios(ratios)


def search(folder, seeds):
    print("\nBound after GridSearchCV over five values of lam, over the default's")
    print_row("data", *DEFAULTS)
    ratios = []
    for name in CLASSIFICATION_SETS:
        X, y = load(folder, "classification", name)
        bounds = []
        for seed, rows, _ in splits(X, y, seeds):
            grid = {"lam": [len(rows) * factor for factor in LAMS_PER_ROW]}
            for default, _ in fit_each(X[rows], y[rows], seed):
                tuned = GridSearchCV(default, grid, cv=2).fit(X[rows], y[rows])
                pair = tuned.best_estimator_, default
                bounds.append([model.certificate_.bound for model in pair])
        means = np.reshape(bounds, (-1, len(DEFAULTS), 2)).mean(axis=0)
        ratios.append(means[:, 0] / means[:, 1])
        print_row(name, *ratios[-1])
    print_ratios(ratios)


def simulate_text(rng, n_rows):
    """TF-IDF of 100 words of 30,000. Each of 20 topics perturbs one Zipf law."""
    y, words = rng.integers(20, size=n_rows), np.empty((n_rows, 100), int)
    for topic in range(20):
        chances = rng.lognormal(0, 0.6, 30_000) / np.arange(5, 30_005)
        shape = np.sum(y == topic), 100
        words[y == topic] = rng.choice(30_000, shape, p=chances / chances.sum())
    counts = sparse.csr_array(
        (np.ones(words.size), (np.arange(words.size) // 100, words.ravel())),
        shape=(n_rows, 30_000),
    )
    return TfidfTransformer().fit_transform(counts), y


def simulate_clusters(rng, n_rows, n_classes, spread):
    y = np.arange(n_rows) % n_classes
    centres = spread * rng.standard_normal((n_classes, 20))
    return centres[y] + rng.standard_normal((n_rows, 20)), y


def simulate_logistic(rng, n_rows, n_features):
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    return X, X[:, :5].sum(axis=1) + rng.logistic(size=n_rows) > 0


SHAPES = {
    "text": (10_000, simulate_text),
    "logistic": (2000, simulate_logistic, 20),
    "tall": (1_000_000, simulate_logistic, 10),
    "50 classes": (200, simulate_clusters, 50, 1.0),
    "1000 classes": (5000, simulate_clusters, 1000, 1.5),
}


def shapes(folder, seeds):
    print("\nOver one LogisticRegression, on simulated rows")
    print_row("data", "model", "error", "time", "peak memory", "pickle")
    for name, (n_rows, simulate, *options) in SHAPES.items():
        rng = np.random.default_rng(seeds[0])
        X, y = simulate(rng, n_rows + MAX_TEST_ROWS, *options)
        fit, test = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])
        figures = []
        for template in (LogisticRegression(), *DEFAULTS.values()):
            model = clone(template).set_params(random_state=seeds[0])
            # Tracing memory slows the fit, by little where the arrays are large.
            peak, seconds = cpu_seconds(peak_bytes, model.fit, *fit)
            size = len(pickle.dumps(model))
            figures.append(np.array([n_errors(model, *test), seconds, peak, size]))
        for label, ours in zip(DEFAULTS, figures[1:], strict=True):
            print_row(name, label, *ours / figures[0])


def main():
    parts = {part.__name__: part for part in (logistic, search, published, shapes)}
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.splits)
    warnings.simplefilter("ignore")  # the peers' defaults may not converge
    with threadpool_limits(1):
        fit_each(
            *simulate_clusters(np.random.default_rng(0), 60, 3, 1.0), 0
        )  # compiles
        for name in options.parts:
            parts[name](options.data, seeds)


if __name__ == "__main__":
    main()
