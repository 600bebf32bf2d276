"""`read_image` on each format, bit depth and orientation, and on invalid files."""

import io
import re
import struct
from functools import partial

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from image_files import encode_png
from qsvd import read_image
from qsvd.images.loading import load_picture

RGBA16 = np.random.default_rng(0).integers(0, 65536, (6, 9, 4), dtype=np.uint16)
RGBA = (RGBA16 >> 8).astype(np.uint8)
RGB = RGBA[..., :3]
# The transformation that each Exif orientation specifies for the stored pixels.
ORIENTATION_TRANSFORMS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


def assert_reads(path, expected):
    assert_array_equal(read_image(path), expected, strict=True)


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        *((suffix, RGB) for suffix in ("png", "bmp", "tif", "webp", "ppm")),
        *((suffix, RGBA) for suffix in ("png", "tif")),
        *((suffix, RGBA16[..., 0]) for suffix in ("png", "tif", "pgm")),
        ("png", RGB[..., 0]),
        ("png", RGBA[..., :2]),
        ("tif", RGBA16[..., 0] / np.float32(7)),
    ],
)
def test_lossless_formats_round_trip(tmp_path, suffix, pixels):
    Image.fromarray(pixels).save(path := tmp_path / f"a.{suffix}", lossless=True)
    assert_reads(path, pixels)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif"])
def test_palette_is_converted_to_rgb(tmp_path, suffix):
    indices, colors = RGB[..., 0] % 9, RGB[0]
    image = Image.fromarray(indices)
    image.putpalette(colors.tobytes())
    image.save(path := tmp_path / f"a.{suffix}")
    assert_reads(path, colors[indices])
    image.save(path := tmp_path / "transparent.png", transparency=3)
    assert_array_equal(read_image(path)[..., 3], 255 * (indices != 3))


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_16_bit_png_keeps_bit_depth(tmp_path, channels):
    pixels = RGBA16[..., :channels].copy()
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert_reads(path, pixels)


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"byteorder": ">"}])
@pytest.mark.parametrize("planar", [False, True])
def test_16_bit_tiff_keeps_bit_depth(tmp_path, options, planar):
    pixels = RGBA16[..., :3]
    stored, layout = (np.moveaxis(pixels, 2, 0), "separate") if planar else (pixels, "contig")
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=layout, **options)
    assert_reads(path, pixels)


@pytest.mark.parametrize("white", [65535, 4095, 1000])
@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
def test_high_depth_pnm_is_scaled_to_uint16(tmp_path, magic, white):
    stored = RGBA16[..., slice(3) if magic in ("P3", "P6") else 0] // (65535 // white + 1)
    ascii_body = " ".join(map(str, stored.flat)).encode()
    body = ascii_body if magic < "P5" else stored.astype(">u2").tobytes()
    (path := tmp_path / "a.pnm").write_bytes(f"{magic} 9 6 {white}\n".encode() + body)
    assert_reads(path, np.rint(stored / white * 65535).astype(np.uint16))


@pytest.mark.parametrize("bits", [8, 10, 12])
@pytest.mark.parametrize("channels", [0, slice(3), slice(4)])
@pytest.mark.parametrize("suffix", ["avif", "jp2"])
def test_avif_and_jpeg_2000_at_each_depth(tmp_path, suffix, channels, bits):
    stored = (RGBA16[..., channels] >> 16 - bits).astype(np.uint8 if bits == 8 else np.uint16)
    lossless = partial(imagecodecs.jpeg2k_encode, reversible=True)
    encode = partial(imagecodecs.avif_encode, level=100) if suffix == "avif" else lossless
    (path := tmp_path / f"a.{suffix}").write_bytes(encode(stored, bitspersample=bits))
    pixels = read_image(path)
    if pixels.ndim > stored.ndim:  # Older releases of Pillow give a grey AVIF as RGB.
        pixels = pixels[..., 0]
    assert pixels.dtype == stored.dtype
    assert_allclose(pixels / np.iinfo(pixels.dtype).max, stored / (2**bits - 1), atol=2 / 2**bits)


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "key", "expected"),
    [
        (2, 0, b"\x1b", b"\0\2", [[0, 255], [85, 255], [170, 0], [255, 255]]),
        (1, 0, b"\x50", b"\0\1", [[0, 255], [255, 0], [0, 255], [255, 0]]),
        (8, 0, b"\1\2", b"\0\2", [[1, 255], [2, 0]]),
        (16, 0, b"\0\1\0\2", b"\0\2", [[1, 65535], [2, 0]]),
        (8, 2, b"\1\2\3\1\2\4", b"\0\1\0\2\0\3", [[1, 2, 3, 0], [1, 2, 4, 255]]),
        (16, 2, b"\1\0" * 3 + b"\1\1" * 3, b"\1\0" * 3, [[256] * 3 + [0], [257] * 3 + [65535]]),
    ],
)
def test_png_transparent_color_becomes_alpha(tmp_path, depth, color_type, row, key, expected):
    content = encode_png(len(expected), 1, depth, color_type, b"\0" + row, {b"tRNS": key})
    (path := tmp_path / "a.png").write_bytes(content)
    assert read_image(path)[0].tolist() == expected


