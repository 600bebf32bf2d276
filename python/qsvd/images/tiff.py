"""Decodes TIFF files: reads the raw samples with tifffile, and interprets them by the tags."""

import math
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from qsvd.images.errors import ImageError
from qsvd.images.profiles import build_profile_from_chromaticities, build_profile_from_exif
from qsvd.images.samples import (
    CAMERA_RAW_MESSAGE,
    CHANNEL_COUNTS,
    ColorSpace,
    DecodedImage,
    apply_exif_orientation,
    check_pixel_count,
    scale_to_full_range,
)
from qsvd.linalg.rgb import get_white_level

_COLOR_SPACES: dict[int, ColorSpace] = {
    PHOTOMETRIC.MINISWHITE: "gray",
    PHOTOMETRIC.MINISBLACK: "gray",
    PHOTOMETRIC.PALETTE: "gray",  # Becomes "rgb" after the palette lookup.
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.YCBCR: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
    PHOTOMETRIC.CIELAB: "lab",
}
_SINGLE_PLANE_REMEDY = "Save one plane, or an RGB composite, as a separate file."


def check_header(file: IO[bytes]) -> None:
    """Validate the TIFF tags, and check that the file contains all of the pixel data."""
    with tifffile.TiffFile(file) as tiff:
        page = _find_main_page(tiff, file)
        if not _is_composite(tiff):
            _reject_stack(tiff, page)
        for frame in tiff.series[0] if _is_composite(tiff) else [page]:
            _check_complete(frame)


def count_frames(file: IO[bytes]) -> int:
    """Return the number of pages, excluding masks, thumbnails and pyramid levels."""
    with tifffile.TiffFile(file) as tiff:
        main_page = _find_main_page(tiff, file)
        if _is_composite(tiff):
            return 1
        _reject_stack(tiff, main_page)
        pages = (page.aspage() for page in tiff.pages)
        return sum(
            not (page.is_reduced or page.is_mask)
            and page.imagewidth > math.ceil(main_page.imagewidth / 2)
            for page in pages
        )


def read_bit_depth(file: IO[bytes]) -> int:
    """Return the bits per sample. A palette image counts as 8, despite its 16-bit entries."""
    with tifffile.TiffFile(file) as tiff:
        page = _find_main_page(tiff, file)
        return 8 if page.photometric == PHOTOMETRIC.PALETTE else int(np.max(page.bitspersample))


def has_alpha(file: IO[bytes]) -> bool:
    """Return whether the image has more channels than its colour space requires."""
    with tifffile.TiffFile(file) as tiff:
        page = _find_main_page(tiff, file)
        return bool(page.samplesperpixel > CHANNEL_COUNTS[_COLOR_SPACES[page.photometric]])


def read_orientation(file: IO[bytes]) -> object:
    """Return the value of the Orientation tag, or None if the tag is absent."""
    with tifffile.TiffFile(file) as tiff:
        return _find_main_page(tiff, file).tags.valueof("Orientation")


def decode_file(file: IO[bytes], reduction: int = 1) -> DecodedImage:
    """Decode the first full-size page, or an ImageJ RGB composite. ``reduction`` is ignored."""
    with tifffile.TiffFile(file) as tiff:
        page = _find_main_page(tiff, file)
        color_space = _COLOR_SPACES[page.photometric]
        if _is_composite(tiff):
            values = np.dstack([_read_page(frame, file) for frame in tiff.series[0]])
            color_space = "rgb"
        else:
            _reject_stack(tiff, page)
            values = _select_color_and_alpha(
                _read_page(page, file), page, CHANNEL_COUNTS[color_space]
            )
        if page.photometric == PHOTOMETRIC.PALETTE:
            values, color_space = _apply_palette(values, page), "rgb"
        elif page.photometric == PHOTOMETRIC.MINISWHITE:
            values[..., 0] = get_white_level(values) - values[..., 0]
        values = apply_exif_orientation(values, page.tags.valueof("Orientation"))
        return DecodedImage(values, color_space, _select_profile(page, color_space))


