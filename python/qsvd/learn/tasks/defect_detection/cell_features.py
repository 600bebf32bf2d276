"""The input of the tile networks: each cell's tile features and detector responses."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.estimators.statistics import Float32Array
from qsvd.learn.features.tiles.cells import CELL_SIZE
from qsvd.learn.features.tiles.features import TileFeatures
from qsvd.learn.features.tiles.responses import Responses, pool_orientations
from qsvd.learn.utils.sampling import get_batch_slices

_REFLECTED_LINES = np.arange(2 * CELL_SIZE + 1, CELL_SIZE + 1, -1)


class CellFeatures(NamedTuple):
    """One row of ``matrix`` for each cell, in row-major order, and a view of its contrasts."""

    matrix: Float32Array
    contrasts: Float32Array
    is_valid: NDArray[np.bool_]


def compute_cell_features(
    tile_features: TileFeatures, image: Picture, responses: Responses | None
) -> CellFeatures:
    """Return the features of a preprocessed image.

    ``responses`` is None for a model from a file of format 4 or 5, which uses the tiles alone.
    """
    if responses is None:
        tiles = tile_features.measure(image)
        return CellFeatures(tiles.rows, tiles.contrasts, tiles.used)
    maps = pool_orientations(responses.maps)
    matrix, is_valid = tile_features.measure_interior(_reflect_borders(image), 1, len(maps))
    count = matrix.shape[1] - len(maps)
    for batch in get_batch_slices(len(matrix), 512):  # The transposition then stays in the cache.
        matrix[batch, count:] = maps.reshape(len(maps), -1)[:, batch].T
    is_valid = is_valid if is_valid.any() else responses.is_valid
    return CellFeatures(matrix, matrix[:, count // 2 : count], is_valid)


def _reflect_borders(image: Picture) -> Picture:
    """Add a cell on each side, since the tiles' filters respond only away from the border."""
    return Picture(_pad(image.pixels), None if image.mask is None else _pad(image.mask), image.name)


def _pad(array: NDArray[Any]) -> NDArray[Any]:
    """Reflect all but the two outermost lines, so that a crack on the border keeps its width."""
    height, width = array.shape[:2]
    padded = np.empty(
        (height + 2 * CELL_SIZE, width + 2 * CELL_SIZE, *array.shape[2:]), array.dtype
    )
    padded[CELL_SIZE:-CELL_SIZE, CELL_SIZE:-CELL_SIZE] = array
    for lines in (padded.swapaxes(0, 1), padded):
        sources = np.minimum(_REFLECTED_LINES, len(lines) - CELL_SIZE - 1)
        for side in (lines, lines[::-1]):
            side[:CELL_SIZE] = side[sources]
    return padded
