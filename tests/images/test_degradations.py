"""The degraded copies that augment the training images."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from qsvd.images.degradations import (
    DEGRADATIONS,
    add_noise,
    apply_gain,
    blur_image,
    change_contrast,
    generate_augmentations,
)
from qsvd.images.loading import load_picture
from qsvd.images.sources import Masked
from surfaces import make_surface

RGB = make_surface("fine", 0)
MASK = np.hypot(*np.ogrid[-20:20, -20:20]) < 17


@pytest.mark.parametrize("shape", [(8, 66_000), (66_000, 8, 3)])
def test_jpeg_augmentation_supports_sides_over_jpeg_limit(shape):
    (copy,) = generate_augmentations(load_picture(np.full(shape, 0.4)), ["jpeg"])
    assert copy.shape == shape[:2]
    assert np.abs(copy.pixels - 102.0).max() <= 2


def test_augmentations_are_mild_and_independent_of_bit_depth():
    names = list(DEGRADATIONS)
    copies_16_bit = generate_augmentations(load_picture(RGB * np.uint16(257)), names)
    for copy, copy_16_bit in zip(
        generate_augmentations(load_picture(RGB), names), copies_16_bit, strict=True
    ):
        assert_array_equal(copy.pixels, copy_16_bit.pixels)
        assert 0 < np.abs(copy.pixels - RGB.astype(float)).mean() < 30


def test_masked_out_zeros_do_not_affect_augmentations():
    constant_image = load_picture(Masked(np.full((40, 40), 200, np.uint8), MASK))
    for copy in generate_augmentations(constant_image, ["blur", "jpeg", "contrast"]):
        assert np.abs(copy.pixels[copy.mask] - 200.0).max() <= 1


@pytest.mark.parametrize("shape", [(1, 2), (3, 30_000), (210, 97, 3)])
def test_degradations_match_their_definitions(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    values, gain = pixels.astype(float), [1.2, 1, 0.7] if len(shape) == 3 else 1.2
    noise = np.random.default_rng(1).standard_normal(shape, np.float32)
    pairs = [
        (add_noise(pixels, 4, np.random.default_rng(1)), values + 4 * noise),
        (apply_gain(pixels, gain), values * gain),
        (change_contrast(pixels, 0.6), 0.6 * values + 0.4 * values.mean()),
    ]
    for sigma in (0.1, 0.4, 1.0):
        expected = ndimage.gaussian_filter(values, sigma, truncate=3, axes=(0, 1))
        pairs.append((blur_image(pixels, sigma), expected))
    for actual, expected in pairs:
        assert actual.dtype == np.uint8
        assert_allclose(actual, expected.clip(0, 255), rtol=0, atol=0.5001)


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_color_shift_of_gray_image_yields_the_image_itself(shape):
    image = load_picture(np.full(shape, 100, np.uint8))
    shifted, dimmed = generate_augmentations(image, ["warm", "lamp"])
    assert shifted is image
    assert dimmed.pixels.mean() != 100
