"""
From a messy table to a report
==============================

Missing values, categories, string labels and 12% positives go through preprocessing and
a search to a saved model. The overall bound looks good; the classes tell the rest.
"""

from pathlib import Path
from tempfile import mkdtemp

import joblib
import numpy as np
import pandas as pd
from sklearn import compose, impute, model_selection, pipeline, preprocessing

from skpacbayes import VariationalLinearClassifier, certificate_of
from skpacbayes.plotting import CertificateDisplay

rng, n = np.random.default_rng(0), 8000
X = pd.DataFrame({"calls": rng.gamma(2, 2, n), "plan": rng.choice(["A", "B", "C"], n)})
risk = X["calls"] + 3 * (X["plan"] == "C") + rng.normal(size=n)
y = np.where(risk > risk.quantile(0.88), "leaves", "stays")
X["calls"] = X["calls"].mask(rng.random(n) < 0.05)

fill = impute.SimpleImputer(strategy="constant", keep_empty_features=True)
prepare = compose.make_column_transformer(
    (pipeline.make_pipeline(fill, preprocessing.StandardScaler()), ["calls"]),
    (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["plan"]),
)
steps = [("prepare", prepare), ("model", VariationalLinearClassifier(random_state=0))]
grid = {"model__lam": [100, 1000], "model__kernel": ["linear", "rbf"]}
search = model_selection.GridSearchCV(pipeline.Pipeline(steps), grid, cv=3).fit(X, y)

saved = joblib.load(*joblib.dump(search, Path(mkdtemp()) / "model.joblib"))
for label in (None, "leaves", "stays"):
    print(certificate_of(saved, label=label), end="\n\n")
CertificateDisplay.from_estimator(saved)
