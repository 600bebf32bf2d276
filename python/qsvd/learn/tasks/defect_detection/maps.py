"""A defect map on the grid of cells, which is upsampled to pixels only on request."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from qsvd.images.picture import Picture
from qsvd.learn.features.tiles.cells import CELL_SIZE, upsample_cells

OUTLINE_LEVEL = 0.5
# In a rejected image, the outline includes every pixel that reaches this fraction of the maximum.
_PEAK_FRACTION = 0.8
_MAX_ACCEPTED_VALUE = 0.49  # Stays below OUTLINE_LEVEL in an 8-bit image too.


class Refinement(NamedTuple):
    """The map's value at each pixel of some cells. ``blocks`` has shape (n_cells, 8, 8)."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    blocks: NDArray[np.float32]


class CellMap(NamedTuple):
    """A defect score per grid cell, and the image's bit-packed mask, original shape and scale.

    Storing cells instead of pixels saves memory while many maps wait in the workers' result queue.
    """

    values: NDArray[Any]
    packed_mask: NDArray[np.uint8] | None
    shape: tuple[int, int]
    scale: float
    refinement: Refinement | None = None

    @classmethod
    def from_values(
        cls, valid_values: NDArray[Any], is_valid: NDArray[np.bool_], image: Picture, scale: float
    ) -> Self:
        """Build a map with ``valid_values``, from 0 to 1, in the cells where ``is_valid`` is true.

        Each other cell gets the mean of its valid neighbours, or 0 if it has none.
        """
        values = np.zeros(is_valid.shape, np.float32)
        values[is_valid] = valid_values
        if not is_valid.all():
            sums, counts = (ndimage.uniform_filter(x, 3) for x in (values, np.float32(is_valid)))
            values = np.where(is_valid, values, sums / counts.clip(0.1)).clip(0, 1)
        mask = image.mask
        if mask is not None and scale != 1:
            for axis, side in enumerate(image.original_shape):
                centers = (np.arange(side) + 0.5) * scale
                mask = mask.take(centers.astype(np.intp), axis, mode="clip")
        return cls(values, None if mask is None else np.packbits(mask), image.original_shape, scale)

    def to_pixels(self) -> NDArray[np.float32]:
        """Return the map at the image's original size, with 0 outside its mask."""
        if self.refinement is None:
            values = upsample_cells(self.values, self.shape, self.scale)
        else:
            values = self._apply_refinement(self.refinement)
        if self.packed_mask is not None:
            values *= np.unpackbits(self.packed_mask, count=values.size).reshape(self.shape)
        return values.clip(0, 1, out=values)

    def _apply_refinement(self, refinement: Refinement) -> NDArray[np.float32]:
        (height, width), (row_count, column_count) = self.shape, self.values.shape
        values = upsample_cells(self.values, (row_count * CELL_SIZE, column_count * CELL_SIZE))
        blocks = values.reshape(row_count, CELL_SIZE, column_count, CELL_SIZE)
        blocks[refinement.rows, :, refinement.columns] = refinement.blocks
        if self.scale == 1:
            return np.ascontiguousarray(values[:height, :width])
        bottom, right = np.minimum(np.multiply(self.shape, self.scale), values.shape).tolist()
        box, resampling = (0, 0, right, bottom), Image.Resampling.BILINEAR
        return np.array(Image.fromarray(values).resize((width, height), resampling, box))


def compute_outline_level(values: NDArray[Any]) -> float:
    """Return the level of the map ``values`` at which a rejected image's defects are outlined."""
    return min(OUTLINE_LEVEL, _PEAK_FRACTION * float(values.max()))


def match_decision(values: NDArray[np.float32], is_rejected: bool) -> NDArray[np.float32]:
    """Scale a map in place, so that it reaches `OUTLINE_LEVEL` if and only if ``is_rejected``."""
    if is_rejected:
        values *= OUTLINE_LEVEL / max(compute_outline_level(values), 1e-30)
    elif (peak := values.max()) > _MAX_ACCEPTED_VALUE:
        values *= _MAX_ACCEPTED_VALUE / peak
    return values
