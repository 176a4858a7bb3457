"""
Sparse regression beside the Lasso
==================================

A pipeline with an imputer, a search over ``lam``, and a comparison with ``LassoCV``
over several splits. The pipeline comes from ``skpacbayes``, which is what keeps the
certificate. The data are real (diabetes, Efron et al., 2004), then simulated with more
features than rows, of which five matter. Both lose 2% of their values.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes, make_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline as make_plain_pipeline

from skpacbayes import SparseExponentialWeightsRegressor, certificate_of
from skpacbayes.pipeline import make_pipeline

datasets = {
    "diabetes": load_diabetes(return_X_y=True),
    "sparse": make_regression(400, 600, n_informative=5, noise=40, random_state=0),
}
rng = np.random.default_rng(0)
splits = ShuffleSplit(3, test_size=0.25, random_state=0)
_, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")

for ax, (name, (X, y)) in zip(axes, datasets.items(), strict=True):
    X = np.where(rng.random(X.shape) < 0.02, np.nan, X)
    # On a new install, the first fit compiles for a few seconds.
    ours = make_pipeline(
        SimpleImputer(), SparseExponentialWeightsRegressor(random_state=0)
    )
    grid = {"sparseexponentialweightsregressor__lam": len(y) * np.array([0.5, 1, 2, 4])}
    models = {
        "ours": GridSearchCV(ours, grid, cv=3),
        "LassoCV": make_plain_pipeline(SimpleImputer(), LassoCV(eps=0.01)),
    }
    print(f"\n{name}: test MSE on each split")
    for label, model in models.items():
        scores = cross_validate(
            model, X, y, cv=splits, scoring="neg_mean_squared_error"
        )
        print(f"{label:8}", np.round(-scores["test_score"]))
        ax.plot(range(1, 4), -scores["test_score"], "o", label=label)

    # The certificate needs no test rows, and has paid for the search.
    certificate = certificate_of(models["ours"].fit(X, y))
    print(certificate)
    ax.axhline(certificate.bound, color="C3", label="certified bound, all rows")
    ax.axhline(certificate.baseline, color="0.3", ls=":", label="predicting the mean")
    ax.set(title=name, xlabel="split", ylabel="squared error", xticks=range(1, 4))
    ax.set_ylim(bottom=0)

axes[0].legend()
plt.show()
