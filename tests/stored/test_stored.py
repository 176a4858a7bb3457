import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from skpacbayes import Certificate, certificate_of

FOLDER = Path(__file__).parent
STORED = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.glob("*/*.json"))


@pytest.mark.parametrize("name", STORED)
def test_what_a_release_stored_opens_whole(name):
    path = FOLDER / name
    stored = gzip.decompress(path.with_suffix(".pickle.gz").read_bytes())
    model, X, predictions = pickle.loads(stored)
    assert_allclose(model.predict(X), predictions)
    assert certificate_of(model) == Certificate.from_json(path.read_text())
    assert all(c.verify() for c in getattr(model, "class_certificates_", {}).values())
    if hasattr(model, "gibbs_certificate_"):
        assert model.sample_predictions(X, 2, 0).shape == (2, len(X))
