"""The linear classifiers against published bounds, and against logistic regression."""

import warnings
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import train_test_split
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
from skpacbayes._learners.linear.features import balance, linear_features
from skpacbayes._learners.linear.logistic import LogisticLoss, fit_logistic
from skpacbayes._learners.linear.prior import suits_full_hessian
from skpacbayes._learners.scaling import fit_scaling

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
BINARY_SETS = [
    name
    for name in CLASSIFICATION_SETS
    if name not in {"pendigits", "letter", "shuttle"}
]
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
DEFAULTS = {
    "variational": VariationalLinearClassifier(),
    "gibbs": GibbsLinearClassifier(),
}
MAX_TEST_ROWS = 5000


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


def bounds_and_errors(models, X, y, seeds, **sizes):
    """Return the mean (bound, test error) of each model, then of the logistic peers."""
    results = []
    for seed in seeds:
        X_fit, X_test, y_fit, y_test = train_test_split(
            X, y, random_state=seed, **sizes
        )
        fits = [
            clone(model).set_params(random_state=seed).fit(X_fit, y_fit)
            for model in models
        ]
        pairs = [(fit, fit.certificate_.bound) for fit in fits]
        pairs.append(hold_out(LOGISTIC, X_fit, y_fit, seed))
        pairs.append((clone(LOGISTIC).fit(X_fit, y_fit), np.nan))
        results.append([(bound, 1 - fit.score(X_test, y_test)) for fit, bound in pairs])
    return np.mean(results, axis=0)


def published(folder, seeds):
    models = {**DEFAULTS, "rbf": VariationalLinearClassifier(kernel="rbf")}
    print("\nMean bound (and test error) at the published sizes")
    print_row("data", "published", *models, "hold-out", width=14)
    ratios = []
    for task, (n_rows, target) in PUBLISHED.items():
        X, y = load_task(folder, task)
        sizes = {"train_size": n_rows, "test_size": min(len(y) - n_rows, MAX_TEST_ROWS)}
        means = bounds_and_errors(models.values(), X, y, seeds, **sizes)[:-1]
        cells = (f"{bound:.3f} ({error:.3f})" for bound, error in means)
        print_row(task, target, *cells, width=14)
        ratios.append(means[:, 0] / target)
    print_row("ratio", 1.0, *map(geometric_mean, np.transpose(ratios)), width=14)


def logistic(folder, seeds):
    print("\nMean bound (and test error), slack over the hold-out's, error in points")
    headings = [
        f"{what} {name[:5]}" for what in ("slack", "excess") for name in DEFAULTS
    ]
    print_row("data", *DEFAULTS, "hold-out", "all rows", *headings, width=14)
    summaries = []
    for name in BINARY_SETS:
        X, y = load(folder, "classification", name)
        means = bounds_and_errors(DEFAULTS.values(), X, y, seeds, test_size=0.2)
        bounds, errors = means.T
        slacks = bounds - errors
        summaries.append([*slacks[:2] / slacks[2], *100 * (errors[:2] - errors[3])])
        cells = (f"{bound:.3f} ({error:.3f})" for bound, error in means[:3])
        print_row(name, *cells, errors[3], *summaries[-1], width=14)
    for summarise in (np.median, np.max):
        print_row(
            summarise.__name__, *[""] * 4, *summarise(summaries, axis=0), width=14
        )


def posteriors(folder, seeds):
    print("\nWhat the posterior adds, by the share of rows that builds the prior")
    print_row("data", "model", "prior share", "bound", "error", "gibbs", "draw wins")
    for name in ("ionosphere", "spambase"):
        X, y = load(folder, "classification", name)
        for (label, model), fraction in product(DEFAULTS.items(), (0.1, 0.4, 0.75)):
            results = []
            for seed in seeds:
                parts = train_test_split(X, y, test_size=0.2, random_state=seed)
                fit = clone(model).set_params(
                    prior_fraction=fraction, random_state=seed
                )
                single = fit.fit(*parts[::2]).certificate_
                error, gibbs = 1 - fit.score(*parts[1::2]), fit.gibbs_certificate_
                won = single.method != "binomial"
                results.append([single.bound, error, gibbs.bound, won])
            print_row(name, label, fraction, *np.mean(results, axis=0))


