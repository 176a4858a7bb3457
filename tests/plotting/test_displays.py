import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skpacbayes import (
    CertificateWarning,
    GibbsLinearClassifier,
    GibbsThresholdClassifier,
    SparseExponentialWeightsRegressor,
)
from skpacbayes.plotting import (
    CertificateDisplay,
    InclusionDisplay,
    LamPathDisplay,
    SamplerDisplay,
)
from tests.catalogue import make_data

STUMP = GibbsThresholdClassifier(random_state=0)
SPARSE = SparseExponentialWeightsRegressor(random_state=0)
NOT_MATHEMATICS = r"$\nonsense{$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_terms_end_at_the_bound():
    X, y = make_data(STUMP)
    model = clone(STUMP).fit(X, np.array([NOT_MATHEMATICS, "b"])[y])
    ax = plt.subplots()[1]
    display = CertificateDisplay.from_estimator(model, label=NOT_MATHEMATICS, ax=ax)
    display.figure_.canvas.draw()
    *_, last_term, total = ax.patches
    bound = model.class_certificates_[NOT_MATHEMATICS].bound
    assert display.ax_ is ax
    assert total.get_width() == bound
    assert last_term.get_x() + last_term.get_width() == pytest.approx(bound)


def test_a_withheld_certificate_shows_its_reason_and_no_figure():
    model = make_pipeline(PCA(), clone(STUMP)).fit(*make_data(STUMP))
    with pytest.warns(CertificateWarning):
        ax = CertificateDisplay.from_estimator(model).ax_
    assert not ax.patches
    assert "PCA" in ax.texts[0].get_text()


def test_the_curve_along_lam_pays_for_its_points():
    X, y = make_data(STUMP)
    pipeline = make_pipeline(StandardScaler(), STUMP)
    display = LamPathDisplay.from_estimator(pipeline, X, y, X, y, lams=[300, 1, 30])
    fits = [clone(STUMP).set_params(lam=lam).fit(X, y) for lam in (1, 30, 300)]
    bounds, errors, _ = (line.get_ydata() for line in display.ax_.lines)
    assert_allclose(
        bounds, [m.certificate_.after_selecting_from(3).bound for m in fits]
    )
    assert_allclose(errors, [1 - model.score(X, y) for model in fits])


def test_inclusion_probabilities_under_the_pipelines_names():
    X, y = make_data(SPARSE)
    frame = pd.DataFrame(X, columns=[NOT_MATHEMATICS, "b", "c", "d"])
    model = make_pipeline(PolynomialFeatures(), clone(SPARSE)).fit(frame, y)
    display = InclusionDisplay.from_estimator(model, max_features=2)
    display.figure_.canvas.draw()
    names = {label.get_text() for label in display.ax_.get_yticklabels()}
    assert names == {NOT_MATHEMATICS, "b"}


def test_sampler_diagnostics():
    chains = clone(SPARSE).fit(*make_data(SPARSE))
    lines = SamplerDisplay.from_estimator(chains).ax_.lines
    assert_allclose([line.get_ydata() for line in lines], chains.energy_trace_)
    tempered = GibbsLinearClassifier(random_state=0).fit(*make_data(STUMP))
    acceptance = SamplerDisplay.from_estimator(tempered).ax_.lines[1].get_ydata()
    assert_allclose(acceptance, tempered.path_["acceptance_rate"][1:])
    with pytest.raises(ValueError, match="no sampler"):
        SamplerDisplay.from_estimator(clone(STUMP).fit(*make_data(STUMP)))


def test_only_plotting_imports_matplotlib():
    code = "import sys; from skpacbayes import *; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
