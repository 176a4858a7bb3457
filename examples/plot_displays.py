"""
Four pictures of one fit
========================

What does the bound consist of, how does it move with ``lam``, which features does the
posterior use, and did the chains agree? Each display takes a model and an ``ax``.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from skpacbayes import SparseExponentialWeightsRegressor, plotting

X, y = load_diabetes(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
model = SparseExponentialWeightsRegressor(clip=100, random_state=0).fit(X, y)

figure, axes = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
plotting.CertificateDisplay.from_estimator(model, ax=axes[0, 0])
plotting.LamPathDisplay.from_estimator(model, X, y, X_test, y_test, ax=axes[0, 1])
plotting.InclusionDisplay.from_estimator(model, ax=axes[1, 0])
plotting.SamplerDisplay.from_estimator(model, ax=axes[1, 1])

# %%
# In a notebook, the certificate itself shows as a short report.
model.certificate_  # noqa: B018
