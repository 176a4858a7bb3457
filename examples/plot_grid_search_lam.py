"""
Choosing ``lam``
================

The inverse temperature can be left to the estimator, chosen by cross-validation, or
chosen by the bound itself. For this regressor, cross-validation costs the certificate
nothing; where ``lam`` trains a held-out model, as in the default linear classifiers, it
costs ``delta / candidates``. Comparing the bounds of several fits is a choice made on
the rows that count, and is always paid for.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_regression
from sklearn.model_selection import GridSearchCV, train_test_split

from skpacbayes import SparseExponentialWeightsRegressor, certificate_of

X, y = make_regression(6000, 200, n_informative=10, noise=100, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, train_size=1000, random_state=0)
lams = np.geomspace(20, 20_000, 10)


def regressor(lam="auto"):
    return SparseExponentialWeightsRegressor(
        lam=lam, hold_out=False, clip=200, random_state=0
    )


def test_error(model):
    return model.certificate_.loss(y_test, model.predict(X_test)).mean()


automatic = regressor().fit(X, y)
search = GridSearchCV(regressor(), {"lam": lams}, scoring="neg_mean_squared_error").fit(
    X, y
)
path = [regressor(lam).fit(X, y) for lam in lams]
paid = [model.certificate_.after_selecting_from(len(lams)) for model in path]
lowest = np.argmin([certificate.bound for certificate in paid])

choices = {
    'lam="auto"': (automatic, automatic.certificate_),
    "GridSearchCV": (search.best_estimator_, certificate_of(search)),
    "lowest bound": (path[lowest], paid[lowest]),
}
print(f"{'':14}{'lam':>7}{'features':>10}{'test error':>12}{'bound':>8}")
for name, (model, certificate) in choices.items():
    print(
        f"{name:14}{model.lam_:7.0f}{np.count_nonzero(model.coef_):10}"
        f"{test_error(model):12.0f}{np.ceil(certificate.bound):8.0f}"
    )

# %%
# A low ``lam`` misses real features. A high one takes in useless ones, which the bound
# punishes sooner than the test error does.

_, ax = plt.subplots(layout="constrained")
ax.plot(
    lams, [certificate.bound for certificate in paid], "o-", color="C3", label="bound"
)
ax.plot(lams, [test_error(model) for model in path], "o-", label="test error")
for (name, (model, _)), style in zip(choices.items(), ["-", "--", ":"], strict=True):
    ax.axvline(model.lam_, color="0.3", linestyle=style, label=name)
ax.set(xscale="log", xlabel="lam", ylabel="squared error, capped at 200²")
ax.legend()
plt.show()