def _find_main_page(tiff: Any, file: IO[bytes]) -> Any:
    if not tiff.pages:
        raise EOFError("the file is truncated")
    first_page = tiff.pages.first
    candidates = [first_page, *(first_page.pages or ())]
    file.seek(8)
    has_sensor_data = any(
        page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in candidates
    )
    if has_sensor_data or first_page.is_dng or file.read(3) == b"CR\x02":
        raise ImageError(CAMERA_RAW_MESSAGE)
    # ImageJ stores the headers (IFDs) of later pages at the end of the file, so a truncated file
    # has fewer pages than its metadata declares.
    if tiff.is_imagej and len(tiff.pages) < tiff.imagej_metadata.get("images", 1):
        raise EOFError("some pages are missing")
    if first_page.is_reduced:
        candidates += [page.aspage() for page in tiff.pages[1:]]
    page = next((page for page in candidates if not (page.is_reduced or page.is_mask)), first_page)
    check_pixel_count(page.imagelength, page.imagewidth)
    if page.photometric not in _COLOR_SPACES or page.tags.valueof("InkSet", 1) != 1:
        photometric = getattr(page.photometric, "name", page.photometric)
        raise ImageError(
            f"has the unsupported photometric interpretation {photometric}. Save the image as RGB."
        )
    if page.dtype is None or page.dtype.kind == "c":
        raise ImageError(
            "is corrupt, or has samples that are not real numbers. Replace it with an intact copy, "
            "or save the image with 8 or 16 bits per sample."
        )
    return page


def _is_composite(tiff: Any) -> bool:
    """Return whether the file is an ImageJ composite of three pages: red, green and blue."""
    if not tiff.is_imagej or tiff.series[0].axes != "CYX" or tiff.series[0].shape[0] != 3:
        return False
    lookup_tables = tiff.imagej_metadata.get("LUTs")
    has_rgb_tables = lookup_tables is None or np.array_equal(
        np.array(lookup_tables)[..., -1], 255 * np.eye(3)
    )
    return bool(has_rgb_tables and tiff.imagej_metadata.get("mode") == "composite")


def _reject_stack(tiff: Any, page: Any) -> None:
    """Raise ImageError for a multidimensional stack, such as microscopy channels or z-slices."""
    series = tiff.series[0]
    sizes = zip(series.axes, series.shape, strict=True) if tiff.flags - {"uniform"} else ()
    # An ordinary image has only the axes Y (height), X (width), S (sample), I (sequence) and Q
    # (other).
    stack_axes = {
        TIFF.AXES_NAMES[axis]: size for axis, size in sizes if size > 1 and axis not in "YXSIQ"
    }
    if not stack_axes and page.imagedepth > 1:
        stack_axes = {"depth": page.imagedepth}
    if stack_axes:
        description = ", ".join(f"{name} {size}" for name, size in stack_axes.items())
        raise ImageError(f"is a stack ({description}), not a single image. {_SINGLE_PLANE_REMEDY}")


def _check_complete(frame: Any) -> None:
    """Raise EOFError for missing pixel data, which the decoders would fill with zeros or grey."""
    page, byte_counts = frame.keyframe, np.array(frame.databytecounts, np.int64)
    available_bytes = frame.parent.filehandle.size - np.array(frame.dataoffsets, np.int64)
    if (byte_counts <= available_bytes).all():
        return
    # Some encoders overstate the byte count of the last uncompressed strip, so compare the
    # available bytes with the size that the image requires.
    pixel_bits = np.broadcast_to(page.bitspersample, page.samplesperpixel).sum()
    required_bytes = page.imagelength * math.ceil(page.imagewidth * pixel_bits / 8)
    has_plain_strips = page.compression == COMPRESSION.NONE and not page.is_tiled
    if not has_plain_strips or available_bytes.clip(0, byte_counts).sum() < required_bytes:
        raise EOFError("the file is truncated")


