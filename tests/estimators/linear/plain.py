"""What a fitted linear model computes, written out from its public attributes."""

import numpy as np
from scipy.spatial.distance import cdist


def inputs_of(model, X):
    """Return what a model's weights multiply, with the intercept's 1 last."""
    parts = model.expansion_
    if "frequencies" in parts:
        X = np.cos(X @ parts["frequencies"] + parts["phases"])
    elif parts:
        points = (X[:, parts["columns"]] - parts["offset"]) / parts["scale"]
        X = np.exp(-cdist(points, parts["landmarks"], "sqeuclidean"))
    return np.column_stack([X, np.ones(len(X))])


def classes_of(scores):
    """Scores have the axes (..., score, row). Two classes share one score."""
    return scores[..., 0, :] > 0 if scores.shape[-2] == 1 else scores.argmax(axis=-2)
