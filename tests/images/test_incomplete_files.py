"""Truncated, partially written and multi-frame image files."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from qsvd import read_image
from qsvd.images.reading import check_header, read_reduced_image

PIXELS = np.random.default_rng(0).integers(40, 80, (200, 160, 3), dtype=np.uint8)
COMPOSITE = {"imagej": True, "metadata": {"axes": "CYX", "mode": "composite"}}


def assert_rejected(path, reason):
    for read in (read_image, check_header, lambda path: read_reduced_image(path, 2)):
        with pytest.raises(ValueError, match=f"{path.name}.*{reason}"):
            read(path)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (PIXELS, {}),
        (PIXELS, {"rowsperstrip": 16}),
        (PIXELS, {"tile": (64, 64)}),
        (PIXELS, {"compression": "zlib", "rowsperstrip": 16}),
        (PIXELS.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (PIXELS.transpose(2, 0, 1).astype(np.uint16), COMPOSITE),
    ],
)
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.99])
def test_truncated_tiff_is_rejected(tmp_path, pixels, options, fraction):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, **options)
    assert read_image(path).shape == PIXELS.shape
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * fraction)])
    assert_rejected(path, "cannot be decoded")


def test_overstated_strip_size_is_accepted(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PIXELS)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["StripByteCounts"].overwrite(PIXELS.nbytes + 1000)
    assert_array_equal(read_image(path), PIXELS)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.9])
def test_half_written_jpeg_is_rejected(tmp_path, progressive, fraction):
    path = tmp_path / "a.jpg"
    Image.fromarray(PIXELS).save(path, quality=95, progressive=progressive)
    content, expected = path.read_bytes(), read_image(path)
    path.write_bytes(content + bytes(5000))
    assert_array_equal(read_image(path), expected)
    path.write_bytes(content[: int(len(content) * fraction)].ljust(len(content), b"\0"))
    assert_rejected(path, "not been written")


@pytest.mark.parametrize("fill", ["none", "zeros"])
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.9])
def test_jpeg_with_missing_data_before_its_end_marker_is_rejected(tmp_path, fraction, fill):
    path = tmp_path / "a.jpg"
    Image.fromarray(PIXELS).save(path, quality=95)
    content = path.read_bytes()
    head = content[: int(len(content) * fraction)]
    path.write_bytes(head.ljust(len(content) - 2 if fill == "zeros" else 0, b"\0") + content[-2:])
    with pytest.raises(ValueError, match=r"a\.jpg.*incomplete"):
        read_image(path)


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}])
def test_jpeg_that_ends_in_a_uniform_region_is_accepted(tmp_path, level, options):
    pixels = np.pad(PIXELS, [(0, 900), (0, 200), (0, 0)], constant_values=level)
    Image.fromarray(pixels).save(tmp_path / "a.jpg", **options)
    assert (read_image(tmp_path / "a.jpg")[-100:] == level).all()


def test_jpeg_with_padding_before_its_end_marker_is_accepted(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(PIXELS).save(path)
    content, expected = path.read_bytes(), read_image(path)
    path.write_bytes(content[:-2] + bytes(500) + content[-2:])
    assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_several_frames_are_rejected_unless_one_is_selected(tmp_path, suffix):
    path, frames = tmp_path / f"a.{suffix}", [Image.new("L", (20, 10), x) for x in (0, 255)]
    frames[0].save(path, save_all=True, append_images=frames[1:], lossless=True)
    assert_rejected(path, "2 pages or frames")
    with Image.open(path) as image:
        for index, level in enumerate((0, 255)):
            image.seek(index)
            assert np.atleast_3d(read_image(image))[0, 0, 0] == level


def test_untagged_pyramid_is_a_single_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in (1, 2, 4):
            tiff.write(PIXELS[::step, ::step], metadata=None)
    assert_array_equal(read_image(tmp_path / "a.tif"), PIXELS)


@pytest.mark.parametrize("suffix", ["png", "webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0broken metadata", b"Exif\0\0II*"])
def test_malformed_exif_is_ignored(tmp_path, suffix, exif):
    Image.fromarray(PIXELS).save(tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    assert_array_equal(read_image(tmp_path / f"a.{suffix}"), PIXELS)


def test_dib_is_read(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.dib")
    assert_array_equal(read_image(tmp_path / "a.dib"), PIXELS)
