"""Colour metadata other than a standard embedded ICC profile, and its conversion to sRGB."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from image_files import convert_to_srgb_primaries, decode_srgb, encode_png, encode_srgb
from qsvd import read_image
from qsvd.images.profiles import build_profile_from_chromaticities

PIXELS = np.random.default_rng(0).integers(90, 170, (1, 40, 3), dtype=np.uint8)
UNIT_PIXELS = PIXELS / 255
ADOBE = [(0.64, 0.33), (0.21, 0.71), (0.15, 0.06)]
P3 = [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)]
SRGB = [(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)]


def encode_fixed_point(*numbers):
    return b"".join(round(1e5 * number).to_bytes(4) for number in numbers)


def encode_chromaticities(primaries):
    return encode_fixed_point(0.3127, 0.329, *np.ravel(primaries).tolist())


def assert_converted(path, linear, primaries, tolerance=1):
    expected = 255 * encode_srgb(convert_to_srgb_primaries(linear, primaries))
    assert_allclose(read_image(path), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("chunks", "linear", "primaries"),
    [
        ({b"gAMA": encode_fixed_point(1)}, UNIT_PIXELS, SRGB),
        ({b"gAMA": encode_fixed_point(1 / 1.8)}, UNIT_PIXELS**1.8, SRGB),
        (
            {b"gAMA": encode_fixed_point(1 / 2.2), b"cHRM": encode_chromaticities(ADOBE)},
            UNIT_PIXELS**2.2,
            ADOBE,
        ),
        ({b"cHRM": encode_chromaticities(P3)}, decode_srgb(UNIT_PIXELS), P3),
        (
            {b"cICP": bytes([12, 13, 0, 1]), b"gAMA": encode_fixed_point(1)},
            decode_srgb(UNIT_PIXELS),
            P3,
        ),
    ],
)
def test_png_color_chunks_are_applied(tmp_path, chunks, linear, primaries):
    (path := tmp_path / "a.png").write_bytes(
        encode_png(40, 1, 8, 2, b"\0" + PIXELS.tobytes(), chunks)
    )
    assert_converted(path, linear, primaries)


@pytest.mark.parametrize(
    "chunks",
    [
        {b"gAMA": encode_fixed_point(0.45455), b"cHRM": encode_chromaticities(SRGB)},
        {b"sRGB": b"\0", b"gAMA": encode_fixed_point(1)},
        {b"gAMA": encode_fixed_point(0)},
        {b"cICP": bytes([1, 13, 0, 1])},
    ],
)
def test_srgb_metadata_leaves_pixels_unchanged(tmp_path, chunks):
    (path := tmp_path / "a.png").write_bytes(
        encode_png(40, 1, 8, 2, b"\0" + PIXELS.tobytes(), chunks)
    )
    assert_array_equal(read_image(path), PIXELS)


def test_linear_16_bit_gray_is_converted(tmp_path):
    levels = np.linspace(0, 65535, 40).astype(">u2")
    content = encode_png(40, 1, 16, 0, b"\0" + levels.tobytes(), {b"gAMA": encode_fixed_point(1)})
    (path := tmp_path / "a.png").write_bytes(content)
    assert_allclose(read_image(path)[0] / 65535, encode_srgb(levels / 65535), atol=1e-3)


@pytest.mark.parametrize(
    ("color_space", "interop_index", "is_adobe"),
    [(65535, "R03", True), (2, "R98", True), (1, "R98", False)],
)
def test_exif_adobe_rgb_is_converted(tmp_path, color_space, interop_index, is_adobe):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: color_space, 0xA005: {1: interop_index}}
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    assert_converted(
        path,
        *((UNIT_PIXELS**2.2, ADOBE) if is_adobe else (decode_srgb(UNIT_PIXELS), SRGB)),
        tolerance=4,
    )


def test_tiff_chromaticities_are_applied(tmp_path):
    def encode_rationals(numbers):
        return [part for number in numbers for part in (round(1e4 * number), 10**4)]

    tags = [
        (318, 5, 2, encode_rationals([0.3127, 0.329])),
        (319, 5, 6, encode_rationals(np.ravel(P3))),
    ]
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS, extratags=tags)
    assert_converted(path, decode_srgb(UNIT_PIXELS), P3)


def test_avif_code_points_are_applied_and_hdr_is_rejected(tmp_path):
    content = imagecodecs.avif_encode(PIXELS, 100)
    offset = content.index(b"colrnclx") + 8
    path = tmp_path / "a.avif"
    path.write_bytes(content[:offset] + struct.pack(">HH", 12, 13) + content[offset + 4 :])
    assert_converted(path, decode_srgb(UNIT_PIXELS), P3, tolerance=3)
    path.write_bytes(content[:offset] + struct.pack(">HH", 9, 16) + content[offset + 4 :])
    with pytest.raises(ValueError, match=r"a\.avif .*primaries 9, transfer 16"):
        read_image(path)


LINEAR_PROFILE = imagecodecs.cms_profile(
    "rgb", whitepoint=[0.3127, 0.329, 1], primaries=np.c_[SRGB, [1] * 3].ravel().tolist(), gamma=1.0
)


def test_profile_is_applied_to_float_samples(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, UNIT_PIXELS.astype(np.float32), photometric="rgb", iccprofile=LINEAR_PROFILE
    )
    assert_allclose(read_image(path), encode_srgb(UNIT_PIXELS), atol=1e-3)


def test_bmp_profile_is_applied(tmp_path):
    header = bytearray(struct.pack("<IiiHH", 124, 40, 1, 1, 24).ljust(124, b"\0"))
    header[56:60], header[112:120] = b"DEBM", struct.pack("<II", 244, len(LINEAR_PROFILE))
    file_header = b"BM" + struct.pack("<III", 0, 0, 138)
    (path := tmp_path / "a.bmp").write_bytes(
        file_header + header + PIXELS[..., ::-1].tobytes() + LINEAR_PROFILE
    )
    assert_converted(path, UNIT_PIXELS, SRGB)


def test_damaged_profile_error_names_the_file(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png", icc_profile=LINEAR_PROFILE[:200])
    with pytest.raises(ValueError, match=r"a\.png .*profile"):
        read_image(path)


def test_jpeg_2000_profile_is_applied(tmp_path):
    pixels = np.full((8, 8, 3), 55, np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "linear.jp2")
    content = path.read_bytes()
    header_offset, color_offset = (content.index(name) - 4 for name in (b"jp2h", b"colr"))
    box = b"colr\2\0\0" + build_profile_from_chromaticities("rgb", None, 1.0)
    header_size = int.from_bytes(content[header_offset : header_offset + 4]) + len(box) + 4 - 15
    parts = [
        content[:header_offset],
        header_size.to_bytes(4),
        content[header_offset + 4 : color_offset],
    ]
    path.write_bytes(
        b"".join([*parts, (len(box) + 4).to_bytes(4), box, content[color_offset + 15 :]])
    )
    # A linear intensity of 55 / 255 is encoded as 128 in sRGB.
    assert np.abs(read_image(path) - 128.0).max() <= 1
