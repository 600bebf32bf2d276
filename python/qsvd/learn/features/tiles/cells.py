"""Conversion between an image's pixels and the grid of cells on which its tiles are centred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from qsvd._native import kernels

CELL_SIZE = kernels.surface_tile  # The side of a grid cell, in pixels of the resampled image.


def count_pixels_per_cell(
    mask: NDArray[np.bool_], grid_shape: tuple[int, ...], scale: float = 1.0
) -> NDArray[np.int32]:
    """Count the True pixels of ``mask`` in each grid cell of the image resampled by ``scale``."""
    counts: NDArray[Any] = mask
    for axis in (1, 0):
        starts = np.rint(np.arange(grid_shape[axis]) * CELL_SIZE / scale).astype(np.intp)
        counts = np.add.reduceat(counts, starts.clip(max=mask.shape[axis] - 1), axis, np.int32)
    return counts


def upsample_cells(
    values: NDArray[Any], shape: tuple[int, int], scale: float = 1.0
) -> NDArray[np.float32]:
    """Interpolate the per-cell ``values`` bilinearly to each pixel of an image of ``shape``."""
    bottom, right = (
        min(side * scale / CELL_SIZE, cell_count)
        for side, cell_count in zip(shape, values.shape, strict=True)
    )
    grid = Image.fromarray(values.astype(np.float32))
    return np.array(grid.resize(shape[::-1], Image.Resampling.BILINEAR, (0, 0, right, bottom)))
