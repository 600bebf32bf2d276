"""Resizes images with the same result for every file format.

Blocks of 2, 4 or 8 pixels per side are averaged first, as a JPEG decoder does when it downsamples.
A triangle (bilinear) filter then applies the remaining scale factor.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.samples import MAX_PIXELS


def choose_block_size(scale: float) -> int:
    """Return the largest block size of 8, 4 and 2 that is at most ``1 / scale``, or else 1."""
    return next((block_size for block_size in (8, 4, 2) if block_size * scale <= 1), 1)


def resample_pixels(pixels: NDArray[Any], scale: float, reduction: int = 1) -> NDArray[Any]:
    """Resize grey or RGB ``pixels`` to ``scale`` times their original size.

    ``reduction`` is the factor by which the decoder has already downsampled the pixels.
    """
    import PIL.Image

    block_size = choose_block_size(scale) // reduction
    remaining_scale = scale * block_size * reduction
    if block_size == 1 and remaining_scale == 1:
        return pixels
    # Pillow supports more than 8 bits per sample only for single-channel images.
    if pixels.dtype != np.uint8 and pixels.ndim == 3:
        return np.dstack(
            [resample_pixels(pixels[..., channel], scale, reduction) for channel in range(3)]
        )
    is_high_depth = pixels.dtype != np.uint8
    image = PIL.Image.fromarray(pixels.astype(np.float32) if is_high_depth else pixels)
    image = image.reduce(block_size)
    output_size = [max(1, math.floor(length * remaining_scale + 1e-9)) for length in image.size]
    if math.prod(output_size) > MAX_PIXELS:
        raise ValueError(
            f"at scale={scale:g} the image has over {MAX_PIXELS:,} pixels. Use a smaller scale."
        )
    # ``output_size`` is rounded down, so crop the input at ``right`` and ``bottom`` to keep the
    # ratio of output size to input size equal to ``remaining_scale``.
    right, bottom = (
        min(new_length / remaining_scale, old_length)
        for new_length, old_length in zip(output_size, image.size, strict=True)
    )
    box = (0, 0, right, bottom)
    resized = np.asarray(
        image.resize((output_size[0], output_size[1]), PIL.Image.Resampling.BILINEAR, box)
    )
    if not is_high_depth:
        return resized
    return resized.clip(0, 1) if pixels.dtype.kind == "f" else np.rint(resized).astype(pixels.dtype)


def resample_mask(mask: NDArray[np.bool_], scale: float) -> NDArray[np.bool_]:
    """Resize ``mask`` by ``scale``. An output pixel is True only if all of its inputs are True."""
    return resample_pixels(mask.astype(np.float32), scale) > 0.9999
