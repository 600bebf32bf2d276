"""Splits an image into square tiles, and computes each tile's quaternion singular values."""

import operator

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array
from qsvd.linalg.rgb import as_rgb_view


def tile_spectra(image: ArrayLike, tile: int = 256, *, threads: int | None = None) -> Array:
    """Return the singular values of ``from_rgb(t)`` for each tile ``t`` of a centred grid.

    The pixels are read in place, so the image is not copied.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        uint8 and uint16 are scaled to 0..1. Grey means R = G = B, and alpha is ignored.
    tile : int
        The side of a tile, in pixels.
    threads : int, optional
        As in `qsvd.svd`.

    Returns
    -------
    array of shape (h // tile, w // tile, tile)
        float32 for float32 pixels, and otherwise float64.

    Examples
    --------
    >>> tile_spectra(np.zeros((70, 100, 3), dtype=np.uint8), tile=32).shape
    (2, 3, 32)
    """
    pixels, white = as_rgb_view(image)
    if pixels.ndim != 3:
        raise ValueError(f"image has shape {np.shape(image)}. Pass one image at a time.")
    height, width = pixels.shape[:2]
    if operator.index(tile) < 1:
        raise ValueError(f"tile is {tile}. Pass a tile size of at least 1 pixel.")
    if tile > min(height, width):
        raise ValueError(
            f"The image is {width} x {height}, smaller than one {tile} x {tile} tile. "
            f"Use tile={min(height, width)} or less."
        )
    spectra = dispatch.compute_tile_values(cut_tiles(pixels, tile), threads)[0]
    spectra /= white
    return spectra


def cut_tiles(pixels: Array, tile: int, max_extent: int | None = None) -> Array:
    """Return a view of ``pixels`` as a centred grid of shape (rows, cols, tile, tile, ...).

    The grid spans at most ``max_extent`` pixels along each axis.
    """
    slices = (
        kernels.centred_tiles(length, tile, max_extent or length) for length in pixels.shape[:2]
    )
    grid = pixels[tuple(slices)]
    height, width, *channels = grid.shape
    return grid.reshape(height // tile, tile, width // tile, tile, *channels).swapaxes(1, 2)
