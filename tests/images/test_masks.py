"""Conversion of mask images to boolean masks, in the forms that annotation tools export."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from qsvd.images.degradations import blur_image, recompress_jpeg
from qsvd.images.loading import load_picture
from qsvd.images.mask_reading import read_defect_mask
from qsvd.images.masks import looks_like_mask
from qsvd.images.sources import Masked
from surfaces import make_surface

IMAGE = make_surface("fine", 0, (96, 96))
SQUARE = np.zeros((96, 96), bool)
SQUARE[11:41, 21:51] = True
SOFT_SQUARE = blur_image(SQUARE * np.uint8(255), 1.5)


def draw_mask(background, *regions):
    mask = np.full((96, 96, len(background)), background, np.uint8)
    for region, color in regions:
        mask[region] = color
    return mask


def load_mask(mask):
    return load_picture(Masked(IMAGE, mask)).mask


@pytest.mark.parametrize(
    "mask",
    [
        draw_mask((0, 0, 0, 0), (SQUARE, (0, 0, 0, 255))),
        draw_mask((0, 0, 0, 0), (SQUARE, (255, 0, 0, 80))),
        draw_mask((255, 255, 255, 0), (SQUARE, (0, 0, 0, 128))),
        draw_mask((0, 0), (SQUARE, (0, 255))),
        draw_mask((0, 0, 0, 100), (SQUARE, (255, 255, 255, 100))),
        draw_mask((0, 0, 0, 255), (SQUARE, (255, 255, 255, 255)), (np.s_[:4, :4], 0)),
        draw_mask((68, 1, 84), (SQUARE, (253, 231, 37))),  # Matplotlib's default colour map
    ],
)
def test_painted_region_is_inside(mask):
    assert_array_equal(load_mask(mask), SQUARE)


@pytest.mark.parametrize("color", [0 * SOFT_SQUARE, SOFT_SQUARE])
def test_soft_alpha_edge_is_thresholded_at_half(color):
    assert_array_equal(load_mask(np.dstack([color, SOFT_SQUARE])), SOFT_SQUARE > 127)


@pytest.mark.parametrize(
    "mask",
    [
        draw_mask((120, 80, 40), (SQUARE, (0, 128, 0))),
        draw_mask((255, 255, 255), (SQUARE, (255, 0, 0))),
        draw_mask((255, 255, 255), (SQUARE, (0, 100, 0))),
        draw_mask((255,), (SQUARE, 128)),
        draw_mask((0, 0, 200), (SQUARE, (255, 255, 255))),
        draw_mask((255, 255, 255), (np.s_[9:43, 19:53], 0), (SQUARE, (255, 0, 0))),
        draw_mask((0, 0, 0, 255), (SQUARE, 0)),
        draw_mask((0, 0, 0, 0), (SQUARE, (0, 0, 0, 255)), (np.s_[60:70, 60:70], 255)),
    ],
)
def test_mask_with_unclear_background_is_ambiguous(mask):
    with pytest.raises(ValueError, match="ambiguous"):
        load_mask(mask)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize(
    ("region", "level"),
    [
        (np.s_[53:67, 50:64], 100),
        (np.s_[53:73, 50:74], 50),
        (np.s_[53:73, 50:74], 30),
        (np.s_[11:41, 51:75], 85),
        (np.s_[53:67, 50:64], 128),
        (np.s_[70:72, 10:80], 100),
    ],
)
def test_jpeg_mask_with_two_levels_is_ambiguous(region, level, quality):
    levels = draw_mask((0,), (SQUARE, 255), (region, level))[..., 0]
    mask = recompress_jpeg(levels, quality)
    assert looks_like_mask(mask)
    with pytest.raises(ValueError, match="ambiguous"):
        load_mask(mask)


@pytest.mark.parametrize("level", [30, 100])
def test_jpeg_noise_around_a_faint_region_is_not_taken_for_labels(level):
    # The white region is aligned with JPEG's blocks, so it is exactly uniform, as in a label map.
    levels = draw_mask((0,), (np.s_[8:40, 8:40], 255), (np.s_[53:77, 50:78], level))[..., 0]
    with pytest.raises(ValueError, match="ambiguous"):
        load_mask(recompress_jpeg(levels, 90))


def test_white_background_is_inside_a_mask_and_ambiguous_in_a_defect_mask():
    assert_array_equal(load_mask(~SQUARE), ~SQUARE)
    with pytest.raises(ValueError, match="ambiguous"):
        read_defect_mask(~SQUARE, SQUARE.shape, "Image 0", "")


def test_several_defect_masks_give_their_union():
    union = read_defect_mask([SQUARE, Image.fromarray(SQUARE.T)], SQUARE.shape, "Image 0", "")
    assert_array_equal(union, SQUARE | SQUARE.T)


def save_with_orientation(pixels, path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_mask_is_aligned_with_exif_orientation(orientation, suffix, tmp_path):
    stored = SQUARE[:70] * np.uint8(255)
    image = save_with_orientation(IMAGE[:70], tmp_path / f"image.{suffix}", orientation)
    tagged = save_with_orientation(stored, tmp_path / "tagged.png", orientation)
    with Image.open(tagged) as file:
        expected = np.asarray(ImageOps.exif_transpose(file)) > 0
    for mask in (tagged, expected):
        assert_array_equal(load_picture(Masked(image, mask)).mask, expected)
    for pixels in (stored, expected):
        Image.fromarray(pixels).save(path := tmp_path / "untagged.png")
        if orientation > 4:
            assert_array_equal(load_picture(Masked(image, path)).mask, expected)
        else:
            with pytest.raises(ValueError, match=f"ambiguous.*orientation {orientation}"):
                load_picture(Masked(image, path))
