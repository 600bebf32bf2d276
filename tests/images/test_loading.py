"""Loading of arrays and masks as a `Picture`, and validation of their pixels."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from image_files import encode_png
from qsvd.images.degradations import (
    blur_image,
    recompress_jpeg,
)
from qsvd.images.loading import load_picture
from qsvd.images.sources import Masked
from surfaces import make_surface

RGB = make_surface("fine", 0)
MASK = np.hypot(*np.ogrid[-20:20, -20:20]) < 17


def test_all_mask_input_forms_are_equivalent(tmp_path):
    Image.fromarray(MASK).save(tmp_path / "mask.png")
    alpha = MASK * np.uint8(255)
    for image in (
        Masked(RGB, MASK),
        Masked(RGB, MASK.astype(int)),
        Masked(RGB, tmp_path / "mask.png"),
        Masked(RGB, np.dstack([np.full_like(RGB, 255), alpha])),
        np.dstack([RGB, alpha]),
        np.ma.MaskedArray(RGB, np.dstack([~MASK] * 3)),
    ):
        loaded = load_picture(image)
        assert_array_equal(loaded.mask, MASK)
        assert_array_equal(loaded.pixels, RGB * MASK[..., None])


@pytest.mark.parametrize("labels", [(1, 2), (1, 255), (60, 200), (3, 40000), (0.2, 1.0)])
@pytest.mark.parametrize("width", [1, 15])
def test_all_nonzero_labels_are_inside_mask(labels, width):
    mask = np.zeros((40, 40), np.array(labels).dtype)
    mask[2:30, 2 : 2 + width], mask[2:30, 20:] = labels
    assert_array_equal(load_picture(Masked(RGB, mask)).mask, mask > 0)


def test_color_profile_is_not_applied_to_mask(tmp_path):
    content = encode_png(2, 1, 8, 0, b"\0\1\0", {b"gAMA": (20000).to_bytes(4)})
    (path := tmp_path / "mask.png").write_bytes(content)
    assert load_picture(Masked(RGB[:1, :2], path)).mask.tolist() == [[True, False]]


@pytest.mark.parametrize(
    "degrade",
    [
        *(partial(blur_image, sigma=sigma) for sigma in (0.4, 1, 4, 20)),
        *(partial(recompress_jpeg, quality=quality) for quality in (20, 40, 70, 75, 95, 100)),
        lambda mask: np.asarray(Image.fromarray(mask).reduce(2)),
        lambda mask: mask.clip(20, 240),
        lambda mask: recompress_jpeg(mask.clip(30, 240), 80),
    ],
)
def test_soft_and_jpeg_masks_are_thresholded_at_half(degrade):
    mask = degrade((np.hypot(*np.ogrid[-100:100, -100:100]) < 50) * np.uint8(255))
    assert_array_equal(load_picture(Masked(mask, mask)).mask, mask > mask.max() / 2)


def test_mask_with_three_levels_is_ambiguous():
    stripes = np.repeat(np.uint8([0, 90, 255]), 30) * np.ones((90, 1), np.uint8)
    for mask in (blur_image(stripes, 2), stripes // 90 + 1):
        with pytest.raises(ValueError, match=r"ambiguous.* 0 .* 255 "):
            load_picture(Masked(stripes, mask))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (RGB.astype(float), r"0\.\.1"),
        (np.full((9, 9), np.nan), r"0\.\.1"),
        (RGB.astype(np.int64), "int64"),
        (np.zeros((9, 9, 5), np.uint8), r"\(9, 9, 5\)"),
        (np.zeros((0, 9), np.uint8), r"\(0, 9\)"),
        (np.zeros((9, 9, 4), np.uint8), "transparent"),
        (Masked(RGB, MASK[1:]), "40 x 39"),
    ],
)
def test_invalid_array_error_names_the_image(image, message):
    with pytest.raises(ValueError, match=f"Image 7.*{message}"):
        load_picture(image, 7)
