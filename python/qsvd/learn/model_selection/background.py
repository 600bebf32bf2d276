"""Background-only features, for a control experiment that detects label leakage.

Each image is divided into a grid. Only the cells that are far from the specimen in nearly every
image are used, so that all the images are compared at the same locations.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.images.picture import Picture

_ma: Any = np.ma  # The functions of numpy.ma have no type annotations.
_GRID_SIZE = 16
_SAMPLED_SIDE = 400  # A larger image is subsampled to about this side, in pixels.
_NOISE_FLOORS = np.array([1, 1, 1, 0.05])


class BackgroundCells(NamedTuple):
    """Each cell's mean colour and log gradient, and its distance in cells from the specimen."""

    values: NDArray[np.float32]
    distances: NDArray[np.float32]


def measure_background(image: Picture) -> BackgroundCells:
    """Measure each cell of the grid. In an image without a mask, no cell is background."""
    if image.mask is None or min(image.shape) <= _GRID_SIZE:
        zeros = np.zeros((_GRID_SIZE**2, 4), np.float32)
        return BackgroundCells(zeros, zeros[:, 0])
    pixels = np.atleast_3d(image.without_mask().pixels)
    step = max(1, min(image.shape) // _SAMPLED_SIDE) | 1
    left = pixels[::step, :-1:step] * np.float32(255 / image.white)
    right = pixels[::step, 1::step] * np.float32(255 / image.white)
    colors = np.broadcast_to(_average_cells(left), (_GRID_SIZE, _GRID_SIZE, 3))
    gradients = np.log(0.2 + _average_cells(np.abs(left - right)).mean(axis=2))
    distances = ndimage.distance_transform_edt(~_reduce_cells(np.logical_or, image.mask))
    values = np.dstack([colors, gradients]).reshape(-1, 4)
    return BackgroundCells(values.astype(np.float32), distances.ravel().astype(np.float32))


def build_background_features(
    cells: Sequence[BackgroundCells],
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a feature matrix with a row for each image, and the noise floors of its columns."""
    values, distances = map(np.array, zip(*cells, strict=True))
    has_mask = distances.any(axis=1)
    clearances = np.quantile(distances[has_mask] if has_mask.any() else distances, 0.1, axis=0)
    is_common = clearances > clearances.max() / 2
    # is_common marks the cells that are far from the specimen in about 90% of the images. If there
    # are none, fall back to is_far: the cells that are far from it in each individual image.
    is_far = distances > distances.max(axis=1, keepdims=True) / 2
    is_usable = is_common & (distances > 0) if is_common.any() else is_far
    masked = np.ma.MaskedArray(values, np.repeat(~is_usable[..., None], 4, axis=2))
    features = _ma.concatenate([_ma.median(masked, axis=1)[:, None], masked[:, is_common]], axis=1)
    matrix = features.reshape(len(features), -1)
    medians = _ma.median(matrix, axis=0).filled(0)
    imputed = np.where(np.ma.getmaskarray(matrix), medians, matrix.data)
    return imputed, np.resize(_NOISE_FLOORS, matrix.shape[1])


def _reduce_cells(operation: np.ufunc, array: NDArray[Any]) -> NDArray[Any]:
    for axis in (0, 1):
        starts = np.arange(_GRID_SIZE) * array.shape[axis] // _GRID_SIZE
        array = operation.reduceat(array, starts, axis)
    return array


def _average_cells(array: NDArray[Any]) -> NDArray[Any]:
    counts = _reduce_cells(np.add, np.ones_like(array[..., :1]))
    return np.asarray(_reduce_cells(np.add, array) / counts)
