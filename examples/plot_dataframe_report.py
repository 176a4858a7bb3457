"""
From a messy table to a sign-off
================================

Missing values and 12% positives go through imputation and boosting. The model must find
90% of those who leave, and a reviewer gets proved limits for each plan.
"""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
from sklearn import ensemble, impute, pipeline

from skpacbayes import CertifiedClassifier, certify, plotting

rng, n = np.random.default_rng(0), 30_000
X = pd.DataFrame({"calls": rng.gamma(2, 2, n), "plan": rng.integers(1, 4, n)})
risk = X["calls"] + 3 * (X["plan"] == 3) + rng.normal(size=n)
y = np.where(risk > risk.quantile(0.88), "leaves", "stays")
X["calls"] = X["calls"].mask(rng.random(n) < 0.05)
steps = impute.SimpleImputer(), ensemble.HistGradientBoostingClassifier(max_iter=30)
need = {"require": {"recall": 0.9}, "pos_label": "leaves", "random_state": 0}
model = CertifiedClassifier(pipeline.make_pipeline(*steps), **need).fit(X, y)
report = certify(model, X, y, ["recall", "specificity", "roc_auc"], by=X["plan"])
print(report)
(Path(mkdtemp()) / "report.json").write_text(report.to_json())
plotting.ReportDisplay.from_report(report)
