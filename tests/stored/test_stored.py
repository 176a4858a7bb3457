import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from skpacbayes import Certificate, Report, certificate_of, certify

FOLDER = Path(__file__).parent
STORED = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.glob("*/*.json"))
OTHERS = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.glob("*/others"))


class PublicNamesOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not (module.startswith("skpacbayes") and "._" in f"{module}.{name}")
        return super().find_class(module, name)


def load(path):
    with gzip.open(path) as file:
        return PublicNamesOnly(file).load()


@pytest.mark.parametrize("name", STORED)
def test_what_a_release_stored_opens_whole(name):
    path = FOLDER / name
    model, X, predictions = load(path.with_suffix(".pickle.gz"))
    assert_allclose(model.predict(X), predictions)
    assert certificate_of(model) == Certificate.from_json(path.read_text())
    assert all(c.verify() for c in getattr(model, "class_certificates_", {}).values())
    if hasattr(model, "gibbs_certificate_"):
        assert model.sample_predictions(X, 2, 0).shape == (2, len(X))


@pytest.mark.parametrize("name", OTHERS)
def test_a_stored_report_opens_and_its_model_gives_it_again(name):
    model, X, y, report = load(FOLDER / name / "report.pickle.gz")
    assert Report.from_json((FOLDER / name / "report.json").read_text()) == report
    again = certify(model, X, y, ["f1", "roc_auc"], by=X[:, 3] > 0, two_sided=True)
    assert again["f1", True].lower == pytest.approx(report["f1", True].lower)
    assert model.requirement_.verify()


@pytest.mark.parametrize("name", OTHERS)
def test_stored_streams_go_on(name):
    monitor, y, alarm_at = load(FOLDER / name / "monitor.pickle.gz")
    assert monitor.update(y, 1 - y).alarm_at_ == alarm_at > len(y)
    online, X, y, weights = load(FOLDER / name / "online.pickle.gz")
    assert_allclose(online.partial_fit(X, y).weights_, weights)
