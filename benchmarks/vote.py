"""The vote beside forests, boosters, and a peer's bounds."""

import pickle

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.model_selection import train_test_split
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
from skpacbayes import (
    PACBayesMajorityVote,
)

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
OUT_OF_BAG = ("first_order", "tandem")
SENTINEL, SENTINEL_SHARE = -9999.0, 0.05


def measure(model, X, X_test, y, y_test):
    fit_time = cpu_seconds(model.fit, X, y)[1]
    predictions, predict_time = cpu_seconds(model.predict, X_test, repeats=2)
    own = model.predict_proba(X_test)[y_test[:, None] == model.classes_]
    return {
        # Half an error more, so that a ratio to a model without errors has a meaning.
        "error": 100 * (np.sum(predictions != y_test) + 0.5) / len(y_test),
        "log loss": -np.mean(np.log(np.maximum(own, 1e-15))),
        "fit": fit_time,
        "predict": predict_time,
    }


def measure_both(X, y, seed):
    """Return the split, the vote, and the figures of the vote and of the forest."""
    split = train_test_split(X, y, test_size=0.2, random_state=seed)
    vote = PACBayesMajorityVote(random_state=seed)
    forest = RandomForestClassifier(random_state=seed)
    return split, vote, measure(vote, *split), measure(forest, *split)


def measure_split(name, X, y, seed, with_others):
    """Return pairs of our figure and the one that it is divided by."""
    (X_fit, _, y_fit, _), vote, ours, theirs = measure_both(X, y, seed)
    bound, forest = vote.certificate_.bound, RandomForestClassifier(random_state=seed)
    found = {"bound": (100 * bound, 100 * hold_out(forest, X_fit, y_fit, seed)[1])}
    found |= {key: (ours[key], theirs[key]) for key in ours}
    if not with_others:
        return found
    is_lost = np.random.default_rng(seed).random(X.shape) < SENTINEL_SHARE
    *_, ours, theirs = measure_both(np.where(is_lost, SENTINEL, X), y, seed)
    found["sentinels"] = ours["error"], theirs["error"]
    for method, peer in zip(OUT_OF_BAG, PEER[name], strict=True):
        vote.set_params(bound=method).fit(X_fit, y_fit)
        found[method] = 100 * vote.certificate_.bound, peer
    return found


def table_row(name, X, y, options):
    n_splits = options.splits * (5 if len(y) < 2000 else 1)
    runs = [
        measure_split(name, X, y, options.seed + k, 2 * k < n_splits)
        for k in range(n_splits)
    ]
    means = {
        key: np.mean([run[key] for run in runs if key in run], axis=0)
        for key in runs[0]
    }
    ratios = {key: ours / theirs for key, (ours, theirs) in means.items()}
    bound, hold_out_bound = means["bound"]
    return {
        "bound %": bound,
        "hold-out %": hold_out_bound,
        "error %": means["error"][0],
        **ratios,
    }


def texts(seed, n_rows=2500, n_words=20_000, length=40):
    """Simulate texts whose 300 commonest words set the label."""
    rng = np.random.default_rng(seed)
    odds = np.arange(1, n_words + 1) ** -0.8
    words = rng.choice(n_words, n_rows * length, p=odds / odds.sum())
    X = sparse.csr_matrix(
        (rng.random(words.size), (np.arange(words.size) // length, words)),
        (n_rows, n_words),
    )
    scores = X[:, :300] @ rng.normal(size=300)
    return X, scores > np.median(scores)


def wide_sets(options):
    with np.load(options.data / "images" / "mnist.npz") as mnist:
        digits = mnist["X_test"][:6000].astype(np.float64), mnist["y_test"][:6000]
    return {
        "sparse": texts(options.seed),
        "wide": make_classification(
            500, 5000, n_informative=10, n_redundant=40, random_state=options.seed
        ),
        "mnist": digits,
    }


def wide_row(X, y, options):
    runs = [measure_both(X, y, options.seed + k)[2:] for k in range(options.splits)]
    totals = {
        key: np.sum([[one[key] for one in run] for run in runs], 0)
        for key in runs[0][0]
    }
    return {key: ours / theirs for key, (ours, theirs) in totals.items()}


def clusters(n_rows, seed):
    shape = {"n_informative": 12, "n_redundant": 5, "n_clusters_per_class": 6}
    return make_classification(n_rows, 30, flip_y=0.06, random_state=seed, **shape)


def steps(n_rows, seed):
    """Simulate thresholds and interactions among normal and six-level columns."""
    rng = np.random.default_rng(seed)
    Z, L = rng.normal(size=(10, n_rows)), rng.integers(6, size=(10, n_rows))
    score = 3 * (Z[0] > 0.3) * (L[0] % 2) - 3 * (Z[1] < -0.5) - 2
    score = score + 2.5 * ((Z[2] > 0) ^ (L[1] > 2)) + 3 * (abs(Z[3]) > 1) * (L[2] == 1)
    score += 2 * np.isin(L[3], [0, 4]) - 2 * (Z[4] > 1) * (Z[5] > 0)
    return np.column_stack([*Z, *L]), 1.5 * score + rng.logistic(size=n_rows) > 0


def large_row(simulate, options):
    X, y = simulate(options.rows + 100_000, options.seed)
    split = train_test_split(X, y, test_size=100_000, shuffle=False)
    vote = PACBayesMajorityVote(random_state=options.seed)
    booster = HistGradientBoostingClassifier(random_state=options.seed)
    ours, theirs = (
        measure(model, *split) | {"memory": peak_bytes(model.fit, *split[::2])}
        for model in (vote, booster)
    )
    ratios = {key: ours[key] / theirs[key] for key in ours}
    return ratios | {"pickle MB": len(pickle.dumps(vote)) / 1e6}


def print_table(named_rows):
    rows = []
    for name, row in named_rows:
        if not rows:
            print_row("data", *row)
        rows.append(list(row.values()))
        print_row(name, *rows[-1])
    print_row("geom. mean", *map(geometric_mean, np.transpose(rows)))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--splits", type=int, default=2, help="5 times more if small")
    parser.add_argument("--rows", type=int, default=100_000, help="of large tables")
    parser.add_argument("--part", choices=["votes", "large"], default="votes")
    options = parser.parse_args()
    for X, y in make_classification(random_state=0), texts(0, 200):  # to compile
        PACBayesMajorityVote(lam=0).fit(X, y).predict(X)
        PACBayesMajorityVote().fit(X, y)
    if options.part == "large":
        PACBayesMajorityVote().fit(*clusters(70_000, 0))
        return print_table(
            (f.__name__, large_row(f, options)) for f in (clusters, steps)
        )
    print_table(
        (name, table_row(name, *load(options.data, "classification", name), options))
        for name in CLASSIFICATION_SETS
    )
    print_table(
        (name, wide_row(*data, options)) for name, data in wide_sets(options).items()
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
