"""Loads an image source as a `Picture`, with validated pixels and a mask."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.channels import split_channels
from qsvd.images.errors import ImageError
from qsvd.images.mask_reading import read_mask
from qsvd.images.picture import Picture, zero_outside_mask
from qsvd.images.reading import is_readable_source, read_image, read_reduced_image
from qsvd.images.resampling import choose_block_size
from qsvd.images.sources import (
    ImageLike,
    Masked,
    ScaledImage,
    TransformedImage,
    get_image_name,
    get_image_path,
)
from qsvd.linalg.rgb import get_white_level, is_uint8_or_uint16


def load_picture(image_source: ImageLike, index: int = 0) -> Picture:
    """Decode and validate an image. ``index`` identifies it in errors if it has no path.

    The result's mask excludes pixels that are at least half transparent, masked in a NumPy masked
    array, or outside the mask of a `Masked`.
    """
    if isinstance(image_source, Picture):
        return image_source
    if isinstance(image_source, TransformedImage):
        return image_source.transform(load_picture(image_source.image, index))
    name = get_image_name(image_source, index)
    if isinstance(image_source, ScaledImage):
        return _load_scaled_image(image_source, index, name)
    if isinstance(image_source, Masked):
        return _load_masked_image(image_source, name)
    return _make_picture(*_read_pixels_and_mask(image_source, name), name)


def _load_scaled_image(scaled: ScaledImage, index: int, name: str) -> Picture:
    if not is_readable_source(scaled.image):
        return load_picture(scaled.image, index).resample(scaled.scale)
    pixels, reduction, full_shape = read_reduced_image(
        scaled.image, choose_block_size(scaled.scale)
    )
    image = _make_picture(*_read_pixels_and_mask(pixels, name), name)
    return replace(image, resampled_from=full_shape).resample(scaled.scale, reduction)


def _load_masked_image(masked: Masked, name: str) -> Picture:
    pixels, embedded_mask = _read_pixels_and_mask(masked.image, name)
    mask = read_mask(masked.mask, pixels.shape[:2], name, get_image_path(masked))
    if not mask.any():
        raise ImageError(
            f"The mask of {name} excludes every pixel. A mask selects the region to measure; pass "
            "a mask that marks defects as defect_mask."
        )
    image = _make_picture(pixels, mask if embedded_mask is None else embedded_mask & mask, name)
    return replace(image, has_explicit_mask=True)


def _make_picture(pixels: NDArray[Any], mask: NDArray[np.bool_] | None, name: str) -> Picture:
    if pixels.dtype == bool:
        pixels = np.where(pixels, np.uint8(255), np.uint8(0))
    if mask is not None and not mask.any():
        raise ImageError(
            f"{name} is entirely transparent or masked. Check its mask, or remove the image."
        )
    if mask is not None and mask.all():
        mask = None
    validated = _validate_pixels(zero_outside_mask(pixels, mask), name)
    unmasked = None if mask is None else pixels.astype(validated.dtype, copy=False)
    return Picture(validated, mask, name, unmasked)


def _read_pixels_and_mask(source: Any, name: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return the grey or RGB pixels, and the mask from the alpha channel or the masked array."""
    array = read_image(source) if is_readable_source(source) else source
    pixels, alpha, mask = split_channels(array, name)
    if alpha is not None:
        is_opaque = alpha > get_white_level(alpha) / 2
        mask = is_opaque if mask is None else is_opaque & mask
    return pixels, mask


def _validate_pixels(pixels: NDArray[Any], name: str) -> NDArray[Any]:
    if is_uint8_or_uint16(pixels.dtype):
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype.kind != "f":
        raise ImageError(
            f"{name} has {pixels.dtype} pixels, whose white level is unknown. "
            "Convert it to uint8, uint16, or floats in 0..1."
        )
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 1:
        raise ImageError(
            f"{name} has float values from {low:.9g} to {high:.9g}, but they must lie in 0..1. "
            "Divide by the white level, or convert it to uint8 or uint16."
        )
    return pixels.astype(np.float32 if pixels.itemsize <= 4 else np.float64, copy=False)
