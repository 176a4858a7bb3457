"""Data, clocks and tables shared by the benchmarks."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from skpacbayes.bounds import binomial_tail_bound

CLASSIFICATION_SETS = [
    "haberman",
    "ionosphere",
    "tictactoe",
    "german",
    "banknote",
    "spambase",
    "mushroom",
    "pendigits",
    "phishing",
    "letter",
    "adult",
    "shuttle",
]


def make_parser(description):
    """Return a parser with the options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("data"),
        help="folder with classification/, regression/ and images/, of .npz files",
    )
    parser.add_argument("--seed", type=int, default=0, help="first seed")
    return parser


def load(folder, kind, name):
    """Return ``X, y`` of ``folder/kind/name.npz``."""
    with np.load(Path(folder) / kind / f"{name}.npz") as arrays:
        return arrays["X"].astype(np.float64), arrays["y"]


def cpu_seconds(function, *args, repeats=1):
    """Return the result of a call and the least CPU time that it took."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*args)
        times.append(time.process_time() - start)
    return result, min(times)


def peak_bytes(function, *args):
    """Return the peak of the memory that Python and NumPy allocate during a call."""
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def seeded(model, seed):
    """Return a clone with every seed set."""
    names = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, seed))


def hold_out(classifier, X, y, seed, delta=0.05):
    """Fit on 80% of the rows; return the model and its exact bound on the rest."""
    X_fit, X_out, y_fit, y_out = train_test_split(
        X, y, test_size=0.2, random_state=seed
    )
    model = clone(classifier).fit(X_fit, y_fit)
    n_errors = int(np.sum(np.ravel(model.predict(X_out)) != y_out))
    return model, float(binomial_tail_bound(n_errors, len(y_out), delta))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_row(*cells, width=12):
    """Print one line of a table, numbers to three significant figures."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(" ".join(text.ljust(width) for text in texts).rstrip(), flush=True)
