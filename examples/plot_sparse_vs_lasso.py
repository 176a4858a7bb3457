"""
Sparse regression beside the Lasso
==================================

The ten measurements of the diabetes data (Efron et al., 2004) are hidden among 500
decoys: shuffled copies that say nothing about the patients. Both models must find the
real ones. Each gets a proved bound on its error, and a third bound asks whether ours is
provably the better one.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold, cross_validate

from skpacbayes import CertifiedRegressor, SparseExponentialWeightsRegressor, certify
from skpacbayes.plotting import InclusionDisplay

CLIP = 160  # certificates count no error as larger; the target runs from 25 to 346

diabetes = load_diabetes()
decoys = np.random.default_rng(0).permuted(np.tile(diabetes.data, 50), axis=0)
X, y = np.hstack([diabetes.data, decoys]), diabetes.target
names = diabetes.feature_names + [f"decoy {j}" for j in range(decoys.shape[1])]

# On a new install, the first fit compiles for a few seconds.
ours = SparseExponentialWeightsRegressor(clip=CLIP, random_state=0).fit(X, y)
lasso = LassoCV(eps=0.01).fit(X, y)  # its smaller penalties only waste time here
print(ours.certificate_)
print("\nSelected, at 10% false discoveries:", *np.compress(ours.get_support(), names))

# %%
# Test errors and times are means over five folds. ``CertifiedRegressor`` gives the
# Lasso a certificate too, for a refit on four fifths of the rows.

certified = CertifiedRegressor(lasso, clip=CLIP, random_state=0).fit(X, y)
models = {"ours": ours, "LassoCV": lasso}
bounds = np.ceil([ours.certificate_.bound, certified.certificate_.bound])
scoring = {
    "plain": lambda model, X, y: np.mean((y - model.predict(X)) ** 2),
    "capped": lambda model, X, y: ours.certificate_.loss(y, model.predict(X)).mean(),
}
folds = KFold(5, shuffle=True, random_state=0)
capped = []
print("\n         test MSE  capped  bound  real features  decoys  seconds")
for (name, model), bound in zip(models.items(), bounds, strict=True):
    scores = cross_validate(model, X, y, scoring=scoring, cv=folds)
    capped.append(scores["test_capped"].mean())
    used = model.coef_ != 0
    print(
        f"{name:9}{scores['test_plain'].mean():8.0f}{capped[-1]:8.0f}{bound:7.0f}"
        f"{used[:10].sum():15}{used[10:].sum():8}{scores['fit_time'].mean():9.2f}"
    )

# %%
# Two bounds do not rank two models, but a bound on their difference can. The Lasso is
# refitted on the rows that trained ours, and both meet the rows that neither saw.

report = certify(ours, X, y, metrics=["mse"], versus=clone(lasso), two_sided=True)
print(f"\n{report}")

# %%
# The posterior says how sure it is of each feature. ``coef_`` is no such list: it keeps
# doubtful features, with small coefficients, because together they predict better.

_, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
left.axvspan(0.8, 10.5, color="0.92", label="real features")
for (name, model), marker in zip(models.items(), "ox", strict=True):
    support = np.flatnonzero(model.coef_)
    left.plot(support + 1, model.coef_[support], marker, label=name)
left.set(xscale="log", xlabel="column", title="Non-zero coefficients")
left.legend()
InclusionDisplay.from_estimator(ours, feature_names=names, max_features=10, ax=middle)
right.bar(list(models), capped, color="0.7", label="on test rows")
right.plot(list(models), bounds, "v", color="C3", label="certified bound")
right.axhline(
    ours.certificate_.baseline, color="0.3", ls=":", label="predicting the mean"
)
right.set(title=f"Squared error, capped at {CLIP}²")
right.legend(loc="lower center")
plt.show()
