"""SparseExponentialWeightsRegressor beside LassoCV: error, time and certificate."""

import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    cpu_seconds,
    geometric_mean,
    load,
    make_parser,
    peak_bytes,
    print_row,
)
from skpacbayes import SparseExponentialWeightsRegressor
from skpacbayes.divergences import kl_inverse_upper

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
SMALL_SETS = ["riboflavin", "eyedata", "gasoline", "cookie"]
ACCURACY_SETS = [
    *SMALL_SETS,
    "wheat",
    "n3finemapping",
    "solubility",
    "crime",
    "ames",
]
BOUND_SETS = ["abalone", "concrete", "wine_white", "ames", "crime", "solubility"]
FIRST_FIT = """
import time, numpy
from skpacbayes import SparseExponentialWeightsRegressor
X = numpy.random.default_rng(0).standard_normal((100, 200))
start = time.process_time()
SparseExponentialWeightsRegressor().fit(X, X[:, 0] + numpy.sin(9 * X[:, 1]))
print(time.process_time() - start)
"""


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

    def capped_risk(self, coef, intercept, clip):
        """The intercept's tiny error is treated as variance."""
        variance = self.noise * (1 + self.excess(coef, intercept))
        z = clip / np.sqrt(variance)
        inside = 2 * norm.cdf(z) - 1 - 2 * z * norm.pdf(z)
        return variance * inside + 2 * clip**2 * norm.sf(z)


def ours(seed):
    return SparseExponentialWeightsRegressor(random_state=seed)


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
}


def simulated(options):
    """Excess risk over noise variance, and CPU seconds: means over the seeds."""
    fitters = FITTERS | (
        {"abess": fit_abess, "pysusie": fit_susie} if options.peers else {}
    )
    print_row("case", *(cell for name in fitters for cell in (name, "seconds")))
    ratios = []
    for name, case in CASES.items():
        figures = []
        for seed in range(options.seed, options.seed + options.n_seeds):
            world = Simulation(case, seed)
            runs = [cpu_seconds(fit, world, seed) for fit in fitters.values()]
            figures.append([(world.excess(*model), time) for model, time in runs])
        means = np.mean(figures, axis=0)
        print_row(name, *means.ravel())
        ratios.append((means / means[1]).ravel())
    print_row("/ LassoCV", *map(geometric_mean, np.transpose(ratios)))


def folds(data, name, seed):
    X, y = load(data, "regression", name)
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        Z = StandardScaler().fit(X[train]).transform(X)
        yield Z[train], y[train] / y.std(), Z[test], y[test] / y.std()


def cross_validate(data, name, seed):
    """Return the mean error, non-zeros and seconds: ours, then LassoCV's."""
    figures = []
    for fold, (X, y, X_test, y_test) in enumerate(folds(data, name, seed)):
        for model in (ours(fold), LassoCV()):
            seconds = cpu_seconds(model.fit, X, y)[1]
            error = np.mean((model.predict(X_test) - y_test) ** 2)
            figures.append((error, np.count_nonzero(model.coef_), seconds))
    return np.reshape(figures, (5, 6)).mean(axis=0)


def real(options):
    """MSE / Var(y), non-zero coefficients and CPU seconds: means over five folds."""
    print_row(
        "data", "ours", "non-zero", "seconds", "LassoCV", "non-zero", "seconds", "ratio"
    )
    ratios = []
    for name in ACCURACY_SETS:
        means = cross_validate(options.data, name, options.seed)
        ratios.append(means[0] / means[3])
        print_row(name[:12], *means, ratios[-1])
    print_row("geometric", geometric_mean(ratios))


def reshuffled(options):
    """MSE over LassoCV's on the smallest sets, for each shuffle of the folds."""
    seeds = range(options.seed, options.seed + options.n_seeds)
    print_row("data", *seeds, "pooled", "non-zero", "LassoCV's")
    for name in SMALL_SETS:
        figures = np.array([cross_validate(options.data, name, seed) for seed in seeds])
        means = figures.mean(axis=0)
        ratios = figures[:, 0] / figures[:, 3]
        print_row(name, *ratios, means[0] / means[3], means[1], means[4])


def compare_bounds(X, y, seed, risk):
    """Return our bound and a hold-out's, and both risks, over a constant's risk."""
    model = ours(seed).fit(X, y)
    loss = model.certificate_.loss
    X_fit, X_out, y_fit, y_out = train_test_split(
        X, y, test_size=0.2, random_state=seed
    )
    held = ours(seed).fit(X_fit, y_fit)
    held_risk = loss(y_out, held.predict(X_out)).mean() / loss.maximum
    nats_per_row = -np.log(model.delta) / y_out.size  # Chernoff's bound
    held_bound = loss.maximum * kl_inverse_upper(held_risk, nats_per_row)
    figures = [model.certificate_.bound, risk(*linear_parts(model), loss)]
    figures += [held_bound, risk(*linear_parts(held), loss)]
    return np.array(figures) / risk(np.zeros(X.shape[1]), y.mean(), loss)


def bounds(options):
    """Bounds and capped risks, as shares of the capped risk of a constant."""
    print_row(
        "data", "bound", "risk", "hold-out", "its risk", "bound / risk", "worst bound"
    )

    def report(name, figures):
        means = np.mean(figures, axis=0)
        print_row(
            name, *means, f"{means[0] / means[1]:.3f}", np.max(figures, axis=0)[0]
        )

    def on_simulation(case, seed):
        world = Simulation(case, seed)
        return compare_bounds(
            world.X,
            world.y,
            seed,
            lambda coef, intercept, loss: world.capped_risk(coef, intercept, loss.clip),
        )

    def on_fold(seed, X, y, X_test, y_test):
        return compare_bounds(
            X,
            y,
            seed,
            lambda coef, intercept, loss: loss(
                y_test, X_test @ coef + intercept
            ).mean(),
        )

    seeds = range(options.seed, options.seed + options.n_seeds)
    for name, case in CASES.items():
        report(name, [on_simulation(case, seed) for seed in seeds])
    for name in BOUND_SETS:
        splits = folds(options.data, name, options.seed)
        report(name, [on_fold(i, *fold) for i, fold in enumerate(splits)])


def wide(options):
    """1,000 rows of 100,000 features."""
    world, model = Simulation(WIDE, options.seed), ours(options.seed)
    peak, seconds = cpu_seconds(peak_bytes, model.fit, world.X, world.y)
    print_row("seconds", "extra / X", "excess")
    print_row(seconds, peak / world.X.nbytes, world.excess(*linear_parts(model)))


def first_fit(options):
    """CPU seconds of the first fit: with no compiled kernels, then in a new process."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for label in ("new install", "later"):
            output = subprocess.check_output(
                [sys.executable, "-c", FIRST_FIT], env=environment
            )
            print_row(label, float(output))


def main():
    parts = {
        part.__name__: part
        for part in (simulated, real, reshuffled, bounds, wide, first_fit)
    }
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--n-seeds", type=int, default=5)
    parser.add_argument(
        "--peers", action="store_true", help="run abess and pysusie too"
    )
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Objective did not converge", ConvergenceWarning)
    with threadpool_limits(1):
        world = Simulation(CASES["F"], 0)
        ours(0).fit(world.X, world.y)  # compiles
        for name in options.parts:
            print(f"\n{parts[name].__doc__}")
            parts[name](options)


if __name__ == "__main__":
    main()
