"""The sparse estimators beside the Lasso: error, time, certificate and selection."""

import warnings

import numpy as np
from joblib import Memory
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    cpu_seconds,
    geometric_mean,
    load,
    make_parser,
    peak_bytes,
    print_row,
)
from skpacbayes import (
    CertifiedRegressor,
    SparseExponentialWeightsClassifier,
    SparseExponentialWeightsRegressor,
)

# Rows, columns, non-zero coefficients, correlation of neighbours, signal over noise.
CASES = {
    "A": (200, 1000, 5, 0.0, 5.0),
    "B": (200, 1000, 10, 0.5, 3.0),
    "C": (1000, 5000, 20, 0.5, 3.0),
    "D": (500, 2000, 10, 0.9, 3.0),
    "E": (20000, 200, 15, 0.5, 1.0),
    "F": (200, 1000, 10, 0.35, 0.7),
}
WIDE = (1000, 100_000, 20, 0.5, 3.0)
SMALL_SETS = [
    "gasoline",
    "riboflavin",
    "eyedata",
    "permeability",
    "glucose",
    "hitters",
    "aquatox",
]
LARGE_SETS = [
    "n3finemapping",
    "wheat",
    "concrete",
    "solubility",
    "crime",
    "ames",
    "abalone",
    "wine_white",
]
# LassoCV spends half a minute on these, at penalties far below the one that it picks.
SLOW_SETS = ["n3finemapping", "wheat"]
# Rows, the levels of each category, and the standard deviation of a level's effect.
RARE_LEVELS = [
    (3000, (1500, 500, 100), 0.7),
    (1500, (1000, 300), 1.0),
    (4000, (3000,), 1.0),
]


class Simulation:
    """Gaussian AR(1) features and Gaussian noise, so that risks have closed forms."""

    def __init__(self, case, seed):
        n_rows, n_columns, self.size, self.correlation, signal_over_noise = case
        rng = np.random.default_rng(seed)
        shocks = rng.standard_normal((n_rows, n_columns))
        shocks[:, 1:] *= np.sqrt(1 - self.correlation**2)
        self.X = np.ascontiguousarray(lfilter([1], [1, -self.correlation], shocks))
        self.coef = np.zeros(n_columns)
        values = rng.uniform(0.5, 1.5, self.size) * rng.choice([-1, 1], self.size)
        self.coef[rng.choice(n_columns, self.size, replace=False)] = values
        self.noise = self.variance(self.coef) / signal_over_noise
        self.y = self.X @ self.coef + rng.normal(0, np.sqrt(self.noise), n_rows)

    def variance(self, coef):
        return 2 * coef @ lfilter([1], [1, -self.correlation], coef) - coef @ coef

    def excess(self, coef, intercept):
        """Return the excess risk over the noise variance."""
        return (self.variance(coef - self.coef) + intercept**2) / self.noise

    def labels(self, seed):
        """Return labels from the same signal, under logistic noise of that variance."""
        spread = np.sqrt(3 * self.noise) / np.pi
        noises = np.random.default_rng([seed, 1]).logistic(0, spread, len(self.X))
        return self.X @ self.coef + noises > 0

    def error_rate(self, coef, intercept):
        """Integrate over the true score, with which the model's is jointly normal."""
        signal, own = self.variance(self.coef), self.variance(coef)
        slope = (signal + own - self.variance(coef - self.coef)) / (2 * signal)
        scores = np.sqrt(signal) * norm.ppf((np.arange(2000) + 0.5) / 2000)
        rest = np.sqrt(max(own - slope**2 * signal, 1e-24))
        says_yes = norm.cdf((slope * scores + intercept) / rest)
        is_yes = expit(scores * np.pi / np.sqrt(3 * self.noise))
        return float(np.mean(says_yes * (1 - is_yes) + (1 - says_yes) * is_yes))


def ours(seed, **parameters):
    return SparseExponentialWeightsRegressor(random_state=seed, **parameters)


def seeds_of(options):
    return range(options.seed, options.seed + options.n_seeds)


def linear_parts(model):
    return model.coef_, model.intercept_


def fit_abess(world, seed):
    from abess import LinearRegression

    # Its default list of sizes is very slow on tall data.
    model = LinearRegression(support_size=range(41))
    return linear_parts(model.fit(world.X, world.y))


def fit_susie(world, seed):
    from pysusie import susie

    fit = susie(world.X, world.y, L=10 if world.size <= 10 else 30)
    coef = np.sum(fit["alpha"] * fit["mu"], axis=0) / world.X.std(axis=0, ddof=1)
    return coef, world.y.mean() - world.X.mean(axis=0) @ coef


FITTERS = {
    "ours": lambda world, seed: linear_parts(ours(seed).fit(world.X, world.y)),
    "LassoCV": lambda world, seed: linear_parts(LassoCV().fit(world.X, world.y)),
    "abess": fit_abess,
    "pysusie": fit_susie,
}


