"""Outlines defects to the pixel without training, by their contrast with the nearby surface."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.images.picture import Picture
from qsvd.learn.features.tiles.cells import CELL_SIZE
from qsvd.learn.tasks.defect_detection.maps import CellMap, Refinement, compute_outline_level

_MARGIN = 2  # The width, in cells, of the surface around a region.
_MAX_REGIONS, _MAX_REGION_CELLS = 16, 4096  # Bounds the time for an image that is all defects.
_MIN_BACKGROUND_FRACTION = 0.25
# A spot is a defect if its contrast is a multiple of the surface's own, which is the
# _NOISE_QUANTILE of the surrounding pixels. There is one ratio for each round of search.
_MIN_CONTRAST_RATIOS, _NOISE_QUANTILE = (1.6, 2.3, 2.3, 2.3), 0.99
_SUSPECT_FRACTION, _MAX_NOISE_SAMPLES = 0.5, 4000
# The coarse detectors echo a strong defect far from it. A region without contrast is dropped if its
# distance from the map's upper limit is _ECHO_RATIO times that of the strongest.
_ECHO_RATIO = 20
_MIN_GRAIN_COUNT, _MAX_GRAIN_RATIO, _CONSPICUOUS_PEAK = 5, 5, 0.97
_MAX_SPECK_AREA, _MAX_LINE_DEVIATION = 12, 4  # In pixels.
_COLOR_RIDGE, _MIN_DEVIATION = 0.03, 0.01
_EIGHT_NEIGHBORS = np.ones((3, 3), bool)


def refine_by_contrast(cell_map: CellMap, image: Picture) -> CellMap:
    """Shrink each region of the map to the pixels that reach half of its peak contrast.

    A region without a clear contrast, such as a change of texture, keeps its outline, unless
    it is far weaker than the strongest.
    """
    values, level = cell_map.values, compute_outline_level(cell_map.values)
    regions, _ = ndimage.label(ndimage.maximum_filter(values >= level, 3), _EIGHT_NEIGHBORS)
    boxes = dict(enumerate(ndimage.find_objects(regions), 1))
    refinements = []
    for number in sorted(boxes, key=lambda number: -values[boxes[number]].max())[:_MAX_REGIONS]:
        rows, columns = (slice(max(s.start - _MARGIN, 0), s.stop + _MARGIN) for s in boxes[number])
        cells = values[rows, columns]
        is_own = ndimage.binary_fill_holes(regions[rows, columns] == number)
        if is_own.size > _MAX_REGION_CELLS:
            continue
        is_background = (regions[rows, columns] == 0) & ~is_own
        # A hole in the outline is no background: a network may respond only around a defect.
        is_surface = (cells >= level) | ~ndimage.binary_fill_holes(cells >= level)
        lowest = np.quantile(cells[is_surface], _MIN_BACKGROUND_FRACTION)
        is_background |= is_surface & (cells <= lowest)
        differences = _compute_differences(image, rows.start, columns.start, is_background)
        strengths = _segment_defects(differences, is_own / (1.001 - cells), is_background)
        peak = cells[is_own].max()
        if _is_texture(strengths, peak):
            continue
        strengths /= strengths.max() or 1
        if not strengths.any() and 1.001 - peak < _ECHO_RATIO * (1.001 - values.max()):
            continue
        pixels = _interpolate_cells(cells)
        # The rest of the region keeps its shape, scaled to stay below the outline.
        pixels = np.minimum(pixels, peak) * (0.9 * level / peak)
        pixels[strengths > 0] = level + (peak - level) * strengths[strengths > 0]
        own_rows, own_columns = np.nonzero(is_own)
        blocks = pixels.reshape(len(cells), CELL_SIZE, -1, CELL_SIZE)[own_rows, :, own_columns]
        refinements.append((own_rows + rows.start, own_columns + columns.start, blocks))
    if not refinements:
        return cell_map
    return cell_map._replace(
        refinement=Refinement(*map(np.concatenate, zip(*refinements, strict=True)))
    )


def _is_texture(strengths: NDArray[np.float32], peak: float) -> bool:
    """Whether the spots are a texture's grain, or are too faint to explain the map's ``peak``."""
    points, contrast = np.argwhere(strengths > 0), strengths.max()
    if len(points) < _MAX_SPECK_AREA:
        return bool(peak > _CONSPICUOUS_PEAK and 0 < contrast < _MIN_CONTRAST_RATIOS[-1])
    is_scattered = ndimage.label(strengths > 0, _EIGHT_NEIGHBORS)[1] >= _MIN_GRAIN_COUNT
    is_line = np.linalg.eigvalsh(np.cov(points.T))[0] < _MAX_LINE_DEVIATION**2
    return bool(is_scattered and not is_line and contrast < _MAX_GRAIN_RATIO)


def _compute_differences(
    image: Picture, top: int, left: int, is_background: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Return each channel's difference from the nearest background cells, along axis 0.

    The result covers the cells of ``is_background``, whose first is in row ``top`` and column
    ``left`` of the grid. It is 0 outside the image and its mask.
    """
    height, width = np.multiply(is_background.shape, CELL_SIZE).tolist()
    box = np.s_[top * CELL_SIZE :, left * CELL_SIZE :]
    pixels = np.atleast_3d(image.pixels[box][:height, :width])
    planes = np.divide(np.moveaxis(pixels, 2, 0), image.white, dtype=np.float32, order="C")
    is_inside = (
        np.ones(planes.shape[1:], bool) if image.mask is None else image.mask[box][:height, :width]
    )
    padding = [(0, height - planes.shape[1]), (0, width - planes.shape[2])]
    planes, is_inside = np.pad(planes, [(0, 0), *padding], "edge"), np.pad(is_inside, padding)
    counts = _sum_cells(is_inside)
    is_source = is_background & (counts > 0)
    if not is_source.any():
        return np.zeros_like(planes)
    nearest = ndimage.distance_transform_edt(
        ~is_source, return_distances=False, return_indices=True
    )
    means = _sum_cells(planes * is_inside) / counts.clip(1).astype(np.float32)
    planes -= _interpolate_cells(_smooth(means[:, *nearest]))
    return np.asarray(planes * is_inside)


