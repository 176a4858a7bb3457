"""What every estimator promises, on data as users really hold it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

from skpacbayes import Certificate, certificate_of
from tests.catalogue import (
    ESTIMATORS,
    OWN_MODELS,
    RANDOMISED,
    is_binary_only,
    make_data,
    name_of,
)

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
every_own_model = pytest.mark.parametrize("estimator", OWN_MODELS, ids=name_of)
every_classifier = pytest.mark.parametrize(
    "estimator", list(filter(is_classifier, ESTIMATORS)), ids=name_of
)
NAMES = list("abcd")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def assert_same_fit(model, X, expected, X_expected, rtol=1e-6):
    assert_allclose(model.predict(X), expected.predict(X_expected), rtol, rtol)
    assert model.certificate_.bound == pytest.approx(expected.certificate_.bound, rtol)


def known_failures(estimator):
    reason = "A weight trains and never counts, so it is not a repeated row."
    name = "check_sample_weight_equivalence_on_{}_data".format
    return dict.fromkeys([name("dense"), name("sparse")], reason)


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=known_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@every_own_model
@pytest.mark.parametrize(
    "held",
    [
        pytest.param(np.float32, id="float32"),
        pytest.param(np.asfortranarray, id="fortran"),
        pytest.param(lambda X: np.repeat(X, 2, axis=1)[:, ::2], id="strided"),
        pytest.param(lambda X: X.astype(object), id="object"),
        pytest.param(np.ndarray.tolist, id="list"),
        pytest.param(read_only, id="read-only"),
        pytest.param(sparse.csc_matrix, id="csc"),
        pytest.param(sparse.coo_array, id="coo"),
        pytest.param(lambda X: pd.DataFrame(X, columns=NAMES), id="pandas"),
        pytest.param(lambda X: pl.DataFrame(X, schema=NAMES), id="polars"),
        pytest.param(lambda X: (X * 1024).astype(np.int16), id="int16"),
        pytest.param(lambda X: X * [1e8, 1e-8, 1, 3], id="units"),
        pytest.param(lambda X: X + np.array([1e6, -1e3, 0, 5]), id="offsets"),
    ],
)
def test_the_form_of_the_features_does_not_matter(estimator, held):
    X, y = make_data(estimator)
    model = clone(estimator).fit(held(X), y)
    assert_same_fit(model, held(X), clone(estimator).fit(X, y), X, rtol=1e-4)


@every_classifier
@pytest.mark.parametrize(
    "labelled",
    [
        pytest.param(lambda y: y == 1, id="boolean"),
        pytest.param(lambda y: 2 * y - 1, id="signs"),
        pytest.param(lambda y: y + 1.0, id="float"),
        pytest.param(lambda y: np.array(["no", "yes"])[y], id="string"),
        pytest.param(lambda y: pd.Series(y).map({0: "no", 1: "yes"}), id="pandas"),
        pytest.param(lambda y: pd.Series(y, dtype="Int64"), id="nullable"),
        pytest.param(lambda y: pd.Series(y == 1, dtype="boolean"), id="nullable-bool"),
        pytest.param(
            lambda y: pd.Series(pd.Categorical.from_codes(y, ["no", "yes", "unseen"])),
            id="categorical",
        ),
        pytest.param(lambda y: pl.Series(np.array(["no", "yes"])[y]), id="polars"),
    ],
)
def test_the_form_of_the_labels_does_not_matter(estimator, labelled):
    X, y = make_data(estimator)
    expected = clone(estimator).fit(X, y)
    model = clone(estimator).fit(X, labelled(y))
    assert_array_equal(model.predict(X), np.asarray(labelled(expected.predict(X))))
    assert model.certificate_ == expected.certificate_
    assert list(model.class_certificates_) == sorted(set(labelled(y)))


@every_classifier
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_missing_labels_are_refused(estimator, missing):
    X, y = make_data(estimator)
    labels = np.array(["no", "yes"], dtype=object)[y]
    labels[3] = missing
    with pytest.raises(ValueError, match=r"missing|NaN"):
        clone(estimator).fit(X, labels)


@every_estimator
def test_reordered_columns_are_refused(estimator):
    X, y = make_data(estimator)
    frame = pd.DataFrame(X, columns=NAMES)
    model = clone(estimator).fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[NAMES[::-1]])


@every_estimator
def test_inputs_are_not_modified(estimator):
    X, y = make_data(estimator)
    groups = np.arange(len(y)) // 2
    unsorted = sparse.csr_matrix(X[:, ::-1])
    unsorted = sparse.csr_matrix((unsorted.data, 3 - unsorted.indices, unsorted.indptr))
    arrays = X, y, groups, unsorted.data, unsorted.indices
    copies = [array.copy() for array in arrays]
    for features in (X, unsorted):
        clone(estimator).fit(features, y, groups=groups).predict(features)
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)


@every_estimator
@pytest.mark.parametrize(
    "degenerate",
    [
        pytest.param(lambda X, y: (X[:1], y[:1]), id="one row"),
        pytest.param(lambda X, y: (X[:2], np.array([0, 1])), id="two rows"),
        pytest.param(lambda X, y: (X, np.ones_like(y)), id="constant target"),
        pytest.param(lambda X, y: (X, np.append(y[:-1], 7)), id="class of one row"),
        pytest.param(lambda X, y: (np.full_like(X, 0.1), y), id="constant columns"),
        pytest.param(lambda X, y: (np.hstack([X, X]), y), id="twin columns"),
        pytest.param(lambda X, y: (X[:, :1], y), id="one column"),
    ],
)
def test_degenerate_data_fit(estimator, degenerate):
    X, y = degenerate(*make_data(estimator))
    y = y == 7 if is_binary_only(estimator) and 7 in y else y
    model = clone(estimator).fit(X, y)
    certificate = model.certificate_
    assert np.isfinite(model.predict(X)).all()
    assert 0 < certificate.bound <= certificate.loss.maximum
    assert Certificate.from_json(certificate.to_json()) == certificate
    assert certificate.valid or "clip" in certificate.reason


@every_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_and_class_certificates(estimator, n_classes):
    X, y = make_data(estimator, 600, n_classes)
    n_classes = y.max() + 1
    model = clone(estimator).fit(X, y)
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    by_class = model.class_certificates_
    assert list(by_class) == list(range(n_classes))
    assert min(certificate.bound for certificate in by_class.values()) < 0.5
    assert all(("classes", n_classes) in c.payments for c in by_class.values())
    assert model.certificate_.bound < model.certificate_.baseline


@pytest.mark.parametrize("estimator", RANDOMISED, ids=name_of)
def test_the_randomised_predictor(estimator):
    X, y = make_data(estimator, 600)
    labels = np.array(["no", "yes"])[y]
    model = clone(estimator).fit(X, labels)
    draws = model.sample_predictions(X, 20, 0)
    assert draws.shape == (20, 600)
    assert_array_equal(draws, model.sample_predictions(X, 20, 0))
    assert np.mean(draws != labels) < model.gibbs_certificate_.bound < 0.5


@every_estimator
def test_a_row_is_predicted_alone_as_in_a_batch(estimator):
    X, y = make_data(estimator)
    model = clone(estimator).fit(X, y)
    assert_allclose([model.predict(row[None])[0] for row in X], model.predict(X))


@every_own_model
def test_a_numeric_lam_changes_the_predictions(estimator):
    X, y = make_data(estimator, 300)
    cold, hot = (clone(estimator).set_params(lam=lam).fit(X, y) for lam in (1e4, 0.1))
    new = np.random.default_rng(1).uniform(-2, 2, (5000, 4))
    assert np.any(cold.predict(new) != hot.predict(new))
    assert cold.certificate_.loss == hot.certificate_.loss


@every_estimator
def test_groups_count_once_each(estimator):
    X, y = make_data(estimator, 100)
    groups = np.repeat([f"subject {k}" for k in range(100)], 10)
    model = clone(estimator).fit(
        np.repeat(X, 10, axis=0), np.repeat(y, 10), groups=groups
    )
    assert 0 < model.certificate_.n <= 100
    assert "a new group" in " ".join(str(model.certificate_).split())


@every_estimator
def test_weights_are_not_mistaken_for_groups(estimator):
    X, y = make_data(estimator)
    if has_fit_parameter(estimator, "sample_weight"):
        assert not clone(estimator).fit(X, y, np.ones(len(y))).certificate_.grouped
    else:
        with pytest.raises(TypeError, match="positional"):
            clone(estimator).fit(X, y, np.ones(len(y)))


@every_estimator
def test_routing_brings_groups_through_a_search(estimator):
    X, y = make_data(estimator)
    pipeline = make_pipeline(estimator)
    search = GridSearchCV(pipeline, {"verbose": [False]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=np.arange(len(y)) // 2)
    assert certificate_of(search).grouped
    assert certificate_of(search).valid


@every_estimator
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failed_refit_leaves_nothing_behind(estimator, error, monkeypatch):
    X, y = make_data(estimator)
    model = clone(estimator).fit(X, y)
    propose = type(model).propose

    def fail_at_the_end(*args):
        list(propose(*args))
        raise error

    monkeypatch.setattr(type(model), "propose", fail_at_the_end)
    with pytest.raises(error):
        model.fit(X, y)
    assert vars(model).keys() == vars(clone(estimator)).keys()
    with pytest.raises(NotFittedError):
        model.predict(X)


@every_estimator
def test_a_bad_parameter_is_named(estimator):
    X, y = make_data(estimator)
    for name in estimator.get_params(deep=False).keys() - {"verbose", "random_state"}:
        for value in (np.nan, "nonsense"):
            with pytest.raises((ValueError, TypeError), match=name):
                clone(estimator).set_params(**{name: value}).fit(X, y)


@every_estimator
def test_verbose_shows_a_bar_and_silence_is_the_default(estimator, capsys):
    X, y = make_data(estimator)
    clone(estimator).fit(X, y)
    assert capsys.readouterr() == ("", "")
    clone(estimator).set_params(verbose=True).fit(X, y)
    assert "it" in capsys.readouterr().err
