"""`qsvd.compat.skimage`, against scikit-image."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.compat import skimage as compat
from texture_reference import HARALICK_IMAGE
from texture_strategies import deterministic_settings, glcm_arguments

skimage_feature = pytest.importorskip("skimage.feature")
pytestmark = pytest.mark.kernel
PROPERTIES = "contrast dissimilarity homogeneity ASM energy correlation mean variance std entropy"
distances = st.lists(st.sampled_from([0, 0.5, 1, 1.5, 2, 2.5, 3, -1, 50]), min_size=1, max_size=2)
angles = st.lists(st.integers(-12, 24).map(lambda step: step * np.pi / 12), min_size=1, max_size=3)


@pytest.mark.parametrize("name", compat.__all__)
def test_signatures_match_skimage(name):
    def get_parameters(module):
        signature_parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [
            (parameter.name, parameter.default, parameter.kind)
            for parameter in signature_parameters
        ]

    assert get_parameters(compat) == get_parameters(skimage_feature)


@settings(deterministic_settings, max_examples=60)
@given(glcm_arguments(max_side=30, max_offset=1), distances, angles, st.booleans())
def test_results_match_skimage(generated, distances, angles, normed):
    image, _, kwargs = generated
    arguments = (image, distances, angles, kwargs["levels"], kwargs["symmetric"], normed)
    counts = skimage_feature.graycomatrix(*arguments)
    assert_array_equal(compat.graycomatrix(*arguments), counts, strict=True)
    for name in PROPERTIES.split():
        actual, expected_values = (
            compat.graycoprops(counts, name),
            skimage_feature.graycoprops(counts, name),
        )
        if name == "correlation":
            # If the first or second grey level of the pairs is constant, scikit-image's correlation
            # is a ratio of rounding errors.
            nonzero_line_counts = [np.count_nonzero(counts.sum(axis), axis=0) for axis in (0, 1)]
            expected_values[np.minimum(*nonzero_line_counts) < 2] = 1
        assert_allclose(actual, expected_values, rtol=1e-10, atol=1e-11, strict=True)


@pytest.mark.parametrize(
    ("image", "levels"),
    [
        (HARALICK_IMAGE, None),
        (HARALICK_IMAGE.astype("i1"), None),
        (HARALICK_IMAGE > 1, 2),
        (HARALICK_IMAGE * np.uint16(300), 1000),
    ],
)
def test_levels_argument_matches_skimage(image, levels):
    expected = skimage_feature.graycomatrix(image, [1], [0, 1], levels)
    assert_array_equal(compat.graycomatrix(image, [1], [0, 1], levels), expected, strict=True)
    assert_allclose(
        compat.graycoprops(expected.astype("f4")), skimage_feature.graycoprops(expected)
    )


@pytest.mark.parametrize("symmetric", [True, False])
def test_thousands_of_levels(symmetric):
    image = np.random.default_rng(0).integers(1090, 1100, (9, 14), dtype=np.uint16)
    arguments = (image, [2, 11], [-2.5, 1.3], 1100, symmetric)
    assert_array_equal(
        compat.graycomatrix(*arguments), skimage_feature.graycomatrix(*arguments), strict=True
    )


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("graycomatrix", (HARALICK_IMAGE[None], [1], [0]), "`image` must be a 2-dimensional"),
        ("graycomatrix", (HARALICK_IMAGE[:0], [1], [0]), "`image` cannot be an empty"),
        ("graycomatrix", (HARALICK_IMAGE, 1, [0]), "`distances` must be a 1-dimensional"),
        ("graycomatrix", (HARALICK_IMAGE, [1], []), "`angles` cannot be an empty"),
        ("graycomatrix", (HARALICK_IMAGE / 3, [1], [0]), "Float images are not supported"),
        ("graycomatrix", (HARALICK_IMAGE.astype("u2"), [1], [0]), "levels argument is required"),
        ("graycomatrix", (-HARALICK_IMAGE.astype("i1"), [1], [0]), "Negative-valued"),
        ("graycomatrix", (HARALICK_IMAGE, [1], [0], 3), "smaller than the number of levels"),
        ("graycoprops", (np.ones((2, 2)),), "`P` must be a 4-dimensional"),
        ("graycoprops", (np.ones((2, 3, 1, 1)),), "must be equal"),
        ("graycoprops", (np.ones((2, 2, 0, 1)),), "cannot be an empty"),
        ("graycoprops", (np.ones((2, 2, 1, 1)), "asm"), "asm is an invalid property"),
    ],
)
@pytest.mark.parametrize("module", [compat, skimage_feature])
def test_errors_match_skimage(module, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(module, name)(*arguments)
