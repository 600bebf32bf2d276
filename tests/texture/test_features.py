"""`glcm_features` and `matrix_features`, against the definitions and mahotas."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from qsvd.texture import FEATURES, HARALICK_FEATURES, matrix_features
from texture_reference import (
    HARALICK_IMAGE,
    assert_features_close,
    compute_reference_features,
    compute_reference_glcm,
    make_gray_image,
)
from texture_strategies import deterministic_settings, glcm_arguments


def select_offset(features, index):
    return {name: values[index] for name, values in features.items()}


def test_features_match_haralick_example():
    features = qsvd.glcm_features(HARALICK_IMAGE)
    assert_allclose(features["contrast"], [0.5833, 0.4444, 1, 1.7778], atol=5e-5)
    actual = [
        features[name][0] for name in ("difference_variance", "sum_variance", "joint_entropy")
    ]
    assert_allclose(actual, [0.4097, 3.5764, 3.0221], atol=5e-5)


def test_mask_and_masked_array_exclude_pixels():
    masked_image = np.ma.masked_equal(HARALICK_IMAGE, 3)
    assert qsvd.glcm_features(HARALICK_IMAGE, mask=HARALICK_IMAGE != 3)["contrast"][
        0
    ] == pytest.approx(0.6)
    assert qsvd.glcm_features(masked_image)["contrast"][0] == pytest.approx(0.6)
    counts = qsvd.glcm(masked_image, [(0, 1)], mask=HARALICK_IMAGE != 1)
    assert_array_equal(counts, qsvd.glcm(HARALICK_IMAGE, [(0, 1)], mask=HARALICK_IMAGE % 2 == 0))


@pytest.mark.parametrize("level", [0, 77, 255])
@pytest.mark.parametrize("symmetric", [True, False])
def test_features_of_a_constant_image_are_exact(level, symmetric):
    features = select_offset(qsvd.glcm_features(np.full((99, 101), level), symmetric=symmetric), 0)
    expected = compute_reference_features(np.diag(np.arange(256) == level).astype(int))
    assert features == expected
    assert (features["angular_second_moment"], features["correlation"]) == (1, 1)
    assert features["information_correlation_1"] == features["information_correlation_2"] == 0


def test_moments_are_accurate_for_a_single_outlier_pixel():
    image = np.full((1500, 1500), 255, np.uint8)
    image[700, 700] = 254
    actual = select_offset(qsvd.glcm_features(image, [(0, 1)]), 0)
    expected = compute_reference_features(compute_reference_glcm(image, (0, 1), 256))
    for name in ("joint_variance", "cluster_shade", "cluster_prominence", "correlation"):
        assert actual[name] == pytest.approx(expected[name], rel=1e-8)


@deterministic_settings
@given(glcm_arguments(max_side=50, max_offset=3))
def test_features_match_the_definitions(generated):
    image, offsets, kwargs = generated
    matrices = [compute_reference_glcm(image, offset, **kwargs) for offset in offsets[:2]]
    if not all(matrix.any() for matrix in matrices):
        with pytest.raises(ValueError, match="no pair"):
            qsvd.glcm_features(image, offsets, **kwargs)
        return
    from_image = qsvd.glcm_features(image, offsets[:2], **kwargs)
    from_probabilities = matrix_features([matrix / matrix.sum() for matrix in matrices])
    for index, matrix in enumerate(matrices):
        expected = compute_reference_features(matrix)
        assert list(from_image) == list(expected)
        assert_features_close(select_offset(from_image, index), expected)
        assert_features_close(select_offset(from_probabilities, index), expected)


@pytest.mark.parametrize("symmetric", [True, False])
def test_feature_value_is_independent_of_the_selection(symmetric):
    image = make_gray_image((30, 30))
    all_features = qsvd.glcm_features(image, symmetric=symmetric)
    for name in FEATURES:
        single_feature = qsvd.glcm_features(image, features=name, symmetric=symmetric)
        assert list(single_feature) == [name]
        assert_array_equal(single_feature[name], all_features[name])


def test_offset_order_is_preserved():
    image = make_gray_image((40, 40), 16)
    offsets = [(row, column) for row in range(7) for column in range(-5, 6)]
    features = qsvd.glcm_features(image, offsets, levels=16)
    for index, offset in enumerate(offsets):
        assert_features_close(
            select_offset(features, index),
            compute_reference_features(compute_reference_glcm(image, offset, 16)),
        )


def make_tridiagonal(levels):
    return np.eye(levels, k=1) + np.eye(levels, k=-1) + 50 * np.eye(levels)


@pytest.mark.parametrize(
    "matrix",
    [
        make_tridiagonal(256),  # Clustered singular values
        np.ones((256, 256)),  # Independent grey levels
        np.eye(9) + 1,  # A repeated singular value
        np.kron(np.eye(2), np.ones((3, 3))) + 1e-9,  # Nearly block-diagonal
        np.kron(np.eye(2), make_tridiagonal(40)) + 1e-6,  # Nearly equal leading singular values
        np.array([[0, 1], [1, 0]]),
        np.random.default_rng(0).poisson(3, (256, 256)),
    ],
)
def test_maximal_correlation_on_hard_spectra(matrix):
    actual = matrix_features(matrix, "maximal_correlation")["maximal_correlation"]
    assert 0 <= actual <= 1
    assert actual == pytest.approx(
        compute_reference_features(matrix)["maximal_correlation"], abs=1e-11
    )


def test_features_match_mahotas():
    image = make_gray_image((60, 70))
    expected = pytest.importorskip("mahotas.features").haralick(image, use_x_minus_y_variance=True)
    actual = qsvd.glcm_features(image, [(0, 1), (1, 1), (1, 0), (1, -1)], HARALICK_FEATURES[:13])
    assert_allclose(np.transpose(list(actual.values())), expected, rtol=1e-9)
