"""ImageFeatures, against a plain computation, and in front of certified estimators."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from skpacbayes import (
    CertificateWarning,
    PACBayesMLPClassifier,
    certificate_of,
    certify,
)
from skpacbayes.bounds import binomial_tail_bound
from skpacbayes.preprocessing import ImageFeatures
from tests.worlds import allowed_violations

X, Y = load_digits(return_X_y=True)
COLOUR = np.random.default_rng(0).integers(100, size=(20, 9, 7, 3))
ALIGNED_OR_NOT = pytest.mark.parametrize("align", [False, True])


def plain_alignment(image):
    border = np.ones(image.shape[:2], bool)
    border[1:-1, 1:-1] = False
    figure = image - np.median(image[border], axis=0)
    ink, places = np.abs(figure).sum(axis=2).ravel(), np.indices(border.shape)
    if not ink.any():
        return figure
    places, sides = places.reshape(2, -1), np.array(border.shape)
    spread = np.cov(places, aweights=ink, bias=True) + np.eye(2) / 12
    shear = np.array([[1, 0], [np.clip(spread[0, 1] / spread[0, 0], -1, 1), 1]])
    upright = np.linalg.inv(shear) @ spread @ np.linalg.inv(shear).T
    sizes = np.sqrt(np.diag(upright)) / sides
    matrix = shear * 4 * np.sqrt(sizes * sizes.max())
    offset = np.average(places, axis=1, weights=ink) - matrix @ (sides - 1) / 2
    planes = [
        ndimage.affine_transform(plane, matrix, offset, order=1, mode="grid-constant")
        for plane in np.moveaxis(figure, 2, 0)
    ]
    return np.dstack(planes)


def plain_features(image, n_cells, align):
    """Split each gradient by its angle and the law of sines."""
    image = plain_alignment(image) if align else image
    y, x = np.indices(image.shape[:2]) + 0.5
    y, x = y * n_cells / image.shape[0] - 0.5, x * n_cells / image.shape[1] - 0.5
    sums = np.zeros((image.shape[2], n_cells, n_cells, 8))
    for channel, row, column, k in np.ndindex(sums.shape):
        dy, dx = (ndimage.sobel(image[..., channel], a, mode="nearest") for a in (0, 1))
        gradient = (dx + 1j * dy) * np.exp(-1j * k * np.pi / 4)
        closeness = np.maximum(np.pi / 4 - np.abs(np.angle(gradient)), 0)
        part = np.abs(gradient) * np.sin(closeness) / np.sin(np.pi / 4)
        window = np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * 0.6**2))
        sums[channel, row, column, k] = np.sum(part * window)
    return np.sqrt(sums.ravel() / (sums.sum() or 1))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    image=arrays(
        np.int16,
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)),
        elements=st.integers(-9, 255),
    ),
    n_cells=st.integers(1, 3),
    align=st.booleans(),
)
def test_any_image_agrees_with_the_plain_computation(image, n_cells, align):
    step = ImageFeatures(image.shape, n_cells=n_cells, align=align)
    expected = plain_features(image.astype(float), n_cells, align)
    assert_allclose(step.fit_transform([image])[0], expected, atol=1e-6)


@ALIGNED_OR_NOT
def test_digits_agree_with_the_plain_computation(align):
    expected = [plain_features(row.reshape(8, 8, 1), 6, align) for row in X[:3]]
    found = ImageFeatures((8, 8), align=align).transform(X[:3])
    assert_allclose(found, expected, atol=1e-6)


def test_names_say_where_an_edge_is_and_which_way_it_brightens():
    image = np.zeros((12, 12, 3))
    image[3:, 8:, 1] = np.linspace(0.1, 1, 4)
    step = ImageFeatures((12, 12, -1), n_cells=3).set_output(transform="pandas")
    features = step.fit_transform(image[None]).iloc[0]
    assert features.filter(like="angle90").idxmax() == "channel1_row0_column2_angle90"
    assert features.filter(regex="channel[02]|angle(180|270)").max() == 0


@ALIGNED_OR_NOT
def test_each_row_has_the_same_bits_whatever_was_fitted_or_comes_with_it(align):
    step, rows = ImageFeatures((8, 8), align=align), np.tile(X, (3, 1))
    together = step.fit_transform(rows)
    step.fit(np.full((1, 64), 1e9))
    for i in (0, 1, 4095, 4096, len(rows) - 1):
        assert_array_equal(step.transform(rows[[i]])[0], together[i])


@ALIGNED_OR_NOT
@pytest.mark.parametrize(
    "convert",
    [
        lambda images: images.astype(np.uint8),
        lambda images: images.astype(np.float16),
        lambda images: images.astype(">f4"),
        lambda images: images.astype(object),
        np.asfortranarray,
        list,
        lambda images: images.tolist(),
        lambda images: images.reshape(20, -1),
        lambda images: pd.DataFrame(images.reshape(20, -1)),
        lambda images: sparse.coo_array(images.reshape(20, -1)),
        lambda images: images / 255 - [0.4, 0.5, 0.6],
        lambda images: images * 1e306,
        lambda images: images * 5e-324,
        lambda images: images * np.arange(1, 21).reshape(-1, 1, 1, 1) + 10**9,
    ],
)
def test_container_dtype_brightness_and_contrast_change_nothing(convert, align):
    step = ImageFeatures((9, 7, 3), align=align)
    found = step.fit_transform(convert(COLOUR))
    assert_allclose(found, clone(step).fit_transform(COLOUR), atol=1e-7)
    assert_allclose(np.linalg.norm(found, axis=1), 1)


@ALIGNED_OR_NOT
def test_grey_images_in_any_form(align):
    step, is_lit = ImageFeatures((8, 8), align=align), X[:9] > 7
    rows = np.vstack([is_lit, np.full(64, 0.1)])
    expected = step.fit_transform(rows)
    assert not expected[-1].any()
    assert_array_equal(step.transform(is_lit), expected[:-1])
    for shape in [(8, 8), (8, 8, 1)]:
        images = rows.reshape(-1, *shape)
        assert_array_equal(step.transform(images), expected)
    assert_array_equal(rows[:-1], is_lit)


def test_alignment_undoes_position_slant_and_size():
    y, x = np.indices((48, 48))

    def ring(top, left, slant, size):
        radii = np.hypot(y - top, 1.5 * (x - left - slant * (y - top))) / size
        return np.exp(-20 * (radii - 1) ** 2)

    images = ring(24, 24, 0, 13), ring(20, 28, 0.5, 9)
    plain, aligned = (
        np.linalg.norm(np.subtract(*ImageFeatures((48, 48), align=a).transform(images)))
        for a in (False, True)
    )
    assert aligned < 0.05 < 0.5 < plain


def test_memory_beyond_the_output_is_bounded():
    images = np.zeros((4000, 40, 40), np.uint8)  # 51 MB in float64
    step = ImageFeatures((40, 40), n_cells=1, align=True)
    step.transform(images[:1])
    tracemalloc.start()
    step.fit_transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6


@pytest.mark.parametrize(
    ("parameters", "images", "message"),
    [
        *(
            ({"image_shape": shape}, X, "image_shape must be")
            for shape in [None, 8, "88", (64,), (8, 8.0), (0, 8), (-1, -1), (8, -8)]
        ),
        ({"n_cells": 0}, X, "n_cells must be"),
        ({"align": "no"}, X, "align must be"),
        ({"image_shape": (8, 9)}, X, "64 values.*image_shape"),
        ({"image_shape": (-1, 7)}, X, "64 values.*image_shape"),
        ({}, X[0].reshape(8, 8), "one image in each row"),
        ({"image_shape": (9, 7)}, COLOUR, "for colour"),
        ({"image_shape": (7, 9, 3)}, COLOUR, r"shape \(9, 7, 3\)"),
        ({"image_shape": (9, 7, 3)}, np.moveaxis(COLOUR, 3, 1), "must come last"),
        ({"image_shape": (3, 9, 7)}, np.moveaxis(COLOUR, 3, 1), "must come last"),
        ({}, [np.zeros((8, 8)), np.zeros((8, 9))], "images of one shape"),
        ({}, np.full((2, 8, 8), np.nan), "missing values"),
        ({}, np.zeros((0, 8, 8)), "0 sample"),
    ],
)
def test_bad_input_is_named(parameters, images, message):
    step = ImageFeatures(**{"image_shape": (8, 8)} | parameters)
    for method in (step.transform, step.fit):
        with pytest.raises(ValueError, match=message):
            method(images)


def test_a_huge_grid_is_refused():
    with pytest.raises(MemoryError, match="n_cells"):
        ImageFeatures((8, 8), n_cells=10**5).fit_transform(X)


@estimator_checks.parametrize_with_checks(
    [ImageFeatures((1, -1)), ImageFeatures((-1, 1), n_cells=2, align=True)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learn_checks_of_names(check):
    check("ImageFeatures", ImageFeatures((1, -1)))


def pipeline(*steps, **parameters):
    defaults = {"max_iter": 10, "random_state": 0}
    return make_pipeline(*steps, PACBayesMLPClassifier(8, **defaults | parameters))


@pytest.mark.parametrize("prior_fraction", [0, 0.8])
def test_a_pipeline_has_the_certificate_of_features_made_beforehand(prior_fraction):
    images, step = X.reshape(-1, 8, 8), ImageFeatures((8, 8), n_cells=3, align=True)
    model = pipeline(step, prior_fraction=prior_fraction).fit(images, Y)
    alone = clone(model[-1]).fit(step.transform(X), Y)
    stored = pickle.dumps(model)
    assert b"skpacbayes._" not in stored
    assert certificate_of(pickle.loads(stored)) == alone.certificate_
    assert alone.certificate_.valid
    assert certify(model, images, Y, metrics=["accuracy"])["accuracy"].lower > 0.3


def test_a_search_over_its_parameters_is_paid_for():
    grid = {"imagefeatures__n_cells": [2, 3]}
    search = GridSearchCV(pipeline(ImageFeatures((8, 8))), grid, cv=2).fit(X, Y)
    plain = clone(search.best_estimator_).fit(X, Y)
    assert certificate_of(search).level == pytest.approx(
        plain[-1].certificate_.level / 2
    )


def reason_withheld(model):
    with pytest.warns(CertificateWarning):
        return certificate_of(model).reason


def test_only_the_very_step_passes_the_audit(monkeypatch):
    step, subclass = ImageFeatures((8, 8)), type("ImageFeatures", (ImageFeatures,), {})
    model = pipeline(subclass((8, 8))).fit(X[:99], Y[:99])
    assert "was fitted on the rows" in reason_withheld(model)
    model = pipeline(StandardScaler(), step).fit(X[:99], Y[:99])
    assert "follows a fitted step" in reason_withheld(model)

    model = pipeline(step, StandardScaler()).fit(X[:99], Y[:99])
    assert certificate_of(model).valid
    step.set_params(align=True)
    assert "changed or refitted" in reason_withheld(model)
    monkeypatch.setattr(ImageFeatures, "get_params", lambda *_, **__: {"whiten": True})
    assert "has the parameter 'whiten'" in reason_withheld(model)


def test_certificates_hold_on_images_with_coin_flips_for_labels():
    """Every true risk is 1/2. The twin counts the rows that trained the prior."""
    n_false = n_false_twins = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        images, y = rng.random((60, 6, 6)), rng.integers(2, size=60)
        step = ImageFeatures((6, 6), n_cells=4)
        model = pipeline(step, max_iter=30, delta=0.2, random_state=seed).fit(images, y)
        n_false += certificate_of(model).bound < 0.5
        n_errors = np.sum(model.predict(images) != y)
        n_false_twins += binomial_tail_bound(n_errors, 60, 0.2) < 0.5
    assert n_false <= allowed_violations(60, 0.2) < n_false_twins
