"""
A certificate for any model
===========================

The wrappers certify any pipeline or search. They keep the best of five folds, which on
average lies closer to the true error than the bound from one hold-out of the same size.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes, make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline

from skpacbayes import CertifiedClassifier, CertifiedRegressor

# %%
# Feature selection would void another estimator's certificate. Inside the wrapper it is
# refitted without the rows that count. ``prefit=True`` gives the hold-out bound.

X, y = make_classification(100_000, 30, flip_y=0.1, random_state=0)
X_test, y_test = X[-20_000:], y[-20_000:]
pipeline = make_pipeline(SelectKBest(k=5), LogisticRegression())

slacks = {"one hold-out": [], "best of five folds": []}
for seed in range(60):
    rows = np.arange(1000) + 1000 * seed
    old, new = rows[:800], rows[800:]
    held = CertifiedClassifier(pipeline.fit(X[old], y[old]), prefit=True)
    best = CertifiedClassifier(pipeline, random_state=seed)
    models = held.fit(X[new], y[new]), best.fit(X[rows], y[rows])
    for name, model in zip(slacks, models, strict=True):
        error = 1 - model.score(X_test, y_test)
        slacks[name].append(model.certificate_.bound - error)
print(best.certificate_)

_, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
bins = np.histogram_bin_edges(list(slacks.values()), 15)
for name, values in slacks.items():
    axes.hist(values, bins, alpha=0.6, label=f"{name}: mean {np.mean(values):.3f}")
axes.axvline(0, color="black", label="5% of the fits may fall below")
axes.set(xlabel="certificate minus test error", ylabel="fits")
axes.legend()
plt.show()

# %%
# A regressor's certificate is on its squared error, capped at ``clip ** 2``.

regressor = CertifiedRegressor(RidgeCV(), clip=100, random_state=0)
print(regressor.fit(*load_diabetes(return_X_y=True)).certificate_)
