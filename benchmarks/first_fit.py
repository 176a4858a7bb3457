"""Elapsed seconds of a first fit, in a new process that has no compiled kernels.

``--package FOLDER`` times the copy of skpacbayes in that folder, such as an older one.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from benchmarks.common import print_row

SCRIPT = """
import time
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import GridSearchCV
from skpacbayes import *
data = (load_diabetes if "Regressor" in {model!r} else load_breast_cancer)()
for _ in range(2):
    start = time.perf_counter()
    {model}.fit(data.data, data.target)
    print(time.perf_counter() - start)
"""
MODELS = {
    "vote": "PACBayesMajorityVote()",
    "search": "GridSearchCV(PACBayesMajorityVote(), {'lam': [10, 100]}, n_jobs=2)",
    "regressor": "ExponentialWeightsRegressor()",
    "sparse": "SparseExponentialWeightsRegressor()",
    "sparse-classifier": "SparseExponentialWeightsClassifier()",
    "variational": "VariationalLinearClassifier()",
    "gibbs": "GibbsLinearClassifier()",
    "network": "PACBayesMLPClassifier()",
    "threshold": "GibbsThresholdClassifier()",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--package", default=".")
    options = parser.parse_args()
    print_row("model".ljust(18), "first fit", "second fit")
    for name in options.models:
        with tempfile.TemporaryDirectory() as cache:
            output = subprocess.check_output(
                [sys.executable, "-c", SCRIPT.format(model=MODELS[name])],
                cwd=options.package,
                env={**os.environ, "NUMBA_CACHE_DIR": cache},
            )
        print_row(name.ljust(18), *map(float, output.split()))


if __name__ == "__main__":
    main()
