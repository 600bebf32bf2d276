"""Maps of line, edge, spot, texture and colour responses, with one value for each cell."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd._native import kernels
from qsvd.images.picture import Picture
from qsvd.learn.features.tiles.cells import CELL_SIZE

_ORIENTATION_COUNT, _ORIENTED_COUNT, _, DESCRIPTOR_COUNT = kernels.defect_response_counts
FINE_CURVES = np.s_[:2]  # The detectors of curves at full size, after `pool_orientations`.

DEFAULT_CONSTANTS: Mapping[str, float] = {
    "dark_luma": 16.0,
    "peak_floor": 0.01,
    "surround_floor": 0.03,
    "energy_floor": 0.004,
    "adaptation": 0.5,
    "deviation_count": 1.3,
    "color_gain": 4.0,
    "curve_decay": 0.93,
    "curve_penalty": 0.5,
    "curve_gain": 4.0,
    "curve_weight": 1.5,
}


class Responses(NamedTuple):
    """Arrays whose last two axes are an image's grid of cells.

    Attributes
    ----------
    maps : ndarray of shape (n_maps, grid_height, grid_width)
        High where the image looks defective. An oriented detector has one map for each orientation.
    descriptors : ndarray of shape (`DESCRIPTOR_COUNT`, grid_height, grid_width)
        The colour, and the logarithms of the energies at each scale and orientation.
    is_valid : ndarray of bool
        False on the cells that lie mostly outside the image's mask.
    """

    maps: NDArray[np.float32]
    descriptors: NDArray[np.float32]
    is_valid: NDArray[np.bool_]


def compute_responses(image: Picture, constants: Mapping[str, float]) -> Responses:
    """Return the responses of ``image``. ``constants`` has the keys of `DEFAULT_CONSTANTS`."""
    image.require_min_size(CELL_SIZE, f"one {CELL_SIZE} x {CELL_SIZE} tile")
    mask = None if image.mask is None else np.ascontiguousarray(image.mask)
    planes, coverage = kernels.defect_responses(
        np.ascontiguousarray(image.pixels), image.white, mask, dict(constants)
    )
    maps, descriptors = np.split(planes, [-DESCRIPTOR_COUNT])
    return Responses(maps, descriptors, 2 * coverage >= coverage.max())


def pool_orientations(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return one map for each detector: the maximum over its orientations, along axis 0."""
    oriented, isotropic = np.split(maps, [_ORIENTATION_COUNT * _ORIENTED_COUNT])
    by_detector = oriented.reshape(_ORIENTED_COUNT, _ORIENTATION_COUNT, *maps.shape[1:])
    return np.concatenate([by_detector.max(axis=1), isotropic])
