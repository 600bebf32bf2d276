"""Features of the single pixels of selected cells, for outlining defects to the pixel."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.features.tiles.cells import CELL_SIZE

# A saved `MapRefiner` depends on these constants, so changing one requires a migration.
_DARK_LEVEL, _CONTRAST_FLOOR, _MARGIN = 16 / 255, 0.01, 12
_DEVIATIONS = 0.7, 1.5, 3.0, 10.0  # Of the Gaussian filters, in pixels. The last is the background.
PIXEL_FEATURE_COUNT = 16


def _make_filters() -> NDArray[np.float32]:
    """Return weights of shape (n_filters, 8, window_side), from a window's line to its cell's."""
    offsets = np.arange(-_MARGIN, CELL_SIZE + _MARGIN) - np.arange(CELL_SIZE)[:, None]
    weights = np.exp(-0.5 * (offsets / np.reshape(_DEVIATIONS, (-1, 1, 1))) ** 2)
    weights *= (np.abs(offsets) <= _MARGIN) & (weights > 1e-6)
    return np.asarray(weights / weights.sum(axis=2, keepdims=True), np.float32)


_FILTERS = _make_filters()


class PixelWindows:
    """The window of pixels around each cell of an image, with reflection at its borders."""

    def __init__(self, image: Picture) -> None:
        self._white, self._pixels = image.white, _view_windows(image.pixels)
        self._mask = None if image.mask is None else _view_windows(image.mask)

    def compute_features(
        self, rows: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        """Return an array of shape (n_cells, 64, `PIXEL_FEATURE_COUNT`), for these cells' pixels.

        The features are the contrasts of brightness and colour with the background, at three
        scales, and the brightness contrasts relative to the window's standard deviation.
        """
        windows = self._pixels[rows, columns]
        channels = np.moveaxis(windows, 1, 0) if windows.ndim == 4 else windows[None]
        planes = np.log(np.add(channels, _DARK_LEVEL * self._white, dtype=np.float32, order="C"))
        if self._mask is not None:
            mask = self._mask[rows, columns]
            means = (planes * mask).sum(axis=(2, 3)) / mask.sum(axis=(1, 2), dtype="f4").clip(1)
            planes = np.where(mask, planes, means[..., None, None])
        side = planes.shape[-1]
        horizontal = (planes.reshape(-1, side) @ _FILTERS.reshape(-1, side).T).reshape(
            *planes.shape[:3], len(_FILTERS), CELL_SIZE
        )
        *smoothed, background = (
            (weights @ horizontal[..., index, :]).reshape(*planes.shape[:2], -1)
            for index, weights in enumerate(_FILTERS)
        )
        deviations = planes[len(planes) // 2].std(axis=(1, 2))[:, None] + _CONTRAST_FLOOR
        features = [np.broadcast_to(np.log(deviations), background.shape[1:])]
        for values in smoothed:
            red, green, blue = np.broadcast_to(values - background, (3, *background.shape[1:]))
            relative = green / deviations
            features += [green, red - green, blue - green, relative, np.abs(relative)]
        return np.stack(features, axis=-1)


def _view_windows(array: NDArray[Any]) -> NDArray[Any]:
    padding = [(_MARGIN, _MARGIN + -side % CELL_SIZE) for side in array.shape[:2]]
    padded = np.pad(array, padding + [(0, 0)] * (array.ndim - 2), "symmetric")
    side = CELL_SIZE + 2 * _MARGIN
    return sliding_window_view(padded, (side, side), axis=(0, 1))[::CELL_SIZE, ::CELL_SIZE]
