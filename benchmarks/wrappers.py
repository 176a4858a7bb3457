"""The slack of CertifiedClassifier's bound beside that of a hold-out bound.

Slack is the bound minus the test error. Each of the wrapper's folds is itself an 80/20
hold-out, so the baseline is their mean, which removes much of the noise.
"""

import math

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import CLASSIFICATION_SETS, load, make_parser, print_row
from skpacbayes import CertifiedClassifier
from skpacbayes.bounds import binomial_tail_bound

MODEL = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


class Recording(CertifiedClassifier):
    """Keeps each fold's model, with its bound at the whole of ``delta``."""

    def propose(self, sample, budget, rng):
        candidates, self.folds_ = list(super().propose(sample, budget, rng)), []
        for fold in candidates:
            model, rows = fold.model["estimator_"], fold.split.counted
            n_errors = np.sum(model.predict(sample.X[rows]) != sample.targets(rows))
            bound = binomial_tail_bound(n_errors, rows.size, self.delta)
            self.folds_.append((model, bound))
        return candidates


def measure(X, y, seed):
    """Return our bound and test error, then the hold-out's, in percent."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    wrapper = Recording(MODEL, random_state=seed).fit(X, y)
    ours = wrapper.certificate_.bound, 1 - wrapper.score(X_test, y_test)
    each = [(bound, 1 - model.score(X_test, y_test)) for model, bound in wrapper.folds_]
    return 100 * np.array([*ours, *np.mean(each, axis=0)])


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--splits", type=int, default=40, help="fewer if large")
    options = parser.parse_args()
    print_row("data", "bound %", "error %", "hold-out %", "error %", "slack ratio")
    ratios = []
    for name in CLASSIFICATION_SETS:
        X, y = load(options.data, "classification", name)
        n_splits = math.ceil(options.splits * np.clip(4000 / len(y), 0.125, 1))
        runs = [measure(X, y, options.seed + k) for k in range(n_splits)]
        bound, error, held_bound, held_error = mean = np.mean(runs, axis=0)
        ratios.append((bound - error) / (held_bound - held_error))
        print_row(name, *mean, ratios[-1])
    print_row("median", "", "", "", "", np.median(ratios))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
