"""Aligns an image that was cropped from a JPEG with the JPEG's block grid.

JPEG encodes chroma in blocks of 16 x 16 pixels. At coarse pyramid levels, pixels aligned with the
blocks have different statistics from pixels that straddle them, so without alignment the features
would depend on the crop offset.
"""

import math

import numpy as np

from qsvd._native import kernels
from qsvd.images.picture import Picture

_BLOCK_SIZE, _MIN_BLOCKS = 16, 6


def align_to_jpeg_grid(picture: Picture, significance: float) -> Picture:
    """Crop the rows and columns before the first complete JPEG block, if a grid is detected."""
    if picture.pixels.ndim < 3 or min(picture.shape) <= _MIN_BLOCKS * _BLOCK_SIZE:
        return picture
    profiles = kernels.block_gradients(np.ascontiguousarray(picture.pixels), picture.white)
    top, left = (_find_grid_offset(gradients, significance) for gradients in profiles)
    if top == left == 0:
        return picture
    mask = None if picture.mask is None else picture.mask[top:, left:]
    return Picture(picture.pixels[top:, left:], mask, picture.name)


def _find_grid_offset(gradients: list[float], significance: float) -> int:
    """Return the first line, in 0..15, at which a JPEG block starts; 0 if no grid is detected.

    ``gradients[k]`` is the mean log gradient of red minus blue between the lines k and k + 1,
    modulo 16. A block starts at the largest, if that exceeds the median of the others by
    ``significance`` standard deviations.
    """
    # Chroma upsampling spreads a block boundary over 3 columns, so omit the 3 largest gradients.
    baseline, peak = sorted(gradients)[:-3], max(gradients)
    mean = sum(baseline) / len(baseline)
    deviation = math.sqrt(sum((value - mean) ** 2 for value in baseline) / len(baseline))
    is_significant = peak - baseline[len(baseline) // 2] > significance * deviation + 0.01
    return (gradients.index(peak) + 1) % _BLOCK_SIZE if is_significant else 0
