"""Bounds on the plain error under a moment ratio, over the cross-validated error."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, make_parser, print_row
from skpacbayes import CertifiedRegressor

SETS = ["concrete", "solubility", "crime", "abalone", "wine_white"]
MODEL = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(0.01, 1000, 11)))


def measure(X, y, seed):
    """Return bound over error, and the observed ratio, for the MSE and the MAE."""
    folds = KFold(5, shuffle=True, random_state=seed)
    errors = np.abs(y - cross_val_predict(MODEL, X, y, cv=folds))
    for metric, ratio, power in [("mse", 10, 2), ("mae", 3, 1)]:
        model = CertifiedRegressor(MODEL, metric=metric, moment_ratio=ratio)
        certificate = model.set_params(random_state=seed).fit(X, y).certificate_
        yield certificate.nominal_bound / np.mean(errors**power)
        yield dict(certificate.terms)["observed_ratio"]
        yield not certificate.valid


def main():
    options = make_parser(__doc__).parse_args()
    print_row("data", "MSE, k=10", "ratio", "withheld", "MAE, k=3", "ratio", "withheld")
    for name in SETS:
        X, y = load(options.data, "regression", name)
        runs = [list(measure(X, y, options.seed + k)) for k in range(5)]
        print_row(name, *np.mean(runs, axis=0))


if __name__ == "__main__":
    main()
