"""Decodes every supported format except TIFF.

Pillow parses the headers. imagecodecs decodes the pixels where possible, because it preserves the
full bit depth and is up to four times as fast as Pillow.
"""

import logging
import os
import re
import struct
from collections.abc import Callable
from typing import IO, Any

import imagecodecs
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import IFD, Base, Interop

from qsvd.images import jpeg
from qsvd.images.formats import PILLOW_FORMATS
from qsvd.images.profiles import (
    build_profile_from_chromaticities,
    build_profile_from_cicp,
    build_profile_from_exif,
)
from qsvd.images.samples import (
    TRANSPOSING_ORIENTATIONS,
    ColorSpace,
    DecodedImage,
    apply_exif_orientation,
    check_pixel_count,
    scale_to_full_range,
)

# An embedded ICC profile, or the H.273 code points (colour primaries, transfer function).
ColorMetadata = bytes | tuple[int, int] | None

_PNG_EXIF_PATTERN = re.compile(b"eXIf|type exif|adobe.xmp")
_END_MARKERS = {"JPEG": jpeg.END_MARKER, "MPO": jpeg.END_MARKER, "PNG": b"IEND"}
# imagecodecs before 2027 has no `applyicc` option, and always applies a JPEG 2000 ICC profile.
_JPEG2000_OPTIONS: dict[str, Any] = {"applyicc": True} if imagecodecs.__version__ > "2027" else {}
_COLOR_SPACES: dict[str, ColorSpace] = {"CMYK": "cmyk", "LAB": "lab"}

# Silence libpng's warnings, which many valid files trigger. Corrupt files still raise errors.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def check_header(file: IO[bytes]) -> None:
    """Validate the header. If the end-of-file marker is missing, decode to detect truncation."""
    with PIL.Image.open(file, formats=PILLOW_FORMATS) as image:
        check_pixel_count(image.height, image.width)
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1024))
        if _END_MARKERS.get(image.format or "", b"") not in file.read():
            decode_file(file)


def count_frames(file: IO[bytes]) -> int:
    """Return the frame count. A JPEG counts as 1: its extra images are previews or depth maps."""
    if file.read(2) == b"\xff\xd8":
        return 1
    with PIL.Image.open(file, formats=PILLOW_FORMATS) as image:
        return int(getattr(image, "n_frames", 1))


def read_bit_depth(file: IO[bytes]) -> int:
    """Return the bits per sample, or 16 for a format whose depth is known only after decoding."""
    header = file.read(26)
    if header.startswith(b"\x89PNG"):
        return header[24]
    return 8 if header.startswith((b"\xff\xd8", b"BM", b"GIF", b"RIFF")) else 16


def has_alpha(file: IO[bytes]) -> bool:
    """Return whether the file header declares an alpha channel or a transparent colour."""
    with PIL.Image.open(file, formats=PILLOW_FORMATS) as image:
        return image.has_transparency_data


def read_orientation(file: IO[bytes]) -> object:
    """Return the value of the Exif Orientation tag, or None if the tag is absent."""
    with PIL.Image.open(file, formats=PILLOW_FORMATS) as image:
        file.seek(0)
        exif = _read_exif(image, file.read() if image.format == "PNG" else b"")
        return exif.get(Base.Orientation)