def test_exif_tag_of_wrong_type_is_ignored(tmp_path):
    orientation = struct.pack("<HHII", 274, 3, 1, 3)
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + orientation + resolution_as_text + bytes(4)
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg", exif=exif)
    Image.fromarray(RGB).save(reference_path := tmp_path / "b.jpg")
    assert_reads(path, np.rot90(read_image(reference_path), 2))


def test_unmodified_pillow_image_equals_its_file(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RGB).save(tmp_path / "rotated.png", exif=exif)
    Image.fromarray(RGB).quantize(9).save(tmp_path / "palette.gif")
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "cmyk.jpg")
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(RGBA16[..., :3].copy()))
    tifffile.imwrite(tmp_path / "deep.tif", RGBA16[..., :3], extratags=[(274, 3, 1, 6)])
    for path in list(tmp_path.iterdir()):
        expected = load_picture(path).pixels
        for source in (path, io.BytesIO(path.read_bytes())):
            with Image.open(source) as image:
                assert_array_equal(load_picture(image).pixels, expected, strict=True)
        with Image.open(path) as image:
            image.load()
            assert_array_equal(load_picture(image).pixels, expected, strict=True)


def test_modified_pillow_image_uses_in_memory_pixels(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.png")
    with Image.open(path) as image:
        assert_reads(image.crop((0, 0, 4, 4)), RGB[:4, :4])
        image.paste((1, 2, 3), (0, 0, 9, 6))
        assert (read_image(image) == [1, 2, 3]).all()


@pytest.mark.parametrize("pixels", [RGB[..., 0], RGBA16[..., 0]])
def test_min_is_white_tiff_is_inverted(tmp_path, pixels):
    tifffile.imwrite(path := tmp_path / "a.tif", ~pixels, photometric="miniswhite")
    assert_reads(path, pixels)


def test_1_bit_image_is_scaled_to_uint8(tmp_path):
    Image.fromarray(RGB[..., 0] > 99).save(path := tmp_path / "a.png")
    assert_reads(path, (RGB[..., 0] > 99) * np.uint8(255))


@pytest.mark.parametrize("orientation", ORIENTATION_TRANSFORMS)
def test_exif_orientation_is_applied(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path := tmp_path / "a.png", exif=exif)
    assert_reads(path, ORIENTATION_TRANSFORMS[orientation](RGB))
    for pixels in (RGB, RGBA16[..., :3], RGBA16[..., 0]):
        tifffile.imwrite(path := tmp_path / "a.tif", pixels, extratags=[(274, 3, 1, orientation)])
        assert_reads(path, ORIENTATION_TRANSFORMS[orientation](pixels))


def test_cmyk_becomes_rgb(tmp_path):
    Image.new("CMYK", (8, 8), (255, 55, 0, 0)).save(path := tmp_path / "a.jpg", quality=98)
    assert_allclose(read_image(path), np.broadcast_to([0, 200, 255], (8, 8, 3)), atol=2)


@pytest.mark.parametrize("pixels", [RGB, RGBA, RGBA16[..., :3], RGB[..., 0], RGBA16[..., 0]])
def test_linear_profile_is_converted_to_srgb(tmp_path, pixels):
    profile_options = {"whitepoint": [0.3127, 0.3290, 1], "gamma": 1.0}
    if pixels.ndim == 2:
        profile = imagecodecs.cms_profile("gray", **profile_options)
    else:
        primaries = [0.64, 0.33, 1, 0.30, 0.60, 1, 0.15, 0.06, 1]
        profile = imagecodecs.cms_profile("rgb", primaries=primaries, **profile_options)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, iccprofile=profile)
    max_value = np.iinfo(pixels.dtype).max
    linear = np.atleast_3d(pixels / max_value)
    expected = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    expected[..., 3:] = linear[..., 3:]
    assert read_image(path).dtype == pixels.dtype
    assert_allclose(np.atleast_3d(read_image(path)) / max_value, expected, atol=0.02)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "gif", "webp", "tif", "avif", "jp2"])
def test_truncated_file_error_names_the_file(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (64, 64, 3), dtype=np.uint8)).save(
        path
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=re.escape(path.name)):
        read_image(path)


@pytest.mark.parametrize("content", [None, b"", b"not an image"])
def test_missing_or_non_image_file_error_names_the_file(tmp_path, content):
    if content is not None:
        (tmp_path / "odd.png").write_bytes(content)
    with pytest.raises(ValueError, match=r"odd\.png (cannot be opened|is not an image)"):
        read_image(tmp_path / "odd.png")


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_oversized_image_is_rejected_from_its_header(tmp_path, side):
    (path := tmp_path / "a.png").write_bytes(encode_png(side, side, 8, 0, b""))
    with pytest.raises(ValueError, match="160,000,000 pixels"):
        read_image(path)
