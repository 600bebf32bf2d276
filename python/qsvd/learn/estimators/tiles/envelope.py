"""The upper envelope of the good images' response maps, as a function of position in the frame."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qsvd.learn.estimators.statistics import Float32Array, IndexArray
from qsvd.learn.estimators.tiles.dilation import dilate_planes

_BORDER_CELLS = 3
INTERIOR = np.s_[_BORDER_CELLS:-_BORDER_CELLS, _BORDER_CELLS:-_BORDER_CELLS]  # Of cells or bins.
# The envelope is this quantile over the images. It is raised to at least the _FLOOR_QUANTILE of its
# own bins, since the estimate in a single bin is noisy.
_IMAGE_QUANTILE, _FLOOR_QUANTILE = 0.97, 0.35
MISSING = -100.0  # The value of a cell or a bin outside the image's mask.


@lru_cache(maxsize=1024)
def assign_bins(cell_count: int, bin_count: int) -> IndexArray:
    """Return the bin of each cell along one axis.

    The first and the last three cells have a bin each, so that the borders of images of different
    sizes are aligned. The other cells are spread evenly over the remaining bins.
    """
    edge = min(_BORDER_CELLS, (min(cell_count, bin_count) - 1) // 2)
    cell_knots, bin_knots = ([0, edge, n - 1 - edge, n - 1] for n in (cell_count, bin_count))
    return np.rint(np.interp(range(cell_count), cell_knots, bin_knots)).astype(np.intp)


def pool_into_bins(maps: Float32Array, shape: tuple[int, ...]) -> Float32Array:
    """Return the maximum of each of ``maps`` in each bin of a grid of ``shape``."""
    for axis, bin_count in enumerate(shape, 1):
        if maps.shape[axis] == bin_count:
            continue
        bins = assign_bins(maps.shape[axis], bin_count)
        first = np.searchsorted(bins, range(bin_count)).clip(max=len(bins) - 1)
        last = np.maximum(first, np.searchsorted(bins, range(bin_count), "right") - 1)
        pooled = maps.take(first, axis)
        for step in range(1, (last - first).max() + 1):
            np.maximum(pooled, maps.take(np.minimum(first + step, last), axis), out=pooled)
        maps = pooled
    return maps


def expand_bins(table: Float32Array, shape: tuple[int, ...]) -> Float32Array:
    """Return each cell's value of ``table``, for a grid of cells of ``shape``."""
    if table.shape[1:] == shape:
        return table
    rows, columns = map(assign_bins, shape, table.shape[1:])
    return table.take(columns, 2).take(rows, 1)


def fit_envelopes(
    tables: Sequence[Float32Array], folds: IndexArray, fold_count: int
) -> list[Float32Array]:
    """Return the envelope of ``tables`` without each fold in turn, and then of all the tables.

    A table is an image's result of `pool_into_bins`, and ``folds`` has its fold. Each image
    contributes its maximum over 3 x 3 bins, which tolerates small shifts of the part.
    """
    # The quantile depends only on the largest values, so each fold is reduced to those once.
    shape = (int(_get_rank(len(tables))) + 2, *tables[0].shape)
    largest_by_fold = np.full((fold_count, *shape), MISSING, np.float32)
    for fold, table in zip(folds, tables, strict=True):
        _insert_sorted(largest_by_fold[fold], dilate_planes(table))
    envelopes = []
    for omitted_fold in range(fold_count + 1):
        rank = _get_rank(int(np.sum(folds != omitted_fold)))
        largest = np.full((int(rank) + 2, *shape[1:]), MISSING, np.float32)
        for fold in set(range(fold_count)) - {omitted_fold}:
            for index in range(len(largest)):
                _insert_sorted(largest[index:], largest_by_fold[fold, index].copy())
        envelopes.append(_compute_envelope(largest, rank))
    return envelopes


def _get_rank(image_count: int) -> float:
    """Return the fractional index of the envelope's quantile, in descending order."""
    return (1 - _IMAGE_QUANTILE) * (image_count - 1)


def _insert_sorted(largest: Float32Array, values: Float32Array) -> None:
    """Insert ``values``, which is overwritten, into ``largest``, which descends along axis 0."""
    spare = np.empty_like(values)
    for entry in largest[:-1]:
        np.minimum(entry, values, out=spare)
        np.maximum(entry, values, out=entry)
        values, spare = spare, values
    np.maximum(largest[-1], values, out=largest[-1])


def _compute_envelope(largest: Float32Array, rank: float) -> Float32Array:
    upper, lower = largest[-2:]
    # A bin that few masks cover has a missing quantile, and uses its maximum instead.
    envelope = np.where(lower > MISSING, upper + np.float32(rank % 1) * (lower - upper), largest[0])
    is_covered = envelope[0] > MISSING
    floors = np.quantile(envelope[:, is_covered], _FLOOR_QUANTILE, axis=1).astype(np.float32)
    return np.asarray(np.maximum(envelope, floors[:, None, None]))
