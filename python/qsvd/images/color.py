"""Scales pixels to 0..1, and computes luma and opponent colours as the C++ kernels do."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qsvd._native import kernels
from qsvd.linalg.rgb import get_white_level

CHANNEL_NAMES, CHANNEL_AXES = kernels.channel_names, kernels.channel_axes
_LUMA_AXIS, *_OPPONENT_AXES = CHANNEL_AXES


def scale_to_unit_range(pixels: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return ``pixels`` divided by the white level of their dtype, as a new array in 0..1."""
    scaled: NDArray[Any] = np.divide(pixels, get_white_level(pixels), dtype=dtype)
    return scaled


def compute_luma(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return the greyscale image of float pixels of shape (h, w) or (h, w, 3).

    A pixel with R = G = B keeps exactly that value.
    """
    if pixels.ndim == 2:
        return pixels
    red, green, blue = np.moveaxis(pixels, -1, 0)
    gray: NDArray[Any] = green + _LUMA_AXIS[0] * (red - green) + _LUMA_AXIS[2] * (blue - green)
    return gray


def compute_opponent_colors(pixels: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the two opponent-colour planes of pixels in 0..1, each rescaled to 0..1."""
    if pixels.ndim == 2:
        return [np.full_like(pixels, 0.5)] * 2
    planes = []
    for axis in _OPPONENT_AXES:
        weight_sum = sum(map(abs, axis))
        first_term, *other_terms = (
            pixels[..., channel] * (weight / weight_sum)
            for channel, weight in enumerate(axis)
            if weight
        )
        planes.append(sum(other_terms, first_term) + 0.5)
    return planes