def simulate(fitter, case, seed):
    world = Simulation(CASES[case], seed)
    model, seconds = cpu_seconds(FITTERS[fitter], world, seed)
    return world.excess(*model), seconds


def classify(fitter, case, seed):
    world = Simulation(CASES[case], seed)
    model = SparseExponentialWeightsClassifier(random_state=seed)
    if fitter != "ours":
        model = LogisticRegressionCV(
            solver="liblinear", l1_ratios=[1], random_state=seed
        )
    seconds = cpu_seconds(model.fit, world.X, world.labels(seed))[1]
    return world.error_rate(model.coef_[0], model.intercept_[0]), seconds


def compare_on_cases(options, measure, peers):
    """Print mean figures and seconds, and their ratios to the first peer's."""
    runs = {"ours": measure} | dict.fromkeys(peers, options.cache(measure))
    print_row("case", *(cell for name in runs for cell in (name, "seconds")))
    ratios = []
    for case in CASES:
        figures = [
            [run(name, case, seed) for name, run in runs.items()]
            for seed in seeds_of(options)
        ]
        means = np.mean(figures, axis=0)
        print_row(case, *means.ravel())
        ratios.append((means / means[1]).ravel())
    print_row(f"/ {peers[0]}", *map(geometric_mean, np.transpose(ratios)))


def simulated(options):
    """Excess risk over noise variance, and CPU seconds: means over the seeds."""
    compare_on_cases(options, simulate, ["LassoCV", *options.peers])


def classifier(options):
    """Error rate and CPU seconds, beside LogisticRegressionCV with an L1 penalty."""
    compare_on_cases(options, classify, ["logistic"])


def folds(data, name, seed):
    X, y = load(data, "regression", name)
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        # Some sets are sorted, which would mislead LassoCV's own folds.
        train = np.random.default_rng(seed).permutation(train)
        Z = StandardScaler().fit(X[train]).transform(X)
        yield Z[train], y[train] / y.std(), Z[test], y[test] / y.std()


def make_lasso(name):
    return LassoCV(eps=0.08) if name in SLOW_SETS else LassoCV()


def fit_and_test(model, X, y, X_test, y_test):
    """Return the test MSE and the CPU seconds of the fit."""
    seconds = cpu_seconds(model.fit, X, y)[1]
    return np.mean((model.predict(X_test) - y_test) ** 2), seconds


def lasso_on_folds(data, name, seed):
    """Return each fold's error, seconds and non-zeros."""
    model, figures = make_lasso(name), []
    for fold in folds(data, name, seed):
        tested = fit_and_test(model, *fold)
        figures.append((*tested, np.count_nonzero(model.coef_)))
    return np.array(figures)


def real(options):
    """MSE / Var(y), CPU seconds and non-zeros; our median bound over the baseline."""
    columns = "seconds", "non-zero"
    print_row("data", "ours", *columns, "LassoCV", *columns, "ratio", "bound", "folds")
    ratios, sizes = [], []
    for name in SMALL_SETS + LARGE_SETS:
        figures, peer = [], []
        for seed in seeds_of(options):
            peer.extend(options.cache(lasso_on_folds)(options.data, name, seed))
            for k, fold in enumerate(folds(options.data, name, seed)):
                model = ours(5 * seed + k)
                tested, found = fit_and_test(model, *fold), model.certificate_
                bound = np.inf if found.trivial else found.bound / found.baseline
                n_folds = 0 if found.complexity or found.trivial else model.cv
                figures.append((*tested, np.count_nonzero(model.coef_), bound, n_folds))
        own, other = np.mean(figures, axis=0)[:3], np.mean(peer, axis=0)
        ratios.append(own[0] / other[0])
        if model.n_features_in_ > len(fold[1]):
            sizes.append(own[2] / other[2])
        print_row(
            name[:12],
            *own,
            *other,
            f"{ratios[-1]:.3f}",
            *np.median(figures, axis=0)[3:],
        )
    print_row(
        "geometric",
        f"{geometric_mean(ratios):.3f}",
        "wide sizes",
        geometric_mean(sizes),
    )


def bounds_on_folds(data, name, seed, clip, is_wrapped):
    """Return each fold's bound and test MSE."""
    figures = []
    for k, fold in enumerate(folds(data, name, seed)):
        model = ours(5 * seed + k, clip=clip)
        if is_wrapped:
            model = CertifiedRegressor(
                make_lasso(name), cv=5, clip=clip, random_state=5 * seed + k
            )
        error = fit_and_test(model, *fold)[0]
        figures.append((model.certificate_.bound, error))
    return np.array(figures)


