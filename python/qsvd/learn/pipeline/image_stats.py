"""Statistics of each image's masked region, for novelty detection. They are not model inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.pipeline.imaging.stats import IMAGING_COUNT, measure_imaging

# "side" is min(height, width), and "area" is the pixel count inside the mask. "detail" is the mean
# absolute difference between nearby pixels, in 0..1. "depth_mismatch" is the fraction of pixel
# values above the white level, or 1 if the bit depth is too low (`Picture.depth_misfit`).
# "brightness" is the mean pixel value, in 0..1. "frame" is the whole image's original height and
# width, and "imaging" is from `measure_imaging`.
_NAMES = "side", "area", "detail", "depth_mismatch", "brightness"
IMAGE_STATS = np.dtype(
    [*((name, float) for name in _NAMES), ("frame", float, 2), ("imaging", float, IMAGING_COUNT)]
)
ImageStats = NDArray[np.void]

_GRID_SIZE, _PIXEL_OFFSET = 48, 3


def compute_image_stats(image: Picture) -> tuple[Any, ...]:
    """Return the `IMAGE_STATS` of a preprocessed image."""
    region = image.crop_to_mask()
    (height, width), mask = region.shape, region.mask
    row_step, column_step = (1 + side // _GRID_SIZE for side in region.shape)
    row_offset, column_offset = (min(_PIXEL_OFFSET, side - 1) for side in region.shape)
    first = np.s_[: height - row_offset : row_step, : width - column_offset : column_step]
    second = np.s_[row_offset::row_step, column_offset::column_step]
    differences = np.subtract(region.pixels[first], region.pixels[second], dtype=np.float32)
    values = region.pixels[first]
    if mask is not None:
        values = values[mask[first]] if mask[first].any() else region.pixels[mask]
        differences = differences[mask[first] & mask[second]]
    detail = float(np.abs(differences).sum()) / (max(differences.size, 1) * region.white)
    area = height * width if mask is None else int(np.count_nonzero(mask))
    scalars = min(height, width), area, detail, region.depth_misfit, values.mean() / region.white
    return *scalars, image.original_shape, measure_imaging(region)
