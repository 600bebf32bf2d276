"""`glcm_map`, against the features of each window computed from their definitions."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import qsvd
from qsvd.texture import FEATURES, HARALICK_OFFSETS
from texture_reference import assert_features_close, compute_window_features, make_gray_image
from texture_strategies import deterministic_settings, glcm_arguments


def assert_map_matches_reference(maps, pixels, image, window, offsets, **kwargs):
    for row, column in pixels:
        actual = {name: values[row, column] for name, values in maps.items()}
        expected = compute_window_features(image, row, column, window, offsets, **kwargs)
        if expected is None:
            assert np.isnan(list(actual.values())).all()
        else:
            assert_features_close(actual, expected)


@settings(deterministic_settings, max_examples=80)
@given(glcm_arguments(max_side=40, max_offset=2), st.sampled_from([3, 5, 7, 15]))
def test_maps_match_the_definition(generated, window):
    image, offsets, kwargs = generated
    mask = kwargs["mask"]
    has_no_window_with_pairs = all(
        compute_window_features(image, *pixel, window, offsets[:3], **kwargs) is None
        for pixel in np.ndindex(image.shape)
    )
    if has_no_window_with_pairs and mask is not None and mask.any():
        with pytest.raises(ValueError, match="mask"):
            qsvd.glcm_map(image, window, offsets[:3], FEATURES, **kwargs)
        return
    maps = qsvd.glcm_map(image, window, offsets[:3], FEATURES, **kwargs)
    last_pixel = np.subtract(image.shape, 1)
    pixels = [(0, 0), last_pixel, *np.random.default_rng(0).integers(0, image.shape, (4, 2))]
    assert_map_matches_reference(maps, pixels, image, window, offsets[:3], **kwargs)


@pytest.mark.threaded
@pytest.mark.parametrize(("window", "symmetric"), [(7, True), (7, False), (41, True), (511, True)])
def test_map_is_correct_at_tile_borders_for_any_thread_count(window, symmetric):
    image, mask = make_gray_image((70, 300)), make_gray_image((70, 300), seed=2) > 30
    offsets, kwargs = [(1, -2), (0, 1)], {"levels": 256, "mask": mask, "symmetric": symmetric}
    names = FEATURES if window == 7 else FEATURES[:-1]
    maps = qsvd.glcm_map(image, window, offsets, names, threads=1, **kwargs)
    pixels = [(row, column) for row in (0, 13, 14, 34, 35, 69) for column in (0, 149, 150, 299)]
    assert_map_matches_reference(
        maps, pixels[:: 1 if window == 7 else 5], image, window, offsets, **kwargs
    )
    threaded = qsvd.glcm_map(image, window, offsets, names, threads=3, **kwargs)
    assert_array_equal(list(threaded.values()), list(maps.values()))


@pytest.mark.parametrize("symmetric", [True, False])
def test_feature_map_is_independent_of_the_selection(symmetric):
    image = make_gray_image((20, 35), 32)
    all_features = qsvd.glcm_map(image, features=FEATURES, levels=32, symmetric=symmetric)
    for name in FEATURES:
        single_feature = qsvd.glcm_map(image, features=[name], levels=32, symmetric=symmetric)
        assert_array_equal(single_feature[name], all_features[name])


def test_constant_region_next_to_noise_is_exact():
    image = np.random.default_rng(0).integers(0, 256, (30, 60))
    image[:, 30:] = 201
    expected = qsvd.glcm_features(image[:, 30:])
    for name, values in qsvd.glcm_map(image, features=FEATURES).items():
        assert (values[:, 33:] == expected[name][0]).all(), name


def test_nan_where_a_window_has_no_pair():
    mask = np.ones((12, 12), bool)
    mask[:, 5:] = False
    for values in qsvd.glcm_map(make_gray_image((12, 12)), 3, mask=mask).values():
        assert_array_equal(np.isnan(values), ~mask)


def test_maximal_correlation_is_omitted_by_default():
    assert [*qsvd.glcm_map(make_gray_image((9, 9))), "maximal_correlation"] == list(FEATURES)


@pytest.mark.parametrize(
    ("mask", "offset"),
    [(np.eye(20, dtype=bool), (-1, -1)), (np.outer(np.arange(20) == 7, [True] * 20), (0, 1))],
)
def test_line_mask_error_suggests_a_usable_offset(mask, offset):
    image = make_gray_image((20, 20))
    with pytest.raises(ValueError, match=re.escape(f"offsets=[{offset}]")):
        qsvd.glcm_map(image, mask=mask)
    assert np.isfinite(qsvd.glcm_map(image, offsets=[offset], mask=mask)["contrast"][mask]).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (40, 2), (0, 5)])
def test_images_narrower_than_the_window(shape):
    image = make_gray_image(shape)
    maps = qsvd.glcm_map(image, features=FEATURES)
    assert maps["contrast"].shape == shape
    assert_map_matches_reference(maps, np.ndindex(shape), image, 7, HARALICK_OFFSETS, levels=256)