def _read_page(frame: Any, file: IO[bytes]) -> NDArray[Any]:
    """Return a page as (h, w, samples), scaled to the dtype's range unless it has a palette."""
    page = frame.keyframe
    if page.samplesperpixel > 8:
        raise ImageError(f"has {page.samplesperpixel} bands. {_SINGLE_PLANE_REMEDY}")
    _check_complete(frame)
    is_jpeg_compressed = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg_compressed:
        return _read_ycbcr(page, file)
    plane_count, _, height, width, _ = page.shaped
    values = frame.asarray(maxworkers=1).reshape(plane_count, height, width, -1)
    values = np.moveaxis(values[..., 0], 0, -1) if plane_count > 1 else values[0]
    if values.dtype.kind == "f":
        return np.asarray(values, np.promote_types(values.dtype, np.float32))
    values = values.astype(np.uint8) if values.dtype == bool else values
    # Skip rescaling for palette indices, and for channels of unequal bit depths (``bitspersample``
    # is a tuple), which tifffile has already rescaled.
    if page.photometric == PHOTOMETRIC.PALETTE or isinstance(page.bitspersample, tuple):
        return np.asarray(values)
    return scale_to_full_range(values, 2**page.bitspersample - 1)


def _read_ycbcr(page: Any, file: IO[bytes]) -> NDArray[Any]:
    """Decode a YCbCr page to RGB with libtiff, and undo the flips that libtiff applies."""
    file.seek(0)
    rgb = np.asarray(imagecodecs.tiff_decode(file.read(), index=page.index, asrgb=True))[..., :3]
    return apply_exif_orientation(rgb, (page.tags.valueof("Orientation", 1) - 1) % 4 + 1)


def _select_color_and_alpha(values: NDArray[Any], page: Any, color_count: int) -> NDArray[Any]:
    """Return the colour channels and the first alpha channel, with premultiplication undone."""
    extra_samples = list(page.extrasamples)
    if not extra_samples and values.shape[2] == color_count + 1:
        extra_samples = [EXTRASAMPLE.UNASSALPHA]
    alpha_indices = [
        index
        for index, sample_type in enumerate(extra_samples)
        if sample_type != EXTRASAMPLE.UNSPECIFIED
    ][:1]
    if values.shape[2] < color_count or (
        color_count == 1 and values.shape[2] > 1 + len(alpha_indices)
    ):
        raise ImageError(
            f"has {values.shape[2]} bands, but no tag that identifies their colours. "
            f"{_SINGLE_PLANE_REMEDY}"
        )
    if values.shape[2] > color_count + len(alpha_indices):
        alpha_channels = [color_count + index for index in alpha_indices]
        values = values[..., [*range(color_count), *alpha_channels]]
    if alpha_indices and extra_samples[alpha_indices[0]] == EXTRASAMPLE.ASSOCALPHA:
        opacity = values[..., -1:] / get_white_level(values)
        colors = values[..., :-1] / np.where(opacity > 0, opacity, 1)
        is_float = values.dtype.kind == "f"
        values[..., :-1] = colors if is_float else np.rint(colors).clip(max=get_white_level(values))
    return values


def _apply_palette(values: NDArray[Any], page: Any) -> NDArray[Any]:
    """Replace palette indices by RGB colours, as uint8 if the palette has only 8-bit precision.

    Encoders store an 8-bit entry in the low byte, the high byte, or both bytes of a 16-bit field.
    """
    palette = page.colormap.T
    high_bytes, low_bytes = np.divmod(palette, 256)
    if not high_bytes.any() or not low_bytes.any() or (high_bytes == low_bytes).all():
        palette = (high_bytes if high_bytes.any() else low_bytes).astype(np.uint8)
    alpha = values[..., 1:] * (get_white_level(palette) / (2**page.bitspersample - 1))
    return np.dstack([palette[values[..., 0]], np.rint(alpha).astype(palette.dtype)])


def _select_profile(page: Any, color_space: ColorSpace) -> bytes | None:
    if embedded_profile := page.tags.valueof("InterColorProfile"):
        return bytes(embedded_profile)
    exif = page.tags.valueof("ExifTag") or {}
    interop_index = (exif.get("InteroperabilityTag") or {}).get("InteroperabilityIndex")
    rationals = [
        *page.tags.valueof("WhitePoint", ()),
        *page.tags.valueof("PrimaryChromaticities", ()),
    ]
    chromaticities = [n / (d or 1) for n, d in zip(rationals[::2], rationals[1::2], strict=True)]
    gamma = exif.get("Gamma", (0, 1))
    if exif_profile := build_profile_from_exif(color_space, exif.get("ColorSpace"), interop_index):
        return exif_profile
    return build_profile_from_chromaticities(
        color_space,
        chromaticities if len(chromaticities) == 8 else None,
        gamma[0] / (gamma[1] or 1),
    )
