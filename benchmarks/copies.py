"""What the check for copied rows adds to a bound on real data.

Each wrapped model is fitted with the check and without it. A tree memorises its rows,
so copies flatter it as much as any model, and a linear model hardly at all.
"""

from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import CLASSIFICATION_SETS, load, make_parser, print_row
from skpacbayes import CertifiedClassifier
from skpacbayes.certificate import Sample

MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "tree": DecisionTreeClassifier(max_features="sqrt"),
}


def measure(model, X, y, seeds):
    """Return the share of copies, both mean bounds and the rise, in percent."""
    wrappers = [CertifiedClassifier(model, random_state=seed) for seed in seeds]
    with patch.object(Sample, "copies", None):
        before = np.mean([one.fit(X, y).certificate_.bound for one in wrappers])
    after = np.mean([one.fit(X, y).certificate_.bound for one in wrappers])
    share = wrappers[0].certificate_.copied_share
    return 100 * np.array([share, before, after, after / before - 1])


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--fits", type=int, default=3)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.fits)
    for label, model in MODELS.items():
        print_row(label, "copies %", "unchecked %", "checked %", "rise %")
        rows = []
        for name in CLASSIFICATION_SETS:
            X, y = load(options.data, "classification", name)
            rows.append(measure(model, X, y, seeds))
            print_row(name, *rows[-1])
        print_row("median", *np.median(rows, axis=0))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
