"""Colour images as pure quaternions, R i + G j + B k."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qsvd._native import kernels
from qsvd.linalg.arrays import Array, as_floats, as_quaternions, as_unmasked


def get_white_level(pixels: Array) -> int:
    """Return the sample value of white: the maximum of an integer dtype, or otherwise 1."""
    return int(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "ui" else 1


def is_uint8_or_uint16(dtype: np.dtype[Any]) -> bool:
    """Return whether ``dtype`` is uint8 or uint16, whose full range spans black to white."""
    return dtype.kind == "u" and dtype.itemsize <= 2


def as_rgb_view(image: ArrayLike) -> tuple[Array, int]:
    """Return ``(..., h, w, 3)`` pixels that a kernel can read, and the sample value of white.

    A grey channel is broadcast to three channels, and an alpha channel is dropped, without copying.
    """
    pixels = as_unmasked(image)
    if pixels.ndim == 2:
        pixels = pixels[..., np.newaxis]
    if pixels.ndim < 3 or not 1 <= pixels.shape[-1] <= 4:
        raise ValueError(
            f"The image has shape {pixels.shape}, but must be (h, w) or (h, w, channels) with 1 to "
            "4 channels. Move the channels to the last axis. For a batch of grey images, add a "
            "channel axis, as in images[..., None]."
        )
    if pixels.dtype.kind not in "fiub":
        raise TypeError(f"The image has dtype {pixels.dtype}. Pass integers or floats.")
    if pixels.shape[-1] == 4 and _is_quaternion_array(image, pixels):
        raise ValueError(
            "The array appears to contain quaternions, whose k component would be read as alpha. "
            "Pass the RGB image, or to_rgb(a). For an RGBA image whose red channel is zero, pass "
            "image[..., :3]."
        )
    pixels = pixels[..., : 3 if pixels.shape[-1] >= 3 else 1]
    if is_uint8_or_uint16(pixels.dtype):
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=not pixels.flags.aligned)
    else:
        pixels = as_floats(pixels)
    if pixels.shape[-1] == 1:
        pixels = np.broadcast_to(pixels, (*pixels.shape[:-1], 3))
    return pixels, get_white_level(pixels)


def _is_quaternion_array(image: ArrayLike, pixels: Array) -> bool:
    if type(image).__module__.startswith("quaternionic"):
        return True
    has_zero_real_part = pixels.dtype.kind == "f" and not pixels[..., 0].any()
    return bool(has_zero_real_part and pixels[..., 3].any() and (pixels[..., 3] != 1).any())


def from_rgb(image: ArrayLike) -> Array:
    """Return the quaternion matrix ``R i + G j + B k`` of an image or a batch of them.

    Parameters
    ----------
    image : array of shape (h, w) or (..., h, w, channels)
        uint8 and uint16 are scaled to 0..1, and other types are left unscaled. Grey means
        R = G = B. An alpha channel is ignored.

    Returns
    -------
    array of shape (..., h, w, 4)

    Examples
    --------
    >>> from_rgb(np.array([[[255, 51, 0]]], dtype=np.uint8))
    array([[[0. , 1. , 0.2, 0. ]]])
    """
    pixels, white = as_rgb_view(image)
    if white == 1:
        return kernels.select_components(pixels, True, -1, 4)
    result = np.zeros((*pixels.shape[:-1], 4), np.float64)
    for channel in range(3):  # A loop per channel is faster than NumPy's inner loop of length 3.
        np.divide(pixels[..., channel], white, out=result[..., channel + 1])
    return result


def to_rgb(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return the i, j and k components as an image.

    Parameters
    ----------
    a : array of shape (..., h, w, 4)
    dtype : data type, optional
        By default the components are returned unscaled. For uint8 or uint16, 0..1 is scaled to the
        type's range, rounded and clipped.

    Returns
    -------
    array of shape (..., h, w, 3)

    Examples
    --------
    >>> to_rgb([[[0, 1, 0.2, 0]]], np.uint8)
    array([[[255,  51,   0]]], dtype=uint8)
    """
    array = as_quaternions(a)[0]
    output_dtype = array.dtype if dtype is None else np.dtype(dtype)
    pixels = kernels.select_components(array, True, 1, 3)
    if is_uint8_or_uint16(output_dtype):
        if np.isnan(pixels).any():
            raise ValueError(
                f"The matrix contains NaN, which {output_dtype} cannot represent. Replace the NaN "
                "entries."
            )
        pixels.clip(0, 1, out=pixels)
        pixels *= get_white_level(np.empty(0, output_dtype))
        np.rint(pixels, out=pixels)
    elif output_dtype.kind != "f":
        raise ValueError(f"dtype is {output_dtype}. Use uint8, uint16 or a floating type.")
    return pixels.astype(output_dtype, copy=False)
