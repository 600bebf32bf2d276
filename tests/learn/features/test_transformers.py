"""Contract tests that every texture transformer must pass."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from qsvd.learn import (
    PLSDA,
    FourierFeatures,
    GLCMFeatures,
    Masked,
    MIAFeatures,
    PixelFeatures,
    ScoreMask,
    WaveletFeatures,
)
from steel_surfaces import make_color_texture, make_gray_texture, make_labeled_textures

TRANSFORMERS = [
    GLCMFeatures(),
    GLCMFeatures([(0, 1), (1, 0)], None, 32, average=True, channels="opponent", stretch=True),
    WaveletFeatures(),
    WaveletFeatures("haar", 2, packet=True, channels="opponent", stretch=True),
    FourierFeatures(),
    FourierFeatures(16, 36, channels="opponent", stretch=True),
    MIAFeatures(),
    MIAFeatures([ScoreMask.rectangle("dark", (0, 1.4), (-9, 9))], stretch=True),
    PixelFeatures(8),
]


@pytest.fixture(
    params=TRANSFORMERS, ids=lambda transformer: type(transformer).__name__, scope="module"
)
def fitted(request):
    return clone(request.param).set_params(n_jobs=1).fit([make_color_texture(seed=9)])


@pytest.mark.parametrize("image", [make_color_texture(), make_gray_texture("fine")])
def test_features_are_independent_of_bit_depth(fitted, image):
    feature_matrix = fitted.transform([image, image * np.uint16(257), image / 255])
    assert_array_equal(feature_matrix[1], feature_matrix[0])
    assert_allclose(feature_matrix[2], feature_matrix[0], atol=1e-6)


def test_gray_and_rgb_encodings_give_equal_features(fitted):
    gray = make_gray_texture("rolled")
    assert_array_equal(*fitted.transform([gray, np.dstack([gray] * 3)]))


def test_pixels_outside_mask_are_ignored(fitted):
    mask = np.hypot(*(np.indices((48, 48)) - 22)) < 20
    image = make_color_texture()
    other = np.where(mask[..., None], image, make_color_texture(seed=5))
    with_alpha = np.dstack([other, mask * np.uint8(255)])
    masked, transparent, unmasked = fitted.transform([Masked(image, mask), with_alpha, image])
    assert_array_equal(transparent, masked)
    assert not np.array_equal(unmasked, masked)


def test_rectangular_mask_equals_crop(fitted):
    image, mask = make_color_texture((60, 70)), np.zeros((60, 70), bool)
    mask[5:50, 11:60] = True
    assert_allclose(*fitted.transform([Masked(image, mask), image[5:50, 11:60]]), atol=1e-6)


@settings(derandomize=True, database=None, deadline=None, max_examples=12)
@given(st.integers(3, 300), st.integers(3, 40), st.sampled_from([0, 1, 255]), st.booleans())
def test_any_size_gives_finite_named_features(fitted, height, width, max_value, masked):
    rng = np.random.default_rng(height)
    image = rng.integers(0, max_value + 1, (height, width, 3), dtype=np.uint8)
    mask = rng.random((height, width)) < 0.3
    mask[:3, :3] = True
    feature_matrix = fitted.transform(
        [Masked(image, mask) if masked else image, image.transpose(1, 0, 2)]
    )
    assert feature_matrix.shape == (2, len(set(fitted.get_feature_names_out())))
    assert np.isfinite(feature_matrix).all()


def test_pickling_and_thread_count_preserve_results(fitted):
    images, labels = make_labeled_textures(4)
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).transform(images), fitted.transform(images)
    )
    serial, threaded = (
        make_pipeline(clone(fitted).set_params(n_jobs=n_jobs), PLSDA(1)).fit(images, labels)
        for n_jobs in (1, 2)
    )
    assert_array_equal(serial.predict_proba(images), threaded.predict_proba(images))


@pytest.mark.parametrize(
    "transformer_class", [GLCMFeatures, WaveletFeatures, FourierFeatures, PixelFeatures]
)
def test_stretch_removes_brightness_and_contrast(transformer_class):
    image = make_gray_texture("coarse") / 255
    assert_allclose(
        *transformer_class(stretch=True).transform([image, image / 2 + 0.125]), rtol=2e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    "transformer_class", [GLCMFeatures, WaveletFeatures, FourierFeatures, MIAFeatures]
)
def test_too_small_image_is_named_in_error(transformer_class):
    with pytest.raises(ValueError, match="Image 1"):
        transformer_class().fit_transform([make_gray_texture("fine"), np.zeros((1, 9))])


@pytest.mark.parametrize(
    ("transformer", "pattern"),
    [
        (GLCMFeatures(levels=300), "levels.*300"),
        (GLCMFeatures(features=["energy"]), "'energy'"),
        (GLCMFeatures(offsets=[1, 2, 3]), "offsets"),
        (GLCMFeatures(channels="rgb"), "channels.*'rgb'"),
        (WaveletFeatures("morl"), "wavelet.*'morl'"),
        (WaveletFeatures(levels=9, packet=True), "levels.*9.*5"),
        (FourierFeatures(rings=0), "rings.*0"),
        (FourierFeatures(stretch="no"), "stretch.*'no'"),
        (PixelFeatures(10**6), "size.*1000000"),
        (MIAFeatures(bins=17), "bins.*17"),
        (MIAFeatures(loadings=np.eye(3)), r"loadings.*\(3, 3\)"),
        (MIAFeatures(masks=[]), "masks.*ScoreMask"),
        (MIAFeatures([ScoreMask("a", [(0, 0), (1, 1)])]), "vertices.*'a'"),
        (MIAFeatures([ScoreMask.rectangle("a", (0, 1), (0, 1), (0, 1))]), r"components.*\(0, 1\)"),
        (MIAFeatures([ScoreMask.rectangle("a", (0, 1), (0, 1))] * 2), "masks.*names"),
    ],
)
def test_invalid_params_raise_before_images_are_read(transformer, pattern):
    with pytest.raises(ValueError, match=pattern):
        transformer.fit(["no such file.png"])