def simulate_words(rng, n_rows, n_telling):
    """TF-IDF of 60 words from a Zipf law on 20,000, of which the commonest tell."""
    chances = 1 / np.arange(5, 20_005)
    words = rng.choice(chances.size, 60 * n_rows, p=chances / chances.sum())
    counts = sparse.csr_array(
        (np.ones(words.size), (np.arange(words.size) // 60, words)),
        shape=(n_rows, chances.size),
    )
    X = TfidfTransformer().fit_transform(counts)
    scores = X[:, :n_telling] @ rng.standard_normal(n_telling)
    margins = 4 * (scores - np.median(scores)) / scores.std()
    return X, margins + rng.logistic(size=n_rows) > 0


def words(folder, seeds):
    print("\nTest error on simulated TF-IDF, from 3,000 rows")
    print_row("telling", "bound", "default", "logistic", "on 3/4")
    for n_telling in (300, 20_000):
        results = []
        for seed in seeds:
            X, y = simulate_words(np.random.default_rng(seed), 6000, n_telling)
            ours = VariationalLinearClassifier(random_state=seed).fit(
                X[:3000], y[:3000]
            )
            peers = [LogisticRegression().fit(X[:n], y[:n]) for n in (3000, 2250)]
            errors = [1 - fit.score(X[3000:], y[3000:]) for fit in (ours, *peers)]
            results.append([ours.certificate_.bound, *errors])
        print_row(n_telling, *np.mean(results, axis=0))


def speed_tasks(folder, rng):
    for name in ("haberman", "spambase", "adult", "pendigits"):
        X, y = load(folder, "classification", name)
        yield name, StandardScaler().fit_transform(X), y
    for shape in ((100, 10), (100, 5000), (600, 400), (500, 2000)):
        X = rng.standard_normal(shape)
        y = X[:, :5].sum(axis=1) + rng.logistic(size=len(X)) > 0
        yield "{} x {}".format(*shape), X, y
    yield "words", *simulate_words(rng, 3000, 300)


def speed(folder, seeds):
    print("\nCPU seconds for one fit on standardised features")
    peers = {"logistic CV": LogisticRegressionCV(), "logistic": LogisticRegression()}
    models = {**DEFAULTS, **peers}
    print_row("data", *models)
    for name, X, y in speed_tasks(folder, np.random.default_rng(seeds[0])):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the peers' defaults may not converge
            times = [cpu_seconds(m.fit, X, y, repeats=2)[1] for m in models.values()]
        print_row(name, *times)


def fit_by_library(design, y, full, solver):
    """MacKay's search for the ridge, around warm-started fits of scikit-learn's."""
    X, n_rows = design.values[:, :-1].copy(), len(y)
    loss = LogisticLoss(design, y, y.max() + 1, full)
    ridge = np.clip(design.squared_norms().mean() / 8, 1, n_rows)
    model = LogisticRegression(solver=solver, warm_start=True, max_iter=1000)
    for _ in range(30):
        chances = model.set_params(C=1 / ridge).fit(X, y).predict_proba(X).T
        penalty = np.append(np.full(X.shape[1], ridge), 0.01)
        _, effective_dof = loss.curvature(chances[-len(model.coef_) :], penalty)
        wanted = np.clip(effective_dof / np.sum(model.coef_**2), 1e-4, n_rows + 1)
        if 0.85 < wanted / ridge < 1 / 0.85:
            break
        ridge = np.clip(wanted, ridge / 4, ridge * 4)
    return ridge


def solver(folder, seeds):
    print("\nCPU ms for the prior's centre, ridge and Hessian, and the ridges found")
    peers = "lbfgs", "newton-cg", "newton-cholesky"
    print_row("data", "ours", *peers, "best / ours", "our ridge", "lbfgs's", width=15)
    for name, X, labels in speed_tasks(folder, np.random.default_rng(seeds[0])):
        y, rows = np.unique(labels, return_inverse=True)[1], np.arange(len(labels))
        scaling = balance(fit_scaling(X, rows))
        design = linear_features(scaling, X.shape[1]).design(X, rows)
        full = suits_full_hessian(scaling.columns.size, len(y))
        fit, ours = cpu_seconds(fit_logistic, design, y, y.max() + 1, full, repeats=3)
        ridges, times = np.transpose(
            [
                cpu_seconds(fit_by_library, design, y, full, peer, repeats=3)
                if full or peer != "newton-cholesky"
                else (np.nan, np.nan)
                for peer in peers
            ]
        )
        cells = 1e3 * ours, *1e3 * times, np.nanmin(times) / ours, fit.ridge, ridges[0]
        print_row(name, *cells, width=15)


def memory(folder, seeds):
    print("\nA fit on 1,000,000 x 50")
    print_row("model", "peak / X", "seconds", "bound")
    rng = np.random.default_rng(seeds[0])
    X = rng.standard_normal((1_000_000, 50))
    y = X[:, :5].sum(axis=1) + rng.logistic(size=len(X)) > 0
    free_rbf = VariationalLinearClassifier(kernel="rbf", prior_fraction=0)
    for name, model in {**DEFAULTS, "free rbf": free_rbf}.items():
        model.fit(X[:100], y[:100])  # compiles
        peak, seconds = cpu_seconds(peak_bytes, model.fit, X, y)
        print_row(name, peak / X.nbytes, seconds, model.certificate_.bound)


def main():
    functions = published, logistic, posteriors, words, speed, solver, memory
    parts = {part.__name__: part for part in functions}
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.splits)
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options.data, seeds)


if __name__ == "__main__":
    main()
