"""TIFF sample formats, bit depths, photometric interpretations and alpha channels."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from image_files import encode_gray_tiff
from qsvd import read_image
from qsvd.images.color import scale_to_unit_range

UNIT_PIXELS = np.random.default_rng(0).uniform(0.1, 0.9, (16, 32, 5))
RGB, GRAY = UNIT_PIXELS[..., :3], UNIT_PIXELS[..., 0]


def convert_to_dtype(pixels, dtype):
    is_float = np.dtype(dtype).kind == "f"
    return (pixels if is_float else np.rint(pixels * np.iinfo(dtype).max)).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.fixture
def round_trip(path):
    def write_and_read(values, **options):
        tifffile.imwrite(path, values, **options)
        return scale_to_unit_range(read_image(path))

    return write_and_read


@pytest.mark.parametrize("bits", [1, 2, 4, 6, 10, 12, 14])
def test_any_bit_depth_is_scaled_to_dtype_range(path, bits):
    levels = np.rint(np.linspace(0, 2**bits - 1, 35)).astype(int).reshape(5, 7)
    path.write_bytes(encode_gray_tiff(levels, bits))
    pixels = read_image(path)
    assert pixels.dtype == (np.uint8 if bits <= 8 else np.uint16)
    assert_array_equal(pixels, np.rint(levels / (2**bits - 1) * np.iinfo(pixels.dtype).max))


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "compression": "zlib"},
        {"compression": "lzw", "predictor": True, "tile": (16, 16)},
        {"bigtiff": True},
    ],
)
def test_each_sample_format_in_each_layout(round_trip, dtype, options):
    assert_allclose(round_trip(convert_to_dtype(GRAY, dtype), **options), GRAY, atol=0.002)
    inverted = convert_to_dtype(1 - GRAY, dtype)
    assert_allclose(round_trip(inverted, photometric="miniswhite", **options), GRAY, atol=0.002)
    assert_allclose(
        round_trip(convert_to_dtype(RGB, dtype), photometric="rgb", **options), RGB, atol=0.002
    )
    planes = np.moveaxis(convert_to_dtype(RGB, dtype), 2, 0)
    separate = {"photometric": "rgb", "planarconfig": "separate"}
    assert_allclose(round_trip(planes, **separate, **options), RGB, atol=0.002)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_cmyk_is_converted_to_rgb(round_trip, dtype):
    cmyk = np.moveaxis(convert_to_dtype(UNIT_PIXELS[..., :4], dtype), 2, 0)
    expected = (1 - RGB) * (1 - UNIT_PIXELS[..., 3:4])
    assert_allclose(
        round_trip(cmyk, photometric="separated", planarconfig="separate"), expected, atol=0.005
    )


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize(("photometric", "count"), [("minisblack", 1), ("rgb", 3)])
def test_straight_and_premultiplied_alpha(round_trip, dtype, photometric, count):
    straight = UNIT_PIXELS[..., : count + 1]
    premultiplied = np.dstack([straight[..., :-1] * straight[..., -1:], straight[..., -1]])
    for values, alpha_type in [(straight, "unassalpha"), (premultiplied, "assocalpha")]:
        pixels = round_trip(
            convert_to_dtype(values, dtype), photometric=photometric, extrasamples=[alpha_type]
        )
        assert_allclose(pixels, straight, atol=2e-4)


def test_unspecified_extra_sample_is_not_alpha(round_trip):
    pixels = round_trip(
        convert_to_dtype(UNIT_PIXELS, "u2"),
        photometric="rgb",
        extrasamples=["unspecified", "unassalpha"],
    )
    assert_allclose(pixels, UNIT_PIXELS[..., [0, 1, 2, 4]], atol=1e-4)


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_8_bit_palette_encodings(round_trip, factor):
    palette = np.random.default_rng(0).integers(0, 256, (3, 256), dtype=np.uint16)
    indices = convert_to_dtype(GRAY, "u1")
    pixels = round_trip(indices, photometric="palette", colormap=palette * factor)
    assert_array_equal(pixels, palette.T[indices] / 255)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
def test_ycbcr_is_converted_to_rgb(path, compression):
    Image.new("RGB", (16, 16), (200, 30, 90)).convert("YCbCr").save(path, compression=compression)
    assert_allclose(read_image(path), np.broadcast_to([200, 30, 90], (16, 16, 3)), atol=3)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_cielab_is_converted_to_srgb(round_trip, dtype):
    # The CIELAB (D50) coordinates of the sRGB colour (51, 102, 153).
    size = np.dtype(dtype).itemsize
    lab = np.rint([0.4152 * (256**size - 1), -4.57 * 256 ** (size - 1), -33.49 * 256 ** (size - 1)])
    pixels = round_trip(np.tile(lab.astype(int).astype(dtype), (4, 4, 1)), photometric="cielab")
    assert_allclose(pixels[0, 0], [0.2, 0.4, 0.6], atol=0.015)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_imagej_composite_is_read_as_rgb(round_trip, dtype):
    planes = np.moveaxis(convert_to_dtype(RGB, dtype), 2, 0)
    assert_allclose(
        round_trip(planes, imagej=True, metadata={"mode": "composite"}), RGB, atol=0.002
    )


def test_thumbnail_is_ignored_and_second_page_is_rejected(path):
    with tifffile.TiffWriter(path) as file:
        file.write(GRAY[::4, ::4], subfiletype=1, metadata=None)
        file.write(GRAY, metadata=None)
    assert_array_equal(read_image(path), GRAY)
    tifffile.imwrite(path, 1 - GRAY, metadata=None, append=True)
    with pytest.raises(ValueError, match="2 pages"):
        read_image(path)


STACK = np.moveaxis(convert_to_dtype(RGB, "u1"), 2, 0)
GREEN_FIRST_LUTS = [np.outer(color, np.arange(256)).astype("u1") for color in np.eye(3)[[1, 0, 2]]]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (STACK, {"imagej": True, "metadata": {"axes": "ZYX"}}, r"stack \(depth 3\)"),
        (STACK[:2], {"imagej": True, "metadata": {"axes": "CYX"}}, r"stack \(channel 2\)"),
        (
            STACK,
            {"imagej": True, "metadata": {"mode": "composite", "LUTs": GREEN_FIRST_LUTS}},
            "stack",
        ),
        (STACK, {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}}, "stack"),
        (STACK, {"photometric": "minisblack", "planarconfig": "separate"}, "3 bands"),
        (GRAY.astype(complex), {}, "not real numbers"),
        (STACK[0], {"photometric": "cfa"}, "raw file"),
        (STACK[0], {"extratags": [(50706, 1, 4, (1, 4, 0, 0))]}, "raw file"),
    ],
)
def test_stacks_and_unsupported_data_are_rejected(round_trip, values, options, message):
    with pytest.raises(ValueError, match=rf"a\.tif .*{message}"):
        round_trip(values, **options)


@pytest.mark.parametrize("suffix", ["NEF", "cr2", "dng"])
def test_camera_raw_suffix_is_rejected(tmp_path, suffix):
    tifffile.imwrite(path := tmp_path / f"a.{suffix}", convert_to_dtype(RGB, "u1"))
    with pytest.raises(ValueError, match=r"raw file.*TIFF"):
        read_image(path)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_truncated_tiff_is_rejected(path, compression):
    tifffile.imwrite(path, convert_to_dtype(RGB, "u1"), compression=compression)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(ValueError, match=r"a\.tif cannot be decoded"):
        read_image(path)
