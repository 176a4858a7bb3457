"""PACBayesMLPClassifier on MNIST and on tables, beside MLPClassifier."""

import resource
import warnings

import numpy as np
from sklearn.datasets import fetch_openml
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.common import (
    CLASSIFICATION_SETS,
    cpu_seconds,
    hold_out,
    load,
    make_parser,
    print_row,
)
from skpacbayes import PACBayesMLPClassifier

# Name: the labels, and the parameters that are not at their defaults.
MNIST_TASKS = {
    "binary": ("binary", {"prior_fraction": 0, "max_iter": 600}),
    "binary-600": (
        "binary",
        {"prior_fraction": 0, "hidden_layer_sizes": (600,), "max_iter": 150},
    ),
    "digits": ("digits", {"prior_fraction": 0, "max_iter": 300}),
    "learnt": ("digits", {"hidden_layer_sizes": (400, 200)}),
    "default": ("digits", {}),
    "random": ("random", {"prior_fraction": 0, "max_iter": 30}),
}


def load_mnist(folder):
    """Return the pixels and digits of all 70,000 images, the test images last."""
    path = folder / "images" / "mnist.npz"
    if not path.exists():
        X, y = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
        return X.astype(np.uint8), y.astype(int)
    with np.load(path) as arrays:
        return tuple(
            np.concatenate([arrays[f"{part}_train"], arrays[f"{part}_test"]])
            for part in "Xy"
        )


def run_mnist(folder, names, seed, with_peer):
    X, digits = load_mnist(folder)
    labels = {
        "digits": digits,
        "binary": digits > 4,
        "random": np.random.default_rng(seed).integers(2, size=len(X)),
    }
    train, test = slice(60_000), slice(60_000, None)
    header = "task bound test nats gibbs seconds peak_GB hold-out its_test its_seconds"
    print_row(*header.split(), width=11)
    peers = {}
    for name in names:
        kind, parameters = MNIST_TASKS[name]
        y = labels[kind]
        model = PACBayesMLPClassifier(random_state=seed, **parameters)
        _, seconds = cpu_seconds(model.fit, X[train], y[train])
        cells = [
            model.certificate_.bound,
            1 - model.score(X[test], y[test]),
            round(model.certificate_.complexity),
            model.gibbs_certificate_.bound,
            seconds,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,  # kB on Linux
        ]
        key = kind, model.hidden_layer_sizes
        if with_peer and key not in peers:
            peers[key] = mnist_hold_out(X, y, train, test, key[1], seed)
        print_row(name, *cells, *peers.get(key, ()), width=11)


def mnist_hold_out(X, y, train, test, widths, seed):
    """The peer has float32 pixels in [0, 1]; its training loss is flat by epoch 40."""
    X = X / np.float32(255)
    peer = MLPClassifier(widths, max_iter=40, random_state=seed)
    (peer, bound), seconds = cpu_seconds(hold_out, peer, X[train], y[train], seed)
    return bound, 1 - peer.score(X[test], y[test]), seconds


def compare_on_table(X, y, seed):
    """Return bounds and errors in percent, then our times over the peer's."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    models = PACBayesMLPClassifier(random_state=seed), MLPClassifier(random_state=seed)
    times = [
        [
            cpu_seconds(model.fit, X, y)[1],
            cpu_seconds(model.predict, X_test, repeats=10)[1],
            cpu_seconds(model.predict, X_test[:1], repeats=100)[1],
        ]
        for model in models
    ]
    bounds = models[0].certificate_.bound, hold_out(models[1], X, y, seed)[1]
    errors = [1 - model.score(X_test, y_test) for model in models]
    return [*100 * np.array([*bounds, *errors]), *np.divide(*times)]


def run_tables(folder, seed):
    header = "data bound hold-out error peer_error fit predict one_row"
    print_row(*header.split(), width=11)
    table = []
    for name in CLASSIFICATION_SETS:
        X, y = load(folder, "classification", name)
        seeds = range(seed, seed + (5 if len(y) < 2000 else 1))
        table.append(np.mean([compare_on_table(X, y, s) for s in seeds], axis=0))
        print_row(name, *table[-1], width=11)
    bound, held_out, error, peer_error, *ratios = np.transpose(table)
    print(f"median bound over the hold-out's: {np.median(bound / held_out):.2f}")
    print(f"median extra error, in points: {np.median(error - peer_error):.2f}")
    print("median time ratios:", np.median(ratios, axis=1).round(2))


def main():
    parser = make_parser(__doc__)
    tasks = [*MNIST_TASKS, "tables"]
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--no-peer", action="store_true", help="on MNIST")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("BLAS kernels:", {pool.get("architecture") for pool in threadpool_info()})
    PACBayesMLPClassifier().fit(np.eye(8), np.arange(8) % 2)  # compile
    with threadpool_limits(1):
        if names := [name for name in arguments.tasks if name in MNIST_TASKS]:
            run_mnist(arguments.data, names, arguments.seed, not arguments.no_peer)
        if "tables" in arguments.tasks:
            run_tables(arguments.data, arguments.seed)


if __name__ == "__main__":
    main()
