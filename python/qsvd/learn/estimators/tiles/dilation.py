"""The maximum over 3 x 3 cells, for which `ndimage.maximum_filter` is many times slower."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def dilate_planes(planes: NDArray[Any]) -> NDArray[Any]:
    """Return the maximum over 3 x 3 entries along axes 1 and 2 of ``planes``."""
    for axis, step in ((1, planes.shape[2]), (2, 1)):
        if planes.shape[axis] == 1:
            planes = planes.copy()
            continue
        # Shifting the flattened array is fast, and is wrong only in the first and the last line.
        flat, dilated = planes.ravel(), np.empty(planes.shape, planes.dtype)
        inner = np.maximum(flat[: -2 * step], flat[2 * step :], out=dilated.ravel()[step:-step])
        np.maximum(inner, flat[step:-step], out=inner)
        lines, dilated_lines = planes.swapaxes(0, axis), dilated.swapaxes(0, axis)
        np.maximum(lines[0], lines[1], out=dilated_lines[0])
        np.maximum(lines[-1], lines[-2], out=dilated_lines[-1])
        planes = dilated
    return planes
