"""Resizing of images and masks, including downsampling in the JPEG decoder."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from qsvd import read_image
from qsvd.images.loading import load_picture
from qsvd.images.reading import read_reduced_image
from qsvd.images.sources import Masked, ScaledImage
from surfaces import make_surface

IMAGE = make_surface("coarse", 0, (163, 250))


@pytest.mark.parametrize("block_size", [2, 4, 8])
@pytest.mark.parametrize("image", [IMAGE, IMAGE * np.uint16(257), IMAGE / 255, IMAGE[..., 0]])
def test_power_of_two_scale_gives_block_means(image, block_size):
    pixels = load_picture(image[:160, :248]).unit()
    expected = pixels.reshape(
        160 // block_size, block_size, 248 // block_size, block_size, *pixels.shape[2:]
    ).mean(axis=(1, 3))
    assert_allclose(
        load_picture(ScaledImage(image[:160, :248], 1 / block_size)).unit(), expected, atol=0.0021
    )


@pytest.mark.parametrize("scale", [0.5, 0.3, 0.125, 0.05, 0.8, 1.5])
@pytest.mark.parametrize("orientation", [1, 5])
def test_jpeg_decoder_downsampling_matches_array_resampling(scale, orientation, tmp_path):
    exif, path = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112] = orientation
    Image.fromarray(IMAGE[:160, :248]).save(path, quality=95, exif=exif)
    assert read_reduced_image(path, 4).reduction == 4
    decoded, direct = (
        load_picture(ScaledImage(image, scale)) for image in (path, read_image(path))
    )
    assert decoded.shape == direct.shape
    assert np.abs(decoded.unit() - direct.unit()).mean() < 1 / 255


def test_truncated_jpeg_is_rejected_when_scaled(tmp_path):
    Image.fromarray(IMAGE).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"a\.jpg cannot be decoded"):
        load_picture(ScaledImage(path, 0.25))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.floats(0.05, 2), st.integers(100, 140), st.sampled_from([0.0, 1.0, np.nan]))
def test_masked_out_pixels_do_not_affect_scaled_image(scale, side, outside_value):
    disc = np.hypot(*np.ogrid[:side, :side]) < 90
    scaled_image = load_picture(
        ScaledImage(Masked(np.where(disc, 0.4, outside_value), disc), scale)
    )
    assert abs(scaled_image.shape[0] - side * scale) <= 1
    assert_allclose(scaled_image.pixels[scaled_image.mask], 0.4, atol=1e-4)
    assert not scaled_image.pixels[~scaled_image.mask].any()
