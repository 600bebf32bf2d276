"""Foreground segmentation on synthetic scenes with known specimen masks."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

from qsvd.images.degradations import add_noise, recompress_jpeg
from qsvd.images.loading import load_picture
from qsvd.images.sources import Masked
from qsvd.images.specimen.foreground import CONSTANTS, find_specimen, foreground

Y, X = np.mgrid[:300, :400]
LEAN, FAT, BLUE, WHITE = (170, 80, 80), (235, 212, 190), (30, 70, 170), (235, 235, 235)
GLOW = np.exp(-(np.hypot(Y - 60, X - 320) ** 2) / 70**2)
LIGHTING = (0.8 + X / 2000) * (1 - np.hypot(Y - 150, X - 200) ** 2 / 2e5) * (1 + 0.3 * GLOW)


def make_disc(y=150, x=200, radius=90):
    return np.hypot(Y - y, (X - x) / 1.3) < radius


def make_noise(sigma, random_seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(random_seed).normal(size=Y.shape), sigma)
    return noise / noise.std()


def make_scene(background, *layers, lighting=LIGHTING):
    pixels = lighting[..., None] * background
    for region, color in layers:
        pixels[region] = (1 + 0.06 * make_noise(2, 0)[region, None]) * color
    return recompress_jpeg(add_noise(pixels, 2, np.random.default_rng(1)), 90)


def compute_iou(mask, expected):
    return (mask & expected).sum() / (mask | expected).sum()


@pytest.mark.parametrize(
    "background", [BLUE, WHITE, (0, 0, 0), (40, 150, 60), (220, 20, 20), (128, 128, 128)]
)
def test_specimen_is_segmented_without_shadow_on_any_background_color(background):
    shadow = 1 - 0.4 * ndimage.gaussian_filter(1.0 * make_disc(162, 215), 6)
    mask = foreground(make_scene(background, (make_disc(), LEAN), lighting=LIGHTING * shadow))
    assert compute_iou(mask, make_disc()) > 0.98


def test_specimen_is_segmented_on_textured_background():
    textured_lighting = LIGHTING * (1 + 0.04 * make_noise((0.7, 3), 2))
    assert (
        compute_iou(
            foreground(make_scene(BLUE, (make_disc(), LEAN), lighting=textured_lighting)),
            make_disc(),
        )
        > 0.98
    )


@pytest.mark.parametrize(("background", "specimen_level"), [(50, 130), (220, 110)])
def test_gray_specimen_is_segmented_on_gray_background(background, specimen_level):
    image = make_scene((background,) * 3, (make_disc(), (specimen_level,) * 3))[..., 1]
    assert compute_iou(foreground(image), make_disc()) > 0.98


@pytest.mark.parametrize("background", [BLUE, WHITE, (10, 10, 10)])
def test_pale_rim_and_hole_are_included_in_specimen(background):
    image = make_scene(
        background,
        (make_disc(), FAT),
        (make_disc(radius=78), LEAN),
        (make_disc(radius=20), background),
    )
    assert compute_iou(foreground(image), make_disc()) > 0.98


@pytest.mark.parametrize(
    "expected",
    [
        make_disc(70, 90, 25),
        make_disc(x=40),
        make_disc(radius=160),
        make_disc(80, 100, 50) | make_disc(210, 290, 40),
    ],
    ids=["small", "touches one edge", "touches every edge", "two"],
)
def test_specimen_size_position_and_count_may_vary(expected):
    assert compute_iou(foreground(make_scene(BLUE, (expected, LEAN))), expected) > 0.96


def test_small_objects_are_excluded():
    debris = make_disc(30, 30, 3) | ((Y > 260) & (Y < 285) & (X > 320) & (X < 380))
    mask = foreground(make_scene(BLUE, (make_disc(), LEAN), (debris, WHITE)))
    assert compute_iou(mask, make_disc()) > 0.98
    assert not mask[debris].any()


@pytest.mark.parametrize(
    "defect",
    [
        0 * Y,
        100 * ((abs(X - 150 - Y / 5) < 4) & (abs(Y - 150) < 120)),
        -60 * ndimage.gaussian_filter(1.0 * make_disc(radius=50), 6),
        -100 * make_disc(radius=10),
        -110 * (X + Y < 120),
    ],
    ids=["none", "scratch", "stain", "pit", "corner"],
)
def test_surface_without_background_gives_full_mask(defect):
    image = add_noise(130 * LIGHTING + 6 * make_noise(1.5, 3) + defect, 2, np.random.default_rng(0))
    assert find_specimen(load_picture(image)) is None
    assert foreground(image).all()


@pytest.mark.parametrize("shape", [(1, 1), (8, 8, 3), (3, 5000), (2000, 20), (64, 64, 3)])
@pytest.mark.parametrize("level", [0, 90, 255])
def test_constant_image_gives_full_mask(shape, level):
    assert_array_equal(foreground(np.full(shape, level, np.uint8)), np.ones(shape[:2], bool))


def test_mask_is_independent_of_dtype_and_input_type(tmp_path):
    image = make_scene(BLUE, (make_disc(), LEAN))
    Image.fromarray(image).save(tmp_path / "a.png")
    wide_image, expected = image.astype(np.uint16), foreground(image)
    for image_source in (
        wide_image * 257,
        wide_image * 16,
        image / 255,
        Image.fromarray(image),
        tmp_path / "a.png",
    ):
        assert_array_equal(foreground(image_source), expected)


def test_outline_has_subblock_accuracy():
    expected = np.hypot(*np.ogrid[-500:703, -900:701]) < 400
    errors = foreground(np.where(expected, np.uint8(200), np.uint8(40))) ^ expected
    # The mean error along the outline is under 1 pixel, although the image is downsampled 7 times.
    assert errors.sum() < 2 * np.pi * 400


def test_segmentation_is_restricted_to_input_mask():
    box = (Y > 30) & (Y < 280) & (X > 50) & (X < 370) & ~make_disc(radius=15)
    image = make_scene(WHITE, (make_disc(), LEAN))
    mask = foreground(Masked(image, box))
    assert compute_iou(mask, make_disc() & box) > 0.98
    assert not mask[~box].any()
    masked_image = Masked(image, make_disc(radius=80))
    assert find_specimen(load_picture(masked_image)) is None
    assert_array_equal(foreground(masked_image), make_disc(radius=80))


def test_inset_mask_excludes_edge_pixels():
    mask = find_specimen(load_picture(make_scene(BLUE, (make_disc(), LEAN))), inset=True)
    assert not mask[~make_disc()].any()
    assert mask[make_disc(radius=85)].all()


@pytest.mark.parametrize("name", CONSTANTS)
def test_extreme_constant_gives_valid_mask_or_none(name):
    image = load_picture(make_scene(BLUE, (make_disc(), LEAN))[::6, ::6])
    for value in (1e-12, 1e6):
        mask = find_specimen(image, CONSTANTS | {name: value})
        assert mask is None or (mask.shape == image.shape and mask.any())


@seed(0)
@settings(max_examples=150, deadline=None, database=None)
@given(st.data(), st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.integers(1, 9))
def test_any_array_gives_nonempty_mask(data, height, width, channels, zoom):
    image = data.draw(arrays(np.uint8, (height, width, channels)))
    if channels in (2, 4):
        image[0, 0, -1] = 255
    image = image.repeat(zoom, axis=0).repeat(zoom, axis=1)
    mask = foreground(image)
    assert (mask.dtype, mask.shape) == (bool, image.shape[:2])
    assert mask.any()