def _segment_defects(
    differences: NDArray[np.float32], weights: NDArray[Any], is_background: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Return the contrast of the defects' pixels over the surface's own, and 0 elsewhere.

    ``weights`` is highest in the most suspect cells, and 0 outside the region. Each round starts at
    the strongest remaining spot in those cells, and finds the spots that have its colour.
    """
    is_open, background = _repeat_cells(weights > 0), np.flatnonzero(_repeat_cells(is_background))
    background = background[:: 1 + len(background) // _MAX_NOISE_SAMPLES]
    noise_rank = int(_NOISE_QUANTILE * len(background))
    differences = _whiten_colors(differences, background)
    strengths, smoothed = np.zeros(is_open.shape, np.float32), _smooth(differences)
    norms = _smooth(np.square(smoothed).sum(axis=0))
    for ratio in _MIN_CONTRAST_RATIOS:
        is_suspect = ndimage.maximum_filter(weights > _SUSPECT_FRACTION * weights.max(), 3)
        if not (is_start := _repeat_cells(is_suspect) & is_open).any():
            break
        row, column = np.unravel_index((norms * is_start).argmax(), norms.shape)
        color = smoothed[:, row, column] / (np.linalg.norm(smoothed[:, row, column]) + 1e-9)
        contrast = np.tensordot(color, smoothed, 1)
        noise = max(np.partition(contrast.ravel()[background], noise_rank)[noise_rank], 0.5)
        is_seed = is_start & (contrast > max(ratio * noise, 0.6 * contrast[row, column]))
        if not is_seed.any():
            weights = weights * ~ndimage.maximum_filter(is_suspect, 3)
            continue
        sharp = np.tensordot(color, differences, 1)
        is_high = is_open & (contrast > max(0.4 * np.median(contrast[is_seed]), noise))
        is_high &= sharp > 0.5 * np.median(sharp[is_seed])
        components, count = ndimage.label(is_high, _EIGHT_NEIGHBORS)
        has_seed = np.bincount(components[is_seed & is_high], minlength=count + 1) > 0
        is_defect = has_seed[components]
        is_adjacent = _smooth(is_defect.astype(np.float32)) > 0
        if strengths.any():  # Close the gap of one pixel that an earlier round left around a spot.
            is_defect |= is_adjacent & (_smooth(strengths) > 0) & (strengths == 0)
        strengths[is_defect] = (contrast[is_defect] / noise).clip(1)
        is_open &= ~is_adjacent
    return strengths


def _whiten_colors(planes: NDArray[np.float32], background: NDArray[np.intp]) -> NDArray[Any]:
    """Scale the colours to unit variance in the pixels at the flat indices ``background``."""
    samples = planes.reshape(len(planes), -1)[:, background]
    variances, axes = np.linalg.eigh(samples @ samples.T / len(background))
    deviations = np.sqrt(variances + _COLOR_RIDGE * variances.max() + _MIN_DEVIATION**2)
    return np.tensordot((axes / deviations).T, planes, 1)


def _repeat_cells(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return cells.repeat(CELL_SIZE, 0).repeat(CELL_SIZE, 1)


def _smooth(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply a 3 x 3 binomial filter to the last two axes, with shifted sums for speed."""
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, "edge")
    for _ in range(2):
        padded = padded[..., 1:, :] + padded[..., :-1, :]
        padded = padded[..., 1:] + padded[..., :-1]
    return np.asarray(padded / 16)


def _sum_cells(pixels: NDArray[Any]) -> NDArray[Any]:
    rows = pixels.reshape(*pixels.shape[:-2], -1, CELL_SIZE, pixels.shape[-1]).sum(axis=-2)
    return np.asarray(rows.reshape(*rows.shape[:-1], -1, CELL_SIZE) @ np.ones(CELL_SIZE, "f4"))


def _interpolate_cells(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Interpolate the last two axes bilinearly to pixels; on a small grid, faster than Pillow."""
    rows, columns = map(_make_interpolation, values.shape[-2:])
    return np.asarray(rows @ values @ columns.T)


@lru_cache(maxsize=32)
def _make_interpolation(cell_count: int) -> NDArray[np.float32]:
    centers = ((np.arange(cell_count * CELL_SIZE) + 0.5) / CELL_SIZE - 0.5).clip(0, cell_count - 1)
    return np.asarray((1 - abs(centers[:, None] - np.arange(cell_count))).clip(0), np.float32)
