"""The majority vote beside a random forest, its hold-out bound, and a peer's bounds."""

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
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
from skpacbayes import PACBayesMajorityVote

# MajorityVoteBounds (Masegosa, Lorenzen, Igel, Seldin and Wu) is not on PyPI. These are
# its optimised first-order and tandem bounds in percent, for 100 trees on one split.
PEER = {
    "haberman": (90.0, 100),
    "ionosphere": (43.2, 100),
    "tictactoe": (41.9, 66.3),
    "german": (82.9, 100),
    "banknote": (9.7, 28.2),
    "spambase": (25.1, 31.2),
    "mushroom": (0.71, 3.5),
    "pendigits": (14.7, 14.5),
    "phishing": (10.3, 16.3),
    "letter": (40.4, 46.6),
    "adult": (39.7, 47.4),
    "shuttle": (0.26, 0.81),
}
BOUNDS = ("direct", "first_order", "tandem", "c_bound")


def measure(model, X, X_test, y, y_test):
    fit_time = cpu_seconds(model.fit, X, y)[1]
    predictions, predict_time = cpu_seconds(model.predict, X_test, repeats=2)
    return {
        "error": 100 * np.mean(predictions != y_test),
        "fit": fit_time,
        "predict": predict_time,
        "memory": peak_bytes(model.predict, X_test),
    }


def measure_split(X, y, seed):
    """Return the figures of each model, keyed by (model, figure)."""
    split = train_test_split(X, y, test_size=0.2, random_state=seed)
    forest = RandomForestClassifier(100, random_state=seed)
    found = {"forest": measure(forest, *split)}
    found["forest"]["bound"] = 100 * hold_out(forest, split[0], split[2], seed)[1]
    for bound in BOUNDS if len(np.unique(y)) == 2 else BOUNDS[:-1]:
        vote = PACBayesMajorityVote(bound=bound, random_state=seed)
        found[bound] = measure(vote, *split) | {"bound": 100 * vote.certificate_.bound}
    return {(model, key): v for model in found for key, v in found[model].items()}


def direct_row(name, mean):
    def ratio(key):
        return mean["direct", key] / mean["forest", key]

    return {
        "bound %": mean["direct", "bound"],
        "hold-out %": mean["forest", "bound"],
        "/ hold-out": ratio("bound"),
        "/ peer": mean["direct", "bound"] / min(PEER[name]),
        "error %": mean["direct", "error"],
        "- forest": mean["direct", "error"] - mean["forest", "error"],
        **{f"{key} / RF": ratio(key) for key in ("fit", "predict", "memory")},
    }


def out_of_bag_row(name, mean):
    row = {}
    for bound, peer in zip(BOUNDS[1:], [*PEER[name], None], strict=True):
        row[bound] = mean.get((bound, "bound"), np.nan)
        if peer:
            row[f"{bound[0]} / peer"] = row[bound] / peer
        row[f"{bound[0]} error %"] = mean.get((bound, "error"), np.nan)
        row[f"{bound[0]} fit / RF"] = (
            mean.get((bound, "fit"), np.nan) / mean["forest", "fit"]
        )
    return row


def wide_sparse_row(seed, n_rows=2500, n_words=20_000, length=40):
    """Compare on simulated texts, whose 300 commonest words set the label."""
    rng = np.random.default_rng(seed)
    odds = np.arange(1, n_words + 1) ** -0.8
    words = rng.choice(n_words, n_rows * length, p=odds / odds.sum())
    X = sparse.csr_matrix(
        (rng.random(words.size), (np.arange(words.size) // length, words)),
        (n_rows, n_words),
    )
    scores = X[:, :300] @ rng.normal(size=300)
    split = train_test_split(
        X, scores > np.median(scores), test_size=0.2, random_state=seed
    )
    PACBayesMajorityVote(n_estimators=1).fit(split[0], split[2])  # compiles
    ours, forest = (
        measure(model(random_state=seed), *split)
        for model in (PACBayesMajorityVote, RandomForestClassifier)
    )
    return {f"{key} / RF": ours[key] / forest[key] for key in ours}


def print_table(rows):
    print_row("data", *next(iter(rows.values())))
    for name, row in rows.items():
        print_row(name, *row.values())
    print_row("median", *np.nanmedian([[*row.values()] for row in rows.values()], 0))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--splits", type=int, default=4, help="5 times more if small")
    options = parser.parse_args()
    for lam in "auto", 1.0:  # compile before timing
        PACBayesMajorityVote(lam=lam).fit(*make_classification(random_state=0))
    means = {}
    for name in CLASSIFICATION_SETS:
        X, y = load(options.data, "classification", name)
        n_splits = options.splits * (5 if len(y) < 2000 else 1)
        runs = [measure_split(X, y, options.seed + k) for k in range(n_splits)]
        means[name] = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    for make_row in direct_row, out_of_bag_row:
        print_table({name: make_row(name, mean) for name, mean in means.items()})
    print_table({"wide sparse": wide_sparse_row(options.seed)})


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
