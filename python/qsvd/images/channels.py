"""Splits an image array into its colour channels and its alpha channel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError


def split_channels(
    image: Any, name: str
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[np.bool_] | None]:
    """Return ``(pixels, alpha, is_unmasked)``, where ``pixels`` is grey or RGB.

    ``alpha`` is None without an alpha channel. ``is_unmasked`` is None unless ``image`` is a NumPy
    masked array. ``name`` identifies the image in error messages.
    """
    array = np.asarray(image)
    if array.ndim == 0:
        raise ImageError(f"{name} is {image!r:.40}. Pass a path or an array, or omit the image.")
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
        raise ImageError(
            f"{name} has shape {array.shape}. Expected (height, width), or (height, width, "
            "channels) with up to 4 channels."
        )
    channels = np.atleast_3d(array)
    channel_count = channels.shape[2]
    is_unmasked = None
    if isinstance(image, np.ma.MaskedArray):
        is_unmasked = np.atleast_3d(np.ma.getmaskarray(image)).sum(axis=2) == 0
    alpha = channels[..., -1] if channel_count in (2, 4) else None
    return (channels[..., 0] if channel_count < 3 else channels[..., :3]), alpha, is_unmasked


def is_gray(pixels: NDArray[Any]) -> bool:
    """Return whether all the channels of a grey or RGB image are equal."""
    if pixels.ndim == 2:
        return True
    # Test one row first, which is enough for most colour images.
    return all(
        np.array_equal(rows[..., 0], rows[..., channel])
        for rows in (pixels[len(pixels) // 2], pixels)
        for channel in (1, 2)
    )
