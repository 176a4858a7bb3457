"""
A certified network for handwritten digits
==========================================

Two networks learn scikit-learn's 8 x 8 digits, and each bounds its own error without a
test set. One learns its prior on 80% of the rows. The other has a data-free prior, so
it pays in nats for everything that it learns. Both read the directions of the edges,
which ``ImageFeatures`` computes without learning anything, and so at no cost.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skpacbayes import PACBayesMLPClassifier, certificate_of
from skpacbayes.preprocessing import ImageFeatures

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

learnt = PACBayesMLPClassifier(random_state=0)
data_free = PACBayesMLPClassifier(30, prior_fraction=0, random_state=0)
models = {
    name: make_pipeline(ImageFeatures((8, 8), n_cells=4), network).fit(X, y)
    for name, network in [("learnt prior", learnt), ("data-free prior", data_free)]
}
print(certificate_of(models["learnt prior"]))

# %%
# The data-free fit first trains a Gaussian over the weights. It then draws one network
# in stages, and retrains what is left after each, which lowers the bound further.
# ``bound_curve_`` estimates the bound along the way. It is a training diagnostic and no
# certificate.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
epochs = np.arange(1, len(data_free.bound_curve_) + 1)
left.plot(epochs, data_free.bound_curve_, color="0.4", label="estimate during training")
left.plot(
    data_free.n_iter_,
    data_free.gibbs_certificate_.bound,
    "sC2",
    label="certificate of the Gaussian",
)
left.plot(
    epochs[-1], data_free.certificate_.bound, "oC0", label="certificate of the draw"
)
left.set(xlabel="epoch", ylabel="error rate", ylim=(0, 1), title="Data-free prior")
left.legend()

heights = {
    "certificate": [certificate_of(model).bound for model in models.values()],
    "test error": [1 - model.score(X_test, y_test) for model in models.values()],
}
for shift, (label, values) in zip((-0.2, 0.2), heights.items(), strict=True):
    bars = right.bar(np.arange(2) + shift, values, width=0.4, label=label)
    right.bar_label(bars, fmt="%.3f")
right.set_xticks([0, 1], list(models))
right.set(ylabel="error rate", title="The networks that predict")
right.margins(y=0.1)
right.legend()
plt.show()
