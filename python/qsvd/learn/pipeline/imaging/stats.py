"""Statistics that a change of lighting or of the camera affects, from a sample of the pixels."""

import numpy as np
from numpy.typing import NDArray

from qsvd._native import kernels
from qsvd.images.picture import Picture

DISTANCES = (1, 2, 4, 8)  # Of the second differences, in pixels.
# The entries of the result of `measure_imaging`. All but the last are in units of the white level.
RED, GREEN, BLUE, DEVIATION = range(4)  # The channels' means, and green's standard deviation.
DIFFERENCES = slice(4, 8)  # Green's mean absolute second difference at each of the DISTANCES.
COLOR_NOISE = 8  # The same for red minus green and blue minus green, at a distance of 1.
CLIPPED = 9  # The fraction of the pixels with a channel above CLIPPING_LEVEL.
IMAGING_COUNT, CLIPPING_LEVEL = 10, 0.98

_MAX_POINTS = 1500


def measure_imaging(region: Picture) -> NDArray[np.float64]:
    """Return the statistics of an image that has been cropped to its mask."""
    mask = None if region.mask is None else np.ascontiguousarray(region.mask)
    pixels = np.ascontiguousarray(region.pixels)
    return np.array(
        kernels.imaging_statistics(
            pixels, region.white, mask, DISTANCES, CLIPPING_LEVEL, _MAX_POINTS
        )
    )