def decode_file(file: IO[bytes], reduction: int = 1) -> DecodedImage:
    """Decode the first frame. A JPEG is downsampled by ``reduction`` (1, 2, 4 or 8)."""
    with PIL.Image.open(file, formats=PILLOW_FORMATS) as image:
        check_pixel_count(image.height, image.width)
        if image.format in ("JPEG", "MPO"):
            jpeg.reject_unwritten_tail(file)
        if reduction > 1 and image.format in ("JPEG", "MPO") and min(image.size) >= reduction:
            orientation = _parse_exif(image.getexif).get(Base.Orientation)
            is_transposed = orientation in TRANSPOSING_ORIENTATIONS
            full_shape = image.size if is_transposed else (image.height, image.width)
            image.draft(None, (image.width // reduction, image.height // reduction))
            return decode_pillow_image(image)._replace(reduction=reduction, full_shape=full_shape)
        header_size = file.tell()
        file.seek(0)
        data = file.read()
        values = _decode_without_pillow(image, data, header_size)
        return _make_decoded_image(
            image, values, _read_color_metadata(image, data), _read_exif(image, data)
        )


def decode_pillow_image(image: Any) -> DecodedImage:
    """Return the pixels and the colour profile of a Pillow image, without modifying the image."""
    image.load()
    return _make_decoded_image(image, None, None, _parse_exif(image.getexif))


def _make_decoded_image(
    image: Any, values: NDArray[Any] | None, color_metadata: ColorMetadata, exif: Any
) -> DecodedImage:
    values = np.atleast_3d(_decode_with_pillow(image) if values is None else values)
    color_space = _COLOR_SPACES.get(image.mode, "rgb" if values.shape[2] > 2 else "gray")
    profile = _select_profile(color_space, color_metadata, image.info, exif)
    return DecodedImage(
        apply_exif_orientation(values, exif.get(Base.Orientation)), color_space, profile
    )


def _decode_with_pillow(image: Any) -> NDArray[Any]:
    if image.mode not in _COLOR_SPACES and not image.mode.startswith(("I", "F")):
        mode = "L" if PIL.Image.getmodebase(image.mode) == "L" else "RGB"
        if image.has_transparency_data:
            mode += "A"
        image = image if image.mode == mode else image.convert(mode)
    values = np.asarray(image)
    return values.astype(values.dtype.newbyteorder("="))


def _decode_without_pillow(image: Any, data: bytes, header_size: int) -> NDArray[Any] | None:
    """Decode the file content ``data`` at full bit depth. Return None to fall back to Pillow.

    ``header_size`` is the number of bytes that Pillow has parsed as the header.
    """
    if image.format == "PNG":
        return np.asarray(imagecodecs.png_decode(data))
    if image.format in ("JPEG", "MPO"):
        # libjpeg pads a truncated image with grey. Without an end marker, use Pillow, which raises
        # an error if pixel data is missing.
        has_end_marker = data.rfind(jpeg.END_MARKER, header_size) > 0
        return jpeg.decode_complete_jpeg(data) if has_end_marker and image.mode != "CMYK" else None
    if image.format == "JPEG2000":  # OpenJPEG applies the palette and the ICC profile.
        # The bit depth is stored in the SIZ marker segment of the codestream.
        bit_depth = data[data.index(b"\xff\x4f\xff\x51") + 42] % 128 + 1
        values = imagecodecs.jpeg2k_decode(data, planar=False, **_JPEG2000_OPTIONS)
        if "P" in image.mode:
            return np.asarray(values)
        return scale_to_full_range(values, 2**bit_depth - 1)
    if image.format == "AVIF":
        bit_depth = {2: 10, 3: 12}.get(data[data.index(b"av1C") + 6] >> 5 & 3, 8)
        if bit_depth > 8:
            return scale_to_full_range(imagecodecs.avif_decode(data, 0), 2**bit_depth - 1)
    if image.format == "PPM" and image.mode in ("I", "RGB"):
        codec, _, data_offset, arguments = image.tile[0]
        max_value = arguments[-1] if codec != "raw" else 65535 if image.mode == "I" else 255
        if max_value > 255:
            data, shape = data[data_offset:], (image.height, image.width, len(image.getbands()))
            flat_values = (
                np.array(data.split())
                if codec == "ppm_plain"
                else np.frombuffer(data, ">u2", np.prod(shape))
            )
            return scale_to_full_range(flat_values.astype(np.uint16).reshape(shape), max_value)
    return None


def _read_color_metadata(image: Any, data: bytes) -> ColorMetadata:
    """Return the H.273 code points or the embedded ICC profile that Pillow does not parse."""
    if (
        image.format == "PNG"
        and (chunk_offset := data.find(b"\0\0\0\4cICP", 0, image.tile[0].offset)) > 0
    ):
        return data[chunk_offset + 8], data[chunk_offset + 9]
    if image.format == "AVIF" and "icc_profile" not in image.info and b"colrnclx" in data:
        return struct.unpack_from(">HH", data, data.index(b"colrnclx") + 8)
    if image.format == "BMP" and data[70:74] == b"DEBM":
        profile_offset, profile_size = struct.unpack_from("<II", data, 126)
        return data[14 + profile_offset :][:profile_size]
    return None


def _read_exif(image: Any, data: bytes) -> Any:
    """Return the Exif tags. A PNG's pixels are decoded only if its Exif data comes after them."""
    if image.format == "PNG":
        chunk_offset = data.rfind(b"IDAT")
        chunk_end = chunk_offset + int.from_bytes(data[chunk_offset - 4 : chunk_offset])
        if not _PNG_EXIF_PATTERN.search(data, chunk_end if chunk_end < len(data) else chunk_offset):
            return _parse_exif(lambda: PIL.Image.Image.getexif(image))
    return _parse_exif(image.getexif)


def _parse_exif(get_exif: Callable[[], Any]) -> Any:
    """Return ``get_exif()``, or empty Exif data if the metadata is malformed."""
    try:
        return get_exif()
    except (SyntaxError, ValueError, struct.error):
        return PIL.Image.Exif()


def _select_profile(
    color_space: ColorSpace, color_metadata: ColorMetadata, info: dict[str, Any], exif: Any
) -> bytes | None:
    """Return the ICC profile, or None for sRGB.

    If the file has several kinds of colour metadata, the PNG specification's precedence applies.
    """
    if isinstance(color_metadata, tuple):
        return build_profile_from_cicp(color_space, *color_metadata)
    if embedded_profile := color_metadata or info.get("icc_profile"):
        return bytes(embedded_profile)
    if "srgb" in info:
        return None
    if "gamma" in info or "chromaticity" in info:
        return build_profile_from_chromaticities(
            color_space, info.get("chromaticity"), 1 / (info.get("gamma") or np.inf)
        )
    camera_tags = exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}
    interop_tags = exif.get_ifd(IFD.Interop) if IFD.Interop in camera_tags else {}
    interop_index = interop_tags.get(Interop.InteropIndex)
    return build_profile_from_exif(color_space, camera_tags.get(Base.ColorSpace), interop_index)
