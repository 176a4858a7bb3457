"""The time that the audit adds to a fit inside a search over a pipeline."""

import time
from unittest.mock import patch

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpacbayes import VariationalLinearClassifier, base


def main():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(200, 4)), rng.integers(2, size=200)
    encode = make_column_transformer((StandardScaler(), [0]), remainder=OneHotEncoder())
    pipeline = Pipeline([("encode", encode), ("model", VariationalLinearClassifier())])
    grid = {"model__lam": [10, 100], "model__random_state": range(10)}
    search = GridSearchCV(pipeline, grid, cv=KFold(5))
    pipeline.fit(X, y)  # loads the kernels
    seconds = []

    def timed(function):
        def call(*args, **kwargs):
            start = time.thread_time()
            result = function(*args, **kwargs)
            seconds.append(time.thread_time() - start)
            return result

        return call

    names = ["find_callers", "record_steps", "audit_running", "find_row_numbers"]
    names += ["hash_examples", "find_copies"]
    with patch.multiple(base, **{name: timed(getattr(base, name)) for name in names}):
        search.fit(X, y)
    n_fits = 5 * len(search.cv_results_["params"]) + 1
    print(f"{1000 * sum(seconds) / n_fits:.2f} ms per fit")


if __name__ == "__main__":
    main()
