import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from qsvd.learn import ColorCalibration, Masked, evaluate, load, make_grader, save
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(4, color=(190, 150, 120))


def convert_bit_depth(images, bits):
    return [np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16) for image in images]


def make_fast_grader(**params):
    return make_grader(families=["filters"], levels=2, degradations=(), **params)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_low_bit_depth_in_uint16_matches_8_bit_features(bits, tmp_path):
    images = convert_bit_depth(IMAGES, bits)
    save(make_fast_grader().fit(images, LABELS), tmp_path / "model")
    grader = load(tmp_path / "model")
    assert grader.white_ == 2**bits - 1
    assert_allclose(grader.transform(images), grader.transform(IMAGES), atol=0.05)
    uniform_images = [np.full((40, 40), level, np.uint16) for level in (0, 2 ** (bits - 1), 65535)]
    assert grader.is_unfamiliar(uniform_images).all()


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_white_level_is_estimated_from_files(suffix, tmp_path):
    paths = [tmp_path / f"{index}.{suffix}" for index in range(12)]
    for path, image in zip(paths, convert_bit_depth(IMAGES, 12), strict=True):
        Image.fromarray(image[..., 0]).save(path)
    assert make_fast_grader().fit(paths, LABELS).white_ == 4095
    assert make_fast_grader(white=5000).fit(paths, LABELS).white_ == 5000


def test_declared_bit_depth_overrides_estimate(tmp_path):
    paths = [tmp_path / f"{index}.tif" for index in range(12)]
    for path, image in zip(paths, IMAGES, strict=True):
        tifffile.imwrite(path, image[..., 0].astype(np.uint16), bitspersample=12)
    assert make_fast_grader().fit(paths, LABELS).white_ == 65535


def test_hot_and_masked_pixels_are_ignored():
    images, mask = convert_bit_depth(IMAGES, 12), np.ones((40, 40), dtype=bool)
    images[0][:9], mask[:9], images[1][5, 5] = 65535, False, 65535
    assert make_fast_grader().fit([Masked(images[0], mask), *images[1:]], LABELS).white_ == 4095


def test_lower_bit_depth_is_flagged_even_if_similar_to_dark_class():
    light_images = make_surfaces(16, textures=["fine"], color=(190, 150, 120))[0]
    images = [
        image * (7 if index % 2 else 16) for index, image in enumerate(np.uint16(light_images))
    ]
    grader = make_grader().fit(images, np.arange(16) % 2)
    assert not grader.is_unfamiliar(images).any()
    assert grader.is_unfamiliar([image // 4 for image in images[::2]]).all()


def test_mixed_bit_depths_or_too_low_white_raises():
    mixed = convert_bit_depth(IMAGES[:11], 12) + convert_bit_depth(IMAGES[11:], 16)
    with pytest.raises(ValueError, match=r"Image 0.*12 bits.*Image 11.*16"):
        make_fast_grader().fit(mixed, LABELS)
    assert make_fast_grader(white=65535).fit(mixed, LABELS).white_ == 65535
    with pytest.raises(ValueError, match=r"white.*255"):
        make_fast_grader(white=255).fit(mixed, LABELS)


def test_held_out_image_does_not_affect_white_level():
    images = convert_bit_depth(IMAGES, 12)
    images[0] = images[0] * 4
    result = evaluate(make_fast_grader(), images, LABELS, folds=np.arange(12) % 2)
    assert result.grader.white_ == 4095
    assert result.grades[0].unfamiliar


@pytest.mark.parametrize("white", [None, 4095])
@pytest.mark.parametrize("unit", [1, 4095])
def test_chart_accepts_normalized_or_raw_levels(unit, white):
    chart = np.random.default_rng(0).uniform(size=(24, 3))
    images = convert_bit_depth(IMAGES, 12)
    grader = make_fast_grader(calibration=ColorCalibration(chart * unit, chart), white=white).fit(
        images, LABELS
    )
    assert_allclose(grader.transform(IMAGES), grader.transform(images), atol=0.05)
    assert_allclose(
        grader.transform(images),
        make_fast_grader().fit(IMAGES, LABELS).transform(IMAGES),
        atol=0.05,
    )
