"""Features of overlapping tiles of several sizes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd._native import kernels
from qsvd.images.picture import Picture
from qsvd.learn.features.surface import DEFAULT_NOISE_FLOOR
from qsvd.learn.features.tiles.cells import CELL_SIZE
from qsvd.learn.utils.checks import check_integer, check_number

_MAX_LEVEL, _MAX_WINDOW_SIDE = 3, 63


class Tiles(NamedTuple):
    """The features of the tiles centred on each grid cell of an image.

    Attributes
    ----------
    rows : ndarray of shape (grid_height * grid_width, n_features)
        One feature vector per cell, in row-major order. Zero where ``used`` is False.
    used : ndarray of bool, shape (grid_height, grid_width)
        False on the cells that lie mostly outside the image or its mask.
    """

    rows: NDArray[np.float32]
    used: NDArray[np.bool_]

    @property
    def contrasts(self) -> NDArray[np.float32]:
        """The second half of the columns: each feature minus its mean over surrounding cells."""
        return self.rows[:, self.rows.shape[1] // 2 :]


class TileFeatures(BaseEstimator):
    """Colour, edges, lines and spots in tiles of 8, 24 and 56 pixels around each 8 x 8 cell.

    Each feature is also given as a contrast: its difference from the mean of the surrounding cells.
    All features are local, so they do not depend on the image size.

    Parameters
    ----------
    noise_floor : float
        The amplitude, in 8-bit grey levels, below which detail has little effect on the features.

    Examples
    --------
    >>> from qsvd.learn import Picture
    >>> image = np.random.default_rng(0).random((32, 48, 3))
    >>> tiles = TileFeatures().measure(Picture(image, None, "example"))
    >>> tiles.rows.shape, tiles.used.shape
    ((24, 240), (4, 6))
    """

    # Window i averages over a square of window_sides[i] cells at pyramid level window_levels[i].
    window_levels: Sequence[int] = (0, 0, 1, 1, 2, 2, 2, 3)
    window_sides: Sequence[int] = (1, 3, 1, 3, 1, 3, 7, 7)
    surround_side = 9  # The side, in cells, of the square against which contrasts are computed.
    constants: Mapping[str, float] = {
        "filter_floor_divisor": 10.0,
        "dark_luma": 16.0,
        "spot_slope": 0.25,
    }

    def __init__(self, noise_floor: float = DEFAULT_NOISE_FLOOR) -> None:
        self.noise_floor = noise_floor

    def check_settings(self) -> None:
        """Raise `ValueError` if a parameter or a constant is invalid."""
        check_number("noise_floor", self.noise_floor, 0.001, 255)
        check_integer("len(window_levels)", len(self.window_levels), 1, 64)
        check_integer("surround_side", self.surround_side, 1, _MAX_WINDOW_SIDE)
        for level, side in self._get_windows():
            check_integer("An entry of window_levels", level, 0, _MAX_LEVEL)
            check_integer("An entry of window_sides", side, 1, _MAX_WINDOW_SIDE)

    def measure(self, picture: Picture) -> Tiles:
        """Return the tile features of ``picture``, ignoring the pixels outside its mask."""
        return self.measure_interior(picture, 0, 0)

    def measure_interior(self, picture: Picture, border: int, spare_count: int) -> Tiles:
        """As `measure`, but omit ``border`` cells on each side.

        The matrix ends with ``spare_count`` uninitialised columns, which the caller fills.
        """
        picture.require_min_size(CELL_SIZE, f"one {CELL_SIZE} x {CELL_SIZE} tile")
        feature_matrix, is_valid = kernels.tile_features(
            _pad_to_cell_multiple(picture.pixels),
            picture.white,
            None if picture.mask is None else _pad_to_cell_multiple(picture.mask),
            self._get_windows(),
            self.surround_side,
            {**self.constants, "noise_floor": self.noise_floor},
            border,
            spare_count,
        )
        return Tiles(feature_matrix, is_valid)

    def feature_names(self) -> list[str]:
        """Return names such as ``tile24_x2_dark_line``: a 24-pixel tile, downsampled by 2."""
        return [
            f"tile{side * CELL_SIZE}_x{2**level}_{name}{suffix}"
            for suffix in ("", "_contrast")
            for level, side in self._get_windows()
            for name in kernels.tile_feature_names
        ]

    def _get_windows(self) -> list[tuple[int, int]]:
        return list(zip(self.window_levels, self.window_sides, strict=True))


def _pad_to_cell_multiple(array: NDArray[Any]) -> NDArray[Any]:
    """Pad by reflection to a multiple of `CELL_SIZE`, so that downsampling drops no pixels."""
    padding = [(0, -side % CELL_SIZE if axis < 2 else 0) for axis, side in enumerate(array.shape)]
    return np.ascontiguousarray(np.pad(array, padding, "symmetric") if np.any(padding) else array)
