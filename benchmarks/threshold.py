"""GibbsThresholdClassifier against a tree of depth 1: time, memory and bounds."""

import os
import pickle
import subprocess
import sys
import tempfile

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    CLASSIFICATION_SETS,
    cpu_seconds,
    hold_out,
    load,
    make_parser,
    peak_bytes,
    print_row,
)
from skpacbayes import GibbsThresholdClassifier

FIRST_FIT = """
import time
from sklearn.datasets import load_breast_cancer
X, y = load_breast_cancer(return_X_y=True)
start = time.process_time()
from skpacbayes import GibbsThresholdClassifier
imported = time.process_time()
GibbsThresholdClassifier().fit(X, y)
print(imported - start, time.process_time() - imported)
"""


def simulate(seed):
    """Yield named problems. The more features tie for best, the more our fit costs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1_000_000, 10))
    noise = rng.standard_normal(len(X))
    yield "sklearn's", *make_classification(*X.shape, random_state=seed)
    yield "one feature", X, X[:, 0] + noise > 0
    yield "all features", X, X.sum(axis=1) + noise > 0
    yield "pure noise", X, noise > 0
    yield "rounded", X.round(1), X[:, 0] + noise > 0
    X, score = X[:100_000], (X[:, 0] + noise)[:100_000]
    for n_classes in (10, 100):
        edges = np.quantile(score, np.arange(1, n_classes) / n_classes)
        yield f"{n_classes} classes", X, np.digitize(score, edges)
    yield "small", X[:100], score[:100] > 0
    wide = rng.standard_normal((200, 20_000))
    yield "wide", wide, wide[:, 0] + noise[:200] > 0
    rows = sparse.random(20_000, 20_000, 1e-3, "csr", random_state=rng)
    yield "sparse", rows, rows[:, :500] @ np.ones(500) > 0


def speed(seed):
    print_row(
        "problem",
        "shape",
        "ours, s",
        "tree, s",
        "speed-up",
        "peak, MB",
        "pickle, kB",
        width=13,
    )
    for name, X, y in simulate(seed):
        model = GibbsThresholdClassifier(random_state=seed)
        _, ours = cpu_seconds(model.fit, X, y, repeats=3)
        _, theirs = cpu_seconds(
            DecisionTreeClassifier(max_depth=1).fit, X, y, repeats=2
        )
        sizes = peak_bytes(model.fit, X, y) / 1e6, len(pickle.dumps(model)) / 1e3
        shape = "x".join(map(str, X.shape))
        print_row(name, shape, ours, theirs, theirs / ours, *sizes, width=13)


def first_fit():
    print_row("process", "import, s", "fit, s")
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
        for name in ("new install", "later"):
            command = [sys.executable, "-c", FIRST_FIT]
            output = subprocess.check_output(command, env=environment, text=True)
            print_row(name, *map(float, output.split()))


def tightness(folder, seed, n_splits=5):
    print_row("data", "bound", "test error", "Gibbs bound", "hold-out", "its error")
    for name in CLASSIFICATION_SETS:
        X, y = load(folder, "classification", name)
        results = []
        for split in range(seed, seed + n_splits):
            X_fit, X_test, y_fit, y_test = train_test_split(
                X, y, test_size=0.2, random_state=split
            )
            model = GibbsThresholdClassifier(random_state=split).fit(X_fit, y_fit)
            stump = DecisionTreeClassifier(max_depth=1, random_state=split)
            tree, bound = hold_out(stump, X_fit, y_fit, split)
            ours = model.certificate_.bound, 1 - model.score(X_test, y_test)
            theirs = bound, 1 - tree.score(X_test, y_test)
            results.append((*ours, model.gibbs_certificate_.bound, *theirs))
        print_row(name, *np.mean(results, axis=0))


if __name__ == "__main__":
    arguments = make_parser(__doc__).parse_args()
    with threadpool_limits(1):
        first_fit()
        speed(arguments.seed)
        if arguments.data.is_dir():
            tightness(arguments.data, arguments.seed)
        else:
            print(f"No folder {arguments.data}, so no bounds on real data.")
