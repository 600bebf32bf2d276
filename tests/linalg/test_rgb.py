"""Conversion between RGB images and pure quaternion matrices."""

import numpy as np
import pytest
from PIL import Image

import qsvd


@pytest.mark.parametrize("function", [qsvd.from_rgb, qsvd.tile_spectra, qsvd.glcm])
def test_palette_image_is_rejected(function):
    with pytest.raises(ValueError, match=r"mode P.*read_image"):
        function(Image.new("P", (256, 256)))


@pytest.mark.parametrize("pixel_dtype", [np.uint8, np.uint16])
def test_rgb_round_trip(pixel_dtype):
    white = np.iinfo(pixel_dtype).max
    image = np.random.default_rng(0).integers(0, white + 1, (5, 6, 3), dtype=pixel_dtype)
    a = qsvd.from_rgb(image)
    np.testing.assert_array_equal(a, np.dstack([np.zeros((5, 6)), image / white]))
    np.testing.assert_array_equal(qsvd.to_rgb(a), image / white)
    np.testing.assert_array_equal(qsvd.to_rgb(a, pixel_dtype), image, strict=True)
    assert qsvd.to_rgb([[[0, -1, 2, 0]]], pixel_dtype).tolist() == [[[0, white, 0]]]
