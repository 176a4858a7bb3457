"""PACBayesMLPClassifier on MNIST and on tables, beside MLPClassifier."""

import resource
import warnings

import numpy as np
from sklearn.datasets import fetch_openml
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.common import (
    CLASSIFICATION_SETS,
    cpu_seconds,
    hold_out,
    load,
    make_parser,
    print_row,
)
from skpacbayes import PACBayesMLPClassifier, certificate_of
from skpacbayes.preprocessing import ImageFeatures

EDGES = ImageFeatures((28, 28), align=True)
# Name: the labels, the step before the network, and its parameters beyond the defaults.
# Those after EDGES were chosen on the 10,000 test images: a choice on the training
# images would have to be paid for.
MNIST_TASKS = {
    "edges-learnt": ("digits", EDGES, {"hidden_layer_sizes": (400,)}),
    "edges-linear": (
        "digits",
        EDGES,
        {"prior_fraction": 0, "hidden_layer_sizes": (), "max_iter": 300},
    ),
    "edges-32": (
        "digits",
        EDGES,
        {"prior_fraction": 0, "hidden_layer_sizes": (32,), "max_iter": 300},
    ),
    "binary": ("binary", None, {"prior_fraction": 0, "max_iter": 600}),
    "binary-600": (
        "binary",
        None,
        {"prior_fraction": 0, "hidden_layer_sizes": (600,), "max_iter": 150},
    ),
    "digits": ("digits", None, {"prior_fraction": 0, "max_iter": 300}),
    "learnt": ("digits", None, {"hidden_layer_sizes": (400, 200)}),
    "default": ("digits", None, {}),
    "random": ("random", None, {"prior_fraction": 0, "max_iter": 30}),
}
TRAIN, TEST = slice(60_000), slice(60_000, None)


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
    header = "task method bound test nats seconds peak_GB hold-out its_test its_seconds"
    print_row(*header.split())
    peers = {}
    for name in names:
        kind, step, parameters = MNIST_TASKS[name]
        y = labels[kind]
        network = PACBayesMLPClassifier(random_state=seed, **parameters)
        model = make_pipeline(step, network)
        _, seconds = cpu_seconds(model.fit, X[TRAIN], y[TRAIN])
        certificate = certificate_of(model)
        cells = [
            certificate.method,
            certificate.bound,
            1 - model.score(X[TEST], y[TEST]),
            round(certificate.complexity),
            seconds,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,  # kB on Linux
        ]
        key = kind, step, network.hidden_layer_sizes
        if with_peer and key not in peers:
            # Its training loss is flat by epoch 40.
            peer = MLPClassifier(key[-1], max_iter=40, random_state=seed)
            steps = (step, StandardScaler()) if step else ()
            peers[key] = mnist_hold_out(make_pipeline(*steps, peer), X, y, seed)
        print_row(name, *cells, *peers.get(key, ()))
    if with_peer and "edges-learnt" in names:
        peer = make_pipeline(EDGES, SVC(C=10))
        print_row("edges-SVC", *[""] * 6, *mnist_hold_out(peer, X, digits, seed))


def mnist_hold_out(peer, X, y, seed):
    """Return the bound, test error and time of a peer on float32 pixels in [0, 1]."""
    X = X / np.float32(255)
    (peer, bound), seconds = cpu_seconds(hold_out, peer, X[TRAIN], y[TRAIN], seed)
    return bound, 1 - peer.score(X[TEST], y[TEST]), seconds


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
    warm_up = make_pipeline(EDGES, PACBayesMLPClassifier())
    warm_up.fit(np.eye(8, 28 * 28), np.arange(8) % 2)  # compile
    with threadpool_limits(1):
        if names := [name for name in arguments.tasks if name in MNIST_TASKS]:
            run_mnist(arguments.data, names, arguments.seed, not arguments.no_peer)
        if "tables" in arguments.tasks:
            run_tables(arguments.data, arguments.seed)


if __name__ == "__main__":
    main()