def bounds(options):
    """Bound over plain test MSE, ours and a wrapped LassoCV's: the median, and the
    share below 1. Then our bound over the other, at one clip."""
    print_row("data", "ours", "below", "wrapped", "below", "one clip")
    wrapped, pooled = options.cache(bounds_on_folds), []

    def report(name, figures):
        own, other, ratios = np.concatenate(figures, axis=1)
        cells = (cell for r in (own, other) for cell in (np.median(r), np.mean(r < 1)))
        print_row(name[:12], *cells, f"{geometric_mean(ratios):.3f}")

    for name in LARGE_SETS:
        n_counted = 0.8 * 0.2 * len(load(options.data, "regression", name)[1])
        figures = []
        for seed in seeds_of(options):
            where = options.data, name, seed
            error = options.cache(lasso_on_folds)(*where)[:, 0].mean()
            clip = float(1.2 * n_counted**0.25 * np.sqrt(error))
            own, other = (
                bounds_on_folds(*where, "auto", False),
                wrapped(*where, "auto", True),
            )
            stated = bounds_on_folds(*where, clip, False) / wrapped(*where, clip, True)
            figures.append([np.divide(*own.T), np.divide(*other.T), stated[:, 0]])
        report(name, figures)
        pooled += figures
    report("all", pooled)


def rare_levels_world(case, seed):
    """Five measurements, and categories whose levels follow Zipf's law."""
    (n_rows, all_levels, spread), rng = case, np.random.default_rng(seed)
    size = n_rows + 4000
    measured = rng.standard_normal((size, 5))
    y = measured @ [1, 0.5, 0.3, 0, 0] + rng.normal(0, 0.7, size)
    blocks = [sparse.csr_matrix(measured)]
    for n_levels in all_levels:
        shares = 1 / np.arange(1, n_levels + 1)
        codes = rng.choice(n_levels, size, p=shares / shares.sum())
        y += rng.normal(0, spread, n_levels)[codes]
        blocks.append(sparse.identity(n_levels, format="csr")[codes])
    X = sparse.hstack(blocks, format="csr")
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def on_rare_levels(model, case, seed):
    data = rare_levels_world(case, seed)
    return *fit_and_test(model, *data), peak_bytes(model.fit, *data[:2]) / 1e6


def rare_levels(options):
    """One-hot columns with many rare levels: MSE, CPU seconds and peak megabytes."""
    print_row(
        "rows, levels", "ours", "seconds", "MB", "LassoCV", "seconds", "MB", "ratio"
    )
    peer = options.cache(on_rare_levels)
    for case in RARE_LEVELS:
        figures = [
            (*on_rare_levels(ours(seed), case, seed), *peer(LassoCV(), case, seed))
            for seed in seeds_of(options)
        ]
        means = np.mean(figures, axis=0)
        print_row(f"{case[0]}, {sum(case[1])}", *means, means[0] / means[3])


def selection(options):
    """Simulated effects on real designs: the share of get_support(fdr=0.1) that is
    false, and of the effects that it finds, by the number of effects."""
    sizes = 0, 3, 10
    print_row("design", *(f"{word}, {k}" for k in sizes for word in ("false", "found")))
    means = []
    for name in [
        "riboflavin",
        "eyedata",
        "aquatox",
        "n3finemapping",
        "wheat",
        "solubility",
        "crime",
    ]:
        X = scale(load(options.data, "regression", name)[0])
        figures = []
        for seed in range(options.seed, options.seed + 6 * options.n_seeds):
            rng, row = np.random.default_rng(seed), []
            for size in sizes:
                true = rng.choice(np.flatnonzero(X.any(axis=0)), size, replace=False)
                signal = X[:, true] @ rng.standard_normal(size)
                y = signal + rng.normal(0, signal.std() / np.sqrt(2) or 1, len(X))
                chosen = ours(seed).fit(X, y).get_support(indices=True, fdr=0.1)
                n_true = np.isin(chosen, true).sum()
                row += [
                    (chosen.size - n_true) / max(chosen.size, 1),
                    n_true / max(size, 1),
                ]
            figures.append(row)
        means.append(np.mean(figures, axis=0))
        print_row(name[:12], *means[-1])
    print_row("mean", *np.mean(means, axis=0))


def wide(options):
    """1,000 rows of 100,000 features."""
    world, model = Simulation(WIDE, options.seed), ours(options.seed)
    peak, seconds = cpu_seconds(peak_bytes, model.fit, world.X, world.y)
    print_row("seconds", "extra / X", "excess")
    print_row(seconds, peak / world.X.nbytes, world.excess(*linear_parts(model)))


def main():
    parts = {
        part.__name__: part
        for part in (simulated, real, bounds, rare_levels, selection, classifier, wide)
    }
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--n-seeds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=["abess", "pysusie"], default=[])
    parser.add_argument("--cache", help="folder that keeps the peers' results")
    options = parser.parse_args()
    options.cache = Memory(options.cache, verbose=0).cache
    warnings.filterwarnings("ignore", "Objective did not converge", ConvergenceWarning)
    warnings.simplefilter("ignore", FutureWarning)
    with threadpool_limits(1):
        world = Simulation(CASES["F"], 0)
        ours(0).fit(world.X, world.y)  # compiles
        for name in options.parts:
            print(f"\n{parts[name].__doc__}")
            parts[name](options)


if __name__ == "__main__":
    main()
